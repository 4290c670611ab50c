"""A number that a bound holds in, as with spending at zero: its quantiles, given its linear predictor."""

from typing import NamedTuple

import numpy as np

from ...constants import LEAST_HIDDEN_ROWS, NOISE_QUANTILES

#: The usual ends of a scale: of an amount, a share and a percentage.
LOWER_LIMITS, UPPER_LIMITS = (0.0,), (1.0, 100.0)
#: A bound counts if this share of the rows lies on it, or if additive noise would carry that many across.
LEAST_SHARE = 0.01
#: The groups with like predictors number a quarter of the root of the rows, and each has at least so many.
LEAST_GROUP_ROWS = 15


class Bounded(NamedTuple):
    centres: np.ndarray  # (groups,): their mean predictors, rising
    quantiles: np.ndarray  # (groups, ranges): in the data's units, the means of equally likely ranges
    bounds: tuple[float | None, float | None]

    def sample(self, predictor: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """The quantiles `chances`, between those of the nearest groups. Beyond them, the trend goes on."""
        count, ranges = self.quantiles.shape
        places, columns = np.interp(predictor, self.centres, np.arange(count)), (chances * ranges).astype(int)
        below = places.astype(int)
        low, high = self.quantiles[below, columns], self.quantiles[np.minimum(below + 1, count - 1), columns]
        for bound in (bound for bound in self.bounds if bound is not None):
            # A quantile leaves the bound about halfway between two groups, so the share on it is kept.
            low, high = (
                np.where(low == bound, 2 * bound - high, low),
                np.where(high == bound, 2 * bound - low, high),
            )
        values = low + (places - below) * (high - low)
        reach = max(count // 4, 1)
        for end, inner, side in ((0, reach, -1), (count - 1, count - 1 - reach, 1)) if count > 1 else ():
            slopes = (self.quantiles[end] - self.quantiles[inner]) / (self.centres[end] - self.centres[inner])
            values = values + slopes[columns] * side * np.maximum(side * (predictor - self.centres[end]), 0)
        return np.clip(values, *self.bounds)


def bounded_law(predictor: np.ndarray, values: np.ndarray, drawn: np.ndarray) -> Bounded | None:
    """None where no bound shows. `drawn` is what additive noise gives in place of the rows' `values`."""
    bounds = _bound(values, drawn, LOWER_LIMITS, -1), _bound(values, drawn, UPPER_LIMITS, 1)
    if bounds == (None, None) or len(values) < 2 * LEAST_GROUP_ROWS:
        return None
    shares = np.linspace(0, 1, max(int(len(values) ** 0.5 / 4), 2) + 1)[1:-1]
    # Rounded, so that rows with one predictor stay together.
    rounded = predictor.round(6)
    groups = _merged(np.searchsorted(np.quantile(rounded, shares, method="lower"), rounded))
    counts = np.bincount(groups)
    ranges = int(min(counts.min() // LEAST_HIDDEN_ROWS, NOISE_QUANTILES))
    quantiles = np.array(
        [_range_means(np.sort(values[groups == group]), ranges) for group in range(len(counts))]
    )
    for bound in (bound for bound in bounds if bound is not None):
        quantiles[abs(quantiles - bound) <= 1e-9 * np.ptp(values)] = bound
    return Bounded(np.bincount(groups, predictor) / counts, quantiles, bounds)


def _bound(values: np.ndarray, drawn: np.ndarray, limits: tuple[float, ...], side: int) -> float | None:
    """On the lower (-1) or the upper `side`."""
    end, tolerance = side * (side * values).max(), 1e-9 * np.ptp(values)
    if (abs(values - end) <= tolerance).sum() >= max(LEAST_SHARE * len(values), 2 * LEAST_HIDDEN_ROWS):
        return float(f"{end:.12g}") if abs(end) > tolerance else 0.0
    for limit in limits:
        if side * (end - limit) <= tolerance and (side * (drawn - limit) > tolerance).mean() >= LEAST_SHARE:
            return limit
    return None


def _merged(groups: np.ndarray) -> np.ndarray:
    """Codes from 0, with each group of under `LEAST_GROUP_ROWS` joined to its neighbour."""
    is_large = np.bincount(groups) >= LEAST_GROUP_ROWS
    return np.maximum(is_large.cumsum() - 1, 0)[groups]


def _range_means(ordered: np.ndarray, count: int) -> np.ndarray:
    sums = np.interp(
        np.linspace(0, len(ordered), count + 1), np.arange(len(ordered) + 1), np.append(0, ordered.cumsum())
    )
    return np.diff(sums) * count / len(ordered)
