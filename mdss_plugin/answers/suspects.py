"""Which mechanism broke: every variable, by how much of its move its causes leave unexplained."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..constants import LEAST_HIDDEN_ROWS
from ..data.rows import Rows
from ..errors import InputError, refuse_unknown
from ..options import NO_SEARCH
from ..results.record import Record
from ..results.wording import aligned, counted, printable
from .asking import usual_reference
from .incidents.comparison import Causes, Comparison
from .incidents.notes import note_on_unmeasured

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
        lines = [printable(self.title), *aligned(rows)]
        if len(self) > MOST_LINES:
            lines.append(f"  and {counted(len(self) - MOST_LINES, 'less likely one')}")
        lines += [f"Note: {printable(note)}" for note in self.attrs["notes"]]
        return "\n".join(lines)

    def _repr_html_(self) -> None:
        """Return nothing, so that a notebook shows the text."""

    @property
    def title(self) -> str:
        reference = self.attrs["reference"]
        return f"Suspects in {self.attrs['domain']}, likeliest first, in standard deviations of {reference}"


def suspects_in(result: Record, domain: Any, reference: Any) -> Suspects:
    """`Result.suspects`: from the rows if the result has them, and otherwise as it was saved."""
    label = str(domain)
    refuse_unknown([label], _labels(result), "domain", "domains")
    baseline = whole_unit(result, usual_reference(result, label)) if reference is None else str(reference)
    refuse_unknown([baseline], _labels(result), "reference", "domains")
    if baseline == label:
        raise InputError(f"suspects needs two domains, but got {label!r} twice.")
    unmeasured = []
    if result.rows is None:
        lines = _saved(result, label, baseline)
    else:
        after = marked_rows(result.rows, label)
        before = marked_rows(result.rows, baseline) & ~after
        comparison = Comparison(result.rows, causes_in(result), np.flatnonzero(before), np.flatnonzero(after))
        lines = _ranked(comparison, result.names)
        unmeasured = [name for name in result.names if not comparison.has(name)]
    table = Suspects(lines, columns=COLUMNS)
    notes = [note_on_unmeasured(unmeasured)] if unmeasured else []
    table.attrs = {"domain": label, "reference": baseline, "notes": notes}
    return table


def _saved(result: Record, domain: str, reference: str) -> list[list[Any]]:
    for saved_domain, saved_reference, lines in result.source.get("suspects", ()):
        if (saved_domain, saved_reference) == (domain, reference):
            return lines
    raise InputError(
        f"suspects needs the rows to compare {domain!r} with {reference!r}. Load the result with data= "
        "(--data). A result that was made from summaries has no rows, and cannot rank suspects."
    )


def _ranked(comparison: Comparison, names: list[str]) -> list[list[Any]]:
    """Each name with its `Explanation`, by falling unexplained move, and then by falling move.

    Of two that mirror each other, the one that fell goes first: an alarm rises when its sensor fails.
    """
    found = {name: comparison.explanation(name) for name in names}

    def rank(name: str) -> tuple[float, float, bool, str]:
        moved, unexplained, _ = found[name]
        return -rounded(unexplained), -rounded(moved), not comparison.fell(name), name

    return [[name, *found[name]] for name in sorted(names, key=rank)]


def rounded(size: float, digits: int = 6) -> float:
    """Round to significant digits. At the default, the sizes of a column and of its copy tie."""
    return float(f"{size:.{digits}g}")


def causes_in(result: Record) -> Causes:
    """Each column's parents. A copy has its source's, but a graph given to `fit` is taken as it stands."""
    causes: dict[str, dict[str, bool]] = {name: {} for name in result.names}
    if result.options["search"] == NO_SEARCH:
        for cause, effect in (result.options.get("knowledge") or {}).get("required", ()):
            if cause in causes:
                causes[effect][cause] = True
        return causes
    for parent, child in np.argwhere(result.dag):
        causes[result.names[child]][result.names[parent]] = not result.pdag[child, parent]
    copies = result.fitted_model.copies if result.fitted_model else {}
    for name, copy in copies.items():
        if len(copy.sources) == 1:
            causes[name] = causes[copy.sources[0]]
    return causes


def _labels(result: Record) -> list[str]:
    """The domains, and the user's own labels that time has cut into several."""
    return list(dict.fromkeys([*result.domains, *filter(None, result.periods["unit"])]))


def whole_unit(result: Record, label: str) -> str:
    """`label`, or its whole unit if it is both the search's reference and that unit's first period."""
    if label != result.options.get("reference"):
        return label
    unit_of_first_period = result.periods.drop_duplicates("unit").set_index("domain")["unit"]
    return unit_of_first_period.get(label) or label


def marked_rows(rows: Rows, label: str) -> np.ndarray:
    """(rows,): mark those of a domain, or of all periods of a unit."""
    if label in rows.unit_labels:
        return rows.units == rows.unit_labels.index(label)
    return rows.domains == rows.labels.index(label)


def usual_suspects(result: Record, most: int) -> list[Suspects]:
    """The suspects of up to `most` domains that have a reference by default, the most interesting first."""
    units = dict(zip(result.periods["domain"], result.periods["unit"], strict=True))
    reference = whole_unit(result, str(result.options.get("reference")))
    found: list[Suspects] = []
    for label in list(dict.fromkeys(_by_interest(result, units)))[: 2 * most + 1]:
        if len(found) < most and units.get(label) != reference:
            with suppress(InputError):  # it has no default reference, or was not saved
                found.append(suspects_in(result, label, None))
    return found


def _by_interest(result: Record, units: dict[str, str]) -> list[str]:
    """Labels with the largest shifts first or, in one series, the periods that start with the clearest jumps.

    `units` has the unit of each period. A label may come more than once.
    """
    labels = [label for label in (*result.shifts["domain"], *result.domains) if label in result.domains]
    if result.options.get("reference") is not None:
        return [units.get(label) or label for label in labels] + labels  # whole units before their periods
    if len(set(units.values())) == 1:
        by_start = result.periods[1:].set_index("start")["domain"]
        clearest = result.jumps.sort_values("evidence", ascending=False, kind="stable")["time"]
        return [*by_start.reindex(clearest).dropna(), *by_start]
    return labels if units or len(result.domains) <= 2 else []


def to_save(result: Record) -> list[list[Any]]:
    """The `usual_suspects` as JSON values: rounded, and of no domain so small as to reveal a row."""
    saved = []
    for table in usual_suspects(result, MOST_SAVED):
        assert result.rows is not None
        labels = [table.attrs["domain"], table.attrs["reference"]]
        if min(marked_rows(result.rows, label).sum() for label in labels) >= LEAST_HIDDEN_ROWS:
            lines = [
                [name, rounded(moved, 3), rounded(unexplained, 3), cause]
                for name, moved, unexplained, cause in table.to_numpy()
            ]
            saved.append([*labels, lines])
    return saved
