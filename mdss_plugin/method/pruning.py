"""Step 3 of Algorithm 2."""

import numpy as np

from ..graphs import parents_of, with_parent
from ..models.base import Model
from .study import Study


def prune(dag: np.ndarray, study: Study) -> np.ndarray:
    """Drop, weakest first, each edge that the score does not pay for or that is under `min_strength`."""
    if (separable := _separable_edges(dag, study.model) & ~study.constraints.required).any():
        return dag & ~separable  # the rest is judged once it has been oriented anew
    pruned = dag.copy()
    for child in range(len(dag)):
        while parents := parents_of(pruned, child):
            mechanism = study.model.mechanism(child, parents)
            strengths = mechanism.strengths
            weak = (mechanism.gains < 0) | (strengths < study.options.min_strength)
            weak &= ~study.constraints.required[list(parents), child]
            if not weak.any():
                break
            pruned[parents[np.where(weak, strengths, np.inf).argmin()], child] = False
    return pruned


def _separable_edges(dag: np.ndarray, model: Model) -> np.ndarray:
    """The weakest kernel edge whose ends are independent, both ways, once their common neighbours are given.

    The kernel score is not the same for equivalent graphs, and can prefer a shielded collider to a chain.
    """
    joined, gains = dag | dag.T, np.zeros(dag.shape)
    for pair in np.argwhere(model.edges_with(dag, ["kernel"])):
        if (given := joined[pair].all(axis=0)).any():
            given |= dag[:, pair].any(axis=1)
            given[pair] = False
            others, ends = tuple(np.flatnonzero(given).tolist()), (pair.tolist(), pair.tolist()[::-1])
            gains[tuple(pair)] = max(
                model.score(a, with_parent(others, b)) - model.score(a, others) for a, b in ends
            )
    return (gains < 0) & (gains == gains.min(initial=0))
