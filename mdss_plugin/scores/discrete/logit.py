"""Logistic regression for any number of levels.

S holds the levels' scores. That gives the usual logit for two levels, the adjacent-category model for ordered
ones, and multinomial regression otherwise.
"""

import numpy as np

from .cells import Cells, contrasts
from .glm import Glm
from .information import Response


class Logit(Glm):
    def __init__(
        self, cells: Cells, terms: np.ndarray, scores: np.ndarray, offsets: np.ndarray | float = 0.0
    ) -> None:
        """`offsets` (levels, cells) add to the logits."""
        super().__init__(cells, terms, contrasts(len(scores)), scores)
        self._offsets, self._counts = offsets, np.ascontiguousarray(cells.counts.T)
        self._totals = self._counts.sum(axis=0)

    def response(self, predictors: np.ndarray) -> Response:
        logits = predictors + self._offsets
        logits -= logits.max(axis=0)
        shares = np.exp(logits)
        shares /= (norm := shares.sum(axis=0))
        likelihoods = (self._counts * logits).sum(axis=0) - self._totals * np.log(norm)
        return Response(likelihoods, self._counts - (expected := shares * self._totals), expected, shares)

    def first_intercepts(self) -> np.ndarray:
        return 2 * np.log(self._counts.sum(axis=1) + 0.5) @ self.contrasts

    def own_marginals(self) -> np.ndarray:
        return self.cells.own_marginals()
