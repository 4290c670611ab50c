"""The rows and columns of one mechanism's regression."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ...data.sampling import Sampling


@dataclass(frozen=True)
class Design:
    """The rows are grouped by domain, and the last axis of each array runs over them."""

    child: np.ndarray  # standardised, or the codes of its levels
    features: np.ndarray  # (features, rows)
    domain_of_row: np.ndarray
    sampling: Sampling
    clock: np.ndarray | None  # the time, where each domain has a slope of its own in it
    offset: np.ndarray  # (outputs, rows): a known part of the linear predictor

    @cached_property
    def domains(self) -> np.ndarray:
        """Those that have rows."""
        return np.unique(self.domain_of_row)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.domain_of_row)[self.domains]

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def weights(self) -> np.ndarray:
        """With a mean of 1."""
        weights = self.sampling.weights
        return np.ones(len(self.child)) if weights is None else weights / weights.mean()

    def sums(self, values: np.ndarray | float) -> np.ndarray:
        """Weighted, from (..., rows) to (..., domains)."""
        return np.add.reduceat(values * self.weights, self.starts, axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sums(1.0)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.counts, axis=-1)

    def within(self, values: np.ndarray) -> np.ndarray:
        """Less each domain's mean, and its trend."""
        values = values - self.by_row(self.means(values))
        return (
            values
            if self.clock is None
            else values - self.by_row(self.sums(values * self.trend)) * self.trend
        )

    @cached_property
    def trend(self) -> np.ndarray:
        """The clock, with a mean of 0 and a length of 1 in each domain. Without a clock, zeros."""
        if self.clock is None:
            return np.zeros(len(self.child))
        clock = self.clock - self.by_row(self.means(self.clock))
        return clock / self.by_row(np.sqrt(self.sums(clock**2)) + 1e-12)

    def take(self, rows: np.ndarray | slice) -> "Design":
        clock = None if self.clock is None else self.clock[rows]
        by_row = self.child[rows], self.features[:, rows], self.domain_of_row[rows], self.sampling[rows]
        return Design(*by_row, clock, self.offset[:, rows])

    def departing_from(self, weights: np.ndarray, loadings: np.ndarray) -> "Design":
        """For a fit of what is added to `weights` (features, outputs), along `loadings` (features, k)."""
        return replace(self, features=loadings.T @ self.features, offset=weights.T @ self.features)

    def cluster_totals(self, scores: np.ndarray) -> np.ndarray:
        """(parameters, rows) to (parameters, clusters)."""
        assert self.sampling.clusters is not None
        codes = np.unique(self.sampling.clusters, return_inverse=True)[1]
        return (csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ scores.T).T
