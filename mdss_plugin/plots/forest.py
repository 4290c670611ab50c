"""A forest plot: an effect in each subgroup, beside the effect over all."""

from typing import Any

import numpy as np
import pandas as pd

from ..results.wording import interval
from .style import AXIS_LABEL, CHANGING, INK, MUTED, TITLE, label_rows, new_figure, wrapped

MOST_LINES = 60  # those with the most rows


def draw_forest(table: pd.DataFrame) -> Any:
    """`table` is what `Effect.by` returns."""
    facts = table.attrs
    shown = table.nlargest(MOST_LINES, "rows").sort_index()
    lines = np.vstack([shown[["estimate", "lower", "upper"]].to_numpy(float), facts["overall"]])
    estimates, lower, upper = np.where(np.isfinite(lines), lines, np.nan).T
    places = np.append(np.arange(len(shown)), len(shown) + 0.4)  # the overall effect is last, and set apart

    figure = new_figure(7.5, 1.7 + 0.3 * len(lines))
    ax = figure.add_subplot()
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.axvline(estimates[-1], color=CHANGING, linewidth=0.8, linestyle=":")
    ax.hlines(places, lower, upper, color=[INK] * len(shown) + [CHANGING], linewidth=1.2)
    areas = 12 + 48 * shown["rows"] / shown["rows"].max()
    ax.scatter(estimates[:-1], places[:-1], areas, INK, marker="s")
    ax.plot(estimates[-1], places[-1], "D", color=CHANGING)

    names = [f"{wrapped(group.level, 28, 1)} ({group.rows:,})" for group in shown.itertuples()]
    label_rows(ax, places, [*names, "all"], [interval(*line) for line in lines])
    ax.set_ylim(places[-1] + 0.6, -0.6)
    ax.set_xlabel(wrapped(f"effect, in {facts['unit']}", 70, 2), **AXIS_LABEL)
    figure.suptitle(wrapped(facts["title"], 70, 2), **TITLE)
    key = f"Lines: 95% intervals. In brackets: rows. {table.verdict}"
    if len(shown) < len(table):
        key += f" The {len(table) - len(shown):,} smallest groups are not drawn."
    figure.supxlabel(key, size=8, color=MUTED)
    return figure
