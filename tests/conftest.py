import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture(autouse=True)
def _hosts_restored():
    yield
    mdss.unregister()


@pytest.fixture(scope="session")
def toy():
    return mdss.simulate.toy()


@pytest.fixture(scope="session")
def toy_result(toy):
    return mdss.discover(toy.data, toy.domains)
