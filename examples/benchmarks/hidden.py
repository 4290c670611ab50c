"""`hidden=True` beside causal-learn's FCI, with the domain as a root, and beside RCD."""

import argparse
import contextlib
import io
import time
import warnings

import numpy as np
import pandas as pd
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.FCMBased.lingam import RCD
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

import mdss_plugin as mdss

DOMAINS, ROWS = 10, 200
Answer = tuple[np.ndarray, np.ndarray]  # the arrows that are claimed, and the two-headed edges


def problem(size: int, pairs: int, gaussian: bool, seed: int) -> tuple[pd.DataFrame, np.ndarray, Answer]:
    rng, domains = np.random.default_rng(seed), np.repeat(np.arange(DOMAINS), ROWS)

    def noise() -> np.ndarray:
        return rng.normal(size=len(domains)) if gaussian else rng.uniform(-(3**0.5), 3**0.5, len(domains))

    def weights(count: int) -> np.ndarray:
        return rng.uniform(0.6, 1.2, count) * rng.choice([-1, 1], count)

    dag, shared = np.triu(rng.random((size, size)) < 2 / (size - 1), 1), np.zeros((size, size), bool)
    values = np.array([noise() + (rng.random() < 0.6) * rng.normal(size=DOMAINS)[domains] for _ in dag])
    for ends in rng.permutation(np.argwhere(np.triu(~dag, 1)))[:pairs]:
        shared[ends, ends[::-1]] = True
        values[ends] += np.outer(weights(2), noise())
    for child, parents in enumerate(dag.T):
        values[child] += weights(parents.sum()) / values[parents].std(axis=1) @ values[parents]
    order = rng.permutation(size)
    data = pd.DataFrame(values[order].T * 10 ** rng.uniform(-1, 1, size))
    return data, domains, (dag[np.ix_(order, order)], shared[np.ix_(order, order)])


def ours(data: pd.DataFrame, domains: np.ndarray, hidden: bool = True) -> Answer:
    ends = mdss.discover(data, domains, hidden=hidden, progress=False).to_causallearn().graph
    return (ends == -1) & (ends.T == 1), (ends == 1) & (ends.T == 1)


def by_fci(data: pd.DataFrame, domains: np.ndarray) -> Answer:
    """The domain is one numeric column. Only an edge with a tail counts as an arrow."""
    nodes, known = [GraphNode(f"X{place + 1}") for place in range(data.shape[1] + 1)], BackgroundKnowledge()
    for node in nodes[:-1]:
        known.add_forbidden_by_node(node, nodes[-1])
    with contextlib.redirect_stdout(io.StringIO()):
        graph, _ = fci(np.column_stack([data, domains]), background_knowledge=known, show_progress=False)
    ends = graph.graph[:-1, :-1]
    return (ends == -1) & (ends.T == 1), (ends == 1) & (ends.T == 1)


def by_rcd(data: pd.DataFrame, domains: np.ndarray) -> Answer:
    """On 500 rows less their domains' means, since its time grows with the square of the rows."""
    rows = (data - data.groupby(domains).transform("mean"))[::4]
    weights = RCD().fit((rows / rows.std()).to_numpy()).adjacency_matrix_.T
    return np.nan_to_num(weights) != 0, np.isnan(weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats = parser.parse_args().repeats
    warnings.simplefilter("ignore")
    methods = {"MDSS, hidden": ours, "MDSS, default": lambda *data: ours(*data, False), "FCI": by_fci}
    print(
        "| Noise | Method | Arrows that are true edges | Of all edges | Pairs that are right | Of all pairs |"
    )
    print("|---|---|---|---|---|---|")
    for gaussian in True, False:
        problems = [problem(8, 3, gaussian, seed) for seed in range(repeats)]
        truths = np.array([truth for *_, truth in problems])
        for name, method in (methods if gaussian else {**methods, "RCD": by_rcd}).items():
            found = np.array([method(data, domains) for data, domains, _ in problems])
            right, claimed, true = (
                each.sum(axis=(0, 2, 3)) // [1, 2] for each in (found & truths, found, truths)
            )
            cells = [f"{right[kind]} of {claimed[kind]} | {right[kind] / true[kind]:.0%}" for kind in (0, 1)]
            print(f"| {'Gaussian' if gaussian else 'Uniform'} | {name} | {' | '.join(cells)} |", flush=True)
    for size in 8, 50:
        seconds = np.zeros(2)
        for seed in range(max(repeats * 3 // size, 2)):
            for hidden in False, True:
                data, start = problem(size, size * 3 // 8, True, seed)[:2], time.process_time()
                ours(*data, hidden)
                seconds[int(hidden)] += time.process_time() - start
        print(f"{size} variables: {seconds[1] / seconds[0]:.1f} times as long as the default", flush=True)


if __name__ == "__main__":
    main()
