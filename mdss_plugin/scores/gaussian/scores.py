"""The scores of the linear, additive and auto models, for stage 1 and for stage 2."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...constants import CHANGE_COST, CURVE_COST, DEPARTURE_COST, IMPOSSIBLE, MUNDLAK_COST, SCREENING_SHARE
from ...graphs import Family, Parents
from ...options import Options
from ...regression import log_sum_exp
from ..costs import edge_cost, free_intercepts_cost, least_gain, levels_cost, mean_price
from ..local import LocalScore
from . import dense, sparse
from .batching import of_like_width, slices
from .curves import choose_splines
from .moments import Moments
from .regressions import Regressions, small_sample_cost
from .screening import addition_gains
from .sketch import SketchScore
from .terms import Curves, Terms, terms_of

#: Of each spline function: twice AIC's price, since the functions are picked from the same data.
SPLINE_COST = 2.0


class RegressionScore(LocalScore):
    """A likelihood, less the price of the parents, with the best form for each of them."""

    def __init__(self, moments: Moments, options: Options, curves: Curves | None) -> None:
        super().__init__(moments.dataset.size)
        self.moments = moments
        self._df = moments.rows - len(moments.counts)
        # Fitted intercepts use up rows, yet a chance correlation is credited for all of them.
        self.options = options
        self.edge_cost = edge_cost(
            moments.rows, self.size, options, inflation=moments.rows / max(self._df, 1)
        )
        self.penalty, self._options = options.penalty, options
        self.curves = curves
        self.level_costs = options.penalty * np.array(
            [levels_cost(moments.rows, int(n)) for n in moments.levels]
        )
        # Like an edge, a curve must explain enough to matter, however many rows there are.
        entry = 0 if curves and curves.always else max(CURVE_COST, least_gain(moments.rows, options))
        costs = options.penalty * (entry + SPLINE_COST * np.arange(1, moments.spline_features.shape[1] + 1))
        self._spline_costs = np.concatenate([[0], costs])
        self._spline_counts: dict[Family, tuple[int, ...]] = {}  # of the cached families that have a curve

    @cached_property
    def sketch(self) -> LocalScore:
        return SketchScore.of(self.moments, self._options)

    @abstractmethod
    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log likelihood of each regression, averaged over the ways in which it may change."""

    def evaluate(self, families: list[Family]) -> np.ndarray:
        if not self._cache:
            self._spline_counts.clear()
        children, padded, sizes = self._as_arrays(families)
        scores = -self.edge_cost * sizes
        for rows in of_like_width(sizes + 1, len(self.moments.counts)):
            best, spline_counts = self._best_forms(children[rows], padded[rows, : sizes[rows[0]]])
            for row, counts in zip(
                rows[(curved := spline_counts.any(axis=1))], spline_counts[curved], strict=True
            ):
                self._spline_counts[families[row]] = tuple(counts[: sizes[row]].tolist())
            scores[rows] += best - small_sample_cost(sizes[rows] + spline_counts.sum(axis=1) + 1, self._df)
        return scores

    def work(self, families: list[Family]) -> np.ndarray:
        self.many(families)
        widths = [len(family[1]) + sum(self._spline_counts.get(family, ())) + 1 for family in families]
        return 80 + 0.2 * np.square(widths) * len(self.moments.counts)

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        self.many(families)
        moments, rows = self.moments, []
        for child, parents in families:
            counts = zip(parents, self._spline_counts.get((child, parents), ()), strict=False)
            rows.append(
                [*parents, *(f for parent, count in counts for f in moments.spline_features[parent, :count])]
            )
        rows = [[*row, child] for row, (child, _) in zip(rows, families, strict=True)]
        return self.addition_gains(rows) - SCREENING_SHARE * self.edge_cost

    def addition_gains(self, regressions: list[list[int]]) -> np.ndarray:
        """What each variable promises to each regression, given as the features of its terms and child."""
        moments, width = self.moments, max(map(len, regressions))
        features = np.array([[moments.zero] * (width - len(row)) + row for row in regressions])
        gains, levels = np.empty((len(features), self.size)), moments.level_counts[:-1]
        for batch in slices(len(features), width * self.size * len(moments.counts) // 4):
            lines, sums = addition_gains(moments, features[batch])
            curves = (sums - SCREENING_SHARE * self._spline_costs[1:]).max(axis=-1, initial=0)
            curves *= self.curves is not None
            contrasts = sums.max(axis=-1, initial=0) - SCREENING_SHARE * self.level_costs[:-1]
            gains[batch] = lines + np.where(levels, contrasts, curves)
        return gains

    def terms(self, child: int, parents: Parents) -> Terms:
        """The regression that this score picks for one family."""
        self(child, parents)
        counts = self._spline_counts.get((child, parents), (0,) * len(parents))
        return terms_of(self.moments, np.array([child]), np.array([parents], int), np.array([counts], int))

    def terms_in_batches(
        self, families: list[Family], with_rows: bool = False
    ) -> Iterator[tuple[np.ndarray, Terms]]:
        """`terms` for many families: their positions in the list, and their padded regressions."""
        self.many(families)
        children, parents, sizes = self._as_arrays(families)
        counts = np.zeros_like(parents)
        for row, family in zip(counts, families, strict=True):
            row[: len(family[1])] = self._spline_counts.get(family, 0)
        for rows in of_like_width(sizes + counts.sum(axis=-1) + 1, len(self.moments.counts)):
            for batch in slices(len(rows), len(self.moments.sample.domains) * with_rows):
                some, width = rows[batch], sizes[rows[batch]].max()
                yield (
                    some,
                    terms_of(self.moments, children[some], parents[some, :width], counts[some, :width]),
                )

    def _as_arrays(self, families: list[Family]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Children, parents and their number. The zero feature pads the parents, and changes nothing."""
        sizes = [len(parents) for _, parents in families]
        padding = (self.moments.zero,) * max(sizes, default=0)
        padded = np.array([parents + padding[len(parents) :] for _, parents in families], int)
        return np.array([child for child, _ in families], int), padded, np.array(sizes, int)

    def _with_departures(self, likelihood: np.ndarray, regressions: Regressions) -> np.ndarray:
        if len(self.moments.counts) == 1:
            return likelihood
        departures = sparse.fit_departures(regressions, self.penalty * DEPARTURE_COST)
        return np.logaddexp(likelihood, departures.totals.max(axis=0))

    def _proposed_splines(self, children: np.ndarray, parents: np.ndarray, always: bool) -> np.ndarray:
        spline_counts = self.moments.level_counts[parents]
        if spline_features := parents.shape[1] * self.moments.spline_features.shape[1]:
            for batch in slices(len(children), spline_features**2 // 16):
                choice = self._spline_costs[1:], always
                spline_counts[batch] = choose_splines(self.moments, children[batch], parents[batch], *choice)
        return spline_counts

    def _best_forms(self, children: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The better of the proposed curves and none: its score, and its spline counts (batch, parents)."""
        plain = self.moments.level_counts[parents]
        if not self.curves:
            return self._score_forms(children, parents, plain), plain
        proposed = self._proposed_splines(children, parents, self.curves.always)
        curved = (proposed != plain).any(axis=1)
        straight = ~curved if self.curves.always else np.ones_like(curved)
        # In one request, since a batch costs far more than a family.
        rows = np.concatenate([np.flatnonzero(straight), np.flatnonzero(curved)])
        values = self._score_forms(
            children[rows], parents[rows], np.vstack([plain[straight], proposed[curved]])
        )
        scores = np.full((2, len(children)), -np.inf)
        scores[0, straight], scores[1, curved] = np.split(values, [straight.sum()])
        return scores.max(axis=0), np.where((scores[1] > scores[0])[:, None], proposed, plain)

    def _score_forms(
        self, children: np.ndarray, parents: np.ndarray, spline_counts: np.ndarray
    ) -> np.ndarray:
        widths, levels = spline_counts.sum(axis=1), self.moments.level_counts[parents]
        scores = -np.where(levels, self.level_costs[parents], self._spline_costs[spline_counts]).sum(axis=1)
        for rows in of_like_width(widths + parents.shape[1] + 1, len(self.moments.counts)):
            terms = terms_of(self.moments, children[rows], parents[rows], spline_counts[rows])
            regressions = terms.regressions(self.moments)
            scores[rows] += self.marginal(regressions) + regressions.offset
        return scores


class AugmentedScore(RegressionScore):
    """Stage 1: the graph with the domain index as a root, which is folded into each local score.

    Changing intercepts are free parameters here. So shifts that move together cannot pay for an edge.
    """

    def marginal(self, regressions: Regressions) -> np.ndarray:
        price = self.penalty * CHANGE_COST
        within = dense.fit_within(regressions, price, price)
        shared = dense.random_intercepts(regressions, within.marginalised, np.zeros((1, 1)))[0, 0]
        free = dense.free_intercepts(regressions, within.marginalised)
        free -= self.penalty * free_intercepts_cost(self.moments.rows, len(self.moments.counts))
        return self._with_departures(np.logaddexp(shared, free) + within.averaging, regressions)


class WithinScore(RegressionScore):
    """Both stages, where the domains' means cannot be trusted: every intercept is free, at no price."""

    def marginal(self, regressions: Regressions) -> np.ndarray:
        price = self.penalty * CHANGE_COST
        within = dense.fit_within(regressions, price, price)
        return dense.free_intercepts(regressions, within.marginalised) + within.averaging


class IndependentChangeScore(RegressionScore):
    """Stage 2: the marginal likelihood when each mechanism's changes are independent random draws."""

    def marginal(self, regressions: Regressions) -> np.ndarray:
        price, mundlak = self.penalty * CHANGE_COST, self.penalty * MUNDLAK_COST
        within = dense.fit_within(regressions, price, price)
        intercepts = dense.averaged_intercepts(regressions, within.marginalised)
        ways = np.array([intercepts.shared, intercepts.random - mean_price(self.penalty)])
        ways[:, 1] -= mundlak + IMPOSSIBLE * (regressions.own.rank.sum(axis=-1) == 0)
        return self._with_departures(log_sum_exp(ways.reshape(4, -1)) + within.averaging, regressions)
