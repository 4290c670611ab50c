"""What the paper's experiments share: the problems, a cache that makes them resumable, and the tables."""

import argparse
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Memory, Parallel, delayed

import mdss_plugin as mdss

MEASURES = ["TPR", "TNR", "SHD"]
PRINTED_REPEATS = 20


@dataclass(frozen=True)
class Setting:
    nonlinear: bool
    variables: int = 6
    domains: int = 10

    @property
    def kind(self) -> str:
        return "nonlinear" if self.nonlinear else "linear"

    @property
    def recipe(self) -> dict[str, str]:
        """The paper's own scores for these data."""
        if self.nonlinear:
            return {"model": "kernel", "direction": "hsic"}
        return {"model": "linear", "direction": "covariance"}

    def draw(self, seed: int) -> mdss.simulate.Simulation:
        return mdss.simulate.sample(self.variables, self.domains, nonlinear=self.nonlinear, seed=seed)

    def __str__(self) -> str:
        return f"{self.kind.capitalize()}, {self.variables} variables, {self.domains} domains"


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=-1, help="parallel workers (default: all cores)")
    parser.add_argument(
        "--out", type=Path, default=Path("output"), help="also holds the cache of finished runs"
    )
    return parser


def run_all(runs: Iterable[tuple], args: argparse.Namespace) -> pd.DataFrame:
    """Each run is a function and its arguments. A finished one is read back, so a stopped script resumes."""
    memory = Memory(args.out / "cache", verbose=0)
    jobs = (delayed(memory.cache(function))(*rest) for function, *rest in runs)
    return pd.DataFrame([row for rows in Parallel(args.jobs)(jobs) for row in rows])


def run_mdss(setting: Setting, seed: int, label: str, options: dict[str, Any]) -> list[dict[str, Any]]:
    problem, start = setting.draw(seed), time.perf_counter()
    result = mdss.discover(problem.data, problem.domains, progress=False, **options)
    return [measured(setting, label, result.dag, problem.dag, time.perf_counter() - start)]


def run_rl_network(setting: Setting, seed: int, label: str, device: str) -> list[dict[str, Any]]:
    """The paper's own set-up: its scores, searched by gCastle's RL with the encoder and decoder on."""
    from mdss_adapters.gcastle import RL

    problem, start = setting.draw(seed), time.perf_counter()
    learner = RL(score_type="MDS", encoder_type="TransformerEncoder", device_type=device)
    learner.learn(problem.data, domains=problem.domains, progress=False, **setting.recipe)
    return [measured(setting, label, learner.causal_matrix, problem.dag, time.perf_counter() - start)]


def measured(setting: Setting, label: str, estimate: Any, truth: Any, seconds: float) -> dict[str, Any]:
    scores = {name: getattr(mdss.metrics, name.lower())(estimate, truth) for name in MEASURES}
    return {"setting": setting, "method": label, **scores, "seconds": seconds}


def print_table(setting: Setting, runs: pd.DataFrame, printed: dict[str, str]) -> None:
    """Print means with standard errors as Markdown. `printed` has the paper's "TPR sd TNR sd SHD sd"."""
    print(f"### {setting}\n\n| Method | Runs | TPR | TNR | SHD | Seconds | Paper's TPR, TNR, SHD (quoted) |")
    print("|---" * 7 + "|")
    groups = dict(iter(runs[runs["setting"] == setting].groupby("method", sort=False)))
    for method in dict.fromkeys([*groups, *printed]):
        cells = [""] * 5
        if method in groups:
            done = groups[method].dropna(subset="SHD")
            count = f"{len(done)}" + f" of {len(groups[method])}" * (len(done) < len(groups[method]))
            means = [f"{done[name].mean():.2f} ± {done[name].sem():.2f}" for name in MEASURES]
            seconds = f"{float(format(done['seconds'].median(), '.2g')):g}"
            cells = [count, *means, seconds] if len(done) else [count, *cells[1:]]
        figures = [float(figure) for figure in printed.get(method, "").split()]
        quoted = [
            f"{m:.2f} ± {sd / PRINTED_REPEATS**0.5:.2f}"
            for m, sd in zip(figures[::2], figures[1::2], strict=True)
        ]
        print(f"| {method} | {' | '.join(cells)} | {', '.join(quoted)} |")
    print()
