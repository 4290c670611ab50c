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
from .style import INK, LITERAL, MUTED, Picture, wrapped

PANEL_WIDTH, PANEL_HEIGHT = 3.3, 2.7
LEGEND_ROWS = 11


def draw_mechanism(result: Record, variable: str) -> Any:
    refuse_unknown([variable], result.names, "plot_mechanism")
    require_fits(result, "plot_mechanism")
    if not len(points := result.curves[result.curves["variable"] == variable]):
        refuse_unfixed(result, "plot_mechanism", [variable])
        raise InputError(
            f"Column {variable!r} does not vary within any domain, so it has no fitted mechanism."
        )
    columns, domains = result.columns.set_index("variable"), list(points["domain"].unique())
    palette = (
        colormaps["tab10"](range(10))
        if len(domains) <= 10
        else colormaps["turbo"](np.linspace(0, 1, len(domains)))
    )
    colours = dict(zip(domains, palette, strict=False))
    panels, is_root = list(points.groupby(["parent", "level"], sort=False)), not points["parent"].any()
    across = min(len(panels), max(3, points["level"].nunique(), math.isqrt(len(panels))))
    down, labels = math.ceil(len(panels) / across), [wrapped(domain, 26, 1) for domain in domains]
    legend_width = math.ceil(len(labels) / LEGEND_ROWS) * (0.6 + 0.07 * max(map(len, labels)))
    height = max(PANEL_HEIGHT * down, 0.17 * len(labels) * is_root + 1)
    size = max(PANEL_WIDTH * across + legend_width, 6), height + 0.6
    figure = Picture(figsize=size, facecolor="white", layout="constrained")
    for index, ((parent, level), table) in enumerate(panels):
        ax = figure.add_subplot(down, across, index + 1)
        quantity = wrapped(_quantity(variable, columns.loc[variable], level), 30, 3)
        if is_root:
            _draw_levels(ax, table, colours, labels if index % across == 0 else [""] * len(labels))
            ax.set_xlabel(quantity, size=9, color=INK, **LITERAL)
        else:
            _draw_curves(ax, table, colours, parent, columns.loc[parent])
            ax.set_ylabel(quantity, size=9, color=INK, **LITERAL)
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)
    if not is_root:
        handles = [Line2D([], [], color=colour) for colour in colours.values()]
        ncols = math.ceil(len(labels) / LEGEND_ROWS)
        legend = figure.legend(
            handles, labels, loc="outside right center", fontsize=8, frameon=False, ncols=ncols
        )
        setp(legend.get_texts(), **LITERAL)
    figure.suptitle(
        _title(result, variable, is_root, bool(points["x"].any()), len(domains)),
        size=10,
        color=MUTED,
        **LITERAL,
    )
    return figure


def _title(result: Record, variable: str, is_root: bool, has_bars: bool, shown: int) -> str:
    verdict = "changes" if variable in result.changing else "is stable"
    verdict = f"{wrapped(variable, 30, 1)}: the mechanism {verdict}"
    what = "It has no parents" if is_root else "Any other parents are at their means"
    what += "; bars: one standard deviation" * (is_root and has_bars)
    return f"{verdict}\n{what}" + f"; {shown} of {len(result.domains):,} domains" * (
        shown < len(result.domains)
    )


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
    for domain, rows in table.groupby("domain", sort=False):
        style = ("o:" if column["kind"] == "nominal" else "o-") if by_level else "-"
        ax.plot(rows["x"], rows["y"], style, color=colours[domain], linewidth=1.3, markersize=3.5)
    ax.set_xlabel(wrapped(parent, 36, 2), size=9, color=INK, **LITERAL)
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
