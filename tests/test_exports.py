import csv
from io import StringIO

import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest
from causallearn.utils.DAG2CPDAG import dag2cpdag
from support import AWKWARD_NAMES, COLLIDER, collider

import mdss_plugin as mdss
from mdss_plugin.results.exports import as_csv


@pytest.fixture(scope="module")
def result():
    return mdss.discover(*collider())


@pytest.fixture(scope="module")
def awkward(toy):
    return mdss.discover(toy.data.set_axis(AWKWARD_NAMES, axis=1), toy.domains)


def test_matrices_point_from_row_to_column(result):
    assert result.dag.tolist() == result.pdag.tolist() == [[0, 0, 1], [0, 0, 1], [0, 0, 0]]


def test_networkx(result):
    graph = result.to_networkx()
    assert set(graph.edges) == COLLIDER
    assert dict(graph.nodes(data="changing")) == {"a": True, "b": False, "c": False}
    assert graph.edges["a", "c"]["settled"] is True
    assert (nx.to_numpy_array(graph) == result.dag).all()


def test_causal_learn(result):
    graph = result.to_causallearn()
    a, _, c = graph.get_nodes()
    assert sorted(map(str, graph.get_graph_edges())) == ["a --> c", "b --> c"]
    assert graph.is_ancestor_of(a, c)
    assert not graph.is_ancestor_of(c, a)
    assert (dag2cpdag(graph).graph == graph.graph).all()


def test_dot_and_graphml(result, tmp_path):
    result.to_dot(tmp_path / "graph.dot")
    result.to_graphml(tmp_path / "graph.graphml")
    lines = pydot.graph_from_dot_file(tmp_path / "graph.dot")[0].get_edges()
    assert {(line.get_source(), line.get_destination()) for line in lines} == {('"a"', '"c"'), ('"b"', '"c"')}
    assert set(nx.read_graphml(tmp_path / "graph.graphml").edges) == COLLIDER


def test_an_open_edge_is_marked_in_each_export():
    result = mdss.discover(np.random.default_rng(0).normal(size=(200, 2)).cumsum(axis=1), np.arange(200) % 2)
    assert str(result.to_causallearn().get_graph_edges()[0]) == "X1 --- X2"
    assert "dir=none" in result.to_dot()
    assert [settled for *_, settled in result.to_networkx().edges(data="settled")] == [False]


def test_names_stay_text_in_graphml(awkward):
    assert list(nx.parse_graphml(awkward.to_graphml())) == AWKWARD_NAMES


def test_names_stay_text_in_dot(awkward):
    nodes = pydot.graph_from_dot_data(awkward.to_dot())[0].get_nodes()
    assert [node.get_label() for node in nodes[1:]] == ['"=1+1"', '"a\\"b"', '"$x_$"', '"<b>"']


def test_names_stay_text_in_a_spreadsheet(awkward):
    rows = list(csv.reader(StringIO(as_csv(awkward.edges))))
    assert [row[:2] for row in rows[1:]] == [["'=1+1", 'a"b'], ['a"b', "$x_$"], ["$x_$", "<b>"]]


def test_names_stay_text_in_a_notebook(awkward):
    page = awkward._repr_html_()
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    assert "mathjax_ignore" in page


def test_text_in_any_column_stays_text_in_a_spreadsheet():
    text = as_csv(pd.DataFrame({"explained_by": ["=cmd"], "size": [-1.5]}))
    assert text.splitlines()[1] == '"\'=cmd",-1.5'
