"""How an edge is drawn: its width is its strength, its colour its sign, and it fades if resamples lack it."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch, Polygon
from matplotlib.path import Path

from ..results.record import Record
from .style import INK

HEAD, SIGN_ROOM, FREQUENCY_ROOM = 0.12, 0.16, 0.3  # inches before the effect's box
DASHES = (0, (2.5, 1.5))
SIGN_COLOURS = {1: "#1f5fa8", -1: "#b3261e", 0: INK}
SIGN_MARKERS = {1: "+", -1: "_"}  # for print without colour
SIGN_WORDS = {1: "raises", -1: "lowers", 0: "no clear sign"}


class EdgePainter:
    """Draws the edges of one graph, and their part of its legend."""

    def __init__(self, edges: list[dict[str, Any]], result: Record) -> None:
        self._nominal = set(result.columns.loc[result.columns["kind"] == "nominal", "variable"])
        self._signs = {self._sign(edge) for edge in edges if "weight" in edge}
        self._resampled = any("edge_frequency" in edge for edge in edges)
        #: The length of the level stretch before an arrowhead, which holds the sign and the frequency.
        self.room = (SIGN_ROOM if self._signs else 0) + (FREQUENCY_ROOM if self._resampled else 0)

    def draw(
        self, ax: Any, through: np.ndarray, sides: np.ndarray, edge: dict[str, Any], scale: float
    ) -> None:
        """Draw an edge `through` one (x, y) in each column. `sides` has each column's left and right x."""
        x, y = through[-1]
        sign = self._sign(edge)
        frequency = edge.get("edge_frequency", 1.0)
        style = _line(edge["strength"], edge["settled"], scale, sign, frequency)
        end = x - 0.9 * HEAD if edge["settled"] else x  # inside the arrowhead
        ax.add_patch(PathPatch(self._path(through, sides, end), fill=False, **style))
        if edge["settled"]:
            half_width = 0.035 + 0.025 * edge["strength"]
            head = [(x, y), (x - HEAD, y + half_width), (x - HEAD, y - half_width)]
            ax.add_patch(Polygon(head, facecolor=style["color"], edgecolor="none", zorder=2))
        if sign:
            disc = {"marker": "o", "markersize": 8.5 * scale, "markerfacecolor": "white"}
            for marker in disc | {"markeredgewidth": 0.6 * scale}, _marker(sign, scale):
                ax.add_line(Line2D([x - HEAD - SIGN_ROOM / 2], [y], color=style["color"], **marker))
        if frequency < 1:
            place = x - HEAD - self.room + FREQUENCY_ROOM / 2
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
            percent = f"{min(frequency, 0.99):.0%}"
            ax.text(place, y, percent, ha="center", va="center_baseline", size=7 * scale, color=INK, bbox=box)

    def key(self, scale: float) -> list[Artist]:
        lines = {
            "direction settled": _line(0.4, True, scale) | {"marker": ">", "markevery": [-1]},
            "direction open": _line(0.4, False, scale),
            "strength 0.2": _line(0.2, True, scale),
            "strength 0.9": _line(0.9, True, scale),
        }
        for sign in sorted(self._signs, reverse=True):
            marker = _marker(sign, 1) | {"linestyle": ""} if sign else {}
            lines[SIGN_WORDS[sign]] = _line(0.4, True, scale, sign) | marker
        if self._resampled:
            lines["%: share of resamples"] = _line(0.4, True, scale, frequency=0.3)
        return [Line2D([], [], label=label, **style) for label, style in lines.items()]

    def _path(self, through: np.ndarray, sides: np.ndarray, end: float) -> Path:
        """Level through each column and a cubic Bézier curve over each gap, so that no box is crossed."""
        gaps = np.column_stack([sides[:-1, 1], sides[1:, 0]])
        gaps[-1, 1] -= HEAD + self.room
        vertices = [tuple(through[0])]
        codes = [Path.MOVETO]
        for (left, right), (before, after) in zip(gaps, pairwise(through[:, 1]), strict=True):
            middle = (left + right) / 2
            vertices += [(left, before), (middle, before), (middle, after), (right, after)]
            codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
        return Path([*vertices, (end, through[-1, 1])], [*codes, Path.LINETO])

    def _sign(self, edge: dict[str, Any]) -> int:
        """The sign of the edge's weight; 0 if its interval includes 0, or an end is nominal."""
        if edge["cause"] in self._nominal or edge["effect"] in self._nominal:
            return 0
        if edge.get("weight_lower", 0) > 0:
            return 1
        return -1 if edge.get("weight_upper", 0) < 0 else 0


def _marker(sign: int, scale: float) -> dict[str, Any]:
    return {"marker": SIGN_MARKERS[sign], "markersize": 5.5 * scale, "markeredgewidth": 1.2 * scale}


def _line(
    strength: float, settled: bool, scale: float, sign: int = 0, frequency: float = 1
) -> dict[str, Any]:
    # Mixed with white, since a transparent line would show through its own arrowhead.
    opacity = 0.15 + 0.85 * frequency
    colour = opacity * np.array(to_rgb(SIGN_COLOURS[sign])) + (1 - opacity)
    width = (0.4 + 2.8 * strength) * scale
    return {"color": tuple(colour), "linestyle": "solid" if settled else DASHES, "linewidth": width}
