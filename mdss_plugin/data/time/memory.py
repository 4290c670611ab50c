"""Each variable's regression on the past of all: ``x_j(t) = sum_k sum_i b_jik x_i(t - k) + innovation``."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...constants import FEW_VARIABLES, JITTER, TINY
from .constants import LEAST_PERIOD_ROWS, MOST_PAST_TERMS
from .timeline import Timeline, centred


def past_term_cost(rows: float, groups: int, terms: int) -> float:
    """BIC, raised with the number of `terms` tried, and for what centring gives to white noise.

    Centring groups of T rows makes an autocorrelation of -1/T. The price covers twice that.
    """
    return math.log(max(rows, 2)) / 2 + 2 * math.log(max(terms / FEW_VARIABLES, 1)) + 2 * groups**2 / rows


def forward_selection(
    gram: np.ndarray,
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
        `rivals`, each a window number per row, BIC prefers to none.
        """
        count, trend = len(self.rows), self.timeline.steps[self.rows] / max(self.timeline.steps.max(), 1)
        innovations = np.empty((len(self.series), count))
        for target, terms in enumerate(self._terms):
            columns = self._columns[[*terms, target]]
            fits = [(*_fit(columns), len(np.unique(self.groups)))]
            for windows in rivals if terms else ():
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


def windows_by_size(units: np.ndarray) -> list[np.ndarray]:
    """Each unit whole, in halves, in quarters and so on: a window number per row."""
    counts = np.bincount(units)
    shares = (np.arange(len(units)) - (np.cumsum(counts) - counts)[units]) / counts[units]
    most = max(int(math.log2(max(counts.mean() / (2 * LEAST_PERIOD_ROWS), 1))), 0)
    return [units * 2**power + (shares * 2**power).astype(int) for power in range(most + 1)]
