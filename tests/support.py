"""Small problems and brute force, shared by the tests."""

import re
from importlib.util import find_spec
from itertools import combinations, permutations, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mdss_plugin as mdss
from mdss_plugin.method.preparation import prepare
from mdss_plugin.method.study import Study
from mdss_plugin.options import Options
from mdss_plugin.scores.local import LocalScore

ROOT = Path(__file__).parent.parent
HAS_RL = bool(find_spec("castle") and find_spec("torch"))
needs_rl = pytest.mark.skipif(not HAS_RL, reason="needs the rl extra")
HAS_PGMPY = bool(find_spec("pgmpy"))
needs_pgmpy = pytest.mark.skipif(not HAS_PGMPY, reason="needs the pgmpy extra")
SEARCHES = [
    "auto",
    "ges",
    "boss",
    "grasp",
    "exact",
    pytest.param("hill-climb", marks=needs_pgmpy),
    pytest.param("rl", marks=needs_rl),
]
COLLIDER = {("a", "c"), ("b", "c")}
AWKWARD_NAMES = ["=1+1", 'a"b', "$x_$", "<b>"]


def collider(rows=80, domains=5, seed=0):
    """a -> c <- b, where only the mean of a changes."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(domains), rows)
    a, b, noise = rng.normal(size=(3, len(labels)))
    a += np.linspace(-2, 2, domains)[labels]
    return pd.DataFrame({"a": a, "b": b, "c": a - b + noise}), labels


def wards():
    """The table behind version_3.json and version_4.json in tests/saved.

    The drug's effect is -4, -7 and -10 by site.
    """
    rng, site = np.random.default_rng(0), np.arange(600) % 3
    age = rng.normal(50, 10, 600) + 4 * site
    drug = rng.random(600) < 0.4
    pressure = 0.01 * (age - 50) ** 2 + 0.5 * age - (4 + 3 * site) * drug + rng.normal(0, 2, 600)
    visits = rng.poisson(np.exp(0.08 * (pressure - 25)))
    return pd.DataFrame({"age": age, "drug": drug, "pressure": pressure, "visits": visits, "site": site})


def blocks(page, language):
    """The fenced code of a Markdown page."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def edges(result):
    return set(zip(result.edges["cause"], result.edges["effect"], strict=True))


def settled(result):
    return set(map(tuple, result.edges.loc[result.edges["settled"], ["cause", "effect"]].to_numpy()))


def joined(result):
    return {"".join(sorted(pair)) for pair in edges(result)}


def experiments(spread=0.5, seed=0, rows=300):
    """a -> b -> c, with a control and one randomised experiment on each variable."""
    arm = np.repeat(["control", "set a", "set b", "set c"], rows)
    noise, table, signal = np.random.default_rng(seed).normal(size=(3, len(arm))), {}, 0
    for name, own in zip("abc", noise, strict=True):
        signal = table[name] = np.where(arm == f"set {name}", 2 + spread * own, signal + own)
    return pd.DataFrame(table), arm


def given_graph(table, domain, pairs, **options):
    """The result when these edges, and no others, are known."""
    others = [pair for pair in permutations(table.columns.drop(domain), 2) if pair not in pairs]
    return mdss.discover(table, domain, knowledge=mdss.Knowledge(required=pairs, forbidden=others), **options)


def study_of(data, domains, **options):
    checked, settings = prepare(data, domains, Options(**options))
    return Study.of(checked.dataset, settings)


def position(study, *names):
    """The searched variables that hold these columns."""
    searched = [study.dataset.names[column] for column in study.dataset.columns]
    return tuple(searched.index(name) for name in names)


def family(study, child, *parents):
    return position(study, child)[0], tuple(sorted(position(study, *parents)))


def acyclic(matrix):
    return nx.is_directed_acyclic_graph(nx.DiGraph(np.asarray(matrix, int)))


def random_dag(size, density, seed):
    rng = np.random.default_rng(seed)
    rank = rng.permutation(size)
    return (rank[:, None] < rank) & (rng.random((size, size)) < density)


def orientations(dag, free=None):
    """Every DAG that turning some of the free edges gives."""
    pairs = np.argwhere(dag if free is None else free)
    for turns in product([False, True], repeat=len(pairs)):
        graph = dag.copy()
        for i, j in pairs[list(turns)]:
            graph[i, j], graph[j, i] = False, True
        if acyclic(graph):
            yield graph


def all_dags(size):
    pairs = list(combinations(range(size), 2))
    for states in product(range(3), repeat=len(pairs)):
        graph = np.zeros((size, size), bool)
        for (i, j), state in zip(pairs, states, strict=True):
            graph[i, j], graph[j, i] = state == 1, state == 2
        if acyclic(graph):
            yield graph


class RandomScore(LocalScore):
    """An arbitrary number for each family."""

    def __init__(self, size, seed, spread=1.0):
        super().__init__(size)
        self.table = spread * np.random.default_rng(seed).normal(size=(size, 2**size))

    def evaluate(self, families):
        return [self.table[child, sum(1 << parent for parent in parents)] for child, parents in families]


def has_extension(pdag, dag):
    """By brute force: whether the open edges can be directed with no cycle and no new collider."""
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))

    def colliders(arrows):
        return (arrows[:, None] & arrows & apart[:, :, None]).sum()

    return any(colliders(g) == colliders(pdag & ~pdag.T) for g in orientations(dag, dag & pdag.T))
