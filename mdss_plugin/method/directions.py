"""Step 2 of Algorithm 2: orient the skeleton, and say which arrows are settled."""

from dataclasses import dataclass, replace

import numpy as np

from ..constants import CONSENSUS, NEGLIGIBLE, SETTLED
from ..criteria.base import reversible_in_augmented_graph
from ..criteria.likelihood import Likelihood
from ..graphs import families_of, is_acyclic, reversible_edges
from ..models.base import Cues
from ..models.score import ArrowBonus, Sum
from ..search.marginals import arrow_probabilities
from ..search.protocols import OrientationProblem, Orienter
from .caution import cautious
from .study import Study


@dataclass(frozen=True)
class Oriented:
    dag: np.ndarray
    probability: np.ndarray  # [i, j]: of i -> j, given the skeleton
    open: np.ndarray  # the edges of `dag` whose direction is not settled
    cues: Cues | None = None  # what the probabilities lean on, if stage 2 was run
    misfit: float = 0.0  # of the model, under the likeliest orientation

    @property
    def pdag(self) -> np.ndarray:
        return self.dag | self.open.T


def orient(dag: np.ndarray, study: Study, orienter: Orienter) -> Oriented:
    setting = study.model, dag, study.constraints
    problem = study.criterion(*setting)
    if problem is None:
        undecided = reversible_in_augmented_graph(*setting)
        return Oriented(dag, dag + (undecided.T * 0.5 - undecided * 0.5), undecided)
    # Whatever criterion picks the graph, only a likelihood can give probabilities.
    is_likelihood = problem.score is study.model.likelihood
    weighing = problem if is_likelihood else Likelihood()(*setting)
    best = orienter.orient(weighing, study.options)
    cues = study.model.cues(best)
    weighing = replace(weighing.starting_at(best), score=cues.likelihood)
    if cues.shape:
        weighing = weighing.starting_at(orienter.orient(weighing, study.options))
    probability = arrow_probabilities(weighing, study.options.seed)
    best = _consensus(weighing, probability, orienter, study)
    misfit = study.model.misfit(best)
    probability = cautious(probability, weighing.starting_at(best), misfit, study)
    if not is_likelihood:
        best = orienter.orient(problem, study.options)
    return Oriented(
        best, probability, best & (probability < SETTLED) | _tied(best, study, cues), cues, misfit
    )


def _consensus(
    problem: OrientationProblem, probability: np.ndarray, orienter: Orienter, study: Study
) -> np.ndarray:
    """If the best graph has an arrow that most likely graphs lack, search again with a bonus for theirs."""
    if not (problem.start & (probability < 1 / 2 - NEGLIGIBLE)).any():
        return problem.start
    problem = replace(problem, score=Sum(problem.score, ArrowBonus(CONSENSUS * probability)))
    majority = problem.start & (probability >= 1 / 2) | (problem.start.T & (probability > 1 / 2))
    if is_acyclic(majority) and majority.sum(axis=0).max() <= problem.max_parents:
        problem = problem.starting_at(max(problem.start, majority, key=problem.total))
    return orienter.orient(problem, study.options)


def _tied(dag: np.ndarray, study: Study, cues: Cues) -> np.ndarray:
    """Edges that a Markov-equivalent graph with the very same likelihood turns round.

    Counting graphs can make such an edge look sure: a hub with ten neighbours points at each in 10 of 11.
    """
    asymmetric = np.array([not study.model.is_symmetric(*family) for family in families_of(dag)], bool)
    if cues.shape:
        asymmetric |= np.array(cues.shape.many(families_of(dag))) > 0
    return reversible_edges(dag, asymmetric | asymmetric[:, None] | ~study.constraints.allowed.T)
