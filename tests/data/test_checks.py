"""Awkward data, at every entrance."""

import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, edges, needs_rl

import mdss_plugin as mdss
from mdss_adapters.causal_learn import boss, ges
from mdss_plugin.data.outliers import gross_outliers


def through_rl(data, domains=None, **options):
    from mdss_adapters.gcastle import RL

    learner = RL(score_type="MDS", nb_epoch=20)
    learner.learn(data, domains=domains, **options)
    return learner.mdss_result


def through_ges(data, domains=None, **options):
    return ges(data, "local_score_MDS", parameters={"domains": domains, **options})["mdss"]


def through_boss(data, domains=None, **options):
    return boss(data, "local_score_MDS", {"domains": domains, **options}).mdss


@pytest.fixture(params=[mdss.discover, through_ges, through_boss, pytest.param(through_rl, marks=needs_rl)])
def run(request):
    return request.param


def test_a_missing_value_drops_its_row(run):
    data, domains = collider()
    data.loc[5, "b"] = np.nan
    with pytest.warns(mdss.DataWarning, match="Dropped 1 of 400 rows .* column 'b'") as caught:
        result = run(data, domains)
    assert caught[0].filename == __file__
    assert (result.dropped_rows, result.domains["0"], edges(result)) == (1, 79, COLLIDER)
    with pytest.raises(ValueError, match="missing in column 'b'"):
        run(data, domains, missing="raise")


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_label_is_a_missing_value(run, gap):
    data, domains = collider()
    with pytest.warns(mdss.DataWarning, match="domain labels"):
        result = run(data, [gap, *(f"site {label}" for label in domains[1:])])
    assert (result.dropped_rows, len(result.domains)) == (1, 5)


def test_a_domain_that_loses_all_its_rows_is_named():
    data, domains = collider()
    data.loc[domains == 2, "b"] = np.nan
    with pytest.warns(mdss.DataWarning, match="No row is left of domain '2'"):
        mdss.discover(data, domains, missing="drop")


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda data: data["a"].where(data.index != 3, np.inf) ** 3, "'d' holds infinity"),
        (lambda data: [1.5] * 7 + ["n.d."] * 393, r"'d' \(first: 'n.d.'\).*drop\(columns"),
        (lambda data: pd.date_range("2020", periods=400), r"'d' \(first: '2020-01-01"),
        (lambda data: data["a"] + 1j, "not numbers: 'd'"),
        (lambda data: np.nan, "'d' has no values"),
    ],
)
def test_a_bad_column_is_named(run, column, message):
    data, domains = collider()
    with pytest.raises(ValueError, match=message):
        run(data.assign(d=column), domains)


def test_a_constant_column_stays_isolated(run):
    data, domains = collider()
    with pytest.warns(mdss.DataWarning, match="'one' is constant"):
        result = run(data.assign(one=1)[["a", "one", "b", "c"]], domains)
    assert (result.names, edges(result), result.changing) == (["a", "one", "b", "c"], COLLIDER, ["a"])


def test_a_column_constant_within_each_domain_is_changing(run):
    data, domains = collider()
    with pytest.warns(mdss.DataWarning, match="'dose' is constant within each domain"):
        result = run(data.assign(dose=0.1 * domains), domains)
    assert (edges(result), result.changing) == (COLLIDER, ["a", "dose"])


@pytest.mark.parametrize("name", ["b", "c"])
def test_a_knock_out_counts_as_a_change(run, name):
    data, domains = collider()
    data.loc[domains == 1, "c"] += data["b"]
    data.loc[domains == 1, name] = 0
    result = run(data, domains)
    assert (edges(result), result.changing) == (COLLIDER, ["a", name])


@pytest.mark.parametrize("dtype", ["Float64", "Int64", "float32", object, "category", str])
def test_column_types_give_the_result_of_float64(dtype):
    data, domains = collider()
    data = (data * 100).round().assign(flag=np.random.default_rng(0).random(400) < 0.5)
    typed = data.astype(dict.fromkeys("abc", dtype))
    expected = mdss.discover(data.astype(float), domains)
    pd.testing.assert_frame_equal(mdss.discover(typed, domains).edges, expected.edges)


@pytest.mark.parametrize(
    "relabel",
    [
        lambda labels: np.array(list("zyxab"))[labels],
        lambda labels: pd.to_datetime(labels, unit="D"),
        lambda labels: pd.Categorical(labels, categories=range(9, -1, -1)),
        lambda labels: labels[:, None],
        lambda labels: pd.MultiIndex.from_arrays([labels // 2, labels % 2]),
        lambda labels: labels[:, None].tolist(),
        lambda labels: pd.DataFrame({"site": labels * -0.5}),
        lambda labels: [("site", label) for label in labels],
    ],
)
def test_any_kind_of_label(relabel):
    data, domains = collider()
    result = mdss.discover(data, relabel(domains))
    assert (edges(result), list(result.domains.values())) == (COLLIDER, [80] * 5)


def test_labels_that_print_alike_are_refused():
    data, domains = collider()
    with pytest.raises(mdss.InputError, match="'1' in more than one type"):
        mdss.discover(data, np.array([0, 1, "1", 3, 4], object)[domains])


def test_the_labels_may_be_a_column(run):
    data, domains = collider()
    data = data.assign(site=domains)
    assert run(data, "site").names == run(data, data["site"]).names == ["a", "b", "c"]


def test_a_time_index_is_refused_with_advice(run):
    with pytest.raises(ValueError, match=r"400 different labels .*windows"):
        run(collider()[0], np.arange(400))


def test_a_domain_with_fewer_rows_than_variables(run):
    data, domains = collider()
    data[["d", "e"]] = np.random.default_rng(2).normal(size=(400, 2))
    result = run(data[76:], domains[76:])
    assert result.domains["0"] == 4
    assert edges(result) == COLLIDER


def test_one_domain(run):
    with pytest.warns(mdss.DataWarning, match="one domain"):
        result = run(collider()[0], ["only"] * 400, time_order=False)
    assert (edges(result), result.changing) == (COLLIDER, [])


def test_one_variable(run):
    data, domains = collider()
    result = run(data[["a"]], domains)
    assert (result.dag.tolist(), result.changing) == ([[0]], ["a"])


def test_tables_per_domain_are_aligned_by_name(run):
    data, domains = collider()
    tables = {f"site {label}": table for label, table in data.groupby(domains)}
    tables["site 2"] = tables["site 2"][["c", "a", "b"]]
    assert edges(run(tables)) == COLLIDER
    tables["site 3"] = tables["site 3"][["a", "c"]]
    with pytest.raises(ValueError, match="'site 3' has no column 'b'"):
        run(tables, missing="drop")


def test_a_list_of_arrays_gets_the_hosts_names():
    result = mdss.discover(np.split(collider()[0].to_numpy(), 5))
    assert edges(result) == {("X1", "X3"), ("X2", "X3")}


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-9, 0), (1e-200, 0), (1e200, 0)])
def test_extreme_units(run, scale, shift):
    data, domains = collider()
    assert edges(run(data * scale + shift, domains)) == COLLIDER


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda data, domains: ([],), "holds no table"),
        (lambda data, domains: (data, domains[1:]), r"each of 400 rows. Its shape is \(399,\)"),
        (lambda data, domains: (data, "site"), "no domain column 'site'"),
        (lambda data, domains: (data["a"], domains), "table of rows and columns"),
        (lambda data, domains: (data[:0], domains[:0]), "empty"),
        (lambda data, domains: (data[:3], domains[:3]), "at least 4"),
        (lambda data, domains: (data[["a", "a"]], domains), "more than one column is named 'a'"),
        (lambda data, domains: (data, np.ones((400, 2))), r"each of 400 rows. Its shape is \(400, 2\)"),
        (lambda data, domains: (data.sample(frac=1, random_state=0), pd.Series(domains)), "another order"),
        (lambda data, domains: (data, pd.Series(domains).sample(frac=1, random_state=0)), "another order"),
    ],
)
def test_bad_shapes(arguments, message):
    with pytest.raises(mdss.InputError, match=message):
        mdss.discover(*arguments(*collider()))


def test_the_combinations_of_several_columns_are_the_domains(run):
    data, domains = collider(domains=4)
    result = run(data.assign(drug=domains % 2, heat=domains // 2), ["drug", "heat"])
    assert list(result.domains) == [f"drug={drug}, heat={heat}" for heat in (0, 1) for drug in (0, 1)]
    assert edges(result) == COLLIDER


def test_an_array_of_domains():
    data = collider()[0]
    assert edges(mdss.discover(data.to_numpy().reshape(5, 80, 3))) == {("X1", "X3"), ("X2", "X3")}


def test_text_and_gaps_and_the_new_options_reach_every_entrance(run):
    data, domains = collider(rows=150)
    data = data.assign(b=np.where(data["b"] > 0, "up", "down")).mask(np.eye(10, 3)[np.arange(750) % 10] > 0)
    with pytest.warns(mdss.DataWarning, match="Used 225 incomplete rows"):
        result = run(data, domains, reference=2, kinds={"c": "numeric"})
    assert (edges(result), set(result.shifts["domain"])) == (COLLIDER, set("0134"))


def test_outliers_are_found_where_a_domains_code_is_unused():
    column = np.random.default_rng(0).normal(size=200)
    column[150] = 1e4
    assert np.flatnonzero(gross_outliers(column, np.repeat([0, 2], 100), False)).tolist() == [150]
