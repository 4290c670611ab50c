"""The causal graph. Coordinates are inches, so that boxes fit their text."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from ..result import Result
from ..view import view_of
from .layout import Layout, arrange
from .style import CHANGING, CHANGING_FILL, INK, LITERAL, MUTED, STABLE_FILL, Picture, wrapped

FONT_SIZE = 10
NAME_WIDTH = 18  # characters
LINE_HEIGHT = 0.17
PADDING = 0.16
COLUMN_GAP = 0.7
HEAD = 0.12
PORT = 0.125  # of a box's height for each edge on one side
MARGIN = 0.2
LEGEND_HEIGHT, LEGEND_WIDTH = 0.55, 6.2
OPEN_COLOUR = "#2f7fc1"
OWN_PAST = "↺"
PAST_STYLE = {"facecolor": "white", "linestyle": ":"}
DASHES = (0, (2.5, 1.5))


def draw_graph(result: Result, ax: Any = None) -> Any:
    view = view_of(result, own_past=False)
    names, dag = list(view.nodes), view.matrix()
    remembering = set(result.lagged.loc[result.lagged["cause"] == result.lagged["effect"], "effect"])
    labels = [
        _label(name, node) + f" {OWN_PAST}" * (name in remembering) for name, node in view.nodes.items()
    ]
    sizes = np.array([_box_size(label) for label in labels])
    sizes[:, 1] = np.maximum(sizes[:, 1], PORT * np.maximum(dag.sum(axis=0), dag.sum(axis=1)))
    layout = arrange(dag, sizes[:, 1])
    column_widths = np.zeros(layout.columns.max() + 1)
    np.maximum.at(column_widths, layout.columns[: len(labels)], sizes[:, 0])
    gap = max(COLUMN_GAP, np.ptp(layout.heights) / 10)
    centres = np.cumsum(column_widths + gap) - gap - column_widths / 2
    points = np.column_stack([centres[layout.columns], layout.heights.max() - layout.heights])

    reach = np.pad(sizes / 2, ((0, len(points) - len(sizes)), (0, 0)))
    low, high = (points - reach).min(axis=0) - MARGIN, (points + reach).max(axis=0) + MARGIN
    spare = max(LEGEND_WIDTH * (1 + bool(remembering) / 3) - (high[0] - low[0]), 0) / 2
    low, high = low - [spare, LEGEND_HEIGHT], high + np.array([spare, 0])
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
        _draw_edge(ax, through, sides, edge, scale)
    for node, label, centre, size in zip(view.nodes.values(), labels, points, sizes, strict=False):
        style = _node_style(node["changing"], scale) | (PAST_STYLE if "lag" in node else {})
        ax.add_patch(
            FancyBboxPatch(centre - size / 2, *size, boxstyle="round,pad=0,rounding_size=0.07", **style)
        )
        ax.text(
            *centre, label, ha="center", va="center", size=FONT_SIZE * scale, color=INK, zorder=4, **LITERAL
        )
    _draw_legend(ax, scale, bool(remembering))
    return ax.figure


def _label(name: str, node: dict[str, Any]) -> str:
    if "lag" not in node:
        return wrapped(name, NAME_WIDTH)
    return f"{wrapped(node['variable'], NAME_WIDTH)}\n{node['lag']} step{'s' * (node['lag'] > 1)} back"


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


def _draw_edge(ax: Any, through: np.ndarray, sides: np.ndarray, edge: dict[str, Any], scale: float) -> None:
    """Run level through each column, and swing over in the gaps, so that no box is crossed."""
    tip = through[-1]
    sides[-1, 0] -= HEAD
    vertices, codes = [tuple(through[0])], [Path.MOVETO]
    for (start, (_, left)), (end, (right, _)) in pairwise(zip(through[:, 1], sides, strict=True)):
        middle = (left + right) / 2
        vertices += [(left, start), (middle, start), (middle, end), (right, end)]
        codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
    path = Path([*vertices, (tip[0] - 0.9 * HEAD * edge["settled"], tip[1])], [*codes, Path.LINETO])
    ax.add_patch(PathPatch(path, fill=False, **_edge_style(edge["strength"], edge["settled"], scale)))
    if edge["settled"]:
        half = 0.035 + 0.025 * edge["strength"]
        head = tip + np.array([[0, 0], [-HEAD, half], [-HEAD, -half]])
        ax.add_patch(Polygon(head, facecolor=INK, edgecolor="none", zorder=2))


def _node_style(changing: bool, scale: float) -> dict[str, Any]:
    fill, line, width = (CHANGING_FILL, CHANGING, 2.0) if changing else (STABLE_FILL, MUTED, 0.7)
    return {"facecolor": fill, "edgecolor": line, "linewidth": width * scale, "zorder": 3}


def _edge_style(strength: float, settled: bool, scale: float) -> dict[str, Any]:
    colour, dashes = (INK, "solid") if settled else (OPEN_COLOUR, DASHES)
    return {"color": colour, "linestyle": dashes, "linewidth": (0.4 + 2.8 * strength) * scale}


def _draw_legend(ax: Any, scale: float, own_past: bool) -> None:
    handles = [
        Patch(label="mechanism changes", **_node_style(True, scale)),
        Patch(label="mechanism is stable", **_node_style(False, scale)),
        Line2D(
            [], [], label="direction settled", marker=">", markevery=[-1], **_edge_style(0.4, True, scale)
        ),
        Line2D([], [], label="direction open", **_edge_style(0.4, False, scale)),
        Line2D([], [], label="strength 0.2", **_edge_style(0.2, True, scale)),
        Line2D([], [], label="strength 0.9", **_edge_style(0.9, True, scale)),
    ]
    if own_past:
        handles.append(Line2D([], [], linestyle="", label=f"{OWN_PAST} its own past acts on it"))
    ax.legend(
        handles=handles,
        loc="lower center",
        ncols=3 + own_past,
        frameon=False,
        fontsize=9 * scale,
        markerscale=scale,
    )
