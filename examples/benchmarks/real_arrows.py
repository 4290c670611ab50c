"""The settled arrows and the time on real tables with known directions, beside the hosts' own algorithms."""

import argparse
import random
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from designs import judged_arrows, known_directions
from joblib import Parallel, delayed
from timing import timed, warm_up

import mdss_plugin as mdss
from mdss_adapters.causal_learn import baselines

PEERS = {
    "GES": baselines.GES,
    "CD-NOD": baselines.CDNOD_FISHERZ,
    "BOSS": baselines.BOSS,
    "LiNGAM": baselines.LINGAM,
}


class Run(NamedTuple):
    arrows: dict[str, tuple[int, int]]  # by method: the right ones, and all that it settles
    seconds: dict[str, float]
    edges: pd.DataFrame  # ours, where the direction is known
    model_fits: bool | None


def judged(folder: Path) -> Run:
    warnings.simplefilter("ignore")
    warm_up()
    rng, table = np.random.default_rng(1), pd.read_csv(folder / "data.csv")
    domains = table.pop("domain")
    table = table[rng.permutation(table.columns)]
    numeric = table.select_dtypes("number").columns
    table[numeric] = table[numeric] * rng.uniform(0.5, 2, len(numeric))
    ours, result = timed(mdss.discover, table, domains, time_order=False, progress=False)

    known = known_directions(folder, result.names)
    codes = table.apply(lambda cells: cells if cells.name in numeric else cells.rank(method="dense"))
    rows = codes.fillna(codes.mean()).to_numpy(float)
    random.seed(0)  # for BOSS
    seconds, graphs = {"MDSS": ours}, {"MDSS": result.pdag}
    for name, peer in PEERS.items():
        seconds[name], graphs[name] = timed(peer.run, rows, pd.factorize(domains)[0])
    arrows = {name: (graph > 0) & (graph.T == 0) & (known ^ known.T) for name, graph in graphs.items()}
    counts = {name: (int((some & known).sum()), int(some.sum())) for name, some in arrows.items()}
    return Run(counts, seconds, judged_arrows(result, known), result.model_fits)


def line(title: str, runs: list[Run]) -> str:
    edges = pd.concat(run.edges for run in runs)
    claimed = edges["direction_probability"]
    loss = -np.log(claimed.where(edges["right"], 1 - claimed).clip(lower=0.001)).mean()
    counts = [np.sum([run.arrows[name] for run in runs], axis=0) for name in ("MDSS", *PEERS)]
    cells = [
        len(edges),
        sum(bool(run.model_fits) for run in runs),
        f"{loss:.2f}",
        *(f"{a} of {b}" for a, b in counts),
        *(f"{sum(run.seconds[name] for run in runs):.2f}" for name in ("MDSS", "GES")),
    ]
    return f"| {title} | {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    layout = "each holds data.csv, with a column 'domain', and forbidden.csv (cause, effect)"
    parser.add_argument("folders", nargs="+", type=Path, help=layout)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    runs = Parallel(args.jobs)(map(delayed(judged), args.folders))
    header = ["Table", "Edges", "Model fits", "Log loss", "MDSS", *PEERS, "Seconds, MDSS", "Seconds, GES"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for folder, run in zip(args.folders, runs, strict=True):
        print(line(folder.name, [run]))
    for title, some in {"Odd rows": runs[::2], "Even rows": runs[1::2], "All": runs}.items():
        if some:
            print(line(f"**{title}**", some))


if __name__ == "__main__":
    main()
