"""The standardised data that every score reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from ..constants import RESIDUAL_ROWS, ROWS_PER_SPLINE
from ..time.inflation import INDEPENDENT, VarianceInflation
from .columns import Column, Context
from .imputation import Gaps
from .sampling import Sampling

#: Below this share of its whole spread, a column's spread within domains is the rounding of float32.
LEAST_WITHIN_SPREAD = 1e-7
#: A column is knocked out in a domain if ties would make it constant there less often than this.
KNOCKOUT_CHANCE = 1e-3

ROUNDING = 4 * np.finfo(float).eps
HASH_FACTOR = 37  # any would do that scrambles the order, and does not blow up rounding


@dataclass(frozen=True)
class Dataset:
    """The columns that vary within domains, in an order that the data decide.

    That order makes seeded searches and tie-breaks blind to the order in which columns came.
    """

    described: list[Column]  # all the user's columns
    labels: list[str]  # of the domains
    columns: np.ndarray  # the user's position of each searched variable
    domain_level: np.ndarray  # the user's positions of columns that vary between domains only
    values: np.ndarray  # variables x rows, grouped by domain; mean 0, variance 1 within domains
    counts: np.ndarray  # rows per domain
    centres: np.ndarray
    scales: np.ndarray
    knocked_out: np.ndarray  # variables x domains: held constant there
    time_order: bool
    gaps: Gaps | None  # `values` has the first of its imputations
    sampling: Sampling = field(default_factory=Sampling)
    dependence: VarianceInflation = (
        INDEPENDENT  # between rows: by the sampling, or in time beyond their context
    )
    times: np.ndarray | None = None  # of each row, where all domains share effects of the time
    wide: "Dataset | None" = None  # the same rows with their `Context`, which comes after these variables
    real: "Dataset | None" = None  # beside stand-ins: a sample of the rows that they stand for
    #: The columns that are constant within every domain, by the user's position: their value in each.
    traits: dict[int, np.ndarray] = field(default_factory=dict)
    #: By name, the share of each column's cells that were missing, in rows that were dropped too.
    gap_shares: Mapping[str, float] = field(default_factory=dict)
    #: By name, the columns that others fix exactly. Here they are constant.
    copies: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.described]

    def column(self, variable: int) -> Column:
        return self.described[self.columns[variable]]

    @cached_property
    def discrete(self) -> np.ndarray:
        return np.array([self.described[column].is_discrete for column in self.columns], bool)

    @cached_property
    def counted(self) -> np.ndarray:
        return np.array([self.described[c].kind == "count" for c in self.columns], bool) & ~self.is_context

    @property
    def continuous(self) -> np.ndarray:
        """The variables whose noise is taken as Gaussian."""
        return ~(self.discrete | self.counted)

    def counts_of(self, variable: int) -> np.ndarray:
        """A count in its own units. Filled cells are rounded."""
        return np.rint(self.column(variable).in_own_units(self.unscaled(variable))).clip(min=0)

    @cached_property
    def is_context(self) -> np.ndarray:
        return np.array([isinstance(self.described[column], Context) for column in self.columns], bool)

    @cached_property
    def clocks(self) -> list[int]:
        """The variables that hold the time, in which each period has a slope of its own."""
        described = enumerate(map(self.column, range(self.size)))
        return [v for v, column in described if isinstance(column, Context) and column.role == "drift"]

    @property
    def filled(self) -> np.ndarray | None:
        """variables x rows: the cells that were missing."""
        return self.gaps.missing if self.gaps else None

    @cached_property
    def weights(self) -> np.ndarray:
        """Of the rows, with a mean of 1: in each domain or, for stand-ins, over all."""
        if self.sampling.stand_in:
            return np.asarray(self.sampling.copies) * self.dependence.covariance
        return self.sampling.weights_within(self.counts)

    @cached_property
    def totals(self) -> np.ndarray:
        """Of `weights` in each domain."""
        return np.add.reduceat(self.weights, self.starts) if self.sampling.stand_in else self.counts

    @property
    def only_moments(self) -> bool:
        """Whether there are stand-ins alone, of which nothing but the means and covariances is real."""
        return self.sampling.stand_in and self.real is None

    def standing_for(self, copies: np.ndarray) -> "Dataset":
        """With each row as a stand-in for so many."""
        share = self.rows / copies.sum()
        return replace(
            self, sampling=Sampling(copies, stand_in=True), dependence=VarianceInflation(share, share)
        )

    @cached_property
    def products(self) -> np.ndarray:
        return self.values @ self.values.T

    def imputations(self, variables: list[int] | slice = slice(None)) -> Iterator[np.ndarray]:
        """The values of these variables under each imputation, or once if they have no gap."""
        values = self.values[variables]
        yield values
        if gaps := self.gaps and self.gaps.of(np.arange(self.size)[variables]):
            for cells in np.hstack(gaps.draws)[1:]:
                values = values.copy()
                values[gaps.missing] = cells
                yield values

    @cached_property
    def stacked(self) -> "Dataset":
        """Each row once for every imputation, one after the other. They count as much as they did before."""
        if not self.gaps and not (self.wide and self.wide.gaps):
            return replace(self)
        if self.wide:
            return self.wide.stacked.present()
        values = np.stack(list(self.imputations()), axis=-1)
        copies, single = values.shape[-1], self.inflation
        rows = np.repeat(np.arange(self.rows), copies)
        return replace(
            self.of_rows(rows, values.reshape(self.size, -1), None),
            dependence=VarianceInflation(copies * single.mean, copies * single.covariance),
        )

    def of_rows(self, rows: np.ndarray, values: np.ndarray, gaps: Gaps | None) -> "Dataset":
        counts, times = (
            np.bincount(self.domain_of_row[rows]),
            None if self.times is None else self.times[rows],
        )
        return replace(
            self, values=values, counts=counts, gaps=gaps, sampling=self.sampling[rows], times=times
        )

    @cached_property
    def inflation(self) -> VarianceInflation:
        """`dependence`, times the inflation by filled cells, which add noise and no information."""
        seen = 1.0 if self.filled is None else 1 - self.filled.mean()
        return VarianceInflation(
            self.dependence.mean * (1 / seen + 1 - seen), self.dependence.covariance / seen**2
        )

    def present(self) -> "Dataset":
        """Without the context, which `wide` keeps."""
        described = [column for column in self.described if not isinstance(column, Context)]
        if len(described) == len(self.described):
            return self
        size = self.size - self.is_context.sum()
        return replace(
            self.keeping(slice(size)),
            described=described,
            domain_level=self.domain_level[self.domain_level < len(described)],
            wide=self if 0 < size < self.size else None,
        )

    def keeping(self, variables: np.ndarray | slice) -> "Dataset":
        by_variable = ("columns", "values", "centres", "scales", "knocked_out")
        gaps = self.gaps and self.gaps.of(np.arange(self.size)[variables])
        return replace(self, **{name: getattr(self, name)[variables] for name in by_variable}, gaps=gaps)

    def extended(self, columns: Sequence[Context], values: np.ndarray) -> "Dataset":
        """With further variables, which have no gaps and need no standardising."""
        count, gaps = len(columns), self.gaps
        if gaps:
            none = [gaps.draws[0][:, :0]] * count
            gaps = Gaps(np.pad(gaps.missing, ((0, count), (0, 0))), gaps.draws + none)
        return replace(
            self,
            described=[*self.described, *columns],
            columns=np.append(self.columns, len(self.described) + np.arange(count)),
            values=np.vstack([self.values, values]),
            centres=np.pad(self.centres, (0, count)),
            scales=np.pad(self.scales, (0, count), constant_values=1),
            knocked_out=np.pad(self.knocked_out, ((0, count), (0, 0))),
            gaps=gaps,
        )

    def unscaled(self, variable: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The values before standardising; for a discrete variable, its levels' codes."""
        values = self.values[variable, rows] * self.scales[variable] + self.centres[variable]
        return np.rint(values) if self.discrete[variable] else values

    @cached_property
    def unmeasured(self) -> np.ndarray:
        """variables x domains: never observed there."""
        if self.filled is None:
            return np.zeros_like(self.knocked_out)
        return np.logical_and.reduceat(self.filled, self.starts, axis=1)

    def observed(self, family: list[int]) -> np.ndarray:
        """Mark the rows in which a family was measured, and its last member not held constant."""
        rows = ~self.knocked_out[family[-1], self.domain_of_row]
        return rows if self.filled is None else rows & ~self.filled[family].any(axis=0)

    @cached_property
    def sample_rows(self) -> np.ndarray:
        """Rows that need no weights and, where there are very many, as equal a number from each domain."""
        if self.wide:
            return self.wide.sample_rows
        if self.sampling.weights is None and self.rows <= RESIDUAL_ROWS:
            return np.arange(self.rows)
        rows = self.shuffled_within_domains(0)
        rows = rows[self.sampling[rows].thinned(self.counts)]
        if len(rows) <= RESIDUAL_ROWS:
            return rows
        counts = np.bincount(self.domain_of_row[rows])
        place = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
        return rows[place < max(np.partition(place, RESIDUAL_ROWS)[RESIDUAL_ROWS], ROWS_PER_SPLINE)]

    @cached_property
    def sample(self) -> "Dataset":
        """The `sample_rows`, on which ranks and residuals are examined."""
        if self.real:
            return self.real
        if self.wide:
            return self.wide.sample.present()
        if self.sampling.weights is None and self.rows <= RESIDUAL_ROWS:
            return replace(self)
        rows = self.sample_rows
        sample = self.of_rows(rows, self.values[:, rows], self.gaps and self.gaps.of(range(self.size), rows))
        # Thinning has paid for the weights already.
        left = (
            1.0
            if self.sampling.weights is None
            else max(len(rows) / self.rows, 1 / self.dependence.covariance)
        )
        dependence = VarianceInflation(max(self.dependence.mean * left, 1), self.dependence.covariance * left)
        return replace(sample, sampling=Sampling(), dependence=dependence)

    def subset(self, rows: np.ndarray, variables: Sequence[int] | None = None) -> "Dataset":
        """These rows, in rising order. Its columns are `variables` or, by default, all the user's."""
        if self.wide and variables is None:
            return self.wide.subset(rows).present()
        chosen = list(range(self.size) if variables is None else variables)
        places = self.columns if variables is None else np.arange(len(chosen))
        described = self.described if variables is None else [self.column(variable) for variable in chosen]
        variable_at, values = np.zeros(len(described), int), np.zeros((len(described), len(rows)))
        variable_at[places], values[places] = chosen, self.values[np.array(chosen, int)[:, None], rows]
        domains, counts = np.unique(self.domain_of_row[rows], return_counts=True)
        gaps = self.gaps and self.gaps.of(variable_at, rows)
        part = standardise(
            described, [self.labels[d] for d in domains], values, counts, self.time_order, gaps
        )
        scales, centres = self.scales[variable_at[part.columns]], self.centres[variable_at[part.columns]]
        return replace(
            part,
            centres=centres + scales * part.centres,  # in the units of this data set
            scales=scales * part.scales,
            sampling=self.sampling[rows],
            dependence=self.dependence,
            gap_shares=self.gap_shares,
            times=None if self.times is None else self.times[rows],
        )

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def rows(self) -> int:
        return self.values.shape[1]

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def blocks(self) -> list[slice]:
        return blocks_of(self.counts)

    @cached_property
    def domain_of_row(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def within(self, values: np.ndarray) -> np.ndarray:
        """(..., rows) less each domain's mean."""
        return values - np.repeat(
            np.add.reduceat(values, self.starts, axis=-1) / self.counts, self.counts, -1
        )

    def names_of(self, variables: np.ndarray) -> list[str]:
        """In the user's order."""
        return [self.names[column] for column in np.sort(self.columns[variables])]

    def shuffled(self, seed: int) -> np.ndarray:
        """The rows in a seeded order that is blind to the order in which rows and domains came."""
        content = np.einsum("v,vr,vr->r", np.sqrt(np.arange(2, self.size + 2)), self.values, self.values)
        return np.argsort(content)[np.random.default_rng(seed).permutation(self.rows)]

    def shuffled_within_domains(self, seed: int) -> np.ndarray:
        rows = self.shuffled(seed)
        return rows[np.argsort(self.domain_of_row[rows], kind="stable")]

    def searched(self, matrix: np.ndarray) -> np.ndarray:
        """Restrict a matrix over the user's columns to the searched variables."""
        return matrix[np.ix_(self.columns, self.columns)]

    def restored(self, matrix: np.ndarray) -> np.ndarray:
        """The inverse of `searched`, with zeros for the columns that were left out."""
        whole = np.zeros((len(self.names), len(self.names)), matrix.dtype)
        whole[np.ix_(self.columns, self.columns)] = matrix
        return whole


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The standard normal quantiles of the ranks along the last axis."""
    return ndtri(rankdata(values, axis=-1) / (values.shape[-1] + 1))


def blocks_of(counts: np.ndarray) -> list[slice]:
    ends = np.cumsum(counts).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def standardise(
    described: list[Column],
    labels: list[str],
    values: np.ndarray,
    counts: np.ndarray,
    time_order: bool,
    gaps: Gaps | None = None,
) -> Dataset:
    """Build a data set from finite `values` (variables x rows, grouped by domain), which it overwrites."""
    starts = np.cumsum(counts) - counts
    low, high = np.minimum.reduceat(values, starts, axis=1), np.maximum.reduceat(values, starts, axis=1)
    widths, spans = high - low, high.max(axis=1) - low.min(axis=1)
    noise = ROUNDING * np.maximum(abs(low), abs(high))
    # Judged by the median domain, so that one wild value does not make all the others look constant.
    flat = widths <= np.maximum(noise, LEAST_WITHIN_SPREAD * np.median(widths, axis=1, keepdims=True))
    flat[widths.max(axis=1) <= np.maximum(noise.max(axis=1), LEAST_WITHIN_SPREAD * spans)] = True
    varying = np.flatnonzero(~flat.all(axis=1))

    centres, scales, kurtosis = np.zeros((3, len(values)))
    knocked_out = np.zeros_like(flat)
    for index in varying:
        column = values[index]
        knocked_out[index] = _knockouts(column, flat[index], low[index], counts)
        means = np.add.reduceat(column, starts) / counts
        squares = np.repeat(means, counts)
        squares -= column
        squares /= spans[index]  # so that they neither overflow nor vanish
        squares *= squares
        variance = squares.mean()
        kurtosis[index] = squares @ squares / len(squares) / variance**2
        centres[index], scales[index] = means @ counts / len(column), np.sqrt(variance) * spans[index]
        column -= centres[index]
        column /= scales[index]

    values[flat.all(axis=1)] = 0
    products = values @ values.T
    # A hash of a statistic that ignores units: its fraction, once it is scaled up, tells nothing of causes.
    statistic = np.log(kurtosis[varying] * ((products[varying] / values.shape[1]) ** 2).sum(axis=1))
    last = [isinstance(described[index], Context) for index in varying]
    columns = varying[np.lexsort((statistic * HASH_FACTOR % 1, last))]
    centres, scales, gaps = centres[columns], scales[columns], gaps and gaps.of(columns)
    dataset = Dataset(
        described=described,
        labels=labels,
        columns=columns,
        domain_level=np.flatnonzero(flat.all(axis=1) & (spans > noise.max(axis=1))),
        values=_moved_to_front(values, columns),
        counts=counts,
        centres=centres,
        scales=scales,
        knocked_out=knocked_out[columns],
        time_order=time_order,
        gaps=gaps and gaps.rescaled(1 / scales, -centres / scales),
        traits={index: low[index] for index in np.flatnonzero(flat.all(axis=1)).tolist()},
    )
    vars(dataset)["products"] = products[np.ix_(columns, columns)]  # which took a pass over all rows
    return dataset


def _moved_to_front(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """``values[chosen]`` without a second copy of the data."""
    held = list(range(len(values)))
    for target, variable in enumerate(chosen.tolist()):
        source = held.index(variable)
        values[target], values[source] = values[source], values[target].copy()
        held[target], held[source] = variable, held[target]
    return values[: len(chosen)]


def _knockouts(column: np.ndarray, flat: np.ndarray, levels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Mark the domains in which a column is constant, unless ties elsewhere make that likely by chance."""
    suspects = flat & (counts > 2)
    if suspects.any():
        free = np.sort(column[np.repeat(~flat, counts)])
        ties = np.searchsorted(free, levels, "right") - np.searchsorted(free, levels, "left")
        suspects &= (ties / len(free)) ** (counts - 1) < KNOCKOUT_CHANCE / len(counts)
    return suspects
