"""A waterfall from an outcome's mean in the reference to that in the domain."""

from typing import Any

import numpy as np

from ..answers.attribution import MISFIT, Attribution
from ..results.wording import counted
from .style import INK, LITERAL, MUTED, Picture, wrapped

MOST_BARS = 12
RAISES, LOWERS, REST = "#3b7fb8", "#c8473b", "#b9c1c9"


def draw_attribution(table: Attribution) -> Any:
    facts, moved = table.attrs, table.moved()
    shown, rest = moved[:MOST_BARS], moved[MOST_BARS:]
    others = {counted(len(rest), "smaller one"): rest["contribution"].sum()} if len(rest) else {}
    others[MISFIT] = facts["unexplained"]
    sizes = np.array([*shown["contribution"], *others.values()])
    levels = facts["reference_mean"] + np.append(0, sizes.cumsum())
    places, count = np.arange(1, len(sizes) + 1), len(shown)
    names = [
        wrapped(name, 28, 2)
        for name in (facts["reference"], *map(table.label, shown["variable"]), *others, facts["domain"])
    ]

    figure = Picture(figsize=(7.5, 1.5 + 0.36 * len(names)), facecolor="white", layout="constrained")
    ax = figure.add_subplot()
    ax.use_sticky_edges = False
    colours = [RAISES if size > 0 else LOWERS for size in sizes[:count]] + [REST] * len(others)
    ax.barh(places, sizes, 0.6, levels[:-1], color=colours)
    ax.vlines(levels, np.arange(len(levels)), np.arange(len(levels)) + 1, color=MUTED, linewidth=0.7)
    ax.hlines(
        places[:count],
        levels[:count] + shown["lower"],
        levels[:count] + shown["upper"],
        color=INK,
        linewidth=1,
    )
    ax.plot(levels[[0, -1]], [0, len(levels)], "D", color=INK, markersize=6)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    for label in ax.get_yticklabels()[:: len(names) - 1]:
        label.set_weight("bold")
    figures = [f"{levels[0]:,.4g}", *(f"{size:+,.3g}" for size in sizes), f"{levels[-1]:,.4g}"]
    right = ax.secondary_yaxis("right")
    right.set_yticks(range(len(names)), figures)
    for axis in ax, right:
        axis.tick_params(axis="y", length=0, labelsize=9)
        axis.spines[["top", "left", "right"]].set_visible(False)
    ax.set_ylim(len(levels) + 0.6, -0.6)
    ax.grid(axis="y", color="#e6eaee", linewidth=0.6)
    ax.set_axisbelow(True)
    ax.set_xlabel(wrapped(f"mean, in {facts['unit']}", 70, 2), size=9, color=INK, **LITERAL)
    doubt = ", over all directions of the open edges" * ("least" in table)
    figure.suptitle(
        f"Why {wrapped(facts['outcome'], 40, 1)} differs", size=11, weight="bold", color=INK, **LITERAL
    )
    figure.supxlabel(f"Bars: what each mechanism adds. Lines: 95% intervals{doubt}.", size=8, color=MUTED)
    return figure
