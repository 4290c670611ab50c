"""A few functions of a column beside its straight line, through which a curve or a level shows itself."""

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.stats import rankdata

from .constants import MOST_WATCHED_LEVELS


def bends(values: np.ndarray, nominal: bool) -> np.ndarray:
    """(functions, rows), of unit variance and uncorrelated with each other and with `values`.

    They span a parabola and a cubic in the ranks or, for a nominal column, its commonest levels.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if nominal:
        functions = values[:, None] == distinct[np.argsort(-counts, kind="stable")[:MOST_WATCHED_LEVELS]]
    else:
        functions = legvander((2 * rankdata(values) - 1) / len(values) - 1, 3)[:, 2:]
    design = np.column_stack([np.ones(len(values)), values, functions])[:, : max(len(distinct), 2)]
    return np.linalg.qr(design)[0][:, 2:].T * np.sqrt(len(values))
