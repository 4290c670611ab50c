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
    """Add edges to `dag`, have the host orient that skeleton, and keep the edges that then raise the score.

    The added edges join the parents of each collider, and the pairs that look promising. That is repeated
    while the score rises. With `among` (variables,), only pairs with an end among them are joined or turned.
    """
    dag = conform(dag, problem)
    score = BestParents(problem)
    allowed = problem.constraints.allowed
    if among is not None:
        allowed = allowed & (among | among[:, None])
    while True:
        promising, shields = _further_edges(dag, problem, allowed)
        joined = dag | promising | shields
        turnable = joined & allowed.T & problem.thorough
        free = affordable(turnable, dag, problem.score, joined, score.scored)
        start = dag | promising | free
        if free.any():
            start = orienter.orient(OrientationProblem(start, free, len(dag), score), problem.options)
        mended = score.subgraph(start)
        if problem.score.total(mended) <= problem.score.total(dag) + 1e-6:
            return dag
        if not free.any():
            return mended
        dag = mended


def _further_edges(dag: np.ndarray, problem: Problem, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the new edges that look promising, and those that join two parents of one child.

    All follow one causal order of `dag`, so that they close no cycle. A curve may promise a gain in one
    direction only, so that order heeds such edges where it can.
    """
    found = promising_pairs(problem, dag, allowed & ~ancestors_in(dag).T)
    heeded = dag.copy()
    for cause, child in np.argwhere(found & ~found.T):
        heeded[cause, child] = further_parents(heeded, child)[cause]
    forward = allowed & forward_pairs(heeded, causal_order(dag)) & ~dag
    return forward & (found | found.T), forward & sharing_a_child(dag)
