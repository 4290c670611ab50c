"""What the method needs of a model. `fits` caches its mechanisms, and fits whole graphs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from ..caching import Cache
from ..data.dataset import Dataset
from ..graphs import Family, Parents, families_of
from ..options import Options
from .local import LocalScore
from .mechanism import Change, Mechanism, Noise


@dataclass(frozen=True)
class Cues:
    """The scores that direct edges, once a first graph has shown whether the noise is Gaussian."""

    likelihood: LocalScore
    shape: LocalScore | None = None  # the part of it that the noise's shape adds
    score: LocalScore | None = None  # stage 1's score with that part added

    def shaped(self, dag: np.ndarray) -> np.ndarray:
        """Mark the variables (variables,) whose non-Gaussian or heteroscedastic noise raises the score."""
        return np.array(self.shape.many(families_of(dag))) > 0 if self.shape else np.zeros(len(dag), bool)


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """How each variable follows from its parents and the domain. It needs only `score` and `fit`.

    A model never changes once it is built.
    """

    dataset: Dataset
    options: Options
    fitted_families: Cache[Family, Mechanism] = field(default_factory=Cache, init=False, repr=False)
    fitted_graphs: Cache[bytes, list[Mechanism]] = field(default_factory=Cache, init=False, repr=False)

    #: Whether skewed columns are transformed, and gross outliers set aside, before the search.
    prepares_data: ClassVar[bool] = False
    #: Whether the fitted equations may take a curve that the search passed over.
    may_curve: ClassVar[bool] = False
    #: As of its `score`, for a searcher's limit on variables.
    batches_well: ClassVar[bool] = True
    #: Whether `fit` itself keeps to each family's complete rows.
    handles_gaps: ClassVar[bool] = False

    @property
    @abstractmethod
    def score(self) -> LocalScore:
        """The score by which edges are found. Make it a `cached_property`, so that its cache lasts."""

    @abstractmethod
    def fit(self, families: list[Family]) -> list[Mechanism]:
        """Estimate each child's mechanism, given its parents."""

    def changes(self, families: list[Family]) -> list[Change] | None:
        """How each (child, parents) fit differs between domains, or None if only `fit` can tell."""
        return None

    @property
    def likelihood(self) -> LocalScore:
        """The log marginal likelihood from which the probabilities of directions come."""
        return self.score

    def cues(self, dag: np.ndarray) -> Cues:
        """The scores that direct edges, given the residuals under `dag`. By default, `likelihood` alone."""
        return Cues(self.likelihood)

    def noise(self, child: int, parents: Parents) -> Noise | None:
        """The child's residuals given its parents, for checking the fit. By default there are none."""
        return None

    def refined(self, dag: np.ndarray) -> "Model":
        """The model with which to search again, now that this one has led to `dag`. By default, itself.

        It is asked again of the new model, so each refinement must happen only once.
        """
        return self

    def on(self, dataset: Dataset) -> "Model":
        """A new model of the same type and options on another `dataset`."""
        return type(self)(dataset, self.options)

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        """The marked `candidates` that plainly act on `child`, though by less than `min_strength`."""
        return ()

    @property
    def jointly_shifted(self) -> tuple[int, ...]:
        """The variables whose intercepts were found to be correlated across domains."""
        return ()

    def suspected_edges(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges whose direction a hidden cause may have faked."""
        return np.zeros_like(dag)

    def notes(self, dag: np.ndarray) -> list[str]:
        """What a user should know about how far `dag`, the final graph, can be trusted."""
        return []

    @property
    def reference(self) -> int | None:
        """The domain with which the others are compared, if one was named and has rows."""
        labels = self.dataset.labels
        return labels.index(self.options.reference) if self.options.reference in labels else None

    @classmethod  # noqa: B027
    def check_size(cls, variables: int, domains: int) -> None:
        """Refuse data that are too large for this model, before any work."""

    @staticmethod  # noqa: B027
    def check_data(dataset: Dataset) -> None:
        """Refuse data that this model cannot describe."""
