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


def search_augmented_graph(study: Study, searcher: Searcher) -> tuple[Study, Found]:
    """Search for the best DAG over the variables and the domain index (Algorithm 1 of the MDSS paper).

    The index is no node: each variable's score allows for differences between domains, so no edge can point
    into it. The searcher's graph is made to obey the user's constraints. If the model is refined in the light
    of that graph, the search is repeated, until the model stays the same. The searcher is offered the earlier
    graph if its quick approximate score (`sketch`) moved by less than `SAME_SCORE`.

    Returns the study with the final model, and the search's answer, whose `dag` (variables, variables) has
    ``[i, j]`` for ``i -> j``. With fewer than two variables that graph is empty.
    """
    if study.dataset.size < 2:
        return study, Found(np.zeros_like(study.constraints.required))
    earlier = None
    while True:
        problem = replace(study.problem(), earlier=earlier)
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
    """Orient the edges of `dag` and prune them, in turn, until none is dropped (MDSS Algorithm 2, steps 2-3).

    `dag` and the result are (variables, variables), with ``[i, j]`` for ``i -> j``. `orientation` builds the
    problem of choosing directions, which `orienter` solves. That step is skipped if there is no such problem,
    or if no edge is `free` to be reversed.
    """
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
    """Drop the edges of `dag` that lower the score or are too weak (MDSS Algorithm 2, step 3).

    `dag` and the result are (variables, variables), with ``[i, j]`` for ``i -> j``. First `BestParents` does
    a quick backward elimination by the score, which spares the required edges. Then each variable is refitted
    on its parents. One that is not required is weak if it lowers the penalised log likelihood (a negative
    gain), or if its absolute partial correlation (its strength) is under `min_strength`. Each variable loses
    its weak parent of least strength and is refitted, until no parent is weak.
    """
    pruned = BestParents(study.problem()).subgraph(dag)
    while True:
        families = families_of(pruned)
        edges_before = pruned.sum()
        for (child, parents), fit in zip(families, fit_families(study.model, families), strict=True):
            weak = (fit.gains < 0) | (fit.strengths < study.options.min_strength)  # (parents,)
            weak &= ~study.constraints.required[list(parents), child]
            if weak.any():
                weakest = np.where(weak, fit.strengths, np.inf).argmin()
                pruned[parents[weakest], child] = False
        if pruned.sum() == edges_before:
            return pruned
