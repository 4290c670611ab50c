"""A question, and the columns that answer it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from ...data.columns import Column

#: A column's name, or (name, k) for its value k steps earlier.
Key = Any


@dataclass(frozen=True)
class Question:
    cause: str
    outcome: str
    values: tuple[float, float] | None  # numbers or codes of levels. None asks for one more unit or level
    log_odds: bool = False
    lag: int = 0
    level: int | None = None  # of the outcome, whose probability is asked for
    through: tuple[str, ...] = ()
    holding: tuple[str, ...] = ()
    instruments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sample:
    """Every array has one entry per row."""

    columns: Mapping[Key, Column]
    values: Mapping[Key, np.ndarray]  # in the data's units, or codes of levels; NaN where missing
    groups: np.ndarray  # codes from 0, each with an intercept of its own: the domains, or a panel's units
    weights: np.ndarray
    clusters: np.ndarray | None = None  # codes of rows that are not independent
    times: np.ndarray | None = None  # codes, in a panel

    def __len__(self) -> int:
        return len(self.groups)

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(
            self.columns,
            {key: cells[rows] for key, cells in self.values.items()},
            codes_of(self.groups[rows]),
            self.weights[rows],
            None if self.clusters is None else codes_of(self.clusters[rows]),
            None if self.times is None else codes_of(self.times[rows]),
        )

    def with_column(self, key: Key, values: np.ndarray, column: Column | None = None) -> "Sample":
        """Without `column`, it is taken as plain numbers."""
        columns = {**self.columns, key: column or Column(str(key))}
        return replace(self, columns=columns, values={**self.values, key: values})

    def complete(self, keys: Iterable[Key]) -> np.ndarray:
        """Mark the rows that have all these columns."""
        return ~np.any([np.isnan(self.values[key]) for key in keys], axis=0)

    def within(self, matrix: np.ndarray) -> np.ndarray:
        """(rows, ...) less each group's weighted mean."""
        totals = np.bincount(self.groups, self.weights)
        sums = group_sums((matrix.T * self.weights).T, self.groups)
        return matrix - (sums.T / totals).T[self.groups]


def codes_of(labels: np.ndarray) -> np.ndarray:
    """Whole numbers from 0, renumbered so that none is unused."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def group_sums(matrix: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(rows, ...) to (groups, ...)."""
    indicators = csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)))
    return indicators @ matrix
