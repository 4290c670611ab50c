"""A result's graph as nodes and edges, with its lagged causes, for the exports and the picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .result import Result


@dataclass(frozen=True)
class View:
    """It is acyclic, since a cause some steps back is a node of its own, with `lag` and `variable`."""

    nodes: dict[str, dict[str, Any]]  # the attributes of each, by name
    edges: list[dict[str, Any]]  # each with cause, effect, strength and settled

    def matrix(self, open_both_ways: bool = False) -> np.ndarray:
        position = {name: index for index, name in enumerate(self.nodes)}
        matrix = np.zeros((len(position),) * 2, bool)
        for edge in self.edges:
            cause, effect = position[edge["cause"]], position[edge["effect"]]
            matrix[cause, effect], matrix[effect, cause] = True, open_both_ways and not edge["settled"]
        return matrix


def edge_records(result: "Result") -> list[dict[str, Any]]:
    """The rows of `edges`, each with a flag that says whether its direction is settled."""
    position = {name: index for index, name in enumerate(result.names)}
    return [
        {**edge, "settled": not result.pdag[position[edge["effect"]], position[edge["cause"]]]}
        for edge in result.edges.to_dict("records")
    ]


def view_of(result: "Result", own_past: bool = True) -> View:
    nodes: dict[str, dict[str, Any]] = {name: {"changing": name in result.changing} for name in result.names}
    edges = edge_records(result)
    for edge in result.lagged.to_dict("records"):
        if own_past or edge["cause"] != edge["effect"]:
            name = f"{edge['cause']}:{edge['lag']}"  # as Tetrad has it
            while name in result.names:
                name += "_"
            nodes[name] = {"changing": False, "variable": edge["cause"], "lag": edge["lag"]}
            edges.append({**edge, "cause": name, "settled": True})
    return View(nodes, edges)
