"""The quick score on which a search finds its order: BIC of straight lines within domains.

A nominal variable is the contrasts of its levels, as cause and as effect. With S the scatter, a family scores
``-N / 2 (log det S[parents and child] - log det S[parents])``, less the price of its weights.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...constants import JITTER, MOST_LOGIT_LEVELS
from ...graphs import Family
from ...options import Options
from ..costs import edge_cost, levels_cost, weight_cost
from ..score import LocalScore
from .batching import of_like_width, slices
from .moments import Moments


def lines_of(moments: Moments) -> list[int]:
    """The features of one variable after another: its column, and any contrasts of its levels."""
    counts = enumerate(moments.level_counts[:-1])
    return [feature for v, count in counts for feature in (v, *moments.spline_features[v, :count])]


class SketchScore(LocalScore):
    """`scatter` is over the variables' lines, of which each has `widths`. `prices` are [child, parent]."""

    def __init__(self, scatter: np.ndarray, widths: np.ndarray, rows: float, prices: np.ndarray) -> None:
        super().__init__(len(widths))
        self.scatter, self.widths, self.rows, self.prices = scatter, widths, rows, prices
        self._starts = np.cumsum(widths) - widths
        self._features = [
            list(range(start, start + width)) for start, width in zip(self._starts, widths, strict=True)
        ]
        self._padded = np.pad(scatter, (0, 1))  # with zeros, which pad a batch

    @classmethod
    def of(cls, moments: Moments, options: Options) -> "SketchScore":
        """Its edges pay only their Occam price. Hiding the weak ones would bend the order."""
        rows, lines = moments.rows, lines_of(moments)
        inflation = rows / max(rows - len(moments.counts), 1)
        price = edge_cost(rows, moments.zero, replace(options, min_strength=0), inflation=inflation)
        weights = 1 + np.array([levels_cost(rows, int(n)) for n in moments.levels[:-1]]) / weight_cost(rows)
        prices = price + options.penalty * (np.outer(weights, weights) - 1) * weight_cost(rows)
        # The full score has no regression for so many levels, and would drop such an edge.
        prices[np.ix_(moments.levels[:-1] > MOST_LOGIT_LEVELS, ~moments.dataset.discrete)] += rows
        return cls(moments.within[np.ix_(lines, lines)], 1 + moments.level_counts[:-1], rows, prices)

    def on(self, scatter: np.ndarray) -> "SketchScore":
        return SketchScore(scatter, self.widths, self.rows, self.prices)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        scores, prices = np.empty(len(families)), self.prices
        rows = [self._of(*parents, child) for child, parents in families]
        own = np.array([len(self._features[child]) for child, _ in families])
        for batch in of_like_width(np.array([len(row) for row in rows]), 1):
            pivots = np.linalg.cholesky(self._gram(_as_array([rows[i] for i in batch]))).diagonal(0, 1, 2)
            logs = np.log(pivots[:, ::-1] / self.rows**0.5).cumsum(axis=1)
            scores[batch] = -self.rows * logs[np.arange(len(batch)), own[batch] - 1]
        return scores - [sum([prices[child, parent] for parent in parents]) for child, parents in families]

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """From partial correlations. Between two plain columns it is exact."""
        terms, own = (
            _as_array(rows) for rows in zip(*((self._of(*p), self._of(c)) for c, p in families), strict=True)
        )
        gains, whole = np.empty((len(families), self.size)), self._padded.diagonal() + JITTER * self.rows
        for batch in slices(len(families), (terms.shape[1] + own.shape[1]) * len(whole)):
            whitened = (
                np.linalg.inv(np.linalg.cholesky(self._gram(terms[batch]))) @ self._padded[terms[batch]]
            )
            left = np.maximum(whole - (whitened**2).sum(axis=1), JITTER * self.rows)  # (batch, features)
            places = np.arange(len(left))[:, None], own[batch]
            crossed = self._padded[own[batch]] - whitened.swapaxes(1, 2)[places] @ whitened
            shares = np.minimum(crossed**2 / left[:, None] / left[places][..., None], 1 - JITTER)
            gains[batch] = np.add.reduceat(np.log1p(-shares).sum(axis=1), self._starts, axis=1)
        return -self.rows / 2 * gains - self.prices[[child for child, _ in families]]

    def _of(self, *variables: int) -> list[int]:
        return [feature for variable in variables for feature in self._features[variable]]

    def _gram(self, features: np.ndarray) -> np.ndarray:
        ridge = JITTER * self.rows * np.eye(features.shape[1])
        return self._padded[features[:, :, None], features[:, None]] + ridge


def _as_array(rows: Sequence[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([[-1] * (width - len(row)) + row for row in rows], int)
