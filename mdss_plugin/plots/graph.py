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
from ..results.view import View, view_of
from ..results.wording import counted
from .edges import EdgePainter
from .layout import Layout, arrange
from .style import CHANGING, CHANGING_FILL, INK, LITERAL, MUTED, STABLE_FILL, Picture, sized, wrapped

FONT_SIZE = 10
NAME_WIDTH = 18  # characters
LINE_HEIGHT = 0.17
PADDING = 0.24
COLUMN_GAP = 0.6
PORT = 0.16  # inches of a box's height for each edge on one side
MARGIN = 0.2
LEGEND_ROW, LEGEND_WIDTH = 0.2, 7.0
OWN_PAST = "↺"
NOT_A_COLUMN = {"facecolor": "white", "linestyle": ":"}  # the box of a lagged or hidden cause


def draw_graph(result: Record, ax: Any = None, around: Any = None) -> Any:
    view = view_of(result, own_past=False)
    if around is not None:
        view = view.around([str(name) for name in np.atleast_1d(around)] or result.names)
    labels, marks = _labels(result, view)
    painter = EdgePainter(view.edges, result)
    dag = view.matrix()
    sizes = np.array([_box_size(label) for label in labels])
    edges_on_a_side = np.maximum(dag.sum(axis=0), dag.sum(axis=1))
    sizes[:, 1] = np.maximum(sizes[:, 1], PORT * edges_on_a_side)
    layout = arrange(dag, sizes[:, 1])
    points, sides = _coordinates(layout, sizes, painter.room)

    low, high = _bounds(points, sizes, legend_entries=len(_node_key(marks, 1) + painter.key(1)))
    if ax is None:
        ax = Picture(figsize=tuple(high - low), facecolor="white").add_axes((0, 0, 1, 1))
    inches = ax.get_window_extent().size / ax.figure.dpi
    scale = float((inches / (high - low)).min())  # 1, unless the axes are the user's
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()

    position = {name: index for index, name in enumerate(view.nodes)}
    starts = _ports(layout, points, sizes, outgoing=True)
    ends = _ports(layout, points, sizes, outgoing=False)
    for edge in view.edges:
        pair = (position[edge["cause"]], position[edge["effect"]])
        route = layout.routes[pair]
        through = np.vstack([starts[pair], points[route[1:-1]], ends[pair]])
        painter.draw(ax, through, sides[route], edge, scale)
    for node, label, centre, size in zip(view.nodes.values(), labels, points, sizes, strict=False):
        _draw_node(ax, node, label, centre, size, scale)
    handles = _node_key(marks, scale) + painter.key(scale)
    ax.legend(
        handles=handles, loc="lower center", ncols=3, frameon=False, fontsize=9 * scale, markerscale=scale
    )
    return ax.figure


def _labels(result: Record, view: View) -> tuple[list[str], list[str]]:
    """The text of each box, and the legend's entries for the marks in those texts."""
    lagged = result.lagged
    autoregressive = set(lagged.loc[lagged["cause"] == lagged["effect"], "effect"]).intersection(view.nodes)
    largest = result.shifts.groupby("variable")["size"].max()
    labels = []
    for name, node in view.nodes.items():
        if "lag" in node:
            label = f"{wrapped(node['variable'], NAME_WIDTH)}\n{counted(node['lag'], 'step')} back"
        else:
            label = wrapped(f"{name} (not measured)" if "observed" in node else name, NAME_WIDTH)
        if name in autoregressive:
            label += f" {OWN_PAST}"
        if largest.get(name):
            label += f"\nΔ {sized(largest[name])}"
        labels.append(label)
    marks = []
    if any(name in largest for name in view.nodes):
        marks.append("Δ largest shift, in SDs")
    if autoregressive:
        marks.append(f"{OWN_PAST} depends on its own past")
    return labels, marks


def _box_size(label: str) -> tuple[float, float]:
    font = FontProperties(size=FONT_SIZE)
    lines = label.split("\n")
    widths = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines]
    width = max(widths) / 72  # from points
    return max(width + PADDING, 0.45), LINE_HEIGHT * len(lines) + PADDING


def _coordinates(layout: Layout, sizes: np.ndarray, extra_gap: float) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays (points, 2): each point's x and y, and the left and right x of its column.

    `sizes` (nodes, 2) has each box's width and height. A column is as wide as its widest box.
    """
    widths = np.zeros(layout.columns.max() + 1)
    np.maximum.at(widths, layout.columns[: len(sizes)], sizes[:, 0])
    gap = max(COLUMN_GAP, np.ptp(layout.heights) / 10) + extra_gap  # or a tall graph's edges would be steep
    rights = np.cumsum(widths + gap) - gap
    sides = np.column_stack([rights - widths, rights])[layout.columns]
    points = np.column_stack([sides.mean(axis=1), layout.heights.max() - layout.heights])
    return points, sides


def _bounds(points: np.ndarray, sizes: np.ndarray, legend_entries: int) -> tuple[np.ndarray, np.ndarray]:
    """The lower left and upper right corners (x, y) of all boxes and edges, with the legend below them."""
    reach = np.zeros_like(points)
    reach[: len(sizes)] = sizes / 2
    low = (points - reach).min(axis=0) - MARGIN
    high = (points + reach).max(axis=0) + MARGIN
    spare = max(LEGEND_WIDTH - (high[0] - low[0]), 0) / 2
    legend_height = LEGEND_ROW * math.ceil(legend_entries / 3) + 0.15
    return low - np.array([spare, legend_height]), high + np.array([spare, 0])


def _ports(
    layout: Layout, points: np.ndarray, sizes: np.ndarray, outgoing: bool
) -> dict[tuple[int, int], np.ndarray]:
    """The (x, y) at which each edge leaves its cause's box or, if not `outgoing`, meets its effect's.

    A box's edges are spread along its side, in the order of their heights in the neighbouring column.
    """
    at_node: dict[int, list[tuple[float, tuple[int, int]]]] = {}
    for edge, route in layout.routes.items():
        node, neighbour = route[:2] if outgoing else route[::-1][:2]
        at_node.setdefault(node, []).append((points[neighbour, 1], edge))
    across = 0.5 if outgoing else -0.5
    ports = {}
    for node, edges in at_node.items():
        for rank, (_, edge) in enumerate(sorted(edges)):
            up = 0.9 * ((rank + 0.5) / len(edges) - 0.5)
            ports[edge] = points[node] + sizes[node] * [across, up]
    return ports


def _draw_node(
    ax: Any, node: dict[str, Any], label: str, centre: np.ndarray, size: np.ndarray, scale: float
) -> None:
    style = _node_style(node["changing"], scale)
    if "lag" in node or "observed" in node:
        style |= NOT_A_COLUMN
    ax.add_patch(FancyBboxPatch(centre - size / 2, *size, boxstyle="round,pad=0,rounding_size=0.07", **style))
    ax.text(*centre, label, ha="center", va="center", size=FONT_SIZE * scale, color=INK, zorder=4, **LITERAL)


def _node_style(changing: bool, scale: float) -> dict[str, Any]:
    fill, line, width = (CHANGING_FILL, CHANGING, 2.0) if changing else (STABLE_FILL, MUTED, 0.7)
    return {"facecolor": fill, "edgecolor": line, "linewidth": width * scale, "zorder": 3}


def _node_key(marks: list[str], scale: float) -> list[Artist]:
    return [
        Patch(label="mechanism changes", **_node_style(True, scale)),
        Patch(label="mechanism is stable", **_node_style(False, scale)),
        *(Line2D([], [], linestyle="", label=text) for text in marks),
    ]
