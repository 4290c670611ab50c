"""Accuracy and speed on time series and panels.

To include the peer, install tigramite in an environment of its own and set PEER_PYTHON to its python.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr
from io import StringIO

import numpy as np
from causallearn.search.ConstraintBased.CDNOD import cdnod
from timing import ask_peer, discover, report, timed, with_peak_memory

import mdss_plugin as mdss

Rows = Iterator[tuple[str, str]]
PROBLEMS, CDNOD_PROBLEMS = 30, 5
KINDS = {
    "Means that drift, 2,000 steps": {"steps": 2000, "drift": True},
    "Four breaks, 2,000 steps": {"steps": 2000, "breaks": 4},
    "White, smooth and random-walk noise, 2,000 steps": {"steps": 2000, "memory": True},
    "A panel of 60 units and 12 times, with shared shocks": {"steps": 12, "domains": 60, "panel": True},
}


def accuracy() -> Rows:
    for name, kind in KINDS.items():
        totals = np.zeros(4)
        for seed in range(PROBLEMS):
            problem = mdss.simulate.series(**kind, seed=seed)
            result = mdss.discover(problem.data, problem.domains, time=problem.time, progress=False)
            settled, wrong = result.pdag > result.pdag.T, set(result.changing) ^ set(problem.changing)
            totals += (
                mdss.metrics.shd(result.dag, problem.dag),
                len(wrong) / 6,
                (settled & problem.dag).sum(),
                settled.sum(),
            )
        shd, changing, right, arrows = totals / [PROBLEMS, PROBLEMS, 1, 1]
        on_arrows = f"{right:.0f} of {arrows:.0f} settled arrows right"
        yield name, f"SHD {shd:.2f}, {changing:.1%} changing errors, {on_arrows}"


def lagged() -> Rows:
    problems = [mdss.simulate.series(6, 400, 5, lags=2, seed=seed) for seed in range(PROBLEMS)]
    seconds, shd, errors = np.mean([_ours(problem) for problem in problems], axis=0)
    yield "Causes up to 2 steps back, 5 domains of 400 steps", f"SHD {shd:.2f}, {errors:.2f} lagged errors"
    if "PEER_PYTHON" in os.environ:
        theirs, shd, errors = np.mean([_pcmci(problem) for problem in problems], axis=0)
        outcome = f"SHD {shd:.2f}, {errors:.2f} lagged errors, {theirs / seconds:.1f} times as long"
        yield "tigramite's PCMCI+ on the same data", outcome


def against_cdnod() -> Rows:
    """The time of `cdnod` depends much on the graph, so both are summed over several."""
    ours, theirs = np.zeros((2, 2))
    for seed in range(CDNOD_PROBLEMS):
        problem = mdss.simulate.series(drift=True, seed=seed)
        ours += discover(problem, time=problem.time)
        with redirect_stderr(StringIO()):
            seconds, found = timed(cdnod, problem.data.to_numpy(), problem.time[:, None], indep_test="kci")
        theirs += seconds, mdss.metrics.shd(found.G.graph[:-1, :-1] == -1, problem.dag)
    errors = f"SHD {ours[1] / CDNOD_PROBLEMS:.1f} against {theirs[1] / CDNOD_PROBLEMS:.1f}"
    outcome = f"{theirs[0] / ours[0]:.0f} times as fast, {errors}"
    yield f"Against `cdnod` with `kci`, {CDNOD_PROBLEMS} problems of 1,000 drifting steps", outcome


def steps() -> Rows:
    (short, _), (long, megabytes) = (with_peak_memory(_seconds, count) for count in (10_000, 100_000))
    yield (
        "From 10,000 steps to 100,000, with drift and 2 lags",
        f"{long / short:.1f} times as long, {megabytes:.0f} MB",
    )


def _seconds(count: int) -> float:
    problem = mdss.simulate.series(steps=count, drift=True, lags=2)
    discover(mdss.simulate.toy())  # so that no import is timed
    return discover(problem, time=problem.time, lags=2)[0]


def _ours(problem: mdss.simulate.Simulation) -> tuple[float, float, int]:
    seconds, result = timed(mdss.discover, problem.data, problem.domains, time=problem.time, lags=2)
    found = result.lagged[["cause", "effect", "lag"]].itertuples(index=False, name=None)
    return seconds, mdss.metrics.shd(result.dag, problem.dag), _errors(list(found), problem)


def _pcmci(problem: mdss.simulate.Simulation) -> tuple[float, float, int]:
    names = problem.data.columns
    seconds, graph = ask_peer(
        "peer_pcmci.py", data=problem.data.to_numpy().reshape(5, -1, len(names)), lags=2
    )
    found = [(names[i], names[j], lag) for i, j, lag in np.argwhere(graph).tolist() if lag]
    return seconds, mdss.metrics.shd(graph[..., 0], problem.dag), _errors(found, problem)


def _errors(found: list[tuple[str, str, int]], problem: mdss.simulate.Simulation) -> int:
    """Lagged causes that are missed or invented, leaving out each variable's own past."""
    return len({edge for edge in found if edge[0] != edge[1]} ^ set(problem.lagged))


if __name__ == "__main__":
    warnings.simplefilter("ignore", mdss.DataWarning)
    report(__doc__, [accuracy, lagged, against_cdnod, steps])
