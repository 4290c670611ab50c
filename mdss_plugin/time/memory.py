"""Each variable's regression on the past of all: ``x_j(t) = sum_k sum_i b_jik x_i(t - k) + innovation``."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..constants import JITTER
from ..groups import centred
from ..regression import least_squares
from .constants import LEAST_PERIOD_ROWS
from .stepwise import forward_selection, past_term_cost
from .timeline import Timeline


class _Fit(NamedTuple):
    bic: float
    weights: np.ndarray


@dataclass(frozen=True)
class Autoregression:
    """A sparse vector autoregression of order `depth`, with an intercept for each of `groups`."""

    series: np.ndarray  # (variables, all rows)
    timeline: Timeline
    groups: np.ndarray  # (all rows,): rising codes from 0
    depth: int

    @cached_property
    def rows(self) -> np.ndarray:
        """The rows that are fitted: those with `depth` steps before them."""
        return self.timeline.has_past(self.depth)

    @cached_property
    def _columns(self) -> np.ndarray:
        """(columns, `rows`), centred within groups. Variable i at lag k is column ``k * variables + i``."""
        lagged = [self.series[:, self.rows - lag] for lag in range(self.depth + 1)]
        return centred(np.vstack(lagged), self.groups[self.rows])

    @cached_property
    def _terms(self) -> list[list[int]]:
        """For each variable, the lagged predictors that forward selection takes, as positions in `_columns`.

        `series` is (variables, all rows). `_columns` is (columns, fitted rows), centred within groups, with
        variable i at lag k in position ``k * variables + i``. So the first are the present values, which are
        the targets. A predictor enters if it gains more log likelihood than `past_term_cost`.
        """
        size = len(self.series)
        gram = self._columns @ self._columns.T
        cost = past_term_cost(len(self.rows), self._group_count, len(gram))
        is_lagged = np.arange(len(gram)) >= size
        return [forward_selection(gram, target, is_lagged, len(self.rows), cost) for target in range(size)]

    @property
    def _group_count(self) -> int:
        return int(self.groups[-1]) + 1

    @property
    def needed_depth(self) -> int:
        """The longest lag that any variable takes."""
        return max((term // len(self.series) for terms in self._terms for term in terms), default=0)

    def innovations(self, keep_shifts: bool = False) -> np.ndarray:
        """(variables, `rows`): each variable less what its chosen lags predict, by least squares.

        A drift or a step would pass for memory, and so vanish from the innovations. With `keep_shifts` the
        weights are also fitted beside a trend and an intercept per window, for several sets of windows, and
        those with the lowest BIC are used. The trend and the windows' intercepts are not subtracted.
        """
        halvings = _halving_windows(self.timeline.units) if keep_shifts else []
        innovations = self._columns[: len(self.series)].copy()
        for target, terms in enumerate(self._terms):
            if not terms:
                continue
            columns = self._columns[[*terms, target]]
            fits = [_fit(columns, self._group_count)]
            if keep_shifts:
                at_steps = _windows_between_steps(self.series[target], self.groups, self.depth)
                fits += [self._fit_in_windows(columns, windows) for windows in halvings + at_steps]
            best = min(fits, key=lambda fit: fit.bic)
            innovations[target] -= best.weights @ columns[:-1]
        return innovations

    def _fit_in_windows(self, columns: np.ndarray, windows: np.ndarray) -> _Fit:
        """Regress the last of `columns` on the rest, a linear trend and an intercept per window.

        `columns` is (q, fitted rows), and `windows` (all rows,) has codes from 0. `self.rows` are the
        positions of the fitted rows. Returns the BIC, and the coefficients (q - 1,) without the trend's.
        """
        steps = self.timeline.steps  # (all rows,): the time since the start
        trend = steps[self.rows] / max(steps.max(), 1)
        within = centred(np.vstack([trend, columns]), windows[self.rows])
        intercepts = windows.max() + 1
        fit = _fit(within, intercepts + 2)  # one for the trend, and one for having chosen the windows
        return _Fit(fit.bic, fit.weights[1:])  # the trend was the first regressor


def _fit(columns: np.ndarray, parameters: int) -> _Fit:
    """The BIC and the coefficients (q - 1,) of least squares of the last of `columns` (q, rows) on the rest.

    The columns must be centred, and get a tiny ridge. The BIC is
    ``rows log(residual sum of squares) + parameters log(rows)``, where `parameters` counts what was fitted
    beforehand, such as intercepts. It leaves out constants and the q - 1 coefficients, so fits compare
    only if `parameters` counts each regressor that one has and another lacks.
    """
    size, rows = columns.shape
    gram = columns @ columns.T + JITTER * rows * np.eye(size)
    fit = least_squares(gram[..., None])  # a batch of one, on the last axis, which index 0 selects
    return _Fit(rows * math.log(fit.squares[0]) + parameters * math.log(rows), fit.coefficients[:, 0])


def _halving_windows(units: np.ndarray) -> list[np.ndarray]:
    """Partitions of each unit's rows into 1, 2, 4, ... equal windows, each as a window code per row (rows,).

    `units` (rows,) are sorted codes from 0. Halving stops before the mean window would have under
    ``2 LEAST_PERIOD_ROWS`` rows. The first partition, the units themselves, is always given.
    """
    counts = np.bincount(units)
    starts = np.cumsum(counts) - counts
    progress = (np.arange(len(units)) - starts[units]) / counts[units]  # from 0 to 1 in each unit
    halvings = int(math.log2(max(counts.mean() / (2 * LEAST_PERIOD_ROWS), 1)))
    return [units * 2**power + (progress * 2**power).astype(int) for power in range(halvings + 1)]


def _windows_between_steps(values: np.ndarray, groups: np.ndarray, depth: int) -> list[np.ndarray]:
    """Partitions of `groups` (rows,) at the 1, 2, 4, ... largest level shifts in `values`, as a code per row.

    A new window also starts at each of the `depth` rows after a step. So a row whose lags cross the step is
    alone in its window, and has no say in the weights.

    `values` is (rows,), and `groups` are rising codes. There is at most one shift for every
    `LEAST_PERIOD_ROWS` rows at which `values` changes; without any, the list is empty. `depth` must be under
    `LEAST_PERIOD_ROWS`, the margin between a shift and the end of the series.
    """
    rows = len(values)
    steps = _interior_shifts_by_size(values, groups)  # row positions, the largest shift first
    # A switch that moves only in steps has a memory, and no breaks. So most moves must lie within windows.
    most = min(len(steps), int(np.count_nonzero(np.diff(values))) // LEAST_PERIOD_ROWS)
    partitions = []
    for power in range(most.bit_length()):
        starts = np.zeros(rows, bool)
        starts[steps[: 2**power, None] + np.arange(depth + 1)] = True
        partitions.append(groups + starts.cumsum())
    return partitions


def _interior_shifts_by_size(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The rows at which the local mean of `values` (rows,) steps within one of `groups`, the largest first.

    The step at row t is the absolute difference between the sums of the `LEAST_PERIOD_ROWS` rows from t on
    and of as many before t. Only its local maxima count.

    A maximum must be positive, and the largest within ``LEAST_PERIOD_ROWS - 1`` rows. `groups` (rows,) are
    sorted codes, and both windows must lie in one group.
    """
    reach = LEAST_PERIOD_ROWS
    sums = np.append(0, values.cumsum())
    rows = np.arange(reach, len(values) - reach + 1)
    rows = rows[groups[rows - reach] == groups[rows + reach - 1]]
    sizes = np.zeros(len(values))
    sizes[rows] = abs(sums[rows + reach] - 2 * sums[rows] + sums[rows - reach])
    peaks = np.flatnonzero((sizes == maximum_filter1d(sizes, 2 * reach - 1)) & (sizes > 0))
    return peaks[np.argsort(-sizes[peaks])]
