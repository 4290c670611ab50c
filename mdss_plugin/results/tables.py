"""The columns of the tables that a result may have no rows for."""

from collections.abc import Sequence
from typing import Any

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


def table_of(name: str, rows: Sequence[Sequence[Any]] = ()) -> pd.DataFrame:
    columns = enumerate(COLUMNS[name].items())
    return pd.DataFrame({column: np.array([row[i] for row in rows], kind) for i, (column, kind) in columns})


def leading(weights: pd.DataFrame) -> dict[tuple[str, str, int], tuple[float, float, float, str]]:
    """The first weight of each (cause, effect, lag), with its bounds and its unit."""
    rows = zip(*(weights[name].tolist() for name in COLUMNS["weights"]), strict=True)
    return {row[:3]: row[3:] for row in reversed(list(rows))}
