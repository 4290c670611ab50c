"""The standardised data that every score reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..groups import blocks_of, centred
from .columns import Column, Context
from .imputation import Gaps
from .inflation import INDEPENDENT, VarianceInflation
from .sampling import Sampling


@dataclass(frozen=True, eq=False)
class Dataset:
    """The columns that vary within domains, which are called variables, in an order that the data decide.

    That order makes seeded searches and tie-breaks blind to the order in which columns came.
    `samples` makes data sets of other rows, and `context` of other columns.
    """

    # The user's columns
    described: list[Column]
    columns: np.ndarray  # (variables,): the user's position of each
    domain_level: np.ndarray  # the user's positions of the columns that vary between domains only

    # The numbers
    values: np.ndarray  # (variables, rows), grouped by domain; mean 0, and variance 1 within domains
    centres: np.ndarray  # (variables,): the means that were taken off
    scales: np.ndarray  # (variables,): the standard deviations that were divided by
    gaps: Gaps | None  # `values` has the first of its imputations

    # The domains
    labels: list[str]
    counts: np.ndarray  # (domains,): their rows
    knocked_out: np.ndarray  # (variables, domains): held constant there

    # How the rows depend on each other
    time_order: bool
    sampling: Sampling = field(default_factory=Sampling)
    dependence: VarianceInflation = INDEPENDENT  # by the sampling, or in time
    times: np.ndarray | None = None  # (rows,): given where all domains share effects of the time

    #: The same rows with their `Context` columns, which come after these variables.
    with_context: "Dataset | None" = None
    #: The columns that are constant within every domain, by the user's position: their value in each.
    traits: dict[int, np.ndarray] = field(default_factory=dict)
    #: By name, the share of each column's cells that were missing, in rows that were dropped too.
    gap_shares: Mapping[str, float] = field(default_factory=dict)
    #: By name, the columns that others fix exactly. Here they are constant.
    copies: Mapping[str, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of variables."""
        return len(self.columns)

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @cached_property
    def names(self) -> list[str]:
        """The names of all the user's columns, those that are not searched included."""
        return [column.name for column in self.described]

    def names_of(self, variables: np.ndarray) -> list[str]:
        """The names of these `variables`, in the user's order of columns."""
        return [self.names[column] for column in np.sort(self.columns[variables])]

    def column(self, variable: int) -> Column:
        return self.described[self.columns[variable]]

    @cached_property
    def discrete(self) -> np.ndarray:
        """Mark the binary, ordinal and nominal variables, in a mask (variables,)."""
        return np.array([self.described[column].is_discrete for column in self.columns], bool)

    @cached_property
    def counted(self) -> np.ndarray:
        """Mark the user's count variables, in a mask (variables,). Their lags are not marked."""
        return np.array([self.described[c].kind == "count" for c in self.columns], bool) & ~self.is_context

    @cached_property
    def continuous(self) -> np.ndarray:
        """Mark the variables that are neither discrete nor counts, in a mask (variables,)."""
        return ~(self.discrete | self.counted)

    @cached_property
    def is_context(self) -> np.ndarray:
        """Mark the added variables (lags, trends and hidden factors), in a mask (variables,)."""
        return np.array([isinstance(self.described[column], Context) for column in self.columns], bool)

    def unscaled(self, variable: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The values before standardising; for a discrete variable, its levels' codes."""
        values = self.values[variable, rows] * self.scales[variable] + self.centres[variable]
        return np.rint(values) if self.discrete[variable] else values

    def counts_of(self, variable: int) -> np.ndarray:
        """A count variable's values (rows,), untransformed and rounded to whole numbers, 0 or more."""
        return np.rint(self.column(variable).in_own_units(self.unscaled(variable))).clip(min=0)

    @property
    def imputed(self) -> np.ndarray | None:
        """(variables, rows): the cells that were missing, if any were."""
        return self.gaps.missing if self.gaps else None

    @cached_property
    def unmeasured(self) -> np.ndarray:
        """A mask (variables, domains) of where all of a variable's cells are imputed.

        `self.imputed` (variables, rows) marks the imputed cells, and is None if there are none. Its rows are
        grouped by domain, and `self.starts` (domains,) holds each domain's first row.
        """
        if self.imputed is None:
            # `knocked_out` only lends its shape: it is a mask (variables, domains) too.
            return np.zeros_like(self.knocked_out)
        return np.logical_and.reduceat(self.imputed, self.starts, axis=1)

    def observed(self, family: list[int]) -> np.ndarray:
        """Mark the rows that measured all of `family` (parents, then child), unless the child was fixed."""
        rows = ~self.knocked_out[family[-1], self.domain_of_row]
        return rows if self.imputed is None else rows & ~self.imputed[family].any(axis=0)

    @cached_property
    def weights(self) -> np.ndarray:
        """The rows' weights (rows,): sampling weights normalised within domains, or scaled frequencies.

        The latter are for `pseudo_data`, whose rows each stand for `sampling.copies` (rows,) observations.
        They are multiplied by the variance inflation `dependence.covariance`, so that they sum to the rows
        wherever that is ``rows / sum(copies)``.
        """
        if self.sampling.pseudo_data:
            return np.asarray(self.sampling.copies) * self.dependence.covariance
        return self.sampling.weights_within(self.counts)

    @cached_property
    def totals(self) -> np.ndarray:
        """Each domain's sum of `weights`, as (domains,). But for frequency weights, that is its rows."""
        return np.add.reduceat(self.weights, self.starts) if self.sampling.pseudo_data else self.counts

    @property
    def only_moments(self) -> bool:
        """Whether the rows were made up to match a summary, so that only means and covariances are real."""
        return self.sampling.made_up

    @cached_property
    def inflation(self) -> VarianceInflation:
        """The variance inflation by dependent rows, times a rule of thumb for that by imputed cells.

        With a share s of the cells measured, that is ``1 / s + 1 - s`` for a mean (the loss of cells, plus
        the noise of one imputation), and ``1 / s^2`` for a covariance, which needs both cells of a pair.
        """
        seen = 1.0 if self.imputed is None else 1 - self.imputed.mean()
        of_means = self.dependence.mean * (1 / seen + 1 - seen)
        return VarianceInflation(of_means, self.dependence.covariance / seen**2)

    @property
    def starts(self) -> np.ndarray:
        """(domains,): the first row of each."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def blocks(self) -> list[slice]:
        """The rows of each domain."""
        return blocks_of(self.counts)

    @cached_property
    def domain_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def within(self, values: np.ndarray) -> np.ndarray:
        """`values` (..., rows) less each domain's mean."""
        return centred(values, self.domain_of_row)

    def searched(self, matrix: np.ndarray) -> np.ndarray:
        """Restrict a matrix over the user's columns to the variables."""
        return matrix[np.ix_(self.columns, self.columns)]

    def restored(self, matrix: np.ndarray) -> np.ndarray:
        """Expand `matrix` (variables, variables) to all the user's columns, as (columns, columns).

        `self.columns` (variables,) holds each searched variable's position among the user's columns. The rows
        and columns of those that were not searched are 0.
        """
        whole = np.zeros((len(self.names), len(self.names)), matrix.dtype)
        whole[np.ix_(self.columns, self.columns)] = matrix
        return whole
