"""Missing cells, and variables that some domains never measured."""

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, edges, joined, study_of

import mdss_plugin as mdss
from mdss_plugin.data.samples import stacked

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def with_gaps(data, share, seed=0):
    return data.mask(np.random.default_rng(seed).random(data.shape) < share)


def test_scattered_gaps_cost_no_row_and_few_edges():
    problem = mdss.simulate.sample(12, 5, 200, edge_probability=0.2, missing=0.2)
    result = mdss.discover(problem.data, problem.domains, model="linear")
    whole = mdss.simulate.sample(12, 5, 200, edge_probability=0.2).data
    assert result.changing == mdss.discover(whole, problem.domains, model="linear").changing
    assert result.dropped_rows == 0
    assert mdss.metrics.shd(result.dag, problem.dag) <= 2
    assert "20% of the cells are missing" in result.notes[0]
    assert result.columns["filled"].tolist() == problem.data.isna().sum().tolist()


@pytest.mark.parametrize(
    ("missing", "rows", "dropped"), [("auto", 20, 20), ("auto", 21, 0), ("use", 1, 0), ("drop", 60, 60)]
)
def test_auto_drops_up_to_a_twentieth_of_the_rows(missing, rows, dropped):
    data, domains = collider()
    data.loc[6 * np.arange(rows), "b"] = np.nan
    result = mdss.discover(data, domains, missing=missing)
    assert (result.dropped_rows, edges(result)) == (dropped, COLLIDER)


@pytest.mark.parametrize("seed", range(1, 5))
def test_filled_cells_are_no_evidence(seed):
    noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(1000, 5)))
    result = mdss.discover(table := with_gaps(noise, 0.5, seed + 10), np.arange(1000) % 5)
    in_the_rows = np.argwhere(np.triu(abs(table.corr()) > 2.4 / np.sqrt(250), 1))  # what BIC asks of them
    assert joined(result) <= {f"{first}{second}" for first, second in in_the_rows}
    assert (len(result.edges) <= 1, result.changing) == (True, [])


def test_the_answer_does_not_depend_on_the_layout_of_the_table():
    problem = mdss.simulate.sample(5, 4, 150, edge_probability=0.5, discrete=0.3, missing=0.15, seed=2)
    table, rng = problem.data.assign(site=problem.domains), np.random.default_rng(0)
    other = table.sample(frac=1, random_state=1)[rng.permutation(table.columns)]
    other["site"] = -other["site"]
    first, second = (
        mdss.discover(each, "site").edges.sort_values(["cause", "effect"], ignore_index=True)
        for each in (table, other)
    )
    assert len(first) > 2
    pd.testing.assert_frame_equal(first, second, atol=1e-4)


def test_another_seed_moves_a_weight_by_far_less_than_its_interval():
    data, domains = collider(rows=200)
    first, second = (mdss.discover(with_gaps(data, 0.2), domains, seed=seed).edges for seed in (0, 1))
    assert (
        abs(first["weight"] - second["weight"]) < (first["weight_upper"] - first["weight_lower"]) / 5
    ).all()


def test_a_strength_comes_from_the_rows_that_have_its_variables():
    data, domains = collider(rows=200)
    data = with_gaps(data, 0.2)
    used, dropped = (mdss.discover(data, domains, missing=rule).edges for rule in ("use", "drop"))
    assert used["strength"].to_numpy() == pytest.approx(dropped["strength"].to_numpy())


def test_sites_that_measured_different_things():
    chain = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 3)).cumsum(axis=1), columns=list("abc"))
    result = mdss.discover(
        {site: chain[site::4][["a", "b"] if site < 2 else ["b", "c"]] for site in range(4)}
    )
    assert (joined(result), result.changing, sum(result.domains.values())) == ({"ab", "bc"}, [], 800)
    assert "no edge between them even if one causes the other: 'a with c'" in result.notes[1]


def test_a_site_without_a_cause_is_no_change_in_its_effect():
    data, domains = collider(rows=200)
    data.loc[domains == 4, "a"] = np.nan
    result = mdss.discover(data, domains, bootstrap=2)
    assert (edges(result), result.changing) == (COLLIDER, ["a"])
    assert result.estimates["estimate"].isna().tolist() == [False] * 4 + [True]


def test_categories_may_have_gaps():
    problem = mdss.simulate.sample(
        dag=np.eye(4, k=1), domains=5, rows=300, discrete=0.7, missing=0.15, seed=1
    )
    assert joined(mdss.discover(problem.data, problem.domains)) == {"X1X2", "X2X3", "X3X4"}


def test_a_blank_label_gets_the_advice_that_keeps_the_controls():
    data, domains = collider()
    result = mdss.discover(data, np.where(domains == 0, None, domains))
    assert "If a blank label marks the control group, give those rows a label" in result.notes[0]


@pytest.mark.parametrize("share", [0.005, 0.02, 0.3])
def test_a_repeated_code_is_named_and_read_as_missing(share):
    data, domains = collider(rows=200)
    data = with_gaps(data, share)
    result = mdss.discover(data.fillna(-999), domains)
    assert "The value -999 recurs" in result.notes[0]
    pd.testing.assert_frame_equal(result.edges, mdss.discover(data, domains).edges)
    assert "--na-values" in mdss.discover(data.fillna(-999), domains, model="linear").notes[0]


@pytest.mark.parametrize("in_time", [False, True])
@pytest.mark.parametrize("traits", [[1, 2, 4, 7, 3, np.nan], [1, 4, np.nan], ["a", "b", "c", None]])
def test_a_trait_of_the_site_that_one_site_lacks_is_an_isolated_node(traits, in_time):
    data, sites = collider(rows=150, domains=len(traits))
    data["trait"] = pd.Series(traits)[sites].to_numpy()
    data["kind"] = np.random.default_rng(0).choice(list("xyz"), len(data))
    result = mdss.discover(data, sites, time_order=in_time)
    assert joined(result) == {"ac", "bc"}
    assert "'trait' is constant within each domain" in " ".join(result.notes)


def test_the_moments_are_the_mean_over_the_imputations():
    problem = mdss.simulate.sample(4, 2, 150, missing=0.2)
    moments = study_of(problem.data, problem.domains).model.moments
    repeated = stacked(moments.dataset)
    features = moments._features(repeated.values)[:, repeated.blocks[1]]
    assert moments.means[:, 1] == pytest.approx(features.mean(axis=1))
    scatter = 150 * np.cov(features, bias=True) / moments.dataset.inflation.covariance
    assert moments.scatter[:, :, 1] == pytest.approx(scatter, abs=1e-6)
