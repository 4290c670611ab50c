"""The likelihood of a mechanism from which every domain departs a little.

In domain c, ``child = a + a_c + (w + w_c) . terms + noise``, where

    a_c ~ N(0, r s^2),    w_c ~ N(0, v s^2 I),    noise ~ N(0, s^2 / u_c).

The departures are integrated out, and their variances do not depend on the domain's own noise. The
likelihood is that of the rows about their domain's means (`fit_within`), times that of the means.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import digamma, gammaln

from ...constants import LEAST_VARIANCE_SHARE, TINY
from ...regression import integrate_out, least_squares, log_sum_exp, weighted_sums
from .regressions import Regressions, profile_likelihood

#: The prior variance of that term's weights, on standardised columns: as large as a weight itself.
MUNDLAK_VARIANCE = 1.0
#: The prior on a domain's noise variance weighs between this many rows: from nearly flat to a point.
NOISE_PRIOR_ROWS = (2.0, 1e4)
#: Points at which the likelihood of the intercepts' variance is computed. More change it by under 0.05 nats.
MEAN_RATIO_STEPS = 12

_GRID = np.linspace(0, 1, MEAN_RATIO_STEPS)
_INTERPOLATION = CubicSpline(_GRID, np.eye(len(_GRID)))(np.linspace(0, 1, 4 * len(_GRID)))


@dataclass(frozen=True)
class Marginalised:
    """Regressions with each domain weighted by u_c, and its w_c integrated out."""

    scatter: np.ndarray  # (q, q, batch): summed over domains
    means: np.ndarray  # (q, batch, domains): less what each domain's w_c explains
    mean_variances: np.ndarray  # (batch, domains): of the residual means, as ratios to s^2
    mean_precisions: np.ndarray  # (batch, domains): u_c times the rows that a mean is worth
    log_volume: np.ndarray  # (batch,): the log determinant of the rows' covariance, over s^2


@dataclass(frozen=True)
class Within:
    """What the rows say about their domains' own means. Gains are log Bayes factors against no change."""

    marginalised: Marginalised
    precisions: np.ndarray  # (batch, domains): u_c, with a geometric mean of 1
    weight_ratio: np.ndarray  # (batch,): v
    noise_gain: np.ndarray
    weight_gain: np.ndarray
    #: Added to a likelihood under these u_c and v, it averages over whether noise and weights change.
    averaging: np.ndarray


def fit_within(regressions: Regressions, noise_price: np.ndarray | float, weight_price: float) -> Within:
    """Decide u_c and v. The prices are the prior log odds against each kind of change."""
    noise = noise_by_domain(regressions)
    noisy = noise.gain > noise_price
    precisions = np.where(noisy[:, None], noise.precisions, 1.0)
    averaging = _averaged(noise.gain, noise_price) - noisy * noise.plain_gain

    ratio = _weight_ratio(regressions, precisions)
    marginalised, weight_gain = marginalise(regressions, precisions), np.zeros(len(ratio))
    if ratio.any():
        rival = marginalise(regressions, precisions, ratio)
        weight_gain = free_intercepts(regressions, rival) - free_intercepts(regressions, marginalised)
        weight_gain += np.where(
            ratio > 0, _averaging_cost(ratio + TINY, regressions.own.rank.sum(axis=-1)), 0
        )
        ratio = ratio * (varied := weight_gain > weight_price)
        averaging += _averaged(weight_gain, weight_price) - varied * weight_gain
        if varied.any():
            marginalised = Marginalised(
                np.where(varied, rival.scatter, marginalised.scatter),
                np.where(varied[:, None], rival.means, marginalised.means),
                np.where(varied[:, None], rival.mean_variances, marginalised.mean_variances),
                marginalised.mean_precisions,
                np.where(varied, rival.log_volume, marginalised.log_volume),
            )
    return Within(marginalised, precisions, ratio, noise.gain, weight_gain, averaging)


def marginalise(
    regressions: Regressions, precisions: np.ndarray, ratio: np.ndarray | None = None
) -> Marginalised:
    """Weight domains by `precisions` (batch, domains), and integrate out w_c with v = `ratio` (batch,)."""
    mean_precisions = precisions * regressions.mean_rows
    log_volume = -(regressions.counts * np.log(precisions)).sum(axis=-1)
    # Relative to the pooled fit at the same total weight, so that a term that never varies adds nothing.
    weight = (regressions.counts * precisions).sum(axis=-1) / regressions.rows
    log_volume -= (len(regressions.means) - 1) * np.log(weight)
    if ratio is None:
        scatter = weighted_sums(regressions.scatter, precisions[None])[:, :, 0]
        return Marginalised(scatter, regressions.means, 1 / mean_precisions, mean_precisions, log_volume)
    # With the means as a border, one Woodbury step updates them and their variance too.
    size = len(regressions.scatter)
    bordered = np.empty((size + 1, size + 1, *precisions.shape))
    np.multiply(regressions.scatter, precisions, out=bordered[:size, :size])
    bordered[size, :size] = bordered[:size, size] = regressions.means
    bordered[size, size] = -1 / mean_precisions
    for term in range(regressions.varying):
        log_volume = log_volume + np.log(integrate_out(bordered, term, ratio[:, None])).sum(axis=-1)
    scatter = bordered[:size, :size].sum(axis=-1)
    return Marginalised(scatter, bordered[size, :size], -bordered[size, size], mean_precisions, log_volume)


def free_intercepts(regressions: Regressions, marginalised: Marginalised) -> np.ndarray:
    """The log likelihood when each domain's intercept is a parameter of its own, of shape (batch,)."""
    return _likelihood(regressions, marginalised.scatter, marginalised.log_volume)


def random_intercepts(
    regressions: Regressions, marginalised: Marginalised, ratios: np.ndarray, mundlak: bool = False
) -> np.ndarray:
    """The log likelihood for each r in `ratios` (sets, batch). Returns (1 or 2, sets, batch).

    With `mundlak` there is a second row, in which ``a_c`` gains ``g . (the domain's means of the terms)``,
    with g ~ N(0, MUNDLAK_VARIANCE I): Mundlak's term.
    """
    variances = marginalised.mean_variances + ratios[..., None]
    design = np.concatenate([np.ones_like(marginalised.means[:1]), marginalised.means])
    between = weighted_sums(design[:, None] * design, regressions.active / variances)
    ones, sums = between[0, 0], between[0, 1:]
    between = (between[1:, 1:] - sums[:, None] * (sums / ones))[:, :, None]
    growth = (np.log(marginalised.mean_precisions * variances) * regressions.active).sum(axis=-1)
    log_volume = (marginalised.log_volume + growth + np.log(ones / regressions.rows))[None]
    if mundlak:
        between, log_volume = np.repeat(between, 2, axis=2), np.repeat(log_volume, 2, axis=0)
        variance = MUNDLAK_VARIANCE * regressions.rows / regressions.pooled.squares
        # The mean of the child's own past is all but the child's mean, so the context has no such term.
        for term, present in enumerate(
            np.broadcast_to(regressions.present, (regressions.varying, len(variance)))
        ):
            log_volume[1] += np.log(integrate_out(between[:, :, 1], term, variance * present))
    return _likelihood(regressions, between + marginalised.scatter[:, :, None, None], log_volume)


@dataclass(frozen=True)
class Intercepts:
    """Log likelihoods of shape (2, batch): without Mundlak's term, and with it."""

    shared: np.ndarray  # r = 0
    random: np.ndarray  # averaged over r


def averaged_intercepts(regressions: Regressions, marginalised: Marginalised) -> Intercepts:
    """Average over r, where ``sqrt(r)`` is half-Cauchy: a shift is typically one noise sd, but may be huge.

    The likelihood is smooth in log r. So it is computed on a short grid, and interpolated for the sum.
    """
    residuals = np.einsum("ib,ibk->bk", regressions.pooled.contrast, regressions.means)
    largest = (residuals**2).max(axis=-1) * regressions.rows / regressions.pooled.squares
    low, high = np.log(0.1 / regressions.mean_counts.max(axis=-1)), np.log(30 * (1 + largest))
    ratios = np.exp(low + (high - low) * _GRID[:, None])
    ratios = np.concatenate([np.zeros_like(ratios[:1]), ratios])
    likelihoods = random_intercepts(regressions, marginalised, ratios, mundlak=True)
    density = likelihoods[:, 1:] + np.log(np.sqrt(ratios[1:]) / (1 + ratios[1:]) / np.pi)  # of log r
    fine = (_INTERPOLATION @ density).swapaxes(0, 1)
    return Intercepts(likelihoods[:, 0], log_sum_exp(fine) + np.log((high - low) / (len(fine) - 1)))


def _likelihood(regressions: Regressions, gram: np.ndarray, log_volume: np.ndarray) -> np.ndarray:
    """The shared weights are integrated out too, as far as `gram` determines them better than `pooled`."""
    fit = least_squares(gram)
    volume = log_volume + fit.log_determinant - regressions.pooled.log_determinant
    return profile_likelihood(fit.squares, regressions.rows) - volume / 2


def _averaging_cost(variance: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Turn a likelihood at the best `variance` of so many draws into one averaged over a half-Cauchy sd.

    By Laplace's method in the log of the variance, whose posterior has a variance of about ``4 / draws``.
    """
    return np.minimum(np.log(np.sqrt(8 * variance / (np.pi * np.maximum(draws, 1))) / (1 + variance)), 0)


def _averaged(gain: np.ndarray, price: np.ndarray | float) -> np.ndarray:
    """``log(1 - p + p e^gain)``, where p has the log odds ``-price``."""
    return np.logaddexp(0, gain - price) - np.logaddexp(0, -price)


def _weight_ratio(regressions: Regressions, precisions: np.ndarray) -> np.ndarray:
    """DerSimonian and Laird's estimate of v, or 0 where chance explains the spread of the own weights."""
    if not regressions.varying:
        return np.zeros(len(precisions))
    own = regressions.own
    variance = (precisions * regressions.pooled_squares).sum(axis=-1) / np.maximum(
        regressions.rows - regressions.active.sum(axis=-1), 1
    )
    spread = (precisions * (regressions.pooled_squares - own.squares)).sum(axis=-1) / variance
    df = own.rank.sum(axis=-1) - own.rank.max(axis=-1)
    information = precisions * np.einsum(
        "iibk->bk", regressions.scatter[: regressions.varying, : regressions.varying]
    )
    total = information.sum(axis=-1) + TINY
    scale = np.maximum(total - (information**2).sum(axis=-1) / total, TINY)
    beyond_chance = (df > 0) & (spread > df + 2 * np.sqrt(2 * df))
    return np.where(beyond_chance, spread - df, 0) / scale


@dataclass(frozen=True)
class DomainNoise:
    precisions: np.ndarray  # (batch, domains)
    gain: np.ndarray  # the log Bayes factor against one shared variance
    plain_gain: np.ndarray  # what a Gaussian likelihood gains by taking `precisions` as known


def noise_by_domain(regressions: Regressions) -> DomainNoise:
    """Each domain's variance is an inverse gamma draw, with the prior fitted to the moments of their logs."""
    own = regressions.prefers_own
    df = np.maximum(regressions.counts - 1 - own * regressions.own.rank, 0)
    squares = np.where(own, regressions.own.squares, regressions.pooled_squares)
    squares = np.maximum(squares, df * regressions.least_variance[:, None])
    total = np.maximum(df.sum(axis=-1), 1)
    shared = profile_likelihood(squares.sum(axis=-1), total)

    rows = np.maximum(df, 1)
    shares = np.minimum(df, 30) + TINY  # tiny domains count for less, large ones alike
    shares /= shares.sum(axis=-1, keepdims=True)
    floor = LEAST_VARIANCE_SHARE * (squares.sum(axis=-1) / total)[:, None]
    logs = np.log(squares / rows + floor) + 1 / rows + 1 / (3 * rows**2)  # less the bias of a log
    centre = (shares * logs).sum(axis=-1, keepdims=True)
    sampling = 2 / rows + 2 / rows**2 + 1 / rows**3  # close to trigamma(rows / 2), and far quicker
    excess = (shares * ((logs - centre) ** 2 - sampling)).sum(axis=-1, keepdims=True)
    prior_rows = np.maximum(1 + 2 / np.maximum(excess, 2 / NOISE_PRIOR_ROWS[1]), NOISE_PRIOR_ROWS[0])
    prior_squares = 2 * np.exp(centre + digamma(prior_rows / 2))

    half, half_prior = df / 2, prior_rows / 2
    marginal = (
        gammaln(half_prior + half)
        - gammaln(half_prior)
        - half * np.log(np.pi * prior_squares)
        - (half_prior + half) * np.log1p(squares / prior_squares)
    ).sum(axis=-1)
    logs = np.log((prior_rows + df) / (prior_squares + squares))
    logs -= ((regressions.counts * logs).sum(axis=-1) / regressions.rows)[:, None]
    precisions = np.exp(logs)
    plain = profile_likelihood((precisions * squares).sum(axis=-1), total) + (half * logs).sum(axis=-1)
    marginal += _averaging_cost(np.maximum(excess[:, 0], 1e-2), regressions.active.sum(axis=-1))
    return DomainNoise(precisions, marginal - shared, plain - shared)
