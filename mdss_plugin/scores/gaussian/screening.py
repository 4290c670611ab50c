"""A quick estimate of what each variable would add to a regression, so that hopeless ones need no score."""

import numpy as np

from ...constants import JITTER, NOISE_SHRINKAGE_ROWS
from .moments import Moments


def addition_gains(moments: Moments, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Score tests of each variable against the residuals of regressions on `features` (batch, q), in nats.

    With r the residuals, z a candidate less what the regression's terms explain of it, and u_c the noise's
    precision in domain c, Rao's statistics are::

        shared = (sum_c u_c z_c' r_c)^2 / sum_c u_c z_c' z_c      one weight for all domains
        apart  = sum_c u_c (z_c' r_c)^2 / z_c' z_c                one for each

    A line gains ``shared / 2``, and ``(K - 1) / 2 (q - 1 - log q) - 1`` more where the ratio
    ``q = (apart - shared) / (K - 1)`` shows that its weight varies. Each spline function gains like a line.

    Returns the gain of a line, with one weight or one per domain, of shape (batch, variables); and what its
    first m spline functions add to that, of shape (batch, variables, m).
    """
    terms, children, size = features[:, :-1], features[:, -1], moments.zero
    products = moments.within[terms]  # (batch, terms, all features)
    loadings = np.linalg.inv(moments.gram(terms)) @ products
    whole = moments.within.diagonal() + JITTER * moments.rows
    explained = np.einsum("btf,btf->bf", products, loadings)
    left = np.maximum(whole - explained, JITTER * moments.rows)  # unexplained scatter
    batch = np.arange(len(features))
    contrast = np.concatenate([-loadings[batch, :, children], np.ones((len(batch), 1))], axis=1)[:, None]

    scatter = moments.scatter[:, :size][features]  # (batch, q, variables, domains)
    crossed = (contrast @ scatter.reshape(*features.shape, -1)).reshape(len(batch), size, -1)
    own = moments.scatter[features[:, :, None], features[:, None]]
    squares = np.einsum("bi,bijk,bj->bk", contrast[:, 0], own, contrast[:, 0])
    usual = left[batch, children, None] / moments.rows
    precisions = (moments.counts + NOISE_SHRINKAGE_ROWS) / (
        np.maximum(squares, 0) + NOISE_SHRINKAGE_ROWS * usual
    )
    precisions *= ~moments.dataset.knocked_out[np.minimum(children, size - 1)] | (children[:, None] >= size)
    spreads = moments.scatter[np.arange(size), np.arange(size)] + JITTER * moments.counts
    # Per domain, the score is precision * crossed, and the information precision * spread * unexplained.
    unexplained, weights = (left / whole)[:, :size], precisions[..., None]
    shared = (crossed @ weights)[..., 0] ** 2 / (precisions @ spreads.T) / unexplained
    apart = (crossed**2 / spreads @ weights)[..., 0] / unexplained
    df = max(len(moments.counts) - 1, 1)
    ratio = np.maximum((apart - shared) / df, 1)

    with_residuals = (contrast @ moments.within[features])[:, 0] ** 2 / left / usual
    lines = np.maximum(shared, with_residuals[:, :size]) / 2
    lines += np.maximum(df / 2 * (ratio - 1 - np.log(ratio)) - 1, 0)
    return lines, np.cumsum(with_residuals[:, moments.spline_features[:size]], axis=-1) / 2
