"""Bars of how far each suspect moved, and of how much of that is its own."""

from typing import Any

import numpy as np

from ..answers.suspects import Suspects
from .style import CHANGING, INK, LITERAL, MUTED, Picture, wrapped

MOST_BARS = 12
EXPLAINED = "#c9d1d9"


def draw_suspects(table: Suspects) -> Any:
    shown = table[:MOST_BARS]
    places = np.arange(len(shown))
    figure = Picture(figsize=(8, 1.6 + 0.34 * len(shown)), facecolor="white", layout="constrained")
    ax = figure.add_subplot()
    ax.barh(places, shown["moved"], 0.65, color=EXPLAINED, label="explained by a cause")
    ax.barh(places, shown["unexplained"], 0.65, color=CHANGING, label="unexplained")
    if shown["moved"].max() > 30:
        ax.set_xscale("symlog", linthresh=1)
    ax.set_yticks(places, [wrapped(name, 32, 2) for name in shown["variable"]], **LITERAL)
    right = ax.secondary_yaxis("right")
    right.set_yticks(
        places,
        [cause and f"by {wrapped(cause, 24, 1)}" for cause in shown["explained_by"]],
        color=MUTED,
        **LITERAL,
    )
    for axis in ax, right:
        axis.tick_params(axis="y", length=0, labelsize=9)
        axis.spines[["top", "left", "right"]].set_visible(False)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    unit = f"standard deviations of {wrapped(table.attrs['reference'], 50, 1)}"
    ax.set_xlabel(unit, size=9, color=INK, **LITERAL)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8, reverse=True)
    title = f"Suspects in {wrapped(table.attrs['domain'], 50, 1)}"
    figure.suptitle(title, size=11, weight="bold", color=INK, **LITERAL)
    return figure
