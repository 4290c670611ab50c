"""Undo colliders that a greedy search fixed too early."""

import numpy as np

from ..graphs import ancestors_in, forward_pairs, sharing_a_child
from .candidates import promising_pairs
from .effort import affordable
from .parents import BestParents
from .protocols import OrientationProblem, Orienter, Problem
from .repair import conform


def shield_colliders(dag: np.ndarray, problem: Problem, orienter: Orienter) -> np.ndarray:
    """Improve `dag` by adding edges, orienting them all anew, and keeping those that raise the score.

    The added edges join two parents of one child, or promise a gain by themselves. This repeats while the
    score rises and some edge is cheap enough to reverse.
    """
    dag = conform(dag, problem)
    score = BestParents(problem)
    allowed = problem.constraints.allowed
    while True:
        promising, shields = _further_edges(dag, problem)
        joined = dag | promising | shields
        turnable = joined & allowed.T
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


def _further_edges(dag: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Two masks [parent, child] of allowed edges that can all be added to `dag` without a cycle.

    The first joins pairs for which an edge, in either direction, would raise the score
    (`promising_pairs`). The second joins two parents of one child. All point forward in one causal order
    of `dag`.
    """
    allowed = problem.constraints.allowed
    # `ancestors_in` marks [ancestor, descendant], so its transpose marks the edges that close a cycle.
    found = promising_pairs(problem, dag, allowed & ~ancestors_in(dag).T)
    forward = allowed & forward_pairs(dag) & ~dag
    return forward & (found | found.T), forward & sharing_a_child(dag)
