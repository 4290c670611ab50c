"""Multiple-Domain Score Search."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..graphs import causal_order, forward_pairs
from ..search.colliders import shield_colliders
from ..search.parents import BestParents
from ..search.protocols import Found, Orienter, Searcher, orienter_for
from ..search.repair import conform
from .directions import Oriented, Turned, agreeing_with, turn, weigh
from .marginals import arrow_probabilities
from .pruning import prune
from .study import Study


@dataclass(frozen=True)
class Finding:
    study: Study  # with its model as refined
    graph: Oriented
    trace: Mapping[str, Any]  # the searcher's own account of stage 1


def multiple_domain_score_search(
    study: Study, searcher: Searcher, earlier: np.ndarray | None = None
) -> Finding:
    """Algorithm 2: find the skeleton, orient it, prune it. Start again if the graph shows a better model."""
    found = search_augmented_graph(study, searcher, earlier)
    orienter = orienter_for(searcher)
    turned = turn(found.dag, study, orienter)
    model = study.model.refined(
        turned.dag, lambda dag, score: shield_colliders(dag, study.problem(score), orienter)
    )
    if model is not study.model:
        before, after = (each.score.sketch.total(found.dag) for each in (study.model, model))
        earlier = found.dag if abs(after - before) < 1e-3 else None
        return multiple_domain_score_search(replace(study, model=model), searcher, earlier)
    if (cues := turned.cues) and cues.score:  # the noise's shape shows an order that stage 1 could not see
        shaped = cues.shaped(turned.dag)
        near = shaped | (turned.dag | turned.dag.T)[shaped].any(axis=0)
        ordered = shield_colliders(turned.dag, study.problem(cues.score), orienter, near)
        # A parent blurs a pile or a comb in its child, so the shape may give the order but not the edges.
        joined = ordered | turned.dag | turned.dag.T
        earlier = joined & forward_pairs(ordered, causal_order(turned.dag)) & study.constraints.allowed
        mended = BestParents(study.problem()).subgraph(earlier)
        if not np.array_equal(mended | mended.T, turned.dag | turned.dag.T):
            turned = turn(mended, study, orienter)
    turned, probability = _pruned(turned, None, study, orienter), None
    if turned.weighing:
        edges, probability = turned.dag.sum(), arrow_probabilities(turned.weighing, study.options.seed)
        turned = _pruned(agreeing_with(probability, turned, study, orienter), probability, study, orienter)
        probability = probability if turned.dag.sum() == edges else None
    return Finding(study, weigh(turned, probability, study), found.trace)


def _pruned(turned: Turned, probability: np.ndarray | None, study: Study, orienter: Orienter) -> Turned:
    """Prune and orient in turn, until every edge pays. Near ties follow `probability`, if it is known."""
    while not np.array_equal(pruned := prune(turned.dag, study), turned.dag):
        turned = turn(pruned, study, orienter)
        if probability is not None:
            turned = agreeing_with(probability, turned, study, orienter)
    return turned


def search_augmented_graph(study: Study, searcher: Searcher, earlier: np.ndarray | None) -> Found:
    """Algorithm 1. The domain index is folded into the score, so no edge can point into it."""
    if study.dataset.size < 2:
        return Found(np.zeros_like(study.constraints.required))
    problem = replace(study.problem(), earlier=earlier)
    answer = searcher.search(problem)
    found = answer if isinstance(answer, Found) else Found(answer)
    return replace(found, dag=conform(np.asarray(found.dag, bool), problem))
