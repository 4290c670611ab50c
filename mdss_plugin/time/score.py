"""A score over the present variables, in which each family brings its context with it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..caching import Cache
from ..constants import SCREENING_SHARE
from ..data.context import without_context
from ..graphs import Family, Parents, families_of
from ..scores.costs import edge_cost
from ..scores.gaussian.model import LinearModel
from ..scores.local import MOST_CACHED, LocalScore
from ..scores.model import Model
from .selection import Selection


class ContextFamilies:
    """Families with the context that `selection` chooses. `model` is over the variables and the context."""

    def __init__(self, model: Model, selection: Selection) -> None:
        self.model = model
        self.selection = selection
        self._terms: Cache[Family, Parents] = Cache(MOST_CACHED)
        self._edge_cost = edge_cost(selection.rows, model.dataset.size, model.options)

    def extended(self, families: list[Family]) -> list[Family]:
        """Each (child, parents), with the lags, trends and cycles chosen for it appended to the parents."""
        self._terms.make_room()
        new = [family for family in dict.fromkeys(families) if family not in self._terms]
        for (child, parents), context in zip(new, self.selection.choose(new), strict=True):
            self._terms[child, parents] = parents + context
        return [(child, self._terms[child, parents]) for child, parents in families]

    def graph(self, dag: np.ndarray) -> np.ndarray:
        """`dag` with a further node for each lag, trend and cycle, and an edge to each child regressed on it.

        Both are boolean and square, with ``[i, j]`` for the edge from i to j. The nodes of `dag` come first.
        """
        graph = np.zeros((self.model.dataset.size,) * 2, bool)
        for child, terms in self.extended(families_of(dag)):  # `terms`: its parents, and those regressors
            graph[list(terms), child] = True
        return graph

    def excess_cost(self, terms: Parents) -> float:
        """The nats to give back to a score that charged an edge's cost for each time regressor among `terms`.

        An edge's cost allows for `min_strength`, but these regressors are needed however weak they are. So a
        lag, trend or cycle should cost only `term_cost`, and a panel's mean by time nothing.
        """
        context = [term for term in terms if term >= self.selection.size]
        optional = self.selection.optional[context].sum()
        return len(context) * self._edge_cost - optional * self.selection.term_cost

    def innovation_gains(self, families: list[Family]) -> np.ndarray:
        """(families, variables): the gain in nats from each further parent, in a linear model of innovations.

        `SCREENING_SHARE` of an edge's cost is subtracted. Innovations are residuals on the past; they are
        used because a slow variable's present value adds little until its past is given too.
        """
        score = self.on_innovations.score
        gains = score.addition_gains([[*parents, child] for child, parents in families])
        return gains - SCREENING_SHARE * score.edge_cost

    @cached_property
    def on_innovations(self) -> LinearModel:
        """The linear model of the residuals on lags, trends and cycles, which have the same-time graph."""
        present = without_context(self.model.dataset)
        values = self.selection.innovations
        dataset = replace(present, values=values, gaps=None, dependence=present.inflation, with_context=None)
        return LinearModel(dataset, self.model.options)


class ScoreInContext(LocalScore):
    """`inner`'s score of each family with its context. With `charged`, `inner` charges for each parent."""

    def __init__(self, inner: LocalScore, context: ContextFamilies, charged: bool = True) -> None:
        super().__init__(context.selection.size)
        self._inner = inner
        self._context = context
        self._charged = charged
        self.batches_well = inner.batches_well

    @cached_property
    def sketch(self) -> LocalScore:
        """A quicker, rougher score: that of the residuals on the past, or this one if `inner` has none."""
        return self if self._inner.sketch is self._inner else self._context.on_innovations.score.sketch

    def batches_for(self, child: int) -> bool:
        return self._inner.batches_for(child)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        """(families,): each (child, parents)'s score in nats, with lags, trends and cycles as regressors.

        If `_charged`, the wrapped score has subtracted an edge's penalty for each such regressor. The amount
        by which that exceeds their proper penalty, `excess_cost`, is then added back.
        """
        extended = self._context.extended(families)  # each (child, parents + those regressors)
        scores = np.array(self._inner.many(extended))
        if self._charged:
            scores += [self._context.excess_cost(terms) for _, terms in extended]
        return scores

    def work(self, families: list[Family]) -> np.ndarray:
        return self._inner.work(self._context.extended(families))

    def estimate_gains(self, families: list[Family]) -> np.ndarray | None:
        """(families, variables): for each (child, parents), the estimated nats gained by each further parent.

        It is the larger of two estimates: the wrapped score's, given the child's lags, trends and cycles,
        and that of a linear model of the variables' residuals on their past. None if the wrapped score
        offers no estimate.
        """
        expected = self._inner.expected_gains(self._context.extended(families))
        if expected is None:
            return None
        # The first `size` columns are the same-time variables; the rest are lags, trends and cycles.
        return np.maximum(expected[:, : self.size], self._context.innovation_gains(families))
