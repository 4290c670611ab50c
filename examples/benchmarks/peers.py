"""MDSS against the best of the peers that are installed, on each kind of data."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mdss_plugin as mdss

PEERS = ["permscore", "multigroup-lingam", "flop", "boss", "ges", "pc", "cdnod-fisherz"]
sample = partial(mdss.simulate.sample, variables=8, domains=8, rows=200)
SIMULATED = {
    "Hard experiments": partial(sample, experiments="hard", domains=7),
    "Soft experiments": partial(sample, experiments="soft", domains=7),
    "Noise that is not Gaussian; nothing changes": partial(sample, noise="mixed", changing_probability=0),
    "Half the variables discrete": partial(sample, discrete=0.5),
    "All variables discrete": partial(sample, discrete=1),
    "Series with causes 2 steps back": partial(mdss.simulate.series, 6, 400, 5, lags=2),
}
Case = tuple[pd.DataFrame, Any, Any, dict[str, Any]]  # data, domains, truth, options


def simulated(name: str, repeats: int) -> Iterator[Case]:
    for problem in (SIMULATED[name](seed=seed) for seed in range(repeats)):
        options = {} if problem.time is None else {"time_order": True}
        yield problem.data, problem.domains, problem.dag, options


def from_folder(folder: Path) -> Iterator[Case]:
    table, rng = pd.read_csv(folder / "data.csv"), np.random.default_rng(0)
    domains = table.pop("domain")
    table = table[rng.permutation(table.columns)]
    scaled = {name: table[name] * rng.uniform(0.5, 2) for name in table.select_dtypes(float)}
    yield table.assign(**scaled), domains, pd.read_csv(folder / "truth.csv"), {}


def row_of(name: str, cases: Iterator[Case]) -> str:
    """A peer counts only if it finished every problem."""
    runs = pd.concat(mdss.compare(*case, methods=["mdss", *PEERS], **options) for *case, options in cases)
    labels = (runs["method"] + ", " + runs["data"]).str.removesuffix(", all domains")
    means = runs["SHD"].groupby(labels.to_numpy()).agg(lambda values: values.mean(skipna=False))
    ours = means.pop("mdss")
    return f"| {name} | {ours:.2f} | {means.min():.2f} | {means.idxmin()} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="as for real_data.py")
    parser.add_argument("--repeats", type=int, default=20, help="problems of each simulated kind")
    args = parser.parse_args()
    warnings.simplefilter("ignore", mdss.DataWarning)
    print("| Data | MDSS | Best peer | Which |\n|---|---|---|---|")
    for name in SIMULATED if args.repeats else ():
        print(row_of(name, simulated(name, args.repeats)), flush=True)
    for folder in args.folders:
        print(row_of(folder.name, from_folder(folder)), flush=True)


if __name__ == "__main__":
    main()
