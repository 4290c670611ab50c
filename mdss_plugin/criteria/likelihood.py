"""The marginal likelihood of a model in which mechanisms change independently."""

from dataclasses import replace

import numpy as np

from ..constants import NEGLIGIBLE
from ..data.knowledge import Constraints
from ..models.base import Model
from ..models.score import ArrowBonus
from ..search.protocols import OrientationProblem
from .base import Criterion, reversible_in_augmented_graph


class Likelihood(Criterion):
    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        free = model.trusted_edges(dag) & constraints.allowed.T
        if (dag & ~free).any():
            free |= reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, model.cues(dag).likelihood)

    def following(
        self, probability: np.ndarray, model: Model, dag: np.ndarray, constraints: Constraints
    ) -> OrientationProblem | None:
        """The orientation with the most arrows that are expected to be right. A tie leaves an edge as it is."""
        bonus = probability + NEGLIGIBLE * dag
        if not (dag & (bonus < bonus.T)).any():
            return None
        return replace(self(model, dag, constraints), score=ArrowBonus(bonus))
