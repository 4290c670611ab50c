"""Choose a variable's parents among its predecessors, by growing the set and then shrinking it."""

from collections.abc import Sequence

import numpy as np

from ..caching import Cache
from ..graphs import Family, Parents, families_of, graph_of, parents_of, with_parent, without
from ..models.score import LocalScore, Sum
from .protocols import Problem


class BestParents(LocalScore):
    """The score of a child's best parents among the given ones, which must hold those that are required.

    It grows along `pairs`. Without them it starts from all that are given, and so keeps two parents whose
    effects cancel. All families take their steps together, so that each round is one batch.
    """

    def __init__(self, problem: Problem, pairs: np.ndarray | None = None) -> None:
        super().__init__(problem.score.size)
        # A cache of its own, so that the course of a search does not depend on what others have scored.
        self._score, self._source = Sum(problem.score), problem.score
        self._pairs, self._most = pairs, problem.constraints.max_parents
        self._required = [parents for _, parents in families_of(problem.constraints.required)]
        self._additions: Cache[Family, list[Parents]] = Cache()
        self._chosen: Cache[Family, Parents] = Cache()
        self._unscored: list[Family] = []
        self._unranked: list[Family] = []

    def batches_for(self, child: int) -> bool:
        return self._source.batches_for(child)

    def __contains__(self, family: Family) -> bool:
        return self._choose(*family)

    def evaluate(self, families: list[Family]) -> list[float]:
        return self._score.many(self.chosen(families))

    def subgraph(self, dag: np.ndarray) -> np.ndarray:
        return graph_of(self.chosen(families_of(dag)))

    def chosen(self, families: Sequence[Family]) -> list[Family]:
        self._chosen.make_room()
        self._additions.make_room()
        self._unscored, self._unranked, waiting = [], [], families
        while waiting := [family for family in waiting if not self._choose(*family)]:
            self._score.many(self._unscored + self._unranked)
            self._rank(list(dict.fromkeys(self._unranked)))
            self._unscored, self._unranked = [], []
        return [(family[0], self._chosen[family]) for family in families]

    def _choose(self, child: int, given: Parents) -> bool:
        """Go as far as the known scores lead, and note what the next step needs."""
        if (child, given) in self._chosen:
            return True
        score, parents = self._score, given if self._pairs is None else self._grown(child, set(given))
        while parents is not None:
            smaller = [(child, without(parents, p)) for p in parents if p not in self._required[child]]
            if unscored := [family for family in (*smaller, (child, parents)) if family not in score]:
                self._unscored += unscored
                break
            best = max(smaller, key=lambda family: score(*family), default=(child, parents))
            if score(*best) <= score(child, parents) and len(parents) <= self._most:
                self._chosen[child, given] = parents
                return True
            parents = best[1]
        return False

    def _grown(self, child: int, given: set[int]) -> Parents | None:
        score, parents = self._score, self._required[child]
        while (additions := self._additions.get((child, parents))) is not None:
            for larger in filter(given.issuperset, additions):
                if (child, larger) not in score:
                    self._unranked.append((child, larger))
                    return None
                if score(child, larger) > score(child, parents):
                    parents = larger
                    break
            else:
                return parents
        self._unranked.append((child, parents))
        return None

    def _rank(self, families: list[Family]) -> None:
        """List each family's promising additions, best first. Where scoring is cheap, the estimate is good."""
        score, prospects = self._score, self._source.prospects(families) if families else None
        for index, (child, parents) in enumerate(families):
            others = [one for one in parents_of(self._pairs, child) if one not in parents]
            if prospects is not None:
                gains = prospects[index, others].tolist()
                others = [one for gain, one in sorted(zip(gains, others), reverse=True) if gain > 0]
            larger = [with_parent(parents, one) for one in others if len(parents) < self._most]
            if not self.batches_for(child):
                larger.sort(key=lambda some: -score(child, some))
            self._additions[child, parents] = larger
