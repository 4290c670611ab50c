"""Accuracy beyond the paper's kind of data, and how well the probabilities of directions hold."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from designs import INSIDE, OUTSIDE, judged_arrows, known_directions, solved
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from scipy.stats import beta

import mdss_plugin as mdss

BINS = [0, 0.6, 0.75, 0.9, 0.99, 1]


def simulated(design: dict[str, Any], seed: int) -> tuple[float, float, pd.DataFrame]:
    warnings.simplefilter("ignore", mdss.DataWarning)
    problem, result = solved(design, seed)
    wrong = len(set(result.changing) ^ set(problem.changing)) / len(result.names)
    return mdss.metrics.shd(result.dag, problem.dag), wrong, judged_arrows(result, problem.dag)


def real(folder: Path, series: bool) -> pd.DataFrame:
    warnings.simplefilter("ignore", mdss.DataWarning)
    result = mdss.discover(pd.read_csv(folder / "data.csv"), "domain", time_order=series, progress=False)
    return judged_arrows(result, known_directions(folder, result.names))


def shares(arrows: pd.DataFrame) -> str:
    settled = arrows[arrows["settled"]]
    return f"{arrows['settled'].mean():.0%} | {settled['right'].sum()} of {len(settled)}"


def draw(ax: Any, title: str, arrows: pd.DataFrame) -> None:
    groups = arrows.groupby(pd.cut(arrows["direction_probability"], BINS), observed=True)
    claimed, right, count = groups["direction_probability"].mean(), groups["right"].sum(), groups.size()
    ax.plot([0.4, 1], [0.4, 1], ":", color="grey")
    ax.vlines(claimed, *beta.ppf([[0.025], [0.975]], right + 0.5, count - right + 0.5))
    ax.plot(claimed, right / count, "o")
    ax.set(title=f"{title}: {len(arrows):,} arrows", xlabel="direction_probability", ylim=(0, 1.03))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="real data, laid out as for real_data.py")
    parser.add_argument("--series", nargs="+", default=[], help="names of those whose rows are in time order")
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--plot", type=Path, default=Path("output/calibration.png"))
    args = parser.parse_args()
    jobs, panels = Parallel(args.jobs), {}
    print("| Data | SHD | Changing errors | Settled | Settled and right |\n|---|---|---|---|---|")
    for title, designs in ("Inside the model", INSIDE), ("Outside the model", OUTSIDE):
        panels[title] = []
        for name, design in designs.items():
            shd, wrong, arrows = zip(
                *jobs(delayed(simulated)(design, seed) for seed in range(args.repeats)), strict=True
            )
            panels[title] += arrows
            distance = f"{np.mean(shd):.2f} ± {np.std(shd) / np.sqrt(len(shd)):.2f}"
            print(f"| {name} | {distance} | {np.mean(wrong):.1%} | {shares(pd.concat(arrows))} |")
    if args.folders:
        panels["Real data"] = jobs(
            delayed(real)(folder, folder.name in args.series) for folder in args.folders
        )
        print(f"| {len(args.folders)} real data sets | | | {shares(pd.concat(panels['Real data']))} |")
    figure = Figure((3.6 * len(panels), 3.2), layout="constrained")
    for ax, (title, arrows) in zip(figure.subplots(1, len(panels), sharey=True), panels.items(), strict=True):
        draw(ax, title, pd.concat(arrows))
    figure.supylabel("share that are right", size=10)
    args.plot.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(args.plot)


if __name__ == "__main__":
    main()
