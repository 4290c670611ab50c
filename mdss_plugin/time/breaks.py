"""Find the times at which the mean of some `break_features` changes, by seeded binary segmentation.

For one feature, splitting n rows into n_1 and n_2 has the CUSUM ``S = sum(first n_1) - n_1 / n sum(all)``,
and gains ``g = S^2 / (2 var(S))`` nats. Few of the m features change at once, so a split's score is
``sum(max(g - log m, 0))``. A break is a split whose score exceeds `break_cost`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..constants import JITTER, TINY
from .break_features import Feature, break_features
from .constants import LEAST_PERIOD_ROWS

#: Of a break, beside the log of the number of rows, for where it is: the odds of any other change.
BREAK_COST = 3.0
#: Places tried for a break. It bounds the memory at 100 MB or so.
MOST_PLACES = 10_000
#: A variance is shrunk as if by so many further rows, since that of a shortest period is too unsteady.
PRIOR_ROWS = 2 * LEAST_PERIOD_ROWS


def find_breaks(
    innovations: np.ndarray, point_mass: np.ndarray, stamps: np.ndarray, cost: float, most: int
) -> np.ndarray:
    """The rows of one series, `most` at most, at which a mean, a spread or a correlation changes.

    `innovations` (variables, rows) are autoregression residuals; `point_mass` (variables,) marks those with
    many ties. A break must gain over `cost` nats, and parts no rows with equal times, `stamps` (rows,).

    The gain is in log likelihood. Each row that is returned is the first of a new period. `stamps` are rising
    codes from 0. The search is seeded binary segmentation and then pruning, over at most `MOST_PLACES` evenly
    spaced candidates. Periods in which a mean still drifts are then split further. A series of under
    ``2 LEAST_PERIOD_ROWS`` rows, or without variables, has no break.
    """
    if len(stamps) < 2 * LEAST_PERIOD_ROWS or not len(innovations) or most < 1:
        return np.empty(0, int)
    starts = np.flatnonzero(np.diff(stamps, prepend=-1))  # the first row at each time
    starts = starts[:: math.ceil(len(starts) / MOST_PLACES)]
    sums = _RunningSums.of(break_features(innovations, point_mass), starts, len(stamps))
    places = _without_weak_breaks(sums, _seeded_splits(sums, cost), cost, most)  # positions in `starts`
    # Feature i is variable i's mean, for each variable. With a point mass, that steps and does not drift.
    may_drift = np.flatnonzero(~point_mass)
    return starts[_split_for_drift(sums, may_drift, places, cost, most)]


def break_cost(rows: int, penalty: float) -> float:
    """The nats that a break in a series of `rows` must gain: ``penalty (log(rows) + BREAK_COST)``."""
    return penalty * (math.log(rows) + BREAK_COST)


class _Split(NamedTuple):
    score: float
    place: int


@dataclass(frozen=True)
class _RunningSums:
    """Sums over the rows before each place at which a period may start. The last place is the end."""

    rows: np.ndarray  # (places,): their number
    values: np.ndarray  # (places, features)
    variances: np.ndarray  # (places, features): of half the squared differences, which a break hardly moves
    event_sizes: np.ndarray  # (features,): as `_event_size` gives them

    @classmethod
    def of(cls, features: Iterable[Feature], starts: np.ndarray, rows: int) -> "_RunningSums":
        """Cumulative sums of each series in `features`, from which any segment's mean and variance follow.

        The places are `starts`, rising row numbers from 0, and then the end, `rows`. Stored are the number of
        rows before each place (places,), and two sums (places, features) over those rows. One is of a series'
        `values` (rows,). The other is of half the squared first differences of its `noise` (rows,), each of
        which estimates the variance whatever the mean. Last is the size of a rare event (features,), which is
        0 unless the series has a point mass.
        """

        def running(terms: np.ndarray) -> np.ndarray:
            return np.append(0, np.add.reduceat(terms, starts).cumsum())

        values, variances, event_sizes = [], [], []
        for feature in features:
            # The first row repeats the first difference.
            squares = np.diff(feature.noise, prepend=feature.noise[1]) ** 2
            values.append(running(feature.values))
            variances.append(running(squares / 2))
            event_sizes.append(_event_size(squares) if feature.point_mass else 0.0)
        return cls(
            np.append(starts, rows),
            np.column_stack(values),
            np.column_stack(variances),
            np.array(event_sizes),
        )

    @property
    def end(self) -> int:
        return len(self.rows) - 1

    def only(self, features: np.ndarray) -> "_RunningSums":
        """The sums of the features at these positions."""
        values, variances = self.values[:, features], self.variances[:, features]
        return _RunningSums(self.rows, values, variances, self.event_sizes[features])

    def best_split(self, low: int, high: int) -> _Split:
        """The score and the place of the best break between places `low` and `high`, or -inf if none fits.

        A place is a candidate break. `rows` (places,) counts the rows before each, and `values` (places,
        features) sums each of m monitored series over them. The sides have n_1 and n_2 rows, and each needs
        `LEAST_PERIOD_ROWS`. The score is the largest ``sum(max(gain - log m, 0))`` over the splits, for
        gains in log likelihood. The gains' variances move with the split and would displace a large step,
        so the place instead maximises a weighted sum of ``CUSUM^2 / (n_1 n_2)``, with weights that
        reproduce that score. If the score is 0, so are the weights, and the first allowed place is given.
        """
        rows = self.rows[high] - self.rows[low]
        before = self.rows[low + 1 : high] - self.rows[low]  # n_1: (splits,)
        after = rows - before
        allowed = np.minimum(before, after) >= LEAST_PERIOD_ROWS
        if not allowed.any():
            return _Split(-math.inf, low)
        cusums = self.values[low + 1 : high] - self.values[low]  # (splits, features)
        cusums -= (before / rows)[:, None] * (self.values[high] - self.values[low])
        gains = self._gains(cusums, low, high)  # (splits, features)
        net_gains = np.maximum(gains - math.log(gains.shape[1]), 0)
        scores = np.where(allowed, net_gains.sum(axis=1), -math.inf)
        best = scores.argmax()

        contrasts = cusums**2 / (before * after)[:, None]
        weights = net_gains[best] / (contrasts[best] + TINY)
        place = np.where(allowed, contrasts @ weights, -1).argmax()
        return _Split(float(scores[best]), low + 1 + int(place))

    def _gains(self, cusums: np.ndarray, low: int, high: int) -> np.ndarray:
        """(splits, features): the gain in nats of a change of mean at each split, from the `cusums` S.

        The splits are the candidate places strictly between `low` and `high`, and S is (splits, features)
        too. The gain is ``S^2 / (2 V)``, where ``V = n_1 n_2 (n_2 v_1 + n_1 v_2) / n^2`` for sides of n_1
        and n_2 rows. Each side's variance v is shrunk, as if by `PRIOR_ROWS` further rows, towards that of
        both sides or of the whole series, whichever is larger. A series of rare events, whose
        `event_sizes` (features,) is positive, may have none on one side. So it pools v, and takes its gain
        from Bennett's inequality.

        `rows` (places,) counts the rows before each place, and `variances` (places, features) sums a variance
        estimate for each of those rows. The last place is the end of the series.
        """
        rows = self.rows[high] - self.rows[low]
        before = (self.rows[low + 1 : high] - self.rows[low])[:, None]
        after = rows - before
        total = self.variances[high] - self.variances[low]
        left = self.variances[low + 1 : high] - self.variances[low]
        # Where a variable is quiet elsewhere, the variance of all rows alone would be too small here.
        # The 1e-12 keeps a constant series from dividing by 0.
        prior = PRIOR_ROWS * np.maximum(total / rows, self.variances[-1] / self.rows[-1]) + 1e-12
        left_variances = (left + prior) / (before + PRIOR_ROWS)
        right_variances = (total - left + prior) / (after + PRIOR_ROWS)
        variances = before * after / rows**2 * (after * left_variances + before * right_variances)
        gains = cusums**2 / (2 * variances)

        events = self.event_sizes > 0
        if events.any():
            pooled = (total + prior)[events] / (rows + PRIOR_ROWS)
            variances = before * after / rows * pooled
            gains[:, events] = _bennett_gains(cusums[:, events], variances, self.event_sizes[events])
        return gains


def _event_size(squares: np.ndarray) -> float:
    """The size b of a series' rare events, from the cumulants of its differences, given squared (rows,).

    For Poisson events of size b, the fourth cumulant over the second is b^2. For a Gaussian it is 0.
    """
    cumulant_ratio = squares @ squares / (squares.sum() + TINY) - 3 * squares.mean()
    return math.sqrt(max(cumulant_ratio, JITTER))


def _bennett_gains(sums: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The exponent of Bennett's inequality for a centred sum S, of variance V, of events of size b.

    It is ``V / b^2 h(b |S| / V)``, with ``h(u) = (1 + u) log(1 + u) - u``. As b tends to 0 that is the
    Gaussian ``S^2 / (2 V)``, under which a few rare events would gain far too much. The arguments broadcast.
    """
    ratios = sizes * abs(sums) / variances
    return variances / sizes**2 * ((1 + ratios) * np.log1p(ratios) - ratios)


def _seeded_splits(sums: _RunningSums, cost: float) -> list[int]:
    """The rising places of breaks, by seeded binary segmentation with greedy selection (Kovács et al., 2023).

    The intervals are the whole, then halves, quarters and so on, each overlapping the next by half. From the
    highest score down to `cost`, an interval's best split is taken unless the interval holds one already.
    """
    candidates = []
    length = sums.end
    least_length = max(2, 2 * LEAST_PERIOD_ROWS * sums.end / sums.rows[-1])
    while length >= least_length:
        last = sums.end - length
        for low in [*range(0, last, length // 2), last]:
            candidates.append((sums.best_split(low, low + length), low, low + length))
        length //= 2
    places: list[int] = []
    for split, low, high in sorted(candidates, reverse=True):
        if split.score > cost and not any(low < place < high for place in places):
            places.append(split.place)
    return sorted(places)


def _without_weak_breaks(sums: _RunningSums, places: list[int], cost: float, most: int) -> list[int]:
    """Keep at most `most` of the rising `places`, each scoring over `cost` between its two neighbours.

    The weakest is dropped first, and its neighbours are placed anew. At the end all are placed anew in turn.
    """
    bounds = [0, *places, sums.end]

    def between_neighbours(index: int) -> _Split:
        return sums.best_split(bounds[index - 1], bounds[index + 1])

    scores = [math.inf, *(between_neighbours(index).score for index in range(1, len(bounds) - 1)), math.inf]
    while min(scores) <= cost or len(bounds) - 2 > most:
        weakest = scores.index(min(scores))
        del bounds[weakest], scores[weakest]
        for index in weakest - 1, weakest:
            if 0 < index < len(bounds) - 1:
                scores[index], bounds[index] = between_neighbours(index)
    for index in range(1, len(bounds) - 1):
        bounds[index] = between_neighbours(index).place
    return bounds[1:-1]


def _split_for_drift(
    sums: _RunningSums, features: np.ndarray, places: list[int], cost: float, most: int
) -> list[int]:
    """The rising `places` of breaks, with each period split again while one of `features` changes in it.

    A mean that drifts within a period would confound the variables there. Each round splits the periods whose
    best split by those features scores over `cost`, and prunes. It is kept if there are then more breaks.
    """
    if not len(features):
        return places
    watched = sums.only(features)
    while True:
        splits = [watched.best_split(low, high) for low, high in pairwise([0, *places, sums.end])]
        further = [split.place for split in splits if split.score > cost]
        finer = _without_weak_breaks(sums, sorted(places + further), cost, most) if further else places
        if len(finer) <= len(places):
            return places
        places = finer
