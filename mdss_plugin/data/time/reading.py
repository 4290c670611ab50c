"""Read times, as numbers or as dates."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ...errors import InputError
from ..columns import as_numbers

QUARTER = r"\d{4}[- ]?[qQ][1-4]"
COMPACT_DIGITS, COMPACT_YEARS = (6, 8, 10, 12, 14), (1800, 2200)
ADVICE = (
    "Convert it with pandas.to_datetime(..., format=...) or, on the command line, give --date-format, "
    "such as %d/%m/%Y or %m/%d/%Y."
)


def read_times(cells: pd.Series, name: str) -> pd.Series:
    """Return floats, or dates without a time zone. A missing time is NaN or NaT."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object).infer_objects()
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    if cells.dtype.kind != "M" and (numbers := as_numbers(cells)).count() == cells.count():
        if np.isinf(numbers := numbers.astype(float)).any():
            raise InputError(f"The time {name!r} holds infinity. Correct it or mark it missing.")
        if (cells := _compact_dates(numbers, name)).dtype.kind != "M":
            return numbers
    dates = cells if cells.dtype.kind == "M" else _dates(cells.astype("string").str.strip(), name)
    return pd.to_datetime(dates, utc=True).dt.tz_localize(None).dt.as_unit("us")


def _compact_dates(numbers: pd.Series, name: str) -> pd.Series:
    """Such as 202001 or 20200131. Other numbers come back as they are."""
    given = numbers.dropna()
    if not len(given) or (given % 1).any() or (digits := len(f"{given.max():.0f}")) not in COMPACT_DIGITS:
        return numbers
    if not (given // 10 ** (digits - 4)).between(*COMPACT_YEARS).all():
        return numbers
    text = given.astype("int64").astype(str)
    dates = pd.to_datetime(text, format="%Y%m%d%H%M%S"[: digits - 2], errors="coerce")
    if dates.notna().all():
        return dates.reindex(numbers.index)
    if dates.notna().mean() > 0.9:  # far more than of a counter, which runs on to month 99
        raise InputError(
            f"The time {name!r} holds dates, but {text[dates.isna()].iloc[0]} is none. Correct it."
        )
    return numbers


def _dates(text: pd.Series, name: str) -> pd.Series:
    given = text[text.fillna("") != ""]
    if given.str.fullmatch(QUARTER).all():
        quarters = pd.PeriodIndex(given.str.replace(" ", ""), freq="Q")
        return pd.Series(quarters.start_time, given.index).reindex(text.index)
    if given.str.match(r"\d{4}\D").all():
        forms = ["ISO8601"]
    else:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # that one of the two orders does not fit
            guesses = [guess_datetime_format(given.iloc[0], day_first) for day_first in (False, True)]
        forms = [form for form in guesses if form] or ["ISO8601"]
    readings = [pd.to_datetime(given, format=form, errors="coerce", utc=True) for form in forms]
    if not (whole := [reading for reading in readings if reading.notna().all()]):
        unread = given[max(readings, key=pd.Series.count).isna()].iloc[0]
        raise InputError(f"The time {name!r} has the value {unread!r}, which is no clear date. {ADVICE}")
    if (differ := whole[0] != whole[-1]).any():
        raise InputError(
            f"The time {name!r} has the date {given[differ].iloc[0]!r}, which can be read day first or "
            f"month first. {ADVICE}"
        )
    return whole[0].reindex(text.index)


def spelt(times: np.ndarray) -> list[str]:
    """As short as they can all be written."""
    if times.dtype.kind == "M":
        return list(pd.DatetimeIndex(times).astype(str))
    return [f"{time:.15g}" for time in times]
