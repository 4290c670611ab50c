import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support import ROOT, given_graph, orientations, random_dag

import mdss_plugin as mdss

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
NAMES = list("abcde")


def linear(dag, seed, rows=600, signs=(-1, 1)):
    rng = np.random.default_rng(seed)
    weights = dag * rng.choice(signs, dag.shape) * rng.uniform(0.5, 1, dag.shape)
    values = rng.normal(size=(rows, len(dag))) @ np.linalg.inv(np.eye(len(dag)) - weights)
    return pd.DataFrame(values, columns=NAMES[: len(dag)]).assign(site=np.arange(rows) % 3)


def by_matrix_inverse(table, dag):
    names, weights = NAMES[: len(dag)], np.zeros(dag.shape)
    values = (table[names] - table.groupby("site")[names].transform("mean")).to_numpy()
    for child, parents in enumerate(dag.T):
        weights[parents, child] = np.linalg.lstsq(values[:, parents], values[:, child], rcond=None)[0]
    return np.linalg.inv(np.eye(len(dag)) - weights)


def named(dag):
    return [(NAMES[i], NAMES[j]) for i, j in np.argwhere(dag)]


def colliders(dag):
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))
    return np.argwhere(dag[:, None] & dag[None] & apart[..., None]).tolist()


@settings(max_examples=4)
@given(st.integers(0, 999))
def test_it_is_the_sum_over_paths(seed):
    dag = random_dag(5, 0.6, seed)
    table = linear(dag, seed)
    result, expected = given_graph(table, "site", named(dag), penalty=3), by_matrix_inverse(table, dag)
    for i, j in np.argwhere(~np.eye(5, dtype=bool)):
        effect = result.effect(NAMES[i], NAMES[j])
        assert effect.estimate == pytest.approx(expected[i, j], abs=effect.upper - effect.lower)


def test_the_interval_of_a_complete_graph_is_that_of_one_regression():
    dag = np.triu(np.ones((4, 4), bool), 1)
    table = linear(dag, 0, rows=3000)
    effect = given_graph(table, "site", named(dag)).effect("b", "d")
    reference = smf.ols("d ~ a + b + C(site)", table).fit().conf_int().loc["b"]
    assert [effect.lower, effect.upper] == pytest.approx(reference.tolist(), abs=0.003)


@pytest.mark.parametrize("edges", ["ab bc cd", "ab ac bc cd", "ab ac ad", "ab ac bc bd cd"])
def test_open_edges_give_the_range_over_equivalent_graphs(edges):
    dag = np.zeros((4, 4), bool)
    for tail, head in edges.split():
        dag[NAMES.index(tail), NAMES.index(head)] = True
    table = linear(dag, 1, rows=3000, signs=[1])  # so that no paths cancel
    result = mdss.discover(table, "site", model="linear")
    assert not result.edges["settled"].any()
    totals = np.array([by_matrix_inverse(table, g) for g in orientations(dag) if not colliders(g)])
    for i, j in np.argwhere(~np.eye(4, dtype=bool)):
        effect = result.effect(NAMES[i], NAMES[j])
        assert effect.range == pytest.approx((totals[:, i, j].min(), totals[:, i, j].max()), abs=0.04)
        assert effect.lower <= effect.range[0] <= effect.estimate <= effect.range[1] <= effect.upper
        assert str(effect).count("depends on open edges") == 1


@pytest.fixture(scope="module")
def confounded():
    """The site raises x and lowers y, so the pooled slope is negative though the effect is +0.5."""
    site, (x, noise) = np.arange(1200) % 6, np.random.default_rng(0).normal(size=(2, 1200))
    table = pd.DataFrame({"x": x + site, "y": (x + site) / 2 - site + noise, "site": site})
    return table, given_graph(table, "site", [("x", "y")])


def test_it_adjusts_for_the_domain_and_survives_saving(confounded, tmp_path):
    table, result = confounded
    assert table["x"].corr(table["y"]) < 0
    assert 0.4 < (effect := result.effect("x", "y")).lower < 0.5 < effect.upper < 0.6
    result.save(tmp_path / "result.json")
    assert mdss.load(tmp_path / "result.json", data=table).effect("x", "y") == effect


def test_the_exported_domain_is_in_the_adjustment_set(confounded):
    result = confounded[1]
    assert set(result.to_networkx(domain="site").edges) == {("x", "y"), ("site", "x"), ("site", "y")}
    assert '"site" -> "y"' in result.to_dot(domain="site")
    assert 'source="site" target="y"' in result.to_graphml(domain="site")
    with pytest.raises(mdss.InputError, match="a new name"):
        result.to_networkx(domain="x")


def test_a_binary_mediator_passes_on_the_change_in_its_share():
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=(2, 4000))
    b = rng.random(4000) < expit(a)
    table = pd.DataFrame({"a": a, "b": b, "c": 3 * b + noise, "site": np.arange(4000) % 2})
    effect = given_graph(table, "site", [("a", "b"), ("b", "c")]).effect("a", "c")
    assert effect.lower < 3 * np.mean(expit(a) * expit(-a)) < effect.upper < effect.lower + 0.12


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("x", "nope"), "names 'nope'"),
        (("x", "y", "mars"), "names 'mars'"),
        (("x", "x"), "two different columns"),
        (("kind", "y"), "without an order.*values="),
        (("y", "kind"), "without an order.*Merge"),
        (("size", "y"), "does not vary within any domain"),
    ],
)
def test_what_cannot_be_had_says_why(confounded, arguments, reason):
    table = confounded[0][:300].assign(kind=np.resize(list("pqrpq"), 300), size=lambda t: t["site"] ** 2)
    with pytest.raises(mdss.InputError, match=reason):
        mdss.discover(table, "site", kinds={"size": "numeric"}).effect(*arguments)


def test_a_domain_whose_rows_do_not_determine_its_weight():
    site, (x, noise) = (
        np.repeat(np.arange(5), [200] * 4 + [1]),
        np.random.default_rng(0).normal(size=(2, 801)),
    )
    result = given_graph(
        pd.DataFrame({"x": x, "y": (1 + site) * x + noise, "site": site}), "site", [("x", "y")]
    )
    assert result.effect("x", "y").estimate == pytest.approx(2.5, abs=0.1)
    with pytest.raises(mdss.InputError, match="rows of domain '4' do not determine"):
        result.effect("x", "y", 4)


@pytest.mark.parametrize(
    ("method", "arguments"), [("effect", "ac"), ("plot_mechanism", "c"), ("plot_shifts", "")]
)
def test_a_file_of_version_1_says_what_it_lacks(method, arguments):
    result = mdss.load(ROOT / "tests" / "saved" / "version_1.json")
    with pytest.raises(mdss.InputError, match="earlier release"):
        getattr(result, method)(*arguments)
    assert "An earlier release saved" in result.to_html()
