"""Lay out rows in time for the search: periods become domains, and the past becomes further columns."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import limits
from ..data.columns import Column
from ..data.inflation import INDEPENDENT, VarianceInflation
from ..errors import InputError
from ..options import Options
from . import notes
from .constants import LEAST_PERIOD_ROWS, MEMORY_LAGS
from .context import context_columns
from .panels import shares_its_time
from .reading import spelt
from .structure import Series
from .timeline import Timeline, timeline_of

#: Entries for the periods' matrices over all columns. It is a quarter, so that the columns may yet double.
ROOM = limits.STATISTICS // 4


@dataclass(frozen=True)
class Arranged:
    """Rows grouped by domain, ready to be imputed and standardised."""

    values: np.ndarray  # (columns, rows), with NaN where missing
    columns: list[Column]  # the user's, then the `Context`
    domains: pd.DataFrame  # one row each: domain, unit, rows and, with `time`, start, end and drift
    counts: np.ndarray  # the rows of each in `values`, which lacks those that serve only as the past
    notes: list[str]
    serial: VarianceInflation = INDEPENDENT
    times: np.ndarray | None = None  # (rows,): where all units share effects of the time

    @classmethod
    def without_time(
        cls, values: np.ndarray, columns: list[Column], units: np.ndarray, labels: list[str]
    ) -> "Arranged":
        """Rows with no time order: each unit is one domain, and no columns or notes are added.

        `values` (columns, rows) must be grouped by `units` (rows,), which are positions in `labels` and
        use them all.
        """
        counts = np.bincount(units)
        domains = pd.DataFrame({"domain": labels, "unit": labels, "rows": counts})
        return cls(values, columns, domains, counts, [])


def arrange_in_time(
    values: np.ndarray,
    columns: list[Column],
    units: np.ndarray,
    labels: list[str],
    times: np.ndarray,
    options: Options,
) -> Arranged:
    """Cut each unit's series into periods, and add lags, cycles and a trend to `values` (columns, rows).

    The rows are sorted by `units` (rows,), which are positions in `labels`, and then by `times` (rows,). Rows
    that lack the lags are dropped, as are those alone at their time in a panel with time effects. If the user
    asked for lags, an `InputError` is raised if too few rows remain or the lags take too much memory.

    A unit is one subject's series, and a period a stretch of it between breaks. The periods become the
    result's domains, less any that has no row left. The depth of lags is the larger of what the data need and
    `options.lags`. Too few rows are under `LEAST_PERIOD_ROWS`, or under two per unit. The result also has the
    factors by which autocorrelation inflates variances (`serial`), and notes on the times and lost periods.
    """
    timeline = timeline_of(units, times)
    dated = options.time is not None
    series = _with_effects_and_breaks(values, columns, timeline, options)
    needed_depth, serial = series.memory()  # the lags needed, and the variance inflation that they leave
    depth = max(needed_depth, options.lags)
    is_panel = series.effects is not None

    rows = timeline.has_past(depth)  # the positions of the rows that are kept
    if is_panel:
        rows = rows[shares_its_time(timeline.stamps[rows])]  # `stamps` (all rows,) codes each row's time
    if options.lags and len(rows) < max(LEAST_PERIOD_ROWS, 2 * len(np.unique(units[rows]))):
        raise InputError(notes.too_few_rows_for_lags(len(rows), depth, timeline))
    if is_panel:
        # Each time's effect takes one degree of freedom. Each has several rows, so at least half are free.
        free_share = 1 - len(np.unique(timeline.stamps[rows])) / len(rows)
        serial = replace(serial, covariance=serial.covariance / free_share)

    # Each added column, mapped to its values (kept rows,).
    context = context_columns(values, columns, series, depth, rows, options)
    domains = _domains(series, labels, dated)
    if options.lags > MEMORY_LAGS:  # only now is it known how many of the long lags are kept
        # The columns are final, so they need no room to double.
        _refuse_if_over(limits.STATISTICS, len(domains), len(columns) + len(context))
    counts = np.bincount(series.periods[rows], minlength=len(domains))  # (periods,): the kept rows of each
    remarks = notes.on_timeline(timeline) if dated else []
    if not counts.all():
        remarks.append(notes.on_lost_domains(list(domains["domain"][counts == 0]), depth))
    return Arranged(
        values=np.vstack([values[:, rows], *context.values()]),
        columns=[*columns, *context],
        domains=domains[counts > 0].reset_index(drop=True),
        counts=counts[counts > 0],
        notes=remarks,
        serial=serial,
        times=times[rows] if is_panel else None,
    )


def _with_effects_and_breaks(
    values: np.ndarray, columns: list[Column], timeline: Timeline, options: Options
) -> Series:
    """Find the effects of time that all units share, or else cycles, and then breaks, as memory allows.

    `values` is (columns, rows), sorted by unit (one subject's series) and time. Shared effects and breaks are
    sought only if the user gave times. Periods x (all columns)^2 is held to `ROOM`. Each lag adds a copy of
    the user's columns, the shared effects add one, and each break adds a period. Shared effects are not
    sought if their copy does not fit. Requested lags, up to `MEMORY_LAGS`, are refused if theirs do not.
    """
    dated = options.time is not None
    units = int(timeline.units[-1]) + 1  # the rows' unit codes rise from 0
    most_copies = int(np.sqrt(ROOM / units) / len(columns))  # solves units (copies x columns)^2 = ROOM
    series = Series.of(values, columns, timeline, min(MEMORY_LAGS, most_copies - 1))
    copies = 1 + min(max(series.depth, options.lags), MEMORY_LAGS)  # the present, and the lags
    if options.lags:
        _refuse_if_over(ROOM, units, copies * len(columns))
    if dated and most_copies > copies:
        series = series.with_time_effects()
    if series.effects is None:
        series = series.with_cycles()
    if dated:
        width = (copies + 1) * len(columns)  # with a further copy for shared effects or other added columns
        series = series.with_breaks(options.penalty, min(limits.PERIODS, ROOM // width**2))
    return series


def _refuse_if_over(limit: int, domains: int, columns: int) -> None:
    what = "numbers would be stored, counted as domains x (variables and their lags)^2"
    limits.refuse_above(limit, domains * columns**2, what, "Choose fewer lags or columns.")


def _domains(series: Series, labels: list[str], dated: bool) -> pd.DataFrame:
    """A table with one row per period: a stretch of one unit's series between breaks.

    Its columns are "domain" (a name), "unit" (from `labels`) and "rows" (a count). If `dated`, it also has
    the first and last time, and "drift": whether gradual drift, and no jump, began the period. A period is
    then named by its unit's label if it is the unit's only one and has a label. Otherwise it is named by its
    time span, after the label if there are several units. Without `dated`, each unit is one period.
    """
    timeline = series.timeline
    # `periods` (rows,) are rising codes from 0, so each period is a run of rows.
    counts = np.bincount(series.periods)
    last = np.cumsum(counts) - 1
    first = last - counts + 1
    units = timeline.units[first]  # (periods,): positions in `labels`
    unit_labels = np.array(labels, object)[units]
    domains = pd.DataFrame({"domain": unit_labels, "unit": unit_labels, "rows": counts})
    if not dated:
        return domains
    starts = timeline.times[timeline.stamps[first]]  # `stamps` (rows,) index the distinct `times`
    ends = timeline.times[timeline.stamps[last]]
    bounds = spelt(np.concatenate([starts, ends]))  # together, so that both get one format
    periods_of_unit = np.bincount(units)
    names = []
    for period, unit in enumerate(units):
        span = f"{bounds[period]} to {bounds[len(units) + period]}"
        if labels[unit] and periods_of_unit[unit] == 1:
            names.append(labels[unit])
        else:
            names.append(f"{labels[unit]}, {span}" if len(labels) > 1 else span)
    return domains.assign(domain=names, start=starts, end=ends, drift=np.isin(first, series.drift_starts))
