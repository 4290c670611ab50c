"""A result's tables with every cell as text, for the printed summary and the report."""

import math
from typing import Any

import pandas as pd

from ..scores.mechanism import KINDS
from .record import Record
from .tables import main_weights
from .wording import interval, printable

#: Rows, each with its cells by the heading of their column.
TextTable = list[dict[str, str]]

ARROW = ""  # the heading of the column that holds "->" or "--"
WEIGHT = "weight (95% CI)"
SHARE_HEADINGS = {
    "strength": "strength",
    "direction_probability": "P(direction)",
    "edge_frequency": "edge frequency",
    "direction_frequency": "arrow frequency",
}
#: The columns of `Result.changes` and the kinds in `Result.shifts`, as they are printed.
KIND_WORDS = {
    "mean": "mean",
    "noise": "variance",
    "weights": "weights",
    "mean and noise": "mean and variance",
    "replaced": "weights",
    "cut": "causes cut off",
}


def edge_table(result: Record, edges: list[dict[str, Any]]) -> TextTable:
    """The `edge_records` or `lagged_records` of a result, strongest first."""
    weights = main_weights(result.weights)
    rows = []
    for edge in sorted(edges, key=lambda edge: -edge["strength"]):
        weight = weights.get((edge["cause"], edge["effect"], edge.get("lag", 0)))
        row = {
            "from": printable(edge["cause"]),
            ARROW: "->" if edge["settled"] else "--",
            "to": printable(edge["effect"]),
            "lag": str(edge.get("lag", "")),
            WEIGHT: interval(weight.estimate, weight.lower, weight.upper) if weight else "",
        }
        for column, heading in SHARE_HEADINGS.items():
            row[heading] = f"{edge[column]:.2f}" if column in edge else ""
        row["form"] = edge.get("form", "")
        row["settled by"] = edge.get("basis", "")
        row["unit"] = printable(weight.unit) if weight else ""
        rows.append(row)
    return without_empty_columns(rows)


def change_table(result: Record) -> TextTable:
    """The changing mechanisms, largest shift first. Those without a shift come last."""
    shifts: dict[str, list[Any]] = {}
    for shift in result.shifts.itertuples():
        if shift.variable in result.names:  # and not a hidden factor
            shifts.setdefault(shift.variable, []).append(shift)
    changes = result.changes.to_dict("index")
    rows = []
    for name in dict.fromkeys([*shifts, *result.changing]):
        change = changes[name]
        largest = shifts[name][0] if name in shifts else None
        rows.append(
            {
                "variable": printable(name),
                "what changes": ", ".join(KIND_WORDS[kind] for kind in KINDS if change[kind]),
                "log odds": "certain" if change["evidence"] == math.inf else f"{change['evidence']:,.1f}",
                "frequency": f"{change['frequency']:.2f}" if "frequency" in change else "",
                "domains shifted": str(len(shifts[name])) if largest else "",
                "largest shift": f"{largest.size:,.1f} SD" if largest else "",
                "in domain": printable(largest.domain) if largest else "",
                "its kind": KIND_WORDS[largest.kind] if largest else "",
            }
        )
    return without_empty_columns(rows)


def frame_table(frame: pd.DataFrame) -> TextTable:
    records = frame.to_dict("records")
    return [{name.replace("_", " "): _cell(value) for name, value in row.items()} for row in records]


def without_empty_columns(rows: TextTable) -> TextTable:
    used = {heading for row in rows for heading, text in row.items() if text}
    return [{heading: text for heading, text in row.items() if heading in used} for row in rows]


def _cell(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if not isinstance(value, float):
        return printable(str(value))
    if math.isnan(value):
        return "unknown"
    if value == math.inf:  # log odds
        return "certain"
    if abs(value) >= 10_000:  # so that a year gets no comma
        return f"{value:,.0f}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
