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
    """Improve `dag` by adding edges, orienting them all anew, and keeping those that raise the score.

    The added edges join two parents of one child, or promise a gain by themselves. This repeats while the
    score rises and some edge is cheap enough to reverse. With `among` (variables,), only pairs with an end
    among the marked variables are joined or reversed.
    """
    dag = conform(dag, problem)
    score = BestParents(problem)
    allowed = problem.constraints.allowed
    if among is not None:
        allowed = allowed & (among | among[:, None])
    while True:
        promising, shields = _further_edges(dag, problem, allowed)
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


def _further_edges(dag: np.ndarray, problem: Problem, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two masks [parent, child] of `allowed` edges that can all be added to `dag` without a cycle.

    The first joins pairs for which an edge, in either direction, would raise the score
    (`promising_pairs`). The second joins two parents of one child. All point forward in one causal order
    of `dag`. A nonlinear edge may raise the score in one direction only, so the order is chosen to agree
    with such edges where it can.
    """
    # `ancestors_in` marks [ancestor, descendant], so its transpose marks the edges that close a cycle.
    found = promising_pairs(problem, dag, allowed & ~ancestors_in(dag).T)
    # `dag` with the one-directional edges, each added unless it would close a cycle by then.
    heeded = dag.copy()
    for cause, child in np.argwhere(found & ~found.T):
        heeded[cause, child] = further_parents(heeded, child)[cause]
    # [i, j] where i precedes j in a causal order of `heeded`, with ties broken by that of `dag`.
    forward = allowed & forward_pairs(heeded, causal_order(dag)) & ~dag
    return forward & (found | found.T), forward & sharing_a_child(dag)
