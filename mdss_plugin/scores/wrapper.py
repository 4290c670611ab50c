"""A model that is built around another, and leaves to it whatever it does not know better."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..graphs import Parents
from .local import LocalScore
from .mechanism import Noise
from .model import Cues, Model


@dataclass(frozen=True, eq=False)
class Wrapper(Model):
    """A subclass says how graphs and families look to `inner`, and how `inner`'s scores look from outside."""

    inner: Model

    @abstractmethod
    def outer_score(self, score: LocalScore, with_costs: bool = True) -> LocalScore:
        """Adapt a score of `inner` to this model. `with_costs` is False if it charges nothing for parents."""

    def inner_graph(self, dag: np.ndarray) -> np.ndarray:
        return dag

    def inner_parents(self, child: int, parents: Parents) -> Parents:
        return parents

    @cached_property
    def score(self) -> LocalScore:
        return self.outer_score(self.inner.score)

    @cached_property
    def likelihood(self) -> LocalScore:
        return self.outer_score(self.inner.likelihood)

    @property
    def jointly_shifted(self) -> tuple[int, ...]:
        return self.inner.jointly_shifted

    def refined(self, dag: np.ndarray) -> Model:
        inner = self.inner.refined(self.inner_graph(dag))
        return self if inner is self.inner else replace(self, inner=inner)

    def cues(self, dag: np.ndarray) -> Cues:
        """`inner`'s scores that direct edges, adapted to this model; without a noise term, `likelihood`."""
        cues = self.inner.cues(self.inner_graph(dag))
        if cues.shape is None:  # the term for the noise's shape
            return Cues(self.likelihood)
        shape = self.outer_score(cues.shape, with_costs=False)
        score = None if cues.score is None else self.outer_score(cues.score)
        return Cues(self.outer_score(cues.likelihood), shape, score)

    def noise(self, child: int, parents: Parents) -> Noise | None:
        return self.inner.noise(child, self.inner_parents(child, parents))

    def suspected_edges(self, dag: np.ndarray) -> np.ndarray:
        """`inner`'s suspected edges among the variables of `dag`, which come first in `inner`'s graph."""
        return self.inner.suspected_edges(self.inner_graph(dag))[: len(dag), : len(dag)]

    def notes(self, dag: np.ndarray) -> list[str]:
        return self.inner.notes(self.inner_graph(dag))

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        """`inner`'s weak parents of the child. The columns that only `inner` has are no candidates."""
        padded = np.pad(candidates, (0, self.inner.dataset.size - len(candidates)))
        return self.inner.weak_parents(child, self.inner_parents(child, parents), padded)
