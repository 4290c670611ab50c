"""Read tables from files and folders, as they were saved."""

from collections.abc import Sequence
from dataclasses import replace
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
from pandas.io.common import get_handle

from ..errors import InputError, listed, warn
from . import labelled
from .delimited import Dialect, parse

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".parq", ".pq")
PACKAGES = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odfpy", ".zst": "zstandard"}
PACKAGES |= dict.fromkeys(labelled.READERS, "pyreadstat")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
COMPRESSED = (".gz", ".gzip", ".bz2", ".xz", ".zip", ".zst")


def stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSED else path.stem


def read_table(
    path: Path, dialect: Dialect, keys: Sequence[str] = (), groups: list[int] | None = None
) -> pd.DataFrame:
    """`keys` name the columns that are no variables. `groups` are row groups of a Parquet file."""
    packing = path.suffix.lower() * (path.suffix.lower() in COMPRESSED)
    suffix = Path(path.stem if packing else path).suffix.lower()
    try:
        if suffix == ".dta" or suffix in labelled.READERS:
            return labelled.read_labelled(path, suffix, keys, dialect.missing_marks)
        if groups is not None:
            import pyarrow.parquet

            return pyarrow.parquet.ParquetFile(path).read_row_groups(groups).to_pandas()
        if suffix in (*PARQUET, ".feather"):
            return (pd.read_parquet if suffix in PARQUET else pd.read_feather)(path).rename(columns=str)
        if suffix in WORKBOOKS:
            return parse(_first_sheet(path, dialect), replace(dialect, separator="\t"))
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            text = StringIO(file.handle.read().decode(dialect.encoding), newline=None).read()
        return parse(text.removeprefix("\ufeff").split("\n", dialect.skip_rows)[-1], dialect)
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


def row_groups(folder: Path) -> dict[tuple[Path, int], int]:
    """The cells of each row group of the Parquet files in a folder and below it."""
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in PARQUET and path.is_file()]
    paths = [path for path in paths if not any(part[0] in "._" for part in path.relative_to(folder).parts)]
    try:
        import pyarrow.parquet

        files = {path: pyarrow.parquet.read_metadata(path) for path in paths}
    except ImportError as error:
        raise InputError(f"{folder}: this format needs a reader. Run: pip install pyarrow") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} cannot be read as a folder of Parquet files: {error}") from error
    if not any(file.num_rows for file in files.values()):
        raise InputError(
            f"{folder} is a folder without rows in Parquet files. For other formats, name the files."
        )
    return {
        (path, group): file.row_group(group).num_rows * file.num_columns
        for path, file in files.items()
        for group in range(file.num_row_groups)
    }


def read_part(folder: Path, path: Path, *groups: int) -> pd.DataFrame:
    """These row groups, with a column of text for each folder above that is named like ``site=north``."""
    keys = [map(unquote, part.split("=", 1)) for part in path.relative_to(folder).parent.parts if "=" in part]
    table = read_table(path, Dialect(), groups=list(groups))
    return table.assign(**{name: None if label == NULL_PARTITION else label for name, label in keys})


def _first_sheet(path: Path, dialect: Dialect) -> str:
    with pd.ExcelFile(path) as workbook:
        first, *others = workbook.sheet_names
        cells = pd.read_excel(
            workbook, first, header=None, skiprows=dialect.skip_rows, dtype=object, keep_default_na=False
        )
    if others:
        warn(f"Only the sheet {first!r} of {path} is read, not {listed(others)}.")
    return cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
