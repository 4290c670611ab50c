"""The quick score on which a search finds its order: BIC of straight lines within domains.

A nominal variable is the contrasts of its levels, as cause and as effect. With S the scatter, a family scores
``-N / 2 (log det S[parents and child] - log det S[parents])``, less the price of its weights. Where it pays,
each large domain has its own S and N instead. The axes are g: all rows and then each such group, b: families,
and f: features.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...constants import JITTER, MOST_LOGIT_LEVELS, NOISE_SHRINKAGE_ROWS
from ...graphs import Family
from ...options import Options
from ..costs import edge_cost, levels_cost, weight_cost
from ..local import LocalScore
from .batching import of_like_width, slices
from .moments import Moments
from .regressions import small_sample_cost

#: The sketch may give so many domains lines of their own, if each has so many rows. The rest count as one
#: more. More would cost time, and fewer rows could not pay for a weight.
MOST_SKETCHED_DOMAINS, LEAST_SKETCHED_ROWS = 12, 30


def lines_of(moments: Moments) -> list[int]:
    """The features of one variable after another: its column, and any contrasts of its levels."""
    counts = enumerate(moments.level_counts[:-1])
    return [feature for v, count in counts for feature in (v, *moments.spline_features[v, :count])]


class SketchScore(LocalScore):
    """`scatters` (g, f, f) are over the variables' lines, `widths` each. `prices` are [child, parent]."""

    def __init__(
        self, scatters: np.ndarray, counts: np.ndarray, widths: np.ndarray, prices: np.ndarray
    ) -> None:
        super().__init__(len(widths))
        self.scatter, self.rows, self.widths, self.prices = scatters[0], float(counts[0]), widths, prices
        self._starts, self._counts = np.cumsum(widths) - widths, counts
        self._features = [
            list(range(start, start + width)) for start, width in zip(self._starts, widths, strict=True)
        ]
        # The last row and column are zeros, which pad a batch.
        self._padded = np.pad(scatters / counts[:, None, None], ((0, 0), (0, 1), (0, 1)))
        # The price of one weight in every group.
        self._own_price = max(np.log(counts[1:]).sum() - np.log(counts[0]), 0) / 2

    @classmethod
    def of(cls, moments: Moments, options: Options) -> "SketchScore":
        """Its edges pay only their Occam price. Hiding the weak ones would bend the order."""
        rows, lines, counts = moments.rows, lines_of(moments), moments.counts
        price = edge_cost(
            rows, moments.zero, replace(options, min_strength=0), inflation=rows / max(rows - len(counts), 1)
        )
        weights = 1 + np.array([levels_cost(rows, int(n)) for n in moments.levels[:-1]]) / weight_cost(rows)
        prices = price + options.penalty * (np.outer(weights, weights) - 1) * weight_cost(rows)
        # The full score has no regression for so many levels, and would drop such an edge.
        prices[np.ix_(moments.levels[:-1] > MOST_LOGIT_LEVELS, ~moments.dataset.discrete)] += rows
        large = np.argsort(-counts, kind="stable")[:MOST_SKETCHED_DOMAINS]
        large = large[counts[large] >= LEAST_SKETCHED_ROWS]
        groups = np.vstack(
            [np.arange(len(counts)) == large[:, None], ~np.isin(np.arange(len(counts)), large)]
        )
        groups = groups[groups @ counts >= LEAST_SKETCHED_ROWS] * 1.0
        # Each borrows a few rows, so that a column that is constant there gains nothing by it.
        groups = (groups + (1 - groups.sum(axis=0)) / max(len(groups), 1) + NOISE_SHRINKAGE_ROWS / rows)[
            : len(groups) * (len(groups) > 1)
        ]
        groups = np.vstack([np.ones(len(counts)), groups / (1 + len(groups) * NOISE_SHRINKAGE_ROWS / rows)])
        scatters = np.moveaxis(moments.scatter[np.ix_(lines, lines)] @ groups.T, -1, 0)
        return cls(scatters, groups @ counts, 1 + moments.level_counts[:-1], prices)

    def on(self, scatter: np.ndarray) -> "SketchScore":
        """With all rows as one group."""
        return SketchScore(scatter[None], self._counts[:1], self.widths, self.prices)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        return self._ways(families).max(axis=0) - [
            sum([self.prices[child, parent] for parent in parents]) for child, parents in families
        ]

    def _ways(self, families: list[Family]) -> np.ndarray:
        """(1 or 2, b): with one line for all rows, and with one for each group."""
        fits, rows = (
            np.empty((len(self._counts), len(families))),
            [self._of(*parents, child) for child, parents in families],
        )
        own, lengths = self.widths[[child for child, _ in families]], np.array([len(row) for row in rows])
        for batch in of_like_width(lengths, len(fits)):
            pivots = np.linalg.cholesky(self._gram(_as_array([rows[i] for i in batch]))).diagonal(0, -2, -1)
            fits[:, batch] = -np.log(pivots[..., ::-1]).cumsum(axis=-1)[
                :, np.arange(len(batch)), own[batch] - 1
            ]
        fits *= self._counts[:, None]
        fits[1:] -= own * small_sample_cost(lengths, self._counts[1:, None])
        return self._summed(fits, own * (lengths - own + 1))

    def _summed(self, fits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.array([fits[0], fits[1:].sum(axis=0) - self._own_price * weights])[: len(fits)]

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """From partial correlations. Between two plain columns, and in one group, it is exact."""
        fits, padded = np.empty((len(self._counts), len(families), self.size)), self._padded
        given, whole = self._given(families), padded.diagonal(0, 1, 2)[:, None]
        for batch in slices(len(families), sum(part.shape[1] for part in given) * whole.size):
            terms, own = (part[batch] for part in given)
            logs = self._log_unexplained(terms, own, padded[:, np.hstack([terms, own])], whole)
            fits[:, batch] = np.add.reduceat(logs, self._starts, axis=-1)
        return self._priced(fits, families, np.arange(self.size))

    def expected_among(self, families: list[Family], others: list[list[int]]) -> list[np.ndarray] | None:
        """In a large graph the candidates are few, and all the rest would be waste."""
        if 4 * sum(map(len, others)) >= self.size * len(others):  # whole rows are then quicker, and cached
            return super().expected_among(families, others)
        found, padded = [np.empty(0)] * len(families), self._padded
        lines = [self._of(*some) for some in others]
        for batch in of_like_width(np.array([len(some) for some in lines]), 1):
            some = [families[i] for i in batch]
            (terms, own), added = self._given(some), _as_array([[-1, *lines[i]] for i in batch])
            crossed = padded[:, np.hstack([terms, own])[:, :, None], added[:, None]]
            sums = self._log_unexplained(terms, own, crossed, padded[:, added, added]).cumsum(axis=-1)
            variables = _as_array([[-1, *others[i]] for i in batch])
            widths = self.widths[variables] * (variables >= 0)
            ends = widths.cumsum(axis=1) - widths.sum(axis=1, keepdims=True) - 1
            fits = np.diff(sums[:, np.arange(len(batch))[:, None], ends])
            for i, gains in zip(batch, self._priced(fits, some, variables[:, 1:]), strict=True):
                found[i] = gains[len(gains) - len(others[i]) :]
        return found

    def _given(self, families: list[Family]) -> tuple[np.ndarray, np.ndarray]:
        """The features of the parents, and those of the children."""
        return _as_array([self._of(*p) for _, p in families]), _as_array([self._of(c) for c, _ in families])

    def _log_unexplained(
        self, terms: np.ndarray, own: np.ndarray, crossed: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """(g, b, f): ``log(1 - r^2)`` of each further feature, given `terms`, summed over the child's `own`.

        `crossed` (g, b, terms and own, f) and `variances` (g, b, f) are the further features' moments.
        """
        count, gram = terms.shape[1], self._gram(np.hstack([terms, own]))
        whitening = np.linalg.inv(np.linalg.cholesky(gram[..., :count, :count]))
        further, child = whitening @ crossed[:, :, :count], whitening @ gram[..., :count, count:]
        left, own_left = (
            np.maximum(whole - np.einsum("gbtf,gbtf->gbf", part, part), JITTER)
            for whole, part in ((variances + JITTER, further), (gram.diagonal(0, 2, 3)[..., count:], child))
        )
        partial = crossed[:, :, count:] - child.swapaxes(2, 3) @ further
        return np.log1p(-np.minimum(partial**2 / left[:, :, None] / own_left[..., None], 1 - JITTER)).sum(
            axis=2
        )

    def _priced(self, logs: np.ndarray, families: list[Family], added: np.ndarray) -> np.ndarray:
        """The gains from the `added` variables, given their `_log_unexplained`."""
        children, ways = np.array([[child] for child, _ in families]), self._ways(families)
        gains = self._summed(
            -self._counts[:, None, None] / 2 * logs, self.widths[children] * self.widths[added]
        )
        return (gains + (ways - ways.max(axis=0))[..., None]).max(axis=0) - self.prices[children, added]

    def _of(self, *variables: int) -> list[int]:
        return [feature for variable in variables for feature in self._features[variable]]

    def _gram(self, features: np.ndarray) -> np.ndarray:
        return self._padded[:, features[:, :, None], features[:, None]] + JITTER * np.eye(features.shape[1])


def _as_array(rows: Sequence[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([[-1] * (width - len(row)) + row for row in rows], int)
