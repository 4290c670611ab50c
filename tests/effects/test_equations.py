"""Each choice in the fitted equations, on data where it matters."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mdss_plugin as mdss
from mdss_plugin.answers.structural.bounds import fit_bounded

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def fitted(x, y, domains, **options):
    return mdss.fit(pd.DataFrame({"x": x, "y": y}), domains, graph=[("x", "y")], **options)


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(2, rows))


def test_a_curve_too_slight_for_the_graph_is_in_the_equation():
    x, e = noise(20_000)
    result = fitted(x, x + 0.04 * x**2 + e, np.arange(20_000) % 2)
    assert result.edges["form"][0] == "linear"
    assert result.intervene({"x": 2.5})["y"].mean() == pytest.approx(2.75, abs=0.12)


def test_a_curve_has_no_step_between_domains_that_do_not_overlap():
    site, errors = np.arange(600) % 2, []
    for seed in range(5):
        x, e = noise(600, seed)
        x = x + 12 * site
        result = fitted(x, 0.3 * x**2 + e, site, kinds={"x": "numeric", "y": "numeric"})
        errors.append(result.intervene({"x": 12}, domain=0)["y"].mean() - 0.3 * 12**2)
    assert np.sqrt(np.mean(np.square(errors))) < 8


def test_log_odds_are_not_flattened_by_small_domains_that_lie_far_apart():
    rng, site = np.random.default_rng(0), np.arange(3000) % 500
    x = rng.normal(size=3000) + 3 * rng.normal(size=500)[site]
    weight = fitted(x, rng.random(3000) < expit(x), site).edges["weight"][0]
    assert weight == pytest.approx(1, abs=0.12)


def test_rows_drawn_for_small_domains_have_the_datas_spread():
    x, e = noise(900)
    rows = fitted(x, x + e, np.arange(900) % 300).intervene({}, rows=5000)
    assert (rows["y"] - rows["x"]).std() == pytest.approx(e.std(), rel=0.06)


def test_the_weight_on_a_count_is_the_mean_of_the_domains_slopes():
    rng, site = np.random.default_rng(0), np.arange(3000) % 3
    x, slopes = rng.normal(size=3000), np.array([0.8, 0.3, -0.3])[site]
    rates = np.exp(np.array([2, 1, 0])[site] + slopes * x)
    weight = fitted(x, rng.poisson(rates), site, kinds={"y": "count"}).edges["weight"][0]
    assert weight == pytest.approx(np.mean(slopes * rates), rel=0.1)


def test_an_edge_is_absent_where_only_its_weight_is_zero():
    rng, site = np.random.default_rng(0), np.arange(1200) % 4
    x, z, e = rng.normal(size=(3, 1200))
    table = pd.DataFrame({"x": x, "z": z, "y": np.array([1, 0, 2, 1.5])[site] * x + z + e})
    result = mdss.fit(table, site, graph=[("x", "y"), ("z", "y")])
    assert result.absent_edges.to_numpy().tolist() == [["1", "x", "y"]]


def test_levels_without_effects_are_shrunk_together():
    rng = np.random.default_rng(0)
    level, e = rng.integers(0, 40, 400), rng.normal(size=400)
    result = fitted([f"l{code}" for code in level], e, np.arange(400) % 2)
    assert result.weights["weight"].std() < 0.1


def test_a_floored_outcome_keeps_its_zeros_and_goes_on_rising():
    x, e = noise(200)
    y = np.maximum(x + e / 2, 0)
    result = fitted(x, y, np.arange(200) % 2, model="linear", kinds={"y": "numeric"})
    assert (result.intervene({}, rows=5000)["y"] == 0).mean() == pytest.approx((y == 0).mean(), abs=0.04)
    assert result.intervene({"x": 2.5})["y"].mean() > 2


def test_an_effect_too_slight_for_the_graph_is_in_the_equation():
    x, e = noise(20_000)
    known = mdss.Knowledge(tiers=[["x"], ["y"]])
    result = mdss.discover(pd.DataFrame({"x": x, "y": 0.05 * x + e}), np.arange(20_000) % 2, knowledge=known)
    assert result.edges.empty
    assert result.intervene({"x": 2})["y"].mean() == pytest.approx(0.1, abs=0.04)


def test_an_interaction_too_slight_for_the_graph_is_in_the_equation():
    a, b, e = np.random.default_rng(0).normal(size=(3, 20_000))
    table = pd.DataFrame({"a": a, "b": b, "y": a + b + 0.05 * a * b + e})
    result = mdss.fit(table, np.arange(20_000) % 2, graph=[("a", "y"), ("b", "y")])
    assert result.intervene({"a": 2, "b": -2})["y"].mean() == pytest.approx(-0.2, abs=0.08)


def test_a_large_table_keeps_its_bound():
    rng = np.random.default_rng(0)
    x = rng.normal(size=50_000)
    table = pd.DataFrame({"x": x, "spending": np.maximum(x + rng.normal(size=len(x)), 0)})
    result = mdss.fit(table, np.arange(len(x)) % 2, graph=[("x", "spending")], model="linear")
    assert result.intervene({"x": -1.0})["spending"].min() == 0


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_rows_of_no_known_domain_get_no_other_domains_altitude():
    toy = mdss.simulate.toy()
    result = mdss.discover(toy.data.assign(altitude=100.0 * toy.domains, planet=3), toy.domains)
    rows = result.intervene({"V2": 1.0}, rows=toy.data)
    assert rows["altitude"].isna().all()
    assert (rows["planet"] == 3).all()


def test_rows_take_their_domain_from_its_own_column_and_not_from_a_flag():
    toy = mdss.simulate.toy()
    table = toy.data.assign(site=toy.domains)
    result = mdss.discover(table, "site")
    plain = result.intervene({"V2": 1.0}, rows=table)
    flagged = result.intervene({"V2": 1.0}, rows=table.assign(flag=1))
    assert flagged[result.names].equals(plain[result.names])
    with pytest.raises(mdss.InputError, match="could hold the domain"):
        result.intervene({"V2": 1.0}, rows=toy.data.assign(flag=1, place=toy.domains))


@pytest.mark.parametrize("column", ["x", "y"], ids=["tied predictors", "distinct predictors"])
def test_a_bounded_number_falls_in_a_small_domain(column):
    site = np.repeat([0, 1], [2000, 60])
    x, y = noise(len(site))
    table = pd.DataFrame({"x": x, "y": y + 0.1 * x})
    table[column] = np.maximum(table[column] + 1 - 1.5 * site, 0)
    result = mdss.fit(table, site, graph=[("x", "y")], model="linear")
    drawn = result.intervene({}, domain=1, rows=5000)[column]
    assert drawn.mean() == pytest.approx(table[column][site == 1].mean(), abs=0.05)


def test_a_small_group_of_a_bounded_number_hides_its_rows_and_coarsens_no_other():
    site = np.repeat([0.0, 1.0], [2000, 15])
    values = np.maximum(noise(len(site))[0] + 10 * site, 0)
    large, small = fit_bounded(site, values, values, values).quantiles
    means_of_three = np.sort(values[site == 1]).reshape(5, 3).mean(axis=1)
    assert small == pytest.approx(means_of_three.repeat(20))
    assert large.max() > 2.5


@pytest.mark.parametrize(
    ("step", "low", "high", "dtype"),
    [(0.3, -99, 99, int), (1, -2, 2, int), (0.5, -5, 5, float)],
    ids=["integers", "rating", "scale of floats"],
)
def test_a_counterfactual_of_under_one_step_is_not_rounded_away(step, low, high, dtype):
    x, e = noise(3000)
    y, raised = (np.rint((x + e + rise) / step).clip(low, high).astype(dtype) for rise in (0, 0.1))
    table = pd.DataFrame({"x": x, "y": y})
    result = fitted(x, y, np.arange(3000) % 2, model="linear")
    rows = result.intervene({"x": lambda value: value + 0.1}, rows=table)
    assert rows["y"].dtype == y.dtype
    assert (rows["y"] - y).mean() == pytest.approx((raised - y).mean(), rel=0.25)
    assert result.intervene({}, rows=table).equals(table)


def test_new_rows_of_integers_show_an_effect_of_under_one_step():
    x, e = noise(3000)
    treated = x > 0
    y = np.rint(50 + 0.3 * treated + 2 * e).astype(int)
    result = fitted(treated, y, np.arange(3000) % 2, model="linear")
    without, under = (result.intervene({"x": value}, rows=5000)["y"] for value in (False, True))
    assert (under - without).mean() == pytest.approx(y[treated].mean() - y[~treated].mean(), abs=0.03)
    assert result.intervene({"y": lambda value: value}).equals(result.intervene({}))


def test_one_sites_shift_is_not_shrunk_away_among_many_that_are_alike():
    site = np.arange(5000) % 100
    x, e = noise(5000)
    e = e + (site == 7)
    rows = fitted(x, x + e, site, model="linear").intervene({}, domain=7, rows=5000)
    assert (rows["y"] - rows["x"]).mean() == pytest.approx(e[site == 7].mean(), abs=0.2)
