"""Numbers and labels as people type them: read what is clear, and stop at what is not."""

import pandas as pd

from ..data.tables import as_numbers
from ..errors import InputError, listed, warn

WITH_COMMA = r"\s*[-+]?[\d. ]*,\d+(?:[eE][-+]?\d+)?\s*"
WITH_POINT = r"\s*[-+]?[\d, ]*\.[\d.,]+(?:[eE][-+]?\d+)?\s*"
MISSING_LABELS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null")


def numbers(table: pd.DataFrame, decimal: str) -> pd.DataFrame:
    """Convert the columns that the reader left as text."""
    table = table.copy()
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        cells = column.dropna().astype(str)
        if len(found := cells[cells.str.fullmatch(WITH_COMMA if decimal == "." else WITH_POINT)]):
            remedy = "pass --decimal ','" if decimal == "." else "leave --decimal out"
            raise InputError(
                f"Column {name!r} has the value {found.iloc[0]!r}. If that is a decimal mark, {remedy}; "
                "if it separates thousands, save the numbers without it."
            )
        if decimal == ",":
            table[name] = column.map(lambda cell: cell.replace(",", ".") if isinstance(cell, str) else cell)
    return pd.DataFrame(as_numbers(table), columns=table.columns)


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
