"""Designs in which the effect is known. An interval must hold it on 17 of 20 seeds."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import norm

import mdss_plugin as mdss

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def fitted(graph, domains=None, options=None, **columns):
    """Each edge is two letters. The search has no part in an estimate, so the quickest model will do."""
    table = pd.DataFrame(columns)
    domains = np.arange(len(table)) % 4 if domains is None else domains
    return mdss.fit(table, domains, graph=list(map(tuple, graph.split())), **options or {"model": "linear"})


def panel(units, times):
    return np.repeat(np.arange(units), times), np.tile(np.arange(times), units)


def weak(rng):
    x, z = rng.integers(0, 2, 600), rng.normal(size=600)
    table = pd.DataFrame({"x": x, "z": z, "y": 0.2 * x + z + rng.normal(size=600)})
    return mdss.discover(table, np.arange(600) % 4, model="linear").effect("x", "y"), 0.2, 0.65


def curve_with_gaps(rng):
    x = rng.normal(size=1000)
    y = x**2 + rng.normal(size=1000) / 2
    return (
        fitted("xy", x=np.where(rng.random(1000) < 0.15, np.nan, x), y=y).effect("x", "y", values=(0, 2)),
        4,
        0.7,
    )


def wrong_outcome_model(rng):
    """The outcome follows a product of three, which no term of ours has. The propensity is right."""
    a, b, c = rng.normal(size=(3, 1000))
    x = rng.random(1000) < expit(0.5 * (a + b + c))
    y = x + a * b * c + rng.normal(size=1000)
    return fitted("ax bx cx xy", a=a, b=b, c=c, x=x, y=y).effect("x", "y"), 1, 0.7


def no_overlap(rng):
    a = rng.uniform(20, 80, 4000)
    x = a > 50 + rng.normal(size=4000)
    y = (1 + 0.2 * np.maximum(a - 50, 0)) * x + 0.05 * a + rng.normal(size=4000)
    effect = fitted("ax ay xy", a=a, x=x, y=y).effect("x", "y")
    assert "of 4,000 rows in which both values of the cause are likely" in str(effect)
    return effect, 1.06, 1.6


def reversed_site(rng):
    x = rng.integers(0, 2, 1200)
    y = rng.poisson(2 + np.resize([1, 1, 1, -1], 1200) * x)
    return fitted("xy", x=x, y=y).effect("x", "y", 3), -1, 0.7


def instrument(rng):
    z, (hidden, e, f) = rng.random(1000) < 0.5, rng.normal(size=(3, 1000))
    x = z + hidden + 0.7 * e
    return (
        fitted("zx xy", z=z, x=x, y=0.5 * x - 1.5 * hidden + 0.7 * f).effect("x", "y", instrument="z"),
        0.5,
        0.6,
    )


def mediators(rng):
    """b is an effect of x, and a common cause of a and y. So holding a is more than adjusting for it."""
    x, e, f, g = rng.normal(size=(4, 1000))
    b = -0.5 * x + e
    a = 0.8 * x + b + f
    return fitted("xa xb ba xy ay by", x=x, a=a, b=b, y=0.4 * x + a + 0.6 * b + g)


def through(rng):
    return mediators(rng).effect("x", "y", through="a"), 0.3, 0.25


def holding(rng):
    return mediators(rng).effect("x", "y", holding=["a"]), 0.1, 0.2


def unsearched_lag(rng):
    x = rng.normal(size=607)
    result = fitted(
        "", np.zeros(600), {"time_order": True, "model": "linear"}, x=x[7:], y=x[:-7] + rng.normal(size=600)
    )
    return result.effect("x", "y", lag=7), 1, 0.3


def slow_cause(rng):
    """The cause's own memory would carry the change on, and give 1.3."""
    x = lfilter([1], [1, -0.8], rng.normal(size=500))
    y = lfilter([1], [1, -0.5], x + rng.normal(size=500))
    return (
        fitted("xy", np.zeros(500), {"time_order": True, "model": "linear"}, x=x, y=y).effect(
            "x", "y", lag=1
        ),
        0.5,
        0.35,
    )


def in_panel(unit, time, x, y, **asked):
    return fitted("xy", unit, {"time": time, "model": "linear"}, x=x, y=y).effect("x", "y", **asked)


def one_treated(rng, noise=2.0, width=9.0):
    unit, time = panel(30, 6)
    x = (unit == 0) & (time >= 3)
    y = rng.normal(0, 6, 30)[unit] + 0.6 * (time >= 3) - x + rng.normal(size=180) * np.where(unit, 2, noise)
    return in_panel(unit, time, x, y), -1, width


def one_quiet_treated(rng):
    effect, truth, width = one_treated(rng, 0.2)
    assert abs(effect.estimate - truth) < 1
    return effect, truth, width


def one_noisy_treated(rng):
    return one_treated(rng, 3, 15)


def staggered(rng):
    unit, time = panel(40, 8)
    since = (1 + time - np.take([2, 4, 6, 99], unit % 4)).clip(0)
    effect = in_panel(
        unit, time, since > 0, rng.normal(0, 3, 40)[unit] + 0.2 * time + since + rng.normal(size=320)
    )
    assert "over the 120 treated rows" in str(effect)
    return effect, since[since > 0].mean(), 1.1


def steep_trend(rng):
    unit, time = panel(20, 8)
    x = 10 * time + rng.normal(size=160)
    return in_panel(unit, time, x, x / 2 + time**2 + unit + rng.normal(size=160)), 0.5, 0.5


def five_waves(rng):
    x = rng.normal(size=(100, 30))
    y = lfilter([1], [1, -0.6], x + rng.normal(size=(100, 1)) + rng.normal(size=(100, 30)))
    return in_panel(*panel(100, 5), x[:, -5:].ravel(), y[:, -5:].ravel(), lag=1), 0.6, 0.8


DESIGNS = [
    weak,
    curve_with_gaps,
    wrong_outcome_model,
    no_overlap,
    reversed_site,
    instrument,
    through,
    holding,
]
DESIGNS += [unsearched_lag, slow_cause, one_treated, one_quiet_treated, one_noisy_treated, staggered]
DESIGNS += [steep_trend, five_waves]


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.__name__)
def test_the_interval_holds_the_truth(design):
    runs = [design(np.random.default_rng(seed)) for seed in range(20)]
    assert sum(effect.lower <= truth <= effect.upper for effect, truth, _ in runs) >= 17
    assert np.median([effect.upper - effect.lower for effect, *_ in runs]) < runs[0][2]
    assert all(
        effect.estimate and (effect.p_value < 0.05) == (effect.lower * effect.upper > 0)
        for effect, *_ in runs
    )


def test_two_way_fixed_effects_agree_with_statsmodels():
    rng, (unit, time) = np.random.default_rng(0), panel(40, 12)
    x, noise = lfilter([1], [1, -0.6], rng.normal(size=(2, 40, 12))).reshape(2, -1)
    table = pd.DataFrame({"unit": unit, "time": time, "x": x + unit / 9 + np.sin(time)})
    table["y"] = table["x"] / 2 + unit / 5 + np.cos(time) + noise
    fit = smf.ols("y ~ x + C(unit) + C(time)", table).fit(
        cov_type="cluster", cov_kwds={"groups": unit}, use_t=True
    )
    effect = in_panel(unit, time, table["x"], table["y"])
    assert effect.estimate == pytest.approx(fit.params["x"], abs=0.01)
    assert effect.upper - effect.lower == pytest.approx(np.ptp(fit.conf_int().loc["x"]), rel=0.1)


def test_two_stage_least_squares_agrees_with_statsmodels():
    from statsmodels.sandbox.regression.gmm import IV2SLS

    w, z, hidden, e, f = np.random.default_rng(0).normal(size=(5, 2000))
    z, sites = z + w, np.eye(4)[np.arange(2000) % 4]
    x = z + hidden + e
    y = 0.5 * x + w - hidden + f
    fit = IV2SLS(y, np.c_[x, w, sites], np.c_[z, w, sites]).fit()
    effect = fitted("wz wy zx xy", w=w, z=z, x=x, y=y).effect("x", "y", instrument="z")
    assert effect.estimate == pytest.approx(fit.params[0])
    assert [effect.lower, effect.upper] == pytest.approx(fit.conf_int()[0], abs=0.005)


def test_a_rate_ratio_agrees_with_statsmodels():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 200)
    t = np.round(np.exp(3 + 2 * x + rng.normal(0, 1.2, 200))) + 1
    y = rng.poisson(0.2 * t * 0.7**x)
    fit = sm.GLM(y, np.c_[x, np.eye(4)[np.arange(200) % 4]], sm.families.Poisson(), exposure=t).fit()
    result = fitted("xt xy ty", None, {"model": "auto"}, x=x, t=t, y=y)
    expected = np.exp([fit.params[0], *fit.conf_int()[0]])
    assert result.effect("x", "y", holding="t").ratio == pytest.approx(expected, abs=0.04)
    assert (
        result.edges.set_index(["cause", "effect"]).at[("x", "y"), "weight_upper"]
        < 0
        < result.effect("x", "y").lower
    )


def test_a_price_acts_on_a_count_through_its_log():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 2000)
    result = fitted("xy", None, {"kinds": {"y": "count"}}, x=x, y=rng.poisson(30 * x**-1.5))
    assert result.effect("x", "y", values=(2, 4)).ratio[0] == pytest.approx(2**-1.5, rel=0.04)
    assert result.edges["weight"][0] == pytest.approx(np.mean(-45 * x**-2.5), rel=0.04)


def test_many_weak_common_causes_are_all_adjusted_for():
    rng, names = np.random.default_rng(1), [f"w{i}" for i in range(40)]
    w = rng.normal(size=(1500, 40))
    x = rng.random(1500) < expit(0.15 * w.sum(axis=1))
    table = pd.DataFrame(w, columns=names).assign(x=x, y=0.08 * w.sum(axis=1) + rng.normal(size=1500))
    known = mdss.Knowledge(tiers=[names, ["x"], ["y"]])
    effect = mdss.discover(table, np.arange(1500) % 3, knowledge=known, model="linear").effect("x", "y")
    assert effect.adjusted_for == tuple(names)
    assert effect.lower < 0 < effect.upper < 0.2


def test_a_mediator_of_many_levels_does_not_hide_the_effect():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    job = ((x + rng.normal(size=1000)) * 4 + 14).astype(int).clip(0, 29)
    table = pd.DataFrame({"x": x, "job": [f"j{each}" for each in job], "y": job / 6 + rng.normal(size=1000)})
    effect = mdss.discover(table, np.arange(1000) % 4).effect("x", "y")
    assert effect.estimate == pytest.approx(0.65, abs=0.08)
    assert effect.lower < 0.65 < effect.upper
    assert effect.range[0] < 0.1


def test_each_site_has_its_own_effect_and_the_mean_is_over_these_sites():
    rng, site = np.random.default_rng(0), np.repeat([0, 1], [500, 1500])
    x = rng.normal(size=2000)
    table = pd.DataFrame({"x": x, "y": (1 + site / 2) * x + rng.normal(size=2000)})
    result = fitted("xy", site, **table)
    effect, weight = result.effect("x", "y"), result.edges.iloc[0]
    for lower, upper in (effect.lower, effect.upper), (weight["weight_lower"], weight["weight_upper"]):
        assert lower < 1.375 < upper < lower + 0.1
    by_site = effect.by()
    for own, row in zip((table[:500], table[500:]), by_site.itertuples(), strict=True):
        assert [row.lower, row.upper] == pytest.approx(
            smf.ols("y ~ x", own).fit().conf_int().loc["x"], abs=0.02
        )
    assert (by_site["rows"].tolist(), by_site.attrs["p_value"] < 1e-9) == ([500, 1500], True)


def test_a_reversed_site_is_no_experiment():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 2000)
    table = pd.DataFrame({"x": x, "y": rng.poisson(2 + np.resize([1, 1, 1, -1], 2000) * x)})
    result = mdss.discover(table, np.arange(2000) % 4, knowledge=mdss.Knowledge(roots=["x"]))
    assert [result.effect("x", "y").estimate, result.edges["weight"][0]] == pytest.approx(
        [0.5, 0.5], abs=0.15
    )
    assert result.absent_edges.empty


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_the_search_sees_effects_that_differ_by_subgroup(share):
    rng = np.random.default_rng(0)
    old, drug = rng.random((2, 2000)) < [[share], [0.5]]
    table = pd.DataFrame(
        {"old": old, "drug": drug, "y": np.where(old, -2, 2) * drug + old + rng.normal(size=2000)}
    )
    result = mdss.discover(table, np.arange(2000) % 4)
    assert {("drug", "y"), ("old", "y")} == set(
        zip(result.edges["cause"], result.edges["effect"], strict=True)
    )
    assert any(
        "differs by subgroup" in note and "'old'" in note and "'drug'" in note for note in result.notes
    )
    effect = result.effect("drug", "y")
    assert effect.estimate == pytest.approx(2 - 4 * old.mean(), abs=0.15)
    assert effect.by("old")["estimate"].tolist() == pytest.approx([2, -2], abs=0.3)


def test_two_rows_that_share_two_rare_traits_are_no_subgroup():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((1000, 3)) < 0.04, columns=["a", "b", "y"])
    table.loc[table["a"], "b"] = False
    table.loc[:1] = True
    result = mdss.discover(table, np.arange(1000) % 3)
    assert result.edges.empty
    assert not any("differs by subgroup" in note for note in result.notes)


@pytest.mark.parametrize(("seed", "bend"), [(2, 0.4), (0, 1.0)])
def test_a_curve_is_no_effect_that_differs_by_subgroup(seed, bend):
    rng = np.random.default_rng(seed)
    a = rng.random(3000) < 0.3
    m = 2 * a + rng.normal(size=3000)
    table = pd.DataFrame({"a": a, "m": m, "y": bend * (m - 1) ** 2 + rng.normal(size=3000)})
    result = mdss.discover(table, np.arange(3000) % 4)
    assert not any("differs by subgroup" in note for note in result.notes)


def test_an_exclusion_that_the_data_contradict_is_named():
    rng = np.random.default_rng(0)
    z, (hidden, e, f) = rng.random(2000) < 0.5, rng.normal(size=(3, 2000))
    x = z + hidden + 0.7 * e
    table = pd.DataFrame({"z": z, "x": x, "y": 0.5 * x - 1.5 * hidden + 0.7 * f})
    known = mdss.Knowledge(tiers=[["z"], ["x"], ["y"]], forbidden=[("z", "y")])
    result = mdss.discover(table, np.arange(2000) % 4, knowledge=known)
    assert (
        "contradict the graph or the forbidden edges that you gave: 'z'" in result.effect("x", "y").notes[0]
    )
    assert [result.effect(cause, "y").estimate for cause in "zx"] == pytest.approx([0.5, 0.5], abs=0.15)


@pytest.mark.parametrize("sign", [1, -1])
def test_subgroups_that_share_clusters_are_compared_as_pairs(sign):
    """Each cluster's noise moves its two subgroups alike, or in opposite directions."""
    rng = np.random.default_rng(0)
    cluster, old = np.arange(4000) // 20, np.arange(4000) % 2
    x, shared = rng.normal(size=(2, 200))[:, cluster]
    y = x + 0.2 * x * old + shared * sign**old + rng.normal(size=4000)
    table = pd.DataFrame({"x": x, "old": old, "y": y, "cluster": cluster})
    effect = mdss.fit(table, graph=[("x", "y"), ("old", "y")], clusters="cluster").effect("x", "y")
    subgroups = effect.by("old")
    paired = smf.ols("y ~ x * old", table).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    error = np.ptp(subgroups["estimate"]) / norm.isf(subgroups.attrs["p_value"] / 2)
    # Independence would give 0.7 or 3. The splines' shrinkage bias still counts in each subgroup.
    assert 0.9 < error / paired.bse["x:old"] < 2
