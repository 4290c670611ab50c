"""Multiple-Domain Score Search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from ..constants import LEAST_TRUST
from ..hidden.confounding import real_causes, with_pairs
from ..hidden.factor_search import with_factors
from ..progress import progress_bar
from ..scores import MODELS
from ..scores.criteria.likelihood import Likelihood
from ..search.protocols import Found, OrientationProblem, Orienter, Searcher, orienter_for
from ..search.repair import conform
from .basis import experimental_pairs
from .diagnosis import Diagnosis, diagnose, has_piles
from .directions import Oriented, equivalence_class, preference, settle, weigh
from .modifiers import Modifier, with_modifiers
from .pruning import prune
from .reordering import reordered_by_shape
from .study import Study

#: One wrong arrow makes the noise of its two ends dependent. With more that fail, orienting is skipped.
MOST_MENDED = 2


@dataclass(frozen=True)
class Finding:
    study: Study  # with its model as refined
    graph: Oriented
    trace: Mapping[str, Any]  # the searcher's own account of stage 1
    modifiers: Sequence[Modifier] = ()


def multiple_domain_score_search(study: Study, searcher: Searcher) -> Finding:
    """Algorithm 2: find the skeleton, orient it, prune it. Then say how sure each arrow is."""
    study, found = search_augmented_graph(with_factors(study) if study.options.hidden else study, searcher)
    orienter, criterion = orienter_for(searcher), study.criterion
    if not criterion.orients:
        return Finding(study, equivalence_class(prune(found.dag, study), study), found.trace)
    study, dag, diagnosis = oriented_and_checked(found.dag, study, orienter)
    evidence = weigh(dag, study, diagnosis)
    following = partial(criterion.following, preference(dag, evidence), study.model)
    dag = orient_and_prune(dag, following, study, orienter)
    graph = settle(dag, evidence, study, real_causes(dag, study))
    if study.options.hidden or not MODELS[study.options.model].may_curve:
        return Finding(study, graph, found.trace)
    graph, modifiers = with_modifiers(graph, study)
    return Finding(study, graph, found.trace, modifiers)


def oriented_and_checked(
    dag: np.ndarray, study: Study, orienter: Orienter
) -> tuple[Study, np.ndarray, Diagnosis]:
    """Steps 2 and 3, and the check of the model. A likelihood that will not be believed orients nothing."""
    may_skip = isinstance(study.criterion, Likelihood) and not study.options.hidden
    if not (may_skip and has_piles(study.dataset, dag)):  # no other order would mend those
        dag = reordered_by_shape(dag, study, orienter)
    diagnosis = diagnose(study.model, dag) if may_skip else None
    if diagnosis and diagnosis.trust <= LEAST_TRUST and not _may_mend(dag, study, diagnosis):
        return study, prune(dag, study), diagnosis
    study, oriented = with_pairs(
        orient_and_prune(dag, partial(study.criterion, study.model), study, orienter), study, orienter
    )
    if diagnosis is None or not np.array_equal(oriented, dag):
        diagnosis = diagnose(study.model, oriented)
    return study, oriented, diagnosis


def _may_mend(dag: np.ndarray, study: Study, diagnosis: Diagnosis) -> bool:
    """Whether a few wrong arrows could be all that is amiss, or experiments give the likelihood a hold."""
    if has_piles(study.dataset, dag):
        return False
    return bool(
        diagnosis.dependent.sum() <= MOST_MENDED or experimental_pairs(dag, study)[dag].sum() > dag.sum() / 2
    )


def search_augmented_graph(study: Study, searcher: Searcher) -> tuple[Study, Found]:
    """Algorithm 1. The domain index is folded into the score, so no edge can point into it.

    The search is repeated if its graph shows a better model.
    """
    found, earlier = Found(np.zeros_like(study.constraints.required)), None
    while study.dataset.size > 1:
        problem = replace(study.problem(), earlier=earlier)
        answer = searcher.search(problem)
        found = answer if isinstance(answer, Found) else Found(answer)
        found = replace(found, dag=conform(np.asarray(found.dag, bool), problem))
        if (model := study.model.refined(found.dag)) is study.model:
            break
        before, after = (each.score.sketch.total(found.dag) for each in (study.model, model))
        study, earlier = replace(study, model=model), found.dag if abs(after - before) < 1e-3 else None
    return study, found


def orient_and_prune(
    dag: np.ndarray, criterion: Callable[..., OrientationProblem | None], study: Study, orienter: Orienter
) -> np.ndarray:
    """Steps 2 and 3 in turn, until every edge pays."""
    for _ in progress_bar(study.options.progress, "Orienting", "rounds", count()):
        problem = criterion(dag, study.constraints)
        oriented = orienter.orient(problem, study.options) if problem and problem.free.any() else dag
        if np.array_equal(dag := prune(oriented, study), oriented):
            break
    return dag
