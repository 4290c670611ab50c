"""A number with a bound, such as spending at zero: its quantiles, given its linear predictor."""

from bisect import insort
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ...constants import LEAST_HIDDEN_ROWS, NOISE_QUANTILES

#: The usual ends of a scale: of an amount, a share and a percentage.
LOWER_LIMITS, UPPER_LIMITS = (0.0,), (1.0, 100.0)
#: A bound counts if this share of the rows lies on it, or if additive noise would carry that many across.
LEAST_SHARE = 0.01
#: The rows that a group needs to give five quantiles, each of which hides its three rows.
LEAST_GROUP_ROWS = 15


class Bounded(NamedTuple):
    """The distribution of the number in each of some groups of rows with like predictors."""

    centres: np.ndarray  # (groups,): their mean predictors, rising
    quantiles: np.ndarray  # (groups, ranges): in the data's units, the means of equally likely ranges
    bounds: tuple[float | None, float | None]

    @property
    def is_whole(self) -> bool:
        """Whether most quantiles off the bounds are whole numbers, as on a scale of few steps."""
        bounds = [bound for bound in self.bounds if bound is not None]
        inner = self.quantiles[~np.isin(self.quantiles, bounds)]
        is_whole = abs(inner - np.rint(inner)) < 1e-9 * np.ptp(self.quantiles)
        return bool(is_whole.sum() > (~is_whole).sum())

    def sample(self, predictor: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """A bounded variable's quantiles at the probabilities `chances`, given its linear `predictor`.

        `self.quantiles` (groups, ranges) tabulates them in equally likely ranges, for groups of rows
        whose mean predictors are the rising `self.centres` (groups,). They are interpolated linearly
        between the two nearest groups, and extrapolated beyond the outer ones. But a quantile on one of
        `self.bounds` (lower, upper; None for no bound) is first moved past it, as if it had been censored.

        The arguments broadcast together, and `chances` lie in [0, 1). The result has their shape, is in the
        data's units, and may cross a bound, so the caller must clip it.
        """
        groups, ranges = self.quantiles.shape
        columns = (chances * ranges).astype(int)
        # A fractional index of the group.
        places = np.interp(predictor, self.centres, np.arange(groups))
        below = places.astype(int)
        low = self.quantiles[below, columns]
        high = self.quantiles[np.minimum(below + 1, groups - 1), columns]
        # An end on a bound becomes the other's mirror image. The quantile then leaves the bound halfway
        # between the groups, which keeps the share of rows on it. From bound to bound it is symmetric.
        bounds = [bound for bound in self.bounds if bound is not None]
        low, high = (
            np.where(np.isin(end, bounds), 2 * end - other, end) for end, other in ((low, high), (high, low))
        )
        return low + (places - below) * (high - low) + self._extrapolation(predictor, columns)

    def _extrapolation(self, predictor: np.ndarray, columns: np.ndarray) -> np.ndarray | float:
        """What linear extrapolation adds to an outer group's quantile, for a `predictor` beyond its centre.

        `self.quantiles` (groups, ranges) is a table of quantiles at the rising predictors `self.centres`
        (groups,). `columns` index its ranges, and broadcast with `predictor` to the result's shape. Each
        slope is the secant over the outer quarter of the groups. The result is 0 between the outer
        centres, or with one group.
        """
        centres, quantiles = self.centres, self.quantiles
        if len(centres) == 1:
            return 0.0
        reach = max(len(centres) // 4, 1)
        first_slopes = (quantiles[reach] - quantiles[0]) / (centres[reach] - centres[0])
        last_slopes = (quantiles[-1] - quantiles[-1 - reach]) / (centres[-1] - centres[-1 - reach])
        below = first_slopes[columns] * np.minimum(predictor - centres[0], 0)
        above = last_slopes[columns] * np.maximum(predictor - centres[-1], 0)
        return below + above


def fit_bounded(
    predictor: np.ndarray, values: np.ndarray, drawn: np.ndarray, all_values: np.ndarray
) -> Bounded | None:
    """Tabulate the distribution of a bounded variable's `values`, given its linear `predictor`.

    The first three arguments are (rows,), and `drawn` is what additive noise would give in place of `values`.
    Those are a sample of `all_values`, none of which may cross a bound. Returns None if there is no bound on
    either side, or with under ``2 LEAST_GROUP_ROWS`` rows.

    The rows are put in about ``sqrt(rows) / 4`` groups of like `predictor`, so that both their number and
    their size grow. Returns their mean predictors (groups,), their quantiles (groups, ranges) with rounding
    errors at a bound removed, and the (lower, upper) bounds, of which one may be None. A quantile is the mean
    of a range of at least `LEAST_HIDDEN_ROWS` rows, so that it discloses no row.
    """
    bounds = _bounds(values, drawn, all_values)
    if bounds == (None, None) or len(values) < 2 * LEAST_GROUP_ROWS:
        return None
    groups = _groups(predictor, max(int(len(values) ** 0.5 / 4), 2))
    ranges = min(max(map(len, groups)) // LEAST_HIDDEN_ROWS, NOISE_QUANTILES)
    quantiles = np.array([_range_means_of_several_rows(values[rows], ranges) for rows in groups])
    for bound in bounds:
        if bound is not None:
            quantiles[abs(quantiles - bound) <= 1e-9 * np.ptp(values)] = bound
    centres = np.array([predictor[rows].mean() for rows in groups])
    return Bounded(centres, quantiles, bounds)


def has_bound(values: np.ndarray) -> bool:
    """Whether `values` (rows,), in the data's units, have a lower or an upper bound.

    They have if many pile up at an extreme, or if they keep within a usual end of a scale (0, 1 or 100) that
    a normal distribution of their mean and sd would often cross. `_bounds` tests each side. There must be at
    least one value, and no NaN.
    """
    normal = values.mean() + values.std() * ndtri((np.arange(len(values)) + 0.5) / len(values))
    return _bounds(values, drawn=normal, all_values=values) != (None, None)


def _bounds(
    values: np.ndarray, drawn: np.ndarray, all_values: np.ndarray
) -> tuple[float | None, float | None]:
    """The lower and the upper `_bound` of `values` (rows,), which are a sample of `all_values`."""
    lower = _bound(values, drawn, all_values.min(), LOWER_LIMITS, side=-1)
    upper = _bound(values, drawn, all_values.max(), UPPER_LIMITS, side=1)
    return lower, upper


def _bound(
    values: np.ndarray, drawn: np.ndarray, extreme: float, limits: tuple[float, ...], side: int
) -> float | None:
    """The bound of `values` (rows,) on the lower (-1) or the upper (1) `side`, or None.

    It is the `extreme` of all rows if the fraction `LEAST_SHARE` of `values`, and ``2 LEAST_HIDDEN_ROWS`` or
    more, lie on it. Otherwise it is the first of the `limits` that `extreme` does not cross, but that at
    least the fraction `LEAST_SHARE` of `drawn` (rows,), values simulated without a bound, do cross.
    Comparisons allow for rounding errors of 1e-9 of the range, and an extreme is rounded to 12 digits or 0.
    """
    tolerance = 1e-9 * np.ptp(values)
    at_extreme = (abs(values - extreme) <= tolerance).sum()
    if at_extreme >= max(LEAST_SHARE * len(values), 2 * LEAST_HIDDEN_ROWS):
        return float(f"{extreme:.12g}") if abs(extreme) > tolerance else 0.0
    for limit in limits:
        is_kept = side * (extreme - limit) <= tolerance
        if is_kept and (side * (drawn - limit) > tolerance).mean() >= LEAST_SHARE:
            return limit
    return None


def _groups(predictor: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows' indices in each of up to ``count + 2`` groups of like `predictor` (rows,), in rising order.

    The rows are cut into `count` groups of equal size, as far as ties and `LEAST_GROUP_ROWS` allow. That
    mixes a few rows that lie apart with their neighbours. So the cuts left over, and one more for each end,
    are made in turn where they take most from the predictor's sum of squares within groups.
    """
    order = np.argsort(predictor, kind="stable")
    ordered = predictor[order].round(6)  # so that rows with one predictor stay together
    quantiles = np.quantile(ordered, np.linspace(0, 1, count + 1)[1:-1], method="lower")
    edges = [0, len(ordered)]
    for cut in np.searchsorted(ordered, quantiles, "right").tolist():
        if min(cut - edges[-2], edges[-1] - cut) >= LEAST_GROUP_ROWS:
            insort(edges, cut)
    while len(edges) - 1 < count + 2:
        gains = np.concatenate([_gains_of_cuts(ordered[start:end]) for start, end in pairwise(edges)])
        if not gains.any():
            break
        insort(edges, int(gains.argmax()))
    return np.split(order, edges[1:-1])


def _gains_of_cuts(ordered: np.ndarray) -> np.ndarray:
    """(rows,): what a cut before each of the rising values `ordered` (rows,) takes from their sum of squares.

    It is 0 for a cut between equal values, or with under `LEAST_GROUP_ROWS` rows on either side.
    """
    below = np.arange(1, len(ordered))
    above = len(ordered) - below
    sums_below = (ordered - ordered.mean()).cumsum()[:-1]
    gains = sums_below**2 * (1 / below + 1 / above)
    is_allowed = (np.diff(ordered) > 0) & (np.minimum(below, above) >= LEAST_GROUP_ROWS)
    return np.append(0, gains * is_allowed)


def _range_means_of_several_rows(values: np.ndarray, count: int) -> np.ndarray:
    """(count,): the means of equally likely ranges of `values` (rows,), each over several rows to hide them.

    Too few rows to give each range `LEAST_HIDDEN_ROWS` are averaged in fewer ranges, whose means are then
    spread over `count`. There must be at least `LEAST_HIDDEN_ROWS` rows.
    """
    means = range_means(values, min(len(values) // LEAST_HIDDEN_ROWS, count))
    return range_means(means, count)


def range_means(values: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """(count,): the weighted means of the sorted `values` (rows,), in `count` ranges of equal weight.

    `weights` (rows,) are positive, and equal if None. A row on a boundary is split between the two ranges, by
    interpolating the cumulative weighted sum linearly in the cumulative weight.
    """
    if weights is None:
        ordered, weights = np.sort(values), np.ones(len(values))
    else:
        order = np.argsort(values)
        ordered, weights = values[order], weights[order]
    masses = np.append(0, weights.cumsum())
    sums = np.append(0, (weights * ordered).cumsum())
    sums_at_cuts = np.interp(np.linspace(0, masses[-1], count + 1), masses, sums)
    return np.diff(sums_at_cuts) * count / masses[-1]
