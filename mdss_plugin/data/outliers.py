"""Gross outliers, a few of which are enough to bend least squares, and codes such as -999."""

import re

import numpy as np
import pandas as pd

from ..constants import LEAST_OUTLIER_ROWS, OUTLIER_FENCES
from .dataset import ROUNDING
from .time.constants import LEAST_PERIOD_ROWS

NINES = re.compile(r"-?9{2,}(\.9+)?")


def repeated_code(column: np.ndarray) -> float | None:
    """A number such as -999 that recurs at one end of a column, far from all its other values."""
    for end in (np.nanmin(column, initial=np.inf), np.nanmax(column, initial=-np.inf)):
        if NINES.fullmatch(f"{end:.10g}") and (column == end).sum() > 1:
            rest = column[~np.isnan(column) & (column != end)]
            if len(rest) and abs(rest - end).min() > np.ptp(np.quantile(rest, [0.1, 0.9])) > 0:
                return float(end)
    return None


def gross_outliers(column: np.ndarray, domains: np.ndarray, in_time: bool) -> np.ndarray:
    """Mark them, each judged against its own domain and, in time, its neighbours. `column` may have NaN."""
    marked = np.zeros(len(column), bool)
    if np.isfinite(column).sum() < LEAST_OUTLIER_ROWS:
        return marked
    centred = centred_on_medians(column, domains)
    spreads = pd.Series(abs(centred)).groupby(domains).median().to_numpy()
    typical = np.nanmedian(spreads)
    if typical <= ROUNDING * np.nanmedian(abs(column)):  # mostly one value, as with many zeros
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
