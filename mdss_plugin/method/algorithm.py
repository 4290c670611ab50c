"""Multiple-Domain Score Search."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..search.colliders import shield_colliders
from ..search.protocols import Found, Searcher, orienter_for
from ..search.repair import conform
from .directions import Oriented, turn, weigh
from .pruning import prune
from .study import Study


@dataclass(frozen=True)
class Finding:
    study: Study  # with its model as refined
    graph: Oriented
    trace: Mapping[str, Any]  # the searcher's own account of stage 1


def multiple_domain_score_search(study: Study, searcher: Searcher) -> Finding:
    """Algorithm 2: find the skeleton, orient it, prune it. Start again if the graph shows a better model."""
    found = search_augmented_graph(study, searcher)
    orienter = orienter_for(searcher)
    turned = turn(found.dag, study, orienter)
    model = study.model.refined(
        turned.dag, lambda dag, score: shield_colliders(dag, study.problem(score), orienter)
    )
    if model is not study.model:
        return multiple_domain_score_search(replace(study, model=model), searcher)
    if turned.cues and turned.cues.score:  # the noise's shape has shown an order that stage 1 could not see
        mended = shield_colliders(turned.dag, study.problem(turned.cues.score), orienter)
        if not np.array_equal(mended | mended.T, turned.dag | turned.dag.T):
            turned = turn(mended, study, orienter)
    while True:
        if np.array_equal(pruned := prune(turned.dag, study), turned.dag):
            oriented = weigh(turned, study, orienter)
            if np.array_equal(pruned := prune(oriented.dag, study), oriented.dag):
                return Finding(study, oriented, found.trace)
        turned = turn(pruned, study, orienter)


def search_augmented_graph(study: Study, searcher: Searcher) -> Found:
    """Algorithm 1. The domain index is folded into the score, so no edge can point into it."""
    if study.dataset.size < 2:
        return Found(np.zeros_like(study.constraints.required))
    problem = study.problem()
    answer = searcher.search(problem)
    found = answer if isinstance(answer, Found) else Found(answer)
    return replace(found, dag=conform(np.asarray(found.dag, bool), problem))
