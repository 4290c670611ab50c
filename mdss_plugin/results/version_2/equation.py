"""What is kept of a fitted family: how far its child moves with each input. It needs no data."""

from typing import NamedTuple

import numpy as np


class Input(NamedTuple):
    """A parent or, if that is nominal, one of its levels against the first."""

    variable: str
    lag: int = 0
    level: str = ""


class Slopes(NamedTuple):
    """In the data's units. What the rows cannot determine is NaN.

    A numeric child has one output. A discrete one has log odds: one for each level but the first if it is
    nominal, and otherwise one for the step to the next level.
    """

    values: np.ndarray  # (inputs, outputs)
    covariance: np.ndarray  # of the flattened values
    freedom: np.ndarray  # (inputs, outputs): the degrees of freedom of each variance
    response: np.ndarray  # (outputs, outputs): how far a unit of each moves the child as a cause of others

    @property
    def variances(self) -> np.ndarray:
        return self.covariance.diagonal().reshape(self.values.shape)

    def of(self, inputs: list[int]) -> "Slopes":
        flat = np.arange(self.values.size).reshape(self.values.shape)[inputs].ravel()
        return Slopes(
            self.values[inputs], self.covariance[flat[:, None], flat], self.freedom[inputs], self.response
        )


class Equation(NamedTuple):
    child: str
    inputs: tuple[Input, ...]
    overall: Slopes
    by_domain: dict[str, Slopes]  # those domains that have slopes of their own
    bends: bool = False  # whether a slope differs from row to row, and is an average

    @property
    def parents(self) -> frozenset[str]:
        """Within the time step."""
        return frozenset(each.variable for each in self.inputs if not each.lag)

    def slopes(self, domain: str | None) -> Slopes:
        return self.overall if domain is None else self.by_domain.get(domain, self.overall)
