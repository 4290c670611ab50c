"""A result in words."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np

from ..answers.questions import questions_in
from ..data.columns import DISCRETE_KINDS
from ..options import NO_SEARCH
from ..scores.mechanism import KINDS
from ..time.reading import spelt
from .record import Record
from .tables import leading
from .view import edge_records, lagged_records
from .wording import aligned, counted, interval, printable

# These keep the summary to about one screen.
MOST_EDGES = 12
MOST_CHANGES = 6
MOST_BREAKS = 4
MOST_DOMAINS = 12
MOST_NAMES = 15
MOST_QUESTIONS = 3
SHARES = {
    "strength": "strength",
    "direction_probability": "P(direction)",
    "edge_frequency": "edge returns",
    "direction_frequency": "arrow returns",
}
KINDS_OF_SHIFT = {"cut": "cut from its causes", "replaced": "new slopes"}
OBJECTION_SIGNS = {"missing edge": "--", "idle edge": "->", "reversed arrow": "->"}
VERDICTS_ON_FIT = {
    True: "The model passed a check that could have refused it, so curves, the noise and changing weights "
    "count towards directions.",
    False: "The model's assumptions were not confirmed, as is usual on real data. So directions rest on "
    "knowledge, on experiments, and on how causes and effects differ in other real tables.",
}


def as_text(result: Record) -> str:
    """What threatens the result comes first, then the largest shifts, then the edges."""
    notes = [f"Note: {note}" for note in result.notes]
    parts = [
        heading(result),
        notes,
        _objections(result),
        _changes(result),
        _jumps(result),
        _edges(result),
        _hidden(result),
        _lagged(result),
    ]
    parts.append([*_domains(result), *_columns(result), *_limits(result)])
    return "\n\n".join("\n".join(part) for part in parts if part)


def heading(result: Record) -> list[str]:
    options = result.options
    dropped = f" ({result.dropped_rows:,} dropped)" if result.dropped_rows else ""
    return [
        f"MDSS on {counted(len(result.names), 'variable')}, {counted(len(result.domains), 'domain')}, "
        f"{counted(sum(result.domains.values()), 'row')}{dropped}",
        f"model {options['model']}, search {options['search']}, direction {options['direction']}"
        + (", rows in time order" if options["time_order"] else "")
        + (f", in time by {printable(options['time'])}" if options.get("time") else "")
        + (f", {counted(options['lags'], 'lag')}" if options.get("lags") else "")
        + (f", weighted by {printable(options['sample_weight'])}" if options.get("sample_weight") else "")
        + (f", clustered by {printable(options['clusters'])}" if options.get("clusters") else "")
        + (f", {counted(options['bootstrap'], 'resample')}" if options["bootstrap"] else ""),
    ]


def edge_table(result: Record, lagged: bool = False) -> list[dict[str, str]]:
    """The edges or the lagged causes as text, strongest first, by the heading of each column."""
    first, rows = leading(result.weights), []
    for edge in sorted(
        lagged_records(result) if lagged else edge_records(result), key=lambda e: -e["strength"]
    ):
        row = {
            "cause": printable(edge["cause"]),
            "": "->" if edge.get("settled", True) else "--",
            "effect": printable(edge["effect"]),
        }
        row |= {"lag": str(edge["lag"])} if lagged else {}
        found = first.get((edge["cause"], edge["effect"], edge.get("lag", 0)))
        row |= {"weight (95%)": interval(*found[:3])} if found else {}
        row |= {title: f"{edge[column]:.2f}" for column, title in SHARES.items() if column in edge}
        row |= {column: edge[column] for column in ("form", "basis") if column in edge}
        rows.append(row | ({"unit": printable(found[3])} if found else {}))
    used = [title for title in (rows[0] if rows else ()) if any(row[title] for row in rows)]
    return [{title: row[title] for title in used} for row in rows]


def verdict_on_graph(result: Record) -> str:
    """After `fit`; otherwise empty."""
    if result.options["search"] != NO_SEARCH:
        return ""
    if not len(result.objections):
        return "The data raise no objection to the graph. Other graphs may fit as well."
    counts = result.objections["kind"].value_counts(sort=False)
    return f"The data object to the graph: {', '.join(counted(n, kind) for kind, n in counts.items())}."


def _objections(result: Record) -> list[str]:
    rows = [
        [
            printable(first),
            OBJECTION_SIGNS[kind],
            printable(second),
            kind,
            f"strength {strength:.2f}",
            f"evidence {evidence:,.1f}",
        ]
        for first, second, kind, strength, evidence in result.objections[:MOST_CHANGES].to_numpy()
    ]
    rest = [f"  and {len(result.objections) - len(rows)} more, in result.objections"] * (
        len(result.objections) > len(rows)
    )
    return [verdict, *aligned(rows), *rest] if (verdict := verdict_on_graph(result)) else []


def _domains(result: Record) -> list[str]:
    sizes = ", ".join(f"{printable(label)} ({rows:,})" for label, rows in result.domains.items())
    return textwrap.wrap(f"domains (rows): {sizes}", 100) if len(result.domains) <= MOST_DOMAINS else []


def _columns(result: Record) -> list[str]:
    """How the columns were taken, unless all were plain numbers."""
    columns = result.columns
    numeric = columns["kind"] == "numeric"
    groups = {kind: columns.loc[columns["kind"] == kind, "variable"] for kind in (*DISCRETE_KINDS, "count")}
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


def _edges(result: Record) -> list[str]:
    if not (rows := edge_table(result)):
        return ["No edges."]
    undecided = sum(row[""] == "--" for row in rows)
    title = f"{counted(len(rows), 'edge')}: {len(rows) - undecided} settled (->), {undecided} open (--)"
    return [title, *_strongest(rows, MOST_EDGES, "edges"), *textwrap.wrap(standing(result), 100)]


def standing(result: Record) -> str:
    """What the directions rest on, and how to settle the open ones."""
    sentences = (
        [] if result.model_fits is None or verdict_on_graph(result) else [VERDICTS_ON_FIT[result.model_fits]]
    )
    if (undecided := int((result.pdag - result.dag).sum())) and result.options.get("hidden"):
        sentences.append(
            "An open edge may point either way, or stand for a hidden common cause. An experiment on one end "
            "will tell, and so will a known cause of it."
        )
    elif undecided:
        share = "most" if 2 * undecided > len(result.edges) else "some"
        sentences.append(
            f"The data do not settle the direction of {share} edges. Knowing what comes first will: give "
            "tiers or roots, as knowledge= (--tier, --root)."
        )
        sentences.append(_first_questions(result))
    return " ".join(sentences)


def _first_questions(result: Record) -> str:
    first = questions_in(result)[:MOST_QUESTIONS]
    pairs = ", ".join(f"{printable(a)} -- {printable(b)}" for a, b in first[["first", "second"]].to_numpy())
    return (
        f"Most would be settled by the direction of {pairs} (--require), or by an experiment on "
        f"{printable(first['experiment'][0])}. result.questions ranks them all."
    )


def _hidden(result: Record) -> list[str]:
    if not result.options.get("hidden"):
        return []
    pairs, lines = result.confounded, []
    rows = [
        [
            printable(first),
            "<->",
            printable(second),
            f"strength {strength:.2f}",
            f"probability {probability:.2f}",
        ]
        for first, second, strength, probability in pairs[:MOST_CHANGES].to_numpy()
    ]
    if rows:
        lines = [
            f"{counted(len(pairs), 'pair')} with a hidden common cause (result.confounded)",
            *aligned(rows),
        ]
    for factor, loadings in result.factors.groupby("factor"):
        names = loadings.sort_values("loading", key=abs, ascending=False)["variable"]
        lines += textwrap.wrap(f"Hidden {factor} acts on: {_some(names)}", 100, subsequent_indent="  ")
    return lines or ["No hidden cause was found."]


def scope_of_probability(result: Record) -> str:
    if result.options.get("hidden"):
        return (
            "P(direction) is that of a real cause in this direction, and not of a hidden common one. It does "
            "not allow for feedback or selected rows."
        )
    return "P(direction) does not allow for hidden common causes, feedback or selected rows."


def _lagged(result: Record) -> list[str]:
    if not result.options.get("lags"):
        return []
    rows = edge_table(result, lagged=True)
    others = [row for row in rows if row["cause"] != row["effect"]]
    lines = ["No lagged causes."]
    if others:
        lines = [counted(len(others), "lagged cause"), *_strongest(others, MOST_CHANGES, "lagged")]
    own = list(dict.fromkeys(row["effect"] for row in rows if row["cause"] == row["effect"]))
    return lines + [f"  their own past acts on: {_some(own)}"] * bool(own)


def _strongest(rows: list[dict[str, str]], most: int, attribute: str) -> list[str]:
    """A unit would make the lines too long, so it gets a line of its own, and counts as half a row."""
    room = np.cumsum([1 + bool(row.get("unit")) / 2 for row in rows])
    most, titles = int((room <= most).sum()), [title for title in rows[0] if title != "unit"]
    head, *lines = aligned([["", "", "", *titles[3:]], *([row[t] for t in titles] for row in rows[:most])])
    shown = [head]
    for line, row in zip(lines, rows, strict=False):
        shown += [line, *[f"      (weight: {row.get('unit')})"] * bool(row.get("unit"))]
    return shown + [f"  and {len(rows) - most} weaker ones, in result.{attribute}"] * (len(rows) > most)


def _jumps(result: Record) -> list[str]:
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
    return [f"{counted(len(breaks), 'break')} in time, and what moved there", *aligned(rows), *rest]


def _changes(result: Record) -> list[str]:
    if not result.changing:
        return [f"No mechanism changes {'in time or ' * bool(len(result.periods))}between domains."]
    largest = (
        result.shifts[result.shifts["variable"].isin(result.names)]
        .drop_duplicates("variable")
        .set_index("variable")
    )
    departing = result.shifts["variable"].value_counts()
    ranked = [*largest.index, *(name for name in result.changing if name not in largest.index)]
    rows = []
    for name, change in result.changes.loc[ranked[:MOST_CHANGES]].iterrows():
        kinds = ", ".join(kind for kind in KINDS if change[kind])
        returns = [f"returns {change['frequency']:.2f}"] if "frequency" in change else []
        where = ""
        if name in largest.index:
            shift, others = largest.loc[name], departing[name] - 1
            kind = KINDS_OF_SHIFT.get(shift["kind"], shift["kind"])
            where = f"{shift['size']:,.1f} sd in {printable(shift['domain'])} ({kind})"
            if others:
                where += f"; smaller in {counted(others, 'other domain')}"
        evidence = f"log odds {change['evidence']:,.1f}" if change["evidence"] < math.inf else "certain"
        rows.append([printable(name), kinds, evidence, *returns, where])
    title = counted(len(ranked), "changing mechanism") + ", largest shift first" * (len(largest) > 1)
    rest = [f"  and {len(ranked) - MOST_CHANGES} more, in result.changes and result.shifts"]
    return [title, *aligned(rows), *rest * (len(ranked) > MOST_CHANGES)]


def _limits(result: Record) -> list[str]:
    lines: list[str] = []
    if verdict_on_graph(result):
        return lines
    if result.dag.any():
        lines += textwrap.wrap(scope_of_probability(result), 100)
    if least := result.options["min_strength"]:
        lines.append(f"Edges weaker than min_strength = {least:g} are not reported.")
    return lines
