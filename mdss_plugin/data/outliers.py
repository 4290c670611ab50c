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

ONLY_NINES = re.compile(r"-?9{2,}(\.9+)?")
#: A positive code lies so many interdecile ranges beyond the other values: an order of magnitude.
CODE_DISTANCE = 10


@dataclass(frozen=True)
class Outliers:
    rows: np.ndarray  # (rows,): the mask of those with a gross outlier
    columns: list[str]  # in which they lie
    too_many: bool  # to be exceptions
    set_aside: bool


def without_codes(table: Table, as_gaps: bool) -> tuple[Table, list[str]]:
    """Find numbers such as -999 that may stand for a missing value, and return the table and notes on them.

    Only columns that are not discrete are examined. `_codes` gives each suspect number, and whether it is
    surely such a code. With `as_gaps`, a sure one is replaced by NaN in a copy of `table.values` (rows,
    columns), unless the user declared the column's kind. Every suspect number gets a note, replaced or not.
    """
    values = table.values
    # The names of the columns, by (suspect number, whether it was replaced).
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
    """Those of the minimum and maximum of `column` (rows,) that look like codes for a missing value.

    Returns pairs (value, whether it is surely a code). A suspect is written with two or more nines, as -99 or
    999.9, and occurs at least twice. It must lie over one interdecile range from the nearest other value,
    where that range is of the other values and must not be 0. A negative suspect is sure. Since prices and
    caps end in nines too, a positive one is sure only if it exceeds 100, lies over `CODE_DISTANCE` such
    ranges away, and the other distinct values are all 1 apart or number over ``MOST_LOGIT_LEVELS + 1``, which
    is too many for a list of set prices.
    """
    found = []
    for end in np.fmin.reduce(column, initial=np.inf), np.fmax.reduce(column, initial=-np.inf):
        if not ONLY_NINES.fullmatch(f"{end:.7g}") or (column == end).sum() < 2:  # float32 keeps 7 digits
            continue
        rest = column[~np.isnan(column) & (column != end)]
        spread = np.ptp(np.quantile(rest, [0.1, 0.9])) if len(rest) else 0
        distance = abs(rest - end).min() / spread if spread else 0
        if distance > 1:
            steps = np.diff(np.unique(rest))
            is_short_list = len(steps) <= MOST_LOGIT_LEVELS and (steps != 1).any()
            is_certain = end < 0 or (end > 100 and not is_short_list and distance > CODE_DISTANCE)
            found.append((float(end), bool(is_certain)))
    return found


def find_outliers(
    values: np.ndarray, columns: list[Column], domains: np.ndarray, may_set_aside: bool, in_time: bool
) -> Outliers:
    """The rows of `values` (columns, rows) with a gross outlier, and whether to leave them out of the search.

    They are left out if `may_set_aside` and they are at most `MOST_OUTLIER_SHARE` of the rows. Only columns
    with a kurtosis above `SUSPECT_KURTOSIS` are examined or, without `may_set_aside`, above `WILD_KURTOSIS`.

    `domains` (rows,) holds each row's domain code, and `in_time` says that the rows are in time order.
    Returns the mask (rows,) of rows with an outlier, the names of the columns that hold them, whether the
    rows are over that share, and whether to leave them out.
    """
    least_kurtosis = SUSPECT_KURTOSIS if may_set_aside else WILD_KURTOSIS
    marked = outlying_cells(values, columns, domains, least_kurtosis, in_time)
    # `marked` maps column names to masks (rows,). The zeros give the right shape if it is empty.
    rows = np.any([np.zeros(len(domains), bool), *marked.values()], axis=0)
    names = [name for name, cells in marked.items() if cells.any()]
    too_many = bool(rows.mean() > MOST_OUTLIER_SHARE)
    return Outliers(rows, names, too_many, set_aside=may_set_aside and bool(names) and not too_many)


def outlying_cells(
    values: np.ndarray, columns: list[Column], domains: np.ndarray, least_kurtosis: float, in_time: bool
) -> dict[str, np.ndarray]:
    """By name, a mask (rows,) of gross outliers for each numeric column whose kurtosis is high.

    High is over `least_kurtosis`, within domains. `values` is (columns, rows), with NaN where missing, and
    `domains` (rows,) holds codes from 0. `in_time` tells `gross_outliers` that the rows are in time order.
    The marks are then cleared in each group where rows with outliers are common (`_in_unusual_group`): first
    by domain, and then by the levels of each discrete column in turn, with its missing cells as one more
    level. Each pass counts only the marks that the earlier ones left.
    """
    is_grouped = (domains[1:] >= domains[:-1]).all()
    by_domain = slice(None) if is_grouped else np.argsort(domains, kind="stable")
    counts = np.bincount(domains)
    marked = {
        column.name: gross_outliers(cells, domains, in_time)
        for cells, column in zip(values, columns, strict=True)
        if not column.is_discrete and _kurtosis(cells[by_domain], counts) > least_kurtosis
    }
    # (rows,): an outlier in any column. The zeros give the right shape if no column was examined.
    outlying = np.any([np.zeros(len(domains), bool), *marked.values()], axis=0)
    if outlying.any():
        outlying &= ~_in_unusual_group(outlying, domains)
        for cells, column in zip(values, columns, strict=True):
            if column.is_discrete:
                levels = np.nan_to_num(cells + 1).astype(int)  # the missing cells are group 0
                outlying &= ~_in_unusual_group(outlying, levels)
    return {name: rows & outlying for name, rows in marked.items()}


def _kurtosis(column: np.ndarray, counts: np.ndarray) -> float:
    """The kurtosis of `column` (rows,) around its domains' means, ignoring NaN, or 0 if all of it is NaN.

    The rows must be grouped by domain, and `counts` (domains,) gives their numbers, those with NaN included.
    Domains without a measured value are left out.
    """
    counts = counts[counts > 0]
    missing = np.isnan(column)
    if missing.any():
        column = column[~missing]
        counts = counts - np.add.reduceat(missing, np.cumsum(counts) - counts, dtype=int)
    return moments_within(column, counts[counts > 0]).kurtosis if len(column) else 0.0


def gross_outliers(column: np.ndarray, domains: np.ndarray, in_time: bool) -> np.ndarray:
    """A mask (rows,) of the cells of `column` (rows,) that lie beyond Tukey's fences, after robust scaling.

    `domains` (rows,) holds each row's domain code. Each cell is centred on its domain's median, and divided
    by its domain's median absolute deviation (MAD), or by the median of the domains' MADs if that is larger.
    Each pair (k, tail) in `OUTLIER_FENCES` sets fences beyond the quantiles tail and 1 - tail, by k times
    their distance, and passing any fence is enough. Nothing is marked if under `LEAST_OUTLIER_ROWS` cells are
    finite, or if the median MAD is 0 to within rounding.

    If the rows are `in_time` order, a scaled cell must also differ by over half its size from the median of a
    centred window of ``2 LEAST_PERIOD_ROWS - 1`` rows, so that a step in the series is no outlier.
    """
    marked = np.zeros(len(column), bool)
    if np.isfinite(column).sum() < LEAST_OUTLIER_ROWS:
        return marked
    deviations = column - pd.Series(column).groupby(domains).transform("median").to_numpy()
    mads = pd.Series(abs(deviations)).groupby(domains).median()
    typical_mad = np.nanmedian(mads)
    if typical_mad <= FLOAT_ROUNDING * np.nanmedian(abs(column)):  # mostly one value, as with many zeros
        return marked
    scaled = deviations / np.fmax(mads[domains].to_numpy(), typical_mad)
    for k, tail in OUTLIER_FENCES:
        low, high = np.nanquantile(scaled, [tail, 1 - tail])
        marked |= (scaled < low - k * (high - low)) | (scaled > high + k * (high - low))
    if in_time and marked.any():
        neighbours = pd.Series(scaled).rolling(2 * LEAST_PERIOD_ROWS - 1, min_periods=1, center=True)
        marked &= abs(scaled - neighbours.median().to_numpy()) > abs(scaled) / 2
    return marked


def _in_unusual_group(outlying: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A mask (rows,) of all rows of the groups in which outliers are common.

    `outlying` (rows,) marks the outliers, and `groups` (rows,) holds codes from 0. Outliers are common if
    they make up at least `UNUSUAL_SHARE` of the group, or if there are two or more and their rate is at least
    `UNUSUAL_RATE` times that in all rows.
    """
    outliers = np.bincount(groups, outlying)
    sizes = np.bincount(groups)
    has_share = outliers >= UNUSUAL_SHARE * sizes
    has_rate = (outliers > 1) & (outliers >= UNUSUAL_RATE * outlying.mean() * sizes)
    return (has_share | has_rate)[groups]
