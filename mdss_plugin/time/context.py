"""The columns that time adds beside the user's: shared effects of the time, lags, cycles and a trend."""

import numpy as np

from ..data.columns import Column, Context
from ..groups import centred, group_means
from ..options import Options
from .constants import MEMORY_LAGS
from .cycles import waves
from .deep_lags import predictive_lags
from .rules import lagged_rules
from .structure import Series


def context_columns(
    values: np.ndarray, columns: list[Column], series: Series, depth: int, rows: np.ndarray, options: Options
) -> dict[Context, np.ndarray]:
    """The regressors that time adds, each with its values on `rows`: time effects, lags, cycles and a trend.

    `values` (columns, all rows) are the user's, and `series` is what was found in them. Each of `rows` has
    `depth` steps before it. The trend is centred in each period, and a panel with time effects has none.
    """
    timeline = series.timeline
    lags = _lags_to_keep(columns, series, depth, rows, options)
    context = {}
    for source, column in enumerate(columns):
        past = values[source]
        if series.effects is not None:
            name = f"the time's mean {column.label}"
            context[Context(name, role="shared", source=source)] = series.effects[source, rows]
            if not column.is_discrete:  # the past is freed of the time's effect, as the present is
                past = past - _sd_within(past, timeline.units) * series.effects[source]
        for lag in lags[source]:
            name = f"{column.label} at lag {lag}"
            context[Context(name, column.kind, column.levels, source=source, lag=lag)] = past[rows - lag]

    for length in series.cycles:
        for shape, wave in zip(("sine", "cosine"), waves([length], timeline), strict=True):
            context[Context(f"the {shape} of {length:.4g} steps", role="cycle", lag=length)] = wave[rows]

    has_breaks = series.periods[-1] > timeline.units[-1]
    # In one series with times, the search for breaks has looked for a trend, unless lags took it for memory.
    is_ruled_out = options.time is not None and not (depth or has_breaks or timeline.units[-1])
    if series.effects is None and not is_ruled_out:
        clock = centred(timeline.steps[rows], series.periods[rows])
        context[Context("time", role="drift" if has_breaks else "trend")] = clock
    return context


def _lags_to_keep(
    columns: list[Column], series: Series, depth: int, rows: np.ndarray, options: Options
) -> list[list[int]]:
    """Each column's lags up to `depth`. Past `MEMORY_LAGS`, only the predictive and the required ones."""
    rules = lagged_rules(options.knowledge, [column.name for column in columns])
    wanted = {(cause, lag) for cause, lag, _ in rules.required}
    if depth > MEMORY_LAGS:
        found = predictive_lags(series.values, rows, series.periods, depth)
        wanted |= {(series.sources[variable], lag) for variable, lag in found}
    return [
        [lag for lag in range(1, depth + 1) if lag <= MEMORY_LAGS or (source, lag) in wanted]
        for source in range(len(columns))
    ]


def _sd_within(values: np.ndarray, units: np.ndarray) -> float:
    """The standard deviation of `values` (rows,) about their unit's mean. NaNs do not count."""
    means = group_means(np.nan_to_num(values), units, weights=np.isfinite(values).astype(float))
    return float(np.nanstd(values - means))
