"""Polynomials of a column's ranks: a small basis that no outlier and no monotone transform can move."""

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
