import numpy as np
import pandas as pd
import pytest

import mdss_plugin as mdss
from mdss_plugin.answers.structural.nickell import without_nickell_bias
from mdss_plugin.answers.structural.pooling import Coefficients

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def dynamic_panel(seed, memory, units=150, times=8):
    rng = np.random.default_rng(seed)
    level, y, rows = rng.normal(size=units), np.zeros(units), []
    for time in range(-40, times):
        x = level + rng.normal(size=units)
        y = memory * y + x + level + rng.normal(size=units)
        rows.append(pd.DataFrame({"unit": range(units), "time": time, "x": x, "y": 7 * y}))
    return pd.concat(rows[40:], ignore_index=True)


@pytest.mark.parametrize("memory", [0.4, 0.8])
def test_the_weight_of_a_variables_own_past_is_unbiased(memory):
    found = []
    for seed in range(8):
        result = mdss.fit(dynamic_panel(seed, memory), "unit", graph=[("x", "y")], time="time", lags=1)
        found.append(result.weights.query("cause == 'y' and lag == 1").iloc[0])
    found = pd.DataFrame(found)
    assert found["weight"].mean() == pytest.approx(memory, abs=0.025)  # uncorrected, it is 0.1 too low
    assert ((found["lower"] < memory) & (memory < found["upper"])).sum() >= 7


def test_with_one_treated_unit_the_part_through_a_mediator_is_refused():
    rng = np.random.default_rng(0)
    unit, time = np.divmod(np.arange(300), 10)
    policy = (unit == 0) & (time >= 5)
    mediator = 3 * policy + rng.normal(size=300)
    table = pd.DataFrame({"unit": unit, "time": time, "policy": policy, "m": mediator})
    table["y"] = mediator + rng.normal(size=300)
    result = mdss.fit(table, "unit", graph=[("policy", "m"), ("m", "y")], time="time")
    assert np.isfinite(result.effect("policy", "y", holding=["m"]).upper)
    with pytest.raises(mdss.InputError, match="too few units are treated"):
        result.effect("policy", "y", through=["m"])


def test_units_that_the_search_lost_keep_fixed_effects_of_their_own():
    rng = np.random.default_rng(0)
    unit, time = np.divmod(np.arange(1200), 40)
    level = 3 * rng.normal(size=30)[unit]
    x = level + rng.normal(size=1200)
    table = pd.DataFrame({"unit": unit, "time": time, "x": x, "y": x + 2 * level + rng.normal(size=1200)})
    table = table[(unit >= 8) | (time % 2 == 0)]  # so eight units have no row with a past
    result = mdss.fit(table, "unit", graph=[("x", "y")], time="time", lags=1)
    assert len(result.domains) == 22
    assert result.effect("x", "y").estimate == pytest.approx(1, abs=0.12)


def test_an_unstable_estimate_is_left_as_it_is():
    estimate = Coefficients(np.array([-3.0]), np.eye(1), np.ones(1))
    assert without_nickell_bias(estimate, np.eye(1), 1.0, np.array([3, 3, 900]), {0: (1, 1.0)}) is estimate


def test_a_cause_that_reacts_to_the_last_outcome_keeps_its_effect():
    rng = np.random.default_rng(0)
    level, y, rows = rng.normal(size=200), np.zeros(200), []
    for time in range(-20, 12):
        x = y / 2 + rng.normal(size=200)
        y = 0.3 * y + x / 2 + level + rng.normal(size=200)
        rows.append(pd.DataFrame({"unit": range(200), "time": time, "x": x, "y": y}))
    effect = mdss.fit(pd.concat(rows[20:]), "unit", graph=[("x", "y")], time="time").effect("x", "y")
    assert effect.lower < 0.5 < effect.upper < 1
