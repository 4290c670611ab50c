from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import collider

import mdss_plugin as mdss
from mdss_plugin.method.bootstrap import half_of

PROBLEM = mdss.simulate.sample(5, 6, 40, seed=3)


def resampled(**options):
    return mdss.discover(PROBLEM.data, PROBLEM.domains, bootstrap=8, **options)


@cache
def resampled_in_one_process():
    return resampled()


def assert_same_numbers(first, second):
    for table in ("edges", "changes", "bootstrap"):
        pd.testing.assert_frame_equal(getattr(first, table), getattr(second, table))


def test_strong_findings_always_return_and_a_marginal_one_does_not():
    data, domains = collider()
    data["weak"] = 0.2 * data["b"] + np.random.default_rng(5).normal(size=400)
    result = mdss.discover(data, domains, bootstrap=20)
    shares = result.bootstrap.set_index(["cause", "effect"])
    assert shares.loc[("a", "c")].tolist() == pytest.approx([1, 1], abs=0.06)
    assert shares.loc[("c", "a")].tolist() == pytest.approx([1, 0], abs=0.06)
    assert 0 < shares.loc[("b", "weak"), "edge_frequency"] < 1
    assert result.changes["frequency"].tolist() == pytest.approx([1, 0, 0, 0], abs=0.1)
    assert "edge frequency" in str(result)


@pytest.mark.parametrize("rows", [2, 3])
def test_domains_too_small_to_halve_still_return_strong_edges(rows):
    result = mdss.discover(*collider(rows=rows, domains=120), model="linear", bootstrap=4)
    assert result.edges["edge_frequency"].tolist() == [1, 1]


def test_the_bootstrap_leaves_the_graph_as_it_was():
    assert (resampled_in_one_process().pdag == mdss.discover(PROBLEM.data, PROBLEM.domains).pdag).all()


def test_the_order_of_rows_does_not_matter():
    backwards = mdss.discover(PROBLEM.data[::-1], PROBLEM.domains[::-1], bootstrap=8)
    assert_same_numbers(backwards, resampled_in_one_process())


def test_workers_give_the_same_numbers():
    assert_same_numbers(resampled(n_jobs=2), resampled_in_one_process())


def test_a_dask_cluster_gives_the_same_numbers():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = resampled()
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(tasks.values()) > 0
    assert_same_numbers(remote, resampled_in_one_process())


@given(st.integers(1, 200), st.integers(1, 30), st.integers(0, 99))
def test_a_resample_is_half_of_a_domain_in_few_runs(count, block, seed):
    rows = half_of(count, block, np.random.default_rng(seed))
    assert len(set(rows)) == len(rows) == (count + 1) // 2
    assert set(rows) <= set(range(count))
    if 1 < block <= count // 4:
        assert (np.diff(rows) > 1).sum() <= count / block / 2 + 2


def test_rows_in_time_order_are_drawn_in_blocks(monkeypatch):
    blocks = set()
    monkeypatch.setattr(
        "mdss_plugin.method.bootstrap.half_of", lambda *args: blocks.add(args[1]) or half_of(*args)
    )
    problem = mdss.simulate.sample(3, 4, 300, autocorrelation=0.8)
    mdss.discover(problem.data, problem.domains, time_order=True, bootstrap=1)
    assert blocks == {3}  # each row brings its past, which leaves no dependence


def test_resamples_run_under_the_multiprocessing_backend():
    problem = mdss.simulate.sample(9, 3, 40, edge_probability=0.1)
    options = {"model": "linear", "bootstrap": 2}
    with joblib.parallel_config("multiprocessing"):
        result = mdss.discover(problem.data, problem.domains, n_jobs=2, **options)
    assert result.edges.equals(mdss.discover(problem.data, problem.domains, **options).edges)
