"""Why an outcome differs between two domains, in the user's terms."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, refuse_unknown
from ..results.record import Record, omits_outliers
from ..results.wording import aligned, counted, interval, printable
from ..summaries.reporting import refuse_unfixed
from .asking import (
    fitted_model,
    graph_is_firm,
    place_of,
    refuse_constant,
    refuse_single_row,
    source_of,
    unit_of,
    usual_reference,
)
from .incidents.notes import notes_on_levels
from .incidents.outliers import means_in, with_outliers
from .structural import notes
from .structural.alternative_orders import changes_in_contributions
from .structural.model import StructuralModel
from .structural.shapley import TIME, Split, split

MISFIT = "error of the fitted model"
MOST_LINES = 15
MOST_NAMED = 3  # mechanisms in which a level is looked for, since each takes many regressions
#: Of the contributions' total size. Less is within the error of straight lines on simulated rows.
LEAST_SHARE = 0.03
#: A change under this share of the widest margin is the simulation's own noise.
NEGLIGIBLE = 0.25


class Attribution(pd.DataFrame):
    """A table that prints its `attrs` too. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        if "outcome" not in self.attrs or not {"variable", "contribution", "lower", "upper"} <= set(self):
            return super().__repr__()
        facts = self.attrs
        title = (
            f"Mean of {facts['outcome']} in {facts['domain']}, less that in {facts['reference']}: "
            f"{facts['observed']:+.3g}, in {facts['unit']}"
        )
        lines = [printable(title), *aligned(self._printed_rows())]
        if len(self.moved()) > 1:
            own = self.loc[self["variable"] == facts["outcome"], "contribution"].sum()
            lines.append(
                f"In Oaxaca's terms, {facts['explained'] - own:+.3g} is composition (the causes differ), and "
                f"{own:+.3g} is structure (the outcome differs at the same causes)."
            )
        lines += [f"Note: {printable(note)}" for note in facts["notes"]]
        return "\n".join(lines)

    def _printed_rows(self) -> list[list[str]]:
        moved = self.moved()
        has_ranges = "least" in self
        rows = [["mechanism", "contribution (95%)", "over open edges"]]
        for row in moved[:MOST_LINES].itertuples():
            span = f"{row.least:.3g} to {row.greatest:.3g}" if has_ranges and row.least < row.greatest else ""
            label = printable(self.label(row.variable))
            rows.append([label, interval(row.contribution, row.lower, row.upper), span])
        rest = moved[MOST_LINES:]
        if len(rest):
            rows.append([counted(len(rest), "smaller one"), f"{rest['contribution'].sum():+.3g}", ""])
        rows.append(["together", f"{self.attrs['explained']:+.3g}", ""])
        rows.append([MISFIT, f"{self.attrs['unexplained']:+.3g}", ""])
        return rows if has_ranges else [row[:2] for row in rows]

    def label(self, variable: str) -> str:
        return f"{variable}, at the same causes" if variable == self.attrs["outcome"] else variable

    def _repr_html_(self) -> None:
        """Return nothing, so that a notebook shows the text, with the notes."""

    def moved(self) -> pd.DataFrame:
        """The table without the rows whose interval is exactly (0, 0)."""
        return self[(self["lower"] != 0) | (self["upper"] != 0)]


def attribution_in(result: Record, outcome: str, domain: Any, reference: Any) -> Attribution:
    """Split the outcome's mean in `domain`, less that in `reference`, into Shapley values by variable.

    A variable's contribution is the part of that difference due to the change in its distribution given its
    causes. The table's `attrs` hold the observed difference, the sum of the contributions ("explained") and
    the remainder, in the outcome's units. A `reference` of None is the usual one. Nominal outcomes raise.
    """
    model = fitted_model(result, "attribute")
    refuse_unknown([outcome], result.names, "attribute")
    old, new = pair = _reference_or_usual_and_domain(result, domain, reference)  # positions among the domains
    # outcome = factor * source + offset, where source is the outcome itself unless that
    # copies another column.
    source, factor, offset = source_of(model, outcome)
    refuse_constant(source, model.places)
    refuse_unfixed(result, "attribute", [source])
    if model.columns[source].kind == "nominal":
        raise InputError(
            f"Column {outcome!r} has unordered categories, so it has no mean to compare between domains. "
            "Recode the column as yes/no for the category of interest, run discover again, and ask about "
            "that."
        )
    child = model.places[source]  # its position among the model's variables
    found = _shapley_split_with_outliers(result, model, child, pair)
    # By variable, (orders,), at the split's horizon. `found.steps` counts the time steps simulated after the
    # first. It is None for a series that never settles, which was split at the first step alone, hence the 0.
    changes = changes_in_contributions(model, child, new, old, found.steps or 0, graph_is_firm(result))

    # An outcome that copies another column takes over that column's split, in its own units.
    found = found._replace(contributions=factor * found.contributions, margins=abs(factor) * found.margins)
    changes = {place: factor * each for place, each in changes.items()}
    table = _contribution_table(result.names, model, found, changes)
    table["variable"] = table["variable"].replace({source: outcome, outcome: source})
    old_mean, new_mean = _observed_means(result, model, source, pair)
    observed = float(factor * (new_mean - old_mean))
    explained = float(table["contribution"].sum())
    labels = list(result.domains)
    table.attrs = {
        "outcome": outcome,
        "domain": labels[new],
        "reference": labels[old],
        "unit": unit_of(model.columns[outcome], log_odds=False),
        "reference_mean": float(factor * old_mean + offset),
        "observed": observed,
        "explained": explained,
        "unexplained": 0.0 if np.isclose(observed, explained, atol=0) else observed - explained,
        "notes": _notes(result, model, child, pair, table, found),
    }
    return table


def _reference_or_usual_and_domain(result: Record, domain: Any, reference: Any) -> tuple[int, int]:
    """The places of the reference and of the domain."""
    labels = list(result.domains)
    new = place_of(result, domain, "domain")
    if reference is None:
        reference = usual_reference(result, labels[new])
    old = place_of(result, reference, "reference")
    if new == old:
        raise InputError(f"attribute got {labels[new]!r} twice. Name a different domain as the reference.")
    refuse_single_row(result, labels[new])
    refuse_single_row(result, labels[old])
    return old, new


def _observed_means(result: Record, model: StructuralModel, name: str, pair: tuple[int, int]) -> np.ndarray:
    """A column's means (2,) in two domains, from the rows if at hand, as the model's means omit outliers."""
    saved_means = model.mechanisms[model.places[name]].observed[list(pair)]
    return saved_means if result.rows is None else means_in(result.rows, name, pair, saved_means)


def _shapley_split_with_outliers(
    result: Record, model: StructuralModel, outcome: int, pair: tuple[int, int]
) -> Split:
    """The fitted model's `split`, plus the part of any outliers that were set aside before the fit."""
    found = split(model, outcome, pair[1], pair[0])
    if not omits_outliers(result):
        return found
    if result.rows is None:
        raise InputError(
            "attribute needs the rows of the original data, because they hold outliers that the saved model "
            "leaves out. Load the result again, and pass that table as data= (--data)."
        )
    return with_outliers(found, result.rows, model, outcome, pair)


def _contribution_table(
    names: list[str], model: StructuralModel, found: Split, changes: dict[int, np.ndarray]
) -> Attribution:
    """The contributions of all columns and hidden factors, by falling size, with 95% intervals.

    `found` has the contributions and the half-widths ("margins") of their intervals, each (players,). A
    player is a variable's position in `model`, or `TIME` for all lags and cycles. Columns in `names` that are
    no players contribute 0. `TIME` gets a row only if its size exceeds both its margin and `LEAST_SHARE` of
    the summed absolute contributions.

    `changes` has, by player, what each plausible causal order adds to its contribution (orders,). A change
    counts as 0 unless it exceeds both `LEAST_SHARE` of that sum and `NEGLIGIBLE` times the widest margin. The
    columns "least" and "greatest" are dropped if they are equal in every row.
    """
    estimates = dict(zip(found.players, found.contributions, strict=True))
    margins = dict(zip(found.players, found.margins, strict=True))
    least_size = LEAST_SHARE * abs(found.contributions).sum()
    widest = found.margins.max(initial=0)
    no_variable = len(model.variables)  # a position that no player has, for columns outside the model
    players = [(name, model.places.get(name, no_variable)) for name in names]
    # The hidden common causes that the model has fitted.
    players += [(v.column.name, place) for place, v in enumerate(model.variables) if v.role == "factor"]
    if TIME in estimates and abs(estimates[TIME]) > max(margins[TIME], least_size):
        players.append((notes.TIME_ROW, TIME))

    rows = []
    for name, player in players:
        value = estimates.get(player, 0.0)
        by_order = changes.get(player, np.zeros(1))
        by_order = np.where(abs(by_order) > max(least_size, NEGLIGIBLE * widest), by_order, 0)
        rows.append((name, value, *_interval_and_range(value + by_order, margins.get(player, 0.0), widest)))
    table = pd.DataFrame(rows, columns=["variable", "contribution", "lower", "upper", "least", "greatest"])
    table = table.sort_values("contribution", key=abs, ascending=False, kind="stable", ignore_index=True)
    return Attribution(table if (table["least"] < table["greatest"]).any() else table.iloc[:, :4])


def _interval_and_range(by_order: np.ndarray, margin: float, widest: float) -> tuple[float, ...]:
    """(lower, upper, least, greatest): the range of a contribution (orders,), with and without its `margin`.

    One with a range but a `margin` of 0 arises only under other causal orders, so it borrows the `widest`.
    """
    least, greatest = by_order.min(), by_order.max()
    if not margin and least < greatest:
        margin = widest
    return least - margin, greatest + margin, least, greatest


def _notes(
    result: Record,
    model: StructuralModel,
    outcome: int,
    pair: tuple[int, int],
    table: Attribution,
    found: Split,
) -> list[str]:
    remarks = []
    if result.rows is not None:
        clear = table.loc[table["lower"] * table["upper"] > 0, "variable"][:MOST_NAMED]
        remarks += notes_on_levels(result.rows, model, [name for name in clear if name in model.places], pair)
    if "least" in table:
        remarks.append(notes.SPLIT_DEPENDS_ON_OPEN_EDGES)
    for domain in reversed(pair):
        remarks += notes.notes_on_domain(model, outcome, domain, list(result.domains)[domain])
    if found.steps is None:
        remarks.append(notes.SPLIT_OF_ONE_STEP)
    if notes.TIME_ROW in set(table["variable"]):
        remarks.append(notes.MEANING_OF_TIME_ROW)
    return remarks
