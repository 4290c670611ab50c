"""The host's ``cov`` and ``n`` as the summary of one domain."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mdss_plugin import InputError, Summary, summarise


def summary_with(cov: Any, n: Any, names: Sequence[str] | None) -> Summary:
    """The summary of `n` rows with the covariance `cov`, of shape (variables, variables), and means of 0.

    Any rows with those moments give the same summary, so the ones drawn here leave no trace in it.
    """
    cov = np.asarray(cov, float)
    is_symmetric = cov.ndim == 2 and cov.shape == cov.T.shape and np.allclose(cov, cov.T)
    if not is_symmetric or not np.isfinite(cov).all() or np.linalg.eigvalsh(cov)[0] <= 0:
        raise InputError("cov must be a symmetric, positive definite matrix.")
    if not isinstance(n, Integral) or int(n) <= len(cov):
        raise InputError(
            f"n, the sample size, must be a whole number above the {len(cov)} variables, not {n!r}."
        )
    if names is not None and len(names) != len(cov):
        raise InputError(f"There are {len(names)} names for {len(cov)} columns. Give one name for each.")
    draws = np.random.default_rng(0).normal(size=(int(n), len(cov)))
    orthonormal = np.linalg.qr(draws - draws.mean(axis=0))[0]
    rows = np.sqrt(len(draws)) * orthonormal @ np.linalg.cholesky(cov).T
    return summarise([rows if names is None else pd.DataFrame(rows, columns=names)])
