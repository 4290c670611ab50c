"""The graph of fitted mechanisms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import networkx as nx
import numpy as np

from ...data.columns import Column
from ...data.copies import Copy
from .mechanism import FittedMechanism
from .variable import Variable


@dataclass(frozen=True, eq=False)
class StructuralModel:
    variables: Sequence[Variable]
    mechanisms: Mapping[int, FittedMechanism]  # by child, in causal order
    shares: np.ndarray  # (domains,): of the population
    rows: np.ndarray  # (domains,): the effective number of rows in each
    #: The columns without an equation, and their value in each domain.
    traits: Sequence[tuple[Column, np.ndarray]]
    #: By name, those of `traits` that follow from other columns instead.
    copies: Mapping[str, Copy] = field(default_factory=dict)

    @cached_property
    def places(self) -> dict[str, int]:
        """By name, the index in `variables` of each user's column that has an equation."""
        return {v.column.name: place for place, v in enumerate(self.variables) if not v.in_context}

    @cached_property
    def columns(self) -> dict[str, Column]:
        """All the user's columns by name: those with an equation, domains' constants, and copies."""
        fitted = {name: self.variables[place].column for name, place in self.places.items()}
        return fitted | {column.name: column for column, _ in self.traits}

    @cached_property
    def graph(self) -> nx.DiGraph:
        """An edge from each regressor to its child, holding its `Term`. Lags are nodes of their own."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self.mechanisms)
        graph.add_edges_from(
            (t.variable, child, {"term": t}) for child, m in self.mechanisms.items() for t in m.terms
        )
        return graph

    @cached_property
    def open_edges(self) -> list[tuple[int, int]]:
        """The edges of the reported graph whose direction is not settled."""
        return [(a, b) for a, b, term in self.graph.edges(data="term") if not (term.settled or term.weak)]

    @cached_property
    def sources(self) -> dict[int, int]:
        """For each lagged copy, the variable whose past it is."""
        return {
            child: self.places[mechanism.variable.column.name]
            for child, mechanism in self.mechanisms.items()
            if mechanism.variable.lag and mechanism.variable.column.name in self.places
        }

    @cached_property
    def twins(self) -> dict[int, int]:
        """Map each hidden cause that is some variable's noise to that variable."""
        return {
            v: self.places[self.variables[v].column.name]
            for v in self.mechanisms
            if self.variables[v].role == "noise"
        }

    @cached_property
    def flow(self) -> nx.DiGraph:
        """`graph` without the edges into lags, cycles and factors, but with each variable -> its lags."""
        flow = self.graph.copy()
        flow.remove_edges_from([edge for edge in self.graph.edges if self.variables[edge[1]].in_context])
        flow.add_edges_from((source, copy) for copy, source in self.sources.items())
        return flow

    def rows_in(self, domain: int | None) -> float:
        """The effective number of rows in one domain or, for None, in all."""
        return self.rows.sum() if domain is None else self.rows[domain]

    def between(self, cause: int, outcome: int, later: bool = False) -> list[FittedMechanism]:
        """The equations after `cause` on paths to `outcome`, in causal order; via lags too if `later`."""
        graph = self.flow if later else self.graph
        passed = nx.descendants(graph, cause) & {outcome, *nx.ancestors(graph, outcome)}
        return [m for child, m in self.mechanisms.items() if child in passed and not m.variable.in_context]

    def behind(self, wanted: Iterable[int], later: bool = False) -> list[FittedMechanism]:
        """The equations of `wanted` and their ancestors, in causal order; via lags too if `later`."""
        graph = (nx.compose(self.graph, self.flow) if later else self.graph).reverse(copy=False)
        needed = {variable for layer in nx.bfs_layers(graph, list(wanted)) for variable in layer}
        return [mechanism for child, mechanism in self.mechanisms.items() if child in needed]
