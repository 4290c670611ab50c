"""What time does in a table: its memory, cycles, shared effects and breaks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..constants import JITTER, TINY
from ..data.columns import Column
from ..data.counts import has_point_mass
from ..data.inflation import VarianceInflation, serial_inflation
from ..groups import TwoWayEffects, blocks_of, centred
from .breaks import break_cost, find_breaks
from .constants import LEAST_PERIOD_ROWS, MEMORY_LAGS, MOST_INDICATORS, MOST_LOST_SHARE
from .cycles import find_cycles, without_waves
from .memory import Autoregression
from .oscillations import Oscillation, oscillation_in
from .panels import has_time_effects
from .steps import first_in_group
from .timeline import Timeline


@dataclass(frozen=True)
class Series:
    """A table on a timeline. Each `with_` method returns it with one more part of time's structure found."""

    values: np.ndarray  # (variables, rows): standardised, interpolated, and less the parts found so far
    seen: np.ndarray  # (variables, rows): the cells that were not missing, nor constant in their unit
    point_mass: np.ndarray  # (variables,): those with many rows at one value, as levels and counts have
    sources: np.ndarray  # (variables,): the position of the column that each comes from
    timeline: Timeline
    periods: np.ndarray  # (rows,): rising codes from 0, for each unit or each of its periods
    depth: int  # the most lags that may be looked at
    effects: np.ndarray | None = None  # (variables, rows): of the time, where all units share some
    cycles: tuple[float, ...] = ()  # their lengths in steps
    drift_starts: tuple[int, ...] = ()  # the rows that start a period only because something drifts

    @classmethod
    def of(
        cls, values: np.ndarray, columns: list[Column], timeline: Timeline, most_lags: int = MEMORY_LAGS
    ) -> "Series":
        """A series from `values` (columns, rows), NaN where missing, before any break or cycle is sought.

        Indicators of nominal levels are appended as further variables, and `sources` gives each variable's
        column. All are interpolated and standardised within units, the separate subjects' series. `seen`
        marks the cells that were observed and whose variable varies in their unit. Each unit starts as one
        period. `depth` is the most lags, up to `most_lags`, that do not lose too many rows.
        """
        values, sources = _with_indicators(values, columns)
        varies = _varies_in_unit(values, timeline.units)
        return cls(
            values=_standardised(_interpolated(values, timeline.units), timeline.units, varies),
            seen=~np.isnan(values) & varies,
            point_mass=np.array([has_point_mass(row) for row in values]),
            sources=sources,
            timeline=timeline,
            periods=timeline.units,
            depth=_affordable_depth(timeline, most_lags),
        )

    def autoregression(self) -> Autoregression:
        return Autoregression(self.values, self.timeline, self.periods, self.depth)

    def with_time_effects(self) -> "Series":
        """This series less an effect for each time that all units share, if its innovations show any."""
        units, stamps = self.timeline.units, self.timeline.stamps
        fit = self.autoregression()
        if fit.needed_depth < fit.depth:  # fewer lags leave more rows, and the search will use them all
            fit = replace(fit, depth=fit.needed_depth)
        if not has_time_effects(fit.innovations(), units[fit.rows], stamps[fit.rows]):
            return self
        effects = TwoWayEffects(units, stamps).of_times(self.values.T).T
        return replace(self, values=self.values - effects, effects=effects)

    def with_cycles(self) -> "Series":
        """This series less the sine waves that its periodogram shows, with their lengths recorded.

        The units may share one clock, or each start theirs at 0, as subjects in an experiment do. The
        result's `timeline.steps` is the clock whose waves leave the smaller sum of squares.
        """
        units, steps = self.timeline.units, self.timeline.steps
        unit_starts = first_in_group(steps, units)
        clocks = [steps, steps - unit_starts] if unit_starts.any() else [steps]
        fits = []
        for clock in clocks:
            timeline = replace(self.timeline, steps=clock)
            cycles = find_cycles(self.values, timeline)
            values = without_waves(self.values, cycles, timeline)
            fits.append(replace(self, values=values, timeline=timeline, cycles=tuple(cycles)))
        return min(fits, key=lambda series: np.sum(series.values**2))

    def with_breaks(self, penalty: float, most_periods: int) -> "Series":
        """This series with each unit cut into periods at the breaks in its autoregression's residuals.

        A unit is one subject's series, and the units share `most_periods` evenly. `penalty` multiplies the
        log likelihood that a break must gain. The result's `periods` (rows,) are rising codes from 0, and
        `drift_starts` the rows at which gradual drift, and no jump, starts a period.
        """
        fit = self.autoregression()
        units = self.timeline.units  # (rows,): sorted codes from 0
        # (variables, fitted rows), NaN where unobserved. `fit.rows` are the positions of the rows that have
        # all lags.
        innovations = np.where(self.seen[:, fit.rows], fit.innovations(keep_shifts=True), np.nan)
        cost = break_cost(len(units), penalty)
        starts = np.diff(units, prepend=-1) > 0  # (rows,): marks the first row of each period
        most = most_periods // int(starts.sum()) - 1  # breaks per unit
        drift_starts: list[int] = []
        for block in blocks_of(np.bincount(units[fit.rows])):
            rows = fit.rows[block]
            # Lists of positions in `rows`.
            jumps, drifts = self._jumps_and_drifts(innovations[:, block], rows, cost, most)
            stamps = self.timeline.stamps[rows]  # rising codes of the times
            first_at_time = first_in_group(rows, stamps)  # rows with tied times stay together
            starts[first_at_time[jumps + drifts]] = True
            drift_starts += first_at_time[drifts].tolist()
        return replace(self, periods=np.cumsum(starts) - 1, drift_starts=tuple(drift_starts))

    def _jumps_and_drifts(
        self, innovations: np.ndarray, rows: np.ndarray, cost: float, most: int
    ) -> tuple[list[int], list[int]]:
        """Two lists of positions in one unit's `rows` that start a period: at jumps, and by gradual drift.

        They have at most `most` in all. Breaks are sought in the residuals `innovations` (variables, `rows`),
        and must gain over `cost` nats. A smooth oscillation in a variable without a point mass can pass for a
        run of breaks. So the jumps are the breaks that remain without any oscillation, and drift is the
        further breaks that remain without the fast ones alone (`returns_often`).
        """
        observed = ~np.isnan(innovations).all(axis=1)  # (variables,)

        def breaks_in(series: np.ndarray) -> list[int]:
            stamps = self.timeline.stamps[rows]
            return find_breaks(series[observed], self.point_mass[observed], stamps, cost, most).tolist()

        def breaks_without(oscillations: Mapping[int, Oscillation]) -> list[int]:
            """The level shifts on top of `oscillations`, and the breaks left with their fits' residuals."""
            if not oscillations:
                return breaks
            adjusted = innovations.copy()
            steps = []
            for variable, oscillation in oscillations.items():
                adjusted[variable] = np.where(np.isnan(adjusted[variable]), np.nan, oscillation.innovations)
                steps += oscillation.steps
            # An oscillation can only explain breaks away. Further ones come from mixing two fits' residuals.
            others = min(breaks_in(adjusted), breaks, key=len)
            return _without_crowded(steps + others)[:most]

        breaks = breaks_in(innovations)
        if not breaks:
            return [], []
        periods = np.searchsorted(breaks, np.arange(len(rows)), "right")  # (rows,): codes from 0
        oscillations = {}
        for variable in np.flatnonzero(observed & ~self.point_mass).tolist():
            # `values` is (variables, all rows).
            found = oscillation_in(self.values[variable, rows], periods, cost)
            if found:
                oscillations[variable] = found
        jumps = breaks_without(oscillations)
        fast = {variable: each for variable, each in oscillations.items() if each.returns_often}
        if len(fast) == len(oscillations):
            return jumps, []
        # The jumps are spaced already, so they stay in front, and the slice leaves the new breaks.
        return jumps, _without_crowded(jumps + breaks_without(fast))[len(jumps) : most]

    def memory(self) -> tuple[int, VarianceInflation]:
        """The longest lag that a variable needs, and the design effect of the autocorrelation left."""
        fit = self.autoregression()
        innovations = fit.innovations()[self.values.any(axis=1)]
        return fit.needed_depth, serial_inflation(innovations, self.periods[fit.rows])


def _with_indicators(values: np.ndarray, columns: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    """`values` (columns, rows) with indicators of nominal levels appended, and the source column of each.

    A nominal column holds level codes from 0. The code stands for one contrast already, so its first and last
    level get no indicator. Nor do codes from `MOST_INDICATORS` on. An indicator is NaN where the code is.
    """
    variables = list(values)
    sources = list(range(len(columns)))
    for source, column in enumerate(columns):
        if column.kind == "nominal":
            codes = values[source]
            for level in range(1, min(len(column.levels) - 1, MOST_INDICATORS)):
                variables.append(np.where(np.isnan(codes), np.nan, codes == level))
                sources.append(source)
    return np.array(variables), np.array(sources)


def _varies_in_unit(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Mark the cells of `values` (variables, rows) whose variable takes several values in their unit.

    `units` (rows,) are sorted codes from 0, with none skipped. NaNs are ignored.
    """
    starts = np.flatnonzero(np.diff(units, prepend=-1))
    varies = np.fmax.reduceat(values, starts, axis=1) > np.fmin.reduceat(values, starts, axis=1)
    return varies[:, units]


def _interpolated(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """`values` (variables, rows) with NaNs interpolated linearly by row number, within `units` (rows,).

    `units` are sorted codes from 0. At a unit's ends the nearest known value is repeated. Where a unit has no
    value of a variable, that is 0.
    """
    whole = np.nan_to_num(values)
    blocks = blocks_of(np.bincount(units))  # a slice of rows for each unit
    for variable in np.flatnonzero(np.isnan(values).any(axis=1)):
        for block in blocks:
            own = values[variable, block]
            known = np.flatnonzero(~np.isnan(own))
            if 0 < len(known) < len(own):
                whole[variable, block] = np.interp(np.arange(len(own)), known, own[known])
    return whole


def _standardised(values: np.ndarray, units: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """`values` (variables, rows), centred within `units` (rows,) and scaled to variance 1 over all rows.

    Cells outside the mask `varies` (variables, rows) are set to 0 before scaling. A variable whose sd is then
    at most `JITTER` times its range is 0 throughout.
    """
    ranges = np.ptp(values, axis=1, keepdims=True) + TINY  # divided out first, so that no square overflows
    within = centred((values - values[:, :1]) / ranges, units) * varies
    spreads = within.std(axis=1, keepdims=True)
    return np.where(spreads > JITTER, within / (spreads + TINY), 0)


def _affordable_depth(timeline: Timeline, most_lags: int) -> int:
    """The most lags, up to `most_lags`, that lose no more than `MOST_LOST_SHARE` of the rows.

    The first lag matters most, so it may lose twice as many.
    """
    for lags in range(most_lags, 0, -1):
        allowed = 2 * MOST_LOST_SHARE if lags == 1 else MOST_LOST_SHARE
        if (timeline.history < lags).mean() <= allowed:
            return lags
    return 0


def _without_crowded(places: list[int]) -> list[int]:
    """`places` in their order, without each that is under `LEAST_PERIOD_ROWS` from one already kept."""
    kept: list[int] = []
    for place in places:
        if all(abs(place - other) >= LEAST_PERIOD_ROWS for other in kept):
            kept.append(place)
    return kept
