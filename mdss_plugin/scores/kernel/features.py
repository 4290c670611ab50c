"""Low-rank factors of Gaussian kernels, and their cross-products per domain and fold."""

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.spatial.distance import cdist, pdist

from ...data.dataset import Dataset
from ...data.samples import shuffled, shuffled_within_domains
from ...graphs import Parents
from ...groups import blocks_of

#: Half of causal-learn's ten: every domain needs rows in each fold.
FOLDS = 5
#: Kernel widths in median distances. The median is the usual scale, and twice it fits smooth mechanisms.
KERNEL_WIDTH = 2.0
#: Rows from which landmarks are picked, the highest rank, and the variance left out. Together they keep
#: the score within 0.002 nats per row of the dense one.
LANDMARK_ROWS, MOST_RANK, RANK_TOLERANCE = 300, 80, 1e-4
#: Rows whose kernel is evaluated at once, which bounds the memory.
ROWS_PER_PIECE = 1024


class KernelFeatures:
    """Features whose inner products approximate Gaussian kernels. Rows go by domain, then by fold."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        """Sort the rows by domain and cross-validation fold, and scale each variable for a Gaussian kernel.

        A variable is divided by `KERNEL_WIDTH` times its median pairwise distance in `_sample`, which holds
        up to `LANDMARK_ROWS` random rows. `_sample` and the sorted `_values` are (variables, rows), like
        `dataset.values`. `_own_features` holds the kernel features (rows, rank) of each variable by itself.
        """
        self.dataset = dataset
        self.folds = _folds(dataset, seed)
        groups = dataset.domain_of_row * FOLDS + self.folds
        #: (domains, folds): the number of rows.
        self.counts = np.bincount(groups, minlength=FOLDS * len(dataset.counts)).reshape(-1, FOLDS)
        sample = dataset.values[:, shuffled(dataset, seed)[:LANDMARK_ROWS]]
        medians = np.array([median_distance(pdist(column[:, None])) for column in sample])
        widths = KERNEL_WIDTH * medians[:, None]
        self._sample = sample / widths
        self._values = dataset.values[:, np.argsort(groups, kind="stable")] / widths
        self._own_features = [self.factor((child,)) for child in range(dataset.size)]

    def factor(self, variables: Parents) -> np.ndarray:
        """Centred Nystroem features (rows, rank) of the Gaussian kernel K on these variables.

        A pivoted Cholesky factorisation of the sample's kernel picks the landmarks, whose own kernel is
        ``L L'``. The features are ``K(rows, landmarks) L'^-1``, less their means.

        The factorisation stops at `RANK_TOLERANCE`, and at most `MOST_RANK` landmarks are kept. Without
        variables the rank is 0. The rows of the result are sorted by domain and fold.
        """
        if not variables:
            return np.empty((self.dataset.rows, 0))
        # `_sample` (a random subset of rows) and `_values` are (variables, rows), in kernel widths.
        sample = self._sample[list(variables)].T
        values = self._values[list(variables)].T
        kernel = _gaussian_kernel(sample, sample)
        lower, pivots, rank, _ = lapack.dpstrf(kernel, tol=RANK_TOLERANCE, lower=True)
        rank = min(rank, MOST_RANK)
        landmarks = sample[pivots[:rank] - 1]  # LAPACK counts from 1
        whitening = solve_triangular(lower[:rank, :rank], np.eye(rank), lower=True, check_finite=False).T
        features = np.empty((len(values), rank))
        for start in range(0, len(values), ROWS_PER_PIECE):
            piece = slice(start, start + ROWS_PER_PIECE)
            features[piece] = _gaussian_kernel(values[piece], landmarks) @ whitening
        features -= features.mean(axis=0)
        return features

    def products(self, child: int, parents: Parents) -> tuple[np.ndarray, int]:
        """``[X Y]'[X Y]`` (domains, folds, columns, columns) by domain and fold, and X's number of columns.

        X is a column of ones and then the parents' joint kernel features, and Y is the child's kernel
        features. The folds are those of cross-validation.
        """
        # Both (rows, rank), with the rows sorted by domain and then fold. `counts` (domains, folds) gives the
        # lengths of those blocks.
        inputs, outputs = self.factor(parents), self._own_features[child]
        columns = 1 + inputs.shape[1] + outputs.shape[1]
        products = np.empty((self.counts.size, columns, columns))
        for group, rows in enumerate(blocks_of(self.counts.ravel())):
            ones = np.ones((rows.stop - rows.start, 1))
            features = np.hstack([ones, inputs[rows], outputs[rows]])
            products[group] = features.T @ features
        return products.reshape(*self.counts.shape, columns, columns), 1 + inputs.shape[1]


def median_distance(distances: np.ndarray) -> float:
    """The median of the `distances` (pairs,) above 1e-9, or 1 if none is. Ties would make it 0."""
    apart = distances[distances > 1e-9]
    return float(np.median(apart)) if len(apart) else 1.0


def _folds(dataset: Dataset, seed: int) -> np.ndarray:
    """Each row's cross-validation fold (rows,), from 0 to ``FOLDS - 1``.

    Every domain is split evenly: into consecutive stretches if its rows are in time order, and
    else at random. Rows are stored domain by domain, and `starts` and `counts` (domains,) are each
    one's first row and size.
    """
    domains = dataset.domain_of_row
    # Each row's position within its domain.
    place = np.arange(dataset.rows) - dataset.starts[domains]
    if dataset.time_order:
        return place * FOLDS // dataset.counts[domains]
    folds = np.empty(dataset.rows, int)
    # The shuffle keeps the domains in their order, so it lines up with `place`.
    folds[shuffled_within_domains(dataset, seed)] = place % FOLDS
    return folds


def _gaussian_kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """``exp(-|x - y|^2 / 2)`` (m, n) for each x in `left` (m, variables) and y in `right` (n, variables)."""
    return np.exp(-cdist(left, right, "sqeuclidean") / 2)
