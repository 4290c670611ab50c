"""Our local score in the shapes that causal-learn's searchers call, with requests gathered in batches."""

from collections.abc import Iterable

from mdss_plugin.hosting import (
    Parents,
    Problem,
    parents_of,
    with_parent,
)

from .host import placeholder_data


def required_bonus(problem: Problem) -> float:
    """More than an edge can cost, yet small enough to leave sums of scores exact."""
    return 1000.0 + round(max(map(abs, problem.score.many([(v, ()) for v in range(problem.score.size)]))))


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
