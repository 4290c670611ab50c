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
    "The fitted time-series model does not settle at a long-run mean, as with a random walk. So each "
    "column's contribution to the difference between the domains covers one time step only, and leaves out "
    "what builds up over time. To explain the whole difference, run discover on these domains with "
    "time_order=False, which treats the rows as independent."
)
MEANING_OF_TIME_ROW = (
    f"In the table of contributions, the row {TIME_ROW} is the part of the outcome's difference between the "
    "domains that no column accounts for. It comes from seasonal cycles, from events that hit all units "
    "(subjects or sites) at once, and from the after-effects of earlier times. Do not read it as the effect "
    "of any column."
)
ROWS_OF_ONE_STEP = (
    "The fitted time-series model does not settle at a long-run mean, as with a random walk. So the "
    "simulated rows show only the immediate effect of the intervention, within one time step. Do not read "
    "them as its lasting effect."
)
ROWS_WITHOUT_DOMAINS = (
    "The effects of some columns on others differ between domains, but the table given as rows= does not "
    "say which domain each row is from. So the simulation uses the effects averaged over domains, and may "
    "be off for any one domain. Add a column of domain labels to that table, or name one domain as domain=."
)
ROWS_KEEP_THEIR_PAST = (
    "Each simulated row shows only the intervention's immediate effect, with the values at earlier times "
    "left as they were. Effects that carry over to later time steps are left out, so the lasting effect may "
    "be larger or smaller."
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
            f"Domain {label!r} has no row in which column {listed(unmeasured)} and its causes were all "
            "measured. So the columns' estimated contributions to the difference between domains rest on "
            "imputed (filled-in) values for that domain. Treat them as rough, or add rows in which these "
            "columns are measured."
        )
    if unknown:
        notes.append(
            f"Domain {label!r} has too few rows, or too little variation, to show how column "
            f"{listed(unknown)} depends on its causes. The 95% intervals of the columns' contributions omit "
            "this uncertainty, and may be too narrow. Treat them as rough, or add rows from that domain."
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
            f"The value that the intervention sets for {listed(far)} lies far outside the data, so the "
            "simulated rows are an extrapolation and may be far off. Choose a value nearer to the observed "
            "range."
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
        "do not show which is the cause. The simulation uses the likeliest directions, so these values may "
        "be wrong if a pair runs the other way."
    )
    spans = [
        f"the mean of {name!r} runs from {ends[0]:.3g} to {ends[1]:.3g}"
        for name, ends in ranges.items()
        if ends
    ]
    return f"{note} Over the directions tried, {'; '.join(spans[:MOST_RANGES])}." if spans else note
