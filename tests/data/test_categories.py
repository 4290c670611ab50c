"""Binary, ordinal and nominal columns."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import SEARCHES, edges, joined, settled

import mdss_plugin as mdss

SITE = np.arange(900) % 5
TRUTH = {("wet", "y"), ("soil", "y"), ("y", "grade")}


def field(seed=0):
    """wet -> y <- soil and y -> grade, where only the share of wet plots differs between sites."""
    rng = np.random.default_rng(seed)
    wet, soil = rng.random(900) < 0.2 + 0.15 * SITE, rng.choice(3, 900, p=[0.4, 0.35, 0.25])
    y = 1.5 * wet + np.array([0, 2, -1.5])[soil] + rng.normal(size=900)
    return pd.DataFrame(
        {
            "wet": np.where(wet, "yes", "no"),
            "soil": np.array(["clay", "loam", "sand"])[soil],
            "y": y,
            "grade": pd.cut(y + rng.logistic(size=900), [-99, -1, 1, 3, 99], labels=list("dcba")),
        }
    )


@pytest.mark.parametrize("search", SEARCHES)
def test_each_kind_is_one_node_as_cause_and_as_effect(search):
    result = mdss.discover(field(), SITE, search=search)
    assert (edges(result), result.changing) == (TRUTH, ["wet"])
    assert settled(result) >= {("wet", "y"), ("soil", "y")}
    assert result.columns["kind"].tolist() == ["binary", "nominal", "numeric", "ordinal"]
    assert "binary: wet\nordinal: grade\nnominal: soil" in str(result)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "linear"},
        {"model": "additive"},
        {"model": "kernel"},
        {"direction": "none"},
        {"bootstrap": 2},
    ],
)
def test_the_other_options_work_with_them(options):
    assert joined(mdss.discover(field(), SITE, **options)) == {"wety", "soily", "gradey"}


@pytest.mark.parametrize("direction", ["covariance", "hsic"])
def test_the_papers_equations_refuse_a_nominal_column_and_name_a_way_out(direction):
    with pytest.raises(mdss.InputError, match=r"'soil' is nominal.*'likelihood'"):
        mdss.discover(field(), SITE, direction=direction)


def test_the_shares_are_estimated_by_domain_and_drawn():
    result = mdss.discover(field(), SITE)
    shares = result.estimates.query("parameter == 'share of yes'")
    assert shares["estimate"].to_numpy() == pytest.approx(
        (field()["wet"] == "yes").groupby(SITE).mean(), abs=0.02
    )
    assert (
        (shares["lower"] < 0.2 + 0.15 * np.arange(5) + 0.03) & (shares["upper"] > shares["estimate"])
    ).all()
    assert len(result.plot_changes().axes) == 1


@pytest.mark.usefixtures("forked_worker")
def test_compare_takes_them():
    table = mdss.compare(
        field(), SITE, pd.DataFrame(TRUTH, columns=["cause", "effect"]), methods=["mdss", "pc"]
    )
    assert (table["SHD"][0], set(table["status"])) == (0, {"ok"})


@pytest.mark.parametrize("codes", list(permutations([1, 2, 7]))[::2])
def test_neither_the_names_nor_the_order_of_nominal_levels_matter(codes):
    data = field()
    recoded = data["soil"].map(dict(zip(["clay", "loam", "sand"], codes, strict=True)))
    expected = mdss.discover(data, SITE).edges
    pd.testing.assert_frame_equal(
        mdss.discover(data.assign(soil=recoded.astype("category")), SITE).edges, expected
    )
    declared = mdss.discover(data.assign(soil=recoded), SITE, kinds={"soil": "nominal"})
    pd.testing.assert_frame_equal(declared.edges, expected)


def test_a_few_whole_numbers_stay_numbers_with_a_hint():
    data = field()
    result = mdss.discover(data.assign(grade=data["grade"].cat.codes), SITE)
    assert result.columns["kind"][3] == "numeric"
    assert "a few whole values: grade. If these columns are categories, say so with kinds=" in " ".join(
        str(result).split()
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_fixed_logistic_law_does_not_change(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=900) + np.linspace(-2.5, 2.5, 5)[SITE]
    result = mdss.discover(pd.DataFrame({"x": x, "ill": rng.random(900) < expit(1.5 * x)}), SITE)
    assert (settled(result), result.changing) == ({("x", "ill")}, ["x"])


def test_a_randomised_category_is_cut():
    data = field()
    data.loc[SITE == 2, "grade"] = np.random.default_rng(1).choice(list("abcd"), 180)
    result = mdss.discover(data, SITE)
    assert result.shifts.query("variable == 'grade'")[["domain", "kind"]].to_numpy().tolist() == [
        ["2", "cut"]
    ]
    assert not result.graph_in(2)[:, 3].any()


def test_rare_levels_separation_and_a_level_that_a_site_lacks():
    data = field().assign(high=lambda data: data["y"] > 1)
    data.loc[7, "soil"] = "peat"
    data.loc[(SITE == 1) & (data["soil"] == "sand"), "soil"] = "clay"
    result = mdss.discover(data, SITE)
    assert "highy" in joined(result)
    assert np.isfinite(result.edges[["strength", "direction_probability"]]).all(axis=None)
    assert np.isfinite(result.changes["evidence"]).all()


@pytest.mark.parametrize("effect", [4, 8, 20])
def test_a_rare_cause_with_a_large_effect_keeps_its_rows_and_its_edge(effect):
    rare, noise = np.arange(2000) % 101 == 0, np.random.default_rng(0).normal(size=2000)
    result = mdss.discover(pd.DataFrame({"x": rare * 1, "y": effect * rare + noise}), np.arange(2000) % 4)
    assert (joined(result), sum(result.domains.values())) == ({"xy"}, 2000)
    assert ("y", "x") not in settled(result)


@pytest.mark.parametrize(
    ("column", "kinds", "message"),
    [
        ([f"P{row}" for row in range(900)], {}, r"'new' \(first: 'P0'\)"),
        (
            [f"L{row % 201}" for row in range(900)],
            {},
            "201 levels in column 'new': the limit is 200",
        ),
        (["Male", "male", "female"] * 300, {}, "differ only in letter case"),
        (["low", "mid", "high"] * 300, {"new": "ordinal"}, "'new' is declared ordinal, but .* no order"),
        (["low", "mid", "high"] * 300, {"new": "binary"}, "'new' is not binary"),
        (["yes", "no", "?"] * 300, {}, r"first: '\?'.*--na-values"),
        (0, {"old": "binary"}, "kinds names 'old'"),
        (0, {"new": "text"}, "kind of column 'new' must be one of"),
    ],
    ids=range(8),
)
def test_what_is_no_category_is_named(column, kinds, message):
    with pytest.raises(mdss.InputError, match=message):
        mdss.discover(field().assign(new=column), SITE, kinds=kinds)


def test_one_hot_columns_get_the_advice_to_merge_them():
    with pytest.warns(mdss.DataWarning, match=r"'sand of clay and loam'.* merge them"):
        mdss.discover(field()[["y"]].join(pd.get_dummies(field()["soil"])), SITE)


def products(levels, rows, seed=0):
    """p -> y, with an idle q of as many levels and an idle binary b. Returns the levels' effects too."""
    rng = np.random.default_rng(seed)
    p, q = rng.integers(levels, size=(2, rows))
    effects = rng.normal(size=levels)
    columns = {"p": pd.Categorical(p), "q": q.astype(str), "b": rng.random(rows) < 0.5}
    table = pd.DataFrame(columns).assign(y=effects[p] + rng.normal(size=rows))
    return table.assign(q="q" + table["q"]), np.arange(rows) % 4, effects


@pytest.mark.parametrize(("levels", "rows"), [(21, 600), (40, 1000), (200, 3000)])
def test_a_cause_with_many_levels(levels, rows):
    result = mdss.discover(*products(levels, rows)[:2])
    assert (joined(result), result.changing) == ({"py"}, [])
    assert result.columns["kind"][0] == "nominal"


def test_the_effects_of_many_levels_are_shrunk_and_their_intervals_hold():
    table, sites, effects = products(150, 600)
    table["y"] -= 0.5 * effects[table["p"].astype(int)]
    weights = mdss.fit(table[["p", "y"]], sites, graph=[("p", "y")]).weights
    level, first = weights["unit"].str.extract(r"for (\d+) against (\d+)").astype(int).to_numpy().T
    means, truth = table.groupby(table["p"].astype(int))["y"].mean(), (effects[level] - effects[first]) / 2
    assert (weights["weight"] - truth).std() < 0.8 * (means[level].to_numpy() - truth).std()
    assert ((weights["lower"] < truth) & (truth < weights["upper"])).mean() > 0.85


def test_two_columns_of_ten_levels_that_depend_on_each_other():
    rng = np.random.default_rng(0)
    a = rng.integers(10, size=1000)
    b = np.where(rng.random(1000) < 0.2, a, rng.integers(10, size=1000))
    assert joined(
        mdss.discover(pd.DataFrame({"a": a, "b": b}).astype("category"), a * 0 + np.arange(1000) % 2)
    ) == {"ab"}
