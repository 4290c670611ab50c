"""Mend a searcher's graph for the constraints that the searcher could not be told."""

import numpy as np

from ..graphs import Family, causal_order, families_of, is_acyclic, parents_of, without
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

    def batches_for(self, child: int) -> bool:
        return self._score.batches_for(child)

    def evaluate(self, families: list[Family]) -> list[float]:
        return self._score.many(self._subsets(families))

    def subgraph(self, dag: np.ndarray) -> np.ndarray:
        kept = np.zeros_like(dag)
        for child, parents in self._subsets(families_of(dag)):
            kept[list(parents), child] = True
        return kept

    def _subsets(self, families: list[Family]) -> list[Family]:
        """All families shed their parents in step, so that each round is one batch."""
        best, required = list(families), self._constraints.required
        unfinished = list(range(len(best)))
        while rivals := {
            index: [(child, without(parents, p)) for p in parents if not required[p, child]]
            for index in unfinished
            for child, parents in [best[index]]
        }:
            self._score.many(
                [family for index, smaller in rivals.items() for family in (best[index], *smaller)]
            )
            unfinished = [
                index for index, smaller in rivals.items() if smaller and self._shed(best, index, smaller)
            ]
        return best

    def _shed(self, best: list[Family], index: int, smaller: list[Family]) -> bool:
        whole, *scores = self._score.many([best[index], *smaller])
        if whole >= max(scores) and len(best[index][1]) <= self._constraints.max_parents:
            return False
        best[index] = smaller[scores.index(max(scores))]
        return True
