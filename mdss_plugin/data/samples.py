"""Other rows of one data set: subsets, the sample for diagnostics, and the stacked imputations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ..constants import JITTER, RESIDUAL_ROWS, ROWS_PER_SPLINE
from .context import without_context
from .dataset import Dataset
from .imputation import Gaps
from .inflation import VarianceInflation
from .sampling import Sampling
from .standardising import standardise

T = TypeVar("T")


def _once_per_dataset(function: Callable[[Dataset], T]) -> Callable[[Dataset], T]:
    """Cache the answer while its data set lives. An answer that held the data set would keep it for ever."""
    answers: WeakKeyDictionary[Dataset, T] = WeakKeyDictionary()

    @wraps(function)
    def cached(dataset: Dataset) -> T:
        if dataset not in answers:
            answers[dataset] = function(dataset)
        return answers[dataset]

    return cached


def imputations(dataset: Dataset, variables: list[int] | slice = slice(None)) -> Iterator[np.ndarray]:
    """Yield the values (chosen `variables`, rows) under each imputation, or just once if none is missing.

    `dataset.values` (variables, rows) holds the first imputation already, so only the later ones are filled
    in. `dataset.gaps` is None for complete data, and `gaps.of` gives None if the chosen variables are
    complete.
    """
    values = dataset.values[variables]
    yield values
    gaps = dataset.gaps and dataset.gaps.of(np.arange(dataset.size)[variables])
    if gaps:
        # Each variable's draws are (imputations, its missing cells). Side by side, they follow the order in
        # which the mask `missing` (chosen variables, rows) lists the cells.
        for cells in np.hstack(gaps.draws)[1:]:
            values = values.copy()
            values[gaps.missing] = cells
            yield values


@_once_per_dataset
def stacked(dataset: Dataset) -> Dataset:
    """The data set with each row once for each of its m imputations, and m times the variance inflation.

    A row's m versions are adjacent, and no cell counts as missing any more. `dataset.inflation` is the
    product of two factors: `dependence`, for dependent rows, and one for imputed cells. The result has none
    of those cells, so m times the whole product becomes its `dependence`, and rows / inflation stays the
    same. A data set without missing cells is only copied. If it has a version with added lags, trends or
    factors (`with_context`), that version is stacked, and the added columns are then set aside again.
    """
    if dataset.with_context:
        return without_context(stacked(dataset.with_context))
    if not dataset.gaps:
        return replace(dataset)
    # (variables, rows, m)
    values = np.stack(list(imputations(dataset)), axis=-1)
    copies = values.shape[-1]
    rows = np.repeat(np.arange(dataset.rows), copies)
    # None: there are no missing cells.
    repeated = with_rows(dataset, rows, values.reshape(dataset.size, -1), None)
    single = dataset.inflation
    return replace(repeated, dependence=VarianceInflation(copies * single.mean, copies * single.covariance))


def with_rows(dataset: Dataset, rows: np.ndarray, values: np.ndarray, gaps: Gaps | None) -> Dataset:
    """The data set with these `rows`, given their `values` (variables, chosen rows), on the same scales.

    `rows` holds positions, which may repeat. They must stay grouped by domain, in the domains' order, and
    include every domain. `gaps` describes the missing cells among `values`, or is None. The domains, weights,
    clusters and times have one entry per row, and are taken at `rows`.
    """
    return replace(
        dataset,
        values=values,
        counts=np.bincount(dataset.domain_of_row[rows]),
        gaps=gaps,
        sampling=dataset.sampling[rows],
        times=None if dataset.times is None else dataset.times[rows],
    )


def as_pseudo_data(dataset: Dataset, frequencies: np.ndarray) -> Dataset:
    """The data set with frequency weights (rows,), and a variance inflation of rows / sum(frequencies)."""
    share = dataset.rows / frequencies.sum()
    sampling = Sampling(frequencies, pseudo_data=True)
    return replace(dataset, sampling=sampling, dependence=VarianceInflation(share, share))


@_once_per_dataset
def sample_rows(dataset: Dataset) -> np.ndarray:
    """The positions of a sample of rows that can be analysed without weights, grouped by domain.

    Unweighted data of at most `RESIDUAL_ROWS` rows are taken whole. Otherwise the rows are shuffled within
    domains, and thinned by any weights. If over `RESIDUAL_ROWS` remain, each domain is cut to a common cap:
    the largest that leaves at most that many in all, but at least `ROWS_PER_SPLINE`, the rows that one
    regression term needs. A data set that has a version with added lags or factors (`with_context`) uses that
    version's sample, so that both get the same rows.
    """
    if dataset.with_context:
        return sample_rows(dataset.with_context)
    if dataset.sampling.weights is None and dataset.rows <= RESIDUAL_ROWS:
        return np.arange(dataset.rows)
    rows = shuffled_within_domains(dataset, seed=0)
    rows = rows[dataset.sampling[rows].thinned(dataset.counts)]  # by a mask of the rows to keep
    if len(rows) <= RESIDUAL_ROWS:
        return rows
    counts = np.bincount(dataset.domain_of_row[rows])
    place_in_domain = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    # At most `RESIDUAL_ROWS` places lie below the order statistic of that rank.
    per_domain = np.partition(place_in_domain, RESIDUAL_ROWS)[RESIDUAL_ROWS]
    return rows[place_in_domain < max(per_domain, ROWS_PER_SPLINE)]


@_once_per_dataset
def sample_of(dataset: Dataset) -> Dataset:
    """The `sample_rows` as an unweighted data set, on which ranks and residuals are examined.

    For weighted rows, the design effects are roughly corrected: times the share of rows kept, but not to
    below 1. Rows made up for a summary are returned whole, with their weights.
    """
    if dataset.only_moments:  # a part of such rows would lose their moments, so they keep their weights
        return replace(dataset)
    if dataset.with_context:
        return without_context(sample_of(dataset.with_context))
    if dataset.sampling.weights is None and dataset.rows <= RESIDUAL_ROWS:
        return replace(dataset)
    rows = sample_rows(dataset)
    gaps = dataset.gaps and dataset.gaps.of(range(dataset.size), rows)
    sample = with_rows(dataset, rows, dataset.values[:, rows], gaps)
    whole, share = dataset.dependence, 1.0
    if dataset.sampling.weights is not None:  # thinning has already lost the rows that weights cost
        share = max(len(rows) / dataset.rows, 1 / whole.covariance)
    dependence = VarianceInflation(max(whole.mean * share, 1), whole.covariance * share)
    return replace(sample, sampling=Sampling(), dependence=dependence)


def subset(dataset: Dataset, rows: np.ndarray, variables: Sequence[int] | None = None) -> Dataset:
    """The data set of these `rows` (positions, in rising order), standardised afresh.

    Its columns are `variables`, in that order, or all the user's if that is None. In the latter case any
    added lags or factors (`with_context`) are subset too, and a column that was not searched is 0 throughout.
    Domains without a chosen row are dropped. The centres and scales are composed with the old ones, so that
    ``centre + scale * value`` is still the unstandardised value. `dependence`, the variance inflation by
    dependent rows, and `gap_shares`, the shares of missing cells, stay those of the whole data set.
    """
    if dataset.with_context and variables is None:
        return without_context(subset(dataset.with_context, rows))
    # `described` lists the new columns, and the old variable `chosen[i]` goes to column `positions[i]`.
    if variables is None:
        chosen, positions, described = list(range(dataset.size)), dataset.columns, dataset.described
    else:
        chosen, positions = list(variables), np.arange(len(variables))
        described = [dataset.column(variable) for variable in chosen]
    # (new columns,): the old variable of each. A column that was not searched gets 0 as a placeholder, and
    # values of 0, so that `standardise` leaves it out again.
    variable_at = np.zeros(len(described), int)
    variable_at[positions] = chosen
    # (new columns, chosen rows), from `dataset.values` (variables, rows).
    values = np.zeros((len(described), len(rows)))
    values[positions] = dataset.values[np.array(chosen, int)[:, None], rows]
    domains, counts = np.unique(dataset.domain_of_row[rows], return_counts=True)
    labels = [dataset.labels[domain] for domain in domains]
    gaps = dataset.gaps and dataset.gaps.of(variable_at, rows)
    part = standardise(described, labels, values, counts, dataset.time_order, gaps)
    # The old index of each new variable: `part.columns` holds their positions among the new columns.
    kept = variable_at[part.columns]
    return replace(
        part,
        centres=dataset.centres[kept] + dataset.scales[kept] * part.centres,
        scales=dataset.scales[kept] * part.scales,
        sampling=dataset.sampling[rows],
        dependence=dataset.dependence,
        gap_shares=dataset.gap_shares,
        times=None if dataset.times is None else dataset.times[rows],
    )


def shuffled(dataset: Dataset, seed: int) -> np.ndarray:
    """A seeded permutation (rows,) of the row positions, applied after sorting the rows by their content.

    The sort key is a sum of squares of `dataset.values` (variables, rows), with an arbitrary factor for each
    variable. So the order in which the rows came matters only among those whose keys tie, as when their
    values are the same or differ only in sign.
    """
    factors = np.sqrt(np.arange(2, dataset.size + 2))
    row_hashes = np.einsum("v,vr,vr->r", factors, dataset.values, dataset.values)
    # The default sort would break ties differently on each kind of processor.
    return np.argsort(row_hashes, kind="stable")[np.random.default_rng(seed).permutation(dataset.rows)]


def shuffled_within_domains(dataset: Dataset, seed: int) -> np.ndarray:
    """`shuffled`, and then grouped by domain."""
    rows = shuffled(dataset, seed)
    return rows[np.argsort(dataset.domain_of_row[rows], kind="stable")]


def with_moments(
    values: np.ndarray, weights: np.ndarray, mean: np.ndarray, covariance: np.ndarray
) -> np.ndarray:
    """`values` (variables, rows), moved so that under the rows' `weights` they have this mean and covariance.

    A row x becomes ``mean + covariance^(1/2) S^(-1/2) (x - m)``, where m and S are the values' own moments.
    """
    shares = weights / weights.sum()
    deviations = values - (values @ shares)[:, None]
    own_covariance = (deviations * shares) @ deviations.T
    return mean[:, None] + _matrix_power(covariance, 0.5) @ _matrix_power(own_covariance, -0.5) @ deviations


def _matrix_power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    """``V diag(lambda^exponent) V'``, from the eigenvectors V and eigenvalues lambda of `covariance` (n, n).

    Eigenvalues of at most `JITTER` are dropped, as in a pseudo-inverse, so `exponent` may be negative.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    kept = eigenvalues > JITTER
    return eigenvectors[:, kept] * eigenvalues[kept] ** exponent @ eigenvectors[:, kept].T
