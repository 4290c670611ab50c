"""From a table's columns to a `Dataset`: find those that vary, scale them, and put them in order."""

import numpy as np

from .columns import Column, Context
from .dataset import Dataset
from .imputation import Gaps

#: Below this share of its whole spread, a column's spread within domains is the rounding of float32.
LEAST_WITHIN_SPREAD = 1e-7
#: A column is knocked out in a domain if ties would make it constant there less often than this.
KNOCKOUT_CHANCE = 1e-3

FLOAT_ROUNDING = 4 * np.finfo(float).eps
HASH_FACTOR = 37  # any would do that scrambles the order, and does not blow up rounding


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
    noise = FLOAT_ROUNDING * np.maximum(abs(low), abs(high))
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
    return Dataset(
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
