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
#: Dates in digits alone: their lengths, from a month to a second, and the years in which we expect records.
COMPACT_DIGITS = (6, 8, 10, 12, 14)
COMPACT_YEARS = (1800, 2200)
#: With more valid dates than this, the numbers are dates. A counter has far fewer: it runs on to month 99.
LEAST_VALID_DATE_SHARE = 0.9
ADVICE = (
    "Convert the column with pandas.to_datetime(..., format=...) or, on the command line, give "
    "--date-format, such as %d/%m/%Y or %m/%d/%Y."
)


def read_times(cells: pd.Series, name: str, form: str | None = None) -> pd.Series:
    """Return floats, or dates without a time zone. A missing time is NaN or NaT.

    `name` is the column's, for errors. `form` is the `strptime` format of dates in text, if it is known.
    """
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object).infer_objects()
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds()
    if cells.dtype.kind == "M":
        return _on_one_clock(cells.dt.tz_localize(None), pd.to_datetime(cells, utc=True))
    if not form:
        numbers = as_numbers(cells)
        if numbers.count() == cells.count():
            return _from_numbers(numbers.astype(float), name)
    return _from_text(as_text(cells).astype("string"), name, form)


def _from_numbers(numbers: pd.Series, name: str) -> pd.Series:
    """Dates, if the numbers are dates in digits such as 202001 or 20200131. Otherwise the numbers.

    They must be whole, the largest must have one of the lengths `COMPACT_DIGITS`, and their first four
    digits must lie within `COMPACT_YEARS`. If then some are invalid dates, but over
    `LEAST_VALID_DATE_SHARE` are valid, that is an `InputError`, as is infinity. Missing values stay
    missing. `name` is the column's, for errors.
    """
    if np.isinf(numbers).any():
        raise InputError(
            f"The time column {name!r} holds infinity, which cannot be used as a time. Replace each infinite "
            "value with the right time, or with a missing value (NaN or an empty cell)."
        )
    given = numbers.dropna()
    if not len(given) or (given % 1).any():
        return numbers
    digits = len(f"{given.max():.0f}")
    if digits not in COMPACT_DIGITS or not (given // 10 ** (digits - 4)).between(*COMPACT_YEARS).all():
        return numbers
    text = given.astype("int64").astype(str)
    # Each field takes two digits and two characters of the format, except that %Y takes four digits.
    dates = pd.to_datetime(text, format="%Y%m%d%H%M%S"[: digits - 2], errors="coerce")
    if dates.notna().all():
        return dates.reindex(numbers.index).dt.as_unit("us")
    if dates.notna().mean() > LEAST_VALID_DATE_SHARE:
        raise InputError(
            f"The time column {name!r} holds dates written in digits, year first, but "
            f"{text[dates.isna()].iloc[0]} is not a valid date. Correct that value, or replace it with a "
            "missing value (NaN or an empty cell)."
        )
    return numbers


def _from_text(text: pd.Series, name: str, form: str | None) -> pd.Series:
    """Dates from text, which may end in an offset from UTC."""
    local_form = form.removesuffix("%z").strip() if form else None
    local = _dates(text.str.replace(OFFSET, r"\1", regex=True), name, local_form)
    has_offsets = text.str.match(f".*{OFFSET}").any()
    return _on_one_clock(local, _dates(text, name, form) if has_offsets else local)


def _on_one_clock(local: pd.Series, universal: pd.Series) -> pd.Series:
    """One series of dates without a zone, from the same instants in local time and in UTC.

    It is local time if that has fewer distinct times of day, as office hours do, and merges no instants.
    Otherwise it is UTC plus the earliest row's offset, so that summer time makes no gap and no repeat.
    """
    local = local.dt.tz_localize(None).dt.as_unit("us")
    universal = universal.dt.tz_localize(None).dt.as_unit("us")
    if local.equals(universal):
        return local
    if _times_of_day(local) < _times_of_day(universal) and local.nunique() >= universal.nunique():
        return local
    return universal + (local - universal).iloc[universal.argmin()]


def _times_of_day(dates: pd.Series) -> int:
    return (dates - dates.dt.normalize()).nunique()


def _dates(text: pd.Series, name: str, form: str | None) -> pd.Series:
    """Parse `text` by `form` or, without one, by the formats that fit every cell, which must agree."""
    given = text.dropna()
    if not form and given.str.fullmatch(QUARTER).all():
        quarters = pd.PeriodIndex(given.str.replace(" ", ""), freq="Q")
        return pd.Series(quarters.start_time, given.index).reindex(text.index)
    plain = given if form else given.str.replace(MONTH_NAME, r"\1", regex=True, case=False)
    forms = [form] if form else _forms(plain.iloc[0])
    try:
        attempts = [pd.to_datetime(plain, format=each, errors="coerce", utc=True) for each in forms]
    except ValueError as error:
        raise InputError(
            f"--date-format {form!r} is not a valid date format: {error}. Give one such as %d/%m/%Y."
        ) from error
    complete = [dates for dates in attempts if dates.notna().all()]
    if not complete:
        best = max(attempts, key=pd.Series.count)
        unread = given[best.isna()].iloc[0]
        fault = f"cannot be read as a date. {ADVICE}"
        if form:
            fault = f"does not match the date format {form!r}. Correct the value or --date-format."
        raise InputError(f"The time column {name!r} has the value {unread!r}, which {fault}")
    ambiguous = given[complete[0] != complete[-1]]
    if len(ambiguous):
        raise InputError(
            f"The time column {name!r} has the date {ambiguous.iloc[0]!r}, which can be read day first or "
            f"month first. {ADVICE}"
        )
    return complete[0].reindex(text.index)


def _forms(example: str) -> list[str]:
    """The possible formats of a date like `example`. A year that comes first is followed by the month."""
    months = [form for form in MONTHS if pd.notna(pd.to_datetime(example, format=form, errors="coerce"))]
    if months:
        return months
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # that one of the two orders does not fit
        guesses = [guess_datetime_format(example, day_first) for day_first in (False, True)]
    forms = [form.replace("%B", "%b") for form in guesses if form]  # "May" passes for a full name
    return forms if forms and not re.match(r"\d{4}\W\d", example) else ["ISO8601"]


def spelt(times: np.ndarray) -> list[str]:
    """The times as text, in the shortest format that fits them all."""
    if times.dtype.kind == "M":
        return list(pd.DatetimeIndex(times).astype(str))
    return [f"{time:.15g}" for time in times]
