"""Decide what kind of variable each column is, and code it as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import limits
from ..constants import MOST_LOGIT_LEVELS
from ..errors import InputError, listed, refuse_unknown

DISCRETE_KINDS = ("binary", "ordinal", "nominal")
COLUMN_KINDS = ("numeric", "log", *DISCRETE_KINDS, "count")
#: Of a column that stands for a hidden cause: of many variables, or of its source and one other.
HIDDEN_ROLES = ("factor", "noise")
#: Words for no and yes. They put "yes" second, which gives a weight its expected sign.
NEGATIVE_WORDS = ("no", "n", "false", "f", "absent", "negative", "neg", "none", "off", "low", "control")
FEW_VALUES = 7  # the longest usual rating scale
COMMON_MARKS = ("?", "*", ".", "-", "--")  # for a missing value


@dataclass(frozen=True)
class Column:
    """How one of the user's columns is taken."""

    name: str
    kind: str = "numeric"  # or "count", or one of `DISCRETE_KINDS`
    levels: tuple[str, ...] = ()  # by their codes; also of a numeric column of a few whole numbers
    power: float = 1.0  # a numeric column x is searched as (x + offset)^power, or as log(x + offset) for 0
    offset: float = 0.0
    declared: bool = False  # the user named its kind
    dtype: str = "float64"  # as the user gave it; "category:int64" for a Categorical of whole numbers
    role: str = ""  # only a `Context` has one

    @property
    def is_discrete(self) -> bool:
        return self.kind in DISCRETE_KINDS

    @property
    def label(self) -> str:
        """What is searched, as a formula."""
        if self.power == 1:
            return self.name
        return f"{'sqrt' if self.power else 'log'}({self.name}{f' + {self.offset:.3g}' * bool(self.offset)})"

    def transformed(self, values: np.ndarray) -> np.ndarray:
        return (values + self.offset) ** self.power if self.power else np.log(values + self.offset)

    def in_own_units(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `transformed`."""
        if self.power == 1:
            return values
        return (
            np.maximum(values, 0) ** (1 / self.power) if self.power else np.exp(values.clip(max=700))
        ) - self.offset

    def stretch(self, values: np.ndarray) -> np.ndarray:
        """The derivative of `in_own_units`."""
        return (self.in_own_units(values) + self.offset) ** (1 - self.power) / (self.power or 1)


@dataclass(frozen=True)
class Context(Column):
    """A column that we add for rows in time, or for a hidden cause. It is only ever a parent."""

    #: "past"; "shared", the mean of all units at that time; "cycle"; "trend", the time within a domain; or
    #: "drift", the same where time was cut into periods, each of which has a slope of its own. Or one of
    #: `HIDDEN_ROLES`.
    role: str = "past"
    source: int = -1  # the user's position of the column that it comes from
    lag: float = 0  # in steps; for a cycle, its length


def encode(frame: pd.DataFrame, kinds: Mapping[str, str]) -> tuple[np.ndarray, list[Column]]:
    """Return rows x columns of float64, with NaN where a value is missing and a level's code for a level."""
    refuse_unknown(kinds, list(frame.columns), "kinds")
    converted, columns, faults = {}, [], []
    for name, cells in frame.items():
        try:
            values, column = _encoded(cells, name, kinds.get(name))
        except _UnreadableError as fault:
            faults.append(fault.args)
            continue
        inner = f":{cells.cat.categories.dtype}" if isinstance(cells.dtype, pd.CategoricalDtype) else ""
        columns.append(replace(column, dtype=f"{cells.dtype}{inner}"))
        if values is not None:
            converted[name] = values
    if faults:
        raise InputError(_advice(faults))
    if converted:
        frame = pd.DataFrame({name: converted.get(name, cells.array) for name, cells in frame.items()})
    return frame.to_numpy(dtype=float, na_value=np.nan), columns


class _UnreadableError(Exception):
    """Has the column's name and its first bad value."""


def _encoded(cells: pd.Series, name: str, kind: str | None) -> tuple[np.ndarray | None, Column]:
    """None stands for values that are numbers already."""
    if kind in DISCRETE_KINDS:
        return _levels(cells, name, kind, declared=True)
    if cells.dtype.kind in "mMc":
        raise _UnreadableError(name, cells.iloc[cells.notna().argmax()])
    numbers = cells if cells.dtype.kind in "biuf" else as_numbers(cells)
    if (words := cells.notna() & numbers.isna()).any():
        distinct = cells.nunique()
        is_category = isinstance(cells.dtype, pd.CategoricalDtype) or (
            numbers.isna().all() and 2 * distinct <= cells.count()
        )
        if kind or not is_category:
            raise _UnreadableError(name, cells[words].iloc[0])
    # Many numbers that hardly repeat are measurements, whatever their dtype.
    if (
        kind is None
        and isinstance(cells.dtype, pd.CategoricalDtype)
        and (words.any() or cells.nunique() <= max(MOST_LOGIT_LEVELS, cells.count() / 2))
    ):
        return _levels(cells, name, "ordinal" if cells.cat.ordered else "nominal")
    if words.any():
        return _levels(cells, name, "nominal")
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    few = _few_values(values) if kind is None else []
    if len(few) == 2:
        return _levels(cells if cells.dtype.kind == "b" else numbers, name, "binary")
    if kind == "log" and (values <= 0).any():
        raise InputError(f"Column {name!r} has values of 0 or less, so it has no log. Leave its kind out.")
    if kind == "count" and (odd := (values < 0) | (values > np.floor(values))).any():
        raise InputError(
            f"Column {name!r} is no count: it holds {values[odd][0]:g}. Counts are whole numbers from 0. If "
            "that marks a missing cell, make it NaN (--na-values). Otherwise leave the column's kind out."
        )
    whole = tuple(f"{value:g}" for value in few) if len(few) > 2 and not any(v % 1 for v in few) else ()
    column = Column(
        name,
        kind if kind == "count" else "numeric",
        whole,
        power=float(kind != "log"),
        declared=kind is not None,
    )
    return None if numbers is cells else values, column


def as_numbers(cells: pd.Series) -> pd.Series:
    objects = cells.astype(object)
    numbers = pd.to_numeric(objects.where(objects.notna(), np.nan), errors="coerce")
    return numbers if numbers.dtype.kind != "c" else pd.Series(np.nan, cells.index)


def _few_values(values: np.ndarray) -> list[float]:
    """The distinct values, or none if there are many."""
    for part in values[:100], values:  # the start is enough to rule most columns out
        if len(found := np.unique(part[~np.isnan(part)])) > FEW_VALUES or np.isinf(found).any():
            return []
    return found.tolist()


def _levels(cells: pd.Series, name: str, kind: str, declared: bool = False) -> tuple[np.ndarray, Column]:
    counts = cells.value_counts(sort=False)
    levels = list(counts.index[counts > 0])
    advice = "Merge the rare ones, or leave it out with data.drop(columns=[...]) (--exclude)."
    limits.refuse_above(limits.LEVELS, len(levels), f"levels in column {name!r}", advice)
    if kind == "binary" and len(levels) > 2:
        raise InputError(f"Column {name!r} is not binary: it has the values {listed(levels)}.")
    spellings = pd.Series([str(level).strip().casefold() for level in levels], dtype=object)
    if not declared and (alike := spellings.duplicated(keep=False)).any():
        raise InputError(
            f"In column {name!r}, the levels {listed(np.array(levels, object)[alike])} differ only in letter "
            "case or spaces. Spell each level one way or, if they do differ, name the column's kind."
        )
    if not declared and (marks := [level for level in levels if level in COMMON_MARKS]) and "+" not in levels:
        raise _UnreadableError(name, marks[0])
    if not (isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered):
        numbers = as_numbers(pd.Series(levels, dtype=object))
        if numbers.notna().all():
            levels = [levels[place] for place in np.argsort(numbers.to_numpy(float))]
        elif kind == "ordinal" and len(levels) > 2:
            raise InputError(
                f"Column {name!r} is ordinal, but {listed(levels)} have no order. Make it an ordered "
                "pandas Categorical (--order), or write its levels as numbers."
            )
        else:
            levels.sort(key=lambda level: (str(level).casefold() not in NEGATIVE_WORDS, str(level)))
    if kind == "nominal" and len(levels) > 2:
        rarity = dict(zip(counts.index, -counts, strict=True))
        levels.sort(key=rarity.__getitem__)  # the commonest is the baseline
    codes = pd.Index(levels, dtype=object).get_indexer(cells.astype(object)).astype(float)
    spelt = tuple(f"{level:g}" if isinstance(level, float) else str(level) for level in levels)
    column = Column(name, kind if len(levels) > 2 else "binary", spelt, declared=declared)
    return np.where(codes < 0, np.nan, codes), column


def _advice(faults: list[tuple[str, object]]) -> str:
    shown = ", ".join(f"{name!r} (first: {str(value)[:40]!r})" for name, value in faults)
    return (
        f"These columns hold values that are not numbers: {shown}. Nor are they categories, which have up "
        f"to {limits.LEVELS} repeated levels and no numbers among words. If such a value marks a missing "
        "cell, make it NaN (--na-values). If it is a level, name the column in kinds (--nominal). If the "
        "column holds the domain labels or the times, name it as domains (--domain) or as time (--time). "
        "Otherwise leave it out with data.drop(columns=[...]) (--exclude)."
    )
