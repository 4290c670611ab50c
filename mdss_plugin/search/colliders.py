"""Undo colliders that a greedy search fixed too early."""

import numpy as np

from ..graphs import forward_pairs, sharing_a_child
from .candidates import promising_pairs
from .parents import BestParents
from .protocols import OrientationProblem, Orienter, Problem
from .repair import conform


def shield_colliders(dag: np.ndarray, problem: Problem, orienter: Orienter) -> np.ndarray:
    """Join the parents of each collider, orient that skeleton, and keep the edges that then pay."""
    dag, score, allowed = conform(dag, problem), BestParents(problem), problem.constraints.allowed
    while True:
        later = allowed & forward_pairs(dag)
        joined = dag | later & (sharing_a_child(dag) | promising_pairs(problem, dag, later & ~dag))
        turning = OrientationProblem(joined, joined & allowed.T, len(dag), score)
        mended = score.subgraph(orienter.orient(turning, problem.options))
        if problem.score.total(mended) <= problem.score.total(dag) + 1e-6:
            return dag
        dag = mended
