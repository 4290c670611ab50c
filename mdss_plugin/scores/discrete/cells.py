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
        """Code the levels of each categorical variable, and read the values of each count variable.

        Each row of `unstacked` is repeated once for every imputation of its missing cells, and all arrays
        (rows,) are over those repeated rows. `dataset.weights` average 1, and `stacked` multiplies the design
        effect by the number of repeats. So the weights over that effect add up to the effective rows.
        """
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
        self._factorised: dict[int, tuple[np.ndarray, int]] = {}  # the cache of `_value_codes`

    def cells(self, child: int, parents: Parents) -> Cells:
        """Tabulate the child's weighted rows in cells that share a domain and the values of the parents.

        Returns `counts` (cells, levels), the weight at each of the child's levels; each cell's domain, and
        one row that represents it; `configurations` (cells,), a code for the parents' values that ignores the
        domain, or None unless the child and all parents are categorical; and each row's cell.

        For a count child the cells are also split by its value, and `counts` is (cells, 1). The counts are 0
        in a domain that holds the child constant (`knocked_out` [variable, domain]).
        """
        dataset = self.dataset
        is_count = child in self.values  # which has the count variables only
        cell_of_row = self._combinations([*parents, child] if is_count else parents, dataset.domain_of_row)
        size = cell_of_row.max() + 1
        rows = np.empty(size, int)
        rows[cell_of_row] = np.arange(dataset.rows)  # any row of a cell will do
        domains = dataset.domain_of_row[rows]

        levels = 1 if is_count else len(self.scores[child])
        # Each row's position in the flattened table (cells, levels).
        entry_of_row = cell_of_row if is_count else cell_of_row * levels + self.codes[child]
        counts = np.bincount(entry_of_row, self._weights, size * levels).reshape(size, levels)
        if dataset.knocked_out[child].any():
            counts[dataset.knocked_out[child, domains]] = 0

        configurations = None
        if dataset.discrete[[*parents, child]].all():
            # The zeros put all cells in one group, so that the domain plays no part.
            configurations = self._combinations(parents, np.zeros(size, int), rows)
        return Cells(counts, domains, rows, configurations, cell_of_row)

    def _combinations(
        self, variables: Sequence[int], groups: np.ndarray, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """A code for each of `rows`, equal where they agree in `groups` and in the values of all `variables`.

        `rows` selects n rows of the data, and `groups` (n,) has a non-negative integer for each. The codes
        (n,) run from 0 in order of first appearance.
        """
        keys = groups
        for variable in variables:
            codes, count = self._value_codes(variable)  # (all rows,), each from 0 to count - 1
            if keys.max() >= np.iinfo(keys.dtype).max // count:  # or the product would overflow
                keys = pd.factorize(keys)[0]
            keys = keys * count + codes[rows]  # one more digit of a mixed-radix number
        return pd.factorize(keys)[0]

    def _value_codes(self, variable: int) -> tuple[np.ndarray, int]:
        """A code (rows,) for each row's value of `variable`, and the number of distinct values; cached.

        The variable may be of any kind, and has no NaN, as missing cells are imputed. The codes run from 0 in
        order of first appearance.
        """
        if variable not in self._factorised:
            # `dataset.values` is (variables, rows)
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
    """Numeric scores (levels, M) that code a variable whose levels have these positive `counts` (levels,).

    There must be two levels or more. An ordinal variable with more gets normal scores (M = 1). A standard
    normal is cut into intervals with the levels' relative frequencies p, and a level's score is its
    interval's mean, ``(pdf(lower) - pdf(upper)) / p``. Any other variable gets Helmert `contrasts`
    (M = levels - 1).
    """
    if kind != "ordinal" or len(counts) == 2:
        return contrasts(len(counts))
    shares = counts / counts.sum()
    cuts = ndtri(np.cumsum(shares)[:-1])
    densities = np.pad(np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi), 1)  # 0 at minus and plus infinity
    return (-np.diff(densities) / shares)[:, None]
