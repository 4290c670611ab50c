"""A result's graph as nodes and edges, with its lagged causes, for the exports and the picture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, refuse_unknown
from .record import Record
from .tables import leading


@dataclass(frozen=True)
class View:
    """It is acyclic, since a cause some steps back is a node of its own, with `lag` and `variable`."""

    nodes: dict[str, dict[str, Any]]  # the attributes of each, by name
    edges: list[dict[str, Any]]  # each with cause, effect and settled

    def matrix(self, open_both_ways: bool = False) -> np.ndarray:
        position = {name: index for index, name in enumerate(self.nodes)}
        matrix = np.zeros((len(position),) * 2, bool)
        for edge in self.edges:
            cause, effect = position[edge["cause"]], position[edge["effect"]]
            matrix[cause, effect], matrix[effect, cause] = True, open_both_ways and not edge["settled"]
        return matrix

    def around(self, names: list[str]) -> "View":
        """Only the edges at these variables, and their ends."""
        refuse_unknown(names, list(self.nodes), "around")
        edges = [edge for edge in self.edges if edge["cause"] in names or edge["effect"] in names]
        kept = {*names, *(edge[end] for edge in edges for end in ("cause", "effect"))}
        return View({name: node for name, node in self.nodes.items() if name in kept}, edges)


def edge_records(result: Record) -> list[dict[str, Any]]:
    """The rows of `edges`, each with a flag that says whether its direction is settled."""
    position = {name: index for index, name in enumerate(result.names)}
    return [
        {**edge, "settled": not result.pdag[position[edge["effect"]], position[edge["cause"]]]}
        for edge in result.edges.to_dict("records")
    ]


def lagged_records(result: Record) -> list[dict[str, Any]]:
    """The rows of `lagged`, with the bounds of each weight."""
    first, records = leading(result.weights), result.lagged.to_dict("records")
    for edge in records:
        if found := first.get((edge["cause"], edge["effect"], edge["lag"])):
            edge["weight_lower"], edge["weight_upper"] = found[1:3]
    return records


def hidden_causes(result: Record) -> dict[str, dict[str, float]]:
    """By a name for each, its effects and their strengths."""
    causes: dict[str, dict[str, float]] = {}
    for factor, variable, loading in result.factors.itertuples(index=False):
        causes.setdefault(factor, {})[variable] = min(abs(loading), 1)
    for number, (first, second, strength, _) in enumerate(result.confounded.itertuples(index=False), 1):
        name = f"hidden {number}"
        while name in result.names:
            name += "_"
        causes[name] = {first: strength, second: strength}
    return causes


def two_headed(result: Record, size: int) -> np.ndarray:
    """`confounded` as a symmetric matrix, whose first nodes are the variables."""
    matrix = np.zeros((size, size), bool)
    for first, second in result.confounded[["first", "second"]].map(result.names.index).to_numpy():
        matrix[first, second] = matrix[second, first] = True
    return matrix


def view_of(result: Record, own_past: bool = True, domain: str | None = None) -> View:
    """With `domain`, it has a node of that name, which points at what changes."""
    nodes: dict[str, dict[str, Any]] = {name: {"changing": name in result.changing} for name in result.names}
    edges = edge_records(result)
    for edge in lagged_records(result):
        if own_past or edge["cause"] != edge["effect"]:
            name = f"{edge['cause']}:{edge['lag']}"  # as Tetrad has it
            while name in result.names:
                name += "_"
            nodes[name] = {"changing": False, "variable": edge["cause"], "lag": edge["lag"]}
            edges.append({**edge, "cause": name, "settled": True})
    for name, children in hidden_causes(result).items():
        nodes[name] = {
            "changing": name in set(result.shifts["variable"]),
            "observed": "no",
        }  # as DoWhy has it
        edges += [
            {"cause": name, "effect": child, "strength": size, "settled": True}
            for child, size in children.items()
        ]
    if domain is not None:
        if not isinstance(domain, str) or domain in nodes:
            raise InputError(f"domain must be a new name for the node of the domains, not {domain!r}.")
        nodes[domain] = {"changing": False, "is_domain": True}
        edges += [
            {"cause": domain, "effect": name, "settled": True}
            for name, node in nodes.items()
            if node["changing"]
        ]
    return View(nodes, edges)
