"""Rows in time order: their effective sample size."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..constants import MOST_LAGS
from .dataset import Dataset

ROWS_INSPECTED = 50_000


@dataclass(frozen=True)
class Redundancy:
    """Variance inflation: how many rows equal one independent row, for means and for covariances."""

    mean: float = 1.0
    covariance: float = 1.0


def lag_one_autocorrelation(dataset: Dataset) -> float:
    """The mean over variables, within domains, from the first rows of the data."""
    lagged, squares = np.zeros(dataset.size), np.full(dataset.size, 1e-12)
    for block in dataset.blocks:
        if block.start < ROWS_INSPECTED:
            part = _centred(dataset.values[:, block][:, :ROWS_INSPECTED])
            lagged += (part[:, 1:] * part[:, :-1]).sum(axis=1)
            squares += (part**2).sum(axis=1)
    return float((lagged / squares).sum() / max(dataset.size, 1))


def redundancy(dataset: Dataset) -> Redundancy:
    """The inflation by autocorrelation, times that by filled cells, which add noise and no information."""
    serial = _serial_redundancy(dataset)
    if dataset.filled is None:
        return serial
    seen = 1 - dataset.filled.mean()
    return Redundancy(serial.mean * (1 / seen + 1 - seen), serial.covariance / seen**2)


def _serial_redundancy(dataset: Dataset) -> Redundancy:
    """Bartlett's variance inflation, from the autocorrelation averaged over variables and domains."""
    if not dataset.time_order or not dataset.size:
        return Redundancy()
    lags = int(np.clip(dataset.counts.max() // 4, 2, MOST_LAGS))
    products = np.zeros(lags)
    for block in dataset.blocks:
        length = fft.next_fast_len(block.stop - block.start + lags)
        power = abs(fft.rfft(_centred(dataset.values[:, block]), length)) ** 2
        products += fft.irfft(power.sum(axis=0), length)[:lags]
    correlations = products[1:] / products[0]
    first_lobe = correlations[np.cumprod(correlations > 0).astype(bool)]
    return Redundancy(float(1 + 2 * first_lobe.sum()), float(1 + 2 * (correlations**2).sum()))


def _centred(part: np.ndarray) -> np.ndarray:
    return part - part.mean(axis=1, keepdims=True)
