"""Least squares: one regression from its rows, or many small ones at once from their Gram matrices.

In a batch the matrix axes come first, so that each step is one pass over long runs of memory.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .constants import JITTER, TINY

#: A pivot below this share of its diagonal entry is rounding noise.
ROUNDING = 1e-14
#: A singular value below this share of the largest counts as 0. No measured columns are so nearly collinear.
COLLINEAR = 1e-9
#: Below this, one pass over the whole batch for each term is quicker than one call for each matrix.
LEAST_TERMS_FOR_LAPACK = 6
#: The same for `integrate_out`, in terms times the entries of one matrix.
LEAST_UPDATES_FOR_LAPACK = 1500


@dataclass(frozen=True)
class LeastSquares:
    """A batch of fitted regressions of y on X, with q = terms + 1 columns."""

    upper: np.ndarray  # (terms, q, ...): above the diagonal, the normal equations in unit triangular form
    squares: np.ndarray  # (...): the residual sum of squares
    pivots: np.ndarray  # (terms, ...): their product is the determinant of X'X

    @property
    def log_determinant(self) -> np.ndarray:
        """``log det X'X``, of shape (...)."""
        return np.log(self.pivots).sum(axis=0)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The solution of the normal equations by back substitution, of shape (terms, ...)."""
        solution = self.upper[:, -1].copy()
        for term in range(len(solution) - 1, 0, -1):
            solution[:term] -= self.upper[:term, term] * solution[term]
        return solution

    @cached_property
    def contrast(self) -> np.ndarray:
        """``(-coefficients, 1)``, of shape (q, ...), which turns a row (x, y) into its residual."""
        return np.concatenate([-self.coefficients, np.ones_like(self.squares)[None]])


def least_squares(gram: np.ndarray) -> LeastSquares:
    """Regress y on X for each Gram matrix ``[X y]'[X y]`` in `gram` (q, q, ...), whose last column is y.

    The trailing axes are a batch. Matrices of over `LEAST_TERMS_FOR_LAPACK` columns are factorised by
    Cholesky's method. Smaller ones, or a batch in which that fails, go through Gaussian elimination, where a
    term that is collinear with the earlier ones gets the coefficient 0.
    """
    least_pivots = ROUNDING * abs(diagonals(gram)) + TINY  # (q, ...): smaller pivots are rounding noise
    if len(gram) > LEAST_TERMS_FOR_LAPACK:
        with suppress(np.linalg.LinAlgError):  # some matrix is singular
            return _by_cholesky(gram, least_pivots)
    return _by_elimination(gram, least_pivots)


def _by_cholesky(gram: np.ndarray, least_pivots: np.ndarray) -> LeastSquares:
    """Regress y on X by the Cholesky factorisation ``[X y]'[X y] = U'U`` of each of `gram` (q, q, ...).

    The pivots are ``diag(U)^2``, raised to at least `least_pivots` (q, ...). Returns the first q - 1 rows of
    U, each over its diagonal entry (q - 1, q, ...), which give the coefficients by back substitution; the
    last pivot, which is the residual sum of squares; and the other pivots, whose product is ``det X'X``.
    Raises `LinAlgError` unless every matrix is positive definite.
    """
    batch_axes = range(gram.ndim - 2)
    lower = np.linalg.cholesky(gram.transpose(*range(2, gram.ndim), 0, 1))  # (..., q, q)
    upper = lower.transpose(-1, -2, *batch_axes)  # U (q, q, ...)
    roots = diagonals(upper)
    pivots = np.maximum(roots**2, least_pivots)
    return LeastSquares(upper[:-1] / roots[:-1, None], pivots[-1], pivots[:-1])


def _by_elimination(gram: np.ndarray, least_pivots: np.ndarray) -> LeastSquares:
    """Regress y on X by Gaussian elimination of each matrix ``[X y]'[X y]`` in `gram` (q, q, ...).

    A term whose pivot is not above `least_pivots` (q, ...) is collinear, and gets the coefficient 0. The
    pivots are raised to that floor. Returns the eliminated rows of X (q - 1, q, ...), whose entries above the
    diagonal are a unit triangular system for the coefficients; the last pivot, which is the residual sum of
    squares; and the other pivots, whose product is ``det X'X``.
    """
    work = gram.copy()
    for term in range(len(gram) - 1):
        rest = slice(term + 1, None)
        # Dividing by an aliased column's rounding noise would overflow in a few steps.
        work[term, rest] *= work[term, term] > least_pivots[term]
        work[term, rest] /= np.maximum(work[term, term], least_pivots[term])
        work[rest, rest] -= work[rest, term, None] * work[term, rest]
    pivots = np.maximum(diagonals(work), least_pivots)
    return LeastSquares(work[:-1], pivots[-1], pivots[:-1])


def diagonals(matrices: np.ndarray) -> np.ndarray:
    """A writable view (q, ...) of the diagonals of `matrices` (q, q, ...)."""
    return np.einsum("ii...->i...", matrices)


def integrate_out(gram: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Give the first t columns random coefficients ``N(0, V)``, and integrate them out, in place.

    `gram` is G (q, q, ...), and `variances` (t, ...) the diagonal of V, in units of the noise variance.
    By Woodbury's identity ``G <- G - G[:, :t] (V^-1 + G[:t, :t])^-1 G[:t]``. Returns
    ``log det(I + V G[:t, :t])`` (...), by which the log determinant of the rows' covariance grows.

    G is the Gram matrix of q columns, and the trailing axes are a batch. Large problems are done in one step,
    and small ones, or any for which that fails, by one rank-one update for each of the t columns.
    """
    if len(variances) * len(gram) ** 2 >= LEAST_UPDATES_FOR_LAPACK:
        with suppress(np.linalg.LinAlgError):  # rounding has left some matrix short of positive definite
            return _integrate_out_at_once(gram, variances)
    log_growth = np.zeros(gram.shape[2:])
    for term, variance in enumerate(variances):
        row = gram[term]
        growth = 1 + variance * np.maximum(row[term], 0)
        gram -= row[:, None] * (row * (variance / growth))
        log_growth += np.log(growth)
    return log_growth


def _integrate_out_at_once(gram: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Integrate N(0, V) coefficients of the first t columns out of `gram` G (q, q, ...), in place.

    `variances` (t, ...) is the diagonal of ``V = D^2``. With the Cholesky factor ``L L' = I + D G[:t, :t] D``
    and ``W = L^-1 D G[:t]``, Woodbury's update is ``G <- G - W'W``. Returns ``log det(L L')`` (...).
    """
    count = len(variances)
    matrices = np.moveaxis(gram, (0, 1), (-2, -1))  # (..., q, q): a view, so updating it updates `gram`
    sds = np.sqrt(np.moveaxis(variances, 0, -1))  # (..., t): the diagonal of D
    scaled = sds[..., None] * matrices[..., :count, :]  # (..., t, q): D G[:t]
    lower = np.linalg.cholesky(np.eye(count) + scaled[..., :count] * sds[..., None, :])
    whitened = np.linalg.inv(lower) @ scaled
    matrices -= whitened.swapaxes(-1, -2) @ whitened
    return 2 * np.log(lower.diagonal(0, -2, -1)).sum(axis=-1)


def all_subsets(covariance: np.ndarray, means: np.ndarray, kept: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress the last variable on the first `kept` variables and on each subset of the others.

    `covariance` is (q, q) and `means` (q, domains). Returns the residual's variance (subsets,) and its means
    (subsets, domains). Bit i of a subset's position says whether it has variable ``kept + i``. One variable x
    after another is either dropped or partialled out of the rest z, by ``z <- z - x cov(z, x) / var(x)``.
    Variances are raised to at least `JITTER`, so the variables must be on scales far above that.
    """
    stack = np.hstack([covariance, means])[None]  # (subsets, q, q + domains)
    for variable in range(len(covariance) - 1):
        # x is always row and column 0: each pass removes it, until only the last variable is left.
        dropped = stack[:, 1:, 1:]
        slopes = stack[:, 1:, :1] / np.maximum(stack[:, :1, :1], JITTER)
        partialled = dropped - slopes * stack[:, :1, 1:]
        stack = partialled if variable < kept else np.concatenate([dropped, partialled])
    # Column 0 of the one remaining row is its variance, and the other columns are its means.
    return np.maximum(stack[:, 0, 0], JITTER), stack[:, 0, 1:]


def domain_sums(values: np.ndarray) -> np.ndarray:
    """Sum `values` (..., domains) over the domains. On a short last axis, `sum` is ten times slower."""
    domains = values.shape[-1]
    return (values.reshape(-1, domains) @ np.ones(domains)).reshape(values.shape[:-1])


def weighted_sums(matrices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum `matrices` (q, q, batch, domains) over domains with each set of `weights` (sets, batch, domains).

    Returns (q, q, sets, batch).
    """
    size, _, batch, domains = matrices.shape
    entries = matrices.reshape(-1, batch, domains).transpose(1, 2, 0)  # (batch, domains, q^2)
    sums = weights.transpose(1, 0, 2) @ entries  # (batch, sets, q^2)
    return np.ascontiguousarray(sums.transpose(2, 1, 0)).reshape(size, size, -1, batch)


def quadratic_forms(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """``v' M v`` (sets, batch, domains) of `matrices` (q, q, batch, domains), `vectors` (q, sets, batch)."""
    size, _, batch, domains = matrices.shape
    outer = (vectors[:, None] * vectors).reshape(size * size, -1, batch)  # (q^2, sets, batch)
    entries = matrices.reshape(-1, batch, domains).transpose(1, 0, 2)  # (batch, q^2, domains)
    return (outer.transpose(2, 1, 0) @ entries).transpose(1, 0, 2)


def log_sum_exp(values: np.ndarray) -> np.ndarray:
    """``log(sum(exp(values)))`` over the first axis. scipy's own spends ten times as long on its checks."""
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
