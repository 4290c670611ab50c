"""Rows that a table's sums give away."""

import numpy as np

#: From this leverage, sums give a row's other values to a tenth of an sd. Skewed columns seldom reach it.
REVEALING_LEVERAGE = 0.99


def revealing_rows(design: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Mark the rows of `design` (rows, columns) with a leverage near 1, beside an intercept for each group.

    Some combination of the columns is then 1 in that row and 0 in the others. So the sums of products with
    any further column, or the weights of a regression, give that row's value in it.
    """
    counts = np.bincount(groups)
    means = np.zeros((len(counts), design.shape[1]))
    np.add.at(means, groups, design)
    centred = design - means[groups] / counts[groups, None]
    lengths = np.linalg.norm(centred, axis=0)
    varying = lengths > 1e-12 * np.linalg.norm(design, axis=0)
    centred = centred[:, varying] / lengths[varying]
    variances, axes = np.linalg.eigh(centred.T @ centred)
    spanned = variances > 1e-13
    whitened = centred @ (axes[:, spanned] / np.sqrt(variances[spanned]))
    return 1 / counts[groups] + (whitened**2).sum(axis=1) > REVEALING_LEVERAGE
