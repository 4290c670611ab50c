from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from support import acyclic, has_extension, orientations, random_dag

from mdss_plugin.graphs import causal_order, cyclicity, extendable, is_acyclic, reversible_edges, unextendable

SEEDS = st.integers(0, 10**6)


def colliders(dag):
    return {
        (a, b, child)
        for child in range(len(dag))
        for a, b in combinations(np.flatnonzero(dag[:, child]), 2)
        if not (dag[a, b] or dag[b, a])
    }


@settings(max_examples=80)
@given(SEEDS, st.sampled_from([0.0, 0.25]))
def test_reversible_edges_match_the_enumerated_equivalence_class(seed, known_share):
    dag = random_dag(5, 0.6, seed)
    known = np.random.default_rng(seed + 1).random(dag.shape) < known_share
    members = [graph for graph in orientations(dag, dag & ~known) if colliders(graph) == colliders(dag)]
    assert (reversible_edges(dag, known) == dag & np.any(members, axis=0).T).all()


@given(SEEDS)
def test_cycles_are_found_as_networkx_finds_them(seed):
    graphs = (np.random.default_rng(seed).random((20, 5, 5)) < 0.25) & ~np.eye(5, dtype=bool)
    expected = [acyclic(graph) for graph in graphs]
    assert is_acyclic(graphs).tolist() == expected
    assert (cyclicity(graphs) < 1e-9).tolist() == expected


@given(SEEDS)
def test_the_causal_order_puts_parents_first(seed):
    dag = random_dag(8, 0.4, seed)
    order = causal_order(dag)
    assert sorted(order) == list(range(8))
    assert not np.tril(dag[np.ix_(order, order)]).any()


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.6, 1.0]))
@settings(max_examples=60)
def test_arrows_are_added_only_where_no_extension_exists(seed, open_share):
    dag = random_dag(6, 0.45, seed)
    pdag = dag | (dag & (np.random.default_rng(seed + 1).random(dag.shape) < open_share)).T
    mended = extendable(pdag, dag)
    assert has_extension(pdag, dag) == (not unextendable(pdag).any()) == (mended == pdag).all()
    assert has_extension(mended, dag)
    assert (dag <= mended).all()
