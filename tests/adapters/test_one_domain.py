"""A host's user switches the score and nothing else."""

import random

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, needs_pgmpy, needs_rl

import mdss_plugin as mdss
from mdss_adapters.causal_learn import bic_exact_search, boss, ges, grasp
from mdss_adapters.codes import kinds_of_codes
from mdss_plugin.hosting import Options, assemble

pytestmark = pytest.mark.filterwarnings("ignore:There is one domain only")
MDS = "local_score_MDS"
TABLE = collider(rows=400, domains=1)[0]
X = TABLE.to_numpy()
ARROWS = [[0, 0, 1], [0, 0, 1], [0, 0, 0]]


def pairs(graph):
    return np.triu(graph.graph != 0)


def test_every_causal_learn_entrance_takes_the_table_as_one_domain():
    with pytest.warns(mdss.DataWarning, match="one domain only"):
        graphs = [ges(X, MDS)["G"], boss(X, MDS), grasp(X, MDS)]
    assert [graph.graph.tolist() for graph in graphs] == [ges(X)["G"].graph.tolist()] * 3
    assert bic_exact_search(X, score_func=MDS)[0].tolist() == ARROWS


def test_the_graph_is_the_equivalence_class_with_the_known_arrows():
    chain = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1)
    assert ges(chain, MDS)["G"] == ges(chain)["G"]
    known = mdss.Knowledge(required=[("X1", "X2")])
    record = ges(chain, MDS, parameters={"knowledge": known})
    assert sorted(map(str, record["G"].get_graph_edges())) == ["X1 --> X2", "X2 --> X3"]
    assert (record["G_augmented"].graph[:-1, :-1] == record["G"].graph).all()


@needs_rl
def test_gcastle_takes_the_table_as_one_domain():
    from mdss_adapters.gcastle import RL

    learner = RL(score_type="MDS", nb_epoch=10)
    learner.learn(X)
    assert learner.causal_matrix.tolist() == ARROWS


@needs_pgmpy
def test_pgmpy_takes_the_table_as_one_domain():
    from pgmpy.causal_discovery import HillClimbSearch

    from mdss_adapters.pgmpy import MDS as Score

    def joined(table, **options):
        search = HillClimbSearch(Score(table, **options), return_type="dag", show_progress=False)
        return set(map(frozenset, search.fit(table).causal_graph_.edges))

    assert joined(TABLE) >= set(map(frozenset, COLLIDER))
    weak = pd.DataFrame(weak_edge(), columns=["a", "b"])
    assert (len(joined(weak)), len(joined(weak, min_strength=0.1))) == (1, 0)


def test_a_covariance_matrix_is_one_domain():
    record = ges(score_func=MDS, cov=np.cov(X.T, ddof=0), n=len(X), node_names=["q", "p", "r"])
    assert record["mdss"].names == ["q", "p", "r"]
    assert record["mdss"].dag.tolist() == ARROWS
    strengths = ges(X, MDS, parameters={"model": "linear"})["mdss"].edges["strength"]
    assert sorted(record["mdss"].edges["strength"]) == pytest.approx(sorted(strengths), abs=1e-3)


def test_the_settings_of_the_replaced_score_get_a_warning():
    with pytest.warns(mdss.DataWarning, match="ignores 'kfold', 'lambda'"):
        record = ges(X, MDS, parameters={"kfold": 10, "lambda": 0.01})
    assert record["mdss"].dag.tolist() == ARROWS


def weak_edge():
    cause, noise = np.random.default_rng(0).normal(size=(2, 10_000))
    return np.column_stack([cause, 0.06 * cause + noise])


def test_one_domain_keeps_a_weak_edge_as_the_host_does():
    data = weak_edge()
    assert pairs(ges(data)["G"]).sum() == pairs(ges(data, MDS)["G"]).sum() == 1
    assert not pairs(ges(data, MDS, parameters={"min_strength": 0.1})["G"]).any()
    assert not pairs(ges(data, MDS, parameters={"domains": np.arange(len(data)) % 2})["G"]).any()


@pytest.mark.parametrize("domains", [1, 2])
def test_an_edge_goes_at_the_lambda_value_at_which_it_goes_in_the_host(domains):
    data = np.random.default_rng(0).normal(size=(1000, 20))
    data[:, 1] += 0.3 * data[:, 0]
    gain = -len(data) / 2 * np.log(1 - np.corrcoef(data.T)[0, 1] ** 2)
    threshold, given = gain / np.log(len(data)), {"domains": np.arange(len(data)) % domains}
    for factor, edges in ((0.98, 1), (1.02, 0)):
        host = ges(data, lambda_value=factor * threshold)
        ours = ges(data, MDS, parameters=given, lambda_value=factor * threshold)
        assert pairs(host["G"]).sum() == pairs(ours["G"]).sum() == edges


def test_a_high_lambda_value_finds_as_many_true_edges_as_the_host():
    rng = np.random.default_rng(1)
    weights = np.triu(rng.uniform(-0.5, 0.5, (30, 30)) * (rng.random((30, 30)) < 0.1), 1)
    data = rng.normal(size=(1000, 30)) @ np.linalg.inv(np.eye(30) - weights)
    random.seed(0)
    host, ours = (
        pairs(boss(data, score, {"lambda_value": 4}, verbose=False))[weights != 0].sum()
        for score in ("local_score_BIC_from_cov", MDS)
    )
    assert ours >= host > 15


def coded_network(seed, rows=3000):
    """0 -> 2 <- 1, 2 -> 3 and 0 -> 4. The last edge leaves the mean code alone."""
    rng = np.random.default_rng(seed)

    def draw(table):
        return rng.multinomial(1, table).argmax(axis=1)

    first, second = rng.integers(3, size=(2, rows))
    third = draw(rng.dirichlet(np.ones(3), (3, 3))[first, second])
    fourth = draw(rng.dirichlet(np.ones(4), 3)[third])
    fifth = draw(np.array([[0.4, 0.2, 0.4], [0.25, 0.5, 0.25], [0.35, 0.3, 0.35]])[first])
    truth = np.zeros((5, 5), bool)
    truth[[0, 1, 2, 0], [2, 2, 3, 4]] = True
    return 1 + np.column_stack([first, second, third, fourth, fifth]), truth


@pytest.mark.parametrize("seed", range(3))
def test_integer_codes_do_as_well_as_under_bdeu(seed):
    data, truth = coded_network(seed)
    host, ours = ((pairs(ges(data, score)["G"]) != truth).sum() for score in ("local_score_BDeu", MDS))
    assert ours <= min(host, 1)


def test_codes_are_ordinal_where_their_order_carries_the_dependence():
    def kinds(data, **declared):
        return kinds_of_codes(assemble([data], None, Options(kinds=declared)))

    ratings = np.digitize(X / X.std(axis=0), [-1, -0.3, 0.3, 1]).astype(float)
    ratings[:20, 0] = np.nan
    assert set(kinds(ratings).values()) == {"ordinal"}
    assert kinds(coded_network(0)[0])["X5"] == "nominal"
    assert list(kinds(ratings, X1="numeric")) == ["X2", "X3"]
    for measurements in X[:, 0], np.round(10 * X[:, 0]):
        assert not kinds(np.column_stack([ratings, measurements]))
    assert not kinds(ratings[20:30])


@pytest.mark.parametrize("others", ["a copy", "unrelated columns"])
def test_other_columns_do_not_hide_that_codes_have_no_order(others):
    rng = np.random.default_rng(0)
    codes = rng.integers(5, size=400)
    child = np.where(rng.random(400) < 0.7, codes % 2, rng.integers(2, size=400))
    extra = codes if others == "a copy" else rng.integers(5, size=(400, 6))
    table = assemble([np.column_stack([codes, child, extra])], None, Options())
    assert kinds_of_codes(table)["X1"] == "nominal"


def test_declared_kinds_win_and_several_domains_keep_their_numbers():
    data = coded_network(0, rows=300)[0]
    declared = ges(data, MDS, parameters={"kinds": {"X1": "numeric"}})["mdss"].columns["kind"]
    assert (declared == "numeric").tolist() == [True, False, False, False, False]
    several = ges(data, MDS, parameters={"domains": np.arange(300) % 2})["mdss"].columns["kind"]
    assert set(several) == {"numeric"}
