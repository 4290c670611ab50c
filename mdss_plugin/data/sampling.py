"""How the rows were sampled: with unequal chances, in clusters, or as stand-ins for other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .columns import as_numbers
from .inflation import VarianceInflation

#: In thinning weighted rows, those above this quantile are all kept, or one huge weight would leave no rows.
HEAVY_QUANTILE = 0.9

#: The products of so many columns are examined. More would cost time, and the design acts on all alike.
MOST_COLUMNS = 12


@dataclass(frozen=True)
class Sampling:
    """One entry per row. None stands for equal weights, and for independent rows."""

    weights: np.ndarray | None = None  # the inverse of the chance of being sampled
    clusters: np.ndarray | None = None  # codes
    pseudo_data: bool = False  # each weight is a number of rows, whose means and covariances these have
    made_up: bool = False  # and nothing else about them is real

    @property
    def copies(self) -> np.ndarray | float:
        """The rows of data that each row stands for."""
        return self.weights if self.pseudo_data and self.weights is not None else 1.0

    def __bool__(self) -> bool:
        return self.weights is not None or self.clusters is not None

    def __getitem__(self, rows: Any) -> "Sampling":
        weights, clusters = (None if each is None else each[rows] for each in (self.weights, self.clusters))
        return Sampling(weights, clusters, self.pseudo_data, self.made_up)

    def weights_within(self, counts: np.ndarray) -> np.ndarray:
        """Scaled to a mean of 1 in each domain, where the rows are grouped by domain."""
        if self.weights is None:
            return np.ones(counts.sum())
        means = np.add.reduceat(self.weights, np.cumsum(counts) - counts) / counts
        return self.weights / np.repeat(means, counts)

    def thinned(self, counts: np.ndarray) -> np.ndarray:
        """Mark rows that need no weights: a systematic sample of each domain, in proportion to them."""
        if self.weights is None:
            return np.ones(counts.sum(), bool)
        kept = []
        for weights in np.split(self.weights, np.cumsum(counts)[:-1]):
            chances = np.minimum(weights / np.quantile(weights, HEAVY_QUANTILE, method="higher"), 1)
            kept.append(np.diff(np.ceil(chances.cumsum() - 1e-9), prepend=0) > 0)
        return np.concatenate(kept)

    def design_effect(self, values: np.ndarray, counts: np.ndarray) -> VarianceInflation:
        """Kish's: the variance of a weighted total over clusters, against that of independent rows.

        It is the largest over the columns of `values` (columns, rows) for the means, and over their
        products for the covariances. Each column is also taken given the others, as a noise is.
        """
        weights, domains = self.weights_within(counts), np.repeat(np.arange(len(counts)), counts)
        clusters = np.arange(len(domains)) if self.clusters is None else self.clusters
        cells = pd.factorize(clusters * len(counts) + domains)[0]

        def largest(series: np.ndarray, groups: np.ndarray, fitted_means: int) -> float:
            totals = np.array([np.bincount(groups, weights * row) for row in series])
            ratios = (totals**2).sum(axis=1) / (series**2 @ weights + 1e-9)
            return float(ratios.max(initial=0)) / max(1 - fitted_means / len(np.unique(groups)), 0.5)

        means = np.add.reduceat(values * weights, np.cumsum(counts) - counts, axis=1) / counts
        centred = values - means[:, domains]
        noise = np.linalg.solve(
            (centred * weights) @ centred.T / len(domains) + 0.01 * np.eye(len(values)), centred
        )
        first, second = np.triu_indices(min(len(values), MOST_COLUMNS))
        products = np.vstack([noise[first] * noise[second], centred[first] * centred[second]])
        products -= (products @ weights / len(domains))[:, None]
        mean, covariance = (
            largest(np.vstack([centred, noise]), cells, len(counts)),
            largest(products, clusters, 1),
        )
        return VarianceInflation(max(mean, 1), max(covariance, 1))


def read_sampling(weights: pd.Series | None, clusters: pd.Series | None) -> Sampling:
    """Check the user's columns, whose index names the rows."""
    numbers, codes = None, None
    if weights is not None:
        numbers = as_numbers(weights).to_numpy(float, na_value=np.nan)
        if (bad := ~(np.isfinite(numbers) & (numbers >= 0))).any():
            raise InputError(
                f"sample_weight is {str(weights.iloc[bad.argmax()])!r} in row {weights.index[bad.argmax()]}. "
                "Every weight must be a finite number, 0 or more."
            )
        if not numbers.any():
            raise InputError("sample_weight is 0 in every row.")
        numbers = numbers / numbers.max()
    if clusters is not None:
        codes, labels = pd.factorize(clusters)
        if (codes < 0).any():
            raise InputError(
                f"clusters is missing in row {clusters.index[codes.argmin()]}. Give a row that stands alone "
                "a label of its own."
            )
        if len(labels) < 2:
            raise InputError("clusters has one label only. Nothing can be learnt from a single cluster.")
    return Sampling(None if numbers is None or (numbers == 1).all() else numbers, codes)
