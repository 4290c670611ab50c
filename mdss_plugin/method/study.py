"""Everything that is fixed before a search starts."""

from dataclasses import dataclass, replace

from ..data.dataset import Dataset
from ..data.knowledge import Constraints, Knowledge, constraints_on
from ..options import NO_SEARCH, Options
from ..scores.criteria import CRITERIA
from ..scores.criteria.base import Criterion
from ..scores.local import LocalScore
from ..scores.model import Model
from ..search.protocols import Problem
from .registry import build_model


@dataclass(frozen=True)
class Study:
    """A model of the data, the criterion of stage 2, and the constraints on the graph."""

    model: Model
    criterion: Criterion
    constraints: Constraints

    @classmethod
    def of(cls, dataset: Dataset, options: Options) -> "Study":
        """The study that `options` name. Without a search, only the required edges are allowed."""
        constraints = constraints_on(dataset, options.knowledge or Knowledge(), options.max_parents)
        if options.search == NO_SEARCH:
            constraints = replace(constraints, allowed=constraints.required)
        return cls(build_model(dataset, options), CRITERIA[options.direction], constraints)

    @property
    def dataset(self) -> Dataset:
        return self.model.dataset

    @property
    def options(self) -> Options:
        return self.model.options

    @property
    def unaided(self) -> "Study":
        """This study without the user's required and forbidden edges. The limit on parents stays."""
        return replace(self, constraints=constraints_on(self.dataset, Knowledge(), self.options.max_parents))

    def problem(self, score: LocalScore | None = None) -> Problem:
        """The search for the best DAG under these constraints, by `score` or else the model's score."""
        return Problem(score or self.model.score, self.constraints, self.options)
