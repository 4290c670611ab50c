"""A discrete child's rows, gathered into cells that share a domain and their parents' values."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import helmert
from scipy.special import gammaln, ndtri

from ...data.samples import stacked
from ...graphs import Parents
from ..gaussian.moments import Moments


@dataclass(frozen=True)
class Cells:
    """Grouped by domain. A domain in which the child was knocked out has counts of 0."""

    counts: np.ndarray  # (cells, levels)
    domains: np.ndarray  # (cells,)
    rows: np.ndarray  # (cells,): one row of `samples.stacked` from each
    configurations: np.ndarray | None  # (cells,): a number for the parents' values, if all are discrete

    @cached_property
    def starts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.domains, prepend=-1))

    def by_domain(self, values: np.ndarray) -> np.ndarray:
        """Sum (cells, ...) to (domains, ...)."""
        return np.add.reduceat(values, self.starts)

    def own_marginals(self) -> np.ndarray:
        """Each domain's likelihood with shares of its own, under Jeffreys' prior: (domains,)."""
        return dirichlet(self.by_domain(self.counts), 0.5)


def dirichlet(counts: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """``log B(counts + prior) - log B(prior)`` over the last axis, which is that of the levels."""
    total = (prior + np.zeros(counts.shape[-1])).sum(axis=-1)
    cells = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
    return cells - gammaln(counts.sum(axis=-1) + total) + gammaln(total)


class Levels:
    """The codes of the discrete variables, the scores through which parents act on each, and the counts."""

    def __init__(self, moments: Moments) -> None:
        self.dataset = dataset = stacked(moments.dataset)
        self.copies, self._filled = dataset.rows // moments.dataset.rows, moments.dataset.imputed
        variables = np.flatnonzero(dataset.discrete).tolist()
        self.present = {v: np.unique(dataset.unscaled(v)).astype(int) for v in variables}
        self.codes = {v: np.searchsorted(self.present[v], dataset.unscaled(v)) for v in variables}
        self.values = {v: dataset.counts_of(v) for v in np.flatnonzero(dataset.counted).tolist()}
        #: By variable, (levels, M): a change of 1 in predictor m adds column m to the levels' logits.
        self.scores = {v: _scores(np.bincount(self.codes[v]), dataset.column(v).kind) for v in variables}

    def cells(self, child: int, parents: Parents) -> Cells:
        dataset, counted = self.dataset, self.dataset.counted[child]
        levels = 1 if counted else len(self.present[child])
        weights = (
            dataset.weights
            / dataset.inflation.covariance
            * ~dataset.knocked_out[child, dataset.domain_of_row]
        )
        if counted or not dataset.discrete[list(parents)].all():
            rows = np.arange(dataset.rows)
            if self._filled is not None:  # a row without a gap in this family needs only one copy
                whole = ~self._filled[[*parents, child]].any(axis=0).repeat(self.copies)
                rows, weights = (
                    rows[~whole | (rows % self.copies == 0)],
                    np.where(whole, self.copies, 1) * weights,
                )
            counts = weights[rows, None] * (1 if counted else np.eye(levels)[self.codes[child][rows]])
            return Cells(counts, dataset.domain_of_row[rows], rows, None)
        configurations, size = np.zeros(dataset.rows, int), 1
        for parent in parents:
            configurations = configurations * len(self.present[parent]) + self.codes[parent]
            size = size * len(self.present[parent])
            if size > dataset.rows:
                found, configurations = np.unique(configurations, return_inverse=True)
                size = len(found)
        keys = dataset.domain_of_row * size + configurations
        if len(dataset.counts) * size <= 20 * dataset.rows:  # counting is far quicker than sorting
            occupied = np.bincount(keys) > 0
            cell = (np.cumsum(occupied) - 1)[keys]
        else:
            cell = np.unique(keys, return_inverse=True)[1]
        rows = np.empty(cell.max() + 1, int)
        rows[cell] = np.arange(dataset.rows)
        counts = np.bincount(cell * levels + self.codes[child], weights, len(rows) * levels)
        distinct = np.unique(configurations[rows], return_inverse=True)[1]
        return Cells(counts.reshape(-1, levels), dataset.domain_of_row[rows], rows, distinct)


@cache
def contrasts(levels: int) -> np.ndarray:
    """(levels, levels - 1). They treat all levels alike, and with two a predictor is their log odds."""
    return -helmert(levels).T / np.sqrt(2)


def _scores(counts: np.ndarray, kind: str) -> np.ndarray:
    """For an ordinal variable, the mean of a standard normal in each level's share; else contrasts."""
    if kind != "ordinal" or len(counts) == 2:
        return contrasts(len(counts))
    bounds = ndtri(np.cumsum(counts)[:-1] / counts.sum())
    densities = np.pad(np.exp(-(bounds**2) / 2) / np.sqrt(2 * np.pi), 1)
    return (-np.diff(densities) * counts.sum() / counts)[:, None]
