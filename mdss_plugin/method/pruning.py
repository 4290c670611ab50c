"""Step 3 of Algorithm 2."""

import numpy as np

from ..graphs import families_of
from ..search.parents import BestParents
from .study import Study


def prune(dag: np.ndarray, study: Study) -> np.ndarray:
    """Drop the edges that the score does not pay for and then, weakest first, those under `min_strength`.

    The second step fits each mechanism, on its complete rows. The first spares it most of those fits.
    """
    pruned = BestParents(study.problem()).subgraph(dag)
    while True:
        families = families_of(pruned)
        edges_before = pruned.sum()
        for (child, parents), mechanism in zip(families, study.model.fitted(families), strict=True):
            weak = (mechanism.gains < 0) | (mechanism.strengths < study.options.min_strength)
            weak &= ~study.constraints.required[list(parents), child]
            if weak.any():
                weakest = np.where(weak, mechanism.strengths, np.inf).argmin()
                pruned[parents[weakest], child] = False
        if pruned.sum() == edges_before:
            return pruned
