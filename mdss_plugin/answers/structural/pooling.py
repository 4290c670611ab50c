"""Estimates with their covariance, and their means over imputations and over domains."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ...constants import INTERVAL_LEVEL, TINY

LEAST_VARIANCE = TINY**0.5  # its square is still above 0


class Coefficients(NamedTuple):
    """What the rows cannot determine has a huge variance."""

    values: np.ndarray  # (parameters,)
    covariance: np.ndarray
    df: np.ndarray  # (parameters,): the degrees of freedom of each variance

    def along(self, gradient: np.ndarray) -> tuple[float, float]:
        """The variance of ``gradient @ values``, and its degrees of freedom (Satterthwaite, 1946)."""
        parts = gradient**2 * self.covariance.diagonal() + LEAST_VARIANCE
        return float(gradient @ self.covariance @ gradient), float(parts.sum() / (parts / self.df).sum())


def margin(variance: np.ndarray | float, df: np.ndarray | float) -> np.ndarray:
    """Half the width of Student's 95% interval."""
    return stdtrit(df, INTERVAL_LEVEL) * np.sqrt(np.maximum(variance, 0))


def over_imputations(estimates: list[Coefficients]) -> Coefficients:
    """Rubin's rules, ``T = W + (1 + 1 / m) B``, with Barnard and Rubin's (1999) degrees of freedom."""
    if (count := len(estimates)) == 1:
        return estimates[0]
    values, covariances, dfs = map(np.array, zip(*estimates, strict=True))
    deviations = values - values.mean(axis=0)
    between = (1 + 1 / count) * deviations.T @ deviations / (count - 1)
    total = covariances.mean(axis=0) + between
    # The share of the information that the gaps took.
    missing = np.minimum(between.diagonal() / (total.diagonal() + LEAST_VARIANCE), 0.99)
    df = 1 / (missing**2 / (count - 1) + 1 / (dfs[0] * (1 - missing)))
    return Coefficients(values.mean(axis=0), total, np.maximum(df, 1))


def over_domains(
    estimates: list[Coefficients], known: np.ndarray, sizes: np.ndarray, fallback: Coefficients
) -> Coefficients:
    """The mean over these domains, by their `sizes`. `known` (domains, parameters) marks what counts.

    A parameter that no domain determines gets `fallback`.
    """
    values, covariances, dfs = map(np.array, zip(*estimates, strict=True))
    some = known.any(axis=0)
    shares = known * sizes[:, None] / np.maximum(sizes @ known, TINY)
    covariance = np.einsum("dp,dpq,dq->pq", shares, covariances, shares)
    parts = shares**2 * covariances.diagonal(axis1=1, axis2=2) + LEAST_VARIANCE
    df = parts.sum(axis=0) / (parts / dfs * parts / parts.sum(axis=0)).sum(axis=0)  # Satterthwaite's
    return Coefficients(
        np.where(some, (shares * values).sum(axis=0), fallback.values),
        covariance + fallback.covariance * np.outer(~some, ~some),
        np.where(some, df, fallback.df),
    )
