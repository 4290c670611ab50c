"""From the command's files and flags to a table with domain labels."""

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.columns import as_numbers
from ..data.tables import combinations_of, concatenated, read_labels, stack
from ..errors import InputError, listed, warn
from ..options import RULES_FOR_GAPS
from ..results.result import load
from ..summaries import partitions
from ..summaries.summary import Summary
from ..time.labelling import windows
from ..time.reading import read_times
from . import cells
from .arguments import ROW_OPTIONS, flag_of
from .delimited import Dialect
from .files import read_part, read_table, row_groups, unpacked

NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
#: What decides the table that files give. A result saves them, so that --data reads its files as before.
READING_FLAGS = (
    *("domain", "window", "time", "sample_weight", "clusters", "keys", "columns", "exclude", "log"),
    *("missing", "nominal", "binary", "ordinal", "order", "na_values", "sep", "header", "encoding"),
    *("decimal", "date_format", "skip_rows"),
)


class Source(NamedTuple):
    data: Any  # a table of the variables, a Dask DataFrame, or summaries
    labels: Any  # what `discover` takes as domains
    names: list[str]  # of the variables
    row_options: dict[str, pd.Series]  # the columns of those of `ROW_OPTIONS` that were given


def load_source(args: Namespace) -> Source:
    """The command's input: summaries from JSON, a large Parquet folder through Dask, or tables in memory."""
    if any(path.suffix.lower() == ".json" for path in args.files):
        return _load_summaries(args)
    if len(args.files) == 1 and args.files[0].is_dir() and args.keys == args.domain and args.window is None:
        groups = row_groups(args.files[0])
        if sum(groups.values()) >= partitions.LEAST_CELLS:
            return _open_folder(args.files[0], list(groups), args)
    return load_tables(args)


def load_tables(args: Namespace) -> Source:
    """Read the files into memory, one under the other. Without flags for them, each file is a domain."""
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise InputError("A file is given twice. Name each once.")
    spellings = {name.casefold(): name for name in args.keys}
    tables = {path: _read(path, args, spellings) for path in args.files}
    _require_columns(tables, args)
    stems = [unpacked(path).stem for path in args.files]
    file_labels = stems if len(set(stems)) == len(stems) else map(str, args.files)
    variables = [table[_variables(table, args)] for table in tables.values()]
    data, labels = stack(dict(zip(file_labels, variables, strict=True)), args.missing in RULES_FOR_GAPS)
    keys = concatenated([table[table.columns.intersection(args.keys)] for table in tables.values()])
    if args.domain:
        for name in args.domain:
            cells.check_labels(keys[name])
        labels = combinations_of(keys[args.domain])
    elif args.window is not None:
        numbers = np.concatenate([windows(table, args.window) for table in tables.values()])
        labels = labels + " " + (numbers + 1).astype(str)
    given = {option: getattr(args, option) for option in ROW_OPTIONS if getattr(args, option)}
    row_options = {option: cells.without_marks(keys[name], args.na_values) for option, name in given.items()}
    if args.date_format:
        row_options["time"] = read_times(row_options["time"], args.time, args.date_format).rename(args.time)
    return Source(_as_declared(data, args), labels, list(data), row_options)


def load_saved(path: Path) -> Any:
    """The result or the summary in a JSON file."""
    try:
        return load(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _load_summaries(args: Namespace) -> Source:
    if args.keys or args.columns or args.exclude or args.order or args.window or args.log is not None:
        raise InputError(
            "The input files are JSON summaries, whose domains and columns were fixed when they were made. "
            "Flags that select or transform the data, such as --domain, --columns and --log, cannot apply to "
            "them. Leave those flags out here, and give them to 'mdss summarise' when you make the summaries."
        )
    summaries = [load_saved(path) for path in args.files]
    if not all(isinstance(each, Summary) for each in summaries):
        raise InputError(
            "One of the JSON input files is not a data summary written by 'mdss summarise', so it cannot be "
            "analysed. Give a table or such a summary. To inspect a saved result, use 'mdss explain'."
        )
    return Source(summaries, None, summaries[0].names, {})


def _open_folder(folder: Path, groups: list[tuple[Path, int]], args: Namespace) -> Source:
    """A Dask DataFrame with a partition for each row group, on the cluster of DASK_SCHEDULER_ADDRESS."""
    try:
        import dask.dataframe
        from distributed import Client
    except ImportError as error:
        raise InputError(
            f"{folder} is so large that it needs Dask. Run: pip install 'mdss-plugin[dask]'"
        ) from error
    if dask.config.get("scheduler-address", None):
        Client()
    spellings = {name.casefold(): name for name in args.keys}
    headers = [_aligned(read_part(folder, path), args, spellings) for path, group in groups if group == 0]
    header = concatenated(headers)
    _require_columns({folder: header}, args)
    names = _variables(header, args)
    if args.log == []:
        args.log = list(header[names].select_dtypes("number"))

    def read(group: tuple[Path, int]) -> pd.DataFrame:
        table = _aligned(read_part(folder, *group), args, spellings)
        return _as_declared(table.reindex(columns=names), args).join(table.reindex(columns=args.domain))

    with dask.config.set({"dataframe.convert-string": False}):
        frame = dask.dataframe.from_map(
            read, groups, meta=header[names + args.domain], enforce_metadata=False
        )
    if not args.domain:  # the folder is the domain
        return Source(frame.assign(**{f"{folder.name}/": folder.stem}), f"{folder.name}/", names, {})
    for name in args.domain:
        cells.check_labels(frame[name].map_partitions(pd.Series.drop_duplicates, meta=header[name]).compute())
    return Source(frame, args.domain, names, {})


def _read(path: Path, args: Namespace, spellings: dict[str, str]) -> pd.DataFrame:
    """A file, or a folder's files as one table."""
    if path.is_dir():
        return concatenated([_aligned(read_part(path, *part), args, spellings) for part in row_groups(path)])
    table = read_table(path, _dialect(args), args.keys)
    separator = table.attrs.pop("separator", None)
    table = _aligned(table, args, spellings)
    return table if separator is None else _from_text(table, separator, args)


def _aligned(table: pd.DataFrame, args: Namespace, spellings: dict[str, str]) -> pd.DataFrame:
    """Make a table fit to be joined with others: the domain labels become text, and names get one spelling.

    That is the letter case of the flag, or of the first file with the column; `spellings` keeps it by
    folded name. A named index, which Parquet can hold, becomes a column only if a flag names it.
    """
    mentioned = {name.casefold() for name in (*args.keys, *args.exclude, *(args.columns or ()))}
    levels = [level for level in table.index.names if level and str(level).casefold() in mentioned]
    table = table.reset_index(levels).reset_index(drop=True)
    clear = table.columns[~table.columns.str.casefold().duplicated(keep=False)]
    table = table.rename(columns={name: spellings.setdefault(name.casefold(), name) for name in clear})
    for name in table.columns.intersection(args.domain):
        table[name] = read_labels(table[name]).astype(object)
    return table


def _from_text(table: pd.DataFrame, separator: str, args: Namespace) -> pd.DataFrame:
    """Read the missing values, numbers and truth values that a text file spells. Labels stay as spelt."""
    for name in table.columns.intersection(args.keys):
        is_missing = table[name].isin(cells.MISSING_LABELS)
        if is_missing.any() and name in args.domain:
            marks = listed(table[name][is_missing].unique())
            warn(
                f"The domain label {marks} is read as missing, so its rows are dropped. If it is a "
                "real label, rename it."
            )
        table[name] = table[name].mask(is_missing)
    variables = _variables(table, args)
    for name in variables:
        table[name] = cells.standard_spelling(table[name])
    as_spelt = {*args.nominal, *args.binary, *(name for name, *_ in args.order)}
    names = [name for name in variables if name not in as_spelt]
    if args.sample_weight in table:
        names.append(args.sample_weight)
    if args.time in table and table[args.time].str.fullmatch(cells.WITH_COMMA, na=False).any():
        names.append(args.time)
    if not names or table.empty:
        return table
    # Between commas, a quoted "1,2" may as well list two answers.
    decimal = args.decimal or ("." if separator == "," else None)
    text = table[names].apply(cells.without_marks, marks=args.na_values)
    table[names] = cells.with_decimal_points(text, decimal).apply(cells.as_values)
    return table


def _as_declared(data: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    """Apply --na-values, --ordinal, --order and --log. A bare --log is set to the numeric columns."""
    data = data.apply(cells.without_marks, marks=args.na_values) if args.na_values else data.copy(deep=False)
    _require([name for name, *_ in args.order], list(data), "--order")
    for name in set(args.ordinal).intersection(data.select_dtypes("category")):
        data[name] = data[name].cat.as_ordered()  # by the codes of a Stata or SPSS file
    for name, *levels in args.order:
        data[name] = cells.in_order(data[name], levels)
    if args.log is None:
        return data
    plain = data.select_dtypes(exclude=["category", "bool", "datetime"])
    numeric = [name for name, column in plain.items() if as_numbers(column).count() == column.count()]
    args.log = list(dict.fromkeys(args.log)) or numeric
    _require(args.log, list(data), "--log")
    faulty = [name for name in args.log if name not in numeric or (as_numbers(data[name]) <= 0).any()]
    if faulty:
        raise InputError(
            f"--log cannot take the logarithm of column {listed(faulty)}, which is not numeric or has values "
            "of 0 or less. After --log, name only columns whose values are all positive numbers."
        )
    data[args.log] = np.log(data[args.log].apply(as_numbers))
    return data


def _dialect(args: Namespace) -> Dialect:
    if args.skip_rows < 0:
        raise InputError(f"--skip-rows must be 0 or more, not {args.skip_rows}.")
    separator = NAMED_SEPARATORS.get(args.sep, args.sep)
    if separator is not None and len(separator) != 1:
        raise InputError(f"--sep must be one character, 'tab' or 'space', not {args.sep!r}.")
    return Dialect(args.encoding, args.skip_rows, separator, args.header, tuple(args.na_values))


def _variables(table: pd.DataFrame, args: Namespace) -> list[str]:
    wanted = dict.fromkeys(args.columns or table.columns)
    return [name for name in wanted if name in table and name not in (*args.keys, *args.exclude)]


def _require_columns(tables: dict[Path, pd.DataFrame], args: Namespace) -> None:
    """Each table must have the domain, time, weight and cluster columns; some table, each other named one."""
    present = list(dict.fromkeys(name for table in tables.values() for name in table))
    _require(args.exclude, present, "--exclude")
    _require(args.columns or [], present, "--columns")
    for path, table in tables.items():
        _require(args.domain, list(table), f"--domain, in {path}")
        for option in ROW_OPTIONS:
            if getattr(args, option):
                _require([getattr(args, option)], list(table), f"{flag_of(option)}, in {path}")


def _require(wanted: list[str], present: list[str], flag: str) -> None:
    absent = [name for name in wanted if name not in present]
    if absent:
        close = [name for name in present if name.casefold() in map(str.casefold, absent)]
        hint = f"Did you mean {listed(close)}?" if close else f"The columns are {listed(present)}."
        raise InputError(f"There is no column {listed(absent)} ({flag}). {hint}")
