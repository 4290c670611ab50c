"""On one table without labels: our score against the host's score that it replaces, in the same searcher."""

import argparse
import random
import warnings
from collections.abc import Callable
from functools import partial

import networkx as nx
import numpy as np

import mdss_plugin as mdss
from mdss_adapters.causal_learn import boss, ges

Problem = tuple[np.ndarray, np.ndarray]  # the rows, and the true DAG


def random_dag(variables: int, rng: np.random.Generator) -> np.ndarray:
    """About 1.5 edges per variable, in a random causal order."""
    rank = rng.permutation(variables)
    return (rank[:, None] < rank) & (rng.random((variables, variables)) < 3 / (variables - 1))


def gaussian(variables: int, rows: int, weights: tuple[float, float], rng: np.random.Generator) -> Problem:
    dag = random_dag(variables, rng)
    coefficients = dag * rng.choice([-1, 1], dag.shape) * rng.uniform(*weights, dag.shape)
    return rng.normal(size=(rows, variables)) @ np.linalg.inv(np.eye(variables) - coefficients), dag


def ratings(variables: int, rows: int, rng: np.random.Generator) -> Problem:
    """Each variable is its parents' weighted sum plus noise, cut into five ordered levels."""
    dag, data = random_dag(variables, rng), np.zeros((rows, variables), int)
    for child in nx.topological_sort(nx.DiGraph(dag)):
        weights = dag[:, child] * rng.choice([-1, 1], variables) * rng.uniform(0.15, 0.6, variables)
        latent = data @ weights + rng.normal(size=rows)
        data[:, child] = np.searchsorted(np.quantile(latent, [0.2, 0.4, 0.6, 0.8]), latent)
    return data, dag


def categories(variables: int, rows: int, rng: np.random.Generator) -> Problem:
    """Two to four levels without an order. Each row of a probability table is uniform on the simplex."""
    dag, data = random_dag(variables, rng), np.zeros((rows, variables), int)
    for child in nx.topological_sort(nx.DiGraph(dag)):
        configurations = np.unique(data * dag[:, child], axis=0, return_inverse=True)[1].ravel()
        table = rng.dirichlet(np.ones(rng.integers(2, 5)), configurations.max() + 1)
        data[:, child] = rng.multinomial(1, table[configurations]).argmax(axis=1)
    return data, dag


BIC, BDEU = "local_score_BIC_from_cov", "local_score_BDeu"
SETTINGS: dict[str, tuple[Callable[..., Problem], str, float | None]] = {
    "Gaussian, weights 0.5 to 1; 10 variables, 500 rows": (partial(gaussian, 10, 500, (0.5, 1)), BIC, None),
    "Gaussian, weights 0 to 0.5; 10 variables, 10,000 rows": (
        partial(gaussian, 10, 10_000, (0, 0.5)),
        BIC,
        None,
    ),
    "Gaussian, weights 0 to 0.5; 30 variables, 1,000 rows": (
        partial(gaussian, 30, 1000, (0, 0.5)),
        BIC,
        None,
    ),
    "The same, `lambda_value=4`": (partial(gaussian, 30, 1000, (0, 0.5)), BIC, 4),
    "Ratings from 1 to 5; 8 variables, 1,000 rows": (partial(ratings, 8, 1000), BIC, None),
    "Categories; 8 variables, 500 rows": (partial(categories, 8, 500), BDEU, None),
    "Categories; 8 variables, 5,000 rows": (partial(categories, 8, 5000), BDEU, None),
}


def errors(search: Callable, problem: Problem, score: str, lambda_value: float | None) -> tuple[float, float]:
    """The pairs that are wrongly joined or apart, and the SHD, in which an open edge counts half."""
    data, dag = problem
    parameters = None if lambda_value is None else {"lambda_value": lambda_value}
    random.seed(0)  # the host's BOSS shuffles
    graph = (
        ges(data, score, parameters=parameters)["G"]
        if search is ges
        else boss(data, score, parameters, False)
    )
    found = graph.graph == -1
    return ((found | found.T) != (dag | dag.T)).sum() / 2, mdss.metrics.shd(found, dag)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--only", default="", help="only the settings whose name has this text")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "There is one domain only")
    print(
        "| Data | Searcher | Host's score | Wrong pairs, host | Ours | SHD, host | Ours |\n"
        + "|---" * 7
        + "|"
    )
    for name, (draw, score, lambda_value) in SETTINGS.items():
        if args.only not in name:
            continue
        problems = [draw(np.random.default_rng(seed)) for seed in range(args.repeats)]
        for search in ges, boss:
            host, ours = (
                np.mean([errors(search, problem, each, lambda_value) for problem in problems], axis=0)
                for each in (score, "local_score_MDS")
            )
            figures = " | ".join(f"{figure:.1f}" for figure in (host[0], ours[0], host[1], ours[1]))
            print(f"| {name} | {search.__name__.upper()} | {score.split('_')[2]} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
