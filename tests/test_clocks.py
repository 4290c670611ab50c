"""Breaks in every kind of column, calendars, and long or known lags."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import joined

import mdss_plugin as mdss
from mdss_plugin.groups import centred
from mdss_plugin.time.deep_lags import LaggedGram
from mdss_plugin.time.timeline import timeline_of

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")

KINDS = {
    "yes or no": lambda rng, n: rng.random(n) < 0.3,
    "rare events": lambda rng, n: rng.random(n) < 0.012,
    "a switch": lambda rng, n: np.cumsum(rng.random(n) < 0.05) % 2,
    "sparse counts": lambda rng, n: rng.poisson(0.1, n),
    "rain": lambda rng, n: (rng.random(n) < 0.2) * rng.exponential(size=n),
    "levels": lambda rng, n: rng.choice(list("abcde"), n, p=[0.5, 0.3, 0.1, 0.07, 0.03]),
}


def independent(kind, seed, rows=500):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: KINDS[kind](rng, rows) for name in "abc"})


def cuts(table):
    return (np.flatnonzero(np.diff(mdss.segments(table))) + 1).tolist()


def crossing(result):
    return {row[:3] for row in result.lagged.itertuples(index=False, name=None) if row[0] != row[1]}


def delayed(lag, rows=900, seed=0):
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -0.6], rng.normal(size=rows + lag))
    return pd.DataFrame({"x": x[lag:], "y": 0.8 * x[:-lag] + rng.normal(size=rows)})


@pytest.mark.parametrize("kind", KINDS)
def test_time_is_seldom_cut_where_nothing_changes(kind):
    assert sum(bool(cuts(independent(kind, seed))) for seed in range(20)) <= 1


@pytest.mark.parametrize("kind", ["rare events", "sparse counts"])
def test_rare_events_give_no_false_link(kind):
    for seed in range(3):
        result = mdss.discover(independent(kind, seed), time=np.arange(500), lags=2)
        assert (joined(result), crossing(result), result.changing) == (set(), set(), [])


def test_a_break_among_levels_that_leaves_their_mean_code_alone():
    rng = np.random.default_rng(0)
    levels = [rng.choice(list("abc"), 400, p=p) for p in ([0.6, 0.1, 0.3], [0.4, 0.5, 0.1])]
    assert cuts(pd.DataFrame({"x": np.concatenate(levels)})) == pytest.approx([400], abs=20)


@pytest.mark.parametrize(("step", "memory"), [(3, 0), (7, 0), (100, 0), (20, 0.9)])
@pytest.mark.parametrize("at", [160, 920])
def test_a_step_is_neither_an_outlier_nor_a_random_walk(step, memory, at):
    noise, time = np.random.default_rng(0).normal(size=(2, 960)), np.arange(960)
    table = pd.DataFrame({"x": lfilter([1], [1, -memory], noise[0]) + step * (time >= at), "y": noise[1]})
    result = mdss.discover(table, time=time)
    assert result.periods["start"].tolist() == pytest.approx([0, at], abs=3 * (step < 7))
    assert (result.changing, sum(result.domains.values())) == (["x"], 960)


def test_a_policy_that_switches_on_once_is_a_shared_break_with_a_note():
    x, noise = np.arange(400) >= 200, np.random.default_rng(0).normal(size=400)
    result = mdss.discover(pd.DataFrame({"x": x, "y": 2 * x + noise}), time=np.arange(400))
    assert joined(result) == {"xy"} or (result.changing == ["x", "y"] and "cannot be told" in result.notes[0])


def test_a_knock_out_in_a_series_with_a_cycle():
    sites, time = np.repeat(range(3), 100), np.tile(range(100), 3)
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"x": (2 * np.sin(time * np.pi / 6) + x) * (sites != 1), "y": y})
    result = mdss.discover(table, sites, time=time)
    assert (len(result.domains), result.changing) == (3, ["x"])


HOURS = pd.date_range("2021-01-04", periods=5000, freq="h")


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2020-01-01", periods=900),
        pd.bdate_range("2020-01-01", periods=900, tz="Europe/Berlin"),
        HOURS[(HOURS.day_of_week < 5) & (HOURS.hour > 8) & (HOURS.hour < 17)][:900],
        pd.date_range("2020-01-01", periods=900).strftime("%Y%m%d").astype(int),
        pd.date_range("1940-01-01", periods=900, freq="MS").strftime("%Y%m"),
    ],
    ids=["business days", "with summer time", "office hours", "20200131", "202001"],
)
def test_a_calendar_has_its_own_step(times):
    result = mdss.discover(delayed(5), time=times, lags=5)
    assert (crossing(result), result.notes) == ({("x", "y", 5)}, [])
    assert result.periods["start"].dtype.kind == "M"


def test_a_compact_date_that_is_none_is_named():
    days = pd.date_range("2021-01-01", periods=900).strftime("%Y%m%d").str.replace("20210228", "20210230")
    with pytest.raises(mdss.InputError, match="20210230 is not a valid date"):
        mdss.discover(delayed(1), time=days)


def test_absent_days_do_not_shift_a_lag():
    kept = np.flatnonzero(np.random.default_rng(0).random(900) > 0.4)
    assert crossing(mdss.discover(delayed(2).iloc[kept], time=kept, lags=2)) == {("x", "y", 2)}


def test_random_arrivals_are_uneven():
    times = np.random.default_rng(0).exponential(size=200).cumsum()
    assert timeline_of(np.zeros(200, int), times).step.uneven


@pytest.mark.parametrize("lag", [30, 120])
def test_a_long_delay_in_one_series_without_labels(lag):
    assert crossing(mdss.discover(delayed(lag), lags=lag)) == {("x", "y", lag)}


def test_a_long_delay_through_a_hump():
    table = delayed(10)
    table["y"] += (table["x"].shift(10) ** 2 - 0.8 * table["x"].shift(10)).fillna(0)
    assert crossing(mdss.discover(table, lags=12)) == {("x", "y", 10)}


def test_the_lagged_gram_matrix_is_that_of_the_dense_columns():
    series, rows, groups = (
        np.random.default_rng(0).normal(size=(2, 50)),
        np.arange(4, 50),
        np.arange(50) // 25,
    )
    columns = centred(np.vstack([series[:, rows - lag] for lag in range(5)]), groups[rows])
    gram = LaggedGram(series, rows, groups, 4)
    assert np.array([gram[place] for place in range(10)]) == pytest.approx(columns @ columns.T)
    assert gram.diagonal() == pytest.approx((columns**2).sum(axis=1))


def test_rules_on_lagged_causes():
    def found(**rules):
        return mdss.discover(delayed(1), lags=6, knowledge=mdss.Knowledge(**rules))

    assert "forbid ('x:1', 'y')" in found(roots=["y"]).notes[0]
    assert ("x", "y", 1) not in crossing(found(forbidden=[("x:1", "y")]))
    assert crossing(found(required=[("y:5", "x")])) == {("x", "y", 1), ("y", "x", 5)}
    for rules, message in [
        ({"required": [("x:7", "y")]}, "needs rows in time, and lags=7"),
        ({"required": [("x:1", "y")], "forbidden": [("x:1", "y")]}, "both required and forbidden"),
        ({"forbidden": [("y", "x:1")]}, "names 'x:1'"),
    ]:
        with pytest.raises(mdss.InputError, match=message):
            found(**rules)


def test_measurement_noise_on_smooth_series_adds_no_edge():
    noise = np.random.default_rng(0).normal(size=(2, 3, 3000))
    series = lfilter([1], [1, -0.9], noise[0]).cumsum(axis=0)  # a -> b -> c
    table = pd.DataFrame((series + 0.2 * series.std(axis=1, keepdims=True) * noise[1]).T, columns=list("abc"))
    result = mdss.discover(table, np.arange(3000) // 300, time_order=True)
    assert joined(result) == {"ab", "bc"}
    assert "measured with noise" in result.notes[0]
