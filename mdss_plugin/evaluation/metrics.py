"""The paper's three measures of an estimated graph.

Matrices have ``[i, j] = 1`` for ``i -> j``. An estimated edge with both entries set is open, and counts
as the mean over its two directions, where the paper draws one at random.
"""

from typing import Any

import numpy as np

from ..errors import InputError


def shd(estimate: Any, truth: Any) -> float:
    """Structural Hamming distance: the number of edges to add, delete or reverse.

    Both graphs are square matrices with ``[i, j]`` nonzero for ``i -> j``, and both entries for an undirected
    edge. Each pair of nodes on which they differ counts 1, but only 1/2 if `estimate` has an undirected edge
    where `truth` has a directed one.

    Examples
    --------
    >>> mdss.metrics.shd([[0, 0], [1, 0]], [[0, 1], [0, 0]])  # one edge, reversed
    1.0
    """
    found, true = _as_boolean_without_loops(estimate, truth)
    differs = (found != true) | (found != true).T
    half_right = found & found.T & (true ^ true.T)  # left open, where the truth has an arrow
    return float(np.triu(differs).sum() - np.triu(half_right).sum() / 2)


def tpr(estimate: Any, truth: Any) -> float:
    """The share of true edges found with the right direction. NaN where there are none.

    Both graphs are square matrices with ``[i, j]`` nonzero for ``i -> j``, and both entries for an undirected
    edge. A directed edge of `truth` that is undirected in `estimate` counts 1/2. An undirected edge of
    `truth` counts as two edges, one each way.

    Examples
    --------
    >>> mdss.metrics.tpr([[0, 1], [1, 0]], [[0, 1], [0, 0]])  # found, but left open
    0.5
    """
    found, true = _as_boolean_without_loops(estimate, truth)
    half_right = found & found.T & ~true.T  # left open, where the truth has an arrow
    credit = np.where(half_right, 0.5, found)
    return _mean_or_nan(credit[true])


def tnr(estimate: Any, truth: Any) -> float:
    """The share of truly unconnected pairs left unconnected. NaN where there are none.

    Both graphs are square matrices with ``[i, j]`` nonzero for ``i -> j``. A pair of distinct nodes is
    unconnected if both of its entries are 0, and is counted once.

    Examples
    --------
    >>> mdss.metrics.tnr([[0, 1], [0, 0]], [[0, 0], [0, 0]])  # one false edge
    0.0
    """
    found, true = _as_boolean_without_loops(estimate, truth)
    unconnected = np.triu(~(true | true.T), 1)
    left_unconnected = ~(found | found.T)
    return _mean_or_nan(left_unconnected[unconnected])


def _mean_or_nan(hits: np.ndarray) -> float:
    return float(hits.mean()) if hits.size else float("nan")


def _as_boolean_without_loops(estimate: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both adjacency matrices (nodes, nodes) as booleans, True where nonzero, with their diagonals False.

    Raises `InputError` unless they are square and of one size.
    """
    found, true = np.asarray(estimate) != 0, np.asarray(truth) != 0
    if found.ndim != 2 or found.shape != true.shape or found.shape[0] != found.shape[1]:
        raise InputError(
            f"estimate and truth must be square matrices of one size, but their shapes are "
            f"{found.shape} and {true.shape}."
        )
    pairs = ~np.eye(len(true), dtype=bool)
    return found & pairs, true & pairs
