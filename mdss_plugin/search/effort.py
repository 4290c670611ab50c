"""How much turning of edges a graph can afford."""

import numpy as np

from ..graphs import families_of
from ..scores.local import LocalScore

#: Microseconds per variable that a step may spend on turning edges under the full score: about what a sparse
#: graph needs. A dense or curved one would need minutes. A small graph gets the allowance of so many
#: variables.
TURNING_EFFORT, LEAST_EFFORT_VARIABLES = 10_000, 30


def affordable(
    free: np.ndarray, dag: np.ndarray, score: LocalScore, joined: np.ndarray | None = None, scored: int = 0
) -> np.ndarray:
    """The cheapest `free` edges that the allowance covers, once so many families have been `scored`.

    Turning an edge rescores the families at its ends, about once for each parent. Where the parents are
    chosen anew among those that are `joined`, each of these is also left out in turn.
    """
    if not free.any():
        return free
    work = score.work(families_of(dag))
    left = TURNING_EFFORT * max(len(dag), LEAST_EFFORT_VARIABLES) - scored * work.mean()
    at_ends = work * (dag.sum(axis=0) + 1 if joined is None else (joined.sum(axis=0) + 1) ** 2)
    costs = np.where(free, at_ends[:, None] + at_ends, np.inf)
    ordered = np.sort(costs[free])
    return costs <= ordered[ordered.cumsum() <= left].max(initial=0)
