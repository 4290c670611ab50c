"""Eq. 4: the generalized score per domain, plus the HSIC between each mechanism and its causes."""

import numpy as np
from scipy.spatial.distance import squareform

from ...caching import Cache
from ...data.dataset import Dataset
from ...data.knowledge import Constraints
from ...graphs import Family, Parents
from ...search.protocols import OrientationProblem
from ..fits import changing_variables
from ..kernel.features import KernelFeatures, median_distance
from ..kernel.model import KernelModel
from ..kernel.score import held_out_likelihood, residual_scatter, ridge_weights
from ..local import LocalScore
from ..model import Model
from .base import Criterion, refuse_nominal, reversible_in_augmented_graph


class Hsic(Criterion):
    """Eq. 4 fits each domain on its own, so the edges that invariance settled must stay put."""

    def check_size(self, variables: int, domains: int) -> None:
        KernelModel.check_size(variables, domains)

    def check_data(self, dataset: Dataset) -> None:
        KernelModel.check_data(dataset)
        refuse_nominal(dataset, "hsic")

    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        """Direct the edges that colliders, knowledge and invariance leave open, by `HsicScore` (Eq. 4)."""
        features = KernelFeatures(model.dataset, model.options.seed)
        score = HsicScore(features, changing_variables(model, dag), model.options.lambda3)
        free = reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, score)


class HsicScore(LocalScore):
    """Minus Eq. 4, less its acyclicity terms."""

    batches_well = False

    def __init__(self, features: KernelFeatures, changing: np.ndarray, lambda3: float) -> None:
        """Set the weight of the HSIC penalty: `lambda3` over the number of `changing` variables, if any.

        That mask (variables,) marks those whose fit differs between domains. With none, no penalty arises.
        """
        super().__init__(features.dataset.size)
        self.features, self.changing = features, changing
        self._weight = lambda3 / max(changing.sum(), 1)
        self._products: Cache[Family, tuple[np.ndarray, int]] = Cache(1)  # for `fit` and `dependence`

    def evaluate(self, families: list[Family]) -> list[float]:
        """Each (child, parents) pair's held-out log likelihood, less its weighted HSIC `dependence`."""
        return [self.fit(*family) - self._weight * self.dependence(*family) for family in families]

    def _fold_products(self, child: int, parents: Parents) -> tuple[np.ndarray, int]:
        """Each fold's ``[X Y]'[X Y]`` (domains, folds, columns, columns), and the width of X; cached.

        X is ones and then the parents' kernel features, and Y is the child's.
        """
        return self._products.fetch((child, parents), lambda: self.features.products(child, parents))

    def fit(self, child: int, parents: Parents) -> float:
        """The cross-validated log likelihood of the child's kernel ridge regression, fitted in each domain.

        Each fold is scored under the fit on its domain's other folds, and the result is the mean over folds
        and domains (the paper's Eq. 8). A domain that holds the child constant counts as 0.
        """
        # [X Y]'[X Y] (domains, folds, columns, columns) of each fold. X has `inputs` columns: ones, and then
        # the parents' kernel features. Y has the child's kernel features.
        test, inputs = self._fold_products(child, parents)
        train = test.sum(axis=1, keepdims=True) - test
        weights = ridge_weights(train, inputs)
        scatters = residual_scatter(train, weights), residual_scatter(test, weights)
        # (domains, folds). Entry [0, 0] is the sum of the squared ones: the number of rows.
        likelihoods = held_out_likelihood(*scatters, train[..., 0, 0], test[..., 0, 0])
        knocked_out = self.features.dataset.knocked_out[child]  # (domains,)
        return float(np.where(knocked_out, 0, likelihoods.mean(axis=1)).mean())

    def dependence(self, child: int, parents: Parents) -> float:
        """The normalised HSIC, over domains, between the child's regression and its parents' distribution.

        `changing` (variables,) marks the variables whose fit differs between domains. The result is 0 unless
        the child and some parent are marked. A domain's distribution is represented by the mean kernel
        features of the marked parents. Domain c's regression is represented by its predictions ``X W_c``, for
        its ridge weights W_c and the features X of all parents in all rows. Those have the inner products
        ``tr(W_c' X'X W_d) / rows``.
        """
        causes = tuple(parent for parent in parents if self.changing[parent])
        if not causes or not self.changing[child]:
            return 0.0
        dataset = self.features.dataset
        factor = self.features.factor(causes)  # (rows, kernel features)
        # (domains, kernel features)
        means = np.array([factor[block].mean(axis=0) for block in dataset.blocks])
        # [X Y]'[X Y] (domains, folds, columns, columns). X has `inputs` columns, and Y is the child's
        # features.
        by_fold, inputs = self._fold_products(child, parents)
        products = by_fold.sum(axis=1)
        weights = ridge_weights(products, inputs)  # (domains, inputs, outputs)
        pooled = products.sum(axis=0)[:inputs, :inputs] / dataset.rows  # X'X / rows
        domains = len(weights)
        mechanisms = weights.reshape(domains, -1) @ (pooled @ weights).reshape(domains, -1).T
        return normalised_hsic(means @ means.T, mechanisms)


def normalised_hsic(first: np.ndarray, second: np.ndarray) -> float:
    """The normalised Hilbert-Schmidt independence criterion ``tr(K L) / (tr K tr L)`` (the paper's Eq. 15).

    Each domain has two vectors, and `first` and `second` (domains, domains) are the inner products among the
    first and among the second vectors. K and L are their centred Gaussian kernel matrices. The result is 0 if
    ``tr K tr L`` is at most 1e-12, as when one set of vectors does not vary.
    """
    left, right = _centred_gaussian(first), _centred_gaussian(second)
    scale = np.trace(left) * np.trace(right)
    return float((left * right).sum() / scale) if scale > 1e-12 else 0.0


def _centred_gaussian(products: np.ndarray) -> np.ndarray:
    """The Gaussian kernel ``exp(-d^2 / (2 w^2))`` (domains, domains), with its rows and columns centred.

    d is the Euclidean distance between two domains' vectors, from their inner `products` (domains, domains).
    The width w is from `median_distance`, which ignores ties and so is never 0. This is the paper's Eq. 11.
    """
    norms = products.diagonal()
    squares = np.maximum(norms[:, None] + norms - 2 * products, 0)
    width = median_distance(np.sqrt(squareform(squares, checks=False)))
    kernel = np.exp(-squares / (2 * width**2))
    return kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
