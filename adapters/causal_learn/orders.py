"""Run causal-learn's BOSS or GRaSP on a score of each variable given its predecessors."""

import random
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

import numpy as np

from mdss_plugin.hosting import BestParents, Family, LocalScore, families_of, graph_of, with_parent, without

from ..rebinding import attribute, private_copy
from .host import HOST, placeholder_data, stock, with_score

#: The partners that one move may pass, either way. Longer ways take several moves, or a hub would be scored
#: as the child of all its neighbours. At half of this, a graph with 4 edges per variable often gets stuck.
REACH = 16


@dataclass(frozen=True)
class Orders:
    """Either stage, as a search over orders. Only the predecessors that `pairs` marks count."""

    score: LocalScore  # if it is `BestParents`, the graph holds the parents that it chooses
    pairs: np.ndarray
    required: np.ndarray
    max_parents: int
    coupling: Callable[[np.ndarray], float] | None = None
    #: The variables that may have a better place at the start. By default, all.
    restless: np.ndarray | None = None

    def search(self, name: str, start: list[int], seed: int, **host_arguments: Any) -> np.ndarray:
        """Run the host's "boss" or "grasp" from the order `start`, and return its DAG."""
        walk = _Walk(self, start)
        dag = np.zeros_like(self.pairs)
        names = {
            "GST": walk.tree,
            "random": random.Random(seed),
            # The host's own graph takes cubic time to fill, and its CPDAG would lose our directions.
            "GraphNode": int,
            "GeneralGraph": lambda _: SimpleNamespace(
                add_directed_edge=lambda *ends: dag.__setitem__(ends, True)
            ),
            "dag2cpdag": lambda _: None,
        }
        hook = attribute(HOST, stock(name).__globals__, "better_mutation" if name == "boss" else "Order")
        if name == "boss":
            names["better_mutation"] = walk.localised(hook)
        else:
            at_start = private_copy(HOST, hook.__init__, random=SimpleNamespace(shuffle=walk.arrange))
            names["Order"] = type("Order", (hook,), {"__init__": at_start})
        # The host asks the score itself only for first values, which it overwrites.
        unused = SimpleNamespace(data=placeholder_data(len(start)), score=lambda *_: 0.0)
        search = with_score(name, unused, ["dfs"] if name == "grasp" else [], **names)
        search(**{"verbose": False, "node_names": range(len(start)), **host_arguments})
        return dag


class _Walk:
    """One run. It answers for the host's grow-shrink trees, and gathers the requests of many moves."""

    def __init__(self, orders: Orders, start: list[int]) -> None:
        self.orders = orders
        self.place = np.argsort(start).tolist()
        self.candidates = [set(some) for _, some in families_of(orders.pairs)]
        self.partners = [some for _, some in families_of(orders.pairs | orders.pairs.T)]
        self.required = [set(some) for _, some in families_of(orders.required)]
        self.before = [self._before(variable) for variable in range(len(start))]
        self.settled = set() if orders.restless is None else set(np.flatnonzero(~orders.restless).tolist())
        self.started = False
        self.waiting: set[int] = set()
        self.wanted: list[Family] = list(enumerate(self.before))

    def arrange(self, order: list[int]) -> None:
        """Put the host's first order as the start has it."""
        order.sort(key=self.place.__getitem__)
        self.started = True

    def tree(self, child: int, _score: Any) -> SimpleNamespace:
        def trace(prefix: list[int], parents: list[int]) -> float:
            self._fetch()
            family = child, tuple(sorted(self.candidates[child].intersection(prefix)))
            value, score = self._value(family), self.orders.score
            if isinstance(score, BestParents) and value > -np.inf:
                [family] = score.chosen([family])
            parents += family[1]
            return value

        return SimpleNamespace(trace=trace)

    def localised(self, host_mutation: Callable[..., bool]) -> Callable[..., bool]:
        """The host's move of one variable, among its partners alone: no other score can change.

        A move that needs new scores waits for the next sweep, so that all such moves share their batches.
        """

        def mutation(variable: int, order: list[int], _trees: Any) -> bool:
            if not self.started:
                self.arrange(order)
            if variable in self.settled:
                return False
            if variable in self.waiting:
                self._fetch()
            near, at = self._within_reach(variable)
            own, others = self._families(variable, near)
            unknown = [family for family in (*own, *others) if self._is_worth_waiting(family)]
            if unknown:
                self.waiting.add(variable)
                self.wanted += unknown
                return True
            values = [self._value(f) - self._coupling(variable, near, j) for j, f in enumerate(own)]
            trees = {variable: SimpleNamespace(trace=lambda prefix: values[len(prefix)])}
            for other, *pair in zip(near, others[::2], others[1::2], strict=True):
                both = [*map(self._value, pair)]
                trees[other] = SimpleNamespace(trace=lambda prefix, both=both: both[variable in prefix])
            local = [*near[:at], variable, *near[at:]]
            self.settled.add(variable)
            if not host_mutation(variable, local, trees):
                return False
            self._move(variable, order, near, at, local.index(variable))
            return True

        return mutation

    def _fetch(self) -> None:
        if self.wanted:
            self.orders.score.many(self.wanted)
            self.waiting, self.wanted = set(), []

    def _is_worth_waiting(self, family: Family) -> bool:
        score = self.orders.score
        return self._admits(*family) and score.batches_for(family[0]) and family not in score

    def _within_reach(self, variable: int) -> tuple[list[int], int]:
        """The partners that it may pass, in order, and how many of them come before it."""
        near = sorted(self.partners[variable], key=self.place.__getitem__)
        at = bisect_left(near, self.place[variable], key=self.place.__getitem__)
        earlier = [*takewhile(lambda one: one not in self.required[variable], near[:at][::-1][:REACH])]
        later = takewhile(lambda one: variable not in self.required[one], near[at : at + REACH])
        return [*reversed(earlier), *later], len(earlier)

    def _families(self, variable: int, near: list[int]) -> tuple[list[Family], list[Family]]:
        """The families that a move compares.

        They are the variable's own at each place among `near`, and then each partner's without it and with
        it.
        """
        own = [tuple(one for one in self.before[variable] if one not in near)]
        others = []
        for other in near:
            own.append(with_parent(own[-1], other) if other in self.candidates[variable] else own[-1])
            rest = without(self.before[other], variable)
            joined = with_parent(rest, variable) if variable in self.candidates[other] else rest
            others += [(other, rest), (other, joined)]
        return [(variable, some) for some in own], others

    def _move(self, variable: int, order: list[int], near: list[int], old: int, new: int) -> None:
        """Take `variable` from place `old` among its partners to `new`, and wake those that this affects."""
        order.remove(variable)
        order.insert(order.index(near[new]) if new < old else order.index(near[new - 1]) + 1, variable)
        self.place = np.argsort(order).tolist()
        for moved in (variable, *near[min(old, new) : max(old, new)]):
            self.before[moved] = self._before(moved)
            self.settled -= self.settled if self.orders.coupling else {moved, *self.partners[moved]}

    def _coupling(self, variable: int, near: list[int], place: int) -> float:
        """The cost that does not split over variables, with `variable` after so many of its partners."""
        if not self.orders.coupling:
            return 0.0
        graph = graph_of(list(enumerate(self.before)))
        graph[near, variable] = earlier = np.arange(len(near)) < place
        graph[variable, near] = ~earlier
        return self.orders.coupling(graph)

    def _before(self, child: int) -> tuple[int, ...]:
        """The candidate parents that come before `child` in the present order."""
        return tuple(sorted(one for one in self.candidates[child] if self.place[one] < self.place[child]))

    def _admits(self, child: int, predecessors: Sequence[int]) -> bool:
        return len(predecessors) <= self.orders.max_parents and self.required[child].issubset(predecessors)

    def _value(self, family: Family) -> float:
        return self.orders.score(*family) if self._admits(*family) else -np.inf
