"""Recognise a table of integer codes, which is how the hosts' users hold discrete variables."""

import numpy as np
import pandas as pd
from scipy.special import xlogy

from mdss_plugin.hosting import MOST_LOGIT_LEVELS, Table, weight_cost

#: With fewer rows for each value, on average, whole numbers are measurements. It is the usual least
#: expected count of a contingency table's cell.
LEAST_ROWS_PER_LEVEL = 5


def kinds_of_codes(table: Table) -> dict[str, str]:
    """The kind, ordinal or nominal, of each numeric column, if all that have no declared kind hold codes.

    One column of measurements shows that the table was not meant for a discrete score, and none is returned.
    """
    numeric = [
        i for i, column in enumerate(table.columns) if column.kind == "numeric" and not column.declared
    ]
    if not all(_holds_codes(table.values[:, i]) for i in numeric):
        return {}
    discrete = [i for i, column in enumerate(table.columns) if column.is_discrete]
    # A missing cell gets the code -1.
    codes = {i: pd.factorize(table.values[:, i], sort=True)[0] for i in numeric + discrete}
    kinds = {}
    for i in numeric:
        gains = [_gains(codes[i], codes[other]) for other in codes if other != i]
        as_ordinal, as_nominal = np.reshape(gains, (-1, 2)).sum(axis=0)
        kinds[table.names[i]] = "nominal" if as_nominal > as_ordinal else "ordinal"
    return kinds


def _holds_codes(values: np.ndarray) -> bool:
    """Whole numbers that repeat, in a range no wider than the levels that a regression can take."""
    seen = values[~np.isnan(values)]
    if not len(seen) or not np.isfinite(seen).all() or (seen != np.round(seen)).any():
        return False
    return bool(np.ptp(seen) < MOST_LOGIT_LEVELS and len(seen) >= LEAST_ROWS_PER_LEVEL * len(np.unique(seen)))


def _gains(own: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """What BIC gains over independence if `other` moves the mean of `own`'s codes, and if it moves any share.

    For r and c levels in N rows these are ``-N / 2 log(1 - eta^2)`` with c - 1 parameters, where eta is the
    correlation ratio, and N times the mutual information with (r - 1)(c - 1). Neither is below 0.
    """
    seen = (own >= 0) & (other >= 0)
    shape = own.max() + 1, other.max() + 1
    if not seen.any() or np.ptp(own[seen]) == 0:
        return 0.0, 0.0
    cells = np.ravel_multi_index((own[seen], other[seen]), shape)
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    rows, by_own, by_other = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)

    centred = np.arange(shape[0]) - own[seen].mean()
    between = ((centred @ counts) ** 2 / np.maximum(by_other, 1)).sum()
    # A perfect fit counts as one that is a single row off, so that the log stays finite.
    unexplained = max(1 - between / (centred**2 @ by_own), 1 / rows)
    of_means = -rows / 2 * np.log(unexplained)

    expected = np.outer(by_own, by_other) / rows
    of_shares = (xlogy(counts, counts) - xlogy(counts, expected)).sum()
    price = (shape[1] - 1) * weight_cost(rows)
    # The table holds every shift of the mean, so the normal approximation may not claim more than it does.
    return max(min(of_means, of_shares) - price, 0.0), max(of_shares - (shape[0] - 1) * price, 0.0)
