"""The searchers that `discover` names: causal-learn's GES, BOSS, GRaSP and exact search, and our default."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from causallearn.utils.PDAG2DAG import pdag2dag

from mdss_plugin.hosting import (
    Found,
    LocalScore,
    OneByOne,
    Options,
    OrientationProblem,
    Problem,
    progress_bar,
    shield_colliders,
)

from .exact import Exact
from .graphs import matrix_of
from .host import placeholder_data, with_score
from .restarts import Boss, Grasp

__all__ = ["Auto", "Boss", "Exact", "Ges", "Grasp"]

AUTO_EXACT_VARIABLES = 8  # up to here it is about as quick as BOSS


class Auto:
    """Exact search where that is quick, and BOSS above that."""

    def search(self, problem: Problem) -> np.ndarray | Found:
        return self._for(problem.score).search(problem)

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        return self._for(problem.score).orient(problem, options)

    def _for(self, score: LocalScore) -> Exact | Boss:
        quick = score.size <= AUTO_EXACT_VARIABLES and all(map(score.batches_for, range(score.size)))
        return Exact() if quick else Boss()


class Ges:
    """GES finds an equivalence class, and cannot prefer a member of it. So it leaves stage 2 to `Auto`."""

    def __init__(self, repair: bool = True) -> None:
        self._repair = repair

    def search(self, problem: Problem) -> Found:
        with progress_bar(problem.options.progress, "GES", "steps") as bar:

            def extend_and_count(graph: Any) -> Any:
                bar.update()
                return pdag2dag(graph)

            search = with_score("ges", _on_pairs(problem), pdag2dag=extend_and_count)
            # The host adds a parent to any node that has at most maxP.
            record = search(maxP=problem.constraints.max_parents - 1)
        best = matrix_of(pdag2dag(record["G"]))
        if self._repair:  # the host takes equivalent graphs for equal, which under our score they are not
            best = shield_colliders(best, problem, Auto())
        return Found(best, {**record, "score": problem.score.total(best)})


def _on_pairs(problem: Problem) -> SimpleNamespace:
    """GES may turn any edge round, so its score tells it only which pairs must or must not be joined.

    A penalty on one direction would be collected as a gain when the edge is deleted as the other.
    """
    allowed, required, size = problem.constraints.allowed, problem.constraints.required, problem.score.size
    # More than an edge can cost, yet small enough to leave sums of scores exact.
    bonus = 1000.0 + round(max(map(abs, problem.score.many([(child, ()) for child in range(size)]))))
    offsets = bonus * ((required | required.T).astype(int) - ~(allowed | allowed.T))
    plain = OneByOne(problem.score, allowed | allowed.T)

    def score(child: int, parents: Iterable[int]) -> float:
        chosen = [int(parent) for parent in parents]
        return plain(int(child), chosen) + sum(offsets[parent, child] for parent in chosen)

    return SimpleNamespace(data=placeholder_data(size), score=score)
