"""One table gives one answer, however it arrives."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import edges

import mdss_plugin as mdss
from mdss_plugin.cli.arguments import parse
from mdss_plugin.cli.loading import load_source
from mdss_plugin.cli.main import main
from mdss_plugin.options import Options
from mdss_plugin.summaries import partitions

pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")

LEVELS = {
    "words": ["clay", "loam ", "sand"],
    "bands": ["0", "1-2", "3+"],
    "codes": [10_000_001, 10_000_001, 10_000_002],
    "flags": [False, True, True],
    "wholes": [1, 2, 4],
    "grades": ["low", "mid", "high"],
}


@pytest.fixture(autouse=True)
def _every_frame_is_large(monkeypatch, tmp_path):
    monkeypatch.setattr(partitions, "LEAST_CELLS", 1)
    monkeypatch.chdir(tmp_path)


def mixed_table(seed):
    """x causes two columns of random kinds. Every column has gaps, the labels too."""
    rng, site = np.random.default_rng(seed), np.arange(360) // 120
    x = rng.normal(size=360) + site / 2
    table = pd.DataFrame({"site": np.take([[7, 8, 9], ["01", "1", " b"]][seed % 2], site), "x": x.round(6)})
    for name in np.roll(list(LEVELS), 2 * seed)[:2].tolist():
        table[name] = np.take(LEVELS[name], np.digitize(x + rng.normal(size=360), [0, 1]))
    if "grades" in table:
        table["grades"] = pd.Categorical(table["grades"], LEVELS["grades"], ordered=True)
    return table.mask(rng.random(table.shape) < 0.01)


def through_the_command(path, flags):
    return load_source(parse(["discover", path, "--domain", "SITE", "--out", ".", *flags]))[:2]


def facts(result):
    return result.columns[["kind", "levels"]].to_numpy().tolist(), result.domains, result.dag.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_every_route_gives_the_same_kinds_levels_domains_and_graph(seed, monkeypatch):
    polars, table = pytest.importorskip("polars"), mixed_table(seed)
    order = ["--order", "grades", *LEVELS["grades"]] if "grades" in table else []
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    table.convert_dtypes().to_parquet("folder", partition_cols=["site"])
    lazy, parts = polars.scan_parquet("t.parquet"), dd.from_pandas(table, npartitions=7)
    routes = {
        "arrow backend": (pd.read_parquet("t.parquet", dtype_backend="pyarrow"), "site"),
        "nullable": (table.convert_dtypes(), "site"),
        "pyarrow": (pq.read_table("t.parquet"), "site"),
        "polars": (lazy.cast({"grades": polars.Enum(LEVELS["grades"])}) if order else lazy, "site"),
        "dask": (parts, "site"),
        "dask, with its labels apart": (parts.drop(columns="site"), parts["site"]),
        "text": through_the_command("t.csv", order),
        "parquet": through_the_command("t.parquet", []),
        "large folder": through_the_command("folder", []),
    }
    if not order:
        routes["array"] = table.drop(columns="site").to_numpy(), table["site"].to_numpy()
    monkeypatch.setattr(partitions, "LEAST_CELLS", np.inf)
    routes["small folder"] = through_the_command("folder", [])
    expected = mdss.discover(table, "site", model="linear")
    assert len(expected.edges) == 2
    assert list(expected.domains) == [["7", "8", "9"], ["01", "1", "b"]][seed % 2]
    for route, given in routes.items():
        assert facts(mdss.discover(*given, model="linear")) == facts(expected), route
    summarised = mdss.discover(mdss.summarise(table, "site"))
    discrete = expected.columns["kind"] != "numeric"
    complete = mdss.discover(table.dropna(), "site", model="linear")  # whose commonest level may be another
    pd.testing.assert_frame_equal(summarised.columns[discrete], complete.columns[discrete])
    assert summarised.domains == pytest.approx(expected.domains, abs=2)  # it hides a rare combination
    assert (summarised.dag | summarised.dag.T).tolist() == (expected.dag | expected.dag.T).tolist()


def test_a_table_without_labels_is_one_domain():
    table = mixed_table(0).drop(columns="site").dropna()
    with pytest.warns(mdss.DataWarning, match="one domain"):
        result = mdss.discover(table, model="linear")
    assert result.domains == mdss.summarise(table).domains == {"all": len(table)}
    assert facts(mdss.discover(dd.from_pandas(table, npartitions=3), model="linear")) == facts(result)


@pytest.mark.parametrize("least_cells", [1, np.inf])
def test_a_folder_whose_files_differ_is_read_as_one_file(least_cells, monkeypatch, tmp_path):
    monkeypatch.setattr(partitions, "LEAST_CELLS", least_cells)
    x, y, z = np.random.default_rng(0).normal(size=(3, 300)).cumsum(axis=0)
    columns = {
        "site": [1, 2, 3] * 99 + [1, 2, None],
        "x": x,
        "y": y,
        "z": np.where(np.arange(300) < 100, np.nan, z),
    }
    (tmp_path / "parts").mkdir()
    pq.write_table(pa.table(columns)[:100].drop_columns("z"), "parts/0.parquet")
    pq.write_table(pa.table(columns)[100:].rename_columns(["Site", "X", "y", "z"]), "parts/1.parquet", 150)
    result = mdss.discover(*through_the_command("parts", []), model="linear")
    assert facts(result) == facts(mdss.discover(pa.table(columns), "site", model="linear"))
    assert (result.domains, result.columns["filled"][2]) == ({"1": 100, "2": 100, "3": 99}, 100)


@pytest.fixture
def _small_sample(monkeypatch):
    monkeypatch.setattr(partitions, "SAMPLE_ROWS", 5_000)


@pytest.mark.usefixtures("_small_sample")
def test_a_sample_keeps_what_is_rare_and_its_intervals_hold():
    rng, row = np.random.default_rng(0), np.arange(100_000)
    x, kind = (
        rng.lognormal(0, 0.8, len(row)),
        np.where(row % 2_500 == 7, "c", np.where(row < 50_100, "b", "a")),
    )
    table = pd.DataFrame({"x": x, "ill": rng.random(len(row)) < expit(0.6 * x - 4), "kind": kind})
    table["y"] = 2 * (kind == "c") + rng.normal(size=len(row))
    table["refund"] = rng.uniform(10, 500, len(row)) * (row % 10_000 == 1)
    table.loc[row % 200 == 100, "y"] = -999
    table["site"] = np.where(row < 60, "small", np.take(["p", "q"], row % 2))
    frame = dd.from_pandas(table, npartitions=6)
    result = mdss.fit(frame, "site", graph=[("x", "ill"), ("kind", "y")])
    assert result.domains == {"small": 60, "p": 49_470, "q": 49_970}
    assert result.columns["levels"].tolist() == ["", "False, True", "b, a, c", "", ""]
    assert (len(result.rows) < 8_000, np.count_nonzero(result.rows.values("refund"))) == (True, 10)
    curved, rare = result.effect("x", "ill", values=(1, 5)), result.effect("kind", "y", values=("a", "c"))
    assert curved.lower < expit(-1) - expit(-3.4) < curved.upper < curved.lower + 0.15
    assert rare.lower < 2 < rare.upper < rare.lower + 0.9
    result.save("result.json")
    assert mdss.load("result.json", data=table).effect("x", "ill", values=(1, 5)) == curved


@pytest.mark.usefixtures("_small_sample")
def test_a_sample_keeps_the_cells_that_rule_out_a_log_a_count_or_a_bound():
    table = pd.DataFrame({"x": np.random.default_rng(0).uniform(0.1, 0.9, 40_000), "n": 1.0})
    odd = [0, -999, -999, 2, 101]
    table.loc[33_330:33_334, "x"] = odd
    table.loc[22_222, "n"] = 0.5
    table.loc[:9_999, "n"] = np.arange(10_000) % 9
    sample, _ = partitions.sampled_rows(dd.from_pandas(table, npartitions=3), [], Options())
    x, n = sample.values.T
    assert x[(x < 0.1) | (x > 0.9)].tolist() == odd
    assert 0.5 in n


@pytest.mark.usefixtures("_small_sample")
def test_lines_through_numbers_rest_on_all_rows(capsys):
    x, y = np.random.default_rng(0).normal(size=(2, 100_000)).cumsum(axis=0)
    site = np.arange(100_000) % 3
    table = pd.DataFrame({"x": x + site, "y": y + site + 0.05 * (site == 2), "site": site})
    dd.from_pandas(table, npartitions=4).to_parquet("parts")
    assert main(["discover", "parts", "--domain=site", "--model=linear", "--root=x", "--out=."]) == 0
    ours = mdss.load("result.json")
    theirs = mdss.discover(table, "site", model="linear", knowledge=mdss.Knowledge(roots=["x"]))
    assert (edges(ours), ours.changing, ours.domains) == (edges(theirs), ["x", "y"], theirs.domains)
    for end in "weight", "lower", "upper":
        assert ours.weights[end].item() == pytest.approx(theirs.weights[end].item(), abs=5e-4)
    capsys.readouterr()
    assert main(["explain", "result.json", "--data", "parts", "--effect", "x", "y"]) == 0
    assert "saved model" not in capsys.readouterr().out


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.parametrize(
    ("cell", "message"), [("oops", "'oops'"), ("inf", "infinity"), (None, "are missing")]
)
def test_one_bad_cell_is_found_outside_the_sample(cell, message):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40_000, 2)), columns=["x", "y"]).astype(
        {"y": str}
    )
    table.loc[33_333, "y"] = cell
    with pytest.raises(mdss.InputError, match=message):
        mdss.discover(dd.from_pandas(table, npartitions=3), missing="raise")
