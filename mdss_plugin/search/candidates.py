"""Narrow a large search to the pairs that can matter, and widen it again where that was too narrow."""

import numpy as np

from ..constants import CANDIDATES_PER_ROUND
from ..graphs import Parents, families_of, with_parent, without
from .protocols import Problem


def promising_pairs(problem: Problem, dag: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Mark, both ways, the `eligible` further parents that would most improve each variable's score."""
    untried = (eligible & ~dag).T
    families = families_of(dag)
    if (prospects := problem.score.prospects(families)) is not None:
        untried &= _among_best(np.where(untried, prospects, -np.inf), 2 * CANDIDATES_PER_ROUND)
    gains = np.full(dag.shape, -np.inf)
    larger = [
        (child, with_parent(families[child][1], other)) for child, other in np.argwhere(untried).tolist()
    ]
    gains[untried] = problem.score.many(larger)
    found = _among_best(gains - np.array(problem.score.many(families))[:, None], CANDIDATES_PER_ROUND)
    return found | found.T


def _among_best(gains: np.ndarray, count: int) -> np.ndarray:
    return (gains >= np.sort(gains, axis=1)[:, -min(count, len(gains)), None]) & (gains > 0)


def parent_sets(problem: Problem, screened: bool) -> list[list[Parents]]:
    """Each variable's admissible parent sets, smallest first; if `screened`, only the promising ones."""
    constraints = problem.constraints
    sets: list[dict[Parents, None]] = [{} for _ in constraints.allowed]
    choices, level = constraints.allowed.T, families_of(constraints.required)
    while level:
        # Two parents whose effects cancel look promising only beside a third, so subsets count too.
        subsets = [(c, without(some, p)) for c, some in level for p in some if not constraints.required[p, c]]
        for child, parents in subsets + level:
            sets[child][parents] = None
        prospects = problem.score.sketch.prospects(level) if screened else None
        larger: list[dict[Parents, None]] = [{} for _ in sets]
        for index, (child, parents) in enumerate(level):
            others = np.flatnonzero(choices[child] & (prospects is None or prospects[index] > 0)).tolist()
            if len(parents) < constraints.max_parents:
                larger[child].update(
                    (with_parent(parents, one), None) for one in others if one not in parents
                )
        level = [(child, some) for child, new in enumerate(larger) for some in new]
    return [sorted(found, key=len) for found in sets]
