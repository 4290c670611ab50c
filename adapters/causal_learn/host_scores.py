"""Our local score in the shapes that causal-learn's searchers call, with requests gathered in batches."""

from collections.abc import Iterable, Sequence

import numpy as np
from causallearn.search.PermutationBased.gst import GST, GSTNode

from mdss_plugin.hosting import (
    Cache,
    Family,
    LocalScore,
    Parents,
    Problem,
    parents_of,
    with_parent,
    without,
)

from .host import placeholder_data

CACHED_PREFIXES = 10_000  # per variable


def required_bonus(problem: Problem) -> float:
    """More than an edge can cost, yet small enough to leave sums of scores exact."""
    return 1000.0 + round(max(map(abs, problem.score.many([(v, ()) for v in range(problem.score.size)]))))


def undominated_parents(score: LocalScore, child: int, sets: list[Parents]) -> list[tuple[Parents, float]]:
    """For exact search: the parent sets that beat their subsets, with their losses, best first."""
    best_within: dict[Parents, float] = {}
    kept = []
    for parents, value in zip(sets, score.many([(child, some) for some in sets]), strict=True):
        rival = max((best_within.get(without(parents, gone), -np.inf) for gone in parents), default=-np.inf)
        best_within[parents] = max(value, rival)
        if value > rival:
            kept.append((parents, -value))
    return sorted(kept, key=lambda entry: entry[1])


class OrderScore:
    """For the searches over orders. The host's variable ``i`` is ours ``order[i]``, which sets its start."""

    def __init__(self, problem: Problem, order: Sequence[int], candidates: np.ndarray) -> None:
        self.data = placeholder_data(len(order))
        self._score, self._order = problem.score, list(order)
        self._max_parents = problem.constraints.max_parents
        self._bonus = required_bonus(problem)
        relabelled = np.ix_(order, order)
        self.candidates = (candidates & problem.constraints.allowed)[relabelled]
        required = problem.constraints.required[relabelled]
        self._required = [set(parents_of(required, child)) for child in range(len(order))]

    def score(self, child: int, parents: Sequence[int]) -> float:
        if len(parents) > self._max_parents:
            return -np.inf
        value = self._score(*self._family(child, parents))
        required = self._required[child]
        return value + self._bonus * len(required.intersection(parents)) if required else value

    score_nocache = score

    def promising(self, child: int, parents: Sequence[int], available: list[int]) -> list[int]:
        prospects = self._score.prospects([self._family(child, parents)]) if available else None
        if prospects is None:
            return available
        return [
            one for one in available if prospects[0, self._order[one]] > 0 or one in self._required[child]
        ]

    def prefetch(self, child: int, parent_sets: Iterable[Sequence[int]]) -> None:
        if self._score.batches_for(self._order[child]):
            self._score.many(
                [self._family(child, some) for some in parent_sets if len(some) <= self._max_parents]
            )

    def _family(self, child: int, parents: Sequence[int]) -> Family:
        order = self._order
        return order[child], tuple(sorted([order[parent] for parent in parents]))


class BatchingTree(GST):
    """The host's grow-shrink tree, kept to a variable's candidate parents."""

    def __init__(self, vertex: int, score: OrderScore) -> None:
        super().__init__(vertex, score)
        self.root = _BatchingNode(self)
        self._candidates = frozenset(parents_of(score.candidates, vertex))
        self._traced: Cache[frozenset[int], tuple[float, list[int]]] = Cache(CACHED_PREFIXES)

    def trace(self, prefix: list[int], parents: list[int] | None = None) -> float:
        usable = self._candidates.intersection(prefix)
        if usable not in self._traced:
            self._traced.make_room()
            chosen: list[int] = []
            self._traced[usable] = self.root.trace(usable, sorted(self._candidates), chosen), chosen
        score, chosen = self._traced[usable]
        if parents is not None:
            parents.extend(chosen)
        return score


class _BatchingNode(GSTNode):
    def grow(self, available: list[int], parents: list[int]) -> None:
        available = self.tree.score.promising(self.tree.vertex, parents, available)
        larger = [[*parents, added] for added in available]
        smaller = [[parent for parent in parents if parent != gone] for gone in parents]  # for shrink
        self.tree.score.prefetch(self.tree.vertex, larger + smaller)
        super().grow(available, parents)
        self.branches: list[GSTNode] = [
            _BatchingNode(self.tree, each.add, each.grow_score) for each in self.branches
        ]


class EquivalenceScore:
    """For GES, which may turn any edge round. So it is told only which pairs must or must not be joined.

    A penalty on one direction would be collected as a gain when the edge is deleted as the other.
    """

    def __init__(self, problem: Problem) -> None:
        self.data = placeholder_data(problem.score.size)
        self._score = problem.score
        allowed, required = problem.constraints.allowed, problem.constraints.required
        self._joinable = allowed | allowed.T
        self._offsets = required_bonus(problem) * ((required | required.T).astype(int) - ~self._joinable)
        self._last_miss: dict[int, Parents] = {}

    def score(self, child: int, parents: Iterable[int]) -> float:
        child, chosen = int(child), tuple(sorted(map(int, parents)))
        if (child, chosen) not in self._score and self._score.batches_for(child):
            self._prefetch(child, chosen)
        return self._score(child, chosen) + sum(self._offsets[parent, child] for parent in chosen)

    def _prefetch(self, child: int, parents: Parents) -> None:
        """Two requests that differ in one parent show that GES is trying every addition to the rest."""
        last, self._last_miss[child] = self._last_miss.get(child, ()), parents
        base = tuple(parent for parent in parents if parent in last)
        if len(last) == len(parents) == len(base) + 1:
            others = set(parents_of(self._joinable, child)).difference(base)
            self._score.many([(child, with_parent(base, other)) for other in sorted(others)])
