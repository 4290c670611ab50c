import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from support import RandomScore, acyclic, orientations, random_dag

import mdss_plugin as mdss
from mdss_plugin.constants import CONSENSUS
from mdss_plugin.search import orientation
from mdss_plugin.search.orientation import OrientationProblem, best_orientation, weigh_orientations

SEEDS = st.integers(0, 10**6)


def brute_force(problem):
    graphs = [
        g for g in orientations(problem.start, problem.free) if g.sum(axis=0).max() <= problem.max_parents
    ]
    totals = np.array([problem.total(graph) for graph in graphs])
    return totals.max(), np.tensordot(softmax(totals), graphs, 1)


@given(SEEDS, st.sampled_from([1.0, 0.6]), st.booleans())
def test_the_best_graph_and_the_probabilities_match_brute_force(seed, free_share, bounded):
    dag = random_dag(6, 0.5, seed)
    free = dag & (np.random.default_rng(seed + 1).random(dag.shape) < free_share)
    problem = OrientationProblem(dag, free, dag.sum(axis=0).max() if bounded else 6, RandomScore(6, seed))
    best, probability = weigh_orientations(problem, seed=0)
    total, expected = brute_force(problem)
    assert problem.total(best_orientation(problem)) == pytest.approx(total)
    graphs = (g for g in orientations(dag, free) if g.sum(axis=0).max() <= problem.max_parents)
    agreeing = max(problem.total(graph) + CONSENSUS * (graph * expected).sum() for graph in graphs)
    assert problem.total(best) + CONSENSUS * (best * expected).sum() == pytest.approx(agreeing)
    assert probability == pytest.approx(expected, abs=1e-9)


@given(SEEDS)
def test_a_cost_that_does_not_split_is_minimised_too(seed):
    dag = random_dag(5, 0.5, seed) | np.eye(5, k=1, dtype=bool)
    dag = np.triu(dag | dag.T)
    weights = np.random.default_rng(seed).random((5, 5))
    problem = OrientationProblem(dag, dag, 5, RandomScore(5, seed), lambda g: (g * weights).sum() ** 2 / 2)
    assert problem.total(best_orientation(problem)) == pytest.approx(brute_force(problem)[0])


@pytest.mark.parametrize("seed", range(3))
def test_sampling_by_blocks_comes_close_to_enumeration(monkeypatch, seed):
    dag = random_dag(9, 0.4, seed)
    dag[tuple(np.argwhere(dag)[14:].T)] = False
    problem = OrientationProblem(dag, dag, 9, RandomScore(9, seed))
    exact_best, exact = weigh_orientations(problem, seed=0)
    monkeypatch.setattr(orientation, "EXACT_EDGES", 0)
    best, sampled = weigh_orientations(problem, seed=0)
    assert abs(sampled - exact).max() < 0.1
    assert problem.total(best) > problem.total(exact_best) - 0.5


def test_a_dense_skeleton_is_oriented():
    problem = mdss.simulate.sample(14, edge_probability=0.5, change="mixed", seed=1)
    result = mdss.discover(problem.data, problem.domains, model="linear")
    assert problem.dag.sum() > 2 * orientation.EXACT_EDGES
    assert acyclic(result.dag)
    assert mdss.metrics.shd(result.dag, problem.dag) <= 4
