"""The default's speed against an earlier release's, and on tables with categories and gaps.

Install that release with: pip install --no-deps --target FOLDER path/to/its/checkout
"""

import argparse
import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import pandas as pd
from timing import discover, mixed, timed, with_peak_memory

import mdss_plugin as mdss

CASES = {(6, "auto"): 30, (50, "auto"): 8, (50, "linear"): 8}  # (variables, model): problems


def seconds_by_size() -> dict[tuple[int, str], float]:
    discover(mixed(10))  # so that no timing includes an import
    return {
        (size, model): sum(discover(mixed(size, seed), model=model)[0] for seed in range(count)) / count
        for (size, model), count in CASES.items()
    }


def seconds_on(path: Path) -> float:
    warnings.simplefilter("ignore", mdss.DataWarning)
    return timed(mdss.discover, pd.read_csv(path), "domain", progress=False)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, metavar="FOLDER")
    parser.add_argument("tables", nargs="*", type=Path, help="folders that hold data.csv")
    args = parser.parse_args()
    code = "import against_release as a, pickle, sys; pickle.dump(a.seconds_by_size(), sys.stdout.buffer)"
    environment = {**os.environ, "PYTHONPATH": str(args.release.resolve())}
    theirs = pickle.loads(
        subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment)
    )
    print("| Measurement | Result |\n|---|---|")
    for (size, model), seconds in seconds_by_size().items():
        ratio = seconds / theirs[size, model]
        print(f"| `{model}`, {size} variables, against that release | {ratio:.2f} times the time |")
    for folder in args.tables:
        seconds, megabytes = with_peak_memory(seconds_on, folder / "data.csv")
        outcome = f"{seconds / theirs[50, 'auto']:.2f} times the time, {megabytes:.0f} MB"
        print(f"| {folder.name}, against that release on 50 variables | {outcome} |")
    warnings.simplefilter("ignore", mdss.DataWarning)
    few, many = (
        discover(mdss.simulate.sample(8, 5, rows, discrete=0.5, missing=0.1))[0] for rows in (400, 4000)
    )
    print(f"| Categories and gaps, 20,000 rows against 2,000 | {many / few:.1f} times the time |")


if __name__ == "__main__":
    main()
