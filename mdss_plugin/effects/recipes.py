"""Which families to fit: those of the graph, and those that turning its open edges would give."""

from collections.abc import Iterator
from itertools import combinations, islice

import networkx as nx
import numpy as np

from .. import limits
from ..data.dataset import Dataset
from ..graphs import Parents, parents_of
from ..models.mechanism import STRAIGHT_FORMS, Mechanism
from .family import Recipe


class Recipes:
    def __init__(self, dataset: Dataset, dag: np.ndarray, mechanisms: list[Mechanism]) -> None:
        self._dataset, self._dag, self._mechanisms = dataset, dag, mechanisms
        self._forms = [
            dict(zip(parents_of(dag, child), mechanism.forms, strict=True))
            for child, mechanism in enumerate(mechanisms)
        ]

    def __call__(self, child: int, parents: Parents) -> Recipe:
        """An edge that is turned round brings along what the search found at its other end."""
        own = self._mechanisms[child]
        turned = [parent for parent in parents if not self._dag[parent, child]]
        forms = {p: self._forms[p][child] if p in turned else self._forms[child][p] for p in parents}
        for member in (*turned, child):
            forms |= self._mechanisms[member].context
        cut = self._dataset.knocked_out[child].copy()
        cut[_cut_domains(own) if parents else []] = True
        return Recipe(
            child,
            {variable: form not in STRAIGHT_FORMS for variable, form in forms.items()},
            self._dataset.knocked_out[child] if cut.all() else cut,
            _weights_vary(own) or any(self._mechanisms[other].changes_beyond_mean for other in turned),
        )


def _cut_domains(mechanism: Mechanism) -> list[int]:
    """Among weights that differ everywhere, one near 0 is no experiment, and belongs in their mean."""
    shifts = mechanism.change.shifts if "weights" in mechanism.change.kinds else ()
    is_experiment = mechanism.change.sparse or all(shift.kind != "replaced" for shift in shifts)
    return [shift.domain for shift in shifts if shift.kind == "cut" and is_experiment]


def _weights_vary(mechanism: Mechanism) -> bool:
    """Apart from the domains in which it is cut."""
    change = mechanism.change
    only_cut = change.sparse and {shift.kind for shift in change.shifts} & {"cut", "replaced"} == {"cut"}
    return mechanism.changes and "weights" in change.kinds and not only_cut


def other_parent_sets(dag: np.ndarray, undecided: np.ndarray, child: int) -> list[Parents]:
    """The admissible ones beside `dag`'s own. There are none past the limit."""
    if not (neighbours := tuple(np.flatnonzero(undecided[child] | undecided[:, child]).tolist())):
        return []
    own, open_parents = parents_of(dag, child), parents_of(undecided, child)
    kept = set(own).difference(open_parents)
    found = islice(_choices(dag, neighbours, open_parents), 2 * limits.PARENT_SETS)
    sets = dict.fromkeys(tuple(sorted((*kept, *some))) for some in found)
    return [parents for parents in sets if parents != own] if len(sets) < limits.PARENT_SETS else []


def _choices(dag: np.ndarray, neighbours: Parents, parents: Parents) -> Iterator[Parents]:
    """Open neighbours may become parents together unless that makes a collider which `dag` lacks."""
    for clique in nx.enumerate_all_cliques(nx.Graph(dag[np.ix_(neighbours, neighbours)])):
        yield tuple(neighbours[place] for place in clique)
    for size in range(len(parents) + 1):
        yield from combinations(parents, size)
