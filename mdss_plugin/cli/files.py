"""Read tables from files and folders, as they were saved."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from ..errors import InputError, listed, warn
from . import labelled
from .delimited import Dialect, parse

WORKBOOKS = {".xlsx": "openpyxl", ".xlsm": "openpyxl", ".xls": "xlrd", ".ods": "odfpy"}  # with their readers
PARQUET = (".parquet", ".parq", ".pq")
OPENERS: dict[str, Callable] = {".gz": gzip.open, ".gzip": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def unpacked(path: Path) -> Path:
    """`path` without a suffix such as ``.gz``."""
    return path.with_suffix("") if path.suffix.lower() in (*OPENERS, ".zip") else path


def read_table(path: Path, dialect: Dialect, keys: Sequence[str] = ()) -> pd.DataFrame:
    """Read a file by its suffix. `keys` name the columns that are no variables."""
    suffix = unpacked(path).suffix.lower()
    with _plain_errors(path, dialect.encoding):
        if suffix == ".dta" or suffix in labelled.READERS:
            return labelled.read_labelled(path, suffix, keys, dialect.missing_marks)
        if suffix in PARQUET:
            return pd.read_parquet(path).rename(columns=str)
        if suffix == ".feather":
            return pd.read_feather(path).rename(columns=str)
        if suffix in WORKBOOKS:
            return parse(_first_sheet(path, dialect), replace(dialect, separator="\t"))
        text = _text_of(path, dialect.encoding).removeprefix("\ufeff")
        return parse(text.split("\n", dialect.skip_rows)[-1], dialect)


def refuse_overwriting(inputs: Sequence[Path], outputs: Iterable[Path]) -> None:
    """Refuse a run that would replace or remove one of its own data files."""
    for output in filter(Path.exists, outputs):
        if any(path.exists() and path.samefile(output) for path in inputs):
            raise InputError(f"{output} holds data of this run, and would be lost. Choose another --out.")


def row_groups(folder: Path) -> dict[tuple[Path, int], int]:
    """The number of cells in each row group of the Parquet files in a folder and below it."""
    sizes = {}
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part[0] in "._" for part in path.relative_to(folder).parts)
        if path.suffix.lower() in PARQUET and path.is_file() and not is_hidden:
            with _plain_errors(path):
                import pyarrow.parquet

                file = pyarrow.parquet.read_metadata(path)
            for group in range(file.num_row_groups):
                sizes[path, group] = file.row_group(group).num_rows * file.num_columns
    if not any(sizes.values()):
        raise InputError(
            f"{folder} is a folder without rows in Parquet files. For other formats, name each file."
        )
    return sizes


def read_part(folder: Path, path: Path, *groups: int) -> pd.DataFrame:
    """These row groups, with a column of text for each folder above that is named like ``site=north``."""
    import pyarrow.parquet

    with _plain_errors(path):
        table = pyarrow.parquet.ParquetFile(path).read_row_groups(groups).to_pandas()
    for part in path.relative_to(folder).parent.parts:
        if "=" in part:
            name, label = map(unquote, part.split("=", 1))
            table[name] = None if label == NULL_PARTITION else label
    return table


def _text_of(path: Path, encoding: str) -> str:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            [member] = [name for name in archive.namelist() if not name.endswith("/")]
            return zipfile.Path(archive, member).read_text(encoding=encoding)
    with OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as file:
        return file.read()


def _first_sheet(path: Path, dialect: Dialect) -> str:
    """A workbook's first sheet as text with tabs, since it may have a title as a text file may."""
    with pd.ExcelFile(path) as workbook:
        first, *others = workbook.sheet_names
        cells = workbook.parse(first, header=None, skiprows=dialect.skip_rows, dtype=object, na_filter=False)
    if others:
        warn(f"Only the sheet {first!r} of {path} is read, not {listed(others)}.")
    return cells.to_csv(sep="\t", header=False, index=False, lineterminator="\n")


@contextmanager
def _plain_errors(path: Path, encoding: str = "utf-8") -> Iterator[None]:
    """Turn a reader's errors into one that names the file and the remedy."""
    try:
        yield
    except ImportError as error:
        suffix = unpacked(path).suffix.lower()
        package = "pyreadstat" if suffix in labelled.READERS else WORKBOOKS.get(suffix, "pyarrow")
        raise InputError(f"{path}: this format needs a reader. Run: pip install {package}") from error
    except (KeyError, IndexError) as error:  # kinds of LookupError, which also means an unknown encoding
        raise InputError(f"{path} cannot be read, and may be damaged ({error!r}). Save it again.") from error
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
        if path != unpacked(path):
            raise InputError(f"{path} cannot be read while it is compressed ({error}). Unpack it.") from error
        raise InputError(
            f"{path} is damaged, or not the format that its name says ({error}). Mend it, or save it again."
        ) from error
