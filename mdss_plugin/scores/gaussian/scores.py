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
        """Set the complexity penalties, in nats, that are taken off a regression's log likelihood.

        `edge_cost` is that of each parent. `level_costs` (variables + 1,) is the further one of a nominal
        parent's levels. `_spline_costs[m]` is that of m spline functions of one parent: 0 for none, and else
        ``penalty * (curve_cost + SPLINE_COST m)``. `curves` is None for linear terms only. With
        `curves.always` every parent gets a spline, and `curve_cost` is 0.
        """
        super().__init__(moments.dataset.size)
        self.moments = moments
        self.options = options
        self.penalty = options.penalty
        self.curves = curves
        # Effective rows, less one intercept for each domain.
        self._within_df = moments.rows - len(moments.counts)
        # Fitted intercepts use up rows, yet a chance correlation is credited for all of them.
        self.edge_cost = edge_cost(
            moments.rows, self.size, options, inflation=moments.rows / max(self._within_df, 1)
        )
        self.level_costs = self.penalty * np.array(
            [levels_cost(moments.rows, int(n)) for n in moments.levels]
        )
        # Like an edge, a curve must explain enough to matter, however many rows there are.
        curve_cost = 0 if curves and curves.always else max(CURVE_COST, least_gain(moments.rows, options))
        # m, from 0 to the most functions that a variable has: `spline_features` is (variables + 1, most).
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

        AICc counts one parameter for each parent and each further function, and one more. The chosen numbers
        of spline functions are remembered for as long as the scores are in `_cache`.
        """
        if not self._cache:
            self._spline_counts.clear()
        children, parents, sizes = self._as_padded_arrays(families)
        scores = -self.edge_cost * sizes
        for batch in of_like_width(sizes + 1, len(self.moments.counts)):
            width = sizes[batch].max()
            # (batch,), net of the splines' cost, and (batch, width).
            likelihoods, spline_counts = self._best_forms(children[batch], parents[batch, :width])
            parameters = 1 + sizes[batch] + spline_counts.sum(axis=1)
            scores[batch] += likelihoods - small_sample_cost(parameters, self._within_df)
            for position, counts in zip(batch.tolist(), spline_counts.tolist(), strict=True):
                if any(counts):
                    self._spline_counts[families[position]] = tuple(counts[: sizes[position]])
        return scores

    def work(self, families: list[Family]) -> np.ndarray:
        """The rough time (families,), in microseconds, to score each (child, parents) pair.

        It is an empirical formula: 80, plus 0.2 per entry of a scatter matrix (q, q) for each domain. The q
        columns are the parents, their chosen splines or contrasts, and the child.
        """
        # Scoring the pairs chooses their splines.
        self.many(families)
        widths = [len(self._columns_of(family)) for family in families]
        return 80 + 0.2 * np.square(widths) * len(self.moments.counts)

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """Each variable's estimated gain (families, variables) as a parent, less part of an edge's cost."""
        # Scoring the pairs chooses their splines.
        self.many(families)
        gains = self.addition_gains([self._columns_of(family) for family in families])
        return gains - SCREENING_SHARE * self.edge_cost

    def addition_gains(self, regressions: list[list[int]]) -> np.ndarray:
        """Estimate the nats (regressions, variables) that each variable would add to each regression.

        A regression is a list of column indices in `moments`: its terms, and last its child. The estimate is
        the score-test gain of the variable's linear term, plus a further gain net of `SCREENING_SHARE` of its
        penalty. For a nominal variable that is the gain of all its contrasts. For any other it is that of the
        best number of spline functions, or 0 if that is negative or the model has no curves.
        """
        moments = self.moments
        # `moments.zero` indexes a column of zeros, which changes no fit. Its entry ends `level_counts` (each
        # variable's number of contrasts) and `level_costs`, so [:-1] leaves the variables'.
        features = left_padded(regressions, moments.zero)
        nominal = moments.level_counts[:-1] > 0
        gains = np.empty((len(features), self.size))
        # The second argument is a rough size of one regression's arrays, and only sets the batch size.
        for batch in slices(len(features), features.shape[1] * self.size * len(moments.counts) // 4):
            # (batch, variables), and (batch, variables, m): the cumulative gain of the first 1 to m
            # functions. `_spline_costs[k]` is the penalty of k functions, so [1:] lines up with it.
            lines, splines = addition_gains(moments, features[batch])
            contrasts = splines.max(axis=-1, initial=0) - SCREENING_SHARE * self.level_costs[:-1]
            curves = (splines - SCREENING_SHARE * self._spline_costs[1:]).max(axis=-1, initial=0)
            gains[batch] = lines + np.where(nominal, contrasts, curves if self.curves else 0)
        return gains

    def terms(self, child: int, parents: Parents) -> Terms:
        """The columns of the best-scoring regression of `child` on `parents`, as a batch of one regression.

        Each parent has a linear term, and as many spline functions or contrasts of its levels
        as the score chose.
        """
        # Scoring the pair records those numbers in `_spline_counts`, unless all are 0.
        self(child, parents)
        counts = self._spline_counts.get((child, parents), (0,) * len(parents))
        # The shapes are (1,), (1, parents) and (1, parents).
        return terms_of(self.moments, np.array([child]), np.array([parents], int), np.array([counts], int))

    def terms_in_batches(
        self, families: list[Family], with_rows: bool = False
    ) -> Iterator[tuple[np.ndarray, Terms]]:
        """Yield batches of (child, parents) pairs: their positions in `families`, and their columns.

        The columns are the parents, the splines or contrasts that the score chose for them, and the child.
        Pairs with like numbers of columns share a batch. `with_rows` keeps the batches small enough for
        residuals on the sampled rows to be computed too.
        """
        # Scoring the pairs records each parent's number of functions in `_spline_counts`, unless all are 0.
        self.many(families)
        # `parents` and `counts` are (families, most parents), padded after each pair's first `sizes`.
        children, parents, sizes = self._as_padded_arrays(families)
        counts = np.zeros_like(parents)
        for position, family in enumerate(families):
            counts[position, : sizes[position]] = self._spline_counts.get(family, 0)
        # `sample.domains` has one entry for each sampled row, and `moments.counts` one for each domain.
        rows = len(self.moments.sample.domains) if with_rows else 0
        for alike in of_like_width(sizes + counts.sum(axis=-1) + 1, len(self.moments.counts)):
            for part in slices(len(alike), rows):
                batch = alike[part]
                width = sizes[batch].max()
                yield (
                    batch,
                    terms_of(self.moments, children[batch], parents[batch, :width], counts[batch, :width]),
                )

    def _columns_of(self, family: Family) -> list[int]:
        """The feature indices of a scored (child, parents) pair: parents, their chosen splines, the child."""
        child, parents = family
        features = list(parents)
        for parent, count in zip(parents, self._spline_counts.get(family, ()), strict=False):
            features += self.moments.spline_features[parent, :count].tolist()
        return [*features, child]

    def _as_padded_arrays(self, families: list[Family]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Turn (child, parents) pairs into arrays of variables' indices, and count each pair's parents.

        Returns the children (families,), the parents (families, most parents) and their numbers (families,).
        Shorter rows of parents end in `moments.zero`, the index of a column of zeros, which changes no fit.
        """
        children = [child for child, _ in families]
        sizes = [len(parents) for _, parents in families]
        padding = (self.moments.zero,) * max(sizes, default=0)
        padded = [parents + padding[len(parents) :] for _, parents in families]
        return np.array(children, int), np.array(padded, int), np.array(sizes, int)

    def _with_departures(self, likelihood: np.ndarray, regressions: Regressions) -> np.ndarray:
        """``log(exp(likelihood) + L)`` (batch,), where L is the likelihood that a few domains differ.

        Under L, most domains share one regression, and at least one has its own intercept, noise or slopes.
        ``penalty * DEPARTURE_COST`` is the base of the prior log odds against each such domain, which
        `fit_departures` adjusts. With a single domain, the log `likelihood` (batch,) is returned as it is.
        """
        if len(self.moments.counts) == 1:
            return likelihood
        departures = sparse.fit_departures(regressions, self.penalty * DEPARTURE_COST)
        # `totals` (starts, batch) is log L from each start of the fitting, of which the best counts.
        return np.logaddexp(likelihood, departures.totals.max(axis=0))

    def _best_forms(self, children: np.ndarray, parents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The better penalised log likelihood (batch,) of linear terms and of proposed splines, and its form.

        `children` (batch,) and `parents` (batch, parents) index variables. The form (batch, parents) counts
        each parent's functions beside its linear term. Without `curves` only linear terms are tried. With
        `curves.always`, they are not tried where splines are proposed. A tie goes to the linear terms.
        """
        # The linear form: a nominal parent's number of contrasts, and 0 for any other parent.
        straight = self.moments.level_counts[parents]
        if not self.curves:
            return self._penalised_likelihoods(children, parents, straight), straight
        proposed = self._proposed_splines(children, parents, self.curves.always)
        curved = (proposed != straight).any(axis=1)
        # Form 0 is linear, and form 1 has the proposed splines.
        tried = np.array([~curved | (not self.curves.always), curved])  # (forms, batch)
        # Both forms go in one request, since a call takes far longer than one more regression.
        _, members = np.nonzero(tried)
        scores = np.full(tried.shape, -np.inf)
        scores[tried] = self._penalised_likelihoods(
            children[members], parents[members], np.array([straight, proposed])[tried]
        )
        curve_wins = scores[1] > scores[0]
        return scores.max(axis=0), np.where(curve_wins[:, None], proposed, straight)

    def _proposed_splines(self, children: np.ndarray, parents: np.ndarray, always: bool) -> np.ndarray:
        """The number of spline functions (batch, parents) that `choose_splines` proposes for each parent.

        `children` (batch,) and `parents` (batch, parents) index variables. `always` asks for a spline even
        where a linear term would do. The result is 0 if there are no parents, or no variable has such
        functions. The batch is split only to keep the working arrays small.
        """
        counts = np.zeros_like(parents)
        # The most functions in one regression: `spline_features` is (variables + 1, most per variable).
        functions = parents.shape[1] * self.moments.spline_features.shape[1]
        if functions:
            # The penalties, in nats, of 1, 2, ... functions. Entry 0 is that of none.
            costs = self._spline_costs[1:]
            # Few regressions pass the score test, and only those need their functions' scatter.
            # So a sixteenth of that scatter's entries is taken as a regression's size.
            for part in slices(len(children), functions**2 // 16):
                counts[part] = choose_splines(self.moments, children[part], parents[part], costs, always)
        return counts

    def _penalised_likelihoods(
        self, children: np.ndarray, parents: np.ndarray, spline_counts: np.ndarray
    ) -> np.ndarray:
        """The log marginal likelihood (batch,) of each child on its parents, less their forms' penalties.

        `children` (batch,) and `parents` (batch, parents) index variables. `spline_counts`
        (batch, parents) counts each parent's spline functions or contrasts, beside its linear term. A
        parent with contrasts pays `level_costs[parent]` nats, and any other `_spline_costs[count]`. The
        edges' own penalty is not included.
        """
        nominal = self.moments.level_counts[parents] > 0
        scores = -np.where(nominal, self.level_costs[parents], self._spline_costs[spline_counts]).sum(axis=1)
        # Each regression's number of columns, with the child. Like widths are fitted together.
        widths = parents.shape[1] + spline_counts.sum(axis=1) + 1
        for batch in of_like_width(widths, len(self.moments.counts)):
            terms = terms_of(self.moments, children[batch], parents[batch], spline_counts[batch])
            regressions = terms.regressions(self.moments)
            # `offset` normalises the density where a domain's mean of a parent is imputed, and is else 0.
            scores[batch] += self.marginal(regressions) + regressions.offset
        return scores

    def _fit_within(self, regressions: Regressions) -> dense.Within:
        """Test for noise and for slopes that differ by domain, each at the prior log odds `cost` against."""
        cost = self.penalty * CHANGE_COST
        return dense.fit_within(regressions, noise_cost=cost, weight_cost=cost)


class AugmentedScore(RegressionScore):
    """Stage 1: the graph with the domain index as a root, which is folded into each local score.

    Changing intercepts are free parameters here. So shifts that move together cannot pay for an edge.
    """

    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log of the sum (batch,) of the marginal likelihoods of three models of how the domains differ.

        In the first, all domains have one intercept. In the second each has its own, for which the model pays
        `penalty` times `free_intercepts_cost` nats. In the third, which `_with_departures` adds, a few
        domains have their own parameters and the rest share one regression. Adding `within.averaging`
        (batch,) averages the first two over whether the noise and the slopes differ.
        """
        # `marginalised` has the domains weighted by their noise, and any random slopes integrated out.
        within = self._fit_within(regressions)
        shared = dense.shared_intercept(regressions, within.marginalised)
        free = dense.free_intercepts(regressions, within.marginalised)
        free -= self.penalty * free_intercepts_cost(self.moments.rows, len(self.moments.counts))
        return self._with_departures(np.logaddexp(shared, free) + within.averaging, regressions)


class WithinScore(RegressionScore):
    """Both stages, where the domains' means cannot be trusted."""

    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log likelihood (batch,) with free intercepts, averaged over whether noise and slopes differ."""
        # `marginalised` has the likelier of those cases, and adding `averaging` averages over them.
        within = self._fit_within(regressions)
        return dense.free_intercepts(regressions, within.marginalised) + within.averaging


class IndependentChangeScore(RegressionScore):
    """Stage 2: the marginal likelihood when each mechanism's changes are independent random draws."""

    def marginal(self, regressions: Regressions) -> np.ndarray:
        """The log of the sum (batch,) of the marginal likelihoods of three models of how the domains differ.

        The domains have one intercept; or random ones; or a few have their own parameters and the rest share
        one regression, which `_with_departures` adds. If a parent varies within some domain, the first two
        count once more with Mundlak's term (intercepts that follow the parents' means). Each "cost" is a
        model's prior log odds against. Adding `within.averaging` (batch,) averages the first two over whether
        the noise and the slopes differ.
        """
        within = self._fit_within(regressions)
        intercepts = dense.averaged_intercepts(regressions, within.marginalised)
        # `shared` and `random` are log likelihoods (2, batch): without Mundlak's term, and with it.
        plain, mundlak = np.logaddexp(
            intercepts.shared, intercepts.random - random_intercepts_cost(self.penalty)
        )
        # `own.rank` (batch, domains) counts the slopes that each domain's rows determine.
        parents_vary = regressions.own.rank.any(axis=-1)
        mundlak = np.where(parents_vary, mundlak - self.penalty * MUNDLAK_COST, -np.inf)
        return self._with_departures(np.logaddexp(plain, mundlak) + within.averaging, regressions)
