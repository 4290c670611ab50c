"""The parts of time's structure, each against a plain formula."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from mdss_plugin.bases import rank_polynomials
from mdss_plugin.data.columns import Column
from mdss_plugin.data.inflation import serial_inflation
from mdss_plugin.groups import TwoWayEffects, centred
from mdss_plugin.regression import ols_residuals
from mdss_plugin.time.cycles import find_cycles
from mdss_plugin.time.memory import Autoregression
from mdss_plugin.time.notes import on_timeline
from mdss_plugin.time.panels import has_time_effects
from mdss_plugin.time.stepwise import backward_elimination, forward_selection
from mdss_plugin.time.structure import Series
from mdss_plugin.time.timeline import timeline_of


@pytest.mark.parametrize("rho", [0, 0.5, 0.8])
def test_inflation_matches_the_formulas_for_an_ar1_series(rho):
    series = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(3, 40_000)))
    found = serial_inflation(series, np.arange(40_000) // 10_000)
    assert found.mean == pytest.approx((1 + rho) / (1 - rho), rel=0.1)
    assert found.covariance == pytest.approx((1 + rho**2) / (1 - rho**2), rel=0.1)


@given(st.integers(0, 1000))
def test_forward_selection_is_that_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(6, 6)) @ rng.normal(size=(6, 80))

    def fit(terms):
        return -40 * np.log(np.linalg.lstsq(columns[terms].T, columns[0], rcond=None)[1][0])

    found = forward_selection(columns @ columns.T, 0, np.arange(6) > 0, 80, 3)
    for count, term in enumerate(found):
        assert term == max(set(range(1, 6)).difference(found[:count]), key=lambda t: fit([*found[:count], t]))


def test_time_effects_are_those_of_a_two_way_regression():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"unit": np.arange(80) // 8, "t": np.arange(80) % 8, "x": rng.normal(size=80)})
    table = table[rng.random(80) < 0.8]
    units = table["unit"].to_numpy()
    values = table[["x"]].to_numpy().T
    left = centred(values - TwoWayEffects(units, table["t"].to_numpy()).of_times(values.T).T, units)
    assert left[0] == pytest.approx(smf.ols("x ~ C(unit) + C(t)", table).fit().resid.to_numpy(), abs=1e-4)


def test_history_stops_at_units_gaps_and_repeats():
    units, times = np.repeat([0, 1], [6, 5]), np.array([0, 1, 2, 5, 6, 7, 8, 9, 9, 10, 11.0])
    assert timeline_of(units, times).history.tolist() == [0, 1, 2, 0, 1, 2, 0, 0, 0, 0, 1]


def test_months_are_even_steps():
    timeline = timeline_of(np.zeros(36, int), pd.date_range("2020", periods=36, freq="MS").to_numpy())
    assert (timeline.history[-1], on_timeline(timeline)) == (35, [])


@pytest.mark.parametrize("length", [7, 24, 30.4])
def test_a_cycle_is_found_beside_a_random_walk(length):
    noise, steps = np.random.default_rng(0).normal(size=(2, 2000)), np.arange(2000.0)
    series = np.array([noise[0] + np.sin(2 * np.pi * steps / length), noise[1].cumsum()])
    assert find_cycles(series, timeline_of(np.zeros(2000, int), steps)) == pytest.approx([length], rel=0.002)


def test_one_outlier_at_a_time_of_its_own_is_no_effect_of_the_time():
    innovations = np.random.default_rng(0).normal(size=(1, 1001))
    innovations[0, -1] = 15
    assert not has_time_effects(innovations, np.arange(1001) % 20, np.arange(1001) // 20)


@pytest.mark.parametrize(("length", "depth"), [(2, 1), (3, 1), (8, 2), (12, 3)])
def test_short_series_keep_most_of_their_rows(length, depth):
    rows = np.arange(10 * length)
    timeline = timeline_of(rows // length, rows % length)
    assert Series.of(np.sin(rows)[None], [Column("x")], timeline).depth == depth


def test_a_smooth_drift_stays_in_the_innovations():
    steps, units = np.arange(2000), np.zeros(2000, int)
    drift = 2 * np.sin(steps / 200)
    series = drift + np.random.default_rng(0).normal(size=2000)
    fit = Autoregression(series[None], timeline_of(units, steps), units, 3)
    kept = [np.polyfit(drift[3:], fit.innovations(keep)[0], 1)[0] for keep in (False, True)]
    assert kept == pytest.approx([0, 1], abs=0.2)


@given(st.integers(0, 1000))
def test_backward_elimination_is_that_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(6, 40))
    columns[-1] += rng.uniform(0, 0.8, 5) @ columns[:-1]

    def log_squares(terms):
        return np.log((ols_residuals(columns[terms].T, columns[-1]) ** 2).sum())

    kept = list(range(5))
    while kept:
        losses = {t: log_squares([k for k in kept if k != t]) - log_squares(kept) for t in kept}
        if (40 - len(kept)) / 2 * min(losses.values()) >= 3:
            break
        kept.remove(min(losses, key=losses.get))
    gram, droppable = columns @ columns.T, np.arange(6) < 5
    dropped = backward_elimination(gram[None], droppable[None], np.full((1, 6), 3), np.array([35]))
    assert np.flatnonzero(~dropped[0]).tolist() == [*kept, 5]


def test_the_polynomials_of_the_ranks_are_orthonormal():
    values = np.random.default_rng(0).exponential(size=(2, 500))
    polynomials = rank_polynomials(values)
    assert polynomials.shape == (2, 3, 500)
    assert np.cov(polynomials[1], ddof=0) == pytest.approx(np.eye(3), abs=1e-3)
    assert polynomials[1] == pytest.approx(rank_polynomials(np.log(values[1])))
