"""What broke, and why: suspects, shifts, attribution and what-if, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import mdss_plugin as mdss
from mdss_plugin.answers.incidents.comparison import Comparison
from mdss_plugin.cli.main import main
from mdss_plugin.data.columns import Column
from mdss_plugin.data.copies import copies_among
from mdss_plugin.regression import least_squares

pytestmark = pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")


def incident(table, late, graph=None, **options):
    labels = np.where(late, "incident", "normal")
    if graph is None:
        return mdss.discover(pd.DataFrame(table), labels, reference="normal", **options)
    return mdss.fit(pd.DataFrame(table), labels, reference="normal", graph=graph, **options)


def first(result):
    """The culprit, on which `suspects` and `shifts` must agree."""
    suspects, shifts = result.suspects("incident"), result.shifts
    assert sorted(suspects["variable"]) == sorted(result.names)
    assert np.isfinite(suspects[["moved", "unexplained"]]).all(axis=None)
    assert (suspects["unexplained"] <= suspects["moved"]).all()
    assert not shifts["domain"].str.startswith("normal").any()
    assert (shifts["variable"][0], shifts["size"][0]) == (suspects["variable"][0], suspects["unexplained"][0])
    return suspects.iloc[0]


@pytest.mark.parametrize("level", [100, 0])
def test_a_metric_that_is_constant_until_it_breaks(level):
    rng, late = np.random.default_rng(0), np.arange(300) >= 240
    database = level - late * rng.uniform(2, 10, 300)
    site = 0.3 * database + rng.normal(0, 0.1, 300)
    result = incident({"database": database, "site": site, "traffic": rng.normal(500, 50, 300)}, late)
    assert first(result)["variable"] == "database"


def test_a_step_between_windows_is_the_same_with_times():
    rng, late = np.random.default_rng(0), np.arange(120) >= 60
    slow = lfilter([1], [1, -0.8], rng.normal(size=120))
    table = {"leak": 19 + 200 * late + 0.03 * slow, "cpu": rng.normal(size=120) + 3 * late}
    plain, timed = incident(table, late), incident(table, late, time=5 * np.arange(120) + 12000 * late)
    assert first(plain)["variable"] == first(timed)["variable"] == "leak"
    assert first(timed)["moved"] == pytest.approx(200 / (0.03 * slow[:60].std()), rel=0.05)
    assert "leak" in timed.changing


def loops(seed, period, jitter):
    rng = np.random.default_rng(seed)
    swings = lfilter(
        [1], [1, -1.98 * np.cos(2 * np.pi / period), 0.99**2], rng.normal(size=(1460, 6)), axis=0
    )[500:]
    return swings / swings.std(axis=0) + jitter * rng.normal(size=swings.shape)


@pytest.mark.parametrize(("period", "jitter"), [(100, 0.1), (300, 1.0)])
def test_the_swing_of_a_control_loop_is_no_break(period, jitter):
    assert sum(mdss.segments(loops(seed, period, jitter)).any() for seed in range(10)) <= 1
    stepped = loops(0, period, jitter)
    stepped[600:, 2] += 5 * stepped[:, 2].std()
    assert np.flatnonzero(np.diff(mdss.segments(stepped))) == pytest.approx([599], abs=2)
    assert mdss.discover(loops(0, period, jitter)[:, :3], time=np.arange(960), model="linear").jumps.empty


def test_a_slope_is_not_carried_far_beyond_its_range():
    rng, late = np.random.default_rng(0), np.arange(112) >= 56
    load, noise = rng.normal(size=(2, 112))
    hog = np.where(late, 100 + 10 * load, 0.065 + 0.01 * load)
    neighbour = np.where(late, 0.78 + 0.18 * noise, 0.28 + 0.05 * (load + noise))
    result = incident({"hog": hog, "neighbour": neighbour}, late, [("hog", "neighbour")])
    assert first(result)["moved"] == pytest.approx(100 / hog[:56].std(), rel=0.1)
    assert result.shifts["size"][1] == pytest.approx(0.5 / neighbour[:56].std(), rel=0.15)


def test_a_short_incident_is_not_put_on_the_caller():
    rng, fault = np.random.default_rng(0), np.r_[np.zeros(500), 20, 150, 200, 180]
    true = 14 + rng.normal(size=504) + fault
    service = 2 * true + 0.7 * rng.normal(size=504)
    table = {
        "database": true + 2 * rng.normal(size=504),
        "service": service,
        "site": service + 4 * rng.normal(size=504),
    }
    result = incident(table, fault > 0, [("database", "service"), ("service", "site")])
    assert first(result)["variable"] == "database"
    assert result.suspects("incident")["explained_by"].tolist() == ["", "database", "service"]


def test_a_fault_with_dips_keeps_its_size_and_a_held_metric_does_not_outrank_it():
    rng, late = np.random.default_rng(0), np.arange(400) >= 200
    hog = np.where(late & (np.arange(400) % 20 > 0), 90, 0.07 + rng.normal(0, 0.01, 400))
    held = 3e8 * (1 + 0.1 * late) + 4096 * (np.arange(400) // 50 % 2)
    found = first(incident({"hog": hog, "held": held}, late))
    assert (found["variable"], found["moved"]) == ("hog", pytest.approx(9000, rel=0.1))


def test_an_offset_does_not_hide_a_shift_and_a_level_can_be_the_culprit():
    rng, late = np.random.default_rng(0), np.arange(600) >= 400
    state = np.where(late & (np.arange(600) % 2 > 0), "stuck", rng.choice(["idle", "busy"], 600))
    result = incident({"pressure": (1013 + rng.normal(size=600) + 5 * late).round(1), "state": state}, late)
    assert first(result)["variable"] == "state"
    assert result.suspects("incident")["moved"][1] == pytest.approx(5, rel=0.1)


@given(st.integers(0, 999))
def test_copies_and_sums_give_their_columns_back(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, 40)) * 10 ** rng.uniform(-3, 3, (3, 1))
    values = dict(
        zip(rng.permutation(list("pqrst")), [a, b, c, 7 - c / 2, a / a.std() + b / b.std()], strict=True)
    )
    copies = copies_among(np.array(list(values.values())), list(map(Column, values)), np.array([20, 20]))
    assert len(copies) == 2
    for name, (sources, weights, intercept) in copies.items():
        assert intercept + np.dot(weights, [values[s] for s in sources]) == pytest.approx(
            values[name], abs=1e-6
        )


@pytest.fixture(scope="module")
def dump():
    rng, late = np.random.default_rng(0), np.arange(400) >= 300
    ok, load, shift = ~(late & (rng.random(400) < 0.7)), rng.normal(50, 5, 400), rng.integers(0, 3, 400)
    table = {
        "pump_ok": ok,
        "alarm": ~ok,
        "load": load,
        "half_load": load / 2,
        "version": 3,
        "build": 1 * late,
    }
    table |= {f"shift_{k}": shift == k for k in range(3)}
    return pd.DataFrame(table).assign(heat=load + 9 * ~ok + rng.normal(size=400)), late


def test_a_raw_dump_runs_and_every_name_can_be_asked_about(dump, tmp_path):
    table, late = dump
    table = table.drop(columns="build")
    result = incident(table, late, knowledge=mdss.Knowledge(roots=["load", "pump_ok"]))
    assert first(result)["variable"] == "pump_ok"
    assert sum("copies" in note for note in result.notes) == 1
    assert [
        result.effect(name, "heat").estimate for name in ("load", "half_load", "pump_ok")
    ] == pytest.approx([1, 2, -9], rel=0.1)
    assert result.attribute("pump_ok", "incident").attrs["observed"] == pytest.approx(
        table["pump_ok"][late].mean() - 1
    )
    result.save(tmp_path / "result.json")
    loaded = mdss.load(tmp_path / "result.json")
    rows = loaded.intervene({"load": 60})
    assert (rows["half_load"].round(6) == 30).all() and (rows["alarm"] != rows["pump_ok"]).all()
    assert (
        loaded.suspects("incident")["variable"].tolist() == result.suspects("incident")["variable"].tolist()
    )
    assert "Suspects in incident" in loaded.to_html()


def test_a_given_graph_may_name_copies_and_constants(dump):
    graph = [("pump_ok", "alarm"), ("pump_ok", "heat"), ("load", "heat"), ("version", "load")]
    result = incident(*dump, graph)
    suspects = result.suspects("incident").set_index("variable")
    assert suspects.loc[["alarm", "heat"], "explained_by"].tolist() == ["pump_ok"] * 2
    assert set(suspects.index[:2]) == {"build", "pump_ok"}
    assert len(result.edges) == 2


def test_the_command_goes_from_a_file_to_the_culprit(dump, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dump[0].drop(columns="build").assign(window=np.where(dump[1], "incident", "normal")).to_csv(
        "dump.csv", index=False
    )
    for command in (
        "discover dump.csv --domain window --reference normal --out .",
        "explain result.json --domain incident",
    ):
        assert main(command.split()) == 0
        assert "Suspects in incident" in capsys.readouterr().out
        assert pd.read_csv("suspects.csv")["variable"][0] == "pump_ok"


def test_time_outs_are_explained_where_they_arise(tmp_path):
    rng, day = np.random.default_rng(0), np.arange(4000) % 2
    database = 100 + 10 * rng.normal(size=4000) + 3000 * (rng.random(4000) < 0.005 + 0.025 * day)
    table = pd.DataFrame({"database": database, "site": database + 10 * rng.normal(size=4000)})
    result = mdss.fit(table, day, graph=[("database", "site")])
    why = result.attribute("site", 1)
    assert why.attrs["observed"] == pytest.approx(np.diff(table.groupby(day)["site"].mean())[0])
    assert why["contribution"].tolist() == pytest.approx([why.attrs["observed"], 0], abs=1.5)
    assert why["lower"][0] < 75 < why["upper"][0]
    result.save(tmp_path / "result.json")
    with pytest.raises(mdss.InputError, match="needs the rows"):
        mdss.load(tmp_path / "result.json").attribute("site", 1)


def test_a_shift_that_was_not_found_has_an_interval():
    site, held = np.arange(1000) % 10, 0
    for seed in range(20):
        x, noise = np.random.default_rng(seed).normal(size=(2, 1000))
        table = pd.DataFrame({"x": x, "y": x + noise + 0.3 * (site == 1)})
        why = (
            mdss.fit(table, site, graph=[("x", "y")], model="linear")
            .attribute("y", 1, 0)
            .set_index("variable")
        )
        assert (why["upper"] - why["lower"]).between(0.4, 0.8).all()
        held += why.at["y", "lower"] < 0.3 < why.at["y", "upper"]
    assert held >= 17


def test_a_wage_gap_is_printed_in_oaxacas_terms():
    group, (schooling, noise) = np.arange(900) % 2, np.random.default_rng(3).normal(size=(2, 900))
    table = pd.DataFrame(
        {"schooling": schooling + 0.15 * group, "wage": schooling + 0.65 * group + noise / 3}
    )
    why = mdss.fit(table, group, graph=[("schooling", "wage")]).attribute("wage", 1)
    composition = np.diff(table.groupby(group)["schooling"].mean())[0]
    assert why["contribution"].tolist() == pytest.approx([0.5, composition], abs=0.04)
    assert "unexplained" not in str(why)
    assert f"{why['contribution'][0]:+.3g} is structure" in str(why)


@pytest.mark.parametrize("where", ["C", "ABCDE"])
def test_the_region_that_fell_is_named(where):
    rng, june = np.random.default_rng(1), np.arange(2000) % 2
    region, ads = rng.choice(list("ABCDE"), 2000), rng.normal(10, 2, 2000)
    sales = 3 * ads + 5 * (region == "B") - 20 * june * np.isin(region, list(where)) + rng.normal(0, 4, 2000)
    result = mdss.discover(
        pd.DataFrame({"region": region, "ads": ads, "sales": sales}),
        june,
        knowledge=mdss.Knowledge(roots="region"),
    )
    assert ("lies in region" in str(result.attribute("sales", 1))) == (where == "C")
    assert ("lies in region = C" in str(result.attribute("sales", 1))) == (where == "C")


def test_two_treatments_that_overlap():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 2000)) < 0.5
    table = pd.DataFrame({"a": a, "b": b, "y": 1.0 * a + b - 1.5 * (a & b) + rng.normal(size=2000)})
    result = mdss.fit(table, np.arange(2000) % 4, graph=[("a", "y"), ("b", "y")])
    means = [result.intervene({"a": i, "b": j})["y"].mean() for j in (False, True) for i in (False, True)]
    assert means == pytest.approx([0, 1, 1, 0.5], abs=0.12)


def test_rows_keep_their_zeros_and_their_bounds():
    rng = np.random.default_rng(0)
    x, e, f = rng.normal(size=(3, 2000))
    table = pd.DataFrame({"x": x, "y": np.maximum(0, x + e - 0.5), "share": 1 / (1 + np.exp(-2 * x - f))})
    result = mdss.fit(table, np.arange(2000) % 4, graph=[("x", "y"), ("x", "share")])
    rows = result.intervene({}, rows=20_000)
    assert [(rows["y"] == 0).mean(), rows["y"].mean()] == pytest.approx(
        [(table["y"] == 0).mean(), table["y"].mean()], abs=0.03
    )
    assert rows["y"].max() < 1.5 * table["y"].max()
    assert rows["share"].between(0, 1).all()
    low, high = (result.intervene({"x": value}, rows=table) for value in (0, 1))
    assert (high - low)["y"].mean() == pytest.approx(0.5, abs=0.1)
    assert low["y"].min() == 0


def test_what_if_for_given_rows():
    rng, site = np.random.default_rng(0), np.arange(2000) % 4
    x = rng.normal(10, 2, 2000) + site
    table = pd.DataFrame(
        {"x": x, "y": 2 * x + rng.normal(size=2000), "sold": x + rng.logistic(size=2000) > 11}
    )
    table = table.assign(visits=rng.poisson(x / 4)).set_axis(range(5, 2005))
    result = mdss.fit(table, site, graph=[("x", "y"), ("x", "sold"), ("x", "visits")])
    pd.testing.assert_frame_equal(result.intervene({}, rows=table), table)
    raised = result.intervene({"x": lambda price: 1.1 * price}, rows=table)
    assert (raised - table[["x", "y"]])["y"].to_numpy() == pytest.approx(0.2 * x, rel=0.03)
    assert (raised["sold"] >= table["sold"]).all()
    assert raised["sold"].mean() == pytest.approx(np.mean(1 / (1 + np.exp(11 - 1.1 * x))), abs=0.03)
    assert raised["visits"].mean() == pytest.approx(1.1 * table["visits"].mean(), rel=0.04)
    usual, floored = (result.intervene(do) for do in ({}, {"x": lambda price: max(price, 12)}))
    assert floored["x"].to_numpy() == pytest.approx(usual["x"].clip(lower=12))
    with pytest.raises(mdss.InputError, match="lacks column 'y'"):
        result.intervene({}, rows=table.drop(columns="y"))


def test_a_family_of_aliased_columns_has_a_finite_fit():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(50, 2)) @ rng.normal(size=(2, 30))
    target = columns[:, 0] + rng.normal(size=50)
    both = np.column_stack([columns, target])
    gram = both.T @ both
    gram[:-1, :-1] += 1e-11 * (lambda noise: noise + noise.T)(rng.normal(size=(30, 30)) - 9 * np.eye(30))
    fit = least_squares(gram[..., None])
    residuals = target - columns @ np.linalg.lstsq(columns, target, rcond=1e-9)[0]
    assert fit.squares.item() == pytest.approx(residuals @ residuals)


def test_random_walks_that_drive_each_other_are_not_cut_into_pieces():
    def periods(seed):
        noise = np.random.default_rng(seed).normal(size=(400, 4))
        noise[:, 1:3] = noise[:, 1:3].cumsum(axis=0) / 7
        return len(set(mdss.segments(pd.DataFrame(noise.cumsum(axis=1)).assign(t=range(400)), time="t")))

    assert max(map(periods, range(40))) < 20


@pytest.mark.parametrize("total", ["costs", "total"])
@pytest.mark.parametrize("told", ["graph", "tiers", "nothing"])
def test_the_total_is_the_derived_column_whatever_its_name(total, told):
    rent, food, noise = np.random.default_rng(0).normal(size=(3, 1000))
    food = 0.5 * food - 0.8 * rent
    table = pd.DataFrame({"rent": rent, "food": food, total: rent + food, "y": rent + food + 0.3 * noise})
    if told == "graph":
        result = mdss.fit(table, graph=[("rent", "food"), ("food", total), ("rent", total), (total, "y")])
    else:
        tiers = [["rent"], ["food"], [total], ["y"]] if told == "tiers" else []
        result = mdss.discover(table, knowledge=mdss.Knowledge(tiers=tiers))
    effect = result.effect("food", "y")
    assert list(result.fitted_model.copies) == [total]
    assert effect.lower < 1 < effect.upper


def test_knowledge_can_make_a_difference_the_derived_column():
    income, tax = np.random.default_rng(0).normal(size=(2, 300))
    table = pd.DataFrame({"gross": income, "tax": tax, "net": income - tax})
    result = mdss.fit(table, graph=[("gross", "net"), ("tax", "net")])
    assert list(result.fitted_model.copies) == ["net"]


def test_a_copy_with_gaps_of_its_own():
    rng = np.random.default_rng(0)
    kg, noise = rng.normal(size=(2, 600))
    table = pd.DataFrame(
        {"kg": kg, "lb": np.where(rng.random(600) < 0.3, np.nan, 2.2 * kg), "y": 2 * kg + noise}
    )
    effect = mdss.discover(table, knowledge=mdss.Knowledge(roots=["kg", "lb"])).effect("kg", "y")
    assert 1.8 < effect.lower < 2 < effect.upper < 2.2


def test_one_hot_columns_are_not_set_one_at_a_time():
    level = np.arange(600) % 3
    table = pd.get_dummies(level, prefix="is", dtype=int).assign(y=np.random.default_rng(0).normal(level))
    with pytest.raises(mdss.InputError, match="Merge them"):
        mdss.discover(table, knowledge=mdss.Knowledge(roots=list(table)[:3])).intervene({"is_0": 1})


def test_of_two_breaks_the_command_shows_the_larger(tmp_path, capsys):
    step, noise = np.arange(720), np.random.default_rng(0).normal(size=(3, 720))
    database = noise[0] + 6 * (step >= 400) + 3 * (step >= 560) + noise[1]
    table = pd.DataFrame({"t": step, "load": noise[0], "db": database, "page": 2 * database + noise[2]})
    table.to_csv(tmp_path / "two.csv", index=False)
    main(["discover", str(tmp_path / "two.csv"), "--time", "t", "--out", str(tmp_path)])
    assert (
        "Suspects in 400 to 559, likeliest first, in standard deviations of 0 to 399"
        in capsys.readouterr().out
    )


def test_a_metric_that_was_not_measured_is_named():
    late, noise = np.arange(600) >= 300, np.random.default_rng(0).normal(size=(2, 600))
    table = pd.DataFrame(
        {"db": np.where(late, np.nan, noise[0]), "api": 2 * (noise[0] + 5 * late) + noise[1]}
    )
    suspects = mdss.fit(table, late, graph=[("db", "api")]).suspects(True)
    assert "'db' was not measured in both" in str(suspects)


def test_alarms_whose_products_contend_for_an_edge():
    rng = np.random.default_rng(11)
    raised = np.arange(120)[:, None] >= rng.integers(10, 110, 5)
    raised ^= rng.random((120, 5)) < 0.02
    assert len(mdss.discover(pd.DataFrame(raised, columns=list("abcde")), time_order=False).edges) >= 3


def test_a_small_domain_borrows_its_level_where_the_domains_are_alike():
    site, (x, noise) = np.arange(600) % 30, np.random.default_rng(0).normal(size=(2, 600))
    result = mdss.fit(pd.DataFrame({"x": x + site % 2, "y": x + site % 2 + noise}), site, graph=[("x", "y")])
    means = np.array([result.intervene({}, domain=each, rows=2000).mean() for each in range(30)])
    assert means[1::2, 0].mean() - means[::2, 0].mean() > 0.7
    assert np.std(means[:, 1] - means[:, 0]) < np.std(np.bincount(site, noise) / 20) / 2


@pytest.mark.parametrize("kind", ["log", "count"])
def test_a_column_on_a_log_scale_is_never_drawn_below_its_range(kind):
    rng, site = np.random.default_rng(0), np.arange(1000) % 2
    x, e, f = rng.normal(size=(3, 1000))
    amount = np.ceil(np.exp(3.5 + x + e)) if kind == "count" else np.exp(3.5 + x + e).clip(max=100)
    table = pd.DataFrame({"x": x, "amount": amount, "y": np.log(amount) + f})
    result = mdss.fit(table, site, graph=[("x", "amount"), ("amount", "y")], kinds={"amount": kind})
    assert "log(amount)" in set(result.columns["searched_as"])
    for rows in 2000, table:
        drawn = result.intervene({"x": -4}, rows=rows)
        assert np.isfinite(drawn).all(axis=None)
        assert (drawn["amount"] > 0).all()
    assert np.isfinite(result.attribute("y", 1)[["lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize(
    ("levels", "departing"),
    [([0, 5], [1]), ([0, 5, 5], [1, 2]), ([0, 5, 0], [1]), ([0, 5, 5, 0, 5], [1, 2, 4])],
)
def test_the_first_period_of_a_series_is_its_baseline(levels, departing):
    period = np.arange(len(levels)).repeat(150)
    noise = np.random.default_rng(0).normal(size=(2, len(period)))
    table = pd.DataFrame({"a": np.take(levels, period) + noise[0], "b": 6 * period + noise[1]})
    result = mdss.discover(table, time=np.arange(len(period)), model="linear")
    labels = list(result.domains)
    assert len(labels) == len(levels)
    assert labels[0] not in set(result.shifts["domain"])
    shifts = result.shifts.query("variable == 'a'")
    assert sorted(map(labels.index, shifts["domain"])) == departing
    assert shifts["size"].tolist() == pytest.approx([5] * len(departing), rel=0.15)


def test_a_curve_explains_a_move_within_its_range():
    late, (x, noise) = np.arange(1200) >= 1000, np.random.default_rng(0).normal(size=(2, 1200))
    x = np.where(late, 1.5 + x / 5, x)
    suspects = incident({"x": x, "y": x**2 + noise / 5}, late, [("x", "y")]).suspects("incident")
    assert suspects.set_index("variable").at["y", "unexplained"] < 0.2


@pytest.mark.parametrize(("cause", "effect"), ["ab", "ba"])
def test_along_an_open_edge_the_larger_move_explains_the_smaller(cause, effect):
    late, (a, noise) = np.arange(400) >= 300, np.random.default_rng(0).normal(size=(2, 400))
    rows = incident({"a": a + 60 * late, "b": a + noise + 60 * late}, late, [("a", "b")]).rows
    comparison = Comparison(rows, {effect: {cause: False}}, np.flatnonzero(~late), np.flatnonzero(late))
    assert [comparison.explanation(name).explained_by for name in "ab"] == ["", "a"]


def test_a_variable_that_ignores_its_cause_has_moved_only_within_the_causes_range():
    late, (x, noise) = np.arange(600) >= 500, np.random.default_rng(0).normal(size=(2, 600))
    near, far = (
        incident({"x": x / (1 + late) + step * late, "y": x + noise / 2}, late, [("x", "y")])
        .suspects("incident")
        .set_index("variable")
        for step in (2, 4.5)
    )
    assert near.at["y", "unexplained"] > 1.5
    assert far.at["y", "unexplained"] < 0.3


@pytest.mark.filterwarnings("ignore::mdss_plugin.DataWarning")
def test_an_incident_too_short_for_the_search_in_time_still_has_suspects():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(403, 2)), columns=["a", "b"])
    for row in range(2, 403):
        table.iloc[row] += 0.4 * table.iloc[row - 1] + 0.4 * table.iloc[row - 2]
    table.loc[400:, "b"] += 20
    table = table.assign(time=np.r_[:400, 500:506:2], domain=np.repeat(["normal", "incident"], [400, 3]))
    result = mdss.discover(table, "domain", time="time", reference="normal")
    assert "incident" not in result.domains
    assert result.suspects("incident")["variable"].iloc[0] == "b"


def test_a_shift_in_a_large_table_is_sized_whatever_the_pattern_of_its_rows():
    rng = np.random.default_rng(0)
    sites = np.repeat(np.arange(3), 50_000)
    # Every fourth row is high, so a sample of every fourth row would misjudge the spread.
    level = 4 * (np.arange(len(sites)) % 4 == 0) + rng.normal(size=len(sites))
    table = pd.DataFrame({"level": level + 2 * (sites == 2), "other": rng.normal(size=len(sites))})
    result = mdss.discover(table, sites, time_order=False)
    assert result.shifts["size"][0] == pytest.approx(2 / level.std(), abs=0.03)
