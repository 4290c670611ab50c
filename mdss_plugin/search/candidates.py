"""Narrow a large search to the pairs that can matter, and widen it again where that was too narrow."""

import numpy as np

from ..constants import CANDIDATES_PER_ROUND
from ..graphs import parents_of, with_parent
from .protocols import Problem


def promising_pairs(problem: Problem, dag: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """For each variable, the untried partners that would most improve its score as a further parent."""
    untried = (problem.constraints.allowed | problem.constraints.allowed.T) & ~tried
    partners = [parents_of(untried, child) for child in range(len(dag))]
    parents = [parents_of(dag, child) for child in range(len(dag))]
    families = [
        (child, with_parent(own, other)) for child, own in enumerate(parents) for other in partners[child]
    ]
    gains = np.full(dag.shape, -np.inf)
    gains[untried.T] = problem.score.many(families)
    gains -= np.array(problem.score.many(list(enumerate(parents))))[:, None]
    bar = np.sort(gains, axis=1)[:, -min(CANDIDATES_PER_ROUND, len(dag))]
    found = (gains >= bar[:, None]) & (gains > 0)
    return found | found.T
