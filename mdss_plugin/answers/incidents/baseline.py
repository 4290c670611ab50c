"""A column in the standard deviations of its baseline."""

from typing import NamedTuple

import numpy as np

from ...constants import TINY
from ...data.columns import Column
from ...groups import centred

#: A metric that holds its value for long shows too little of how far it wanders. Its sd is taken as at least
#: this share of its level, times the share of its values that are repeats.
LEAST_SPREAD = 0.003
#: Up to so many sds, a move counts in full whatever the level, which may be a mere offset.
TRUSTED_SDS = 10.0
#: The unit of a baseline that is constant, as a share of its level. It is under `LEAST_SPREAD`, since a
#: metric that never moved is steadier than one that seldom did.
CONSTANT_SPREAD = 0.001


class Scores(NamedTuple):
    """Standard scores, each (rows, k) with NaN where missing. k is 1, or the levels of a nominal column."""

    before: np.ndarray  # in the baseline
    after: np.ndarray  # in the domain that is compared with it


def standard_scores(column: Column, before: np.ndarray, after: np.ndarray, groups: np.ndarray) -> Scores:
    """Standardise a column's baseline values, `before`, and those compared with them, `after`.

    Each is (its own rows,), with NaN where missing, and `groups` (baseline rows,) are non-negative integer
    codes of the baseline's domains. Both are less the baseline's mean, and over `_unit`, which is usually the
    baseline's predictive sd within domains. The two results are (rows, k). k is 1, or for a nominal column,
    whose values are positions in its `levels`, the number of levels, each taken as a 0/1 dummy. Missing
    values stay NaN, and all scores are NaN if either side has no value.
    """
    seen_before, seen_after = ~np.isnan(before), ~np.isnan(after)
    is_nominal = column.kind == "nominal"
    width = len(column.levels) if is_nominal else 1
    scores = Scores(np.full((width, len(before)), np.nan).T, np.full((width, len(after)), np.nan).T)
    if not seen_before.any() or not seen_after.any():
        return scores
    before, after, groups = before[seen_before], after[seen_after], groups[seen_before]
    for level in range(width):
        usual = (before == level).astype(float) if is_nominal else before
        other = (after == level).astype(float) if is_nominal else after
        mean = usual[0] + (usual - usual[0]).mean()  # exact for a constant
        usual, other = usual - mean, other - mean
        # The last argument is the size of the mean, by which `_unit` may widen a tiny sd.
        # That of codes means nothing.
        unit = _unit(usual, other, groups, 0.0 if column.is_discrete else abs(mean))
        scores.before[:, level][seen_before] = usual / unit
        scores.after[:, level][seen_after] = other / unit
    return scores


def _unit(usual: np.ndarray, other: np.ndarray, groups: np.ndarray, level: float) -> float:
    """The divisor of a column's standard scores: the baseline's predictive sd, widened if it is too tight.

    `usual` (baseline rows,) and `other` (compared rows,) are values less the baseline's mean, and `level` is
    that mean's absolute value. `groups` (baseline rows,) are codes of domains. Let s be the predictive sd
    within them or, if the values vary only between them, over all rows; so s > 0 unless the baseline is
    constant. Let m be the root mean square of `other` over s.

    If m is at most `TRUSTED_SDS`, the divisor is s. Otherwise it is ``hypot(s, LEAST_SPREAD * level * r)``,
    where r is the fraction of baseline values that repeat another. That is capped, so that the scores of
    `other` keep a root mean square of at least ``TRUSTED_SDS + log(m / TRUSTED_SDS)``. For a constant
    baseline the divisor is the first that is not 0 of ``CONSTANT_SPREAD * level``,
    ``max |other| / baseline rows``, and 1.
    """
    rows = len(usual)
    if not usual.any():
        # If the constant is 0, the unit is the mean that one row of ``max |other|`` would give the baseline.
        return CONSTANT_SPREAD * level or abs(other).max() / rows or 1.0
    sd = _predictive_sd(usual, groups)
    move = _root_mean_square(other)
    if move <= TRUSTED_SDS * sd:
        return sd
    repeats = 1 - len(np.unique(usual)) / rows
    widened = np.hypot(sd, LEAST_SPREAD * level * repeats)
    least_score = TRUSTED_SDS + np.log(move / sd / TRUSTED_SDS)
    return float(min(widened, move / least_score))


def _predictive_sd(values: np.ndarray, groups: np.ndarray) -> float:
    """The sd of Student's predictive distribution for a new row: ``sqrt(mean square (n + 1) / (df - 2))``.

    `values` (n,) have mean 0 and no NaN, and `groups` (n,) are non-negative integer codes. The mean square is
    the sum of squares about the groups' means, over n, and df is n less the number of groups. If the values
    vary only between groups, up to rounding, they are taken as one group. With ``df <= 2`` the true sd is
    infinite, so a floor of 0.01 on ``df - 2`` gives a wide but finite one. With several groups the factor
    ``n + 1`` is an approximation, as it allows for the error of one mean of n rows.
    """
    rows = len(values)
    within = centred(values, groups)
    df = rows - int(np.count_nonzero(np.bincount(groups)))
    if abs(within).max() <= 1e-9 * abs(values).max():
        within, df = values, rows - 1
    return float(_root_mean_square(within) * np.sqrt((rows + 1) / max(df - 2, 0.01)))


def _root_mean_square(values: np.ndarray) -> float:
    """``sqrt(mean(values^2))`` of (rows,), found relative to the largest size so that no square overflows."""
    largest = abs(values).max() + TINY
    scaled = values / largest
    return float(largest * np.sqrt(scaled @ scaled / len(values)))


def distance(before: np.ndarray, after: np.ndarray, narrowing: float = 1.0) -> float:
    """The largest, over k columns, of ``hypot(change of mean, change of sd)`` between two samples (rows, k).

    It is Wasserstein's distance between Gaussians, but a fall of the sd is multiplied by
    ``narrowing * (1 - 1 / n)``, for n rows in `after`, since few rows are narrow by chance. The sds have no
    correction for degrees of freedom. Rows with NaN are left out, and an empty sample gives 0.
    """
    before, after = measured(before), measured(after)
    if not len(before) or not len(after):
        return 0.0
    shift = after.mean(axis=0) - before.mean(axis=0)
    widening = after.std(axis=0) - before.std(axis=0)
    widening[widening < 0] *= narrowing * (1 - 1 / len(after))
    return float(np.hypot(shift, widening).max())


def measured(scores: np.ndarray) -> np.ndarray:
    """The rows of `scores` (rows, k) that are not missing."""
    missing = np.isnan(scores[:, 0])
    return scores[~missing] if missing.any() else scores
