"""The graph of fitted mechanisms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np

from .mechanism import FittedMechanism
from .variable import Variable


@dataclass(frozen=True, eq=False)
class StructuralModel:
    variables: Sequence[Variable]
    mechanisms: Mapping[int, FittedMechanism]  # by child, in causal order
    shares: np.ndarray  # (domains,): of the population
    rows: np.ndarray  # (domains,): the independent rows that each was worth

    @cached_property
    def places(self) -> dict[str, int]:
        """The user's variables, by name."""
        return {v.column.name: place for place, v in enumerate(self.variables) if not v.in_context}

    @cached_property
    def graph(self) -> nx.DiGraph:
        """With the weak parents. Each edge has its `term`."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self.mechanisms)
        graph.add_edges_from(
            (t.variable, child, {"term": t}) for child, m in self.mechanisms.items() for t in m.terms
        )
        return graph

    def between(self, cause: int, outcome: int) -> list[FittedMechanism]:
        """The mechanisms on the paths, after the cause and in causal order."""
        passed = nx.descendants(self.graph, cause) & {outcome, *nx.ancestors(self.graph, outcome)}
        return [mechanism for child, mechanism in self.mechanisms.items() if child in passed]

    def simulate(self, wanted: Iterable[int], domain: int | None, rows: int, seed: int = 0) -> "Population":
        """These variables and their ancestors, in one domain or in all of them under the overall weights."""
        needed = set(wanted)
        for child in reversed(list(self.mechanisms)):
            needed.update(term.variable for term in self.mechanisms[child].terms if child in needed)
        rng = np.random.default_rng(seed)
        domains = np.searchsorted(self.shares.cumsum()[:-1], rng.permutation(rows) / rows, "right")
        population = Population(domain, domains if domain is None else np.full(rows, domain), {}, {})
        for child, mechanism in self.mechanisms.items():
            if child in needed:
                population.chances[child] = (
                    np.random.default_rng([seed, 1 + child]).permutation(rows) + 0.5
                ) / rows
                features = mechanism.features(population.values, rows)
                population.values[child] = population.drawn(
                    mechanism, mechanism.signal(features, mechanism.weights(domain).values)
                )
        return population


@dataclass(frozen=True)
class Population:
    """Simulated rows, with the random numbers that made them."""

    domain: int | None
    domains: np.ndarray  # (rows,)
    values: dict[int, np.ndarray]  # by variable, standardised
    chances: dict[int, np.ndarray]

    def drawn(self, mechanism: FittedMechanism, signal: np.ndarray) -> np.ndarray:
        return mechanism.sample(signal, self.domains, self.domain is not None, self.chances[mechanism.child])

    def head(self, rows: int) -> "Population":
        values, chances = (
            {v: each[:rows] for v, each in table.items()} for table in (self.values, self.chances)
        )
        return Population(self.domain, self.domains[:rows], values, chances)
