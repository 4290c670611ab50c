"""Narrow a large search to the pairs that can matter."""

import numpy as np

from ..graphs import families_of, with_parent
from .protocols import Problem

#: New partners per variable in each round of a narrowed search: twice a sparse graph's degree.
CANDIDATES_PER_ROUND = 6


def promising_pairs(problem: Problem, dag: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Mark [parent, child]: the `eligible` further parents that would most raise each score in `dag`.

    A child gets up to `CANDIDATES_PER_ROUND`, each with a positive gain. If the score offers a quick estimate
    of the gains, only twice that many, the best by the estimate, are scored exactly.

    `dag` and `eligible` are masks [parent, child]. A gain is the rise in the child's score, in nats, from
    that one further parent. Only positive estimates are scored. Cycles are not checked for.
    """
    # ``families[child]`` is (child, its parents). `expected` and `gains` are [child, parent] too.
    score, families = problem.score, families_of(dag)
    tried = (eligible & ~dag).T  # [child, parent]
    expected = score.expected_gains(families)
    if expected is not None:
        tried &= _largest_positive(np.where(tried, expected, -np.inf), 2 * CANDIDATES_PER_ROUND)
    larger = [(child, with_parent(families[child][1], other)) for child, other in np.argwhere(tried).tolist()]
    gains = np.full(dag.shape, -np.inf)
    # `np.argwhere` and the mask both run in row-major order, so their entries match.
    gains[tried] = score.many(larger)
    gains -= np.array(score.many(families))[:, None]
    return _largest_positive(gains, CANDIDATES_PER_ROUND).T


def _largest_positive(gains: np.ndarray, count: int) -> np.ndarray:
    """Mark the `count` largest in each row of a square matrix, with their ties, where they are above 0."""
    threshold = np.sort(gains, axis=1)[:, -min(count, len(gains)), None]
    return (gains >= threshold) & (gains > 0)
