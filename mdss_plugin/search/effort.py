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
    """Mark the `free` edges [parent, child] that are quickest to try reversed, within a time budget.

    The budget is ``TURNING_EFFORT * max(variables, LEAST_EFFORT_VARIABLES)`` microseconds, less the mean time
    of a regression for each of those already `scored`. An edge takes, at each end, k + 1 regressions for that
    end's k parents in `dag`. If `joined`, a larger graph from which the parents are to be chosen anew, is
    given, it takes (k + 1)^2 for the k parents there. Edges are taken from the quickest up. All that tie with
    the last are taken too, which may exceed the budget.
    """
    if not free.any():
        return free
    # (variables,): the estimated microseconds of each variable's regression on its parents in `dag`.
    work = score.work(families_of(dag))
    allowance = TURNING_EFFORT * max(len(dag), LEAST_EFFORT_VARIABLES) - scored * work.mean()
    times_scored = dag.sum(axis=0) + 1 if joined is None else (joined.sum(axis=0) + 1) ** 2
    per_variable = work * times_scored
    costs = np.where(free, per_variable[:, None] + per_variable, np.inf)
    rising = np.sort(costs[free])
    return costs <= rising[rising.cumsum() <= allowance].max(initial=0)
