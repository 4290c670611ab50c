"""Resting-state fMRI of six regions around the hippocampus, with subjects or days as domains."""

import argparse
from pathlib import Path

import pandas as pd

import mdss_plugin as mdss

# The paper's anatomy (section 3.3). It has a cycle, so a DAG can match at most six of these.
ANATOMY = pd.DataFrame(
    {
        "cause": ["PHC", "PRC", "ERC", "CA3DG", "CA1", "Sub", "ERC"],
        "effect": ["ERC", "ERC", "CA3DG", "CA1", "Sub", "ERC", "CA1"],
    }
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", type=Path, help="CSV in time order: PRC, PHC, ERC, Sub, CA1, CA3DG and domain")
table = pd.read_csv(parser.parse_args().table)

print(mdss.discover(table, "domain", time_order=True), end="\n\n")
corrected = mdss.compare(table, "domain", ANATOMY, methods=["mdss"], time_order=True)
plain = mdss.compare(table, "domain", ANATOMY, methods=["mdss", "ges", "cdnod-fisherz"], time_order=False)
print(pd.concat([corrected.assign(method="mdss, time_order"), plain]).round(2).to_string(index=False))
print(f"The empty graph has SHD {len(ANATOMY)}.")
