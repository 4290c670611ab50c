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
        """Fit the regression `data` under this prior, by which the coefficients are ``mixing u``.

        The u are independent normals with the sds `self.sds` (regressors,). `self.mixing` is (regressors,
        regressors), or None for the identity. ``fit(data, prior sds)`` estimates u on the regressors
        ``mixing' X``, for X = `data.features` (regressors, rows). Its values and covariance are mapped back
        to the coefficients, and its df are kept.
        """
        if self.mixing is None:
            return fit(data, self.sds)
        values, covariance, df = fit(replace(data, features=self.mixing.T @ data.features), self.sds)
        # Coefficients are flattened from (regressors, outputs), and `data.offset` is (outputs, rows). Only a
        # nominal response has several outputs.
        mixing = np.kron(self.mixing, np.eye(len(data.offset)))
        return Coefficients(mixing @ values, mixing @ covariance @ mixing.T, df)


def prior_on(data: RegressionData, owners: np.ndarray, term_sds: np.ndarray, rows: int) -> Prior:
    """The normal prior on a regression's coefficients, with random effects for parents of many levels.

    `owners` (regressors,) is the index of each regressor's term, and `term_sds` (terms,) the terms' prior
    sds, in noise sds. `rows` counts the observations, without repeats for imputations. The coefficients are
    ``mixing u``, for independent u of the returned sds (regressors,). By default each has its term's sd.

    A term of k >= `MOST_LOGIT_LEVELS` regressors is taken as the dummies of k + 1 levels. Their effects
    get the variance ``max(F - 1, 0) (k + 1) / rows``, in units of the noise's, from the term's F ratio
    within domains. That sd is raised to `WEAK_WEIGHT_SD`, and capped at the term's. Contrasts with the
    first level have that variance times ``I + 1 1'`` as their covariance, whose symmetric root is the
    term's block of `mixing`.
    """
    sds = term_sds[owners]
    large_terms = np.flatnonzero(np.bincount(owners) >= MOST_LOGIT_LEVELS)
    if not len(large_terms):
        return Prior(sds)
    # (regressors + 1, rows), centred within domains, with the response last.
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
    """The residual sum of squares of y on the columns of X with the indices `used`, but at least `JITTER`.

    `gram` (p + 1, p + 1) is ``[X y]'[X y]``, so index -1 is y. A ridge of ``JITTER y'y`` is put on X alone.
    """
    places = np.append(used, -1)
    ridge = JITTER * gram[-1, -1] * np.diag(places >= 0)  # for columns that are collinear or constant
    # `least_squares` takes a batch of such matrices along a last axis, here a batch of one.
    squares = least_squares((gram[np.ix_(places, places)] + ridge)[..., None]).squares
    return max(squares.item(), JITTER)
