from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RandomScore, acyclic, orientations, random_dag

import mdss_plugin as mdss
from mdss_adapters.causal_learn.searchers import Boss, Exact, Grasp
from mdss_plugin.options import Options
from mdss_plugin.search.protocols import OrientationProblem

SEEDS = st.integers(0, 10**6)


def brute_force(problem):
    graphs = [
        g for g in orientations(problem.start, problem.free) if g.sum(axis=0).max() <= problem.max_parents
    ]
    return max(map(problem.total, graphs))


def random_problem(seed, free_share, bounded):
    dag = random_dag(6, 0.5, seed)
    free = dag & (np.random.default_rng(seed + 1).random(dag.shape) < free_share)
    return OrientationProblem(dag, free, dag.sum(axis=0).max() if bounded else 6, RandomScore(6, seed))


PROBLEMS = st.builds(random_problem, SEEDS, st.sampled_from([1.0, 0.6]), st.booleans())


@given(PROBLEMS)
def test_the_best_graph_matches_brute_force(problem):
    assert problem.total(Exact().orient(problem, Options())) == pytest.approx(brute_force(problem))


@pytest.mark.parametrize("searcher", [Boss, Grasp, Exact])
@given(PROBLEMS)
def test_the_hosts_only_turn_free_edges_and_lose_nothing(searcher, problem):
    found = searcher().orient(problem, Options())
    assert any((found == graph).all() for graph in orientations(problem.start, problem.free))
    assert found.sum(axis=0).max() <= problem.max_parents
    assert problem.total(found) >= problem.total(problem.start)


@pytest.mark.parametrize("searcher", [Boss, Grasp, Exact])
def test_a_cost_that_does_not_split_is_minimised_too(searcher):
    optima = 0
    for seed in range(10):
        dag = np.triu(random_dag(5, 0.5, seed) | np.eye(5, k=1, dtype=bool))
        weights = np.random.default_rng(seed).random((5, 5))
        problem = OrientationProblem(
            dag, dag, 5, RandomScore(5, seed), lambda g, w=weights: (g * w).sum() ** 2
        )
        optima += problem.total(searcher().orient(problem, Options())) > brute_force(problem) - 1e-6
    assert optima >= 9  # it is a local search, here on scores with no structure


def test_a_dense_skeleton_is_oriented():
    problem = mdss.simulate.sample(14, edge_probability=0.5, change="mixed", seed=1)
    result = mdss.discover(problem.data, problem.domains, model="linear")
    assert problem.dag.sum() > 30
    assert acyclic(result.dag)
    assert mdss.metrics.shd(result.dag, problem.dag) <= 4


def test_a_shared_driver_does_not_repeat_the_rough_search(monkeypatch):
    problem = mdss.simulate.sample(13, 30, 15, edge_probability=0.1, driver=1.0)
    search, widen, calls = Boss.search, Boss._widen, []
    monkeypatch.setattr(Boss, "search", lambda *args: calls.append("search") or search(*args))
    monkeypatch.setattr(Boss, "_widen", lambda *args: calls.append("rough") or widen(*args))
    result = mdss.discover(problem.data, problem.domains, model="linear")
    assert "move together" in " ".join(result.notes)
    assert (calls[:2], calls[-1]) == (["search", "rough"], "search")
    monkeypatch.setattr(Boss, "search", lambda boss, task: search(boss, replace(task, earlier=None)))
    assert (mdss.discover(problem.data, problem.domains, model="linear").dag == result.dag).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_score_that_is_not_finite_never_reaches_a_host(value):
    problem = random_problem(0, 1.0, False)
    problem.score.table[:, 1:] = value
    with pytest.raises(mdss.InputError, match="NaN or infinite"):
        Boss().orient(problem, Options())
