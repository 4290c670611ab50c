"""Per-domain statistics: all that the regression scores need of the rows."""

from functools import cached_property

import numpy as np

from ... import limits
from ...constants import MOST_SPLINES, RESIDUAL_ROWS, ROWS_PER_SPLINE
from ...data.dataset import Dataset
from ...data.time_series import redundancy
from .splines import fit_basis

ROWS_PER_PIECE = 4096


class Moments:
    """Cross-products, per domain, of the features: the variables, a one, a zero and the spline bases.

    Attributes
    ----------
    gram : array (features, features, domains)
    within : array (features, features)
        The scatter about the domains' own means, summed over domains.
    counts : array (domains,)
        Rows per domain. For rows in time order, the independent rows that they equal.
    spline_features : int array (variables + 2, most functions)
        The features of each variable's spline basis, padded with the zero feature.
    """

    def __init__(self, dataset: Dataset, splines: bool) -> None:
        self.dataset = dataset
        self.one, self.zero = dataset.size, dataset.size + 1
        most = _affordable_splines(dataset) if splines else 0
        self._bases = [fit_basis(column, most) if most else None for column in dataset.values]
        self.spline_features = np.full((self.zero + 1, most), self.zero)
        width = self.zero + 1
        for features, basis in zip(self.spline_features, self._bases, strict=False):
            if basis:
                features[: basis.size] = width + np.arange(basis.size)
                width += basis.size

        inflation = redundancy(dataset)
        mean_weights = np.maximum(dataset.counts / inflation.mean, 1)
        self.counts = np.maximum(dataset.counts - inflation.mean, 0) / inflation.covariance + 1
        self.rows = float(self.counts.sum())
        self.gram = np.empty((width, width, len(dataset.counts)))
        self.within = np.zeros((width, width))
        for domain, block in enumerate(dataset.blocks):
            means, scatter = self._mean_and_scatter(block, width)
            scatter /= inflation.covariance
            self.within += scatter
            self.gram[:, :, domain] = scatter + np.outer(mean_weights[domain] * means, means)

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray]:
        """The features of all rows, or of a sample where there are very many, and the rows' domains."""
        dataset = self.dataset
        rows = (
            dataset.shuffled(0)[:RESIDUAL_ROWS] if dataset.rows > RESIDUAL_ROWS else np.arange(dataset.rows)
        )
        return self._features(dataset.values[:, rows]), dataset.domain_of_row[rows]

    def _features(self, values: np.ndarray) -> np.ndarray:
        splines = [basis(column) for basis, column in zip(self._bases, values, strict=True) if basis]
        return np.vstack([values, np.ones(values.shape[1]), np.zeros(values.shape[1]), *splines])

    def _mean_and_scatter(self, block: slice, width: int) -> tuple[np.ndarray, np.ndarray]:
        values = self.dataset.values[:, block]
        origin = np.zeros(width)  # near the mean, so that nothing cancels
        origin[: self.one], origin[self.one] = values.mean(axis=1), 1
        sums, products = np.zeros(width), np.zeros((width, width))
        for start in range(0, values.shape[1], ROWS_PER_PIECE):
            features = self._features(values[:, start : start + ROWS_PER_PIECE])
            features -= origin[:, None]
            sums += features.sum(axis=1)
            products += features @ features.T
        shifts = sums / values.shape[1]
        return origin + shifts, products - np.outer(sums, shifts)


def _affordable_splines(dataset: Dataset) -> int:
    by_memory = int(np.sqrt(limits.STATISTICS / len(dataset.counts)) / max(dataset.size, 1)) - 1
    return max(1, min(MOST_SPLINES, dataset.rows // ROWS_PER_SPLINE, by_memory))
