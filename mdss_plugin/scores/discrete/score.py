"""The score of a categorical child or a count, for both stages."""

import math
from dataclasses import dataclass

import numpy as np

from ...caching import Cache
from ...constants import CURVE_COST, DEPARTURE_COST, MOST_LOGIT_LEVELS, MOST_LOGIT_WEIGHTS, SCREENING_SHARE
from ...graphs import Family, Parents
from ...regression import log_sum_exp
from ..costs import display_cost, mean_price, weight_cost
from ..gaussian.scores import RegressionScore
from ..local import LocalScore
from .cells import Cells, Levels
from .counts import NegativeBinomial
from .departures import Departures, glm_departures, table_departures
from .glm import Glm
from .logit import Logit
from .rarity import display_costs, informative_shares

#: Spline functions of a curved parent. A level says too little to pay for more than a hump or a step.
DISCRETE_SPLINES = 3

KEPT_ROWS = 2_000_000  # of the parents' features, which bounds their memory


@dataclass(frozen=True)
class Regression:
    """One description of the child given its parents."""

    departures: Departures
    price: float
    forms: tuple[str, ...]
    glm: Glm | None = None

    def marginal(self, penalty: float) -> float:
        ways = [
            self.departures.unchanged,
            self.departures.sparse,
            self.departures.dense - mean_price(penalty),
        ]
        return float(log_sum_exp(np.array(ways))) - self.price


class DiscreteScore(LocalScore):
    """A marginal likelihood. `gaussian`, on indicators of the levels, screens the candidate parents."""

    batches_well = False

    def __init__(
        self, gaussian: RegressionScore, shifts_everywhere: bool = False, tables_only: bool = False
    ) -> None:
        """With `tables_only`, discrete parents get no regression, which is far slower than a table."""
        super().__init__(gaussian.size)
        self._gaussian, self._everywhere, self._tables_only = gaussian, shifts_everywhere, tables_only
        self.moments, self.penalty = gaussian.moments, gaussian.penalty
        self.levels = Levels(self.moments)
        self._evaluated: Cache[int, np.ndarray] = Cache(max(KEPT_ROWS // self.levels.dataset.rows, 1))
        kept_fits = max(KEPT_ROWS // 10 // self.levels.dataset.rows, 2)
        self._cells: Cache[Family, Cells] = Cache(kept_fits)
        self._fitted: Cache[Family, list[Regression]] = Cache(kept_fits)
        self._glms: Cache[tuple[int, Parents, tuple[int, ...]], Glm] = Cache(kept_fits)
        # The priors charge each weight about what BIC would. This is the rest of an edge's price.
        self.edge_cost = gaussian.edge_cost - weight_cost(self.moments.rows)
        dataset, options = self.moments.dataset, gaussian.options
        #: [parent, child]: that price, less what is waived for a rare end.
        self.edge_costs = self.edge_cost - display_cost(dataset, options) + display_costs(dataset, options)
        self.informative = informative_shares(dataset)

    def evaluate(self, families: list[Family]) -> list[float]:
        return [
            max(law.marginal(self.penalty) for law in self.laws(child, parents))
            - self.edge_costs[list(parents), child].sum()
            for child, parents in families
        ]

    def work(self, families: list[Family]) -> np.ndarray:
        dataset = self.levels.dataset
        work = []
        for child, parents in families:
            tabled, outputs = dataset.discrete[[*parents, child]].all(), self._outputs(child)
            quick = outputs >= MOST_LOGIT_LEVELS or (tabled and self._tables_only)
            work.append(300 if quick else 2000 + 2 * dataset.rows * outputs * (not tabled))
        return np.array(work)

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        moments, rows = self.moments, []
        for child, parents in families:
            terms = [feature for parent in parents for feature in self._indicators(parent)]
            rows += [[*terms, indicator] for indicator in self._indicators(child)]
        counts = np.array([1 + moments.level_counts[child] for child, _ in families])
        gains = np.add.reduceat(self._gaussian.addition_gains(rows), np.cumsum(counts) - counts)
        costs = self.edge_costs.T[[child for child, _ in families]]
        return gains - SCREENING_SHARE * (costs + counts[:, None] * weight_cost(moments.rows))

    def prices(self, child: int) -> np.ndarray:
        """Of a departure in each domain."""
        active = ~self.moments.dataset.knocked_out[child]
        price = self.penalty * DEPARTURE_COST + math.log(active.sum())
        return np.where(active & (active.sum() > 1), price * ~self.moments.targeted[child], 1e9)

    def laws(self, child: int, parents: Parents, prices: np.ndarray | None = None) -> list[Regression]:
        if prices is None:
            return self._fitted.fetch((child, parents), lambda: self._laws(child, parents, None))
        return self._laws(child, parents, prices)

    def _laws(self, child: int, parents: Parents, prices: np.ndarray | None) -> list[Regression]:
        """With `prices` for the departures, every domain that departs is looked for."""
        cells = self._cells.fetch((child, parents), lambda: self.levels.cells(child, parents))
        laws, thorough = [], prices is not None
        prices = self.prices(child) if prices is None else prices
        if cells.configurations is not None and not self._everywhere:
            shrinking = max(len(parents), 1) * self.penalty * weight_cost(self.moments.rows)
            possible = math.prod(len(self.levels.present[parent]) for parent in parents)
            laws.append(
                Regression(
                    table_departures(cells, possible, prices, shrinking), 0.0, ("table",) * len(parents)
                )
            )
        many_levels = self._outputs(child) >= MOST_LOGIT_LEVELS
        if laws and (self._tables_only or many_levels):
            return laws
        counts = self.moments.level_counts[list(parents)]
        if (len(parents) + counts.sum()) * self._outputs(child) > MOST_LOGIT_WEIGHTS * (not many_levels):
            hopeless = Departures(-10 * self.moments.rows, -np.inf, np.zeros(len(prices), int), -prices)
            return laws or [Regression(hopeless, 0.0, ("logistic",) * len(parents))]
        laws.append(line := self._regression(child, parents, cells, counts, prices, thorough))
        if cells.configurations is None and (curved := self._curved(parents, cells, line)).any():
            laws.append(
                self._regression(
                    child, parents, cells, np.where(curved, DISCRETE_SPLINES, counts), prices, thorough
                )
            )
        return laws

    def _regression(
        self,
        child: int,
        parents: Parents,
        cells: Cells,
        counts: np.ndarray,
        prices: np.ndarray,
        thorough: bool,
    ) -> Regression:
        counted = child in self.levels.values
        glm = self._glms.fetch(
            (child, parents, tuple(counts)), lambda: self._glm(child, parents, cells, counts)
        )
        curved = counts > self.moments.level_counts[list(parents)]
        # Contrasts that were chosen from the data have gained all that luck gives the levels.
        chosen = [p for p in parents if self.moments.levels[p] > self.moments.level_counts[p] + 2]
        forms = tuple("additive" if flag else "log-linear" if counted else "logistic" for flag in curved)
        return Regression(
            glm_departures(glm, prices, self._everywhere, thorough),
            self._curve_cost * curved.sum() + glm.rank * self._gaussian.level_costs[chosen].sum(),
            forms,
            glm,
        )

    def _glm(self, child: int, parents: Parents, cells: Cells, counts: np.ndarray) -> Glm:
        """The regression on each parent's column and its first `counts` contrasts or splines."""
        features = [
            self._features(parent, cells)[: 1 + count] for parent, count in zip(parents, counts, strict=True)
        ]
        terms = np.vstack([np.empty((0, len(cells.rows))), *features]).T
        if child in self.levels.values:
            return NegativeBinomial(cells, terms, self.levels.values[child][cells.rows])
        return Logit(cells, terms, self.levels.scores[child])

    @property
    def _curve_cost(self) -> float:
        return max(self.penalty * CURVE_COST, self.edge_cost)

    def _curved(self, parents: Parents, cells: Cells, line: Regression) -> np.ndarray:
        """Mark the numeric parents whose splines a score test on the line's residuals finds worth a fit."""
        fit, curved = line.departures.fit, np.zeros(len(parents), bool)
        for place, parent in enumerate(parents):
            if fit is not None and not self.moments.dataset.discrete[parent] and self._gaussian.curves:
                splines = self._features(parent, cells)[1:]
                gain = ((splines @ fit.residuals) ** 2 / (splines**2 @ fit.variances + 1)).sum() / 2
                curved[place] = gain > self._curve_cost + len(splines) * fit.residuals.shape[1]
        return curved

    def _features(self, parent: int, cells: Cells) -> np.ndarray:
        """Its column, with its contrasts or its splines: (features, cells)."""
        count, column = (
            self.moments.level_counts[parent] or DISCRETE_SPLINES,
            self.levels.dataset.values[parent],
        )
        features = self._evaluated.fetch(parent, lambda: self.moments.features_of(parent, count, column))
        return features if len(cells.rows) == len(column) else features.take(cells.rows, axis=1)

    def _outputs(self, child: int) -> int:
        return 1 if child in self.levels.values else self.levels.scores[child].shape[1]

    def _indicators(self, variable: int) -> list[int]:
        return [
            variable,
            *self.moments.spline_features[variable, : self.moments.level_counts[variable]].tolist(),
        ]
