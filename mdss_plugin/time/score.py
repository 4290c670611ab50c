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
        """Each family with its context after its parents."""
        self._terms.make_room()
        new = [family for family in dict.fromkeys(families) if family not in self._terms]
        for (child, parents), context in zip(new, self.selection.choose(new), strict=True):
            self._terms[child, parents] = parents + context
        return [(child, self._terms[child, parents]) for child, parents in families]

    def graph(self, dag: np.ndarray) -> np.ndarray:
        """`dag` with the context as further nodes, and with each family's edges from it."""
        graph = np.zeros((self.model.dataset.size,) * 2, bool)
        for child, terms in self.extended(families_of(dag)):
            graph[list(terms), child] = True
        return graph

    def excess_cost(self, terms: Parents) -> float:
        """What the model charges for the context among `terms`, less what it should cost, in nats.

        The model charges an edge's cost, which allows for `min_strength`. But context is needed however weak
        it is. So an optional column should cost `Selection.term_cost`, and a time's mean nothing.
        """
        context = [term for term in terms if term >= self.selection.size]
        optional = self.selection.optional[context].sum()
        return len(context) * self._edge_cost - optional * self.selection.term_cost

    def innovation_gains(self, families: list[Family]) -> np.ndarray:
        """`LocalScore.expected_gains` of a linear model of the innovations: (families, present variables).

        A slow variable's present adds little until its past is given too, as it is in its innovation.
        """
        score = self.on_innovations.score
        gains = score.addition_gains([[*parents, child] for child, parents in families])
        return gains - SCREENING_SHARE * score.edge_cost

    @cached_property
    def on_innovations(self) -> LinearModel:
        """The linear model of `Selection.innovations`. They have the present's graph, and need no context."""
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
        return self if self._inner.sketch is self._inner else self._context.on_innovations.score.sketch

    def batches_for(self, child: int) -> bool:
        return self._inner.batches_for(child)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        extended = self._context.extended(families)
        scores = np.array(self._inner.many(extended))
        if self._charged:
            scores += [self._context.excess_cost(terms) for _, terms in extended]
        return scores

    def work(self, families: list[Family]) -> np.ndarray:
        return self._inner.work(self._context.extended(families))

    def estimate_gains(self, families: list[Family]) -> np.ndarray | None:
        """The larger of `inner`'s estimate and that from the innovations."""
        expected = self._inner.expected_gains(self._context.extended(families))
        if expected is None:
            return None
        return np.maximum(expected[:, : self.size], self._context.innovation_gains(families))
