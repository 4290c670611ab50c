"""One whole run: Algorithms 1 and 2, with the check of the model and the extensions between their steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..constants import LEAST_TRUST
from ..hidden.confounding import real_causes, with_pairs
from ..hidden.factor_search import with_factors
from ..scores.criteria.likelihood import Likelihood
from ..search.protocols import Orienter, Searcher, orienter_for
from .algorithm import orient_and_prune, prune, search_augmented_graph
from .diagnosis import Diagnosis, diagnose, point_masses, too_many_fail
from .directions import Oriented, equivalence_class, preference, settle
from .evidence import weigh
from .modifiers import Modifier, with_modifiers
from .registry import MODELS
from .reordering import reordered_by_shape
from .study import Study


@dataclass(frozen=True)
class Finding:
    study: Study  # with its model as refined
    graph: Oriented
    trace: Mapping[str, Any]  # the searcher's own account of stage 1
    modifiers: Sequence[Modifier] = ()


def multiple_domain_score_search(study: Study, searcher: Searcher) -> Finding:
    """Find the skeleton, orient and prune it, give each direction a probability, and settle the sure ones.

    With `hidden`, latent factors are fitted first. Without it, a nonlinear model gets interactions last. If
    the criterion orients nothing, the pruned graph's equivalence class is returned.
    """
    if study.options.hidden:
        study = with_factors(study)
    study, found = search_augmented_graph(study, searcher)
    if not study.criterion.orients:
        return Finding(study, equivalence_class(prune(found.dag, study), study), found.trace)

    orienter = orienter_for(searcher)
    study, dag, diagnosis = _oriented_and_checked(found.dag, study, orienter)
    evidence = weigh(dag, study, diagnosis)
    likeliest = partial(study.criterion.by_preference, preference(dag, evidence), study.model)
    dag = orient_and_prune(dag, likeliest, study, orienter)
    graph = settle(dag, evidence, study, real_causes(dag, study))
    if study.options.hidden or not MODELS[study.options.model].may_curve:
        return Finding(study, graph, found.trace)
    graph, modifiers = with_modifiers(graph, study)
    return Finding(study, graph, found.trace, modifiers)


def _can_be_refuted(study: Study) -> bool:
    """Whether a failed model check may skip orienting: only under the likelihood, without hidden causes."""
    return isinstance(study.criterion, Likelihood) and not study.options.hidden


def _oriented_and_checked(
    dag: np.ndarray, study: Study, orienter: Orienter
) -> tuple[Study, np.ndarray, Diagnosis]:
    """Direct the edges of `dag`, drop the needless ones, and check the model's goodness of fit.

    Returns the study (the data, model and options), the graph [parent, child] and the check. The graph is
    reordered by the shape of the residuals, then oriented under the study's criterion and pruned. Any pairs
    with a hidden common cause are added to the study, and the check is of the final graph.

    If `_can_be_refuted`, two early exits only prune, and return the check of the graph before pruning. One
    precedes the reordering: too many numeric variables have many rows at one value. The other follows it: the
    probability that the model fits (`trust`) is at most `LEAST_TRUST`.
    """
    refutable = _can_be_refuted(study)
    if refutable and too_many_fail(point_masses(study.dataset, dag)):  # which no other order would mend
        return study, prune(dag, study), diagnose(study.model, dag)
    dag = reordered_by_shape(dag, study, orienter)
    diagnosis = diagnose(study.model, dag) if refutable else None
    if diagnosis and diagnosis.trust <= LEAST_TRUST:
        return study, prune(dag, study), diagnosis
    oriented = orient_and_prune(dag, partial(study.criterion, study.model), study, orienter)
    study, oriented = with_pairs(oriented, study, orienter)
    if diagnosis is None or not np.array_equal(oriented, dag):
        diagnosis = diagnose(study.model, oriented)
    return study, oriented, diagnosis
