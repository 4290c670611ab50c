"""What the method needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from ..caching import Cache
from ..data.dataset import Dataset
from ..graphs import Family, Parents, families_of, further_parents
from ..options import Options
from .mechanism import Mechanism
from .observed import fit_on_rows
from .score import LocalScore

#: Takes a DAG and a score, and returns a DAG near it that the score likes better.
Climb = Callable[[np.ndarray, LocalScore], np.ndarray]


@dataclass(frozen=True)
class Cues:
    """What stage 2 may lean on, once a first orientation has shown what the data are like."""

    likelihood: LocalScore
    shape: LocalScore | None = None  # the part of it that the noise's shape adds
    score: LocalScore | None = None  # stage 1's score with that part added


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """How each variable follows from its parents and the domain. A model never changes once it is built."""

    dataset: Dataset
    options: Options
    _fits: Cache[Family, Mechanism] = field(default_factory=Cache, init=False, repr=False)

    #: Whether skewed columns are transformed, and gross outliers set aside, before the search.
    prepares_data: ClassVar[bool] = False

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

    @property
    def reference(self) -> int | None:
        """The domain with which the others are compared, if one was named and has rows."""
        labels = self.dataset.labels
        return labels.index(self.options.reference) if self.options.reference in labels else None

    @abstractmethod
    def fit(self, child: int, parents: Parents) -> Mechanism:
        """Estimate one mechanism."""

    def refined(self, dag: np.ndarray, climb: Climb) -> "Model":
        """The model with which to search again, now that this one has led to `dag`. By default, itself.

        It is asked again of the new model, so each refinement must happen only once.
        """
        return self

    def cues(self, dag: np.ndarray) -> Cues:
        """Check what `likelihood` assumes against `dag`, its best orientation. By default, trust it."""
        return Cues(self.likelihood)

    def misfit(self, dag: np.ndarray) -> float:
        """The nats that a typical mechanism of `dag` would gain from what the model leaves out."""
        return 0.0

    def notes(self, dag: np.ndarray) -> list[str]:
        """What a user should know about how far `dag`, the final graph, can be trusted."""
        return []

    def trusted_edges(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges that `likelihood` describes well enough to turn against their equivalence class."""
        return dag

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        """The marked `candidates` that plainly act on `child`, though by less than `min_strength`."""
        return ()

    def separable_edges(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges that `score` pays for only in this orientation. By default it has no such bias."""
        return np.zeros_like(dag)

    def is_symmetric(self, child: int, parents: Parents) -> bool:
        """Whether this mechanism is a stable line, which `likelihood` fits as well backwards."""
        mechanism = self.mechanism(child, parents)
        return mechanism.is_linear and not mechanism.changes

    def has_context(self, child: int, parents: Parents) -> bool:
        """Whether this mechanism also depends on the past, a trend or a cycle."""
        return False

    def mechanism(self, child: int, parents: Parents) -> Mechanism:
        return self._fits.fetch((child, parents), lambda: self._fit_where_observed(child, parents))

    def mechanisms(self, dag: np.ndarray) -> list[Mechanism]:
        return [self._allowing_for_weak_parents(dag, *family) for family in families_of(dag)]

    def changing(self, dag: np.ndarray) -> np.ndarray:
        """One flag per variable."""
        return np.array([mechanism.changes for mechanism in self.mechanisms(dag)], bool)

    def _fit_where_observed(self, child: int, parents: Parents) -> Mechanism:
        """Filled cells are no evidence, so a family with any is fitted on its complete rows."""
        family, filled = [*parents, child], self.dataset.filled
        if filled is None or not filled[family].any():
            return self.fit(child, parents)
        return fit_on_rows(self, child, parents, np.flatnonzero(~filled[family].any(axis=0)))

    def on(self, dataset: Dataset) -> "Model":
        """This kind of model on other data, without what it has learnt from these."""
        return type(self)(dataset, self.options)

    def _allowing_for_weak_parents(self, dag: np.ndarray, child: int, parents: Parents) -> Mechanism:
        """A shift in a parent that is too weak to report still reaches the child, and is no change in it."""
        mechanism = self.mechanism(child, parents)
        if not mechanism.changes:
            return mechanism
        if not (weak := self.weak_parents(child, parents, further_parents(dag, child))):
            return mechanism
        change = self.mechanism(child, tuple(sorted(parents + weak))).change
        if change.evidence > 0 and not set(change.kinds) < set(mechanism.change.kinds):
            return mechanism
        absent = tuple(pair for pair in change.absent if pair[1] in parents)
        return replace(mechanism, change=replace(change, absent=absent))
