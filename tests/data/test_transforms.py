"""Skewed columns and counts."""

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, edges

import mdss_plugin as mdss


def test_log_normal_columns_give_the_result_of_their_logs_in_their_own_units():
    data, domains = collider()
    result, logged = mdss.discover(np.exp(data), domains), mdss.discover(data, domains)
    pd.testing.assert_frame_equal(
        result.edges[["cause", "effect", "strength"]], logged.edges[["cause", "effect", "strength"]]
    )
    assert "transformed: log(a), log(b), log(c)" in str(result)
    assert result.estimates["estimate"].to_numpy() == pytest.approx(np.exp(logged.estimates["estimate"]))


def test_a_kind_overrides_the_choice():
    data, domains = collider()
    result = mdss.discover(
        data.assign(b=np.exp(data["b"] / 2), c=data["c"] + 50), domains, kinds={"b": "numeric", "c": "log"}
    )
    assert result.columns["searched_as"].tolist() == ["a", "b", "log(c)"]


def test_a_skewed_cause_that_acts_linearly_stays_as_it_is():
    rng = np.random.default_rng(0)
    x = rng.gamma(2, size=1000)
    result = mdss.discover(pd.DataFrame({"x": x, "y": 0.3 * rng.normal(size=1000) - x}), np.arange(1000) % 4)
    assert (result.columns["searched_as"].tolist(), result.edges["form"].tolist()) == (["x", "y"], ["linear"])


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
@pytest.mark.parametrize("law", ["counts", "zero-inflated", "log-normal"])
def test_a_stable_law_is_seldom_called_changing_without_a_note(law):
    silent = 0
    for seed in range(10):
        rng, site = np.random.default_rng(seed), np.arange(1200) % 6
        x = rng.normal(size=1200) + rng.normal(size=6)[site]
        y = (
            np.exp(0.7 * x + 0.5 * rng.normal(size=1200))
            if law == "log-normal"
            else rng.poisson(np.exp(1 + 0.7 * x))
        )
        y = y * (rng.random(1200) < 0.7) if law == "zero-inflated" else y
        result = mdss.discover(pd.DataFrame({"x": x, "y": y}), site)
        silent += "y" in result.changing and not result.notes
    assert silent <= 1


def test_many_outliers_are_kept_with_a_warning():
    data, domains = collider(rows=200)
    rng = np.random.default_rng(0)
    data = data.mask(rng.random(data.shape) < 0.05, 500 * rng.normal(size=data.shape))
    with pytest.warns(mdss.DataWarning, match="too many to set aside"):
        mdss.discover(data, domains)


def test_other_models_take_the_numbers_as_they_are():
    data, domains = collider()
    result = mdss.discover(data.assign(b=np.exp(data["b"] / 2)), domains, model="linear")
    assert (result.columns["searched_as"].tolist(), edges(result)) == (["a", "b", "c"], COLLIDER)
