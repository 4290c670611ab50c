"""What a searcher is given and what it must return."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from .knowledge import Constraints
from .options import Options
from .orientation import OrientationProblem
from .scores.base import LocalScore


@dataclass(frozen=True)
class Problem:
    """Stage 1: find the DAG over ``score.size`` variables with the highest total score."""

    score: LocalScore
    constraints: Constraints
    options: Options  # a searcher heeds seed, progress and n_jobs


class Searcher(Protocol):
    def search(self, problem: Problem) -> np.ndarray:
        """Return an acyclic boolean matrix. Where it breaks the constraints, it is repaired."""


@runtime_checkable
class Orienter(Protocol):
    """A searcher that has this method does stage 2 as well."""

    def orient(self, problem: OrientationProblem, options: Options) -> np.ndarray:
        """Return ``problem.start`` with some of its free edges turned round, still acyclic."""
