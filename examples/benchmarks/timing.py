"""Shared by the benchmarks. Every speed is a ratio of two times taken in the same run."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

import mdss_plugin as mdss


def mixed(variables: int, seed: int = 0, domains: int = 10, rows: int = 100) -> mdss.simulate.Simulation:
    """A linear problem with all kinds of change and about 1.5 edges per variable."""
    return mdss.simulate.sample(
        variables, domains, rows, edge_probability=3 / (variables - 1), change="mixed", seed=seed
    )


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = function(*args, **kwargs)
    return time.perf_counter() - start, answer


def discover(problem: mdss.simulate.Simulation, **options: Any) -> tuple[float, float]:
    """Return the seconds and the SHD."""
    seconds, result = timed(mdss.discover, problem.data, problem.domains, progress=False, **options)
    return seconds, mdss.metrics.shd(result.dag, problem.dag)


@cache
def warm_up() -> None:
    """Once in each process, so that no timing includes an import."""
    discover(mixed(10))


def with_peak_memory(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    """Call in a fresh process, and add that process's peak size in MB."""
    with ProcessPoolExecutor(1) as executor:
        return executor.submit(_measured, function, *args).result()


def _measured(function: Callable[..., Any], *args: Any) -> tuple[Any, float]:
    answer = function(*args)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return answer, peak / (2**20 if sys.platform == "darwin" else 2**10)


def ask_peer(script: str, **arrays: Any) -> tuple[float, np.ndarray]:
    """Run a script beside this one with PEER_PYTHON. Returns its seconds and its graph."""
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange.npz"
        np.savez(exchange, **arrays)
        subprocess.run([os.environ["PEER_PYTHON"], Path(__file__).with_name(script), exchange], check=True)
        with np.load(exchange) as answer:
            return float(answer["seconds"]), answer["graph"]


def report(description: str | None, parts: Iterable[Callable[[], Iterable[tuple[str, str]]]]) -> None:
    """Run the parts named on the command line, or all, and print their rows as Markdown."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(by_name)} (default: all)")
    names = parser.parse_args().parts or by_name
    if set(names) - set(by_name):
        parser.error(f"the parts are {', '.join(by_name)}")
    warm_up()
    print("| Measurement | Result |\n|---|---|")
    for name in names:
        for measurement, outcome in by_name[name]():
            print(f"| {measurement} | {outcome} |", flush=True)
