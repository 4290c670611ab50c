"""Logistic regression for a child with any number of levels."""

from functools import cached_property

import numpy as np

from ...regression import ols
from .cells import Cells, contrasts
from .glm import Glm
from .information import Information, Response, multinomial, ordinal

#: Keeps the odds finite in a trial step.
LARGEST_LOG_ODDS = 500.0


class Logit(Glm):
    """Each level has a linear predictor, and the levels' probabilities are the softmax of those.

    With one column of scores this is the adjacent-category model, and with L - 1 the multinomial logit.
    """

    def __init__(
        self, cells: Cells, terms: np.ndarray, scores: np.ndarray, offsets: np.ndarray | float = 0.0
    ) -> None:
        """`terms` are (cells, p) and `scores` (levels, M). `offsets` (levels, cells) add to the logits."""
        super().__init__(cells, terms, contrasts(len(scores)), scores)
        self._offsets = offsets
        self._counts = np.ascontiguousarray(cells.counts.T)
        self._totals = self._counts.sum(axis=0)

    def response(self, predictors: np.ndarray) -> Response:
        """``sum_l n_l log p_l`` in each cell, with ``p = softmax(predictors + offsets)`` (levels, cells).

        The gradient is the observed less the expected counts.
        """
        logits = predictors + self._offsets
        logits -= logits.max(axis=0)
        shares = np.exp(logits)
        normaliser = shares.sum(axis=0)
        shares /= normaliser
        likelihoods = np.einsum("lc,lc->c", self._counts, logits) - self._totals * np.log(normaliser)
        expected = shares * self._totals
        return Response(likelihoods, self._counts - expected, expected, shares)

    def information(self, response: Response) -> Information:
        if self.rank == 1:
            return ordinal(response, self.cells, self.design, self.contrasts, self.scores[:, 0])
        return multinomial(response, self.cells, self.design, self.scores, self._intercepts_as_shifts)

    @cached_property
    def _intercepts_as_shifts(self) -> np.ndarray:
        """The T with ``contrasts = scores T``, up to a constant in each column, which the softmax ignores."""
        return ols(self.scores - self.scores.mean(axis=0), self.contrasts)

    def first_intercepts(self) -> np.ndarray:
        """The a for which ``C a`` is the centred ``log(counts + 1/2)``; the contrasts C have C'C = I / 2."""
        return 2 * np.log(self._counts.sum(axis=1) + 0.5) @ self.contrasts

    def cut_marginals(self) -> np.ndarray:
        return self.cells.cut_marginals()


class BinaryLogit(Glm):
    """`Logit` for two levels, at half the work: the one linear predictor is the log odds of the second."""

    def __init__(self, cells: Cells, terms: np.ndarray) -> None:
        super().__init__(cells, terms, np.ones((1, 1)), np.ones((1, 1)))
        self._successes = cells.counts[:, 1].copy()
        self._totals = cells.counts[:, 0] + self._successes

    def response(self, predictors: np.ndarray) -> Response:
        """``k eta - n log(1 + e^eta)`` for k successes in n, at the log odds eta = `predictors` (1, cells).

        The gradient is ``k - n p``, and the information ``n p (1 - p)``.
        """
        log_odds = np.minimum(predictors[0], LARGEST_LOG_ODDS)
        odds = np.exp(log_odds)
        normaliser = 1 + odds
        likelihoods = self._successes * log_odds - self._totals * np.log(normaliser)
        expected = self._totals * odds / normaliser
        return Response(likelihoods, (self._successes - expected)[None], (expected / normaliser)[None])

    def first_intercepts(self) -> np.ndarray:
        """The log odds of all rows, with 1/2 added to each level's count: (1,)."""
        successes = self._successes.sum()
        failures = self._totals.sum() - successes
        return np.log([(successes + 0.5) / (failures + 0.5)])

    def cut_marginals(self) -> np.ndarray:
        return self.cells.cut_marginals()
