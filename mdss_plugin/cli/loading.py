"""From the command's files and flags to a table with domain labels."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.tables import stack
from ..data.windowing import windows
from ..errors import InputError, listed
from . import cells
from .files import read_table


def load_data(args: Namespace) -> tuple[pd.DataFrame, pd.Series]:
    if args.skip_rows < 0:
        raise InputError(f"--skip-rows must be 0 or more, not {args.skip_rows}.")
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise InputError("A file is given twice. Name each once.")
    tables = _read_files(args)
    _require(args.exclude, list(dict.fromkeys(c for table in tables.values() for c in table)), "--exclude")
    chosen = {
        name: _select(table, args, path)
        for (name, table), path in zip(tables.items(), args.files, strict=True)
    }

    data, labels = stack(chosen)
    if args.domain is not None:
        labels = pd.concat([table[args.domain] for table in tables.values()], ignore_index=True)
        labels = cells.domain_labels(labels)
    elif args.window is not None:
        numbers = np.concatenate([windows(table, args.window) for table in tables.values()])
        labels = labels + " " + (numbers + 1).astype(str)
    data = cells.numbers(data, args.decimal)
    if args.log is not None:
        _require(args.log, list(data.columns), "--log")
        logged = list(dict.fromkeys(args.log)) or list(data.columns)
        if faulty := [name for name in logged if (data[name] <= 0).any()]:
            raise InputError(
                f"Column {listed(faulty)} has values of 0 or less. Give --log only the other columns."
            )
        data[logged] = np.log(data[logged])
    return data, labels


def _read_files(args: Namespace) -> dict[str, pd.DataFrame]:
    """A column keeps the letter case of --domain or of the first file that has it, where that is clear."""
    reading = {"encoding": args.encoding, "decimal": args.decimal, "skip_rows": args.skip_rows}
    stems = [path.stem for path in args.files]
    names = stems if len(set(stems)) == len(stems) else [str(path) for path in args.files]
    spellings = {} if args.domain is None else {args.domain.casefold(): args.domain}
    label_names, tables = set(spellings), {}
    for name, path in zip(names, args.files, strict=True):
        table = read_table(path, lambda column: column.casefold() in label_names, **reading)
        clear = table.columns[~table.columns.str.casefold().duplicated(keep=False)]
        tables[name] = table.rename(columns={c: spellings.setdefault(c.casefold(), c) for c in clear})
    return tables


def _select(table: pd.DataFrame, args: Namespace, path: Path) -> pd.DataFrame:
    _require([] if args.domain is None else [args.domain], list(table.columns), f"--domain, in {path}")
    _require(args.columns or [], list(table.columns), f"--columns, in {path}")
    wanted = dict.fromkeys(args.columns or table.columns)
    return table[[name for name in wanted if name != args.domain and name not in args.exclude]]


def _require(wanted: list[str], present: list[str], flag: str) -> None:
    if absent := [name for name in wanted if name not in present]:
        close = [name for name in present if name.casefold() in map(str.casefold, absent)]
        hint = f"Did you mean {listed(close)}?" if close else f"The columns are {listed(present)}."
        raise InputError(f"There is no column {listed(absent)} ({flag}). {hint}")
