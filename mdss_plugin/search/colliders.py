"""Undo colliders that a greedy search fixed too early."""

import numpy as np

from ..graphs import ancestors_in, causal_order, forward_pairs, further_parents, sharing_a_child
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
        found, wider = promising_pairs(problem, dag, allowed & ~ancestors_in(dag).T), dag.copy()
        for cause, child in np.argwhere(found & ~found.T):  # a curve may show in one direction only
            wider[cause, child] = further_parents(wider, child)[cause]
        later = allowed & forward_pairs(wider, causal_order(dag)) & ~dag
        promising = later & (found | found.T)
        joined = dag | promising | later & sharing_a_child(dag)
        free = affordable(joined & allowed.T & problem.thorough, dag, problem.score, joined, score.scored)
        turning = OrientationProblem(dag | promising | free, free, len(dag), score)
        mended = score.subgraph(orienter.orient(turning, problem.options) if free.any() else turning.start)
        if problem.score.total(mended) <= problem.score.total(dag) + 1e-6:
            return dag
        if not free.any():
            return mended
        dag = mended
