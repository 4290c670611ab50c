"""Effects where the truth is known: of whole steps, through levels, and past hidden weak edges."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mdss_plugin as mdss

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
SITES = np.arange(1600) % 4


def found(roots=("x",), **columns):
    return mdss.discover(pd.DataFrame(columns), SITES, knowledge=mdss.Knowledge(roots=roots))


def holds(effect, truth, width):
    return effect.lower < truth < effect.upper < effect.lower + width


@pytest.mark.parametrize("least", [0, 0.1, 0.5])
def test_a_direct_effect_under_min_strength_still_counts(least):
    x, e, f = np.random.default_rng(1).normal(size=(3, 40_000))
    table = pd.DataFrame({"x": x, "m": e - 0.15 * x, "y": -0.3 * (e - 0.15 * x) - 0.085 * x + f})
    known = mdss.Knowledge(tiers=[["x"], ["m"], ["y"]])
    result = mdss.discover(table, np.arange(40_000) % 2, knowledge=known, min_strength=least)
    assert holds(result.effect("x", "y"), -0.04, 0.025)


def test_a_binary_cause_of_a_skewed_outcome():
    rng = np.random.default_rng(0)
    x, noise = rng.random(1600) < 0.2, rng.normal(size=1600)
    for y in x + np.exp(noise), np.exp(0.7 * noise + 2 * x):
        result = found(x=x, y=y)
        assert result.columns["searched_as"][1] != "y"
        assert result.effect("x", "y").estimate == pytest.approx(y[x].mean() - y[~x].mean(), rel=0.02)
        assert result.edges["weight"][0] == pytest.approx(result.effect("x", "y").estimate, rel=0.01)


def test_a_binary_mediator_and_a_difference_of_probabilities():
    rng = np.random.default_rng(0)
    x = rng.random(1600) < 0.15
    m = rng.random(1600) < np.where(x, 0.9, 0.05)
    result = found(x=x, m=m, y=2 * m + rng.normal(size=1600))
    assert holds(result.effect("x", "y"), 1.7, 0.4)
    assert holds(result.effect("x", "m", values=(0, 1)), 0.85, 0.12)
    assert "in probability of m = True" in str(result.effect("x", "m", values=(False, True)))
    assert "in log odds of m = True" in str(result.effect("x", "m"))


def test_a_whole_step_along_a_curve_is_not_its_slope():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 1600))
    result = found(x=10 * x, m=(m := x**2 + noise / 2), y=rng.random(1600) < expit(m - 1))
    assert holds(result.effect("x", "m", values=(0, 15)), 2.25, 0.3)
    truth = expit(1.25 + noise / 2).mean() - expit(noise / 2 - 1).mean()
    assert holds(result.effect("x", "y", values=(0, 15)), truth, 0.17)
    assert "far outside its observed range" in str(result.effect("x", "m", values=(0, 100)))


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    arm, age = rng.choice(["drug", "placebo", "<diet>"], 1600), rng.normal(size=1600)
    dose = age + rng.normal(size=1600)
    return found(
        ["arm", "age"],
        arm=arm,
        age=age,
        dose=dose,
        y=2 * (arm == "drug") + age + dose + rng.normal(size=1600),
    )


def test_an_effect_prints_its_contrast_units_and_adjustment(trial):
    effect = trial.effect("arm", "y", values=("placebo", "drug"))
    assert holds(effect, 2, 0.5)
    assert trial.effect("arm", "y", values=("drug", "placebo")).estimate == pytest.approx(-effect.estimate)
    assert "in units of y, for arm = drug against placebo, adjusted for the domain and age." in str(effect)
    assert trial.effect("dose", "y").adjusted_for == ("arm", "age")
    page = trial.to_html(effects=[("dose", "y"), trial.effect("arm", "y", values=("<diet>", "drug"))])
    assert "Total effect of dose on y" in page
    assert "against &lt;diet&gt;" in page


@pytest.mark.parametrize(
    ("cause", "values", "reason"),
    [
        ("arm", ("drug", "surgery"), "for 'arm'. Use one of its levels"),
        ("arm", "ab", "two values"),
        ("dose", (1, 2, 3), "two values"),
        ("dose", (0, "high"), "Use a finite number"),
        ("dose", (0, np.nan), "Use a finite number"),
    ],
)
def test_bad_values_are_named(trial, cause, values, reason):
    with pytest.raises(mdss.InputError, match=reason):
        trial.effect(cause, "y", values=values)


def test_any_number_of_open_edges_gives_a_range():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1600, 1)) + rng.normal(size=(1600, 13))
    values[:, 0] = values.mean(axis=1).round()
    result = mdss.discover(values, SITES, model="linear", min_strength=0)
    effect = result.effect("X1", "X2")
    assert (result.pdag[0] & result.pdag[:, 0]).sum() > 8
    assert effect.lower <= effect.range[0] <= 0 < 0.5 < effect.range[1] <= effect.upper
