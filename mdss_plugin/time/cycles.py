"""Find cycles, such as those of the day or the year, as sharp peaks of a variable's periodogram."""

import math

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from ..constants import TINY
from ..groups import centred
from .constants import LEAST_CYCLES
from .timeline import Timeline

#: Of a cycle, beside the log of the number of frequencies tried. It is high since the background is a guess.
CYCLE_COST = 12.0
#: Two cycles, such as the day and the week, with three harmonics each.
MOST_WAVES = 6

NEIGHBOURS = 51  # frequencies whose median is the background
PADDING = 8


def find_cycles(series: np.ndarray, timeline: Timeline) -> list[float]:
    """The lengths of the waves, in steps, the clearest first."""
    rows, places = timeline.has_past(1), np.rint(timeline.steps).astype(np.int64)
    if not len(series) or not len(rows) or not 2 * NEIGHBOURS <= places.max() <= PADDING * len(places):
        return []
    lengths: list[float] = []
    while len(lengths) < MOST_WAVES:
        left = without_waves(series, lengths, timeline)
        # Differences level the steep spectrum of a slow series, whose low end would pass for a peak.
        steps = centred(left[:, rows] - left[:, rows - 1], timeline.units[rows])
        on_grid = np.array([np.bincount(places[rows], row) for row in steps])
        power = abs(fft.rfft(on_grid)) ** 2
        background = np.array([median_filter(row, NEIGHBOURS) for row in power]) / math.log(2)
        ratios = (power / (background + 1e-9 * len(rows)))[:, LEAST_CYCLES:]
        if ratios.max() < math.log(ratios.size) + CYCLE_COST:
            break
        variable, peak = np.unravel_index(ratios.argmax(), ratios.shape)
        length = _refined(on_grid[variable], int(peak) + LEAST_CYCLES)
        if any(abs(1 / length - 1 / other) * on_grid.shape[1] < 1 for other in lengths):
            break
        lengths.append(length)
    return lengths


def waves(lengths: list[float], timeline: Timeline) -> np.ndarray:
    """A sine and a cosine for each length: (2 x lengths, rows)."""
    angles = 2 * np.pi * timeline.steps / np.reshape(lengths, (-1, 1))
    return np.stack([np.sin(angles), np.cos(angles)], axis=1).reshape(-1, len(timeline.steps))


def without_waves(series: np.ndarray, lengths: list[float], timeline: Timeline) -> np.ndarray:
    if not lengths:
        return series
    basis = centred(waves(lengths, timeline), timeline.units)
    return series - np.linalg.lstsq(basis @ basis.T, basis @ series.T, rcond=1e-6)[0].T @ basis


def _refined(values: np.ndarray, peak: int) -> float:
    """The wave's length, from a parabola through the top of a finer periodogram."""
    fine = abs(fft.fft(values, PADDING * len(values))) ** 2
    top = PADDING * (peak - 1) + int(fine[PADDING * (peak - 1) : PADDING * (peak + 1)].argmax())
    before, at, after = np.log(fine[top - 1 : top + 2] + TINY)
    return PADDING * len(values) / (top + np.clip((before - after) / (2 * (before - 2 * at + after)), -1, 1))
