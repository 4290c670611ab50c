"""Gross outliers, a few of which are enough to bend least squares."""

import numpy as np
import pandas as pd

from ..constants import LEAST_OUTLIER_ROWS, MOST_OUTLIER_SHARE, OUTLIER_FENCES
from .dataset import ROUNDING, Dataset


def gross_outliers(dataset: Dataset, table: np.ndarray, rows: np.ndarray, kurtosis: float) -> np.ndarray:
    """Mark them in a variables x rows array, each judged against its own domain.

    Only variables above `kurtosis` are looked at. `dataset` was made from ``table[rows]``, which is read here
    because scaling by a wild value rounds all the others away.
    """
    marked = np.zeros(dataset.values.shape, bool)
    suspects = np.flatnonzero(dataset.kurtosis > kurtosis)
    if dataset.rows < LEAST_OUTLIER_ROWS or not len(suspects):
        return marked
    domains = dataset.domain_of_row
    for variable in suspects:
        column = table[rows, dataset.columns[variable]]
        centred = centred_on_medians(column, domains)
        spreads = pd.Series(abs(centred)).groupby(domains).median().to_numpy()
        typical = np.median(spreads)
        if typical <= ROUNDING * np.median(abs(column)):  # mostly one value, as in a rare 0/1 column
            continue
        scaled = centred / np.maximum(spreads, typical)[domains]
        for spans, tail in OUTLIER_FENCES:
            low, high = np.quantile(scaled, [tail, 1 - tail])
            marked[variable] |= abs(scaled - (low + high) / 2) > (spans + 0.5) * (high - low)
    dropped = np.bincount(domains, marked.any(axis=0))
    marked[:, (dropped > dataset.counts / 2)[domains]] = False
    return marked & (marked.any(axis=0).mean() <= MOST_OUTLIER_SHARE)


def centred_on_medians(values: np.ndarray, domains: np.ndarray) -> np.ndarray:
    return values - pd.Series(values).groupby(domains).transform("median").to_numpy()
