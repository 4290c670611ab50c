"""Why an outcome differs between two domains, in the user's terms."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.notes import SET_ASIDE
from ..errors import InputError, listed, refuse_unknown
from ..results.record import Record
from ..results.wording import aligned, counted, interval, printable
from ..summaries.reporting import refuse_unfixed
from .asking import (
    NEGLIGIBLE,
    fitted_model,
    graph_is_firm,
    place_of,
    refuse_constant,
    refuse_single_row,
    source_of,
    unit_of,
    usual_reference,
)
from .incidents.levels import notes_on_levels
from .incidents.outliers import means_in, with_outliers
from .structural.alternative_orders import rival_contributions
from .structural.attribution import TIME, Split, split
from .structural.contrast import undetermined
from .structural.model import StructuralModel

TIME_ROW = "(time itself)"
MISFIT = "error of the fitted model"
MOST_LINES = 15
MOST_NAMED = 3  # mechanisms in which a level is looked for
#: Of the contributions' total size. Less is within the error of straight lines on simulated rows.
LEAST_SHARE = 0.03


class Attribution(pd.DataFrame):
    """A table that prints its `attrs` too. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        if "outcome" not in self.attrs or not {"variable", "contribution", "lower", "upper"} <= set(self):
            return super().__repr__()
        facts, moved, ranged = self.attrs, self.moved(), "least" in self
        rows = [["mechanism", "contribution (95%)", "over open edges"]]
        for row in moved[:MOST_LINES].itertuples():
            span = f"{row.least:.3g} to {row.greatest:.3g}" if ranged and row.least < row.greatest else ""
            rows.append(
                [printable(self.label(row.variable)), interval(row.contribution, row.lower, row.upper), span]
            )
        rest = moved[MOST_LINES:]
        totals = {counted(len(rest), "smaller one"): rest["contribution"].sum()} if len(rest) else {}
        totals |= {"together": facts["explained"], MISFIT: facts["unexplained"]}
        rows += [[name, f"{total:+.3g}", ""] for name, total in totals.items()]
        title = (
            f"Mean of {facts['outcome']} in {facts['domain']}, less that in {facts['reference']}: "
            f"{facts['observed']:+.3g}, in {facts['unit']}"
        )
        lines = aligned([row if ranged else row[:2] for row in rows])
        own = self.loc[self["variable"] == facts["outcome"], "contribution"].sum()
        if len(moved) > 1:
            lines.append(
                f"In Oaxaca's terms, {facts['explained'] - own:+.3g} is composition (the causes differ), and "
                f"{own:+.3g} is structure (the outcome differs at the same causes)."
            )
        return "\n".join([printable(title), *lines, *(f"Note: {printable(note)}" for note in facts["notes"])])

    def label(self, variable: str) -> str:
        return f"{variable}, at the same causes" if variable == self.attrs["outcome"] else variable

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
        result, usual_reference(result, labels[new]) if reference is None else reference, "reference"
    )
    if new == old:
        raise InputError(f"attribute needs two domains, but got {labels[new]!r} twice.")
    refuse_single_row(result, labels[new])
    refuse_single_row(result, labels[old])
    source, factor, offset = source_of(model, outcome)
    refuse_constant(source, model.places)
    refuse_unfixed(result, "attribute", [source])
    mechanism = model.mechanisms[model.places[source]]
    if mechanism.variable.column.kind == "nominal":
        raise InputError(
            f"Column {outcome!r} has levels without an order, so it has no mean. Merge its levels into two."
        )
    found = split(model, mechanism.child, new, old)
    means, notes = mechanism.observed[[old, new]], []
    if result.rows is not None:
        means = means_in(result.rows, source, (old, new), means)
    if any(note.startswith(SET_ASIDE) for note in result.notes):
        if result.rows is None:
            raise InputError(
                "attribute needs the rows here, since the saved model leaves out their outliers. Load "
                "the result "
                "with data= (--data)."
            )
        found = with_outliers(found, result.rows, model, mechanism.child, (old, new))
    rivals = rival_contributions(model, mechanism.child, new, old, found.steps or 0, graph_is_firm(result))
    found = found._replace(contributions=factor * found.contributions, margins=abs(factor) * found.margins)
    table = _table(result.names, model, found, {place: factor * each for place, each in rivals.items()})
    table["variable"] = table["variable"].replace({source: outcome, outcome: source})
    if result.rows is not None:
        clear = table.loc[table["lower"] * table["upper"] > 0, "variable"][:MOST_NAMED]
        notes = notes_on_levels(
            result.rows, model, [name for name in clear if name in model.places], (old, new)
        )
    observed, explained = float(factor * (means[1] - means[0])), float(table["contribution"].sum())
    table.attrs = {
        "outcome": outcome,
        "domain": labels[new],
        "reference": labels[old],
        "unit": unit_of(model.columns[outcome], log_odds=False),
        "reference_mean": float(factor * means[0] + offset),
        "observed": observed,
        "explained": explained,
        "unexplained": 0.0 if np.isclose(observed, explained, atol=0) else observed - explained,
        "notes": notes + _notes(model, mechanism.child, {new: labels[new], old: labels[old]}, table, found),
    }
    return table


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
