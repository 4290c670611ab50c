"""Mend a searcher's graph for the constraints that the searcher could not be told."""

import numpy as np

from ..graphs import Family, Parents, causal_order, is_acyclic, parents_of, without
from ..models.score import LocalScore
from .protocols import Problem


def conform(dag: np.ndarray, problem: Problem) -> np.ndarray:
    constraints = problem.constraints
    if all(constraints.admits(child, parents_of(dag, child)) for child in range(len(dag))):
        return dag
    skeleton = dag | dag.T
    precedes = constraints.required.copy()
    for cause, effect in np.argwhere(skeleton & constraints.allowed & ~constraints.allowed.T & ~precedes):
        precedes[cause, effect] = True
        precedes[cause, effect] = is_acyclic(precedes)
    rank = np.argsort(causal_order(precedes, causal_order(dag)))
    repaired = constraints.required | (skeleton & constraints.allowed & (rank[:, None] < rank))
    return BestSubsetScore(problem).subgraph(repaired)


class BestSubsetScore(LocalScore):
    """The score of the parents that are left after greedily dropping those that do not pay."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.score.size)
        self.batches_well = problem.score.batches_well
        self._score, self._constraints = problem.score, problem.constraints

    def evaluate(self, families: list[Family]) -> list[float]:
        self._score.many(families)  # in one batch
        return [self._score(child, self._subset(child, parents)) for child, parents in families]

    def subgraph(self, dag: np.ndarray) -> np.ndarray:
        kept = np.zeros_like(dag)
        for child in range(len(dag)):
            kept[list(self._subset(child, parents_of(dag, child))), child] = True
        return kept

    def _subset(self, child: int, parents: Parents) -> Parents:
        while smaller := [without(parents, p) for p in parents if not self._constraints.required[p, child]]:
            whole, *scores = self._score.many([(child, some) for some in (parents, *smaller)])
            if whole >= max(scores) and len(parents) <= self._constraints.max_parents:
                break
            parents = smaller[np.argmax(scores)]
        return parents
