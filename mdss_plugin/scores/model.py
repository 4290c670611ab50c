"""What the method needs of a model."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from ..caching import Cache
from ..data.dataset import Dataset
from ..graphs import Family, Parents, families_of, further_parents
from ..options import Options
from .local import LocalScore
from .mechanism import Change, Mechanism, Noise
from .observed import fit_on_rows


@dataclass(frozen=True)
class Cues:
    """Stage 2's score, once a first graph has shown what the noise is like."""

    likelihood: LocalScore
    shape: LocalScore | None = None  # the part of it that the noise's shape adds
    score: LocalScore | None = None  # stage 1's score with that part added

    def shaped(self, dag: np.ndarray) -> np.ndarray:
        """Mark the variables whose noise has a shape that pays."""
        return np.array(self.shape.many(families_of(dag))) > 0 if self.shape else np.zeros(len(dag), bool)


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """How each variable follows from its parents and the domain. A model never changes once it is built."""

    dataset: Dataset
    options: Options
    _fits: Cache[Family, Mechanism] = field(default_factory=Cache, init=False, repr=False)
    _graphs: Cache[bytes, list[Mechanism]] = field(default_factory=Cache, init=False, repr=False)

    #: Whether skewed columns are transformed, and gross outliers set aside, before the search.
    prepares_data: ClassVar[bool] = False
    #: Whether the fitted equations may take a curve that the search passed over.
    may_curve: ClassVar[bool] = False
    #: As of its `score`, for a searcher's limit on variables.
    batches_well: ClassVar[bool] = True

    @classmethod  # noqa: B027
    def check_size(cls, variables: int, domains: int) -> None:
        """Refuse data that are too large for this model, before any work."""

    @staticmethod  # noqa: B027
    def check_data(dataset: Dataset) -> None:
        """Refuse data that this model cannot describe."""

    @property
    @abstractmethod
    def score(self) -> LocalScore:
        """Stage 1's score. Make it a `cached_property`, so that its cache lasts."""

    @property
    def likelihood(self) -> LocalScore:
        """Stage 2's score: a log marginal likelihood, from which the probabilities of directions come."""
        return self.score

    @property
    def with_context(self) -> Dataset:
        """With the columns that a mechanism's `context` refers to."""
        return self.dataset.with_context or self.dataset

    @property
    def precedes(self) -> np.ndarray:
        """[i, j]: `given` has something for j that is made of i."""
        return np.zeros((self.dataset.size,) * 2, bool)

    def given(self, child: int) -> Parents:
        """The columns of `with_context` that stand for a variable's hidden causes."""
        return ()

    @property
    def reference(self) -> int | None:
        """The domain with which the others are compared, if one was named and has rows."""
        labels = self.dataset.labels
        return labels.index(self.options.reference) if self.options.reference in labels else None

    @abstractmethod
    def fit(self, child: int, parents: Parents) -> Mechanism:
        """Estimate one mechanism."""

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        """Override it where a batch is quicker."""
        return [self.fit(*family) for family in families]

    def refined(self, dag: np.ndarray) -> "Model":
        """The model with which to search again, now that this one has led to `dag`. By default, itself.

        It is asked again of the new model, so each refinement must happen only once.
        """
        return self

    def cues(self, dag: np.ndarray) -> Cues:
        """Check what `likelihood` assumes against `dag`. By default, trust it."""
        return Cues(self.likelihood)

    def noise(self, child: int, parents: Parents) -> Noise | None:
        """What a mechanism leaves unexplained. Without it the model is never seen to fit."""
        return None

    @property
    def jointly_shifted(self) -> tuple[int, ...]:
        """The variables whose shifts were found to move together."""
        return ()

    def change_in_context(self, variable: int) -> Change:
        """How a column of `with_context` that is not the user's differs between domains.

        By default its mean does.
        """
        return Change(np.inf, ("mean",))

    def suspected_edges(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges whose direction a hidden cause may have faked."""
        return np.zeros_like(dag)

    def notes(self, dag: np.ndarray) -> list[str]:
        """What a user should know about how far `dag`, the final graph, can be trusted."""
        return []

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        """The marked `candidates` that plainly act on `child`, though by less than `min_strength`."""
        return ()

    def mechanism(self, child: int, parents: Parents) -> Mechanism:
        return self.fitted([(child, parents)])[0]

    def fitted(self, families: list[Family]) -> list[Mechanism]:
        """`fit_many` with a cache, and on each family's complete rows, since filled cells are no evidence."""
        self._fits.make_room()
        whole = []
        for family in [family for family in families if family not in self._fits]:
            if (rows := self._complete_rows(*family)) is None:
                whole.append(family)
            else:
                self._fits[family] = fit_on_rows(self, *family, rows)
        if whole:
            self._fits.update(zip(whole, self.fit_many(whole), strict=True))
        return [self._fits[family] for family in families]

    def mechanisms(self, dag: np.ndarray) -> list[Mechanism]:
        """A shift in a parent that is too weak to report still reaches the child, and is no change in it."""
        return self._graphs.fetch(np.packbits(dag).tobytes(), lambda: self._allowing_for_weak_parents(dag))

    def edges_with(self, dag: np.ndarray, forms: Collection[str]) -> np.ndarray:
        """Mark the edges that have one of these forms."""
        marked = np.zeros_like(dag)
        for child, mechanism in enumerate(self.mechanisms(dag)):
            marked[dag[:, child], child] = [form in forms for form in mechanism.forms]
        return marked

    def changing(self, dag: np.ndarray) -> np.ndarray:
        """One flag per variable."""
        return np.array([mechanism.changes for mechanism in self.mechanisms(dag)], bool)

    def on(self, dataset: Dataset) -> "Model":
        """This kind of model on other data, without what it has learnt from these."""
        return type(self)(dataset, self.options)

    def _complete_rows(self, child: int, parents: Parents) -> np.ndarray | None:
        """None, if all are."""
        filled = self.dataset.imputed
        if filled is None or not (gaps := filled[[*parents, child]].any(axis=0)).any():
            return None
        return np.flatnonzero(~gaps)

    def changes(self, families: list[Family]) -> list[Change]:
        """The `change` of each family's mechanism. Override it where that alone is quicker."""
        return [mechanism.change for mechanism in self.fitted(families)]

    def _allowing_for_weak_parents(self, dag: np.ndarray) -> list[Mechanism]:
        families = families_of(dag)
        mechanisms = self.fitted(families)
        wider = [
            (child, tuple(sorted(parents + weak)))
            for child, parents in families
            if mechanisms[child].changes
            and (weak := self.weak_parents(child, parents, further_parents(dag, child)))
        ]
        complete = all(self._complete_rows(*family) is None for family in wider)
        changes = self.changes(wider) if complete else Model.changes(self, wider)
        for (child, _), change in zip(wider, changes, strict=True):
            own = mechanisms[child]
            if change.evidence <= 0 or set(change.kinds) < set(own.change.kinds):
                mechanisms[child] = replace(own, change=change)
        return mechanisms
