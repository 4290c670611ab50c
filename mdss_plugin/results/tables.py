"""The columns and types of a result's tables, so that a table without rows has them too."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

COLUMNS: dict[str, dict[str, type]] = {
    "shifts": {"domain": object, "variable": object, "kind": object, "size": float, "evidence": float},
    "absent_edges": {"domain": object, "cause": object, "effect": object},
    "columns": {"variable": object, "kind": object, "searched_as": object, "levels": object, "filled": int},
    "lagged": {"cause": object, "effect": object, "lag": int, "strength": float, "weight": float},
    "periods": {"domain": object, "unit": object, "start": float, "end": float},  # or dates
    "weights": {
        "cause": object,
        "effect": object,
        "lag": int,
        "weight": float,
        "lower": float,
        "upper": float,
        "unit": object,
    },
    "objections": {"first": object, "second": object, "kind": object, "strength": float, "evidence": float},
    "confounded": {"first": object, "second": object, "strength": float, "probability": float},
    "factors": {"factor": object, "variable": object, "loading": float},
    "curves": {
        "variable": object,
        "level": object,
        "parent": object,
        "domain": object,
        "x": float,
        "y": float,
    },
}


class MainWeight(NamedTuple):
    estimate: float
    lower: float
    upper: float
    unit: str


#: By (cause, effect, lag).
MainWeights = dict[tuple[str, str, int], MainWeight]


def table_of(name: str, rows: Sequence[Sequence[Any]] = ()) -> pd.DataFrame:
    """The table `name` of `COLUMNS`. Entries of a row beyond its columns are ignored."""
    columns: dict[str, np.ndarray] = {
        column: np.array([row[place] for row in rows], dtype)
        for place, (column, dtype) in enumerate(COLUMNS[name].items())
    }
    return pd.DataFrame(columns, copy=False)


def main_weights(weights: pd.DataFrame) -> MainWeights:
    """The first row of each edge in `Result.weights`, where a nominal variable has one for each contrast."""
    columns = [weights[name].tolist() for name in COLUMNS["weights"]]
    first: MainWeights = {}
    for cause, effect, lag, *weight in zip(*columns, strict=True):
        first.setdefault((cause, effect, lag), MainWeight(*weight))
    return first
