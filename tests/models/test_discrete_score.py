"""The score of a discrete child: its cells, its cache, and one case for each of its heuristics."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import family, study_of

import mdss_plugin as mdss
from mdss_plugin.scores.discrete import score as module
from mdss_plugin.scores.discrete.cells import Cells, Levels
from mdss_plugin.scores.discrete.departures import KEPT, SHIFT_SDS
from mdss_plugin.scores.discrete.glm import Glm, optimum
from mdss_plugin.scores.discrete.logit import BinaryLogit
from mdss_plugin.scores.discrete.regressions import GlmDescription
from mdss_plugin.scores.discrete.tables import ProbabilityTable
from mdss_plugin.scores.discrete.weights import varying_weights_gain
from mdss_plugin.scores.fits import fit_family

ROWS = 1200
SITES = np.arange(ROWS) % 6
CHILDREN = ["binary", "ordinal", "nominal", "count"]


def coin(rng, log_odds):
    return rng.random(len(log_odds)) < expit(log_odds)


def study_of_every_kind():
    """Each child follows x, which has few values, and g. Site 0 departs."""
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=ROWS).round(1), rng.integers(3, size=ROWS)
    signal = 0.7 * x + 0.6 * (g == 1) + 1.2 * (SITES == 0)
    columns = {
        "x": x,
        "g": pd.Categorical(g),
        "binary": coin(rng, signal),
        "ordinal": pd.cut(signal + rng.logistic(size=ROWS), [-99, -1, 0.5, 2, 99], labels=list("abcd")),
        "nominal": pd.Categorical((np.outer(signal, [0, 1, -1]) + rng.gumbel(size=(ROWS, 3))).argmax(axis=1)),
        "count": rng.negative_binomial(2, expit(-signal)),
    }
    return study_of(pd.DataFrame(columns), SITES, kinds={"count": "count"})


def one_cell_for_each_row(levels, child, parents):
    rows = np.arange(levels.dataset.rows)
    if child in levels.values:
        counts = np.ones((len(rows), 1))
    else:
        counts = np.eye(len(levels.scores[child]))[levels.codes[child]]
    return Cells(counts, levels.dataset.domain_of_row, rows, None, rows)


@pytest.mark.parametrize("child", CHILDREN)
def test_merging_equal_rows_changes_no_score_and_no_residual(child, monkeypatch):
    def answers():
        study = study_of_every_kind()
        model, members = study.model, family(study, child, "x", "g")
        cells = len(model.discrete.full.descriptions(*members)[0].glm.cells.rows)
        return cells, model.score(*members), fit_family(model, *members), model.noise(*members)

    cells, score, mechanism, noise = answers()
    monkeypatch.setattr(Levels, "cells", one_cell_for_each_row)
    rows, plain_score, plain_mechanism, plain_noise = answers()
    assert cells < rows
    assert score == pytest.approx(plain_score)
    assert mechanism.change.evidence == pytest.approx(plain_mechanism.change.evidence)
    assert noise.values == pytest.approx(plain_noise.values)
    assert noise.variances == pytest.approx(plain_noise.variances)


@pytest.fixture
def expansions(monkeypatch):
    """Every point at which a likelihood is expanded."""
    points, expand = [], Glm.expand

    def recording(glm, shared, own, used):
        dispersion = getattr(glm, "dispersion", None)
        points.append((glm.design.shape, dispersion, shared.tobytes(), own.tobytes(), used.tobytes()))
        return expand(glm, shared, own, used)

    monkeypatch.setattr(Glm, "expand", recording)
    return points


@pytest.mark.parametrize("child", CHILDREN)
def test_the_score_the_mechanism_and_the_residuals_share_their_fits(child, expansions):
    study = study_of_every_kind()
    members = family(study, child, "x", "g")
    study.model.score(*members)
    assert fit_family(study.model, *members).change.shifts
    study.model.changes([members])
    study.model.noise(*members)
    assert len(set(expansions)) == len(expansions)


def test_a_score_does_not_depend_on_what_was_scored_or_forgotten_before(monkeypatch):
    study = study_of_every_kind()
    families = [family(study, child, *parents) for child in CHILDREN for parents in ("", "x", "g", "xg")]
    forwards = study.model.score.many(families)
    monkeypatch.setattr(module, "CACHED_FIT_NUMBERS", 20_000)
    model = study_of_every_kind().model
    assert model.score.many(families[::-1]) == forwards[::-1]
    assert len(model.discrete.full._descriptions) < len(families) / 2


def test_a_hump_in_the_log_odds_is_an_edge():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    study = study_of(pd.DataFrame({"x": x, "y": coin(rng, 1 - x**2)}), SITES)
    mechanism = fit_family(study.model, *family(study, "y", "x"))
    assert mechanism.forms == ("additive",)
    assert mechanism.gains[0] > 50


def test_a_weight_that_differs_between_domains_is_a_change():
    rng = np.random.default_rng(0)
    x = rng.normal(size=ROWS)
    study = study_of(pd.DataFrame({"x": x, "y": coin(rng, (0.8 + 2 * (SITES % 2)) * x)}), SITES)
    change = fit_family(study.model, *family(study, "y", "x")).change
    assert change.evidence > 0
    assert "weights" in change.kinds


def binary_logit(rng, x, log_odds, domains):
    counts = np.eye(2)[coin(rng, log_odds).astype(int)]
    return BinaryLogit(Cells(counts, domains, np.arange(len(x)), None), x[:, None])


def test_one_surprising_row_in_a_small_domain_is_no_change_of_weight():
    rng = np.random.default_rng(0)
    x, domains = np.append(rng.normal(size=1000), [0, 0, 3]), np.arange(1003) // 500
    glm = binary_logit(rng, x, np.append(2.5 * x[:1000], [-99, 99, -99]), domains)
    assert varying_weights_gain(glm, glm.pooled_fit) < 0


@pytest.mark.parametrize("lowest", [0, -2])
def test_a_weight_that_differs_between_sites_does_not_settle_the_reverse_arrow(lowest):
    rng = np.random.default_rng(0)
    sites, x = rng.integers(12, size=3000), rng.normal(size=3000)
    table = pd.DataFrame({"x": x, "y": coin(rng, np.linspace(lowest, 2, 12)[sites] * x)})
    result = mdss.discover(table, sites)
    assert result.edges[["cause", "effect"]].to_numpy().tolist() == [["x", "y"]]
    assert result.changing == ["y"]


def test_two_parents_whose_weights_average_zero_both_gain_and_a_copy_of_one_does_not():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, ROWS))
    y = coin(rng, np.linspace(-2, 2, 6)[SITES] * x + np.where(SITES % 2, 1.5, -1.5) * z)
    study = study_of(pd.DataFrame({"x": x, "z": z, "w": x + noise / 2, "y": y}), SITES)
    assert (study.model.score.gains(*family(study, "y", "x", "z")) > 0).all()
    assert (study.model.score.gains(*family(study, "y", "x", "z", "w")) > 0).sum() == 2


def test_the_rows_of_a_rare_outcome_that_count_are_the_informative_ones():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    study = study_of(pd.DataFrame({"x": x, "y": coin(rng, 0.8 * x - 5.3)}), np.arange(20_000) % 2)
    assert study.model.score.gains(*family(study, "y", "x")) > 0


def test_a_plain_relation_in_a_large_table_is_an_edge():
    """With over 20 levels there is no regression, and BDeu alone overlooks it."""
    rng = np.random.default_rng(0)
    a = rng.integers(22, size=3000)
    b = np.where(rng.random(3000) < 0.2, a, rng.integers(22, size=3000))
    study = study_of(pd.DataFrame({"a": a, "b": b}).astype("category"), np.arange(3000) % 2)
    assert study.model.score.gains(*family(study, "b", "a")) > 0


def test_many_evenly_used_levels_are_no_reason_for_a_change():
    counts = np.random.default_rng(0).multinomial(150, np.full(100, 0.01), size=2) * 1.0
    table = ProbabilityTable(Cells(counts, np.arange(2), np.arange(2), np.zeros(2, int)), 0, 1)
    assert table.departures(np.full(2, 4.0)).marginal < table.unchanged


def shifted(shifts, seed=0):
    rng = np.random.default_rng(seed)
    domains = np.repeat(np.arange(len(shifts)), 400)
    x = rng.normal(size=len(domains))
    glm = binary_logit(rng, x, x + np.asarray(shifts)[domains], domains)
    return GlmDescription(glm, ("logistic",), 0.0), np.full(len(shifts), 5.0)


def test_large_dense_shifts_are_integrated_about_their_own_fit():
    description, _ = shifted([-3, -1, 0, 1, 3])
    priors = [np.full(5, sd**-2) for sd in SHIFT_SDS]
    marginals = [optimum(description.glm.fit(prior, np.ones(5)), prior).marginal for prior in priors]
    assert description.dense == pytest.approx(np.logaddexp.reduce(marginals) - np.log(len(priors)), abs=0.5)


def test_a_far_domain_does_not_make_the_others_depart():
    description, costs = shifted([5, 0, 0, 0])
    assert (description.departures(costs, thorough=True).states != KEPT).tolist() == [1, 0, 0, 0]


def test_the_search_for_departures_stops_once_dense_shifts_have_won(expansions):
    description, costs = shifted(np.linspace(-0.7, 0.7, 20))
    expansions.clear()
    description.departures(costs)
    assert not expansions
    assert description.departures(costs, thorough=True).marginal < description.dense
    assert expansions


def test_no_shift_is_credited_with_more_than_a_perfect_fit():
    """A small domain has only the level that is rare elsewhere, so the quadratic is far off."""
    domains = np.repeat([0, 1, 2], [2000, 2000, 10])
    glm = binary_logit(np.random.default_rng(0), np.zeros(4010), np.where(domains == 2, 99, -5), domains)
    evidence = GlmDescription(glm, ("logistic",), 0.0).departures(np.zeros(3), thorough=True).evidence
    assert 0 < evidence[2] < np.log(2) - glm.pooled_fit.likelihoods[2]  # a sum over two ways to depart


def test_contrasts_that_were_chosen_from_the_data_make_no_edge():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"p": pd.Categorical(rng.integers(100, size=ROWS)), "y": rng.random(ROWS) < 0.5})
    study = study_of(table, SITES)
    assert study.model.score.gains(*family(study, "y", "p")) < 0


def test_many_discrete_columns_are_first_searched_by_tables_alone(expansions):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((ROWS, 11)) < 0.5).add_prefix("b")
    study = study_of(table, SITES)
    study.model.score(*family(study, "b0", "b1", "b2"))
    assert not expansions


def test_a_child_of_many_discrete_parents_then_gets_its_regression():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((ROWS, 11)) < 0.5).add_prefix("b")
    table["y"] = coin(rng, 1.2 * (table.iloc[:, :7].sum(axis=1).to_numpy() - 3.5))
    study = study_of(table, SITES)
    child, parents = family(study, "y", *table.columns[:7])
    dag = np.zeros((12, 12), bool)
    dag[parents, child] = True
    assert study.model.tables_only - study.model.refined(dag).tables_only == {child}
