"""Read a graph that a user gives."""

from collections.abc import Collection
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed, refuse_unknown
from ..graphs import on_or_below_cycles
from .tetrad import read_graph


def as_dag(graph: Any, names: list[str], ignored: Collection[str]) -> np.ndarray:
    """The user's `graph` as a boolean matrix over `names`, with ``[i, j]`` for ``i -> j``.

    `as_graph` reads `graph` and, unless that is a matrix, skips the edges from the nodes `ignored`. Raises
    `InputError` if a pair is joined in both directions, or if there is a longer cycle.
    """
    dag = as_graph(graph, names, "graph", ignored)
    # (pairs, 2): the indices of each such pair. The error names the first.
    both_ways = np.argwhere(dag & dag.T)
    if len(both_ways):
        raise InputError(
            f"graph joins {listed(np.array(names)[both_ways[0]])} both ways, which is a cycle or an edge "
            "without a direction. Keep only one of the two directions."
        )
    # The nodes that both descend from a cycle and lead to one: those on cycles, or between two.
    cyclic = on_or_below_cycles(dag) & on_or_below_cycles(dag.T)
    if cyclic.any():
        raise InputError(
            f"graph has a cycle through {listed(np.array(names)[cyclic])}. Remove one of its edges."
        )
    return dag


def as_graph(graph: Any, names: list[str], what: str, ignored: Collection[str] = ()) -> np.ndarray:
    """A boolean matrix over `names`, with ``[i, j]`` for ``i -> j``. `what` names the graph in errors.

    `graph` is a matrix, a table or list of causes and effects, another library's graph, or a Tetrad file.
    Where it lists its edges by name, `_from_frame` skips those from `ignored`, such as a node for the domain.
    A matrix is taken whole.

    An entry that is not 0 is an edge. Refused are a matrix that is not numeric and (names, names), an entry
    that is not finite, an edge from a variable to itself, and what looks like causal-learn's coding: entries
    of -1, 0 and 1 alone, with a -1 and a symmetric pattern of zeros.
    """
    if isinstance(graph, str | PathLike):
        graph = read_graph(graph, names)
    elif hasattr(graph, "get_node_names"):
        graph = _from_causal_learn(graph, names)
    elif hasattr(graph, "is_directed"):
        graph = _from_networkx(graph, names, what, ignored)
    if isinstance(graph, list | set | tuple) and all(map(_is_pair_of_names, graph)):
        graph = pd.DataFrame(list(graph), columns=["cause", "effect"])
    if isinstance(graph, pd.DataFrame):
        graph = _from_frame(graph, names, what, ignored)
    matrix = np.asarray(graph)
    if matrix.shape != (len(names), len(names)) or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must be a {len(names)} x {len(names)} matrix of numbers, or a table with the columns "
            f"cause and effect; it has shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise InputError(f"{what} has a missing or infinite entry. Write 0 where there is no edge.")
    if matrix.diagonal().any():
        raise InputError(f"{what} has an edge from a variable to itself. Set the matrix's diagonal to 0.")
    if (matrix == -1).any() and np.isin(matrix, (-1, 0, 1)).all() and (abs(matrix) == abs(matrix.T)).all():
        raise InputError(
            f"{what} has causal-learn's marks, -1 for an edge's tail and 1 for its head. Pass the boolean "
            "matrix graph == -1 instead."
        )
    return matrix != 0


def _from_causal_learn(graph: Any, names: list[str]) -> np.ndarray | list[tuple[str, str]]:
    """A causal-learn graph's edges, as (cause, effect) names or as a boolean matrix with [i, j] for i -> j.

    The matrix is returned if the nodes are causal-learn's default X1, X2, ..., one for each of `names`, and
    those are not the data's own names. The nodes are then matched to `names` by position. An edge counts as i
    -> j unless it has a tail at j and none at i.
    """
    # (nodes, nodes), with 0 for no edge.
    marks = graph.graph  # [i, j] is the mark at i of the edge between i and j, and -1 is a tail
    nodes = graph.get_node_names()
    # An edge without a direction counts both ways.
    edges = (marks != 0) & ((marks == -1) | (marks.T != -1))
    if nodes == [f"X{place + 1}" for place in range(len(names))] and not set(nodes) <= set(names):
        return edges
    return [(nodes[i], nodes[j]) for i, j in np.argwhere(edges)]


def _from_networkx(graph: Any, names: list[str], what: str, ignored: Collection[str]) -> list[tuple]:
    """The edges of networkx's or pgmpy's graph, less those from our own nodes for the past and the domain."""
    variables = [
        node for node, facts in graph.nodes(data=True) if not facts.get("lag") and not facts.get("is_domain")
    ]
    refuse_unknown({*map(str, variables)}.difference(ignored), names, what)
    edges = [(cause, effect) for cause, effect in graph.edges() if cause in variables]
    return edges if graph.is_directed() else edges + [pair[::-1] for pair in edges]


def _is_pair_of_names(row: Any) -> bool:
    return isinstance(row, list | tuple) and len(row) == 2 and any(isinstance(each, str) for each in row)


def _from_frame(frame: pd.DataFrame, names: list[str], what: str, ignored: Collection[str]) -> np.ndarray:
    """A matrix over `names` with ``[i, j]`` for ``i -> j``, from a matrix or an edge list in `frame`.

    If the frame's columns are `names`, it is a matrix, and is reordered to `names`. Its rows are matched by
    their labels if those are `names` too. Otherwise they follow the order of its columns, and it must be
    square. If instead it has the columns cause and effect (in any letter case), each row is an edge, and
    those whose cause is in `ignored` are skipped. A frame with default column numbers is returned as an
    array, for the caller to check. Any other frame, an empty cause or effect, or an unknown name raises an
    `InputError` that calls the graph `what`.
    """
    labelled = frame.rename(index=str, columns=str)
    if set(labelled.index) == set(labelled.columns) == set(names):
        return labelled.loc[names, names].to_numpy()
    if set(labelled.columns) == set(names):  # the rows are then in the columns' order
        if len(labelled) != len(names):
            raise InputError(
                f"{what} has {len(labelled)} rows, but a matrix needs one for each of its "
                f"{len(names)} columns."
            )
        return labelled.set_axis(labelled.columns).loc[names, names].to_numpy()
    edges = labelled.rename(columns=lambda column: column.strip().lower())
    if not {"cause", "effect"} <= set(edges.columns):
        if isinstance(frame.columns, pd.RangeIndex):
            return frame.to_numpy()
        raise InputError(f"{what} needs the columns cause and effect, or one per variable: {listed(names)}.")
    if edges[["cause", "effect"]].isna().any(axis=None):
        raise InputError(
            f"{what} has a row without a cause or without an effect. Complete or delete that row."
        )
    pairs = [(str(cause), str(effect)) for cause, effect in edges[["cause", "effect"]].to_numpy(object)]
    pairs = [pair for pair in pairs if pair[0] not in ignored]
    refuse_unknown((name for pair in pairs for name in pair), names, what)
    matrix = np.zeros((len(names), len(names)), bool)
    for cause, effect in pairs:
        matrix[names.index(cause), names.index(effect)] = True
    return matrix
