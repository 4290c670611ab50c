"""Find the pairs that share a hidden cause, once a first graph is known."""

from dataclasses import replace
from itertools import compress, product

import numpy as np
from scipy.special import expit

from ..constants import CONFOUNDING_COST, DEPARTURE_COST, MODEL_TRUST
from ..data.knowledge import targets_in
from ..graphs import Family, ancestors_in, parents_of
from ..groups import group_sums
from ..method.algorithm import prune
from ..method.study import Study
from ..regression import log_sum_exp
from ..scores.costs import display_cost
from ..scores.fits import edges_with_forms, fit_graph
from ..scores.local import ArrowBonus
from ..scores.mechanism import STRAIGHT_FORMS
from ..search.parents import BestParents
from ..search.protocols import OrientationProblem, Orienter
from .model import HiddenModel
from .pairs import PairScore

#: Parents of a cause that are tried in every combination, beside it and its residual. Each doubles the work.
MOST_PARENTS_TRIED = 4
#: A domain's mean has moved if it lies so many standard errors from the median: by luck, once in 370 times.
MOVED_Z = 3


def with_pairs(dag: np.ndarray, study: Study, orienter: Orienter) -> tuple[Study, np.ndarray]:
    """Find the pairs that share a hidden cause, and return the study and the graph that allow for them.

    The variables are reordered under the linear `PairScore`, which proposes pairs. A pair that the model's
    likelihood confirms may have no edge, and the other edges are pruned again. The new model has each
    variable's residual as a column. Without a `HiddenModel`, or without edges, nothing changes.
    """
    model = study.model
    if not isinstance(model, HiddenModel) or not dag.any():
        return study, dag
    known = study.constraints
    intervened = _experiments(model, dag)
    nonlinear = dag & ~edges_with_forms(model, dag, STRAIGHT_FORMS)
    by_means = not model.jointly_shifted
    score = PairScore(model.with_context, intervened, known.required, study.options, by_means)
    reversible = dag & known.allowed.T
    problem = OrientationProblem(dag, reversible, len(dag), ArrowBonus(np.zeros(dag.shape)), score.cost)
    ordered = orienter.orient(problem, study.options)
    parents, proposed = score.terms(ordered)
    if proposed.any():
        parents |= nonlinear & ordered & ~proposed  # `PairScore` is linear, and may have dropped these
        paired = model.with_residuals(parents, nonlinear, proposed, intervened)
        probability = proposed * (1 - real_cause_probability(paired, parents, proposed))
        paired = replace(paired, confounding_probability=probability)
        if paired.confounded.any():
            apart = paired.confounded | paired.confounded.T
            study = replace(study, model=paired, constraints=replace(known, allowed=known.allowed & ~apart))
            return study, prune(BestParents(study.problem()).subgraph(ordered & ~apart), study)
    return replace(study, model=model.with_residuals(dag, nonlinear, np.zeros_like(dag), intervened)), dag


def _experiments(model: HiddenModel, dag: np.ndarray) -> np.ndarray:
    """Mark (variables, domains) where an experiment has set a variable: known, constant there, or detected.

    Detection needs a variable that deviates in at most half of the domains. In the domain its parents stop
    acting or, without parents, both its mean and noise change. Its mean must also lie `MOVED_Z` standard
    errors from the median, since setting a confounded neighbour looks the same otherwise. A variable that is
    marked in every domain is marked in none.
    """
    dataset = model.dataset
    means = group_sums(dataset.values, dataset.domain_of_row) / dataset.counts
    errors = np.sqrt(dataset.inflation.mean / dataset.counts)
    moved = abs(means - np.median(means, axis=1, keepdims=True)) > MOVED_Z * errors
    cut_off = np.zeros_like(moved)
    for child, mechanism in enumerate(fit_graph(model, dag)):
        kinds = ["cut"] if dag[:, child].any() else ["cut", "mean and noise"]
        shifts = mechanism.change.shifts
        if mechanism.changes and 2 * len(shifts) <= len(dataset.counts):
            cut_off[child, [shift.domain for shift in shifts if shift.kind in kinds]] = True
    intervened = (cut_off & moved) | targets_in(dataset, model.options.knowledge) | dataset.knocked_out
    return intervened & ~intervened.all(axis=1, keepdims=True)


def real_cause_probability(model: HiddenModel, dag: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """[x, y] for each `asked` pair: the probability that y depends on x itself, and not only on its residual.

    The log odds are ``penalty CONFOUNDING_COST`` plus the log ratio of the two likelihoods, each summed over
    `_alternatives`. For each domain in which x was set, ``penalty DEPARTURE_COST + log(domains)`` is taken
    off: confounding predicts the change in y's noise there, but was charged for it. Pairs that are not asked,
    or in which y is an ancestor of x, get the first term alone.
    """
    likelihood = model.inner.likelihood
    penalty = model.options.penalty
    # A residual is independent of its variable's ancestors, and so can tell nothing of them.
    testable = asked & ~ancestors_in(model.residual_graph).T
    ancestors = ancestors_in(dag)
    families = {(x, y): _alternatives(model, dag, ancestors, x, y) for x, y in np.argwhere(testable).tolist()}
    likelihood.many([family for each in families.values() for family in each])  # one batch, into the cache

    surplus = display_cost(model.dataset, model.options)  # of an edge's cost, which is no evidence
    departure_cost = penalty * DEPARTURE_COST + np.log(len(model.dataset.counts))
    log_odds = np.full(dag.shape, penalty * CONFOUNDING_COST)
    for (x, y), alternatives in families.items():
        sizes = np.array([len(terms) for _, terms in alternatives])
        scores = likelihood.many(alternatives) + surplus * sizes
        as_cause, as_confounded = log_sum_exp(scores.reshape(-1, 2))
        log_odds[x, y] += as_cause - as_confounded - departure_cost * model.intervened[x].sum()
    return expit(log_odds)


def _alternatives(model: HiddenModel, dag: np.ndarray, ancestors: np.ndarray, x: int, y: int) -> list[Family]:
    """Regressions (y, regressors) in pairs, one on x and one on x's residual, for each subset of x's parents.

    Beside those parents, either can pass for the other. Up to `MOST_PARENTS_TRIED` are tried, none of them a
    descendant of y. y's other regressors are in every regression.
    """
    residual = model.residual_of(x)
    tried = [v for v in parents_of(model.residual_graph, x) if not ancestors[y, v]][:MOST_PARENTS_TRIED]
    others = set(model.inner_parents(y, parents_of(dag, y))) - {x, residual, *tried}
    return [
        (y, tuple(sorted({*others, term, *compress(tried, subset)})))
        for subset in product((False, True), repeat=len(tried))
        for term in (x, residual)
    ]


def real_causes(dag: np.ndarray, study: Study) -> np.ndarray:
    """[x, y]: the probability that an edge is a real cause. It is 1 without `hidden`, or if it is required.

    It is the mean of `real_cause_probability`, with the weight `MODEL_TRUST`, and of the prior probability.
    """
    asked = dag & ~study.constraints.required
    if not isinstance(study.model, HiddenModel) or not asked.any():
        return np.ones(dag.shape)
    prior = expit(study.options.penalty * CONFOUNDING_COST)
    posterior = real_cause_probability(study.model, dag, asked)
    return np.where(asked, prior + MODEL_TRUST * (posterior - prior), 1)
