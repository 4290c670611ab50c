import inspect
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.PermutationBased.BOSS import boss
from causallearn.search.PermutationBased.GRaSP import grasp
from causallearn.search.ScoreBased.ExactSearch import bic_exact_search
from causallearn.search.ScoreBased.GES import ges
from causallearn.utils.PDAG2DAG import pdag2dag
from support import RandomScore, all_dags, collider, has_extension

import mdss_plugin as mdss
from mdss_adapters import causal_learn as drop_in
from mdss_adapters.causal_learn.graphs import matrix_of
from mdss_adapters.causal_learn.host import MODULES
from mdss_adapters.causal_learn.searchers import Boss, Exact, Ges, Grasp
from mdss_plugin.data.knowledge import Constraints
from mdss_plugin.discovery import solve
from mdss_plugin.method.preparation import prepare
from mdss_plugin.options import Options
from mdss_plugin.search.protocols import Problem

DATA, DOMAINS = collider()
X = DATA.to_numpy()
MDS = {"score_func": "local_score_MDS", "parameters": {"domains": DOMAINS}}


def lines(graph):
    return sorted(map(str, graph.get_graph_edges()))


def stock_answers(data, searches=(ges, boss, grasp, bic_exact_search)):
    random.seed(0)
    record = searches[0](data, lambda_value=2)
    graphs = [record["G"].graph, *(search(data, verbose=False).graph for search in searches[1:3])]
    return record["score"], [graph.tolist() for graph in [*graphs, searches[3](data)[0]]]


def test_registering_reaches_functions_imported_earlier():
    mdss.register()
    graphs = [ges(X, **MDS)["G"], boss(X, **MDS), grasp(X, **MDS)]
    assert [lines(graph) for graph in graphs] == [["X1 --> X3", "X2 --> X3"]] * 3
    assert graphs[1].mdss.changing == ["X1"]
    dag, statistics = bic_exact_search(X, **MDS)
    assert dag.tolist() == statistics["mdss"].dag.tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]


def test_registering_is_repeatable_and_can_be_undone():
    code, signature = ges.__code__, inspect.signature(ges)
    mdss.register()
    mdss.register("causal-learn")
    assert list(inspect.signature(ges).parameters) == list(signature.parameters)
    mdss.unregister()
    mdss.unregister()
    assert (ges.__code__, vars(ges)) == (code, {})
    with pytest.raises(Exception, match="Unknown function"):
        ges(X, **MDS)


def test_the_hosts_own_scores_give_the_same_results():
    data = mdss.simulate.sample(seed=1).data.to_numpy()
    before = stock_answers(data)
    assert stock_answers(data, [getattr(drop_in, name) for name in MODULES]) == before
    mdss.register()
    assert stock_answers(data) == before


def test_the_drop_ins_leave_the_host_alone():
    modules = [import_module(name) for name in MODULES.values()]
    before = [dict(vars(module)) for module in modules], ges.__code__
    for name in MODULES:
        getattr(drop_in, name)(X, **MDS)
    assert ([vars(module) for module in modules], ges.__code__) == before


def test_mixed_calls_on_threads_while_registering():
    problems = [mdss.simulate.sample(5, 5, 50, seed=seed) for seed in range(4)]

    def call(job):
        mdss.register()
        problem, search = problems[job % 4], [ges, boss, grasp, None, None][job % 5]
        if search is None:
            return lines(ges(problem.data.to_numpy())["G"])
        found = search(problem.data, "local_score_MDS", parameters={"domains": problem.domains})
        return lines(found["G"] if search is ges else found)

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(call, range(20)))
    assert threaded == [call(job) for job in range(20)]


def test_the_record_keeps_the_hosts_keys_and_adds_two():
    parameters = {"domains": DOMAINS}
    record = drop_in.ges(X, "local_score_MDS", parameters=parameters, lambda_value=0.5)
    assert set(record) == {*ges(X), "G_augmented", "mdss"}
    assert list(parameters) == ["domains"]
    assert {frozenset(step[:2]) for step in record["update1"]} == {frozenset({0, 2}), frozenset({1, 2})}
    assert lines(record["G_step1"][-1]) == lines(record["G"])
    assert np.isfinite(record["score"])
    assert record["G_augmented"] == cdnod(X, DOMAINS[:, None]).G


def test_the_augmented_score_is_stage_one_alone(toy):
    first, both = (
        drop_in.ges(toy.data, name, parameters={"domains": toy.domains})["G"]
        for name in ("local_score_augmented", "local_score_MDS")
    )
    assert lines(first) == ["V1 --- V2", "V2 --> V3", "V3 --> V4"]
    assert lines(both) == ["V1 --> V2", "V2 --> V3", "V3 --> V4"]


def test_the_hosts_arguments_keep_their_meaning():
    named = drop_in.ges(X, **MDS, node_names=["p", "q", "domain"])
    assert lines(named["G_augmented"]) == ["domain_ --> p", "p --> domain", "q --> domain"]
    assert drop_in.ges(X, **MDS, maxP=1)["mdss"].dag.sum(axis=0).max() == 1
    assert drop_in.ges(X, **MDS, lambda_value=0.5)["mdss"].options["penalty"] == 1
    assert not lines(drop_in.ges(X, **MDS, lambda_value=100)["G"])
    assert not lines(drop_in.boss(X, "local_score_MDS", {"domains": DOMAINS, "lambda_value": 100}))


def test_lambda_value_prices_parameters_and_leaves_the_least_strength_alone():
    cause, noise = np.random.default_rng(0).normal(size=(2, 20_000))
    data, given = np.column_stack([cause, 0.17 * cause + noise]), {"domains": np.arange(20_000) % 2}
    for weight in (0, 2):
        assert (
            len(lines(drop_in.ges(data, "local_score_MDS", parameters=given, lambda_value=weight)["G"])) == 1
        )


@pytest.mark.parametrize("search", [drop_in.ges, drop_in.boss, drop_in.grasp])
def test_domains_with_a_stock_score_get_a_warning(search):
    with pytest.warns(mdss.DataWarning, match="ignores domains"):
        search(X, parameters={"domains": DOMAINS, "lambda_value": 2})


@pytest.mark.parametrize(
    ("searcher", "expected"),
    [(Boss, "better_mutation"), (Grasp, "tuck"), (Exact, "dp_shortest_path"), (Ges, "dp_shortest_path")],
)
def test_the_hosts_searchers_do_stage_two(toy, searcher, expected):
    """Stage 1 hands over the toy's chain backwards, and the host's own code turns it round."""
    checked, options = prepare(toy.data, toy.domains, Options())
    called = set()

    def note(frame, *_):
        if frame.f_globals.get("__name__", "").startswith("causallearn.search"):
            called.add(frame.f_code.co_name)

    class Backwards(searcher):
        def search(self, problem):
            return checked.dataset.searched(toy.dag.T > 0)

    sys.setprofile(note)
    try:
        result = solve(checked, options, Backwards()).result
    finally:
        sys.setprofile(None)
    assert expected in called
    assert (result.dag == toy.dag).all()


def test_a_graph_whose_open_edges_must_collide_is_still_extended(toy_result):
    dag = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0], [0, 0, 1, 0]])
    pdag = dag.copy()
    pdag[2, 1] = 1
    assert not has_extension(pdag > 0, dag > 0)
    graph = replace(toy_result, dag=dag, pdag=pdag).to_causallearn()
    assert (matrix_of(graph) == dag).all()
    assert (matrix_of(pdag2dag(graph)) == dag).all()


def test_exact_search_heeds_its_two_graphs():
    allowed, included = 1 - np.eye(3), np.zeros((3, 3))
    allowed[1, 2] = allowed[2, 1] = 0
    included[0, 1] = 1
    dag, _ = drop_in.bic_exact_search(X, allowed, "dp", include_graph=included, **MDS)
    assert dag.tolist() == [[0, 1, 1], [0, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize("seed", range(5))
def test_exact_search_matches_brute_force(seed):
    score, pairs = RandomScore(4, seed), ~np.eye(4, dtype=bool)
    found = Exact().search(Problem(score, Constraints(pairs, pairs & False, 4), Options())).dag
    assert score.total(found) == pytest.approx(max(map(score.total, all_dags(4))))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {"domains": DOMAINS, "dlabel": {0: 0}}}, "Unknown option 'dlabel'"),
        ({"parameters": {"domains": DOMAINS, "search": "boss"}}, "conflicts"),
        ({"node_names": ["p"]}, "1 names for 3 columns"),
        ({"cov": np.eye(3), "n": 400}, "needs the rows"),
        ({"X": None, "cov": np.eye(3), "n": 400}, "needs the rows"),
        ({"X": None, "cov": -np.eye(3), "n": 400, "parameters": None}, "positive definite"),
        ({"X": None, "cov": np.eye(3), "n": 3, "parameters": None}, "n, the sample size, must be"),
        ({"lambda_value": -1}, "lambda_value"),
        ({"lambda_value": "2"}, "lambda_value"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        drop_in.ges(**{"X": X, **MDS, **arguments})


def test_a_host_without_our_hook_is_reported_with_its_version(monkeypatch):
    def rewritten(X, score_func="local_score_BIC", parameters=None):
        pytest.fail("the host's own score ran")

    monkeypatch.setattr(import_module(MODULES["ges"]), "ges", rewritten)
    with pytest.raises(mdss.HostError, match=r"causal-learn \d+\.\d.*no longer uses 'LocalScoreClass'"):
        drop_in.ges(X, **MDS)
    code = boss.__code__
    with pytest.raises(mdss.HostError, match="ges has different arguments"):
        mdss.register()
    assert boss.__code__ is code


def test_an_unknown_host():
    with pytest.raises(ValueError, match="'causal-learn', 'gcastle'"):
        mdss.register("tetrad")
