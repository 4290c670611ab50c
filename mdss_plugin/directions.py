"""Step 2 of Algorithm 2: what each `direction` option optimises, and which arrows count as settled."""

from dataclasses import dataclass

import numpy as np

from .graphs import families_of, reversible_edges
from .orientation import OrientationProblem, best_orientation, weigh_orientations
from .scores.covariance import CovarianceScore
from .scores.hsic import HsicScore
from .search import Orienter, Searcher
from .study import Study

SETTLED = 0.9
LAMBDA3 = 0.001  # the paper's


@dataclass(frozen=True)
class Oriented:
    dag: np.ndarray
    probability: np.ndarray  # [i, j]: of i -> j, given the skeleton
    open: np.ndarray  # the edges of `dag` whose direction is not settled

    @property
    def pdag(self) -> np.ndarray:
        return self.dag | self.open.T


def orient(dag: np.ndarray, study: Study, searcher: Searcher) -> Oriented:
    direction = study.options.direction
    if direction == "none":
        undecided = _open_in_augmented_graph(dag, study)
        return Oriented(dag, dag + (undecided.T * 0.5 - undecided * 0.5), undecided)
    problem = _likelihood_problem(dag, study)
    best, probability = weigh_orientations(problem, study.options.seed)
    if direction != "likelihood":
        problem = _paper_problem(dag, study)
    if isinstance(searcher, Orienter):
        best = searcher.orient(problem, study.options)
    elif direction != "likelihood":
        best = best_orientation(problem)
    return Oriented(best, probability, best & (probability < SETTLED) | _tied(best, study))


def _likelihood_problem(dag: np.ndarray, study: Study) -> OrientationProblem:
    free = dag & study.constraints.allowed.T
    if study.kernel:
        free &= _open_in_augmented_graph(dag, study) | ~_beyond_splines(dag, study)
    return OrientationProblem(dag, free, study.constraints.max_parents, study.likelihood)


def _paper_problem(dag: np.ndarray, study: Study) -> OrientationProblem:
    """Eq. 3 and Eq. 4 refit everything per domain and so forget invariance. What it settled stays put."""
    shared = dag, _open_in_augmented_graph(dag, study), study.constraints.max_parents
    changing = study.evidence(dag) > 0
    if study.options.direction == "hsic":
        return OrientationProblem(*shared, HsicScore(study.kernel_features, changing, LAMBDA3))
    score = CovarianceScore(study.moments, changing, LAMBDA3)
    return OrientationProblem(*shared, score, score.coupling)


def _open_in_augmented_graph(dag: np.ndarray, study: Study) -> np.ndarray:
    augmented = np.pad(dag, (0, 1))
    augmented[-1, :-1] = study.evidence(dag) > 0
    return reversible_edges(augmented, ~np.pad(study.constraints.allowed.T, (0, 1)))[:-1, :-1]


def _tied(dag: np.ndarray, study: Study) -> np.ndarray:
    """Edges that a Markov-equivalent graph with the very same likelihood turns round.

    Counting graphs can make such an edge look sure: a hub with ten neighbours points at each in 10 of 11.
    """
    curved = np.array([study.mechanism(*family).curved.any() for family in families_of(dag)], bool)
    telling = curved | (study.evidence(dag) > 0)
    return reversible_edges(dag, telling | telling[:, None] | ~study.constraints.allowed.T)


def _beyond_splines(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the variables whose parents act in a way that splines miss, as in an interaction."""
    return np.array(
        [
            (study.mechanism(*family).strengths < study.strengths(*family) / 2).any()
            for family in families_of(dag)
        ],
        bool,
    )
