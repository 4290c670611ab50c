"""Bring every accepted form of input to one numeric table with a domain label per row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError, listed, refuse_unknown
from ..options import RULES_FOR_GAPS, Options
from ..time.reading import read_times
from .columns import Column, encode
from .levels import as_text, joint_order
from .sampling import Sampling, read_sampling

ONE_DOMAIN = "all"  # the label of a table without labels. A series has none, since its periods get their own


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    values: np.ndarray  # rows x variables, float64, NaN where missing
    labels: pd.Series  # text; missing where a row has no label or no time
    times: pd.Series | None = None
    sampling: Sampling = field(default_factory=Sampling)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def weighted_rows(self) -> "Table":
        """Without the rows of weight 0, which stand for nobody."""
        if self.sampling.weights is None or (kept := self.sampling.weights > 0).all():
            return self
        labels = self.labels[kept].reset_index(drop=True)
        return Table(self.columns, self.values[kept], labels, None, self.sampling[kept])

    def coded_as(self, columns: Mapping[str, Column]) -> "Table":
        """With these descriptions and their order of levels, and with values of its own."""
        values, wanted = self.values.copy("K"), [columns.get(column.name, column) for column in self.columns]
        for cells, old, new in zip(values.T, self.columns, wanted, strict=True):
            if new.is_discrete:
                seen = ~np.isnan(cells)
                cells[seen] = pd.Index(new.levels).get_indexer(old.levels)[cells[seen].astype(int)]
        return replace(self, columns=wanted, values=values)

    def refuse_infinity(self) -> None:
        if (infinite := np.isinf(self.values).any(axis=0)).any():
            names = listed(np.array(self.names, object)[infinite])
            raise InputError(f"Column {names} holds infinity. Correct it or mark it missing.")


def assemble(data: Any, domains: Any, options: Options, names: Sequence[Any] | None = None) -> Table:
    """Decide each column's kind and levels, and each row's domain. `names` replaces the column names."""
    data, domains = _in_pandas(data), _in_pandas(domains)
    unlabelled = domains is None and is_one_table(data)
    if unlabelled:
        frame = as_frame(data, "data")
        labels = pd.Series("" if options.in_time else ONE_DOMAIN, range(len(frame)))
    elif domains is None:
        frame, labels = stack(_one_table_per_domain(data), options.missing in RULES_FOR_GAPS)
    else:
        frame, labels = _split_labels(as_frame(data, "data"), domains)
        if isinstance(data, pd.DataFrame) and isinstance(domains, pd.Series):
            _refuse_other_row_order(data.index, domains.index, "domains")
    given = {what: getattr(options, what) for what in ("time", "sample_weight", "clusters")}
    keys = {
        what: _per_row(frame, labels, data, what, each) for what, each in given.items() if each is not None
    }
    frame = frame.drop(columns=[key.name for key in keys.values() if key.equals(frame.get(key.name))])
    times = read_times(keys["time"].reset_index(drop=True), keys["time"].name) if "time" in keys else None
    sampling = read_sampling(keys.get("sample_weight"), keys.get("clusters"))
    if names is not None:
        if len(names) != frame.shape[1]:
            raise InputError(f"There are {len(names)} names for {frame.shape[1]} columns.")
        frame = as_frame(frame.set_axis(list(names), axis=1), "data")
    if frame.empty:
        raise InputError(f"The data are empty: {len(frame)} rows and {frame.shape[1]} columns.")
    limits.refuse_above(limits.VARIABLES, frame.shape[1], "variables", "Choose fewer columns.")
    values, columns = encode(frame, options.kinds or {})
    labels = labels if unlabelled else read_labels(labels)
    return Table(columns, values, labels if times is None else labels.mask(times.isna()), times, sampling)


def read_labels(cells: pd.Series) -> pd.Series:
    """As text. Whole numbers with a gap lose the ".0" that pandas gave them to hold it."""
    if cells.dtype == object:
        spellings = pd.Index([str(label) for label in cells.dropna().unique()])
        if len(alike := spellings[spellings.duplicated()]):
            raise InputError(
                f"domains has the label {listed(alike)} in more than one type. Convert them to one."
            )
    return as_text(cells, whole=cells.hasnans).rename(cells.name)


def name_of(given: Any, what: str) -> str | None:
    """Of the column that an option such as `time` stands for."""
    if given is None:
        return None
    return str(getattr(given, "name", None) or what) if _is_per_row(given) else str(given)


def key_columns(domains: Any, options: Options, variables: list[str]) -> list[str]:
    """The names of the columns that hold the domain, the time, the weights and the clusters."""
    several = isinstance(domains, list | tuple) and len(domains) <= limits.VARIABLES
    given = [*(domains if several else [domains]), options.time, options.sample_weight, options.clusters]
    names = (getattr(each, "name", each) for each in given)
    return list(dict.fromkeys(name for name in names if isinstance(name, str) and name not in variables))


def stack(tables: Mapping[Any, Any], may_lack_columns: bool) -> tuple[pd.DataFrame, pd.Series]:
    """Join per-domain tables, aligned by column name."""
    frames = {label: as_frame(table, f"domain {label!r}") for label, table in tables.items()}
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame.columns))
    for label, frame in frames.items():
        absent = [name for name in names if name not in frame.columns]
        # A plain array has no names that would say which column it lacks.
        if absent and not (
            may_lack_columns and hasattr(tables[label], "columns") and len(absent) < len(names)
        ):
            raise InputError(
                f"Domain {label!r} has no column {listed(absent)}. Give every domain the same columns or, if "
                "it never measured that one, pass tables with column names and set missing to 'auto'."
            )
        if not len(frame):
            raise InputError(f"Domain {label!r} has no rows. Leave it out.")
    _refuse_respelt(names, list(frames.values()))
    labels = pd.Series(list(frames), dtype=object).repeat([len(frame) for frame in frames.values()])
    return concatenated(list(frames.values())), labels.reset_index(drop=True)


def concatenated(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One under the other. Categories stay so where the frames have different levels, or lack them."""
    whole = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    for name in whole.select_dtypes(exclude="category"):
        types = [frame[name].dtype for frame in frames if name in frame]
        if given := [each for each in types if each == "category"]:
            order = all(each.ordered for each in given) and joint_order(each.categories for each in given)
            ordered = bool(order) and whole[name].dropna().isin(order).all()
            whole[name] = pd.Categorical(whole[name], order if ordered else None, ordered)
    return whole


def combinations_of(table: pd.DataFrame) -> pd.Series:
    """One label per row, such as "drug=1, heat=0". It is missing where any of its parts is."""
    table = table.reset_index(drop=True)
    if table.shape[1] == 1:
        return table.iloc[:, 0]
    first, *others = (f"{name}=" + as_text(cells).astype("string") for name, cells in table.items())
    return first.str.cat(others, sep=", ")


def _refuse_respelt(names: list[str], frames: list[pd.DataFrame]) -> None:
    """Two spellings of a name that never meet are one column, not two that some domains lack."""
    spellings = pd.Series(names).groupby([name.strip().casefold() for name in names]).agg(list)
    for alike in spellings:
        if len(alike) > 1 and not any(set(alike) <= set(frame.columns) for frame in frames):
            raise InputError(f"The domains spell one column in different ways: {listed(alike)}. Rename them.")


def is_one_table(data: Any) -> bool:
    return not isinstance(data, list | tuple | Mapping) and getattr(data, "ndim", 2) != 3


def is_partitioned(data: Any) -> bool:
    """Whether it is a Dask DataFrame. Its class is asked, since a table's columns are attributes too."""
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "assign")


def _is_per_row(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str)


def _one_table_per_domain(data: Any) -> Mapping[Any, Any]:
    tables = (
        dict(enumerate(data)) if isinstance(data, list | tuple) or getattr(data, "ndim", 2) == 3 else data
    )
    if not isinstance(tables, Mapping) or not tables:
        raise InputError("data holds no table. Pass one, or a list or dict of them, one per domain.")
    return tables


def _in_pandas(given: Any) -> Any:
    """Dask's, polars' and pyarrow's tables and columns, and pandas' own on Arrow's dictionaries and times."""
    if is_partitioned(given):
        import dask

        parts = [_in_pandas(part) for part in dask.compute(*given.to_delayed())]
        return concatenated(parts).set_axis(parts[0].index.append([part.index for part in parts[1:]]))
    for method in "compute", "collect", "to_pandas":
        given = getattr(given, method)() if hasattr(type(given), method) else given
    if isinstance(given, pd.DataFrame) and any(isinstance(each, pd.ArrowDtype) for each in given.dtypes):
        return pd.concat([_in_pandas(cells) for _, cells in given.items()], axis=1)
    if isinstance(given, pd.Series) and isinstance(given.dtype, pd.ArrowDtype) and given.dtype.kind in "OMm":
        return given.array.__arrow_array__().to_pandas().set_axis(given.index).rename(given.name)
    return given


def as_frame(table: Any, what: str) -> pd.DataFrame:
    table = _in_pandas(table)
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
    if not _is_per_row(domains):
        if str(domains) not in frame.columns:
            raise InputError(f"There is no domain column {domains!r} among {listed(frame.columns)}.")
        return frame.drop(columns=str(domains)), frame[str(domains)].reset_index(drop=True)
    if (
        isinstance(domains, list | tuple)
        and len(domains) != len(frame)
        and 0 < len(domains) <= frame.shape[1]
    ):
        names = [str(name) for name in domains]
        refuse_unknown(names, list(frame.columns), "domains")
        return frame.drop(columns=names), combinations_of(frame[names])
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


def _per_row(frame: pd.DataFrame, labels: pd.Series, data: Any, what: str, given: Any) -> pd.Series:
    """An option that is a column's name or one value per row, as a column beside `frame`."""
    name, given = name_of(given, what), _in_pandas(given)
    if not _is_per_row(given):
        if name not in (*frame.columns, *frame.index.names, labels.name):
            raise InputError(f"There is no {what} column {name!r} among {listed(frame.columns)}.")
        given = frame.get(name, frame.index.get_level_values(name) if name in frame.index.names else labels)
    elif isinstance(data, pd.DataFrame) and isinstance(given, pd.Series):
        _refuse_other_row_order(data.index, given.index, what)
    if np.shape(given) not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"{what} must be one value for each of {len(frame)} rows, not of shape {np.shape(given)}."
        )
    return pd.DataFrame(given).iloc[:, 0].set_axis(frame.index).rename(name)


def _refuse_other_row_order(rows: pd.Index, index: pd.Index, what: str) -> None:
    """Pandas users expect a match by index and numpy users by position: stop where the two differ."""
    if not rows.equals(index) and rows.isin(index).all():
        raise InputError(
            f"{what} has the data's index in another order. Pass {what}.loc[data.index] to match "
            f"by index, or {what}.to_numpy() to match by position."
        )
