"""How often the culprit of a recorded fault is ranked first, and among the first three, by source.

DoWhy runs with --dowhy, on the sets that have an acyclic graph and a column for the outcome.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import mdss_plugin as mdss

#: From the table, its edges and the faulty domains to a ranking for each.
Method = Callable[[pd.DataFrame, list, list[str]], list[list[str]]]
#: Signals that switch together have the same z-score, and the order of the columns breaks the tie. So its
#: counts are means over this many orders, which leaves a standard error of about half an incident.
Z_SCORE_ORDERS = 50


def ours(table: pd.DataFrame, edges: list, domains: list[str], timed: bool = False) -> list[list[str]]:
    options = {"time": "time"} if timed and "time" in table else {"time_order": False}
    table = table if "time" in options else table.drop(columns="time", errors="ignore")
    run = partial(mdss.fit, graph=edges) if edges else mdss.discover
    result = run(table, "domain", reference="normal", progress=False, **options)
    return [list(result.suspects(domain)["variable"]) for domain in domains]


def rows_of(table: pd.DataFrame, domain: str) -> pd.DataFrame:
    return table[table["domain"] == domain].drop(columns=["domain", "time"], errors="ignore")


def z_score(table: pd.DataFrame, edges: list, domains: list[str]) -> list[list[str]]:
    normal = rows_of(table, "normal")
    scores = [(((rows_of(table, d) - normal.mean()) / (normal.std() + 1e-9)) ** 2).mean() for d in domains]
    return [list(each.sort_values(ascending=False, kind="stable").index) for each in scores]


def dowhy(table: pd.DataFrame, edges: list, domains: list[str]) -> list[list[str]]:
    """It needs an outcome. That is the variable without children that moved most."""
    from dowhy import gcm

    gcm.config.disable_progress_bars()
    gcm.config.set_default_n_jobs(1)
    gcm.util.general.set_random_seed(0)
    graph, rankings = nx.DiGraph(edges), []
    for domain, moved in zip(domains, z_score(table, edges, domains), strict=True):
        outcome = next(name for name in moved if name in graph and not graph.out_degree(name))
        model = gcm.ProbabilisticCausalModel(graph.subgraph({outcome, *nx.ancestors(graph, outcome)}).copy())
        before, after = (rows_of(table, d)[list(model.graph)].astype(float) for d in ("normal", domain))
        for name in model.graph:
            linear = gcm.AdditiveNoiseModel(gcm.ml.create_linear_regressor())
            model.set_causal_mechanism(
                name, linear if model.graph.in_degree(name) else gcm.EmpiricalDistribution()
            )
        try:
            shares = gcm.distribution_change(
                model,
                before,
                after,
                outcome,
                num_samples=500,
                difference_estimation_func=lambda a, b: abs(b.mean() - a.mean()),
            )
        except ValueError:  # as with gaps
            shares = {}
        rankings.append(sorted(shares, key=lambda name: -abs(shares[name])))
    return rankings


def hits_of(method: Method, table: pd.DataFrame, edges: list, culprits: pd.Series, seed: int) -> np.ndarray:
    """How many incidents have a culprit ranked first, and among the first three, with shuffled columns."""
    shuffled = table[np.random.default_rng(seed).permutation(table.columns)]
    rankings = method(shuffled, edges, list(culprits.index))
    pairs = list(zip(culprits, rankings, strict=True))
    return np.array([sum(bool(true & set(order[:k])) for true, order in pairs) for k in (1, 3)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    layout = "each holds data.csv[.gz], culprit.csv (domain, variable) and perhaps truth.csv (cause, effect)"
    parser.add_argument("folders", nargs="+", type=Path, help=layout)
    parser.add_argument("--dowhy", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="METHOD", help="the start of a method's name")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    plain: dict[str, Method] = {"z-score": z_score, "MDSS": ours, "With times": partial(ours, timed=True)}
    with_graph: dict[str, Method] = {"Given the graph": ours} | ({"DoWhy": dowhy} if args.dowhy else {})
    hits = []
    for folder in args.folders:
        table = pd.read_csv(next(folder.glob("data.csv*")))
        truth = pd.read_csv(folder / "truth.csv").to_numpy() if (folder / "truth.csv").exists() else []
        edges = [tuple(edge) for edge in truth if set(edge) <= set(table)]
        has_graph = bool(edges) and nx.is_directed_acyclic_graph(nx.DiGraph(edges))
        culprits = pd.read_csv(folder / "culprit.csv").groupby("domain")["variable"].agg(set)
        for name, method in (plain | with_graph if has_graph else plain).items():
            if args.only and not name.startswith(tuple(args.only)):
                continue
            given = edges if name in with_graph else []
            seeds = range(1, Z_SCORE_ORDERS + 1) if method is z_score else [1]
            first, top_three = np.mean(
                [hits_of(method, table, given, culprits, seed) for seed in seeds], axis=0
            )
            hits.append((folder.name.split("_")[0], name, len(culprits), first, top_three))
    counts = pd.DataFrame(hits, columns=["source", "method", "incidents", "first", "top three"])
    print(counts.groupby(["source", "method"], sort=False).sum().round(1).to_string())


if __name__ == "__main__":
    main()
