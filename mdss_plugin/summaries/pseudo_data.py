"""Pseudo-data: weighted rows with exactly a summary's counts, means and scatter.

They let the code for rows do least squares on a summary. Nothing else about them means anything, so no
result may depend on the seed with which they are drawn.
"""

import math

import numpy as np
import pandas as pd

from ..constants import RESIDUAL_ROWS
from ..data.sampling import Sampling
from ..data.tables import Table
from ..regression import ols_residuals, solve_normal_equations
from .summary import DomainMoments, Summary

#: A large domain keeps at least so many rows, so that their t quantiles are within 1% of the normal's.
LEAST_DOMAIN_ROWS = 200
#: An eigenvalue of a correlation matrix below this is rounding, so an exact copy of a column stays exact.
LEAST_EIGENVALUE = 1e-13


def pseudo_data(summary: Summary, seed: int = 0) -> Table:
    """Synthetic rows with frequency weights, and exactly each domain's counts, means and scatter.

    The scatter is the matrix of centred sums of products. A row usually stands for `usual_weight` real ones,
    which gives about `RESIDUAL_ROWS` rows in all. The table's values are (rows, columns), in the order of
    `summary.names`, with discrete columns as level codes.
    """
    rng = np.random.default_rng(seed)
    usual_weight = math.ceil(sum(summary.domains.values()) / RESIDUAL_ROWS)
    # For each domain: levels as text (rows, discrete columns), numbers (rows, numeric columns),
    # weights (rows,).
    parts = [_rows_with_moments(moments, usual_weight, rng) for moments in summary.moments.values()]
    levels, numbers, weights = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    columns = summary.columns
    values = dict(zip(summary.numeric, numbers.T, strict=True))
    for name, texts in zip(summary.discrete, levels.T, strict=True):
        values[name] = pd.Index(columns[name].levels).get_indexer(texts)
    matrix = np.column_stack([values[name] for name in summary.names]).astype(float)
    # Each domain's label, once for each row of its levels, `part[0]`.
    labels = pd.Series(np.repeat(np.array(list(summary.moments), object), [len(part[0]) for part in parts]))
    return Table(list(columns.values()), matrix, labels, sampling=Sampling(weights, pseudo_data=True))


def _rows_with_moments(
    moments: DomainMoments, usual_weight: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One domain's levels (rows, discrete columns), numbers (rows, numeric columns) and weights (rows,).

    The numbers are their regression on the indicators of the levels, plus noise with the residual scatter.
    Only rows of the full weight get noise. So sums of squares and products do not depend on the draws even
    where the weights are ignored, as in standardising.

    Under these frequency weights the rows reproduce `moments`: the count of each combination of levels
    (`cells`), the `means` (numeric columns,), the centred sums of products (`scatter`), and for each
    (discrete column, level) its rows' sum of deviations from the means (`offsets`). The full weight is
    `usual_weight`, lowered to keep at least `least_rows` rows, but not below 1.
    """
    # Three rows for each numeric column and level, and one more for each combination's remainder.
    least_rows = max(LEAST_DOMAIN_ROWS, 3 * (len(moments.means) + len(moments.offsets))) + len(moments.cells)
    full_weight = max(min(usual_weight, moments.rows // least_rows), 1)
    levels, weights = _weighted_levels(moments, full_weight)

    keys = sorted(moments.offsets)
    design = np.column_stack([np.ones(len(levels)), *(levels[:, place] == level for place, level in keys)])
    # (1 + levels, numeric columns): X'W(y - means), which is 0 for the intercept.
    sums = np.vstack([np.zeros_like(moments.means), *(moments.offsets[key] for key in keys)])
    coefficients = solve_normal_equations(design.T * weights @ design, sums)
    numbers = moments.means + design @ coefficients

    is_full = weights == full_weight
    # R'R is the residual scatter, and R is 0 past its rank. The rows of full weight have that many degrees of
    # freedom: by `least_rows` or, at a weight of 1, since they are as many as the real rows.
    root = _square_root(moments.scatter - sums.T @ coefficients, np.sqrt(moments.scatter.diagonal()))
    numbers[is_full] += _noise_orthogonal_to(design[is_full], root, rng) / math.sqrt(full_weight)
    return levels, numbers, weights


def _noise_orthogonal_to(design: np.ndarray, root: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random E (rows, columns) with ``design' E = 0`` and ``E'E = root' root``, for `design` (rows, terms).

    `root` (columns, columns) must be 0 past its first d rows, where d is the rows less the design's rank.
    """
    draws = rng.normal(size=(len(design), len(root)))
    # The left singular vectors are orthonormal, and the first d are orthogonal to the design.
    orthonormal = np.linalg.svd(ols_residuals(design, draws), full_matrices=False)[0]
    return orthonormal @ root[: orthonormal.shape[1]]


def _weighted_levels(moments: DomainMoments, full_weight: int) -> tuple[np.ndarray, np.ndarray]:
    """Split each combination's count into rows of `full_weight`, and one row for any remainder.

    `moments.cells` maps a tuple of levels, one per discrete column, to its count. Returns the levels (rows,
    discrete columns) and the weights (rows,), with the remainders last.
    """
    cells = sorted(moments.cells)
    full_rows, remainders = np.divmod([moments.cells[cell] for cell in cells], full_weight)
    cell_of_row = np.append(np.repeat(np.arange(len(cells)), full_rows), np.flatnonzero(remainders))
    weights = np.append(np.full(full_rows.sum(), float(full_weight)), remainders[remainders > 0])
    return np.array(cells, object)[cell_of_row], weights


def _square_root(scatter: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """R with ``R'R = scatter``, both (columns, columns), whose rows are in falling order of eigenvalue.

    The eigenvalues are those of `scatter` over ``outer(scales, scales)``, so that small units are not lost
    beside large. Those up to `LEAST_EIGENVALUE` are rounding error, and count as 0. `scales` (columns,) may
    be 0 only where that column of `scatter` is.
    """
    divisors = np.where(scales > 0, scales, 1)
    eigenvalues, eigenvectors = np.linalg.eigh(scatter / np.outer(divisors, divisors))
    roots = np.sqrt(np.where(eigenvalues > LEAST_EIGENVALUE, eigenvalues, 0))
    return (eigenvectors * roots).T[::-1] * scales  # `eigh` sorts them rising
