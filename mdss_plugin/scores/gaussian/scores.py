"""The scores of the linear, additive and auto models, for stage 1 and for stage 2."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...constants import CHANGE_COST, CURVE_COST, DEPARTURE_COST, MUNDLAK_COST, SCREENING_SHARE
from ...graphs import Family, Parents
from ...options import Options
from ..costs import edge_cost, free_intercepts_cost, least_gain, levels_cost, random_intercepts_cost
from ..local import LocalScore
from . import dense, sparse
from .batching import left_padded, of_like_width, slices
from .curves import Curves, choose_splines
from .moments import Moments
from .regressions import Regressions, small_sample_cost
from .screening import addition_gains
from .sketch import SketchScore
from .terms import Terms, terms_of

#: Of each spline function: twice AIC's cost, since the functions are picked from the same data.
SPLINE_COST = 2.0


class RegressionScore(LocalScore):
    """A marginal likelihood, less the cost of the parents, with the best form for each of them."""

    def __init__(self, moments: Moments, options: Options, curves: Curves | None) -> None:
        """Set the costs in nats of an edge, of each nominal variable's levels, and of m spline functions."""
        super().__init__(moments.dataset.size)
        self.moments = moments
        self.options = options
        self.penalty = options.penalty
        self.curves = curves
        self._df = moments.rows - len(moments.counts)
        # Fitted intercepts use up rows, yet a chance correlation is credited for all of them.
        self.edge_cost = edge_cost(
            moments.rows, self.size, options, inflation=moments.rows / max(self._df, 1)
        )
        self.level_costs = self.penalty * np.array(
            [levels_cost(moments.rows, int(n)) for n in moments.levels]
        )
        # Like an edge, a curve must explain enough to matter, however many rows there are.
        curve_cost = 0 if curves and curves.always else max(CURVE_COST, least_gain(moments.rows, options))
        sizes = np.arange(moments.spline_features.shape[1] + 1)
        self._spline_costs = self.penalty * np.where(sizes, curve_cost + SPLINE_COST * sizes, 0)
        self._spline_counts: dict[Family, tuple[int, ...]] = {}  # of the cached families that have a curve

    @cached_property
    def sketch(self) -> LocalScore:
        return SketchScore.of(self.moments, self.options)

    @abstractmethod
    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log likelihood (batch,) of each regression, averaged over the ways in which it may change."""

    def evaluate(self, families: list[Family]) -> np.ndarray:
        """Each (child, parents) pair's score with its best lines or splines, less edge costs and AICc's term.

        The chosen numbers of spline functions are remembered for as long as the scores are cached.
        """
        if not self._cache:
            self._spline_counts.clear()
        children, parents, sizes = self._as_arrays(families)
        scores = -self.edge_cost * sizes
        for batch in of_like_width(sizes + 1, len(self.moments.counts)):
            best, spline_counts = self._best_forms(children[batch], parents[batch, : sizes[batch].max()])
            weights = 1 + sizes[batch] + spline_counts.sum(axis=1)
            scores[batch] += best - small_sample_cost(weights, self._df)
            for position, counts in zip(batch.tolist(), spline_counts.tolist(), strict=True):
                if any(counts):
                    self._spline_counts[families[position]] = tuple(counts[: sizes[position]])
        return scores

    def work(self, families: list[Family]) -> np.ndarray:
        """Rough microseconds per (child, parents) pair: 80, plus 0.2 per entry of its scatter matrices."""
        self.many(families)
        widths = [len(self._features(family)) for family in families]
        return 80 + 0.2 * np.square(widths) * len(self.moments.counts)

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """Each variable's estimated gain (families, variables) as a parent, less part of an edge's cost."""
        self.many(families)
        gains = self.addition_gains([self._features(family) for family in families])
        return gains - SCREENING_SHARE * self.edge_cost

    def addition_gains(self, regressions: list[list[int]]) -> np.ndarray:
        """About what each variable would add to each regression, a list of its terms' and child's features.

        That is its line's gain by a score test, plus that of its contrasts or its best spline, less
        `SCREENING_SHARE` of their cost. Returns (regressions, variables).
        """
        moments = self.moments
        features = left_padded(regressions, moments.zero)
        nominal = moments.level_counts[:-1] > 0
        gains = np.empty((len(features), self.size))
        for batch in slices(len(features), features.shape[1] * self.size * len(moments.counts) // 4):
            lines, splines = addition_gains(moments, features[batch])
            contrasts = splines.max(axis=-1, initial=0) - SCREENING_SHARE * self.level_costs[:-1]
            curves = (splines - SCREENING_SHARE * self._spline_costs[1:]).max(axis=-1, initial=0)
            gains[batch] = lines + np.where(nominal, contrasts, curves if self.curves else 0)
        return gains

    def terms(self, child: int, parents: Parents) -> Terms:
        """The child's best-scoring terms (lines, splines or contrasts) of its parents, as a batch of one."""
        self(child, parents)
        counts = self._spline_counts.get((child, parents), (0,) * len(parents))
        return terms_of(self.moments, np.array([child]), np.array([parents], int), np.array([counts], int))

    def terms_in_batches(
        self, families: list[Family], with_rows: bool = False
    ) -> Iterator[tuple[np.ndarray, Terms]]:
        """Yield batches of (child, parents) pairs: their positions in `families`, and their best terms.

        `with_rows` keeps the batches small enough for their residuals to be computed too.
        """
        self.many(families)
        children, parents, sizes = self._as_arrays(families)
        counts = np.zeros_like(parents)
        for position, family in enumerate(families):
            counts[position, : sizes[position]] = self._spline_counts.get(family, 0)
        rows = len(self.moments.sample.domains) if with_rows else 0
        for alike in of_like_width(sizes + counts.sum(axis=-1) + 1, len(self.moments.counts)):
            for part in slices(len(alike), rows):
                batch = alike[part]
                width = sizes[batch].max()
                yield (
                    batch,
                    terms_of(self.moments, children[batch], parents[batch, :width], counts[batch, :width]),
                )

    def _features(self, family: Family) -> list[int]:
        """The feature indices of a scored (child, parents) pair: parents, their chosen splines, the child."""
        child, parents = family
        features = list(parents)
        for parent, count in zip(parents, self._spline_counts.get(family, ()), strict=False):
            features += self.moments.spline_features[parent, :count].tolist()
        return [*features, child]

    def _as_arrays(self, families: list[Family]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The children (families,), their parents (families, most parents) and how many those are.

        The zero feature pads the parents, and changes no score.
        """
        children = [child for child, _ in families]
        sizes = [len(parents) for _, parents in families]
        padding = (self.moments.zero,) * max(sizes, default=0)
        padded = [parents + padding[len(parents) :] for _, parents in families]
        return np.array(children, int), np.array(padded, int), np.array(sizes, int)

    def _with_departures(self, likelihood: np.ndarray, regressions: Regressions) -> np.ndarray:
        """Add, on the log scale (batch,), the best likelihood with a few domains on their own parameters."""
        if len(self.moments.counts) == 1:
            return likelihood
        departures = sparse.fit_departures(regressions, self.penalty * DEPARTURE_COST)
        return np.logaddexp(likelihood, departures.totals.max(axis=0))

    def _best_forms(self, children: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The better score (batch,) of straight lines and of proposed splines, and its spline counts.

        `parents` and the counts are (batch, parents). If curves are always used, proposed splines always win.
        """
        straight = self.moments.level_counts[parents]
        if not self.curves:
            return self._score_forms(children, parents, straight), straight
        proposed = self._proposed_splines(children, parents, self.curves.always)
        curved = (proposed != straight).any(axis=1)
        tried = np.array([~curved | (not self.curves.always), curved])  # (forms, batch)
        # Both forms go in one request, since a batch costs far more than a family.
        _, members = np.nonzero(tried)
        scores = np.full(tried.shape, -np.inf)
        scores[tried] = self._score_forms(
            children[members], parents[members], np.array([straight, proposed])[tried]
        )
        curve_wins = scores[1] > scores[0]
        return scores.max(axis=0), np.where(curve_wins[:, None], proposed, straight)

    def _proposed_splines(self, children: np.ndarray, parents: np.ndarray, always: bool) -> np.ndarray:
        """The number of spline functions (batch, parents) chosen for each parent, in cache-sized parts."""
        counts = np.zeros_like(parents)
        functions = parents.shape[1] * self.moments.spline_features.shape[1]
        if functions:
            costs = self._spline_costs[1:]
            # Few regressions pass the score test, and only those need their functions' scatter.
            for part in slices(len(children), functions**2 // 16):
                counts[part] = choose_splines(self.moments, children[part], parents[part], costs, always)
        return counts

    def _score_forms(
        self, children: np.ndarray, parents: np.ndarray, spline_counts: np.ndarray
    ) -> np.ndarray:
        """The log marginal likelihood (batch,) with so many functions per parent, less their cost in nats."""
        nominal = self.moments.level_counts[parents] > 0
        scores = -np.where(nominal, self.level_costs[parents], self._spline_costs[spline_counts]).sum(axis=1)
        widths = parents.shape[1] + spline_counts.sum(axis=1) + 1
        for batch in of_like_width(widths, len(self.moments.counts)):
            terms = terms_of(self.moments, children[batch], parents[batch], spline_counts[batch])
            regressions = terms.regressions(self.moments)
            scores[batch] += self.marginal(regressions) + regressions.offset
        return scores

    def _fit_within(self, regressions: Regressions) -> dense.Within:
        return dense.fit_within(regressions, self.penalty * CHANGE_COST, self.penalty * CHANGE_COST)


class AugmentedScore(RegressionScore):
    """Stage 1: the graph with the domain index as a root, which is folded into each local score.

    Changing intercepts are free parameters here. So shifts that move together cannot pay for an edge.
    """

    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log marginal likelihood (batch,), summed over three models of how the domains differ.

        They have one intercept; or free ones, at an F test's threshold; or a few have their own parameters.
        The first two are averaged over whether the noise and the slopes differ.
        """
        within = self._fit_within(regressions)
        shared = dense.shared_intercept(regressions, within.marginalised)
        free = dense.free_intercepts(regressions, within.marginalised)
        free -= self.penalty * free_intercepts_cost(self.moments.rows, len(self.moments.counts))
        return self._with_departures(np.logaddexp(shared, free) + within.averaging, regressions)


class WithinScore(RegressionScore):
    """Both stages, where the domains' means cannot be trusted."""

    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log likelihood (batch,) with free intercepts, averaged over whether noise and slopes differ."""
        within = self._fit_within(regressions)
        return dense.free_intercepts(regressions, within.marginalised) + within.averaging


class IndependentChangeScore(RegressionScore):
    """Stage 2: the marginal likelihood when each mechanism's changes are independent random draws."""

    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log marginal likelihood (batch,), summed over three models of how the domains differ.

        They have one intercept; or random ones; or a few have their own parameters. The first two are
        averaged over whether noise and slopes differ and, if a parent varies within a domain, also count with
        Mundlak's term (intercepts that follow the parents' means), at its cost.
        """
        within = self._fit_within(regressions)
        intercepts = dense.averaged_intercepts(regressions, within.marginalised)
        plain, mundlak = np.logaddexp(
            intercepts.shared, intercepts.random - random_intercepts_cost(self.penalty)
        )
        parents_vary = regressions.own.rank.any(axis=-1)
        mundlak = np.where(parents_vary, mundlak - self.penalty * MUNDLAK_COST, -np.inf)
        return self._with_departures(np.logaddexp(plain, mundlak) + within.averaging, regressions)
