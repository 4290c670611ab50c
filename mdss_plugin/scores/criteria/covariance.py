"""Eq. 3: the BIC per domain, plus the covariance between the parameters of neighbouring mechanisms."""

import numpy as np

from ...caching import Cache
from ...constants import JITTER
from ...data.dataset import Dataset
from ...data.knowledge import Constraints
from ...graphs import Family, Parents, parents_of
from ...regression import least_squares
from ...search.protocols import OrientationProblem
from ..fits import changing_variables
from ..gaussian.moments import Moments
from ..local import LocalScore
from ..model import Model
from .base import Criterion, refuse_nominal, reversible_in_augmented_graph

CACHED_PARAMETERS = 1_000_000  # families x domains


class Covariance(Criterion):
    """Eq. 3 fits each domain on its own, so the edges that invariance settled must stay put."""

    def check_data(self, dataset: Dataset) -> None:
        refuse_nominal(dataset, "covariance")

    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        moments = Moments(model.dataset, splines=False)
        score = CovarianceScore(moments, changing_variables(model, dag), model.options.lambda3)
        free = reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, score, score.coupling)


class CovarianceScore(LocalScore):
    """Minus the first term of Eq. 3. `coupling` is its last term, which does not split over variables."""

    def __init__(self, moments: Moments, changing: np.ndarray, lambda3: float) -> None:
        """Keep each domain's means and covariances. `changing` marks the fits that differ by domain."""
        super().__init__(moments.dataset.size)
        self.changing = changing
        self._weight = lambda3 / max(changing.sum(), 1)
        self._counts = moments.counts
        self._knocked_out = moments.dataset.knocked_out
        variables = slice(self.size)
        self._means = moments.means[variables]
        scatter = moments.scatter[variables, variables].copy()  # (variables, variables, domains)
        # A domain too small to fit by itself borrows one row's worth from the others.
        small = moments.counts <= self.size + 1
        scatter[..., small] += moments.within[variables, variables, None] / moments.rows
        self._covariances = scatter / moments.counts + JITTER * np.eye(self.size)[..., None]
        self._parameters: Cache[Family, np.ndarray] = Cache(CACHED_PARAMETERS // len(self._counts))

    def evaluate(self, families: list[Family]) -> list[float]:
        """Minus the mean BIC over domains of each (child, parents) regression, fitted in each domain alone.

        BIC is ``k log n + n (log(2 pi variance) + 1)``, or 0 where the domain holds the child constant.
        """
        scores = []
        for child, parents in families:
            theta = self.parameters(child, parents)
            deviance = self._counts * (np.log(2 * np.pi * theta[:, -1]) + 1)
            bic = theta.shape[1] * np.log(self._counts) + deviance
            scores.append(-np.where(self._knocked_out[child], 0, bic).mean())
        return scores

    def coupling(self, graph: np.ndarray) -> float:
        """The penalty for regression parameters that covary across domains along the edges of `graph`.

        Each edge between two variables whose fits differ by domain adds the absolute sample covariances of
        all its parent's `parameters` with all its child's. The weight is ``lambda3 / (such variables)``.
        """
        total = 0.0
        for parent, child in np.argwhere(graph & np.outer(self.changing, self.changing)).tolist():
            of_parent = self.parameters(parent, parents_of(graph, parent))
            of_child = self.parameters(child, parents_of(graph, child))
            products = (of_parent - of_parent.mean(axis=0)).T @ of_child
            total += abs(products).sum() / max(len(of_parent) - 1, 1)
        return self._weight * total

    def parameters(self, child: int, parents: Parents) -> np.ndarray:
        """The paper's theta (domains, parents + 2): each domain's intercept, weights and noise variance."""
        return self._parameters.fetch((child, parents), lambda: self._regress(child, list(parents)))

    def _regress(self, child: int, parents: list[int]) -> np.ndarray:
        """Each domain's least squares intercept, weights and residual variance: (domains, parents + 2)."""
        family = [*parents, child]
        fit = least_squares(self._covariances[np.ix_(family, family)])
        intercepts = self._means[child] - (fit.coefficients * self._means[parents]).sum(axis=0)
        return np.column_stack([intercepts, fit.coefficients.T, np.maximum(fit.squares, JITTER)])
