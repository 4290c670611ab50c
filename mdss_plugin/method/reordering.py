"""Mend stage 1's graph where the noise is not Gaussian."""

import numpy as np

from ..graphs import causal_order, forward_pairs, sharing_a_child
from ..search.colliders import shield_colliders
from ..search.effort import affordable
from ..search.parents import BestParents
from ..search.protocols import Orienter
from .study import Study


def reordered_by_shape(dag: np.ndarray, study: Study, orienter: Orienter) -> np.ndarray:
    """Under skewed noise a line looks curved when read backwards, and a Gaussian score then prefers that.

    A score that knows the noise's shape finds the right order. It may not choose the edges too, since a
    parent blurs a pile of zeros or a comb of counts in its child, and would be dropped for it.
    """
    if not (cues := study.model.cues(dag)).score:
        return dag
    if (
        2 * affordable(dag, dag, cues.score, dag | sharing_a_child(dag) & forward_pairs(dag)).sum()
        < dag.sum()
    ):  # too few edges could turn to mend an order
        return dag
    shaped, joined = cues.shaped(dag), dag | dag.T
    problem = study.problem(cues.score)
    ordered = shield_colliders(dag, problem, orienter, among=shaped | joined[shaped].any(axis=0))
    earlier = forward_pairs(ordered, causal_order(dag)) & study.constraints.allowed
    return BestParents(study.problem()).subgraph((ordered | joined) & earlier)
