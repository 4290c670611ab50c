"""Arrows on tables that the model does not describe, and on studies whose design can fake a cue."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import kurtosis
from support import collider, joined, settled

import mdss_plugin as mdss
from mdss_plugin.evaluation.simulate import sample
from mdss_plugin.method.diagnosis import diagnose
from mdss_plugin.method.preparation import prepare
from mdss_plugin.method.study import Study
from mdss_plugin.method.traits import TRAITS, traits_of
from mdss_plugin.options import Options

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def field_trial(seed=0, rows=600):
    """Four doses in equal numbers, a count of pests, and a harvest with zeros and gaps."""
    rng = np.random.default_rng(seed)
    dose = rng.permutation(np.arange(rows) % 4) * 50.0
    pests = rng.poisson(np.exp(2 - dose / 100) * rng.gamma(2, 0.5, rows))
    harvest = np.maximum(rng.gamma(3, 1, rows) * (1 + dose / 100) - 0.3 * pests - 1, 0)
    harvest[rng.random(rows) < 0.1] = np.nan
    return pd.DataFrame({"dose": dose, "pests": pests, "harvest": harvest}), np.arange(rows) % 3


def probabilities(result):
    return result.edges.set_index(["cause", "effect"])["direction_probability"].sort_index()


def test_traits_settle_the_arrows_out_of_a_designed_dose():
    result = mdss.discover(*field_trial())
    assert not result.model_fits
    assert {("dose", "pests"), ("dose", "harvest")} <= settled(result)
    assert set(result.edges.query("settled")["basis"]) <= {trait.basis for trait in TRAITS.values()}


def test_the_traits_are_what_they_say():
    table, site = field_trial()
    dataset = prepare(table, site, Options())[0].dataset
    names = [dataset.column(variable).name for variable in range(3)]
    traits = pd.DataFrame(traits_of(dataset, np.zeros(3)), names, list(TRAITS))
    assert traits["balanced"].to_dict() == {"dose": 1, "pests": 0, "harvest": 0}
    assert traits["gaps"].to_dict() == pytest.approx(np.sqrt(table.isna().mean()).to_dict())
    assert traits["values"].to_dict() == pytest.approx(
        (np.log(table.nunique().clip(upper=150)) / 3).to_dict()
    )
    assert traits.loc["dose", "tails"] == pytest.approx(np.tanh(kurtosis(table["dose"]) / 2))


@settings(max_examples=5)
@given(st.integers(0, 99), st.permutations(range(3)))
def test_names_units_and_order_change_no_probability(seed, order):
    table, site = field_trial(seed, rows=300)
    rows = np.random.default_rng(seed).permutation(len(table))
    other = (table * [1e-3, 1, 7e4]).iloc[rows, order].rename(columns=str.upper)
    found = probabilities(mdss.discover(other, site[rows])).rename(str.lower)
    assert found.to_dict() == pytest.approx(probabilities(mdss.discover(table, site)).to_dict(), abs=0.01)


def test_rounding_simulated_data_to_three_digits_changes_no_arrow():
    problem = sample(5, 6, 200, edge_probability=0.5, change="mixed", seed=3)
    rounded = problem.data.map(lambda value: float(f"{value:.3g}"))
    exact, coarse = (mdss.discover(table, problem.domains) for table in (problem.data, rounded))
    assert len(settled(exact)) >= 3
    assert probabilities(coarse).to_dict() == pytest.approx(probabilities(exact).to_dict(), abs=0.02)


def test_trust_in_the_model_grows_with_the_power_of_the_check():
    def trust(rows, seed):
        values = np.random.default_rng(seed).uniform(-1, 1, (rows, 3)).cumsum(axis=1)
        cleaned, options = prepare(values, np.arange(rows) % 2, Options())
        chain = cleaned.dataset.searched(np.eye(3, k=1, dtype=bool))
        return diagnose(Study.of(cleaned.dataset, options).model, chain).trust

    few, some, many = (np.median([trust(rows, seed) for seed in range(5)]) for rows in (150, 3000, 20_000))
    assert few < 0.6 < some < many


def test_a_table_that_fails_its_check_is_not_oriented_by_the_likelihood(monkeypatch):
    monkeypatch.setattr("mdss_plugin.method.pipeline.reordered_by_shape", None)
    monkeypatch.setattr("mdss_plugin.method.evidence._OrderAverages.by_likelihood", None)
    assert settled(mdss.discover(*field_trial()))


def test_knowledge_overrules_the_traits():
    result = mdss.discover(*field_trial(), knowledge=mdss.Knowledge(roots=["pests"]))
    assert result.edges.query("cause == 'pests' and effect == 'dose'")["basis"].item() == "knowledge"


def test_the_graph_points_the_likelier_way():
    result = mdss.discover(*field_trial(1))
    assert len(result.edges) == 3
    assert (result.edges["direction_probability"] >= 0.5).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_balanced_outcome_of_a_case_control_study_is_no_cause(seed):
    rng = np.random.default_rng(seed)
    age, dose = rng.integers(30, 80, 40_000), rng.poisson(rng.gamma(1, 8, 40_000))
    ill = rng.random(40_000) < expit(0.05 * age + 0.06 * dose - 6.5)
    study = pd.DataFrame({"age": age, "dose": dose, "ill": ill}).groupby("ill").sample(400, random_state=seed)
    result = mdss.discover(study, np.arange(800) % 4)
    assert "doseill" in joined(result)
    assert not {cause for cause, _ in settled(result)} & {"ill"}


@pytest.mark.parametrize("blur", [0.25, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_the_skew_of_selected_rows_settles_nothing(seed, blur):
    a, b, c, noise = np.random.default_rng(seed).normal(size=(4, 4000))
    kept = a + b + blur * noise > 0
    result = mdss.discover(pd.DataFrame({"a": a, "b": b, "c": 0.7 * a + c})[kept], np.arange(kept.sum()) % 4)
    assert (joined(result), settled(result)) == ({"ab", "ac"}, set())


def test_a_diet_that_acts_through_body_fat_keeps_its_effect():
    rng, fatty = np.random.default_rng(0), np.arange(400) % 2 == 1
    fat = np.exp(rng.normal(0.6 * fatty, 0.5))
    weight = 25 + 5 * fat - 1.2 * fatty + rng.normal(size=400)
    result = mdss.discover(pd.DataFrame({"diet": fatty, "fat": fat, "weight": weight}), np.arange(400) // 100)
    effect = result.effect("diet", "weight")
    assert ("fat", "diet") not in settled(result)
    assert effect.lower < weight[fatty].mean() - weight[~fatty].mean() < effect.upper


@pytest.mark.parametrize("seed", range(3))
def test_a_suspected_hidden_cause_leaves_its_arrows_open(seed):
    rng, site = np.random.default_rng(seed), np.arange(2000) // 400
    noise = rng.uniform(-1.7, 1.7, (5, 2000))
    a, b = noise[:2] + rng.normal(size=(2, 5))[:, site]
    x, y = 0.8 * np.array([a, b]) + noise[4] + noise[2:4]
    result = mdss.discover(pd.DataFrame({"a": a, "b": b, "x": x, "y": y}), site)
    assert "hidden=True" in " ".join(result.notes)
    assert settled(result) <= {("a", "x"), ("b", "y")}
    assert settled(mdss.discover(*collider()))


def test_an_edge_onto_a_rare_outcome_is_shown():
    rng = np.random.default_rng(0)
    age = rng.normal(size=20_000)
    treated = rng.random(20_000) < expit(0.5 * age - 1)
    event = rng.random(20_000) < expit(0.8 * age + np.log(2.5) * treated - 4.5)
    table = pd.DataFrame({"a": age, "t": treated, "y": event})
    result = mdss.discover(
        table, np.arange(20_000) % 4, knowledge=mdss.Knowledge(tiers=[["a"], ["t"], ["y"]])
    )
    assert (joined(result), result.notes) == ({"at", "ay", "ty"}, [])


def test_rare_levels_give_no_strength_of_one():
    rng = np.random.default_rng(0)
    shares = np.array([600, 200, 60, 20, 6, 3, 2, 1, 1])
    job = rng.permutation(np.repeat(np.arange(9), shares))
    school = np.where(rng.random(len(job)) < 0.6, job % 4, rng.integers(4, size=len(job)))
    died = rng.random(len(job)) < expit(job - 1.5)
    table = pd.DataFrame({"job": job, "school": school, "died": died}).map("level {}".format)
    strengths = mdss.discover(table, np.arange(len(job)) % 3).edges["strength"]
    assert len(strengths) >= 2
    assert strengths.max() < 0.9
