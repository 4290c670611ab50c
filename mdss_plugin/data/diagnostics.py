"""Statistics that show when a data set's rows or columns are not what the search assumes."""

from collections.abc import Iterable

import numpy as np

from ..constants import TINY
from ..groups import centred
from .dataset import Dataset
from .sampling import subsample

#: So many rows and columns are examined. More would cost time, and hardly change a share or a correlation.
MOST_ROWS, MOST_COLUMNS = 50_000, 30
#: Where chance leaves a lower share of distinct rows, strong edges alone would make many repeats.
ALL_BUT_UNIQUE = 0.95
#: From here rows are plainly not independent: the variance of a mean is then more than doubled.
PLAIN_AUTOCORRELATION = 0.4


def plain_autocorrelation(domains: Iterable[np.ndarray]) -> float | None:
    """The lag-one autocorrelation if it exceeds `PLAIN_AUTOCORRELATION` and 4 standard errors, or else None.

    `domains` has each one's values (variables, rows), with the rows in their given order. The autocorrelation
    is the mean over variables of ``sum(d_t d_t-1) / sum(d_t^2)``, for deviations d from the domain's mean.
    The sums run over the first `MOST_ROWS` rows of each domain, and over domains until they have that many.
    """
    products = squares = np.zeros(1)
    rows = 0
    for values in domains:
        first = values[:, :MOST_ROWS]
        deviations = first - first.mean(axis=1, keepdims=True)
        products = products + np.einsum("vr,vr->v", deviations[:, 1:], deviations[:, :-1])
        squares = squares + np.einsum("vr,vr->v", deviations, deviations)
        rows += first.shape[1]
        if rows >= MOST_ROWS:
            break
    autocorrelation = float((products / (squares + TINY)).sum() / max(len(squares), 1))
    return autocorrelation if autocorrelation > max(PLAIN_AUTOCORRELATION, 4 / np.sqrt(rows)) else None


def collinear_within_domains(dataset: Dataset) -> list[str]:
    """The names of the variables whose correlation with another, within domains, is within 1e-9 of +-1.

    The correlation is pooled over the domains, after each domain's mean is subtracted. A `subsample` of
    the rows of `dataset.values` (variables, rows) finds the suspects, and all rows must confirm them.
    """
    rows = subsample(np.arange(dataset.rows))
    suspects = np.flatnonzero(_is_collinear(dataset.values[:, rows], dataset.domain_of_row[rows]))
    if not len(suspects):
        return []
    return dataset.names_of(suspects[_is_collinear(dataset.values[suspects], dataset.domain_of_row)])


def _is_collinear(values: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """Mark the variables of `values` (variables, rows) that another fixes, within `domains` (rows,)."""
    deviations = centred(values, domains)
    deviations /= np.linalg.norm(deviations, axis=1, keepdims=True) + TINY
    correlations = deviations @ deviations.T
    np.fill_diagonal(correlations, 0)
    return (abs(correlations) > 1 - 1e-9).any(axis=1)


def repeated_share(dataset: Dataset) -> float:
    """The share of rows that repeat an earlier one, less that share once each variable is shuffled alone.

    Only the first `MOST_COLUMNS` variables and `MOST_ROWS` rows of `dataset.values` (variables, rows) are
    read. The result is 0 if no row repeats. It is also 0 where repeats are expected: if all variables are
    discrete, if the rows are clustered or in time order, or if the share of distinct rows after shuffling is
    at most `ALL_BUT_UNIQUE`.
    """
    if dataset.discrete.all() or dataset.sampling.clusters is not None or dataset.time_order:
        return 0.0
    rng = np.random.default_rng(0)
    values = dataset.values[:MOST_COLUMNS, :MOST_ROWS]
    # Random coefficients that reduce each row to one number, which almost surely only equal rows share.
    mixing = rng.normal(size=(len(values), 1))

    def distinct_share(table: np.ndarray) -> float:
        row_hashes = (mixing * table).sum(axis=0)
        return len(np.unique(row_hashes)) / len(row_hashes)

    observed = distinct_share(values)
    if observed == 1:
        return 0.0
    by_chance = distinct_share(rng.permuted(values, axis=1))
    return by_chance - observed if by_chance > ALL_BUT_UNIQUE else 0.0
