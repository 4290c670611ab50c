"""The likelihood of one mechanism whose parameters may differ between domains.

In domain c, ``child = a + a_c + (w + w_c) . parents + noise``. The departures ``a_c`` and ``w_c`` are
Gaussian draws, with variances given as ratios to the noise variance, and are integrated out. The noise
variance is shared, or a draw per domain from an inverse gamma distribution, integrated out too.

A Gram matrix here has the columns: one, the terms whose weights may change, further terms, the child.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from ...constants import JITTER, LEAST_VARIANCE_SHARE, NOISE_PRIOR_ROWS

FREE_INTERCEPTS = np.array([[np.inf]])  # as mean ratios


@dataclass(frozen=True)
class Fit:
    """Each array starts with the axes (noise shared or changing, weight ratio, batch, mean ratio)."""

    log_likelihood: np.ndarray
    coefficients: np.ndarray  # (..., columns): the shared part, and -1 for the child
    squares: np.ndarray  # (..., domains): residual sums of squares


def fit(
    gram: np.ndarray, counts: np.ndarray, varying: int, weight_ratios: np.ndarray, mean_ratios: np.ndarray
) -> Fit:
    """Fit a batch of mechanisms under every pair of ratios.

    Parameters
    ----------
    gram : array (columns, columns, batch, domains)
    counts : array (batch, domains)
        Rows per domain; 0 leaves a domain out.
    varying : int
        The number of terms whose weights may change.
    weight_ratios, mean_ratios : arrays (ratios, batch) or (ratios, 1)
        An infinite mean ratio frees each domain's intercept at no cost.
    """
    gram, log_volume = _absorb_weights(gram, varying, weight_ratios)
    domains = _Domains(gram, counts[:, None, :], mean_ratios.T[:, :, None])
    log_volume = log_volume[..., None] + domains.log_volume

    rows = domains.counts.sum(axis=-1)
    shared, shared_squares = domains.regress(np.ones_like(domains.shrinkage))
    pooled = shared_squares.sum(axis=-1) / rows
    shared_noise = -rows / 2 * (np.log(2 * np.pi * pooled) + 1)

    prior_rows, prior_squares = _noise_prior(shared_squares, domains.counts, pooled)
    precisions = (prior_rows + domains.counts) / (prior_squares + shared_squares)
    weighted, squares = domains.regress(precisions * pooled[..., None])
    half, half_prior = domains.counts / 2, prior_rows / 2
    changing_noise = (
        gammaln(half_prior + half)
        - gammaln(half_prior)
        - half * np.log(np.pi * prior_squares)
        - (half_prior + half) * np.log1p(squares / prior_squares)
    ).sum(axis=-1)
    return Fit(
        np.array([shared_noise, changing_noise]) - log_volume / 2,
        np.array([shared, weighted]),
        np.array([shared_squares, squares]),
    )


def _absorb_weights(gram: np.ndarray, varying: int, ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Integrate out each domain's own weights, one rank-one Woodbury step per term."""
    absorbed = np.repeat(gram[:, :, None], len(ratios), axis=2)
    log_volume = np.zeros(absorbed.shape[2:4])
    first = int(not ratios[0].any())  # a ratio of 0 needs no work
    part, ratios = absorbed[:, :, first:], ratios[first:, :, None]
    for term in range(1, varying + 1):
        row = part[term]
        growth = 1 + ratios * np.maximum(row[term], 0)
        log_volume[first:] += np.log(growth).sum(axis=-1)
        part -= row[:, None] * (row * (ratios / growth))
    return absorbed, log_volume


class _Domains:
    """Least squares over the domains, with their own intercepts integrated out as a rank-one term."""

    def __init__(self, gram: np.ndarray, counts: np.ndarray, mean_ratios: np.ndarray) -> None:
        self.columns = len(gram)
        self.counts = counts
        self.flat = gram.reshape(-1, *gram.shape[2:]).transpose(1, 2, 0, 3)
        self.sums = self.flat[:, :, : self.columns]
        ones = np.maximum(gram[0, 0][:, :, None, :], JITTER)
        free = np.isinf(mean_ratios)
        ratios = np.where(free, 0, mean_ratios)
        self.shrinkage = np.where(free, 1 / ones, ratios / (1 + ratios * ones))
        self.log_volume = np.log1p(ratios * ones).sum(axis=-1)

    def regress(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        across = self.sums.swapaxes(-1, -2)
        pooled = (weights @ self.flat.swapaxes(-1, -2)).reshape(*weights.shape[:3], self.columns, -1)
        pooled -= (self.sums[:, :, None] * (weights * self.shrinkage)[..., None, :]) @ across[:, :, None]
        pooled += JITTER * (weights * self.counts).sum(axis=-1)[..., None, None] * np.eye(self.columns)
        coefficients = np.full(pooled.shape[:-1], -1.0)
        coefficients[..., :-1] = np.linalg.solve(pooled[..., :-1, :-1], pooled[..., :-1, -1:])[..., 0]
        outer = (coefficients[..., :, None] * coefficients[..., None, :]).reshape(*weights.shape[:3], -1)
        squares = outer @ self.flat - self.shrinkage * (coefficients @ self.sums) ** 2
        jitter = JITTER * self.counts * (coefficients[..., 1:] ** 2).sum(axis=-1, keepdims=True)
        return coefficients, np.maximum(squares, 0) + jitter


def _noise_prior(squares: np.ndarray, counts: np.ndarray, pooled: np.ndarray) -> tuple[np.ndarray, ...]:
    """Match an inverse gamma prior to the mean and spread of the domains' log variances."""
    rows = np.maximum(counts, 1)
    shares = np.minimum(counts, 30)  # tiny domains count for less, large ones alike
    shares = shares / shares.sum(axis=-1, keepdims=True)
    logs = np.log(squares / rows + LEAST_VARIANCE_SHARE * pooled[..., None])
    logs -= digamma(rows / 2) - np.log(rows / 2)
    centre = (shares * logs).sum(axis=-1, keepdims=True)
    sampling = 2 / rows + 2 / rows**2 + 1 / rows**3  # close to trigamma(rows / 2), and far quicker
    excess = (shares * ((logs - centre) ** 2 - sampling)).sum(axis=-1, keepdims=True)
    prior_rows = np.maximum(1 + 2 / np.maximum(excess, 2 / NOISE_PRIOR_ROWS[1]), NOISE_PRIOR_ROWS[0])
    return prior_rows, 2 * np.exp(centre + digamma(prior_rows / 2))
