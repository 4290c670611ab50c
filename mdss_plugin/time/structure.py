"""What time does in a table: its memory, cycles, shared effects and breaks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..constants import TINY
from ..data.columns import Column
from ..data.counts import piles_up
from ..data.inflation import VarianceInflation, serial_inflation
from ..groups import centred
from .breaks import break_price, find_breaks
from .constants import LEAST_PERIOD_ROWS, MEMORY_LAGS, MOST_PASTLESS_SHARE, MOST_WATCHED_LEVELS
from .cycles import find_cycles, without_waves
from .memory import Autoregression, windows_by_size
from .panels import share_time_effects, time_effects
from .swings import Swing, swing_in
from .timeline import Timeline


@dataclass(frozen=True)
class Series:
    """A table on a timeline. Each step returns it with one more part of time's structure found."""

    values: np.ndarray  # (variables, rows): standardised, interpolated, and less the parts found so far
    seen: np.ndarray  # the cells that were not missing, nor held constant in their unit
    coarse: np.ndarray  # (variables,): levels, counts or a pile at one value, whose spread follows their mean
    sources: np.ndarray  # (variables,): the columns, and then one for each further level of a nominal column
    timeline: Timeline
    periods: np.ndarray  # (rows,): a rising number for each unit, or each of its periods
    depth: int  # the most lags that may be looked at
    effects: np.ndarray | None = None  # (variables, rows): of the time, where all units share some
    cycles: tuple[float, ...] = ()
    gradual: tuple[int, ...] = ()  # the rows that start a period only because something drifts

    @classmethod
    def of(
        cls, values: np.ndarray, columns: list[Column], timeline: Timeline, most_lags: int = MEMORY_LAGS
    ) -> "Series":
        levels = [
            (source, level)
            for source, column in enumerate(columns)
            for level in range(
                1, min(len(column.levels) - 1, MOST_WATCHED_LEVELS) * (column.kind == "nominal")
            )
        ]
        sources = np.array([*range(len(columns)), *(source for source, _ in levels)], int)
        values = np.vstack(
            [values, *((values[source] == level) + 0 * values[source] for source, level in levels)]
        )
        coarse = np.array([piles_up(row) for row in values])
        seen, rows = ~np.isnan(values), np.arange(values.shape[1])
        starts = np.flatnonzero(np.diff(timeline.units, prepend=-1))
        moving = (np.fmax.reduceat(values, starts, axis=1) > np.fmin.reduceat(values, starts, axis=1))[
            :, timeline.units
        ]
        whole = np.array(
            [
                np.interp(rows, rows[known], row[known]) if known.any() else 0.0 * rows
                for row, known in zip(values, seen, strict=True)
            ]
        )
        spans = np.ptp(whole, axis=1, keepdims=True) + TINY
        whole = centred((whole - whole[:, :1]) / spans, timeline.units) * moving
        spreads = whole.std(axis=1, keepdims=True)
        kept = [float((timeline.history >= lags).mean()) for lags in range(1, most_lags + 1)]
        # The first lag matters most, so it may cost twice as many rows.
        depth = sum(share >= 1 - MOST_PASTLESS_SHARE * (1 + (lag == 0)) for lag, share in enumerate(kept))
        whole = np.where(spreads > 1e-9, whole / (spreads + TINY), 0)
        return cls(whole, seen & moving, coarse, sources, timeline, timeline.units, depth)

    def autoregression(self) -> Autoregression:
        return Autoregression(self.values, self.timeline, self.periods, self.depth)

    def with_time_effects(self) -> "Series":
        fit = self.autoregression()
        if not share_time_effects(fit.innovations([]), self.timeline.stamps[fit.rows]):
            return self
        effects = time_effects(self.values, self.timeline)
        return replace(self, values=self.values - effects, effects=effects)

    def with_cycles(self) -> "Series":
        cycles = find_cycles(self.values, self.timeline)
        return replace(self, values=without_waves(self.values, cycles, self.timeline), cycles=tuple(cycles))

    def with_breaks(self, penalty: float, most_periods: int) -> "Series":
        fit, timeline = self.autoregression(), self.timeline
        innovations = np.where(
            self.seen[:, fit.rows], fit.innovations(windows_by_size(timeline.units)), np.nan
        )
        starts, units = np.diff(timeline.units, prepend=-1) > 0, timeline.units[fit.rows]
        most = most_periods // int(starts.sum()) - 1
        bounds = np.append(np.flatnonzero(starts), len(starts))
        gradual: list[int] = []
        for part in np.split(np.arange(len(units)), np.flatnonzero(np.diff(units)) + 1):
            abrupt, drifts = self._breaks_of_unit(innovations[:, part], fit.rows[part], penalty, most)
            low, high = bounds[units[part[0]] :][:2]
            starts[low + np.searchsorted(timeline.stamps[low:high], np.append(abrupt, drifts))] = True
            gradual += (low + np.searchsorted(timeline.stamps[low:high], drifts)).tolist()
        return replace(self, periods=np.cumsum(starts) - 1, gradual=tuple(gradual))

    def _breaks_of_unit(
        self, innovations: np.ndarray, rows: np.ndarray, penalty: float, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The first stamps of the periods that start with a jump, and of those that only follow a drift."""
        stamps, everything = self.timeline.stamps[rows], len(self.periods)
        watched = ~np.isnan(innovations).all(axis=1)

        def breaks_in(left: np.ndarray) -> np.ndarray:
            found = find_breaks(left[watched], self.coarse[watched], stamps, everything, penalty, most)
            return np.searchsorted(stamps, found)

        def cuts(swings: Mapping[int, Swing]) -> np.ndarray:
            """With these variables' own swings allowed for."""
            left = innovations.copy()
            for variable, swing in swings.items():
                left[variable] = swing.innovations + 0 * left[variable]
            steps = [step for swing in swings.values() for step in swing.steps]
            # Allowing for a swing can only explain cuts. Further ones come from mixing two fits' innovations.
            others = min(breaks_in(left), first, key=len)
            return np.array(_apart([*steps, *others])[:most], int)

        first = breaks_in(innovations)
        periods, price = (
            np.searchsorted(np.sort(first), range(len(rows)), "right"),
            break_price(everything, penalty),
        )
        candidates = np.flatnonzero(watched & ~self.coarse & (len(first) > 0))
        found = {int(v): swing_in(self.values[v, rows], periods, price) for v in candidates}
        swings = {variable: swing for variable, swing in found.items() if swing}
        if not swings:
            return stamps[first], stamps[:0]
        abrupt, quick = cuts(swings), {v: swing for v, swing in swings.items() if swing.returns_often}
        drifts = abrupt if len(quick) == len(swings) else cuts(quick) if quick else first
        return stamps[abrupt], stamps[np.array(_apart([*abrupt, *drifts])[len(abrupt) : most], int)]

    def memory(self) -> tuple[int, VarianceInflation]:
        """The lags that some variable needs, and the dependence that they leave."""
        fit = self.autoregression()
        left = fit.innovations([])[self.values.any(axis=1)]
        return fit.needed_depth, serial_inflation(left, self.periods[fit.rows])


def _apart(places: list[int]) -> list[int]:
    """Without those that would leave a period too short, by their nearness to an earlier one of the list."""
    kept: list[int] = []
    for place in places:
        if all(abs(place - other) >= LEAST_PERIOD_ROWS for other in kept):
            kept.append(place)
    return kept
