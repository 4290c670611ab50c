"""The notes that come with the answers of `attribute` and `intervene`."""

import networkx as nx

from ...errors import listed
from .contrast import undetermined
from .model import StructuralModel

TIME_ROW = "(time itself)"
MOST_RANGES = 3  # that a note spells out

SPLIT_DEPENDS_ON_OPEN_EDGES = (
    "The contributions depend on open edges: pairs of columns for which the data do not show which is the "
    "cause. The estimates use the likeliest directions, and the intervals also cover the other directions. "
    "result.questions lists these pairs, with the most useful to resolve first."
)
SPLIT_OF_ONE_STEP = (
    "The fitted series does not settle at a long-run mean, so the contributions cover one time step only, "
    "and leave out what builds up over time. To explain the whole difference, run discover on these domains "
    "with time_order=False, which treats the rows as independent."
)
MEANING_OF_TIME_ROW = (
    f"The row {TIME_ROW} is the part of the difference that no column accounts for. It comes from "
    "seasonal cycles, from events that hit all units at once, and from the after-effects of earlier times."
)
ROWS_OF_ONE_STEP = (
    "The fitted series does not settle at a long-run mean, so the simulated rows show only the immediate "
    "effect of the intervention, within one time step. Do not read them as its lasting effect."
)
ROWS_WITHOUT_DOMAINS = (
    "The effects differ between domains, but the table given as rows= does not say which domain each row is "
    "from, so the average effects are used. Add a column of domain labels, or name one domain as domain=."
)
ROWS_KEEP_THEIR_PAST = (
    "Each row shows only the intervention's immediate effect. Effects on later time steps are left out."
)


def notes_on_domain(model: StructuralModel, outcome: int, domain: int, label: str) -> list[str]:
    """Note which of the outcome and its ancestors are unmeasured, or unidentified, in `domain`."""
    behind = [each for each in model.behind([outcome], later=True) if not each.variable.in_context]
    names = {each.variable.column.name for each in behind}
    unmeasured = [each.variable.column.name for each in behind if not each.rows[domain]]
    unknown = [each.variable.column.name for each in undetermined(behind, names, domain)]
    notes = []
    if unmeasured:
        notes.append(
            f"Domain {label!r} has no row in which {listed(unmeasured)} and its causes were all measured, so "
            "the contributions rest on imputed values for that domain. Treat them with caution."
        )
    if unknown:
        notes.append(
            f"Domain {label!r} has too few rows, or too little variation, to show how {listed(unknown)} "
            "depends on its causes. The intervals omit this uncertainty, and may be too narrow."
        )
    return notes


def notes_on_settings(model: StructuralModel, held: dict[int, float], domain: int | None) -> list[str]:
    """Notes on standardised values `held` far outside the data, and on unidentified weights downstream."""
    names = {place: name for name, place in model.places.items()}
    far = [names[place] for place, value in held.items() if model.variables[place].is_far(value)]
    affected = {child for place in held for child in nx.descendants(model.flow, place) if child in names}
    path = [model.mechanisms[child] for child in sorted(affected.difference(held))]
    moved = {names[place] for place in affected.union(held)}
    unknown = [names[each.child] for each in undetermined(path, moved, domain)]
    notes = []
    if far:
        notes.append(
            f"The value set for {listed(far)} lies far outside the data, so the simulated rows are an "
            "extrapolation and may be far off. Choose a value nearer to the observed range."
        )
    if unknown:
        notes.append(
            f"The data have too few rows, or too little variation, to show how {listed(unknown)} responds to "
            "the intervention. Do not rely on the simulated values of the columns named here."
        )
    return notes


def note_on_ranges(ranges: dict[str, tuple[float, float] | None]) -> str:
    """Word the `ranges`: each column's least and greatest mean over edge directions, or None if nominal."""
    note = (
        f"The simulated values of {listed(ranges)} depend on open edges: pairs of columns for which the data "
        "do not show which is the cause. The simulation uses the likeliest directions."
    )
    spans = [
        f"the mean of {name!r} runs from {ends[0]:.3g} to {ends[1]:.3g}"
        for name, ends in ranges.items()
        if ends
    ]
    return f"{note} Over the directions tried, {'; '.join(spans[:MOST_RANGES])}." if spans else note
