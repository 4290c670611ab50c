"""Measurement noise on smooth series. It is a large part of their steps, and a small part of their levels.

Given the past, a noisy cause is so poorly measured that its neighbours act as proxies, and get false edges.
"""

from dataclasses import replace

import numpy as np

from ..constants import CHANGE_COST, JITTER, TINY
from ..data.context import select_variables
from ..data.dataset import Dataset
from ..data.inflation import serial_inflation
from ..graphs import Family, Parents
from .constants import LEAST_PERIOD_ROWS
from .selection import Selection

#: The weight that measurement noise gives a second lag is about its share of a step. Less does no harm.
LEAST_SECOND_LAG = 0.05


def lags_do_harm(selection: Selection, families: list[Family]) -> bool:
    """Whether measurement noise would make a search that adjusts for lags find false edges.

    `families` pairs each variable with its regressors, lags included. Three things must hold. In each
    variable's regression on its own lags, the median coefficient of lag 2 reaches `LEAST_SECOND_LAG`, as when
    an AR(1) is measured with noise. No variable is near a random walk:
    ``(1 - sum of coefficients) x mean rows per domain`` reaches `LEAST_PERIOD_ROWS`. And for some parent, the
    log odds that it is only a proxy of another exceed `CHANGE_COST`.
    """
    totals, second_lags = [], []
    for child, _ in families:
        past = selection.past_of(child)  # the columns that are lags of `child`
        weights, _ = selection.regression(child, tuple(past))
        totals.append(weights.sum())
        # `context[term].lag` is that column's lag. The sum is 0 without a lag 2.
        second_lags.append(weights[[selection.context[term].lag == 2 for term in past]].sum())
    effective_rows = (1 - max(totals)) * selection.dataset.counts.mean()
    if np.median(second_lags) < LEAST_SECOND_LAG or effective_rows < LEAST_PERIOD_ROWS:
        return False
    return any((proxy_log_odds(selection, *family) > CHANGE_COST).any() for family in families)


def proxy_log_odds(selection: Selection, child: int, terms: Parents) -> np.ndarray:
    """For each present parent in `terms`, the log odds that it is only a proxy of another, noisy parent.

    Let a be its weight given the lags of the child and its parents, b that without them, and s the residual
    variance with them over that without. A cause has b = a and a proxy has b = s a, so the log odds are
    ``((b - a)^2 - (b - s a)^2) / (2 var(b))``. The variance is Bartlett's: ``(1 + r) / (1 - r)`` times the
    usual one, where r is the product of the autocorrelations of the residual and of the parent. With fewer
    than two parents, or none of those lags in `terms`, the log odds are -inf.

    `terms` are the child's regressors, and must start with its same-time parents: the columns below
    `selection.size`. Returns (parents,). `selection.gram` has the columns' cross-products within domains.
    """
    parents = [term for term in terms if term < selection.size]
    count = len(parents)
    lags = {lag for member in (child, *parents) for lag in selection.past_of(member)}
    if count < 2 or lags.isdisjoint(terms):
        return np.full(count, -np.inf)

    def fit(columns: Parents) -> tuple[np.ndarray, np.ndarray, float]:
        """The parents' weights, their usual variances, and the residual sum of squares."""
        weights, covariance = selection.regression(child, columns)
        squares = selection.gram[child, child] - weights @ selection.gram[list(columns), child]
        return weights[:count], covariance.diagonal()[:count], squares

    a, variance_a, squares_a = fit(terms)
    b, variance_b, squares_b = fit(tuple(term for term in terms if term not in lags))
    # The lags leave the share 1 - autocorrelation^2 of a variance: of the residual's, and of each parent's.
    s = np.clip(squares_a / (squares_b + TINY), JITTER, 1)
    parent_shares = np.minimum(s * variance_b / variance_a, 1)
    r = np.sqrt((1 - s) * (1 - parent_shares))
    return ((b - a) ** 2 - (b - s * a) ** 2) * (1 - r) / (2 * variance_b * (1 + r))


def without_lags(dataset: Dataset) -> Dataset:
    """`dataset` without its lagged columns, and with the design effect of the variables' autocorrelation.

    Lagged columns have the role "past". Trends, cycles and other added columns stay, but are marked by
    `is_context` and do not enter the design effect. `values` is (variables, rows).
    """
    is_kept = [dataset.column(variable).role != "past" for variable in range(dataset.size)]
    kept = select_variables(dataset, np.flatnonzero(is_kept))
    return replace(kept, dependence=serial_inflation(kept.values[~kept.is_context], kept.domain_of_row))
