"""Mend stage 1's graph where the noise is not Gaussian."""

import numpy as np

from ..graphs import causal_order, forward_pairs, sharing_a_child
from ..search.colliders import shield_colliders
from ..search.effort import affordable
from ..search.parents import BestParents
from ..search.protocols import Orienter
from .study import Study


def reordered_by_shape(dag: np.ndarray, study: Study, orienter: Orienter) -> np.ndarray:
    """Order the variables again under a score that knows the noise's shape, then choose their parents anew.

    Under skewed noise a line looks curved when read backwards, and a Gaussian score then prefers that.
    The score with the shape may not choose the edges too: a parent blurs a point mass in its child, and would
    be dropped for it. Nothing changes if the noise looks Gaussian, or most edges are too slow to turn.
    """
    cues = study.model.cues(dag)
    if not cues.score:
        return dag
    shielded = dag | (sharing_a_child(dag) & forward_pairs(dag))
    if 2 * affordable(dag, dag, cues.score, shielded).sum() < dag.sum():
        return dag
    shaped, skeleton = cues.shaped(dag), dag | dag.T
    with_neighbours = shaped | skeleton[shaped].any(axis=0)
    ordered = shield_colliders(dag, study.problem(cues.score), orienter, among=with_neighbours)
    forward = forward_pairs(ordered, causal_order(dag)) & study.constraints.allowed
    return BestParents(study.problem()).subgraph((ordered | skeleton) & forward)
