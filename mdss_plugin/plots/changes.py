"""Each changing parameter by domain, or along time."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ..errors import InputError, listed
from ..results.record import Record
from .style import AXIS_LABEL, CHANGING, GRID, INK, LITERAL, MUTED, Picture, message, wrapped

MOST_PANELS = 60
MOST_DOMAIN_LABELS = 30
NAMED_EXTREMES = 3
MOST_NAMED_UNITS = 6
PANEL_WIDTH = 3.3


def draw_changes(result: Record, variables: list[str] | None = None) -> Any:
    panels = _panels(result, variables)
    if not panels:
        return message("No changing mechanism to show.")
    columns = min(len(panels), max(3, math.isqrt(len(panels))))
    rows = math.ceil(len(panels) / columns)
    units = result.periods.set_index("domain")["unit"]
    in_time = [_runs_in_time(table, units) for _, table in panels]
    domains = max(len(table) for _, table in panels)
    height = 2.6 if all(in_time) or domains > MOST_DOMAIN_LABELS else 1.25 + 0.16 * domains
    if any(in_time):
        height = max(height, 2.4)
    size = (1.2 + PANEL_WIDTH * columns, 0.4 + rows * height)
    figure = Picture(figsize=size, facecolor="white", layout=ConstrainedLayoutEngine(h_pad=0.12))
    where = "period" if all(in_time) else "domain"
    figure.suptitle(f"Estimates by {where}, with 95% intervals; dotted: their median", size=10, color=MUTED)
    for index, ((variable, parameter), table) in enumerate(panels):
        ax = figure.add_subplot(rows, columns, index + 1)
        ax.set_title(wrapped(variable, 34, 2), size=10, weight="bold", color=INK, **LITERAL)
        if in_time[index]:
            _draw_in_time(ax, table.join(units, on="domain"))
            ax.set_xlabel(wrapped(result.options["time"], 38, 1), **AXIS_LABEL)
            ax.set_ylabel(wrapped(parameter, 26, 3), **AXIS_LABEL)
        else:
            _draw_panel(ax, table, named=index % columns == 0 or any(in_time))
            ax.set_xlabel(wrapped(parameter, 38, 3), **AXIS_LABEL)
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _runs_in_time(table: pd.DataFrame, units: pd.Series) -> bool:
    """Whether a panel's domains are periods of one series, or of several. `units` has each period's unit."""
    return len(units) == 1 or units.reindex(table["domain"]).dropna().duplicated().any()


def _panels(result: Record, variables: list[str] | None) -> list[tuple[tuple[str, str], pd.DataFrame]]:
    """The rows of `estimates` for each (variable, parameter), of the chosen `variables` or of all."""
    estimates = result.estimates
    if variables is not None:
        wanted = [variables] if isinstance(variables, str) else [str(name) for name in variables]
        stable = [name for name in wanted if name not in result.changing]
        if stable:
            raise InputError(
                f"{listed(stable)} is not among the changing variables: {listed(result.changing)}. Only "
                "those can be plotted by domain."
            )
        estimates = estimates[estimates["variable"].isin(wanted)]
    panels = list(estimates.groupby(["variable", "parameter"], sort=False))
    if len(panels) > MOST_PANELS and estimates["variable"].nunique() > 1:
        raise InputError(
            f"{len(panels)} parameters change, and a figure holds {MOST_PANELS}. Choose some: "
            "plot_changes(variables=[...])."
        )
    return panels


def _draw_panel(ax: Any, table: pd.DataFrame, named: bool) -> None:
    """One estimate and interval a row. Where the domains are too many to name, they are ranked."""
    few = len(table) <= MOST_DOMAIN_LABELS
    if few:
        labels = [wrapped(label, 32, 1) if named else "" for label in table["domain"]]
        ax.set_yticks(range(len(table)), labels, **LITERAL)
    else:
        table = table.dropna(subset="estimate").sort_values("estimate", kind="stable")
        ax.set_yticks([])
        ax.set_ylabel(f"{len(table):,} domains, ranked", size=8, color=MUTED)
        _name_extremes(ax, [wrapped(label, 16, 1) for label in table["domain"]])
    places = np.arange(len(table))
    if table["estimate"].notna().any():
        ax.axvline(table["estimate"].median(), color=MUTED, linewidth=0.7, linestyle=":")
    ax.hlines(places, table["lower"], table["upper"], color=CHANGING, linewidth=1.8 if few else 0.6)
    ax.plot(table["estimate"], places, "o", color=INK, markersize=3.5 if few else 1.5)
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(axis="y", color=GRID, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.locator_params(axis="x", nbins=5)


def _name_extremes(ax: Any, labels: list[str]) -> None:
    """Name the first and last `labels`, in the two corners that a ranked plot leaves empty."""
    style = {"transform": ax.transAxes, "size": 7, "color": INK, "zorder": 5, **LITERAL}
    ax.text(0.99, 0.99, "\n".join(["lowest:", *labels[:NAMED_EXTREMES]]), ha="right", va="top", **style)
    ax.text(0.02, 0.02, "\n".join(["highest:", *labels[::-1][:NAMED_EXTREMES]]), va="bottom", **style)


def _draw_in_time(ax: Any, table: pd.DataFrame) -> None:
    """One line per unit, level over each period."""
    units = table.groupby("unit", sort=False)
    if table["estimate"].notna().any():
        ax.axhline(table["estimate"].median(), color=MUTED, linewidth=0.7, linestyle=":")
    for index, (_, rows) in enumerate(units):
        times = rows[["start", "end"]].to_numpy().ravel()
        colour = CHANGING if len(units) == 1 else f"C{index}"
        estimate, lower, upper = (rows[name].to_numpy().repeat(2) for name in ("estimate", "lower", "upper"))
        ax.fill_between(times, lower, upper, color=colour, alpha=0.25, linewidth=0)
        ax.plot(times, estimate, color=colour, linewidth=1.2)
    if 1 < len(units) <= MOST_NAMED_UNITS:
        legend = ax.legend(ax.lines[-len(units) :], [wrapped(unit, 14, 1) for unit, _ in units], fontsize=7)
        setp(legend.get_texts(), **LITERAL)
    if table["start"].dtype.kind == "M":
        locator = AutoDateLocator(minticks=2, maxticks=6)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
