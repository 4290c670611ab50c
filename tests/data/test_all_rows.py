"""What must hold in every row is not decided on some of them."""

import numpy as np
import pandas as pd
import pytest

import mdss_plugin as mdss
from mdss_plugin.data import samples
from mdss_plugin.data.sampling import subsample

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")

ROWS = 30_000
SITE = np.arange(ROWS) // 10_000
UNSAMPLED = np.setdiff1d(np.arange(ROWS), subsample(np.arange(ROWS)))


def log_normal_cause(rows=ROWS):
    log_x, noise, z = np.random.default_rng(0).normal(size=(3, rows))
    return pd.DataFrame({"x": np.exp(log_x), "y": log_x + noise, "z": z})


def test_one_zero_gives_a_log_its_offset():
    table = log_normal_cause()
    table.loc[UNSAMPLED[0], "x"] = 0
    result = mdss.discover(table, SITE)
    assert result.columns["searched_as"].iloc[0].startswith("log(x + ")
    assert len(result.edges) == 1


@pytest.mark.parametrize("value", [0, -1])
def test_a_transform_is_defined_in_a_row_that_only_the_effects_use(value):
    table = log_normal_cause(900)
    table.loc[5, ["x", "z"]] = value, np.nan
    result = mdss.fit(table, np.arange(900) % 3, graph=[("x", "y")])
    assert result.dropped_rows == 1
    assert result.effect("x", "y").lower > 0


def test_a_seldom_measured_count_may_miss_the_subsample():
    table = log_normal_cause().assign(visits=np.nan)
    table.loc[UNSAMPLED[:40], "visits"] = np.arange(40) % 9
    assert "visits" in mdss.fit(table[["y", "visits"]], SITE, graph=[]).names


def test_columns_that_differ_in_one_row_are_not_called_exact_functions():
    table = log_normal_cause()[["y"]].assign(twin=lambda table: table["y"] + SITE)
    assert "exact functions" in " ".join(mdss.fit(table, SITE, graph=[]).notes)
    table.loc[UNSAMPLED[0], "twin"] += 1
    assert "exact functions" not in " ".join(mdss.fit(table, SITE, graph=[]).notes)


def test_columns_whose_sum_passes_one_in_odd_rows_are_not_called_shares():
    parts = np.random.default_rng(0).dirichlet([5] * 4, 4_000)[:, :3]
    parts[1:200:2] *= 1.5
    assert "shares" not in " ".join(mdss.fit(pd.DataFrame(parts, columns=list("abc")), graph=[]).notes)


@pytest.fixture
def _small_sample(monkeypatch):
    monkeypatch.setattr(samples, "RESIDUAL_ROWS", 2_000)


@pytest.mark.usefixtures("_small_sample")
def test_a_parent_of_a_count_is_not_logged_if_one_value_is_negative():
    rng = np.random.default_rng(0)
    x = rng.uniform(0.2, 5, ROWS)
    table = pd.DataFrame({"x": x, "visits": rng.poisson(x)})
    table.loc[0, "x"] = -1
    model = mdss.fit(table, SITE, graph=[("x", "visits")], kinds={"visits": "count"}).fitted_model
    assert not any(term.logged for term in model.mechanisms[model.places["visits"]].terms)


@pytest.mark.usefixtures("_small_sample")
def test_a_pile_with_one_value_beyond_it_is_no_bound():
    y = np.random.default_rng(0).normal(size=ROWS).clip(max=1.5)
    y[0] = 2.5
    model = mdss.fit(pd.DataFrame({"y": y}), SITE, graph=[]).fitted_model
    assert model.mechanisms[model.places["y"]].bounded is None
