"""One variable's law in each domain. It predicts and is sampled, and holds no row of the data."""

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
    errors: np.ndarray  # (domains, 1 or levels): the standard error of the law's level at those means
    rows: np.ndarray  # (domains,): what the measured rows are worth for a mean
    observed: np.ndarray  # (domains,): the child's mean in the data's units
    #: For a child searched as its log or root: the same equation, fitted to its mean in the data's units.
    #: The mean of a log says little of that, unless the noise has one shape for all values of the parents.
    for_mean: "FittedMechanism | None" = None
    products: tuple[tuple[int, int], ...] = ()  # the places of terms that interact
    bounded: Bounded | None = None  # for a number that a bound holds in, in place of the additive noise

    def with_shrunk_intercepts(self) -> "FittedMechanism":
        """Towards their mean, as far as they differ by chance alone (James and Stein's positive-part rule).

        That predicts better from four domains on. Intercepts under different weights are not comparable.
        """
        intercepts, known = self.intercepts[0], np.isfinite(self.errors) & (self.errors > 0)
        if self.departures or self.absent.any() or len(intercepts) < 4 or not known.all():
            return self
        precisions = self.errors**-2
        mean = (precisions * intercepts).sum(axis=0) / precisions.sum(axis=0)
        spread = (precisions * (intercepts - mean) ** 2).sum(axis=0)
        kept = 1 - (len(intercepts) - 3) / np.maximum(spread, len(intercepts) - 3)
        return replace(self, intercepts=mean + kept * (self.intercepts - mean))

    @property
    def variable(self) -> Variable:
        return self.variables[self.child]

    @property
    def outputs(self) -> int:
        return 1 if (scores := self.variable.scores) is None else scores.shape[1]

    @cached_property
    def owners(self) -> np.ndarray:
        return owners_of(self.variables, self.terms, self.products)

    def involving(self, marked: np.ndarray) -> np.ndarray:
        """From a mark for each term to one for each feature. A product has those of both its terms."""
        return np.append(marked, [marked[list(pair)].any() for pair in self.products]).astype(bool)[
            self.owners
        ]

    def weights(self, domain: int | None) -> Coefficients:
        """In one domain, or overall."""
        values, covariance, df = self.pooled
        if departure := self.mean_departure if domain is None else self.departures.get(domain):
            values = values + self.loadings @ departure.values
            covariance = covariance + self.loadings @ departure.covariance @ self.loadings.T
            df = np.where(self.loadings.any(axis=1), departure.df[abs(self.loadings).argmax(axis=1)], df)
        if domain is None:
            return Coefficients(values, covariance, df)
        present = ~self.involving(self.absent[domain]).repeat(self.outputs)
        return Coefficients(values * present, covariance * np.outer(present, present), df)

    def signal(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(outputs, rows)."""
        return weights.reshape(-1, self.outputs).T @ features

    def predictor(self, signal: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
        """(1 or levels, ...), from `signal` (outputs, ...) and intercepts that broadcast to it."""
        if (scores := self.variable.scores) is None:
            return intercepts + signal
        return intercepts + np.tensordot(scores, signal, 1)

    def shares(self, signal: np.ndarray, domains: np.ndarray) -> np.ndarray:
        """Of a discrete child's levels: (levels, rows). `signal` has each domain's own weights."""
        return softmax(self.predictor(signal, self.intercepts[1].T[:, domains]), axis=0)

    def sample(self, predictor: np.ndarray, sds: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Standardised values, at the quantiles `chances`. The same chances give common random numbers."""
        if self.variable.column.is_discrete:
            below = softmax(predictor, axis=0).cumsum(axis=0)[:-1] < chances
            return self.variable.standardised(below.sum(axis=0))
        places, further = np.divmod(chances * len(self.quantiles), 1)
        noise = self.quantiles[places.astype(int)]
        if self.variable.is_count:
            return self.variable.standardised(_poisson(self.mean(predictor) * noise, further))
        if self.bounded is None:
            return predictor[0] + sds * noise
        # A domain that holds it constant has no noise.
        return np.where(
            sds > 1e-6, self.variable.standardised(self.bounded.sample(predictor[0], chances)), predictor[0]
        )

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        """In the data's units or, for levels, of their codes. See `for_mean`."""
        if self.variable.column.is_discrete:
            return np.tensordot(np.arange(len(predictor)), softmax(predictor, axis=0), 1)
        return self.variable.expected(predictor[0])


def _poisson(rates: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Quantiles, thirty times as fast as scipy's: Cornish and Fisher's, or by summing where rates are low."""
    z, low = ndtri(chances.clip(1e-9, 1 - 1e-9)), np.minimum(rates, LEAST_SMOOTH_RATE)
    mass = np.exp(-low)
    left, counts = chances - mass, np.zeros(np.broadcast_shapes(rates.shape, chances.shape))
    for count in range(1, 4 * LEAST_SMOOTH_RATE + 1):
        counts += left > 0
        mass = mass * low / count
        left -= mass
    return np.where(low < rates, np.rint(rates + z * np.sqrt(rates) + (z**2 - 1) / 6).clip(min=0), counts)
