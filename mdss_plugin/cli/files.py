"""Read tables from files, through pandas."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.io.common import get_handle

from ..errors import InputError, listed, warn
from .delimited import parse
from .dialect import Dialect
from .labelled import read_labelled

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TYPED = {
    ".parquet": pd.read_parquet,
    ".pq": pd.read_parquet,
    ".feather": pd.read_feather,
}
LABELLED: dict[str, Callable[..., pd.DataFrame]] = {
    ".dta": partial(pd.read_stata, order_categoricals=False),  # labelled values need not have an order
    ".sav": pd.read_spss,
    ".zsav": pd.read_spss,
}
PACKAGES = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odfpy"}
PACKAGES |= {".sav": "pyreadstat", ".zsav": "pyreadstat", ".zst": "zstandard"}
COMPRESSED = (".gz", ".gzip", ".bz2", ".xz", ".zip", ".zst")


def stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem


def read_table(path: Path, is_label: Callable[[str], bool], dialect: Dialect) -> pd.DataFrame:
    """Columns of labels stay as they are spelt. A named index, which Parquet can hold, stays the index."""
    packing = path.suffix.lower() * (path.suffix.lower() in COMPRESSED)
    suffix = ".parquet" if path.is_dir() else Path(path.stem if packing else path).suffix.lower()
    try:
        if suffix in LABELLED:
            return read_labelled(partial(LABELLED[suffix], path), is_label, dialect.missing_marks)
        if suffix in TYPED:
            return TYPED[suffix](path).rename(columns=str)
        if suffix in WORKBOOKS:
            return parse(_first_sheet(path, dialect), replace(dialect, separator=",", decimal="."), is_label)
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            text = StringIO(file.handle.read().decode(dialect.encoding), newline=None).read()
        return parse(text.removeprefix("\ufeff").split("\n", dialect.skip_rows)[-1], dialect, is_label)
    except ImportError as error:
        package = PACKAGES.get(suffix) or PACKAGES.get(packing, "pyarrow")
        raise InputError(f"{path}: this format needs a reader. Run: pip install {package}") from error
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {dialect.encoding} text ({error}). Name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save it as UTF-8 CSV, .xlsx or Parquet."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}. Check the path.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # each reader has its own errors for a damaged file
        if packing:
            raise InputError(f"{path} cannot be read while it is packed ({error}). Unpack it.") from error
        raise InputError(
            f"{path} is damaged, or not the format that its name says ({error}). Mend it, or save it again."
        ) from error


def open_folder(path: Path) -> Any:
    """Parquet files as a Dask DataFrame, on the cluster that DASK_SCHEDULER_ADDRESS names, if any."""
    try:
        import dask.dataframe
        from distributed import Client

        if dask.config.get("scheduler-address", None):
            Client()
        if len((frame := dask.dataframe.read_parquet(path)).columns):
            return frame
    except ImportError as error:
        raise InputError(
            f"{path} is a folder, which needs Dask. Run: pip install 'mdss-plugin[dask]'"
        ) from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a folder of Parquet files: {error}") from error
    raise InputError(f"{path} is a folder without Parquet files. For other formats, name the files.")


def _first_sheet(path: Path, dialect: Dialect) -> str:
    with pd.ExcelFile(path) as workbook:
        first, *others = workbook.sheet_names
        cells = pd.read_excel(
            workbook, first, header=None, skiprows=dialect.skip_rows, dtype=object, keep_default_na=False
        )
    if others:
        warn(f"Only the sheet {first!r} of {path} is read, not {listed(others)}.")
    return cells.to_csv(header=False, index=False, lineterminator="\n")
