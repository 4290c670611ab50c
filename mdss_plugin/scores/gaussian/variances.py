"""Each domain's noise variance, shrunk towards the others' by empirical Bayes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaln

from ...constants import LEAST_VARIANCE_SHARE, TINY
from .regressions import Regressions, profile_likelihood, scale_occam_factor

#: The range of the prior's degrees of freedom: from nearly flat to a point.
LEAST_PRIOR_DF, MOST_PRIOR_DF = 2.0, 1e4
#: In fitting the prior, a domain weighs as its degrees of freedom up to here, so that large ones count alike.
FULL_WEIGHT_DF = 30
#: Occam's factor is taken at no smaller a variance of the log variances. At 0, Laplace's method fails.
LEAST_LOG_VARIANCE_SPREAD = 0.01


@dataclass(frozen=True)
class DomainNoise:
    precisions: np.ndarray  # (batch, domains): u_c, with a geometric mean of 1 over the rows
    gain: np.ndarray  # (batch,): the log Bayes factor against one shared variance
    plug_in_gain: np.ndarray  # (batch,): what the log likelihood gains by taking `precisions` as known


def noise_by_domain(regressions: Regressions) -> DomainNoise:
    """Each domain's noise precision by empirical Bayes (Smyth, 2004), and the evidence that they differ.

    The variances have the prior ``S_0 / chi^2(d_0)``, fitted by moments. A domain with the residual sum of
    squares S on d df has the precision ``(d_0 + d) / (S_0 + S)``. Returns these (batch, domains), rescaled to
    a geometric mean of 1 over rows, and two gains (batch,) in log likelihood over one shared variance. The
    first is of the multivariate t marginal likelihood, with an Occam factor for the prior's spread, taken as
    `LEAST_LOG_VARIANCE_SPREAD` at least. The second takes the precisions as known, up to a common scale.
    """
    # S and d, both (batch, domains).
    squares, df = _residual_squares(regressions)
    total_df = np.maximum(df.sum(axis=-1), 1)
    shared = profile_likelihood(squares.sum(axis=-1), total_df)

    # The mean and the variance (batch,) of the domains' true log variances.
    centre, spread = _moments_of_log_variances(squares, df)
    prior_squares, prior_df = _matching_prior(centre[:, None], spread[:, None])
    marginal = _multivariate_t_log_density(squares, df, prior_squares, prior_df).sum(axis=-1)
    domains = regressions.active.sum(axis=-1)
    marginal += scale_occam_factor(np.maximum(spread, LEAST_LOG_VARIANCE_SPREAD), domains)

    log_precisions = np.log((prior_df + df) / (prior_squares + squares))
    # `counts` (batch, domains) are the effective rows, and `rows` (batch,) their sum.
    log_precisions -= ((regressions.counts * log_precisions).sum(axis=-1) / regressions.rows)[:, None]
    precisions = np.exp(log_precisions)
    plug_in = profile_likelihood((precisions * squares).sum(axis=-1), total_df)
    plug_in += (df / 2 * log_precisions).sum(axis=-1)
    return DomainNoise(precisions, marginal - shared, plug_in - shared)


def _matching_prior(centre: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S_0 and d_0 such that ``log(S_0 / chi^2(d_0))`` has the mean `centre` and the variance `spread`.

    That mean is ``log(S_0 / 2) - digamma(d_0 / 2)``, and that variance ``trigamma(d_0 / 2)``, which is taken
    as ``2 / (d_0 - 1)``. d_0 is kept from `LEAST_PRIOR_DF` to ``MOST_PRIOR_DF + 1``.
    """
    prior_df = np.maximum(1 + 2 / np.maximum(spread, 2 / MOST_PRIOR_DF), LEAST_PRIOR_DF)
    return 2 * np.exp(centre + digamma(prior_df / 2)), prior_df


def _multivariate_t_log_density(
    squares: np.ndarray, df: np.ndarray, prior_squares: np.ndarray, prior_df: np.ndarray
) -> np.ndarray:
    """Of `df` N(0, v) residuals with this sum of `squares`, where v ~ ``prior_squares / chi^2(prior_df)``."""
    return (
        gammaln((prior_df + df) / 2)
        - gammaln(prior_df / 2)
        - df / 2 * np.log(np.pi * prior_squares)
        - (prior_df + df) / 2 * np.log1p(squares / prior_squares)
    )


def _residual_squares(regressions: Regressions) -> tuple[np.ndarray, np.ndarray]:
    """Each domain's residual sum of squares and its degrees of freedom, both (batch, domains).

    `prefers_own` (batch, domains) marks where a domain's separate fit, `regressions.own`, beats the pooled
    slopes by more than its complexity penalty. There its residuals count, on n - 1 - rank df for n effective
    rows. Elsewhere those of the pooled slopes do, on n - 1 df, with nothing deducted for those slopes. The
    squares are at least df times `least_variance` (batch,), the variance of the child's rounding.
    """
    own = regressions.prefers_own
    df = np.maximum(regressions.counts - 1 - own * regressions.own.rank, 0)
    squares = np.where(own, regressions.own.squares, regressions.pooled_squares)
    return np.maximum(squares, df * regressions.least_variance[:, None]), df


def _moments_of_log_variances(squares: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance (batch,) over domains of the true log variances, by the method of moments.

    `squares` and `df` are (batch, domains). Domains weigh as their df, up to `FULL_WEIGHT_DF`, and each
    variance gains `LEAST_VARIANCE_SHARE` of the pooled one. Sampling adds about ``-1 / d - 1 / (3 d^2)`` to a
    log variance's mean and ``trigamma(d / 2)`` to its variance. Both are taken off, so the variance may be
    negative. It has no correction for the estimated centre, so it errs low and shrinks the domains more.
    """
    weights = np.minimum(df, FULL_WEIGHT_DF) + TINY
    weights /= weights.sum(axis=-1, keepdims=True)
    pooled = squares.sum(axis=-1) / np.maximum(df.sum(axis=-1), 1)
    df = np.maximum(df, 1)
    # (batch, domains): the log sample variances, corrected for their bias.
    logs = np.log(squares / df + LEAST_VARIANCE_SHARE * pooled[:, None]) + 1 / df + 1 / (3 * df**2)
    centre = (weights * logs).sum(axis=-1)
    trigamma = 2 / df + 2 / df**2 + 1 / df**3  # within 2% for df >= 1, and far quicker than scipy's
    return centre, (weights * ((logs - centre[:, None]) ** 2 - trigamma)).sum(axis=-1)
