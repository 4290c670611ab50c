"""Which mechanism broke: every variable, by how much of its move its causes leave unexplained."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..constants import LEAST_HIDDEN_ROWS
from ..data.rows import Rows
from ..errors import InputError, refuse_unknown
from ..results.record import Record, is_given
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
    """Rank the variables by how much of their change from `reference` to `domain` their causes leave open.

    Both are domain labels, and must be known and differ. A `reference` of None asks for the default one. The
    rows of `domain` are compared with the reference's other rows, and a note names the variables that cannot
    be compared for lack of measurements. A result without rows gives the ranking that was saved with it.

    Returns a table with the `COLUMNS`. Its `attrs` hold the two labels and the notes.
    """
    label = str(domain)
    refuse_unknown([label], _labels(result), "domain", "domains")
    baseline = whole_unit(result, usual_reference(result, label)) if reference is None else str(reference)
    refuse_unknown([baseline], _labels(result), "reference", "domains")
    if baseline == label:
        raise InputError(f"{label!r} is both the domain and its reference. Name another reference.")
    unmeasured = []
    if result.rows is None:
        lines = _saved_ranking(result, label, baseline)
    else:
        # Masks (rows,) of the two sets of rows. The reference may contain `domain` as one of its periods.
        after = marked_rows(result.rows, label)
        before = marked_rows(result.rows, baseline) & ~after
        comparison = Comparison(result.rows, causes_in(result), np.flatnonzero(before), np.flatnonzero(after))
        lines = _ranked_by_unexplained_change(comparison, result.names)
        unmeasured = [name for name in result.names if not comparison.has(name)]  # not measured in both
    table = Suspects(lines, columns=COLUMNS)
    notes = [note_on_unmeasured(unmeasured)] if unmeasured else []
    table.attrs = {"domain": label, "reference": baseline, "notes": notes}
    return table


def _saved_ranking(result: Record, domain: str, reference: str) -> list[list[Any]]:
    for saved_domain, saved_reference, lines in result.source.get("suspects", ()):
        if (saved_domain, saved_reference) == (domain, reference):
            return lines
    raise InputError(
        f"suspects needs the rows of the original data to compare {domain!r} with {reference!r}. Load the "
        "result with that table as data= (--data). A result made from summaries cannot rank suspects."
    )


def _ranked_by_unexplained_change(comparison: Comparison, names: list[str]) -> list[list[Any]]:
    """Rows [name, moved, unexplained, cause], by falling unexplained move and then by falling move.

    In a tie a variable that fell goes first, since an alarm rises when its
    sensor fails. Then the name decides.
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
    """Map each column's name to its parents' names, and each parent to whether the edge's direction is known.

    If no graph was searched for, the parents are those of the user's required edges, and all count as known.
    Required edges from a name that is no column, such as a lag, are skipped. Otherwise they are the parents
    in the result's DAG, and a column that is an exact linear function of one other gets that one's parents.
    """
    causes: dict[str, dict[str, bool]] = {name: {} for name in result.names}
    if is_given(result):  # the user gave the graph, so there was no search
        for cause, effect in (result.options.get("knowledge") or {}).get("required", ()):
            if cause in causes:
                causes[effect][cause] = True
        return causes
    # `dag` and `pdag` are boolean (columns, columns), with [i, j] for i -> j. `pdag` has both directions of
    # an edge whose direction is not known.
    for parent, child in np.argwhere(result.dag):
        causes[result.names[child]][result.names[parent]] = not result.pdag[child, parent]
    # By name, the columns that are exact linear functions of their `sources`.
    copies = result.fitted_model.copies if result.fitted_model else {}
    for name, copy in copies.items():
        if len(copy.sources) == 1:
            causes[name] = causes[copy.sources[0]]
    return causes


def _labels(result: Record) -> list[str]:
    """The labels of the domains, and of the units (series): also those that were too short for the search."""
    with_rows = [] if result.rows is None else result.rows.unit_labels
    return list(dict.fromkeys([*result.domains, *filter(None, result.periods["unit"]), *with_rows]))


def whole_unit(result: Record, label: str) -> str:
    """`label`, or its whole unit if it is both the search's reference and that unit's first period."""
    if label != result.options.get("reference"):
        return label
    unit_of_first_period = result.periods.drop_duplicates("unit").set_index("domain")["unit"]
    return unit_of_first_period.get(label) or label


def marked_rows(rows: Rows, label: str) -> np.ndarray:
    """(rows,): whether each row belongs to the unit named `label` or, if there is none, to that domain."""
    if label in rows.unit_labels:
        return rows.units == rows.unit_labels.index(label)
    return rows.domains == rows.labels.index(label)


def usual_suspects(result: Record, most: int) -> list[Suspects]:
    """Suspects of up to `most` domains with a default reference, among the first ``2 most + 1`` ranked."""
    units = dict(zip(result.periods["domain"], result.periods["unit"], strict=True))
    reference = whole_unit(result, str(result.options.get("reference")))
    found: list[Suspects] = []
    for label in list(dict.fromkeys(_by_interest(result, units)))[: 2 * most + 1]:
        if len(found) < most and units.get(label) != reference:
            with suppress(InputError):  # it has no default reference, or was not saved
                found.append(suspects_in(result, label, None))
    return found


def _by_interest(result: Record, units: dict[str, str]) -> list[str]:
    """Labels of domains in the order in which to examine them, perhaps with repeats.

    With a reference: the `units` (by period) and then the domains, largest shift first. In one
    series: the later periods, clearest opening jump first. Otherwise largest shift first, but none if
    over two domains lack periods.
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
    """`usual_suspects` as JSON, to 3 digits, where both domains have at least `LEAST_HIDDEN_ROWS` rows."""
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
