"""Choose a variable's parents among its predecessors, by growing the set and then shrinking it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..caching import Cache
from ..graphs import Family, Parents, families_of, graph_of, with_parent
from ..scores.local import LocalScore, Sum
from .protocols import Problem

Need = tuple[list[Family], bool]  # families to score, and whether their additions are wanted too


class BestParents(LocalScore):
    """The score of a child's best parents among the given ones, which must hold those that are required.

    It grows along `pairs`. Without them it starts from all that are given, and so keeps two parents whose
    effects cancel. All families take their steps together, so that each round is one batch.
    """

    def __init__(self, problem: Problem, pairs: np.ndarray | None = None) -> None:
        super().__init__(problem.score.size)
        # A cache of its own, so that the course of a search does not depend on what others have scored.
        self._score = Sum(problem.score)
        self._candidates = None if pairs is None else [list(some) for _, some in families_of(pairs)]
        self._required = [parents for _, parents in families_of(problem.constraints.required)]
        self._most = problem.constraints.max_parents
        self._additions: Cache[Family, list[int]] = Cache()
        self._shrunk: Cache[Family, Parents] = Cache()
        self._chosen: Cache[Family, Parents] = Cache()

    @property
    def scored(self) -> int:
        """How many families it has asked for."""
        return len(self._score._cache)

    def batches_for(self, child: int) -> bool:
        return self._score.batches_for(child)

    def __contains__(self, family: Family) -> bool:
        return family in self._chosen or next(self._steps(*family), None) is None

    def evaluate(self, families: list[Family]) -> list[float]:
        return self._score.many(self.chosen(families))

    def subgraph(self, dag: np.ndarray) -> np.ndarray:
        return graph_of(self.chosen(families_of(dag)))

    def chosen(self, families: Sequence[Family]) -> list[Family]:
        for cache in self._additions, self._shrunk, self._chosen:
            cache.make_room()
        runs = [self._steps(*family) for family in families if family not in self._chosen]
        while needs := {run: need for run in runs if (need := next(run, None))}:
            self._score.many([family for some, _ in needs.values() for family in some])
            self._rank([*dict.fromkeys(some[0] for some, to_rank in needs.values() if to_rank)])
            runs = list(needs)
        return [(family[0], self._chosen[family]) for family in families]

    def _steps(self, child: int, given: Parents) -> Iterator[Need]:
        score, required = self._score, self._required[child]
        parents = given if self._candidates is None else required
        while self._candidates:
            if (child, parents) not in self._additions:
                yield [(child, parents)], True
            for other in filter(given.__contains__, self._additions[child, parents]):
                if (child, larger := with_parent(parents, other)) not in score:
                    yield [(child, larger)], True
                if score(child, larger) > score(child, parents):
                    parents = larger
                    break
            else:
                break
        grown = parents
        while (child, grown) not in self._shrunk:
            rivals = [
                (child, parents[:i] + parents[i + 1 :])
                for i, one in enumerate(parents)
                if one not in required
            ]
            rivals = [(child, parents)] * (len(parents) <= self._most) + rivals
            if unscored := [family for family in rivals if family not in score]:
                yield unscored, False
            best = max(rivals, key=lambda family: score(*family))[1]
            if best == parents:
                self._shrunk[child, grown] = best
            parents = best
        self._chosen[child, given] = self._shrunk[child, grown]

    def _rank(self, families: list[Family]) -> None:
        """List each family's promising additions, best first: by estimates, or where it is slow by score."""
        score, candidates = self._score, self._candidates or []
        wanted = [candidates[child] * (len(parents) < self._most) for child, parents in families]
        expected = score.expected_among(families, wanted) if families else None
        for index, ((child, parents), others) in enumerate(zip(families, wanted, strict=True)):
            gains = [1.0] * len(others) if expected is None else expected[index].tolist()
            found = {
                one: gain for one, gain in zip(others, gains, strict=True) if gain > 0 and one not in parents
            }
            if not self.batches_for(child):
                found = {one: score(child, with_parent(parents, one)) for one in found}
            self._additions[child, parents] = sorted(found, key=found.__getitem__, reverse=True)
