"""Negative binomial regression: the mean is ``mu = exp(predictor)``, and the variance ``mu + phi mu^2``.

Extra zeros at a fixed rate leave the mean and the variance in those forms, so the same model serves.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from ...constants import DISPERSIONS, LOGIT_PRIOR_SD, LOGIT_SHIFT_SD
from .cells import Cells
from .glm import Glm, Quadratic, Response

LARGEST_PREDICTOR = 30.0  # keeps a trial step finite


class NegativeBinomial(Glm):
    """Each cell is one row, and its entry in `cells.counts` (cells, 1) is that row's weight."""

    def __init__(
        self, cells: Cells, terms: np.ndarray, values: np.ndarray, offsets: np.ndarray | float = 0.0
    ) -> None:
        """`values` (cells,) are the counts. `offsets` add to the predictor, as does the log of their mean.

        phi is fitted here, with a shift for each domain. `first_fit` is that fit, to start others from.
        """
        super().__init__(cells, terms, np.ones((1, 1)), np.ones((1, 1)))
        self._values, self._weights = values, cells.counts[:, 0]
        self._distinct, self._places = np.unique(values, return_inverse=True)
        self._offsets = offsets + np.log((self._weights @ values + 0.5) / (self._weights.sum() + 0.5))
        self._disperse(np.exp(self._offsets) + 0 * values)
        used = np.ones(len(cells.starts))
        for _ in range(2):  # the mean and phi are orthogonal, so two rounds are enough
            fit = self.fit(used / LOGIT_SHIFT_SD**2, used, self.first_fit)
            self._disperse(self.means(fit))
            self.first_fit = self.expand(fit.shared, fit.own, used)

    def means(self, fit: Quadratic) -> np.ndarray:
        return self._means(self.predictors(fit.shared, fit.own))

    def response(self, predictors: np.ndarray) -> Response:
        means = self._means(predictors)
        damped = self._weights / (1 + self.dispersion * means)
        likelihoods = self._likelihoods(means, self.dispersion)
        gradients, precisions = damped * (self._values - means), damped * means
        return Response(likelihoods, gradients[None], precisions[None], np.zeros_like(predictors))

    def first_intercepts(self) -> np.ndarray:
        return np.zeros(1)

    def own_marginals(self) -> np.ndarray:
        """Each domain has its own mean and its own phi, which is summed over a grid."""
        cells = self.cells
        rows = cells.by_domain(self._weights)
        means = (cells.by_domain(self._weights * self._values) + 0.5) / (rows + 0.5)
        ways = [
            cells.by_domain(self._likelihoods(means[cells.domains], phi))
            - np.log1p(LOGIT_PRIOR_SD**2 * rows * means / (1 + phi * means)) / 2
            for phi in np.geomspace(*DISPERSIONS, 20)
        ]
        return np.logaddexp.reduce(ways) - np.log(len(ways))

    def _means(self, predictors: np.ndarray) -> np.ndarray:
        return np.exp((predictors[0] + self._offsets).clip(-LARGEST_PREDICTOR, LARGEST_PREDICTOR))

    def _disperse(self, means: np.ndarray) -> None:
        best = minimize_scalar(
            lambda log: -self._likelihoods(means, np.exp(log)).sum(),
            bounds=np.log(DISPERSIONS),
            options={"xatol": 0.02},
        )
        self.dispersion = float(np.exp(best.x))

    def _likelihoods(self, means: np.ndarray, phi: float) -> np.ndarray:
        size, values = 1 / phi, self._values
        choices = gammaln(self._distinct + size) - gammaln(size) - gammaln(self._distinct + 1)
        logs = values * np.log(phi * means) - (values + size) * np.log1p(phi * means)
        return self._weights * (choices[self._places] + logs)
