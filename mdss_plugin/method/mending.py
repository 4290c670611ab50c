"""Mend the skeleton once the noise's shape has shown the causal order, which stage 1 could not see."""

import numpy as np

from ..graphs import causal_order
from ..models.score import LocalScore
from ..search.candidates import promising_pairs
from ..search.colliders import shield_colliders
from ..search.repair import BestSubsetScore
from .study import Study


def mend(dag: np.ndarray, with_shape: LocalScore, study: Study) -> np.ndarray:
    """Undo the colliders that `with_shape` does not need, then choose each variable's parents anew."""
    dag, problem = shield_colliders(dag, study.problem(with_shape)), study.problem()
    rank = np.argsort(causal_order(dag))
    earlier = (rank[:, None] < rank) & study.constraints.allowed
    return BestSubsetScore(problem).subgraph(dag | promising_pairs(problem, dag, dag | dag.T) & earlier)
