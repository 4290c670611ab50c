"""Cells as people type them: read what is clear, and stop at what is not."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from ..data.columns import as_numbers
from ..data.levels import as_text
from ..errors import InputError, listed, warn

WITH_COMMA = r"([-+]?[\d. ]*),(\d+(?:[eE][-+]?\d+)?)"
WITH_POINT = r"[-+]?[\d, ]*\.[\d.,]+(?:[eE][-+]?\d+)?"
THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"
MISSING_LABELS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")
MISSING_VALUES = (*MISSING_LABELS, "n/a", "<NA>", "#NA", "#N/A N/A", "-NaN", "-nan", "1.#IND", "-1.#IND")


def without_marks(cells: pd.Series, marks: Sequence[str]) -> pd.Series:
    """Make the cells missing that hold one of `marks`, as text or as a number."""
    if not marks:
        return cells
    codes = as_numbers(pd.Series(marks)).dropna()
    is_word = cells.dtype.kind not in "iuf" and cells.astype(str).str.strip().isin(marks)
    return cells.mask(as_numbers(cells).isin(codes) | is_word)


def standard_spelling(text: pd.Series) -> pd.Series:
    """Make marks such as "NA" missing, and spell truth values "True" and "False".

    "None" is missing among numbers or truth values. Among words it is a level.
    """
    text = text.mask(text.isin(MISSING_VALUES))
    is_none = text.isin(["None"])
    others = text[~is_none].dropna()
    if len(others) and others.str.lower().isin(["true", "false"]).all():
        return text.mask(is_none).str.capitalize()
    if len(others) and is_none.any() and others.str.fullmatch(r"[-+\d.,eE]+").all():
        return text.mask(is_none)
    return text


def with_decimal_points(table: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """A table of text with its decimal commas turned into points. An ambiguous number is an error.

    Without `decimal`, commas are decimal if no cell has a point and not all commas could mark thousands.
    """
    text = pd.concat(dict(table.items()))  # by (column, row)
    commas = text[text.str.contains(",", regex=False, na=False)]
    commas = commas[commas.str.fullmatch(WITH_COMMA)]
    if commas.empty and decimal != ",":
        return table
    points = text[text.str.fullmatch(WITH_POINT, na=False)]
    if decimal is None and points.empty and not commas.str.fullmatch(THOUSANDS).all():
        decimal = ","
    unclear = points if decimal == "," else commas
    if len(unclear):
        remedy = "leave --decimal out" if decimal == "," else "pass --decimal ','"
        raise InputError(
            f"Column {unclear.index[0][0]!r} has a number that can be read in two ways: {unclear.iloc[0]!r}. "
            f"If its point or comma is a decimal mark, {remedy}; if that mark separates thousands, save the "
            "numbers without separators."
        )
    return table.apply(lambda cells: cells.str.replace(f"^{WITH_COMMA}$", r"\1.\2", regex=True))


def as_values(text: pd.Series) -> pd.Series:
    """A column of text as numbers or as truth values, if all its cells spell them, and otherwise as it is."""
    with suppress(ValueError):
        floats = text.astype("Float64")  # far quicker than `to_numeric`, which keeps integers exact
        return (
            pd.to_numeric(text, dtype_backend="numpy_nullable") if floats.round().equals(floats) else floats
        )
    truths = text.map({"True": True, "False": False})
    return truths.astype("boolean") if truths.count() == text.count() else text


def in_order(cells: pd.Series, levels: Sequence[str]) -> pd.Series:
    """An ordered Categorical with the `levels` of ``--order``."""
    text = as_text(cells)
    order = as_text(pd.Series(levels)).cat.categories
    absent = sorted(set(text.dropna().unique()).difference(order))
    if absent:
        raise InputError(f"--order lacks the level {listed(absent)} of column {cells.name!r}. Add it.")
    return text.cat.set_categories(order, ordered=True)


def check_labels(labels: pd.Series) -> None:
    """Refuse labels that differ only in letter case, and warn of those that are equal as numbers."""
    spellings = labels.dropna().drop_duplicates()
    alike = spellings[spellings.map(str.casefold).duplicated(keep=False)]
    if len(alike):
        raise InputError(
            f"The domain labels {listed(sorted(alike, key=str.casefold))} differ only in letter case, so it "
            "is unclear whether they name the same domain (such as one site or subject). If they do, use "
            "one spelling in all rows. If not, give them names that differ by more than case."
        )
    values = as_numbers(spellings)
    equal = spellings[values.notna() & values.duplicated(keep=False)]
    if len(equal):
        warn(f"The labels {listed(equal)} are equal as numbers, but are taken as different domains.")
