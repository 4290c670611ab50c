"""The marginal likelihood of a model in which mechanisms change independently."""

import numpy as np

from ...data.knowledge import Constraints
from ...graphs import families_of, is_acyclic
from ...search.effort import affordable
from ...search.protocols import OrientationProblem
from ..costs import edge_cost, strengths_of
from ..local import ArrowBonus
from ..model import Model
from .base import Criterion, reversible_in_augmented_graph


class Likelihood(Criterion):
    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        likelihood = model.cues(dag).likelihood
        free = affordable(self._free(model, dag, constraints), dag, likelihood)
        return OrientationProblem(dag, free, constraints.max_parents, likelihood)

    def _free(self, model: Model, dag: np.ndarray, constraints: Constraints) -> np.ndarray:
        free = dag & ~_unseen_by_splines(model, dag) & constraints.allowed.T
        if (dag & ~free).any():
            free |= reversible_in_augmented_graph(model, dag, constraints)
        return free

    def following(
        self, preference: np.ndarray, model: Model, dag: np.ndarray, constraints: Constraints
    ) -> OrientationProblem | None:
        """The orientation with the most arrows that are expected to be right."""
        if not (worse := dag & (preference < preference.T)).any():
            return None
        free = self._free(model, dag, constraints)
        problem = OrientationProblem(dag, free, constraints.max_parents, ArrowBonus(preference))
        best = dag ^ (worse & problem.free) ^ (worse & problem.free).T
        admissible = is_acyclic(best) and best.sum(axis=0).max() <= constraints.max_parents
        return problem.starting_at(best) if admissible else problem


def _unseen_by_splines(model: Model, dag: np.ndarray) -> np.ndarray:
    """Mark the variables with a kernel parent of which splines see under half, as in an interaction."""
    unseen, rows = np.zeros(len(dag), bool), model.dataset.rows
    for child, parents in families_of(dag):
        if not model.score.batches_for(child) and "kernel" in model.mechanism(child, parents).forms:
            gains = model.likelihood.gains(child, parents) + edge_cost(rows, len(dag), model.options)
            unseen[child] = (strengths_of(gains, rows) < model.mechanism(child, parents).strengths / 2).any()
    return unseen
