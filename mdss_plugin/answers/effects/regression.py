"""A generalised linear model with an intercept for each group, and ridge penalties that the data choose."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...constants import LOGIT_SHIFT_SD, TINY
from .inference import Statistic, UndeterminedError
from .sample import Sample, group_sums

FREE = 0  # the block of the columns that are not shrunk
#: The precision of their prior, which only keeps a fit finite. For a logit it is an sd of 10.
FREE_PRECISION = {"identity": 1e-7, "log": 1e-4, "logit": 1e-2}
#: A block's penalty is at most so many times the rows' information. So a term that is not seen still widens
#: the interval, by as much as could have gone unseen.
MOST_PENALTY = 3.0
SCORING_STEPS, PENALTY_STEPS = 25, 8


class Regression:
    """``mean(y) = inverse link(intercept[group] + design @ coefficients)``, by Fisher scoring.

    The coefficients of each block have a normal prior, whose variance maximises the marginal likelihood
    (MacKay, Neural Computation 4, 1992). Under the log link the variance of y grows as its mean. That only
    sets the rows' weights, since errors come from the sandwich. Under the logit the intercepts are shrunk,
    because free ones would inflate the coefficients where groups are small.
    """

    def __init__(
        self, design: np.ndarray, blocks: np.ndarray, outcome: np.ndarray, sample: Sample, link: str
    ) -> None:
        """`design` is (rows, p), with columns of about unit variance. `blocks` (p,) are codes from 0."""
        self.design, self.outcome, self.link, self._blocks = design, outcome, link, blocks
        self._groups = sample.groups
        # The weights add up to Kish's effective number of rows.
        self._weights = sample.weights * sample.weights.sum() / (sample.weights @ sample.weights)
        self._average = float(np.average(outcome, weights=self._weights))
        self._intercept_precision = LOGIT_SHIFT_SD**-2 if link == "logit" else FREE_PRECISION[link] / 100
        self._offset = self._linked(self._average)
        self._penalties = np.ones(blocks.max(initial=FREE) + 1) * self._weights.sum() / 100
        self._penalties[FREE] = FREE_PRECISION[link]

        predictor = self._linked((outcome + self._average) / 2)
        for step in range(1 if link == "identity" else SCORING_STEPS):
            before, predictor = predictor, self._scoring_step(predictor, step)
            if np.average((predictor - before) ** 2, weights=self._information) < 1e-6:
                break
        self.fitted = self.mean(predictor)

    def predictor(self, design: np.ndarray, groups: np.ndarray) -> np.ndarray:
        return self._offset + self._intercepts[groups] + design @ self.coefficients

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        if self.link == "log":
            return np.exp(predictor.clip(self._offset - 30, self._offset + 30))
        return expit(predictor.clip(-30, 30)) if self.link == "logit" else predictor

    def slope(self, mean: np.ndarray) -> np.ndarray:
        """The derivative of `mean`."""
        if self.link == "identity":
            return np.ones_like(mean)
        return mean * (1 - mean) if self.link == "logit" else mean

    def statistic(
        self, value: float, gradient: np.ndarray, by_group: np.ndarray, own: np.ndarray
    ) -> Statistic:
        """Of ``value + own @ (outcome - fitted)``, where `value` is a function of the fit.

        `gradient` (p,) and `by_group` are its derivatives in the coefficients and in the intercepts. The
        residuals are those of HC2, and the bias is that of Wood's Bayesian intervals (2006).
        """
        moved = own * self.slope(self.fitted)
        gradient = gradient - moved @ self.design
        by_group = by_group - np.bincount(self._groups, moved)
        direction = self._inverse @ (gradient - by_group @ self._means)
        pull = self._centred @ direction + (by_group / self._totals)[self._groups]
        loadings = own + pull * self._weights / (self._average if self.link == "log" else 1)
        residuals = self.outcome - self.fitted
        influence = loadings * residuals / np.sqrt(np.maximum(1 - self._leverages, 0.01))
        bias = np.sqrt(self.dispersion * self._penalties[self._blocks]) * direction
        return Statistic(value + own @ residuals, influence, loadings, {self: bias})

    def require_determined(self, statistic: Statistic) -> None:
        """Refuse a statistic whose variance comes from the prior on the free coefficients."""
        from_prior = statistic.bias[self][self._blocks == FREE]
        scale = self._average if self.link == "log" else 1.0
        from_rows = (
            self.dispersion * scale * statistic.loadings**2 @ (self.slope(self.fitted) / self._weights)
        )
        if self._spare < 1.5 or from_prior @ from_prior > from_rows:
            raise UndeterminedError(
                "they are too few, or the cause does not vary beside what is adjusted for"
            )

    @cached_property
    def _leverages(self) -> np.ndarray:
        spread = np.einsum("ij,ij->i", self._centred @ self._inverse, self._centred)
        return self._information * (spread + 1 / self._totals[self._groups])

    def _linked(self, mean: Any) -> Any:
        if self.link == "identity":
            return mean
        return logit(np.clip(mean, 1e-9, 1 - 1e-9)) if self.link == "logit" else np.log(mean + TINY)

    def _scoring_step(self, predictor: np.ndarray, step: int) -> np.ndarray:
        """Weighted ridge regression of the working response, with the intercepts eliminated."""
        mean = self.mean(predictor)
        slope = np.maximum(self.slope(mean), 1e-9 * (self._average if self.link == "log" else 1))
        working = predictor - self._offset + (self.outcome - mean) / slope
        self._information = self._weights * slope / (self._average if self.link == "log" else 1)
        self._totals = np.bincount(self._groups, self._information) + self._intercept_precision
        self._means = (
            group_sums(self.design * self._information[:, None], self._groups) / self._totals[:, None]
        )
        self._centred = self.design - self._means[self._groups]
        working_means = np.bincount(self._groups, self._information * working) / self._totals
        working = working - working_means[self._groups]

        scaled = self._centred * np.sqrt(self._information)[:, None]
        gram = scaled.T @ scaled + self._intercept_precision * self._means.T @ self._means
        crossed = (self._information * working) @ self._centred
        crossed += self._intercept_precision * working_means @ self._means
        squares = self._information @ working**2 + self._intercept_precision * working_means @ working_means
        # The penalties then stay fixed, so that the scoring converges.
        rounds = PENALTY_STEPS if self.link == "identity" else PENALTY_STEPS // 2 * (step < 5)
        self._solve(gram, crossed, squares)
        for _ in range(rounds if len(self._penalties) > 1 else 0):
            self._update_penalties()
            self._solve(gram, crossed, squares)
        self._intercepts = working_means - self._means @ self.coefficients
        return self.predictor(self.design, self._groups)

    def _solve(self, gram: np.ndarray, crossed: np.ndarray, squares: float) -> None:
        penalties = self._penalties[self._blocks]
        self._inverse = np.linalg.inv(gram + np.diag(penalties + 1e-13 * gram.diagonal()))
        self.coefficients = self._inverse @ crossed
        self._used = 1 - penalties * self._inverse.diagonal()  # each coefficient's degrees of freedom
        self._spare = (
            len(self.outcome) - self._used.sum() - (1 - self._intercept_precision / self._totals).sum()
        )
        unexplained = squares - 2 * self.coefficients @ crossed + self.coefficients @ gram @ self.coefficients
        per_row = max(unexplained, 1e-14 * squares, TINY) / max(self._spare, 1) / self._weights.mean()
        self.dispersion = 1.0 if self.link == "logit" else per_row

    def _update_penalties(self) -> None:
        used = np.bincount(self._blocks, self._used)[1:]
        squares = np.bincount(self._blocks, self.coefficients**2)[1:] / self.dispersion
        # A floor keeps a block from fitting a small table exactly.
        least = self._information.sum() * 1e-9 + self._information.mean() / max(self._spare, 1)
        self._penalties[1:] = np.clip(used / (squares + TINY), least, MOST_PENALTY * self._information.sum())
