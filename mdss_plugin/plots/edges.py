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
#: By sign: the colour, the marker that says the same in print, and the words for both.
SIGNS = {1: ("#1f5fa8", "+", "raises"), -1: ("#b3261e", "_", "lowers"), 0: (INK, "", "no one sign")}


class Looks:
    def __init__(self, edges: list[dict[str, Any]], result: Record) -> None:
        self._nominal = set(result.columns.loc[result.columns["kind"] == "nominal", "variable"])
        self._signs = {self._sign(edge) for edge in edges if "weight" in edge}
        self._resampled = any("edge_frequency" in edge for edge in edges)
        #: The level stretch before an arrowhead that holds the marks.
        self.room = SIGN_ROOM * bool(self._signs) + FREQUENCY_ROOM * self._resampled

    def draw(
        self, ax: Any, through: np.ndarray, sides: np.ndarray, edge: dict[str, Any], scale: float
    ) -> None:
        """Run level through each column, and swing over in the gaps, so that no box is crossed."""
        tip, sign, frequency = through[-1], self._sign(edge), edge.get("edge_frequency", 1.0)
        sides[-1, 0] -= HEAD + self.room
        vertices, codes = [tuple(through[0])], [Path.MOVETO]
        for (start, (_, left)), (end, (right, _)) in pairwise(zip(through[:, 1], sides, strict=True)):
            middle = (left + right) / 2
            vertices += [(left, start), (middle, start), (middle, end), (right, end)]
            codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
        path = Path([*vertices, (tip[0] - 0.9 * HEAD * edge["settled"], tip[1])], [*codes, Path.LINETO])
        style = _line(edge["strength"], edge["settled"], scale, sign, frequency)
        ax.add_patch(PathPatch(path, fill=False, **style))
        if edge["settled"]:
            half = 0.035 + 0.025 * edge["strength"]
            head = tip + np.array([[0, 0], [-HEAD, half], [-HEAD, -half]])
            ax.add_patch(Polygon(head, facecolor=style["color"], edgecolor="none", zorder=2))
        if sign:
            disc = {"marker": "o", "markersize": 8.5 * scale, "markerfacecolor": "white"}
            for marker in disc | {"markeredgewidth": 0.6 * scale}, _marker(sign, scale):
                ax.add_line(Line2D([tip[0] - HEAD - SIGN_ROOM / 2], [tip[1]], color=style["color"], **marker))
        if frequency < 1:
            place = tip[0] - HEAD - self.room + FREQUENCY_ROOM / 2, tip[1]
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.3}
            percent = f"{min(frequency, 0.99):.0%}"
            ax.text(*place, percent, ha="center", va="center_baseline", size=7 * scale, color=INK, bbox=box)

    def key(self, scale: float) -> list[Artist]:
        lines = {
            "direction settled": _line(0.4, True, scale) | {"marker": ">", "markevery": [-1]},
            "direction open": _line(0.4, False, scale),
            "strength 0.2": _line(0.2, True, scale),
            "strength 0.9": _line(0.9, True, scale),
        }
        for sign in sorted(self._signs, reverse=True):
            marker = _marker(sign, 1) | {"linestyle": ""} if sign else {}
            lines[SIGNS[sign][2]] = _line(0.4, True, scale, sign) | marker
        if self._resampled:
            lines["%: in so few resamples"] = _line(0.4, True, scale, frequency=0.3)
        return [Line2D([], [], label=label, **style) for label, style in lines.items()]

    def _sign(self, edge: dict[str, Any]) -> int:
        """0 where the interval holds 0, or levels have no order."""
        if edge["cause"] in self._nominal or edge["effect"] in self._nominal:
            return 0
        return int(edge.get("weight_lower", 0) > 0) - int(edge.get("weight_upper", 0) < 0)


def _marker(sign: int, scale: float) -> dict[str, Any]:
    return {"marker": SIGNS[sign][1], "markersize": 5.5 * scale, "markeredgewidth": 1.2 * scale}


def _line(
    strength: float, settled: bool, scale: float, sign: int = 0, frequency: float = 1
) -> dict[str, Any]:
    # Mixed with white, since a transparent line would show through its own arrowhead.
    colour = 1 - (1 - np.array(to_rgb(SIGNS[sign][0]))) * (0.15 + 0.85 * frequency)
    width = (0.4 + 2.8 * strength) * scale
    return {"color": tuple(colour), "linestyle": "solid" if settled else DASHES, "linewidth": width}
