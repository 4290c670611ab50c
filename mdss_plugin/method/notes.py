"""What a user should know about how far the arrows can be trusted."""

from collections.abc import Sequence

import numpy as np

from ..data.dataset import Dataset
from ..errors import listed
from ..options import NO_SEARCH
from .directions import Oriented, computed_edges, unaided_arrows
from .modifiers import Modifier
from .study import Study

MOST_MODIFIERS = 3


def notes_on_arrows(graph: Oriented, study: Study) -> list[str]:
    """Notes on misfit, point masses, nearly deterministic edges, and arrows that the user overruled."""
    if graph.evidence is None or not graph.dag.any():
        return []
    dataset, diagnosis = study.dataset, graph.evidence.diagnosis
    notes = []
    if not diagnosis.fits and diagnosis.dependent.any():
        notes.append(
            f"The model does not fit column {listed(dataset.names_of(diagnosis.dependent))}: the residuals "
            "still depend on other columns. Interactions, hidden causes or feedback can do that. Check the "
            "arrows at these columns against what you know before relying on them."
        )
    if diagnosis.point_mass.any():
        notes.append(
            f"Column {listed(dataset.names_of(diagnosis.point_mass))} has many rows at one value, such as "
            "zero or a bound. So the shape of its distribution is not used to direct edges. If it is listed "
            "as changing between domains, check whether only one of its causes has shifted."
        )
    computed = computed_edges(graph.dag, study) & graph.open
    if computed.any():
        notes.append(
            f"One column is nearly a function of the other in {_pairs(dataset, computed, '--')}, as if "
            "computed from it. The data cannot tell which is the cause, so no edge at either column is given "
            "a direction. If one was computed from the other, drop it and run again."
        )
    if study.options.search == NO_SEARCH:  # the rest is among its objections
        return notes
    unaided = unaided_arrows(graph, study)
    overruled = unaided & graph.dag.T
    if overruled.any():
        notes.append(
            f"The data alone point to {_pairs(dataset, overruled, '->')}, but the constraints that you gave "
            f"force the opposite direction ({overruled.sum()} of the {unaided.sum()} constrained arrows on "
            "which the data are clear). The graph follows your constraints, so check them. If they are "
            "right, the data mislead here, and the graph's other arrows deserve caution too."
        )
    return notes


def _pairs(dataset: Dataset, marked: np.ndarray, sign: str) -> str:
    names = [[dataset.column(variable).name for variable in pair] for pair in np.argwhere(marked)]
    return listed(sorted(f" {sign} ".join(pair) for pair in names))


def notes_on_modifiers(modifiers: Sequence[Modifier], study: Study) -> list[str]:
    """One note that names the `MOST_MODIFIERS` strongest interactions, or no note if there are none."""
    if not modifiers:
        return []
    strongest = sorted(modifiers, key=lambda each: -each.strength)[:MOST_MODIFIERS]
    names = [[study.dataset.column(variable).name for variable in each[:3]] for each in strongest]
    findings = "; ".join(
        f"the effect of {cause!r} on {child!r} depends on {by!r}" for child, cause, by in names
    )
    child, cause, by = names[0]
    return [
        f"An effect differs by subgroup: {findings}. The graph shows only the average over all rows. To see "
        f"each subgroup's effect, call effect({cause!r}, {child!r}).by({by!r}) (on the command line, --by)."
    ]
