"""The marginal likelihood of a model in which mechanisms change independently."""

import numpy as np

from ..data.knowledge import Constraints
from ..models.base import Model
from ..search.protocols import OrientationProblem
from .base import Criterion, reversible_in_augmented_graph


class Likelihood(Criterion):
    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        free = model.trusted_edges(dag) & constraints.allowed.T
        if (dag & ~free).any():
            free |= reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, model.likelihood)
