"""Counts and moments in place of rows."""

import json
import re
from functools import partial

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
from mdss_plugin.summaries import entrance, partitions
from mdss_plugin.summaries.pseudo_data import pseudo_data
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
    assert "cannot be checked" in result.notes[-1]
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
def test_parts_merge_exactly_and_pseudo_data_have_their_moments(seed, cut, copies):
    table = clinics(seed=seed).assign(site="one", age=lambda table: table["age"] + 1e6 + np.arange(1200))
    parts = [mdss.summarise(part, "site") for part in (table[:cut], table[cut:])]
    summary = merged(parts)
    [each] = summary.moments.values()
    each.cells.update({cell: rows * (copies - 1) for cell, rows in each.cells.items()})
    for array in each.scatter, *each.offsets.values():
        array *= copies
    made = pseudo_data(summary)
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
        (lambda t: mdss.discover(mdss.summarise(t, "site"), lags=1), "option 'lags' cannot be used"),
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
            with pytest.raises(mdss.InputError, match="summaries do not determine"):
                each.effect("dose", outcome, values=(1, 5))
        with pytest.raises(mdss.InputError, match="summaries do not determine"):
            each.attribute("cost", 0, 1)
        with pytest.raises(mdss.InputError, match="summaries do not determine"):
            each.intervene({"dose": 5})


def test_sites_that_lack_a_level_still_give_its_order(tmp_path):
    table = clinics().assign(ward=lambda t: pd.Categorical(t["ward"], list("cab"), ordered=True))
    table = table[(table["site"] != "north") | (table["ward"] != "a")]
    for site, rows in table.groupby("site"):
        mdss.summarise(rows, "site").save(tmp_path / site)
    columns = mdss.fit([mdss.load(path) for path in tmp_path.iterdir()], graph=sorted(TRUTH)).columns
    assert columns.loc[2, ["kind", "levels"]].tolist() == ["ordinal", "c, a, b"]


def wards(rows, seed):
    """Numbers and levels act on each other, with skewed noise, in domains of unlike sizes that all differ."""
    rng = np.random.default_rng(seed)
    site = np.digitize(np.arange(rows), [40, rows // 3, 2 * rows // 3])
    sex, ward = rng.random(rows) < 0.5, rng.choice(list("abc"), rows, p=[0.4, 0.3, 0.3])
    sex[:40], ward[:40] = np.arange(40) % 2, np.resize(list("abc"), 40)
    age = rng.gamma(4, 0.5, rows) + (site == 1)
    dose = (0.8 - 0.8 * (site == 2)) * age + (ward == "b") + rng.normal(size=rows)
    pain = 0.5 * dose + sex + rng.laplace(size=rows) * (1 + (site == 3))
    ill = rng.random(rows) < expit(dose - 2 + (site == 3))
    ill[:40] = np.arange(40) // 6 % 2
    columns = {"sex": sex, "ward": ward, "age": age, "dose": dose, "pain": pain, "ill": ill}
    return pd.DataFrame(columns).assign(cost=ill + rng.normal(size=rows), site=site.astype(str))


def with_the_same_summary(table, seed):
    """Other numbers with the same moments: in each cell, the rows are reflected about a random contrast."""
    rng, other = np.random.default_rng(seed), table.copy()
    numeric = table.select_dtypes(float).columns
    for _, cell in table.groupby(list(table.columns.difference(numeric))):
        values = cell[numeric].to_numpy()
        for _ in range(3 if len(cell) > 1 else 0):
            contrast = values @ rng.normal(size=len(numeric)) + rng.normal(size=len(cell))
            contrast -= contrast.mean()
            values = values - 2 * np.outer(contrast, contrast @ values) / (contrast @ contrast)
        other.loc[cell.index, numeric] = values
    return other


def everything_in(result, table, path):
    """All that a result gives, as text with its numbers. A refusal counts as an answer."""
    result.save(path)
    loaded = mdss.load(path)
    texts = {"file": path.read_text(), "text": str(result), "report": result.to_html()}
    texts["report"] = re.sub(r"(?s)<svg.*?</svg>|data:image[^\"]*", "", texts["report"])
    questions = {
        "effect": lambda: result.effect("age", "pain"),
        "effect in one domain": lambda: result.effect("dose", "pain", "0"),
        "effect on cost": lambda: result.effect("dose", "cost"),
        "saved effect": lambda: loaded.effect("age", "pain"),
        "attribute": lambda: result.attribute("pain", "1", "2"),
        "suspects": lambda: result.suspects("1"),
        "intervene": lambda: result.intervene(
            {"dose": 9, "ill": True} if "ill" in table else {"dose": 9}, rows=9
        ),
        "counterfactuals": lambda: result.intervene({"age": 1}, rows=table[:9]),
    }
    for name, ask in questions.items():
        try:
            answer = ask()
        except mdss.InputError as refusal:
            answer = refusal
        is_table = isinstance(answer, pd.DataFrame)
        texts[name] = f"{answer.to_csv()} {answer.attrs}" if is_table else repr(answer)
    return texts


NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?")
GRAPH = [
    ("age", "dose"),
    ("ward", "dose"),
    ("dose", "pain"),
    ("sex", "pain"),
    ("dose", "ill"),
    ("ill", "cost"),
]


@pytest.mark.parametrize(
    ("rows", "left_out", "options"),
    [
        (900, [], {}),
        (900, ["sex", "ward", "ill"], {"direction": "covariance"}),
        (900, [], {"knowledge": mdss.Knowledge(roots=["age", "ward"]), "reference": "2"}),
        (50_000, [], {"graph": GRAPH}),
        (50_000, [], {}),
    ],
)
def test_no_answer_depends_on_the_pseudo_data_or_on_more_than_the_summary(
    rows, left_out, options, monkeypatch, tmp_path
):
    table = wards(rows, seed=len(options)).drop(columns=left_out)
    other = with_the_same_summary(table, 0)
    assert abs(other["pain"] - table["pain"]).mean() > 0.5
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # no pixels are compared
    found = []
    for seed, each in enumerate([table, other]):
        monkeypatch.setattr(entrance, "pseudo_data", partial(pseudo_data, seed=seed))
        run = mdss.fit if "graph" in options else mdss.discover
        found.append(everything_in(run(mdss.summarise(each, "site"), **options), table, tmp_path / "result"))
    for name, first in found[0].items():
        second = found[1][name]
        assert NUMBER.sub("#", first) == NUMBER.sub("#", second), name
        numbers = [np.array(NUMBER.findall(text), float) for text in (first, second)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-5, abs=1e-5), name


def illness(rows, seed, change=0.0):
    """A skewed dose shifts in every domain, and acts through one logit. `change` adds to it in the last."""
    rng, site = np.random.default_rng(seed), np.arange(rows) % 4
    dose = rng.gamma(3 + site, 0.5)
    ill = rng.random(rows) < expit(dose - 2.5 + change * (site == 3))
    return mdss.summarise(pd.DataFrame({"dose": dose, "ill": ill}), site)


@pytest.mark.parametrize("rows", [2_000, 400_000])
def test_a_discrete_child_of_a_number_changes_only_if_its_logit_does(rows):
    assert mdss.fit(illness(rows, 0), graph=[("dose", "ill")]).changing == ["dose"]
    changed = mdss.fit(illness(rows, 0, change=1.2), graph=[("dose", "ill")])
    assert changed.changing == ["dose", "ill"]
    assert changed.shifts.query("variable == 'ill'")["domain"].tolist() == ["3"]


def test_a_rare_outcome_keeps_its_numeric_cause():
    rng = np.random.default_rng(0)
    dose = rng.normal(size=40_000)
    table = pd.DataFrame({"dose": dose, "ill": rng.random(40_000) < expit(0.45 * dose - 5)})
    assert joined(mdss.discover(mdss.summarise(table))) == {"doseill"}


def test_a_rare_treatment_is_not_joined_to_the_other_cause_of_its_outcome():
    rng = np.random.default_rng(1)
    treated, (age, noise) = rng.random(20_000) < 0.005, rng.normal(size=(2, 20_000))
    table = pd.DataFrame({"treated": treated, "age": age, "y": age + treated + noise})
    assert joined(mdss.discover(mdss.summarise(table, np.arange(20_000) % 2))) <= {"agey", "treatedy"}


def test_the_interval_of_an_odds_ratio_counts_all_rows():
    rng = np.random.default_rng(0)
    treated = rng.random(200_000) < 0.3
    table = pd.DataFrame({"treated": treated, "ill": rng.random(200_000) < 0.3 + 0.05 * treated})
    [weight] = mdss.fit(mdss.summarise(table), graph=[("treated", "ill")]).weights.itertuples()
    woolf = np.sqrt((1 / table.value_counts()).sum())
    assert weight.upper - weight.lower == pytest.approx(2 * 1.96 * woolf, rel=0.02)


def test_summarising_a_time_series_warns():
    walks = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=0))
    with pytest.warns(mdss.DataWarning, match="Neighbouring rows are alike"):
        mdss.summarise(walks)


def test_a_change_of_noise_must_pass_the_test_that_rows_get():
    site = np.arange(100) // 25
    table = pd.DataFrame(np.random.default_rng(0).laplace(size=(100, 8))).add_prefix("x")
    table["x0"] *= np.where(site == 3, 5, 1)
    assert mdss.fit(table, site, graph=[], model="linear").changing == ["x0"]
    assert mdss.fit(mdss.summarise(table, site), graph=[]).changing == ["x0"]


def test_rows_are_not_simulated_from_a_mechanism_that_moments_do_not_fix():
    result = mdss.fit(mdss.summarise(wards(900, 0), "site"), graph=GRAPH)
    with pytest.raises(
        mdss.InputError, match="act on the categorical column 'ill', which summaries do not determine"
    ):
        result.intervene({"sex": True})
    assert result.intervene({"sex": True, "ill": False})["cost"].mean() == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize("other_slope", [1, 30])
def test_small_domains_are_pooled_only_if_they_agree(other_slope):
    rng, site = np.random.default_rng(0), np.arange(200) // 10
    x = rng.normal(size=200) * np.where(site % 2, 1, 0.01)
    y = x * np.where(site == 1, other_slope, 1) + rng.normal(size=200)
    table = pd.DataFrame({"x": x, "y": y, "site": site})
    effect = mdss.fit(mdss.summarise(table, "site"), graph=[("x", "y")]).effect("x", "y")
    pooled = smf.ols("y ~ x + C(site)", table).fit().params["x"]
    own = [np.polyfit(rows["x"], rows["y"], 1)[0] for _, rows in table.groupby("site")]
    assert effect.estimate == pytest.approx(pooled if other_slope == 1 else np.mean(own))


def test_a_sample_with_ties_is_not_moved_to_the_moments_of_all_rows(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(partitions, "LEAST_CELLS", 1)
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 2_000)
    x, y = np.random.default_rng(0).normal(size=(2, 10_000)).cumsum(axis=0)
    frame = dd.from_pandas(pd.DataFrame({"x": x, "y": y.clip(0)}), npartitions=2)
    notes = " ".join(mdss.discover(frame, model="linear").notes)
    assert "The result rests on the sample alone" in notes
    assert "Column 'y'" in notes
