"""Estimates with their covariance, and their means over imputations and over domains."""

from typing import NamedTuple

import numpy as np

from ...constants import TINY
from ..student import margin, rubin_df, satterthwaite_df

#: Added to a variance that may be 0. Its square is still above 0.
LEAST_VARIANCE = TINY**0.5
#: The variance of a weight that the rows cannot determine. A far larger one would drown the other variances
#: in its rounding.
UNDETERMINED = 1e8
#: Multiples of a margin that give an estimate, and the lower and the upper end of its interval.
SIDES = np.array([0, -1, 1])


class Coefficients(NamedTuple):
    """Estimates with their covariance. What the rows cannot determine has the variance `UNDETERMINED`."""

    values: np.ndarray  # (parameters,)
    covariance: np.ndarray  # (parameters, parameters)
    df: np.ndarray  # (parameters,): the degrees of freedom of each variance

    @property
    def determined(self) -> np.ndarray:
        """(parameters,): whether each is identified, as a variance under ``sqrt(UNDETERMINED)`` shows."""
        return self.covariance.diagonal() < UNDETERMINED**0.5

    def along(self, gradient: np.ndarray) -> tuple[float, float]:
        """The variance of ``gradient @ values``, and its approximate degrees of freedom.

        Those are the harmonic mean of `df`, weighted by each parameter's ``gradient^2 * variance``.
        """
        parts = gradient**2 * self.covariance.diagonal() + LEAST_VARIANCE
        return float(gradient @ self.covariance @ gradient), float(parts.sum() / (parts / self.df).sum())


def over_imputations(estimates: list[Coefficients]) -> Coefficients:
    """Pool one estimate from each of m imputations by Rubin's rules: ``T = W + (1 + 1 / m) B``.

    Each estimate, like the result, is values (p,), their covariance (p, p) and df (p,). W is the mean of the
    covariances, and B the covariance of the values between imputations. The complete-data df are taken from
    the first imputation. A single estimate is returned as it is.
    """
    count = len(estimates)
    if count == 1:
        return estimates[0]
    values, covariances, dfs = map(np.array, zip(*estimates, strict=True))
    mean = values.mean(axis=0)
    deviations = values - mean
    between = (1 + 1 / count) * deviations.T @ deviations / (count - 1)
    total = covariances.mean(axis=0) + between
    missing = between.diagonal() / (total.diagonal() + LEAST_VARIANCE)
    return Coefficients(mean, total, rubin_df(missing, count, dfs[0]))


def over_domains(estimates: list[Coefficients], sizes: np.ndarray, fallback: Coefficients) -> Coefficients:
    """The mean of the domains' independent `estimates`, weighted by their `sizes` (domains,).

    Each estimate, like `fallback` and the result, is values (p,), their covariance (p, p) and df (p,). A
    domain counts only for the parameters that its data identify (`determined`). A parameter that no domain
    identifies is taken from `fallback`, uncorrelated with the others. The df are Satterthwaite's (1946).
    """
    values, covariances, dfs = map(np.array, zip(*estimates, strict=True))
    determined = np.array([each.determined for each in estimates])
    # (domains, p): weights that sum to 1 over the domains that identify each parameter.
    shares = determined * sizes[:, None] / np.maximum(sizes @ determined, TINY)
    covariance = np.einsum("dp,dpq,dq->pq", shares, covariances, shares)
    parts = shares**2 * covariances.diagonal(axis1=1, axis2=2) + LEAST_VARIANCE
    df = satterthwaite_df(parts, dfs)
    unknown = ~determined.any(axis=0)
    return Coefficients(
        np.where(unknown, fallback.values, (shares * values).sum(axis=0)),
        covariance + fallback.covariance * np.outer(unknown, unknown),
        np.where(unknown, fallback.df, df),
    )


def interval_of(
    value: float, estimate: Coefficients, gradient: np.ndarray, further_variance: float = 0.0
) -> np.ndarray:
    """(3,): `value`, a function of the `estimate`, and its lower and upper 95% Student limits.

    The variance is ``g' V g + further_variance``, for the `gradient` g (parameters,) and the estimate's
    covariance V. The df are those of ``g' V g``, and infinite with no parameters. An unidentified parameter
    has the huge variance `UNDETERMINED` in V. If there is one, and ``g' V g > UNDETERMINED^(1/4) g'g`` shows
    that `value` depends on it, all three are NaN.
    """
    variance, df = estimate.along(gradient) if len(gradient) else (0.0, np.inf)
    if not estimate.determined.all() and variance > UNDETERMINED**0.25 * (gradient @ gradient):
        return np.full(3, np.nan)
    # `SIDES` is (0, -1, 1), and `margin` the interval's half-width.
    return value + SIDES * margin(variance + further_variance, df)
