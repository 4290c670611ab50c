"""A forest plot: an effect in each subgroup, beside the effect over all."""

from typing import Any

import numpy as np
import pandas as pd

from ..results.wording import interval
from .style import CHANGING, INK, LITERAL, MUTED, Picture, wrapped

MOST_LINES = 60  # those with the most rows


def draw_forest(table: pd.DataFrame) -> Any:
    facts, shown = table.attrs, table.nlargest(MOST_LINES, "rows").sort_index()
    lines = np.vstack([shown[["estimate", "lower", "upper"]].to_numpy(float), facts["overall"]])
    places = np.append(np.arange(len(shown)), len(shown) + 0.4)
    figure = Picture(figsize=(7.5, 1.7 + 0.3 * len(lines)), facecolor="white", layout="constrained")
    ax = figure.add_subplot()
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.axvline(lines[-1, 0], color=CHANGING, linewidth=0.8, linestyle=":")
    finite = np.where(np.isfinite(lines), lines, np.nan)
    ax.hlines(places, finite[:, 1], finite[:, 2], color=[*[INK] * len(shown), CHANGING], linewidth=1.2)
    ax.scatter(lines[:-1, 0], places[:-1], 12 + 48 * shown["rows"] / shown["rows"].max(), INK, marker="s")
    ax.plot(lines[-1, 0], places[-1], "D", color=CHANGING)
    names = [
        f"{wrapped(level, 28, 1)} ({rows:,})"
        for level, rows in zip(shown["level"], shown["rows"], strict=True)
    ]
    ax.set_yticks(places, [*names, "all"], **LITERAL)
    right = ax.secondary_yaxis("right")
    right.set_yticks(places, [interval(*line) for line in lines])
    for axis in ax, right:
        axis.tick_params(axis="y", length=0, labelsize=9)
        axis.spines[["top", "left", "right"]].set_visible(False)
    ax.set_ylim(places[-1] + 0.6, -0.6)
    ax.set_xlabel(wrapped(f"effect, in {facts['unit']}", 70, 2), size=9, color=INK, **LITERAL)
    figure.suptitle(wrapped(facts["title"], 70, 2), size=11, weight="bold", color=INK, **LITERAL)
    left_out = f" The {len(table) - len(shown):,} smallest are not drawn." if len(shown) < len(table) else ""
    figure.supxlabel(
        f"Lines: 95% intervals. In brackets: rows. {table.verdict}{left_out}", size=8, color=MUTED
    )
    return figure
