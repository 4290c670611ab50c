"""causal-learn's GES, BOSS, GRaSP and exact search behind the searcher protocol."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from causallearn.utils.PDAG2DAG import pdag2dag
from joblib import Parallel, delayed, effective_n_jobs

from mdss_plugin.hosting import (
    BestParents,
    Found,
    LocalScore,
    Options,
    OrientationProblem,
    Parents,
    Problem,
    Sum,
    causal_order,
    families_of,
    limits,
    parent_sets,
    progress_bar,
    promising_pairs,
    sharing_a_child,
    shield_colliders,
    without,
)

from ..rebinding import private_copy
from .graphs import matrix_of
from .host import HOST, placeholder_data, stock, with_score
from .host_scores import EquivalenceScore
from .orders import Orders

# How much searching is done. Each bound is where the thorough way stops being about as quick as the other.
ALL_SETS_VARIABLES = 6
AUTO_EXACT_VARIABLES = 8
ALL_PAIRS_VARIABLES = 12
STARTS = 8
START_BUDGET = 80  # starts x variables or, in a dense graph, x half the edges


class _OrderSearch:
    """Run one of the host's searches over orders from several starts, and keep the best graph."""

    name: str

    def __init__(self, **host_arguments: Any) -> None:
        self._host_arguments = host_arguments

    def search(self, problem: Problem) -> np.ndarray:
        size, required = problem.score.size, problem.constraints.required
        few = size <= ALL_PAIRS_VARIABLES and problem.score.batches_well
        rough = problem if few else replace(problem, score=problem.score.sketch)
        pairs = np.ones((size, size), bool) if few else required | required.T
        with progress_bar(problem.options.progress, self.name.upper(), "runs") as bar:
            pairs |= _further_pairs(rough, required, pairs)
            # A variable with many partners is cheapest at the front.
            first = causal_order(required, np.argsort(-pairs.sum(axis=0), kind="stable").tolist())
            dag, pairs = self._widen(rough, self._run(rough, first, pairs), pairs, bar)
            starts = _further_starts(dag, required, problem.options.seed)
            jobs = Parallel(min(effective_n_jobs(problem.options.n_jobs), max(len(starts), 1)))
            dags = [dag, *jobs(delayed(self._run)(rough, start, pairs) for start in starts)]
            if (best := max(dags, key=problem.score.total)) is not dag:
                best = self._widen(rough, best, pairs, bar)[0]
        return best if few else shield_colliders(best, problem, self)

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        if problem.coupling and self.name != "boss":  # only a move of one variable can carry it
            return Boss().orient(problem, options)
        fixed = problem.start & ~problem.free
        # As a `Sum`, the score has a cache of its own, and even `BestParents` keeps every edge.
        orders = Orders(
            Sum(problem.score), problem.start | problem.free.T, fixed, problem.max_parents, problem.coupling
        )
        starts = [causal_order(problem.start), *_further_starts(problem.start, problem.start, options.seed)]
        dags = [orders.search(self.name, start, options.seed, **self._host_arguments) for start in starts]
        return max(dags, key=problem.total)

    def _widen(
        self, problem: Problem, dag: np.ndarray, pairs: np.ndarray, bar: Any
    ) -> tuple[np.ndarray, ...]:
        while (more := _further_pairs(problem, dag, pairs)).any():
            bar.update()
            pairs = pairs | more
            wider = self._run(problem, causal_order(dag), pairs, more.any(axis=0))
            if problem.score.total(wider) <= problem.score.total(dag) + 1e-6:
                break
            dag = wider
        return dag, pairs

    def _run(
        self, problem: Problem, start: list[int], pairs: np.ndarray, restless: np.ndarray | None = None
    ) -> np.ndarray:
        pairs, required = pairs & problem.constraints.allowed, problem.constraints.required
        orders = Orders(BestParents(problem, pairs), pairs, required, len(pairs), restless=restless)
        return orders.search(self.name, start, problem.options.seed, **self._host_arguments)


class Boss(_OrderSearch):
    name = "boss"


class Grasp(_OrderSearch):
    name = "grasp"


class Exact:
    def __init__(self, screened: bool = False, **host_arguments: Any) -> None:
        self._screened = screened
        # The host's default, A*, is several times slower on our score, whose best parents form many cycles.
        self._host_arguments = {"search_method": "dp", **host_arguments}

    def search(self, problem: Problem) -> Found:
        score = problem.score
        limit = limits.EXACT_VARIABLES if score.batches_well else limits.EXACT_KERNEL_VARIABLES
        limits.refuse_above(limit, score.size, "variables for exact search", "Use search 'boss'.")
        choices = list(enumerate(parent_sets(problem, self._screened)))
        if score.size <= AUTO_EXACT_VARIABLES:  # more take long enough to want the bar
            score.many([(child, parents) for child, sets in choices for parents in sets])
        bar = progress_bar(problem.options.progress, "Exact search", "variables", choices)
        return self._best([_undominated(score, child, sets) for child, sets in bar])

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        if problem.coupling:
            return Boss().orient(problem, options)
        free, families = families_of(problem.free | problem.free.T), []
        for child, fixed in families_of(problem.start & ~problem.free):
            counts = range(min(len(free[child][1]), problem.max_parents - len(fixed)) + 1)
            families += [
                (child, tuple(sorted(fixed + some)))
                for n in counts
                for some in combinations(free[child][1], n)
            ]
        scores = problem.score.many(families)
        # The host may leave edges out, so each earns more than any choice of directions can.
        bonus, losses = len(free) * np.ptp(scores) + 1, [{(): 2 * abs(np.array(scores)).sum()} for _ in free]
        for (child, parents), score in zip(families, scores, strict=True):
            losses[child][parents] = -score - bonus * len(parents)
        return self._best(losses).dag

    def _best(self, losses: list[dict[Parents, float]]) -> Found:
        def parent_graph(_data: Any, child: int, *_: Any, **__: Any) -> list[tuple[Parents, float]]:
            return sorted(losses[child].items(), key=lambda entry: entry[1])

        search = private_copy(HOST, stock("bic_exact_search"), generate_parent_graph=parent_graph)
        dag, statistics = search(placeholder_data(len(losses)), **self._host_arguments)
        return Found(dag > 0, statistics)


class Auto:
    """Exact search among the promising parent sets where that is quick, and BOSS above that."""

    def search(self, problem: Problem) -> np.ndarray | Found:
        return self._for(problem.score).search(problem)

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        return self._for(problem.score).orient(problem, options)

    def _for(self, score: LocalScore) -> Exact | Boss:
        quick = score.size <= AUTO_EXACT_VARIABLES and all(map(score.batches_for, range(score.size)))
        return Exact(screened=score.size > ALL_SETS_VARIABLES) if quick else Boss()


class Ges(Auto):
    """GES finds an equivalence class, and cannot prefer a member of it. So it hands stage 2 over."""

    def __init__(self, repair: bool = True) -> None:
        self._repair = repair

    def search(self, problem: Problem) -> Found:
        most = problem.constraints.max_parents
        with progress_bar(problem.options.progress, "GES", "steps") as bar:

            def extend_and_count(graph: Any) -> Any:
                bar.update()
                return pdag2dag(graph)

            # The host adds a parent to any node that has at most maxP.
            record = with_score("ges", EquivalenceScore(problem), pdag2dag=extend_and_count)(maxP=most - 1)
        best = matrix_of(pdag2dag(record["G"]))
        if self._repair:  # the host takes equivalent graphs for equal, which under our score they are not
            best = shield_colliders(best, problem, self)
        return Found(best, {**record, "score": problem.score.total(best)})


def _further_pairs(problem: Problem, dag: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Two parents of one child need not look promising, yet a move between orders may have to join them."""
    untried = (problem.constraints.allowed | problem.constraints.allowed.T) & ~tried
    return promising_pairs(problem, dag, untried) | sharing_a_child(dag) & untried


def _further_starts(dag: np.ndarray, kept: np.ndarray, seed: int) -> list[list[int]]:
    """Random orders that obey the `kept` edges: as many as a graph like `dag` can afford."""
    rng, starts = np.random.default_rng(seed), min(STARTS, START_BUDGET // max(len(dag), dag.sum() // 2))
    weights = (1 + dag.sum(axis=0) + dag.sum(axis=1)) ** 2
    return [causal_order(kept, np.argsort(rng.exponential(1 / weights)).tolist()) for _ in range(starts - 1)]


def _undominated(score: LocalScore, child: int, sets: list[Parents]) -> dict[Parents, float]:
    """The losses of the parent sets that beat their subsets."""
    best_within, losses = dict[Parents, float](), {}
    for parents, value in zip(sets, score.many([(child, some) for some in sets]), strict=True):
        rival = max((best_within.get(without(parents, gone), -np.inf) for gone in parents), default=-np.inf)
        best_within[parents] = max(value, rival)
        if value > rival:
            losses[parents] = -value
    return losses
