"""Design effects: how many dependent rows equal one independent row."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from ..constants import TINY

#: Autocorrelations are summed over at most this many lags, which bounds the work on a long series.
MOST_AUTOCORRELATIONS = 1_000


@dataclass(frozen=True)
class VarianceInflation:
    """The factors by which dependent rows raise the variance of a mean, and that of a covariance."""

    mean: float = 1.0
    covariance: float = 1.0


INDEPENDENT = VarianceInflation()


def serial_inflation(values: np.ndarray, groups: np.ndarray) -> VarianceInflation:
    """Bartlett's variance inflation: ``1 + 2 sum r_k`` for a mean, ``1 + 2 sum r_k^2`` for a covariance.

    `values` is (variables, rows), and each run of equal `groups` (rows,) is one series in time order. r_k is
    the autocorrelation at lag k >= 1, pooled over series and variables, after each variable is scaled to sd 1
    and each series is centred. The sums stop before the first ``r_k <= 2 / sqrt(values.size)``, which could
    be chance. They also stop before lag L: a quarter of the longest series, clipped to [2,
    `MOST_AUTOCORRELATIONS`]. Without data, both factors are 1.
    """
    if not values.size:
        return INDEPENDENT
    scaled = values / (values.std(axis=1, keepdims=True) + TINY)
    series = np.split(scaled, np.flatnonzero(np.diff(groups)) + 1, axis=1)
    longest = max(part.shape[1] for part in series)
    lags = int(np.clip(longest // 4, 2, MOST_AUTOCORRELATIONS))
    # The sums of lagged products, for lags 0 to L - 1.
    products = np.zeros(lags)
    for part in series:  # by the Wiener-Khinchin theorem, with padding so that no lag wraps round
        length = fft.next_fast_len(part.shape[1] + lags)
        power = abs(fft.rfft(part - part.mean(axis=1, keepdims=True), length)) ** 2
        products += fft.irfft(power.sum(axis=0), length)[:lags]
    correlations = products[1:] / (products[0] + TINY)
    significant = correlations[np.logical_and.accumulate(correlations > 2 / np.sqrt(values.size))]
    return VarianceInflation(float(1 + 2 * significant.sum()), float(1 + 2 * (significant**2).sum()))
