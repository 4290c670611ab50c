"""The score of a child with levels, or of a count, for both stages."""

import math

import numpy as np

from ...caching import Cache
from ...constants import CURVE_COST, DEPARTURE_COST, MOST_LOGIT_LEVELS, MOST_LOGIT_WEIGHTS, SCREENING_SHARE
from ...graphs import Family, Parents
from ..costs import min_strength_cost, weight_cost
from ..gaussian.scores import RegressionScore
from ..local import LocalScore
from .cells import Cells, Levels
from .counts import NegativeBinomial
from .departures import RULED_OUT, Description, Unfitted
from .glm import Glm
from .logit import BinaryLogit, Logit
from .rarity import informative_shares
from .regressions import GlmDescription, WithinDomainsGlm, added_terms_gain
from .tables import ProbabilityTable

#: Spline functions of a nonlinear parent. A level says too little to pay for more than a hump or a step.
DISCRETE_SPLINES = 3
#: These bound the memory of the caches: the rows of all parents' features, and the numbers in all fits.
CACHED_FEATURE_ROWS, CACHED_FIT_NUMBERS = 2_000_000, 8_000_000


class DiscreteScore(LocalScore):
    """The log marginal likelihood of a discrete child's best table or regression, less its edges' cost."""

    batches_well = False

    def __init__(
        self, gaussian: RegressionScore, shifts_everywhere: bool = False, tables_only: bool = False
    ) -> None:
        """Set up the score of categorical and count children, with its costs (log likelihood penalties).

        `gaussian` is the linear score of the same data. It supplies the moments, the multiplier `penalty` and
        an edge's full cost, and it screens candidate parents. With `shifts_everywhere`, only regressions with
        an intercept for every domain are tried. With `tables_only`, a categorical child of categorical
        parents gets a probability table and no regression.
        """
        super().__init__(gaussian.size)
        self._gaussian, self._shifts_everywhere, self._tables_only = gaussian, shifts_everywhere, tables_only
        self.moments, self.penalty = gaussian.moments, gaussian.penalty
        dataset, options = self.moments.dataset, gaussian.options
        self.levels = Levels(dataset)
        #: The priors charge each weight about what BIC would. This is the rest of an edge's cost.
        self.edge_cost = gaussian.edge_cost - weight_cost(self.moments.rows)
        self.informative = informative_shares(dataset)  # [parent, child]: the fraction of rows that inform it
        waived = min_strength_cost(dataset, options) - min_strength_cost(dataset, options, self.informative)
        #: [parent, child]: that cost, less what is waived where one end is rare.
        self.edge_costs = self.edge_cost - waived
        self._curve_cost = max(self.penalty * CURVE_COST, self.edge_cost)  # for a parent's splines
        # Caches: each parent's regressors, each (child, parents)'s fitted models, and the size of those.
        self._row_features: Cache[int, np.ndarray] = Cache(CACHED_FEATURE_ROWS // self.levels.dataset.rows)
        self._descriptions: dict[Family, list[Description]] = {}
        self._cached_numbers = 0

    def evaluate(self, families: list[Family]) -> list[float]:
        """Each (child, parents) pair's best log marginal likelihood, by table or GLM, less edge costs."""
        scores = []
        for child, parents in families:
            costs = self.departure_costs(child)
            marginal = max(each.marginal(costs, self.penalty) for each in self.descriptions(child, parents))
            scores.append(marginal - self.edge_costs[list(parents), child].sum())
        return scores

    def work(self, families: list[Family]) -> np.ndarray:
        """The rough time in microseconds (families,) to score each (child, parents) pair.

        It is 300 if no GLM is fitted: the child needs `MOST_LOGIT_LEVELS` or more coefficients per regressor
        (its `rank`), or all variables are categorical and only probability tables are wanted. A GLM takes
        2,000 if all are categorical, since rows then merge into few cells, and else
        ``2,000 + 2 * rows * rank``.
        """
        dataset = self.levels.dataset
        work = []
        for child, parents in families:
            has_table = dataset.discrete[[*parents, child]].all()
            rank = self._weights_per_regressor(child)
            if rank >= MOST_LOGIT_LEVELS or (has_table and self._tables_only):
                work.append(300)
            else:
                work.append(2000 if has_table else 2000 + 2 * dataset.rows * rank)
        return np.array(work)

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """A quick estimate (families, variables) of each variable's gain in nats as a further parent.

        `families` are (child, parents) pairs. A nominal variable is coded as several contrasts, and any other
        as one column. Each of the child's columns is regressed linearly on the parents' columns, and the
        gains in log likelihood are summed over those responses. Then `SCREENING_SHARE` of the penalties is
        taken off: that for the edge, and that for one coefficient per response.
        """
        regressions = []
        for child, parents in families:
            terms = [feature for parent in parents for feature in self._linear_features(parent)]
            # the response is last
            regressions += [[*terms, response] for response in self._linear_features(child)]
        children = [child for child, _ in families]
        # (families,): `level_counts` has a variable's number of contrasts beyond its first column.
        responses = 1 + self.moments.level_counts[children]
        # The gains are (regressions, variables), and each family's regressions are consecutive.
        gains = np.add.reduceat(self._gaussian.addition_gains(regressions), np.cumsum(responses) - responses)
        # `edge_costs` is [parent, child]
        costs = self.edge_costs.T[children] + responses[:, None] * weight_cost(self.moments.rows)
        return gains - SCREENING_SHARE * costs

    def departure_costs(self, child: int, reference: int | None = None) -> np.ndarray:
        """Minus the log prior odds (domains,) that each domain has its own parameters for the child.

        That is ``penalty * DEPARTURE_COST + log K``, where K counts the domains in which the child varies, or
        0 in a domain with a known intervention on the child. It is `RULED_OUT`, in effect infinite, in three
        cases: in the `reference` domain; in a domain that holds the child constant; and everywhere if K = 1.
        The masks `knocked_out` (held constant) and `targeted` (intervened on) are (variables, domains).
        """
        active = ~self.moments.dataset.knocked_out[child]
        count = active.sum()  # at least 1: a column that is constant in every domain is not made a variable
        costs = np.where(self.moments.targeted[child], 0, self.penalty * DEPARTURE_COST + math.log(count))
        costs = np.where(active & (count > 1), costs, RULED_OUT)
        if reference is not None:
            costs[reference] = RULED_OUT
        return costs

    def descriptions(self, child: int, parents: Parents) -> list[Description]:
        """The child's fitted table and regressions on its parents, from a cache that is emptied when full."""
        family = child, parents
        if family not in self._descriptions:
            fitted = self._fit_descriptions(child, parents)
            # Each family also holds the cell of every row.
            numbers = self.levels.dataset.rows + sum(each.stored_numbers for each in fitted)
            if self._cached_numbers + numbers > CACHED_FIT_NUMBERS:
                self._descriptions.clear()
                self._cached_numbers = 0
            self._descriptions[family] = fitted
            self._cached_numbers += numbers
        return self._descriptions[family]

    def _fit_descriptions(self, child: int, parents: Parents) -> list[Description]:
        """Fit the candidate models of the child: a probability table, a linear GLM and a GLM with splines.

        A table needs categorical variables and no forced domain intercepts. The GLMs are skipped if too large
        or if only tables are wanted; `Unfitted` then stands in for no model. Splines must pass a score test.
        """
        cells = self.levels.cells(child, parents)
        is_discrete = cells.configurations is not None
        tables: list[Description] = []
        if is_discrete and not self._shifts_everywhere:
            tables = [self._table(cells, parents)]
            if self._tables_only or self._weights_per_regressor(child) >= MOST_LOGIT_LEVELS:
                return tables
        if self._too_large_for_regression(child, parents):
            return tables or [Unfitted(("logistic",) * len(parents), self.moments.rows)]
        linear = self._regression(child, parents, cells, nonlinear=())
        nonlinear = tuple(parent for parent in parents if self._may_be_nonlinear(parent, linear))
        if nonlinear:
            return [linear, self._regression(child, parents, cells, nonlinear)]
        return [*tables, linear]

    def _table(self, cells: Cells, parents: Parents) -> ProbabilityTable:
        """The child's probability table, whose prior shrunk to independence costs one BIC weight a parent."""
        # The number of combinations of the parents' values: `scores` has a row for each level.
        possible = math.prod(len(self.levels.scores[parent]) for parent in parents)
        shrinking_cost = len(parents) * self.penalty * weight_cost(self.moments.rows)
        return ProbabilityTable(cells, len(parents), possible, shrinking_cost)

    def _too_large_for_regression(self, child: int, parents: Parents) -> bool:
        """Whether the GLM has too many weights or, if the child has parents, too many for each regressor.

        A parent gives one regressor, and `level_counts` further contrasts if it is nominal.
        """
        rank = self._weights_per_regressor(child)
        weights = rank * (len(parents) + self.moments.level_counts[list(parents)].sum())
        return bool(weights > MOST_LOGIT_WEIGHTS or (parents and rank >= MOST_LOGIT_LEVELS))

    def _regression(self, child: int, parents: Parents, cells: Cells, nonlinear: Parents) -> GlmDescription:
        """Fit the child's GLM on its parents: negative binomial for a count, and else logistic.

        `cells` groups the rows by domain and parents' values. Each parent gives its own column, and then
        `DISCRETE_SPLINES` spline functions if it is in `nonlinear`, or its `level_counts` further contrasts
        if it is nominal. With `_shifts_everywhere`, every domain gets a nearly free intercept.
        """
        moments = self.moments
        # `values` has the counts only
        linear_form = "log-linear" if child in self.levels.values else "logistic"
        forms = tuple("additive" if parent in nonlinear else linear_form for parent in parents)
        terms = [np.empty((0, len(cells.rows)))]  # blocks (regressors, cells); this one allows for no parents
        for parent in parents:
            further = DISCRETE_SPLINES if parent in nonlinear else moments.level_counts[parent]
            terms.append(self._features(parent, cells, slice(1 + further)))
        glm = self._unfitted_glm(child, cells, np.concatenate(terms).T)
        cost = self._cost_of_forms(parents, nonlinear, glm.rank)
        return (WithinDomainsGlm if self._shifts_everywhere else GlmDescription)(glm, forms, cost)

    def _cost_of_forms(self, parents: Parents, nonlinear: Parents, rank: int) -> float:
        """The nats that a GLM with `rank` weights per regressor pays for splines and data-chosen contrasts.

        Each `nonlinear` parent pays `_curve_cost`. A nominal parent has ``1 + level_counts`` columns, and
        needs ``levels - 1`` to span its levels. With fewer, they were chosen from the data and have gained
        all that luck gives its levels, so it pays `rank` times its `level_costs`.
        """
        moments = self.moments
        reduced = [each for each in parents if 1 + moments.level_counts[each] < moments.levels[each] - 1]
        return self._curve_cost * len(nonlinear) + rank * self._gaussian.level_costs[reduced].sum()

    def _unfitted_glm(self, child: int, cells: Cells, terms: np.ndarray) -> Glm:
        """The GLM on `terms` (cells, p): negative binomial for a count (in `levels.values`), else logit."""
        if child in self.levels.values:
            return NegativeBinomial(cells, terms, self.levels.values[child][cells.rows])
        scores = self.levels.scores[child]
        return BinaryLogit(cells, terms) if len(scores) == 2 else Logit(cells, terms, scores)

    def _may_be_nonlinear(self, parent: int, linear: GlmDescription) -> bool:
        """Whether a score test credits a numeric parent's splines with a curve's cost plus 1 nat a weight."""
        if self.moments.dataset.discrete[parent] or not self._gaussian.curves:
            return False
        glm = linear.glm
        splines = self._features(parent, glm.cells, slice(1, None))  # feature 0 is the parent itself
        return added_terms_gain(glm, linear.fit, splines) > self._curve_cost + len(splines) * glm.rank

    def _features(self, parent: int, cells: Cells, which: slice) -> np.ndarray:
        """A slice of the parent's column, followed by its further contrasts or splines: (features, cells)."""
        count = self.moments.level_counts[parent] or DISCRETE_SPLINES
        column = self.levels.dataset.values[parent]
        features = self._row_features.fetch(parent, lambda: self.moments.features_of(parent, count, column))
        if len(cells.rows) == len(column):  # each row is a cell, in the same order
            return features[which]
        return features[which].take(cells.rows, axis=1)

    def _weights_per_regressor(self, child: int) -> int:
        """1 for a count, which `levels.values` lists, and else the M of the child's scores (levels, M)."""
        return 1 if child in self.levels.values else self.levels.scores[child].shape[1]

    def _linear_features(self, variable: int) -> list[int]:
        """The feature indices of a variable's column and, if it is nominal, of its further contrasts."""
        # A nominal variable's `level_counts` further contrasts take the place of its splines.
        further = self.moments.spline_features[variable, : self.moments.level_counts[variable]]
        return [variable, *further.tolist()]
