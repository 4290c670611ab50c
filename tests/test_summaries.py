"""Counts and moments in place of rows."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from support import ROOT, edges, joined

import mdss_plugin as mdss
from mdss_plugin.cli.main import main
from mdss_plugin.summaries.stand_ins import stand_ins
from mdss_plugin.summaries.summary import merged

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def clinics(rows=1200, seed=0):
    """age, smoker and ward -> pressure -> risk. Age shifts in the east, and the west's gauge reads high."""
    rng, site = np.random.default_rng(seed), np.array(["north", "east", "west"])[np.arange(rows) * 3 // rows]
    age, smoker, ward = (
        rng.normal(50, 10, rows) + 8 * (site == "east"),
        rng.random(rows) < 0.3,
        rng.choice(list("abc"), rows),
    )
    pressure = 0.5 * age + 8 * smoker + 6 * (ward == "b") + 7 * (site == "west") + rng.normal(0, 8, rows)
    columns = {"age": age, "smoker": smoker, "ward": ward, "pressure": pressure, "site": site}
    return pd.DataFrame(columns).assign(risk=1e-6 * (pressure + rng.normal(0, 8, rows)))


TRUTH = {("age", "pressure"), ("smoker", "pressure"), ("ward", "pressure"), ("pressure", "risk")}


def test_summaries_give_the_result_of_the_rows(tmp_path):
    for site, rows in clinics().groupby("site"):
        mdss.summarise(rows.sample(frac=1, axis=1, random_state=len(site)), "site").save(tmp_path / site)
    result = mdss.discover([mdss.load(path) for path in sorted(tmp_path.iterdir())])
    expected = mdss.discover(clinics(), "site", model="linear")
    assert edges(result) == edges(expected) == TRUTH
    assert (set(result.changing), result.domains) == ({"age", "pressure"}, expected.domains)
    for pair in ("age", "risk"), ("smoker", "pressure"):
        ours, theirs = result.effect(*pair), expected.effect(*pair)
        assert [ours.lower, ours.upper] == pytest.approx([theirs.lower, theirs.upper], rel=0.08)
    assert "cannot be seen to fit" in result.notes[-1]
    result.save(tmp_path / "result")
    assert mdss.load(tmp_path / "result").attribute("risk", "west", "north")["variable"][0] == "pressure"


def test_the_skeleton_and_the_changes_are_those_of_lines_on_the_complete_rows():
    for problem in (mdss.simulate.sample(change="mixed", missing=0.02, seed=seed) for seed in range(6)):
        rows = mdss.discover(problem.data, problem.domains, model="linear", missing="drop")
        summary = mdss.summarise(problem.data, problem.domains)
        assert joined(mdss.discover(summary)) == joined(rows)
        # The noise's shape, which moments lack, can direct an edge. What changes depends on that direction.
        moments = mdss.fit(summary, graph=rows.dag)
        assert (moments.changing, moments.domains) == (rows.changing, rows.domains)
        assert moments.edges["weight"].tolist() == pytest.approx(rows.edges["weight"].tolist(), abs=0.02)


@given(st.integers(0, 999), st.integers(300, 900), st.sampled_from([1, 500]))
def test_parts_merge_exactly_and_stand_ins_have_their_moments(seed, cut, copies):
    table = clinics(seed=seed).assign(site="one", age=lambda table: table["age"] + 1e6 + np.arange(1200))
    parts = [mdss.summarise(part, "site") for part in (table[:cut], table[cut:])]
    summary = merged(parts)
    [each] = summary.moments.values()
    each.cells.update({cell: rows * (copies - 1) for cell, rows in each.cells.items()})
    for array in each.scatter, *each.offsets.values():
        array *= copies
    made = stand_ins(summary)
    ward, weights = made.columns[2].levels.index("b"), made.sampling.weights
    values, real = made.values.copy(), table.drop(columns="site").assign(ward=table["ward"] == "b")
    values[:, 2] = values[:, 2] == ward
    assert weights.sum() == pytest.approx(1200 * copies)
    assert np.average(values, axis=0, weights=weights) == pytest.approx(real.mean().to_numpy())
    assert np.cov(values.T, aweights=weights, bias=True) == pytest.approx(
        real.cov(ddof=0).to_numpy(), rel=1e-6
    )


def test_a_small_site_beside_a_huge_one_keeps_its_own_uncertainty():
    table = clinics(300_000)
    table = table[(table["site"] != "east") | (table.index % 1000 == 0)]
    graph, summary = sorted(TRUTH), mdss.summarise(table, "site")
    ours, theirs = mdss.fit(summary, graph=graph), mdss.fit(table, "site", graph=graph, model="linear")
    assert ours.changing == theirs.changing
    for name in "weights", "estimates":
        widths = [getattr(each, name).eval("upper - lower").tolist() for each in (ours, theirs)]
        assert widths[0] == pytest.approx(widths[1], rel=0.15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: mdss.summarise(t[:405], "site"), "'east' has 5 complete rows, too few to hide"),
        (lambda t: mdss.summarise(t.assign(ward=t["ward"].mask(t.index == 0, "z")), "site"), "'ward = z'"),
        (lambda t: mdss.summarise(t, "site", kinds={"age": "log"}), "'age' can only be"),
        (
            lambda t: mdss.discover([mdss.summarise(x, "site") for x in (t, t.drop(columns="age"))]),
            "column 'age'",
        ),
        (
            lambda t: mdss.discover([mdss.summarise(x, "site") for x in (t, t.assign(smoker=0))]),
            "'smoker' is numeric",
        ),
        (lambda t: mdss.discover([mdss.summarise(t, "site")] * 2), "given twice"),
        (lambda t: mdss.discover([mdss.summarise(t, "site"), t]), "mixes summaries"),
        (lambda t: mdss.discover(mdss.summarise(t, "site"), lags=1), "cannot take this 'lags'"),
    ],
)
def test_what_cannot_be_done_is_named(call, message):
    with pytest.raises(mdss.InputError, match=message):
        call(clinics())


def test_a_file_of_the_first_format_opens():
    assert edges(mdss.discover(mdss.load(ROOT / "tests" / "saved" / "summary_1.json"))) == TRUTH
    small_cells = mdss.load(ROOT / "tests" / "saved" / "summary_1_small_cells.json")
    assert small_cells.domains == {"0": 200, "1": 200, "2": 200}
    assert "drugpressure" in joined(mdss.discover(small_cells))


@pytest.mark.parametrize(
    "damage",
    [{"means": [1]}, {"cells": []}, {"offsets": []}, {"scatter": [[1, 2, 0], [2, 1, 0], [0, 0, 1]]}],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_file_is_refused(tmp_path, damage):
    document = json.loads((ROOT / "tests" / "saved" / "summary_1.json").read_text())
    document["domains"]["east"] |= damage
    (tmp_path / "summary.json").write_text(json.dumps(document))
    with pytest.raises(mdss.InputError, match="is damaged"):
        mdss.load(tmp_path / "summary.json")


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for site, rows in clinics().groupby("site"):
        rows.drop(columns="site").to_csv(f"{site}.csv", index=False)
        assert main(["summarise", f"{site}.csv", "--out", f"{site}.json"]) == 0
    assert main(["discover", "north.json", "east.json", "west.json", "--out", "."]) == 0
    assert edges(mdss.load("result.json")) == TRUTH


@pytest.mark.parametrize("command", ["summarise", "discover"])
def test_the_help_offers_flags_that_need_rows_only_where_they_work(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    shown = capsys.readouterr().out
    for flag in "--time", "--date-format", "--sample-weight", "--clusters":
        assert (flag in shown) == (command == "discover")


def test_a_code_is_dropped_before_it_is_summed():
    table = clinics().assign(age=lambda table: table["age"].mask(table.index % 100 == 0, -999))
    with pytest.warns(mdss.DataWarning, match="-999 recurs .* read as missing"):
        summary = mdss.summarise(table, "site")
    assert summary.dropped_rows == 12
    assert mdss.fit(summary, graph=sorted(TRUTH)).effect("age", "pressure").estimate == pytest.approx(
        0.5, abs=0.06
    )


def test_a_rare_level_has_the_interval_of_its_own_rows():
    codes = np.where(np.arange(100_000) % 2_500 == 0, 2, np.arange(100_000) % 2)
    noise = np.random.default_rng(0).normal(size=len(codes))
    table = pd.DataFrame({"x": pd.Categorical.from_codes(codes, list("abc")), "y": codes + noise})
    result = mdss.fit(mdss.summarise(table, np.arange(100_000) // 25_000), graph=[("x", "y")])
    effect, weight = result.effect("x", "y", values=("b", "c")), result.weights.iloc[-1]
    means = table.groupby("x")["y"].mean()
    assert (effect.estimate, weight["weight"]) == pytest.approx([means["c"] - means["b"]] * 2, abs=1e-3)
    assert (effect.upper - effect.lower, weight["upper"] - weight["lower"]) == pytest.approx(
        [2 * 1.96 / 40**0.5] * 2, rel=0.01
    )


def test_an_effect_is_the_mean_of_each_domains_least_squares(tmp_path):
    table = clinics().assign(pressure=lambda t: t["pressure"] + t["age"] * (t["site"] == "east"))
    summary = mdss.summarise(table, "site")
    result = mdss.fit(summary, graph=sorted(TRUTH))
    fits = {
        site: smf.ols("pressure ~ age + smoker + ward", rows).fit() for site, rows in table.groupby("site")
    }
    east = result.effect("age", "pressure", "east")
    assert [east.lower, east.upper] == pytest.approx(fits["east"].conf_int().loc["age"].tolist())
    overall = result.effect("age", "pressure", values=(40, 50))
    assert overall.estimate == pytest.approx(10 * np.mean([fit.params["age"] for fit in fits.values()]))
    result.save(tmp_path / "result")
    assert (
        mdss.load(tmp_path / "result", data=[summary]).effect("age", "pressure", values=(40, 50)) == overall
    )
    with pytest.raises(mdss.InputError, match="not the summaries"):
        mdss.load(tmp_path / "result", data=mdss.summarise(clinics(seed=1), "site"))


def test_a_discrete_outcome_is_answered_from_counts_or_refused(tmp_path):
    rng = np.random.default_rng(0)
    dose, drug = rng.lognormal(0, 0.8, 2000), rng.random(2000) < 0.5
    ill = rng.random(2000) < expit(0.6 * dose - drug - 1)
    table = pd.DataFrame({"dose": dose, "drug": drug, "ill": ill, "cost": ill + rng.normal(size=2000)})
    graph, site = [("dose", "ill"), ("drug", "ill"), ("ill", "cost")], np.arange(2000) % 2
    result = mdss.fit(mdss.summarise(table, site), graph=graph)
    ours = result.effect("drug", "ill", values=(False, True))
    theirs = mdss.fit(table[["drug", "ill"]], site, graph=graph[1:2]).effect(
        "drug", "ill", values=(False, True)
    )
    assert (ours.lower, ours.upper, *ours.ratio) == pytest.approx((theirs.lower, theirs.upper, *theirs.ratio))
    assert result.edges["weight"].isna().tolist() == [True, True, False]
    assert result.intervene({"ill": True})["cost"].mean() == pytest.approx(1, abs=0.15)
    assert "unknown" in result.to_html()
    result.save(tmp_path / "result")
    for each in result, mdss.load(tmp_path / "result"):
        for outcome in "ill", "cost":
            with pytest.raises(mdss.InputError, match="summaries do not fix"):
                each.effect("dose", outcome, values=(1, 5))
        with pytest.raises(mdss.InputError, match="summaries do not fix"):
            each.attribute("cost", 0, 1)
        with pytest.raises(mdss.InputError, match="summaries do not fix"):
            each.intervene({"dose": 5})


def test_sites_that_lack_a_level_still_give_its_order(tmp_path):
    table = clinics().assign(ward=lambda t: pd.Categorical(t["ward"], list("cab"), ordered=True))
    table = table[(table["site"] != "north") | (table["ward"] != "a")]
    for site, rows in table.groupby("site"):
        mdss.summarise(rows, "site").save(tmp_path / site)
    columns = mdss.fit([mdss.load(path) for path in tmp_path.iterdir()], graph=sorted(TRUTH)).columns
    assert columns.loc[2, ["kind", "levels"]].tolist() == ["ordinal", "c, a, b"]
