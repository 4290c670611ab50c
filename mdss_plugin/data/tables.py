"""Bring every accepted form of input to one numeric table with a domain label per row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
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
    """The user's rows as they came, coded as numbers."""

    columns: list[Column]
    values: np.ndarray  # (rows, columns), float64, NaN where missing
    labels: pd.Series  # text; missing where a row has no label or no time
    times: pd.Series | None = None
    sampling: Sampling = field(default_factory=Sampling)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def weighted_rows(self) -> "Table":
        """Without the rows of weight 0, which represent nobody."""
        if self.sampling.weights is None or self.sampling.weights.all():
            return self
        kept = self.sampling.weights > 0
        labels = self.labels[kept].reset_index(drop=True)
        return Table(self.columns, self.values[kept], labels, None, self.sampling[kept])

    def coded_as(self, columns: Mapping[str, Column]) -> "Table":
        """A copy described by `columns`, with discrete cells recoded to the order of levels given there.

        `columns` maps names to descriptions; a column that it lacks keeps its present one. `self.values` is
        (rows, columns), and a discrete cell holds its level's position in `levels`, or NaN if missing. A
        column must be discrete in both descriptions or in neither. An old level that the new ones lack gets
        the code -1.
        """
        values = self.values.copy("K")
        wanted = [columns.get(column.name, column) for column in self.columns]
        # `cells` (rows,) is a view, so writing to it changes `values`.
        for cells, old, new in zip(values.T, self.columns, wanted, strict=True):
            if new.is_discrete:
                seen = ~np.isnan(cells)
                # `get_indexer` gives each old level's position among the new levels.
                cells[seen] = pd.Index(new.levels).get_indexer(old.levels)[cells[seen].astype(int)]
        return replace(self, columns=wanted, values=values)

    def refuse_infinity(self) -> None:
        """Raise `InputError`, naming the columns, if `self.values` (rows, columns) holds +inf or -inf."""
        infinite = list(compress(self.names, np.isinf(self.values).any(axis=0)))
        if infinite:
            raise InputError(
                f"Column {listed(infinite)} holds infinity. Correct those cells or make them NaN."
            )


def assemble(data: Any, domains: Any, options: Options, names: Sequence[Any] | None = None) -> Table:
    """The user's data as one numeric `Table`, with each row's domain label, time, weight and cluster.

    `data` is one table, or one per domain. `domains` is a column's name, several names to combine, or one
    label per row. `names` replaces the variables' names.
    """
    data = _in_pandas(data)
    index = data.index if isinstance(data, pd.DataFrame) else None
    if domains is None and not is_one_table(data):
        frame, labels = stack(_one_table_per_domain(data), options.missing in RULES_FOR_GAPS)
    else:
        frame = as_frame(data, "data")
        labels = pd.Series("" if options.in_time else ONE_DOMAIN, range(len(frame)))
    if (
        isinstance(domains, list | tuple)
        and len(domains) != len(frame)
        and 0 < len(domains) <= frame.shape[1]
    ):
        parts = [str(name) for name in domains]
        refuse_unknown(parts, list(frame.columns), "domains")
        domains = combinations_of(frame[parts]).set_axis(frame.index)
        frame = frame.drop(columns=parts)
    given = {
        "domains": domains,
        "time": options.time,
        "sample_weight": options.sample_weight,
        "clusters": options.clusters,
    }
    keys = {what: _key_column(frame, index, what, each) for what, each in given.items() if each is not None}
    frame = frame.drop(columns=[key.name for key in keys.values() if key.equals(frame.get(key.name))])
    times = read_times(keys["time"].reset_index(drop=True), keys["time"].name) if "time" in keys else None
    sampling = read_sampling(keys.get("sample_weight"), keys.get("clusters"))
    if names is not None:
        if len(names) != frame.shape[1]:
            raise InputError(
                f"You gave {len(names)} names for {frame.shape[1]} columns of data. Give exactly one "
                "variable name for each column, not counting any column of domains, times, weights or "
                "clusters."
            )
        frame = as_frame(frame.set_axis(list(names), axis=1), "data")
    if frame.empty:
        raise InputError(f"The data are empty: {len(frame)} rows and {frame.shape[1]} columns.")
    limits.refuse_above(limits.VARIABLES, frame.shape[1], "variables", "Choose fewer columns.")
    values, columns = encode(frame, options.kinds or {})
    if domains is not None or not is_one_table(data):
        labels = read_labels(keys.get("domains", labels).reset_index(drop=True))
    return Table(columns, values, labels if times is None else labels.mask(times.isna()), times, sampling)


def read_labels(cells: pd.Series) -> pd.Series:
    """Domain labels as text. Whole numbers with a gap lose the ".0" that pandas gave them to hold it."""
    if cells.dtype == object:
        spellings = pd.Index([str(label) for label in cells.dropna().unique()])
        if spellings.has_duplicates:
            alike = listed(spellings[spellings.duplicated()])
            raise InputError(
                f"domains has the label {alike} in more than one type, such as a number and text. Convert "
                "all labels to one type."
            )
    return as_text(cells, whole=cells.hasnans).rename(cells.name)


def name_of(given: Any, what: str) -> str | None:
    """The name of the column that is `given` for the option `what`. Values without one take the option's."""
    if _is_per_row(given):
        name = getattr(given, "name", None)
        return what if name is None else str(name)
    return None if given is None else str(given)


def key_columns(domains: Any, options: Options, variables: list[str]) -> list[str]:
    """The names of the columns that hold the domain, the time, the weights and the clusters."""
    several = isinstance(domains, list | tuple) and len(domains) <= limits.VARIABLES
    given = [*(domains if several else [domains]), options.time, options.sample_weight, options.clusters]
    names = (getattr(each, "name", each) for each in given)
    return list(dict.fromkeys(name for name in names if isinstance(name, str) and name not in variables))


def stack(tables: Mapping[Any, Any], may_lack_columns: bool) -> tuple[pd.DataFrame, pd.Series]:
    """Join per-domain tables, aligned by column name. Returns the rows, and each one's label."""
    frames = {label: as_frame(table, f"domain {label!r}") for label, table in tables.items()}
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame.columns))
    for label, frame in frames.items():
        absent = [name for name in names if name not in frame.columns]
        # A plain array has no names that would say which column it lacks.
        can_align = hasattr(tables[label], "columns") and len(absent) < len(names)
        if absent and not (may_lack_columns and can_align):
            raise InputError(
                f"Domain {label!r} has no column {listed(absent)}. Give every domain the same columns. If "
                "the column was not measured in this domain, pass DataFrames with column names and set "
                "missing='auto', which imputes the missing values from the other domains."
            )
        if not len(frame):
            raise InputError(f"Domain {label!r} has no rows. Leave it out.")
    _refuse_respelt(names, list(frames.values()))
    labels = pd.Series(list(frames), dtype=object).repeat([len(frame) for frame in frames.values()])
    return concatenated(list(frames.values())), labels.reset_index(drop=True)


def concatenated(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The frames one under the other. A Categorical stays one, and keeps its order if that is clear."""
    whole = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    for name in whole.select_dtypes(exclude="category"):
        given = [frame[name].dtype for frame in frames if name in frame and frame[name].dtype == "category"]
        if given:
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
    """Refuse column names that differ only in case or outer spaces, unless some table has them all."""
    spellings = pd.Series(names).groupby([name.strip().casefold() for name in names]).agg(list)
    for alike in spellings:
        if len(alike) > 1 and not any(set(alike) <= set(frame.columns) for frame in frames):
            raise InputError(
                f"The domains' tables have column names that differ only in case or in outer spaces: "
                f"{listed(alike)}. If these are one variable, spell its name the same way in every table. "
                "If not, give them clearly different names."
            )


def is_one_table(data: Any) -> bool:
    return not isinstance(data, list | tuple | Mapping) and getattr(data, "ndim", 2) != 3


def is_partitioned(data: Any) -> bool:
    """Whether `data` is a Dask DataFrame. Its class is asked, since a table's columns are attributes too."""
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "assign")


def _is_per_row(given: Any) -> bool:
    return hasattr(given, "__len__") and not isinstance(given, str)


def _one_table_per_domain(data: Any) -> Mapping[Any, Any]:
    if not len(data):
        raise InputError("data holds no table. Pass one, or a list or dict of them, one per domain.")
    return data if isinstance(data, Mapping) else dict(enumerate(data))


def _in_pandas(given: Any) -> Any:
    """Convert Dask's, polars' and pyarrow's tables and columns, and pandas' Arrow dictionaries and times."""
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
    """A 2-D `table` (rows, columns) as a DataFrame whose column names are distinct strings.

    An array without names gets X1, X2, ..., and a masked array's masked cells become missing. Raises
    `InputError`, in which `what` names the table, if it is not 2-D or if a name is repeated.
    """
    table = _in_pandas(table)
    if not isinstance(table, pd.DataFrame):
        try:
            array = np.asanyarray(table)
        except ValueError:  # rows of unequal length, which are refused below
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


def _key_column(frame: pd.DataFrame, index: pd.Index | None, what: str, given: Any) -> pd.Series:
    """The values of a per-row option, such as domains or time, as a Series with the index of `frame`.

    `what` is the option's name, for errors. `given` is either the name of a column or index level of `frame`,
    or one value per row, of shape (rows,) or (rows, 1), which is matched by position. `index` is that of the
    user's DataFrame, or None if the data did not come as one.

    Raises `InputError` for an unknown name, another shape, or a Series that has all the labels of `index` but
    not an equal index.
    """
    given = _in_pandas(given)
    if not _is_per_row(given):
        name = str(given)
        if name not in (*frame.columns, *frame.index.names):
            noun = "domain" if what == "domains" else what
            raise InputError(f"There is no {noun} column {name!r} among {listed(frame.columns)}.")
        return frame[name] if name in frame else frame.index.get_level_values(name).to_series(frame.index)
    # pandas' users expect a match by index and numpy's by position: stop where the two differ.
    if (
        isinstance(given, pd.Series)
        and index is not None
        and not index.equals(given.index)
        and index.isin(given.index).all()
    ):
        raise InputError(
            f"{what} has the data's index in another order. Pass {what}.loc[data.index] to match "
            f"by index, or {what}.to_numpy() to match by position."
        )
    if isinstance(given, list) and all(isinstance(row, list) for row in given):
        given = pd.DataFrame(given).to_numpy()
    shape = getattr(given, "shape", (len(given),))
    if shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"{what} must be a column's name, or one value for each of {len(frame)} rows. Its shape is "
            f"{shape}."
        )
    if len(shape) == 2:  # (rows, 1): take the only column
        given = given.iloc[:, 0] if isinstance(given, pd.DataFrame) else np.ravel(given)
    cells = pd.Series(given.to_flat_index() if isinstance(given, pd.MultiIndex) else given)
    return cells.set_axis(frame.index).rename(name_of(given, what))
