"""From the command's files and flags to a table with domain labels."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.tables import combinations_of, stack
from ..data.time.labelling import windows
from ..errors import InputError, listed
from ..options import RULES_FOR_GAPS
from ..results.result import load
from ..summaries.summary import Summary
from . import cells
from .dialect import NAMED_SEPARATORS, Dialect
from .files import open_folder, read_table, stem

#: What decides the table that files give. A result saves them, so that --data reads its files as before.
READING_FLAGS = (
    *(
        "domain",
        "window",
        "time",
        "sample_weight",
        "clusters",
        "keys",
        "columns",
        "exclude",
        "log",
        "missing",
    ),
    *("nominal", "binary", "ordinal", "order", "na_values", "sep", "header", "encoding", "decimal"),
    *("date_format", "skip_rows"),
)


def load_source(args: Namespace) -> tuple[Any, Any, list[str], dict[str, pd.Series]]:
    """As `load_data`, with the variables' names. It also takes summaries, and a folder of Parquet files."""
    if any(path.suffix.lower() == ".json" for path in args.files):
        return _load_summaries(args)
    as_they_are = args.keys == args.domain and args.log is None and not (args.order or args.na_values)
    if len(args.files) == 1 and args.files[0].is_dir() and args.domain and as_they_are:
        frame = open_folder(args.files[0])
        _require([*args.exclude, *(args.columns or [])], list(frame.columns), "--exclude or --columns")
        names = list(_select(frame, args, args.files[0]).columns)
        return frame[names + args.domain], args.domain, names, {}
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


def load_data(args: Namespace) -> tuple[pd.DataFrame, pd.Series, dict[str, pd.Series]]:
    """The variables, the domain labels, and those options that are columns."""
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise InputError("A file is given twice. Name each once.")
    tables = _read_files(args)
    present = list(dict.fromkeys(name for table in tables.values() for name in table))
    _require(args.exclude, present, "--exclude")
    _require(args.columns or [], present, "--columns")
    chosen = {
        name: _select(table, args, path)
        for (name, table), path in zip(tables.items(), args.files, strict=True)
    }

    data, labels = stack(chosen, args.missing in RULES_FOR_GAPS)
    if args.domain:
        parts = pd.concat([table[args.domain] for table in tables.values()], ignore_index=True)
        labels = combinations_of(parts.apply(cells.domain_labels))
    elif args.window is not None:
        numbers = np.concatenate([windows(table, args.window) for table in tables.values()])
        labels = labels + " " + (numbers + 1).astype(str)
    readers = {
        "time": lambda column: cells.times(column, args.date_format, args.decimal),
        "sample_weight": lambda column: cells.cleaned(column.to_frame(), args.decimal, []).iloc[:, 0],
        "clusters": lambda column: column,
    }
    keys = {}
    for option, read in readers.items():
        if name := getattr(args, option):
            column = pd.concat([table[[name]] for table in tables.values()], ignore_index=True)
            keys[option] = read(cells.without_marks(column, args.na_values)[name])
    return _as_declared(cells.without_marks(data, args.na_values), args), labels, keys


def _as_declared(data: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    ordered = {name: levels for name, *levels in args.order}
    _require(list(ordered), list(data.columns), "--order")
    data = cells.cleaned(data, args.decimal, [*args.nominal, *args.binary, *ordered])
    for name in set(args.ordinal).intersection(data.select_dtypes("category")):
        data[name] = data[name].cat.as_ordered()  # as the codes of a Stata or SPSS file have it
    for name, levels in ordered.items():
        data[name] = cells.in_order(data[name], levels)
    if args.log is not None:
        numeric = list(data.select_dtypes("number").columns)
        args.log = list(dict.fromkeys(args.log)) or numeric
        _require(args.log, list(data.columns), "--log")
        if faulty := [name for name in args.log if name not in numeric or (data[name] <= 0).any()]:
            raise InputError(
                f"Column {listed(faulty)} has text, or values of 0 or less. Give --log only the others."
            )
        data[args.log] = np.log(data[args.log])
    return data


def _dialect(args: Namespace) -> Dialect:
    if args.skip_rows < 0:
        raise InputError(f"--skip-rows must be 0 or more, not {args.skip_rows}.")
    separator = NAMED_SEPARATORS.get(args.sep, args.sep)
    if separator is not None and len(separator) != 1:
        raise InputError(f"--sep must be one character, 'tab' or 'space', not {args.sep!r}.")
    return Dialect(args.encoding, args.decimal, args.skip_rows, separator, args.header, tuple(args.na_values))


def _read_files(args: Namespace) -> dict[str, pd.DataFrame]:
    """A column keeps the letter case of its flag or of the first file that has it, where that is clear."""
    stems = [stem(path) for path in args.files]
    names = stems if len(set(stems)) == len(stems) else [str(path) for path in args.files]
    spellings = {name.casefold(): name for name in args.keys}
    label_names, tables = {name.casefold() for name in args.keys if name != args.sample_weight}, {}
    mentioned = {name.casefold() for name in (*args.keys, *args.exclude, *(args.columns or ()))}
    for name, path in zip(names, args.files, strict=True):
        table = read_table(path, lambda column: column.casefold() in label_names, _dialect(args))
        if levels := [level for level in table.index.names if level and str(level).casefold() in mentioned]:
            table = table.reset_index(levels)
        clear = table.columns[~table.columns.str.casefold().duplicated(keep=False)]
        tables[name] = table.rename(columns={c: spellings.setdefault(c.casefold(), c) for c in clear})
    return tables


def _select(table: pd.DataFrame, args: Namespace, path: Path) -> pd.DataFrame:
    _require(args.domain, list(table.columns), f"--domain, in {path}")
    for option in "time", "sample_weight", "clusters":
        if name := getattr(args, option):
            _require([name], list(table.columns), f"--{option.replace('_', '-')}, in {path}")
    left_out = {*args.keys, *args.exclude}
    wanted = dict.fromkeys(args.columns or table.columns)
    return table[[name for name in wanted if name in table and name not in left_out]]


def _require(wanted: list[str], present: list[str], flag: str) -> None:
    if absent := [name for name in wanted if name not in present]:
        close = [name for name in present if name.casefold() in map(str.casefold, absent)]
        hint = f"Did you mean {listed(close)}?" if close else f"The columns are {listed(present)}."
        raise InputError(f"There is no column {listed(absent)} ({flag}). {hint}")
