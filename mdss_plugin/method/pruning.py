"""Step 3 of Algorithm 2."""

import numpy as np

from ..graphs import parents_of
from .study import Study


def prune(dag: np.ndarray, study: Study) -> np.ndarray:
    """Drop, weakest first, each edge that the score does not pay for or that is under `min_strength`."""
    study.model.mechanisms(dag)  # one batch is quicker, and the fits are kept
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
