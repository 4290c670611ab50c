"""Shares of a whole (compositional data), which are dependent whatever causes them."""

import numpy as np

from ..constants import TINY
from .dataset import Dataset

#: A total whose sd is under this share of what independent parts would give is a rounded constant.
MOST_SLACK = 0.1
#: With a share left out, the others' sum only stays under 1. Rounding may take it this far.
ROUNDED_ONE = 1.01
#: That counts if independent columns would pass 1 in this share of the rows, and in this many of them.
LEAST_EXCESS_SHARE, LEAST_EXCESS_ROWS = 0.05, 10
#: A constant sum holds in every row, so some of them are enough to find it.
MOST_ROWS = 2_000
#: Other columns may be nearly collinear too, so the sum need not be the very last principal component.
TRIED_COMPONENTS = 3


def shares_of_a_whole(dataset: Dataset) -> list[str]:
    """The names of three or more numeric columns, never negative, that add up to a constant or at most 1.

    They are sought in up to `MOST_ROWS` evenly spaced rows in the data's original units, less those with an
    imputed cell, and confirmed in all rows. The list is empty if there are fewer than two such rows for each
    non-negative numeric column. If both kinds of sum are found, the one with more columns is taken.
    """
    # The step is rows / `MOST_ROWS`, rounded up.
    rows: np.ndarray = np.arange(0, dataset.rows, -(-dataset.rows // MOST_ROWS))
    if dataset.imputed is not None:  # a mask (variables, rows)
        rows = rows[~dataset.imputed[:, rows].any(axis=0)]
    candidates = {}
    for variable in np.flatnonzero(~dataset.discrete).tolist():
        cells = dataset.column(variable).in_own_units(dataset.unscaled(variable, rows))
        if (cells > -1e-9 * dataset.scales[variable]).all():  # 0 may come back with a rounding error
            candidates[variable] = cells
    if len(candidates) < 3 or len(rows) < 2 * len(candidates):
        return []
    values = np.array(list(candidates.values()))  # (candidates, rows)
    parts = max(_with_constant_sum(values), _with_sum_below_one(values), key=np.sum)  # (candidates,) mask
    shares = np.array(list(candidates))[parts]
    return dataset.names_of(shares) if len(shares) and _are_shares_in_all_rows(dataset, shares) else []


def _are_shares_in_all_rows(dataset: Dataset, variables: np.ndarray) -> bool:
    """Whether `variables` are never negative, with a constant sum or one of at most 1, wherever measured."""
    rows = slice(None) if dataset.imputed is None else ~dataset.imputed[variables].any(axis=0)
    values = np.array([dataset.column(v).in_own_units(dataset.unscaled(v, rows)) for v in variables])
    if (values.min(axis=1) <= -1e-9 * dataset.scales[variables]).any():
        return False
    totals = values.sum(axis=0)
    largest = totals.max()  # a divisor, so that squares cannot overflow
    sd_if_independent = np.linalg.norm((values / largest).std(axis=1))
    return bool(largest <= ROUNDED_ONE or (totals / largest).std() < MOST_SLACK * sd_if_independent)


def _with_constant_sum(values: np.ndarray) -> np.ndarray:
    """Mark three or more columns of `values` (columns, rows) whose sum is nearly constant, or none.

    A constant sum is a principal component of almost no variance, so the `TRIED_COMPONENTS` smallest
    components of the correlation matrix are tried. A component's weights are put in the data's units.
    The columns whose weight is within the share `MOST_SLACK` of that of its top-loading column are
    marked, in a mask (columns,), if the sd of their sum is under `MOST_SLACK` times what it would be
    for independent columns.
    """
    values = values / (abs(values).max() + TINY)  # so that squares cannot overflow
    sds = values.std(axis=1) + TINY**0.25  # never 0, even when squared for the norm below
    scores = (values - values.mean(axis=1, keepdims=True)) / sds[:, None]
    _, components = np.linalg.eigh(scores @ scores.T)  # one per column, by rising eigenvalue
    for component in components.T[:TRIED_COMPONENTS]:
        weights = component / sds
        parts = abs(weights / weights[abs(component).argmax()] - 1) < MOST_SLACK
        sd_if_independent = np.linalg.norm(sds[parts])
        if parts.sum() > 2 and values[parts].sum(axis=0).std() < MOST_SLACK * sd_if_independent:
            return parts
    return np.zeros(len(values), bool)


def _with_sum_below_one(values: np.ndarray) -> np.ndarray:
    """Mark the columns of `values` (columns, rows) that never exceed 1, if their sum never does either.

    There must be three or more, and their sum may reach `ROUNDED_ONE`, just above 1, to allow for rounding.
    Small columns meet that bound by chance. So, once each is shuffled on its own, the sum must break the
    bound in over the share `LEAST_EXCESS_SHARE` of the rows, and in over `LEAST_EXCESS_ROWS` rows. Otherwise
    the mask (columns,) is all False.
    """
    parts = values.max(axis=1) <= 1
    if parts.sum() < 3 or values[parts].sum(axis=0).max() > ROUNDED_ONE:
        return np.zeros(len(values), bool)
    shuffled = np.random.default_rng(0).permuted(values[parts], axis=1)
    excess_rows = (shuffled.sum(axis=0) > ROUNDED_ONE).sum()
    return parts & (excess_rows > max(LEAST_EXCESS_SHARE * values.shape[1], LEAST_EXCESS_ROWS))
