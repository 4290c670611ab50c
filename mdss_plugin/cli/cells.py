"""Cells as people type them: read what is clear, and stop at what is not."""

from collections.abc import Sequence

import pandas as pd

from ..data.columns import as_numbers
from ..data.levels import as_text
from ..errors import InputError, listed, warn

WITH_COMMA = r"[-+]?[\d. ]*,\d+(?:[eE][-+]?\d+)?"
WITH_POINT = r"[-+]?[\d, ]*\.[\d.,]+(?:[eE][-+]?\d+)?"
THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"
MISSING_LABELS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")
MISSING_VALUES = (*MISSING_LABELS, "n/a", "<NA>", "#NA", "#N/A N/A", "-NaN", "-nan", "1.#IND", "-1.#IND")


def without_marks(cells: pd.Series, marks: Sequence[str]) -> pd.Series:
    """Make the cells missing that hold one of `marks`, as text or as a number."""
    if not marks:
        return cells
    codes = as_numbers(pd.Series(marks)).dropna()
    is_text = cells.dtype.kind not in "iuf" and cells.astype(str).str.strip().isin(marks)
    return cells.mask(as_numbers(cells).isin(codes) | is_text)


def as_meant(cells: pd.Series) -> pd.Series:
    """A text file's variable without its marks of a gap. "None" is one only among numbers or truth values."""
    if not cells.str.contains(r"[a-df-zA-DF-Z]", na=False).any():  # no letter but an exponent's
        return cells
    cells = cells.mask(cells.isin(MISSING_VALUES))
    others = cells[cells != "None"].dropna()
    if others.str.fullmatch("true|false", case=False).all() and len(others):
        return cells.str.capitalize().mask(cells == "None")
    return (
        cells.mask(cells == "None") if len(others) and others.str.fullmatch(r"[-+\d.,eE]+").all() else cells
    )


def with_points(columns: dict[str, pd.Series], decimal: str | None) -> dict[str, pd.Series]:
    """Turn decimal commas into points. Without `decimal`, the cells must allow no other reading."""
    if not columns:
        return columns
    text = pd.concat(columns.values(), ignore_index=True)
    commas = text[text.str.contains(",", regex=False, na=False)]
    commas = commas[commas.str.fullmatch(WITH_COMMA)]
    if commas.empty and decimal != ",":
        return columns
    points = text[text.str.fullmatch(WITH_POINT, na=False)]
    if decimal is None and points.empty and not commas.str.fullmatch(THOUSANDS).all():
        decimal = ","
    odd, remedy = (points, "leave --decimal out") if decimal == "," else (commas, "pass --decimal ','")
    rows = len(text) // len(columns)
    if len(odd):
        raise InputError(
            f"Column {list(columns)[odd.index[0] // rows]!r} has the value {odd.iloc[0]!r}. If that is a "
            f"decimal mark, {remedy}; if it separates thousands, save the numbers without it."
        )
    text[commas.index] = commas.str.replace(",", ".")
    return {name: text[i * rows : (i + 1) * rows].reset_index(drop=True) for i, name in enumerate(columns)}


def as_values(cells: pd.Series) -> pd.Series:
    """Numbers or truth values where all cells spell them, so that `intervene` returns such. Else the text."""
    values = pd.to_numeric(cells, errors="coerce", dtype_backend="numpy_nullable")
    if not values.count():
        values = cells.map({"True": True, "False": False}).astype("boolean")
    return values if values.count() == cells.count() else cells


def in_order(cells: pd.Series, levels: Sequence[str]) -> pd.Series:
    text, order = as_text(cells), as_text(pd.Series(levels)).cat.categories
    if absent := sorted(set(text.dropna().unique()).difference(order)):
        raise InputError(f"--order lacks the level {listed(absent)} of column {cells.name!r}.")
    return text.cat.set_categories(order, ordered=True)


def check_labels(cells: pd.Series) -> None:
    """Another letter case may be a slip or another domain, so that is left to the user."""
    spellings = as_text(cells, whole=cells.hasnans).cat.remove_unused_categories().cat.categories.to_series()
    if len(alike := spellings[spellings.map(str.casefold).duplicated(keep=False)]):
        raise InputError(
            f"The domain labels {listed(sorted(alike, key=str.casefold))} differ only in letter case. "
            "Spell each domain one way, and different domains differently."
        )
    values = as_numbers(spellings)
    if len(equal := spellings[values.notna() & values.duplicated(keep=False)]):
        warn(f"The labels {listed(equal)} are equal as numbers, but are taken as different domains.")
