"""Why an outcome differs, what an intervention would do, and which open edge to settle first."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import expit
from support import ROOT, random_dag

import mdss_plugin as mdss
from mdss_plugin.cli.main import main
from mdss_plugin.graphs import reversible_edges
from mdss_plugin.plots.style import png

MONTH = np.repeat(["february", "march"], 1500)
MARCH = MONTH == "march"
GRAPH = [("price", "visits"), ("visits", "sales"), ("weather", "sales")]


def shop():
    """In March the price is 1 higher, and sales are 0.5 lower for a reason of their own."""
    price, visits, weather, sales = np.random.default_rng(0).normal(size=(4, 3000))
    price += MARCH
    visits -= 2 * price
    sales += visits + weather - 0.5 * MARCH
    return pd.DataFrame({"price": price, "visits": visits, "weather": weather, "sales": sales})


@pytest.fixture(scope="module")
def fitted():
    return mdss.fit(shop(), MONTH, graph=GRAPH)


def test_a_linear_model_gives_the_closed_form(fitted):
    """A mechanism's contribution is its own shift, times its total effect on the outcome."""
    table, weights = fitted.attribute("sales", "march", "february"), fitted.edges.set_index("cause")["weight"]
    means = shop().groupby(MONTH).mean().diff().iloc[1]
    found = table.set_index("variable")
    own = means["sales"] - weights["visits"] * means["visits"] - weights["weather"] * means["weather"]
    expected = {
        "price": means["price"] * weights["price"] * weights["visits"],
        "visits": (means["visits"] - weights["price"] * means["price"]) * weights["visits"],
        "weather": means["weather"] * weights["weather"],
        "sales": own,
    }
    assert found["contribution"].to_dict() == pytest.approx(expected, abs=1e-6)
    for name, truth in {"price": -2, "sales": -0.5}.items():
        assert found.at[name, "lower"] < truth < found.at[name, "upper"]
    assert table.attrs["observed"] == pytest.approx(means["sales"])
    assert table["contribution"].sum() + table.attrs["unexplained"] == pytest.approx(means["sales"])
    assert "error of the fitted model" in str(table)


def test_a_binary_outcome_is_split_by_shapleys_rule():
    x, noise = np.random.default_rng(0).normal(size=3000), np.random.default_rng(1).logistic(size=3000)
    table = pd.DataFrame({"x": x + 2 * MARCH, "y": x + 2 * MARCH + MARCH > noise})
    found = mdss.fit(table, MONTH, graph=[("x", "y")]).attribute("y", "march").set_index("variable")
    mean = [expit(x + shift).mean() for shift in range(4)]
    assert found.at["x", "lower"] < (mean[2] - mean[0] + mean[3] - mean[1]) / 2 < found.at["x", "upper"]
    assert found.at["y", "lower"] < (mean[1] - mean[0] + mean[3] - mean[2]) / 2 < found.at["y", "upper"]


def test_a_hundred_ancestors():
    shifts, month = np.arange(100)[:, None] % 10 == 0, MONTH[::3]
    values = (np.random.default_rng(0).normal(size=(100, 1000)) + shifts * (month == "march")).cumsum(axis=0)
    result = mdss.fit(pd.DataFrame(values.T).add_prefix("v"), month, graph=np.eye(100, k=1), model="linear")
    largest = result.attribute("v99", "march")[:10]
    assert set(largest["variable"]) == {f"v{place}" for place in range(0, 100, 10)}
    assert largest["contribution"].tolist() == pytest.approx([1] * 10, abs=0.3)


def test_a_period_is_compared_with_the_one_before():
    noise, time = np.random.default_rng(0).normal(size=(2, 800)), np.arange(800)
    load = noise[0] + 2 * (time >= 500)
    table = pd.DataFrame({"load": load, "heat": lfilter([1], [1, -0.5], load + noise[1])})
    result = mdss.fit(table, time=time, graph=[("load", "heat")])
    first = result.attribute("heat", list(result.domains)[-1]).iloc[0]
    assert (first["variable"], first["lower"] < 4 < first["upper"]) == ("load", True)


def test_a_series_with_two_steps_of_memory():
    load, noise = lfilter(
        [1], [1, -0.4, -0.3], np.random.default_rng(0).normal(size=(2, 3000)) + MARCH * [[1], [0]]
    )
    result = mdss.fit(
        pd.DataFrame({"load": load, "heat": load + noise}), MONTH, graph=[("load", "heat")], lags=2
    )
    first = result.attribute("heat", "march").iloc[0]
    assert (first["variable"], first["lower"] < 1 / 0.3 < first["upper"]) == ("load", True)


def test_a_series_that_wanders_is_not_followed_until_it_explodes():
    level = lfilter([1], [1, -1.002], np.random.default_rng(0).normal(size=3000))
    result = mdss.fit(pd.DataFrame({"x": level}), MONTH, graph=[], lags=1)
    table = result.attribute("x", "march")
    assert table.attrs["explained"] == pytest.approx(table.attrs["observed"], rel=0.05)
    assert "does not settle" in str(table)


def test_open_edges_give_a_range():
    x, y = np.random.default_rng(0).normal(size=(2, 3000))
    result = mdss.discover(pd.DataFrame({"x": x + MARCH, "y": x + y + 2.4 * MARCH}), MONTH)
    assert not result.edges["settled"].any()
    table = result.attribute("y", "march").set_index("variable")
    assert table.loc["x", ["least", "greatest"]].tolist() == pytest.approx([0, 1], abs=0.15)
    with pytest.warns(mdss.DataWarning, match="depend on open edges"):
        result.intervene({"x": 3}, "march")


def test_an_intervention_leaves_the_causes_alone(fitted):
    usual, held = (fitted.intervene(do, "february", rows=5000) for do in ({}, {"visits": 1}))
    assert usual.mean().tolist() == pytest.approx(shop()[~MARCH].mean().tolist(), abs=0.1)
    assert usual.std().tolist() == pytest.approx(shop()[~MARCH].std().tolist(), rel=0.05)
    assert held["price"].equals(usual["price"])
    assert held[["visits", "sales"]].mean().tolist() == pytest.approx([1, 1], abs=0.1)
    assert not fitted.intervene({}, seed=1).equals(fitted.intervene({}))
    with pytest.warns(mdss.DataWarning, match="'price' lies far outside"):
        fitted.intervene({"price": 100})


def test_simulated_rows_have_the_users_levels_and_dtypes(tmp_path):
    base = shop()
    table = pd.DataFrame(
        {
            "cost": np.exp(base["price"]).astype("float32"),
            "busy": base["visits"] > 0,
            "sky": np.array(["sun", "rain", "fog"])[np.digitize(base["weather"], [0, 1])],
            "size": pd.cut(base["sales"], 3, labels=["s", "m", "l"]),
            "age": (50 + 8 * base["weather"].shift(1, fill_value=0)).round().astype("Int64"),
            "staff": np.where(MARCH, 3, 4),
        }
    )
    with pytest.warns(mdss.DataWarning):
        mdss.fit(table, MONTH, graph=[("cost", "busy"), ("sky", "size")]).save(tmp_path / "result.json")
    drawn = mdss.load(tmp_path / "result.json").intervene({"sky": "fog"}, "march")
    assert drawn.dtypes.equals(table.dtypes)
    assert (set(drawn["sky"]), set(drawn["staff"]), drawn["cost"].min() > 0) == ({"fog"}, {3}, True)


def test_an_effect_some_steps_later():
    cooler, room, hall = np.random.default_rng(0).normal(size=(3, 1500))
    room = lfilter([1], [1, -0.8], room / 3 - np.roll(cooler, 1))
    hall = lfilter([1], [1, -0.6], hall / 3 + 0.3 * np.roll(room, 1))
    result = mdss.discover(pd.DataFrame({"cooler": cooler, "room": room, "hall": hall}), lags=2)
    for outcome, lag, truth in ("room", 0, 0), ("room", 1, -1), ("room", 2, -0.8), ("hall", 3, -0.42):
        effect = result.effect("cooler", outcome, lag=lag)
        assert truth - 0.06 < effect.lower <= truth <= effect.upper < truth + 0.06


def asked(result, dag):
    """`result`, with the equivalence class of `dag` for its graph."""
    names, pdag = [str(place) for place in range(len(dag))], dag | reversible_edges(dag, dag & False).T
    pairs = np.argwhere(dag).astype(str)
    edges = pd.DataFrame(pairs, columns=["cause", "effect"]).assign(strength=1, direction_probability=0.5)
    return replace(result, names=names, dag=dag * 1, pdag=pdag * 1, edges=edges)


def settled_by(dag, first, second):
    known = np.zeros_like(dag)
    known[[first, second], [second, first]] = True
    return reversible_edges(dag, known & False).sum() - reversible_edges(dag, known).sum() - 1


def test_the_first_question_settles_more_than_a_random_one():
    first, at_random = [], []
    for seed in range(40):
        problem = mdss.simulate.sample(7, 2, 300, edge_probability=0.3, changing_probability=0, seed=seed)
        result = mdss.discover(problem.data, problem.domains, model="linear")
        pairs = result.questions[["first", "second"]].map(result.names.index).to_numpy()
        if len(gains := [max(settled_by(problem.dag > 0, *pair), 0) for pair in pairs]) > 2:
            first.append(gains[0])
            at_random.append(np.mean(gains))
    assert np.mean(first) > np.mean(at_random) > 0


@given(st.integers(0, 999))
def test_what_an_answer_settles_is_what_meeks_rules_derive(fitted, seed):
    dag = random_dag(6, 0.6, seed)
    for a, b in combinations(range(6), 2):
        result = asked(fitted, dag)
        result.edges["direction_probability"] = 1.0
        for row in result.questions.query(f"first == '{a}' and second == '{b}'").itertuples():
            assert row.settles == settled_by(dag, a, b)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda result: result.attribute("sale", "march"), "names 'sale'"),
        (lambda result: result.attribute("sales", "april"), "names 'april'"),
        (lambda result: result.attribute("sales", "march", "march"), "'march' twice"),
        (lambda result: result.intervene({"cost": 1}), "names 'cost'"),
        (lambda result: result.intervene({"price": "high"}), "'high'"),
        (lambda result: result.intervene({}, rows=10**9), "Ask for fewer rows"),
        (lambda result: result.effect("price", "sales", lag=1), "needs rows in time"),
    ],
)
def test_what_is_unknown_is_named(fitted, ask, message):
    with pytest.raises(mdss.InputError, match=message):
        ask(fitted)


def test_the_command_explains_a_saved_result(fitted, tmp_path, capsys):
    fitted.save(tmp_path / "result.json")
    flags = ["--outcome", "sales", "--domain", "march", "--reference", "february"]
    assert main(["explain", str(tmp_path / "result.json"), *flags]) == 0
    assert str(fitted.attribute("sales", "march")) in capsys.readouterr().out
    assert (tmp_path / "attribution.png").read_bytes() == png(
        fitted.plot_attribution("sales", "march"), dpi=150
    )
    assert main(["explain", str(ROOT / "tests" / "saved" / "version_2.json"), *flags]) == 2
    assert "Run discover again" in capsys.readouterr().err
