"""How often the 95% intervals of weights and of total effects hold the truth, given the true graph."""

import argparse
import warnings
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special  # workers cannot unpickle a ufunc that a script imports by name

import mdss_plugin as mdss

SIZE = 6
DESIGNS: dict[str, dict[str, Any]] = {
    "Means and noise change": {},
    "The same, with a shared driver": {"driver": 1.5},
    "Weights change too": {"varying": 0.3},
    "Weights change, with a shared driver": {"varying": 0.3, "driver": 1.5},
    "A driver, in 60 domains of 10 rows": {"driver": 1.5, "domains": 60, "rows": 10},
    "Weights change, in 3 domains": {"varying": 0.3, "domains": 3, "rows": 300},
    "The last variable is binary, with a driver": {"binary": True, "driver": 1.5},
    "The last variable follows curves": {"curved": True},
    "A fifth of the cells missing": {"missing": 0.2},
}


class Problem(NamedTuple):
    table: pd.DataFrame
    labels: np.ndarray
    weights: pd.DataFrame  # [cause, effect]: the true ones, as means over the domains
    totals: pd.DataFrame  # likewise
    #: For a binary last variable, by cause: the true change in its probability as the cause goes from 0 to 1.
    risk_differences: pd.Series | None


def problem(
    seed: int,
    domains: int = 10,
    rows: int = 100,
    driver: float = 0,
    varying: float = 0,
    binary: bool = False,
    curved: bool = False,
    missing: float = 0,
) -> Problem:
    rng = np.random.default_rng(seed)
    signs, edges = rng.choice([-1, 1], (SIZE, SIZE)), np.triu(rng.random((SIZE, SIZE)) < 0.4, 1)
    weights, trait = edges * signs * rng.uniform(0.4, 1, edges.shape), rng.normal(size=(domains, 1))
    values, by_domain = np.zeros((SIZE, domains, rows)), np.zeros((domains, SIZE, SIZE))
    for child in range(SIZE):
        shifts, spreads, reweighted = rng.random(3) < (0.6, 0.3, varying)
        own = weights[:, child, None, None] * (1 + 0.4 * reweighted * rng.normal(size=(SIZE, domains, 1)))
        is_last, terms = child == SIZE - 1, values
        by_domain[:, :, child] = own[..., 0].T
        if curved and is_last:
            terms = values + 2 * np.sin(values)
            by_domain[:, :, child] *= 1 + 2 * np.cos(values).mean(axis=2).T
        signal = (own * terms).sum(axis=0) + shifts * rng.normal(size=(domains, 1))
        signal += driver * rng.choice([-1, 1]) * trait
        noise = rng.normal(size=signal.shape) * rng.uniform(0.5, 2, (domains, 1)) ** spreads
        values[child] = (
            rng.random(signal.shape) < special.expit(signal) if binary and is_last else signal + noise
        )
    scales = np.append(rng.uniform(0.5, 2, SIZE - 1), 1 if binary else 3)
    names, order = [f"X{i}" for i in range(SIZE)], rng.permutation(SIZE)
    table = pd.DataFrame(values.reshape(SIZE, -1).T * scales, columns=names).iloc[:, order]
    by_domain *= scales / scales[:, None]
    totals = np.linalg.inv(np.eye(SIZE) - by_domain)
    risk_differences = None
    if binary:
        slopes = totals[:, :, -1].T[..., None]  # (causes, domains, 1), on the log odds `signal`
        at_zero = signal - slopes * values * scales[:, None, None]
        risks = special.expit(at_zero + slopes) - special.expit(at_zero)
        risk_differences = pd.Series(risks.mean(axis=(1, 2)), names)
    return Problem(
        table.mask(rng.random(table.shape) < missing),
        np.repeat(np.arange(domains), rows),
        pd.DataFrame(by_domain.mean(axis=0), names, names),
        pd.DataFrame(totals.mean(axis=0), names, names),
        risk_differences,
    )


def covered(seed: int, design: dict[str, Any]) -> tuple[list[bool], list[bool]]:
    """For each edge, and for each pair that a longer path joins."""
    warnings.simplefilter("ignore", mdss.DataWarning)
    table, labels, truth, totals, risk_differences = problem(seed, **design)
    result = mdss.fit(table, labels, graph=truth, progress=False)
    weights = [
        edge.weight_lower <= truth.loc[edge.cause, edge.effect] <= edge.weight_upper
        for edge in result.edges.itertuples()
    ]
    effects = []
    for cause, outcome in permutations(truth, 2):
        if abs(totals.loc[cause, outcome] - truth.loc[cause, outcome]) < 1e-9:
            continue
        # Log odds do not multiply along a path through noisy mediators, so risks are compared.
        if risk_differences is not None and outcome == truth.columns[-1]:
            effect, true = result.effect(cause, outcome, values=(0, 1)), risk_differences[cause]
        else:
            effect, true = result.effect(cause, outcome), totals.loc[cause, outcome]
        effects.append(effect.lower <= true <= effect.upper)
    return weights, effects


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    print("| Data | Weights | Total effects |\n|---|---|---|")
    for name, design in DESIGNS.items():
        runs = Parallel(args.jobs)(delayed(covered)(seed, design) for seed in range(args.repeats))
        shares = [np.concatenate(part) for part in zip(*runs, strict=True)]
        print(
            f"| {name} | " + " | ".join(f"{hits.mean():.1%} of {len(hits):,}" for hits in shares) + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
