"""Estimates with their covariance, and their means over fillings and over domains."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..constants import INTERVAL_LEVEL, TINY

LEAST_VARIANCE = TINY**0.5  # its square is still above 0


class Estimate(NamedTuple):
    """What the rows cannot determine has a huge variance."""

    values: np.ndarray  # (parameters,)
    covariance: np.ndarray
    freedom: np.ndarray  # (parameters,): the degrees of freedom of each variance

    def along(self, gradient: np.ndarray) -> tuple[float, float]:
        """The variance of ``gradient @ values``, and its degrees of freedom (Satterthwaite, 1946)."""
        parts = gradient**2 * self.covariance.diagonal() + LEAST_VARIANCE
        return float(gradient @ self.covariance @ gradient), float(parts.sum() / (parts / self.freedom).sum())


def margin(variance: np.ndarray | float, freedom: np.ndarray | float) -> np.ndarray:
    """Half the width of Student's 95% interval."""
    return stdtrit(freedom, INTERVAL_LEVEL) * np.sqrt(np.maximum(variance, 0))


def over_fillings(estimates: list[Estimate]) -> Estimate:
    """Rubin's rules, ``T = W + (1 + 1 / m) B``, with Barnard and Rubin's (1999) degrees of freedom."""
    if (count := len(estimates)) == 1:
        return estimates[0]
    values, covariances, freedoms = map(np.array, zip(*estimates, strict=True))
    deviations = values - values.mean(axis=0)
    between = (1 + 1 / count) * deviations.T @ deviations / (count - 1)
    total = covariances.mean(axis=0) + between
    # The share of the information that the gaps took.
    missing = np.minimum(between.diagonal() / (total.diagonal() + LEAST_VARIANCE), 0.99)
    freedom = 1 / (missing**2 / (count - 1) + 1 / (freedoms[0] * (1 - missing)))
    return Estimate(values.mean(axis=0), total, np.maximum(freedom, 1))


def over_domains(estimates: list[Estimate], known: np.ndarray, fallback: Estimate) -> Estimate:
    """A random-effects mean (DerSimonian and Laird, 1986). `known` (domains, parameters) marks what counts.

    The variance is the sandwich over domains, and at least what their own errors give. A parameter that
    under two domains determine gets `fallback`.
    """
    enough = known.sum(axis=0) > 1
    known = known | ~enough
    values, freedom = (
        np.array([each.values for each in estimates]),
        np.array([each.freedom for each in estimates]),
    )
    variances = known * np.array([each.covariance.diagonal() for each in estimates])
    # A tiny domain's own variance can be far too low by luck, so it is drawn towards the usual one.
    usual = variances.sum(axis=0) / known.sum(axis=0) + LEAST_VARIANCE
    precisions = known * (freedom + 2) / (freedom * variances + 2 * usual) * usual
    shares = precisions / precisions.sum(axis=0)
    excess = (shares * (values - (shares * values).sum(axis=0)) ** 2).sum(axis=0)
    excess -= (shares * (1 - shares) * variances).sum(axis=0)
    between = np.maximum(excess, 0) / np.maximum(1 - (shares**2).sum(axis=0), 1e-9)

    shares = precisions / (1 + precisions * between / usual)
    shares /= shares.sum(axis=0)
    mean = (shares * values).sum(axis=0)
    influence = shares * (values - mean) / np.sqrt(np.maximum(1 - shares, 1e-9))
    within, covariance = (shares**2 * variances).sum(axis=0), influence.T @ influence
    np.fill_diagonal(covariance, total := np.maximum(covariance.diagonal(), within))
    heterogeneity = 1 - within / (total + LEAST_VARIANCE)
    inverse_freedom = heterogeneity**2 / np.maximum(1 / (shares**2).sum(axis=0) - 1, 1)
    inverse_freedom += (1 - heterogeneity) ** 2 / (freedom * known).sum(axis=0)
    return Estimate(
        np.where(enough, mean, fallback.values),
        np.where(enough & enough[:, None], covariance, fallback.covariance * (~enough & ~enough[:, None])),
        np.where(enough, 1 / inverse_freedom, fallback.freedom),
    )
