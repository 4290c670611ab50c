"""A result as one page of HTML. Every text goes through `escape`, and every picture is part of the page."""

from collections.abc import Iterator
from html import escape
from typing import Any

import pandas as pd

from ..answers.effect import Effect
from ..answers.subgroups import Subgroups
from ..answers.suspects import usual_suspects
from ..constants import SETTLED
from ..options import NO_SEARCH
from ..plots.changes import draw_changes
from ..plots.graph import draw_graph
from ..plots.shifts import draw_shifts
from ..plots.style import data_address
from ..plots.suspects import draw_suspects
from ..scores.mechanism import KINDS
from .record import Record
from .summary import edge_table, heading, scope_of_probability, standing, verdict_on_graph
from .wording import counted, printable

MOST_ROWS = 50  # of a table that the pictures sum up
MOST_PANELS = 12
MOST_INCIDENTS = 2
MOST_DRAWN_EDGES = 300
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #27313a;
  max-width: 1400px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.6em; margin-bottom: 0; }
h2 { font-size: 1.2em; margin-top: 2em; border-bottom: 1px solid #d5dbe1; }
p, li { max-width: 52em; }
ul { background: #fff6e9; border-left: 4px solid #c2610c; padding: .6em 1em .6em 2em; }
div { overflow-x: auto; margin: 1em 0; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 9px; text-align: left; vertical-align: top; }
th { border-bottom: 1px solid #7c8791; }
tr:nth-child(even) { background: #f4f6f8; }
.number { white-space: nowrap; }
@media print { img { min-width: 0 !important; } div { overflow: visible; } }
"""


def as_page(result: Record, effects: list[Effect | Subgroups]) -> str:
    title, settings = heading(result)
    sections = {
        "Read this first": _notes(result),
        "Effects": map(_effect, effects),
        "Suspects": _suspects(result),
        "Does the graph fit?": _objections(result),
        "Graph": _graph(result),
        "Edges": _edges(result),
        "Hidden common causes": _frame(result.confounded, "confounded"),
        "Hidden factors": _frame(result.factors, "factors"),
        "Lagged causes": _table(edge_table(result, lagged=True)),
        "What changes": _changes(result),
        "Shifts": _shifts(result),
        "Breaks in time": _frame(result.jumps, "jumps"),
        "How each column was taken": _frame(result.columns, "columns", len(result.names)),
        "Method": _method(result),
    }
    body = [f"<h1>{escape(title)}</h1>", _text(settings)]
    for name, parts in sections.items():
        body += [f"<h2>{name}</h2>", *content] if (content := list(parts)) else []
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n"
        + "\n".join(body)
        + "\n</body>\n</html>\n"
    )


def _notes(result: Record) -> Iterator[str]:
    notes = list(result.notes)
    if not len(result.columns):
        notes.append(
            "An earlier release saved this result, so it has no weights and no shifts. Run it again for them."
        )
    if notes:
        yield "<ul>" + "".join(f"<li>{escape(printable(note))}</li>" for note in notes) + "</ul>"


def _effect(effect: Effect | Subgroups) -> str:
    if isinstance(effect, Subgroups):
        return _text(f"{effect.attrs['title']}. {effect.verdict}") + _picture(effect.plot(), "Forest plot")
    title, *details = map(escape, str(effect).splitlines())
    return f"<p><b>{title}</b><br>{'<br>'.join(details)}</p>"


def _suspects(result: Record) -> Iterator[str]:
    for table in usual_suspects(result, MOST_INCIDENTS) if len(result.shifts) else ():
        yield _text(f"{table.title}.")
        yield _picture(draw_suspects(table), "Suspects")
        yield from _frame(table, f"suspects({table.attrs['domain']!r})", 10)


def _objections(result: Record) -> Iterator[str]:
    if verdict := verdict_on_graph(result):
        yield _text(verdict)
        yield from _frame(result.objections, "objections")


def _graph(result: Record) -> Iterator[str]:
    if len(result.edges) and standing(result):
        yield _text(standing(result))
    if len(result.edges) + len(result.lagged) + len(result.factors) > MOST_DRAWN_EDGES:
        yield _text("The graph is too large for one picture. result.plot(around=...) draws a part of it.")
    else:
        yield _picture(draw_graph(result, None, None), "The causal graph")


def _edges(result: Record) -> Iterator[str]:
    if not len(result.edges):
        yield _text("No edges were found.")
        return
    yield _text(
        "→ is a settled arrow. — is an open edge, whose weight holds only if it points this way. A weight is "
        "the change in the effect for one more unit of the cause, with the other parents and the domain held "
        "fixed. For a curve it is the average slope. Strength is the absolute partial correlation."
    )
    yield from _table(edge_table(result))
    yield _text(scope_of_probability(result))


def _changes(result: Record) -> Iterator[str]:
    if not result.changing:
        yield _text("No mechanism changes.")
        return
    yield _text("A mechanism is the law of a variable given its parents. The evidence is in log odds.")
    changes = result.changes.loc[result.changing].sort_values("evidence", ascending=False)
    kinds = [", ".join(kind for kind in KINDS if row[kind]) for _, row in changes.iterrows()]
    table = changes.drop(columns=list(KINDS)).reset_index()
    table.insert(1, "what changes", kinds)
    yield from _frame(table, "changes")
    ranked = list(dict.fromkeys([*result.shifts["variable"], *changes.index]))
    panels = result.estimates.groupby("variable")["parameter"].nunique().reindex(ranked).dropna()
    if drawn := list(panels.index[panels.cumsum() <= MOST_PANELS]) or list(panels.index[:1]):
        yield _picture(draw_changes(result, [name for name in drawn if name in result.changing]), "Estimates")
        if len(drawn) < len(panels):
            yield _text(
                "These are the variables with the largest shifts. result.plot_changes draws the others."
            )


def _shifts(result: Record) -> Iterator[str]:
    if len(result.shifts):
        baseline = result.options.get("reference") or "what most domains share"
        yield _text(
            f"Where a mechanism departs from {baseline}. A variable that only follows a cause is left out."
        )
        yield _picture(draw_shifts(result), "Shifts by domain and variable")
        yield from _frame(result.shifts[["domain", "variable", "kind", "size", "evidence"]], "shifts", 15)


def _method(result: Record) -> Iterator[str]:
    options, rows = result.options, counted(sum(result.domains.values()), "row")
    resamples = f" The search was repeated on {options['bootstrap']} halves of the rows." * bool(
        options["bootstrap"]
    )
    weights = bool(len(result.weights)) * (
        " Weights were then fitted within domains, by least squares or logistic regression, with the weaker "
        "parents kept. Where they "
        "differ between domains their mean over the rows is given. Their intervals take the graph as given."
    )
    search = (
        f"Multiple-Domain Score Search was run on {rows} from {counted(len(result.domains), 'domain')}. It "
        "finds the edges and the changing mechanisms on a graph in which the domain may act on every "
        f"variable, and then orients the edges. The probability of a direction is an average over causal "
        f"orders where the model is seen to fit, and is otherwise fitted on real tables. An arrow is "
        f"settled from {SETTLED}. Edges "
        f"with a partial correlation under {options['min_strength']} were dropped."
    )
    if options["search"] == NO_SEARCH:
        search = f"The graph was given, and fitted to {rows} from {counted(len(result.domains), 'domain')}."
    yield _text(
        f"{search}{resamples}{weights} "
        "The method assumes one acyclic graph for all domains, and "
        + ("looks for hidden causes." if options.get("hidden") else "no hidden common cause but the domain.")
    )
    shown = {
        name: value
        for name, value in options.items()
        if value is not None and name not in ("progress", "n_jobs")
    }
    yield _text("Options: " + ", ".join(f"{name}={value!r}" for name, value in shown.items()) + ".")
    yield _text(
        "Versions: " + ", ".join(f"{name} {number}" for name, number in result.versions.items()) + "."
    )


def _text(text: str) -> str:
    return f"<p>{escape(printable(text))}</p>"


def _picture(figure: Any, description: str) -> str:
    """It shrinks to fit the page, but only so far that its text can still be read."""
    pixels = 96 * figure.get_figwidth()
    style = f"width:{pixels:.0f}px;max-width:100%;min-width:{0.6 * pixels:.0f}px"
    return f'<div><img alt="{description}" style="{style}" src="{data_address(figure)}"></div>'


def _frame(table: pd.DataFrame, attribute: str, most: int = MOST_ROWS) -> Iterator[str]:
    records = table[:most].to_dict("records")
    yield from _table(
        [{name.replace("_", " "): _cell(value) for name, value in row.items()} for row in records]
    )
    if len(table) > most:
        yield _text(f"{len(table) - most:,} more rows are in result.{attribute}.")


def _cell(value: object) -> str:
    if isinstance(value, float):
        if value == float("inf"):
            return "certain"
        if abs(value) >= 10_000:  # so a year gets no comma
            return f"{value:,.0f}"
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return printable(str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value))


def _table(rows: list[dict[str, str]]) -> Iterator[str]:
    if rows:
        lines = ["".join(f"<th>{escape(title)}</th>" for title in rows[0])]
        lines += ["".join(_table_cell(title, text) for title, text in row.items()) for row in rows]
        yield "<div><table>\n" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "\n</table></div>"


def _table_cell(title: str, text: str) -> str:
    text = text if title else {"->": "→", "--": "—"}[text]
    return f"<td{' class=number' * title.startswith('weight')}>{escape(text)}</td>"
