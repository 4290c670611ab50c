"""What the method needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ..caching import Cache
from ..data.dataset import Dataset
from ..graphs import Family, Parents, families_of
from ..options import Options
from .mechanism import Mechanism
from .score import LocalScore

#: Takes a DAG and a score, and returns a DAG near it that the score likes better.
Climb = Callable[[np.ndarray, LocalScore], np.ndarray]


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """How each variable follows from its parents and the domain. A model never changes once it is built."""

    dataset: Dataset
    options: Options
    _fits: Cache[Family, Mechanism] = field(default_factory=Cache, init=False, repr=False)

    #: Whether rows with gross outliers are set aside before the search.
    sets_outliers_aside: ClassVar[bool] = False

    @staticmethod  # noqa: B027
    def check_size(variables: int, domains: int) -> None:
        """Refuse data that are too large for this model, before any work."""

    @property
    @abstractmethod
    def score(self) -> LocalScore:
        """Stage 1's score. Make it a `cached_property`, so that its cache lasts."""

    @property
    def likelihood(self) -> LocalScore:
        """Stage 2's score: a log marginal likelihood, from which the probabilities of directions come."""
        return self.score

    @abstractmethod
    def fit(self, child: int, parents: Parents) -> Mechanism:
        """Estimate one mechanism."""

    def refined(self, dag: np.ndarray, climb: Climb) -> "Model":
        """The model with which to search again, now that this one has led to `dag`. By default, itself."""
        return self

    def trusted_edges(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges that `likelihood` describes well enough to turn against their equivalence class."""
        return dag

    def is_symmetric(self, child: int, parents: Parents) -> bool:
        """Whether this mechanism is a stable line, which `likelihood` fits as well backwards."""
        mechanism = self.mechanism(child, parents)
        return mechanism.is_linear and not mechanism.changes

    def mechanism(self, child: int, parents: Parents) -> Mechanism:
        return self._fits.fetch((child, parents), lambda: self.fit(child, parents))

    def mechanisms(self, dag: np.ndarray) -> list[Mechanism]:
        return [self.mechanism(*family) for family in families_of(dag)]

    def changing(self, dag: np.ndarray) -> np.ndarray:
        """One flag per variable."""
        return np.array([mechanism.changes for mechanism in self.mechanisms(dag)], bool)
