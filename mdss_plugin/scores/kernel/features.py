"""Low-rank factors of Gaussian kernels, and their cross-products per domain and fold."""

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.spatial.distance import cdist, pdist

from ...data.dataset import Dataset
from ...data.samples import shuffled, shuffled_within_domains
from ...graphs import Parents
from ...groups import blocks_of

#: Half the host's ten: every domain needs rows in each fold.
FOLDS = 5
#: Kernel widths in median distances. The median is the usual scale, and twice it fits smooth mechanisms.
KERNEL_WIDTH = 2.0
#: Rows from which landmarks are picked, the highest rank, and the variance left out. Together they keep
#: the score within 0.002 nats per row of the dense one.
LANDMARK_ROWS, MOST_RANK, RANK_TOLERANCE = 300, 80, 1e-4

ROWS_PER_PIECE = 1024


class KernelFeatures:
    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset = dataset
        self.folds = _folds(dataset, seed)
        cells = dataset.domain_of_row * FOLDS + self.folds
        self.counts = np.bincount(cells, minlength=FOLDS * len(dataset.counts)).reshape(-1, FOLDS)
        sample = dataset.values[:, shuffled(dataset, seed)[:LANDMARK_ROWS]]
        self.medians = np.array([median_distance(pdist(column[:, None])) for column in sample])
        self._sample = (sample / self.medians[:, None]).T
        self._values = dataset.values[:, np.argsort(cells, kind="stable")] / self.medians[:, None]
        self._of_child = [self.factor((child,)) for child in range(dataset.size)]

    def factor(self, variables: Parents) -> np.ndarray:
        """Centred Nystroem features, one row per data row, with landmarks from a pivoted Cholesky."""
        if not variables:
            return np.empty((self.dataset.rows, 0))
        sample = self._sample[:, variables] / KERNEL_WIDTH
        values = self._values[list(variables)].T / KERNEL_WIDTH
        lower, pivots, rank, _ = lapack.dpstrf(_gaussian(sample, sample), tol=RANK_TOLERANCE, lower=True)
        rank = min(rank, MOST_RANK)
        landmarks = sample[pivots[:rank] - 1]
        whitening = solve_triangular(lower[:rank, :rank], np.eye(rank), lower=True, check_finite=False).T
        features = np.empty((len(values), rank))
        for start in range(0, len(values), ROWS_PER_PIECE):
            piece = slice(start, start + ROWS_PER_PIECE)
            features[piece] = _gaussian(values[piece], landmarks) @ whitening
        features -= features.mean(axis=0)
        return features

    def products(self, child: int, parents: Parents) -> tuple[np.ndarray, int]:
        """Cross-products of (one, the parents' features, the child's), and how many precede the child's.

        The array has shape (domains, folds, columns, columns).
        """
        inputs, outputs = self.factor(parents), self._of_child[child]
        columns = 1 + inputs.shape[1] + outputs.shape[1]
        products = np.empty((self.counts.size, columns, columns))
        for cell, rows in enumerate(blocks_of(self.counts.ravel())):
            features = np.hstack([np.ones((rows.stop - rows.start, 1)), inputs[rows], outputs[rows]])
            products[cell] = features.T @ features
        return products.reshape(*self.counts.shape, columns, columns), 1 + inputs.shape[1]


def median_distance(distances: np.ndarray) -> float:
    """Ties are left out, so that a 0/1 column has a width too."""
    apart = distances[distances > 1e-9]
    return float(np.median(apart)) if len(apart) else 1.0


def _folds(dataset: Dataset, seed: int) -> np.ndarray:
    """Split each domain evenly: at random, or into stretches where the rows are in time order."""
    domains = dataset.domain_of_row
    place = np.arange(dataset.rows) - dataset.starts[domains]
    if dataset.time_order:
        return place * FOLDS // dataset.counts[domains]
    folds = np.empty(dataset.rows, int)
    folds[shuffled_within_domains(dataset, seed)] = place % FOLDS
    return folds


def _gaussian(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(left, right, "sqeuclidean") / 2)
