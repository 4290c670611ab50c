"""The paper's three measures of an estimated graph.

Matrices have ``[i, j] = 1`` for ``i -> j``. An estimated edge with both entries set is open, and counts
as the mean over its two directions, where the paper draws one at random.
"""

from typing import Any

import numpy as np

from ..errors import InputError


def shd(estimate: Any, truth: Any) -> float:
    """Structural Hamming distance: the number of edges to add, delete or reverse.

    Examples
    --------
    >>> mdss.metrics.shd([[0, 0], [1, 0]], [[0, 1], [0, 0]])  # one edge, reversed
    1.0
    """
    found, true = _pair(estimate, truth)
    wrong = (found != true) | (found != true).T
    half_right = found & found.T & (true ^ true.T)
    return float(wrong.sum() - half_right.sum() / 2) / 2


def tpr(estimate: Any, truth: Any) -> float:
    """The share of true edges found with the right direction. NaN where there are none.

    Examples
    --------
    >>> mdss.metrics.tpr([[0, 1], [1, 0]], [[0, 1], [0, 0]])  # found, but left open
    0.5
    """
    found, true = _pair(estimate, truth)
    return _share((found / (1 + (found & found.T & ~true.T)))[true])


def tnr(estimate: Any, truth: Any) -> float:
    """The share of truly unconnected pairs left unconnected. NaN where there are none.

    Examples
    --------
    >>> mdss.metrics.tnr([[0, 1], [0, 0]], [[0, 0], [0, 0]])  # one false edge
    0.0
    """
    found, true = _pair(estimate, truth)
    return _share(~(found | found.T)[np.triu(~(true | true.T), 1)])


def _share(hits: np.ndarray) -> float:
    return float(hits.mean()) if hits.size else float("nan")


def _pair(estimate: Any, truth: Any) -> tuple[np.ndarray, np.ndarray]:
    found, true = np.asarray(estimate) != 0, np.asarray(truth) != 0
    if found.ndim != 2 or found.shape != true.shape or found.shape[0] != found.shape[1]:
        raise InputError(f"estimate and truth must be square and alike, not {found.shape} and {true.shape}.")
    pairs = ~np.eye(len(true), dtype=bool)
    return found & pairs, true & pairs
