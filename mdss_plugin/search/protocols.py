"""What a searcher is given and what it must return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .. import plugins
from ..data.knowledge import Constraints
from ..options import Options
from ..scores.local import LocalScore


@dataclass(frozen=True)
class Problem:
    """Stage 1: find the DAG over ``score.size`` variables with the highest total score."""

    score: LocalScore
    constraints: Constraints
    options: Options  # a searcher heeds seed, progress and n_jobs
    #: The answer under an earlier score with the same sketch, if any. A search on that need not be repeated.
    earlier: np.ndarray | None = None


@dataclass(frozen=True)
class OrientationProblem:
    """Stage 2: find the acyclic orientation of a fixed skeleton with the highest `total`."""

    start: np.ndarray  # a DAG
    free: np.ndarray  # those of its edges that may be turned
    max_parents: int
    score: LocalScore
    #: A cost, never negative, that does not split over variables.
    coupling: Callable[[np.ndarray], float] | None = None

    def total(self, dag: np.ndarray) -> float:
        """The score of `dag`, less its `coupling` cost if there is one."""
        return self.score.total(dag) - (self.coupling(dag) if self.coupling else 0.0)

    def starting_at(self, dag: np.ndarray) -> "OrientationProblem":
        """The same problem from another orientation of its skeleton."""
        return replace(self, start=dag, free=dag & (self.free | self.free.T))


@dataclass(frozen=True)
class Found:
    """A graph, with whatever a host's users expect to be told about the search for it."""

    dag: np.ndarray
    trace: Mapping[str, Any] = field(default_factory=dict)


class Searcher(Protocol):
    def search(self, problem: Problem) -> np.ndarray | Found:
        """Return an acyclic boolean matrix. Where it breaks the constraints, it is repaired."""


@runtime_checkable
class Orienter(Protocol):
    """A searcher that has this method does stage 2 as well. For any other, the default one does it."""

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        """Return ``problem.start`` with some of its free edges turned round, still acyclic."""


def orienter_for(searcher: Searcher) -> Orienter:
    return searcher if isinstance(searcher, Orienter) else plugins.load("searchers", "auto", "search")()
