"""Negative binomial regression: the mean is ``mu = exp(predictor)``, and the variance ``mu + phi mu^2``.

Extra zeros at a fixed rate leave the mean and the variance in those forms, so the same model serves.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from ...constants import DISPERSIONS, LOGIT_PRIOR_SD, LOGIT_SHIFT_SD, TINY
from ...regression import log_sum_exp
from .cells import Cells
from .glm import Glm
from .information import Response

#: Keeps the mean finite in a trial step.
LARGEST_PREDICTOR = 30.0
#: The equally likely dispersions of a domain that is cut off. Neighbours differ by a factor of under 2.
DISPERSION_GRID = np.geomspace(*DISPERSIONS, 20)
#: Of log phi. Its standard error is larger on all but tens of thousands of rows.
DISPERSION_TOLERANCE = 0.02


class NegativeBinomial(Glm):
    """The rows of a cell share one value of the count, and `cells.counts` (cells, 1) is their weight."""

    def __init__(
        self, cells: Cells, terms: np.ndarray, values: np.ndarray, offsets: np.ndarray | float = 0.0
    ) -> None:
        """Set up a negative binomial regression of the counts `values` (cells,) on `terms` (cells, p).

        A cell is a group of rows with the same domain, terms and count, and some cell must have weight. For
        the mean mu, ``log mu`` is the linear predictor plus `offsets` (cells,) and the log of the overall
        mean count, smoothed by 1/2. The variance is ``mu + phi mu^2``. The dispersion phi starts from the
        moment estimate of the raw counts, and is then refitted once.
        """
        # There is one linear predictor, so its contrasts and its scores are both the matrix [[1]].
        super().__init__(cells, terms, np.ones((1, 1)), np.ones((1, 1)))
        self._values = values
        self._weights = cells.counts[:, 0]  # (cells,): the only column, each cell's total row weight
        self._value_codes, self._distinct = pd.factorize(values)
        rows, events = self._weights.sum(), self._weights @ values
        self._offsets = offsets + np.log((events + 0.5) / (rows + 0.5))

        mean = events / rows
        variance = self._weights @ (values - mean) ** 2 / rows
        self._set_dispersion((variance - mean) / (mean**2 + TINY))
        self._refit_dispersion()

    def _refit_dispersion(self) -> None:
        """Set the dispersion by maximum likelihood, at the means of a fit under the current dispersion.

        That fit has a N(0, `LOGIT_SHIFT_SD`^2) intercept for each domain. Expanded under the new dispersion,
        it is kept as `first_fit`, from which later fits start.
        """
        used = np.ones(len(self.cells.sizes))  # (domains,): none is left out
        # the first argument is the intercepts' prior precisions
        fit = self.fit(used / LOGIT_SHIFT_SD**2, used)
        # `shared` holds the common coefficients, and `own` the domains' intercepts.
        means = np.exp(self._log_means(self.predictors(fit.shared, fit.own)))
        self._set_dispersion(self._likeliest_dispersion(means))
        self.first_fit = self.expand(fit.shared, fit.own, used)

    def response(self, predictors: np.ndarray) -> Response:
        """Each cell's weighted negative binomial log likelihood, and derivatives, at `predictors` (1, cells).

        Per row it is ``c(y) + y log mu - (y + 1 / phi) log(1 + phi mu)``, with c free of mu. In ``log mu``,
        the gradient is ``(y - mu) / (1 + phi mu)`` and the information ``mu / (1 + phi mu)``.

        y is the cell's count, phi the dispersion, and log mu the predictor plus the offsets. Each quantity is
        multiplied by the cell's row weight. Returns the log likelihoods (cells,), and the gradients and the
        expected information, both (1, cells).
        """
        values, phi = self._values, self.dispersion
        log_means = self._log_means(predictors)
        means = np.exp(log_means)
        inflation = 1 + phi * means
        likelihoods = self._cell_constants + values * log_means - (values + 1 / phi) * np.log(inflation)
        scale = self._weights / inflation
        return Response(self._weights * likelihoods, (scale * (values - means))[None], (scale * means)[None])

    def first_intercepts(self) -> np.ndarray:
        """Zero (1,), since the offsets hold the log of the mean count."""
        return np.zeros(1)

    def cut_marginals(self) -> np.ndarray:
        """Each domain's log marginal likelihood (domains,) with no parents, and its own mean and dispersion.

        The negative binomial is taken at the mean ``(events + 1/2) / (rows + 1/2)``, where events is the
        weighted sum of the counts; any offsets are ignored. Laplace's method, without the prior's exponent,
        subtracts ``log(1 + LOGIT_PRIOR_SD^2 information) / 2`` for the log mean. The likelihood is averaged
        over the dispersions phi in `DISPERSION_GRID`.
        """
        domains, distinct = len(self.cells.sizes), len(self._distinct)
        # `_distinct` lists the distinct counts, and `_value_codes` (cells,) has each cell's place in it. So
        # `frequencies` (domains, distinct) is the row weight at each count in each domain.
        entries = self.cells.domains * distinct + self._value_codes
        frequencies = np.bincount(entries, self._weights, domains * distinct).reshape(domains, distinct)
        rows = frequencies.sum(axis=1)
        events = frequencies @ self._distinct
        means = (events + 0.5) / (rows + 0.5)

        phi = DISPERSION_GRID[:, None]
        constants = self._mean_free_terms(phi) @ frequencies.T  # (grid, distinct) to (grid, domains)
        likelihoods = constants + events * np.log(means) - (events + rows / phi) * np.log1p(phi * means)
        information = rows * means / (1 + phi * means)
        marginals = likelihoods - np.log1p(LOGIT_PRIOR_SD**2 * information) / 2
        return log_sum_exp(marginals) - np.log(len(DISPERSION_GRID))

    def _log_means(self, predictors: np.ndarray) -> np.ndarray:
        """The log means (cells,): `predictors` (1, cells) plus the offsets, clipped against overflow."""
        return (predictors[0] + self._offsets).clip(-LARGEST_PREDICTOR, LARGEST_PREDICTOR)

    def _mean_free_terms(self, phi: np.ndarray | float) -> np.ndarray:
        """``log(Gamma(y + 1 / phi) phi^y / (Gamma(1 / phi) y!))`` for each distinct count y.

        It is the part of the log probability without the mean. `phi` (..., 1) gives (..., distinct).
        """
        values = self._distinct
        return gammaln(values + 1 / phi) - gammaln(1 / phi) - gammaln(values + 1) + values * np.log(phi)

    def _likeliest_dispersion(self, means: np.ndarray) -> float:
        """The maximum likelihood dispersion phi, bounded by `DISPERSIONS`, at fixed `means` mu (cells,).

        A count y has the log probability ``c(y, phi) + y log mu - (y + 1 / phi) log(1 + phi mu)``, where
        `_mean_free_terms` gives c for each distinct count. The cells have the counts `_values` and the row
        weights `_weights`, both (cells,). The search is over log phi.
        """
        frequencies = np.bincount(self._value_codes, self._weights)  # the row weight at each distinct count
        events = self._weights * self._values

        def loss(log_phi: float) -> float:
            """Minus the negative binomial log likelihood, without the term ``y log mu``, which has no phi."""
            phi = np.exp(log_phi)
            log_inflation = np.log(1 + phi * means)
            constants = frequencies @ self._mean_free_terms(phi)
            return events @ log_inflation + self._weights @ log_inflation / phi - constants

        best = minimize_scalar(loss, bounds=np.log(DISPERSIONS), options={"xatol": DISPERSION_TOLERANCE})
        return float(np.exp(best.x))

    def _set_dispersion(self, phi: float) -> None:
        """Clip phi to the range `DISPERSIONS`, and store it with each cell's `_mean_free_terms`."""
        self.dispersion = float(np.clip(phi, *DISPERSIONS))
        self._cell_constants = self._mean_free_terms(self.dispersion)[self._value_codes]
