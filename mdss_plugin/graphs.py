"""Graph basics. A graph is a boolean matrix with ``[i, j]`` set for ``i -> j``."""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm

Parents = tuple[int, ...]  # in rising order
Family = tuple[int, Parents]  # a child and its parents


def parents_of(graph: np.ndarray, child: int) -> Parents:
    return tuple(np.flatnonzero(graph[:, child]).tolist())


def families_of(graph: np.ndarray) -> list[Family]:
    """A pair (node, its parents in rising order) for each node of `graph`.

    `graph` (nodes, nodes) has ``[i, j]`` set for ``i -> j``.
    """
    parents: list[list[int]] = [[] for _ in graph]
    for entry in np.flatnonzero(graph).tolist():  # several times as quick as `np.argwhere`
        cause, effect = divmod(entry, len(graph))
        parents[effect].append(cause)
    return list(enumerate(map(tuple, parents)))


def graph_of(families: Sequence[Family]) -> np.ndarray:
    """The boolean adjacency matrix (nodes, nodes), set at [parent, child], of (child, parents) pairs.

    `families` must have one pair for each node, and the nodes are numbered from 0.
    """
    graph = np.zeros((len(families),) * 2, bool)
    for child, parents in families:
        graph[list(parents), child] = True
    return graph


def sharing_a_child(dag: np.ndarray) -> np.ndarray:
    """Mark the pairs of different nodes that are both parents of some node."""
    edges = dag.astype(np.float32)  # numpy multiplies these a hundred times as fast as booleans
    return (edges @ edges.T > 0) & ~np.eye(len(dag), dtype=bool)


def without(parents: Parents, dropped: int) -> Parents:
    return tuple([parent for parent in parents if parent != dropped])


def with_parent(parents: Parents, added: int) -> Parents:
    return tuple(sorted((*parents, added)))


def on_or_below_cycles(graphs: np.ndarray) -> np.ndarray:
    """Mark the nodes (..., nodes) on or downstream of a cycle, by removing parentless nodes in turn.

    `graphs` (..., nodes, nodes) is boolean, with ``[..., i, j]`` for ``i -> j``.
    """
    left = np.ones(graphs.shape[:-1], bool)
    while True:
        fed = (graphs & left[..., :, None]).any(axis=-2)  # the nodes with a parent that is still left
        if np.array_equal(fed, left):
            return left
        left = fed


def is_acyclic(graphs: np.ndarray) -> np.ndarray:
    """Whether each of `graphs` (..., nodes, nodes) has no directed cycle: (...)."""
    return np.logical_not(on_or_below_cycles(graphs).any(axis=-1))


def cyclicity(graphs: np.ndarray) -> np.ndarray:
    """``trace(exp(A)) - nodes`` (Eq. 5) for each A in `graphs` (..., nodes, nodes): 0 only for a DAG."""
    return np.trace(expm(graphs.astype(float)), axis1=-2, axis2=-1) - graphs.shape[-1]


def causal_order(dag: np.ndarray, preference: Sequence[int] | None = None) -> list[int]:
    """Order the nodes parents first, and otherwise as early as `preference` lists them: Kahn's algorithm.

    `dag` (nodes, nodes) must be acyclic and boolean, or 0 and 1, with ``[i, j]`` for ``i -> j``. `preference`
    is a permutation of the nodes, by default 0, 1, ... Of the nodes whose parents are all placed, the one
    listed first comes next.
    """
    listed = list(range(len(dag)) if preference is None else preference)
    places = np.argsort(listed).tolist()  # each node's position in `listed`
    children = [nodes for _, nodes in families_of(dag.T)]
    missing_parents = dag.sum(axis=0).tolist()
    # A heap of positions in `listed`; it starts sorted.
    ready = [place for place, node in enumerate(listed) if not missing_parents[node]]
    order = []
    while ready:
        node = listed[heapq.heappop(ready)]
        order.append(node)
        for child in children[node]:
            missing_parents[child] -= 1
            if not missing_parents[child]:
                heapq.heappush(ready, places[child])
    return order


def forward_pairs(dag: np.ndarray, preference: Sequence[int] | None = None) -> np.ndarray:
    """Mark ``[i, j]`` where i comes before j in `causal_order`."""
    rank = np.argsort(causal_order(dag, preference))
    return rank[:, None] < rank


def ancestors_in(dag: np.ndarray) -> np.ndarray:
    """Mark ``[i, j]`` where a directed path leads from i to j."""
    above = dag.T.copy()
    for node in causal_order(dag):
        above[node] |= above[dag[:, node]].any(axis=0)
    return above.T


def reversible_edges(dag: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the edges that are reversed in some Markov-equivalent DAG that keeps the `known` directions.

    The edges of unshielded colliders are fixed first, and then whatever Meek's four rules derive.

    `dag`, `known` and the result are boolean (nodes, nodes), with ``[i, j]`` for ``i -> j``.
    """
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))  # distinct and not adjacent
    # The product is positive at [a, b] if b has a parent that is not adjacent to a.
    fixed = dag & (known | (apart.astype(np.float32) @ dag.astype(np.float32) > 0))
    while True:
        loose = dag & ~fixed
        lines = loose | loose.T  # the edges still undirected, marked both ways
        derived = [(a, b) for a, b in np.argwhere(loose) if is_forced(a, b, fixed, lines, apart)]
        if not derived:
            return loose
        fixed[tuple(np.transpose(derived))] = True


def is_forced(a: int, b: int, fixed: np.ndarray, lines: np.ndarray, apart: np.ndarray) -> bool:
    """Whether one of Meek's (UAI 1995) rules directs a - b as a -> b.

    The masks are (nodes, nodes). `fixed` has ``[i, j]`` for ``i -> j``. The symmetric `lines` marks the
    undirected edges, and the symmetric `apart` the pairs of distinct nodes with no edge.
    """
    if (fixed[:, a] & apart[b]).any():  # c -> a, with c and b apart
        return True
    if (fixed[a] & fixed[:, b]).any():  # a -> c -> b
        return True
    between = lines[a] & fixed[:, b]
    if apart[np.ix_(between, between)].any():  # a - c -> b and a - d -> b, with c and d apart
        return True
    # a - c -> d -> b, with c and b apart, and a joined to d
    return bool(fixed[np.ix_(lines[a] & apart[b], fixed[:, b] & ~apart[a])].any())


def further_parents(dag: np.ndarray, child: int) -> np.ndarray:
    """Mark the nodes (nodes,) that could become new parents of `child` without closing a cycle.

    They are all but `child`, its descendants and its present parents. `dag` has ``[i, j]`` for ``i -> j``.
    """
    return ~reachable(dag, child) & ~dag[:, child]


def reachable(graph: np.ndarray, start: int) -> np.ndarray:
    """Mark `start` and the nodes (nodes,) on directed paths from it. `graph` has [i, j] for i -> j."""
    reached = frontier = np.arange(len(graph)) == start
    while frontier.any():
        frontier = graph[frontier].any(axis=0) & ~reached
        reached = reached | frontier
    return reached


def unextendable(pdag: np.ndarray) -> np.ndarray:
    """Mark the nodes that Dor and Tarsi's (1992) algorithm cannot remove from `pdag`.

    A node can go if no arrow leaves it, and its undirected neighbours are adjacent to all its other
    neighbours. All can go exactly if some DAG extends `pdag` with no new collider.

    `pdag` (nodes, nodes) is boolean, with ``[i, j]`` for ``i -> j`` and both entries for an undirected edge.
    The result is a mask (nodes,).
    """
    joined, lines = pdag | pdag.T, pdag & pdag.T  # any edge, and the undirected edges
    adjacent_or_same = joined | np.eye(len(pdag), dtype=bool)
    left = np.ones(len(pdag), bool)
    waiting = set(range(len(pdag)))
    while waiting:
        node = waiting.pop()
        neighbours = joined[node] & left
        is_sink = not (pdag[node] & ~lines[node] & left).any()
        if is_sink and adjacent_or_same[lines[node] & left][:, neighbours].all():
            left[node] = False
            waiting.update(np.flatnonzero(neighbours).tolist())  # they may have become removable
    return left


def extendable(pdag: np.ndarray, dag: np.ndarray) -> np.ndarray:
    """Direct further edges of `pdag` as `dag` does, until some DAG extends it with no new collider.

    Each round keeps to the subgraph of the `unextendable` nodes. It looks at the sinks of `dag` there, and at
    their undirected edges that are part of an unshielded collider. Each sink has one, or Dor and Tarsi's
    algorithm would have removed it. The sink with the fewest gets those edges directed into it.

    Both are boolean (nodes, nodes), with ``[i, j]`` for ``i -> j``; an undirected edge of `pdag` has both
    entries. `dag` must have the skeleton and the directed edges of `pdag`. Returns a changed copy of `pdag`.
    """
    pdag = pdag.copy()
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))  # distinct and not adjacent
    while (left := unextendable(pdag)).any():
        sinks = np.flatnonzero(left & ~dag[:, left].any(axis=1))
        # For each sink a mask (nodes,). No arrow leaves a sink, so `pdag[sink]` is its undirected edges.
        colliding = [pdag[sink] & left & apart[:, dag[:, sink] & left].any(axis=1) for sink in sinks]
        fewest = np.argmin(np.sum(colliding, axis=1))
        pdag[sinks[fewest], colliding[fewest]] = False  # drops sink -> node, which leaves node -> sink
    return pdag
