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
            f"The model does not fit column {listed(dataset.names_of(diagnosis.dependent))}: after "
            "regression on the causes shown in the graph, the residuals still depend on other columns. "
            "Interactions, hidden causes (ones that are not in the table) or feedback loops can produce "
            "this. Arrows into or out of each column named here may be wrong, so check them against your "
            "subject knowledge before relying on them."
        )
    if diagnosis.point_mass.any():
        notes.append(
            f"Column {listed(dataset.names_of(diagnosis.point_mass))} has many rows at one value, such as "
            "zero or a detection limit. That could mislead the test that tells cause from effect by the "
            "shape of a distribution, so the test is not used for this column, and more of its edges may "
            "stay undirected. If the column is listed as changing between domains, that may be a false "
            "alarm: the share of rows at that value can differ merely because its causes take other values "
            "in those domains."
        )
    computed = computed_edges(graph.dag, study) & graph.open
    if computed.any():
        pairs = _listed_pairs(dataset, computed, "--")
        notes.append(
            f"In the pair {pairs}, one column is nearly a function of the other, "
            "as if computed from it. The data cannot tell which of the two is the cause, so the edges of "
            "the graph at both columns are left without a direction. If one column was computed from the "
            "other, drop the computed column and run again."
        )
    if study.options.search == NO_SEARCH:  # the rest is among its objections
        return notes
    unaided = unaided_arrows(graph, study)
    overruled = unaided & graph.dag.T
    if overruled.any():
        notes.append(
            f"The data alone point to {_listed_pairs(dataset, overruled, '->')} (cause -> effect), but the "
            "constraints that you gave (tiers, or required or forbidden edges) force the opposite direction "
            f"({overruled.sum()} of the {unaided.sum()} constrained arrows for which the data clearly favour "
            "one direction). The graph follows your constraints, so check them. If the constraints are "
            "right, the method has misjudged a direction in these data, and other arrows that it directed "
            "may be wrong too."
        )
    return notes


def _listed_pairs(dataset: Dataset, marked: np.ndarray, sign: str) -> str:
    """List in alphabetical order, as "name of i `sign` name of j", each [i, j] that is `marked`."""
    names = [[dataset.column(variable).name for variable in pair] for pair in np.argwhere(marked)]
    return listed(sorted(f" {sign} ".join(pair) for pair in names))


def notes_on_modifiers(modifiers: Sequence[Modifier], study: Study) -> list[str]:
    """One note that names the `MOST_MODIFIERS` strongest interactions, or no note if there are none."""
    if not modifiers:
        return []
    strongest = sorted(modifiers, key=lambda each: -each.strength)[:MOST_MODIFIERS]
    names = [[study.dataset.column(variable).name for variable in each.variables] for each in strongest]
    findings = "; ".join(
        f"the effect of {cause!r} on {child!r} depends on {by!r}" for child, cause, by in names
    )
    child, cause, by = names[0]
    return [
        f"An effect differs by subgroup: {findings}. The graph shows only each effect's average over all "
        "rows, which may not hold in any one subgroup. To estimate the effect in each subgroup, call "
        f"result.effect({cause!r}, {child!r}).by({by!r}) (on the command line, --by)."
    ]
