"""A quick estimate of what each variable would add to a regression, so that hopeless ones need no score."""

import numpy as np

from ...constants import JITTER, NOISE_SHRINKAGE_ROWS
from ...regression import diagonals
from .moments import Moments


def addition_gains(moments: Moments, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Score tests, in nats, of adding each variable to each of a batch of regressions, within domains.

    With the residuals r of variance s^2, and a feature z less what the terms explain of it, Rao's statistic
    within domains is ``(z' r)^2 / (z' z s^2)``. A line gains half the larger of that and its form with
    domains weighted by their noise precision, plus the gain from a slope that varies over the domains.
    Statistics by domain are scaled by z's variance inflation factor.

    Returns the gain of each variable's line (batch, variables), and what its first m spline functions add to
    that (batch, variables, m), taking them as uncorrelated.

    `features` (batch, terms + 1) indexes each regression's terms and, last, its child among the columns of
    `moments`. A "line" is a variable's linear term.
    """
    # The first `size` columns are the variables. `moments.within` (columns, columns) is the scatter about the
    # domains' means, summed over domains.
    size = moments.zero
    terms, children = features[:, :-1], features[:, -1]
    batch = np.arange(len(features))
    crossed = moments.within[terms]  # (batch, terms, all features)
    # Every column is regressed on the terms. `unexplained` (batch, columns) is its residual z' z.
    slopes = np.linalg.inv(moments.gram(terms)) @ crossed
    total = moments.within.diagonal() + JITTER * moments.rows
    unexplained = np.maximum(total - np.einsum("btf,btf->bf", crossed, slopes), JITTER * moments.rows)
    # ``(-slopes, 1)`` of the child, so that r is `contrasts` times the regression's columns.
    contrasts = np.column_stack([-slopes[batch, :, children], np.ones(len(batch))])
    variances = unexplained[batch, children, None] / moments.rows
    # z' r, of shape (batch, columns).
    scores = (contrasts[:, None] @ moments.within[features])[:, 0]
    statistics = scores**2 / unexplained / variances

    precisions = _noise_precisions(moments, features, contrasts, variances)
    # Precision-weighted statistics (batch, variables): for one slope, and for a slope per domain.
    shared, apart = _statistics_by_domain(moments, features, contrasts, precisions)
    variance_inflation = total[:size] / unexplained[:, :size]
    lines = np.maximum(variance_inflation * shared, statistics[:, :size]) / 2
    lines += _varying_slope_gain(variance_inflation * (apart - shared), len(moments.counts))
    # `spline_features` (variables + 1, m) indexes each variable's splines, padded with a zero column.
    return lines, np.cumsum(statistics[:, moments.spline_features[:size]], axis=-1) / 2


def _varying_slope_gain(heterogeneity: np.ndarray, domains: int) -> np.ndarray:
    """The nats that a random slope gains over a fixed one, less 1 for its variance, and at least 0.

    `heterogeneity` (...) is the statistic of a slope per domain less that of one slope, taken as q times a
    chi-square on ``df = domains - 1``. At the best q >= 1, that gains ``df / 2 (q - 1 - log q)`` over q = 1.
    """
    df = max(domains - 1, 1)
    ratio = np.maximum(heterogeneity / df, 1)
    return np.maximum(df / 2 * (ratio - 1 - np.log(ratio)) - 1, 0)


def _noise_precisions(
    moments: Moments, features: np.ndarray, contrasts: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Each domain's inverse residual variance (batch, domains), shrunk towards the pooled variance.

    `features` (batch, q) indexes each regression's terms and, last, its child among the columns of `moments`.
    `contrasts` (batch, q) is ``(-slopes, 1)``. With n effective rows, k = `NOISE_SHRINKAGE_ROWS` and the
    pooled `variances` (batch, 1), the result is ``(n + k) / (RSS + k variance)``. If the child is a
    variable's own column, it is 0 where that is held constant: `knocked_out` (variables, domains).
    """
    scatter = moments.scatter[features[:, :, None], features[:, None]]  # (batch, q, q, domains)
    squares = np.maximum(np.einsum("bi,bijk,bj->bk", contrasts, scatter, contrasts), 0)
    precisions = (moments.counts + NOISE_SHRINKAGE_ROWS) / (squares + NOISE_SHRINKAGE_ROWS * variances)
    children = features[:, -1]
    # The first `moments.zero` columns are the variables.
    is_variable = children < moments.zero  # and not a contrast of some variable's levels
    precisions[is_variable] *= ~moments.dataset.knocked_out[children[is_variable]]
    return precisions


def _statistics_by_domain(
    moments: Moments, features: np.ndarray, contrasts: np.ndarray, precisions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rao's statistics (batch, variables) for adding each variable x, if it were uncorrelated with the terms.

    With the residuals ``r = contrasts . features``, and their `precisions` u_c (batch, domains), they are::

        shared = (sum_c u_c x_c' r_c)^2 / sum_c u_c x_c' x_c      one weight for all domains
        apart  = sum_c u_c (x_c' r_c)^2 / x_c' x_c                one for each

    `features` (batch, q) indexes columns of `moments`, and `contrasts` (batch, q) is ``(-slopes, 1)``.
    """
    # The first `size` columns are the variables. `moments.scatter` is (columns, columns, domains).
    size = moments.zero
    scatter = moments.scatter[:, :size][features].reshape(*features.shape, -1)
    scores = (contrasts[:, None] @ scatter).reshape(len(features), size, -1)  # (batch, variables, domains)
    squares = diagonals(moments.scatter)[:size] + JITTER * moments.counts
    shared = (scores @ precisions[..., None])[..., 0] ** 2 / (precisions @ squares.T)
    apart = (scores**2 / squares @ precisions[..., None])[..., 0]
    return shared, apart
