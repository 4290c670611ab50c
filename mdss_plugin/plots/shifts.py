"""A map of where each mechanism departs from its baseline."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.ticker import LogLocator, NullFormatter

from ..results.integrity import require_fits
from ..results.record import Record
from .style import CHANGING, GRID, INK, LITERAL, MUTED, message, new_figure, sized, wrapped

MOST_LINES = 50  # rows or columns
CELL_WIDTH, CELL_HEIGHT = 0.55, 0.27
SMALL_SHIFT, LARGE_SHIFT = 0.2, 3.0  # the colours span at least this, so that small shifts look small
MARKS = {"mean": "", "noise": "v", "mean and noise": "+v", "cut": "c", "replaced": "w"}
KEY = "No letter: the mean shifts.  v: the variance.  +v: both.\nw: the weights.  c: its causes are cut off."


def draw_shifts(result: Record) -> Any:
    require_fits(result, "plot_shifts")
    shifts = result.shifts
    if shifts.empty:
        return message("No domain departs far from the others.")
    labels = list(dict.fromkeys([*result.domains, *result.periods["domain"]]))
    domains = _shown(labels, shifts["domain"])
    variables = _shown([*result.names, *result.factors["factor"].unique()], shifts["variable"])
    shown = shifts[shifts["domain"].isin(domains) & shifts["variable"].isin(variables)]
    sizes = np.full((len(domains), len(variables)), np.nan)
    norm = LogNorm(SMALL_SHIFT, max(shown["size"].max(), LARGE_SHIFT))

    rows = [wrapped(label, 30, 1) for label in domains]
    columns = [wrapped(name, 30, 1) for name in variables]
    width = max(CELL_WIDTH * len(columns), 2) + 1.6 + 0.075 * max(map(len, rows))
    height = CELL_HEIGHT * max(len(rows), 4) + 1.3 + 0.05 * max(map(len, columns))
    figure = new_figure(max(width, 5), height)
    ax = figure.add_subplot()
    for shift in shown.itertuples():
        row, column = domains.index(shift.domain), variables.index(shift.variable)
        sizes[row, column] = max(shift.size, SMALL_SHIFT)
        colour = "white" if norm(sizes[row, column]) > 0.65 else INK
        text = sized(shift.size) + MARKS[shift.kind]
        ax.text(column, row, text, ha="center", va="center", size=7, color=colour)
    image = ax.imshow(sizes, norm=norm, cmap="Oranges", aspect="auto", interpolation="nearest")
    _draw_frame(ax, rows, columns)
    for label, name in zip(ax.get_xticklabels(), variables, strict=True):
        label.set_color(CHANGING if name in result.changing else MUTED)
    bar = figure.colorbar(image, ticks=LogLocator(subs=(1, 3)), format="{x:g}", aspect=30, fraction=0.04)
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    bar.ax.tick_params(labelsize=8)
    rest = f" (the {len(shown):,} largest of {len(shifts):,})" if len(shown) < len(shifts) else ""
    figure.suptitle(f"Shifts, in standard deviations{rest}", size=10, color=MUTED)
    figure.supxlabel(KEY, size=8, color=MUTED)
    return figure


def _shown(everything: list[str], largest_first: pd.Series) -> list[str]:
    """The names to draw, in the order of `everything`. Of many, only those with the largest shifts."""
    kept = set(largest_first.unique()[:MOST_LINES])
    return everything if len(everything) <= MOST_LINES // 2 else [name for name in everything if name in kept]


def _draw_frame(ax: Any, rows: list[str], columns: list[str]) -> None:
    ax.xaxis.tick_top()
    ax.set_xticks(range(len(columns)), columns, rotation=45, ha="left", rotation_mode="anchor", **LITERAL)
    ax.set_yticks(range(len(rows)), rows, **LITERAL)
    ax.hlines(np.arange(len(rows) + 1) - 0.5, -0.5, len(columns) - 0.5, color=GRID, linewidth=0.6)
    ax.vlines(np.arange(len(columns) + 1) - 0.5, -0.5, len(rows) - 0.5, color=GRID, linewidth=0.6)
    ax.tick_params(length=0, labelsize=8)
    ax.spines[:].set_visible(False)
