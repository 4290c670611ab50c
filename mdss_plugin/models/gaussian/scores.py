"""The scores of the linear, additive and auto models, for stage 1 and for stage 2."""

import math
from abc import abstractmethod

import numpy as np

from ...constants import CHANGE_COST, CURVE_COST, GRID_ERROR, SPLINE_COST
from ...graphs import Family, Parents
from ...options import Options
from ..costs import edge_cost, least_gain
from ..score import LocalScore
from . import mixed_model
from .moments import Moments
from .terms import Curves, Terms, choose_splines, curved_terms, straight_terms

SMALL_REQUEST = 40
ENTRIES_PER_BATCH = 60_000  # keeps the working arrays in the processor's cache


class RegressionScore(LocalScore):
    """The best way for the domain to act on a mechanism, and the best form for each parent."""

    def __init__(self, moments: Moments, options: Options, curves: Curves | None) -> None:
        super().__init__(moments.dataset.size)
        may_curve = curves.pairs if curves else None
        # Padded, since the zero feature stands in for absent parents.
        self._may_curve = np.pad(np.ones((self.size,) * 2, bool) if may_curve is None else may_curve, (0, 2))
        self.moments = moments
        self.edge_cost = edge_cost(moments.rows, self.size, options)
        self.change_cost = options.penalty * CHANGE_COST
        self.penalty = options.penalty
        self._always_curved = curves is not None and curves.always
        # Like an edge, a curve must explain enough to matter, however many rows there are.
        entry = 0 if self._always_curved else max(CURVE_COST, least_gain(moments.rows, options))
        costs = options.penalty * (entry + SPLINE_COST * np.arange(1, moments.spline_features.shape[1] + 1))
        self._spline_costs = np.concatenate([[0], costs])

    @abstractmethod
    def best_change(self, gram: np.ndarray, counts: np.ndarray, varying: int) -> np.ndarray:
        """The log likelihood less the cost of change, under the best kinds of change."""

    def evaluate(self, families: list[Family]) -> np.ndarray:
        sizes = np.array([len(parents) for _, parents in families])
        most = int(sizes.max())
        children = np.array([child for child, _ in families])
        # The zero feature as a parent changes nothing, which lets small requests share one pass.
        padded = np.array(
            [parents + (self.moments.zero,) * (most - len(parents)) for _, parents in families], int
        )
        widths = np.full_like(sizes, most) if len(families) <= SMALL_REQUEST else sizes
        scores = -self.edge_cost * sizes
        for width in set(widths.tolist()):
            rows = np.flatnonzero(widths == width)
            best, spline_counts = self._best_forms(children[rows], padded[rows, :width])
            scores[rows] += best - self._small_sample_cost(sizes[rows] + spline_counts.sum(axis=1) + 1)
        return scores

    def terms(self, child: int, parents: Parents) -> Terms:
        """The regression that this score picks for one family."""
        children, inputs = np.array([child]), np.array([parents], dtype=int)
        if self._proposed_splines(children, inputs).any():
            spline_counts = self._best_forms(children, inputs)[1]
            if spline_counts.any():
                return curved_terms(self.moments, children, inputs, spline_counts)
        return straight_terms(self.moments, children, inputs)

    def change_costs(self, weight_ratios: np.ndarray, mean_ratios: np.ndarray) -> np.ndarray:
        """The price of each entry of a `mixed_model.Fit`."""
        kinds = (weight_ratios > 0)[:, :, None].astype(int) + (mean_ratios > 0).T
        return self.change_cost * np.array([kinds, kinds + 1])

    def _small_sample_cost(self, parameters: np.ndarray) -> np.ndarray:
        """AICc's correction. Without it, a fit with nearly as many weights as rows beats any price."""
        freedom = self.moments.rows - len(self.moments.counts) - parameters - 1
        return parameters * (parameters + 1) / np.maximum(freedom, 0.01)

    def _proposed_splines(self, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
        spline_counts = np.zeros_like(parents)
        if spline_features := parents.shape[1] * self.moments.spline_features.shape[1]:
            for batch in _batches(len(children), spline_features**2 // 4):
                allowed = self._may_curve[parents[batch], children[batch, None]]
                choice = allowed, self._spline_costs[1:], self._always_curved
                spline_counts[batch] = choose_splines(self.moments, children[batch], parents[batch], *choice)
        return spline_counts

    def _best_forms(self, children: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spline_counts = self._proposed_splines(children, parents)
        if not spline_counts.any():
            return self._score(straight_terms(self.moments, children, parents)), spline_counts
        curved = spline_counts.any(axis=1)
        straight = ~curved if self._always_curved else np.ones_like(curved)
        scores = np.full(len(children), -np.inf)
        scores[straight] = self._score(straight_terms(self.moments, children[straight], parents[straight]))
        widths = spline_counts.sum(axis=1)
        by_width = np.flatnonzero(curved)[np.argsort(widths[curved], kind="stable")]
        for batch in _batches(len(by_width), int(widths.max() + parents.shape[1]) ** 2 * 4):
            rows = by_width[batch]
            terms = curved_terms(self.moments, children[rows], parents[rows], spline_counts[rows])
            rivals = self._score(terms) - self._spline_costs[spline_counts[rows]].sum(axis=1)
            spline_counts[rows[rivals <= scores[rows]]] = 0
            scores[rows] = np.maximum(scores[rows], rivals)
        return scores, spline_counts

    def _score(self, terms: Terms) -> np.ndarray:
        scores = np.empty(len(terms.children))
        for rows in _batches(len(scores), terms.features.shape[1] ** 2 * len(self.moments.counts)):
            scores[rows] = self.best_change(*terms.take(rows).statistics(self.moments), terms.varying)
        return scores


class AugmentedScore(RegressionScore):
    """Stage 1: BIC on the graph with the domain index as a root, which is folded into each local score.

    Changing intercepts are free parameters here. So shifts that move together cannot pay for an edge.
    """

    WEIGHT_RATIOS = np.array([[0.0], [0.05], [1.0]])
    MEAN_RATIOS = np.array([[0.0], [np.inf]])

    def best_change(self, gram: np.ndarray, counts: np.ndarray, varying: int) -> np.ndarray:
        scores = mixed_model.fit(gram, counts, varying, self.WEIGHT_RATIOS, self.MEAN_RATIOS).log_likelihood
        scores -= self.change_costs(self.WEIGHT_RATIOS, self.MEAN_RATIOS)
        prices = np.log1p(counts) / 2
        scores[..., 1] -= self.penalty * (prices.sum(axis=1) - prices.max(axis=1))
        return scores.max(axis=(0, 1, 3))


class IndependentChangeScore(RegressionScore):
    """Stage 2: the marginal likelihood when each mechanism's changes are independent random draws."""

    WEIGHT_RATIOS = np.array([0, 0.003, 0.03, 0.3, 3, 30])[:, None]
    MEAN_RATIOS = np.array([0, 0.01, 0.1, 1, 10, 100, 1e3, 1e4, 1e6, 1e8])[:, None]

    def best_change(self, gram: np.ndarray, counts: np.ndarray, varying: int) -> np.ndarray:
        return self.refine(gram, counts, varying, self.WEIGHT_RATIOS, self.MEAN_RATIOS)[0].max(axis=0)

    def refine(
        self, gram: np.ndarray, counts: np.ndarray, varying: int, weights: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Search a grid of ratios, then ever finer ones around its best point.

        Returns the scores with shared and with changing noise, and the best weight and mean ratios.
        """
        batch = np.arange(len(counts))
        step = math.log(10)
        while True:
            scores = mixed_model.fit(gram, counts, varying, weights, means).log_likelihood
            scores -= self.change_costs(weights, means)
            grid = scores.max(axis=0).swapaxes(0, 1).reshape(len(batch), -1)
            row, column = np.divmod(grid.argmax(axis=1), len(means))
            weights = np.broadcast_to(weights, (len(weights), len(batch)))[row, batch]
            means = np.broadcast_to(means, (len(means), len(batch)))[column, batch]
            # Missing the best log ratio by half a step costs about domains * step^2 / 16.
            if counts.shape[1] * step**2 / 16 < GRID_ERROR or not (weights.any() or means.any()):
                return scores.max(axis=(1, 3)), weights, means
            step /= 3
            factors = np.exp([-step, 0.0, step])[:, None]
            weights = weights * (factors if weights.any() else np.ones((1, 1)))
            means = means * factors


def _batches(count: int, entries_each: int) -> list[slice]:
    size = max(ENTRIES_PER_BATCH // max(entries_each, 1), 1)
    return [slice(start, start + size) for start in range(0, count, size)]
