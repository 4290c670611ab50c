"""Sums, means and centring within groups of rows, such as domains. The rows are the last axis."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu


def blocks_of(counts: np.ndarray) -> list[slice]:
    """The rows of each group, where the groups follow each other and have these sizes."""
    ends = np.cumsum(counts).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Sum `values` (..., rows) by their `groups` (rows,), which are codes from 0. Returns (..., groups)."""
    counts = np.bincount(groups)
    if counts.all() and len(counts) and (groups[1:] >= groups[:-1]).all():  # blocks are summed far faster
        return np.add.reduceat(values, np.cumsum(counts) - counts, axis=-1, dtype=float)
    sums = np.zeros((*values.shape[:-1], len(counts)))
    for index in np.ndindex(values.shape[:-1]):
        sums[index] = np.bincount(groups, values[index])
    return sums


def group_means(values: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each row, the weighted mean of `values` (..., rows) over that row's group, in the same shape.

    `groups` (rows,) has codes from 0, and `weights` (rows,) are 1 by default. A group of no weight gets 0.
    """
    totals = np.bincount(groups, weights)
    sums = group_sums(values if weights is None else values * weights, groups)
    return (sums / np.where(totals > 0, totals, 1)).take(groups, axis=-1)


def centred(values: np.ndarray, groups: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """`values` (..., rows) less their `group_means`: the within transformation of a fixed-effects model."""
    return values - group_means(values, groups, weights)


class TwoWayEffects:
    """Least squares on indicators of the units and of the times. Here the rows are the first axis."""

    def __init__(self, units: np.ndarray, times: np.ndarray, used: np.ndarray | None = None) -> None:
        """Factor the normal equations of unweighted least squares on indicators of units and of times.

        `units` and `times` are codes from 0, each (rows,). `_design` is the sparse matrix
        (rows, units + times) of the indicators, units first. `_used` is the same with zeros in the rows
        outside the mask `used` (rows,); None uses all rows. ``_solve(b)`` is
        ``(_used' _used + 1e-9 I)^-1 b``.
        """
        self._time_columns = units.max() + 1 + times
        # Each row has two ones: in its unit's column, and in its time's.
        ones_at = np.column_stack([units, self._time_columns]).ravel()
        row_starts = np.arange(0, len(ones_at) + 1, 2)
        self._design = sparse.csr_array((np.ones(len(ones_at)), ones_at, row_starts))
        self._used = self._design if used is None else sparse.csr_array(self._design.multiply(used[:, None]))
        ridge = 1e-9 * sparse.identity(self._design.shape[1])  # the two sets of indicators are collinear
        gram = sparse.csc_matrix(self._used.T @ self._used + ridge)
        self._solve = splu(gram, permc_spec="MMD_AT_PLUS_A").solve

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """`columns` (rows, ...) less their fitted values, also in the rows that were not used in the fit."""
        for _ in range(2):  # the second pass removes what the ridge left
            columns = columns - self._design @ self._solve(self._used.T @ columns)
        return columns

    def of_times(self, columns: np.ndarray) -> np.ndarray:
        """The effect (rows, ...) of each row's time in `columns` (rows, ...), with a mean of 0."""
        effects = self._solve(self._used.T @ columns)[self._time_columns]
        return effects - effects.mean(axis=0)

    def loadings(self, weights: np.ndarray) -> np.ndarray:
        """The derivative (rows,) of ``weights @ fitted values`` in each row's response."""
        return self._used @ self._solve(self._design.T @ weights)
