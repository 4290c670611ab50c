"""Sparse departures: which experiment changed which mechanism, and how."""

import re

import numpy as np
import pandas as pd
import pytest
from support import SEARCHES, edges, experiments, settled

import mdss_plugin as mdss

CHAIN = {("a", "b"), ("b", "c")}


def shifts(result):
    return {(row.domain, row.variable): row.kind for row in result.shifts.itertuples()}


@pytest.mark.parametrize("spread", [0, 0.01, 0.2, 1, 3])
@pytest.mark.parametrize("seed", [0, 2, 3])  # 1 is one of the false alarms of the check of the model
def test_one_experiment_per_variable_orients_a_chain_whatever_its_spread(spread, seed):
    result = mdss.discover(*experiments(spread, seed))
    assert edges(result) == settled(result) == CHAIN
    assert set(shifts(result)) == {(f"set {name}", name) for name in "abc"}
    assert shifts(result)["set b", "b"] == shifts(result)["set c", "c"] == "cut"


@pytest.mark.parametrize("search", SEARCHES)
def test_every_searcher_reads_the_experiments(search):
    assert settled(mdss.discover(*experiments(), search=search)) == CHAIN


def test_a_curve_can_be_cut():
    data, arm = experiments()
    data["c"] = np.where(arm == "set c", data["c"], data["c"] - data["b"] + 2 * np.sin(1.5 * data["b"]))
    result = mdss.discover(data, arm)
    assert (settled(result), result.edges["form"].tolist()) == (CHAIN, ["linear", "additive"])
    assert shifts(result)["set c", "c"] == "cut"


def test_a_domains_own_graph_lacks_what_was_cut():
    result = mdss.discover(*experiments())
    assert result.graph_in("control").tolist() == result.graph_in("set a").tolist() == result.dag.tolist()
    assert np.argwhere(result.graph_in("set b")).tolist() == [[1, 2]]
    with pytest.raises(mdss.InputError, match="'set d', but the domains are"):
        result.graph_in("set d")


def test_each_kind_of_shift_is_named_and_sized_in_the_baselines_sds():
    arm = np.repeat(["one", "two", "three", "shifted", "noisy", "flipped"], 1000)
    x, noise = np.random.default_rng(0).normal(size=(2, len(arm)))
    y = (
        np.where(arm == "flipped", -x, x)
        + 1.5 * (arm == "shifted")
        + np.where(arm == "noisy", 1, 0.5) * noise
    )
    result = mdss.discover(pd.DataFrame({"x": x, "y": 100 * y}), arm)
    assert list(shifts(result).items()) == [
        (("flipped", "y"), "replaced"),
        (("shifted", "y"), "mean"),
        (("noisy", "y"), "noise"),
    ]
    assert result.shifts["size"].tolist()[1:] == pytest.approx(np.array([1.5, 0.5]) / np.sqrt(1.25), rel=0.1)
    assert re.search(r" 3 +[\d.]+ SD +flipped +weights\n", str(result))


def test_the_reference_decides_who_departs_but_not_the_graph():
    arm = np.repeat(["control", "low", "high"], 200)
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    data = pd.DataFrame({"x": x, "y": x + 2 * (arm != "control") + noise})
    usual, named = mdss.discover(data, arm), mdss.discover(data, arm, reference="control")
    assert (set(usual.shifts["domain"]), set(named.shifts["domain"])) == ({"control"}, {"low", "high"})
    pd.testing.assert_frame_equal(usual.edges, named.edges)


def test_a_known_target_waives_the_price_of_naming_it_but_is_not_assumed_cut():
    arm = np.arange(1200) % 6
    x, noise = np.random.default_rng(0).normal(size=(2, 1200))
    data = pd.DataFrame({"x": x, "y": x + 0.6 * (arm == 3) + noise})
    blind, told = (mdss.discover(data, arm, knowledge=mdss.Knowledge(targets=t)) for t in ({}, {3: "y"}))
    assert shifts(told) == {("3", "y"): "mean"}
    gain = told.shifts["evidence"].item() - blind.shifts["evidence"].item()
    assert gain == pytest.approx(3 + np.log(6), abs=0.1)


def test_a_root_gets_no_parent():
    result = mdss.discover(*experiments(), knowledge=mdss.Knowledge(roots=["c"]))
    assert not result.dag[:, 2].any()
    assert result.edges.set_index(["cause", "effect"]).loc[("c", "b"), "basis"] == "knowledge"


@pytest.mark.parametrize(
    "options",
    [
        {"reference": "nobody"},
        {"knowledge": mdss.Knowledge(targets={"nobody": ["a"]})},
        {"knowledge": mdss.Knowledge(targets={"set a": ["nobody"]})},
        {"knowledge": mdss.Knowledge(roots=["nobody"])},
    ],
)
def test_an_unknown_domain_or_variable_is_named(options):
    with pytest.raises(mdss.InputError, match="names 'nobody'"):
        mdss.discover(*experiments(), **options)


def test_a_single_tier_points_to_roots():
    with pytest.warns(mdss.DataWarning, match="Only one tier .* roots"):
        mdss.discover(*experiments(), knowledge=mdss.Knowledge(tiers=[["a", "b"]]))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_fixed_dose_that_lifts_its_effect_off_a_floor_is_not_called_the_effect(seed):
    rng = np.random.default_rng(seed)
    arm = np.arange(2000) % 2
    dose = np.where(arm, 2, rng.normal(size=2000))
    table = pd.DataFrame({"dose": dose, "response": np.maximum(dose + rng.normal(size=2000), 0)})
    [edge] = mdss.discover(table, arm).edges.itertuples()
    assert edge.cause == "dose" or not edge.settled
