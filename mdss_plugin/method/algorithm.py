"""Multiple-Domain Score Search: the paper's Algorithm 1, and steps 2 and 3 of its Algorithm 2."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from ..data.knowledge import Constraints
from ..graphs import families_of
from ..progress import progress_bar
from ..scores.fits import fit_families
from ..search.parents import BestParents
from ..search.protocols import Found, OrientationProblem, Orienter, Searcher
from ..search.repair import conform
from .study import Study

#: Two models whose quick scores of a graph differ by fewer nats are taken to have the same quick score.
SAME_SCORE = 1e-3

#: Gives a DAG's edges that may turn, and the score that decides. None leaves them all as they are.
Orientation = Callable[[np.ndarray, Constraints], OrientationProblem | None]


def search_augmented_graph(study: Study, searcher: Searcher, thorough: bool = True) -> tuple[Study, Found]:
    """Algorithm 1: the best DAG over the variables and the domain index.

    The index is folded into each local score, so no edge can point into it. Where the graph suggests a
    refined model, the search is repeated under that, and the study comes back with it.
    """
    if study.dataset.size < 2:
        return study, Found(np.zeros_like(study.constraints.required))
    earlier = None
    while True:
        problem = replace(study.problem(), earlier=earlier, thorough=thorough)
        answer = searcher.search(problem)
        found = answer if isinstance(answer, Found) else Found(answer)
        dag = conform(np.asarray(found.dag, bool), problem)
        refined = study.model.refined(dag)
        if refined is study.model:
            return study, replace(found, dag=dag)
        difference = refined.score.sketch.total(dag) - study.model.score.sketch.total(dag)
        earlier = dag if abs(difference) < SAME_SCORE else None
        study = replace(study, model=refined)


def orient_and_prune(
    dag: np.ndarray, orientation: Orientation, study: Study, orienter: Orienter
) -> np.ndarray:
    """Steps 2 and 3 of Algorithm 2 in turn: orient the skeleton and prune it, until no edge is dropped."""
    for _ in progress_bar(study.options.progress, "Orienting", "rounds", count()):
        problem = orientation(dag, study.constraints)
        if problem and problem.free.any():
            dag = orienter.orient(problem, study.options)
        pruned = prune(dag, study)
        if np.array_equal(pruned, dag):
            break
        dag = pruned
    return dag


def prune(dag: np.ndarray, study: Study) -> np.ndarray:
    """Step 3: drop the edges that lower the score and then, weakest first, those under `min_strength`.

    The second pass fits each mechanism on its complete rows. The first spares it most of those fits.
    Required edges stay.
    """
    pruned = BestParents(study.problem()).subgraph(dag)
    while True:
        families = families_of(pruned)
        edges_before = pruned.sum()
        for (child, parents), fit in zip(families, fit_families(study.model, families), strict=True):
            weak = (fit.gains < 0) | (fit.strengths < study.options.min_strength)
            weak &= ~study.constraints.required[list(parents), child]
            if weak.any():
                weakest = np.where(weak, fit.strengths, np.inf).argmin()
                pruned[parents[weakest], child] = False
        if pruned.sum() == edges_before:
            return pruned
