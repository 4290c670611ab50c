"""`attribute` beside DoWhy's `gcm.distribution_change`. Both get the true graph. Needs: pip install dowhy"""

import argparse
import time
from itertools import product
from math import comb

import networkx as nx
import numpy as np
import pandas as pd

import mdss_plugin as mdss

VARIABLES, ROWS = 6, 400
NAMES = [f"x{place}" for place in range(VARIABLES)]
FORMS = {"Linear": lambda x: x, "Curved": lambda x: 1.5 * np.tanh(x)}


def sample(weights: np.ndarray, shifts: np.ndarray, form: str, rows: int, seed: int) -> np.ndarray:
    values = np.random.default_rng(seed).normal(size=(rows, VARIABLES)) + shifts
    for child in range(VARIABLES):
        values[:, child] += FORMS[form](values) @ weights[:, child]
    return values


def shapley(weights: np.ndarray, shifts: np.ndarray, form: str) -> np.ndarray:
    """By brute force over all sets of mechanisms."""
    subsets = list(product((0, 1), repeat=VARIABLES))
    means = {some: sample(weights, shifts * some, form, 20_000, 0)[:, -1].mean() for some in subsets}
    shares = np.zeros(VARIABLES)
    for some, place in product(subsets, range(VARIABLES)):
        if not some[place]:
            step = means[(*some[:place], 1, *some[place + 1 :])] - means[some]
            shares[place] += step / VARIABLES / comb(VARIABLES - 1, sum(some))
    return shares


def ours(graph: nx.DiGraph, tables: list[pd.DataFrame]) -> dict[str, float]:
    table = mdss.fit(tables, graph=graph).attribute(NAMES[-1], domain=1, reference=0)
    return dict(zip(table["variable"], table["contribution"], strict=True))


def dowhy(graph: nx.DiGraph, tables: list[pd.DataFrame]) -> dict[str, float]:
    """It can use only the two domains that are compared."""
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    gcm.util.general.set_random_seed(0)
    model, (old, new, *_) = gcm.ProbabilisticCausalModel(graph.copy()), tables
    gcm.auto.assign_causal_mechanisms(model, old)
    return gcm.distribution_change(
        model, old, new, NAMES[-1], difference_estimation_func=lambda a, b: np.mean(b) - np.mean(a)
    )


def problem(form: str, domains: int, seed: int) -> tuple[nx.DiGraph, list[pd.DataFrame], np.ndarray]:
    rng, shape = np.random.default_rng(seed), (VARIABLES, VARIABLES)
    dag = np.triu(rng.random(shape) < 0.35, 1) | np.eye(VARIABLES, k=2, dtype=bool)
    weights = dag * rng.uniform(0.3, 0.9, shape) * rng.choice([-1, 1], shape)
    changing, units, order = (
        rng.random(VARIABLES) < 0.6,
        10 ** rng.uniform(-1, 1, VARIABLES),
        rng.permutation(NAMES),
    )
    shifts = rng.normal(size=(domains, VARIABLES)) * changing * (np.arange(domains) > 0)[:, None]
    tables = [
        pd.DataFrame(units * sample(weights, own, form, ROWS, 10 * seed + 1 + place), columns=NAMES)[order]
        for place, own in enumerate(shifts)
    ]
    graph = nx.relabel_nodes(nx.DiGraph(dag), dict(enumerate(NAMES)))
    return graph, tables, units[-1] * shapley(weights, shifts[1], form)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats = parser.parse_args().repeats
    for method in ours, dowhy:  # so that no timing includes an import
        method(*problem("Linear", 2, repeats)[:2])
    print(
        "| Mechanisms | Domains | Error, MDSS | Error, DoWhy | Our share of its time |\n|---|---|---|---|---|"
    )
    for form, domains in ("Linear", 6), ("Curved", 6), ("Linear", 2):
        squares, seconds = np.zeros((2, 2))
        for seed in range(repeats):
            graph, tables, truth = problem(form, domains, seed)
            for place, method in enumerate((ours, dowhy)):
                start, found = time.process_time(), method(graph, tables)
                seconds[place] += time.process_time() - start
                errors = ([found.get(name, 0) for name in NAMES] - truth) / tables[0][NAMES[-1]].std()
                squares[place] += np.mean(errors**2) / repeats
        errors, share = 100 * squares**0.5, f"1/{seconds[1] / seconds[0]:.0f}"
        print(f"| {form} | {domains} | {errors[0]:.1f} | {errors[1]:.1f} | {share} |", flush=True)


if __name__ == "__main__":
    main()
