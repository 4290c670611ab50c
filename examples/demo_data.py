"""Write the demo's table and its true graph: six simulated variables, measured at ten sites."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

NAMES = ["rainfall", "fertiliser", "soil moisture", "weeds", "growth", "yield"]
WEIGHTS = {
    ("rainfall", "soil moisture"): 0.9,
    ("fertiliser", "weeds"): 0.6,
    ("soil moisture", "weeds"): 0.5,
    ("fertiliser", "growth"): 0.8,
    ("soil moisture", "growth"): 0.7,
    ("growth", "yield"): 1.1,
    ("weeds", "yield"): -0.6,
}
SHIFTING = ["rainfall", "fertiliser", "yield"]  # sites differ in climate, in practice and in their variety

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
folder = parser.parse_args().folder

rng, site = np.random.default_rng(0), np.repeat(np.arange(10), 100)
table = pd.DataFrame(rng.normal(10, 1, (len(site), len(NAMES))), columns=NAMES)
table[SHIFTING] += rng.normal(size=(10, len(SHIFTING)))[site]
for (cause, effect), weight in WEIGHTS.items():  # causes first
    table[effect] += weight * (table[cause] - 10)
table["site"] = [f"site {number + 1}" for number in site]

folder.mkdir(parents=True, exist_ok=True)
table.to_csv(folder / "data.csv", index=False)
pd.DataFrame(list(WEIGHTS), columns=["cause", "effect"]).to_csv(folder / "truth.csv", index=False)
print(f"Wrote data.csv and truth.csv in {folder}")
