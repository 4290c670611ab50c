"""Find the times at which the innovations' means, spreads or correlations change.

Each of those is the mean of one feature. Splitting n rows into n_1 and n_2 gains, for one feature,
``g = n_1 n_2 / n (difference of the means)^2 / (2 variance)``. Few features change at once, so a split is
worth ``sum(max(g - log(features), 0))``. Splits are found by seeded binary segmentation.

A few rare events would gain far too much that way. So g is the exponent of Bennett's bound for a sum of jumps
of size b, ``V / b^2 h(b |excess| / V)`` with ``h(u) = (1 + u) log(1 + u) - u``. For b = 0 that is the g
above, and for events it is Poisson's log likelihood ratio.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d

from ..constants import TINY
from .constants import LEAST_PERIOD_ROWS, WILD_INNOVATION

#: Of a break, beside the log of the number of rows, for where it is: the odds of any other change.
BREAK_COST = 3.0
#: Places tried for a break, and pairs whose correlation is watched. They bound the memory at 100 MB or so.
MOST_BREAK_PLACES, MOST_BREAK_PAIRS = 10_000, 200
#: So many of the largest steps are drawn in before they set the scale. A Gaussian's sd loses 2% by that.
WILD_STEP_SHARE = 0.02

ROUNDS = 3
#: Its values, the same without their level, and whether it is coarse.
Feature = tuple[np.ndarray, np.ndarray, bool]
LOCAL_ROWS = 2 * LEAST_PERIOD_ROWS + 1


def find_breaks(
    innovations: np.ndarray, coarse: np.ndarray, stamps: np.ndarray, all_rows: int, penalty: float, most: int
) -> np.ndarray:
    """The first stamp of each new period of a unit. `innovations` (variables, rows) is NaN where missing."""
    if len(stamps) < 2 * LEAST_PERIOD_ROWS or not len(innovations) or most < 1:
        return stamps[:0]
    places = np.flatnonzero(np.diff(stamps, prepend=-1))
    places = places[:: math.ceil(len(places) / MOST_BREAK_PLACES)]
    sums = _Sums.of(_features(innovations, coarse), places, len(stamps))
    price, bounds = break_price(all_rows, penalty), [0, len(places)]
    for _ in range(ROUNDS):
        if not (
            new := [split for start, end in pairwise(bounds) for split in sums.splits(start, end, price)]
        ):
            break
        bounds = sums.polished(sorted(bounds + new), price, most)
    return stamps[places[bounds[1:-1]]]


def break_price(rows: int, penalty: float) -> float:
    return penalty * (math.log(rows) + BREAK_COST)


def _features(innovations: np.ndarray, coarse: np.ndarray) -> Iterator[Feature]:
    """Whitened, and bounded about their local level, so that neither drift nor outliers set their scale.

    A `coarse` variable is left as it is, and has no spread of its own.
    """
    seen = ~np.isnan(innovations)
    values = np.nan_to_num(
        innovations
        - np.nansum(innovations, axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    )
    steps = np.diff(values) / math.sqrt(2)
    usual = np.where(coarse, np.inf, np.quantile(abs(steps), 1 - WILD_STEP_SHARE, axis=1))[:, None]
    steps = steps.clip(-usual, usual)
    scales = np.sqrt((steps**2).mean(axis=1, keepdims=True)) + TINY
    steps, values = steps / scales, values / scales
    eigenvalues, vectors = np.linalg.eigh(steps @ steps.T / steps.shape[1])
    floor = len(values) / steps.shape[1]  # the noise in an eigenvalue
    whitened = vectors / np.sqrt(np.maximum(eigenvalues, 0) + floor) @ vectors.T @ values
    level = np.array([median_filter(row, LOCAL_ROWS) for row in whitened]) * ~coarse[:, None]
    noise = np.where(coarse[:, None], values, np.clip(whitened - level, -WILD_INNOVATION, WILD_INNOVATION))
    means = (level + noise) * seen
    # The local mean is steadier than the median, but blurs a step.
    offsets = uniform_filter1d(level + noise, LOCAL_ROWS) - level
    noise -= offsets * (maximum_filter1d(abs(offsets), LOCAL_ROWS) < 1) * ~coarse[:, None]
    yield from zip(means, noise * seen, coarse, strict=True)

    sizes = abs(noise)
    sizes -= (sizes * seen).sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    sizes *= seen
    yield from ((row, row, False) for row in sizes[~coarse])
    # A weight that changes makes the sizes of its two ends go together.
    first, second = np.triu_indices(len(values), 1)
    bounded = np.where(coarse[:, None], noise, np.tanh(noise)) * seen
    for pair in np.argsort(-abs(sizes @ sizes.T)[first, second])[:MOST_BREAK_PAIRS]:
        product = bounded[first[pair]] * bounded[second[pair]]
        yield product, product, coarse[first[pair]] | coarse[second[pair]]


@dataclass(frozen=True)
class _Sums:
    """Running sums up to each place at which a period may start."""

    rows: np.ndarray  # (places + 1,)
    values: np.ndarray  # (places + 1, features)
    variances: np.ndarray  # (places + 1, features): of half the squared steps, which a break hardly moves
    jumps: np.ndarray  # (features,): b, from the fourth cumulant of the steps. It is 0 unless they are coarse

    @classmethod
    def of(cls, features: Iterator[Feature], places: np.ndarray, count: int) -> "_Sums":
        sums, jumps = [], []
        for feature, noise, coarse in features:
            squares = np.diff(noise, prepend=noise[1]) ** 2
            sums.append(np.add.reduceat([feature, squares / 2], places, axis=1))
            jumps.append(
                coarse and max(squares @ squares / (squares.sum() + TINY) - 3 * squares.mean(), 1e-9) ** 0.5
            )
        values, variances = np.pad(np.cumsum(np.transpose(sums, (1, 2, 0)), axis=1), ((0, 0), (1, 0), (0, 0)))
        return cls(np.append(places, count), values, variances, np.array(jumps, float))

    def best(self, start: int, end: int) -> tuple[float, int]:
        """The worth of the best split of these places, and where it is."""
        whole, before = (
            self.rows[end] - self.rows[start],
            (self.rows[start + 1 : end] - self.rows[start])[:, None],
        )
        allowed = np.minimum(before, whole - before)[:, 0] >= LEAST_PERIOD_ROWS
        if not allowed.any():
            return -math.inf, start
        excess = self.values[start + 1 : end] - self.values[start]
        excess -= before / whole * (self.values[end] - self.values[start])
        # Each side has its own variance, drawn towards that of all rows.
        usual = 2 * LEAST_PERIOD_ROWS * self.variances[-1] / self.rows[-1] + 1e-12
        left, right = (
            (sums + usual) / (rows + 2 * LEAST_PERIOD_ROWS) * (whole - rows) ** 2 * rows / whole**2
            for sums, rows in (
                (self.variances[start + 1 : end] - self.variances[start], before),
                (self.variances[end] - self.variances[start + 1 : end], whole - before),
            )
        )
        gains = excess**2 / (left + right) / 2
        if (coarse := self.jumps > 0).any():  # a side without an event has no variance to go by
            pooled = (self.variances[end] - self.variances[start] + usual)[coarse] / (
                whole + 2 * LEAST_PERIOD_ROWS
            )
            variances, jumps = pooled * before * (whole - before) / whole, self.jumps[coarse]
            sizes = jumps * abs(excess[:, coarse]) / variances
            gains[:, coarse] = variances / jumps**2 * ((1 + sizes) * np.log1p(sizes) - sizes)
        worth = np.where(allowed, np.maximum(gains - math.log(gains.shape[1]), 0).sum(axis=1), -math.inf)
        # The variances move with the split, and would displace a large step. So its place is found with them
        # held.
        best, shapes = worth.argmax(), excess**2 / (before * (whole - before))
        fits = shapes @ (np.maximum(gains[best] - math.log(gains.shape[1]), 0) / (shapes[best] + TINY))
        return float(worth[best]), start + 1 + int(np.where(allowed, fits, -1).argmax())

    def splits(self, start: int, end: int, price: float) -> list[int]:
        """Scan overlapping stretches of every length. Take the best splits whose stretch holds no other."""
        found, length = [], end - start
        while length >= 2 and length * self.rows[-1] >= 2 * LEAST_PERIOD_ROWS * (len(self.rows) - 1):
            for low in {*range(start, end - length, length // 2), end - length}:
                found.append((*self.best(low, low + length), low, low + length))
            length //= 2
        chosen: list[int] = []
        for worth, split, low, high in sorted(found, reverse=True):
            if worth > price and not any(low < other < high for other in chosen):
                chosen.append(split)
        return chosen

    def polished(self, bounds: list[int], price: float, most: int) -> list[int]:
        """Drop, weakest first, the breaks that do not pay between their neighbours, and move the others."""
        worth = [
            math.inf,
            *(self.best(low, high)[0] for low, high in zip(bounds, bounds[2:], strict=False)),
            math.inf,
        ]
        while min(worth) <= price or len(bounds) - 2 > most:
            weakest = worth.index(min(worth))
            del bounds[weakest], worth[weakest]
            for index in {weakest - 1, weakest}.difference([0, len(bounds) - 1]):
                worth[index], bounds[index] = self.best(bounds[index - 1], bounds[index + 1])
        for index in range(1, len(bounds) - 1):
            bounds[index] = self.best(bounds[index - 1], bounds[index + 1])[1]
        return bounds
