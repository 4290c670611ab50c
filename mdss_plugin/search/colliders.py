"""Undo colliders that a greedy search fixed too early."""

import numpy as np

from ..graphs import causal_order
from .orientation import OrientationProblem, best_orientation
from .protocols import Problem
from .repair import BestSubsetScore, conform


def shield_colliders(dag: np.ndarray, problem: Problem) -> np.ndarray:
    """Join the parents of each collider, orient that skeleton, and keep the edges that then pay."""
    dag, score, allowed = conform(dag, problem), BestSubsetScore(problem), problem.constraints.allowed
    while True:
        rank = np.argsort(causal_order(dag))
        joined = dag | (dag @ dag.T & allowed & (rank[:, None] < rank))
        mended = score.subgraph(
            best_orientation(OrientationProblem(joined, joined & allowed.T, len(dag), score))
        )
        if problem.score.total(mended) <= problem.score.total(dag) + 1e-6:
            return dag
        dag = mended
