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
        """Undo the column's transform ``(x + offset)^power``, or ``log(x + offset)`` for a power of 0.

        It works cell by cell, on any shape. A power of 1 stands for no transform at all. Logs are
        capped at 700, so that the exponential cannot overflow, and a negative root counts as 0.
        """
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
    """The table as floats (rows, columns), with NaN for missing and codes for levels, and each `Column`.

    `kinds` maps column names to the kinds that the user declared, and an unknown name is refused. Each
    `Column` records whether it was declared, and its original dtype. Columns that are neither numbers nor
    categories are reported together in one `InputError`. The array may share the memory of a `frame` of
    float64 columns, if none of them is discrete.
    """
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
            f"These columns hold values that are not numbers: {', '.join(faults)}. They were not read as "
            f"categories either, since that needs at most {limits.LEVELS} distinct values, which repeat and "
            "do not mix numbers with words. If the value shown marks a missing cell, make it NaN "
            "(--na-values). If the column is a category, declare it nominal in kinds= (--nominal). If it "
            "holds the domain labels (such as sites) or the times, name it as domains (--domain) or as time "
            "(--time). Otherwise leave it out with data.drop(columns=[...]) (--exclude)."
        )
    if (frame.dtypes == "float64").all() and not any(column.is_discrete for column in columns):
        return frame.to_numpy(), columns  # with no copy
    # `coded` holds an array (rows,) for each column.
    return np.array(coded).T, columns


def _encoded(cells: pd.Series, name: str, kind: str | None) -> tuple[np.ndarray, Column]:
    """One column as floats, and its `Column`. `kind` is the one that the user declared, if any.

    Text is read as numbers if all of it spells numbers, and otherwise as levels if it looks like a
    category. Dates, complex numbers and any other text raise `_UnreadableError`.
    """
    if kind in DISCRETE_KINDS:
        return _coded_as_discrete(cells, name, kind)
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
    if len(words) or is_codes:
        return _coded_as_discrete(cells, name, None)
    return _from_numbers(cells, numbers, name, kind)


def _from_numbers(
    cells: pd.Series, numbers: pd.Series, name: str, kind: str | None
) -> tuple[np.ndarray, Column]:
    """Code a column whose original `cells` all parse as `numbers`: its floats (rows,), and its `Column`.

    `kind` is the user's declaration, which must not be a discrete one, or None. With None, a column of two
    finite values is coded as discrete, and one of 3 to `FEW_VALUES` whole numbers stays numeric, with those
    recorded as its levels. "log" needs positive values, and gets the power 0, which stands for the log: the
    values are not yet transformed. "count" needs whole numbers from 0. Anything else is plain numeric.
    """
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    # The sorted distinct values, or none if they number over `FEW_VALUES` or one is infinite.
    few = [] if kind else _few_values(values)
    if 0 < len(few) <= 2 and cells.nunique() == 2:  # the cells tell long codes apart that floats do not
        return _coded_as_discrete(cells, name, kind=None)
    if len(few) == 2:
        return _coded_as_discrete(numbers, name, kind=None)
    if kind == "log" and (values <= 0).any():
        raise InputError(
            f"Column {name!r} is declared as 'log' in kinds=, but has values of 0 or less, so it has no log. "
            "Correct those values, or remove that declaration."
        )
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
    """Whether a column holds the levels of a category, rather than IDs or numbers with a stray word.

    `words` holds its cells that are not numbers, as text, and `numbers` the others. Neither has missing
    cells. Distinct values must occur at least twice on average, which is enough if there are no numbers. With
    numbers, one of two rules must hold too. Either every word is a range, such as "90+", and the distinct
    numbers are 1 apart. Or there are at most `MOST_LOGIT_LEVELS` distinct numbers, every word but a range
    recurs, and the words look like levels: one is a range, or one mixes digits and letters, or one is all
    letters and the distinct words outnumber the distinct numbers.
    """
    counts = words.astype(object).value_counts()
    distinct_numbers = numbers.nunique()
    if 2 * (len(counts) + distinct_numbers) > len(words) + len(numbers):  # too few repeats
        return False
    if numbers.empty:
        return True
    # (distinct words,): whether each is a range.
    is_band = np.array([bool(bounds_of(word)) for word in counts.index])
    if is_band.all() and (np.diff(np.unique(numbers)) == 1).all():  # such as ages up to "90+"
        return True
    # Each word but a range must recur, as a typo does not. A lone "refused", or "1,5", does not make levels.
    is_code = counts.index.str.contains(r"\d") & counts.index.str.contains(r"[^\W\d]")  # such as "7p"
    mostly_words = len(counts) > distinct_numbers and counts.index.str.isalpha().any()
    like_levels = is_band.any() or is_code.any() or mostly_words
    return bool(like_levels and distinct_numbers <= MOST_LOGIT_LEVELS and (is_band | (counts > 1)).all())


def as_numbers(cells: pd.Series) -> pd.Series:
    """The real number that each cell holds or spells, or NaN, under the same index.

    Integer and float columns are returned as they are. If any cell parses as complex, all become NaN.
    """
    if cells.dtype.kind in "iuf":
        return cells
    rows = slice(None)
    distinct = cells
    if cells.dtype != object:  # text repeats, and is slow to parse. Objects may be unhashable
        rows, distinct = pd.factorize(cells, use_na_sentinel=False)
    objects = distinct.to_numpy(dtype=object, na_value=np.nan)
    # `rows` maps each cell to its place among the `distinct` values, or takes all if none were merged.
    numbers = pd.to_numeric(objects, errors="coerce")[rows]
    return pd.Series(np.nan if numbers.dtype.kind == "c" else numbers, cells.index, name=cells.name)


def _few_values(values: np.ndarray) -> list[float]:
    """The sorted distinct numbers in `values` (rows,), ignoring NaN, if they are few.

    The list is empty if there are over `FEW_VALUES` of them, or if one is infinite.
    """
    for part in values[:100], values:  # the start is enough to rule most columns out
        distinct = np.unique(part[~np.isnan(part)])
        if len(distinct) > FEW_VALUES or np.isinf(distinct).any():
            return []
    return distinct.tolist()


def _coded_as_discrete(cells: pd.Series, name: str, kind: str | None) -> tuple[np.ndarray, Column]:
    """Code a discrete column: each cell's position among the levels (rows,), or NaN, and its `Column`.

    `kind` is the user's declaration, or None. Levels that never occur are dropped. The levels count as
    ordinal if declared so or, undeclared, if they are an ordered Categorical's, or sort by size and are not
    all plain numbers, as with ranges such as "2-10". Unusable levels are refused, and so is a declared
    ordinal column with over two levels that have no order.
    """
    text = as_text(cells).array
    # The count of each category. A missing cell has the code -1, so it falls in bin 0, which is dropped.
    rows = np.bincount(text.codes + 1, minlength=len(text.categories) + 1)[1:]
    counts = {level: count for level, count in zip(text.categories, rows, strict=True) if count}
    levels = list(counts)
    _refuse_unusable_levels(levels, name, kind)
    # The levels in their order, or None if they have none.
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


def _refuse_unusable_levels(levels: list[str], name: str, kind: str | None) -> None:
    """Refuse over `limits.LEVELS` levels in the column `name`, or over two if its declared `kind` is binary.

    If `kind` is None, also refuse levels that differ only in letter case, and a usual mark for a missing
    value (`COMMON_MARKS`) unless "+" is a level.
    """
    advice = "Merge the rare levels, or leave the column out with data.drop(columns=[...]) (--exclude)."
    limits.refuse_above(limits.LEVELS, len(levels), f"levels in column {name!r}", advice)
    if kind == "binary" and len(levels) > 2:
        raise InputError(
            f"Column {name!r} is not binary, though it was declared so: it has the values {listed(levels)}. "
            "Recode it to two values, or declare it nominal (unordered categories) in kinds= (--nominal)."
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
