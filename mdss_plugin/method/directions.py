"""Step 2 of Algorithm 2: orient the skeleton, and say which arrows are settled."""

from dataclasses import dataclass, replace

import numpy as np

from ..constants import CONSENSUS, NEGLIGIBLE, SETTLED
from ..criteria.base import reversible_in_augmented_graph
from ..criteria.likelihood import Likelihood
from ..graphs import families_of, is_acyclic, reversible_edges, unextendable
from ..models.base import Cues
from ..models.score import ArrowBonus, Sum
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


@dataclass(frozen=True)
class Turned:
    """The best orientation, before the costly sum over all the others."""

    dag: np.ndarray
    weighing: OrientationProblem | None = None  # by the likelihood, and starting at its own best
    cues: Cues | None = None
    by_likelihood: bool = True


def turn(dag: np.ndarray, study: Study, orienter: Orienter) -> Turned:
    setting = study.model, dag, study.constraints
    if (problem := study.criterion(*setting)) is None:
        return Turned(dag)
    # Whatever criterion picks the graph, only a likelihood can give probabilities.
    by_likelihood = problem.score is study.model.likelihood
    weighing = problem if by_likelihood else Likelihood()(*setting)
    cues = study.model.cues(best := _searched(weighing, orienter, study))
    weighing = replace(weighing.starting_at(best), score=cues.likelihood)
    if cues.shape:
        weighing = weighing.starting_at(_searched(weighing, orienter, study))
    best = weighing.start if by_likelihood else _searched(problem, orienter, study)
    return Turned(best, weighing, cues, by_likelihood)


def agreeing_with(probability: np.ndarray, turned: Turned, study: Study, orienter: Orienter) -> Turned:
    """If the best graph has an arrow that most likely graphs lack, search again with a bonus for theirs."""
    weighing = turned.weighing
    if weighing is None or not (weighing.start & (probability < 1 / 2 - NEGLIGIBLE)).any():
        return turned
    problem = replace(weighing, score=Sum(weighing.score, ArrowBonus(CONSENSUS * probability)))
    majority = problem.start & (probability >= 1 / 2) | (problem.start.T & (probability > 1 / 2))
    if is_acyclic(majority) and majority.sum(axis=0).max() <= problem.max_parents:
        problem = problem.starting_at(max(problem.start, majority, key=problem.total))
    likeliest = _searched(problem, orienter, study)
    best = likeliest if turned.by_likelihood else turned.dag
    return replace(turned, dag=best, weighing=weighing.starting_at(likeliest))


def weigh(turned: Turned, probability: np.ndarray | None, study: Study) -> Oriented:
    """Say how sure each arrow is. `probability` is the plain sum for this skeleton, if that is at hand."""
    best, weighing, cues = turned.dag, turned.weighing, turned.cues
    if weighing is None or cues is None:
        undecided = reversible_in_augmented_graph(study.model, best, study.constraints)
        return Oriented(best, best + (undecided.T * 0.5 - undecided * 0.5), undecided)
    misfit = study.model.misfit(weighing.start)
    probability = cautious(probability, weighing, misfit, study)
    undecided = best & (probability < SETTLED) | _tied(best, study, cues)
    return Oriented(best, probability, _coherent(best, undecided, probability, study), cues, misfit)


def _coherent(dag: np.ndarray, undecided: np.ndarray, probability: np.ndarray, study: Study) -> np.ndarray:
    """In ``a -> b - c <- d`` either direction makes a collider. Open the least sure arrow that mends it."""
    while (stuck := unextendable(dag | undecided.T)).any():
        inside = dag & stuck & stuck[:, None]
        lines = (inside & undecided).any(axis=0) | (inside & undecided).any(axis=1)
        arrows = np.argwhere(inside & ~undecided & lines & study.constraints.allowed.T).tolist()
        for cause, effect in sorted(arrows, key=lambda pair: probability[tuple(pair)]):
            wider = undecided.copy()
            wider[cause, effect] = True
            if not unextendable(dag | wider.T)[effect]:
                undecided = wider
                break
        else:
            break
    return undecided


def _searched(problem: OrientationProblem, orienter: Orienter, study: Study) -> np.ndarray:
    return orienter.orient(problem, study.options) if problem.free.any() else problem.start


def _tied(dag: np.ndarray, study: Study, cues: Cues) -> np.ndarray:
    """Edges that a Markov-equivalent graph with the very same likelihood turns round.

    Counting graphs can make such an edge look sure: a hub with ten neighbours points at each in 10 of 11.
    """
    asymmetric = np.array([not study.model.is_symmetric(*family) for family in families_of(dag)], bool)
    asymmetric |= cues.shaped(dag)
    return reversible_edges(dag, asymmetric | asymmetric[:, None] | ~study.constraints.allowed.T)
