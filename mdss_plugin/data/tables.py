"""Bring every accepted form of input to one numeric table with a domain label per row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError, listed


@dataclass(frozen=True)
class Table:
    names: list[str]
    values: np.ndarray  # rows x variables, float64, NaN where missing
    labels: pd.Series


def assemble(data: Any, domains: Any, names: Sequence[Any] | None = None) -> Table:
    """Check the shapes and types of `data` and `domains`. `names` replaces the column names."""
    if domains is None:
        frame, labels = stack(_one_table_per_domain(data))
    else:
        frame, labels = _split_labels(_as_frame(data, "data"), domains)
        if isinstance(data, pd.DataFrame) and isinstance(domains, pd.Series):
            _refuse_other_row_order(data.index, domains.index)
    if names is not None:
        if len(names) != frame.shape[1]:
            raise InputError(f"There are {len(names)} names for {frame.shape[1]} columns.")
        frame = _as_frame(frame.set_axis(list(names), axis=1), "data")
    if frame.empty:
        raise InputError(f"The data are empty: {len(frame)} rows and {frame.shape[1]} columns.")
    limits.refuse_above(limits.VARIABLES, frame.shape[1], "variables", "Choose fewer columns.")
    return Table(list(frame.columns), as_numbers(frame), labels)


def require_labels(data: Any, domains: Any, score: str, how: str) -> None:
    """For the hosts' entrances, each of which takes the labels in its own way."""
    if domains is None and not isinstance(data, list | tuple | Mapping):
        raise InputError(f"{score} needs a domain label for each row: {how}.")


def stack(tables: Mapping[Any, Any]) -> tuple[pd.DataFrame, pd.Series]:
    """Join per-domain tables, aligned by column name."""
    frames = {label: _as_frame(table, f"domain {label!r}") for label, table in tables.items()}
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame.columns))
    for label, frame in frames.items():
        if absent := [name for name in names if name not in frame.columns]:
            raise InputError(
                f"Domain {label!r} has no column {listed(absent)}. Give every domain the same columns."
            )
        if not len(frame):
            raise InputError(f"Domain {label!r} has no rows. Leave it out.")
    labels = pd.Series(list(frames), dtype=object).repeat([len(frame) for frame in frames.values()])
    return pd.concat(frames.values(), ignore_index=True)[names], labels.reset_index(drop=True)


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Convert to float64, or name every column that holds something else."""
    converted, faults = {}, []
    for name, column in frame.items():
        if column.dtype.kind in "biuf":
            continue
        cells = column.astype(object)
        numbers = pd.to_numeric(cells.where(cells.notna(), np.nan), errors="coerce")
        bad = column.notna() & (numbers.isna() | (column.dtype.kind in "mMc") | (numbers.dtype.kind == "c"))
        if bad.any():
            faults.append(f"{name!r} (first: {str(cells[bad].iloc[0])[:40]!r})")
        converted[name] = numbers
    if faults:
        raise InputError(
            f"These columns hold values that are not numbers: {', '.join(faults)}. Recode them, or leave "
            "them out with data.drop(columns=[...]) or, on the command line, --exclude. If one holds the "
            "domain labels, name it as domains or --domain."
        )
    if converted:
        frame = pd.DataFrame({name: converted.get(name, column) for name, column in frame.items()})
    return frame.to_numpy(dtype=float, na_value=np.nan)


def _one_table_per_domain(data: Any) -> Mapping[Any, Any]:
    tables = dict(enumerate(data)) if isinstance(data, list | tuple) else data
    if not isinstance(tables, Mapping) or not tables:
        raise InputError(
            "domains is missing. Give one label per row or the name of the column that holds them, "
            "or pass the data as a list or dict of tables, one per domain."
        )
    return tables


def _as_frame(table: Any, what: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        try:
            array = np.asanyarray(table)
        except ValueError:
            array = np.empty(0)
        if array.ndim != 2:
            raise InputError(
                f"{what} must be a table of rows and columns: a DataFrame or a 2-D array. "
                "With a list or dict of tables, one per domain, leave domains out."
            )
        names = getattr(table, "columns", None)  # gCastle's Tensor has them
        if names is None or isinstance(names, pd.RangeIndex):
            names = [f"X{i + 1}" for i in range(array.shape[1])]
        table = pd.DataFrame(array if np.ma.isMaskedArray(array) else np.asarray(array), copy=False)
        table.columns = list(names)
    columns = pd.Index([str(name) for name in table.columns])
    if columns.has_duplicates:
        repeated = listed(columns[columns.duplicated()].unique())
        raise InputError(f"In {what}, more than one column is named {repeated}. Rename them.")
    return table.set_axis(columns, axis=1)


def _split_labels(frame: pd.DataFrame, domains: Any) -> tuple[pd.DataFrame, pd.Series]:
    if isinstance(domains, str) or not hasattr(domains, "__len__"):
        if str(domains) not in frame.columns:
            raise InputError(f"There is no domain column {domains!r} among {listed(frame.columns)}.")
        return frame.drop(columns=str(domains)), frame[str(domains)].reset_index(drop=True)
    if isinstance(domains, list) and all(isinstance(label, list) for label in domains):
        domains = pd.DataFrame(domains)
    if getattr(domains, "ndim", 1) > 1:
        if domains.shape[1:] != (1,):
            raise InputError(f"domains must be one label per row, not of shape {domains.shape}.")
        domains = pd.DataFrame(domains).iloc[:, 0]
    if len(domains) != len(frame):
        raise InputError(
            f"domains has {len(domains)} labels, but the data have {len(frame)} rows. Give one label per "
            "row, or the name of one column."
        )
    if isinstance(domains, pd.Series) and domains.equals(frame.get(str(domains.name))):
        frame = frame.drop(columns=str(domains.name))
    labels = domains.to_flat_index() if isinstance(domains, pd.MultiIndex) else domains
    return frame, pd.Series(labels).reset_index(drop=True)


def _refuse_other_row_order(rows: pd.Index, index: pd.Index) -> None:
    """Pandas users expect a match by index and numpy users by position: stop where the two differ."""
    if not rows.equals(index) and rows.isin(index).all():
        raise InputError(
            "domains has the data's index in another order. Pass domains.loc[data.index] to match "
            "by index, or domains.to_numpy() to match by position."
        )
