"""Find the table in delimited text, or say why it cannot be read safely."""

import csv
import re
from dataclasses import dataclass
from io import StringIO
from itertools import islice

import pandas as pd

from ..errors import InputError, listed, warn

SEPARATORS = "\t;,|"  # the first wins a tie, since commas may be decimal ones
SAMPLE_LINES = 50  # from which the separator and the header are found
LONGEST_NUMERIC_NAME = 7  # characters, as in a wavelength


@dataclass(frozen=True)
class Dialect:
    """What the flags say about how a file was saved."""

    encoding: str = "utf-8"
    skip_rows: int = 0
    separator: str | None = None  # None: found from the text
    header: bool | None = None  # None: found from the first row
    missing_marks: tuple[str, ...] = ()
    row_labels: bool = False  # whether they become the index, or are dropped


def parse(text: str, dialect: Dialect) -> pd.DataFrame:
    """A table of trimmed text, without empty rows and empty unnamed columns. `attrs` has the separator."""
    hint = re.match(r'"?sep=(.)"?\W*?\n', text)  # Excel's
    if hint:
        text = text[hint.end() - 1 :]  # an empty line stays, so that the others keep their numbers
    separator = dialect.separator or (hint[1] if hint else _separator_of(text))
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    line, names = _header(text, separator, dialect.header)
    body = StringIO(text.split("\n", line)[-1])
    layout = {"sep": separator, "names": range(len(names)), "skipinitialspace": True}
    table = pd.read_csv(body, **layout, dtype=str, na_filter=False, low_memory=False)
    table = table.apply(lambda cells: cells.str.strip())
    table = table.mask(table == "").dropna(how="all")
    if '"' in text:
        _refuse_swallowed_rows(table, separator)
    kept = [index for index, name in enumerate(names) if name or table[index].notna().any()]
    unnamed = [index + 1 for index in kept if not names[index] and index > 0]
    if unnamed:
        raise InputError(f"column {unnamed[0]} has values but no name in line {line}. Name it or delete it.")
    # pandas and R write their row labels as a first column without a name.
    has_labels = 0 in kept and not names[0] and table[0].is_unique
    labels = table[0].to_numpy() if has_labels and dialect.row_labels else range(len(table))
    kept = kept[1:] if has_labels else kept
    table = table[kept].set_axis([names[index] or "unnamed" for index in kept], axis=1).set_axis(labels)
    table.attrs["separator"] = separator
    return table


def _separator_of(text: str) -> str:
    """The mark that splits the most lines, and more than half of them. A space is tried last."""
    lines = [line.strip(" ") for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    for marks in SEPARATORS, " ":
        split = {mark: sum(len(row) > 1 for row in csv.reader(lines, delimiter=mark)) for mark in marks}
        if 2 * max(split.values()) > len(lines):
            return max(split, key=split.__getitem__)
    raise InputError("no table was found. Separate the columns with commas, or name the separator in --sep.")


def _header(text: str, separator: str, present: bool | None) -> tuple[int, list[str]]:
    """The number of the line after which the rows start, and a name for each column, which may be empty."""
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    numbered = ((reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip())
    sample = list(islice(numbered, 1 + SAMPLE_LINES))
    if len(sample) < 2:
        raise InputError("there are no rows under the header.")
    start = 0 if present is False else _title_length([row for _, row in sample])
    line, names = sample[start]
    if start:
        warn(f"Line {line} is read as the header, and what stands above it as a title.")
    rows = [row for _, row in sample[start + 1 :]]
    width = max(map(len, [names, *rows]))
    if present is False or (present is None and _is_data(names, line)):
        last_used = max(index for row in [names, *rows] for index, cell in enumerate(row) if cell)
        return line - 1, [f"X{index + 1}" if index <= last_used else "" for index in range(width)]
    # R's write.table leaves out the name over its row labels. Unquoted, that could be one decimal comma.
    row_labels = {row[0] for row in rows if len(row) == len(names) + 1 and row[-1]}
    if len(row_labels) == len(rows) and all(names) and (separator != "," or text.lstrip().startswith('"')):
        names = ["", *names]
    widest_line, widest = max(sample[start + 1 :], key=lambda entry: _used_cells(entry[1]))
    named = [name for name in names if name]
    if _used_cells(widest) > len(named) + (not names[0]):
        raise InputError(
            f"line {line} has {len(named)} column names, but line {widest_line} has more values. If the file "
            "starts with a title, pass --skip-rows with the number of lines above the header; if it has "
            "decimal commas, separate the columns with semicolons, or name the separator in --sep."
        )
    repeated = sorted({name for name in named if named.count(name) > 1})
    if repeated:
        raise InputError(f"more than one column is named {listed(repeated)}. Rename them.")
    return line, names + [""] * (width - len(names))


def _used_cells(row: list[str]) -> int:
    return sum(map(bool, row))


def _title_length(rows: list[list[str]]) -> int:
    """The count of title rows: those above the first row as wide as the widest of the later half of `rows`.

    It is 0 if that row is the last, or could be data: it holds a number, or a cell that recurs below it.
    """
    widths = [_used_cells(row) + (not row[0]) for row in rows]  # row labels have no name
    start = widths.index(max(widths[len(rows) // 2 :]))
    names, *below = rows[start:]
    recurs = any(name and name == cell for row in below for name, cell in zip(names, row, strict=False))
    has_number = any(re.fullmatch(r"[-+.,e]*\d[-+\d.,e]*", name) for name in names)
    return 0 if recurs or has_number or not below else start


def _is_data(cells: list[str], line: int) -> bool:
    """Whether the first row is data: all numbers, and not short ones in rising order. It warns if so.

    It is a header if half or more is text, or its numbers are short, whole and rising, as years are. Any
    other row is ambiguous, and an error.
    """
    cells = [cell for cell in cells if cell]
    numbers = pd.to_numeric(pd.Series(cells).str.replace(",", "."), errors="coerce").dropna()
    rising = (numbers.diff().dropna() > 0).all() and max(map(len, cells)) <= LONGEST_NUMERIC_NAME
    if 2 * len(numbers) <= len(cells) or (rising and (numbers % 1 == 0).all()):
        return False
    if rising or len(numbers) < len(cells):
        raise InputError(
            f"line {line} holds numbers, not column names. If there is no header, pass --no-header; if the "
            "numbers are the names, pass --header."
        )
    warn("The first row holds numbers, so it is read as data and the columns are named X1, X2 and so on.")
    return True


def _refuse_swallowed_rows(table: pd.DataFrame, separator: str) -> None:
    """Refuse a cell that holds whole rows, as it does after a quotation mark that is never closed."""
    for _, column in table.items():
        for cell in column[column.str.contains("\n", regex=False, na=False)]:
            if cell.count(separator) >= cell.count("\n") * (table.shape[1] - 1):
                start = cell.partition("\n")[0]
                raise InputError(f"the quotation mark before {start!r} is not closed in its row. Remove it.")
