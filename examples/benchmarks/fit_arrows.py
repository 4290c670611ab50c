"""Fit the weights of mdss_plugin/method/traits.py, and cross-validate them, leaving out whole tables."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from designs import known_directions
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy.special import expit

import mdss_plugin as mdss
from mdss_plugin import plugins
from mdss_plugin.constants import SETTLED
from mdss_plugin.method.directions import capped, rests_on_balance
from mdss_plugin.method.pipeline import multiple_domain_score_search
from mdss_plugin.method.preparation import prepare
from mdss_plugin.method.study import Study
from mdss_plugin.method.traits import TRAITS, evidence_of_traits, weights
from mdss_plugin.options import Options

NAMES = [*TRAITS, "orders"]
FOLDS = 10
PRIOR_VARIANCE = 2.0  # of each weight


def edges_of(folder: Path) -> pd.DataFrame:
    """One row per edge of known direction, with the evidence for the true direction."""
    warnings.simplefilter("ignore")
    options = Options(time_order=False, progress=False)
    try:
        checked, options = prepare(pd.read_csv(folder / "data.csv"), "domain", options)
    except mdss.InputError as error:
        print(f"{folder.name} is left out: {error}")
        return pd.DataFrame()
    searcher = plugins.load("searchers", options.search, "search")()
    found = multiple_domain_score_search(Study.of(checked.dataset, options), searcher)
    graph, known = found.graph, checked.dataset.searched(known_directions(folder, checked.dataset.names))
    edges = np.nonzero((graph.dag | graph.dag.T) & known & ~known.T)
    evidence, suspected = graph.evidence, found.study.model.suspected_edges(graph.dag)
    features = evidence_of_traits(evidence.traits, evidence.by_orders, *edges)
    by_model = evidence.by_model[edges]
    return pd.DataFrame(features, columns=NAMES).assign(
        table=folder.name,
        by_model=by_model,
        from_model=evidence.probability[edges] - (1 - by_model) * expit(features @ weights()),
        suspected=(suspected | suspected.T)[edges],
    )


def fitted(edges: pd.DataFrame) -> np.ndarray:
    """Logistic regression without a constant, by Newton's method. A table counts as the root of its edges."""
    features, counts = edges[NAMES].to_numpy(), edges.groupby("table")["table"].transform("size").to_numpy()
    shares, found = counts**-0.5, np.zeros(len(NAMES))
    for _ in range(20):
        right = expit(features @ found)
        information = (features.T * shares * right * (1 - right)) @ features + np.eye(
            len(NAMES)
        ) / PRIOR_VARIANCE
        found += np.linalg.solve(information, (shares * (1 - right)) @ features - found / PRIOR_VARIANCE)
    return found


def chances_of_truth(edges: pd.DataFrame, fit: np.ndarray) -> np.ndarray:
    """As the product gives them: mixed with the model's, and capped where they are in doubt."""
    parts = edges[NAMES] * fit
    chances = edges["from_model"] + (1 - edges["by_model"]) * expit(parts.sum(axis=1))
    for_the_likelier = parts.to_numpy() * np.sign(chances.to_numpy() - 0.5)[:, None]
    doubted = edges["suspected"] | ((edges["by_model"] < 0.5) & rests_on_balance(for_the_likelier))
    return capped(chances.to_numpy(), doubted.to_numpy())


def draw_calibration(chances: np.ndarray, path: Path) -> None:
    claimed, right = np.maximum(chances, 1 - chances), chances > 0.5
    bins = pd.DataFrame({"claimed": claimed, "right": right}).groupby(
        np.digitize(claimed, [0.6, 0.7, 0.8, 0.9, 0.95])
    )
    means, counts = bins.mean(), bins.size()
    figure = Figure(figsize=(4.6, 4.4), layout="constrained")
    ax = figure.add_subplot(xlim=(0.48, 1.01), ylim=(0.4, 1.04), title="Real tables, left out of the fit")
    ax.plot([0.5, 1], [0.5, 1], color="grey", linewidth=0.8)
    errors = 1.96 * np.sqrt(means["claimed"] * (1 - means["claimed"]) / counts)
    ax.errorbar(means["claimed"], means["right"], errors, fmt="o", capsize=3)
    for (x, y), count in zip(means.to_numpy(), counts, strict=True):
        ax.annotate(str(count), (x, y), (-8, 4), textcoords="offset points", ha="right", fontsize=8)
    ax.set(xlabel="direction_probability", ylabel="share right, with the number of edges")
    figure.savefig(path, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="as r_tables.py writes them")
    parser.add_argument("--plot", type=Path, help="for the calibration plot")
    parser.add_argument("--edges", type=Path, help="for the table of edges, as CSV")
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    edges = pd.concat(Parallel(args.jobs)(map(delayed(edges_of), args.folders)), ignore_index=True)
    if args.edges:
        edges.to_csv(args.edges, index=False)
    print(pd.DataFrame({"fitted": fitted(edges), "in the source": weights()}, NAMES).round(2))
    folds, chances = pd.factorize(edges["table"])[0] % FOLDS, np.zeros(len(edges))
    for fold in np.unique(folds):
        chances[folds == fold] = chances_of_truth(edges[folds == fold], fitted(edges[folds != fold]))
    settled = np.maximum(chances, 1 - chances) >= SETTLED
    print(
        f"Cross-validated on {len(edges)} edges of {edges['table'].nunique()} tables: log loss "
        f"{-np.log(chances.clip(0.001)).mean():.3f}, {(chances > 0.5).mean():.0%} right, "
        f"{settled.mean():.0%} "
        f"settled, and {(chances[settled] > 0.5).sum()} of those {settled.sum()} right."
    )
    if args.plot:
        draw_calibration(chances, args.plot)


if __name__ == "__main__":
    main()
