"""The likelihood of a mechanism from which every domain departs a little: a linear mixed model.

In domain c, ``child = a + a_c + (w + w_c) . terms + noise``, where

    a_c ~ N(0, r s^2),    w_c ~ N(0, v s^2 I),    noise ~ N(0, s^2 / u_c).

The departures are integrated out, and their variances do not depend on the domain's own noise. The
likelihood is that of the rows about their domain's means (`fit_within`), times that of the means.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from ...constants import TINY
from ...regression import diagonals, domain_sums, integrate_out, least_squares, log_sum_exp, weighted_sums
from .regressions import Regressions, profile_likelihood, scale_occam_factor
from .variances import noise_by_domain

#: The prior variance of each weight in Mundlak's term, on standardised columns: as large as a weight itself.
MUNDLAK_VARIANCE = 1.0
#: Points at which the likelihood of the intercepts' variance is computed. More change it by under 0.05 nats.
MEAN_RATIO_STEPS = 12

_GRID = np.linspace(0, 1, MEAN_RATIO_STEPS)
#: Maps values on `_GRID` to those of their cubic spline on a grid that is four times as fine.
_INTERPOLATION = CubicSpline(_GRID, np.eye(len(_GRID)))(np.linspace(0, 1, 4 * len(_GRID)))


@dataclass(frozen=True)
class Marginalised:
    """Regressions with each domain weighted by u_c, and its w_c integrated out."""

    scatter: np.ndarray  # (q, q, batch): summed over domains
    means: np.ndarray  # (q, batch, domains): less what each domain's w_c explains
    mean_variances: np.ndarray  # (batch, domains): of the residual means, as ratios to s^2
    mean_precisions: np.ndarray  # (batch, domains): u_c times the rows that a mean is worth
    log_determinant: np.ndarray  # (batch,): of the rows' covariance over s^2

    def where(self, members: np.ndarray, other: "Marginalised") -> "Marginalised":
        """For each regression, these statistics where `members` (batch,) is True, and else those of `other`.

        Both must weight the domains by the same noise precisions, so `mean_precisions` is the same in both.
        For q columns, `scatter` is (q, q, batch), `means` (q, batch, domains), `mean_variances`
        (batch, domains) and `log_determinant` (batch,).
        """
        return Marginalised(
            np.where(members, self.scatter, other.scatter),
            np.where(members[:, None], self.means, other.means),
            np.where(members[:, None], self.mean_variances, other.mean_variances),
            self.mean_precisions,
            np.where(members, self.log_determinant, other.log_determinant),
        )


@dataclass(frozen=True)
class Within:
    """What the rows say about their domains' own means. Gains are log Bayes factors against no change."""

    marginalised: Marginalised
    precisions: np.ndarray  # (batch, domains): u_c, with a geometric mean of 1
    weight_ratio: np.ndarray  # (batch,): v
    noise_gain: np.ndarray
    weight_gain: np.ndarray
    #: Added to a log likelihood under these u_c and v, it averages over whether noise and weights change.
    averaging: np.ndarray


@dataclass(frozen=True)
class Intercepts:
    """Log likelihoods of shape (2, batch): without Mundlak's term, and with it."""

    shared: np.ndarray  # r = 0
    random: np.ndarray  # averaged over r


def fit_within(regressions: Regressions, noise_cost: np.ndarray | float, weight_cost: float) -> Within:
    """Test each regression for noise variances that differ by domain, and then for random slopes.

    `noise_cost` and `weight_cost` are the prior log odds against each. Where a log Bayes factor exceeds its
    cost, the domains' relative precisions (batch, domains), or the slopes' variance over the noise's
    (batch,), are estimated; elsewhere they are 1 and 0. The slopes' log Bayes factor is the gain in log
    likelihood at that ratio, with an intercept per domain, plus a log Occam factor; it is 0 at ratio 0.

    Returns the regressions' statistics under those estimates, the estimates, both log Bayes factors (batch,),
    and `averaging` (batch,). That is ``log(1 - p + p Bayes factor)`` summed over both changes, accepted or
    not, less the gain that the statistics already hold from each accepted one. p is its prior probability.
    """
    # `noise.gain` is the log Bayes factor, and `plug_in_gain` what the likelihood gains at `precisions`.
    noise = noise_by_domain(regressions)
    noise_changes = noise.gain > noise_cost
    precisions = np.where(noise_changes[:, None], noise.precisions, 1.0)
    averaging = _gain_averaged_over_prior(noise.gain, noise_cost) - noise_changes * noise.plug_in_gain

    ratio = _slope_variance_ratio(regressions, precisions)
    marginalised = marginalise(regressions, precisions)
    weight_gain = np.zeros(len(ratio))
    if ratio.any():
        alternative = marginalise(regressions, precisions, ratio)
        weight_gain = free_intercepts(regressions, alternative) - free_intercepts(regressions, marginalised)
        # `own.rank` (batch, domains) counts the slopes that each domain determines: the random draws.
        occam_factor = scale_occam_factor(ratio + TINY, regressions.own.rank.sum(axis=-1))
        weight_gain += np.where(ratio > 0, occam_factor, 0)
        weights_change = weight_gain > weight_cost
        ratio = np.where(weights_change, ratio, 0)
        averaging += _gain_averaged_over_prior(weight_gain, weight_cost) - weights_change * weight_gain
        marginalised = alternative.where(weights_change, marginalised)
    return Within(marginalised, precisions, ratio, noise.gain, weight_gain, averaging)


def marginalise(
    regressions: Regressions, precisions: np.ndarray, ratio: np.ndarray | None = None
) -> Marginalised:
    """Weight each domain by its noise precision u, and integrate out its random slopes, if any.

    `precisions` is (batch, domains), and positive. `ratio` (batch,) is the slopes' variance over the noise's,
    or None for no random slopes. Returns the summed scatter, the domains' means, their variances, their
    precisions ``n u`` without random slopes, and the log determinant of the rows' covariance. That is
    ``-sum(n log u)`` plus the random slopes' part, less the ``k log(mean u)`` that weighting adds to
    ``log det X'X`` for k terms.
    """
    # `scatter` is (q, q, batch, domains) and `means` (q, batch, domains), for q - 1 terms and the child.
    # `counts` and `mean_rows` (batch, domains) are the effective rows n of the scatter and of the means. In a
    # domain that is left out they are 0 and 1.
    size = len(regressions.scatter)
    mean_precisions = precisions * regressions.mean_rows
    average_precision = (regressions.counts * precisions).sum(axis=-1) / regressions.rows
    log_determinant = -(regressions.counts * np.log(precisions)).sum(axis=-1)
    log_determinant -= (size - 1) * np.log(average_precision)
    if ratio is None:
        # [None] makes one set of weights, and [:, :, 0] drops that axis again: (q, q, batch).
        scatter = weighted_sums(regressions.scatter, precisions[None])[:, :, 0]
        return Marginalised(scatter, regressions.means, 1 / mean_precisions, mean_precisions, log_determinant)

    # With slopes of variance V, let K be ``(V^-1 + S)^-1`` on their terms and 0 elsewhere. Woodbury's update
    # turns the scatter S into ``S - S K S``. On the border it turns the means m into ``m - S K m``, and minus
    # their variance into ``-(1 / (n u) + m' K m)``.
    bordered = np.empty((size + 1, size + 1, *precisions.shape))
    np.multiply(regressions.scatter, precisions, out=bordered[:size, :size])
    bordered[size, :size] = bordered[:size, size] = regressions.means
    bordered[size, size] = -1 / mean_precisions
    # Only the first `varying` terms have random slopes. `integrate_out` updates `bordered` in place.
    variances = np.tile(ratio[:, None], (regressions.varying, 1, 1))
    log_determinant += integrate_out(bordered, variances).sum(axis=-1)
    scatter = domain_sums(bordered)[:size, :size]
    return Marginalised(
        scatter, bordered[size, :size], -bordered[size, size], mean_precisions, log_determinant
    )


def free_intercepts(regressions: Regressions, marginalised: Marginalised) -> np.ndarray:
    """The log likelihood (batch,) when each domain's intercept is a parameter of its own."""
    # `scatter` (q, q, batch) is about the domains' own means, which is what free intercepts leave.
    return _restricted_likelihood(regressions, marginalised.scatter, marginalised.log_determinant)


def shared_intercept(regressions: Regressions, marginalised: Marginalised) -> np.ndarray:
    """The log likelihood (batch,) when all domains have one intercept: random ones of variance 0."""
    likelihoods = random_intercepts(regressions, marginalised, ratios=np.zeros((1, 1)))  # (1, 1, batch)
    return likelihoods[0, 0]


def random_intercepts(
    regressions: Regressions, marginalised: Marginalised, ratios: np.ndarray, mundlak: bool = False
) -> np.ndarray:
    """The log likelihood (1 or 2, sets, batch) with random intercepts of variance r times the noise's.

    `ratios` (sets, batch) holds r. The scatter of the domains' means, weighted by
    ``1 / (mean_variances + r)``, is added to that within domains, and the overall intercept is integrated
    out. With `mundlak` a second row lets the intercepts follow the domains' means of the parents, with N(0,
    MUNDLAK_VARIANCE) slopes: the term of Mundlak (1978).

    The log determinant of the rows' covariance gains ``log(mean_precisions (mean_variances + r))`` for each
    domain, and ``log(total weight / rows)`` for the overall intercept.
    """
    # `mean_variances` (batch, domains) are the sampling variances of the means over the noise's, and
    # `mean_precisions` their inverses without random slopes. `active` marks the domains that are used.
    variances = marginalised.mean_variances + ratios[..., None]  # (sets, batch, domains)
    # (q, q, sets, batch), for the terms and, last, the child; and (sets, batch).
    between, total_weight = _between_scatter_and_weight(marginalised.means, regressions.active / variances)

    growth = (np.log(marginalised.mean_precisions * variances) * regressions.active).sum(axis=-1)
    log_determinant = marginalised.log_determinant + growth + np.log(total_weight / regressions.rows)
    # A new axis for the model: 0 is without Mundlak's term, and 1 with it.
    between = between[:, :, None]
    log_determinant = log_determinant[None]
    if mundlak:
        between = np.repeat(between, 2, axis=2)
        log_determinant = np.repeat(log_determinant, 2, axis=0)
        # `present` (parents, batch) is False for added lags, trends and factors, which get variance 0.
        # The mean of the child's own past is all but the child's mean, so those have no such term.
        prior_variances = MUNDLAK_VARIANCE / regressions.pooled_variance * regressions.present
        log_determinant[1] += integrate_out(between[:, :, 1], prior_variances[:, None])
    gram = between + marginalised.scatter[:, :, None, None]  # (q, q, models, sets, batch)
    return _restricted_likelihood(regressions, gram, log_determinant)


def averaged_intercepts(regressions: Regressions, marginalised: Marginalised) -> Intercepts:
    """The log likelihoods with one intercept, and with random ones averaged over their variance.

    Both are (2, batch): without and with Mundlak's term. r is that variance over the noise's, and ``sqrt(r)``
    is half-Cauchy. The integral over log r runs from a tenth of the least sampling variance of a mean to 30
    (1 + the largest squared intercept in noise sds). Its log integrand is interpolated from a short grid.
    """
    # `pooled_intercepts` and `mean_counts`, the effective rows of each mean, are (batch, domains).
    largest = (regressions.pooled_intercepts**2).max(axis=-1) / regressions.pooled_variance
    low = np.log(0.1 / regressions.mean_counts.max(axis=-1))
    high = np.log(30 * (1 + largest))
    # `_GRID` is evenly spaced from 0 to 1.
    ratios = np.exp(low + (high - low) * _GRID[:, None])  # (grid, batch)
    zero_first = np.concatenate([np.zeros_like(ratios[:1]), ratios])
    # (2, 1 + grid, batch): [:, 0] is at r = 0, which is one intercept, and [:, 1:] on the grid.
    likelihoods = random_intercepts(regressions, marginalised, zero_first, mundlak=True)

    log_prior = np.log(np.sqrt(ratios) / (1 + ratios) / np.pi)  # the density of log r
    # `_INTERPOLATION` (fine grid, grid) is a cubic spline onto an even grid with the same ends.
    integrand = (_INTERPOLATION @ (likelihoods[:, 1:] + log_prior)).swapaxes(0, 1)  # (fine grid, 2, batch)
    step = (high - low) / (len(integrand) - 1)
    return Intercepts(likelihoods[:, 0], log_sum_exp(integrand) + np.log(step))


def _between_scatter_and_weight(means: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted scatter (q, q, sets, batch) of the domains' means, and the total weight (sets, batch).

    For `means` m (q, batch, domains) and `weights` w (sets, batch, domains), the scatter is
    ``sum(w m m') - sum(w m) sum(w m)' / sum(w)``, with sums over domains.
    """
    # With a constant as column 0, one pass gives all three sums.
    design = np.concatenate([np.ones_like(means[:1]), means])
    products = weighted_sums(design[:, None] * design, weights)  # (1 + q, 1 + q, sets, batch)
    total_weight = products[0, 0]
    sums = products[0, 1:]
    return products[1:, 1:] - sums[:, None] * (sums / total_weight), total_weight


def _restricted_likelihood(
    regressions: Regressions, gram: np.ndarray, log_determinant: np.ndarray
) -> np.ndarray:
    """The restricted log likelihood (..., batch) of generalised least squares, at the best noise variance.

    `gram` (q, q, ..., batch) is ``[X y]' C^-1 [X y]``, and `log_determinant` is that of the covariance C.
    Integrating out the weights takes off ``log det(X' C^-1 X) / 2``. That is counted relative to the pooled
    fit, since the edges' costs already pay for the weights of an ordinary regression.
    """
    fit = least_squares(gram)
    determinants = log_determinant + fit.log_determinant - regressions.pooled.log_determinant
    return profile_likelihood(fit.squares, regressions.rows) - determinants / 2


def _gain_averaged_over_prior(gain: np.ndarray, cost: np.ndarray | float) -> np.ndarray:
    """``log(1 - p + p e^gain)``: a log Bayes factor averaged over a change of prior log odds ``-cost``."""
    return np.logaddexp(0, gain - cost) - np.logaddexp(0, -cost)


def _slope_variance_ratio(regressions: Regressions, precisions: np.ndarray) -> np.ndarray:
    """The slopes' variance across domains over the noise's (batch,), by DerSimonian and Laird (1986).

    It is ``(Q - df) / (sum W - sum W^2 / sum W)``, or 0 unless Q is two sds above df. Cochran's Q is what the
    domains' own slopes take off the pooled sum of squares, over the noise variance. Domain c has
    ``W = u trace(X_c' X_c)``. All sums are weighted by u, the noise `precisions` (batch, domains).

    df is the number of slopes that the domains determine, less the most that one does, and Q's sd is
    ``sqrt(2 df)``. The noise variance is the pooled sum of squares over rows - domains.
    """
    if not regressions.varying:
        return np.zeros(len(precisions))
    # Each domain's separate fit. Its residual `squares` and its `rank` are (batch, domains), as are
    # `pooled_squares`, the residual sums of squares under common slopes.
    own = regressions.own
    residual_df = np.maximum(regressions.rows - regressions.active.sum(axis=-1), 1)
    variance = (precisions * regressions.pooled_squares).sum(axis=-1) / residual_df
    cochran = (precisions * (regressions.pooled_squares - own.squares)).sum(axis=-1) / variance
    df = own.rank.sum(axis=-1) - own.rank.max(axis=-1)

    # The diagonals are (columns, batch, domains). The first `varying` columns are X, one per parent.
    information = precisions * diagonals(regressions.scatter)[: regressions.varying].sum(axis=0)
    total = information.sum(axis=-1) + TINY
    scale = np.maximum(total - (information**2).sum(axis=-1) / total, TINY)
    beyond_chance = (df > 0) & (cochran > df + 2 * np.sqrt(2 * df))
    return np.where(beyond_chance, cochran - df, 0) / scale
