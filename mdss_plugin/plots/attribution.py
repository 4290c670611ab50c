"""A waterfall from an outcome's mean in the reference to that in the domain."""

from typing import Any

import numpy as np

from ..answers.attribution import MISFIT, Attribution
from ..results.wording import counted
from .style import AXIS_LABEL, GRID, INK, MUTED, TITLE, label_rows, new_figure, wrapped

MOST_BARS = 12
RAISES, LOWERS, REST = "#3b7fb8", "#c8473b", "#b9c1c9"


def draw_attribution(table: Attribution) -> Any:
    facts = table.attrs
    moved = table.moved()
    shown, rest = moved[:MOST_BARS], moved[MOST_BARS:]
    others = {counted(len(rest), "smaller one"): rest["contribution"].sum()} if len(rest) else {}
    others[MISFIT] = facts["unexplained"]
    sizes = np.array([*shown["contribution"], *others.values()])
    totals = facts["reference_mean"] + np.append(0, sizes.cumsum())  # before each bar, and after the last
    names = [facts["reference"], *map(table.label, shown["variable"]), *others, facts["domain"]]
    numbers = [f"{totals[0]:,.4g}", *(f"{size:+,.3g}" for size in sizes), f"{totals[-1]:,.4g}"]
    rows = np.arange(len(names))  # the two means are in the first and the last

    figure = new_figure(7.5, 1.5 + 0.36 * len(names))
    ax = figure.add_subplot()
    ax.use_sticky_edges = False
    colours = [RAISES if size > 0 else LOWERS for size in shown["contribution"]] + [REST] * len(others)
    ax.barh(rows[1:-1], sizes, height=0.6, left=totals[:-1], color=colours)
    ax.vlines(totals, rows[:-1], rows[1:], color=MUTED, linewidth=0.7)
    starts = totals[: len(shown)]
    ax.hlines(rows[1 : len(shown) + 1], starts + shown["lower"], starts + shown["upper"], INK, linewidth=1)
    ax.plot(totals[[0, -1]], rows[[0, -1]], "D", color=INK, markersize=6)

    label_rows(ax, rows, [wrapped(name, 28, 2) for name in names], numbers)
    for row in 0, -1:
        ax.get_yticklabels()[row].set_weight("bold")
    ax.set_ylim(rows[-1] + 0.6, -0.6)
    ax.grid(axis="y", color=GRID, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.set_xlabel(wrapped(f"mean, in {facts['unit']}", 70, 2), **AXIS_LABEL)
    figure.suptitle(f"Why {wrapped(facts['outcome'], 40, 1)} differs", **TITLE)
    scope = ", over all directions of the open edges" if "least" in table else ""
    figure.supxlabel(f"Bars: what each mechanism adds. Lines: 95% intervals{scope}.", size=8, color=MUTED)
    return figure
