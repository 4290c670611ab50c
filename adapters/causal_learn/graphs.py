"""Between our matrices and causal-learn's graphs."""

from collections.abc import Sequence

import numpy as np
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode

from mdss_plugin import Result
from mdss_plugin.hosting import extendable

TAIL, ARROW = -1, 1


def general_graph(
    pdag: np.ndarray, names: Sequence[str], two_headed: np.ndarray | None = None
) -> GeneralGraph:
    """`pdag` has ``[i, j]`` set for ``i -> j``, and both entries for an open edge."""
    edges = np.asarray(pdag, bool)
    graph = GeneralGraph([GraphNode(name) for name in names])
    arrows = edges & ~edges.T
    graph.graph[edges], graph.graph[arrows.T] = TAIL, ARROW
    if two_headed is not None:
        graph.graph[two_headed] = ARROW
    # The host answers ancestor queries from this table, where [j, i] says that i reaches j.
    paths = np.eye(len(edges), dtype=bool) | arrows.T
    for node in range(len(edges)):
        paths |= np.outer(paths[:, node], paths[node])
    graph.dpath[:] = paths
    return graph


def matrix_of(graph: GeneralGraph) -> np.ndarray:
    """The inverse of `general_graph`. An edge with two arrowheads counts as open."""
    ends = graph.graph
    return (ends == TAIL) | ((ends == ARROW) & (ends.T == ARROW))


def augmented(result: Result) -> np.ndarray:
    """`pdag` with the domain index as last node, which points at the mechanisms that change."""
    pdag, dag = np.pad(result.pdag > 0, (0, 1)), np.pad(result.dag > 0, (0, 1))
    pdag[-1, :-1] = dag[-1, :-1] = [name in result.changing for name in result.names]
    return extendable(pdag, dag)
