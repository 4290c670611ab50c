"""A result as the text that `print` shows."""

import textwrap
from collections.abc import Iterable
from string import ascii_lowercase

from ..data.columns import DISCRETE_KINDS
from ..time.reading import spelt
from . import notes
from .record import Record, is_given
from .text_tables import ARROW, WEIGHT, TextTable, change_table, edge_table, without_empty_columns
from .view import edge_records, lagged_records
from .wording import aligned, counted, printable

# These keep the summary to about one screen.
WIDTH = 110
MOST_EDGES = 10
MOST_ROWS = 6  # of any other table
MOST_DOMAINS = 12
MOST_NAMES = 15


def as_text(result: Record) -> str:
    """The data and the notes on them come first, then the findings, then advice."""
    sections = [
        [notes.title(result), notes.settings(result), *_domains(result), *_columns(result)],
        [f"Note: {note}" for note in result.notes],
        _objections(result),
        _changes(result),
        _breaks(result),
        _edges(result),
        _hidden(result),
        _lagged(result),
        _wrapped(notes.on_directions(result)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _domains(result: Record) -> list[str]:
    if len(result.domains) > MOST_DOMAINS:
        counts = result.domains.values()
        return [f"rows per domain: {min(counts):,} to {max(counts):,}"]
    sizes = "; ".join(f"{printable(label)} (n = {rows:,})" for label, rows in result.domains.items())
    return _wrapped([f"domains: {sizes}"])


def _columns(result: Record) -> list[str]:
    """Lines that name the discrete, count and transformed columns, and numeric ones that may be codes."""
    columns = result.columns
    lines = []
    for kind in (*DISCRETE_KINDS, "count"):
        names = columns.loc[columns["kind"] == kind, "variable"]
        if len(names):
            lines.append(f"{kind}: {_some(names)}")
    formulas = columns.loc[columns["searched_as"] != columns["variable"], "searched_as"]
    if len(formulas):
        lines.append(f"transformed: {_some(formulas)}")
    coded = columns.loc[(columns["kind"] == "numeric") & (columns["levels"] != ""), "variable"]
    if len(coded):
        lines.append(
            f"taken as numbers, though they have only a few whole values: {_some(coded)}. If these columns "
            "are categories, say so with kinds= (--ordinal, --nominal)."
        )
    return _wrapped(lines)


def _objections(result: Record) -> list[str]:
    if not is_given(result):
        return []
    rows = [
        {
            "first": printable(objection.first),
            ARROW: "--" if objection.kind == "missing edge" else "->",
            "second": printable(objection.second),
            "objection": objection.kind,
            "strength": f"{objection.strength:.2f}",
            "log odds": f"{objection.evidence:,.1f}",
        }
        for objection in result.objections.itertuples()
    ]
    return [notes.verdict_on_graph(result), *_table(rows, MOST_ROWS, "objections")]


def _changes(result: Record) -> list[str]:
    if not result.changing:
        where = "in time or between domains" if len(result.periods) else "between domains"
        return [f"No mechanism changes {where}."]
    rows = change_table(result)
    title = counted(len(rows), "changing mechanism")
    if len(rows) > 1 and "largest shift" in rows[0]:
        title += ", largest shift first"
    return [title, *_table(rows, MOST_ROWS, "changes"), *notes.key_to_changes(result)]


def _breaks(result: Record) -> list[str]:
    """A table of the change points with the strongest evidence, in time order, and what changed at each."""
    if result.periods.empty:
        return []
    by_break = result.jumps.groupby(["time", "unit"])
    breaks = by_break.agg(names=("variable", "unique"), evidence=("evidence", "max"))
    if breaks.empty:
        return []
    clearest = breaks.nlargest(MOST_ROWS, "evidence").sort_index().reset_index()
    several_units = result.periods["unit"].nunique() > 1
    rows = []
    for time, jump in zip(spelt(clearest["time"].to_numpy()), clearest.itertuples(), strict=True):
        unit = printable(jump.unit or "all units") if several_units else ""
        rows.append({"time": time, "unit": unit, "mechanisms that jumped": _some(jump.names)})
    title = f"{counted(len(breaks), 'break')} in time"
    return [title, *_table(rows, MOST_ROWS, "jumps"), *_rest(len(breaks) - len(rows), "jumps")]


def _edges(result: Record) -> list[str]:
    rows = edge_table(result, edge_records(result))
    least = result.options["min_strength"]
    if not rows and least and not is_given(result):
        return [f"No edges. Partial correlations below min_strength = {least:g} are not reported."]
    if not rows:
        return ["No edges."]
    settled = sum(row[ARROW] == "->" for row in rows)
    title = f"{counted(len(rows), 'edge')}: {settled} settled (->), {len(rows) - settled} open (--)"
    if len(rows) > 1:
        title += ", strongest first"
    return [title, *_table_of_edges(rows, MOST_EDGES, "edges"), *notes.key_to_edges(result)]


def _hidden(result: Record) -> list[str]:
    if not result.options.get("hidden"):
        return []
    rows = [
        {
            "first": printable(pair.first),
            ARROW: "<->",
            "second": printable(pair.second),
            "strength": f"{pair.strength:.2f}",
            "probability": f"{pair.probability:.2f}",
        }
        for pair in result.confounded.itertuples()
    ]
    lines = []
    if rows:
        lines.append(f"{counted(len(rows), 'pair')} with a hidden common cause")
        lines += _table(rows, MOST_ROWS, "confounded")
    for factor, loadings in result.factors.groupby("factor"):
        names = loadings.sort_values("loading", key=abs, ascending=False)["variable"]
        lines += _wrapped([f"Hidden {factor} acts on: {_some(names)}"])
    return lines or ["No hidden cause was found."]


def _lagged(result: Record) -> list[str]:
    if not result.options.get("lags"):
        return []
    rows = edge_table(result, lagged_records(result))
    between = [row for row in rows if row["from"] != row["to"]]
    lines = ["No lagged causes."]
    if between:
        lines = [counted(len(between), "lagged cause"), *_table_of_edges(between, MOST_ROWS, "lagged")]
    autoregressive = dict.fromkeys(row["to"] for row in rows if row["from"] == row["to"])
    if autoregressive:
        lines += _wrapped([f"Variables that depend on their own past: {_some(autoregressive)}"])
    return lines


def _table_of_edges(rows: TextTable, most: int, attribute: str) -> list[str]:
    """As `_table`, with the units of the weights in footnotes, since a column of them would be too wide."""
    rows = [dict(row) for row in rows]
    footnotes: list[str] = []
    for row in rows[:most]:
        unit = row.pop("unit", "")
        if unit:
            mark = f"[{ascii_lowercase[len(footnotes)]}]"
            row[WEIGHT] += f" {mark}"
            footnotes.append(f"{mark} Weight of {row['from']} on {row['to']}: {unit}.")
    return [*_table(rows, most, attribute), *footnotes]


def _table(rows: TextTable, most: int, attribute: str) -> list[str]:
    """The first `most` rows under their headings, and the `attribute` of the result that has the rest."""
    if not rows:
        return []
    shown = without_empty_columns(rows[:most])
    headings = list(shown[0])
    cells = [list(row.values()) for row in shown]
    if ARROW in headings:  # two variables and the sign between them share one heading
        pairs = aligned([row[:3] for row in cells])
        cells = [[pair.removeprefix("  "), *row[3:]] for pair, row in zip(pairs, cells, strict=True)]
        headings[:3] = ["variables"]
    return [*aligned([headings, *cells]), *_rest(len(rows) - most, attribute)]


def _rest(count: int, attribute: str) -> list[str]:
    return [f"  and {count:,} more, in result.{attribute}"] if count > 0 else []


def _some(names: Iterable[str]) -> str:
    texts = [printable(name) for name in names]
    rest = f" and {len(texts) - MOST_NAMES} more" if len(texts) > MOST_NAMES else ""
    return ", ".join(texts[:MOST_NAMES]) + rest


def _wrapped(paragraphs: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph)]
