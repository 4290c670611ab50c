"""Counts and moments in place of rows."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, edges, joined, settled

import mdss_plugin as mdss
from mdss_plugin.cli.main import main
from mdss_plugin.summaries import partitions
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


def test_the_skeleton_and_the_changes_are_nearly_always_those_of_the_rows():
    alike = 0
    for problem in (mdss.simulate.sample(change="mixed", seed=seed) for seed in range(10)):
        rows = mdss.discover(problem.data, problem.domains, model="linear")
        moments = mdss.discover(mdss.summarise(problem.data, problem.domains))
        alike += (joined(rows), rows.changing) == (joined(moments), moments.changing)
    assert alike >= 9


@given(st.integers(0, 999), st.integers(300, 900), st.sampled_from([1, 500]))
def test_parts_merge_exactly_and_stand_ins_have_their_moments(seed, cut, copies):
    table = clinics(seed=seed).assign(site="one", age=lambda table: table["age"] + 1e6 + np.arange(1200))
    parts = [mdss.summarise(part, "site") for part in (table[:cut], table[cut:])]
    summary = merged(parts)
    [each] = summary.moments.values()
    each.cells.update({cell: rows * (copies - 1) for cell, rows in each.cells.items()})
    for array in each.scatter, *each.offsets.values():
        array *= copies
    made = stand_ins(summary, 0)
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


def test_a_large_dask_frame_is_summarised_and_a_small_one_pulled(tmp_path, monkeypatch):
    table = clinics(6000).assign(age=lambda table: table["age"].mask(table.index % 100 == 0))
    frame = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=20)
    pd.testing.assert_frame_equal(mdss.discover(frame, "site").edges, mdss.discover(table, "site").edges)
    monkeypatch.setattr(partitions, "LEAST_CELLS", 1000)
    frame.to_parquet(tmp_path / "parts")
    assert main(["discover", str(tmp_path / "parts"), "--domain", "site", "--out", str(tmp_path)]) == 0
    for result in mdss.discover(frame, "site"), mdss.load(tmp_path / "result.json"):
        assert (settled(result), result.dropped_rows, result.model_fits) == (TRUTH, 60, True)
        assert "summarised by partition" in result.notes[0]
    assert "summarised" not in str(mdss.discover(frame, "site", model="additive"))
