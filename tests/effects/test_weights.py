"""Weights against statsmodels, and against the truth where the model is not a plain line."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from statsmodels.genmod.families import Binomial
from support import experiments, given_graph

import mdss_plugin as mdss
from mdss_plugin.answers.structural.pooling import Coefficients, over_imputations

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
BOUNDS = ["weight", "weight_lower", "weight_upper"]


def causes(seed=0, domains=5, rows=200):
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(domains), rows)
    a, b = rng.normal(size=(2, len(site)))
    return pd.DataFrame({"a": 3 * a + site, "b": b + a / 2, "site": site}), rng


def fitted(table, parents="ab", **options):
    edges = [(parent, "y") for parent in parents] + [("a", "b")] * (parents == "ab")
    return given_graph(table[[*parents, "y", "site"]], "site", edges, **options)


def into_y(result):
    return result.edges.query("effect == 'y'").set_index("cause")[BOUNDS]


def test_a_negative_effect_shows_as_one():
    a, noise = np.random.default_rng(0).normal(size=(2, 400))
    table = pd.DataFrame({"a": a, "y": -2 * a + noise, "site": np.arange(400) % 4})
    result = fitted(table, "a")
    weight, lower, upper = into_y(result).loc["a"]
    assert lower < weight < upper < -1.8
    assert lower < -2 < upper
    assert f"{weight:+.3f} (" in str(result)
    assert result.to_networkx().edges["a", "y"]["signed_weight"] == weight


@given(st.integers(0, 999), st.floats(1e-3, 1e3))
def test_lines_agree_with_statsmodels(seed, unit):
    table, rng = causes(seed, rows=40)
    table["y"] = unit * (table["a"] - 2 * table["b"] + table["site"] ** 2 + rng.normal(size=len(table)))
    result = fitted(table, model="linear", penalty=3)
    reference = smf.ols("y ~ a + b + C(site)", table).fit(cov_type="HC2", use_t=True)
    expected = pd.concat([reference.params, reference.conf_int()], axis=1).loc[["a", "b"]]
    assert into_y(result).to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-5)


@pytest.mark.parametrize("outcome", ["numeric", "binary"])
@pytest.mark.parametrize(("weighted", "clustered"), [(True, False), (False, True), (True, True)])
def test_weighted_and_clustered_intervals_agree_with_statsmodels(weighted, clustered, outcome):
    table, rng = causes(rows=400)
    table["home"], table["w"] = np.arange(2000) // 5, rng.uniform(1, 6, 2000) ** weighted
    table["b"] += rng.normal(size=400)[table["home"]]
    table["y"] = (
        (table["a"] - table["site"]) / 3
        - table["b"] / 2
        + rng.normal(size=(400, 1)).repeat(5)
        + rng.normal(size=2000)
    )
    robust = (
        {"cov_type": "cluster", "cov_kwds": {"groups": table["home"]}} if clustered else {"cov_type": "HC2"}
    )
    if outcome == "binary":
        table["y"] = 1 * (table["y"] > 0)
        robust["cov_type"] = "cluster" if clustered else "HC0"
        reference = smf.glm("y ~ a + b + C(site)", table, family=Binomial(), var_weights=table["w"]).fit(
            **robust
        )
    else:
        reference = smf.wls("y ~ a + b + C(site)", table, weights=table["w"]).fit(**robust, use_t=True)
    keys = {
        "sample_weight": table["w"] if weighted else None,
        "clusters": table["home"] if clustered else None,
    }
    result = mdss.fit(
        table[[*"aby"]], table["site"], graph=[("a", "y"), ("b", "y")], model="linear", penalty=3, **keys
    )
    found, expected = into_y(result).to_numpy(), reference.conf_int().loc[["a", "b"]].to_numpy()
    tolerance = 0.03 if outcome == "binary" else 1e-5  # our logit shrinks the domains' intercepts
    assert found[:, 1:] == pytest.approx(expected, rel=tolerance)
    assert np.diff(found[:, 1:]) == pytest.approx(np.diff(expected), rel=tolerance)


def test_estimates_weights_and_effect_give_one_number_for_one_slope():
    table, rng = causes(rows=300)
    own = np.array([0.5, 1, 1.5, 2, 0.03])[table["site"]]
    table["y"] = own * table["b"] + rng.normal(size=1500) * (0.2 + abs(table["b"]))
    result = fitted(table, "b", model="linear")
    effects = [result.effect("b", "y", site) for site in (None, *range(5))]
    by_domain = result.estimates.query("parameter == 'weight of b'")[["estimate", "lower", "upper"]]
    tables = np.vstack([into_y(result), by_domain])
    assert np.array([(e.estimate, e.lower, e.upper) for e in effects[:-1]]) == pytest.approx(
        tables[:-1], abs=0.15
    )
    assert effects[-1].lower < 0.03 < effects[-1].upper
    assert result.weights[["weight", "lower", "upper"]].to_numpy() == pytest.approx(tables[:1])
    assert (result.graph_in(4).sum(), *tables[-1]) == (0, 0, 0, 0)


@pytest.mark.parametrize("seed", range(2))
def test_gaps_that_the_outcome_decides_leave_the_weight_unbiased(seed):
    table, rng = causes(seed, rows=400)
    table["y"] = table["b"] + rng.normal(size=2000)
    table["b"] = table["b"].mask(rng.random(2000) < expit(3 * (table["y"] - table["y"].mean())))
    _, lower, upper = into_y(fitted(table, "b")).loc["b"]
    assert smf.ols("y ~ b + C(site)", table).fit().params["b"] < 0.85 < lower < 1 < upper < 1.15


def test_rubins_rules():
    values, variances = np.array([1.0, 1.2, 0.9, 1.3]), np.array([0.04, 0.05, 0.03, 0.04])
    pooled = over_imputations(
        [
            Coefficients(np.array([v]), np.array([[s]]), np.array([1e9]))
            for v, s in zip(values, variances, strict=True)
        ]
    )
    between = 1.25 * values.var(ddof=1)
    expected = 1.1, 0.04 + between, 3 * (1 + 0.04 / between) ** 2
    assert [part.item() for part in pooled] == pytest.approx(expected)


def test_the_baseline_of_a_balanced_cause_does_not_depend_on_the_first_row():
    arm = np.tile(list("bca"), 200)
    y = pd.Series(arm).map({"a": 0, "b": 1, "c": 3}) + np.random.default_rng(0).normal(size=600)
    table = pd.DataFrame({"arm": arm, "y": y, "site": np.arange(600) % 4})
    for rows in table, table[::-1], table.shift(1).combine_first(table[-1:].set_axis([0])):
        assert list(mdss.fit(rows, "site", graph=[("arm", "y")]).weights["unit"]) == [
            "for c against a",
            "for b against a",
        ]


def test_log_odds_agree_with_statsmodels():
    table, rng = causes()
    table["y"] = 1 * (rng.random(len(table)) < expit(table["a"] / 3 - table["b"] - table["site"]))
    reference = smf.logit("y ~ a + b + C(site)", table).fit(disp=False)
    expected = pd.concat([reference.params, reference.conf_int()], axis=1).loc[["a", "b"]]
    result = fitted(table)
    assert into_y(result).to_numpy() == pytest.approx(expected.to_numpy(), rel=0.04)
    assert set(result.weights.query("effect == 'y'")["unit"]) == {"log odds of 1"}


def test_each_contrast_of_a_nominal_variable():
    table, rng = causes(rows=400)
    logits = np.outer(table["b"], [0, 1, -0.5]) + rng.gumbel([1, 0.5, 0], size=(len(table), 3))
    table["k"] = np.array(["p", "q", "r"])[logits.argmax(axis=1)]
    table["y"] = table["k"].map({"p": 0, "q": 1, "r": -3}) + rng.normal(size=len(table))
    result = given_graph(table.drop(columns="a"), "site", [("b", "k"), ("k", "y")])
    weights = result.weights.set_index("unit")["weight"]
    levels = smf.ols("y ~ k + C(site)", table).fit().params
    assert weights[["for q against p", "for r against p"]].tolist() == pytest.approx(
        levels.filter(like="k[").tolist()
    )
    odds = smf.mnlogit("code ~ b", table.assign(code=logits.argmax(axis=1))).fit(disp=False).params.loc["b"]
    units = ["log odds of q against p", "log odds of r against p"]
    assert weights[units].tolist() == pytest.approx(odds.tolist(), abs=0.02)
    assert into_y(result).loc["k", "weight"] == weights["for r against p"]


def test_a_curve_gives_its_average_slope():
    table, rng = causes()
    table["y"] = table["b"] ** 2 + np.sin(2 * table["b"]) + table["b"] + rng.normal(size=len(table)) / 2
    weight, lower, upper = into_y(fitted(table, "b")).loc["b"]
    assert weight == pytest.approx((2 * table["b"] + 2 * np.cos(2 * table["b"]) + 1).mean(), abs=0.05)
    assert lower < 1 + 2 * np.exp(-2 * 1.25) < upper


def test_a_weight_is_in_the_datas_units_after_a_transform():
    table, rng = causes()
    table["y"] = 100 * np.exp(table["b"] / 2 + rng.normal(size=len(table)) / 3)
    result = fitted(table, "b", kinds={"y": "log"})
    assert into_y(result).loc["b", "weight"] == pytest.approx(table["y"].mean() / 2, rel=0.05)


def test_a_changing_weight_gives_its_mean_over_these_domains():
    table, rng = causes(rows=2000)
    own = np.array([0.2, 0.6, 1.0, 1.9, 2.3])
    table["y"] = own[table["site"]] * table["b"] + rng.normal(size=len(table)) / 3
    result = fitted(table, "b")
    assert into_y(result).loc["b"].tolist() == pytest.approx(
        own.mean() + np.array([0, -0.02, 0.02]), abs=0.01
    )
    assert [result.effect("b", "y", site).estimate for site in range(5)] == pytest.approx(own, abs=0.03)


def test_an_experiment_does_not_dilute_the_edge_that_it_cuts():
    table, arm = experiments()
    result, uncut = mdss.discover(table, arm), table.assign(arm=arm).query("arm != 'set c'")
    assert result.edges["weight"][1] == pytest.approx(
        smf.ols("c ~ b + arm", uncut).fit().params["b"], abs=0.01
    )
    assert "over all domains, including 'set c'" in str(result.effect("b", "c"))
    assert result.effect("a", "b", "set b").estimate == pytest.approx(0, abs=0.1)
    assert result.effect("a", "c", "control").estimate == pytest.approx(1, abs=0.2)


def test_a_lagged_weight_and_its_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 1000))
    table = pd.DataFrame({"x": 10 * x, "y": 2 * np.roll(x, 1) + noise})
    result = mdss.discover(table, time=np.arange(1000), lags=1)
    (row,) = result.weights.itertuples()
    assert (row.cause, row.effect, row.lag, row.weight) == ("x", "y", 1, result.lagged["weight"][0])
    assert 0.19 < row.lower < 0.2 < row.upper < 0.21


def test_very_many_rows_give_the_weight_and_interval_of_all_of_them():
    x, noise = np.random.default_rng(0).normal(size=(2, 120_000))
    table = pd.DataFrame({"x": x, "y": x + noise, "site": np.arange(120_000) % 3})
    found = mdss.fit(table, "site", graph=[("x", "y")]).weights.iloc[0]
    reference = smf.ols("y ~ x + C(site)", table).fit()
    assert found["weight"] == pytest.approx(reference.params["x"], abs=1e-7)
    assert found["upper"] - found["weight"] == pytest.approx(1.96 * reference.bse["x"], rel=0.03)


def test_the_slope_at_a_pile_of_zeros_does_not_decide_the_weight():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 10, 4000) * (rng.random(4000) < 0.3)
    table = pd.DataFrame({"a": dose, "y": dose - 3 * (dose > 0) + rng.normal(size=4000) / 2})
    result = fitted(table.assign(site=np.arange(4000) % 4), "a", kinds={"a": "numeric"})
    assert 0 < result.edges["weight_lower"][0] < result.edges["weight_upper"][0] < 1
    assert 0 < result.effect("a", "y").estimate < 1
