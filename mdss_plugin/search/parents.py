"""Choose a variable's parents among its predecessors, by growing the set and then shrinking it."""

from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..caching import Cache
from ..graphs import Family, Parents, families_of, graph_of, with_parent, without
from ..scores.local import LocalScore, Sum
from .protocols import Problem


class Need(NamedTuple):
    """What a selection waits for."""

    families: list[Family]  # to be scored
    additions: bool  # whether the further parents of the first are to be ranked too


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
        """How many distinct pairs of a child and a set of parents have been scored so far."""
        return len(self._score._cache)

    def batches_for(self, child: int) -> bool:
        return self._score.batches_for(child)

    def __contains__(self, family: Family) -> bool:
        """Whether this child's best parents among the given ones can be chosen from cached scores alone."""
        return family in self._chosen or next(self._steps(*family), None) is None

    def evaluate(self, families: list[Family]) -> list[float]:
        return self._score.many(self.chosen(families))

    def subgraph(self, dag: np.ndarray) -> np.ndarray:
        """`dag` with each variable's best parents among those that it has."""
        return graph_of(self.chosen(families_of(dag)))

    def chosen(self, families: Sequence[Family]) -> list[Family]:
        """Each child with its best parents among the given ones.

        Each selection runs until it lacks a score. Then what all of them lack is scored in one batch.
        """
        for cache in self._additions, self._shrunk, self._chosen:
            cache.make_room()
        runs = [self._steps(*family) for family in families if family not in self._chosen]
        while needs := {run: need for run in runs if (need := next(run, None))}:
            self._score.many([family for need in needs.values() for family in need.families])
            self._rank([*dict.fromkeys(need.families[0] for need in needs.values() if need.additions)])
            runs = list(needs)
        return [(family[0], self._chosen[family]) for family in families]

    def _steps(self, child: int, given: Parents) -> Iterator[Need]:
        """Choose among `given` by forward and then backward selection, pausing for each missing score."""
        grown = given
        if self._candidates is not None:
            grown = yield from self._forward(child, given)
        if (child, grown) not in self._shrunk:
            self._shrunk[child, grown] = yield from self._backward(child, grown)
        self._chosen[child, given] = self._shrunk[child, grown]

    def _forward(self, child: int, given: Parents) -> Generator[Need, None, Parents]:
        """From the required parents, add the best-ranked of `given` that raises the score, while any does."""
        score, parents = self._score, self._required[child]
        while True:
            if (child, parents) not in self._additions:
                yield Need([(child, parents)], additions=True)
            for other in filter(given.__contains__, self._additions[child, parents]):
                larger = with_parent(parents, other)
                if (child, larger) not in score:
                    yield Need([(child, larger)], additions=True)
                if score(child, larger) > score(child, parents):
                    parents = larger
                    break
            else:
                return parents

    def _backward(self, child: int, parents: Parents) -> Generator[Need, None, Parents]:
        """Drop the optional parent whose removal scores best, while that gains or there are too many."""
        score, required = self._score, self._required[child]
        while True:
            choices = [(child, without(parents, one)) for one in parents if one not in required]
            if len(parents) <= self._most:
                choices.insert(0, (child, parents))
            unscored = [family for family in choices if family not in score]
            if unscored:
                yield Need(unscored, additions=False)
            best = max(choices, key=lambda family: score(*family))[1]
            if best == parents:
                return parents
            parents = best

    def _rank(self, families: list[Family]) -> None:
        """For each (child, parents), store the further parents with a positive estimated gain, best first.

        The ranking is by that estimate if the child's scores are computed in batches, and otherwise by the
        exact score. Without an estimate all candidates are kept. A child at the limit on parents gets none.
        """
        if not families or self._candidates is None:
            return
        wanted = [self._candidates[child] if len(parents) < self._most else [] for child, parents in families]
        expected = self._score.expected_among(families, wanted)
        for index, (child, parents) in enumerate(families):
            gains = [1.0] * len(wanted[index]) if expected is None else expected[index].tolist()
            pairs = zip(wanted[index], gains, strict=True)
            merits = {other: gain for other, gain in pairs if gain > 0 and other not in parents}
            if not self.batches_for(child):
                merits = {other: self._score(child, with_parent(parents, other)) for other in merits}
            self._additions[child, parents] = sorted(merits, key=merits.__getitem__, reverse=True)
