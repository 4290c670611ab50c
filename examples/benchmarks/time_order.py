"""Two cures for autocorrelated rows: each variable's own past, which `time_order` uses, and prewhitening."""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import mdss_plugin as mdss

DOMAINS, ROWS = 10, 300
CASES = {
    "Linear, autocorrelated noise": (False, 0.9, 0.0),
    "Nonlinear, autocorrelated noise": (True, 0.9, 0.0),
    "Linear, plus 2% white measurement noise": (False, 0.9, 0.02),
}


def prewhitened(data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """One AR(1) filter for all columns, which keeps linear relations as they are."""
    series = data.to_numpy().reshape(DOMAINS, ROWS, -1)
    centred = series - series.mean(axis=1, keepdims=True)
    lag_one = np.mean((centred[:, 1:] * centred[:, :-1]).sum(axis=(0, 1)) / (centred**2).sum(axis=(0, 1)))
    filtered = lfilter([1, -lag_one], [1], series, axis=1)[:, 1:]
    return filtered.reshape(-1, data.shape[1]), np.repeat(np.arange(DOMAINS), ROWS - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=30)
    repeats = parser.parse_args().repeats
    print("| Mean SHD (changing errors) | Uncorrected | `time_order=True` | One filter for all columns |")
    print("|---|---|---|---|")
    for name, (nonlinear, autocorrelation, noise) in CASES.items():
        errors = np.zeros((repeats, 3, 2))
        for seed in range(repeats):
            problem = mdss.simulate.sample(
                6, DOMAINS, ROWS, nonlinear=nonlinear, autocorrelation=autocorrelation, seed=seed
            )
            data = problem.data + noise**0.5 * problem.data.std().to_numpy() * _white(
                problem.data.shape, seed
            )
            runs = (data, problem.domains, False), (data, problem.domains, True), (*prewhitened(data), False)
            for row, (table, domains, time_order) in zip(errors[seed], runs, strict=True):
                result = mdss.discover(table, domains, time_order=time_order, progress=False)
                row[:] = (
                    mdss.metrics.shd(result.dag, problem.dag),
                    len({*result.changing} ^ {*problem.changing}) / 6,
                )
        print(
            f"| {name} | "
            + " | ".join(f"{shd:.2f} ({wrong:.0%})" for shd, wrong in errors.mean(axis=0))
            + " |"
        )


def _white(shape: tuple[int, int], seed: int) -> np.ndarray:
    return np.random.default_rng([seed, 1]).normal(size=shape)


if __name__ == "__main__":
    main()
