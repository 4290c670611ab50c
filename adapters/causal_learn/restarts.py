"""causal-learn's BOSS and GRaSP from several starts, for both stages."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from mdss_plugin.hosting import (
    BestParents,
    Options,
    OrientationProblem,
    Problem,
    Sum,
    causal_order,
    progress_bar,
    promising_pairs,
    sharing_a_child,
    shield_colliders,
)

from .orders import Orders

# How much searching is done. Each bound is where the thorough way stops being about as quick as the other.
ALL_PAIRS_VARIABLES = 12
STARTS = 8
AGREEING_STARTS = 3  # that reach the best score, after which further ones seldom beat it
START_BUDGET = 80  # starts x variables or, in a dense graph, x half the edges
LEAST_GAIN_PER_PAIR = 1.0  # nats, which chance gives a pair; the collider repair finds what is left
SAME_SCORE = 1e-3  # nats, within which two graphs tie: far above rounding, and far below any evidence


class _OrderSearch:
    """Run one of the host's searches over orders from several starts, and keep the best graph."""

    name: str

    def __init__(self, **host_arguments: Any) -> None:
        self._host_arguments = host_arguments

    def search(self, problem: Problem) -> np.ndarray:
        """Find an order on the quick score, from several starts. Then mend its graph under the full score."""
        if problem.earlier is not None:
            return shield_colliders(problem.earlier, problem, self)
        rough = replace(problem, score=problem.score.sketch)
        required, options = problem.constraints.required, problem.options
        few = rough.score.size <= ALL_PAIRS_VARIABLES and rough.score.batches_well
        pairs = np.ones_like(required) if few else required | required.T
        with progress_bar(options.progress, self.name.upper(), "runs") as bar:
            pairs |= _further_pairs(rough, required, pairs)
            # A variable with many partners is cheapest at the front.
            first = causal_order(required, np.argsort(-pairs.sum(axis=0), kind="stable").tolist())
            dag, pairs = self._widen(rough, self._run(rough, first, pairs), pairs, bar)
            starts = _further_starts(dag, required, options.seed)
            others = (self._run(rough, start, pairs) for start in starts)
            best = _best_of(chain([dag], others), rough.score.total)
        return shield_colliders(best, problem, self)

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        if problem.coupling and self.name != "boss":  # only a move of one variable can carry it
            return Boss().orient(problem, options)
        fixed = problem.start & ~problem.free
        # As a `Sum`, the score has a cache of its own, and even `BestParents` keeps every edge.
        orders = Orders(
            Sum(problem.score), problem.start | problem.free.T, fixed, problem.max_parents, problem.coupling
        )
        starts = [causal_order(problem.start), *_further_starts(problem.start, problem.start, options.seed)]
        dags = (orders.search(self.name, start, options.seed, **self._host_arguments) for start in starts)
        return _best_of(dags, problem.total)

    def _widen(
        self, problem: Problem, dag: np.ndarray, pairs: np.ndarray, bar: Any
    ) -> tuple[np.ndarray, ...]:
        """Add promising pairs to `pairs` and search on from `dag`, until a round gains no more than chance.

        Returns the best graph, and all the pairs that were tried.
        """
        while (more := _further_pairs(problem, dag, pairs)).any():
            bar.update()
            pairs = pairs | more
            wider = self._run(problem, causal_order(dag), pairs, np.asarray(more.any(axis=0)))
            gain = problem.score.total(wider) - problem.score.total(dag)
            dag = wider if gain > SAME_SCORE else dag
            if gain < LEAST_GAIN_PER_PAIR * more.sum() / 2:
                break
        return dag, pairs

    def _run(
        self, problem: Problem, start: list[int], pairs: np.ndarray, restless: np.ndarray | None = None
    ) -> np.ndarray:
        """One search from the order `start`, along `pairs`. At first only `restless` variables may move."""
        pairs, required = pairs & problem.constraints.allowed, problem.constraints.required
        orders = Orders(BestParents(problem, pairs), pairs, required, len(pairs), restless=restless)
        return orders.search(self.name, start, problem.options.seed, **self._host_arguments)


class Boss(_OrderSearch):
    name = "boss"


class Grasp(_OrderSearch):
    name = "grasp"


def _best_of(dags: Iterable[np.ndarray], total: Callable[[np.ndarray], float]) -> np.ndarray:
    """The first of `dags` with the highest `total`. No more are taken once `AGREEING_STARTS` share that."""
    found, totals = [], []
    for dag in dags:
        found.append(dag)
        totals.append(total(dag))
        if np.isclose(totals, max(totals), rtol=0, atol=SAME_SCORE).sum() >= AGREEING_STARTS:
            break
    return found[np.argmax(totals)]


def _further_pairs(problem: Problem, dag: np.ndarray, tried: np.ndarray) -> np.ndarray:
    """Mark, both ways, the pairs not yet `tried` that look promising in `dag` or have a child in common.

    Two parents of one child need not look promising, yet a move between orders may have to join them.
    """
    untried = (problem.constraints.allowed | problem.constraints.allowed.T) & ~tried
    promising = promising_pairs(problem, dag, untried)
    return promising | promising.T | (sharing_a_child(dag) & untried)


def _further_starts(dag: np.ndarray, kept: np.ndarray, seed: int) -> list[list[int]]:
    """Random orders that obey the `kept` edges, as many as `START_BUDGET` allows beside the first."""
    rng = np.random.default_rng(seed)
    starts = min(STARTS, START_BUDGET // max(len(dag), dag.sum() // 2))
    return [causal_order(kept, rng.permutation(len(dag)).tolist()) for _ in range(starts - 1)]
