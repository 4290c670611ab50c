"""No stage 2: the answer is the augmented graph's equivalence class."""

import numpy as np

from ...data.knowledge import Constraints
from ..model import Model
from .base import Criterion


class EquivalenceClass(Criterion):
    orients = False

    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> None:
        return None
