"""Arrows are right or open, on data that once fooled the model."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import collider, joined, settled

import mdss_plugin as mdss
from mdss_plugin.simulate import sample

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

    results, _, wrong = arrows(draw, 15)
    assert wrong <= 1
    assert sum("move together" in str(result) for result in results) >= 13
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
    problem = sample(dag=np.eye(3, k=1), domains=2, rows=1000, changing_probability=0, noise=noise)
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
    assert "fits only roughly" in mdss.discover(data, domains).notes[-1]


def test_the_basis_names_the_cue():
    def basis(x, y):
        return mdss.discover(pd.DataFrame({"x": x, "y": y}), site).edges["basis"].item()

    site, rng = np.arange(3000) % 30, np.random.default_rng(0)
    (x, noise), (shift, own) = rng.normal(size=(2, 3000)), rng.normal(size=(2, 30))[:, site]
    assert basis(x, x + noise) == ""
    assert basis(x + shift, x + shift + noise) == "invariance"
    assert basis(x + 3 * shift, x + 3 * shift + 0.4 * own + noise) == "independent change"
    assert basis(x, x**2 + noise) == "curve"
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
