"""Between our matrices and causal-learn's graphs."""

from collections.abc import Sequence

import numpy as np
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode

from mdss_plugin import Result
from mdss_plugin.hosting import ancestors_in, extendable, reversible_edges

TAIL, ARROW = -1, 1


def general_graph(
    pdag: np.ndarray, names: Sequence[str], two_headed: np.ndarray | None = None
) -> GeneralGraph:
    """The host's graph for `pdag`, which has ``[i, j]`` set for ``i -> j`` and both for an open edge."""
    edges = np.asarray(pdag, bool)
    graph = GeneralGraph([GraphNode(name) for name in names])
    arrows = edges & ~edges.T
    graph.graph[edges] = TAIL
    graph.graph[arrows.T] = ARROW
    if two_headed is not None:
        graph.graph[two_headed] = ARROW
    # The host answers ancestor queries from this table, where [j, i] says that i reaches j.
    graph.dpath[:] = np.eye(len(edges), dtype=bool) | ancestors_in(arrows).T
    return graph


def matrix_of(graph: GeneralGraph) -> np.ndarray:
    """The inverse of `general_graph`. An edge with two arrowheads counts as open."""
    ends = graph.graph
    return (ends == TAIL) | ((ends == ARROW) & (ends.T == ARROW))


def host_graph(result: Result) -> GeneralGraph:
    """What the host's searchers return: `pdag` or, on one plain domain, the equivalence class."""
    if _is_one_plain_domain(result):
        return general_graph(_equivalence_class(result), result.names)
    return result.to_causallearn()


def _is_one_plain_domain(result: Result) -> bool:
    """Whether the host's own scores could have had these data: one domain, no time and no hidden causes."""
    extensions = ("time", "time_order", "lags", "hidden")
    return len(result.domains) == 1 and not any(result.options[name] for name in extensions)


def _equivalence_class(result: Result) -> np.ndarray:
    """The CPDAG of `dag`, with the settled arrows as background knowledge.

    The host directs every arrow that a collider compels, where `pdag` also asks for a high probability.
    """
    dag, pdag = result.dag > 0, result.pdag > 0
    return dag | reversible_edges(dag, known=~pdag.T).T


def augmented(result: Result) -> np.ndarray:
    """`host_graph` with the domain index as last node, which points at the mechanisms that change."""
    pdag = _equivalence_class(result) if _is_one_plain_domain(result) else result.pdag > 0
    pdag = np.pad(pdag, (0, 1))
    dag = np.pad(result.dag > 0, (0, 1))
    pdag[-1, :-1] = dag[-1, :-1] = [name in result.changing for name in result.names]
    return extendable(pdag, dag)
