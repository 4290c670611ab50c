import gc

import pytest
from hypothesis import HealthCheck, settings
from scripts import GC_THRESHOLD, forked_executor

import mdss_plugin as mdss

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=HealthCheck,
)
settings.load_profile("seeded")
gc.set_threshold(GC_THRESHOLD)


@pytest.fixture(autouse=True)
def _hosts_restored():
    yield
    mdss.unregister()


@pytest.fixture
def forked_worker(monkeypatch):
    """The baselines of `compare` run in a process that need not import the libraries again."""
    monkeypatch.setattr("mdss_plugin.evaluation.worker.ProcessPoolExecutor", forked_executor)


@pytest.fixture(scope="session")
def toy():
    return mdss.simulate.toy()


@pytest.fixture(scope="session")
def toy_result(toy):
    return mdss.discover(toy.data, toy.domains)
