"""Bars of how far each suspect moved, and of how much of that is its own."""

from typing import Any

import numpy as np

from ..answers.suspects import Suspects
from .style import AXIS_LABEL, CHANGING, MUTED, TITLE, label_rows, new_figure, wrapped

MOST_BARS = 12
LONGEST_LINEAR_BAR = 30  # standard deviations; beside a longer bar, the short ones need a log scale
EXPLAINED = "#c9d1d9"


def draw_suspects(table: Suspects) -> Any:
    shown = table[:MOST_BARS]
    places = np.arange(len(shown))
    figure = new_figure(8, 1.6 + 0.34 * len(shown))
    ax = figure.add_subplot()
    ax.barh(places, shown["moved"], 0.65, color=EXPLAINED, label="explained by a cause")
    ax.barh(places, shown["unexplained"], 0.65, color=CHANGING, label="unexplained")
    if shown["moved"].max() > LONGEST_LINEAR_BAR:
        ax.set_xscale("symlog", linthresh=1)
    names = [wrapped(name, 32, 2) for name in shown["variable"]]
    causes = [f"by {wrapped(cause, 24, 1)}" if cause else "" for cause in shown["explained_by"]]
    label_rows(ax, places, names, causes, color=MUTED)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.set_xlabel(f"standard deviations of {wrapped(table.attrs['reference'], 50, 1)}", **AXIS_LABEL)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8, reverse=True)
    figure.suptitle(f"Suspects in {wrapped(table.attrs['domain'], 50, 1)}", **TITLE)
    return figure
