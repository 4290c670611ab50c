"""Multiple-Domain Score Search."""

import numpy as np

from .curves import pairs_that_may_curve
from .directions import Oriented, orient
from .pruning import prune
from .repair import conform
from .search import Problem, Searcher
from .study import Study


def multiple_domain_score_search(study: Study, searcher: Searcher) -> Oriented:
    """Algorithm 2: find the skeleton, orient it, prune it."""
    dag = search_augmented_graph(study, searcher)
    while True:
        oriented = orient(dag, study, searcher)
        dag = prune(oriented.dag, study)
        if np.array_equal(dag, oriented.dag):
            return oriented


def search_augmented_graph(study: Study, searcher: Searcher) -> np.ndarray:
    """Algorithm 1. The domain index is folded into the score, so no edge can point into it."""
    if study.dataset.size < 2:
        return np.zeros_like(study.constraints.required)
    dag, problem = _search(study, searcher)
    if (pairs := pairs_that_may_curve(dag, problem)) is None:
        return dag
    study.allow_curves(pairs)
    return _search(study, searcher)[0]


def _search(study: Study, searcher: Searcher) -> tuple[np.ndarray, Problem]:
    problem = Problem(study.augmented, study.constraints, study.options)
    return conform(np.asarray(searcher.search(problem), bool), problem), problem
