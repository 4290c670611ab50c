"""Lay out rows in time for the search: periods become domains, and the past becomes further columns."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import limits
from ..data.columns import Column, Context
from ..data.inflation import INDEPENDENT, VarianceInflation
from ..errors import InputError, listed
from ..groups import centred
from ..options import Options
from .constants import MEMORY_LAGS
from .cycles import waves
from .deep_lags import telling_lags
from .panels import is_accompanied
from .reading import spelt
from .rules import lagged_rules
from .structure import Series
from .timeline import timeline_of

LEAST_ROWS_WITH_PAST = 10


@dataclass(frozen=True)
class Arranged:
    """Rows grouped by domain, ready to be filled and standardised."""

    values: np.ndarray  # (columns, rows), with NaN where missing
    columns: list[Column]  # the user's, then the `Context`
    domains: pd.DataFrame  # one row each: domain, unit, rows and, with `time`, start and end
    counts: np.ndarray  # the rows of each in `values`, which lacks those that serve only as the past
    notes: list[str]
    serial: VarianceInflation = INDEPENDENT
    times: np.ndarray | None = None  # (rows,): where all units share effects of the time

    @classmethod
    def without_time(
        cls, values: np.ndarray, columns: list[Column], units: np.ndarray, labels: list[str]
    ) -> "Arranged":
        counts = np.bincount(units)
        return cls(
            values, columns, pd.DataFrame({"domain": labels, "unit": labels, "rows": counts}), counts, []
        )


def arrange_in_time(
    values: np.ndarray,
    columns: list[Column],
    units: np.ndarray,
    labels: list[str],
    times: np.ndarray,
    options: Options,
) -> Arranged:
    """The rows are sorted by unit, and by time within it."""
    timeline, dated = timeline_of(units, times), options.time is not None
    # The scores keep a matrix over all columns for each domain, so there may be no room for the past.
    widest = int(np.sqrt(limits.STATISTICS / 4 / len(labels)) / len(columns))
    series = Series.of(values, columns, timeline, min(MEMORY_LAGS, widest - 1))
    shallow = min(max(series.depth, options.lags), MEMORY_LAGS)
    _refuse_wide(len(labels), len(columns) * (shallow + 1) * bool(options.lags))
    if dated and widest > shallow + 1:
        series = series.with_time_effects()
    if series.effects is None:
        series = series.with_cycles()
    if dated:
        width = len(columns) * (shallow + 2)
        series = series.with_breaks(options.penalty, min(limits.PERIODS, limits.STATISTICS // 4 // width**2))
    needed, serial = series.memory()
    depth, shared = max(needed, options.lags), series.effects is not None

    rows = timeline.has_past(depth)
    rows = rows[is_accompanied(timeline.stamps[rows])] if shared else rows
    if options.lags and len(rows) < max(LEAST_ROWS_WITH_PAST, 2 * len(np.unique(units[rows]))):
        raise InputError(
            f"Only {len(rows)} of {len(units)} rows have {depth} unbroken steps before them in their domain. "
            f"Choose fewer lags. {' '.join(timeline.notes)}".strip()
        )
    if shared:  # an effect for each time uses up one row
        df = 1 - len(np.unique(timeline.stamps[rows])) / len(rows)
        serial = replace(serial, covariance=serial.covariance / df)
    context = _context(values, columns, series, depth, rows, options)
    domains = _domains(series, labels, dated)
    _refuse_wide(len(domains), (len(columns) + len(context)) * (options.lags > MEMORY_LAGS) // 2)
    counts = np.bincount(series.periods[rows], minlength=len(domains))
    notes = timeline.notes * dated
    if lost := list(domains["domain"][counts == 0]):
        notes.append(f"Domain {listed(lost)} is left out: none of its rows has {depth} steps before it.")
    return Arranged(
        values=np.vstack([values[:, rows], *context.values()]),
        columns=[*columns, *context],
        domains=domains[counts > 0].reset_index(drop=True),
        counts=counts[counts > 0],
        notes=notes,
        serial=serial,
        times=times[rows] if shared else None,
    )


def _refuse_wide(domains: int, columns: int) -> None:
    what = "for domains x (variables and their lags)^2"
    limits.refuse_above(limits.STATISTICS // 4, domains * columns**2, what, "Choose fewer lags or columns.")


def _context(
    values: np.ndarray, columns: list[Column], series: Series, depth: int, rows: np.ndarray, options: Options
) -> dict[Context, np.ndarray]:
    timeline, context = series.timeline, {}
    deep = {
        (series.sources[row], lag) for row, lag in telling_lags(series.values, rows, series.periods, depth)
    }
    deep |= {(cause, lag) for cause, lag, _ in lagged_rules(options.knowledge, [c.name for c in columns])[0]}
    for source, column in enumerate(columns):
        past = values[source]
        if series.effects is not None:
            context[Context(f"the time's mean {column.label}", role="shared", source=source)] = (
                series.effects[source, rows]
            )
            if not column.is_discrete:  # less the time's effect, as the present is
                spread = np.nanstd(
                    past - pd.Series(past).groupby(timeline.units).transform("mean").to_numpy()
                )
                past = past - spread * series.effects[source]
        for lag in (lag for lag in range(1, depth + 1) if lag <= MEMORY_LAGS or (source, lag) in deep):
            name = f"{column.label} at lag {lag}"
            context[Context(name, column.kind, column.levels, source=source, lag=lag)] = past[rows - lag]
    for place, wave in enumerate(waves(list(series.cycles), timeline)):
        name = f"the {('sine', 'cosine')[place % 2]} of {series.cycles[place // 2]:.4g} steps"
        context[Context(name, role="cycle", lag=series.cycles[place // 2])] = wave[rows]
    is_cut = series.periods[-1] > timeline.units[-1]
    if series.effects is None and (depth or is_cut or options.time is None):
        clock = centred(timeline.steps[None, rows], series.periods[rows])[0]
        context[Context("time", role="drift" if is_cut else "trend")] = clock
    return context


def _domains(series: Series, labels: list[str], dated: bool) -> pd.DataFrame:
    timeline = series.timeline
    counts = np.bincount(series.periods)
    last = np.cumsum(counts) - 1
    units = timeline.units[last]
    domains = pd.DataFrame(
        {"domain": np.array(labels, object)[units], "unit": np.array(labels, object)[units], "rows": counts}
    )
    if not dated:
        return domains
    start, end = timeline.times[timeline.stamps[[last - counts + 1, last]]]
    bounds, split = spelt(np.concatenate([start, end])), np.bincount(units)[units] > 1
    names = [
        f"{unit}, " * (len(labels) > 1) + f"{first} to {final}" if several or not unit else unit
        for unit, first, final, several in zip(
            domains["unit"], bounds, bounds[len(start) :], split, strict=False
        )
    ]
    return domains.assign(
        domain=names, start=start, end=end, drift=np.isin(last - counts + 1, series.gradual)
    )
