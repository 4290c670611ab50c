"""Find the table in delimited text, or say why it cannot be read safely."""

import csv
from collections.abc import Callable
from io import StringIO
from itertools import islice

import pandas as pd

from ..errors import InputError, listed

SEPARATORS = "\t;,|"
SAMPLE_LINES = 50


def separator_of(text: str) -> str:
    """The one that splits the most lines. In a tie, decimal commas come after tabs and semicolons."""
    lines = [line for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    split = {mark: sum(len(row) > 1 for row in csv.reader(lines, delimiter=mark)) for mark in SEPARATORS}
    if 2 * max(split.values()) <= len(lines):
        raise InputError("no table with columns was found. Separate them with commas, semicolons or tabs.")
    return max(split, key=split.__getitem__)


def parse(text: str, separator: str, decimal: str, is_label: Callable[[str], bool]) -> pd.DataFrame:
    """Empty rows, and empty columns without a name, are left out."""
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    filled = ((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))
    line, header = next(filled, (0, []))
    following = list(islice(filled, SAMPLE_LINES))
    names = [name.strip() for name in header]
    _check_header(names, line, following)
    names += [""] * (max(len(row) for _, row in following) - len(names))
    body = text.split("\n", line)[-1]
    layout = {"sep": separator, "names": range(len(names)), "skipinitialspace": True, "low_memory": False}
    table = pd.read_csv(StringIO(body), decimal=decimal, **layout)
    if labels := [index for index, name in enumerate(names) if is_label(name)]:
        # Read again as text: pandas takes "007" for 7, and "None" for missing.
        spelt = pd.read_csv(StringIO(body), dtype=str, keep_default_na=False, na_values=[""], **layout)
        table[labels] = spelt[labels].apply(lambda column: column.str.strip())
    table = table.dropna(how="all")
    _refuse_swallowed_rows(table, separator)
    kept = [index for index, name in enumerate(names) if name or table[index].notna().any()]
    if unnamed := [index + 1 for index in kept if not names[index] and index > 0]:
        raise InputError(f"column {unnamed[0]} has values but no name in line {line}. Name it or delete it.")
    # pandas and R write their row labels as a first column without a name.
    kept = [index for index in kept if names[index] or not table[index].is_unique]
    return table[kept].set_axis([names[index] or "unnamed" for index in kept], axis=1).reset_index(drop=True)


def _check_header(names: list[str], line: int, following: list[tuple[int, list[str]]]) -> None:
    if not following:
        raise InputError("there are no rows under the header.")
    named = [name for name in names if name]
    widest = max(following, key=lambda entry: sum(map(bool, entry[1])))
    if len(named) < sum(map(bool, widest[1])) - (not names[0]):
        raise InputError(
            f"line {line} has {len(named)} column names, but line {widest[0]} has more values. If the file "
            "starts with a title, pass --skip-rows with the number of lines above the header; if it has "
            "decimal commas, separate the columns with semicolons; if it has row names, save it without them."
        )
    numbers = pd.to_numeric(pd.Series(named).str.replace(",", "."), errors="coerce").dropna()
    numbered = (numbers % 1 == 0).all()  # as years or positions may name columns
    if 2 * len(numbers) > len(named) and not (numbered and (numbers.diff().dropna() > 0).all()):
        raise InputError(f"line {line} holds numbers, not column names. Add a header row.")
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(f"more than one column is named {listed(repeated)}. Rename them.")


def _refuse_swallowed_rows(table: pd.DataFrame, separator: str) -> None:
    """A stray quotation mark makes one cell of all the rows up to the next."""
    for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
        for cell in column.dropna().astype(str).unique():
            if "\n" in cell and cell.count(separator) >= cell.count("\n") * (table.shape[1] - 1):
                start = cell.partition("\n")[0]
                raise InputError(f"the quotation mark before {start!r} is not closed in its row. Remove it.")
