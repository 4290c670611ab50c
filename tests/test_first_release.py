"""A program written against 12e7704, with every public name, option and flag. Add to it; never edit it."""

import inspect
from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, edges, needs_rl

import mdss_plugin as mdss
import mdss_plugin.metrics
from mdss_adapters.causal_learn import bic_exact_search, boss, ges, grasp
from mdss_plugin.evaluation.simulate import Simulation, sample, toy

DATA, DOMAINS = collider()
TRUTH = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])
OPTIONS = "model search direction penalty min_strength max_parents missing seed progress knowledge time_order"
SCORE = "data domains graph changing lambda1 lambda2 lambda3"
SIGNATURES = {
    mdss.discover: f"data domains {OPTIONS} bootstrap n_jobs",
    mdss.compare: "data domains truth methods timeout",
    mdss.Knowledge: "required forbidden tiers",
    mdss.load: "path",
    mdss.mds_linear: SCORE,
    mdss.mds_nonlinear: f"{SCORE} seed",
    mdss.register: "host",
    mdss.unregister: "host",
    mdss.windows: "rows size",
    mdss_plugin.metrics.shd: "estimate truth",
    mdss_plugin.metrics.tpr: "estimate truth",
    mdss_plugin.metrics.tnr: "estimate truth",
    Simulation: "data domains dag changing",
    toy: "seed",
    sample: "variables domains rows edge_probability changing_probability change nonlinear shared_shift "
    "autocorrelation dag seed",
    mdss.Result.plot: "self ax",
    mdss.Result.plot_changes: "self variables",
    mdss.Result.to_dot: "self path",
    mdss.Result.to_graphml: "self path",
    mdss.Result.save: "self path",
    ges: "X score_func maxP parameters node_names cov n lambda_value",
    boss: "X score_func parameters verbose node_names",
    grasp: "X score_func depth parameters verbose node_names",
    bic_exact_search: "X super_graph search_method use_path_extension use_k_cycle_heuristic k verbose "
    "include_graph max_parents score_func parameters",
}
FIELDS = (
    "names dag pdag changing edges changes estimates bootstrap domains dropped_rows notes options versions"
)
GROUPS = {
    "searchers": "auto boss exact ges grasp rl",
    "hosts": "causal-learn gcastle",
    "exports": "causal-learn",
    "knowledge": "BackgroundKnowledge PrioriKnowledge",
    "baselines": "boss cdnod-fisherz cdnod-kci ges lingam pc notears rl",
}


@pytest.mark.parametrize("function", SIGNATURES, ids=lambda function: function.__qualname__)
def test_arguments_keep_their_names_and_order(function):
    released = SIGNATURES[function].split()
    assert list(inspect.signature(function).parameters)[: len(released)] == released


@pytest.mark.parametrize("group", GROUPS)
def test_entry_points(group):
    assert set(GROUPS[group].split()) <= entry_points(group=f"mdss_plugin.{group}").names


@pytest.mark.parametrize(
    ("model", "search", "direction", "missing"),
    [
        ("auto", "auto", "likelihood", "drop"),
        ("linear", "ges", "covariance", "raise"),
        ("additive", "grasp", "none", "drop"),
        ("kernel", "boss", "hsic", "drop"),
        ("linear", "exact", "likelihood", "drop"),
    ],
)
def test_discover_and_its_result(model, search, direction, missing, tmp_path):
    result = mdss.discover(
        DATA,
        DOMAINS,
        model=model,
        search=search,
        direction=direction,
        penalty=1.0,
        min_strength=0.1,
        max_parents=2,
        missing=missing,
        seed=1,
        progress=False,
        knowledge=mdss.Knowledge(required=[("a", "c")], forbidden=[("a", "b")], tiers=[["a"], ["c"]]),
        time_order=False,
        bootstrap=2,
        n_jobs=1,
    )
    assert (edges(result), result.changing, result.dropped_rows, result.notes) == (COLLIDER, ["a"], 0, [])
    assert result.dag.tolist() == result.pdag.tolist() == TRUTH.tolist()
    frequencies = ["edge_frequency", "direction_frequency"]
    assert list(result.edges)[:7] == [
        "cause",
        "effect",
        "strength",
        "direction_probability",
        "form",
        *frequencies,
    ]
    assert list(result.changes)[:5] == ["mean", "noise", "weights", "evidence", "frequency"]
    assert list(result.estimates)[:6] == ["variable", "parameter", "domain", "estimate", "lower", "upper"]
    assert list(result.bootstrap)[:4] == ["cause", "effect", *frequencies]
    assert (result.domains["0"], result.options["model"]) == (80, model)
    assert result.versions["mdss-plugin"] == mdss.__version__

    result.save(tmp_path / "result.json")
    for kept in (
        mdss.load(tmp_path / "result.json"),
        mdss.Result(**{f: getattr(result, f) for f in FIELDS.split()}),
    ):
        assert "a  ->  c" in str(kept)
        assert kept.plot(None).axes
        assert kept.plot_changes(["a"]).axes
        assert set(kept.to_networkx().edges) == COLLIDER
        assert kept.to_networkx().edges["a", "c"]["settled"]
        assert kept.to_causallearn().get_num_edges() == 2
        assert '"a" -> "c"' in kept.to_dot(tmp_path / "graph.dot")
        assert "<graphml" in kept.to_graphml(tmp_path / "graph.graphml")


def test_scores_metrics_and_simulation():
    weights = {"changing": ["a"], "lambda1": 1, "lambda2": 1, "lambda3": 0.001}
    assert mdss.mds_linear(DATA, DOMAINS, TRUTH, **weights) < mdss.mds_linear(DATA, DOMAINS, 0 * TRUTH)
    assert mdss.mds_nonlinear(DATA, DOMAINS, TRUTH, **weights, seed=0) < mdss.mds_nonlinear(
        DATA, DOMAINS, 0 * TRUTH
    )
    table = mdss.compare(DATA, DOMAINS, TRUTH, methods=["mdss"], timeout=5, model="linear")
    assert list(table) == ["method", "data", "TPR", "TNR", "SHD", "seconds", "status"]
    assert mdss.windows(4, 2).tolist() == [0, 0, 1, 1]
    settings = {
        "edge_probability": 0.5,
        "changing_probability": 0.7,
        "shared_shift": 0.2,
        "autocorrelation": 0.1,
    }
    drawn = sample(3, 2, 5, **settings, change="mixed", nonlinear=True, dag=TRUTH, seed=3)
    assert [drawn.data.iloc[0, 2], toy(1).data.iloc[0, 0]] == pytest.approx([-1.393280898, 0.102715178])
    assert issubclass(mdss.InputError, ValueError)
    assert issubclass(mdss.HostError, RuntimeError)
    assert issubclass(mdss.DataWarning, UserWarning)


@pytest.mark.parametrize("score", ["local_score_MDS", "local_score_augmented"])
def test_causal_learn(score):
    given = {"domains": DOMAINS, "model": "linear"}
    mdss.register("causal-learn")
    record = ges(DATA, score, 2, given, ["a", "b", "c"], None, None, 0.5)
    mdss.unregister("causal-learn")
    assert {"G", "G_augmented", "mdss", "score", "update1", "update2", "G_step1", "G_step2"} <= set(record)
    dag, statistics = bic_exact_search(DATA, None, "dp", max_parents=2, score_func=score, parameters=given)
    found = [record["mdss"], boss(DATA, score, given, False).mdss, grasp(DATA, score, 3, given, False).mdss]
    assert [edges(result) for result in [*found, statistics["mdss"]]] == [COLLIDER] * 4
    assert (dag == TRUTH).all()


@needs_rl
@pytest.mark.parametrize("score", ["MDS", "augmented"])
def test_gcastle(score):
    from mdss_adapters.gcastle import RL

    learner = RL(score_type=score, nb_epoch=10)
    learner.learn(DATA, domains=DOMAINS, model="linear")
    assert (learner.causal_matrix == TRUTH).all()
    assert learner.mdss_result.changing == ["a"]


class LastIsTheEffect:
    def search(self, problem):
        assert (problem.options.seed, problem.options.progress, problem.options.n_jobs) == (0, None, None)
        limits, size = problem.constraints, problem.score.size
        assert (limits.allowed.sum(), limits.required.sum(), limits.max_parents) == (6, 0, 3)
        families = [(child, tuple(p for p in range(size) if p != child)) for child in range(size)]
        gains = np.subtract(problem.score.many(families), [problem.score(child, ()) for child in range(size)])
        return limits.allowed & (np.arange(size) == gains.argmax())


def test_a_searcher_from_another_package(monkeypatch):
    entry = type("Entry", (), {"load": staticmethod(lambda: LastIsTheEffect)})
    monkeypatch.setitem(mdss.plugins.installed("searchers"), "other", entry)
    assert edges(mdss.discover(DATA, DOMAINS, search="other")) == COLLIDER


@pytest.mark.parametrize(
    "flags",
    [
        "discover --domain site --columns a b c --log --time-order --progress",
        "discover --window 80 --exclude site --log a b c --no-time-order --no-progress --bootstrap 2",
        "compare --domain site --log --truth truth.csv --methods mdss --timeout 5",
    ],
)
def test_the_command(flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = np.exp(DATA).assign(site=DOMAINS).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "data.csv").write_text(f"A title\n{table}", "utf-16")
    (tmp_path / "truth.csv").write_text("cause,effect\na,c\nb,c\n", "utf-16")
    command, *own = flags.split()
    shared = (
        "--out out --encoding utf-16 --decimal , --skip-rows 1 --require a c --forbid a b --tier a --tier c "
        "--model linear --search boss --direction likelihood --missing drop --penalty 1 --min-strength 0.1 "
        "--max-parents 2 --seed 1 --n-jobs 1"
    )
    [script] = entry_points(group="console_scripts", name="mdss")
    assert script.load()([command, "data.csv", *own, *shared.split()]) == 0
    if command == "compare":
        assert pd.read_csv("out/comparison.csv")["SHD"].tolist() == [0]
    else:
        assert edges(mdss.load("out/result.json")) == COLLIDER
        assert len(pd.read_csv("out/edges.csv")) == 2
        assert (tmp_path / "out" / "graph.png").exists()
