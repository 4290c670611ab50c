"""Step 2 of Algorithm 2: orient the skeleton, and say which arrows are settled."""

from dataclasses import dataclass, replace

import numpy as np

from ..constants import SETTLED
from ..criteria.base import reversible_in_augmented_graph
from ..criteria.likelihood import Likelihood
from ..graphs import families_of, reversible_edges
from ..models.base import Cues
from ..search.orientation import best_orientation, weigh_orientations
from ..search.protocols import Orienter, Searcher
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


def orient(dag: np.ndarray, study: Study, searcher: Searcher) -> Oriented:
    setting = study.model, dag, study.constraints
    problem = study.criterion(*setting)
    if problem is None:
        undecided = reversible_in_augmented_graph(*setting)
        return Oriented(dag, dag + (undecided.T * 0.5 - undecided * 0.5), undecided)
    # Whatever criterion picks the graph, only a likelihood can give probabilities.
    is_likelihood = problem.score is study.model.likelihood
    weighing = problem if is_likelihood else Likelihood()(*setting)
    cues = study.model.cues(best_orientation(weighing))
    weighing = replace(weighing, score=cues.likelihood)
    best, probability = weigh_orientations(weighing, study.options.seed)
    misfit, free = study.model.misfit(best), best & (weighing.free | weighing.free.T)
    probability = cautious(probability, replace(weighing, start=best, free=free), misfit, study)
    if isinstance(searcher, Orienter):
        best = searcher.orient(weighing if is_likelihood else problem, study.options)
    elif not is_likelihood:
        best = best_orientation(problem)
    return Oriented(
        best, probability, best & (probability < SETTLED) | _tied(best, study, cues), cues, misfit
    )


def _tied(dag: np.ndarray, study: Study, cues: Cues) -> np.ndarray:
    """Edges that a Markov-equivalent graph with the very same likelihood turns round.

    Counting graphs can make such an edge look sure: a hub with ten neighbours points at each in 10 of 11.
    """
    asymmetric = np.array([not study.model.is_symmetric(*family) for family in families_of(dag)], bool)
    if cues.shape:
        asymmetric |= np.array(cues.shape.many(families_of(dag))) > 0
    return reversible_edges(dag, asymmetric | asymmetric[:, None] | ~study.constraints.allowed.T)
