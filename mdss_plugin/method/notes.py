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
    if graph.evidence is None or not graph.dag.any():
        return []
    dataset, diagnosis = study.dataset, graph.evidence.diagnosis
    notes = []
    if not diagnosis.fits and diagnosis.dependent.any():
        notes.append(
            f"The model does not fit column {listed(dataset.names_of(diagnosis.dependent))}: the residuals "
            "still depend on other columns. Interactions, hidden causes or feedback can do that."
        )
    if diagnosis.point_mass.any():
        notes.append(
            f"Column {listed(dataset.names_of(diagnosis.point_mass))} has many rows at one value, as at "
            f"a bound, "
            "at zero or on a coarse scale. So its shape is not used to direct edges, and it can be listed as "
            "changing when only one of its causes has shifted."
        )
    computed = computed_edges(graph.dag, study) & graph.open
    if computed.any():
        notes.append(
            f"One column is nearly a function of the other in {_pairs(dataset, computed, '--')}, as if "
            f"computed "
            "from it. The data cannot tell which way, so the edges at both are left open."
        )
    if study.options.search == NO_SEARCH:  # the rest is among its objections
        return notes
    unaided = unaided_arrows(graph, study)
    overruled = unaided & graph.dag.T
    if overruled.any():
        notes.append(
            f"The knowledge rules out {overruled.sum()} of the {unaided.sum()} arrows that it "
            f"bears on and that the data alone would have settled: {_pairs(dataset, overruled, '->')}. "
            f"If the "
            "knowledge is right, the data mislead here, so treat the other arrows with caution."
        )
    return notes


def _pairs(dataset: Dataset, marked: np.ndarray, sign: str) -> str:
    names = [[dataset.column(variable).name for variable in pair] for pair in np.argwhere(marked)]
    return listed(sorted(f" {sign} ".join(pair) for pair in names))


def notes_on_modifiers(modifiers: Sequence[Modifier], study: Study) -> list[str]:
    """One note, on the strongest few."""
    if not modifiers:
        return []
    strongest = sorted(modifiers, key=lambda each: -each.strength)[:MOST_MODIFIERS]
    names = [[study.dataset.column(variable).name for variable in each[:3]] for each in strongest]
    findings = "; ".join(f"that of {cause!r} on {child!r} with {by!r}" for child, cause, by in names)
    child, cause, by = names[0]
    return [
        f"An effect differs by subgroup: {findings}. The edge's weight is the mean over all rows. For the "
        f"subgroups, use effect({cause!r}, {child!r}).by({by!r}) (--by)."
    ]
