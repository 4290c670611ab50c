"""A result in words."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..data.columns import DISCRETE_KINDS
from ..data.time.reading import spelt
from ..models.mechanism import KINDS
from .view import edge_records

if TYPE_CHECKING:
    from .result import Result

MOST_EDGES = 25
MOST_CHANGES = 12
MOST_BREAKS = 6
MOST_DOMAINS = 12
MOST_NAMES = 15
PROBABILITY_COVERS = (
    "P(direction) takes the edges as given. It allows for chance and, in part, for a model that fits badly. "
    "It does not allow for hidden common causes, feedback or selected rows."
)


def as_text(result: "Result") -> str:
    """What threatens the result comes first, then the largest shifts, then the edges."""
    options = result.options
    dropped = f" ({result.dropped_rows:,} dropped)" if result.dropped_rows else ""
    heading = [
        f"MDSS on {_count(len(result.names), 'variable')}, {_count(len(result.domains), 'domain')}, "
        f"{_count(sum(result.domains.values()), 'row')}{dropped}",
        f"model {options['model']}, search {options['search']}, direction {options['direction']}"
        + (", rows in time order" if options["time_order"] else "")
        + (f", in time by {printable(options['time'])}" if options.get("time") else "")
        + (f", {_count(options['lags'], 'lag')}" if options.get("lags") else "")
        + (f", {_count(options['bootstrap'], 'resample')}" if options["bootstrap"] else ""),
        *_domains(result),
        *_columns(result),
    ]
    notes = [f"Note: {note}" for note in result.notes]
    parts = heading, notes, _changes(result), _jumps(result), _edges(result), _lagged(result), _limits(result)
    return "\n\n".join("\n".join(part) for part in parts if part)


def printable(name: str) -> str:
    """Spell out line breaks and other control characters."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def _domains(result: "Result") -> list[str]:
    sizes = ", ".join(f"{printable(label)} ({rows:,})" for label, rows in result.domains.items())
    return textwrap.wrap(f"domains (rows): {sizes}", 100) if len(result.domains) <= MOST_DOMAINS else []


def _columns(result: "Result") -> list[str]:
    """How the columns were taken, unless all were plain numbers."""
    columns = result.columns
    numeric = columns["kind"] == "numeric"
    groups = {kind: columns.loc[columns["kind"] == kind, "variable"] for kind in DISCRETE_KINDS}
    groups["transformed"] = columns.loc[columns["searched_as"] != columns["variable"], "searched_as"]
    lines = [f"{kind}: {_some(names)}" for kind, names in groups.items() if len(names)]
    if len(whole := columns.loc[numeric & (columns["levels"] != ""), "variable"]):
        lines.append(
            f"taken as numbers, though they are a few whole ones: {_some(whole)}. If they are categories, "
            "say so with kinds= (--ordinal, --nominal)."
        )
    return [part for line in lines for part in textwrap.wrap(line, 100, subsequent_indent="  ")]


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - MOST_NAMES} more" * (len(names) > MOST_NAMES)
    return ", ".join(map(printable, list(names)[:MOST_NAMES])) + rest


def _edges(result: "Result") -> list[str]:
    edges = sorted(edge_records(result), key=lambda edge: -edge["strength"])
    if not edges:
        return ["No edges."]
    headings = {"strength": "strength", "direction_probability": "P(direction)"}
    if result.bootstrap is not None:
        headings |= {"edge_frequency": "edge returns", "direction_frequency": "arrow returns"}
    rows = [["", "", "", *headings.values(), "form", "basis" * ("basis" in edges[0])]]
    for edge in edges[:MOST_EDGES]:
        pair = [printable(edge["cause"]), "->" if edge["settled"] else "--", printable(edge["effect"])]
        rows.append(
            [*pair, *(f"{edge[column]:.2f}" for column in headings), edge["form"], edge.get("basis", "")]
        )
    undecided = sum(not edge["settled"] for edge in edges)
    title = f"{_count(len(edges), 'edge')}: {len(edges) - undecided} settled (->), {undecided} open (--)"
    rest = [f"  and {len(edges) - MOST_EDGES} weaker ones, in result.edges"] * (len(edges) > MOST_EDGES)
    return [title, *_aligned(rows), *rest]


def _lagged(result: "Result") -> list[str]:
    if not result.options.get("lags"):
        return []
    lagged = result.lagged.sort_values("strength", ascending=False, kind="stable")
    own = lagged["cause"] == lagged["effect"]
    headings = {"strength": "strength", "weight": "weight", "edge_frequency": "edge returns"}
    shown = [column for column in headings if column in lagged]
    rows = [["", "", "", "lag", *map(headings.__getitem__, shown)]]
    for edge in lagged[~own][:MOST_CHANGES].to_dict("records"):
        numbers = [f"{edge[column]:{'+.3g' if column == 'weight' else '.2f'}}" for column in shown]
        rows.append([printable(edge["cause"]), "->", printable(edge["effect"]), str(edge["lag"]), *numbers])
    count = int((~own).sum())
    lines = [_count(count, "lagged cause"), *_aligned(rows)] if count else ["No lagged causes."]
    lines += [f"  and {count - MOST_CHANGES} weaker ones, in result.lagged"] * (count > MOST_CHANGES)
    return lines + [f"  their own past acts on: {_some(lagged.loc[own, 'effect'].unique())}"] * bool(
        own.any()
    )


def _jumps(result: "Result") -> list[str]:
    if not len(jumps := result.jumps):
        return []
    breaks = jumps.groupby(["time", "unit"]).agg(names=("variable", "unique"), evidence=("evidence", "max"))
    clearest = breaks.nlargest(MOST_BREAKS, "evidence").sort_index().reset_index()
    several = result.periods["unit"].nunique() > 1
    rows = [
        [time, printable(unit or "all units") * several, _some(names)]
        for time, unit, names in zip(
            spelt(clearest["time"].to_numpy()), clearest["unit"], clearest["names"], strict=True
        )
    ]
    rest = [f"  and {len(breaks) - MOST_BREAKS} fainter ones, in result.jumps"] * (len(breaks) > MOST_BREAKS)
    return [f"{_count(len(breaks), 'break')} in time, and what moved there", *_aligned(rows), *rest]


def _changes(result: "Result") -> list[str]:
    if not result.changing:
        return [f"No mechanism changes {'in time or ' * bool(len(result.periods))}between domains."]
    largest = result.shifts.drop_duplicates("variable").set_index("variable")
    departing = result.shifts["variable"].value_counts()
    ranked = [*largest.index, *(name for name in result.changing if name not in largest.index)]
    rows = []
    for name, change in result.changes.loc[ranked[:MOST_CHANGES]].iterrows():
        kinds = ", ".join(kind for kind in KINDS if change[kind])
        returns = [f"returns {change['frequency']:.2f}"] if "frequency" in change else []
        where = ""
        if name in largest.index:
            shift, others = largest.loc[name], departing[name] - 1
            where = f"{shift['size']:,.1f} sd in {printable(shift['domain'])} ({shift['kind']})"
            where += f", less in {others} more" * bool(others)
        rows.append([printable(name), kinds, f"evidence {change['evidence']:,.1f}", *returns, where])
    title = _count(len(ranked), "changing mechanism") + ", largest shift first" * (len(largest) > 1)
    rest = [f"  and {len(ranked) - MOST_CHANGES} more, in result.changes and result.shifts"]
    return [title, *_aligned(rows), *rest * (len(ranked) > MOST_CHANGES)]


def _limits(result: "Result") -> list[str]:
    lines = []
    if result.dag.any():
        lines += textwrap.wrap(PROBABILITY_COVERS, 100)
    if least := result.options["min_strength"]:
        lines.append(f"Edges weaker than min_strength = {least:g} are not reported.")
    return lines


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
