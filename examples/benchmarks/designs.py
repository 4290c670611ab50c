"""Simulated problems beyond the paper's, and the arrows of a result whose direction is known."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mdss_plugin as mdss

#: Arguments of `simulate.sample`. The model describes these.
INSIDE: dict[str, dict[str, Any]] = {
    "Means, noise or weights change": {"change": "mixed"},
    "Two domains": {"domains": 2, "rows": 500},
    "Hard experiments": {"experiments": "hard", "domains": 7},
    "Soft experiments": {"experiments": "soft", "domains": 7},
    "Noise that is not Gaussian; nothing changes": {"noise": "mixed", "changing_probability": 0},
}
#: It describes these only roughly.
OUTSIDE: dict[str, dict[str, Any]] = {
    "One driver, in 60 domains of 10 rows": {"driver": 1.5, "domains": 60, "rows": 10},
    "Shifts with a common cause": {"shared_shift": 0.7},
    "Half the variables cut into levels": {"discrete": 0.5},
    "A fifth of the cells missing": {"missing": 0.2},
    "Curves, with noise that is not Gaussian": {"nonlinear": True, "noise": "mixed"},
}


def solved(design: dict[str, Any], seed: int) -> tuple[mdss.simulate.Simulation, mdss.Result]:
    problem = mdss.simulate.sample(**{"variables": 8, "domains": 8, "rows": 200, **design}, seed=seed)
    return problem, mdss.discover(problem.data, problem.domains, progress=False)


def judged_arrows(result: mdss.Result, known: np.ndarray) -> pd.DataFrame:
    """The edges whose direction `known` gives, with a column that says whether they have it."""
    forward, backward = (matrix.astype(bool)[result.dag > 0] for matrix in (known, known.T))
    return result.edges.assign(right=forward)[forward != backward]


def known_directions(folder: Path, names: list[str]) -> np.ndarray:
    """From whichever of truth.csv, known_directions.csv and forbidden.csv the folder has."""
    known = pd.DataFrame(False, names, names)
    for file, ends in (
        ("truth", ["cause", "effect"]),
        ("known_directions", ["cause", "effect"]),
        ("forbidden", ["effect", "cause"]),
    ):
        for pair in pd.read_csv(path)[ends].to_numpy() if (path := folder / f"{file}.csv").exists() else ():
            known.loc[tuple(pair)] = True
    return known.to_numpy()
