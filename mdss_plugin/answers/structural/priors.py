"""Which weights are shrunk: those of weak parents, and the effects of many levels."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...constants import JITTER, MOST_LOGIT_LEVELS, WEAK_WEIGHT_SD
from ...regression import least_squares
from .pooling import Coefficients
from .regression_data import RegressionData


class Prior(NamedTuple):
    """The weights are ``mixing u``, where the u are independent normals with a mean of 0."""

    sds: np.ndarray  # (features,): of u, in noise sds. Infinite ones are not shrunk
    mixing: np.ndarray | None = None  # (features, features). None stands for the identity

    def fit(
        self, fit: Callable[[RegressionData, np.ndarray], Coefficients], data: RegressionData
    ) -> Coefficients:
        """Estimate u by ``fit(data, prior sds)`` on the mixed features, and return ``mixing u``."""
        if self.mixing is None:
            return fit(data, self.sds)
        values, covariance, df = fit(replace(data, features=self.mixing.T @ data.features), self.sds)
        mixing = np.kron(self.mixing, np.eye(len(data.offset)))
        return Coefficients(mixing @ values, mixing @ covariance @ mixing.T, df)


def prior_on(data: RegressionData, owners: np.ndarray, term_sds: np.ndarray, rows: int) -> Prior:
    """Give each feature its term's prior sd, `term_sds[owners]`, and make large terms random effects.

    A term of k >= `MOST_LOGIT_LEVELS` dummies gets the variance ``(F - 1) (k + 1) / rows`` from its
    F ratio, in units of the noise's. Its sd is raised to `WEAK_WEIGHT_SD`, and capped at the
    term's. Contrasts with the first level have that variance times ``I + 1 1'`` as their
    covariance, whose symmetric root is `mixing`.
    """
    sds = term_sds[owners]
    large_terms = np.flatnonzero(np.bincount(owners) >= MOST_LOGIT_LEVELS)
    if not len(large_terms):
        return Prior(sds)
    columns = np.vstack([data.within_features, data.within(data.child)])
    gram = columns @ columns.T
    with_all = residual_squares(gram, np.arange(len(owners)))
    residual_df = max(rows - len(owners), 1)
    mixing = np.eye(len(owners))
    for term in large_terms:
        own = owners == term
        contrasts = own.sum()
        f_ratio = (residual_squares(gram, np.flatnonzero(~own)) / with_all - 1) * residual_df / contrasts
        spread = np.sqrt(max(f_ratio - 1, 0) * (contrasts + 1) / rows)
        sds[own] = np.minimum(sds[own], max(spread, WEAK_WEIGHT_SD))
        mixing[np.ix_(own, own)] += (np.sqrt(contrasts + 1) - 1) / contrasts
    return Prior(sds, mixing)


def residual_squares(gram: np.ndarray, used: np.ndarray) -> float:
    """The residual sum of squares of y on the columns of X at the places `used`, from ``[X y]'[X y]``."""
    places = np.append(used, -1)
    ridge = JITTER * gram[-1, -1] * np.diag(places >= 0)  # for columns that are collinear or constant
    squares = least_squares((gram[np.ix_(places, places)] + ridge)[..., None]).squares
    return max(squares.item(), JITTER)
