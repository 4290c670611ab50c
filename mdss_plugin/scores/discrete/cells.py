"""A discrete child's rows, gathered into cells that share a domain and their parents' values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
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
    cell_of_row: np.ndarray | None = None  # (rows of `samples.stacked`,)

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
        self.copies = dataset.rows // moments.dataset.rows
        self._weights = dataset.weights / dataset.inflation.covariance
        self._factorised: dict[int, tuple[np.ndarray, int]] = {}
        variables = np.flatnonzero(dataset.discrete).tolist()
        self.present = {v: np.unique(dataset.unscaled(v)).astype(int) for v in variables}
        self.codes = {v: np.searchsorted(self.present[v], dataset.unscaled(v)) for v in variables}
        self.values = {v: dataset.counts_of(v) for v in np.flatnonzero(dataset.counted).tolist()}
        #: By variable, (levels, M): a change of 1 in predictor m adds column m to the levels' logits.
        self.scores = {v: _scores(np.bincount(self.codes[v]), dataset.column(v).kind) for v in variables}

    def cells(self, child: int, parents: Parents) -> Cells:
        """Gather the rows that agree in their domain and their parents and, for a count, in its value."""
        dataset, counted = self.dataset, self.dataset.counted[child]
        cell_of_row = self._combinations([*parents, child] if counted else parents, dataset.domain_of_row)
        rows = np.empty(cell_of_row.max() + 1, int)
        rows[cell_of_row] = np.arange(dataset.rows)
        weights = self._weights * ~dataset.knocked_out[child, dataset.domain_of_row]
        levels, codes = (1, 0) if counted else (len(self.present[child]), self.codes[child])
        counts = np.bincount(cell_of_row * levels + codes, weights, len(rows) * levels).reshape(-1, levels)
        configurations = None
        if dataset.discrete[[*parents, child]].all():
            configurations = self._combinations(parents, np.zeros(len(rows), int), rows)
        return Cells(counts, dataset.domain_of_row[rows], rows, configurations, cell_of_row)

    def _combinations(
        self, variables: Sequence[int], groups: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Number the combinations of a row's group and its values of `variables`, as they first appear."""
        keys = groups
        for variable in variables:
            codes, count = self._value_codes(variable)
            if keys.max() >= np.iinfo(keys.dtype).max // count:  # or the product would overflow
                keys = pd.factorize(keys)[0]
            keys = keys * count + codes[rows]
        return pd.factorize(keys)[0]

    def _value_codes(self, variable: int) -> tuple[np.ndarray, int]:
        """A number for each row's value of any variable, and how many values there are."""
        if variable not in self._factorised:
            codes, values = pd.factorize(self.dataset.values[variable])
            self._factorised[variable] = codes.astype(np.int32), len(values)
        return self._factorised[variable]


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
