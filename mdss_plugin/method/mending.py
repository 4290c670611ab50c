"""Mend the skeleton once the noise's shape has shown the causal order, which stage 1 could not see."""

import numpy as np

from ..graphs import forward_pairs
from ..models.score import LocalScore
from ..search.candidates import promising_pairs
from ..search.colliders import shield_colliders
from ..search.parents import BestParents
from ..search.protocols import Orienter
from .study import Study


def mend(dag: np.ndarray, with_shape: LocalScore, study: Study, orienter: Orienter) -> np.ndarray:
    """Undo the colliders that `with_shape` does not need, then choose each variable's parents anew."""
    dag, problem = shield_colliders(dag, study.problem(with_shape), orienter), study.problem()
    earlier = forward_pairs(dag) & study.constraints.allowed
    return BestParents(problem).subgraph(dag | promising_pairs(problem, dag, earlier) & earlier)
