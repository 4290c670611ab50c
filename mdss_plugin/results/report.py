"""A result as HTML. The templates escape every text, and the pictures are part of the page."""

from typing import Any

import jinja2

from ..answers.effect import Effect
from ..answers.subgroups import Subgroups
from ..answers.suspects import usual_suspects
from ..constants import SETTLED
from ..plots.changes import draw_changes
from ..plots.graph import draw_graph
from ..plots.shifts import draw_shifts
from ..plots.style import data_address
from ..plots.suspects import draw_suspects
from . import notes, text_tables
from .record import Record
from .view import edge_records, lagged_records
from .wording import counted, printable

# These keep the page readable, and quick to draw.
MOST_PANELS = 12
MOST_INCIDENTS = 2
MOST_DRAWN_EDGES = 300

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mdss_plugin.results"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters.update(
    counted=counted, data_address=data_address, printable=printable, as_text=text_tables.frame_table
)


def as_page(result: Record, effects: list[Effect | Subgroups]) -> str:
    """The whole report, with a section on the `effects`."""
    suspects = usual_suspects(result, MOST_INCIDENTS) if len(result.shifts) else []
    drawn_edges = len(result.edges) + len(result.lagged) + len(result.factors)
    estimated = _variables_with_panels(result)
    shifts = result.shifts[["domain", "variable", "kind", "size", "evidence"]]
    options = {name: value for name, value in result.options.items() if name not in ("progress", "n_jobs")}
    return _TEMPLATES.get_template("report.html").render(
        result=result,
        notes=notes,
        effects=[_effect(effect) for effect in effects],
        suspects=[(table, draw_suspects(table)) for table in suspects],
        graph=draw_graph(result) if drawn_edges <= MOST_DRAWN_EDGES else None,
        edges=text_tables.edge_table(result, edge_records(result)),
        lagged=text_tables.edge_table(result, lagged_records(result)),
        changes=text_tables.change_table(result),
        estimated=estimated,
        estimates=draw_changes(result, estimated) if estimated else None,
        shifts=shifts.assign(kind=shifts["kind"].map(text_tables.KIND_WORDS)),
        map_of_shifts=draw_shifts(result) if len(shifts) else None,
        options=[f"{name}={value!r}" for name, value in options.items() if value is not None],
        settled_from=SETTLED,
    )


def as_notebook_cell(result: Record) -> str:
    """The graph above the printed summary."""
    return _TEMPLATES.get_template("notebook.html").render(graph=draw_graph(result), summary=str(result))


def _effect(effect: Effect | Subgroups) -> dict[str, Any]:
    if isinstance(effect, Subgroups):
        return {"title": effect.attrs["title"], "lines": [effect.verdict], "forest": effect.plot()}
    title, *lines = str(effect).splitlines()
    return {"title": title, "lines": lines, "forest": None}


def _variables_with_panels(result: Record) -> list[str]:
    """The changing variables to plot, largest shift first: as many as fit `MOST_PANELS`, at least one."""
    evidence = result.changes.loc[result.changing, "evidence"]
    by_evidence = evidence.sort_values(ascending=False, kind="stable").index
    ranked = [
        name for name in dict.fromkeys([*result.shifts["variable"], *by_evidence]) if name in by_evidence
    ]
    panels = result.estimates.groupby("variable")["parameter"].nunique().reindex(ranked).dropna()
    return list(panels.index[panels.cumsum() <= MOST_PANELS]) or list(panels.index[:1])
