"""Eq. 4: the generalized score per domain, plus the HSIC between each mechanism and its causes."""

import numpy as np
from scipy.spatial.distance import squareform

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
        features = KernelFeatures(model.dataset, model.options.seed)
        score = HsicScore(features, changing_variables(model, dag), model.options.lambda3)
        free = reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, score)


class HsicScore(LocalScore):
    """Minus Eq. 4, less its acyclicity terms."""

    batches_well = False

    def __init__(self, features: KernelFeatures, changing: np.ndarray, lambda3: float) -> None:
        super().__init__(features.dataset.size)
        self.features, self.changing = features, changing
        self._weight = lambda3 / max(changing.sum(), 1)

    def evaluate(self, families: list[Family]) -> list[float]:
        """Each (child, parents) pair's held-out log likelihood, less its weighted HSIC `dependence`."""
        return [self.fit(*family) - self._weight * self.dependence(*family) for family in families]

    def fit(self, child: int, parents: Parents) -> float:
        """Eq. 8: the held-out log likelihood of a kernel ridge regression in each domain on its own.

        It is averaged over folds and domains. A domain that holds the child constant counts as 0.
        """
        test, inputs = self.features.products(child, parents)
        train = test.sum(axis=1, keepdims=True) - test
        weights = ridge_weights(train, inputs)
        scatters = residual_scatter(train, weights), residual_scatter(test, weights)
        likelihoods = held_out_likelihood(*scatters, train[..., 0, 0], test[..., 0, 0])
        knocked_out = self.features.dataset.knocked_out[child]
        return float(np.where(knocked_out, 0, likelihoods.mean(axis=1)).mean())

    def dependence(self, child: int, parents: Parents) -> float:
        """The HSIC over domains (Eq. 15) between the child's regression and its parents' distribution.

        Only parents whose own fit differs between domains count, embedded as each domain's mean features.
        Domain c's ridge weights W_c are applied to the pooled features X of all parents, which gives the
        inner products ``tr(W_c' X'X W_d) / rows``. It is 0 unless the child's and some parent's fits differ.
        """
        causes = tuple(parent for parent in parents if self.changing[parent])
        if not causes or not self.changing[child]:
            return 0.0
        dataset = self.features.dataset
        factor = self.features.factor(causes)
        means = np.array([factor[block].mean(axis=0) for block in dataset.blocks])
        by_fold, inputs = self.features.products(child, parents)
        products = by_fold.sum(axis=1)
        weights = ridge_weights(products, inputs)
        pooled = products.sum(axis=0)[:inputs, :inputs] / dataset.rows
        domains = len(weights)
        mechanisms = weights.reshape(domains, -1) @ (pooled @ weights).reshape(domains, -1).T
        return normalised_hsic(means @ means.T, mechanisms)


def normalised_hsic(first: np.ndarray, second: np.ndarray) -> float:
    """Eq. 15: ``tr(K L) / (tr K tr L)``, or 0 if the embeddings do not vary.

    K and L are the centred Gaussian kernels of two sets of embeddings, with the inner products `first` and
    `second` (domains, domains).
    """
    left, right = _centred_gaussian(first), _centred_gaussian(second)
    scale = np.trace(left) * np.trace(right)
    return float((left * right).sum() / scale) if scale > 1e-12 else 0.0


def _centred_gaussian(products: np.ndarray) -> np.ndarray:
    """Eq. 11: ``exp(-d^2 / (2 median(d)^2))``, with its rows and columns centred: (domains, domains).

    The distances d between the embeddings come from their inner `products` (domains, domains).
    """
    norms = products.diagonal()
    squares = np.maximum(norms[:, None] + norms - 2 * products, 0)
    width = median_distance(np.sqrt(squareform(squares, checks=False)))
    kernel = np.exp(-squares / (2 * width**2))
    return kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
