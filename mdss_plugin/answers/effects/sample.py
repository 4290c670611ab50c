"""A question about an effect, and the columns from which it is estimated."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...data.columns import Column
from ...groups import centred

#: A column's name, or (name, k) for its value k steps earlier. Added columns have other tuples, so that they
#: cannot clash with a name of the user's.
Key = Any
#: The outcome as it is analysed: `Question.lag` steps later, and as an indicator if one level is asked about.
OUTCOME = ("outcome",)
#: Rows that each optional covariate needs. At 20, such covariates add about a twentieth to the variance.
ROWS_PER_COVARIATE = 20


@dataclass(frozen=True)
class Question:
    """The arguments of `Result.effect`, once checked."""

    cause: str
    outcome: str
    values: tuple[float, float] | None  # numbers or codes of levels. None asks for one more unit or level
    log_odds: bool = False
    lag: int = 0
    level: int | None = None  # of the outcome, whose probability is asked for
    through: tuple[str, ...] = ()
    holding: tuple[str, ...] = ()
    instruments: tuple[str, ...] = ()

    @property
    def variables(self) -> list[str]:
        return [self.cause, self.outcome, *self.through, *self.holding, *self.instruments]

    @property
    def change(self) -> float:
        """The change in the cause that is asked about. A slope times this is the effect."""
        return self.values[1] - self.values[0] if self.values else 1.0


@dataclass(frozen=True)
class Sample:
    """Columns by key, with the design of the sample. Every array has one entry per row."""

    columns: Mapping[Key, Column]
    values: Mapping[Key, np.ndarray]  # in the data's units, or codes of levels; NaN where missing
    groups: np.ndarray  # codes from 0, each with an intercept of its own: the domains, or a panel's units
    weights: np.ndarray
    clusters: np.ndarray | None = None  # codes of rows that are not independent, the same in every subset
    times: np.ndarray | None = None  # codes, in a panel
    #: (2, rows): for each of the two values of the cause, inverse-propensity weights that add up to 1.
    arm_weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: np.ndarray) -> "Sample":
        """These rows (a mask, or positions) with groups and times renumbered, and without `arm_weights`."""
        return Sample(
            self.columns,
            {key: cells[rows] for key, cells in self.values.items()},
            codes_of(self.groups[rows]),
            self.weights[rows],
            None if self.clusters is None else self.clusters[rows],
            None if self.times is None else codes_of(self.times[rows]),
        )

    def with_column(self, key: Key, values: np.ndarray, column: Column | None = None) -> "Sample":
        """A copy with this column added or replaced. Without `column` it is taken as plain numbers."""
        columns = {**self.columns, key: column or Column(str(key))}
        return replace(self, columns=columns, values={**self.values, key: values})

    def without_column(self, key: Key) -> "Sample":
        return replace(self, values={other: cells for other, cells in self.values.items() if other != key})

    def complete(self, keys: Iterable[Key]) -> np.ndarray:
        """A mask (rows,) of the rows in which none of these columns is missing."""
        return ~np.any([np.isnan(self.values[key]) for key in keys], axis=0)

    def within(self, matrix: np.ndarray) -> np.ndarray:
        """`matrix`, of shape (rows,) or (rows, k), less each group's weighted mean."""
        return centred(matrix.T, self.groups, self.weights).T


def codes_of(labels: np.ndarray) -> np.ndarray:
    """Renumber non-negative integers (rows,) from 0, in the same order, so that no code is unused."""
    new_codes = np.cumsum(np.bincount(labels) > 0) - 1
    return new_codes[labels]
