"""From the command's files and flags to a table with domain labels."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import as_numbers
from ..data.levels import as_text
from ..data.tables import combinations_of, concatenated, stack
from ..errors import InputError, listed, warn
from ..options import RULES_FOR_GAPS
from ..results.result import load
from ..summaries import partitions
from ..summaries.summary import Summary
from ..time.labelling import windows
from ..time.reading import read_times
from . import cells
from .delimited import Dialect
from .files import read_part, read_table, row_groups, stem

NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
#: What decides the table that files give. A result saves them, so that --data reads its files as before.
READING_FLAGS = (
    *("domain", "window", "time", "sample_weight", "clusters", "keys", "columns", "exclude", "log"),
    *("missing", "nominal", "binary", "ordinal", "order", "na_values", "sep", "header", "encoding"),
    *("decimal", "date_format", "skip_rows"),
)


def load_source(args: Namespace) -> tuple[Any, Any, list[str], dict[str, pd.Series]]:
    """As `load_data`, with the variables' names. It takes summaries, and leaves a large folder to Dask."""
    if any(path.suffix.lower() == ".json" for path in args.files):
        return _load_summaries(args)
    if len(args.files) == 1 and args.files[0].is_dir() and args.keys == args.domain and args.window is None:
        groups = row_groups(args.files[0])
        if sum(groups.values()) >= partitions.LEAST_CELLS:
            return _open_folder(args.files[0], list(groups), args)
    data, labels, keys = load_data(args)
    return data, labels, list(data), keys


def _load_summaries(args: Namespace) -> tuple[list[Summary], None, list[str], dict[str, pd.Series]]:
    if args.keys or args.columns or args.exclude or args.order or args.window or args.log is not None:
        raise InputError("Summaries have their domains and columns already. Give those flags to summarise.")
    try:
        summaries = [load(path) for path in args.files]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check the path.") from error
    if not all(isinstance(each, Summary) for each in summaries):
        raise InputError("A JSON file must be a summary, from mdss summarise, and not a result.")
    return summaries, None, summaries[0].names, {}


def _open_folder(
    folder: Path, groups: list[tuple[Path, int]], args: Namespace
) -> tuple[Any, Any, list[str], dict[str, pd.Series]]:
    """As a Dask DataFrame, on the cluster that DASK_SCHEDULER_ADDRESS names, if any."""
    try:
        import dask.dataframe
        from distributed import Client
    except ImportError as error:
        raise InputError(
            f"{folder} is large, so it needs Dask. Run: pip install 'mdss-plugin[dask]'"
        ) from error
    if dask.config.get("scheduler-address", None):
        Client()
    spellings = {name.casefold(): name for name in args.keys}
    head = concatenated(
        [_respelt(read_part(folder, path), args, spellings) for path, group in groups if not group]
    )
    columns = list(_select({folder: head}, args)[folder])
    if args.log == []:
        args.log = list(head[columns].select_dtypes("number"))

    def read(group: tuple[Path, int]) -> pd.DataFrame:
        table = _respelt(read_part(folder, *group), args, spellings).reindex(columns=columns + args.domain)
        return _as_declared(table[columns], args).join(_labels_as_text(table[args.domain]))

    with dask.config.set({"dataframe.convert-string": False}):
        meta = head[columns].assign(**dict.fromkeys(args.domain, ""))
        frame = dask.dataframe.from_map(read, groups, meta=meta, enforce_metadata=False)
    if not args.domain:  # the folder is the domain
        return frame.assign(**{f"{folder.name}/": stem(folder)}), f"{folder.name}/", columns, {}
    for name in args.domain:
        cells.check_labels(frame[name].map_partitions(pd.Series.drop_duplicates, meta=meta[name]).compute())
    return frame, args.domain, columns, {}


def _labels_as_text(table: pd.DataFrame) -> pd.DataFrame:
    return table.apply(lambda labels: as_text(labels, whole=labels.hasnans).astype(object))


def load_data(args: Namespace) -> tuple[pd.DataFrame, pd.Series, dict[str, pd.Series]]:
    """The variables, the domain labels, and those options that are columns."""
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise InputError("A file is given twice. Name each once.")
    spellings = {name.casefold(): name for name in args.keys}
    tables = {path: _read(path, args, spellings) for path in args.files}
    chosen, stems = _select(tables, args), [stem(path) for path in args.files]
    names = stems if len(set(stems)) == len(stems) else map(str, args.files)
    data, labels = stack(dict(zip(names, chosen.values(), strict=True)), args.missing in RULES_FOR_GAPS)
    if args.domain:
        parts = concatenated([_labels_as_text(table[args.domain]) for table in tables.values()])
        for name in args.domain:
            cells.check_labels(parts[name])
        labels = combinations_of(parts)
    elif args.window is not None:
        numbers = np.concatenate([windows(table, args.window) for table in tables.values()])
        labels = labels + " " + (numbers + 1).astype(str)
    keys = {}
    for option in "time", "sample_weight", "clusters":
        if name := getattr(args, option):
            column = pd.concat([table[name] for table in tables.values()], ignore_index=True)
            keys[option] = cells.without_marks(column, args.na_values)
    if args.date_format:
        keys["time"] = read_times(keys["time"], args.time, args.date_format).rename(args.time)
    return _as_declared(data, args), labels, keys


def _read(path: Path, args: Namespace, spellings: dict[str, str]) -> pd.DataFrame:
    """A file, or a folder's files as one."""
    if path.is_dir():
        parts = [_respelt(read_part(path, *group), args, spellings) for group in row_groups(path)]
        labels = [part.columns.intersection(args.domain) for part in parts]
        return concatenated(
            [p.assign(**_labels_as_text(p[names])) for p, names in zip(parts, labels, strict=True)]
        )
    table = read_table(path, _dialect(args), args.keys)
    separator = table.attrs.pop("separator", None)
    table = _respelt(table, args, spellings)
    return table if separator is None else _from_text(table, separator, args)


def _respelt(table: pd.DataFrame, args: Namespace, spellings: dict[str, str]) -> pd.DataFrame:
    """A column keeps the letter case of its flag or of the first file that has it, where that is clear.

    A named index, which Parquet can hold, becomes a column only if a flag names it.
    """
    mentioned = {name.casefold() for name in (*args.keys, *args.exclude, *(args.columns or ()))}
    if levels := [level for level in table.index.names if level and str(level).casefold() in mentioned]:
        table = table.reset_index(levels)
    clear = table.columns[~table.columns.str.casefold().duplicated(keep=False)]
    names = {name: spellings.setdefault(name.casefold(), name) for name in clear}
    return table.rename(columns=names).reset_index(drop=True)


def _from_text(table: pd.DataFrame, separator: str, args: Namespace) -> pd.DataFrame:
    """Text has no types, so gaps and decimal commas are spelt out in it."""
    for name in table.columns.intersection(args.keys):
        marks = table[name].isin(cells.MISSING_LABELS)
        if marks.any() and name in args.domain:
            warn(
                f"The domain label {listed(table[name][marks].unique())} is read as missing. "
                "Rename it if it is not."
            )
        table[name] = table[name].mask(marks)
    variables = {name: cells.as_meant(table[name]) for name in _variables(table, args)}
    as_spelt = {*args.nominal, *args.binary, *(name for name, *_ in args.order)}
    numbers = {name: column for name, column in variables.items() if name not in as_spelt}
    for name in table.columns.intersection([args.sample_weight, args.time]):
        if name != args.time or table[name].str.fullmatch(cells.WITH_COMMA, na=False).any():
            numbers[name] = table[name]
    numbers = {name: cells.without_marks(column, args.na_values) for name, column in numbers.items()}
    # Between commas, a quoted "1,2" may as well list two answers.
    decimal = args.decimal or ("." if separator == "," else None)
    numbers = {name: cells.as_values(column) for name, column in cells.with_points(numbers, decimal).items()}
    return pd.DataFrame(dict(table.items()) | variables | numbers)


def _as_declared(data: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    data = data.apply(cells.without_marks, marks=args.na_values) if args.na_values else data.copy(deep=False)
    _require([name for name, *_ in args.order], list(data.columns), "--order")
    for name in set(args.ordinal).intersection(data.select_dtypes("category")):
        data[name] = data[name].cat.as_ordered()  # as the codes of a Stata or SPSS file have it
    for name, *levels in args.order:
        data[name] = cells.in_order(data[name], levels)
    if args.log is not None:
        plain = data.select_dtypes(exclude=["category", "bool", "datetime"])
        numeric = [name for name, column in plain.items() if as_numbers(column).count() == column.count()]
        args.log = list(dict.fromkeys(args.log)) or numeric
        _require(args.log, list(data.columns), "--log")
        if faulty := [
            name for name in args.log if name not in numeric or (as_numbers(data[name]) <= 0).any()
        ]:
            raise InputError(
                f"Column {listed(faulty)} has text, or values of 0 or less. Give --log only the others."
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


def _select(tables: dict[Path, pd.DataFrame], args: Namespace) -> dict[Path, pd.DataFrame]:
    """The variables of each table, once the columns that the flags name are found."""
    present = list(dict.fromkeys(name for table in tables.values() for name in table))
    _require(args.exclude, present, "--exclude")
    _require(args.columns or [], present, "--columns")
    for path, table in tables.items():
        _require(args.domain, list(table.columns), f"--domain, in {path}")
        for option in "time", "sample_weight", "clusters":
            if name := getattr(args, option):
                _require([name], list(table.columns), f"--{option.replace('_', '-')}, in {path}")
    return {path: table[_variables(table, args)] for path, table in tables.items()}


def _variables(table: pd.DataFrame, args: Namespace) -> list[str]:
    wanted = dict.fromkeys(args.columns or table.columns)
    return [name for name in wanted if name in table and name not in (*args.keys, *args.exclude)]


def _require(wanted: list[str], present: list[str], flag: str) -> None:
    if absent := [name for name in wanted if name not in present]:
        close = [name for name in present if name.casefold() in map(str.casefold, absent)]
        hint = f"Did you mean {listed(close)}?" if close else f"The columns are {listed(present)}."
        raise InputError(f"There is no column {listed(absent)} ({flag}). {hint}")
