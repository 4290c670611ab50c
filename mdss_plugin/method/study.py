"""Everything that is fixed before a search starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..criteria import CRITERIA
from ..criteria.base import Criterion
from ..data.checks import Checked, check_data
from ..data.dataset import Dataset
from ..data.knowledge import Constraints, Knowledge, by_name, constraints_on
from ..data.tables import assemble
from ..errors import require_choice
from ..models import MODELS
from ..models.base import Model
from ..models.score import LocalScore
from ..options import Options
from ..search.protocols import Problem


@dataclass(frozen=True)
class Study:
    model: Model
    criterion: Criterion
    constraints: Constraints

    @classmethod
    def of(cls, dataset: Dataset, options: Options) -> "Study":
        constraints = constraints_on(dataset, options.knowledge or Knowledge(), options.max_parents)
        return cls(MODELS[options.model](dataset, options), CRITERIA[options.direction], constraints)

    @property
    def dataset(self) -> Dataset:
        return self.model.dataset

    @property
    def options(self) -> Options:
        return self.model.options

    def problem(self, score: LocalScore | None = None) -> Problem:
        """Stage 1, under the model's own score or another."""
        return Problem(score or self.model.score, self.constraints, self.options)


def prepare(
    data: Any, domains: Any, options: Options, names: Sequence[Any] | None = None
) -> tuple[Checked, Options]:
    """Check the options and the data. The options come back with the knowledge as our own type."""
    require_choice("model", options.model, MODELS)
    require_choice("direction", options.direction, CRITERIA)
    model, criterion = MODELS[options.model], CRITERIA[options.direction]
    size_checks = model.check_size, criterion.check_size
    checked = check_data(assemble(data, domains, names), options, size_checks, model.sets_outliers_aside)
    return checked, replace(options, knowledge=by_name(options.knowledge, checked.dataset.names))
