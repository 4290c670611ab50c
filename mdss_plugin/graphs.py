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
    parents: list[list[int]] = [[] for _ in graph]
    for cause, effect in np.argwhere(graph).tolist():
        parents[effect].append(cause)
    return list(enumerate(map(tuple, parents)))


def graph_of(families: Sequence[Family]) -> np.ndarray:
    """The inverse of `families_of`."""
    graph = np.zeros((len(families),) * 2, bool)
    for child, parents in families:
        graph[list(parents), child] = True
    return graph


def sharing_a_child(dag: np.ndarray) -> np.ndarray:
    edges = dag.astype(np.float32)  # numpy multiplies these a hundred times as fast as booleans
    return (edges @ edges.T > 0) & ~np.eye(len(dag), dtype=bool)


def without(parents: Parents, dropped: int) -> Parents:
    return tuple([parent for parent in parents if parent != dropped])


def with_parent(parents: Parents, added: int) -> Parents:
    return tuple(sorted((*parents, added)))


def on_or_below_cycles(graphs: np.ndarray) -> np.ndarray:
    """Mark the nodes that peeling off sources never reaches, for one graph or a stack."""
    left = np.ones(graphs.shape[:-1], bool)
    while True:
        fed = (graphs & left[..., :, None]).any(axis=-2)
        if np.array_equal(fed, left):
            return left
        left = fed


def is_acyclic(graphs: np.ndarray) -> np.ndarray:
    return np.logical_not(on_or_below_cycles(graphs).any(axis=-1))


def cyclicity(graphs: np.ndarray) -> np.ndarray:
    """Eq. 5, h(A), for one graph or a stack."""
    return np.trace(expm(graphs.astype(float)), axis1=-2, axis2=-1) - graphs.shape[-1]


def causal_order(dag: np.ndarray, preference: Sequence[int] | None = None) -> list[int]:
    """Order the nodes parents first, and otherwise as early as `preference` lists them."""
    listed = list(range(len(dag)) if preference is None else preference)
    places, waiting = np.argsort(listed).tolist(), dag.sum(axis=0).tolist()
    ready, order = [place for place, node in enumerate(listed) if not waiting[node]], []
    children = families_of(dag.T)
    while ready:
        order.append(listed[heapq.heappop(ready)])
        for child in children[order[-1]][1]:
            waiting[child] -= 1
            if not waiting[child]:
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
    """Mark the edges that some Markov-equivalent DAG turns round while it keeps the `known` ones.

    Colliders are fixed first, and then whatever Meek's four rules derive.
    """
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))
    fixed = dag & (known | (apart.astype(np.float32) @ dag.astype(np.float32) > 0))
    while True:
        loose = dag & ~fixed
        lines = loose | loose.T
        derived = [(a, b) for a, b in np.argwhere(loose) if _is_forced(a, b, fixed, lines, apart)]
        if not derived:
            return loose
        fixed[tuple(np.transpose(derived))] = True


def _is_forced(a: int, b: int, fixed: np.ndarray, lines: np.ndarray, apart: np.ndarray) -> bool:
    beside = lines[a] & fixed[:, b]
    return bool(
        (fixed[:, a] & apart[b]).any()
        or (fixed[a] & fixed[:, b]).any()
        or apart[np.ix_(beside, beside)].any()
        or fixed[np.ix_(lines[a] & apart[b], fixed[:, b] & ~apart[a])].any()
    )


def further_parents(dag: np.ndarray, child: int) -> np.ndarray:
    """Mark the nodes from which a new edge into `child` would close no cycle."""
    reached = frontier = np.arange(len(dag)) == child
    while frontier.any():
        frontier = dag[frontier].any(axis=0) & ~reached
        reached = reached | frontier
    return ~reached & ~dag[:, child]


def unextendable(pdag: np.ndarray) -> np.ndarray:
    """Mark what Dor and Tarsi's peeling leaves: no node, if a DAG extends `pdag` with no new collider."""
    left, joined, lines = np.ones(len(pdag), bool), pdag | pdag.T, pdag & pdag.T
    waiting, near = set(range(len(pdag))), joined | np.eye(len(pdag), dtype=bool)
    while waiting:
        node = waiting.pop()
        around = joined[node] & left
        if not (pdag[node] & ~lines[node] & left).any() and near[lines[node] & left][:, around].all():
            left[node] = False
            waiting.update(np.flatnonzero(around).tolist())
    return left


def extendable(pdag: np.ndarray, dag: np.ndarray) -> np.ndarray:
    """`pdag` with as few of `dag`'s further arrows as it needs to have an extension."""
    pdag = pdag.copy()
    while (left := unextendable(pdag)).any():
        apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool)) & left
        sinks = np.flatnonzero(left & ~dag[:, left].any(axis=1))
        colliding = [pdag[sink] & left & apart[:, dag[:, sink]].any(axis=1) for sink in sinks]
        fewest = np.argmin(np.sum(colliding, axis=1))
        pdag[sinks[fewest], colliding[fewest]] = False
    return pdag
