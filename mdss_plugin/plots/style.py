"""What the pictures share."""

import textwrap
from base64 import b64encode
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from ..results.wording import printable

INK, MUTED, CHANGING, CHANGING_FILL, STABLE_FILL = "#27313a", "#7c8791", "#c2610c", "#fdd9a8", "#eef2f6"
# Users' names are text: never mathtext, never TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
MOST_PIXELS = 8_000


class Picture(Figure):
    """A figure that pyplot does not own, so nothing has to be closed, and that a notebook can show."""

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Any, dpi: float = 120) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=min(dpi, MOST_PIXELS / max(figure.get_size_inches())))
    return buffer.getvalue()


def data_address(figure: Any) -> str:
    """For the ``src`` of an image, which then needs no file."""
    return f"data:image/png;base64,{b64encode(png(figure)).decode()}"


def message(text: str) -> Picture:
    """In place of a picture that would be empty."""
    figure = Picture(figsize=(5, 1), facecolor="white")
    figure.text(0.5, 0.5, text, ha="center", va="center", color=INK)
    return figure


def sized(shift: float) -> str:
    return f"{shift:{'.1f' if shift < 9.95 else '.0f' if shift < 1e5 else '.0e'}}"


def wrapped(name: str, width: int, most_lines: int = 4) -> str:
    """Break a long name at spaces, hyphens or underscores. A very long one keeps its start and its end."""
    text = printable(name)
    if len(text) <= width:
        return text
    # Control characters are spelt out by now, so one can stand in for a space.
    pieces = text.replace(" ", "\0 ").replace("_", "_ ")
    lines = [line.replace(" ", "").replace("\0", " ").strip() for line in textwrap.wrap(pieces, width + 1)]
    if len(lines) > most_lines:
        start = "" if most_lines > 1 else text[: width // 2]
        lines = [*lines[: most_lines - 1], f"{start}…{text[len(start) + 1 - width :]}"]
    return "\n".join(lines)
