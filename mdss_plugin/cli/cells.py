"""Numbers and labels as people type them: read what is clear, and stop at what is not."""

import unicodedata
from collections.abc import Sequence

import pandas as pd

from ..data.columns import as_numbers
from ..errors import InputError, listed, warn

WITH_COMMA = r"\s*[-+]?[\d. ]*,\d+(?:[eE][-+]?\d+)?\s*"
WITH_POINT = r"\s*[-+]?[\d, ]*\.[\d.,]+(?:[eE][-+]?\d+)?\s*"
MISSING_LABELS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")


def without_marks(table: pd.DataFrame, marks: Sequence[str]) -> pd.DataFrame:
    """Make the cells missing that hold one of `marks`, as text or as a number."""
    codes = pd.to_numeric(pd.Series(marks, dtype=object), errors="coerce").dropna()
    for name, cells in table.items() if marks else ():
        is_number = cells.dtype.kind in "iuf"
        table[name] = cells.mask(
            cells.isin(codes) if is_number else cells.astype(str).str.strip().isin(marks)
        )
    return table


def cleaned(table: pd.DataFrame, decimal: str, categories: Sequence[str]) -> pd.DataFrame:
    """Trim the columns that the reader left as text, and convert those that hold numbers."""
    table = table.copy()
    for name, column in table.select_dtypes(include=["object", "string"]).items():
        cells = column.astype(object).map(_trimmed)
        text = cells.dropna().astype(str)
        if name not in categories:
            if len(found := text[text.str.fullmatch(WITH_COMMA if decimal == "." else WITH_POINT)]):
                remedy = "pass --decimal ','" if decimal == "." else "leave --decimal out"
                raise InputError(
                    f"Column {name!r} has the value {found.iloc[0]!r}. If that is a decimal mark, {remedy}; "
                    "if it separates thousands, save the numbers without it."
                )
            with_comma = text[text.str.fullmatch(WITH_COMMA)]
            cells[with_comma.index] = with_comma.str.replace(",", ".")
        numbers = as_numbers(cells)
        table[name] = (
            numbers if numbers.count() == cells.count() and not text.isin(["True", "False"]).any() else cells
        )
    return table


def _trimmed(cell: object) -> object:
    return unicodedata.normalize("NFC", cell).strip() or None if isinstance(cell, str) else cell


def in_order(cells: pd.Series, levels: Sequence[str]) -> pd.Categorical:
    spelt = cells.convert_dtypes().astype("string")
    if absent := sorted(set(spelt.dropna()).difference(levels)):
        raise InputError(f"--order lacks the level {listed(absent)} of column {cells.name!r}.")
    return pd.Categorical(spelt.astype(object), list(dict.fromkeys(levels)), ordered=True)


def domain_labels(cells: pd.Series) -> pd.Series:
    """A stray space is no new domain. Another letter case may be one, so that is left to the user."""
    labels = cells.convert_dtypes().astype("string").str.normalize("NFC").str.strip().replace("", pd.NA)
    if (marks := labels.isin(MISSING_LABELS)).any():
        warn(f"The domain label {listed(labels[marks].unique())} is read as missing. Rename it if it is not.")
    labels = labels.mask(marks)
    spellings = labels.dropna().drop_duplicates()
    if len(alike := spellings[spellings.str.casefold().duplicated(keep=False)]):
        raise InputError(
            f"The domain labels {listed(sorted(alike, key=str.casefold))} differ only in letter case. "
            "Spell each domain one way, and different domains differently."
        )
    values = pd.to_numeric(spellings.astype(object), errors="coerce")
    if len(equal := spellings[values.notna() & values.duplicated(keep=False)]):
        warn(f"The labels {listed(equal)} are equal as numbers, but are taken as different domains.")
    return labels


def times(cells: pd.Series, form: str | None, decimal: str) -> pd.Series:
    """Without a `form`, text is left for `discover` to read."""
    if cells.dtype.kind in "Mm" or isinstance(cells.dtype, pd.PeriodDtype):
        return cells
    text = cells.convert_dtypes().astype("string").str.strip()
    text = text.mask(text.isin(["", *MISSING_LABELS]))
    if form is None:
        return text.str.replace(",", ".") if decimal == "," and text.str.fullmatch(WITH_COMMA).any() else text
    try:
        dates = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    except ValueError as error:
        raise InputError(f"--date-format {form!r} is no format of dates: {error}.") from error
    if len(unread := text[dates.isna()].dropna()):
        raise InputError(
            f"The time {cells.name!r} has the value {unread.iloc[0]!r}, which does not fit {form!r}."
        )
    return dates
