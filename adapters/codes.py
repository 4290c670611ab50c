"""Recognise a table of integer codes, which is how the hosts' users hold discrete variables."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from mdss_plugin.hosting import MOST_LOGIT_LEVELS, Table, weight_cost

#: With fewer rows for each value, on average, whole numbers are measurements. It is the usual least
#: expected count of a contingency table's cell.
LEAST_ROWS_PER_LEVEL = 5


def kinds_of_codes(table: Table) -> dict[str, str]:
    """Call each undeclared numeric column ordinal or nominal, if all of them hold integer codes.

    A column is nominal if that gains more BIC, summed over its pairs with the other discrete columns. One
    column of measurements shows that the table was not meant for a discrete score, and none is returned.
    """
    columns = list(enumerate(table.columns))
    numeric = [i for i, column in columns if column.kind == "numeric" and not column.declared]
    if not all(_holds_codes(table.values[:, i]) for i in numeric):
        return {}
    discrete = [i for i, column in columns if column.is_discrete]
    # A missing cell gets the code -1.
    codes = {i: pd.factorize(table.values[:, i], sort=True)[0] for i in numeric + discrete}
    kinds = {}
    for i in numeric:
        gains = [_bic_gains(codes[i], codes[other]) for other in codes if other != i]
        as_ordinal, as_nominal = np.reshape(gains, (-1, 2)).sum(axis=0)
        kinds[table.names[i]] = "nominal" if as_nominal > as_ordinal else "ordinal"
    return kinds


def _holds_codes(values: np.ndarray) -> bool:
    """Whether `values` (rows,) are whole numbers that repeat, in a range below `MOST_LOGIT_LEVELS`."""
    seen = values[~np.isnan(values)]
    if not len(seen) or not np.isfinite(seen).all() or (seen != np.round(seen)).any():
        return False
    return bool(np.ptp(seen) < MOST_LOGIT_LEVELS and len(seen) >= LEAST_ROWS_PER_LEVEL * len(np.unique(seen)))


def _bic_gains(own: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """The gains in BIC over independence from `other`, with `own` taken as ordinal and as nominal.

    Both are codes (rows,), with -1 where missing. For r and c levels in N rows, the ordinal model (a one-way
    ANOVA of the codes) gains ``-N / 2 log(1 - eta^2)`` in log-likelihood with c - 1 parameters. The nominal
    one gains N times the mutual information, with (r - 1)(c - 1). Neither result is below 0.
    """
    seen = (own >= 0) & (other >= 0)
    if not seen.any() or np.ptp(own[seen]) == 0:
        return 0.0, 0.0
    shape = (own.max() + 1, other.max() + 1)
    cells = np.ravel_multi_index((own[seen], other[seen]), shape)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    rows = counts.sum()
    own_counts = counts.sum(axis=1)
    other_counts = counts.sum(axis=0)

    expected = np.outer(own_counts, other_counts) / rows
    as_nominal = (xlogy(counts, counts) - xlogy(counts, expected)).sum()

    centred = np.arange(shape[0]) - own[seen].mean()
    between = ((centred @ counts) ** 2 / np.maximum(other_counts, 1)).sum()
    eta_squared = between / (centred**2 @ own_counts)
    # A perfect fit counts as one that is a single row off, so that the log stays finite.
    as_ordinal = -rows / 2 * np.log(max(1 - eta_squared, 1 / rows))
    # The nominal model contains the ordinal one, so the normal approximation may not claim more.
    as_ordinal = min(as_ordinal, as_nominal)

    penalty = (shape[1] - 1) * weight_cost(rows)
    return max(as_ordinal - penalty, 0.0), max(as_nominal - (shape[0] - 1) * penalty, 0.0)
