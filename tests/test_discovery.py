import inspect
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, SEARCHES, acyclic, collider, edges

import mdss_plugin as mdss
from mdss_plugin.method.preparation import prepare
from mdss_plugin.options import Options

DOMAINS = np.repeat(np.arange(8), 100)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, len(DOMAINS)))


def discover(options=None, **columns):
    return mdss.discover(pd.DataFrame(columns), DOMAINS, **(options or {}))


def test_the_toy_case(toy, toy_result):
    assert toy_result.names == ["V1", "V2", "V3", "V4"]
    assert (toy_result.dag == toy.dag).all()
    assert (toy_result.pdag == toy.dag).all()
    assert toy_result.changing == ["V1", "V2", "V4"]
    assert list(toy_result.edges) == [
        "cause",
        "effect",
        "strength",
        "direction_probability",
        "form",
        "settled",
        "basis",
        "weight",
        "weight_lower",
        "weight_upper",
    ]
    assert toy_result.changes[["mean", "noise", "weights"]].sum().tolist() == [3, 0, 0]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize(
    ("model", "direction"),
    [
        *((model, "likelihood") for model in ("auto", "linear", "additive", "kernel")),
        *(("auto", direction) for direction in ("covariance", "hsic", "none")),
        ("linear", "covariance"),
        ("kernel", "hsic"),
    ],
)
def test_every_model_and_direction_works_with_every_searcher(model, search, direction):
    result = mdss.discover(*collider(), model=model, search=search, direction=direction)
    assert edges(result) == COLLIDER
    assert result.changing == ["a"]
    assert (result.pdag == result.dag).all()


@pytest.mark.parametrize("kind", ["mean", "noise", "weights"])
def test_each_kind_of_change_is_named_and_orients_an_edge(kind):
    x, e = noise(2)
    level = np.linspace(0.4, 2.2, 8)[DOMAINS]
    y = {"mean": x + e + level, "noise": x + level * e, "weights": level * x + e}[kind]
    result = discover(x=x, y=y)
    assert result.pdag.tolist() == [[0, 1], [0, 0]]
    assert result.changing == ["y"]
    assert [name for name in ("mean", "noise", "weights") if result.changes.loc["y", name]] == [kind]


@pytest.mark.parametrize("direction", ["likelihood", "covariance", "hsic", "none"])
def test_markov_equivalent_directions_stay_open(direction):
    a, b, c = np.cumsum(noise(3), axis=0)
    result = discover({"direction": direction}, a=a, b=b, c=c)
    assert result.pdag.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert result.changing == []
    assert acyclic(result.dag)


@pytest.mark.parametrize("count", [9, 15])
def test_a_hub_does_not_settle_its_edges_by_mere_counting(count):
    hub, *spokes = noise(count + 1)
    result = discover(hub=hub, **{f"s{i}": hub + spoke for i, spoke in enumerate(spokes)})
    assert result.dag.sum() == count
    assert (result.pdag == result.pdag.T).all()


def test_stage_two_orients_two_changing_neighbours():
    (x, e), shifts = noise(2), np.random.default_rng(1).normal(size=(2, 8))[:, DOMAINS]
    columns = {"x": x + 4 * shifts[0], "y": x + 4 * shifts[0] + 0.4 * shifts[1] + e}
    assert discover({"direction": "none"}, **columns).pdag.tolist() == [[0, 1], [1, 0]]
    assert discover(**columns).pdag.tolist() == [[0, 1], [0, 0]]


def test_shifts_that_move_together_add_no_edge():
    x, y = noise(2) + DOMAINS
    result = discover(x=x, y=y)
    assert not result.dag.any()
    assert result.changing == ["x", "y"]


def test_an_edge_whose_weight_changes_sign_survives():
    x, e = noise(2)
    result = discover(x=x, y=(-1) ** DOMAINS * x + e)
    assert result.edges["strength"].tolist() == pytest.approx([0.7], abs=0.05)


def test_min_strength_hides_a_weak_edge_and_the_summary_says_so():
    x, e = np.random.default_rng(0).normal(size=(2, 20_000))
    data, domains = np.column_stack([x, 0.06 * x + e]), np.arange(20_000) % 4
    hidden = mdss.discover(data, domains)
    assert not hidden.dag.any()
    assert "min_strength = 0.1" in str(hidden)
    assert mdss.discover(data, domains, min_strength=0).dag.sum() == 1


def test_the_penalty_still_counts_where_min_strength_sets_the_price():
    x, e = np.random.default_rng(0).normal(size=(2, 20_000))
    data, domains = np.column_stack([x, 0.14 * x + e]), np.arange(20_000) % 4
    assert [mdss.discover(data, domains, penalty=penalty).dag.sum() for penalty in (1, 3)] == [1, 0]


def test_a_high_penalty_empties_the_graph():
    assert not mdss.discover(*collider(), penalty=200).dag.any()


@pytest.mark.parametrize("most", [0, 1, 2])
@pytest.mark.parametrize("search", SEARCHES)
def test_max_parents_is_a_bound(search, most):
    *causes, e = noise(5)
    data = np.column_stack([*causes, sum(causes) + e])
    assert mdss.discover(data, DOMAINS, search=search, max_parents=most).dag.sum(axis=0).max() == most


def test_auto_says_which_edges_curve():
    a, b, e = noise(3)
    result = discover(a=a, b=b, c=2 * np.cos(2 * a) + b + e)
    assert result.edges[["cause", "effect", "form"]].to_numpy().tolist() == [
        ["a", "c", "additive"],
        ["b", "c", "linear"],
    ]


def test_the_kernel_model_finds_a_pure_interaction():
    a, b, e = noise(3)
    assert edges(discover({"model": "kernel"}, a=a, b=b, c=a * b + 0.5 * e)) == COLLIDER


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", ["auto", "linear", "additive", "kernel"])
def test_pure_noise_has_no_edges_and_no_changes(model, seed):
    result = mdss.discover(noise(4, seed).T, DOMAINS, model=model)
    assert not result.dag.any()
    assert result.changing == []


DRAWS = {
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 0.7, shape),
    "bounded": lambda rng, shape: rng.uniform(-2, 2, shape),
    "ties": lambda rng, shape: rng.normal(size=shape).round(),
    "zero or one": lambda rng, shape: 2.0 * rng.integers(2, size=shape),
}


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("spacing", [0.5, 30])
@pytest.mark.parametrize("draw", DRAWS)
def test_auto_copes_with_awkward_noise_and_distant_domains(draw, spacing):
    a, b, e = DRAWS[draw](np.random.default_rng(0), (3, len(DOMAINS)))
    a = a + spacing * DOMAINS
    result = discover(a=a, b=b, c=a + b + e)
    assert edges(result) == COLLIDER
    assert result.changing == ["a"]


@pytest.mark.parametrize(("count", "value"), [(4, -777), (25, -777), (1, 1e12), (1, 1e20)])
def test_auto_sets_gross_outliers_aside(count, value):
    data, domains = collider()
    data.loc[:: 400 // count, "b"] = value
    with pytest.warns(mdss.DataWarning, match=f"Set aside {count} of 400 rows .* column 'b'"):
        assert edges(mdss.discover(data, domains)) == COLLIDER


def test_another_model_keeps_gross_outliers_and_says_so():
    data, domains = collider()
    data.loc[0, "b"] = -999
    with pytest.warns(mdss.DataWarning, match="Kept 1 of 400 rows .* column 'b'"):
        assert mdss.discover(data, domains, model="linear").domains["0"] == 80


def test_nearly_as_many_variables_as_rows_give_a_warning_and_no_dense_graph():
    with pytest.warns(mdss.DataWarning, match="12 rows are few for 8 variables"):
        results = [mdss.discover(noise(8, seed).T[:12], np.arange(12) % 2) for seed in range(5)]
    assert np.mean([result.dag.sum() for result in results]) < 7


@pytest.mark.parametrize("direction", ["likelihood", "hsic"])
def test_the_kernel_model_with_nothing_to_search(direction):
    with pytest.warns(mdss.DataWarning, match="constant"):
        result = discover({"model": "kernel", "direction": direction}, a=1.0, dose=DOMAINS)
    assert (result.dag.sum(), result.changing) == (0, ["dose"])


@pytest.mark.parametrize(
    ("settings", "most"),
    [({}, 1.2), ({"change": "mixed"}, 0.5), ({"nonlinear": True}, 0.8), ({"shared_shift": 0.6}, 1.2)],
)
def test_accuracy_on_random_problems(settings, most):
    problems = [mdss.simulate.sample(**settings, seed=seed) for seed in range(12)]
    distances = [mdss.metrics.shd(mdss.discover(p.data, p.domains).dag, p.dag) for p in problems]
    assert np.mean(distances) <= most


@pytest.mark.parametrize("search", ["boss", "grasp"])
def test_a_search_narrowed_to_promising_pairs_is_accurate(search):
    problem = mdss.simulate.sample(25, edge_probability=0.12, change="mixed")
    result = mdss.discover(problem.data, problem.domains, model="linear", search=search)
    assert mdss.metrics.shd(result.dag, problem.dag) <= 2


def test_the_summary(toy_result):
    text = str(toy_result)
    assert "4 variables, 10 domains, 1,000 rows" in text
    assert "3 edges: 3 settled (->), 0 open (--)" in text
    assert "V2  ->  V3" in text
    assert "3 changing mechanisms" in text


@pytest.mark.parametrize("progress", [True, False, None])
def test_the_progress_bar_is_off_outside_a_terminal(capsys, progress):
    mdss.discover(*collider(), progress=progress)
    printed = capsys.readouterr()
    assert not printed.out
    assert ("Exact search" in printed.err) == bool(progress)


def test_a_long_run_in_a_terminal_shows_a_bar(capsys, monkeypatch):
    monkeypatch.setattr("mdss_plugin.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    mdss.discover(*collider())
    assert "Exact search" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Used 27 incomplete rows")
def test_every_long_step_has_a_bar(capsys):
    problem = mdss.simulate.sample(20, 4, 60, edge_probability=0.1, seed=0)
    problem.data.iloc[::9, 0] = np.nan
    mdss.discover(problem.data, problem.domains, missing="use", progress=True)
    printed = capsys.readouterr().err
    for step in "Imputing", "BOSS", "Orienting", "Weighing directions", "Fitting":
        assert step in printed


def test_the_hosts_entrances_have_the_defaults_of_discover():
    parameters = inspect.signature(mdss.discover).parameters.values()
    assert {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY} == asdict(Options())


@pytest.mark.parametrize(
    "option",
    [
        {"model": "Linear"},
        {"search": "pc"},
        {"direction": None},
        {"missing": "fill"},
        {"penalty": 0},
        {"penalty": float("nan")},
        {"min_strength": 1},
        {"max_parents": 1.5},
        {"seed": -1},
        {"bootstrap": True},
        {"n_jobs": 0},
        {"time_order": "yes"},
        {"knowledge": [("a", "b")]},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(mdss.InputError, match=f"^{next(iter(option))} must be"):
        mdss.discover(*collider(), **option)


@pytest.mark.parametrize(
    ("variables", "domains", "options", "message"),
    [
        (1001, 2, {}, "1,001 variables: the limit is 1,000"),
        (2, 10_001, {}, "10,001 domains: the limit is 10,000"),
        (400, 700, {"model": "linear"}, r"domains x variables\^2: the limit is 100,000,000"),
        (400, 200, {}, "with curves: the limit is 25,000,000"),
        (16, 2, {"search": "exact"}, "exact search: the limit is 15"),
        (11, 2, {"search": "exact", "model": "kernel"}, "exact search: the limit is 10"),
        (51, 2, {"model": "kernel"}, "kernel methods: the limit is 50"),
        (2, 1_001, {"direction": "hsic"}, "kernel methods: the limit is 1,000"),
    ],
)
def test_limits_come_before_the_imputation_of_gaps(variables, domains, options, message, monkeypatch):
    monkeypatch.delattr("mdss_plugin.data.checks.draw_imputations")
    rows = max(2 * domains, 100)
    data = np.random.default_rng(0).normal(size=(rows, variables))
    data[::3, 0] = np.nan
    with pytest.raises(mdss.InputError, match=message):
        mdss.discover(data, np.arange(rows) % domains, **options)


@pytest.mark.parametrize("ordered", [False, True])
def test_the_limit_on_levels_comes_before_the_imputation_of_gaps(ordered, monkeypatch):
    monkeypatch.delattr("mdss_plugin.data.checks.draw_imputations")
    codes = np.random.default_rng(0).integers(-1, 20, (30, 2000))
    data = pd.DataFrame(dict(enumerate(pd.Categorical.from_codes(row, range(20), ordered) for row in codes)))
    with pytest.raises(mdss.InputError, match=r"domains x levels\^2: the limit is 200,000,000"):
        mdss.discover(data, np.arange(2000) % 1000)


def test_a_constant_column_does_not_count_towards_a_searchers_limit():
    data = np.column_stack([*noise(10), DOMAINS])
    with pytest.warns(mdss.DataWarning, match="constant within each domain"):
        checked, _ = prepare(data, DOMAINS, Options(search="exact", model="kernel"))
    assert checked.dataset.size == 10
