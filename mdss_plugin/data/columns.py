"""Decide what kind of variable each column is, and code it as numbers."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .. import limits
from ..constants import MOST_LOGIT_LEVELS
from ..errors import InputError, listed, refuse_unknown
from .levels import NUMBER, as_text, bounds_of, by_size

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
        return _coded(cells, name, kind)
    first = None if cells.dtype.kind in "biuf" else cells.iloc[cells.notna().argmax()]
    if cells.dtype.kind in "mMc" or not isinstance(first, Hashable):
        raise _UnreadableError(name, first)
    categorical = cells.dtype == "category"
    numbers = cells if cells.dtype.kind in "biuf" else as_numbers(cells)
    if numbers.count() < cells.count():
        cells = as_text(cells)
        numbers = as_numbers(cells)
    if len(words := cells[cells.notna() & numbers.isna()]):
        if kind or not (categorical or _is_category(words, numbers.dropna())):
            raise _UnreadableError(name, min(words.unique(), key=lambda word: bool(bounds_of(word))))
        return _coded(cells, name, None)
    # Many numbers that hardly repeat are measurements, whatever their dtype.
    if kind is None and categorical and cells.nunique() <= max(MOST_LOGIT_LEVELS, cells.count() / 2):
        return _coded(cells, name, None)
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    few = _few_values(values) if kind is None else []
    if 0 < len(few) <= 2 and cells.nunique() == 2:  # which tells long codes apart that floats do not
        return _coded(cells, name, None)
    if len(few) == 2:
        return _coded(numbers, name, None)
    if kind == "log" and (values <= 0).any():
        raise InputError(f"Column {name!r} has values of 0 or less, so it has no log. Leave its kind out.")
    if kind == "count" and (odd := (values < 0) | (values > np.floor(values))).any():
        raise InputError(
            f"Column {name!r} is no count: it holds {values[odd][0]:g}. Counts are whole numbers from 0. If "
            "that marks a missing cell, make it NaN (--na-values). Otherwise leave the column's kind out."
        )
    whole = tuple(f"{value:.0f}" for value in few) if len(few) > 2 and not any(v % 1 for v in few) else ()
    column = Column(name, "count" if kind == "count" else "numeric", whole, declared=kind is not None)
    return None if numbers is cells else values, replace(column, power=float(kind != "log"))


def _is_category(words: pd.Series, numbers: pd.Series) -> bool:
    """Whether a column's cells are levels, and neither IDs nor numbers with a stray word."""
    counts, distinct = words.astype(object).value_counts(), numbers.nunique()
    if 2 * (len(counts) + distinct) > len(words) + len(numbers):
        return False
    if numbers.empty:
        return True
    bands = np.array([bool(bounds_of(word)) for word in counts.index])
    if bands.all() and (np.diff(np.unique(numbers)) == 1).all():  # such as ages up to "90+"
        return True
    # A slip does not recur. Nor does a word such as "refused", or a number such as "1,5", make levels.
    codes = counts.index.str.contains(r"\d") & counts.index.str.contains(r"[^\W\d]")
    like_levels = bands.any() or codes.any() or (len(counts) > distinct and counts.index.str.isalpha().any())
    return bool(like_levels and distinct <= MOST_LOGIT_LEVELS and (bands | (counts > 1)).all())


def as_numbers(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iuf":
        return cells
    objects = cells.astype(object)
    numbers = pd.to_numeric(objects.where(objects.notna(), np.nan), errors="coerce")
    return numbers if numbers.dtype.kind != "c" else pd.Series(np.nan, cells.index)


def _few_values(values: np.ndarray) -> list[float]:
    """The distinct values, or none if there are many."""
    for part in values[:100], values:  # the start is enough to rule most columns out
        if len(found := np.unique(part[~np.isnan(part)])) > FEW_VALUES or np.isinf(found).any():
            return []
    return found.tolist()


def _coded(cells: pd.Series, name: str, kind: str | None) -> tuple[np.ndarray, Column]:
    """The codes of the levels. `kind` is the declared one."""
    text = as_text(cells).array
    rows = np.bincount(text.codes + 1, minlength=len(text.categories) + 1)[1:]
    counts = {level: count for level, count in zip(text.categories, rows, strict=True) if count}
    levels = list(counts)
    advice = "Merge the rare ones, or leave it out with data.drop(columns=[...]) (--exclude)."
    limits.refuse_above(limits.LEVELS, len(levels), f"levels in column {name!r}", advice)
    if kind == "binary" and len(levels) > 2:
        raise InputError(f"Column {name!r} is not binary: it has the values {listed(levels)}.")
    spellings = Counter(map(str.casefold, levels))
    if not kind and (alike := [level for level in levels if spellings[level.casefold()] > 1]):
        raise InputError(
            f"In column {name!r}, the levels {listed(alike)} differ only in letter case. Spell "
            "each level one way or, if they do differ, name the column's kind."
        )
    if not kind and (marks := [level for level in levels if level in COMMON_MARKS]) and "+" not in levels:
        raise _UnreadableError(name, marks[0])
    order = levels if text.ordered else by_size(levels)
    if kind == "ordinal" and order is None and len(levels) > 2:
        raise InputError(
            f"Column {name!r} is ordinal, but {listed(levels)} have no order. Make it an ordered "
            "pandas Categorical (--order), or write its levels as numbers."
        )
    # Numbers alone may be mere codes, whereas a band shows that they are amounts.
    has_bands = order is not None and not all(re.fullmatch(NUMBER, level) for level in levels)
    column = discrete_column(name, counts, kind == "ordinal" if kind else text.ordered or has_bands, order)
    codes = text.set_categories(list(column.levels)).codes
    return np.where(codes < 0, np.nan, codes), replace(column, declared=kind is not None)


def discrete_column(name: str, counts: Mapping[str, int], ordinal: bool, order: list[str] | None) -> Column:
    """From the rows of each level. A nominal column has its commonest level first, as the baseline."""
    levels = order or sorted(counts, key=lambda level: (level.casefold() not in NEGATIVE_WORDS, level))
    if len(levels) <= 2:
        return Column(name, "binary", tuple(levels))
    if ordinal:
        return Column(name, "ordinal", tuple(levels))
    return Column(name, "nominal", tuple(sorted(levels, key=lambda level: -counts[level])))


def _advice(faults: list[tuple[str, object]]) -> str:
    shown = ", ".join(f"{name!r} (first: {str(value)[:40]!r})" for name, value in faults)
    return (
        f"These columns hold values that are not numbers: {shown}. Nor are they categories, which have up "
        f"to {limits.LEVELS} repeated levels and no numbers among words. If such a value marks a missing "
        "cell, make it NaN (--na-values). If it is a level, name the column in kinds (--nominal). If the "
        "column holds the domain labels or the times, name it as domains (--domain) or as time (--time). "
        "Otherwise leave it out with data.drop(columns=[...]) (--exclude)."
    )
