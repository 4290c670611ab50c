"""The notes that come with the answers of `attribute` and `intervene`."""

import networkx as nx

from ...errors import listed
from .contrast import undetermined
from .model import StructuralModel

TIME_ROW = "(time itself)"
MOST_RANGES = 3  # that a note spells out

SPLIT_DEPENDS_ON_OPEN_EDGES = (
    "The split depends on open edges, whose direction the data do not settle. The contributions follow the "
    "likeliest directions, and each interval spans the others too. result.questions says which edges to "
    "settle first."
)
SPLIT_OF_ONE_STEP = (
    "The fitted series does not settle at a level, so only the difference within one time step is "
    "split, with "
    "the past as it was. To split the lasting difference, run discover on these domains with "
    "time_order=False."
)
MEANING_OF_TIME_ROW = (
    f"The row {TIME_ROW} is the part of the difference that comes from no column: from cycles, from "
    f"effects of "
    "the time that all units share, and from what lingers of earlier times."
)
ROWS_OF_ONE_STEP = (
    "The fitted series does not settle at a level, so these rows show one time step after a typical "
    "past, and "
    "not the lasting effect."
)
ROWS_WITHOUT_DOMAINS = (
    "The effects differ between domains, but no column of rows= says which domain each row is from, so the "
    "mean effects are used. Add such a column, or give domain=."
)
ROWS_KEEP_THEIR_PAST = (
    "Each row is changed within its own time step only. The change is not carried on to later rows."
)


def notes_on_domain(model: StructuralModel, outcome: int, domain: int, label: str) -> list[str]:
    """What one domain's rows cannot tell about the mechanisms that lead to the outcome."""
    behind = [each for each in model.behind([outcome], later=True) if not each.variable.in_context]
    names = {each.variable.column.name for each in behind}
    unmeasured = [each.variable.column.name for each in behind if not each.rows[domain]]
    unknown = [each.variable.column.name for each in undetermined(behind, names, domain)]
    notes = []
    if unmeasured:
        notes.append(
            f"Domain {label!r} has no row in which {listed(unmeasured)} and its causes were all measured, so "
            "the split rests on imputed values there."
        )
    if unknown:
        notes.append(
            f"Domain {label!r} has too few rows, or too little variation, to show how {listed(unknown)} "
            "depends on its causes. The intervals do not allow for that, and may be too narrow."
        )
    return notes


def notes_on_settings(model: StructuralModel, held: dict[int, float], domain: int | None) -> list[str]:
    """What the data cannot tell about setting the variables in `held` to those standardised values."""
    names = {place: name for name, place in model.places.items()}
    far = [names[place] for place, value in held.items() if model.variables[place].is_far(value)]
    affected = {child for place in held for child in nx.descendants(model.flow, place) if child in names}
    path = [model.mechanisms[child] for child in sorted(affected.difference(held))]
    moved = {names[place] for place in affected.union(held)}
    unknown = [names[each.child] for each in undetermined(path, moved, domain)]
    notes = []
    if far:
        notes.append(
            f"The value for {listed(far)} lies far outside the data. The rows extend the fitted lines and "
            "curves to where nothing was measured, and may be far off."
        )
    if unknown:
        notes.append(
            f"The data have too few rows, or too little variation, to show how {listed(unknown)} responds to "
            "what is set. Do not rely on its simulated values."
        )
    return notes


def note_on_ranges(ranges: dict[str, tuple[float, float] | None]) -> str:
    """`ranges` has the least and the greatest mean of each column in doubt, or None for a nominal one."""
    note = (
        f"The values of {listed(ranges)} depend on open edges, whose direction the data do not settle. The "
        "rows follow the likeliest directions."
    )
    spans = [
        f"the mean of {name!r} runs from {ends[0]:.3g} to {ends[1]:.3g}"
        for name, ends in ranges.items()
        if ends
    ]
    return f"{note} Over all directions {'; '.join(spans[:MOST_RANGES])}." if spans else note
