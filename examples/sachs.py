"""The protein signalling data of Sachs et al. (Science 308, 2005), with the conditions as domains."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import mdss_plugin as mdss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "folder",
    type=Path,
    help="holds data.csv (raw intensities and a column 'domain') and, optionally, truth.csv (cause, effect)",
)
folder = parser.parse_args().folder

table = pd.read_csv(folder / "data.csv")
conditions = table.pop("domain")
data = np.log(table)
print(mdss.discover(data, conditions))

if (folder / "truth.csv").exists():
    methods = ["mdss", "ges", "cdnod-fisherz"]
    scores = mdss.compare(data, conditions, pd.read_csv(folder / "truth.csv"), methods=methods)
    print("\n" + scores.round(2).to_string(index=False))
