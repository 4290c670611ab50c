"""Negative binomial regression: the mean is ``mu = exp(predictor)``, and the variance ``mu + phi mu^2``.

Extra zeros at a fixed rate leave the mean and the variance in those forms, so the same model serves.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from ...constants import DISPERSIONS, LOGIT_PRIOR_SD, LOGIT_SHIFT_SD, TINY
from .cells import Cells
from .glm import Glm, Quadratic
from .information import Response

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
        self._places, self._distinct = pd.factorize(values)
        self._offsets = offsets + np.log((self._weights @ values + 0.5) / (self._weights.sum() + 0.5))
        mean = np.average(values, weights=self._weights) + TINY
        self._set_dispersion(
            np.average((values - mean) ** 2 - mean, weights=self._weights) / (mean**2 + TINY)
        )
        used = np.ones(len(cells.starts))
        fit = self.fit(used / LOGIT_SHIFT_SD**2, used)
        self._disperse(self.means(fit))  # the mean and phi are orthogonal, so one round is enough
        self.first_fit = self.expand(fit.shared, fit.own, used)

    def means(self, fit: Quadratic) -> np.ndarray:
        return np.exp(self._logs(self.predictors(fit.shared, fit.own)))

    def response(self, predictors: np.ndarray) -> Response:
        logs, phi = self._logs(predictors), self.dispersion
        means = np.exp(logs)
        growth = 1 + phi * means
        likelihoods = self._constants + self._values * logs - (self._values + 1 / phi) * np.log(growth)
        damped = self._weights / growth
        gradients, precisions = damped * (self._values - means), damped * means
        return Response(
            self._weights * likelihoods, gradients[None], precisions[None], np.zeros_like(predictors)
        )

    def first_intercepts(self) -> np.ndarray:
        return np.zeros(1)

    def own_marginals(self) -> np.ndarray:
        """Each domain has its own mean and its own phi, which is summed over a grid."""
        shape = len(self.cells.starts), len(self._distinct)
        tally = np.bincount(
            self.cells.domains * shape[1] + self._places, self._weights, np.prod(shape)
        ).reshape(shape)
        rows, totals, phi = tally.sum(axis=1), tally @ self._distinct, np.geomspace(*DISPERSIONS, 20)[:, None]
        means = (totals + 0.5) / (rows + 0.5)
        ways = (
            self._choices(phi) @ tally.T
            + totals * np.log(means)
            - (totals + rows / phi) * np.log1p(phi * means)
        )
        ways -= np.log1p(LOGIT_PRIOR_SD**2 * rows * means / (1 + phi * means)) / 2
        return np.logaddexp.reduce(ways) - np.log(len(ways))

    def _logs(self, predictors: np.ndarray) -> np.ndarray:
        return (predictors[0] + self._offsets).clip(-LARGEST_PREDICTOR, LARGEST_PREDICTOR)

    def _choices(self, phi: np.ndarray | float) -> np.ndarray:
        """The part of each distinct value's log probability that is free of the mean."""
        values = self._distinct
        return gammaln(values + 1 / phi) - gammaln(1 / phi) - gammaln(values + 1) + values * np.log(phi)

    def _disperse(self, means: np.ndarray) -> None:
        tally, events = np.bincount(self._places, self._weights), self._weights * self._values

        def loss(log: float) -> float:
            growth = np.log(1 + (phi := np.exp(log)) * means)
            return events @ growth + self._weights @ growth / phi - tally @ self._choices(phi)

        self._set_dispersion(
            np.exp(minimize_scalar(loss, bounds=np.log(DISPERSIONS), options={"xatol": 0.02}).x)
        )

    def _set_dispersion(self, phi: float) -> None:
        self.dispersion = float(np.clip(phi, *DISPERSIONS))
        self._constants = self._choices(self.dispersion)[self._places]
