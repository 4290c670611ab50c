import numpy as np
import pytest
from support import collider, settled

import mdss_plugin as mdss
from mdss_plugin.data import tetrad

NAMES = ["a", "b", "heart rate", "x1", "x2"]


@pytest.fixture
def file(tmp_path):
    def holding(text):
        (tmp_path / "file.txt").write_text(text, "utf-8")
        return tmp_path / "file.txt"

    return holding


def test_a_graph_is_written_and_read_back(file):
    data, domains = collider()
    result = mdss.discover(data.rename(columns={"c": "heart rate"}), domains)
    text = result.to_tetrad()
    assert text == "Graph Nodes:\na;b;heart.rate\n\nGraph Edges:\n1. a --> heart.rate\n2. b --> heart.rate\n"
    assert (tetrad.read_graph(file(text + "\nGraph Attributes:\nBIC: 3\n"), result.names) == result.dag).all()
    assert "1. a --- b\n" in tetrad.graph_text(
        np.array([[0, 1], [1, 0]]), ["a", "b"], np.zeros((2, 2)), set()
    )


def test_tiers_their_marks_and_stars_in_names(file):
    text = "/knowledge\naddtemporal\n// early\n1- a\n2 b\n3* x*\n"
    text += "forbiddirect\nb heart.rate\nrequiredirect\na b\n"
    known = tetrad.read_knowledge(file(text), NAMES)
    assert known["required"] == [("a", "b")]
    expected = "b>heart rate,b>a,x1>a,x2>a,x1>b,x2>b,a>x1,a>x2,x1>x2,x2>x1"
    assert {">".join(pair) for pair in known["forbidden"]} == set(expected.split(","))


def test_groups_quotes_and_a_requirement_that_lifts_a_ban(file):
    text = 'forbiddengroup\na b\nx1 "heart rate"\nrequiredgroup\na\nx*\n'
    assert tetrad.read_knowledge(file(text), NAMES) == {
        "required": [("a", "x1"), ("a", "x2")],
        "forbidden": [("a", "heart rate"), ("b", "x1"), ("b", "heart rate")],
    }


def test_a_latent_node_is_left_out_with_a_warning(file):
    text = "Graph Nodes:\n(L1);a;b;(L2)\n\nGraph Edges:\n1. a --> b\n2. L1 --> a\n3. b --> L2\n"
    with pytest.warns(mdss.DataWarning, match="'L1', 'L2'"):
        assert tetrad.read_graph(file(text), ["a", "b"]).tolist() == [[False, True], [False, False]]


def test_rules_on_the_domains_column_are_passed_over(file):
    data, domains = collider()
    path = file("/knowledge\naddtemporal\n1 site c\n2 b\nrequiredirect\nsite b\n")
    assert settled(mdss.discover(data[["b", "c"]].assign(site=domains), "site", knowledge=path)) == {
        ("c", "b")
    }


def test_discover_takes_the_path(file):
    data, domains = collider()
    path = file("/knowledge\naddtemporal\n1 c\n2 b\n")
    assert settled(mdss.discover(data[["b", "c"]], domains, knowledge=str(path))) == {("c", "b")}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (tetrad.read_graph, "Graph Edges:\n1. a o-> b", "line 2: .* not a directed edge"),
        (tetrad.read_graph, "Graph Edges:\n1. a --> z", "line 2 names 'z'"),
        (tetrad.read_graph, "a,b", "no line 'Graph Edges:'"),
        (tetrad.read_knowledge, "1 a", "line 1: '1 a' is not Tetrad's"),
        (tetrad.read_knowledge, "", "is empty"),
        (tetrad.read_knowledge, "forbiddengroup\na b", "line 2: .* a group of names"),
        (tetrad.read_knowledge, "/knowledge\nforbiddirect\na", "line 3: 'a' is not"),
        (tetrad.read_knowledge, "/knowledge\naddtemporal\n1 a\n2 a", "more than one tier"),
    ],
)
def test_a_bad_line_is_named(file, read, text, message):
    with pytest.raises(mdss.InputError, match=message):
        read(file(text), NAMES)
