"""Read times, as numbers or as dates."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..data.columns import as_numbers
from ..data.levels import as_text
from ..errors import InputError

QUARTER = r"\d{4}[- ]?[qQ][1-4]"
MONTHS = ("%b %Y", "%b-%Y", "%b/%Y", "%b%Y", "%b, %Y", "%Y %b", "%Y-%b", "%YM%m", "%m/%Y", "%m-%Y")
MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
OFFSET = r"(:\d\d(?:\.\d+)?)\s*(?:Z|[-+]\d\d(?::?\d\d)?)$"  # from UTC, after the time of day
COMPACT_DIGITS, COMPACT_YEARS = (6, 8, 10, 12, 14), (1800, 2200)
ADVICE = (
    "Convert it with pandas.to_datetime(..., format=...) or, on the command line, give --date-format, "
    "such as %d/%m/%Y or %m/%d/%Y."
)


def read_times(cells: pd.Series, name: str, form: str | None = None) -> pd.Series:
    """Return floats, or dates without a time zone. A missing time is NaN or NaT. `form` is that of text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object).infer_objects()
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    if cells.dtype.kind != "M" and not form and (numbers := as_numbers(cells)).count() == cells.count():
        if np.isinf(numbers := numbers.astype(float)).any():
            raise InputError(f"The time {name!r} holds infinity. Correct it or mark it missing.")
        if (cells := _compact_dates(numbers, name)).dtype.kind != "M":
            return numbers
    if cells.dtype.kind == "M":
        return _on_one_clock(cells.dt.tz_localize(None), pd.to_datetime(cells, utc=True))
    text = as_text(cells).astype("string")
    local = _dates(
        text.str.replace(OFFSET, r"\1", regex=True), name, form and form.removesuffix("%z").strip()
    )
    return _on_one_clock(local, _dates(text, name, form) if text.str.match(f".*{OFFSET}").any() else local)


def _on_one_clock(local: pd.Series, universal: pd.Series) -> pd.Series:
    """Local time where the rows keep to it, as office hours do: they then have fewer times of day.

    Rows round the clock would get a gap and a repeat from summer time, so they keep their first offset.
    """
    local, universal = (each.dt.tz_localize(None).dt.as_unit("us") for each in (local, universal))
    if local.equals(universal):
        return local
    local_hours, universal_hours = ((each - each.dt.normalize()).nunique() for each in (local, universal))
    if local_hours < universal_hours and local.nunique() >= universal.nunique():
        return local
    return universal + (local - universal).iloc[universal.argmin()]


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


def _dates(text: pd.Series, name: str, form: str | None) -> pd.Series:
    given = text.dropna()
    if not form and given.str.fullmatch(QUARTER).all():
        quarters = pd.PeriodIndex(given.str.replace(" ", ""), freq="Q")
        return pd.Series(quarters.start_time, given.index).reindex(text.index)
    plain = given if form else given.str.replace(MONTH_NAME, r"\1", regex=True, case=False)
    forms = [form] if form else _forms(plain.iloc[0])
    try:
        readings = [pd.to_datetime(plain, format=each, errors="coerce", utc=True) for each in forms]
    except ValueError as error:
        raise InputError(f"--date-format {form!r} is no format of dates: {error}.") from error
    if not (whole := [reading for reading in readings if reading.notna().all()]):
        unread = given[max(readings, key=pd.Series.count).isna()].iloc[0]
        fault = f"does not fit {form!r}." if form else f"is no clear date. {ADVICE}"
        raise InputError(f"The time {name!r} has the value {unread!r}, which {fault}")
    if (differ := whole[0] != whole[-1]).any():
        raise InputError(
            f"The time {name!r} has the date {given[differ].iloc[0]!r}, which can be read day first or "
            f"month first. {ADVICE}"
        )
    return whole[0].reindex(text.index)


def _forms(example: str) -> list[str]:
    """The formats that a column may have. A year that comes first is followed by the month."""
    if months := [form for form in MONTHS if pd.notna(pd.to_datetime(example, format=form, errors="coerce"))]:
        return months
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that one of the two orders does not fit
        guesses = [guess_datetime_format(example, day_first) for day_first in (False, True)]
    forms = [form.replace("%B", "%b") for form in guesses if form]  # "May" passes for a full name
    return forms if forms and not re.match(r"\d{4}\W\d", example) else ["ISO8601"]


def spelt(times: np.ndarray) -> list[str]:
    """As short as they can all be written."""
    if times.dtype.kind == "M":
        return list(pd.DatetimeIndex(times).astype(str))
    return [f"{time:.15g}" for time in times]
