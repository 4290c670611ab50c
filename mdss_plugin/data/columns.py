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
#: The roles of a column that stands for a hidden cause: of many variables, or of its source and one other.
HIDDEN_ROLES = ("factor", "noise")
#: Words for no. They put "yes" second, which gives a weight its expected sign.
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
        """What is searched, as a formula such as ``log(x + 1)``."""
        argument = f"{self.name} + {self.offset:.3g}" if self.offset else self.name
        return self.name if self.power == 1 else f"{'sqrt' if self.power else 'log'}({argument})"

    def transformed(self, values: np.ndarray) -> np.ndarray:
        """``(values + offset)^power``, or ``log(values + offset)`` for a power of 0."""
        return (values + self.offset) ** self.power if self.power else np.log(values + self.offset)

    def in_own_units(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `transformed`. A root below 0 counts as 0, and the exponential cannot overflow."""
        if self.power == 1:
            return values
        if self.power == 0:
            return np.exp(values.clip(max=700)) - self.offset
        return np.maximum(values, 0) ** (1 / self.power) - self.offset

    def inverse_derivative(self, values: np.ndarray) -> np.ndarray:
        """The derivative of `in_own_units`: ``(x + offset)^(1 - power) / power``; for a log, x + offset."""
        return (self.in_own_units(values) + self.offset) ** (1 - self.power) / (self.power or 1)


@dataclass(frozen=True)
class Context(Column):
    """A column that we add for rows in time, or for a hidden cause. It is only ever a parent."""

    #: "past"; "shared", the mean of all units at that time; "cycle"; "trend", the time within a domain;
    #: "drift", the time within a period; or one of `HIDDEN_ROLES`.
    role: str = "past"
    source: int = -1  # the user's position of the column that it comes from
    lag: float = 0  # in steps; for a cycle, its length


class _UnreadableError(Exception):
    """Holds a column's first bad value."""


def encode(frame: pd.DataFrame, kinds: Mapping[str, str]) -> tuple[np.ndarray, list[Column]]:
    """The table as floats (rows, columns), with NaN for missing and codes for levels, and each `Column`."""
    refuse_unknown(kinds, list(frame.columns), "kinds")
    coded, columns, faults = [], [], []
    for name, cells in frame.items():
        try:
            values, column = _encoded(cells, name, kinds.get(name))
        except _UnreadableError as fault:
            faults.append(f"{name!r} (first: {str(fault)[:40]!r})")
            continue
        inner = f":{cells.cat.categories.dtype}" if cells.dtype == "category" else ""
        columns.append(replace(column, dtype=f"{cells.dtype}{inner}", declared=name in kinds))
        coded.append(values)
    if faults:
        raise InputError(
            f"These columns hold values that are not numbers: {', '.join(faults)}. Nor are they categories, "
            f"which have up to {limits.LEVELS} repeated levels and no numbers among words. If such a value "
            "marks a missing cell, make it NaN (--na-values). If the column is a category, say so in kinds "
            "(--nominal). If it holds the domain labels or the times, name it as domains (--domain) "
            "or as time (--time). Otherwise leave it out with data.drop(columns=[...]) (--exclude)."
        )
    if (frame.dtypes == "float64").all() and not any(column.is_discrete for column in columns):
        return frame.to_numpy(), columns  # with no copy
    return np.array(coded).T, columns


def _encoded(cells: pd.Series, name: str, kind: str | None) -> tuple[np.ndarray, Column]:
    """One column as floats, and its `Column`. `kind` is the one that the user declared, if any.

    Text is read as numbers if all of it spells numbers, and otherwise as levels if it looks like a
    category. Dates, complex numbers and any other text raise `_UnreadableError`.
    """
    if kind in DISCRETE_KINDS:
        return _coded(cells, name, kind)
    if cells.dtype.kind in "biuf":
        return _from_numbers(cells, cells, name, kind)
    first = cells.iloc[cells.notna().argmax()]
    if cells.dtype.kind in "mMc" or not isinstance(first, Hashable):
        raise _UnreadableError(first)
    is_categorical = cells.dtype == "category"
    numbers = as_numbers(cells)
    if numbers.count() < cells.count():  # blanks and odd spaces may be all that is in the way
        cells = as_text(cells)
        numbers = as_numbers(cells)
    words = cells[cells.notna() & numbers.isna()]
    if len(words) and (kind or not (is_categorical or _is_category(words, numbers.dropna()))):
        raise _UnreadableError(min(words.unique(), key=lambda word: bool(bounds_of(word))))  # bands last
    # Many numbers that hardly repeat are measurements, even in a Categorical.
    is_codes = is_categorical and not kind and cells.nunique() <= max(MOST_LOGIT_LEVELS, cells.count() / 2)
    return _coded(cells, name, None) if len(words) or is_codes else _from_numbers(cells, numbers, name, kind)


def _from_numbers(
    cells: pd.Series, numbers: pd.Series, name: str, kind: str | None
) -> tuple[np.ndarray, Column]:
    """A column whose `cells` all spell `numbers`, as floats, and its `Column`.

    Without a declared `kind`, two values make it binary, and a few whole values are noted as its levels.
    """
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    few = [] if kind else _few_values(values)
    if 0 < len(few) <= 2 and cells.nunique() == 2:  # the cells tell long codes apart that floats do not
        return _coded(cells, name, None)
    if len(few) == 2:
        return _coded(numbers, name, None)
    if kind == "log" and (values <= 0).any():
        raise InputError(f"Column {name!r} has values of 0 or less, so it has no log. Take it out of kinds.")
    if kind == "count":
        odd = values[(values < 0) | (values > np.floor(values))]
        if len(odd):
            raise InputError(
                f"Column {name!r} is declared a count, but holds {odd[0]:g}, and counts are whole numbers "
                "from 0. If that value marks a missing cell, make it NaN (--na-values). Otherwise do not "
                "declare the column a count."
            )
        return values, Column(name, "count")
    is_scale = len(few) > 2 and all(value.is_integer() for value in few)
    levels = tuple(f"{value:.0f}" for value in few) if is_scale else ()
    return values, Column(name, "numeric", levels, power=0.0 if kind == "log" else 1.0)


def _is_category(words: pd.Series, numbers: pd.Series) -> bool:
    """Whether a column's `words` and `numbers` are levels, and neither IDs nor numbers with a stray word.

    Values must occur twice on average. Beside numbers, the words must be ranges that extend consecutive
    numbers, or the numbers be few and the words look like levels: ranges, codes, or most of the values.
    """
    counts = words.astype(object).value_counts()
    distinct_numbers = numbers.nunique()
    if 2 * (len(counts) + distinct_numbers) > len(words) + len(numbers):  # too few repeats
        return False
    if numbers.empty:
        return True
    is_band = np.array([bool(bounds_of(word)) for word in counts.index])
    if is_band.all() and (np.diff(np.unique(numbers)) == 1).all():  # such as ages up to "90+"
        return True
    # Each word but a range must recur, as a typo does not. A lone "refused", or "1,5", does not make levels.
    is_code = counts.index.str.contains(r"\d") & counts.index.str.contains(r"[^\W\d]")  # such as "7p"
    mostly_words = len(counts) > distinct_numbers and counts.index.str.isalpha().any()
    like_levels = is_band.any() or is_code.any() or mostly_words
    return bool(like_levels and distinct_numbers <= MOST_LOGIT_LEVELS and (is_band | (counts > 1)).all())


def as_numbers(cells: pd.Series) -> pd.Series:
    """The real number that each cell holds or spells, or NaN."""
    if cells.dtype.kind in "iuf":
        return cells
    rows = slice(None)
    distinct = cells
    if cells.dtype != object:  # text repeats, and is slow to parse. Objects may be unhashable
        rows, distinct = pd.factorize(cells, use_na_sentinel=False)
    objects = distinct.to_numpy(dtype=object, na_value=np.nan)
    numbers = pd.to_numeric(objects, errors="coerce")[rows]
    return pd.Series(np.nan if numbers.dtype.kind == "c" else numbers, cells.index, name=cells.name)


def _few_values(values: np.ndarray) -> list[float]:
    """The sorted distinct values but NaN. Empty if there are over `FEW_VALUES`, or one is infinite."""
    for part in values[:100], values:  # the start is enough to rule most columns out
        distinct = np.unique(part[~np.isnan(part)])
        if len(distinct) > FEW_VALUES or np.isinf(distinct).any():
            return []
    return distinct.tolist()


def _coded(cells: pd.Series, name: str, kind: str | None) -> tuple[np.ndarray, Column]:
    """A discrete column as each cell's level number (NaN if missing), and its `Column`.

    Without a declared `kind`, it is ordinal if it is an ordered Categorical or has ranges such as "2-10".
    """
    text = as_text(cells).array
    rows = np.bincount(text.codes + 1, minlength=len(text.categories) + 1)[1:]
    counts = {level: count for level, count in zip(text.categories, rows, strict=True) if count}
    levels = list(counts)
    advice = "Merge the rare levels, or leave the column out with data.drop(columns=[...]) (--exclude)."
    limits.refuse_above(limits.LEVELS, len(levels), f"levels in column {name!r}", advice)
    if kind == "binary" and len(levels) > 2:
        raise InputError(
            f"Column {name!r} is not binary: it has the values {listed(levels)}. Declare it nominal."
        )
    spellings = Counter(map(str.casefold, levels))
    alike = [level for level in levels if spellings[level.casefold()] > 1]
    if alike and not kind:
        raise InputError(
            f"In column {name!r}, the levels {listed(alike)} differ only in letter case. Spell "
            "each level one way or, if they do differ, declare the column nominal in kinds= (--nominal)."
        )
    marks = [level for level in levels if level in COMMON_MARKS]
    if marks and not kind and "+" not in levels:  # beside "+", "-" is a level
        raise _UnreadableError(marks[0])
    order = levels if text.ordered else by_size(levels)
    if kind == "ordinal" and order is None and len(levels) > 2:
        raise InputError(
            f"Column {name!r} is declared ordinal, but its levels {listed(levels)} have no order. Make it an "
            "ordered pandas Categorical, list its levels in --order, or write them as numbers."
        )
    # Numbers alone may be mere codes, whereas a band shows that they are amounts.
    has_bands = order is not None and not all(re.fullmatch(NUMBER, level) for level in levels)
    is_ordinal = kind == "ordinal" if kind else text.ordered or has_bands
    column = discrete_column(name, counts, is_ordinal, order)
    codes = text.set_categories(list(column.levels)).codes
    return np.where(codes < 0, np.nan, codes), column


def discrete_column(name: str, counts: Mapping[str, int], ordinal: bool, order: list[str] | None) -> Column:
    """A binary, ordinal or nominal `Column`, from each level's number of rows and the levels' `order`.

    Without an `order`, words for "no" come first. A nominal column is sorted by frequency, commonest first.
    """
    levels = order or sorted(counts, key=lambda level: (level.casefold() not in NEGATIVE_WORDS, level))
    if len(levels) <= 2:
        return Column(name, "binary", tuple(levels))
    if ordinal:
        return Column(name, "ordinal", tuple(levels))
    return Column(name, "nominal", tuple(sorted(levels, key=lambda level: -counts[level])))
