"""Eq. 3: the BIC per domain, plus the covariance between the parameters of neighbouring mechanisms."""

import numpy as np

from ...caching import Cache
from ...constants import JITTER
from ...data.dataset import Dataset
from ...data.knowledge import Constraints
from ...graphs import Family, Parents, parents_of
from ...search.protocols import OrientationProblem
from ..gaussian.moments import Moments
from ..local import LocalScore
from ..model import Model
from .base import Criterion, refuse_nominal, reversible_in_augmented_graph

CACHED_PARAMETERS = 1_000_000  # families x domains


class Covariance(Criterion):
    """Eq. 3 fits each domain on its own, so the edges that invariance settled must stay put."""

    def check_data(self, dataset: Dataset) -> None:
        refuse_nominal(dataset, "Eq. 3")

    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        score = CovarianceScore(
            Moments(model.dataset, splines=False), model.changing(dag), model.options.lambda3
        )
        free = reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, score, score.coupling)


class CovarianceScore(LocalScore):
    """Minus the first term of Eq. 3. `coupling` is its last term, which does not split over variables."""

    def __init__(self, moments: Moments, changing: np.ndarray, lambda3: float) -> None:
        super().__init__(moments.dataset.size)
        self.changing, self._weight = changing, lambda3 / max(changing.sum(), 1)
        self._counts, self._knocked_out = moments.counts, moments.dataset.knocked_out
        variables = slice(self.size)
        self._means = moments.means[variables].T
        scatter = moments.scatter[variables, variables].transpose(2, 0, 1).copy()
        # A domain too small to fit by itself borrows one row's worth from the others.
        small = moments.counts <= self.size + 1
        scatter[small] += moments.within[variables, variables] / moments.rows
        self._covariances = scatter / moments.counts[:, None, None] + JITTER * np.eye(self.size)
        self._parameters: Cache[Family, np.ndarray] = Cache(CACHED_PARAMETERS // len(self._counts))

    def evaluate(self, families: list[Family]) -> list[float]:
        scores = []
        for child, parents in families:
            theta = self.parameters(child, parents)
            bic = theta.shape[1] * np.log(self._counts) + self._counts * (
                np.log(2 * np.pi * theta[:, -1]) + 1
            )
            scores.append(-(bic * ~self._knocked_out[child]).mean())
        return scores

    def coupling(self, graph: np.ndarray) -> float:
        total = 0.0
        for parent, child in np.argwhere(graph & np.outer(self.changing, self.changing)).tolist():
            first, second = (self.parameters(node, parents_of(graph, node)) for node in (parent, child))
            total += abs((first - first.mean(axis=0)).T @ second).sum() / max(len(first) - 1, 1)
        return self._weight * total

    def parameters(self, child: int, parents: Parents) -> np.ndarray:
        """The paper's theta, one row per domain: intercept, weights, noise variance."""
        return self._parameters.fetch((child, parents), lambda: self._least_squares(child, list(parents)))

    def _least_squares(self, child: int, inputs: list[int]) -> np.ndarray:
        cross = self._covariances[:, inputs, child]
        weights = np.linalg.solve(self._covariances[:, inputs][:, :, inputs], cross[..., None])[..., 0]
        intercepts = self._means[:, child] - (weights * self._means[:, inputs]).sum(axis=1)
        variances = np.maximum(self._covariances[:, child, child] - (weights * cross).sum(axis=1), JITTER)
        return np.column_stack([intercepts, weights, variances])
