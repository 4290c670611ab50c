"""From a table's columns to a `Dataset`: find those that vary, scale them, and put them in order."""

from typing import NamedTuple

import numpy as np

from ..groups import blocks_of
from .columns import Column, Context
from .dataset import Dataset
from .imputation import Gaps

#: Below this share of its whole spread, a column's spread within domains is the rounding of float32.
LEAST_WITHIN_SPREAD = 1e-7
#: A column is knocked out in a domain if ties would make it constant there less often than this.
KNOCKOUT_CHANCE = 1e-3

FLOAT_ROUNDING = 4 * np.finfo(float).eps
HASH_FACTOR = 37  # any would do that scrambles the order, and does not blow up rounding


class WithinMoments(NamedTuple):
    mean: float  # over all rows
    sd: float  # around each domain's mean
    kurtosis: float  # likewise; 3 for a Gaussian, and 0 for a constant


def moments_within(column: np.ndarray, counts: np.ndarray) -> WithinMoments:
    """The overall mean, and the within-domain sd and kurtosis, of a finite `column` (rows,).

    The rows are sorted by domain, with `counts` (domains,) > 0 rows in each. With d the deviations from the
    domains' means, sd^2 = mean(d^2), with no correction for degrees of freedom, and kurtosis = mean(d^4) /
    sd^4. Both are 0 if every d is exactly 0. A column that is constant within domains may instead give those
    of its means' rounding errors.
    """
    sums = np.add.reduceat(column, np.cumsum(counts) - counts)  # (domains,)
    mean = sums.sum() / len(column)
    squares = np.repeat(sums / counts, counts)  # one array serves every step, for speed on many rows
    squares -= column  # -d
    largest = max(squares.max(), -squares.min())
    if not largest:
        return WithinMoments(mean, 0.0, 0.0)
    squares /= largest  # so that the powers neither overflow nor vanish
    squares *= squares  # (d / largest)^2
    variance = squares.mean()
    return WithinMoments(mean, np.sqrt(variance) * largest, squares @ squares / len(column) / variance**2)


def varies_within(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Mark the columns of `values` (columns, rows) that have two distinct values within some domain.

    The rows are sorted by domain, with `counts` (domains,) rows in each. NaN is ignored. Returns (columns,).
    """
    blocks = blocks_of(counts)  # a slice of rows for each domain

    def varies(cells: np.ndarray) -> bool:
        return any(np.fmax.reduce(cells[block]) > np.fmin.reduce(cells[block]) for block in blocks)

    return np.array([varies(cells) for cells in values], bool)


def standardise(
    described: list[Column],
    labels: list[str],
    values: np.ndarray,
    counts: np.ndarray,
    time_order: bool,
    gaps: Gaps | None = None,
) -> Dataset:
    """Build a standardised data set from finite `values` (columns, rows), which it overwrites.

    The rows are sorted by domain. `described` has one entry per column, and `labels` and `counts` each
    domain's name and number of rows. `time_order` says that a domain's rows are a time series. `gaps` holds
    the imputations of missing cells, which are rescaled as their columns are.

    The columns that vary within some domain become the variables, with overall mean 0 and pooled
    within-domain variance 1. They are sorted by a hash of their content, so that the user's order cannot
    matter, with added lags, trends and factors (`Context`) last. A column that is constant in every domain is
    a "trait", kept as one value per domain; `domain_level` lists the traits that differ between domains.
    `knocked_out` (variables, domains) marks where a variable is constant beyond chance, as if an experiment
    had fixed it.
    """
    starts = np.cumsum(counts) - counts
    low = np.minimum.reduceat(values, starts, axis=1)  # (columns, domains), as is `high`
    high = np.maximum.reduceat(values, starts, axis=1)
    # `flat` is (columns, domains), and `differs` (columns,).
    flat, differs = _flat_in_domain_and_varying_overall(low, high)
    is_trait = flat.all(axis=1)
    varying = np.flatnonzero(~is_trait)

    centres, scales, kurtosis = np.zeros((3, len(values)))
    knocked_out = np.zeros_like(flat)
    for index in varying:
        knocked_out[index] = _constant_beyond_chance(values[index], flat[index], low[index], counts)
        centres[index], scales[index], kurtosis[index] = moments_within(values[index], counts)
        values[index] -= centres[index]
        values[index] /= scales[index]
    values[is_trait] = 0

    is_context = np.array([isinstance(described[index], Context) for index in varying], bool)
    # `lexsort` sorts by its last key first.
    columns = varying[np.lexsort((_content_hashes(values, kurtosis, varying), is_context))]
    centres = centres[columns]
    scales = scales[columns]
    gaps = gaps and gaps.of(columns)
    return Dataset(
        described=described,
        labels=labels,
        columns=columns,
        domain_level=np.flatnonzero(is_trait & differs),
        values=_take_in_place(values, columns),
        counts=counts,
        centres=centres,
        scales=scales,
        knocked_out=knocked_out[columns],
        time_order=time_order,
        gaps=gaps and gaps.rescaled(1 / scales, -centres / scales),  # a factor, and then a shift
        traits={index: low[index] for index in np.flatnonzero(is_trait).tolist()},
    )


def _flat_in_domain_and_varying_overall(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where a column is constant up to rounding, from its least and greatest values (columns, domains).

    It is constant in a domain if its range there is at most `FLOAT_ROUNDING` times its magnitude, or
    `LEAST_WITHIN_SPREAD` times the median of the domains' ranges. It is constant in every domain if even its
    widest range is at most the largest such rounding error, or `LEAST_WITHIN_SPREAD` times its overall range.

    Returns that mask (columns, domains), and a mask (columns,) of those whose overall range exceeds rounding.
    """
    widths = high - low
    spans = high.max(axis=1) - low.min(axis=1)  # (columns,): the range over all domains
    rounding = FLOAT_ROUNDING * np.maximum(abs(low), abs(high))
    # Judged by the median domain, so that one wild value does not make all the others look constant.
    flat = widths <= np.maximum(rounding, LEAST_WITHIN_SPREAD * np.median(widths, axis=1, keepdims=True))
    flat[widths.max(axis=1) <= np.maximum(rounding.max(axis=1), LEAST_WITHIN_SPREAD * spans)] = True
    return flat, spans > rounding.max(axis=1)


def _content_hashes(values: np.ndarray, kurtosis: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each `chosen` column of the standardised `values` (columns, rows), to sort by.

    It is the fractional part of ``HASH_FACTOR log(kurtosis_i sum_j cov_ij^2)``. That ignores units, signs and
    the order of rows and columns, and its fraction tells nothing of which column is a cause.
    """
    covariances = (values @ values.T)[chosen] / values.shape[1]
    return HASH_FACTOR * np.log(kurtosis[chosen] * (covariances**2).sum(axis=1)) % 1


def _take_in_place(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """``values[chosen]``, by swaps within `values` (columns, rows), so that no second copy is held."""
    held = list(range(len(values)))  # the column that each place holds
    for target, column in enumerate(chosen.tolist()):
        source = held.index(column)
        if source != target:
            values[target], values[source] = values[source], values[target].copy()
            held[target], held[source] = column, held[target]
    return values[: len(chosen)]


def _constant_beyond_chance(
    column: np.ndarray, flat: np.ndarray, levels: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Mark the domains in which `column` (rows,) is held constant, and not merely tied by chance.

    The rows are sorted by domain. `flat`, `levels` and `counts` are (domains,): whether the column is
    constant there, at what value, and the number of rows n. The column must vary in some domain.

    If a share p of the rows of the domains where it varies have that value, the chance of the tie is
    ``p^(n - 1)``. The mask (domains,) has the `flat` domains of over 2 rows in which that chance is below
    `KNOCKOUT_CHANCE` / domains (Bonferroni).
    """
    candidates = flat & (counts > 2)
    if not candidates.any():
        return candidates
    others = np.sort(column[np.repeat(~flat, counts)])
    # (domains,): how many of `others` equal each domain's level.
    ties = np.searchsorted(others, levels, "right") - np.searchsorted(others, levels, "left")
    chances = (ties / len(others)) ** (counts - 1)
    return candidates & (chances < KNOCKOUT_CHANCE / len(counts))
