"""Undo colliders that a greedy search fixed too early."""

import numpy as np

from ..graphs import forward_pairs, sharing_a_child
from .candidates import promising_pairs
from .effort import affordable
from .parents import BestParents
from .protocols import OrientationProblem, Orienter, Problem
from .repair import conform


def shield_colliders(
    dag: np.ndarray, problem: Problem, orienter: Orienter, among: np.ndarray | None = None
) -> np.ndarray:
    """Join the parents of each collider, orient that skeleton, and keep the edges that then pay.

    With `among`, only the pairs that have an end among those variables are joined or turned.
    """
    dag, score, allowed = conform(dag, problem), BestParents(problem), problem.constraints.allowed
    allowed = allowed if among is None else allowed & (among | among[:, None])
    while True:
        later = allowed & forward_pairs(dag) & ~dag
        promising = later & promising_pairs(problem, dag, later)
        joined = dag | promising | later & sharing_a_child(dag)
        free = affordable(joined & allowed.T, dag, problem.score, joined, score.scored)
        turning = OrientationProblem(dag | promising | free, free, len(dag), score)
        mended = score.subgraph(orienter.orient(turning, problem.options) if free.any() else turning.start)
        if problem.score.total(mended) <= problem.score.total(dag) + 1e-6:
            return dag
        if not free.any():
            return mended
        dag = mended
