"""Make a searcher's graph obey the constraints that it could not be told."""

import numpy as np

from .graphs import causal_order, is_acyclic, parents_of, without
from .search import Problem


def conform(dag: np.ndarray, problem: Problem) -> np.ndarray:
    constraints = problem.constraints
    if all(constraints.admits(child, parents_of(dag, child)) for child in range(len(dag))):
        return dag
    skeleton = dag | dag.T
    precedes = constraints.required.copy()
    for cause, effect in np.argwhere(skeleton & constraints.allowed & ~constraints.allowed.T & ~precedes):
        precedes[cause, effect] = True
        precedes[cause, effect] = is_acyclic(precedes)
    rank = np.argsort(causal_order(precedes, causal_order(dag)))
    repaired = constraints.required | (skeleton & constraints.allowed & (rank[:, None] < rank))
    for child in range(len(dag)):
        while len(parents := parents_of(repaired, child)) > constraints.max_parents:
            optional = [parent for parent in parents if not constraints.required[parent, child]]
            scores = problem.score.many([(child, without(parents, parent)) for parent in optional])
            repaired[optional[np.argmax(scores)], child] = False
    return repaired
