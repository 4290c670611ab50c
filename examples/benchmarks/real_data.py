"""MDSS beside the hosts' algorithms on data with a known graph, the columns shuffled and rescaled."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mdss_plugin as mdss

BASELINES = ["ges", "boss", "cdnod-fisherz"]
VARIANTS = {'mdss, `model="linear"`': {"model": "linear"}, "mdss, `time_order=True`": {"time_order": True}}


def distances(folder: Path, logs: bool, series: bool, shuffles: int) -> pd.Series:
    """Each method's mean SHD."""
    table, truth = pd.read_csv(folder / "data.csv"), pd.read_csv(folder / "truth.csv")
    domains = table.pop("domain")
    runs = []
    for seed in range(shuffles):
        rng = np.random.default_rng(seed)
        data = (np.log(table) if logs else table)[rng.permutation(table.columns)]
        data = data / data.std() * rng.uniform(0.5, 2, data.shape[1])
        run = mdss.compare(data, domains, truth, methods=["mdss", *BASELINES], seed=seed)
        runs.append(run.assign(method=(run["method"] + ", " + run["data"]).str.removesuffix(", all domains")))
        for label, options in VARIANTS.items():
            if series or "time_order" not in options:
                run = mdss.compare(data, domains, truth, methods=["mdss"], seed=seed, **options)
                runs.append(run.assign(method=label))
    means = pd.concat(runs).groupby("method", sort=False)["SHD"].mean()
    return pd.concat([means, pd.Series({"The empty graph": len(truth)})])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    layout = "each holds data.csv, with a column 'domain', and truth.csv (cause, effect)"
    parser.add_argument("folders", nargs="+", type=Path, help=layout)
    parser.add_argument("--log", nargs="+", default=[], help="names of the folders to take logarithms of")
    parser.add_argument("--series", nargs="+", default=[], help="names of those whose rows are in time order")
    parser.add_argument("--shuffles", type=int, default=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", mdss.DataWarning)
    table = pd.DataFrame(
        {f.name: distances(f, f.name in args.log, f.name in args.series, args.shuffles) for f in args.folders}
    )
    print(f"| SHD | {' | '.join(table.columns)} |\n{'|---' * (table.shape[1] + 1)}|")
    for method in sorted(table.index, key=lambda name: (not name.startswith("mdss"), name.lower())):
        cells = ["" if np.isnan(distance) else f"{distance:.1f}" for distance in table.loc[method]]
        print(f"| {method} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
