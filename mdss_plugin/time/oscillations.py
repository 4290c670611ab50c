"""Tell a slow, smooth oscillation from a run of steps, and find the steps that come on top of one."""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve, lfilter

from ..constants import JITTER
from ..groups import centred, group_sums
from ..regression import ols
from .constants import LEAST_CYCLES, LEAST_PERIOD_ROWS, MEMORY_LAGS

#: With more steps than this, a series is no oscillation with steps on it. Each costs a further fit.
MOST_STEPS = 8
#: The longest moving average must fit into the series so many times, or its weight could not be estimated.
ROWS_PER_TIME_CONSTANT = 10
#: The periodogram of white noise passes this multiple of its median at 3% of the frequencies.
NOISE_CEILING = 5


class Oscillation(NamedTuple):
    innovations: np.ndarray  # (rows,): what the long past does not predict
    steps: list[int]  # the rows at which its level jumps
    returns_often: bool  # too often to be drift


def oscillation_in(values: np.ndarray, periods: np.ndarray, step_cost: float) -> Oscillation | None:
    """A long autoregression of `values` (rows,), or None unless BIC prefers it to a level for each period.

    `periods` (rows,) are rising codes from 0. In either model a level shift costs `step_cost` nats. Up to
    `MOST_STEPS` shifts are taken off before the autoregression, while the largest gains over twice that. Its
    penalty counts only the moving averages, since the rival has short lags too. A constant series, or one of
    under ``ROWS_PER_TIME_CONSTANT LEAST_PERIOD_ROWS`` rows, gives None.

    The result has the residuals (rows,), the rows of the shifts, and whether the series' median frequency
    reaches `LEAST_CYCLES` cycles per series, which is too fast for drift.
    """
    rows = len(values)
    if rows < ROWS_PER_TIME_CONSTANT * LEAST_PERIOD_ROWS or not np.ptp(values):
        return None
    levelled = values - values.mean()
    steps: list[int] = []
    while True:
        innovations, weights = _long_autoregression(levelled)
        start, size, gain = _likeliest_shift(innovations, weights)  # first row, height, and gain in nats
        if gain <= 2 * step_cost or len(steps) == MOST_STEPS:
            break
        steps.append(start)
        levelled = levelled - size * (np.arange(rows) >= start)
        levelled -= levelled.mean()
    misfit = rows / 2 * math.log(innovations.var() + JITTER)
    penalty = step_cost * len(steps) + len(_time_constants(rows)) * math.log(rows) / 2
    if misfit + penalty >= _penalised_misfit_of_levels(values, periods, step_cost):
        return None
    return Oscillation(innovations, steps, _median_frequency(levelled) >= LEAST_CYCLES)


def _median_frequency(values: np.ndarray) -> int:
    """The frequency, in cycles per series, that halves the excess power of `values` (rows,).

    `values` must have mean 0, or their level counts as power at frequency 0. The excess is the part of the
    periodogram above `NOISE_CEILING` times its median. With none, this is 0.
    """
    power = abs(np.fft.rfft(values)) ** 2
    excess = np.maximum(power - NOISE_CEILING * np.median(power), 0).cumsum()
    return int(np.searchsorted(excess, excess[-1] / 2))


def _time_constants(rows: int) -> np.ndarray:
    """The moving averages' time constants: 2, 4, 8, ... steps, up to ``rows / ROWS_PER_TIME_CONSTANT``."""
    return 2.0 ** np.arange(1, int(math.log2(rows / ROWS_PER_TIME_CONSTANT)) + 1)


def _long_autoregression(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress `values` (rows,) on their last two values, and on exponential moving averages of their past.

    Returns the residuals (rows,), and the total weight (rows,) that the fit gives to lag 0, 1, 2, ...

    There is an intercept, and one moving average for each of the `_time_constants`, in rows.
    """
    rows = len(values)
    filters = [([0, 1.0], [1.0]), ([0, 0, 1.0], [1.0])]  # numerators and denominators, as for `lfilter`
    filters += [([0, 1 - decay], [1, -decay]) for decay in np.exp(-1 / _time_constants(rows))]
    past = [lfilter(*each, values - values[0]) for each in filters]  # as if the first value had always held
    design = np.column_stack([*past, np.ones(rows)])
    coefficients = ols(design, values)
    impulse_responses = np.array([lfilter(*each, np.arange(rows) == 0) for each in filters])
    # [:-1] drops the intercept; the impulse responses are (filters, lags).
    return values - design @ coefficients, coefficients[:-1] @ impulse_responses


def _likeliest_shift(innovations: np.ndarray, weights: np.ndarray) -> tuple[int, float, float]:
    """The row, size and gain in nats of the likeliest level shift (Tsay, Journal of Forecasting 7, 1988).

    Under an autoregression with these `weights` (rows,) by lag, a unit step adds ``1 - cumsum(weights)`` to
    the `innovations` (rows,) from its row on. Its size is their least-squares slope on that trace.
    """
    rows = len(innovations)
    trace = 1 - weights.cumsum()
    products = fftconvolve(innovations, trace[::-1])[rows - 1 :]  # by the step's row
    squares = (trace**2).cumsum()[::-1]
    gains = products**2 / squares / (2 * innovations.var() + JITTER)
    gains[:LEAST_PERIOD_ROWS] = 0
    gains[1 - LEAST_PERIOD_ROWS :] = 0
    start = int(gains.argmax())
    return start, float(products[start] / squares[start]), float(gains[start])


def _penalised_misfit_of_levels(values: np.ndarray, periods: np.ndarray, step_cost: float) -> float:
    """The penalised negative log likelihood, less constants, of an autoregression with a mean per period.

    `periods` (rows,) are rising codes from 0, with none skipped. The deviations of `values` (rows,) from
    their periods' means are regressed on `MEMORY_LAGS` lags, which are 0 before the start. The result is
    ``rows / 2 log(residual variance)`` plus a cost for each step between periods. A step may be another
    variable's, so it costs the lesser of `step_cost` and its gain here: half the squared z of the change in
    intercept, which is that in level times ``1 - sum of coefficients``.
    """
    within = centred(values, periods)
    past = np.column_stack([np.pad(within[:-lag], (lag, 0)) for lag in range(1, MEMORY_LAGS + 1)])
    weights = ols(past, within)
    variance = (within - past @ weights).var() + JITTER
    counts = np.bincount(periods)
    levels = group_sums(values, periods) / counts
    intercept_steps = np.diff(levels) * (1 - weights.sum())
    gains = intercept_steps**2 / (2 * variance * (1 / counts[1:] + 1 / counts[:-1]))
    return len(values) / 2 * math.log(variance) + float(np.minimum(gains, step_cost).sum())
