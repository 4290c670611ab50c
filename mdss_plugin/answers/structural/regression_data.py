"""The rows and columns of one mechanism's regression."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.sampling import Sampling
from ...groups import group_sums


@dataclass(frozen=True)
class RegressionData:
    """The rows are grouped by domain, and the last axis of each array runs over them.

    It does what `groups` does, but finds the blocks and their weights once for the many sums of a fit.
    """

    child: np.ndarray  # (rows,): standardised, or counts, or the codes of levels
    features: np.ndarray  # (features, rows)
    offset: np.ndarray  # (outputs, rows): a known part of the linear predictor
    counts: np.ndarray  # (domains,): the rows of each, at least one
    sampling: Sampling
    clock: np.ndarray | None  # (rows,): the time, where each domain has a slope of its own in it

    @cached_property
    def starts(self) -> np.ndarray:
        """(domains,): the index of each domain's first row."""
        return self.counts.cumsum() - self.counts

    @cached_property
    def weights(self) -> np.ndarray:
        """(rows,): the sampling weights, scaled to a mean of 1."""
        weights = self.sampling.weights
        return np.ones(len(self.child)) if weights is None else weights / weights.mean()

    @cached_property
    def totals(self) -> np.ndarray:
        """(domains,): each domain's sum of the rows' `weights`."""
        return self.counts if self.sampling.weights is None else np.add.reduceat(self.weights, self.starts)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The weighted sum in each domain, from (..., rows) to (..., domains)."""
        weighted = values if self.sampling.weights is None else values * self.weights
        return np.add.reduceat(weighted, self.starts, axis=-1, dtype=float)

    def means(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean in each domain, from (..., rows) to (..., domains)."""
        return self.sums(values) / self.totals

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Give each row its domain's value, from (..., domains) to (..., rows)."""
        return values.repeat(self.counts, axis=-1)

    def within(self, values: np.ndarray) -> np.ndarray:
        """`values` (..., rows) less each domain's weighted mean and, with a clock, less its linear trend."""
        centred = values - self.by_row(self.means(values))
        if self.clock is None:
            return centred
        return centred - self.by_row(self.sums(centred * self._trend)) * self._trend

    @cached_property
    def within_features(self) -> np.ndarray:
        """(features, rows): the features less their domain's mean and any linear trend."""
        return self.within(self.features)

    @cached_property
    def feature_means(self) -> np.ndarray:
        """(features, domains): each feature's weighted mean in each domain."""
        return self.means(self.features)

    @property
    def domain_leverages(self) -> np.ndarray:
        """(rows,): each row's leverage on its domain's intercept and trend, ``w (1 / sum w + trend^2)``."""
        on_intercept = self.by_row(1 / self.totals)
        return self.weights * (on_intercept if self.clock is None else on_intercept + self._trend**2)

    @cached_property
    def _trend(self) -> np.ndarray:
        """(rows,): each row's time, centred and scaled within its domain.

        The times are `self.clock` (rows,), which must not be None. Under the rows' sampling weights, the
        result has a mean of 0 and a sum of squares of 1 in each domain. It is 0 where a domain's time is
        constant.
        """
        assert self.clock is not None
        # `means` and `sums` are weighted and give (domains,), which `by_row` repeats to (rows,).
        centred = self.clock - self.by_row(self.means(self.clock))
        return centred / self.by_row(np.sqrt(self.sums(centred**2)) + 1e-12)

    def in_domain(self, domain: int) -> "RegressionData":
        """The rows of one domain."""
        start = self.starts[domain]
        return self._take(slice(start, start + self.counts[domain]), self.counts[domain : domain + 1])

    def in_domains(self, marked: np.ndarray) -> "RegressionData":
        """The rows of the `marked` (domains,) ones, which are numbered afresh."""
        return self if marked.all() else self._take(self.by_row(marked), self.counts[marked])

    def imputations(self, count: int) -> list["RegressionData"]:
        """Split data in which each row comes `count` times in a run, once for each imputation."""
        if count == 1:
            return [self]
        return [self._take(slice(first, None, count), self.counts // count) for first in range(count)]

    def _take(self, rows: np.ndarray | slice, counts: np.ndarray) -> "RegressionData":
        """The same regression on the chosen `rows` (a mask or a slice), which must stay grouped by domain.

        `counts` (remaining domains,) is the number of chosen rows in each. The response `child`, the times
        `clock` and `sampling` have one entry per row. `features` is (regressors, rows), and `offset` is
        (linear predictors, rows).
        """
        clock = None if self.clock is None else self.clock[rows]
        features = np.ascontiguousarray(self.features[:, rows])
        return RegressionData(
            self.child[rows], features, self.offset[:, rows], counts, self.sampling[rows], clock
        )

    def departing_from(self, weights: np.ndarray, directions: np.ndarray) -> "RegressionData":
        """The regression for u in ``weights + directions u``: (features, outputs) and (features, k)."""
        return replace(self, features=directions.T @ self.features, offset=weights.T @ self.features)

    def cluster_totals(self, scores: np.ndarray) -> np.ndarray:
        """Sum `scores` (parameters, rows) within the sampling's clusters, to (parameters, clusters).

        The data must be clustered: `self.sampling.clusters` (rows,) labels each row's cluster. The totals are
        unweighted, and come in the order of the sorted labels.
        """
        assert self.sampling.clusters is not None
        # (rows,): the labels renumbered from 0.
        codes = np.unique(self.sampling.clusters, return_inverse=True)[1]
        return group_sums(scores, codes)
