"""Sums, means and centring within groups of rows, such as domains. The rows are the last axis."""

import numpy as np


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
