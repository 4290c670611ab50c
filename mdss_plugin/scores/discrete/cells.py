"""A discrete child's rows, merged into cells that share a domain and their parents' values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import gammaln, ndtri

from ...data.dataset import Dataset
from ...data.samples import stacked
from ...graphs import Parents


@dataclass(frozen=True)
class Cells:
    """A contingency table in long form, sorted by domain. Every domain has a cell.

    A domain in which the child was knocked out has counts of 0.
    """

    counts: np.ndarray  # (cells, levels): the weight of the rows at each level; a count variable has 1 level
    domains: np.ndarray  # (cells,)
    rows: np.ndarray  # (cells,): one row of `samples.stacked` from each cell
    configurations: np.ndarray | None  # (cells,): a code for the parents' values, if the family is discrete
    cell_of_row: np.ndarray | None = None  # (rows of `samples.stacked`,)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of cells in each domain: (domains,)."""
        return np.bincount(self.domains)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first cell of each domain: (domains,)."""
        return self.sizes.cumsum() - self.sizes

    def by_domain(self, values: np.ndarray) -> np.ndarray:
        """Sum (cells, ...) to (domains, ...)."""
        return np.add.reduceat(values, self.starts)

    def cut_marginals(self) -> np.ndarray:
        """Each domain's log marginal likelihood (domains,) without parents, under a Dirichlet(1/2) prior."""
        return dirichlet_marginal(self.by_domain(self.counts), np.full(self.counts.shape[1], 0.5))


def dirichlet_marginal(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The log probability of a sequence with these `counts` of its levels, under a Dirichlet `prior`.

    That is ``log B(counts + prior) - log B(prior)``, with B the multivariate beta function. The arguments
    (..., levels) broadcast, and the result is (...).
    """
    prior_rows = prior.sum(axis=-1)
    of_levels = (gammaln(counts + prior) - gammaln(prior)).sum(axis=-1)
    return of_levels - gammaln(counts.sum(axis=-1) + prior_rows) + gammaln(prior_rows)


class Levels:
    """The variables with levels and the counts of one data set, with its imputations stacked."""

    def __init__(self, unstacked: Dataset) -> None:
        dataset = stacked(unstacked)
        self.dataset = dataset
        self.copies = dataset.rows // unstacked.rows  # of each row: one for each imputation
        #: By variable, (rows,): each row's level, as a code from 0 among the levels that occur.
        self.codes: dict[int, np.ndarray] = {}
        #: By variable, (levels, M): the `level_scores` through which its parents act on it.
        self.scores: dict[int, np.ndarray] = {}
        for variable in np.flatnonzero(dataset.discrete).tolist():
            codes = np.unique(dataset.unscaled(variable), return_inverse=True)[1]
            self.codes[variable] = codes
            self.scores[variable] = level_scores(np.bincount(codes), dataset.column(variable).kind)
        #: By count variable, (rows,): the counts themselves.
        self.values = {v: dataset.counts_of(v) for v in np.flatnonzero(dataset.counted).tolist()}
        self._weights = dataset.weights / dataset.inflation.covariance
        self._factorised: dict[int, tuple[np.ndarray, int]] = {}

    def cells(self, child: int, parents: Parents) -> Cells:
        """Tabulate the child's weighted rows in cells that share a domain and the values of the parents.

        The counts are (cells, levels), or (cells, 1) for a count child, whose value also splits the cells.
        They are 0 where a domain holds the child constant. `configurations` is set if all are categorical.
        """
        dataset = self.dataset
        is_count = child in self.values
        cell_of_row = self._combinations([*parents, child] if is_count else parents, dataset.domain_of_row)
        size = cell_of_row.max() + 1
        rows = np.empty(size, int)
        rows[cell_of_row] = np.arange(dataset.rows)
        domains = dataset.domain_of_row[rows]

        levels = 1 if is_count else len(self.scores[child])
        entry_of_row = cell_of_row if is_count else cell_of_row * levels + self.codes[child]
        counts = np.bincount(entry_of_row, self._weights, size * levels).reshape(size, levels)
        if dataset.knocked_out[child].any():
            counts[dataset.knocked_out[child, domains]] = 0

        configurations = None
        if dataset.discrete[[*parents, child]].all():
            configurations = self._combinations(parents, np.zeros(size, int), rows)
        return Cells(counts, domains, rows, configurations, cell_of_row)

    def _combinations(
        self, variables: Sequence[int], groups: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """A code from 0 for each of `rows`, by its combination of `groups` and the values of `variables`."""
        keys = groups
        for variable in variables:
            codes, count = self._value_codes(variable)
            if keys.max() >= np.iinfo(keys.dtype).max // count:  # or the product would overflow
                keys = pd.factorize(keys)[0]
            keys = keys * count + codes[rows]
        return pd.factorize(keys)[0]

    def _value_codes(self, variable: int) -> tuple[np.ndarray, int]:
        """A code (rows,) for each row's value of any variable, and the number of distinct values."""
        if variable not in self._factorised:
            codes, values = pd.factorize(self.dataset.values[variable])
            self._factorised[variable] = codes.astype(np.int32), len(values)
        return self._factorised[variable]


@cache
def contrasts(levels: int) -> np.ndarray:
    """Helmert contrasts C (levels, levels - 1), scaled so that ``C'C = I / 2``.

    A spherical prior on their weights treats all levels alike. With two levels the weight is the log odds.
    """
    return -helmert(levels).T / np.sqrt(2)


def level_scores(counts: np.ndarray, kind: str) -> np.ndarray:
    """Scores (levels, M) for a variable whose levels have these `counts` (levels,).

    An ordinal variable of over two levels gets normal scores (M = 1): the means of a standard normal's pieces
    with the levels' shares, ``(pdf(lower) - pdf(upper)) / share``. Any other gets the `contrasts`.
    """
    if kind != "ordinal" or len(counts) == 2:
        return contrasts(len(counts))
    shares = counts / counts.sum()
    cuts = ndtri(np.cumsum(shares)[:-1])
    densities = np.pad(np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi), 1)
    return (-np.diff(densities) / shares)[:, None]
