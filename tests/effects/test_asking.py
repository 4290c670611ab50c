"""What can be asked of an effect, with the rows and without them."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from statsmodels.stats.oneway import anova_generic
from support import ROOT, wards

import mdss_plugin as mdss
from mdss_plugin.answers.effects.inference import Estimate, p_value_of_differences
from mdss_plugin.answers.effects.regression import Regression
from mdss_plugin.answers.effects.sample import Sample
from mdss_plugin.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
KNOWN = mdss.Knowledge(
    tiers=[["age", "drug"], ["pressure"], ["visits", "grade", "ward"]], roots=["age", "drug"]
)


@pytest.fixture(scope="module")
def table():
    table, rng = wards(), np.random.default_rng(1)
    grade = np.digitize(table["pressure"] + rng.logistic(0, 5, 600), [18, 28])
    ward = np.where(rng.random(600) < expit(table["drug"] - 1), "<b>", rng.choice(["east", "west"], 600))
    return table.assign(grade=pd.Categorical(grade, ordered=True), ward=ward)


@pytest.fixture(scope="module")
def result(table):
    return mdss.discover(table, "site", knowledge=KNOWN)


@given(st.integers(0, 999), st.sampled_from(["identity", "log"]))
def test_the_regression_and_its_sandwich_are_those_of_statsmodels(seed, link):
    rng, groups = np.random.default_rng(seed), np.arange(200) % 3
    design = rng.normal(size=(200, 2))
    outcome = rng.poisson(np.exp(design[:, 0] / 2 + groups / 2)) * 1.0
    fit = Regression(design, np.zeros(2, int), outcome, Sample({}, {}, groups, np.ones(200)), link)
    family = sm.families.Poisson() if link == "log" else None
    expected = sm.GLM(outcome, np.c_[design, np.eye(3)[groups]], family).fit(cov_type="HC0")
    found = fit.statistic(fit.coefficients[0], np.array([1.0, 0]), np.zeros(3), np.zeros(200))
    assert found.value == pytest.approx(expected.params[0], abs=1e-4)
    assert np.linalg.norm(found.loadings * (outcome - fit.fitted)) == pytest.approx(expected.bse[0], rel=0.01)


@given(st.integers(0, 999))
def test_the_test_of_subgroups_is_welchs(seed):
    rng = np.random.default_rng(seed)
    means, variances, rows = rng.normal(size=4), rng.uniform(1, 9, 4), rng.integers(5, 30, 4)
    found = p_value_of_differences(
        [Estimate(*each) for each in zip(means, variances / rows, rows - 1, strict=True)]
    )
    assert found == pytest.approx(anova_generic(means, variances, rows, use_var="unequal").pvalue)


def test_every_kind_of_outcome(result, table):
    assert result.effect("drug", "grade").upper < 0
    assert "log odds of the next level" in result.effect("drug", "grade").unit
    assert result.effect("drug", "grade", values=(0, 1)).ratio is None
    shares = (table["ward"] == "<b>").groupby(table["drug"]).mean()
    effect = result.effect("drug", "ward", values=(False, True), level="<b>")
    assert [effect.estimate, effect.ratio[0]] == pytest.approx(
        [shares[True] - shares[False], shares[True] / shares[False]], rel=0.1
    )
    assert (
        result.effect("drug", "visits").ratio[1]
        < np.exp(-0.08 * 7)
        < result.effect("drug", "visits").ratio[2]
    )


def test_the_parts_add_up_and_log_odds_can_be_split(result):
    total, through, holding = (
        result.effect("drug", "visits", **how)
        for how in ({}, {"through": "pressure"}, {"holding": "pressure"})
    )
    assert through.estimate + holding.estimate == pytest.approx(total.estimate)
    assert through.upper < 0
    assert through.estimate < holding.estimate
    assert str(through).startswith("Indirect effect of drug on visits, through pressure: -0.")
    assert result.effect("drug", "grade", through="pressure").upper < 0


def test_an_effect_is_0_only_where_the_outcome_comes_first(result):
    effect = result.effect("pressure", "age")
    assert (effect.estimate, effect.lower, effect.upper) == (0, 0, 0)
    assert effect.notes == ("The effect is 0: the knowledge you gave bars pressure from causing age.",)
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    pair = mdss.discover(pd.DataFrame({"x": x, "y": x + noise}), np.arange(600) % 2)
    for effect, slope in (pair.effect("x", "y"), 1), (pair.effect("y", "x"), 0.5):
        assert effect.range == pytest.approx((0, slope), abs=0.1)
        assert (effect.estimate, effect.lower, effect.p_value) == (effect.range[1], 0, 1)


def test_subgroups_print_and_are_drawn(result):
    effect = result.effect("drug", "pressure")
    by_site, by_age = effect.by(), effect.by("age")
    assert by_site["estimate"].tolist() == pytest.approx([-4, -7, -10], abs=0.6)
    assert by_site["estimate"][2] == result.effect("drug", "pressure", 2).estimate
    assert "Test that the subgroups' effects differ: p < 0.001." in str(by_site)
    assert effect.by("site").equals(by_site)
    assert (by_age["rows"].tolist(), " to " in by_age["level"][0]) == ([150] * 4, True)
    assert [label.get_text() for label in by_site.plot().axes[0].get_yticklabels()] == [
        "0 (200)",
        "1 (200)",
        "2 (200)",
        "all",
    ]
    assert "Forest plot" in result.to_html(effects=[effect, by_site])


def test_an_outcome_that_is_searched_as_its_log_keeps_its_own_units():
    x, noise = np.arange(400) // 2 % 2, np.random.default_rng(0).normal(size=400)
    y = 100 * np.exp(x + noise / 4)
    result = mdss.fit(
        pd.DataFrame({"x": x, "y": y}), np.arange(400) % 2, graph=[("x", "y")], kinds={"y": "log"}
    )
    effect = result.effect("x", "y")
    assert effect.unit == "units of y"
    assert effect.estimate == pytest.approx(y[x == 1].mean() - y[x == 0].mean(), rel=0.01)


def test_a_weak_instrument_gets_a_warning_and_no_narrow_interval():
    z, hidden, noise = np.random.default_rng(0).normal(size=(3, 400))
    table = pd.DataFrame({"z": z, "x": hidden - z / 20, "y": hidden + noise})
    result = mdss.fit(table, np.arange(400) % 2, graph=[("z", "x"), ("x", "y")])
    with pytest.warns(mdss.DataWarning, match="'z' is weak"):
        effect = result.effect("x", "y", instrument="z")
    assert "-inf to inf" in str(effect)


@pytest.mark.parametrize(
    ("ask", "reason"),
    [
        (lambda r: r.effect("drug", "ward"), "level="),
        (lambda r: r.effect("drug", "pressure", level=1), "holds numbers"),
        (lambda r: r.effect("drug", "pressure", values=(1, 1)), "two different"),
        (lambda r: r.effect("drug", "pressure", through="age"), "comes before the cause"),
        (lambda r: r.effect("drug", "pressure", holding="visits"), "comes after the outcome"),
        (lambda r: r.effect("drug", "pressure", holding="drug"), "more than one role"),
        (lambda r: r.effect("drug", "visits", through="pressure", instrument="age"), "Leave out through="),
        (
            lambda r: r.effect("drug", "visits").by("pressure"),
            "is the cause, the outcome or a consequence of 'drug'",
        ),
        (lambda r: r.effect("drug", "visits").by("nope"), "names 'nope'"),
    ],
)
def test_what_cannot_be_asked_names_a_way_out(result, ask, reason):
    with pytest.raises(mdss.InputError, match=reason):
        ask(result)


def test_arms_that_never_meet_and_a_cause_that_time_absorbs_are_refused():
    age, noise = np.random.default_rng(0).normal(size=(2, 400))
    unit, time = np.divmod(np.arange(400), 8)
    split = mdss.fit(
        pd.DataFrame({"a": age, "x": age > 0, "y": noise}), unit % 2, graph=[("a", "x"), ("x", "y")]
    )
    with pytest.raises(mdss.InputError, match="do not overlap"):
        split.effect("x", "y")
    alike = mdss.fit(pd.DataFrame({"x": time > 3, "y": noise}), unit, time=time, graph=[])
    with pytest.raises(mdss.InputError, match="absorb the cause"):
        alike.effect("x", "y")


def test_rows_are_kept_in_memory_alone(result, table, tmp_path):
    effect = result.effect("drug", "pressure")
    cell = table["pressure"].to_numpy()[:1].tobytes()
    assert cell not in pickle.dumps(result) + pickle.dumps(effect)
    assert copy.deepcopy(result).effect("drug", "pressure") == effect
    result.save(tmp_path / "result.json")
    for bare in pickle.loads(pickle.dumps(result)), mdss.load(tmp_path / "result.json"):
        modelled = bare.effect("drug", "pressure")
        assert modelled.estimate == pytest.approx(effect.estimate, abs=0.3)
        assert "saved model" in modelled.notes[-1]
        with pytest.raises(mdss.InputError, match="needs the rows"):
            modelled.by()
    shuffled = (
        table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0).assign(id=range(600))
    )
    again = mdss.load(tmp_path / "result.json", data=shuffled).effect("drug", "pressure")
    assert [again.lower, again.upper] == pytest.approx([effect.lower, effect.upper])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda t: t[1:], "not the rows"),
        (lambda t: t.assign(age=t["age"] + (t.index == 5) / 100), "not the rows"),
        (lambda t: t.assign(site=np.roll(t["site"], 1)), "not the rows"),
        (lambda t: t.drop(columns="age"), "lack column 'age'"),
        (lambda t: t.drop(columns="site"), "domains="),
    ],
)
def test_other_rows_are_an_error(result, table, tmp_path, change, reason):
    result.save(tmp_path / "result.json")
    with pytest.raises(mdss.InputError, match=reason):
        mdss.load(tmp_path / "result.json", data=change(table))


def test_changing_the_table_afterwards_changes_no_effect():
    values = np.random.default_rng(0).normal(size=(200, 2))
    result = mdss.fit(values, np.arange(200) % 2, graph=[("X1", "X2")])
    values[:, 1] += values[:, 0]
    assert abs(result.effect("X1", "X2").estimate) < 0.2


def test_a_file_of_format_3_takes_its_rows():
    path = ROOT / "tests" / "saved" / "version_3.json"
    effect = mdss.load(path, data=wards()).effect("drug", "pressure")
    assert effect.lower < -7 < effect.upper < effect.lower + 1
    with pytest.raises(mdss.InputError, match="not the rows"):
        mdss.load(path, data=wards().assign(age=lambda table: table["age"] + 1))


def test_the_commands(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("wards.csv", sep="|", index=False)
    flags = "wards.csv --sep | --domain site --exclude ward grade --root age drug --out out"
    assert main(f"discover {flags} --effect drug visits --holding pressure --by".split()) == 0
    first = pd.read_csv("out/effects.csv")
    assert "Direct effect of drug on visits, holding pressure fixed, by domain" in Path(
        "out/report.html"
    ).read_text("utf-8")
    assert pd.read_csv("out/subgroups.csv")["rows"].tolist() == [200] * 3
    again = ["explain", "out/result.json", "--effect", "drug", "visits", "--holding", "pressure"]
    assert main([*again, "--data", "wards.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("out/effects.csv"), first)
    assert main(again) == main(["explain", "out/result.json", "--by"]) == 2
    assert "needs the rows" in capsys.readouterr().err


def test_an_arm_without_events_has_no_ratio():
    treated = np.arange(1000) % 2
    table = pd.DataFrame({"t": treated, "y": (np.random.default_rng(0).random(1000) < 0.1) & (treated == 0)})
    effect = mdss.fit(table, np.arange(1000) // 500, graph=[("t", "y")]).effect("t", "y", values=(0, 1))
    assert effect.ratio is None
    assert effect.lower < -0.1 < effect.upper < 0


def test_the_given_graph_can_rule_an_instrument_out():
    x, first, second = np.random.default_rng(0).normal(size=(3, 500))
    table = pd.DataFrame({"x": x, "t": x + first, "y": 3 * x + first + second})
    result = mdss.fit(table, np.arange(500) % 2, graph=[("x", "t"), ("x", "y"), ("t", "y")])
    with pytest.raises(mdss.InputError, match="no instrument"):
        result.effect("t", "y", instrument="x")


def test_a_policy_that_lapses_in_one_unit_is_still_a_policy():
    unit, year = np.divmod(np.arange(360), 12)
    since = year - np.where(unit < 24, 2 + unit % 8, 99)
    treated = (since >= 0) & ~((unit == 0) & (year == 11))
    gains = treated * (1 + since)
    outcome = unit / 10 + year / 3 + gains + np.random.default_rng(0).normal(size=360)
    table = pd.DataFrame({"unit": unit, "year": year, "treated": treated, "y": outcome})
    effect = mdss.fit(table, "unit", time="year", graph=[("treated", "y")]).effect("treated", "y")
    assert effect.lower < gains[treated].mean() < effect.upper < effect.lower + 1.5
