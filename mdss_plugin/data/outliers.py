"""Gross outliers, a few of which are enough to distort least squares, and codes such as -999."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..constants import MOST_LOGIT_LEVELS, SUSPECT_KURTOSIS, WILD_KURTOSIS
from ..time.constants import LEAST_PERIOD_ROWS
from . import notes
from .columns import Column
from .standardising import FLOAT_ROUNDING, moments_within
from .tables import Table

#: Tukey's fences, as pairs (k, tail): k times the range between the quantiles tail and 1 - tail, beyond them.
#: The first is 8 sd out for a Gaussian. The second, at 27 sd, holds where over 2% of the cells are wild.
OUTLIER_FENCES = ((1.5, 0.02), (10, 0.1))
#: With fewer rows a 2% tail holds no row, so nothing is called an outlier.
LEAST_OUTLIER_ROWS = 50
#: Beyond this share of the rows, outliers are the distribution and not exceptions to it.
MOST_OUTLIER_SHARE = 0.1
#: A domain or a level is itself unusual if outliers are this share of its rows, or so many times as common
#: in it as in the whole table. Setting them aside would then remove the very thing that differs.
UNUSUAL_SHARE, UNUSUAL_RATE = 1 / 3, 20

NINES = re.compile(r"-?9{2,}(\.9+)?")
#: A positive code lies so many interdecile ranges beyond the other values: an order of magnitude.
CODE_DISTANCE = 10


@dataclass(frozen=True)
class Outliers:
    rows: np.ndarray  # (rows,): the mask of those with a gross outlier
    columns: list[str]  # in which they lie
    too_many: bool  # to be exceptions
    set_aside: bool


def without_codes(table: Table, as_gaps: bool) -> tuple[Table, list[str]]:
    """Find numbers such as -999 that may stand for a missing value. Returns the table, and notes on them.

    With `as_gaps`, a certain code becomes NaN, unless the user declared the column's kind.
    """
    values = table.values
    names = defaultdict(list)
    for index, column in enumerate(table.columns):
        if column.is_discrete:
            continue
        for code, is_certain in _codes(values[:, index]):
            is_gap = as_gaps and is_certain and not column.declared
            names[code, is_gap].append(column.name)
            if is_gap:
                if values is table.values:  # which may be the user's own array
                    values = values.copy("K")
                values[values[:, index] == code, index] = np.nan
    found = [notes.on_code(code, columns, is_gap) for (code, is_gap), columns in names.items()]
    return replace(table, values=values), found


def _codes(column: np.ndarray) -> list[tuple[float, bool]]:
    """The ends of `column` (rows,) that look like codes, each with whether it certainly is one.

    Such an end is a run of nines that recurs, more than an interdecile range from all other values. It is
    certain if it is negative. Prices, scores and caps end in nines too, so a positive one must exceed 100 and
    lie `CODE_DISTANCE` ranges beyond values that are many, or consecutive, which a price list's are not.
    """
    found = []
    for end in np.fmin.reduce(column, initial=np.inf), np.fmax.reduce(column, initial=-np.inf):
        if not NINES.fullmatch(f"{end:.7g}") or (column == end).sum() < 2:  # the digits that float32 keeps
            continue
        rest = column[~np.isnan(column) & (column != end)]
        spread = np.ptp(np.quantile(rest, [0.1, 0.9])) if len(rest) else 0
        distance = abs(rest - end).min() / spread if spread else 0
        if distance > 1:
            steps = np.diff(np.unique(rest))
            is_measured = len(steps) > MOST_LOGIT_LEVELS or (steps == 1).all()
            is_certain = end < 0 or (end > 100 and is_measured and distance > CODE_DISTANCE)
            found.append((float(end), bool(is_certain)))
    return found


def find_outliers(
    values: np.ndarray, columns: list[Column], domains: np.ndarray, may_set_aside: bool, in_time: bool
) -> Outliers:
    """The rows with `outlying_cells`. Where they can only be warned of, wilder columns alone are searched."""
    least_kurtosis = SUSPECT_KURTOSIS if may_set_aside else WILD_KURTOSIS
    marked = outlying_cells(values, columns, domains, least_kurtosis, in_time)
    rows = np.any([np.zeros(len(domains), bool), *marked.values()], axis=0)
    names = [name for name, cells in marked.items() if cells.any()]
    too_many = bool(rows.mean() > MOST_OUTLIER_SHARE)
    return Outliers(rows, names, too_many, set_aside=may_set_aside and bool(names) and not too_many)


def outlying_cells(
    values: np.ndarray, columns: list[Column], domains: np.ndarray, least_kurtosis: float, in_time: bool
) -> dict[str, np.ndarray]:
    """By name, a mask (rows,) of the `gross_outliers` of each numeric column with a higher kurtosis.

    `values` is (columns, rows), with NaN where missing, and `domains` (rows,) has codes. Rows are spared in
    a domain, or a level of a discrete column, that is itself unusual.
    """
    is_grouped = (domains[1:] >= domains[:-1]).all()
    by_domain = slice(None) if is_grouped else np.argsort(domains, kind="stable")
    counts = np.bincount(domains)
    marked = {
        column.name: gross_outliers(cells, domains, in_time)
        for cells, column in zip(values, columns, strict=True)
        if not column.is_discrete and _kurtosis(cells[by_domain], counts) > least_kurtosis
    }
    outlying = np.any([np.zeros(len(domains), bool), *marked.values()], axis=0)
    if outlying.any():
        outlying &= ~_in_unusual_group(outlying, domains)
        for cells, column in zip(values, columns, strict=True):
            if column.is_discrete:
                levels = np.nan_to_num(cells + 1).astype(int)  # the missing cells are group 0
                outlying &= ~_in_unusual_group(outlying, levels)
    return {name: rows & outlying for name, rows in marked.items()}


def _kurtosis(column: np.ndarray, counts: np.ndarray) -> float:
    """The kurtosis within domains of the measured cells of `column` (rows,), which is grouped by domain."""
    counts = counts[counts > 0]
    missing = np.isnan(column)
    if missing.any():
        column = column[~missing]
        counts = counts - np.add.reduceat(missing, np.cumsum(counts) - counts, dtype=int)
    return moments_within(column, counts[counts > 0]).kurtosis if len(column) else 0.0


def gross_outliers(column: np.ndarray, domains: np.ndarray, in_time: bool) -> np.ndarray:
    """Mark the cells of `column` (rows,) that lie beyond one of the `OUTLIER_FENCES`. It may have NaN.

    Each cell is first centred on its domain's median, and divided by its domain's median absolute deviation
    (MAD), or by the median domain's if that is larger. `in_time`, a cell is spared if the running median of
    its neighbours goes at least half of the way with it: that is a step, not an outlier.
    """
    marked = np.zeros(len(column), bool)
    if np.isfinite(column).sum() < LEAST_OUTLIER_ROWS:
        return marked
    deviations = column - pd.Series(column).groupby(domains).transform("median").to_numpy()
    mads = pd.Series(abs(deviations)).groupby(domains).median().to_numpy()
    typical_mad = np.nanmedian(mads)
    if typical_mad <= FLOAT_ROUNDING * np.nanmedian(abs(column)):  # mostly one value, as with many zeros
        return marked
    scaled = deviations / np.fmax(mads, typical_mad)[domains]
    for k, tail in OUTLIER_FENCES:
        low, high = np.nanquantile(scaled, [tail, 1 - tail])
        marked |= (scaled < low - k * (high - low)) | (scaled > high + k * (high - low))
    if in_time and marked.any():
        neighbours = pd.Series(scaled).rolling(2 * LEAST_PERIOD_ROWS - 1, min_periods=1, center=True)
        marked &= abs(scaled - neighbours.median().to_numpy()) > abs(scaled) / 2
    return marked


def _in_unusual_group(outlying: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark the rows of each group that has an `UNUSUAL_SHARE` of outliers, or several at an `UNUSUAL_RATE`.

    `outlying` is a mask (rows,), and `groups` (rows,) has codes.
    """
    outliers = np.bincount(groups, outlying)
    sizes = np.bincount(groups)
    has_share = outliers >= UNUSUAL_SHARE * sizes
    has_rate = (outliers > 1) & (outliers >= UNUSUAL_RATE * outlying.mean() * sizes)
    return (has_share | has_rate)[groups]
