"""How many dependent rows equal one independent row."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..constants import TINY

#: Autocorrelations are summed over at most this many lags.
MOST_AUTOCORRELATIONS = 1_000


@dataclass(frozen=True)
class VarianceInflation:
    """Variance inflation, for means and for covariances."""

    mean: float = 1.0
    covariance: float = 1.0


INDEPENDENT = VarianceInflation()


def serial_inflation(values: np.ndarray, groups: np.ndarray) -> VarianceInflation:
    """Bartlett's, from the autocorrelation within groups, averaged over the variables (variables, rows)."""
    if not values.size:
        return INDEPENDENT
    scaled = values / (values.std(axis=1, keepdims=True) + TINY)
    parts = np.split(scaled, np.flatnonzero(np.diff(groups)) + 1, axis=1)
    lags = int(np.clip(max(part.shape[1] for part in parts) // 4, 2, MOST_AUTOCORRELATIONS))
    products = np.zeros(lags)
    for part in parts:
        length = fft.next_fast_len(part.shape[1] + lags)
        power = abs(fft.rfft(part - part.mean(axis=1, keepdims=True), length)) ** 2
        products += fft.irfft(power.sum(axis=0), length)[:lags]
    correlations = products[1:] / (products[0] + TINY)
    # Only the first lobe counts, since the rest would add up chance.
    first_lobe = correlations[np.cumprod(correlations > 2 / np.sqrt(values.size)).astype(bool)]
    return VarianceInflation(float(1 + 2 * first_lobe.sum()), float(1 + 2 * (first_lobe**2).sum()))
