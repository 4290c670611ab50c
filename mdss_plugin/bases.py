"""What the bases for curves share: polynomials of a column's ranks, and the knots of splines."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.stats import rankdata


def rank_polynomials(values: np.ndarray, degree: int = 3) -> np.ndarray:
    """The Legendre polynomials of the ranks: `values` (..., rows) to (..., degree, rows).

    Degree k, from 1, is ``sqrt(2 k + 1) P_k(u)`` with ``u = (2 rank - 1) / rows - 1``. Without ties u is
    uniform on (-1, 1), so the polynomials are nearly uncorrelated, with mean 0 and variance 1.
    """
    uniform = (2 * rankdata(values, axis=-1) - 1) / values.shape[-1] - 1
    scales = np.sqrt(2 * np.arange(1, degree + 1) + 1)
    polynomials = legvander(uniform, degree)[..., 1:] * scales
    return np.moveaxis(polynomials, -1, -2)


def spline_knots(distinct: np.ndarray, count: int) -> np.ndarray:
    """`count` knots over the sorted `distinct` values, or those values if they number `count` or fewer.

    Each knot lies a third of the way from a quantile to an evenly spaced point, so the tails get knots too.
    """
    if len(distinct) <= count:
        return distinct
    shares = np.linspace(0, 1, count)
    return (2 * at_quantiles(distinct, shares) + distinct[0] + shares * np.ptp(distinct)) / 3


def at_quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The sorted values `ordered` that are nearest to the quantiles at the probabilities `shares`.

    `shares` must rise, and be symmetric about 0.5. Positions are rounded alike from either end, and 0.5 gives
    the median, which may lie between two values. So negating the data negates and reverses the result.
    """
    last = len(ordered) - 1
    from_nearer_end = np.floor(np.minimum(shares, shares[::-1]) * last + 0.5 + 1e-9).astype(int)
    nearest = ordered[np.where(shares < 0.5, from_nearer_end, last - from_nearer_end)]
    median = (ordered[last // 2] + ordered[last - last // 2]) / 2
    return np.where(abs(shares - 0.5) < 1e-9, median, nearest)
