"""Graph basics. A graph is a boolean matrix with ``[i, j]`` set for ``i -> j``."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import expm

Parents = tuple[int, ...]  # in rising order
Family = tuple[int, Parents]  # a child and its parents


def parents_of(graph: np.ndarray, child: int) -> Parents:
    return tuple(np.flatnonzero(graph[:, child]).tolist())


def families_of(graph: np.ndarray) -> list[Family]:
    return [(child, parents_of(graph, child)) for child in range(len(graph))]


def without(parents: Parents, dropped: int) -> Parents:
    return tuple(parent for parent in parents if parent != dropped)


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
    waiting = dag.sum(axis=0)
    left = list(range(len(dag)) if preference is None else preference)
    order = []
    while left:
        node = next(node for node in left if not waiting[node])
        left.remove(node)
        order.append(node)
        waiting = waiting - dag[node]
    return order


def reversible_edges(dag: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Mark the edges that some Markov-equivalent DAG turns round while it keeps the `known` ones.

    Colliders are fixed first, and then whatever Meek's four rules derive.
    """
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))
    fixed = dag & (known | (apart.astype(float) @ dag > 0))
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


def descendants(dag: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """One row per node in `nodes`, marking everything that it reaches."""
    edges = dag.astype(np.float32)
    reached = frontier = dag[nodes]
    while frontier.any():
        frontier = (frontier @ edges > 0) & ~reached
        reached = reached | frontier
    return reached


def further_parents(dag: np.ndarray, child: int) -> np.ndarray:
    """Mark the nodes from which a new edge into `child` would close no cycle."""
    return ~descendants(dag, np.array([child]))[0] & ~dag[:, child] & (np.arange(len(dag)) != child)
