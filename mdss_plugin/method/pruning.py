"""Step 3 of Algorithm 2."""

import numpy as np

from ..graphs import parents_of
from .study import Study


def prune(dag: np.ndarray, study: Study) -> np.ndarray:
    """Drop, weakest first, each edge that the score does not pay for or that is under `min_strength`."""
    pruned = dag.copy()
    for child in range(len(dag)):
        while parents := parents_of(pruned, child):
            strengths = study.model.mechanism(child, parents).strengths
            weak = (study.model.score.gains(child, parents) < 0) | (strengths < study.options.min_strength)
            weak &= ~study.constraints.required[list(parents), child]
            if not weak.any():
                break
            pruned[parents[np.where(weak, strengths, np.inf).argmin()], child] = False
    return pruned
