"""For each safeguard of the estimators, a design that goes wrong without it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import expit

import mdss_plugin as mdss
from mdss_plugin.answers.effects.policy import policy_effect
from mdss_plugin.answers.effects.propensity import overlap
from mdss_plugin.answers.effects.sample import OUTCOME, Question, Sample
from mdss_plugin.answers.effects.standardisation import standardised

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
SWITCHED_ON = Question("x", "y", (0.0, 1.0))


def fitted(graph, domains=None, time=None, kinds=None, **columns):
    """Each edge is two letters."""
    table = pd.DataFrame(columns)
    domains = np.arange(len(table)) % 2 if domains is None else domains
    return mdss.fit(
        table, domains, graph=list(map(tuple, graph.split())), model="linear", time=time, kinds=kinds
    )


def generators(count):
    return map(np.random.default_rng, range(count))


def panel(units, times):
    return np.divmod(np.arange(units * times), times)


def holds(effect, truth, width):
    return effect.lower < truth < effect.upper < effect.lower + width


def test_a_common_cause_of_many_levels_is_adjusted_for():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 15, 600)
    shift = rng.normal(size=15)[codes]
    x = shift + rng.normal(size=600)
    result = fitted("kx ky xy", k=[f"k{code}" for code in codes], x=x, y=x + 2 * shift + rng.normal(size=600))
    assert holds(result.effect("x", "y"), 1, 0.25)


def test_many_idle_levels_cost_little_precision():
    widths = []
    for rng in generators(5):
        x = rng.random(120) < 0.5
        result = fitted("ky xy", k=[f"k{row % 50}" for row in range(120)], x=x, y=x + rng.normal(size=120))
        effect = result.effect("x", "y")
        widths.append(effect.upper - effect.lower)
    assert np.median(widths) < 0.85


def test_a_column_that_is_searched_as_its_log_may_act_linearly():
    rng = np.random.default_rng(0)
    w = np.exp(2 * rng.normal(size=600))
    x = rng.normal(size=600)
    result = fitted(
        "wy xy", kinds={"w": "log", "y": "numeric"}, w=w, x=x, y=x - w + rng.normal(size=600) / 10
    )
    assert holds(result.effect("x", "y"), 1, 0.03)


def test_one_wild_value_does_not_spoil_a_covariates_curve():
    widths = []
    for rng in generators(5):
        w = rng.normal(size=600)
        x = w + w**2 + rng.normal(size=600)
        y = x + 2 * w + w**2 + rng.normal(size=600)
        w[0] = 300
        effect = fitted("wx wy xy", w=w, x=x, y=y).effect("x", "y")
        widths.append(effect.upper - effect.lower)
    assert np.median(widths) < 0.2


def test_common_causes_that_act_through_their_product():
    a, b, e, f = np.random.default_rng(0).normal(size=(4, 600))
    x = a * b + e
    assert holds(fitted("ax bx ay by xy", a=a, b=b, x=x, y=x + a * b + f).effect("x", "y"), 1, 0.2)


def test_a_common_cause_whose_sign_differs_by_domain():
    a, e, f = np.random.default_rng(0).normal(size=(3, 600))
    signed = a * np.resize([1, -1], 600)
    x = signed + e
    assert holds(fitted("ax ay xy", a=a, x=x, y=x + signed + f).effect("x", "y"), 1, 0.2)


def test_small_domains_do_not_confound_log_odds():
    rng = np.random.default_rng(0)
    domain = np.arange(1200) // 4
    shift = rng.normal(0, 1.5, 300)[domain]
    result = fitted("xy", domain, x=shift + rng.normal(size=1200), y=rng.random(1200) < expit(shift))
    assert holds(result.effect("x", "y"), 0, 0.4)


def test_many_covariates_do_not_separate_the_arms_of_a_small_trial():
    rng = np.random.default_rng(0)
    covariates = dict(zip("abcdefghijklmnopqrstuv", rng.normal(size=(22, 60)), strict=True))
    x = rng.random(60) < 0.5
    graph = " ".join(f"{name}y" for name in [*covariates, "x"])
    effect = fitted(graph, **covariates, x=x, y=x + rng.normal(size=60)).effect("x", "y")
    assert holds(effect, 1, 1.3)
    assert not effect.population


def test_penalised_terms_do_not_use_up_a_tiny_table():
    covered = 0
    for rng in generators(20):
        a, b, x, noise = rng.normal(size=(4, 14))
        covered += holds(fitted("ay by xy", a=a, b=b, x=x, y=x + a + noise).effect("x", "y"), 1, np.inf)
    assert covered >= 17


def test_a_mediator_that_decides_the_gaps_helps_to_impute():
    rng = np.random.default_rng(0)
    x = rng.random(1000) < 0.5
    m = x + rng.normal(size=1000)
    y = m + rng.normal(size=1000) / 2
    y[rng.random(1000) < expit(2 * m - 2)] = np.nan
    assert holds(fitted("xm my", x=x, m=m, y=y).effect("x", "y"), 1, 0.4)


def test_a_missing_level_comes_from_near_donors():
    estimates = []
    for rng in generators(3):
        x = rng.normal(size=3000)
        y = 1.0 * (rng.random(3000) < expit(2 * x - 3))
        y[rng.random(3000) < expit(2 * x - 1)] = np.nan
        estimates.append(fitted("xy", x=x, y=y).effect("x", "y", values=(0, 2)).estimate)
    assert np.mean(estimates) == pytest.approx(expit(1) - expit(-3), abs=0.28)


def test_the_interval_allows_for_common_causes_too_weak_for_an_edge():
    rng = np.random.default_rng(0)
    weak = rng.normal(size=(1000, 20))
    x = 0.1 * weak.sum(axis=1) + rng.normal(size=1000)
    table = (
        pd.DataFrame(weak).add_prefix("w").assign(x=x, y=0.1 * weak.sum(axis=1) + x + rng.normal(size=1000))
    )
    known = mdss.Knowledge(required=[("x", "y")])
    result = mdss.discover(table, np.arange(1000) % 2, model="linear", min_strength=0.2, knowledge=known)
    assert holds(result.effect("x", "y"), 1, 0.35)


def test_a_panel_with_memory_is_adjusted_for_its_past():
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.8], rng.normal(size=(20, 40)))
    y = lfilter([1], [1, -0.6], x + rng.normal(size=(20, 40)))
    assert holds(fitted("xy", *panel(20, 40), x=x.ravel(), y=y.ravel()).effect("x", "y"), 1, 0.2)


def test_two_long_series_are_not_two_clusters():
    for rng in generators(4):
        x, noise = rng.normal(size=(2, 400))
        effect = fitted("xy", *panel(2, 200), x=x, y=x + noise).effect("x", "y")
        assert 0.18 < effect.upper - effect.lower < 0.4


def test_one_unit_of_a_panel_is_adjusted_for_shared_shocks():
    rng = np.random.default_rng(0)
    unit, time = panel(12, 100)
    shock = rng.normal(size=100)[time]
    x = shock + rng.normal(size=1200)
    result = fitted("xy", unit, time, x=x, y=x + 2 * shock + rng.normal(size=1200))
    assert holds(result.effect("x", "y", 0), 1, 0.8)


def test_a_shared_season_is_adjusted_for():
    e, f = np.random.default_rng(0).normal(size=(2, 480))
    season = 2 * np.sin(2 * np.pi * np.arange(480) / 12)
    x = season + e
    assert holds(fitted("xy", np.zeros(480), np.arange(480), x=x, y=x + season + f).effect("x", "y"), 1, 0.25)


def test_effects_that_differ_by_cohort_are_not_noise():
    unit, time = panel(40, 8)
    start = np.take([2, 4, 6, 99], unit % 4)
    treated = time >= start
    y = 3.0 * start * treated + np.random.default_rng(0).normal(size=320)
    assert holds(fitted("xy", unit, time, x=treated, y=y).effect("x", "y"), 10, 1)


def test_the_slope_at_a_point_mass_is_taken_over_a_long_step():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(600) < 0.8, 0, rng.uniform(2, 6, 600))
    result = fitted("xy", kinds={"x": "numeric"}, x=x, y=2 * np.sqrt(x) + rng.normal(size=600))
    assert holds(result.effect("x", "y"), 1, 0.2)


def without_rows(slope):
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    result = mdss.discover(pd.DataFrame({"x": x, "y": slope * x + noise}), np.arange(600) % 2, model="linear")
    return replace(result, rows=None)


def test_without_rows_the_interval_holds_what_the_search_could_miss():
    effect = without_rows(0.03).effect("x", "y")
    assert effect.estimate == 0
    assert effect.upper > 0.15


def test_without_rows_an_open_edge_is_read_either_way():
    result = without_rows(1)
    estimates = [result.effect("x", "y").estimate, result.effect("y", "x").estimate]
    assert estimates == pytest.approx([1, 0.5], abs=0.1)


def test_intervals_hold_after_trimming_for_overlap():
    """About 80 of the 2,000 rows are kept. It takes many seeds to tell 95% from 85%."""
    covered = []
    for rng in generators(200):
        age = rng.uniform(20, 80, 2000)
        x = 1.0 * (age > 50 + rng.normal(size=2000))
        gain = 1 + 0.2 * np.maximum(age - 50, 0)
        y = gain * x + 0.05 * age + rng.normal(size=2000)
        sample = Sample({}, {}, np.arange(2000) % 4, np.ones(2000))
        sample = sample.with_column("age", age).with_column("x", x).with_column(OUTCOME, y)
        kept = overlap(SWITCHED_ON, sample, ["age"])
        trimmed = replace(sample.take(kept.rows), arm_weights=kept.arm_weights)
        estimate, _ = standardised(trimmed, SWITCHED_ON, ["age"]).estimates(None)
        covered.append(abs(estimate.value - gain[kept.rows].mean()) < estimate.margin)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("growth", [0, 5])
@pytest.mark.parametrize("noise", [1, 2, 6])
def test_intervals_hold_for_one_treated_unit_however_noisy(noise, growth):
    unit, time = panel(30, 6)
    treated = (unit == 0) & (time >= 3)
    gain = treated * (1 + growth * (time - 3))
    sample = Sample({}, {}, unit, np.ones(180), unit, time).with_column("x", 1.0 * treated)
    covered = []
    for rng in generators(200):
        y = gain + rng.normal(size=180) * np.where(unit == 0, noise, 1)
        contrast = policy_effect(sample.with_column(OUTCOME, y), SWITCHED_ON, [], treated, treated)
        estimate, _ = contrast.estimates(unit)
        covered.append(abs(estimate.value - gain[treated].mean()) < estimate.margin)
    assert np.mean(covered) >= 0.9


def policy_panel(years, starts, noise):
    """A panel in which the policy adds 1 to y for each year since its start, which `starts` has by unit."""
    table = pd.DataFrame(
        [(unit, year) for unit in range(len(starts)) for year in years], columns=["unit", "year"]
    )
    since = table["year"] - np.array(starts)[table["unit"]]
    outcome = since.clip(lower=-1) + 1 + noise * np.random.default_rng(0).normal(size=len(table))
    table = table.assign(x=(since >= 0).astype(int), y=outcome)
    return mdss.fit(table, "unit", graph=[("x", "y")], time="year")


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_a_year_that_the_whole_panel_lacks_still_counts_towards_a_lag():
    years = [year for year in range(2000, 2012) if year != 2006]
    result = policy_panel(years, [2005] * 20 + [3000] * 20, noise=0.1)
    assert result.effect("x", "y", lag=2).estimate == pytest.approx(3, abs=0.2)


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_units_that_are_always_treated_cost_no_degrees_of_freedom():
    starts = [2003] * 2 + [3000] * 4
    alone, beside = (
        policy_panel(range(2000, 2006), some, noise=1) for some in (starts, starts + [1990] * 30)
    )
    assert beside.effect("x", "y").upper == pytest.approx(alone.effect("x", "y").upper)


@pytest.mark.parametrize("ends", [[], [2], [2, 4]])
def test_the_absence_of_a_temporary_policy_is_no_lasting_treatment(ends):
    unit, time = panel(40, 20)
    x = (unit < 8) & (time >= 5 + unit) & (time < 9 + unit)
    for place, end in enumerate(ends):  # units that have the policy from the first time
        x |= (unit == 8 + place) & (time < end)
    y = 2 * x + np.random.default_rng(0).normal(size=800) / 2
    assert holds(fitted("xy", unit, "t", t=time, x=x, y=y).effect("x", "y"), 2, 1)


@pytest.mark.parametrize("lacking", [["y"], ["x"], "rows"])
def test_gaps_do_not_delay_a_policys_start(lacking):
    rng = np.random.default_rng(0)
    unit, time = panel(50, 10)
    since = time - np.where(unit < 35, 3 + unit % 5, 99)
    x = 1.0 * (since >= 0)
    table = pd.DataFrame({"unit": unit, "t": time, "x": x, "y": x * (1 + since) + rng.normal(size=500) / 20})
    gap = rng.random(500) < 0.25
    if lacking == "rows":
        table = table[~gap]
    else:
        table.loc[gap, lacking] = np.nan
    result = mdss.fit(table, "unit", graph=[("x", "y")], time="t", model="linear")
    assert result.effect("x", "y", lag=2).estimate == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("twinned", ["x", "z", "y"])
def test_a_twin_with_gaps_of_its_own_does_not_spoil_the_imputation(twinned, together):
    rng = np.random.default_rng(0)
    z, first, second, blur = rng.normal(size=(4, 2000))
    x = z + first
    columns = {"z": z, "x": x, "y": (x * z + x**2 if twinned == "y" else 2 * x) + 2 * z + second / 2}
    columns["w"] = columns[twinned] + blur / 10
    gaps = rng.random((2, 2000)) < 0.5
    columns[twinned][gaps[0]] = np.nan
    columns["w"][gaps[0 if together else 1]] = np.nan
    effect = fitted(f"zx zy xy {twinned}w", **columns).effect("x", "y", values=(0, 2))
    assert effect.estimate == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(
    ("lacking", "lag", "weights"), [("y", 1, [0, 1]), ("y", 2, [0, 0, 1]), ("x", 2, [2, 1, 1])]
)
def test_gaps_in_a_series_do_not_shrink_a_lagged_effect(lacking, lag, weights):
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.5], rng.normal(size=1000))
    columns = {"x": x, "y": lfilter(weights, [1], x) + rng.normal(size=1000)}
    columns[lacking][rng.random(1000) < 0.25] = np.nan
    result = fitted("xy", np.zeros(1000, int), "t", t=np.arange(1000), **columns)
    assert result.effect("x", "y", lag=lag).estimate == pytest.approx(1, abs=0.15)
