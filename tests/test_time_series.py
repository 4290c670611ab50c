"""Series and panels, through the public entrances."""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from support import joined

import mdss_plugin as mdss
from mdss_plugin import limits
from mdss_plugin.plots.style import png
from mdss_plugin.time import arrangement

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def skeleton(dag):
    return (dag + dag.T).tolist()


def lagged(result):
    return {row[:3] for row in result.lagged.itertuples(index=False, name=None) if row[0] != row[1]}


def delayed(seed=0, memory=0.6, steps=1200):
    """a acts on b one step later, and nothing acts within a step."""
    values = np.random.default_rng(seed).normal(size=(steps, 2))
    for step in range(1, steps):
        values[step] += memory * values[step - 1] + [0, 0.8 * values[step - 1, 0]]
    return pd.DataFrame(values, columns=["a", "b"])


@pytest.fixture(scope="module")
def jump():
    """a -> b by day, where b's own mean rises by 2 from 28 October 2020."""
    a, noise = np.random.default_rng(0).normal(size=(2, 600))
    days = pd.date_range("2020-01-02", periods=600)
    return pd.DataFrame({"a": a, "b": a + noise + 2 * (np.arange(600) >= 300), "day": days})


@pytest.mark.parametrize(
    "kind",
    [
        {"drift": True},
        {"breaks": 3},
        {"memory": True},
        {"lags": 2, "domains": 3, "steps": 400},
        {"panel": True, "domains": 60, "steps": 12},
    ],
    ids=lambda kind: next(iter(kind)),
)
def test_each_kind_of_series(kind):
    problem = mdss.simulate.series(5, **kind, seed=1)
    result = mdss.discover(problem.data, problem.domains, time=problem.time, lags=kind.get("lags", 0))
    assert skeleton(result.dag) == skeleton(problem.dag)
    assert not (result.pdag & ~result.pdag.T & problem.dag.T).any()
    assert result.changing == problem.changing
    assert lagged(result) == set(problem.lagged)


def test_a_jump_is_dated_and_laid_on_its_mechanism(jump):
    result = mdss.discover(jump, time="day")
    assert result.changing == ["b"]
    [found] = result.jumps.itertuples()
    assert (found.variable, round(found.after - found.before)) == ("b", 2)
    assert abs(found.time - jump["day"][300]) < pd.Timedelta(days=5)
    assert result.periods["start"].tolist() == [jump["day"][0], found.time]
    assert set(result.shifts["start"]) <= set(result.periods["start"])
    assert "1 break in time" in str(result)
    assert result.plot_changes().axes[0].get_xlabel() == "day"


@pytest.mark.parametrize(
    "spell",
    [
        lambda days: days.dt.strftime("%Y-%m-%d"),
        lambda days: days.dt.strftime("%d/%m/%Y"),
        lambda days: days.dt.strftime("%m/%d/%Y"),
        lambda days: days.dt.strftime("%d %b %Y"),
        lambda days: days.dt.tz_localize("Europe/Paris"),
        lambda days: days.dt.to_period("D"),
        lambda days: days.dt.date,
        lambda days: days - days[0],
        lambda days: 0.1 * (days - days[0]).dt.days,
    ],
)
def test_neither_the_spelling_of_times_nor_the_order_of_rows_matters(jump, spell):
    expected = mdss.discover(jump, time="day")
    result = mdss.discover(jump.assign(day=spell(jump["day"])).sample(frac=1, random_state=0), time="day")
    assert list(result.domains.values()) == list(expected.domains.values())
    assert result.edges["strength"].tolist() == pytest.approx(expected.edges["strength"].tolist())


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([f"{day}/{month}/2020" for month in (1, 2) for day in range(1, 11)], "day first.*--date-format"),
        (["2020-01-01"] * 19 + ["soon"], "'soon', which cannot be read as a date"),
        (range(19), "one value for each of 20 rows"),
        ([np.inf] * 20, "infinity"),
        ("when", "no time column 'when'"),
    ],
)
def test_bad_times(times, cause):
    with pytest.raises(mdss.InputError, match=cause):
        mdss.discover(delayed(steps=20), time=times)


@pytest.mark.parametrize(
    ("times", "note"),
    [
        (np.r_[0:150, 200:350], "1 gap of over"),
        (np.random.default_rng(0).exponential(size=300).cumsum(), "uneven"),
        (np.arange(300) // 2, "300 rows share their time"),
    ],
)
def test_odd_steps_are_named(times, note):
    assert any(note in text for text in mdss.discover(delayed(steps=300), time=times).notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"lags": 121}, "limit is 120"),
        ({"lags": 1, "time_order": False}, "time_order"),
        ({"lags": 15}, "fewer lags"),
    ],
)
def test_bad_lags(options, cause):
    with pytest.raises(mdss.InputError, match=cause):
        mdss.discover(delayed(steps=20), time=np.arange(20), **options)


def test_the_refusal_of_long_lags_quotes_the_true_size(monkeypatch):
    monkeypatch.setattr(limits, "STATISTICS", 100)
    monkeypatch.setattr(arrangement, "ROOM", 25)
    knowledge = mdss.Knowledge(required=[(f"x:{lag}", "x") for lag in range(4, 12)])
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
    with pytest.raises(mdss.InputError, match=r"at 169 numbers .* limit is 100\."):  # x, 11 lags and a trend
        mdss.discover(table, time=np.arange(200), lags=11, knowledge=knowledge)


def test_segments_find_the_breaks_in_any_row_order():
    problem = mdss.simulate.series(5, 1500, breaks=4)
    rows = np.random.default_rng(0).permutation(1500)
    labels = mdss.segments(problem.data.iloc[rows], problem.time[rows])[np.argsort(rows)]
    assert np.flatnonzero(np.diff(labels)) + 1 == pytest.approx(problem.breaks, abs=10)


@given(st.integers(0, 1000))
def test_a_series_without_breaks_is_one_segment(seed):
    assert not mdss.segments(mdss.simulate.series(3, 400, lags=1, seed=seed).data).any()


@pytest.mark.parametrize("dated", [True, False])
def test_independent_random_walks_are_not_joined(dated):
    runs_with_edges = 0
    for seed in range(20):
        walks = np.random.default_rng(seed).normal(size=(600, 4)).cumsum(axis=0)
        options = (
            {"time": np.arange(600)} if dated else {"domains": mdss.windows(600, 200), "time_order": True}
        )
        runs_with_edges += mdss.discover(walks, **options).dag.any()
    assert runs_with_edges <= 1


@pytest.mark.parametrize("seed", range(3))
def test_only_the_walks_that_are_tied_are_joined(seed):
    rng = np.random.default_rng(seed)
    a, u, v = rng.normal(size=(3, 1200)).cumsum(axis=1)
    table = pd.DataFrame({"a": a, "b": 1.5 * a + rng.normal(size=1200), "u": u, "v": v})
    assert joined(mdss.discover(table, mdss.windows(table, 200), time_order=True)) == {"ab"}


@pytest.mark.parametrize(
    ("shared", "note"),
    [
        (np.linspace(0, 10, 2880), "drifts within domains"),
        (np.sin(np.arange(2880) * np.pi / 12), "cycle of 24"),
    ],
    ids=["trend", "cycle"],
)
def test_a_shared_trend_or_cycle_adds_no_edge(shared, note):
    table = shared[:, None] + np.random.default_rng(0).normal(size=(2880, 2))
    in_windows = mdss.discover(table, mdss.windows(table, 720), time_order=True)
    in_time = mdss.discover(table, time=np.arange(2880))
    assert not in_windows.dag.any()
    assert any(note in text for text in in_windows.notes)
    assert not in_time.dag.any()
    assert in_time.changing == ["X1", "X2"]
    assert not in_time.changes["weights"].any()


@pytest.mark.parametrize("memory", [0, 0.6])
def test_a_lagged_cause_is_listed_or_named(memory):
    table = delayed(memory=memory)
    unlisted = mdss.discover(table, mdss.windows(table, 300), time_order=True)
    listed = mdss.discover(table, mdss.windows(table, 300), lags=2)
    assert not unlisted.dag.any()
    assert unlisted.lagged.empty
    assert any("'a on b'" in note and "lags=1" in note for note in unlisted.notes)
    assert not listed.dag.any()
    assert lagged(listed) == {("a", "b", 1)}


def test_lagged_weights_are_those_of_statsmodels():
    table = delayed() * [10, 0.1]
    found = mdss.discover(table, time=table.index, lags=1).lagged
    fit = sm.OLS(table["b"], sm.add_constant(table.shift()), missing="drop").fit()
    assert found.loc[found["effect"] == "b", "weight"].tolist() == pytest.approx(
        fit.params[1:].tolist(), rel=1e-5
    )


@pytest.mark.parametrize("by", ["domain", "gap"])
def test_no_lag_crosses_a_domain_or_a_gap(by):
    """The first b of each stretch repeats the last a before it, and is otherwise unrelated."""
    a, b = np.random.default_rng(0).normal(size=(2, 900))
    b[3::3] = a[2:-1:3]
    stretch, table = np.arange(900) // 3, pd.DataFrame({"a": a, "b": b})
    options = {"domains": stretch} if by == "domain" else {"time": np.arange(900) + 9 * stretch}
    assert lagged(mdss.discover(table, lags=1, **options)) == set()
    assert lagged(mdss.discover(table, time=np.arange(900), lags=1)) == {("a", "b", 1)}


def test_lagged_causes_reach_every_output():
    result = mdss.discover(delayed(), time=np.arange(1200), lags=1, bootstrap=3)
    graph = result.to_networkx()
    assert set(graph.edges) == {("a:1", "a"), ("a:1", "b"), ("b:1", "b")}
    assert nx.parse_graphml(result.to_graphml()).edges["a:1", "b"]["lag"] == 1
    assert '"a:1" -> "b"' in result.to_dot()
    assert "a:1 --> b" in result.to_tetrad()
    assert "1 lagged cause" in str(result)
    assert "a\n1 step back" in [text.get_text() for text in result.plot().axes[0].texts]
    assert result.lagged["edge_frequency"].tolist() == [1, 1, 1]


def test_a_panel_says_when(tmp_path):
    problem = mdss.simulate.series(4, 10, 40, panel=True, changing_probability=1, edge_probability=0)
    result = mdss.discover(problem.data, problem.domains, time=[f"{2000 + t}-01-01" for t in problem.time])
    assert not result.dag.any()
    assert result.shifts["domain"].str.startswith("all units, 200").any()
    assert {ax.get_xlabel() for ax in result.plot_changes().axes} == {"time", "mean at average parents"}
    result.save(tmp_path / "result.json")
    loaded = mdss.load(tmp_path / "result.json")
    for name in "periods", "shifts", "estimates", "jumps":
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(result, name), check_dtype=False)
    assert str(loaded) == str(result)
    assert png(loaded.plot_changes())


@pytest.mark.parametrize(
    "options",
    [
        {"model": "kernel"},
        {"model": "additive"},
        {"search": "ges"},
        {"direction": "covariance"},
        {"direction": "hsic"},
    ],
    ids=str,
)
def test_time_goes_with_other_options(jump, options):
    result = mdss.discover(jump, time="day", lags=1, **options)
    assert (joined(result), result.changing) == ({"ab"}, ["b"])


def test_time_goes_with_categories_and_gaps():
    table = delayed()
    table["c"] = np.where(table["b"] + np.random.default_rng(1).normal(size=1200) > 0, "wet", "dry")
    table = table.mask(np.random.default_rng(2).random(table.shape) < 0.05)
    result = mdss.discover(table, time=table.index, lags=1)
    assert (joined(result), lagged(result)) == ({"bc"}, {("a", "b", 1)})


def test_compare_takes_times(jump):
    assert mdss.compare(jump, None, [[0, 1], [0, 0]], methods=["mdss"], time="day")["SHD"].tolist() == [0]


@pytest.mark.parametrize("model", ["auto", "kernel"])
def test_time_order_removes_false_edges(model):
    uncorrected = corrected = 0
    for seed in range(5):
        problem = mdss.simulate.sample(4, 5, 300, edge_probability=0, autocorrelation=0.95, seed=seed)
        with pytest.warns(mdss.DataWarning, match="time_order=True"):
            uncorrected += mdss.discover(problem.data, problem.domains, model=model).dag.sum()
        corrected += mdss.discover(problem.data, problem.domains, model=model, time_order=True).dag.sum()
    assert uncorrected >= 12
    assert corrected == 0


def test_time_order_keeps_true_edges_and_changes():
    problem = mdss.simulate.sample(5, 8, 300, autocorrelation=0.8, change="mixed", seed=2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = mdss.discover(problem.data, problem.domains, time_order=True)
    assert skeleton(result.dag) == skeleton(problem.dag)
    assert result.changing == problem.changing


@pytest.mark.parametrize(
    ("rows", "sizes"), [(12, [4, 4, 4]), (13, [4, 4, 5]), (14, [4, 4, 4, 2]), (np.zeros((4, 2)), [4])]
)
def test_windows(rows, sizes):
    assert mdss.windows(rows, 4).tolist() == np.repeat(range(len(sizes)), sizes).tolist()


@pytest.mark.parametrize("size", [1, 11, 2.5])
def test_a_bad_window_size(size):
    with pytest.raises(mdss.InputError, match="window size"):
        mdss.windows(10, size)


def test_no_window_has_a_single_row():
    assert mdss.windows(5, 2).tolist() == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("seed", [21, 25])
def test_drift_is_cut_finely_enough_to_leave_the_arrows_right(seed):
    problem = mdss.simulate.series(steps=2000, drift=True, seed=seed)
    result = mdss.discover(problem.data, problem.domains, time=problem.time)
    assert mdss.metrics.shd(result.dag, problem.dag) <= 1
