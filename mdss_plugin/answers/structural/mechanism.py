"""One variable's distribution given its parents, in each domain. It holds no row of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri, softmax

from .bounds import Bounded
from .pooling import Coefficients
from .variable import Term, Variable, owners_of

LEAST_SMOOTH_RATE = 4  # from here on the expansion is within 0.005 of Poisson's probabilities


@dataclass(frozen=True, eq=False)
class FittedMechanism:
    """``signal = weights . features``. In domain c,

    a numeric child is ``intercept_c + signal + sd_c noise``,
    a count is Poisson with the rate ``exp(intercept_c + signal) noise``, and
    a discrete one has the logits ``intercepts_c + scores signal``.

    Weights are flattened from (features, outputs). Where they differ between domains, domain c has
    ``pooled + loadings departure_c``. "Overall" stands for their mean, with no edge cut.
    """

    variables: Sequence[Variable]  # all of the model's
    child: int
    terms: tuple[Term, ...]
    pooled: Coefficients  # if there are departures, less the variance that they take over
    loadings: np.ndarray  # (weights, departures)
    mean_departure: Coefficients | None
    departures: Mapping[int, Coefficients]  # by domain
    absent: np.ndarray  # (domains, terms): without effect there
    intercepts: np.ndarray  # (2, domains, 1 or levels): under the overall weights, and under each domain's
    sds: np.ndarray  # (2, domains): of the noise, likewise
    quantiles: np.ndarray  # of the noise: the means of equally likely ranges
    centres: np.ndarray  # (domains, features): the features' means over the rows that fix each intercept
    errors: np.ndarray  # (domains, 1 or levels): the standard error of the predictor at those means
    rows: np.ndarray  # (domains,): the effective number of measured rows, for a mean
    observed: np.ndarray  # (domains,): the child's mean in the data's units
    #: For a child searched as its log or root: the same equation, fitted to its mean in the data's units.
    #: The mean of a log says little of that, unless the noise has one shape for all values of the parents.
    for_mean: "FittedMechanism | None" = None
    products: tuple[tuple[int, int], ...] = ()  # the places of terms that interact
    bounded: Bounded | None = None  # for a number with a bound, in place of the additive noise

    def with_shrunk_intercepts(self) -> "FittedMechanism":
        """Shrink k domains' intercepts to their precision-weighted mean, by James and Stein's positive part.

        Each keeps the fraction ``max(0, 1 - (k - 3) / chi^2)`` of its deviation, where chi^2 sums the squared
        deviations over their variances, for each level of a discrete child apart. But none moves by more than
        its standard error (Efron and Morris's limited translation), so that one domain's real shift survives
        among many that are alike.

        Nothing is shrunk if k < 4, if the slopes differ between domains, or if a standard error is 0 or not
        finite.
        """
        # `intercepts` is (2, domains, 1 or levels): under the mean slopes, and under each domain's
        # own. The two are equal if the slopes do not differ. `errors` (domains, 1 or levels) are
        # their standard errors.
        overall = self.intercepts[0]
        domains = len(overall)
        if self.weights_differ or domains < 4 or not (np.isfinite(self.errors) & (self.errors > 0)).all():
            return self
        precisions = self.errors**-2
        mean = np.average(overall, axis=0, weights=precisions)
        chi_square = (precisions * (overall - mean) ** 2).sum(axis=0)
        kept = 1 - (domains - 3) / np.maximum(chi_square, domains - 3)
        moves = (1 - kept) * (mean - self.intercepts)
        return replace(self, intercepts=self.intercepts + moves.clip(-self.errors, self.errors))

    @property
    def variable(self) -> Variable:
        return self.variables[self.child]

    @property
    def weights_differ(self) -> bool:
        """Whether some domain has weights of its own, or a term without effect."""
        return bool(self.departures) or bool(self.absent.any())

    @cached_property
    def owners(self) -> np.ndarray:
        return owners_of(self.variables, self.terms, self.products)

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest simulated value of a count or a bounded number, in the data's units.

        The column is modelled as a `power` of ``x + offset``, where 0 is the log and 1 no transform. A
        count (`self.bounded` is None) starts at 0, or at 1 under a log with no offset, and has no upper
        limit. A number has its fitted bounds, and is unlimited where one is None. But if it is
        transformed and has no lower bound, or one whose log is undefined, it starts at the lowest
        tabulated quantile above ``-offset``.
        """
        column = self.variable.column
        if self.bounded is None:
            return float(column.power == 0 and column.offset == 0), np.inf
        low, high = self.bounded.bounds
        if column.power != 1 and (low is None or (column.power == 0 and low + column.offset <= 0)):
            quantiles = self.bounded.quantiles
            low = float(quantiles[quantiles + column.offset > 0].min())
        return -np.inf if low is None else low, np.inf if high is None else high

    def involving(self, marked: np.ndarray) -> np.ndarray:
        """Spread `marked` (terms,) to their regressors (features,), and to products with a marked term."""
        of_products = np.array([marked[first] or marked[second] for first, second in self.products], bool)
        return np.concatenate([marked, of_products])[self.owners]

    def weights(self, domain: int | None) -> Coefficients:
        """One domain's coefficients, flattened from (regressors, outputs), with their covariance and df.

        They are ``pooled + loadings @ deviation``, where `self.loadings` is (coefficients, k) and
        `self.departures` has the deviations (k,) of those domains that have one. The two parts' covariances
        add. A coefficient that deviates takes the df of the deviation on which it loads most. Terms marked in
        `self.absent` (domains, terms) have no effect there, and get 0 with no variance. `domain` None uses
        the domains' mean deviation, and sets nothing to 0. Only a nominal child has several outputs.
        """
        values, covariance, df = self.pooled
        departure = self.mean_departure if domain is None else self.departures.get(domain)
        if departure is not None:
            values = values + self.loadings @ departure.values
            covariance = covariance + self.loadings @ departure.covariance @ self.loadings.T
            df = np.where(self.loadings.any(axis=1), departure.df[abs(self.loadings).argmax(axis=1)], df)
        if domain is None or not self.absent[domain].any():
            return Coefficients(values, covariance, df)
        # `involving` spreads a mask (terms,) to (regressors,).
        present = ~self.involving(self.absent[domain]).repeat(self.variable.outputs)
        return Coefficients(values * present, covariance * np.outer(present, present), df)

    def signal(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(outputs, rows): the sums of `features` (features, rows) under the flattened `weights`."""
        return weights.reshape(-1, self.variable.outputs).T @ features

    def predictor(self, signal: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """The linear predictor (1 or levels, ...): `intercepts` of that shape, plus the parents' part.

        `signal` (outputs, ...) is the regressors times their coefficients. A numeric child has one
        output, and its `scores` are None. A discrete child's `scores` (levels, outputs) map the outputs
        to the levels' logits.
        """
        if self.variable.scores is None:
            return intercepts + signal
        return intercepts + np.tensordot(self.variable.scores, signal, 1)

    def shares(self, signal: np.ndarray, domains: np.ndarray) -> np.ndarray:
        """(levels, rows): probabilities in `domains` (rows,), at weighted sums `signal` (outputs, rows)."""
        return softmax(self.predictor(signal, self.intercepts[1].T[:, domains]), axis=0)

    def sample(self, predictor: np.ndarray, sds: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """The child's standardised values (...) by inverse transform sampling, at `chances` in [0, 1).

        The linear `predictor` is (levels, ...) of logits for a discrete child, and otherwise (1, ...). The
        noise's `sds` and `chances` broadcast to (...). The noise is one of the equally likely values
        `self.quantiles` (ranges,). Levels are multinomial. A count is Poisson, with the noise as a factor on
        its rate. A number is ``predictor + sd * noise``. If it has a bound, it comes from the table of
        conditional quantiles `self.bounded` instead, or is the predictor where the sd is about 0. Counts and
        the table's values are clipped to `self.limits`.
        """
        variable = self.variable
        if variable.column.is_discrete:
            cumulative = softmax(predictor, axis=0).cumsum(axis=0)[:-1]
            return variable.standardised((cumulative < chances).sum(axis=0))
        # The place within a range is a second uniform number, independent of the range.
        ranges, within_range = np.divmod(chances * len(self.quantiles), 1)
        noise = self.quantiles[ranges.astype(int)]
        if variable.is_count:
            counts = _poisson(self.mean(predictor) * noise, within_range)
            return variable.standardised(counts.clip(*self.limits))
        if self.bounded is None:
            return predictor[0] + sds * noise
        own = self.bounded.sample(predictor[0], chances).clip(*self.limits)
        is_held_constant = sds <= 1e-6
        return np.where(is_held_constant, predictor[0], variable.standardised(own))

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        """(...): the inverse link of the linear `predictor`, in the data's units or as the mean code.

        `predictor` is (levels, ...) of logits for a discrete child, whose codes are 0, 1, ..., and otherwise
        (1, ...). For a number fitted as a log or root, it is the mean on that scale transformed back, which
        is below the mean in the data's units. The predictor of the `for_mean` equation gives the latter.
        """
        if self.variable.column.is_discrete:
            return np.tensordot(np.arange(len(predictor)), softmax(predictor, axis=0), 1)
        return self.variable.expected(predictor[0])


def _poisson(rates: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Approximate quantiles of Poisson distributions at the probabilities `chances`, faster than scipy's.

    The means `rates` and `chances` broadcast together to the result's shape. Above the rate
    `LEAST_SMOOTH_RATE` the quantile is Cornish and Fisher's ``rate + z sqrt(rate) + (z^2 - 1) / 6``, rounded
    and at least 0, for the normal quantile z. Otherwise the masses are summed exactly, up to a count of ``4
    LEAST_SMOOTH_RATE``.
    """
    z = ndtri(chances.clip(1e-9, 1 - 1e-9))
    expanded = np.rint(rates + z * np.sqrt(rates) + (z**2 - 1) / 6).clip(min=0)
    low_rates = np.minimum(rates, LEAST_SMOOTH_RATE)
    mass = np.exp(-low_rates)
    left = chances - mass
    summed = np.zeros(left.shape)
    for count in range(1, 4 * LEAST_SMOOTH_RATE + 1):
        # `left` is the chance less P(X < count), so it is positive if the quantile is at least `count`.
        summed += left > 0
        mass = mass * low_rates / count
        left -= mass
    return np.where(rates > LEAST_SMOOTH_RATE, expanded, summed)
