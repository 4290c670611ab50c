"""A graph that the user gives, and the objections to it."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from support import COLLIDER, collider, settled

import mdss_plugin as mdss

DATA, DOMAINS = collider()
TABLE = DATA.assign(site=DOMAINS)
MATRIX = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]])


def objections(result):
    return [tuple(row) for row in result.objections[["first", "second", "kind"]].to_numpy()]


def test_every_form_of_a_graph_gives_the_result_of_the_search(tmp_path):
    found = mdss.discover(TABLE, "site", knowledge=mdss.Knowledge(forbidden=[("a", "b"), ("b", "a")]))
    found.to_tetrad(tmp_path / "graph.txt")
    forms = [
        found.edges,
        COLLIDER,
        MATRIX,
        MATRIX.tolist(),
        found.to_networkx(domain="site"),
        found.to_causallearn(),
    ]
    for graph in [*forms, tmp_path / "graph.txt", [*COLLIDER, ("site", "a")]]:
        result = mdss.fit(TABLE, "site", graph=graph)
        assert (settled(result), result.changing, objections(result)) == (COLLIDER, ["a"], [])
        pd.testing.assert_frame_equal(result.weights, found.weights)
        pd.testing.assert_frame_equal(result.estimates, found.estimates)
    assert "no objection" in str(result)
    assert "no objection" in result.to_html()


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ([("a", "c")], [("b", "c", "missing edge")]),
        ([*COLLIDER, ("a", "b")], [("a", "b", "idle edge")]),
        ([("c", "a"), ("b", "c")], [("b", "a", "missing edge"), ("c", "a", "reversed arrow")]),
    ],
)
def test_each_kind_of_objection(graph, expected, tmp_path):
    result = mdss.fit(TABLE, "site", graph=graph, bootstrap=2)
    assert (settled(result), objections(result)) == (set(graph), expected)
    assert "The data object to the graph" in str(result)
    result.save(tmp_path / "result.json")
    assert objections(mdss.load(tmp_path / "result.json")) == expected


def test_one_missing_edge_is_listed_once(toy):
    result = mdss.fit(toy.data, toy.domains, graph=[("V1", "V2"), ("V2", "V3")])
    assert objections(result) == [("V3", "V4", "missing edge")]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"graph": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle through 'a', 'b', 'c'"),
        ({"graph": nx.Graph([("a", "c")])}, "without a direction"),
        ({"graph": [("a", "a")]}, "to itself"),
        ({"graph": [("a", None)]}, "without an effect"),
        ({"graph": [("a", "z")]}, "names 'z'"),
        ({"graph": nx.DiGraph({"z": []})}, "names 'z'"),
        ({"graph": MATRIX, "search": "ges"}, "does not search"),
        ({"graph": MATRIX, "penality": 2}, "Unknown option"),
        ({"graph": MATRIX, "knowledge": mdss.Knowledge(roots=["c"])}, "into a root"),
    ],
)
def test_a_bad_request_is_named(arguments, reason):
    with pytest.raises(mdss.InputError, match=reason):
        mdss.fit(TABLE, "site", **arguments)


def test_a_true_graph_seldom_meets_an_objection_and_a_weak_edge_left_out_is_named():
    objected = named = 0
    for seed in range(20):
        problem = mdss.simulate.sample(5, change=("mean", "mixed")[seed % 2], seed=seed)
        objected += bool(len(mdss.fit(problem.data, problem.domains, graph=problem.dag).objections))
        cause = problem.data.iloc[:, seed % 5]
        cause = cause / (cause - cause.groupby(problem.domains).transform("mean")).std()
        table = problem.data.assign(
            new=0.204 * cause + np.random.default_rng([seed, 1]).normal(size=len(cause))
        )
        listed = objections(mdss.fit(table, problem.domains, graph=np.pad(problem.dag, (0, 1))))
        named += any({first, second} == {cause.name, "new"} for first, second, _ in listed)
    assert (objected <= 2, named >= 18) == (True, True), (objected, named)


def test_a_matrix_with_too_few_rows_is_named():
    toy = mdss.simulate.toy()
    with pytest.raises(mdss.InputError, match="has 2 rows, but a matrix needs one for each of its 4 columns"):
        mdss.fit(toy.data, toy.domains, graph=pd.DataFrame(0, range(2), toy.data.columns))
