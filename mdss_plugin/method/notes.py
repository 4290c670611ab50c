"""What a user should know about how far the arrows can be trusted."""

from collections.abc import Sequence

import numpy as np

from ..errors import listed
from ..options import NO_SEARCH
from .directions import Oriented, computed_pairs, unaided_arrows
from .modifiers import Modifier
from .study import Study

MOST_MODIFIERS = 3


def notes_on_arrows(graph: Oriented, study: Study) -> list[str]:
    if graph.evidence is None or not graph.dag.any():
        return []
    dataset, diagnosis, notes = study.dataset, graph.evidence.diagnosis, []

    def pairs(marked: np.ndarray, sign: str) -> str:
        names = [[dataset.column(variable).name for variable in pair] for pair in np.argwhere(marked)]
        return listed(sorted(f" {sign} ".join(pair) for pair in names))

    if not diagnosis.fits and diagnosis.dependent.any():
        notes.append(
            f"The model does not fit column {listed(dataset.names_of(diagnosis.dependent))}: the residuals "
            "still depend on other columns. Interactions, hidden causes or feedback can do that."
        )
    if (piled := diagnosis.tied & dataset.continuous).any():
        notes.append(
            f"Column {listed(dataset.names_of(piled))} piles up at one value, as at a bound, at "
            "zero or on a coarse scale. That is no cue to a direction, and a shift in one of its causes can "
            "pass for a change in it."
        )
    if (computed := computed_pairs(graph.dag, study) & graph.open).any():
        notes.append(
            f"One column is nearly a function of the other in {pairs(computed, '--')}, as if computed from "
            "it. The data cannot tell which way, so the edges at both are open."
        )
    unaided = unaided_arrows(graph, study)
    if (
        overruled := graph.dag & unaided.T
    ).any() and study.options.search != NO_SEARCH:  # there they are objections
        notes.append(
            f"The knowledge rules out {overruled.sum()} of the {unaided.sum()} arrows that it "
            f"bears on and that the data alone would have settled: {pairs(overruled.T, '->')}. If the "
            "knowledge is right, trust the other arrows that much less."
        )
    return notes


def notes_on_modifiers(modifiers: Sequence[Modifier], study: Study) -> list[str]:
    """One note, on the strongest few."""
    if not modifiers:
        return []
    strongest = sorted(modifiers, key=lambda each: -each.strength)[:MOST_MODIFIERS]
    names = [[study.dataset.column(variable).name for variable in each[:3]] for each in strongest]
    findings = "; ".join(f"that of {cause!r} on {child!r} with {by!r}" for child, cause, by in names)
    child, cause, by = names[0]
    return [
        f"An effect differs by subgroup: {findings}. A weight is the mean over the rows. For the "
        f"subgroups, use "
        f"effect({cause!r}, {child!r}).by({by!r}) (--by)."
    ]
