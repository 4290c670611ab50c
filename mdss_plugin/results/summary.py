"""A result in words."""

import textwrap
from typing import TYPE_CHECKING

from .exports import edge_records

if TYPE_CHECKING:
    from .result import Result

MOST_EDGES = 60
MOST_DOMAINS = 12


def as_text(result: "Result") -> str:
    options = result.options
    dropped = f" ({result.dropped_rows:,} dropped)" if result.dropped_rows else ""
    lines = [
        f"MDSS on {_count(len(result.names), 'variable')}, {_count(len(result.domains), 'domain')}, "
        f"{_count(sum(result.domains.values()), 'row')}{dropped}",
        f"model {options['model']}, search {options['search']}, direction {options['direction']}"
        + (", rows in time order" if options["time_order"] else "")
        + (f", {_count(options['bootstrap'], 'resample')}" if options["bootstrap"] else ""),
        *_domains(result),
        "",
        *_edges(result),
        "",
        *_changes(result),
    ]
    if options["min_strength"]:
        lines += ["", f"Edges weaker than min_strength = {options['min_strength']:g} are not reported."]
    return "\n".join(lines + [f"Note: {note}" for note in result.notes])


def printable(name: str) -> str:
    """Spell out line breaks and other control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def _domains(result: "Result") -> list[str]:
    sizes = ", ".join(f"{printable(label)} ({rows:,})" for label, rows in result.domains.items())
    return textwrap.wrap(f"domains (rows): {sizes}", 100) if len(result.domains) <= MOST_DOMAINS else []


def _edges(result: "Result") -> list[str]:
    edges = sorted(edge_records(result), key=lambda edge: -edge["strength"])
    if not edges:
        return ["No edges."]
    headings = {"strength": "strength", "direction_probability": "P(direction)"}
    if result.bootstrap is not None:
        headings |= {"edge_frequency": "edge returns", "direction_frequency": "arrow returns"}
    rows = [["", "", "", *headings.values(), "form"]]
    for edge in edges[:MOST_EDGES]:
        pair = [printable(edge["cause"]), "->" if edge["settled"] else "--", printable(edge["effect"])]
        rows.append([*pair, *(f"{edge[column]:.2f}" for column in headings), edge["form"]])
    undecided = sum(not edge["settled"] for edge in edges)
    title = f"{_count(len(edges), 'edge')}: {len(edges) - undecided} settled (->), {undecided} open (--)"
    rest = [f"  and {len(edges) - MOST_EDGES} weaker ones, in result.edges"] * (len(edges) > MOST_EDGES)
    return [title, *_aligned(rows), *rest]


def _changes(result: "Result") -> list[str]:
    if not result.changing:
        return ["No mechanism changes between domains."]
    rows = []
    for name, change in result.changes.loc[result.changing].iterrows():
        kinds = ", ".join(kind for kind in ("mean", "noise", "weights") if change[kind])
        returns = [f"returns {change['frequency']:.2f}"] if "frequency" in change else []
        rows.append([printable(name), kinds, f"evidence {change['evidence']:.1f}", *returns])
    return [_count(len(rows), "changing mechanism"), *_aligned(rows)]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
