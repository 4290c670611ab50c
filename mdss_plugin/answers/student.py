"""Student's intervals, and the degrees of freedom of a variance that is a sum of parts."""

import numpy as np
from scipy.special import stdtrit

from ..constants import INTERVAL_LEVEL, TINY

#: A cap on the share of the variance that is due to gaps, which keeps the degrees of freedom above 0.
MOST_MISSING_INFORMATION = 0.99


def margin(variance: np.ndarray | float, df: np.ndarray | float) -> np.ndarray:
    """Half the width of Student's 95% interval."""
    return stdtrit(df, INTERVAL_LEVEL) * np.sqrt(np.maximum(variance, 0))


def satterthwaite_df(variances: np.ndarray, dfs: np.ndarray) -> np.ndarray:
    """``(sum v)^2 / sum(v^2 / df)`` over independent parts (parts, ...), and at most the sum of `dfs`."""
    shares = variances / (variances.sum(axis=0) + TINY)
    return np.minimum(1 / ((shares**2 / dfs).sum(axis=0) + TINY), dfs.sum(axis=0))


def rubin_df(missing: np.ndarray, imputations: int, complete_df: np.ndarray) -> np.ndarray:
    """The df, at least 1, of a variance over m `imputations`, of which the share `missing` lies between them.

    With f that share, at most `MOST_MISSING_INFORMATION`, and v the `complete_df`,
    ``1 / df = f^2 / (m - 1) + 1 / ((1 - f) v)``. That is Barnard and Rubin's formula (Biometrika 86, 1999)
    without its factor ``(v + 1) / (v + 3)``.
    """
    missing = np.minimum(missing, MOST_MISSING_INFORMATION)
    return np.maximum(1 / (missing**2 / (imputations - 1) + 1 / (complete_df * (1 - missing))), 1)
