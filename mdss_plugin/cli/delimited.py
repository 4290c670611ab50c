"""Find the table in delimited text, or say why it cannot be read safely."""

import csv
import re
from dataclasses import dataclass
from io import StringIO
from itertools import islice

import pandas as pd

from ..errors import InputError, listed, warn

SEPARATORS = "\t;,|"
SAMPLE_LINES = 50
LONGEST_NUMERIC_NAME = 7  # characters, as in a wavelength

Lines = list[tuple[int, list[str]]]  # each row's line number and cells


@dataclass(frozen=True)
class Dialect:
    """What the flags say about how a file was saved."""

    encoding: str = "utf-8"
    skip_rows: int = 0
    separator: str | None = None  # None: found from the text
    header: bool | None = None  # None: found from the first row
    missing_marks: tuple[str, ...] = ()


def parse(text: str, dialect: Dialect) -> pd.DataFrame:
    """Trimmed text, without empty rows and empty columns that have no name. `attrs` has the separator."""
    if hint := re.match(
        r'"?sep=(.)"?\W*?\n', text
    ):  # Excel's. The line stays, so that the others keep their numbers
        text = text[hint.end() - 1 :]
    separator = dialect.separator or (hint[1] if hint else _separator_of(text))
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    filled = ((reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip())
    lines = list(islice(filled, 1 + SAMPLE_LINES))
    line, names = _header(
        lines if dialect.header is False else _under_title(lines), text, separator, dialect.header
    )
    body = StringIO(text.split("\n", line)[-1])
    table = pd.read_csv(
        body, sep=separator, names=range(len(names)), skipinitialspace=True, dtype=str, na_filter=False
    )
    table = table.apply(lambda cells: cells.str.strip().replace("", None))
    table = table.dropna(how="all")
    if '"' in text:
        _refuse_swallowed_rows(table, separator)
    kept = [index for index, name in enumerate(names) if name or table[index].notna().any()]
    if unnamed := [index + 1 for index in kept if not names[index] and index > 0]:
        raise InputError(f"column {unnamed[0]} has values but no name in line {line}. Name it or delete it.")
    # pandas and R write their row labels as a first column without a name.
    kept = [index for index in kept if names[index] or not table[index].is_unique]
    table = table[kept].set_axis([names[index] or "unnamed" for index in kept], axis=1).reset_index(drop=True)
    table.attrs["separator"] = separator
    return table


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


def _under_title(lines: Lines) -> Lines:
    """Without the lines above the first that is as wide as the table, if that can only be a header.

    It then has no number, and none of its cells recurs below it.
    """
    widths = [sum(map(bool, row)) + (not row[0]) for _, row in lines]
    start = widths.index(max(widths[len(lines) // 2 :])) if lines else 0
    if not start or start == len(lines) - 1:
        return lines
    line, names = lines[start]
    recurs = any(
        name and name == cell for _, row in lines[start + 1 :] for name, cell in zip(names, row, strict=False)
    )
    if recurs or any(re.fullmatch(r"[-+.,e]*\d[-+\d.,e]*", name) for name in names):
        return lines
    warn(f"Line {line} is read as the header, and what stands above it as a title.")
    return lines[start:]


def _header(lines: Lines, text: str, separator: str, present: bool | None) -> tuple[int, list[str]]:
    """The number of the line after which the rows start, and a name for each column, which may be empty."""
    if len(lines) < 2:
        raise InputError("there are no rows under the header.")
    (line, first), following = lines[0], lines[1:]
    names, width = first, max(len(row) for _, row in lines)
    if present is False or (present is None and _is_data(names, line)):
        used = {index for _, row in lines for index, cell in enumerate(row) if cell}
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
    for _, column in table.items():
        for cell in column[column.str.contains("\n", regex=False, na=False)]:
            if cell.count(separator) >= cell.count("\n") * (table.shape[1] - 1):
                start = cell.partition("\n")[0]
                raise InputError(f"the quotation mark before {start!r} is not closed in its row. Remove it.")
