"""A result's graph as nodes and edges, with its lagged and hidden causes, for the exports and the picture."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, refuse_unknown
from .record import Record
from .tables import main_weights


@dataclass(frozen=True)
class View:
    """An acyclic graph. A lagged cause is a node of its own, with the attributes `lag` and `variable`."""

    nodes: dict[str, dict[str, Any]]  # the attributes of each, by name
    edges: list[dict[str, Any]]  # each with cause, effect and settled

    def matrix(self, open_both_ways: bool = False) -> np.ndarray:
        """The adjacency matrix (causes, effects), in the order of `nodes`."""
        position = {name: index for index, name in enumerate(self.nodes)}
        matrix = np.zeros((len(position), len(position)), bool)
        for edge in self.edges:
            cause, effect = position[edge["cause"]], position[edge["effect"]]
            matrix[cause, effect] = True
            if open_both_ways and not edge["settled"]:
                matrix[effect, cause] = True
        return matrix

    def around(self, names: list[str]) -> "View":
        """The part of the graph that has these variables, their edges and their neighbours."""
        refuse_unknown(names, list(self.nodes), "around")
        edges = [edge for edge in self.edges if edge["cause"] in names or edge["effect"] in names]
        kept = {*names, *(edge[end] for edge in edges for end in ("cause", "effect"))}
        return View({name: node for name, node in self.nodes.items() if name in kept}, edges)


def view_of(result: Record, own_past: bool = True, domain: str | None = None) -> View:
    """The result's graph, with or without the edges from each variable's `own_past`.

    With `domain`, it has a node of that name, which points at the mechanisms that change.
    """
    nodes: dict[str, dict[str, Any]] = {name: {"changing": name in result.changing} for name in result.names}
    edges = edge_records(result)
    for edge in lagged_records(result):
        if own_past or edge["cause"] != edge["effect"]:
            name = _unused(f"{edge['cause']}:{edge['lag']}", result.names)  # Tetrad's notation
            nodes[name] = {"changing": False, "variable": edge["cause"], "lag": edge["lag"]}
            edges.append({**edge, "cause": name})
    shifted = set(result.shifts["variable"])
    for name, children in _hidden_causes(result).items():
        nodes[name] = {"changing": name in shifted, "observed": "no"}  # DoWhy's mark of a latent node
        for child, strength in children.items():
            edges.append({"cause": name, "effect": child, "strength": strength, "settled": True})
    if domain is not None:
        if not isinstance(domain, str) or domain in nodes:
            raise InputError(
                "domain must be a new name, as text, for an added node that stands for the domain. "
                f"{domain!r} is not text, or names a node already."
            )
        changing = [name for name, node in nodes.items() if node["changing"]]
        nodes[domain] = {"changing": False, "is_domain": True}
        edges += [{"cause": domain, "effect": name, "settled": True} for name in changing]
    return View(nodes, edges)


def edge_records(result: Record) -> list[dict[str, Any]]:
    """The rows of `edges` as dictionaries. `settled` is read from `pdag`, since format 1 lacks the column."""
    position = {name: index for index, name in enumerate(result.names)}
    records = result.edges.to_dict("records")
    for edge in records:
        edge["settled"] = not result.pdag[position[edge["effect"]], position[edge["cause"]]]
    return records


def lagged_records(result: Record) -> list[dict[str, Any]]:
    """The rows of `lagged` as dictionaries, with the bounds of each weight. Time settles each direction."""
    weights = main_weights(result.weights)
    records = result.lagged.to_dict("records")
    for edge in records:
        weight = weights.get((edge["cause"], edge["effect"], edge["lag"]))
        if weight:
            edge["weight_lower"] = weight.lower
            edge["weight_upper"] = weight.upper
        edge["settled"] = True
    return records


def two_headed(result: Record, size: int) -> np.ndarray:
    """Mark the pairs with a hidden common cause, in a symmetric (size, size) matrix, variables first."""
    matrix = np.zeros((size, size), bool)
    for pair in result.confounded.itertuples():
        matrix[result.names.index(pair.first), result.names.index(pair.second)] = True
    return matrix | matrix.T


def _hidden_causes(result: Record) -> dict[str, dict[str, float]]:
    """For each factor and each confounded pair, a node's name and the strength of its edge to each child."""
    causes: dict[str, dict[str, float]] = {}
    for factor, variable, loading in result.factors.itertuples(index=False):
        causes.setdefault(factor, {})[variable] = min(abs(loading), 1)
    for number, pair in enumerate(result.confounded.itertuples(), 1):
        name = _unused(f"hidden {number}", result.names)
        causes[name] = {pair.first: pair.strength, pair.second: pair.strength}
    return causes


def _unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name
