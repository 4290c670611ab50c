"""Breaks in every kind of column, calendars, and long or known lags."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import joined, study_of

import mdss_plugin as mdss
from mdss_plugin.groups import centred
from mdss_plugin.scores.fits import fit_family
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


def test_units_that_are_stamped_at_different_hours_keep_their_working_days():
    days = pd.bdate_range("2020-01-01", periods=100).to_numpy()
    timeline = timeline_of(np.repeat([0, 1], 100), np.append(days, days + np.timedelta64(12, "h")))
    assert timeline.history.tolist() == [*range(100), *range(100)]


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

    assert "add ('x:1', 'y') to the forbidden edges" in found(roots=["y"]).notes[0]
    assert ("x", "y", 1) not in crossing(found(forbidden=[("x:1", "y")]))
    assert crossing(found(required=[("y:5", "x")])) == {("x", "y", 1), ("y", "x", 5)}
    for rules, message in [
        ({"required": [("x:7", "y")]}, "needs rows in time order, and lags=7"),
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


STEPS = np.arange(600)
LATE = STEPS >= 300


@pytest.mark.parametrize("noise_before", [0, 0.1])
def test_a_counter_that_wakes_up_adds_no_period_beside_its_break(noise_before):
    awake = np.arange(400) >= 340
    for seed in 7, 20, 21, 26:
        rng = np.random.default_rng(seed)
        if noise_before:
            counter = rng.normal(size=400) * np.where(awake, 1, noise_before) + awake / 2
        else:
            counter = np.convolve(rng.poisson(5, 400) * awake, np.ones(6))[:400]
        others = rng.normal(size=(400, 3))
        others[:, 0] += 4 * awake
        others[:, 1] += counter / counter[awake].std()
        assert cuts(np.column_stack([counter, others])) == pytest.approx([340], abs=3)


@pytest.mark.parametrize("spike", [40, 1000])
def test_spikes_neither_make_a_break_nor_hide_one(spike):
    for seed in range(3):
        table = np.random.default_rng(seed).normal(size=(600, 2))
        table[LATE, 0] += 1
        table[[100, 450, 500], 0] += spike * np.array([1, -1, 1])
        assert cuts(table) == pytest.approx([300], abs=15)


def test_a_break_among_half_as_many_columns_as_rows():
    table = np.random.default_rng(0).normal(size=(120, 60))
    table[60:, :4] += 2
    assert cuts(table) == pytest.approx([60], abs=2)


def test_a_weight_that_changes_its_sign_is_a_break():
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    assert cuts(np.column_stack([x, np.where(LATE, 0.6, -0.6) * x + noise])) == pytest.approx([300], abs=15)


def test_a_change_of_spread_is_placed_well():
    for seed in range(6):
        table = np.random.default_rng(seed).normal(size=(600, 2))
        table[LATE, 0] *= 4
        assert cuts(table) == pytest.approx([300], abs=8)


def test_a_trend_is_no_run_of_breaks_and_hides_none():
    for seed in range(2, 5):
        noise = np.random.default_rng(seed).normal(size=(2, 600))
        assert cuts(np.column_stack([noise[0] + STEPS / 40, noise[1] + LATE])) == pytest.approx([300], abs=15)


def test_a_weak_edge_does_not_pay_for_the_lags_that_it_brings():
    x, noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 5000)))
    assert joined(mdss.discover(pd.DataFrame({"x": x, "y": 0.115 * x + noise}), time_order=True)) == {"xy"}


def test_a_slow_cause_passes_the_screening():
    x, noise = lfilter([1], [1, -0.99], np.random.default_rng(0).normal(size=(2, 600)))
    score = study_of(pd.DataFrame({"x": x, "y": 0.25 * x + noise}), None, time_order=True).model.score
    for child, parent in (0, 1), (1, 0):
        assert score.gains(child, (parent,))[0] > 0
        assert score.expected_gains([(child, ())])[0, parent] > 0


def test_a_lagged_cause_that_no_line_shows():
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    x = np.append(x, -x)
    table = pd.DataFrame({"x": x, "y": np.roll(x, 1) ** 2 + np.tile(noise, 2)})
    assert crossing(mdss.discover(table, lags=1)) == {("x", "y", 1)}


def test_autocorrelated_noise_is_no_lagged_cause():
    x, noise = lfilter([1], [1, -0.7], np.random.default_rng(0).normal(size=(2, 600)))
    result = mdss.discover(pd.DataFrame({"x": x, "y": x + noise}), lags=1)
    assert (joined(result), crossing(result)) == ({"xy"}, set())


def test_an_edge_gets_no_credit_for_making_its_own_lag_useful():
    x, noise = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 600)))
    model = study_of(pd.DataFrame({"x": x, "y": 0.3 * x + noise}), None, time_order=True).model
    persistence_cost = model.selection.persistence_cost(0, 1)
    assert fit_family(model, 1, (0,)).gains + persistence_cost <= model.score.gains(1, (0,)) + 1e-9


def test_centring_short_series_gives_them_no_memory():
    table = np.random.default_rng(0).normal(size=(1200, 2))
    assert study_of(table, np.arange(1200) // 6, time_order=True).dataset.rows == 1200


def test_two_units_with_shared_shocks_have_half_their_rows_left():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(600, 2)) + np.tile(rng.normal(size=(300, 2)), (2, 1))
    dataset = study_of(table, LATE, time=STEPS % 300).dataset
    assert dataset.inflation.covariance == pytest.approx(2, abs=0.1)


def test_luck_between_random_walks_is_neither_an_edge_nor_a_change():
    for seed in 1, 4, 5:
        walks = np.random.default_rng(seed).normal(size=(300, 4)).cumsum(axis=0)
        result = mdss.discover(walks, time=np.arange(300), lags=1)
        assert (joined(result), crossing(result), result.changing) == (set(), set(), [])


def test_segments_name_a_column_that_holds_infinity():
    with pytest.raises(mdss.InputError, match="'x' holds infinity"):
        mdss.segments(delayed(1).assign(x=np.inf))


def test_allowing_for_oscillations_adds_no_breaks():
    for seed in 0, 1, 3, 6:
        noise = np.random.default_rng(seed).normal(size=(400, 4))
        noise[:, 1:3] = noise[:, 1:3].cumsum(axis=0) / 7
        assert len(cuts(noise.cumsum(axis=1))) <= 5


def moved_alike(shared, units):
    """Three columns with no edges, which all follow `shared` and have a level of their own in each unit."""
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(units.max() + 1, 3))[units]
    return pd.DataFrame(shared[:, None] + levels + rng.normal(size=levels.shape), columns=list("abc"))


@pytest.mark.parametrize("by_wave", [[0, 2], [0, 1, 1, 1]])
def test_a_step_after_a_panels_first_wave_adds_no_edge(by_wave):
    units, times = np.divmod(np.arange(200 * len(by_wave)), len(by_wave))
    assert mdss.discover(moved_alike(np.array(by_wave)[times], units), units, time=times).edges.empty


@pytest.mark.parametrize("trend", [lambda t: t, lambda t: 10 * np.sin(t / 8)], ids=["straight", "curved"])
def test_a_trend_in_a_rotating_panel_adds_no_edge(trend):
    units, visits = np.divmod(np.arange(1200), 4)
    times = visits + np.random.default_rng(1).integers(50, size=300)[units]
    assert mdss.discover(moved_alike(trend(times), units), units, time=times).edges.empty


def test_a_trend_in_units_that_share_no_time_adds_no_edge():
    units, visits = np.divmod(np.arange(800), 4)
    assert mdss.discover(moved_alike(visits, units), units, time=np.arange(800)).edges.empty


def test_subjects_without_times_may_each_start_a_cycle_afresh():
    units, times = np.divmod(np.arange(1500), 250)
    table = moved_alike(2 * np.sin(2 * np.pi * times / 24), units)
    assert mdss.discover(table, units, time_order=True).edges.empty


@pytest.mark.parametrize("months", [60, 96])
def test_the_seasons_of_a_few_years_add_no_edge(months):
    table = moved_alike(2 * np.sin(2 * np.pi * np.arange(months) / 12), np.zeros(months, int))
    assert mdss.discover(table, time=pd.date_range("2010", periods=months, freq="MS")).edges.empty
