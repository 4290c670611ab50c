"""Multiple-Domain Score Search."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..models.base import Model
from ..search.colliders import shield_colliders
from ..search.protocols import Found, Searcher
from ..search.repair import conform
from .directions import Oriented, orient
from .pruning import prune
from .study import Study


@dataclass(frozen=True)
class Finding:
    model: Model  # as refined in stage 1
    graph: Oriented
    trace: Mapping[str, Any]  # the searcher's own account of stage 1


def multiple_domain_score_search(study: Study, searcher: Searcher) -> Finding:
    """Algorithm 2: find the skeleton, orient it, prune it."""
    study, found = search_augmented_graph(study, searcher)
    dag = found.dag
    while True:
        oriented = orient(dag, study, searcher)
        dag = prune(oriented.dag, study)
        if np.array_equal(dag, oriented.dag):
            return Finding(study.model, oriented, found.trace)


def search_augmented_graph(study: Study, searcher: Searcher) -> tuple[Study, Found]:
    """Algorithm 1. The domain index is folded into the score, so no edge can point into it."""
    if study.dataset.size < 2:
        return study, Found(np.zeros_like(study.constraints.required))
    found = _search(study, searcher)
    model = study.model.refined(found.dag, lambda dag, score: shield_colliders(dag, study.problem(score)))
    if model is study.model:
        return study, found
    refined = replace(study, model=model)
    return refined, _search(refined, searcher)


def _search(study: Study, searcher: Searcher) -> Found:
    problem = study.problem()
    answer = searcher.search(problem)
    found = answer if isinstance(answer, Found) else Found(answer)
    return replace(found, dag=conform(np.asarray(found.dag, bool), problem))
