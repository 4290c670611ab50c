"""Mend stage 1's graph where the noise is not Gaussian."""

import numpy as np

from ..graphs import causal_order, forward_pairs, sharing_a_child
from ..search.colliders import shield_colliders
from ..search.effort import affordable
from ..search.parents import BestParents
from ..search.protocols import Orienter
from .study import Study


def reordered_by_shape(dag: np.ndarray, study: Study, orienter: Orienter) -> np.ndarray:
    """Reorder the variables under a score with non-Gaussian noise, then choose parents by the Gaussian score.

    Under skewed noise a line looks curved when read backwards, and a Gaussian score then prefers that. The
    non-Gaussian score would drop true parents that blur a point mass, so it only orders. `dag` is returned as
    it is if the noise looks Gaussian, or if under half of the edges can be reversed within the time budget.
    """
    cues = study.model.cues(dag)
    if not cues.score:
        return dag
    shielded = dag | (sharing_a_child(dag) & forward_pairs(dag))
    if 2 * affordable(dag, dag, cues.score, shielded).sum() < dag.sum():
        return dag
    ordered = shield_colliders(dag, study.problem(cues.score), orienter)
    forward = forward_pairs(ordered, causal_order(dag)) & study.constraints.allowed
    return BestParents(study.problem()).subgraph((ordered | dag | dag.T) & forward)
