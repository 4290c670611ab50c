"""The standardised data that every score reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..constants import KNOCKOUT_CHANCE, LEAST_WITHIN_SPREAD

ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Dataset:
    """The columns that vary within domains, in an order that the data decide.

    That order makes seeded searches and tie-breaks blind to the order in which columns came.
    """

    names: list[str]  # of all the user's columns
    labels: list[str]  # of the domains
    columns: np.ndarray  # the user's position of each searched variable
    domain_level: np.ndarray  # the user's positions of columns that vary between domains only
    values: np.ndarray  # variables x rows, grouped by domain; mean 0, variance 1 within domains
    counts: np.ndarray  # rows per domain
    centres: np.ndarray
    scales: np.ndarray
    knocked_out: np.ndarray  # variables x domains: held constant there
    kurtosis: np.ndarray  # within domains
    products: np.ndarray  # values @ values.T
    time_order: bool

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


def blocks_of(counts: np.ndarray) -> list[slice]:
    ends = np.cumsum(counts).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def standardise(
    names: list[str], labels: list[str], values: np.ndarray, counts: np.ndarray, time_order: bool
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
    # The late digits of a statistic that ignores units, so that the order tells nothing of causes.
    statistic = np.log(kurtosis[varying] * ((products[varying] / values.shape[1]) ** 2).sum(axis=1))
    columns = varying[np.argsort(statistic * 37 % 1, kind="stable")]
    return Dataset(
        names=names,
        labels=labels,
        columns=columns,
        domain_level=np.flatnonzero(flat.all(axis=1) & (spans > noise.max(axis=1))),
        values=_moved_to_front(values, columns),
        counts=counts,
        centres=centres[columns],
        scales=scales[columns],
        knocked_out=knocked_out[columns],
        kurtosis=kurtosis[columns],
        products=products[np.ix_(columns, columns)],
        time_order=time_order,
    )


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
