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
from ..scores.costs import min_strength_cost
from ..scores.fits import edges_with_forms, minority_shifts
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

    `dag` (variables, variables) has ``[x, y]`` for ``x -> y``. A pair is confounded if y depends on x's
    regression residual rather than on x itself. The linear Gaussian `PairScore` reorients the edges and
    proposes such pairs. If the full model confirms some, the reoriented graph loses the edges within them and
    is selected anew. Otherwise `dag` is kept. Either way, the model gains a column for each variable's
    residual. A model that allows no hidden causes, or a `dag` with no edge, leaves both unchanged.
    """
    model = study.model
    if not isinstance(model, HiddenModel) or not dag.any():
        return study, dag
    known = study.constraints
    intervened = _set_by_experiments(model, dag)  # (variables, domains)
    nonlinear = dag & ~edges_with_forms(model, dag, STRAIGHT_FORMS)
    # The domains' means are scored only if no intercepts were found to be correlated across domains.
    by_means = not model.jointly_shifted
    # `with_context` is the data with a column for each latent factor.
    score = PairScore(model.with_context, intervened, known.required, study.options, by_means)
    reversible = dag & known.allowed.T
    # No limit on parents, and a local score of 0 for every arrow, so that `score.cost` alone decides.
    problem = OrientationProblem(dag, reversible, len(dag), ArrowBonus(np.zeros(dag.shape)), score.cost)
    ordered = orienter.orient(problem, study.options)
    parents, proposed = score.terms(ordered)  # masks [x, y]: y depends on x, and on x's residual
    if proposed.any():
        parents |= nonlinear & ordered & ~proposed  # `PairScore` is linear, and may have dropped these
        paired = model.with_residuals(parents, nonlinear, proposed, intervened)
        probability = proposed * (1 - real_cause_probability(paired, parents, proposed))
        paired = replace(paired, confounding_probability=probability)
        if paired.confounded.any():  # that mask is ``confounding_probability > 0.5``
            return _reselected_without_confounded_edges(ordered, study, paired)
    # The zeros say that no pair is confounded.
    return replace(study, model=model.with_residuals(dag, nonlinear, np.zeros_like(dag), intervened)), dag


def _reselected_without_confounded_edges(
    dag: np.ndarray, study: Study, model: HiddenModel
) -> tuple[Study, np.ndarray]:
    """`study` with `model` and no edge allowed in a confounded pair, and `dag`'s best subgraph, pruned."""
    known, apart = study.constraints, model.confounded | model.confounded.T  # masks (variables, variables)
    study = replace(study, model=model, constraints=replace(known, allowed=known.allowed & ~apart))
    return study, prune(BestParents(study.problem()).subgraph(dag & ~apart), study)


def _set_by_experiments(model: HiddenModel, dag: np.ndarray) -> np.ndarray:
    """Mark (variables, domains) where an experiment has set a variable's value, overriding its causes.

    That is so if the user names it as a target, if it is held constant there (`knocked_out`), or if it
    is detected. For detection, the variable's regression on its parents in `dag` must differ from a
    common baseline in at most half of the domains. In the domain, its parents stop acting (the kind
    "cut") or, if it has none, both its mean and noise variance change. Its mean there must also lie
    over `MOVED_Z` standard errors from the median of the domains' means, since setting a confounded
    neighbour looks the same otherwise.

    A variable that is marked in every domain is marked in none.
    """
    dataset = model.dataset
    means = group_sums(dataset.values, dataset.domain_of_row) / dataset.counts  # (variables, domains)
    # (domains,): the variables have unit variance within domains, and `inflation.mean` is the design effect
    # of a mean.
    errors = np.sqrt(dataset.inflation.mean / dataset.counts)
    moved = abs(means - np.median(means, axis=1, keepdims=True)) > MOVED_Z * errors
    cut_off = np.zeros_like(moved)
    for child, shift in minority_shifts(model, dag):
        kinds = ["cut"] if dag[:, child].any() else ["cut", "mean and noise"]
        cut_off[child, shift.domain] |= shift.kind in kinds
    intervened = (cut_off & moved) | targets_in(dataset, model.options.knowledge) | dataset.knocked_out
    return intervened & ~intervened.all(axis=1, keepdims=True)


def real_cause_probability(model: HiddenModel, dag: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The probability, at [x, y], that y depends on x itself, and not only on x's regression residual.

    Dependence on the residual alone would mean a hidden common cause. `dag`, the mask `asked` and the result
    are (variables, variables), with ``[x, y]`` for ``x -> y``.

    The log odds are the prior ``penalty CONFOUNDING_COST`` plus the log ratio of two penalised likelihoods,
    of y regressed on x and on x's residual, each summed over the same sets of covariates.
    For each domain in which an experiment set x, ``penalty DEPARTURE_COST + log(domains)`` is taken off. That
    is the penalty for one domain's having its own noise variance in y, which confounding predicts and so
    should not pay. A pair gets the prior alone if it is not asked, or if y is an ancestor of x in
    `model.residual_graph`, the graph whose regressions gave the residuals.
    """
    likelihood = model.inner.likelihood  # `many` gives the penalised log likelihoods of (child, regressors)
    penalty = model.options.penalty
    # A residual is independent of its variable's ancestors, and so can tell nothing of them.
    testable = asked & ~ancestors_in(model.residual_graph).T
    ancestors = ancestors_in(dag)
    pairs = np.argwhere(testable).tolist()
    families = {(x, y): _regressions_on_x_and_on_its_residual(model, dag, ancestors, x, y) for x, y in pairs}
    likelihood.many([family for each in families.values() for family in each])  # one batch, into the cache

    # The penalty per regressor that serves only to hide weak edges. It is added back below.
    surplus = min_strength_cost(model.dataset, model.options)
    departure_cost = penalty * DEPARTURE_COST + np.log(len(model.dataset.counts))
    log_odds = np.full(dag.shape, penalty * CONFOUNDING_COST)
    for (x, y), alternatives in families.items():
        sizes = np.array([len(terms) for _, terms in alternatives])  # each regression's number of regressors
        scores = likelihood.many(alternatives) + surplus * sizes
        # The regressions alternate: on x, then on its residual. The sum is over axis 0, the covariates.
        as_cause, as_confounded = log_sum_exp(scores.reshape(-1, 2))
        # `model.intervened` is a mask (variables, domains).
        log_odds[x, y] += as_cause - as_confounded - departure_cost * model.intervened[x].sum()
    return expit(log_odds)


def _regressions_on_x_and_on_its_residual(
    model: HiddenModel, dag: np.ndarray, ancestors: np.ndarray, x: int, y: int
) -> list[Family]:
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
    """The probability, at [x, y], that the edge x -> y of `dag` is causal, and not due to a hidden cause.

    It is ``MODEL_TRUST posterior + (1 - MODEL_TRUST) prior``, since the model may be wrong. The posterior is
    `real_cause_probability`, and the prior has the log odds ``penalty CONFOUNDING_COST``. The result
    (variables, variables) is 1 where there is no edge, where the user requires the edge, and everywhere if
    the model allows no hidden causes.
    """
    asked = dag & ~study.constraints.required
    if not isinstance(study.model, HiddenModel) or not asked.any():
        return np.ones(dag.shape)
    prior = expit(study.options.penalty * CONFOUNDING_COST)
    posterior = real_cause_probability(study.model, dag, asked)
    return np.where(asked, prior + MODEL_TRUST * (posterior - prior), 1)
