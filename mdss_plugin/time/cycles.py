"""Find cycles, such as those of the day or the year, as sharp peaks of a variable's periodogram."""

import math

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from ..constants import JITTER, TINY
from ..groups import centred
from ..regression import solve_normal_equations
from .constants import LEAST_CYCLES, LEAST_PERIOD_ROWS
from .timeline import Timeline

#: Of a cycle, beside the log of the number of frequencies tried. It is high since the background is a guess.
CYCLE_COST = 12.0
#: Two cycles, such as the day and the week, with three harmonics each.
MOST_WAVES = 6
#: Frequencies whose running median is the background. The median of so many is good to a fifth.
BACKGROUND_WIDTH = 51
#: Three years of months. A shorter series has too few frequencies for a background.
LEAST_STEPS = 35
#: Periods between breaks can follow a wave only if it lasts four of the shortest.
LEAST_DRIFT_STEPS = 4 * LEAST_PERIOD_ROWS
#: Of a wave too fast for periods to follow. With fewer, it could be a passing swing of the noise.
LEAST_FAST_CYCLES = 3
#: Steps of the time grid for each row. On an emptier grid the periodogram would mostly show the holes.
MOST_STEPS_PER_ROW = 8
#: Zero padding makes the periodogram so many times as fine, so that a parabola fits the top of a peak.
PADDING = 8


def find_cycles(series: np.ndarray, timeline: Timeline) -> list[float]:
    """The lengths, in steps, of up to `MOST_WAVES` sine waves in `series` (variables, rows), clearest first.

    The periodogram is of first differences, summed over units. Over its background an ordinate is exponential
    with mean 1, so the largest of m such ratios is a wave if it reaches ``log(m) + CYCLE_COST``. That wave is
    regressed out, and so on. It must return `LEAST_CYCLES` times or, if it lasts under `LEAST_DRIFT_STEPS`,
    `LEAST_FAST_CYCLES` times. A short or sparse series has none.

    `timeline.steps` (rows,) counts usual waits between rows, from 0 at the earliest row of any unit. Short
    means a span of under `LEAST_STEPS` steps, and sparse over `MOST_STEPS_PER_ROW` steps per row.
    The search also stops at a frequency within one Fourier frequency of an earlier wave's.
    """
    rows = timeline.has_past(1)  # those whose previous row is one step earlier
    ticks = np.rint(timeline.steps).astype(np.int64)
    grid_fits = LEAST_STEPS <= ticks.max() <= MOST_STEPS_PER_ROW * len(ticks)
    if not len(series) or not len(rows) or not grid_fits:
        return []
    fewest = int(np.clip(math.ceil(ticks.max() / LEAST_DRIFT_STEPS), LEAST_FAST_CYCLES, LEAST_CYCLES))
    lengths: list[float] = []
    while len(lengths) < MOST_WAVES:
        residuals = without_waves(series, lengths, timeline)
        # Differences level the steep spectrum of a slow series, whose low end would pass for a peak.
        differences = centred(residuals[:, rows] - residuals[:, rows - 1], timeline.units[rows])
        on_grid = np.array([np.bincount(ticks[rows], row) for row in differences])  # summed over units
        # (variables, frequencies). Column k is k + `fewest` cycles per series.
        ratios = _power_over_background(on_grid, floor=JITTER * len(rows))[:, fewest:]
        if ratios.max() < math.log(ratios.size) + CYCLE_COST:
            break
        variable, peak = np.unravel_index(ratios.argmax(), ratios.shape)
        length = _length_at_peak(on_grid[variable], int(peak) + fewest)
        resolution = 1 / on_grid.shape[1]
        if any(abs(1 / length - 1 / other) < resolution for other in lengths):
            break  # what is left of an earlier wave, as where the units differ in phase
        lengths.append(length)
    return lengths


def waves(lengths: list[float], timeline: Timeline) -> np.ndarray:
    """The sine and then the cosine of ``2 pi time / length``, for each length: (2 x lengths, rows)."""
    angles = 2 * np.pi * timeline.steps / np.reshape(lengths, (-1, 1))
    return np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(-1, len(timeline.steps))


def without_waves(series: np.ndarray, lengths: list[float], timeline: Timeline) -> np.ndarray:
    """The residuals of `series` (variables, rows) from least squares on the `waves`, centred in units."""
    if not lengths:
        return series
    basis = centred(waves(lengths, timeline), timeline.units)
    return series - solve_normal_equations(basis @ basis.T, basis @ series.T).T @ basis


def _power_over_background(series: np.ndarray, floor: float) -> np.ndarray:
    """The periodogram of `series` (variables, steps) over its local mean + `floor`: (variables, frequencies).

    The mean of an exponential distribution is its median over log 2, and a peak does not move the median.

    So the local mean is the running median of `BACKGROUND_WIDTH` frequencies at most, over log 2.
    """
    power = abs(fft.rfft(series)) ** 2
    width = min(BACKGROUND_WIDTH, power.shape[1] | 1)  # an odd number
    medians = np.array([median_filter(row, width) for row in power])
    return power / (medians / math.log(2) + floor)


def _length_at_peak(values: np.ndarray, peak: int) -> float:
    """The length in steps of the wave that makes about `peak` cycles in `values` (steps,).

    The periodogram is zero-padded to `PADDING` points per Fourier frequency, and its maximum is found within
    one cycle of `peak`, which must be at least 2. The frequency is the vertex of a parabola through the log
    power there and at its two neighbours, kept between those.
    """
    power = abs(fft.fft(values, PADDING * len(values))) ** 2
    low = PADDING * (peak - 1)
    top = low + int(power[low : low + 2 * PADDING].argmax())
    before, at, after = np.log(power[top - 1 : top + 2] + TINY)
    vertex = (before - after) / (2 * (before - 2 * at + after))
    return len(power) / (top + np.clip(vertex, -1, 1))
