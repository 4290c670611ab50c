"""Multiple-Domain Score Search."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import plugins
from ..search.colliders import shield_colliders
from ..search.protocols import Found, Orienter, Searcher
from ..search.repair import conform
from .directions import Oriented, orient
from .mending import mend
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
    orienter = searcher if isinstance(searcher, Orienter) else plugins.load("searchers", "auto", "search")()
    oriented = orient(found.dag, study, orienter)
    model = study.model.refined(
        oriented.dag, lambda dag, score: shield_colliders(dag, study.problem(score), orienter)
    )
    if model is not study.model:
        return multiple_domain_score_search(replace(study, model=model), searcher)
    if oriented.cues and oriented.cues.score:
        mended = mend(oriented.dag, oriented.cues.score, study, orienter)
        if not np.array_equal(mended | mended.T, oriented.dag | oriented.dag.T):
            oriented = orient(mended, study, orienter)
    while not np.array_equal(pruned := prune(oriented.dag, study), oriented.dag):
        oriented = orient(pruned, study, orienter)
    return Finding(study, oriented, found.trace)


def search_augmented_graph(study: Study, searcher: Searcher) -> Found:
    """Algorithm 1. The domain index is folded into the score, so no edge can point into it."""
    if study.dataset.size < 2:
        return Found(np.zeros_like(study.constraints.required))
    problem = study.problem()
    answer = searcher.search(problem)
    found = answer if isinstance(answer, Found) else Found(answer)
    return replace(found, dag=conform(np.asarray(found.dag, bool), problem))
