"""Rows that a table's sums give away."""

import numpy as np

from ..groups import centred

#: From this leverage, sums give a row's other values to a tenth of an sd. Skewed columns seldom reach it.
REVEALING_LEVERAGE = 0.99


def revealing_rows(design: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A mask (rows,) of the rows of `design` (rows, columns) with a leverage above `REVEALING_LEVERAGE`.

    The leverage is that in a regression with an intercept for each group: ``1 / n_group + x' (X'X)^+ x``,
    where X is centred within the `groups` (rows,), which are codes from 0. Constant columns, and directions
    with an eigenvalue near 0, are ignored. At a leverage near 1, some combination of the columns is 1 in that
    row and 0 in the others. So the sums of products with any further column, or the coefficients of a
    regression, reveal that row's value in it.
    """
    deviations = centred(design.T, groups).T
    norms = np.linalg.norm(deviations, axis=0)
    varying = norms > 1e-12 * np.linalg.norm(design, axis=0)
    scaled = deviations[:, varying] / norms[varying]
    eigenvalues, eigenvectors = np.linalg.eigh(scaled.T @ scaled)
    spanned = eigenvalues > 1e-13
    whitened = scaled @ (eigenvectors[:, spanned] / np.sqrt(eigenvalues[spanned]))
    leverages = 1 / np.bincount(groups)[groups] + (whitened**2).sum(axis=1)
    return leverages > REVEALING_LEVERAGE
