"""What the pictures share."""

import textwrap
from base64 import b64encode
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from ..results.wording import printable

INK = "#27313a"
MUTED = "#7c8791"
GRID = "#e6eaee"
CHANGING = "#c2610c"
CHANGING_FILL = "#fdd9a8"
STABLE_FILL = "#eef2f6"
# Users' names are text: never mathtext, never TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
AXIS_LABEL = {"size": 9, "color": INK, **LITERAL}
TITLE = {"size": 11, "weight": "bold", "color": INK, **LITERAL}
MOST_PIXELS = 8_000  # along either side


class Picture(Figure):
    """A figure that pyplot does not own, so nothing has to be closed, and that a notebook can show."""

    def _repr_png_(self) -> bytes:
        return png(self)


def new_figure(width: float, height: float) -> Picture:
    return Picture(figsize=(width, height), facecolor="white", layout="constrained")


def label_rows(ax: Any, places: Any, left: list[str], right: list[str], **right_style: Any) -> None:
    """Label the rows at the heights `places` on both sides, and keep only the bottom of the frame."""
    ax.set_yticks(places, left, **LITERAL)
    other = ax.secondary_yaxis("right")
    other.set_yticks(places, right, **right_style, **LITERAL)
    for axis in ax, other:
        axis.tick_params(axis="y", length=0, labelsize=9)
        axis.spines[["top", "left", "right"]].set_visible(False)


def png(figure: Any, dpi: float = 120) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=min(dpi, MOST_PIXELS / max(figure.get_size_inches())))
    return buffer.getvalue()


def data_address(figure: Any) -> str:
    """The figure as a ``data:`` URL, so that a page needs no image file."""
    return f"data:image/png;base64,{b64encode(png(figure)).decode()}"


def message(text: str) -> Picture:
    """A figure with only this text, in place of one that would be empty."""
    figure = Picture(figsize=(5, 1), facecolor="white")
    figure.text(0.5, 0.5, text, ha="center", va="center", color=INK)
    return figure


def sized(shift: float) -> str:
    """A shift's size in at most five characters."""
    if shift < 9.95:
        return f"{shift:.1f}"
    return f"{shift:.0f}" if shift < 1e5 else f"{shift:.0e}"


def wrapped(name: str, width: int, most_lines: int = 4) -> str:
    """Break a long name at spaces, hyphens or underscores. A very long one keeps its start and its end."""
    text = printable(name)
    if len(text) <= width:
        return text
    # Control characters are spelt out by now, so one can mark the real spaces.
    pieces = text.replace(" ", "\0 ").replace("_", "_ ")
    lines = [line.replace(" ", "").replace("\0", " ").strip() for line in textwrap.wrap(pieces, width + 1)]
    if len(lines) > most_lines:
        start = "" if most_lines > 1 else text[: width // 2]
        lines = [*lines[: most_lines - 1], f"{start}…{text[len(start) + 1 - width :]}"]
    return "\n".join(lines)
