"""Shares of a whole, which are dependent whatever causes them."""

import numpy as np

from ..constants import TINY
from .dataset import Dataset

#: A total that varies by under this share of what independent parts would give is a rounded constant.
MOST_SLACK = 0.1
#: With a share left out the others only stay under 1. Independent columns would pass it in so many rows.
LEAST_EXCESS_SHARE = 0.05
MOST_ROWS, TRIED_DIRECTIONS = 2_000, 3
ADVICE = (
    "One cannot rise unless others fall, which gives false edges, also if one is left out. Multiply each by "
    "the row's total amount. Without it, take the log of each one's ratio to one of them, and set "
    "hidden=True (--hidden)."
)


def shares_of_a_whole(dataset: Dataset) -> list[str]:
    """The names of three or more columns that are never negative, and add up to a constant."""
    rows: np.ndarray = np.arange(0, dataset.rows, -(-dataset.rows // MOST_ROWS))
    rows = rows if dataset.imputed is None else rows[~dataset.imputed[:, rows].any(axis=0)]
    own = {v: dataset.column(v).in_own_units(dataset.unscaled(v, rows)) for v in range(dataset.size)}
    variables = np.array(
        [v for v, x in own.items() if not dataset.discrete[v] and (x > -1e-9 * dataset.scales[v]).all()], int
    )
    if len(variables) < 3 or len(rows) < 2 * len(variables):
        return []
    values = np.array([own[variable] for variable in variables])
    return dataset.names_of(variables[max(_closed(values), _bounded(values), key=np.sum)])


def _closed(values: np.ndarray) -> np.ndarray:
    """In a direction with next to no variance, the parts of a whole have equal weights."""
    values = values / (abs(values).max() + TINY)
    sds = values.std(axis=1) + TINY**0.25
    scores = (values - values.mean(axis=1, keepdims=True)) / sds[:, None]
    for direction in np.linalg.eigh(scores @ scores.T)[1].T[:TRIED_DIRECTIONS]:
        weights = direction / sds
        parts = abs(weights / weights[abs(direction).argmax()] - 1) < MOST_SLACK
        if parts.sum() > 2 and values[parts].sum(axis=0).std() < MOST_SLACK * np.linalg.norm(sds[parts]):
            return parts
    return np.zeros(len(values), bool)


def _bounded(values: np.ndarray) -> np.ndarray:
    parts = values.max(axis=1) <= 1
    real, shuffled = (
        each.sum(axis=0) > 1.01
        for each in (values[parts], np.random.default_rng(0).permuted(values[parts], axis=1))
    )
    return parts & (
        parts.sum() > 2 and not real.any() and shuffled.sum() > max(LEAST_EXCESS_SHARE * len(real), 10)
    )
