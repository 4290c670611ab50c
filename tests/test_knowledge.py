import numpy as np
import pytest
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from hypothesis import given
from hypothesis import strategies as st
from support import SEARCHES, acyclic, collider, edges, needs_rl, random_dag

import mdss_plugin as mdss
from mdss_plugin import Knowledge


def assert_obeyed(seed, **options):
    """The knowledge comes from an unrelated graph, so the data pull against it."""
    problem, rng = (
        mdss.simulate.sample(5, 5, 60, edge_probability=0.5, seed=seed),
        np.random.default_rng(seed),
    )
    names = np.array(list(problem.data))
    required = random_dag(5, 0.2, seed + 1)
    forbidden = (rng.random((5, 5)) < 0.3) & ~required & ~np.eye(5, dtype=bool)
    known = Knowledge(required=names[np.argwhere(required)], forbidden=names[np.argwhere(forbidden)])
    result = mdss.discover(problem.data, problem.domains, knowledge=known, **options)
    assert acyclic(result.dag)
    assert result.dag[required].all()
    assert not result.pdag[forbidden | required.T].any()


@given(
    st.integers(0, 10**6),
    st.sampled_from(["linear", "auto"]),
    st.sampled_from(["likelihood", "covariance", "hsic", "none"]),
)
@pytest.mark.parametrize("search", ["ges", "boss", "grasp", "exact"])
def test_required_and_forbidden_edges_are_obeyed(search, seed, model, direction):
    assert_obeyed(seed, search=search, model=model, direction=direction)


@needs_rl
@pytest.mark.parametrize(("seed", "direction"), [(0, "likelihood"), (1, "covariance"), (2, "hsic")])
def test_rl_obeys_them_too(seed, direction):
    assert_obeyed(seed, search="rl", direction=direction)


@pytest.mark.parametrize("search", SEARCHES)
def test_tiers_win_over_the_data(search):
    result = mdss.discover(*collider(), search=search, knowledge=Knowledge(tiers=[["c"], ["a", "b"]]))
    assert {("c", "a"), ("c", "b")} <= edges(result)
    assert not result.pdag[:, 2].any()


def test_a_required_edge_survives_pruning():
    data, domains = collider()
    result = mdss.discover(data[["a", "b"]], domains, knowledge=Knowledge(required=[("a", "b")]))
    assert result.edges.set_index(["cause", "effect"]).loc[("a", "b"), "strength"] < 0.1


def test_causal_learns_knowledge():
    a, b, c = map(GraphNode, "abc")
    theirs = BackgroundKnowledge().add_required_by_node(a, b).add_forbidden_by_pattern("b", "c")
    theirs.add_node_to_tier(c, 0).add_node_to_tier(a, 1)
    result = mdss.discover(*collider(), knowledge=theirs)
    assert result.options["knowledge"]["forbidden"] == [["a", "c"], ["b", "c"]]
    assert edges(result) == {("a", "b"), ("c", "a"), ("c", "b")}
    with pytest.raises(mdss.InputError, match=r"pattern 'X\.' in the BackgroundKnowledge fits none"):
        mdss.discover(*collider(), knowledge=BackgroundKnowledge().add_required_by_pattern("a", "X."))
    with pytest.raises(mdss.InputError, match="'X1'"):
        mdss.discover(*collider(), knowledge=theirs.add_node_to_tier(GraphNode("X1"), 0))


@needs_rl
def test_gcastles_knowledge():
    from castle.common.priori_knowledge import PrioriKnowledge

    theirs = PrioriKnowledge(3)
    theirs.add_required_edge(0, 1)
    theirs.add_forbidden_edges([(1, 2), (2, 1)])
    assert edges(mdss.discover(*collider(), knowledge=theirs)) == {("a", "b"), ("a", "c")}
    with pytest.raises(mdss.InputError, match="4 nodes"):
        mdss.discover(*collider(), knowledge=PrioriKnowledge(4))


@pytest.mark.parametrize(
    ("known", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is required, but also forbidden"),
        ({"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "into an earlier tier"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle through 'a', 'b', 'c'"),
        ({"required": [("a", "a")]}, "cycle through 'a'"),
        ({"required": [("a", "c"), ("b", "c")]}, "'c' has more required parents than max_parents"),
        ({"forbidden": [("a", "z")]}, "names 'z'"),
        ({"tiers": [["a"], ["a", "b"]]}, "'a' is in more than one tier"),
        ({"required": ("ab", "bc")}, "pairs"),
        ({"required": None}, "required must be a list"),
        ({"tiers": ["a", "b"]}, "lists of names"),
    ],
)
def test_a_contradiction_is_an_error(known, message):
    with pytest.raises(mdss.InputError, match=message):
        mdss.discover(*collider(), knowledge=Knowledge(**known), max_parents=1)
