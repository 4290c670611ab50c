"""Tell a slow, smooth swing from a run of steps, and find the steps that ride on a swing."""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve, lfilter

from ..constants import JITTER
from ..groups import centred
from .constants import LEAST_CYCLES, LEAST_PERIOD_ROWS, MEMORY_LAGS

#: With more steps than this, a series is no swing with steps on it. Each costs a further fit.
MOST_STEPS_ON_SWING = 8


class Swing(NamedTuple):
    innovations: np.ndarray  # (rows,): what the long past does not predict
    steps: list[int]  # the rows at which its level jumps
    returns_often: bool  # too often to be drift


def swing_in(values: np.ndarray, periods: np.ndarray, price: float) -> Swing | None:
    """None, unless a long memory describes one unit's `values` better than a level for each of `periods`.

    The two are compared by BIC, with `price` nats for a step.
    """
    rows = len(values)
    if rows < 10 * LEAST_PERIOD_ROWS or not np.ptp(values):
        return None
    levelled, steps = values - values.mean(), list[int]()
    while True:
        innovations, weights = _long_autoregression(levelled)
        start, size, gain = _largest_step(innovations, weights)
        if gain <= 2 * price or len(steps) == MOST_STEPS_ON_SWING:
            break
        steps.append(start)
        levelled = levelled - size * (np.arange(rows) >= start)
        levelled -= levelled.mean()
    cost = rows / 2 * math.log(innovations.var() + JITTER) + price * len(steps)
    cost += len(_memories(rows)) * math.log(rows) / 2
    if cost >= _cost_of_levels(values, periods, price):
        return None
    power = abs(np.fft.rfft(levelled)) ** 2
    # The frequency that halves the power of the swing, which is what stands above the noise.
    excess = np.maximum(power - 5 * np.median(power), 0).cumsum()
    return Swing(innovations, steps, bool(np.searchsorted(excess, excess[-1] / 2) >= LEAST_CYCLES))


def _memories(rows: int) -> np.ndarray:
    """The time constants 2, 4, 8, ... of the moving averages, up to a tenth of the rows."""
    return 2.0 ** np.arange(1, int(math.log2(rows / 10)) + 1)


def _long_autoregression(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """On the last two values and on exponential moving averages. The innovations, and each lag's weight."""
    rows, decays = len(values), np.exp(-1 / _memories(len(values)))
    filters = [([0, 1.0], [1.0]), ([0, 0, 1.0], [1.0]), *(([0, 1 - decay], [1, -decay]) for decay in decays)]
    past = np.array([values[0] + lfilter(*each, values - values[0]) for each in filters])
    design = np.vstack([past, np.ones(rows)]).T
    coefficients = np.linalg.lstsq(design, values, rcond=1e-9)[0]
    responses = np.array([lfilter(*each, np.arange(rows) == 0) for each in filters])
    return values - design @ coefficients, coefficients[:-1] @ responses


def _largest_step(innovations: np.ndarray, weights: np.ndarray) -> tuple[int, float, float]:
    """Its row, size and gain in nats, by Tsay's test of a level shift (Journal of Forecasting 7, 1988).

    A place at which one odd value would explain as much is passed over.
    """
    rows, pulse = len(innovations), (np.arange(len(weights)) == 0) - weights
    sizes, gains = [], []
    for trace in pulse.cumsum(), pulse:  # what a step, and one odd value, leave in the innovations
        matches = fftconvolve(innovations, trace[::-1])[rows - 1 :]
        lengths = (trace**2).cumsum()[::-1]
        sizes.append(matches / lengths)
        gains.append(matches**2 / lengths / (2 * innovations.var() + JITTER))
    odd = np.maximum(gains[1], np.roll(gains[1], 1))
    worth = np.where(gains[0] > odd, gains[0], 0)
    worth[:LEAST_PERIOD_ROWS] = worth[1 - LEAST_PERIOD_ROWS :] = 0
    start = int(worth.argmax())
    return start, float(sizes[0][start]), float(worth[start])


def _cost_of_levels(values: np.ndarray, periods: np.ndarray, price: float) -> float:
    """Minus the log likelihood of a short memory about a level for each period, plus the steps' price.

    A step that this variable has no use for costs only what it gains.
    """
    within, counts = centred(values[None], periods)[0], np.bincount(periods)
    past = np.array([np.pad(within[:-lag], (lag, 0)) for lag in range(1, MEMORY_LAGS + 1)]).T
    weights = np.linalg.lstsq(past, within, rcond=1e-9)[0]
    variance = (within - past @ weights).var() + JITTER
    steps = np.diff(np.bincount(periods, values) / counts) * (1 - weights.sum())
    gains = steps**2 / (2 * variance * (1 / counts[1:] + 1 / counts[:-1]))
    return len(values) / 2 * math.log(variance) + float(np.minimum(gains, price).sum())
