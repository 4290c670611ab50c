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
        """Set up a logistic regression of a child with L levels on the covariates `terms` (cells, p).

        A cell is a group of rows with one domain and the same covariates, and `cells.counts` (cells, L) is
        their weight at each level. The intercepts act on the L logits through Helmert contrasts, and the
        covariates through the levels' `scores` (L, M). `offsets` (L, cells) are added to the logits.
        """
        super().__init__(cells, terms, contrasts(len(scores)), scores)
        self._offsets = offsets
        self._counts = np.ascontiguousarray(cells.counts.T)  # (L, cells)
        self._totals = self._counts.sum(axis=0)  # (cells,)

    def response(self, predictors: np.ndarray) -> Response:
        """Each cell's log likelihood ``sum_l n_l log p_l``, with its derivatives in the linear `predictors`.

        ``p = softmax(predictors + offsets)`` over the levels, and n holds the cells' weighted counts, which
        add up to `_totals` (cells,). Returns the log likelihoods (cells,); the gradients, which are the
        observed less the expected counts; the expected counts; and p. The last three, like n and
        `predictors`, are (levels, cells).
        """
        logits = predictors + self._offsets
        logits -= logits.max(axis=0)  # against overflow; the softmax is unchanged
        shares = np.exp(logits)
        normaliser = shares.sum(axis=0)
        shares /= normaliser
        likelihoods = np.einsum("lc,lc->c", self._counts, logits) - self._totals * np.log(normaliser)
        expected = shares * self._totals
        return Response(likelihoods, self._counts - expected, expected, shares)

    def information(self, response: Response) -> Information:
        """Fisher's information: of the ordinal logit if the levels have one score, else the multinomial."""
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
        """Set up a logistic regression of a binary child on the covariates `terms` (cells, p).

        A cell is a group of rows with one domain and the same covariates. `cells.counts` (cells, 2) is their
        weight at the child's two levels: failures in column 0, and successes in column 1.
        """
        # There is one linear predictor, so its contrasts and its scores are both the matrix [[1]].
        super().__init__(cells, terms, np.ones((1, 1)), np.ones((1, 1)))
        self._successes = cells.counts[:, 1].copy()
        self._totals = cells.counts[:, 0] + self._successes

    def response(self, predictors: np.ndarray) -> Response:
        """Each cell's binomial log likelihood ``k eta - n log(1 + e^eta)``, for k successes in n rows.

        The log odds eta are the one row of `predictors` (1, cells), capped at `LARGEST_LOG_ODDS` against
        overflow. Returns the log likelihoods (cells,), without the binomial coefficient, and the gradient
        ``k - n p`` and the information ``n p (1 - p)``, both (1, cells), where p is the probability of
        success.
        """
        log_odds = np.minimum(predictors[0], LARGEST_LOG_ODDS)
        odds = np.exp(log_odds)
        normaliser = 1 + odds
        likelihoods = self._successes * log_odds - self._totals * np.log(normaliser)
        expected = self._totals * odds / normaliser
        return Response(likelihoods, (self._successes - expected)[None], (expected / normaliser)[None])

    def first_intercepts(self) -> np.ndarray:
        """The intercept (1,) from which a fit starts: the log odds of success over all rows.

        1/2 is added to both the successes and the failures. `_successes` and `_totals` (cells,) are weighted
        counts of rows.
        """
        successes = self._successes.sum()
        failures = self._totals.sum() - successes
        return np.log([(successes + 0.5) / (failures + 0.5)])

    def cut_marginals(self) -> np.ndarray:
        return self.cells.cut_marginals()
