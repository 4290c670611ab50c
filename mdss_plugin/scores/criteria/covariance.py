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
        """Direct the edges that colliders, knowledge and invariance leave open, by Eq. 3 with `coupling`."""
        moments = Moments(model.dataset, splines=False)
        score = CovarianceScore(moments, changing_variables(model, dag), model.options.lambda3)
        free = reversible_in_augmented_graph(model, dag, constraints)
        return OrientationProblem(dag, free, constraints.max_parents, score, score.coupling)


class CovarianceScore(LocalScore):
    """Minus the first term of Eq. 3. `coupling` is its last term, which does not split over variables."""

    def __init__(self, moments: Moments, changing: np.ndarray, lambda3: float) -> None:
        """Keep each domain's means and maximum likelihood covariances, for regressions within each domain.

        `changing` (variables,) marks the variables whose regression differs between domains. `lambda3`, over
        their number, weighs the penalty on parameters that covary across domains. A domain with at most
        variables + 1 rows has the pooled covariance added to its scatter. `JITTER` is added to the variances.
        """
        super().__init__(moments.dataset.size)
        self.changing = changing
        self._weight = lambda3 / max(changing.sum(), 1)
        self._counts = moments.counts  # (domains,): effective rows
        self._knocked_out = moments.dataset.knocked_out  # (variables, domains): where one is held constant
        variables = slice(self.size)  # in `moments` the variables come first, before any derived columns
        self._means = moments.means[variables]  # (variables, domains)
        scatter = moments.scatter[variables, variables].copy()  # (variables, variables, domains)
        # A domain too small to fit by itself borrows one row's worth from the others.
        small = moments.counts <= self.size + 1
        scatter[..., small] += moments.within[variables, variables, None] / moments.rows
        self._covariances = scatter / moments.counts + JITTER * np.eye(self.size)[..., None]
        # The fitted parameters of each (child, parents).
        self._parameters: Cache[Family, np.ndarray] = Cache(CACHED_PARAMETERS // len(self._counts))

    def evaluate(self, families: list[Family]) -> list[float]:
        """Minus the mean BIC over domains of each (child, parents) regression, fitted in each domain alone.

        BIC is ``k log n + n (log(2 pi variance) + 1)``, for a domain's n rows and k = parents + 2 parameters.
        It counts as 0 where the domain holds the child constant (`_knocked_out` [variable, domain]).
        """
        scores = []
        for child, parents in families:
            # (domains, k): the intercept, the slopes, and last the residual variance.
            theta = self.parameters(child, parents)
            deviance = self._counts * (np.log(2 * np.pi * theta[:, -1]) + 1)
            bic = theta.shape[1] * np.log(self._counts) + deviance
            scores.append(-np.where(self._knocked_out[child], 0, bic).mean())
        return scores

    def coupling(self, graph: np.ndarray) -> float:
        """The penalty for regression parameters that covary across domains along the edges of `graph`.

        `graph` is boolean [parent, child], and `changing` (variables,) marks the variables whose regression
        differs between domains. Each edge between two such variables adds the absolute sample covariances,
        over domains, of every parameter of the parent's regression with every one of the child's. The sum is
        multiplied by `_weight`, which is lambda3 over the number of such variables.
        """
        total = 0.0
        for parent, child in np.argwhere(graph & np.outer(self.changing, self.changing)).tolist():
            # Each is (domains, parameters): the intercept, the slopes and the residual variance.
            of_parent = self.parameters(parent, parents_of(graph, parent))
            of_child = self.parameters(child, parents_of(graph, child))
            products = (of_parent - of_parent.mean(axis=0)).T @ of_child  # centring one side is enough
            total += abs(products).sum() / max(len(of_parent) - 1, 1)
        return self._weight * total

    def parameters(self, child: int, parents: Parents) -> np.ndarray:
        """The paper's theta (domains, parents + 2): each domain's intercept, weights and noise variance."""
        return self._parameters.fetch((child, parents), lambda: self._regress(child, list(parents)))

    def _regress(self, child: int, parents: list[int]) -> np.ndarray:
        """Each domain's least squares intercept, slopes and residual variance: (domains, parents + 2).

        `_covariances` is (variables, variables, domains) and `_means` (variables, domains). The fit is on
        covariances, so its residual sum of `squares` (domains,) is a variance, here floored at `JITTER`. Its
        `coefficients` are (parents, domains).
        """
        family = [*parents, child]
        fit = least_squares(self._covariances[np.ix_(family, family)])
        intercepts = self._means[child] - (fit.coefficients * self._means[parents]).sum(axis=0)
        return np.column_stack([intercepts, fit.coefficients.T, np.maximum(fit.squares, JITTER)])
