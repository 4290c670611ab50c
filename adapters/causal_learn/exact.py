"""causal-learn's exact search, for both stages."""

from itertools import combinations
from typing import Any

import numpy as np

from mdss_plugin.hosting import (
    Family,
    Found,
    Options,
    OrientationProblem,
    Parents,
    Problem,
    limits,
    parents_of,
    progress_bar,
    without,
)

from ..rebinding import private_copy
from .host import HOST, placeholder_data, stock
from .restarts import Boss

FAMILIES_PER_STEP = 2_000  # of the progress bar


class Exact:
    def __init__(self, **host_arguments: Any) -> None:
        # The host's default, A*, is several times slower on our score, whose best parents form many cycles.
        self._host_arguments = {"search_method": "dp", **host_arguments}

    @staticmethod
    def check_size(variables: int, batches_well: bool) -> None:
        limit = limits.EXACT_VARIABLES if batches_well else limits.EXACT_KERNEL_VARIABLES
        limits.refuse_above(limit, variables, "variables for exact search", "Use search 'boss'.")

    def search(self, problem: Problem) -> Found:
        score, constraints = problem.score, problem.constraints
        families = _families(constraints.allowed, constraints.required, constraints.max_parents)
        steps = range(0, len(families), FAMILIES_PER_STEP)
        for start in progress_bar(problem.options.progress, "Exact search", "steps", steps):
            score.many(families[start : start + FAMILIES_PER_STEP])
        return self._best(families, np.array(score.many(families)))

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        if problem.coupling:
            return Boss().orient(problem, options)
        families = _families(
            problem.start | problem.free.T, problem.start & ~problem.free, problem.max_parents
        )
        scores = np.array(problem.score.many(families))
        # The host may leave edges out, so each earns more than any choice of directions can.
        bonus = len(problem.start) * np.ptp(scores) + 1
        return self._best(families, scores + bonus * np.array([len(some) for _, some in families])).dag

    def _best(self, families: list[Family], scores: np.ndarray) -> Found:
        """The host's best DAG over `families`, which come child by child and smallest first, with `scores`.

        It is offered only the parent sets that beat all their subsets, and the empty one as a last resort.
        """
        size = families[-1][0] + 1
        best_within: dict[Family, float] = {}
        losses: list[dict[Parents, float]] = [{(): 2 * size * abs(scores).max() + 1} for _ in range(size)]
        for (child, parents), score in zip(families, scores.tolist(), strict=True):
            subsets = [best_within.get((child, without(parents, one)), -np.inf) for one in parents]
            best_subset = max(subsets, default=-np.inf)
            best_within[child, parents] = max(score, best_subset)
            if score > best_subset:
                losses[child][parents] = -score

        def parent_graph(_data: Any, child: int, *_: Any, **__: Any) -> list[tuple[Parents, float]]:
            return sorted(losses[child].items(), key=lambda entry: entry[1])

        search = private_copy(HOST, stock("bic_exact_search"), generate_parent_graph=parent_graph)
        dag, statistics = search(placeholder_data(size), **self._host_arguments)
        return Found(dag > 0, statistics)


def _families(allowed: np.ndarray, required: np.ndarray, most: int) -> list[Family]:
    """Each variable's admissible parent sets, smallest first."""
    families = []
    for child in range(len(allowed)):
        fixed, optional = parents_of(required, child), parents_of(allowed & ~required, child)
        for count in range(min(len(optional), most - len(fixed)) + 1):
            families += [(child, tuple(sorted(fixed + some))) for some in combinations(optional, count)]
    return families
