"""Write the demo's table and its true graph: six simulated variables, measured at ten sites."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import mdss_plugin as mdss

NAMES = ["rainfall", "fertiliser", "soil moisture", "weeds", "growth", "yield"]
EDGES = [(0, 2), (1, 3), (1, 4), (2, 3), (2, 4), (4, 5)]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder

dag = np.zeros((6, 6))
dag[tuple(np.transpose(EDGES))] = 1
problem = mdss.simulate.sample(dag=dag, shared_shift=0.6, seed=2)
table = problem.data.set_axis(NAMES, axis=1).assign(site=[f"site {n + 1}" for n in problem.domains])

folder.mkdir(parents=True, exist_ok=True)
table.to_csv(folder / "data.csv", index=False)
pd.DataFrame(np.array(NAMES)[EDGES], columns=["cause", "effect"]).to_csv(folder / "truth.csv", index=False)
print(f"Wrote data.csv and truth.csv in {folder}")
