"""Arrows are right or open, on data that once fooled the model."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import collider, edges, experiments, joined, random_dag, settled

import mdss_plugin as mdss
from mdss_plugin.evaluation.simulate import sample
from mdss_plugin.method.diagnosis import diagnose
from mdss_plugin.method.preparation import prepare
from mdss_plugin.method.study import Study
from mdss_plugin.options import Options

RIGHT, WRONG = ("x", "y"), ("y", "x")


def arrows(draw, seeds, **options):
    """The results for the pairs that `draw` makes, and the counts of right and of wrong settled arrows."""
    results = []
    for seed in range(seeds):
        columns, domains = draw(np.random.default_rng(seed))
        results.append(
            mdss.discover(pd.DataFrame(dict(zip("xyz", columns, strict=False))), domains, **options)
        )
    return results, *(sum(arrow in settled(result) for result in results) for arrow in (RIGHT, WRONG))


def test_when_mean_noise_and_weight_all_change():
    def draw(rng):
        site = np.arange(3000) % 30
        scales, shifts = rng.uniform(0.5, 2, (3, 30))[:, site], rng.normal(size=(2, 30))[:, site]
        x, noise = shifts + scales[:2] * rng.normal(size=(2, 3000))
        return (x, scales[2] * x + noise), site

    _, right, wrong = arrows(draw, 20)
    assert right >= 10
    assert wrong <= 1


def test_a_trait_of_each_subject_settles_no_arrow_and_gets_a_note():
    def draw(rng):
        who = np.arange(240) % 60
        x, y, z = rng.normal(size=60)[who] * [[1], [2], [1]] + rng.normal(size=(3, 240))
        return (x, y + 0.7 * x, z), who

    results = arrows(draw, 15)[0]
    noted = [result for result in results if "move together" in str(result)]
    assert len(noted) >= 13
    assert not any(WRONG in settled(result) for result in noted)
    assert sum(joined(result) == {"xy"} for result in results) >= 12


def test_a_cause_measured_with_a_reliability_of_seven_tenths():
    def draw(rng):
        site = np.arange(3000) % 10
        true, blur, noise = rng.normal(size=(3, 3000))
        true += rng.normal(size=10)[site]
        return (true + blur * np.sqrt(3 / 7), true + 0.5 * noise), site

    assert arrows(draw, 20)[2] <= 1


def test_two_domains_in_which_both_means_shift_settle_little():
    def draw(rng):
        site = np.arange(2000) % 2
        x, noise = rng.normal(size=(2, 2))[:, site] + rng.normal(size=(2, 2000))
        return (x, 0.8 * x + noise), site

    results, _, wrong = arrows(draw, 50)
    assert wrong <= 5
    assert sum(result.edges["direction_probability"].max() >= 0.99 for result in results) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_hiding_a_weak_edge_invents_no_change(seed):
    site = np.arange(50_000) % 5
    x, noise = np.random.default_rng(seed).normal(size=(2, len(site)))
    result = mdss.discover(pd.DataFrame({"x": x + site, "y": 0.08 * (x + site) + noise}), site)
    assert (joined(result), result.changing) == (set(), ["x"])


@pytest.mark.parametrize("search", ["auto", "exact", "ges"])
def test_the_kernel_model_adds_no_edge_to_a_chain(search):
    def draw(rng):
        return rng.normal(size=(3, 1000)).cumsum(axis=0), np.arange(1000) % 4

    results = arrows(draw, 3, model="kernel", search=search)[0]
    assert [joined(result) for result in results] == [{"xy", "yz"}] * 3


def test_one_hidden_common_factor_gets_a_note():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(1000, 1)) * rng.uniform(0.7, 1.2, 10) + rng.normal(size=(1000, 10))
    assert "One hidden common factor" in mdss.discover(data, np.arange(1000) % 4, model="linear").notes[0]


@pytest.mark.parametrize("noise", ["skewed", "flat", "heavy"])
def test_the_noises_shape_orients_a_chain_that_never_changes(noise):
    problem = sample(dag=np.eye(3, k=1), domains=2, rows=4000, changing_probability=0, noise=noise)
    result = mdss.discover(problem.data, problem.domains)
    assert (result.pdag.tolist(), result.changing) == (problem.dag.tolist(), [])
    assert set(result.edges["basis"]) == {"noise shape"}


def test_a_spread_that_follows_the_cause_is_no_shape_and_no_change():
    def draw(rng):
        site = np.arange(1600) % 8
        x, noise = rng.normal(size=(2, 1600))
        x += rng.normal(size=8)[site]
        return (x, x + noise * np.exp(0.4 * np.tanh(x))), site

    results, right, _ = arrows(draw, 6)
    assert right == 6
    assert [result.changing for result in results] == [["x"]] * 6


def test_an_interaction_that_the_model_misses_is_said():
    data, domains = collider(rows=300)
    data["c"] += data["a"] * data["b"]
    result = mdss.discover(data, domains)
    assert "Interactions, hidden causes" in result.notes[-1]
    assert result.model_fits is False
    assert "were not confirmed" in str(result)
    assert "were not confirmed" in result.to_html()


def test_the_basis_names_the_cue():
    def basis(x, y):
        return mdss.discover(pd.DataFrame({"x": x, "y": y}), site).edges["basis"].item()

    site, rng = np.arange(3000) % 30, np.random.default_rng(0)
    (x, noise), (shift, own) = rng.normal(size=(2, 3000)), rng.normal(size=(2, 30))[:, site]
    assert basis(x, x + noise) == ""
    assert basis(x + shift, x + shift + noise) == "invariance"
    assert basis(x + 3 * shift, x + 3 * shift + 0.4 * own + noise) == "independent change"
    assert basis(x, 2 * np.sin(2 * x) + noise) == "curve"
    assert set(mdss.discover(*collider()).edges["basis"]) == {"collider"}


def test_among_arrows_with_a_probability_near_p_about_p_are_right():
    pairs = []
    for seed in range(120):
        problem = sample(
            4, 3 + seed % 5, 80, edge_probability=0.5, change=("mean", "mixed")[seed % 2], seed=seed
        )
        truth = pd.DataFrame(problem.dag, problem.data.columns, problem.data.columns)
        for edge in mdss.discover(problem.data, problem.domains, model="linear").edges.itertuples():
            if truth.loc[edge.cause, edge.effect] or truth.loc[edge.effect, edge.cause]:
                pairs.append((edge.direction_probability, truth.loc[edge.cause, edge.effect]))
    claimed, right = np.transpose(pairs)
    for low, high in pairwise([0, 0.7, 0.9, 0.99, 1.01]):
        inside = (low <= claimed) & (claimed < high)
        mean = claimed[inside].mean()
        assert inside.sum() >= 25
        assert right[inside].mean() == pytest.approx(
            mean, abs=0.02 + 2.5 * np.sqrt(mean * (1 - mean) / inside.sum())
        )


def test_an_edge_between_counts_stays():
    def draw(rng):
        x = rng.poisson(3 * rng.gamma(4, 0.25, 14_000))
        y = rng.poisson((1.8 + 0.35 * x) * rng.gamma(8, 1 / 8, 14_000))
        return np.log1p([x, y]), rng.integers(3, size=14_000)

    assert [joined(result) for result in arrows(draw, 3)[0]] == [{"xy"}] * 3


@pytest.mark.parametrize("known", [{}, {"roots": ["x"]}, {"tiers": [["x"], ["y"]]}])
def test_an_edge_into_an_outcome_with_a_floor_stays(known):
    def draw(rng):
        x = rng.random(800) < 0.5
        return (x, np.maximum(x + rng.normal(size=800) - 0.5, 0)), np.arange(800) % 4

    results = arrows(draw, 4, knowledge=mdss.Knowledge(**known))[0]
    assert [joined(result) for result in results] == [{"xy"}] * 4


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
@given(st.integers(0, 999), st.sampled_from(["roots", "tiers", "forbidden"]))
def test_true_knowledge_never_removes_a_strong_true_edge(seed, kind):
    rng, names, site = np.random.default_rng(seed), np.array(list("abcd")), np.arange(1200) % 3
    dag, values = np.triu(random_dag(4, 0.6, seed) | random_dag(4, 0.6, seed).T), np.zeros((1200, 4))
    forms = [lambda v: v, np.exp, lambda v: v > 0, lambda v: v.clip(0), lambda v: rng.poisson(np.exp(v / 2))]
    for child in range(4):
        signal = values @ (dag[:, child] * rng.uniform(0.6, 0.9, 4)) + rng.normal(size=1200)
        column = forms[rng.integers(len(forms))](signal / signal.std())
        values[:, child] = column / np.std(column) if child == 3 else (column - column.mean()) / column.std()
    table = pd.DataFrame(values - values.min(axis=0), columns=names)
    known = {
        "roots": names[~dag.any(axis=0)],
        "tiers": names[:, None],
        "forbidden": names[np.argwhere(dag.T)],
    }
    unaided = mdss.discover(table, site).edges.query("strength > 0.25")
    strong = {"".join(sorted(pair)) for pair in zip(unaided["cause"], unaided["effect"], strict=True)}
    true = {"".join(pair) for pair in names[np.argwhere(dag)]}
    assert strong & true <= joined(
        mdss.discover(table, site, knowledge=mdss.Knowledge(**{kind: known[kind]}))
    )


def test_a_ceiling_reverses_no_arrow_and_gets_a_note():
    def draw(rng):
        site = np.arange(800) % 4
        x = rng.normal(size=800) + 0.5 * rng.normal(size=4)[site]
        return (x, np.minimum(x + rng.normal(size=800), 0.5)), site

    results, _, wrong = arrows(draw, 8)
    assert wrong == 0
    assert all("Column 'y' has many rows at one value" in " ".join(result.notes) for result in results)


def test_a_coarse_scale_is_no_cue():
    def draw(rng):
        x, noise = rng.normal(size=(2, 2000))
        return (x, np.digitize(x + 2 * noise, [-1, 1, 2, 3]) * 1.0), np.arange(2000) % 2

    results, right, wrong = arrows(draw, 5)
    assert (right, wrong, [joined(result) for result in results]) == (0, 0, [{"xy"}] * 5)


def test_a_column_computed_from_another_leaves_their_edges_open():
    def draw(rng):
        run = np.arange(1200) % 3
        feed = rng.normal(size=1200) + rng.normal(size=3)[run]
        flow = feed + rng.normal(size=1200)
        return (flow, 50 - 2.4 * flow + 0.005 * rng.normal(size=1200), feed), run

    for result in arrows(draw, 4)[0]:
        assert ("xy" in joined(result), settled(result)) == (True, set())
        assert "nearly a function of the other" in result.notes[-1]


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
@pytest.mark.parametrize("seed", range(4))
def test_feedback_settles_no_false_arrow_and_is_named(seed):
    rng, who, weights = np.random.default_rng(seed), np.arange(3000) % 10, np.zeros((4, 4))
    weights[[0, 1, 2, 3], [2, 3, 3, 2]] = 0.7, 0.7, 0.4, 0.4
    noise = (rng.exponential(size=(3000, 4)) - 1) * rng.uniform(0.7, 1.4, (10, 4))[who]
    result = mdss.discover(
        pd.DataFrame(noise @ np.linalg.inv(np.eye(4) - weights), columns=list("abpq")), who
    )
    assert settled(result) <= {("a", "p"), ("b", "q")}
    assert "feedback" in " ".join(result.notes)


@pytest.mark.parametrize("told", [False, True])
def test_an_experiment_keeps_its_force_where_the_model_does_not_fit(told):
    table, arm = experiments()
    table["c"] = table["c"].clip(upper=1.5)
    known = mdss.Knowledge(targets={f"set {name}": name for name in "abc"} if told else {})
    result = mdss.discover(table, arm, knowledge=known)
    assert (result.model_fits, settled(result)) == (False, {("a", "b"), ("b", "c")})
    assert result.edges["direction_probability"].max() <= 0.95


def test_a_known_target_orients_an_edge_that_no_mean_shows():
    arm, (x, noise) = np.arange(1000) % 2, np.random.default_rng(0).normal(size=(2, 1000))
    table = pd.DataFrame({"x": x, "y": np.rint(x * (1 - arm) + noise * np.sqrt(1 + arm))})
    assert not settled(mdss.discover(table, arm))
    assert settled(mdss.discover(table, arm, knowledge=mdss.Knowledge(targets={1: "y"}))) == {RIGHT}


@pytest.mark.parametrize("shifting", [False, True])
def test_a_hub_needs_a_cue_however_many_neighbours_it_has(shifting):
    site, values = np.arange(1500) % 5, np.random.default_rng(0).normal(size=(1500, 21))
    values[:, 0] += shifting * site
    values[:, 1:] += values[:, :1]
    result = mdss.discover(values, site, model="linear")
    assert (len(result.edges), len(settled(result))) == (20, 20 * shifting)
    assert "run again with a causal order" in str(result).replace("\n", " ") or shifting


def test_a_weak_edge_that_min_strength_hides_makes_no_collider_sure():
    a, b, c = np.random.default_rng(0).normal(size=(3, 20_000))
    table = pd.DataFrame({"a": a, "b": b, "c": a + b + c})
    unhidden, result = (mdss.discover(table, np.arange(20_000) % 2, min_strength=s) for s in (0, 0.3))
    assert edges(result) == {("a", "c"), ("b", "c")}
    assert result.edges["direction_probability"].tolist() == pytest.approx(
        unhidden.edges["direction_probability"].tolist(), abs=1e-3
    )


def test_knowledge_that_overrules_the_data_gets_a_count():
    data, domains = collider()
    result = mdss.discover(data, domains, knowledge=mdss.Knowledge(required=[("c", "a"), ("b", "c")]))
    assert "opposite direction (1 of the 2 constrained arrows" in result.notes[-1]
    assert "'a -> c'" in result.notes[-1]
    assert not mdss.discover(data, domains, knowledge=mdss.Knowledge(roots=["a", "b"])).notes


def test_the_model_is_seen_to_fit_the_data_that_it_describes():
    designs = [{"noise": "skewed"}, {"experiments": "hard"}, {"change": "mixed"}, {"nonlinear": True}]
    problems = [mdss.simulate.sample(5, 4, 200, seed=seed, **each) for each in designs for seed in range(4)]
    assert sum(mdss.discover(problem.data, problem.domains).model_fits for problem in problems) >= 15


def test_a_diffuse_misfit_that_no_one_test_shows_is_seen():
    values = np.random.default_rng(0).normal(size=(1000, 8))
    for child in range(1, 8):
        values[:, child] *= np.exp(0.087 * np.tanh(values[:, :child]).sum(axis=1))
    cleaned, options = prepare(values, np.arange(1000) % 2, Options())
    diagnosis = diagnose(Study.of(cleaned.dataset, options).model, np.zeros((8, 8), bool))
    assert (diagnosis.dependent.any(), diagnosis.diffuse, diagnosis.fits) == (False, True, False)


def test_the_noises_shape_mends_an_order_that_cost_an_edge():
    problem = sample(8, 4, 200, noise="mixed", seed=8)
    assert mdss.discover(problem.data, problem.domains).dag.tolist() == problem.dag.tolist()
