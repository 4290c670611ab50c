"""Mend a searcher's graph for the constraints that the searcher could not be told."""

import numpy as np

from ..graphs import causal_order, forward_pairs, is_acyclic, parents_of
from .parents import BestParents
from .protocols import Problem


def conform(dag: np.ndarray, problem: Problem) -> np.ndarray:
    """`dag` if it obeys the constraints, or else one that does, within its skeleton and the required edges.

    An edge that is allowed one way only points that way, unless that closes a cycle. The other edges follow
    the causal order of `dag` where they can. `BestParents` then drops parents that are not required, while
    that raises the score or they exceed `max_parents`. `dag` must be acyclic, and the required edges must be
    acyclic, allowed and within that limit.

    `dag`, the result, and the constraints' `required` and `allowed` are boolean (variables, variables), with
    ``[i, j]`` for the edge from i to j.
    """
    constraints = problem.constraints
    if all(constraints.admits(child, parents_of(dag, child)) for child in range(len(dag))):
        return dag
    skeleton = dag | dag.T
    precedes = constraints.required.copy()  # [i, j]: i must come before j
    for cause, effect in np.argwhere(skeleton & constraints.allowed & ~constraints.allowed.T & ~precedes):
        precedes[cause, effect] = True
        precedes[cause, effect] = is_acyclic(precedes)  # undone if it closed a cycle
    forward = forward_pairs(precedes, causal_order(dag))  # [i, j]: i is before j in the new order
    return BestParents(problem).subgraph(constraints.required | (skeleton & constraints.allowed & forward))
