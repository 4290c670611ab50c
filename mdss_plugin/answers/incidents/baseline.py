"""A column in the standard deviations of its baseline."""

from typing import NamedTuple

import numpy as np

from ...constants import TINY
from ...data.columns import Column

#: A metric that holds its value for long shows too little of how far it wanders. Its sd is taken as at least
#: this share of its level, times the share of its values that are repeats.
LEAST_SPREAD = 0.003
#: Up to so many sds, a move counts in full whatever the level, which may be a mere offset.
TRUSTED_SDS = 10.0
#: The unit of a baseline that is constant, as a share of its level. It is under `LEAST_SPREAD`, since a
#: metric that never moved is steadier than one that seldom did.
CONSTANT_SPREAD = 0.001


class Scores(NamedTuple):
    """Each is (rows, k), with NaN where missing. A nominal column has one score for each level."""

    before: np.ndarray
    after: np.ndarray


def standard_scores(column: Column, before: np.ndarray, after: np.ndarray, groups: np.ndarray) -> Scores:
    """The baseline's rows and the others', less the baseline's mean, over `_unit`.

    `groups` are the domains of the baseline's rows. Its spread is that within them.
    """
    pair = [before[:, None], after[:, None]]
    if column.kind == "nominal":
        pair = [np.where(np.isnan(each), np.nan, each == np.arange(len(column.levels))) for each in pair]
    seen = ~np.isnan(before)
    if not seen.any() or np.isnan(after).all():
        return Scores(np.full_like(pair[0], np.nan), np.full_like(pair[1], np.nan))
    level = np.median(pair[0][seen], axis=0)  # taken off first, so that a constant becomes exactly 0
    mean = (pair[0][seen] - level).mean(axis=0)
    usual, other = (each - level - mean for each in pair)
    levels = np.zeros(len(mean)) if column.is_discrete else level + mean
    units = [
        _unit(a[seen], b[~np.isnan(b)], groups[seen], c)
        for a, b, c in zip(usual.T, other.T, levels, strict=True)
    ]
    return Scores(usual / units, other / units)


def _unit(usual: np.ndarray, other: np.ndarray, groups: np.ndarray, level: float) -> float:
    """The baseline's sd, or what stands in for it. Both samples are less the baseline's mean."""
    rows, largest = len(usual), abs(other).max()
    if not largest and not usual.any():
        return 1.0
    if not usual.any():
        # At 0 there is no level to go by. Then the baseline's rows together hid one such value at most.
        return CONSTANT_SPREAD * abs(level) or largest / rows
    counts = np.bincount(groups)
    within = usual - (np.bincount(groups, usual) / np.maximum(counts, 1))[groups]
    if abs(within).max() <= 1e-9 * abs(usual).max():
        within, counts = usual, np.array([rows])
    df = rows - np.count_nonzero(counts)
    # The sd of Student's predictive distribution, which is wider where the rows are few.
    sd = root_mean_square(within) * np.sqrt((rows + 1) / (df - 2 if df > 2 else 0.01))
    floor = LEAST_SPREAD * abs(level) * (1 - len(np.unique(usual)) / rows)
    move = root_mean_square(other)
    if move <= TRUSTED_SDS * sd:
        return float(sd)
    return float(min(np.hypot(sd, floor), move / (TRUSTED_SDS + np.log(move / sd / TRUSTED_SDS))))


def root_mean_square(values: np.ndarray) -> float:
    largest = abs(values).max() + TINY
    return float(largest * np.sqrt(np.mean((values / largest) ** 2)))


def distance(before: np.ndarray, after: np.ndarray, narrowing: float = 1.0) -> float:
    """``sqrt(difference of the means^2 + difference of the sds^2)``, of the column (rows, k) that moves most.

    It is Wasserstein's distance between Gaussians. A fall of the sd counts by the share `narrowing`.
    """
    before, after = (each[~np.isnan(each[:, 0])] for each in (before, after))
    if not len(before) or not len(after):
        return 0.0
    spread = after.std(axis=0) - before.std(axis=0)
    # A few rows are narrower than their distribution by chance.
    spread = np.where(spread > 0, spread, spread * narrowing * (1 - 1 / len(after)))
    return float(np.hypot(after.mean(axis=0) - before.mean(axis=0), spread).max())
