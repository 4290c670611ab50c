"""Narrow a large search to the pairs that can matter."""

import numpy as np

from ..graphs import families_of, with_parent
from .protocols import Problem

#: New partners per variable in each round of a narrowed search: twice a sparse graph's degree.
CANDIDATES_PER_ROUND = 6


def promising_pairs(problem: Problem, dag: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Mark the `eligible` further parents that would most improve each variable's score."""
    untried = (eligible & ~dag).T
    families = families_of(dag)
    if (expected := problem.score.expected_gains(families)) is not None:
        untried &= _among_best(np.where(untried, expected, -np.inf), 2 * CANDIDATES_PER_ROUND)
    gains = np.full(dag.shape, -np.inf)
    larger = [
        (child, with_parent(families[child][1], other)) for child, other in np.argwhere(untried).tolist()
    ]
    gains[untried] = problem.score.many(larger)
    found = _among_best(gains - np.array(problem.score.many(families))[:, None], CANDIDATES_PER_ROUND)
    return found.T


def _among_best(gains: np.ndarray, count: int) -> np.ndarray:
    return (gains >= np.sort(gains, axis=1)[:, -min(count, len(gains)), None]) & (gains > 0)
