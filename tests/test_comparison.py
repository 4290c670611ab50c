import os
import time
from concurrent.futures import BrokenExecutor
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ScoreBased.GES import ges
from support import HAS_RL, collider

import mdss_plugin as mdss
from mdss_plugin import plugins
from mdss_plugin.evaluation.worker import Worker

TRUTH = pd.DataFrame({"cause": ["a", "b"], "effect": ["c", "c"]})


def test_the_table_has_a_row_for_each_method_and_view(toy):
    methods = ["mdss", "pc", "ges", "boss", "lingam", "cdnod-fisherz"]
    table = mdss.compare(toy.data, toy.domains, toy.dag, methods=methods)
    assert list(table) == ["method", "data", "TPR", "TNR", "SHD", "seconds", "status"]
    assert list(table["data"]) == ["all domains", *["pooled", "one domain"] * 4, "all domains"]
    assert set(table["status"]) == {"ok"}
    distances = table.set_index(["method", "data"])["SHD"]
    assert distances["mdss", "all domains"] == 0
    assert (
        distances["ges", "pooled"] == mdss.metrics.shd(ges(toy.data.to_numpy())["G"].graph == -1, toy.dag) > 1
    )


@pytest.mark.usefixtures("forked_worker")
def test_baselines_point_from_row_to_column():
    rng = np.random.default_rng(0)
    a, b, noise = rng.uniform(-2, 2, (3, 200))
    data = pd.DataFrame({"c": a + b + noise / 2, "a": a, "b": b})
    methods = ["pc", "ges", "boss", "lingam", "cdnod-fisherz", "cdnod-kci"] + ["notears"] * HAS_RL
    table = mdss.compare(data, np.arange(200) % 2, TRUTH, methods=methods)
    assert set(table.query("data != 'one domain'")["TPR"]) == {1}


@pytest.mark.usefixtures("forked_worker")
def test_a_baseline_that_runs_out_of_time_loses_no_other_row(monkeypatch):
    call, calls = Worker.call, []

    def only_cdnod_is_slow(worker, timeout, function, name, *arguments):
        """So that the outcome does not depend on the machine's speed."""
        calls.append((name, timeout))
        if timeout and name == "cdnod-kci":
            return call(worker, timeout, time.sleep, 60)
        return call(worker, None, function, name, *arguments)

    monkeypatch.setattr(Worker, "call", only_cdnod_is_slow)
    table = mdss.compare(*collider(), TRUTH, methods=["cdnod-kci", "pc", "mdss"], timeout=0.1)
    assert list(table["status"]) == ["timed out after 0.1 s", "ok", "ok", "ok"]
    assert table["SHD"].isna().tolist() == [True, False, False, False]
    # A call without a limit comes first, so that a new process's imports are not timed.
    assert calls[-4:] == [("pc", None), ("pc", 0.1)] * 2


@pytest.mark.usefixtures("forked_worker")
def test_a_baseline_that_fails_loses_no_other_row():
    table = mdss.compare(*collider(rows=2, domains=40), TRUTH, methods=["pc"], timeout=np.inf)
    assert table["status"][0] == "ok"
    assert table["status"][1].startswith("failed: ")


def test_the_worker_outlives_a_hang_and_a_crash():
    with Worker() as worker:
        with pytest.raises(TimeoutError):
            worker.call(0.1, time.sleep, 60)
        with pytest.raises(BrokenExecutor):
            worker.call(None, os._exit, 1)
        assert worker.call(None, abs, -1) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["fci"]}, "Unknown method 'fci'"),
        ({"timeout": 0}, "timeout"),
        ({"modle": "linear"}, "Unknown option 'modle'"),
        ({"truth": TRUTH.replace("b", "z")}, "truth names 'z'"),
        ({"truth": [[0, 0, -1], [0, 0, -1], [1, 1, 0]]}, "causal-learn's marks"),
        ({"truth": pd.DataFrame(np.eye(3, k=1), columns=list("xyz"))}, "one per variable"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(mdss.InputError, match=message):
        mdss.compare(*collider(), **{"truth": TRUTH, **arguments})


@pytest.mark.parametrize("name", ["flop", "multigroup-lingam", "permscore"])
@pytest.mark.usefixtures("forked_worker")
def test_a_peer_runs_if_it_is_installed_and_says_so_if_not(name):
    rng = np.random.default_rng(0)
    a, b, noise = rng.uniform(-2, 2, (3, 600))
    data = pd.DataFrame({"c": a + b + noise, "a": a, "b": b})
    [row] = mdss.compare(data, np.arange(600) % 2, TRUTH, methods=[name]).itertuples()
    package = plugins.load("baselines", name, "method").needs
    if find_spec(package):
        assert (row.status, row.SHD) == ("ok", 0)
    else:
        assert row.status == f"failed: not installed. Run: pip install {package}"
