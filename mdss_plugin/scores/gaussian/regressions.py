"""A batch of regressions, each summarised by its means and scatter in every domain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...constants import JITTER, TINY
from ...regression import LeastSquares, domain_sums, least_squares, quadratic_forms

#: The factor on the variance of a mean that says nothing. Infinity would give NaN.
UNKNOWN_MEAN_INFLATION = 1e6


@dataclass(frozen=True)
class OwnFits:
    """Each domain's regression by itself. Arrays end in the axes (batch, domains)."""

    weights: np.ndarray  # (varying terms, ...)
    squares: np.ndarray  # the residual sum of squares
    rank: np.ndarray  # how many of the weights the domain's rows determine
    cost: np.ndarray  # of those weights, in nats


@dataclass(frozen=True)
class Regressions:
    """The q columns are: the terms whose weights may vary between domains, further terms, and the child.

    A domain with a count of 0 is left out, and has zeros throughout.
    """

    scatter: np.ndarray  # (q, q, batch, domains): about each domain's own means
    means: np.ndarray  # (q, batch, domains)
    counts: np.ndarray  # (batch, domains): the effective number of rows
    mean_counts: np.ndarray  # (batch, domains): the same for the means, which differs in a time series
    varying: int  # the number of terms whose weights may vary
    least_variance: np.ndarray  # (batch,): that of the child's rounding
    targeted: np.ndarray  # (batch, domains): known to have been intervened on
    has_parents: np.ndarray  # (batch,): whether any varying term is more than padding
    present: np.ndarray  # (varying terms, batch): the user's own columns, not their context
    offset: np.ndarray | float = 0.0  # (batch,): to be added to each log likelihood

    @cached_property
    def mean_rows(self) -> np.ndarray:
        """`mean_counts`, with 1 for a domain that is left out, so that it can be divided by."""
        return np.where(self.active, self.mean_counts, 1)

    @cached_property
    def rows(self) -> np.ndarray:
        """The effective number of rows in all domains, of shape (batch,)."""
        return self.counts.sum(axis=-1)

    @cached_property
    def active(self) -> np.ndarray:
        """Marks (batch, domains) the domains that are not left out."""
        return self.counts > 0

    @cached_property
    def pooled(self) -> LeastSquares:
        """The fixed-effects fit: one set of weights for all domains, each with an intercept of its own."""
        return least_squares(domain_sums(self.scatter))

    @cached_property
    def pooled_variance(self) -> np.ndarray:
        """The maximum likelihood noise variance (batch,) with common slopes and an intercept per domain."""
        return self.pooled.squares / self.rows

    @cached_property
    def pooled_squares(self) -> np.ndarray:
        """Each domain's residual sum of squares (batch, domains) under common slopes, about its mean."""
        # `contrast` (q, batch) is ``(-slopes, 1)``. `squares` takes several sets of them, here one.
        return self.squares(self.pooled.contrast[:, None])[0]

    @property
    def pooled_intercepts(self) -> np.ndarray:
        """Each domain's intercept (batch, domains) under the common slopes w: ``mean y - w . mean x``."""
        # `contrast` (q, batch) is ``(-w, 1)``, and `means` (q, batch, domains) has the child y last.
        return np.einsum("ib,ibk->bk", self.pooled.contrast, self.means)

    @cached_property
    def own(self) -> OwnFits:
        """Each domain's separate least squares fit of the child on the first `varying` terms, one per parent.

        Returns the slopes (varying, batch, domains) and, each (batch, domains), the residual sum of squares,
        the rank and a complexity penalty. On n effective rows (`counts`), the rank is the number of slopes
        that the domain determines, at most n - 1. The penalty in nats is BIC's ``rank / 2 log(1 + n)``, plus
        AICc's correction on n - 2 rows.
        """
        fit = least_squares(self.of_first(self.varying).scatter)
        # `pivots` (varying, batch, domains) are the terms' sums of squares given the earlier terms.
        # A term that is constant in a domain has only the ridge ``JITTER n`` in its pivot, so ten times that
        # tells it apart. Where n is 0, the pivot is its floor `TINY`, which the second term exceeds.
        determined = fit.pivots > 10 * JITTER * self.counts + 1e-200
        rank = np.minimum(determined.sum(axis=0), np.maximum(self.counts - 1, 0))
        cost = rank / 2 * np.log1p(self.counts) + small_sample_cost(rank, self.counts - 2)
        return OwnFits(fit.coefficients, fit.squares, rank, cost)

    @cached_property
    def prefers_own(self) -> np.ndarray:
        """Marks (batch, domains) where a domain's own slopes beat the pooled ones by more than their cost.

        On n effective rows they gain ``n / 2 log(pooled RSS / own RSS)`` nats. `own.cost` is in nats too.
        """
        gain = self.counts / 2 * np.log(self.pooled_squares / self.own.squares)
        return gain > self.own.cost + 1e-6  # without terms both are 0, but for rounding

    def take(self, members: np.ndarray | list[int]) -> "Regressions":
        """The regressions at these positions of the batch, without their `offset`."""
        return Regressions(
            self.scatter[:, :, members],
            self.means[:, members],
            self.counts[members],
            self.mean_counts[members],
            self.varying,
            self.least_variance[members],
            self.targeted[members],
            self.has_parents[members],
            self.present[:, members],
        )

    def only(self, domains: np.ndarray) -> "Regressions":
        """Leave out all but the marked `domains` (batch, domains)."""
        if domains.all():
            return self
        return replace(
            self,
            scatter=self.scatter * domains,
            means=self.means * domains,
            counts=self.counts * domains,
            mean_counts=self.mean_counts * domains,
        )

    def with_unknown_means(self, variances: np.ndarray, child_unknown: np.ndarray) -> "Regressions":
        """These regressions, allowing for domains in which a parent's or the child's mean is only imputed.

        `variances` (parents, batch, domains) are those of the parents' imputed means. With the pooled
        slopes w and noise variance s^2, they add ``sum(w^2 variances)`` to the variance ``s^2 / n`` of a
        domain's mean residual. So n, which is `mean_counts` (batch, domains), is lowered to match, and
        `offset` (batch,), a term of the log likelihood, keeps the density normalised. Where
        `child_unknown` (batch, domains), n is divided by the large `UNKNOWN_MEAN_INFLATION` instead, and
        nothing enters `offset`.
        """
        # `coefficients` is (terms, batch). The first `varying` terms are one per parent, and splines follow.
        weights = self.pooled.coefficients[: self.varying]
        added = np.einsum("ib,ibk->bk", weights**2, variances)
        inflation = 1 + self.mean_counts * added / self.pooled_variance[:, None]
        offset = -(np.log(inflation) * ~child_unknown).sum(axis=-1) / 2
        inflation = np.where(child_unknown, UNKNOWN_MEAN_INFLATION, inflation)
        return replace(self, mean_counts=self.mean_counts / inflation, offset=offset)

    def of_first(self, count: int) -> "Regressions":
        """The regressions of the child, which is the last column, on the first `count` terms alone.

        For q columns, `scatter` is (q, q, batch, domains) and `means` (q, batch, domains). `count` must not
        exceed `varying`, the number of leading terms whose slopes may differ by domain. `present`
        (varying, batch) marks those that are the user's variables. With only `count` terms, nothing changes.
        """
        if len(self.means) == count + 1:
            return self
        columns = np.array([*range(count), -1])
        return replace(
            self,
            scatter=self.scatter[columns[:, None], columns],
            means=self.means[columns],
            varying=count,
            present=self.present[:count],
        )

    def squares(self, contrasts: np.ndarray) -> np.ndarray:
        """Residual sums of squares (sets, batch, domains) about each domain's mean residual.

        They are ``c' S c``, for `contrasts` c (q, sets, batch) = ``(-weights, 1)`` and each domain's
        `scatter` S. Against rounding they are kept positive, and at least `JITTER` per effective row.
        """
        return np.maximum(quadratic_forms(self.scatter, contrasts), JITTER * self.counts + TINY)

    def mean_residuals(self, contrasts: np.ndarray) -> np.ndarray:
        """Mean residuals (sets, batch, domains), for `contrasts` (q, sets, batch) = ``(-weights, 1)``."""
        return np.einsum("isb,ibk->sbk", contrasts, self.means)


def small_sample_cost(parameters: np.ndarray | int, rows: np.ndarray | float) -> np.ndarray:
    """AICc's correction in nats, ``k (k + 1) / (n - k - 1)``, with the denominator at least 0.01."""
    return parameters * (parameters + 1) / np.maximum(rows - parameters - 1, 0.01)


def profile_likelihood(squares: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``-n / 2 log(2 pi e RSS / n)``: the Gaussian log likelihood at the best noise variance."""
    return -rows / 2 * np.log(2 * np.pi * np.e * squares / rows)


def scale_occam_factor(variance: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """What turns a log likelihood at the best `variance` v of random effects into its average over v.

    ``sqrt(v)`` is half-Cauchy, so log v has the density ``sqrt(v) / (pi (1 + v))``. After so many `draws` its
    posterior variance is about ``4 / draws``. Laplace's method multiplies the density by
    ``sqrt(2 pi 4 / draws)``. Returns the log of that product, and at most 0.
    """
    factor = np.sqrt(8 * variance / (np.pi * np.maximum(draws, 1))) / (1 + variance)
    return np.minimum(np.log(factor), 0)
