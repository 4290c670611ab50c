"""What each searcher finds, GES with and without our repair, and what the dependence term decides."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from timing import mixed, report, timed

import mdss_plugin as mdss

# The variants of GES have no public entrance.
from mdss_adapters.causal_learn.searchers import Auto, Boss, Ges, Grasp
from mdss_plugin.discovery import solve
from mdss_plugin.graphs import reversible_edges
from mdss_plugin.method.preparation import prepare
from mdss_plugin.options import Options
from mdss_plugin.plugins import load
from mdss_plugin.search.protocols import OrientationProblem

Rows = Iterator[tuple[str, str]]
PROBLEMS, VARIABLES = 20, 14
WEIGHTS = (0, 0.001, 1, 10, 100, 1000)


class PapersGes(Ges):
    """A.8: the shifts orient only what the equivalence class leaves open."""

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        free = problem.free & reversible_edges(problem.start, ~problem.free)
        return Auto().orient(replace(problem, free=free), options)


def searchers() -> Rows:
    variants = {
        "GES as in the paper's A.8": PapersGes(repair=False),
        "GES, with stage 2 by BOSS": Ges(repair=False),
        "`ges`: the same, with our collider repair": Ges(),
        "`hill-climb`": load("searchers", "hill-climb", "search")(),
        "`grasp`": Grasp(),
        "`boss`, the default at this size": Boss(),
    }
    for name, searcher in variants.items():
        runs = np.array(
            [_run(mixed(VARIABLES, seed), searcher, model="linear")[:2] for seed in range(PROBLEMS)]
        )
        yield name, f"SHD {_mean(runs[:, 1])}, {runs[:, 0].mean():.1f} s"


def dependence() -> Rows:
    for model, direction, nonlinear in (
        ("linear", "covariance", False),
        ("linear", "hsic", False),
        ("auto", "hsic", True),
    ):
        problems = [mdss.simulate.sample(nonlinear=nonlinear, seed=seed) for seed in range(2 * PROBLEMS)]
        runs = [
            [_run(p, Auto(), model=model, direction=direction, lambda3=w) for p in problems] for w in WEIGHTS
        ]
        cells = []
        for row in runs:
            changed = sum((dag != plain[2]).any() for (_, _, dag), plain in zip(row, runs[0], strict=True))
            cells.append(f"{np.mean([shd for _, shd, _ in row]):.2f} ({changed})")
        yield f"`{direction}` on {'non' * nonlinear}linear data", ", ".join(cells)


def _run(problem: mdss.simulate.Simulation, searcher: Any, **options: Any) -> tuple[float, float, np.ndarray]:
    seconds, found = timed(
        solve, *prepare(problem.data, problem.domains, Options(progress=False, **options)), searcher
    )
    return seconds, mdss.metrics.shd(found.result.dag, problem.dag), found.result.dag


def _mean(values: np.ndarray) -> str:
    return f"{values.mean():.2f} ± {values.std(ddof=1) / np.sqrt(len(values)):.2f}"


if __name__ == "__main__":
    report(__doc__, [searchers, dependence])
