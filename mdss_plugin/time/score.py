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


class Widening:
    """Gives each family the context that `selection` chooses."""

    def __init__(self, model: Model, selection: Selection) -> None:
        self.model, self.selection = model, selection
        self._wide: Cache[Family, Parents] = Cache(MOST_CACHED)
        self._edge_cost = edge_cost(selection.rows, model.dataset.size, model.options)

    def __call__(self, families: list[Family]) -> list[Family]:
        self._wide.make_room()
        if new := [family for family in dict.fromkeys(families) if family not in self._wide]:
            for family, terms in zip(new, self.selection.choose(new), strict=True):
                self._wide[family] = family[1] + terms
        return [(family[0], self._wide[family]) for family in families]

    def graph(self, dag: np.ndarray) -> np.ndarray:
        wide = np.zeros((self.model.dataset.size,) * 2, bool)
        for child, parents in self(families_of(dag)):
            wide[list(parents), child] = True
        return wide

    def refund(self, parents: Parents) -> float:
        """The model prices context like an edge. But it is needed however weak it is, so it pays less."""
        context = [parent for parent in parents if parent >= self.selection.size]
        return len(context) * self._edge_cost - self.selection.optional[context].sum() * self.selection.price

    def innovation_gains(self, families: list[Family]) -> np.ndarray:
        """A slow variable's present adds little until its past is given too, as it is in its innovation."""
        score = self.on_innovations.score
        gains = score.addition_gains([[*parents, child] for child, parents in families])
        return gains - SCREENING_SHARE * score.edge_cost

    @cached_property
    def on_innovations(self) -> LinearModel:
        values = self.selection.innovations
        present = without_context(self.model.dataset)
        dataset = replace(present, values=values, gaps=None, dependence=present.inflation, with_context=None)
        return LinearModel(dataset, self.model.options)


class InContext(LocalScore):
    """`wide` is a score over the context too. With `priced` it has charged for each parent."""

    def __init__(self, wide: LocalScore, widening: Widening, priced: bool = True) -> None:
        super().__init__(widening.selection.size)
        self._wide, self._widening, self._priced = wide, widening, priced
        self.batches_well = wide.batches_well

    @cached_property
    def sketch(self) -> LocalScore:
        """What the past leaves of the variables has the present's graph, and needs no context."""
        return self if self._wide.sketch is self._wide else self._widening.on_innovations.score.sketch

    def batches_for(self, child: int) -> bool:
        return self._wide.batches_for(child)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        wide = self._widening(families)
        return np.add(self._wide.many(wide), [self._priced * self._widening.refund(some) for _, some in wide])

    def work(self, families: list[Family]) -> np.ndarray:
        return self._wide.work(self._widening(families))

    def estimate_gains(self, families: list[Family]) -> np.ndarray | None:
        if (expected := self._wide.expected_gains(self._widening(families))) is None:
            return None
        return np.maximum(expected[:, : self.size], self._widening.innovation_gains(families))
