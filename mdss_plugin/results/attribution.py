"""Why an outcome differs between two domains, in the user's terms."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listed, refuse_unknown
from ..structural.attribution import TIME, Split, split
from ..structural.contrast import undetermined
from ..structural.model import StructuralModel
from ..structural.rival_orders import rival_contributions
from .asking import (
    NEGLIGIBLE,
    fitted_model,
    graph_is_firm,
    place_of,
    refuse_constant,
    refuse_single_row,
    unit_of,
)
from .on_summaries import refuse_unfixed
from .record import Record
from .wording import aligned, counted, interval, printable

TIME_ROW = "(time itself)"
MOST_LINES = 15
#: Of the contributions' total size. Less is within the error of straight lines on simulated rows.
LEAST_SHARE = 0.03


class Attribution(pd.DataFrame):
    """A table that prints its `attrs` too. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        if "outcome" not in self.attrs or not {"variable", "contribution", "lower", "upper"} <= set(self):
            return super().__repr__()
        facts, moved, ranged = self.attrs, self.moved(), "least" in self
        rows = [["mechanism", "contribution (95%)", *["over open edges"] * ranged]]
        for row in moved[:MOST_LINES].itertuples():
            span = [f"{row.least:.3g} to {row.greatest:.3g}" * (row.least < row.greatest)] if ranged else []
            rows.append([printable(row.variable), interval(row.contribution, row.lower, row.upper), *span])
        totals = {"together": facts["explained"], "unexplained": facts["unexplained"]}
        if len(rest := moved[MOST_LINES:]):
            totals = {counted(len(rest), "smaller one"): rest["contribution"].sum(), **totals}
        rows += [[name, f"{total:+.3g}", *[""] * ranged] for name, total in totals.items()]
        title = (
            f"Mean of {facts['outcome']} in {facts['domain']}, less that in {facts['reference']}: "
            f"{facts['observed']:+.3g}, in {facts['unit']}"
        )
        return "\n".join(
            [printable(title), *aligned(rows), *(f"Note: {printable(note)}" for note in facts["notes"])]
        )

    def _repr_html_(self) -> None:
        """So that a notebook shows the text, with the notes."""

    def moved(self) -> pd.DataFrame:
        """Without the mechanisms that are sure to contribute nothing."""
        return self[(self["lower"] != 0) | (self["upper"] != 0)]


def attribution_in(result: Record, outcome: str, domain: Any, reference: Any) -> Attribution:
    model, labels = fitted_model(result, "attribute"), list(result.domains)
    refuse_unknown([outcome], result.names, "attribute")
    new = place_of(result, domain, "domain")
    old = place_of(
        result, _usual_reference(result, labels[new]) if reference is None else reference, "reference"
    )
    if new == old:
        raise InputError(f"attribute needs two domains, but got {labels[new]!r} twice.")
    refuse_single_row(result, labels[new])
    refuse_single_row(result, labels[old])
    refuse_constant(outcome, model.places)
    refuse_unfixed(result, "attribute", [outcome])
    mechanism = model.mechanisms[model.places[outcome]]
    if mechanism.variable.column.kind == "nominal":
        raise InputError(
            f"Column {outcome!r} has levels without an order, so it has no mean. Merge its levels into two."
        )

    found = split(model, mechanism.child, new, old)
    rivals = rival_contributions(model, mechanism.child, new, old, found.steps or 0, graph_is_firm(result))
    table = _table(result.names, model, found, rivals)
    before, observed = (
        float(mechanism.observed[old]),
        float(mechanism.observed[new] - mechanism.observed[old]),
    )
    explained = float(table["contribution"].sum())
    table.attrs = {
        "outcome": outcome,
        "domain": labels[new],
        "reference": labels[old],
        "unit": unit_of(mechanism.variable.column, log_odds=False),
        "reference_mean": before,
        "observed": observed,
        "explained": explained,
        "unexplained": (observed - explained) * (not np.isclose(observed, explained, atol=0)),
        "notes": _notes(model, mechanism.child, {new: labels[new], old: labels[old]}, table, found),
    }
    return table


def _usual_reference(result: Record, domain: str) -> str:
    periods, others = result.periods, [label for label in result.domains if label != domain]
    earlier = periods.groupby("unit")["domain"].shift()[periods["domain"] == domain]
    for label in result.options.get("reference"), *earlier, *others * (len(others) == 1):
        if str(label) in others and label is not None:
            return str(label)
    raise InputError(
        f"Name the domain with which {domain!r} is compared, as reference= (--reference): "
        f"{listed(others) or 'there is none'}."
    )


def _table(
    names: list[str], model: StructuralModel, found: Split, rivals: dict[int, np.ndarray]
) -> Attribution:
    """Where open edges matter, the interval spans those of all their directions."""
    known = dict(zip(found.players, zip(found.contributions, found.margins, strict=True), strict=True))
    scale = abs(found.contributions).sum()
    # A mechanism that contributes only under other directions has no interval of its own.
    usual, rows = found.margins.max(initial=0), []
    for name, place in [
        *((name, model.places.get(name, len(model.variables))) for name in names),
        *((v.column.name, place) for place, v in enumerate(model.variables) if v.role == "factor"),
        (TIME_ROW, TIME),
    ]:
        value, margin = known.get(place, (0.0, 0.0))
        if place == TIME and abs(value) <= max(margin, LEAST_SHARE * scale):
            continue
        changes = rivals.get(place, np.zeros(1))
        changes = changes * (abs(changes) > max(LEAST_SHARE * scale, NEGLIGIBLE * usual))
        least, greatest = value + changes.min(), value + changes.max()
        margin = margin or usual * (least < greatest)
        rows.append((name, value, least - margin, greatest + margin, least, greatest))
    table = pd.DataFrame(rows, columns=["variable", "contribution", "lower", "upper", "least", "greatest"])
    table = table.sort_values("contribution", key=abs, ascending=False, kind="stable", ignore_index=True)
    return Attribution(table if (table["least"] < table["greatest"]).any() else table.iloc[:, :4])


def _notes(
    model: StructuralModel, outcome: int, pair: dict[int, str], table: Attribution, found: Split
) -> list[str]:
    notes, behind = [], [m for m in model.behind([outcome], later=True) if not m.variable.in_context]
    if "least" in table:
        notes.append(
            "The split depends on open edges. The contributions follow the best graph, and each interval "
            "spans all directions. result.questions says which edges to settle first."
        )
    if not found.players:
        notes.append("No mechanism that acts on the outcome differs between the two.")
    moved = {m.variable.column.name for m in behind}
    for place, label in pair.items():
        if unseen := [m.variable.column.name for m in behind if not m.rows[place]]:
            notes.append(
                f"Domain {label!r} has no row with {listed(unseen)} and its causes, so the split rests on "
                "filled cells."
            )
        if unknown := [m.variable.column.name for m in undetermined(behind, moved, place)]:
            notes.append(
                f"The rows of {label!r} do not determine the weights into {listed(unknown)}, and the "
                "intervals do not allow for that."
            )
    if found.steps is None:
        notes.append(
            "The fitted series does not settle, so only one step is split, with the past as it was. To "
            "split the lasting difference, run discover on these domains with time_order=False."
        )
    if TIME_ROW in set(table["variable"]):
        notes.append(
            f"{TIME_ROW} stands for cycles, effects of the time that all units share, and what lingers "
            "of the past."
        )
    return notes
