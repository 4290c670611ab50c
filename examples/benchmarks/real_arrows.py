"""The settled arrows on real tables in which many directions are known, beside the hosts' own algorithms."""

import argparse
import random
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from designs import judged_arrows, known_directions
from joblib import Parallel, delayed

import mdss_plugin as mdss
from mdss_adapters.causal_learn import baselines

PEERS = {
    "GES": baselines.GES,
    "CD-NOD": baselines.CDNOD_FISHERZ,
    "BOSS": baselines.BOSS,
    "LiNGAM": baselines.LINGAM,
}


def judged(folder: Path) -> tuple[dict[str, tuple[int, int]], pd.DataFrame, bool | None]:
    """Each method's right and claimed arrows, our edges of known direction, and whether the model fits."""
    warnings.simplefilter("ignore")
    rng, table = np.random.default_rng(1), pd.read_csv(folder / "data.csv")
    domains = table.pop("domain")
    table = table[rng.permutation(table.columns)]
    numeric = table.select_dtypes("number").columns
    table[numeric] = table[numeric] * rng.uniform(0.5, 2, len(numeric))
    result = mdss.discover(table, domains, time_order=False, progress=False)

    known = known_directions(folder, result.names)
    codes = table.apply(lambda cells: cells if cells.name in numeric else cells.rank(method="dense"))
    rows = codes.fillna(codes.mean()).to_numpy(float)
    random.seed(0)  # for BOSS
    graphs = {"MDSS": result.pdag} | {
        n: peer.run(rows, pd.factorize(domains)[0]) for n, peer in PEERS.items()
    }
    arrows = {name: (graph > 0) & (graph.T == 0) & (known ^ known.T) for name, graph in graphs.items()}
    counts = {name: (int((some & known).sum()), int(some.sum())) for name, some in arrows.items()}
    return counts, judged_arrows(result, known), result.model_fits


def line(title: str, runs: list[tuple]) -> str:
    edges = pd.concat(run[1] for run in runs)
    claimed = edges["direction_probability"]
    loss = -np.log(claimed.where(edges["right"], 1 - claimed).clip(lower=0.001)).mean()
    counts = [np.sum([run[0][name] for run in runs], axis=0) for name in ("MDSS", *PEERS)]
    cells = [
        len(edges),
        sum(bool(run[2]) for run in runs),
        f"{loss:.2f}",
        *(f"{a} of {b}" for a, b in counts),
    ]
    return f"| {title} | {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    layout = "each holds data.csv, with a column 'domain', and forbidden.csv (cause, effect)"
    parser.add_argument("folders", nargs="+", type=Path, help=layout)
    parser.add_argument("--jobs", type=int, default=-1)
    args = parser.parse_args()
    runs = Parallel(args.jobs)(map(delayed(judged), args.folders))
    print(f"| Table | Edges | Model fits | Log loss | MDSS | {' | '.join(PEERS)} |\n{'|---' * 9}|")
    for folder, run in zip(args.folders, runs, strict=True):
        print(line(folder.name, [run]))
    for title, some in {"Odd rows": runs[::2], "Even rows": runs[1::2], "All": runs}.items():
        if some:
            print(line(f"**{title}**", some))


if __name__ == "__main__":
    main()
