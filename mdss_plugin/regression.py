"""Least squares: one regression from its rows, or many small ones at once from their Gram matrices.

In a batch the matrix axes come first, so that each step is one pass over long runs of memory.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .constants import TINY

#: A pivot below this share of its diagonal entry is rounding noise.
ROUNDING = 1e-14
#: A singular value below this share of the largest counts as 0. No measured columns are so nearly collinear.
COLLINEAR = 1e-9
#: Below this, one pass over the whole batch for each term is quicker than one call for each matrix.
LEAST_TERMS_FOR_LAPACK = 6


@dataclass(frozen=True)
class LeastSquares:
    upper: np.ndarray  # (terms, q, ...): above the diagonal, the normal equations in unit triangular form
    squares: np.ndarray  # (...): the residual sum of squares
    pivots: np.ndarray  # (terms, ...): their product is the determinant of X'X

    @property
    def log_determinant(self) -> np.ndarray:
        return np.log(self.pivots).sum(axis=0)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(terms, ...), by back substitution."""
        solution = self.upper[:, -1].copy()
        for term in range(len(solution) - 1, 0, -1):
            solution[:term] -= self.upper[:term, term] * solution[term]
        return solution

    @cached_property
    def contrast(self) -> np.ndarray:
        """``(-coefficients, 1)``, which turns a row (x, y) into its residual."""
        return np.concatenate([-self.coefficients, np.ones_like(self.squares)[None]])


def least_squares(gram: np.ndarray) -> LeastSquares:
    """Regress y on X by Gaussian elimination. `gram` is ``[X y]'[X y]``, of shape (q, q, ...)."""
    terms = len(gram) - 1
    pivots = ROUNDING * abs(np.einsum("ii...->i...", gram)) + TINY
    if terms >= LEAST_TERMS_FOR_LAPACK:
        with suppress(np.linalg.LinAlgError):  # rounding has left some matrix short of positive definite
            factor = np.linalg.cholesky(np.moveaxis(gram, (0, 1), (-2, -1)))
            factor = np.moveaxis(factor, (-1, -2), (0, 1))
            roots = np.einsum("ii...->i...", factor)
            pivots = np.maximum(roots**2, pivots)
            return LeastSquares(factor[:terms] / roots[:terms, None], pivots[terms], pivots[:terms])
    work = gram.copy()
    for term in range(terms):
        rest = slice(term + 1, None)
        # An aliased column gets no coefficient. Dividing by its rounding noise would overflow in a few steps.
        work[term, rest] *= work[term, term] > pivots[term]
        work[term, rest] /= np.maximum(work[term, term], pivots[term], out=pivots[term])
        work[rest, rest] -= work[rest, term, None] * work[term, rest]
    return LeastSquares(work[:terms], np.maximum(work[terms, terms], pivots[terms]), pivots[:terms])


def integrate_out(gram: np.ndarray, term: int, variance: np.ndarray) -> np.ndarray:
    """Give one column a further coefficient drawn from N(0, `variance`), and integrate it out, in place.

    By Woodbury's identity ``G <- G - g g' v / (1 + v g[term])``, where ``g = G[term]``. Returns the factor
    ``1 + v g[term]``, by which the determinant of the rows' covariance grows.
    """
    row = gram[term]
    growth = 1 + variance * np.maximum(row[term], 0)
    gram -= row[:, None] * (row * (variance / growth))
    return growth


def weighted_sums(matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum (q, q, batch, domains) over domains under (sets, batch, domains), giving (q, q, sets, batch)."""
    size, _, batch, domains = matrices.shape
    sums = weights.transpose(1, 0, 2) @ matrices.reshape(-1, batch, domains).transpose(1, 2, 0)
    return np.ascontiguousarray(sums.transpose(2, 1, 0)).reshape(size, size, -1, batch)


def quadratic_forms(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """``v' M v`` for (q, q, batch, domains) and (q, sets, batch), giving (sets, batch, domains)."""
    size, _, batch, domains = matrices.shape
    outer = (vectors[:, None] * vectors).reshape(size * size, -1, batch).transpose(2, 1, 0)
    return (outer @ matrices.reshape(-1, batch, domains).transpose(1, 0, 2)).transpose(1, 0, 2)


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """Over the first axis. scipy's own spends ten times as long on its checks."""
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).sum(axis=0))


def ols(design: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Ordinary least squares: (rows, terms) and (rows, ...) to coefficients (terms, ...).

    Collinear terms get the solution of least norm.
    """
    return np.linalg.lstsq(design, responses, rcond=COLLINEAR)[0]


def ols_residuals(design: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """`responses` (rows, ...) less their `ols` fit on `design` (rows, terms)."""
    return responses - design @ ols(design, responses)


def solve_normal_equations(gram: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """`ols` from ``X'X`` (terms, terms) and ``X'y`` (terms, ...), which is far quicker on many rows."""
    return np.linalg.lstsq(gram, crossed, rcond=COLLINEAR)[0]
