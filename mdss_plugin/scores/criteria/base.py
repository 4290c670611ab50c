"""What the method needs of a criterion."""

from abc import ABC, abstractmethod

import numpy as np

from ...data.dataset import Dataset
from ...data.knowledge import Constraints
from ...errors import InputError, listed
from ...graphs import reversible_edges
from ...search.protocols import OrientationProblem
from ..fits import changing_variables
from ..model import Model


class Criterion(ABC):
    orients = True  # whether there is a stage 2

    def check_size(self, variables: int, domains: int) -> None:  # noqa: B027
        """Refuse data that are too large for this criterion, before any work."""

    def check_data(self, dataset: Dataset) -> None:  # noqa: B027
        """Refuse variables that this criterion cannot describe."""

    @abstractmethod
    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem | None:
        """Which edges of `dag` may turn, and the score that decides. None leaves them all as they are."""

    def by_preference(
        self, preference: np.ndarray, model: Model, dag: np.ndarray, constraints: Constraints
    ) -> OrientationProblem | None:
        """A second orientation problem, once ``preference[i, j]`` gives the worth of each arrow i -> j.

        By default there is none, so that the paper's criteria alone decide.
        """
        return None


def reversible_in_augmented_graph(model: Model, dag: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Mark the edges of `dag` whose direction colliders, prior knowledge and invariance leave open.

    A node for the domain is made a parent of each variable whose fit differs between domains. Meek's rules
    are applied to that graph, with the edges whose reverse is forbidden held fixed.

    `dag`, `constraints.allowed` and the result are boolean (variables, variables), with [i, j] for i -> j.
    """
    augmented = np.pad(dag, (0, 1))  # the domain's node is the last row and column
    augmented[-1, :-1] = changing_variables(model, dag)
    fixed = ~np.pad(constraints.allowed.T, (0, 1))  # [i, j]: j -> i is forbidden; true for the domain's edges
    return reversible_edges(augmented, fixed)[:-1, :-1]


def refuse_nominal(dataset: Dataset, direction: str) -> None:
    nominal = [column.name for column in dataset.described if column.kind == "nominal"]
    if nominal:
        raise InputError(
            f"Column {listed(nominal)} is nominal (its categories have no order), but "
            f"direction='{direction}' can only orient edges between numbers or ordered levels. Use "
            "direction='likelihood', which accepts nominal columns, or leave those columns out."
        )
