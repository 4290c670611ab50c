"""Label the rows of a series: by windows of one length, or by the regimes that the data show."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .. import limits
from ..data.tables import assemble
from ..data.transforms import with_transforms
from ..errors import InputError, listed
from ..options import Options
from .structure import Series
from .timeline import timeline_of


def windows(rows: Any, size: int) -> np.ndarray:
    """Label consecutive rows with window numbers, to use as domains.

    Parameters
    ----------
    rows : int or table
        The length of the series, or the series itself.
    size : int
        Rows per window. A single row that remains, or under half a window, joins the last one.

    Examples
    --------
    >>> mdss.windows(7, 3).tolist()
    [0, 0, 0, 1, 1, 1, 1]
    """
    count = int(rows) if isinstance(rows, Integral) else len(rows)
    if not isinstance(size, Integral) or not 2 <= size <= count:
        raise InputError(f"The window size must be a whole number from 2 to {count} rows, not {size!r}.")
    whole, remainder = divmod(count, size)
    last = whole if remainder >= max(size / 2, 2) else whole - 1
    return np.minimum(np.arange(count) // size, last)


def segments(
    data: Any, time: Any = None, *, penalty: float = 1.0, kinds: Mapping[str, str] | None = None
) -> np.ndarray:
    """Label each row with its regime: a stretch of time in which no mean, spread or correlation jumps.

    The regimes are numbered from 0 in time order. All rows are taken as one series. Cycles are removed
    first, and a break that is put down to smooth drift starts no regime. To learn which mechanism jumped,
    see `Result.jumps` of ``discover(data, time=time)``, which uses the same search for breaks.

    Parameters
    ----------
    data : array or DataFrame of shape (rows, variables)
    time : the name of a column, or one value per row, optional
        By default the rows are in time order.
    penalty : float
        Multiplies the cost of a break. Higher gives fewer regimes.
    kinds
        As in `discover`.

    Examples
    --------
    >>> series = mdss.simulate.series(variables=4, steps=600, breaks=2)
    >>> int(mdss.segments(series.data, series.time).max())
    2
    """
    options = Options(time=np.arange(len(data)) if time is None else time, penalty=penalty, kinds=kinds)
    table = assemble(data, None, options)
    if table.times is None or table.times.isna().any():
        raise InputError(
            "Some rows have a missing value in the times given as time=, so they cannot be put in order. "
            "Fill in the missing times, or drop those rows."
        )
    infinite = np.flatnonzero(np.isinf(table.values).any(axis=0))  # `table.values` is (rows, columns)
    if len(infinite):
        names = listed([table.columns[column].name for column in infinite])
        raise InputError(f"Column {names} holds infinity. Correct it or mark it missing.")
    times = table.times.to_numpy()
    order = np.argsort(times, kind="stable")
    units = np.zeros(len(order), int)  # all rows are one series
    values = table.values[order].T  # (columns, rows), in time order
    columns = with_transforms(table.columns, values, units)  # chooses a log or root for skewed columns
    values = np.array([column.transformed(row) for column, row in zip(columns, values, strict=True)])
    series = Series.of(values, columns, timeline_of(units, times[order]))
    less_cycles = series.with_cycles()  # its values are the residuals from the waves found
    series = less_cycles.with_breaks(penalty, limits.PERIODS)
    # `periods` (rows,) counts all breaks so far. Those at the rows `drift_starts` are drift, and are undone.
    drifts_so_far = np.isin(np.arange(len(order)), series.drift_starts).cumsum()
    regimes = series.periods - drifts_so_far
    return regimes[np.argsort(order)]  # back in the given order of rows
