"""What a searcher is given and what it must return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..data.knowledge import Constraints
from ..models.score import LocalScore
from ..options import Options
from .orientation import OrientationProblem


@dataclass(frozen=True)
class Problem:
    """Stage 1: find the DAG over ``score.size`` variables with the highest total score."""

    score: LocalScore
    constraints: Constraints
    options: Options  # a searcher heeds seed, progress and n_jobs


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
    """A searcher that has this method does stage 2 as well."""

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        """Return ``problem.start`` with some of its free edges turned round, still acyclic."""
