"""Step 2 of Algorithm 2: orient the skeleton, and say which arrows are settled."""

from dataclasses import dataclass

import numpy as np

from ..constants import SETTLED
from ..criteria.base import reversible_in_augmented_graph
from ..criteria.likelihood import Likelihood
from ..graphs import families_of, reversible_edges
from ..search.orientation import best_orientation, weigh_orientations
from ..search.protocols import Orienter, Searcher
from .study import Study


@dataclass(frozen=True)
class Oriented:
    dag: np.ndarray
    probability: np.ndarray  # [i, j]: of i -> j, given the skeleton
    open: np.ndarray  # the edges of `dag` whose direction is not settled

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
    best, probability = weigh_orientations(
        problem if is_likelihood else Likelihood()(*setting), study.options.seed
    )
    if isinstance(searcher, Orienter):
        best = searcher.orient(problem, study.options)
    elif not is_likelihood:
        best = best_orientation(problem)
    return Oriented(best, probability, best & (probability < SETTLED) | _tied(best, study))


def _tied(dag: np.ndarray, study: Study) -> np.ndarray:
    """Edges that a Markov-equivalent graph with the very same likelihood turns round.

    Counting graphs can make such an edge look sure: a hub with ten neighbours points at each in 10 of 11.
    """
    asymmetric = np.array([not study.model.is_symmetric(*family) for family in families_of(dag)], bool)
    return reversible_edges(dag, asymmetric | asymmetric[:, None] | ~study.constraints.allowed.T)
