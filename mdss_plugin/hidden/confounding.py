"""Find the pairs that share a hidden cause, once a first graph is known."""

from dataclasses import replace
from itertools import compress, product

import numpy as np
from scipy.special import expit

from ..constants import DEPARTURE_COST, LEANING_COST, MODEL_TRUST
from ..data.knowledge import targets_in
from ..graphs import ancestors_in, parents_of
from ..method.algorithm import prune
from ..method.study import Study
from ..regression import log_sum_exp
from ..scores.costs import display_cost
from ..scores.local import ArrowBonus
from ..scores.mechanism import STRAIGHT_FORMS
from ..search.parents import BestParents
from ..search.protocols import OrientationProblem, Orienter
from .model import HiddenModel
from .pairs import PairScore

#: Parents of a cause that are tried in every combination, as a rival to its noise. Each doubles the work.
MOST_RIVAL_PARENTS = 4


def with_pairs(dag: np.ndarray, study: Study, orienter: Orienter) -> tuple[Study, np.ndarray]:
    """The host orders the variables under `PairScore`. The model's score then confirms pairs and edges."""
    if not isinstance(model := study.model, HiddenModel) or not dag.any():
        return study, dag
    known, intervened = study.constraints, _experiments(model, dag)
    score = PairScore(
        model.with_context, intervened, known.required, study.options, by_means=not model.jointly_shifted
    )
    problem = OrientationProblem(dag, dag & known.allowed.T, len(dag), ArrowBonus(0.0 * dag), score.cost)
    ordered = orienter.orient(problem, study.options)
    (parents, leans), curved = score.terms(ordered), dag & ~model.edges_with(dag, STRAIGHT_FORMS)
    if leans.any():
        parents |= curved & ordered & ~leans
        leaning = model.with_noise(parents, curved, leans, intervened)
        if (
            confirmed := (shared := leans * (1 - real_cause_probability(leaning, parents, leans))) > 0.5
        ).any():
            apart = confirmed | confirmed.T
            study = replace(
                study,
                model=replace(leaning, confounding=shared),
                constraints=replace(known, allowed=known.allowed & ~apart),
            )
            return study, prune(BestParents(study.problem()).subgraph(ordered & ~apart), study)
    return replace(study, model=model.with_noise(dag, curved, leans & False, intervened)), dag


def _experiments(model: HiddenModel, dag: np.ndarray) -> np.ndarray:
    """Mark (variables, domains) where a variable is cut from its causes and set elsewhere.

    One that merely loses its hidden cause's other effect looks cut too, but keeps its mean.
    """
    dataset = model.dataset
    means = np.add.reduceat(dataset.values, dataset.starts, axis=1) / dataset.counts
    moved = abs(means - np.median(means, axis=1, keepdims=True)) > 3 * np.sqrt(
        dataset.inflation.mean / dataset.counts
    )
    cut = np.zeros_like(moved)
    for child, mechanism in enumerate(model.mechanisms(dag)):
        kinds = ["cut"] if dag[:, child].any() else ["cut", "mean and noise"]
        if mechanism.changes and 2 * len(mechanism.change.shifts) <= len(dataset.counts):
            cut[child, [shift.domain for shift in mechanism.change.shifts if shift.kind in kinds]] = True
    intervened = cut & moved | targets_in(dataset, model.options.knowledge) | dataset.knocked_out
    return intervened & ~intervened.all(axis=1, keepdims=True)


def real_cause_probability(model: HiddenModel, dag: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """[x, y] for each `asked` pair: that y follows x itself, and not only its noise.

    Either may be mistaken for the other with the help of x's parents, so each is summed over their subsets.
    """
    likelihood, refund = model.inner.likelihood, display_cost(model.dataset, model.options)
    # A noise is free of its variable's ancestors, and so can tell nothing of them.
    tables, above = {}, ancestors_in(dag)
    for x, y in np.argwhere(asked & ~ancestors_in(model.defining).T).tolist():
        rivals = [v for v in parents_of(model.defining, x) if not above[y, v]][:MOST_RIVAL_PARENTS]
        kept = set(model.inner_parents(y, parents_of(dag, y))).difference(rivals, [x, model.noise_of(x)])
        tables[x, y] = [
            (y, tuple(sorted({*kept, term, *compress(rivals, taken)})))
            for taken in product((False, True), repeat=len(rivals))
            for term in (x, model.noise_of(x))
        ]
    likelihood.many([family for table in tables.values() for family in table])
    odds = np.full(dag.shape, model.options.penalty * LEANING_COST)
    # Where an experiment hides x's noise, leaning predicts that y's own grows. So that departure is not
    # charged.
    predicted = model.intervened.sum(axis=1) * (
        model.options.penalty * DEPARTURE_COST + np.log(len(model.dataset.counts))
    )
    for pair, table in tables.items():
        scores = likelihood.many(table) + refund * np.array([len(terms) for _, terms in table])
        odds[pair] -= np.diff(log_sum_exp(scores.reshape(-1, 2)))[0] + predicted[pair[0]]
    return expit(odds)


def real_causes(dag: np.ndarray, study: Study) -> np.ndarray:
    """The probability that each edge is no hidden common cause. Without `hidden`, or if it is required, 1."""
    if not isinstance(study.model, HiddenModel) or not (asked := dag & ~study.constraints.required).any():
        return np.ones(dag.shape)
    # As for a direction, the likelihood does not get all the weight.
    prior, found = (
        expit(study.options.penalty * LEANING_COST),
        real_cause_probability(study.model, dag, asked),
    )
    return np.where(asked, prior + MODEL_TRUST * (found - prior), 1)
