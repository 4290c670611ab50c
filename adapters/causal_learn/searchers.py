"""causal-learn's GES, BOSS, GRaSP and exact search behind the searcher protocol."""

import random
from types import SimpleNamespace
from typing import Any

import numpy as np
from causallearn.utils.PDAG2DAG import pdag2dag
from joblib import Parallel, delayed, effective_n_jobs

from mdss_plugin.hosting import (
    Found,
    Problem,
    causal_order,
    limits,
    parent_sets,
    progress_bar,
    promising_pairs,
    shield_colliders,
)

from ..rebinding import private_copy
from .graphs import matrix_of
from .host import HOST, placeholder_data, stock, with_score
from .host_scores import BatchingTree, EquivalenceScore, OrderScore, undominated_parents

# How much searching is done. Each bound is where the thorough way stops being about as quick as the other.
AUTO_EXACT_VARIABLES = 8
ALL_PAIRS_VARIABLES = 12
STARTS = 8
SCORED_AHEAD = 200  # parent sets per variable; one small batch costs as much as thirty of them
START_BUDGET = 80  # starts x variables or, in a dense graph, x half the edges


class Ges:
    def search(self, problem: Problem) -> Found:
        most = problem.constraints.max_parents
        with progress_bar(problem.options.progress, "GES", "steps") as bar:

            def extend_and_count(graph: Any) -> Any:
                bar.update()
                return pdag2dag(graph)

            # The host adds a parent to any node that has at most maxP.
            record = with_score("ges", EquivalenceScore(problem), pdag2dag=extend_and_count)(maxP=most - 1)
        # The host takes equivalent graphs for equal, which under our score they are not.
        best = shield_colliders(matrix_of(pdag2dag(record["G"])), problem)
        return Found(best, {**record, "score": problem.score.total(best)})


class Exact:
    def __init__(self, screened: bool = False, **host_arguments: Any) -> None:
        self._screened = screened
        # The host's default, A*, is several times slower on our score, whose best parents form many cycles.
        self._host_arguments = {"search_method": "dp", **host_arguments}

    def search(self, problem: Problem) -> Found:
        score = problem.score
        limit = limits.EXACT_VARIABLES if score.batches_well else limits.EXACT_KERNEL_VARIABLES
        limits.refuse_above(limit, score.size, "variables for exact search", "Use search 'boss'.")
        children = progress_bar(problem.options.progress, "Exact search", "variables", range(score.size))
        choices = parent_sets(problem, problem.constraints.allowed, self._screened)
        sets = [undominated_parents(score, child, choices[child]) for child in children]
        search = private_copy(
            HOST,
            stock("bic_exact_search"),
            generate_parent_graph=lambda _data, child, *_, **__: sets[child],
        )
        dag, statistics = search(placeholder_data(score.size), **self._host_arguments)
        return Found(dag > 0, statistics)


class _OrderSearch:
    """Run one of the host's searches over orders from several starts, and keep the best graph."""

    name: str
    helpers: tuple[str, ...] = ()

    def __init__(self, **host_arguments: Any) -> None:
        self._host_arguments = {"verbose": False, **host_arguments}

    def search(self, problem: Problem) -> np.ndarray:
        size, required = problem.score.size, problem.constraints.required
        rng = np.random.default_rng(problem.options.seed)
        starts = [causal_order(required, rng.permutation(size).tolist()) for _ in range(STARTS)]
        few = size <= ALL_PAIRS_VARIABLES and problem.score.batches_well
        pairs = np.ones((size, size), bool) if few else required | required.T
        with progress_bar(problem.options.progress, self.name.upper(), "runs") as bar:
            pairs |= promising_pairs(problem, required, pairs)
            dag, pairs = self._widen(problem, self._run(problem, starts[0], pairs), pairs, bar)
            dags, affordable = [dag], START_BUDGET // max(size, dag.sum() // 2)
            for found in self._restart(problem, starts[1:affordable], pairs):
                dags.append(found)
                bar.update()
            best = self._widen(problem, _best(problem, dags), pairs, bar)[0]
        # Two parents of one child need not look promising, yet a move between orders may have to join them.
        return best if few else shield_colliders(best, problem)

    def _restart(self, problem: Problem, starts: list[list[int]], pairs: np.ndarray) -> Any:
        jobs = Parallel(
            min(effective_n_jobs(problem.options.n_jobs), max(len(starts), 1)), return_as="generator"
        )
        return jobs(delayed(self._run)(problem, start, pairs) for start in starts)

    def _widen(
        self, problem: Problem, dag: np.ndarray, pairs: np.ndarray, bar: Any
    ) -> tuple[np.ndarray, ...]:
        while (more := promising_pairs(problem, dag, pairs)).any():
            bar.update()
            pairs = pairs | more
            dag = _best(problem, [dag, self._run(problem, causal_order(dag), pairs)])
        return dag, pairs

    def _run(self, problem: Problem, start: list[int], pairs: np.ndarray) -> np.ndarray:
        parent_sets(problem, pairs, screened=True, most=SCORED_AHEAD)
        search = with_score(
            self.name,
            OrderScore(problem, start, pairs),
            self.helpers,
            **self._rebound(random.Random(problem.options.seed)),
        )
        position = np.argsort(start)
        return matrix_of(search(**self._host_arguments))[np.ix_(position, position)]

    def _rebound(self, generator: random.Random) -> dict[str, Any]:
        # Without the step to a CPDAG, the directions that our score prefers survive.
        return {"GST": BatchingTree, "dag2cpdag": lambda dag: dag, "random": generator}


class Boss(_OrderSearch):
    name = "boss"


class Grasp(_OrderSearch):
    name = "grasp"
    helpers = ("dfs",)

    def _rebound(self, generator: random.Random) -> dict[str, Any]:
        host_order = stock("grasp").__globals__["Order"]

        class Unshuffled(host_order):  # type: ignore[misc,valid-type]
            """Start from our order, and leave the global generator alone."""

            __init__ = private_copy(HOST, host_order.__init__, random=SimpleNamespace(shuffle=lambda _: None))

        return {**super()._rebound(generator), "Order": Unshuffled}


class Auto:
    """Exact search among the promising parent sets where that is quick, and BOSS above that."""

    def search(self, problem: Problem) -> np.ndarray | Found:
        size = problem.score.size
        quick = size <= AUTO_EXACT_VARIABLES and all(map(problem.score.batches_for, range(size)))
        return (Exact(screened=True) if quick else Boss()).search(problem)


def _best(problem: Problem, dags: list[np.ndarray]) -> np.ndarray:
    required = problem.constraints.required
    return max(dags, key=lambda dag: ((dag & required).sum(), problem.score.total(dag)))
