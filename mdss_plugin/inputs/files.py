"""Read tables from files, through pandas."""

import csv
import re
from io import StringIO
from itertools import islice
from pathlib import Path

import pandas as pd

from ..errors import InputError, listed

EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
SEPARATORS = "\t;,|"
SAMPLE_LINES = 50
DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d. ]*,\d+([eE][-+]?\d+)?\s*")


def read_table(
    path: Path, *, encoding: str = "utf-8-sig", decimal: str = ".", skip_rows: int = 0
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet or the first sheet of a workbook. Empty rows and columns are left out."""
    try:
        if path.suffix.lower() in PARQUET:
            table = pd.read_parquet(path)
            return table.reset_index(drop=not any(table.index.names)).rename(columns=str)
        if path.suffix.lower() in EXCEL:
            cells = pd.read_excel(path, header=None, skiprows=skip_rows, dtype=object, keep_default_na=False)
            text, separator, decimal = cells.to_csv(header=False, index=False), ",", "."
        else:
            text = "".join(path.read_text(encoding).splitlines(keepends=True)[skip_rows:])
            separator = _separator(text)
        return _parse(text, separator, decimal)
    except ImportError as error:
        raise InputError(f"{path}: this format needs a reader. Install the files extra. {error}") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error
    except Exception as error:  # each reader has its own errors for a damaged file
        raise InputError(f"{path}: {error}") from error


def refuse_decimal_commas(table: pd.DataFrame) -> None:
    for name, column in table.select_dtypes(exclude=["number", "bool"]).items():
        cells = column.dropna().astype(str)
        if len(found := cells[cells.str.fullmatch(DECIMAL_COMMA.pattern)]):
            raise InputError(
                f"Column {name!r} has the value {found.iloc[0]!r}. If that is a decimal comma, pass "
                "--decimal ','; if it separates thousands, save the numbers without it."
            )


def _separator(text: str) -> str:
    """The first that splits most lines into the same number of fields, so decimal commas come last."""
    lines = [line for line in text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES] if line.strip()]
    for separator in SEPARATORS:
        widths = [len(row) for row in csv.reader(lines, delimiter=separator)]
        if 2 * sum(width > 1 for width in widths) > len(widths):
            return separator
    raise InputError("no table with columns was found. Separate them with commas, semicolons or tabs.")


def _parse(text: str, separator: str, decimal: str) -> pd.DataFrame:
    reader = csv.reader(StringIO(text), delimiter=separator, skipinitialspace=True)
    filled = ((reader.line_num, row) for row in reader if any(cell.strip() for cell in row))
    line, header = next(filled, (0, []))
    names = [name.strip() for name in header]
    following = list(islice(filled, SAMPLE_LINES))
    _check_header(names, line, following)
    body = StringIO(text.split("\n", line)[-1])
    width = max(len(row) for _, row in [(line, header), *following])
    table = pd.read_csv(
        body, sep=separator, decimal=decimal, names=range(width), skipinitialspace=True, low_memory=False
    ).dropna(how="all")
    names += [""] * (width - len(names))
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
            "decimal commas, separate the columns with semicolons."
        )
    numbers = pd.to_numeric(pd.Series(named).str.replace(",", "."), errors="coerce").dropna()
    if 2 * len(numbers) > len(named) and not (numbers.is_monotonic_increasing and numbers.is_unique):
        raise InputError(f"line {line} holds numbers, not column names. Add a header row.")
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(f"more than one column is named {listed(repeated)}. Rename them.")
