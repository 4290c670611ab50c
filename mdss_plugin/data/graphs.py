"""Read a graph that a user gives."""

from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed, refuse_unknown
from .tetrad import read_graph


def as_graph(graph: Any, names: list[str], what: str) -> np.ndarray:
    """Accept a square matrix, a labelled one, a table with columns cause and effect, or a Tetrad file."""
    if isinstance(graph, str | PathLike):
        graph = read_graph(graph, names)
    if isinstance(graph, pd.DataFrame):
        graph = _from_frame(graph, names, what)
    matrix = np.asarray(graph)
    if matrix.shape != (len(names), len(names)) or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must be a {len(names)} x {len(names)} matrix of numbers, or a table with the columns "
            f"cause and effect; it has shape {matrix.shape}."
        )
    if not np.isfinite(matrix).all() or matrix.diagonal().any():
        raise InputError(f"{what} has a missing entry, or an edge from a variable to itself.")
    if (matrix == -1).any() and np.isin(matrix, (-1, 0, 1)).all() and (abs(matrix) == abs(matrix.T)).all():
        raise InputError(f"{what} has causal-learn's marks for the ends of edges. Pass graph == -1 instead.")
    return matrix != 0


def _from_frame(frame: pd.DataFrame, names: list[str], what: str) -> np.ndarray:
    labelled = frame.rename(index=str, columns=str)
    if set(labelled.index) == set(labelled.columns) == set(names):
        return labelled.loc[names, names].to_numpy()
    if set(labelled.columns) == set(names):  # the rows are then in the columns' order
        return labelled.set_axis(labelled.columns).loc[names, names].to_numpy()
    edges = labelled.rename(columns=lambda column: column.strip().lower())
    if not {"cause", "effect"} <= set(edges.columns):
        if isinstance(frame.columns, pd.RangeIndex):
            return frame.to_numpy()
        raise InputError(f"{what} needs the columns cause and effect, or one per variable: {listed(names)}.")
    pairs = [(str(cause), str(effect)) for cause, effect in edges[["cause", "effect"]].to_numpy(object)]
    refuse_unknown((name for pair in pairs for name in pair), names, what)
    matrix = np.zeros((len(names), len(names)), bool)
    for cause, effect in pairs:
        matrix[names.index(cause), names.index(effect)] = True
    return matrix
