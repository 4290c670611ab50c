"""Gross outliers, a few of which are enough to bend least squares, and codes such as -999."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from ..constants import MOST_LOGIT_LEVELS
from ..errors import listed
from ..time.constants import LEAST_PERIOD_ROWS
from .standardising import FLOAT_ROUNDING
from .tables import Table

#: Pairs (spans, tail): a value is a gross outlier if it lies so many spans beyond the data less such tails.
#: The first fence is 8 sd out for a Gaussian. The second, at 27 sd, holds where many cells have one code.
OUTLIER_FENCES = ((1.5, 0.02), (10, 0.1))
#: With fewer rows a 2% tail holds no row, so nothing is called an outlier.
LEAST_OUTLIER_ROWS = 50

NINES = re.compile(r"-?9{2,}(\.9+)?")
#: A positive code lies so many spreads beyond the other values: an order of magnitude.
CODE_DISTANCE = 10


def without_codes(table: Table, as_gaps: bool) -> tuple[Table, list[str]]:
    """Note each number such as -999 that may stand for a gap. With `as_gaps`, a plain one becomes NaN."""
    values, coded = table.values, defaultdict(list)
    for index, column in enumerate(table.columns):
        for code, plain in [] if column.is_discrete else _codes(values[:, index]):
            is_gap = as_gaps and plain and not column.declared
            coded[code, is_gap].append(column.name)
            if is_gap:
                values = values.copy("K") if values is table.values else values
                values[values[:, index] == code, index] = np.nan
    advice = {
        True: "It is read as missing. If it is a real value, give the column the kind 'numeric' (--numeric).",
        False: "If it stands for a missing value, make it NaN (--na-values).",
    }
    return replace(table, values=values), [
        f"The value {code:.10g} recurs far from all others in column {listed(names)}. {advice[is_gap]}"
        for (code, is_gap), names in coded.items()
    ]


def _codes(column: np.ndarray) -> list[tuple[float, bool]]:
    """The runs of nines that recur at either end, far from the other values, and whether each is plain.

    Prices, scores and caps end in nines too. So 99 is never plain, and a longer positive run only far beyond
    a measurement or a scale of consecutive numbers, which a price list is not.
    """
    found = []
    for end in np.nanmin(column, initial=np.inf), np.nanmax(column, initial=-np.inf):
        if not NINES.fullmatch(f"{end:.7g}") or (column == end).sum() < 2:  # the digits that float32 keeps
            continue
        rest = column[~np.isnan(column) & (column != end)]
        spread = np.ptp(np.quantile(rest, [0.1, 0.9])) if len(rest) else 0
        if spread and (distance := abs(rest - end).min() / spread) > 1:
            steps = np.diff(np.unique(rest))
            measured = len(steps) > MOST_LOGIT_LEVELS or (steps == 1).all()
            found.append((float(end), bool(end < 0 or (end > 100 and measured and distance > CODE_DISTANCE))))
    return found


def gross_outliers(column: np.ndarray, domains: np.ndarray, in_time: bool) -> np.ndarray:
    """Mark them, each judged against its own domain and, in time, its neighbours. `column` may have NaN."""
    marked = np.zeros(len(column), bool)
    if np.isfinite(column).sum() < LEAST_OUTLIER_ROWS:
        return marked
    centred = centred_on_medians(column, domains)
    spreads = pd.Series(abs(centred)).groupby(domains).median().to_numpy()
    typical = np.nanmedian(spreads)
    if typical <= FLOAT_ROUNDING * np.nanmedian(abs(column)):  # mostly one value, as with many zeros
        return marked
    scaled = centred / np.fmax(spreads, typical)[domains]
    for spans, tail in OUTLIER_FENCES:
        low, high = np.nanquantile(scaled, [tail, 1 - tail])
        marked |= abs(scaled - (low + high) / 2) > (spans + 0.5) * (high - low)
    if in_time and marked.any():  # a level that lasts is a step
        level = pd.Series(scaled).rolling(2 * LEAST_PERIOD_ROWS - 1, min_periods=1, center=True).median()
        marked &= abs(scaled - level.to_numpy()) > abs(scaled) / 2
    return marked


def explained(outlying: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark the rows of each group, a domain or a level, that has the outliers because it is unusual.

    It would lose a third of its rows, or several at twenty times the rate of the whole table.
    """
    lost, sizes = np.bincount(groups, outlying), np.bincount(groups)
    return ((3 * lost >= sizes) | (lost > 1) & (lost >= 20 * outlying.mean() * sizes))[groups]


def centred_on_medians(values: np.ndarray, domains: np.ndarray) -> np.ndarray:
    return values - pd.Series(values).groupby(domains).transform("median").to_numpy()
