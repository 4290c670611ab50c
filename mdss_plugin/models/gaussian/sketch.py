"""The quick score on which a search finds its order: BIC of straight lines within domains.

A nominal variable is the contrasts of its levels, as cause and as effect. With S the scatter, a family scores
``-N / 2 (log det S[parents and child] - log det S[parents])``, less the price of its weights.
"""

from collections.abc import Sequence

import numpy as np

from ...constants import JITTER, MOST_LOGIT_LEVELS
from ...graphs import Family
from ..costs import weight_cost
from ..score import LocalScore
from .batching import of_like_width, slices
from .moments import Moments


class SketchScore(LocalScore):
    def __init__(self, moments: Moments, edge_cost: float, level_costs: np.ndarray) -> None:
        super().__init__(moments.zero)
        widths = 1 + moments.level_counts[:-1]
        features = [
            f for v, width in enumerate(widths) for f in (v, *moments.spline_features[v, : width - 1])
        ]
        self._starts, self._rows = np.cumsum(widths) - widths, moments.rows
        self._features = [
            list(range(start, start + width)) for start, width in zip(self._starts, widths, strict=True)
        ]
        # The last row and column are zeros, which pad a batch.
        self._scatter = np.pad(moments.within[np.ix_(features, features)], (0, 1))
        weights = 1 + level_costs[:-1] / weight_cost(moments.rows)
        self._prices = edge_cost + (np.outer(weights, weights) - 1) * weight_cost(moments.rows)
        # The full score has no regression for so many levels, and would drop such an edge.
        self._prices[np.ix_(moments.levels[:-1] > MOST_LOGIT_LEVELS, ~moments.dataset.discrete)] += (
            moments.rows
        )

    def evaluate(self, families: list[Family]) -> np.ndarray:
        scores, prices = np.empty(len(families)), self._prices
        rows = [self._of(*parents, child) for child, parents in families]
        own = np.array([len(self._features[child]) for child, _ in families])
        for batch in of_like_width(np.array([len(row) for row in rows]), 1):
            pivots = np.linalg.cholesky(self._gram(_padded([rows[i] for i in batch]))).diagonal(0, 1, 2)
            logs = np.log(pivots[:, ::-1] / self._rows**0.5).cumsum(axis=1)
            scores[batch] = -self._rows * logs[np.arange(len(batch)), own[batch] - 1]
        return scores - [sum([prices[child, parent] for parent in parents]) for child, parents in families]

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """From partial correlations. Between two plain columns it is exact."""
        terms, own = (
            _padded(rows) for rows in zip(*((self._of(*p), self._of(c)) for c, p in families), strict=True)
        )
        gains, whole = np.empty((len(families), self.size)), self._scatter.diagonal() + JITTER * self._rows
        for batch in slices(len(families), (terms.shape[1] + own.shape[1]) * len(whole)):
            whitened = (
                np.linalg.inv(np.linalg.cholesky(self._gram(terms[batch]))) @ self._scatter[terms[batch]]
            )
            left = np.maximum(whole - (whitened**2).sum(axis=1), JITTER * self._rows)  # (batch, features)
            places = np.arange(len(left))[:, None], own[batch]
            crossed = self._scatter[own[batch]] - whitened.swapaxes(1, 2)[places] @ whitened
            shares = np.minimum(crossed**2 / left[:, None] / left[places][..., None], 1 - JITTER)
            gains[batch] = np.add.reduceat(np.log1p(-shares).sum(axis=1), self._starts, axis=1)
        return -self._rows / 2 * gains - self._prices[[child for child, _ in families]]

    def _of(self, *variables: int) -> list[int]:
        return [feature for variable in variables for feature in self._features[variable]]

    def _gram(self, features: np.ndarray) -> np.ndarray:
        ridge = JITTER * self._rows * np.eye(features.shape[1])
        return self._scatter[features[:, :, None], features[:, None]] + ridge


def _padded(rows: Sequence[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([[-1] * (width - len(row)) + row for row in rows], int)
