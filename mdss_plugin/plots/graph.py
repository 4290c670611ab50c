"""The causal graph. Coordinates are inches, so that boxes fit their text."""

import math
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch
from matplotlib.textpath import text_to_path

from ..results.record import Record
from ..results.view import view_of
from ..results.wording import counted
from .edges import Looks
from .layout import Layout, arrange
from .style import CHANGING, CHANGING_FILL, INK, LITERAL, MUTED, STABLE_FILL, Picture, sized, wrapped

FONT_SIZE = 10
NAME_WIDTH = 18  # characters
LINE_HEIGHT = 0.17
PADDING = 0.16
COLUMN_GAP = 0.6
PORT = 0.16  # of a box's height for each edge on one side
MARGIN = 0.2
LEGEND_ROW, LEGEND_WIDTH = 0.2, 7.0
OWN_PAST = "↺"
PAST_STYLE = {"facecolor": "white", "linestyle": ":"}


def draw_graph(result: Record, ax: Any = None, around: Any = None) -> Any:
    view = view_of(result, own_past=False)
    if around is not None:
        view = view.around([str(name) for name in np.atleast_1d(around)] or result.names)
    names, dag = list(view.nodes), view.matrix()
    remembering = set(result.lagged.loc[result.lagged["cause"] == result.lagged["effect"], "effect"])
    remembering &= set(names)
    largest = result.shifts.groupby("variable")["size"].max()
    labels = [_label(name, node, name in remembering, largest.get(name)) for name, node in view.nodes.items()]
    looks = Looks(view.edges, result)
    sizes = np.array([_box_size(label) for label in labels])
    sizes[:, 1] = np.maximum(sizes[:, 1], PORT * np.maximum(dag.sum(axis=0), dag.sum(axis=1)))
    layout = arrange(dag, sizes[:, 1])
    column_widths = np.zeros(layout.columns.max() + 1)
    np.maximum.at(column_widths, layout.columns[: len(labels)], sizes[:, 0])
    gap = max(COLUMN_GAP, np.ptp(layout.heights) / 10) + looks.room
    centres = np.cumsum(column_widths + gap) - gap - column_widths / 2
    points = np.column_stack([centres[layout.columns], layout.heights.max() - layout.heights])

    reach = np.pad(sizes / 2, ((0, len(points) - len(sizes)), (0, 0)))
    low, high = (points - reach).min(axis=0) - MARGIN, (points + reach).max(axis=0) + MARGIN
    spare = max(LEGEND_WIDTH - (high[0] - low[0]), 0) / 2
    marks = any(name in largest for name in names), bool(remembering)
    low, high = (
        low - [spare, LEGEND_ROW * math.ceil(len(_node_key(*marks, 1) + looks.key(1)) / 3) + 0.15],
        high + np.array([spare, 0]),
    )
    if ax is None:
        ax = Picture(figsize=tuple(high - low), facecolor="white").add_axes((0, 0, 1, 1))
    scale = float((ax.get_window_extent().size / ax.figure.dpi / (high - low)).min())
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()

    ports = _ports(layout, points, sizes)
    for edge in view.edges:
        pair = names.index(edge["cause"]), names.index(edge["effect"])
        route = layout.routes[pair]
        through = np.vstack([ports[pair, 0], points[route[1:-1]], ports[pair, -1]])
        sides = points[route, :1] + column_widths[layout.columns[route], None] / 2 * [-1, 1]
        looks.draw(ax, through, sides, edge, scale)
    for node, label, centre, size in zip(view.nodes.values(), labels, points, sizes, strict=False):
        style = _node_style(node["changing"], scale) | (
            PAST_STYLE if "lag" in node or "observed" in node else {}
        )
        ax.add_patch(
            FancyBboxPatch(centre - size / 2, *size, boxstyle="round,pad=0,rounding_size=0.07", **style)
        )
        ax.text(
            *centre, label, ha="center", va="center", size=FONT_SIZE * scale, color=INK, zorder=4, **LITERAL
        )
    handles = _node_key(*marks, scale) + looks.key(scale)
    ax.legend(
        handles=handles, loc="lower center", ncols=3, frameon=False, fontsize=9 * scale, markerscale=scale
    )
    return ax.figure


def _label(name: str, node: dict[str, Any], remembers: bool, shift: float | None) -> str:
    if "lag" in node:
        return f"{wrapped(node['variable'], NAME_WIDTH)}\n{counted(node['lag'], 'step')} back"
    name += " (not measured)" * ("observed" in node)
    return wrapped(name, NAME_WIDTH) + f" {OWN_PAST}" * remembers + (f"\nΔ {sized(shift)}" if shift else "")


def _box_size(label: str) -> tuple[float, float]:
    font, lines = FontProperties(size=FONT_SIZE), label.split("\n")
    width = max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    return max(width / 72 + 1.5 * PADDING, 0.45), LINE_HEIGHT * len(lines) + 1.5 * PADDING


def _ports(
    layout: Layout, points: np.ndarray, sizes: np.ndarray
) -> dict[tuple[tuple[int, int], int], np.ndarray]:
    """Where each edge meets its two boxes: spread along the side, so that arrowheads stay apart."""
    ports = {}
    for end, beside, side in ((0, 1, 1), (-1, -2, -1)):
        for node, size in enumerate(sizes):
            edges = sorted(
                (points[way[beside], 1], edge) for edge, way in layout.routes.items() if edge[end] == node
            )
            for rank, (_, edge) in enumerate(edges):
                ports[edge, end] = points[node] + size * [side / 2, 0.9 * ((rank + 0.5) / len(edges) - 0.5)]
    return ports


def _node_style(changing: bool, scale: float) -> dict[str, Any]:
    fill, line, width = (CHANGING_FILL, CHANGING, 2.0) if changing else (STABLE_FILL, MUTED, 0.7)
    return {"facecolor": fill, "edgecolor": line, "linewidth": width * scale, "zorder": 3}


def _node_key(shifts: bool, own_past: bool, scale: float) -> list[Artist]:
    texts = ["Δ largest shift, in noise sds"] * shifts + [f"{OWN_PAST} its own past acts on it"] * own_past
    return [
        Patch(label="mechanism changes", **_node_style(True, scale)),
        Patch(label="mechanism is stable", **_node_style(False, scale)),
        *(Line2D([], [], linestyle="", label=text) for text in texts),
    ]
