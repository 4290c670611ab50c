"""What a variable needs beside its own column: splines, from smooth to rough, or contrasts of its levels."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline, PPoly

from ...bases import at_quantiles, spline_knots
from ...constants import KNOT_QUANTILE
from ...groups import group_sums
from ...regression import solve_normal_equations

#: Quantiles that stand for a column when its basis is made orthonormal. The basis spans the same with more.
MOST_QUANTILES = 2_000


@dataclass(frozen=True)
class Basis:
    """Natural cubic splines, uncorrelated with each other and with a straight line."""

    spline: PPoly
    size: int

    def __call__(self, column: np.ndarray) -> np.ndarray:
        """The functions' values (size, rows) at `column` (rows,). They are level beyond the outer knots."""
        return self.spline(self._clipped_to_knots(column)).T

    def slopes(self, column: np.ndarray) -> np.ndarray:
        """The first derivatives (size, rows) at `column` (rows,). Beyond the knots, at the outer knot."""
        return self.spline(self._clipped_to_knots(column), 1).T

    def continued(self, column: np.ndarray) -> np.ndarray:
        """The splines' values (functions, rows) at `column` (rows,), continued linearly beyond the knots."""
        # Beyond the knots, the values and `slopes` (functions, rows) are those at the outer knot.
        values = self(column)
        beyond = column - self._clipped_to_knots(column)
        outside = np.flatnonzero(beyond)
        values[:, outside] += self.slopes(column[outside]) * beyond[outside]
        return values

    def _clipped_to_knots(self, column: np.ndarray) -> np.ndarray:
        return np.clip(column, self.spline.x[0], self.spline.x[-1])


def fit_basis(column: np.ndarray, most: int) -> Basis | None:
    """Up to `most` natural cubic splines of `column` (rows,): its Demmler-Reinsch basis, without 1 and x.

    They are orthonormal, and orthogonal to 1 and x, on up to `MOST_QUANTILES` quantiles from `KNOT_QUANTILE`
    to ``1 - KNOT_QUANTILE``. They are in rising order of their squared second derivative, summed over 200
    points. Returns None if those quantiles have fewer than three values, or determine no nonlinear function.
    """
    shares = np.linspace(KNOT_QUANTILE, 1 - KNOT_QUANTILE, min(MOST_QUANTILES, len(column)))
    sample = at_quantiles(np.sort(column), shares)
    distinct = np.unique(sample)
    if len(distinct) < 3:
        return None
    # k knots give k natural splines, two of which go to 1 and x.
    knots = spline_knots(distinct, most + 2)
    # Spline j is 1 at knot j and 0 at the others. `nonlinear` (knots, functions) combines them.
    cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    nonlinear = _orthonormal_beside_a_line(cardinal(sample), sample)
    if not nonlinear.size:
        return None
    # The 2 asks for the second derivative: (200, functions).
    curvature = cardinal(np.linspace(knots[0], knots[-1], 200), 2) @ nonlinear
    _, by_roughness = np.linalg.eigh(curvature.T @ curvature)
    weights = nonlinear @ by_roughness
    # An eigenvector's sign differs between processors, so each function is made positive at the last knot.
    weights *= np.copysign(1, weights[-1])
    # `cardinal.c` (4, intervals, knots) holds the cubics' coefficients.
    return Basis(PPoly.construct_fast(cardinal.c @ weights, knots), weights.shape[1])


def _orthonormal_beside_a_line(design: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Weights W (functions, k) that make ``design @ W`` orthonormal, and orthogonal to 1 and `sample`.

    `design` (rows, functions) must span 1 and `sample` (rows,). Orthonormal means
    ``W' design' design W / rows = I``. Directions whose mean square is at most 1e-8 of the largest are
    dropped, so k is the remaining rank less 2.
    """
    variances, axes = np.linalg.eigh(design.T @ design / len(sample))
    determined = variances > 1e-8 * variances[-1]
    whitening = axes[:, determined] / np.sqrt(variances[determined])
    # The centred `sample` and 1, in the whitened coordinates: (rank, 2).
    line = (design @ whitening).T @ np.vander(sample - sample.mean(), 2)
    # The first two columns of Q span those two, and the others their orthogonal complement.
    line_first, _ = np.linalg.qr(line, mode="complete")
    return whitening @ line_first[:, 2:]


@dataclass(frozen=True)
class Contrasts:
    """What a nominal variable needs beside its own column, for each level to have its own effect."""

    bounds: np.ndarray  # (levels - 1,): between the values that stand for the levels
    table: np.ndarray  # (size, levels)

    @property
    def size(self) -> int:
        return len(self.table)

    def __call__(self, column: np.ndarray) -> np.ndarray:
        """The contrasts' values (size, rows) at the level that is nearest to each of `column` (rows,)."""
        # `bounds` are the midpoints between the levels' sorted codes, and `table` is (size, levels).
        return self.table[:, np.searchsorted(self.bounds, column)]


def fit_contrasts(column: np.ndarray) -> Contrasts | None:
    """The ``levels - 2`` contrasts of `column` (rows,), or None if it has two levels at most.

    They have mean 0 and variance 1, and are uncorrelated with each other and with the column.

    `column` holds one numeric code for each level. With 1 and the column, the contrasts span every function
    of the levels. Returns the midpoints (levels - 1,) between the sorted codes, by which a value's level is
    looked up, and the contrasts' values (levels - 2, levels).
    """
    values, counts = np.unique(column, return_counts=True)
    if len(values) < 3:
        return None
    roots = np.sqrt(counts / len(column))[:, None]
    # Weighted by the levels' frequencies, Q's first two columns span the codes and 1, and the others their
    # orthogonal complement.
    line_first, _ = np.linalg.qr(roots * np.vander(values, 2), mode="complete")
    return Contrasts((values[1:] + values[:-1]) / 2, (line_first[:, 2:] / roots).T)


def reduced_contrasts(column: np.ndarray, domains: np.ndarray, others: np.ndarray) -> Contrasts:
    """Orthonormal contrasts of a nominal `column` (rows,) that span its levels' effects on `others`.

    `others` (columns, rows) must be centred within `domains` (rows,). The contrasts are orthogonal to 1 and
    `column`. A regression among `others` fits as well on them and `column` as on all levels.

    `column` holds one numeric code for each level, and `domains` are indices from 0, all of which occur.
    Returns the midpoints (levels - 1,) between the sorted codes, by which a value's level is looked up, and
    the contrasts' values (contrasts, levels).
    """
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    shape = len(values), domains.max() + 1
    # (levels, domains): the number of rows.
    cells = np.bincount(codes * shape[1] + domains, minlength=shape[0] * shape[1]).reshape(shape)
    gram = np.diag(counts) - cells / cells.sum(axis=0) @ cells.T  # of the levels' indicators, within domains
    # (levels, columns): the coefficients of each of `others` on the levels' indicators, within domains.
    effects = solve_normal_equations(gram, group_sums(others, codes).T)
    roots = np.sqrt(counts / len(codes))[:, None]
    # Weighted by the levels' frequencies, Q's first two columns span the codes and 1, and are dropped.
    line_first, _ = np.linalg.qr(roots * np.hstack([np.vander(values, 2), effects]))
    return Contrasts((values[1:] + values[:-1]) / 2, (line_first[:, 2:] / roots).T)
