"""Causes that were not measured."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from statsmodels.multivariate.factor import Factor
from support import edges, joined, position, settled, study_of

import mdss_plugin as mdss
from mdss_plugin.cli.main import main
from mdss_plugin.hidden.factors import Factors
from mdss_plugin.hidden.pairs import PairScore

SITE = np.arange(2000) // 400
LOADINGS = np.array([1, 0.8, 1.2, -0.9, 0.7, 1, 0, 0.9, -1.1, 0.8])


def pair(seed=0):
    """a -> x and b -> y, where x and y share a hidden cause, and x -> z."""
    rng = np.random.default_rng(seed)
    a, b, x, y, z, unseen = rng.normal(size=(6, 2000))
    a, b = a + np.array([0, 1, -1, 2, -2])[SITE], b + np.array([1, -2, 0, 0, 2])[SITE]
    x += 0.8 * a + unseen
    return pd.DataFrame({"a": a, "b": b, "x": x, "y": y + 0.8 * b + unseen, "z": z + x})


def factor(shift=0.0):
    """One factor behind nine of ten variables, with a -> b and c -> d."""
    values = np.random.default_rng(0).normal(size=(11, 2000))
    values = values[:10] + np.outer(LOADINGS, values[10] + shift * (SITE == 2))
    values[[1, 3]] += 0.8 * values[[0, 2]]
    return pd.DataFrame(values.T, columns=list("abcdefghij"))


def pairs(result):
    return list(result.confounded["first"] + result.confounded["second"])


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    mdss.discover(pair(), SITE, hidden=True).save(path := tmp_path_factory.mktemp("hidden") / "result.json")
    return mdss.load(path)


def test_a_pair_is_marked_and_is_no_edge(found):
    assert (pairs(found), len(found.factors), found.changing) == (["xy"], 0, ["a", "b"])
    assert edges(found) == settled(found) == {("a", "x"), ("b", "y"), ("x", "z")}
    assert "x  <->  y" in str(found)
    assert "Hidden common causes" in found.to_html()


def test_without_the_option_a_note_names_it():
    result = mdss.discover(pair(), SITE)
    assert (len(result.confounded), len(result.factors)) == (0, 0)
    assert any("'x with y'" in note and "hidden=True" in note for note in result.notes)
    assert "hidden=True" in mdss.discover(factor(), SITE).notes[0]


def test_the_answers_allow_for_a_pair(found):
    for ends in ("x", "y"), ("y", "x"), ("a", "y"):
        assert -0.2 < found.effect(*ends).lower <= 0 <= found.effect(*ends).upper < 0.7
        assert abs(found.effect(*ends).estimate) < 0.1
    assert "share a hidden cause" in str(found.effect("x", "y"))
    usual, held = (found.intervene(do, 0, rows=20_000) for do in ({}, {"x": 2}))
    assert usual["x"].corr(usual["y"]) == pytest.approx(pair()[SITE == 0].corr().at["x", "y"], abs=0.07)
    assert held["y"].mean() == pytest.approx(usual["y"].mean(), abs=0.1)
    why = found.attribute("y", 1, 0).set_index("variable")["contribution"]
    assert why.to_dict() == pytest.approx({"b": -2.4, **dict.fromkeys("axyz", 0)}, abs=0.2)


def test_the_exports_show_a_pair(found):
    graph = found.to_networkx()
    assert (set(graph["hidden 1"]), graph.nodes["hidden 1"]["observed"]) == ({"x", "y"}, "no")
    assert "x <-> y" in found.to_tetrad()
    assert "x <-> y" in str(found.to_causallearn())
    assert '"hidden 1" -> "y"' in found.to_dot()
    assert "hidden 1" in found.to_graphml()
    assert found.dag.shape == found.pdag.shape == (5, 5)


def test_an_edge_from_a_cause_that_nothing_moves_stays_open():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 2000))
    table = pd.DataFrame({"a": a, "b": b + SITE, "c": a + b + SITE + noise})
    assert settled(mdss.discover(table, SITE)) == {("a", "c"), ("b", "c")}
    result = mdss.discover(table, SITE, hidden=True)
    assert (settled(result), joined(result)) == ({("b", "c")}, {"ac", "bc"})
    assert "not identified" in str(effect := result.effect("a", "c"))
    assert effect.lower <= 0 < 1 < effect.upper
    known = mdss.Knowledge(required=[("a", "c")])
    assert ("a", "c") in settled(mdss.discover(table, SITE, hidden=True, knowledge=known))


def test_experiments_tell_a_cause_from_a_companion():
    x, y, z, unseen, own = np.random.default_rng(0).normal(size=(5, 2000))
    x, y = np.where(SITE == 1, 3 + own / 2, x + unseen), np.where(SITE == 2, 3 + own / 2, y + unseen)
    result = mdss.discover(pd.DataFrame({"x": x, "y": y, "z": y + z}), SITE, hidden=True)
    assert (pairs(result), settled(result)) == (["xy"], {("y", "z")})
    assert set(result.shifts["variable"] + result.shifts["domain"]) == {"x1", "y2"}


def test_a_factor_and_its_shift():
    table = factor(shift=1.5)
    result = mdss.discover(table, SITE, hidden=True)
    assert (joined(result), result.changing) == ({"ab", "cd"}, [])
    assert result.shifts[["domain", "variable"]].to_numpy().tolist() == [["2", "factor 1"]]
    loadings = result.factors.set_index("variable")["loading"] * table.groupby(SITE).std().mean()
    assert loadings[list("efhij")].tolist() == pytest.approx(LOADINGS[[4, 5, 7, 8, 9]], abs=0.1)
    assert np.isnan(loadings["g"])
    first = result.attribute("f", 2, 0).iloc[0]
    assert (first["variable"], first["contribution"]) == ("factor 1", pytest.approx(1.5, abs=0.2))
    assert result.effect("e", "f").estimate == pytest.approx(0, abs=0.06)
    assert "(factor.1)" in result.to_tetrad()
    assert "factor 1" in result.to_html()


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_categories_counts_and_gaps_beside_hidden_causes():
    table, rng = factor(), np.random.default_rng(1)
    table = table.assign(
        e=table["e"] > 0, f=rng.poisson(np.exp(table["f"] / 2)), h=table["h"].mask(rng.random(2000) < 0.2)
    )
    table["i"] = pd.cut(table["i"], [-9, -1, 1, 9], labels=list("xyz")).astype(str)
    result = mdss.discover(table, SITE, hidden=True)
    assert (joined(result), result.factors["factor"].nunique()) == ({"ab", "cd"}, 1)
    assert pairs(mdss.discover(pair().assign(y=pair()["y"] > 0), SITE, hidden=True, bootstrap=2)) == ["xy"]


def test_log_ratios_are_a_way_out_for_shares():
    logs = np.random.default_rng(0).normal(0, 0.7, (6, 2000))
    logs[1] += 0.8 * logs[0]
    shares = pd.DataFrame((np.exp(logs) / np.exp(logs).sum(axis=0)).T, columns=list("abcdef"))
    ratios = np.log(shares.drop(columns="f").div(shares["f"], axis=0))
    assert joined(mdss.discover(ratios, SITE, hidden=True)) == {"ab"}


@pytest.mark.parametrize("options", [{"lags": 1}, {"model": "kernel"}, {"direction": "none"}])
def test_what_cannot_be_combined_is_named(options):
    with pytest.raises(mdss.InputError, match=r"hidden(=True, works only with| cannot be combined)"):
        mdss.discover(pair(), SITE, hidden=True, **options)


def test_the_command_writes_the_tables(tmp_path):
    pair().assign(site=SITE).to_csv(tmp_path / "data.csv", index=False)
    assert (
        main(["discover", str(tmp_path / "data.csv"), "--domain", "site", "--hidden", "--out", str(tmp_path)])
        == 0
    )
    assert pd.read_csv(tmp_path / "confounded.csv")["second"].tolist() == ["y"]


def test_without_a_graph_the_factors_are_those_of_statsmodels():
    values = factor()[list("acefhij")].pipe(lambda table: (table - table.mean()) / table.std(ddof=0))
    covariance = values.corr().to_numpy()
    fit = Factors.start(covariance, 1, 2000).fitted(covariance, np.zeros((7, 7), bool), 1e6)
    assert fit.variances == pytest.approx(Factor(values, 1, method="ml").fit().uniqueness, abs=0.005)
    density = multivariate_normal(cov=fit.loadings @ fit.loadings.T + np.diag(fit.variances)).logpdf(values)
    assert fit.likelihood(covariance) - 7 / 2 * np.log(2 * np.pi * np.e) == pytest.approx(density.mean())


@given(st.integers(0, 999))
def test_the_pair_score_is_that_of_regressions_on_the_rows(seed):
    study = study_of(pair(seed)[list("axy")], SITE, model="linear")
    dataset, (a, x, y) = study.dataset, position(study, *"axy")
    graph, within = np.zeros((3, 3), bool), dataset.within(dataset.values)
    graph[[a, a, x], [x, y, y]] = True
    chosen = PairScore(dataset, dataset.knocked_out, graph & False, study.options, by_means=False).choices(
        graph
    )[y]
    noise = within[x] - np.polyfit(within[a], within[x], 1)[0] * within[a]
    left = within[y] - np.polyfit(noise, within[y], 1)[0] * noise
    assert (chosen.parents, chosen.confounded) == ((), (x,))
    assert chosen.score == pytest.approx(-1000 * np.log(left.var()) + 1000 * np.log(0.99) - 1.5, abs=1e-3)


@pytest.mark.parametrize(("seed", "weight"), [(0, 1), (1, 2)])
def test_a_variable_that_loses_its_companion_is_not_taken_for_an_experiment(seed, weight):
    site = np.arange(1000) // 200
    x, y, _, unseen, own = np.random.default_rng(seed).normal(size=(5, 1000))
    x = np.where(site == 1, 3 + own / 2, x + weight * unseen)
    y = np.where(site == 2, 3 + own / 2, y + weight * unseen)
    result = mdss.discover(pd.DataFrame({"x": x, "y": y}), site, hidden=True)
    assert pairs(result) == ["xy"]
    assert set(result.shifts["variable"] + result.shifts["domain"]) == {"x1", "y2"}


def test_a_pair_is_not_certain_where_two_edges_that_cancel_fit_as_well(found):
    assert 0.5 < found.confounded["probability"][0] < 0.95


def test_a_residual_is_taken_about_its_curve():
    table = pair()
    table["x"] += table["a"] ** 2
    result = mdss.discover(table.drop(columns="z"), SITE, hidden=True)
    assert (pairs(result), joined(result)) == (["xy"], {"ax", "by"})
    assert result.confounded["strength"][0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("departure", [0, 8])
def test_means_that_stay_put_show_a_pair_though_one_domain_departs(departure):
    site = np.arange(2000) // 200
    x, y, unseen = np.random.default_rng(0).normal(size=(3, 2000))
    table = pd.DataFrame({"x": x + unseen + site / 3, "y": y + unseen + departure * (site == 9)})
    study = study_of(table, site, model="linear")
    x, y = position(study, "x", "y")
    graph = np.zeros((2, 2), bool)
    graph[x, y] = True
    score = PairScore(study.dataset, study.dataset.knocked_out, graph & False, study.options, by_means=True)
    assert score.choices(graph)[y].confounded == (x,)


def test_the_first_loadings_are_not_misled_by_strong_edges():
    unmixing = np.eye(10) - np.diag(np.resize([1.5, 0], 9), -1)
    mixing = np.linalg.inv(unmixing)
    covariance = mixing @ (np.outer(LOADINGS, LOADINGS) + np.eye(10)) @ mixing.T
    given_factor = Factors.start(covariance, 1, 2000).partial_covariance(covariance)
    assert np.linalg.inv(given_factor) == pytest.approx(unmixing.T @ unmixing, abs=0.05)


def test_a_factor_does_not_copy_a_variable():
    loadings = np.array([10, 1, 1, 1, 1])
    covariance = np.outer(loadings, loadings) + np.diag([1e-4, 1, 1, 1, 1])
    start = Factors(np.eye(5), loadings[:, None], np.array([1e-4, 1, 1, 1, 1]))
    assert start.fitted(covariance, np.zeros((5, 5), bool), 2000).strengths.max() < 0.999


def test_a_factors_shift_is_told_from_one_variables_own():
    direction = np.array([-1, 0, 1])
    means = np.outer(8 * LOADINGS + 3 * (np.arange(10) == 5), direction)
    factors = Factors(np.eye(10), LOADINGS[:, None], np.ones(10))
    assert factors._domain_means(means, np.full(3, 400))[0] == pytest.approx(8 * direction, abs=0.05)
