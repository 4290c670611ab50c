import json
import os
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, ROOT, collider, edges, wards

import mdss_plugin as mdss


def assert_round_trip(result, path):
    result.save(path)
    loaded = mdss.load(path)
    for name, value in vars(result).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded, name), value, check_exact=True)
        elif name not in ("fitted_model", "rows", "source"):
            np.testing.assert_equal(getattr(loaded, name), value)
    assert str(loaded) == str(result)
    loaded.save(again := path.with_name("again.json"))
    assert again.read_text() == path.read_text()


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_everything_survives_saving(tmp_path):
    data, domains = collider()
    data = data.assign(NaN=1, inf=domains).rename(columns={"a": "Δ\n1"})
    known = mdss.Knowledge(forbidden=[("c", "b")], tiers=[["b"], ["c"]])
    result = mdss.discover(data, domains, bootstrap=2, knowledge=known, seed=np.int64(3))
    assert_round_trip(result, tmp_path / "result.json")
    document = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert (document["format_version"], document["options"]["seed"]) == (4, 3)
    assert document["versions"]["mdss-plugin"] == mdss.__version__


def test_the_saved_model_does_not_grow_with_the_rows(tmp_path):
    for rows in 100, 3000:
        mdss.discover(*collider(rows)).save(tmp_path / f"{rows}.json")
    assert (tmp_path / "3000.json").stat().st_size < 1.1 * (tmp_path / "100.json").stat().st_size


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_a_loaded_model_of_mixed_columns_gives_the_same_effects(tmp_path):
    problem = mdss.simulate.sample(dag=np.eye(4, k=1), domains=3, rows=200, change="mixed", nonlinear=True)
    table = problem.data.assign(
        X2=problem.data["X2"] > problem.data["X2"].median(), X4=np.exp(problem.data["X4"])
    )
    result = mdss.fit(table, problem.domains, graph=problem.dag, kinds={"X4": "log"})
    assert_round_trip(result, tmp_path / "result.json")
    for question in ("X1", "X4"), ("X1", "X2", 1), ("X3", "X4", 2):
        loaded = mdss.load(tmp_path / "result.json", table, problem.domains)
        assert loaded.effect(*question) == result.effect(*question)
        assert replace(loaded, rows=None).effect(*question) == replace(result, rows=None).effect(*question)


def test_an_empty_result_survives_saving(tmp_path):
    result = mdss.discover(np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2, bootstrap=1)
    assert result.edges.empty
    assert_round_trip(result, tmp_path / "result.json")


def test_a_file_of_format_version_1_opens_whole():
    result = mdss.load(ROOT / "tests" / "saved" / "version_1.json")
    assert (result.names, edges(result), result.changing) == (["a", "b", "c"], COLLIDER, ["a"])
    assert result.pdag.tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]
    assert result.changes.loc["a", ["mean", "noise", "frequency"]].tolist() == [True, False, 1]
    assert result.estimates["estimate"].tolist() == pytest.approx([-2, -1, 0, 1, 2], abs=0.3)
    assert (len(result.bootstrap), result.dropped_rows, len(result.notes)) == (6, 1, 1)
    assert result.options["knowledge"]["forbidden"] == [["c", "a"]]
    assert [len(table) for table in (result.shifts, result.absent_edges, result.columns)] == [0, 0, 0]
    assert "data:image/png" in result._repr_html_()


def test_a_file_of_format_version_2_opens_whole_and_asks_for_its_rows(tmp_path):
    result = mdss.load(ROOT / "tests" / "saved" / "version_2.json")
    assert (result.changing, len(result.weights), result.model_fits) == (["a", "c"], 4, None)
    result.save(tmp_path / "again.json")
    assert len(mdss.load(tmp_path / "again.json").equations) == len(result.equations) > 0
    assert result.plot_mechanism("c").axes
    with pytest.raises(mdss.InputError, match="pass that table as data="):
        result.effect("a", "c")
    # The format holds too little to tell its rows from others with the same names and counts.
    a, x, y, noise = np.random.default_rng(0).normal(size=(4, 600))
    rows = pd.DataFrame({"a": a, "b": x > 0, "c": a + noise, "x": x, "y": y, "site": np.arange(600) % 3})
    assert mdss.load(tmp_path / "again.json", rows).effect("a", "c").estimate == pytest.approx(1, abs=0.15)
    with pytest.raises(mdss.InputError, match="not the rows"):
        mdss.load(tmp_path / "again.json", rows[1:])


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_a_file_of_format_version_3_opens_whole():
    result = mdss.load(ROOT / "tests" / "saved" / "version_3.json")
    assert (result.changing, len(result.edges), result.model_fits) == (["age", "pressure"], 3, False)
    assert result.effect("drug", "pressure").estimate == pytest.approx(-7.3, abs=0.05)
    assert result.attribute("visits", 2, 0)["contribution"][0] == pytest.approx(0.53, abs=0.03)
    assert result.intervene({"drug": True})["pressure"].mean() == pytest.approx(20.9, abs=0.2)
    assert result.plot_mechanism("pressure").axes


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_a_file_of_format_version_4_opens_whole_and_knows_its_rows():
    path = ROOT / "tests" / "saved" / "version_4.json"
    result = mdss.load(path)
    assert (result.changing, len(result.edges)) == (["age", "pressure"], 3)
    assert result.effect("drug", "pressure").estimate == pytest.approx(-7.2, abs=0.2)
    assert result.suspects(2)["variable"][:2].tolist() == ["age", "pressure"]
    assert result.intervene({"drug": True})["pressure"].mean() == pytest.approx(20.9, abs=0.3)
    assert result.plot_mechanism("pressure").axes
    by_site = mdss.load(path, wards()).effect("drug", "pressure").by()
    assert by_site["estimate"].tolist() == pytest.approx([-4, -7, -10], abs=0.6)
    with pytest.raises(mdss.InputError, match="not the rows"):
        mdss.load(path, wards().assign(age=lambda table: table["age"] + 1))


@pytest.mark.parametrize("method", ["save", "to_dot", "to_graphml", "to_html"])
def test_a_failed_write_leaves_the_old_file_whole(toy_result, tmp_path, monkeypatch, method):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "old"
    path.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space left.*old"):
        getattr(toy_result, method)(path)
    assert path.read_text() == "earlier"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:100], "not valid JSON"),
        (lambda text: "[]", "format mark"),
        (lambda text: text.replace('"format_version": 4', '"format_version": 5'), "version 5.*Upgrade"),
        (lambda text: text.replace('"pdag"', '"other"'), "damaged.*pdag"),
        (lambda text: re.sub('"edges": .*', '"edges": null,', text), "damaged"),
        (lambda text: text.replace('"V1"', '"renamed"', 1), "damaged"),
        (lambda text: re.sub('"fitted_model": .*', '"fitted_model": null', text), "damaged"),
        (lambda text: re.sub('"weights": {"cause.*', '"weights": null,', text), "damaged"),
        (lambda text: text.replace('"quantiles": [', '"quantiles": ["one", '), "damaged"),
        (lambda text: text.replace('"weight_lower"', '"other"'), "damaged"),
        (lambda text: re.sub('"options": .*', '"options": {},', text), "damaged"),
    ],
)
def test_a_file_that_cannot_be_loaded(toy_result, tmp_path, damage, message):
    path = tmp_path / "result.json"
    toy_result.save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(mdss.InputError, match=message):
        mdss.load(path)


@pytest.mark.parametrize("version", [3, 4])
def test_a_result_of_summaries_is_known_as_one(tmp_path, version):
    """Format 3 says so only in a note, and format 4 whatever its notes."""
    summary = mdss.summarise(wards(), "site")
    path = tmp_path / "result.json"
    mdss.fit(summary, graph=[("age", "drug"), ("drug", "pressure")]).save(path)
    document = json.loads(path.read_text()) | {"format_version": version}
    document |= {"source": {}} if version == 3 else {"notes": []}
    path.write_text(json.dumps(document))
    mdss.load(path).save(path)
    with pytest.raises(mdss.InputError, match="summaries do not determine"):
        mdss.load(path).effect("age", "drug")
    assert mdss.load(path, summary).summary.domains == summary.domains


@pytest.mark.filterwarnings("ignore:Set aside")
@pytest.mark.parametrize("lost", [{"notes": []}, {"source": {}}])
def test_outliers_that_were_set_aside_are_known_whatever_the_notes(tmp_path, lost):
    """Older files say so only in a note."""
    data, domains = collider()
    data.loc[0, "b"] = 1e4
    path = tmp_path / "result.json"
    result = mdss.fit(data, domains, graph=[("a", "b")])
    result.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | lost))
    with pytest.raises(mdss.InputError, match="they hold outliers"):
        mdss.load(path).attribute("b", *list(result.domains)[:2])
