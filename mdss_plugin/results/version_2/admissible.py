"""The ways of turning the open edges that can matter to one effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import networkx as nx
import numpy as np

from ...errors import InputError
from .equation import Equation

Graph = dict[str, Equation]  # by child
MOST_GRAPHS = 20_000
ADVICE = "Run discover again, which gives a range however many there are."


class Admissible:
    def __init__(self, names: Sequence[str], pdag: np.ndarray, equations: Sequence[Equation]) -> None:
        """Each variable's first equation is that of the best graph."""
        self._possible = nx.relabel_nodes(nx.DiGraph(pdag), dict(enumerate(names)))
        self._settled = nx.difference(self._possible, self._possible.reverse())
        self._choices: dict[str, list[Equation]] = defaultdict(list)
        for equation in equations:
            self._choices[equation.child].append(equation)

    @property
    def best(self) -> Graph:
        return {name: choices[0] for name, choices in self._choices.items()}

    def graphs(self, cause: str, outcome: str) -> Iterator[Graph]:
        """Choose parents for the outcome, then for those of them that the cause might reach, and so on."""
        reached = nx.descendants(self._possible, cause)
        stack: list[tuple[Graph, nx.DiGraph]] = [({}, nx.DiGraph())]
        for _ in range(MOST_GRAPHS):
            if not stack:
                return
            graph, turned = stack.pop()
            while waiting := sorted(
                {outcome}.union(*(e.parents for e in graph.values())) & reached - set(graph)
            ):
                if undecided := [name for name in waiting if self._open(name)][:1]:
                    stack += self._branches(undecided[0], graph, turned)
                    break
                graph = graph | {name: self._choices[name][0] for name in waiting}
            else:
                yield graph
        raise InputError(f"The effect of {cause!r} on {outcome!r} depends on too many open edges. {ADVICE}")

    def _open(self, name: str) -> set[str]:
        return set(self._possible.pred[name]) & set(self._possible.succ[name])

    def _branches(self, name: str, graph: Graph, turned: nx.DiGraph) -> Iterator[tuple[Graph, nx.DiGraph]]:
        """`turned` holds the open edges that have been given a direction."""
        if len(self._choices[name]) == 1:
            raise InputError(f"{name!r} has too many open edges for an effect through it. {ADVICE}")
        for equation in self._agreeing(name, turned):
            further = turned.copy()
            further.add_edges_from(
                (o, name) if o in equation.parents else (name, o) for o in self._open(name)
            )
            if all(
                len(self._choices[other]) == 1 or self._agreeing(other, further) for other in self._open(name)
            ) and nx.is_directed_acyclic_graph(nx.DiGraph([*self._settled.edges, *further.edges])):
                yield graph | {name: equation}, further

    def _agreeing(self, name: str, turned: nx.DiGraph) -> list[Equation]:
        into, out_of = set(turned.pred.get(name, ())), set(turned.succ.get(name, ()))
        return [e for e in self._choices[name] if into <= e.parents and not out_of & e.parents]
