"""Each variable's regression on the past of all: ``x_j(t) = sum_k sum_i b_jik x_i(t - k) + innovation``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..constants import FEW_VARIABLES, JITTER, TINY
from ..groups import centred
from .constants import LEAST_PERIOD_ROWS
from .timeline import Timeline

#: Terms from the past in one variable's regression. More would be a dense graph, at a cubic cost.
MOST_PAST_TERMS = 12


class Scatter(Protocol):
    """A matrix, or what computes its rows."""

    def __len__(self) -> int: ...
    def __getitem__(self, place: int, /) -> np.ndarray: ...
    def diagonal(self) -> np.ndarray: ...


def past_term_cost(rows: float, groups: int, terms: int) -> float:
    """BIC, raised with the number of `terms` tried, and for what centring gives to white noise.

    Centring groups of T rows makes an autocorrelation of -1/T. The price covers twice that.
    """
    return math.log(max(rows, 2)) / 2 + 2 * math.log(max(terms / FEW_VARIABLES, 1)) + 2 * groups**2 / rows


def forward_selection(
    gram: Scatter,
    target: int,
    candidates: np.ndarray,
    rows: float,
    price: float,
    given: Sequence[int] = (),
) -> list[int]:
    """Add the marked `candidates` one by one to a regression on `given`, while the best gains `price`."""
    left, cross = gram.diagonal() + JITTER * rows, gram[target].copy()  # scatter given the chosen ones
    chosen: list[int] = []
    directions = np.empty((0, len(gram)))
    while (held := len(chosen) < len(given)) or len(chosen) < min(len(given) + MOST_PAST_TERMS, rows / 4):
        shares = candidates * cross**2 / (left * left[target])
        shares[chosen] = 0
        best = given[len(chosen)] if held else int(shares.argmax())
        if not held and -(rows - len(chosen)) / 2 * math.log(max(1 - shares[best], JITTER)) <= price:
            break
        direction = (gram[best] - directions[:, best] @ directions) / math.sqrt(left[best])
        left, cross = np.maximum(left - direction**2, JITTER * rows), cross - direction[target] * direction
        chosen, directions = [*chosen, best], np.vstack([directions, direction])
    return chosen[len(given) :]


@dataclass(frozen=True)
class Autoregression:
    """On the rows that have `depth` steps before them, with an intercept for each of `groups`."""

    series: np.ndarray  # (variables, all rows)
    timeline: Timeline
    groups: np.ndarray  # (all rows,)
    depth: int

    @cached_property
    def rows(self) -> np.ndarray:
        return self.timeline.has_past(self.depth)

    @cached_property
    def _columns(self) -> np.ndarray:
        """Variable i at lag k is in row ``k * variables + i``."""
        lagged = [self.series[:, self.rows - lag] for lag in range(self.depth + 1)]
        return centred(np.vstack(lagged), self.groups[self.rows])

    @cached_property
    def _terms(self) -> list[list[int]]:
        gram, size = self._columns @ self._columns.T, len(self.series)
        price = past_term_cost(len(self.rows), len(np.unique(self.groups)), len(gram))
        past = np.arange(len(gram)) >= size
        return [forward_selection(gram, target, past, len(self.rows), price) for target in range(size)]

    @property
    def needed_depth(self) -> int:
        return max((term // len(self.series) for terms in self._terms for term in terms), default=0)

    def innovations(self, rivals: list[np.ndarray]) -> np.ndarray:
        """(variables, `rows`). A drift that the past would otherwise take for memory is left in them.

        For that the weights are fitted with a trend and an intercept per window, under whichever of the
        `rivals`, each a window number per row, BIC prefers to none. With any, the variable's own largest
        steps are tried as bounds too, since one of them would make it look like a random walk.
        """
        count, trend = len(self.rows), self.timeline.steps[self.rows] / max(self.timeline.steps.max(), 1)
        innovations = np.empty((len(self.series), count))
        for target, terms in enumerate(self._terms):
            columns = self._columns[[*terms, target]]
            fits = [(*_fit(columns), len(np.unique(self.groups)))]
            steps = _between_steps(self.series[target], self.groups, self.depth) if terms and rivals else []
            for windows in rivals + steps if terms else ():
                fit = _fit(centred(np.vstack([trend, columns]), windows[self.rows]))
                fits.append((fit[0][1:], fit[1], windows.max() + 3))
            weights = min(fits, key=lambda fit: count * math.log(fit[1]) + fit[2] * math.log(count))[0]
            innovations[target] = columns[-1] - weights @ columns[:-1]
        return innovations


def _fit(columns: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the residual sum of squares of the last column on the others."""
    gram = columns @ columns.T + JITTER * columns.shape[1] * np.eye(len(columns))
    weights = np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])
    return weights, max(gram[-1, -1] - weights @ gram[:-1, -1], TINY)


def _between_steps(values: np.ndarray, groups: np.ndarray, depth: int) -> list[np.ndarray]:
    """Windows that end at the 1, 2, 4, ... largest steps in the local mean.

    Each row whose past crosses a step is a window of its own, and so has no say in the weights.
    """
    sums, reach = np.append(0, values.cumsum()), LEAST_PERIOD_ROWS
    sizes = np.pad(abs(sums[2 * reach :] - 2 * sums[reach:-reach] + sums[: -2 * reach]), (reach, reach - 1))
    if len(sizes) != len(values):
        return []
    sizes[np.roll(groups, reach) != np.roll(groups, 1 - reach)] = 0
    peaks = np.flatnonzero((sizes == maximum_filter1d(sizes, 2 * reach - 1)) & (sizes > 0))
    ranks = np.full(len(values), len(values))
    ranks[peaks[np.argsort(-sizes[peaks])]] = np.arange(len(peaks))
    # A switch that only ever moves in steps has a memory, and no breaks.
    most = min(len(peaks), int(np.count_nonzero(np.diff(values))) // reach)
    ranks = np.min([np.roll(ranks, lag) for lag in range(depth + 1)], axis=0)
    return [groups + (ranks < 2**power).cumsum() for power in range(most.bit_length())]


def windows_by_size(units: np.ndarray) -> list[np.ndarray]:
    """Each unit whole, in halves, in quarters and so on: a window number per row."""
    counts = np.bincount(units)
    shares = (np.arange(len(units)) - (np.cumsum(counts) - counts)[units]) / counts[units]
    most = max(int(math.log2(max(counts.mean() / (2 * LEAST_PERIOD_ROWS), 1))), 0)
    return [units * 2**power + (shares * 2**power).astype(int) for power in range(most + 1)]
