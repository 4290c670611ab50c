"""A batch of regressions, each summarised by its means and scatter in every domain."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...constants import JITTER, TINY
from ...regression import LeastSquares, least_squares, quadratic_forms


@dataclass(frozen=True)
class OwnFits:
    """Each domain's regression by itself. Arrays end in the axes (batch, domains)."""

    weights: np.ndarray  # (varying terms, ...)
    squares: np.ndarray  # the residual sum of squares
    rank: np.ndarray  # how many of the weights the domain's rows determine
    price: np.ndarray  # of those weights, in nats


@dataclass(frozen=True)
class Regressions:
    """The q columns are: the terms whose weights may change, further terms, and the child.

    A domain with a count of 0 is left out, and has zeros throughout.
    """

    scatter: np.ndarray  # (q, q, batch, domains): about each domain's own means
    means: np.ndarray  # (q, batch, domains)
    counts: np.ndarray  # (batch, domains): independent rows
    mean_counts: np.ndarray  # (batch, domains): the same for the means, which differs in a time series
    varying: int  # the number of terms whose weights may change
    least_variance: np.ndarray  # (batch,): that of the child's rounding
    targeted: np.ndarray  # (batch, domains): known to have been intervened on
    present: np.ndarray | bool = True  # (varying terms, batch): the user's own columns, not their context
    offset: np.ndarray | float = 0.0  # (batch,): to be added to each log likelihood

    @cached_property
    def mean_rows(self) -> np.ndarray:
        """`mean_counts`, with 1 for a domain that is left out, so that it can be divided by."""
        return np.where(self.active, self.mean_counts, 1)

    @cached_property
    def rows(self) -> np.ndarray:
        return self.counts.sum(axis=-1)

    @cached_property
    def active(self) -> np.ndarray:
        return self.counts > 0

    @cached_property
    def pooled(self) -> LeastSquares:
        """One set of weights for all domains, each with an intercept of its own."""
        return least_squares(self.scatter.sum(axis=-1))

    @cached_property
    def pooled_squares(self) -> np.ndarray:
        """The residual sums of squares of `pooled`, by domain."""
        return self.squares(self.pooled.contrast[:, None])[0]

    @cached_property
    def own(self) -> OwnFits:
        fit = least_squares(self.of_first(self.varying).scatter)
        determined = (fit.pivots > 10 * JITTER * self.counts + 1e-200).sum(axis=0)
        rank = np.minimum(determined, np.maximum(self.counts - 1, 0))
        price = rank / 2 * np.log1p(self.counts) + small_sample_cost(rank, self.counts - 2)
        return OwnFits(fit.coefficients, fit.squares, rank, price)

    @cached_property
    def prefers_own(self) -> np.ndarray:
        """The domains whose own weights pay their price against the pooled ones."""
        return self.counts / 2 * np.log(self.pooled_squares / self.own.squares) > self.own.price + 1e-6

    def take(self, rows: np.ndarray | list[int]) -> "Regressions":
        """Some of the batch."""
        return Regressions(
            self.scatter[:, :, rows],
            self.means[:, rows],
            self.counts[rows],
            self.mean_counts[rows],
            self.varying,
            self.least_variance[rows],
            self.targeted[rows],
            np.broadcast_to(self.present, (self.varying, len(self.counts)))[:, rows],
        )

    def only(self, domains: np.ndarray) -> "Regressions":
        """With all but the marked `domains` left out."""
        names = ("scatter", "means", "counts", "mean_counts")
        return replace(self, **{name: getattr(self, name) * domains for name in names})

    def with_unknown_means(self, variances: np.ndarray, child_unknown: np.ndarray) -> "Regressions":
        """Allow for domains that never measured a parent or the child, whose mean there is then a guess.

        `variances` (varying terms, batch, domains) are those of the parents' guesses. They widen the law of a
        domain's mean residual. Where the child is unknown (batch, domains), that residual says nothing.
        """
        fit = self.pooled
        added = np.einsum("ib,ibk->bk", fit.coefficients[: self.varying] ** 2, variances)
        widening = 1 + self.mean_counts * added * (self.rows / fit.squares)[:, None]
        offset = -(np.log(widening) * ~child_unknown).sum(axis=-1) / 2
        return replace(
            self, mean_counts=self.mean_counts / np.where(child_unknown, 1e6, widening), offset=offset
        )

    def of_first(self, count: int) -> "Regressions":
        """With so many terms. Without further ones, each curve keeps the shape that all domains gave it."""
        if len(self.means) == count + 1:
            return self
        columns = np.array([*range(count), -1])
        scatter, means = self.scatter[columns[:, None], columns], self.means[columns]
        return replace(self, scatter=scatter, means=means, varying=count, present=True)

    def grams(self) -> np.ndarray:
        """``[1 X y]'[1 X y]`` of the first regression, of shape (q + 1, q + 1, domains)."""
        means = np.vstack([np.ones(self.means.shape[-1]), self.means[:, 0]])
        grams = self.mean_counts[0] * means[:, None] * means
        grams[1:, 1:] += self.scatter[:, :, 0]
        return grams

    def squares(self, contrasts: np.ndarray) -> np.ndarray:
        """Residual sums of squares about each domain's mean: (q, sets, batch) to (sets, batch, domains)."""
        return np.maximum(quadratic_forms(self.scatter, contrasts), JITTER * self.counts + TINY)


def small_sample_cost(parameters: np.ndarray | int, rows: np.ndarray | float) -> np.ndarray:
    """AICc's correction, ``k (k + 1) / (n - k - 1)``. Without it, a nearly exact fit beats any price."""
    return parameters * (parameters + 1) / np.maximum(rows - parameters - 1, 0.01)


def profile_likelihood(squares: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``-n / 2 log(2 pi e RSS / n)``: the Gaussian log likelihood at the best noise variance."""
    return -rows / 2 * np.log(2 * np.pi * np.e * squares / rows)
