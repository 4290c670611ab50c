"""One variable against each of its parents, with a fitted curve for every domain."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import setp
from matplotlib.lines import Line2D

from ..data.columns import DISCRETE_KINDS
from ..errors import InputError, refuse_unknown
from ..results.integrity import require_fits
from ..results.record import Record
from ..summaries.reporting import refuse_unfixed
from .style import AXIS_LABEL, LITERAL, MUTED, new_figure, wrapped

PANEL_WIDTH, PANEL_HEIGHT = 3.3, 2.7
LEGEND_ROWS = 11


def draw_mechanism(result: Record, variable: str) -> Any:
    """One panel for each parent and, of a nominal variable, each level."""
    points = _points(result, variable)
    columns = result.columns.set_index("variable")
    colours = _colours(list(points["domain"].unique()))
    labels = [wrapped(domain, 26, 1) for domain in colours]
    is_root = not points["parent"].any()
    panels = list(points.groupby(["parent", "level"], sort=False))

    across = min(len(panels), max(3, points["level"].nunique(), math.isqrt(len(panels))))
    down = math.ceil(len(panels) / across)
    legend_columns = math.ceil(len(labels) / LEGEND_ROWS)
    legend_width = legend_columns * (0.6 + 0.07 * max(map(len, labels)))
    height = PANEL_HEIGHT * down
    if is_root:  # each domain has a row
        height = max(height, 0.17 * len(labels) + 1)
    figure = new_figure(max(PANEL_WIDTH * across + legend_width, 6), height + 0.6)

    for index, ((parent, level), table) in enumerate(panels):
        ax = figure.add_subplot(down, across, index + 1)
        quantity = wrapped(_quantity(variable, columns.loc[variable], level), 30, 3)
        if is_root:
            _draw_levels(ax, table, colours, labels if index % across == 0 else [""] * len(labels))
            ax.set_xlabel(quantity, **AXIS_LABEL)
        else:
            _draw_curves(ax, table, colours, parent, columns.loc[parent])
            ax.set_ylabel(quantity, **AXIS_LABEL)
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)
    if not is_root:
        handles = [Line2D([], [], color=colour) for colour in colours.values()]
        style = {"loc": "outside right center", "fontsize": 8, "frameon": False, "ncols": legend_columns}
        setp(figure.legend(handles, labels, **style).get_texts(), **LITERAL)
    figure.suptitle(_title(result, variable, points), size=10, color=MUTED, **LITERAL)
    return figure


def _points(result: Record, variable: str) -> pd.DataFrame:
    refuse_unknown([variable], result.names, "plot_mechanism")
    require_fits(result, "plot_mechanism")
    points = result.curves[result.curves["variable"] == variable]
    if points.empty:
        refuse_unfixed(result, "plot_mechanism", [variable])
        raise InputError(
            f"Column {variable!r} does not vary within any domain, so it has no fitted curve to plot. "
            "Choose a column whose values differ between the rows of a domain."
        )
    return points


def _colours(domains: list[str]) -> dict[str, Any]:
    if len(domains) <= 10:
        palette = colormaps["tab10"](range(len(domains)))
    else:
        palette = colormaps["turbo"](np.linspace(0, 1, len(domains)))
    return dict(zip(domains, palette, strict=True))


def _title(result: Record, variable: str, points: pd.DataFrame) -> str:
    verdict = "changes" if variable in result.changing else "is stable"
    if points["parent"].any():
        key = "Any other parents are at their means"
    elif points["x"].any():
        key = "It has no parents; bars: one standard deviation"
    else:
        key = "It has no parents"
    shown = points["domain"].nunique()
    if shown < len(result.domains):
        key += f"; {shown} of {len(result.domains):,} domains"
    return f"{wrapped(variable, 30, 1)}: the mechanism {verdict}\n{key}"


def _quantity(variable: str, column: pd.Series, level: str) -> str:
    if column["kind"] == "ordinal":
        return f"{variable}: mean level, from 0"
    if column["kind"] not in DISCRETE_KINDS:
        return variable
    return f"{variable}: share of {level or column['levels'].split(', ', 1)[-1]}"


def _draw_curves(
    ax: Any, table: pd.DataFrame, colours: dict[str, Any], parent: str, column: pd.Series
) -> None:
    by_level = column["kind"] in DISCRETE_KINDS
    style = "o-" if by_level else "-"
    if column["kind"] == "nominal":
        style = "o:"
    for domain, rows in table.groupby("domain", sort=False):
        ax.plot(rows["x"], rows["y"], style, color=colours[domain], linewidth=1.3, markersize=3.5)
    ax.set_xlabel(wrapped(parent, 36, 2), **AXIS_LABEL)
    levels = column["levels"].split(", ")
    if by_level and len(levels) == len(rows):  # not so where a level has a comma in it
        names = [wrapped(level, 14, 1) for level in levels]
        slanted = {"rotation": 30, "ha": "right"} if sum(map(len, names)) > 28 else {}
        ax.set_xticks(range(len(names)), names, **slanted, **LITERAL)
        ax.margins(x=0.15)


def _draw_levels(ax: Any, table: pd.DataFrame, colours: dict[str, Any], labels: list[str]) -> None:
    for place, (domain, rows) in enumerate(table.groupby("domain", sort=False)):
        ax.plot(rows["y"], [place] * len(rows), "o-", color=colours[domain], markevery=[len(rows) // 2])
    ax.set_yticks(range(len(labels)), labels, **LITERAL)
    ax.set_ylim(len(labels) - 0.4, -0.6)
