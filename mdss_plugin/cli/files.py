"""Read tables from files, through pandas."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from ..errors import InputError, listed, warn
from .delimited import parse, separator_of

EXCEL = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def read_table(
    path: Path,
    is_label: Callable[[str], bool],
    *,
    encoding: str = "utf-8",
    decimal: str = ".",
    skip_rows: int = 0,
) -> pd.DataFrame:
    """Read CSV, TSV, Parquet or the first sheet of a workbook. Columns of labels stay as they are spelt."""
    try:
        if path.suffix.lower() in PARQUET:
            table = pd.read_parquet(path)
            return table.reset_index(drop=not any(table.index.names)).rename(columns=str)
        if path.suffix.lower() in EXCEL:
            return parse(_first_sheet(path, skip_rows), ",", ".", is_label)
        text = path.read_text(encoding).removeprefix("\ufeff").split("\n", skip_rows)[-1]
        return parse(text, separator_of(text), decimal, is_label)
    except ImportError as error:
        raise InputError(f"{path}: this format needs a reader. Install the files extra. {error}") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save it as UTF-8 CSV, .xlsx or Parquet."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # each reader has its own errors for a damaged file
        raise InputError(
            f"{path} is damaged, or not the format that its name says ({error}). Mend it, or save it again."
        ) from error


def _first_sheet(path: Path, skip_rows: int) -> str:
    with pd.ExcelFile(path) as workbook:
        first, *others = workbook.sheet_names
        cells = workbook.parse(first, header=None, skiprows=skip_rows, dtype=object, keep_default_na=False)
    if others:
        warn(f"Only the sheet {first!r} of {path} is read, not {listed(others)}.")
    return cells.to_csv(header=False, index=False, lineterminator="\n")
