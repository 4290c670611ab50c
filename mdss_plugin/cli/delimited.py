"""Find the table in delimited text, or say why it cannot be read safely."""

import csv
import re
from collections.abc import Callable
from io import StringIO
from itertools import islice

import pandas as pd

from ..errors import InputError, listed, warn
from .dialect import Dialect

SEPARATORS = "\t;,|"
SAMPLE_LINES = 50
LONGEST_NUMERIC_NAME = 7  # characters, as in a wavelength

Lines = list[tuple[int, list[str]]]  # each row's line number and cells


def parse(text: str, dialect: Dialect, is_label: Callable[[str], bool]) -> pd.DataFrame:
    """Empty rows, and empty columns without a name, are left out."""
    separator = dialect.separator or _separator_of(text)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    filled = ((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))
    line, names = _header(list(islice(filled, 1 + SAMPLE_LINES)), text, separator, dialect.header)
    body = text.split("\n", line)[-1]
    layout = {"sep": separator, "names": range(len(names)), "skipinitialspace": True, "low_memory": False}
    table = pd.read_csv(StringIO(body), decimal=dialect.decimal, **layout)
    labels = [index for index, name in enumerate(names) if is_label(name)]
    words = [index for index in table.select_dtypes(exclude=["number", "bool"]) if index not in labels]
    if labels or words:
        # Read again as text: pandas takes "007" for 7, and a level called "None" for missing.
        spelt = pd.read_csv(StringIO(body), dtype=str, keep_default_na=False, na_values=[""], **layout)
        for index in labels:
            table[index] = spelt[index].str.strip()
        for index in words:
            if not spelt[index].str.fullmatch(r"[-+\d.,e]+|true|false", case=False).any():
                table[index] = table[index].mask(spelt[index] == "None", "None")
    table = table.dropna(how="all")
    _refuse_swallowed_rows(table, separator)
    kept = [index for index, name in enumerate(names) if name or table[index].notna().any()]
    if unnamed := [index + 1 for index in kept if not names[index] and index > 0]:
        raise InputError(f"column {unnamed[0]} has values but no name in line {line}. Name it or delete it.")
    # pandas and R write their row labels as a first column without a name.
    kept = [index for index in kept if names[index] or not table[index].is_unique]
    return table[kept].set_axis([names[index] or "unnamed" for index in kept], axis=1).reset_index(drop=True)


def _separator_of(text: str) -> str:
    """The one that splits the most lines. Decimal commas come after tabs and semicolons, and spaces last."""
    lines = [line.strip(" ") for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    for marks in SEPARATORS, " ":
        split = {mark: sum(len(row) > 1 for row in csv.reader(lines, delimiter=mark)) for mark in marks}
        if 2 * max(split.values()) > len(lines):
            return max(split, key=split.__getitem__)
    raise InputError(
        "no table with columns was found. Separate them with commas, or name the mark with --sep."
    )


def _header(lines: Lines, text: str, separator: str, present: bool | None) -> tuple[int, list[str]]:
    """The number of the line after which the rows start, and a name for each column, which may be empty."""
    if len(lines) < 2:
        raise InputError("there are no rows under the header.")
    (line, first), following = lines[0], lines[1:]
    names, width = [name.strip() for name in first], max(len(row) for _, row in lines)
    if present is False or (present is None and _is_data(names, line)):
        used = {index for _, row in lines for index, cell in enumerate(row) if cell.strip()}
        return line - 1, [f"X{index + 1}" if index <= max(used) else "" for index in range(width)]
    # R's write.table leaves out the name over its row labels. Unquoted, that could be one decimal comma.
    labelled = len({row[0] for _, row in following if len(row) == len(names) + 1 and row[-1]}) == len(
        following
    )
    if labelled and all(names) and (separator != "," or text.lstrip().startswith('"')):
        names = ["", *names]
    named = [name for name in names if name]
    widest = max(following, key=lambda entry: sum(map(bool, entry[1])))
    if len(named) < sum(map(bool, widest[1])) - (not names[0]):
        raise InputError(
            f"line {line} has {len(named)} column names, but line {widest[0]} has more values. If the file "
            "starts with a title, pass --skip-rows with the number of lines above the header; if it has "
            "decimal commas, separate the columns with semicolons, or name their mark with --sep."
        )
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(f"more than one column is named {listed(repeated)}. Rename them.")
    return line, names + [""] * (width - len(names))


def _is_data(cells: list[str], line: int) -> bool:
    """Whether the first row is data. Rising whole numbers, such as years, are names."""
    cells = [cell for cell in cells if cell]
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce").dropna()
    rising = (numbers.diff().dropna() > 0).all() and max(map(len, cells)) <= LONGEST_NUMERIC_NAME
    if 2 * len(numbers) <= len(cells) or (rising and (numbers % 1 == 0).all()):
        return False
    if rising or len(numbers) < len(cells):
        raise InputError(
            f"line {line} holds numbers, not column names. If there is no header, pass --no-header; if they "
            "are names, pass --header."
        )
    warn("The first row holds numbers, so it is read as data and the columns are named X1, X2 and so on.")
    return True


def _refuse_swallowed_rows(table: pd.DataFrame, separator: str) -> None:
    """A stray quotation mark makes one cell of all the rows up to the next."""
    for _, column in table.select_dtypes(exclude=["number", "bool"]).items():
        for cell in column.dropna().astype(str).unique():
            if "\n" in cell and cell.count(separator) >= cell.count("\n") * (table.shape[1] - 1):
                start = cell.partition("\n")[0]
                raise InputError(f"the quotation mark before {start!r} is not closed in its row. Remove it.")
