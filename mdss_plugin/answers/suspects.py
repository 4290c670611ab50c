"""Which mechanism broke: every variable, by how much of its move its causes leave unexplained."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..constants import LEAST_HIDDEN_ROWS
from ..data.rows import Rows
from ..errors import InputError, listed, refuse_unknown
from ..options import NO_SEARCH
from ..results.record import Record
from ..results.view import edge_records
from ..results.wording import aligned, counted, printable
from .asking import usual_reference
from .incidents.comparison import Causes, Comparison

COLUMNS = ["variable", "moved", "unexplained", "explained_by"]
MOST_LINES = 10
#: A result saves the suspects of so many domains, those with the largest shifts first.
MOST_SAVED = 20


class Suspects(pd.DataFrame):
    """A table that prints as a short list. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        if "domain" not in self.attrs or list(self) != COLUMNS:
            return super().__repr__()
        rows = [["", "moved", "unexplained", "the rest is explained by"]]
        for name, moved, unexplained, cause in self[:MOST_LINES].to_numpy():
            rows.append([printable(name), f"{moved:,.1f}", f"{unexplained:,.1f}", printable(cause)])
        rest = (
            [f"  and {counted(len(self) - MOST_LINES, 'less likely one')}"] if len(self) > MOST_LINES else []
        )
        notes = [f"Note: {printable(note)}" for note in self.attrs["notes"]]
        return "\n".join([printable(self.title), *aligned(rows), *rest, *notes])

    def _repr_html_(self) -> None:
        """So that a notebook shows the text."""

    @property
    def title(self) -> str:
        reference = self.attrs["reference"]
        return f"Suspects in {self.attrs['domain']}, likeliest first, in standard deviations of {reference}"


def suspects_in(result: Record, domain: Any, reference: Any) -> Suspects:
    label = str(domain)
    refuse_unknown([label], labels_of(result), "domain", "domains")
    baseline = whole_unit(result, usual_reference(result, label)) if reference is None else str(reference)
    refuse_unknown([baseline], labels_of(result), "reference", "domains")
    if baseline == label:
        raise InputError(f"suspects needs two domains, but got {label!r} twice.")
    notes = []
    if result.rows is not None:
        after = marked_rows(result.rows, label)
        before = marked_rows(result.rows, baseline) & ~after
        comparison = Comparison(result.rows, causes_in(result), np.flatnonzero(before), np.flatnonzero(after))
        lines = ranked(comparison, result.names)
        if unmeasured := [name for name in result.names if not comparison.has(name)]:
            notes.append(
                f"Column {listed(unmeasured)} was not measured in both domains, so it cannot be ranked. "
                "A fault there would be put down to its effects."
            )
    else:
        lines = next(
            (each[2] for each in result.source.get("suspects", ()) if each[:2] == [label, baseline]), []
        )
        if not lines:
            raise InputError(
                "suspects needs the rows. Load the result with data= (--data). A summary has none."
            )
    table = Suspects(lines, columns=COLUMNS)
    table.attrs = {"domain": label, "reference": baseline, "notes": notes}
    return table


def ranked(comparison: Comparison, names: list[str]) -> list[list[Any]]:
    """Of two that mirror each other, the one that fell goes first: an alarm rises when its sensor fails."""
    found = {name: comparison.explanation(name) for name in names}

    def rank(name: str) -> tuple[Any, ...]:
        sizes = (-float(f"{size:.6g}") for size in (found[name].unexplained, found[name].moved))
        return *sizes, not comparison.fell(name), name

    return [[name, *found[name]] for name in sorted(names, key=rank)]


def causes_in(result: Record) -> Causes:
    """The parents in `dag`. A given graph also has its edges at copies and constant columns."""
    causes: dict[str, dict[str, bool]] = {name: {} for name in result.names}
    if result.options["search"] == NO_SEARCH:
        for cause, effect in (result.options.get("knowledge") or {}).get("required", ()):
            if cause in causes:
                causes[effect][cause] = True
        return causes
    for edge in edge_records(result):
        causes[edge["effect"]][edge["cause"]] = edge["settled"]
    for name, copy in (result.fitted_model.copies if result.fitted_model else {}).items():
        if len(copy.sources) == 1:
            causes[name] = causes[copy.sources[0]]
    return causes


def labels_of(result: Record) -> list[str]:
    """The domains, and the user's own labels that time has cut into several."""
    return list(dict.fromkeys([*result.domains, *filter(None, result.periods["unit"])]))


def whole_unit(result: Record, label: str) -> str:
    """As the `reference` of a search, a unit's first period stands for all its periods."""
    first = result.periods.drop_duplicates("unit").set_index("domain")["unit"]
    return (first.get(label) or label) if label == result.options.get("reference") else label


def marked_rows(rows: Rows, label: str) -> np.ndarray:
    if label in rows.unit_labels:
        return rows.units == rows.unit_labels.index(label)
    return rows.domains == rows.labels.index(label)


def usual_suspects(result: Record, most: int) -> list[Suspects]:
    """Of the domains that have a reference by default, those with the largest shifts first."""
    units = dict(zip(result.periods["domain"], result.periods["unit"], strict=True))
    labels = [label for label in (*result.shifts["domain"], *result.domains) if label in result.domains]
    if result.options.get("reference") is not None:  # the user's own labels, whole
        labels = [units.get(label) or label for label in labels] + labels
    elif len(result.domains) > 2 and not units:
        return []
    elif len(set(units.values())) == 1:  # one series: the periods that start with a break, the clearest first
        starts = result.periods[1:].set_index("start")["domain"]
        clearest = result.jumps.sort_values("evidence", ascending=False, kind="stable")["time"]
        labels = [*starts.reindex(clearest).dropna(), *starts]
    found: list[Suspects] = []
    for label in list(dict.fromkeys(labels))[: 2 * most + 1]:
        if len(found) < most and units.get(label) != whole_unit(result, str(result.options.get("reference"))):
            with suppress(InputError):
                found.append(suspects_in(result, label, None))
    return found


def to_save(result: Record) -> list[list[Any]]:
    """Rounded, and of no domain so small that they would give a row away."""
    saved = []
    for table in usual_suspects(result, MOST_SAVED):
        assert result.rows is not None
        labels = [table.attrs["domain"], table.attrs["reference"]]
        if min(marked_rows(result.rows, label).sum() for label in labels) >= LEAST_HIDDEN_ROWS:
            lines = [
                [name, float(f"{a:.3g}"), float(f"{b:.3g}"), cause] for name, a, b, cause in table.to_numpy()
            ]
            saved.append([*labels, lines])
    return saved
