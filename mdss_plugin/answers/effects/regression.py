"""A generalised linear model with an intercept for each group, and ridge penalties that the data choose."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from ...constants import LOGIT_SHIFT_SD, TINY
from ...groups import group_sums
from . import notes
from .inference import Statistic, UndeterminedError
from .sample import Sample

FREE = 0  # the block of the columns that are not shrunk
#: The precision of their prior, which only keeps a fit finite. For a logit it is an sd of 10.
FREE_PRECISION = {"identity": 1e-7, "log": 1e-4, "logit": 1e-2}
#: A block's penalty is at most so many times the rows' information. The update sends that of a useless block
#: towards infinity, and at this bound little of the block is left.
MOST_PENALTY = 3.0
#: Steps of Fisher scoring at most. It stops once the linear predictor moves by this mean square or less.
SCORING_STEPS, CONVERGED = 25, 1e-6
#: Updates of the penalties in a linear fit. Other links make half as many in each of their first steps, and
#: then leave the penalties fixed so that the scoring converges.
PENALTY_UPDATES, STEPS_WITH_UPDATES = 8, 5
#: The linear predictor stays within this of its centre, so that no mean overflows or becomes exactly 0 or 1.
MOST_PREDICTOR = 30
#: HC2 divides by the root of one less a row's leverage, which must stay away from 0.
MOST_LEVERAGE = 0.99
#: Residual degrees of freedom that a variance needs: two, less what the weak priors leave unused.
LEAST_RESIDUAL_DF = 1.5


class _Ridge(NamedTuple):
    """A solution of the `_NormalEquations`."""

    coefficients: np.ndarray  # (p,)
    inverse: np.ndarray  # (p, p): of the penalised Gram matrix
    df: np.ndarray  # (p,): each coefficient's effective degrees of freedom
    residual_df: float
    mean_square: float  # the weighted sum of squared residuals, over `residual_df`


class _NormalEquations:
    """Weighted least squares of a response on a design and on group intercepts, which are eliminated."""

    def __init__(
        self,
        design: np.ndarray,
        response: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        precision: float,
    ) -> None:
        """Form the weighted normal equations of `response` (rows,) on `design` (rows, p), less group means.

        `weights` and the codes `groups` are (rows,). Each group's intercept has a normal prior of this
        `precision` about 0. That acts as one more row of zeros, with that weight, in every group. So the
        means are shrunk: `design_means` (groups, p) and `response_means` (groups,) are sums over
        `group_weights` (groups,), which include the precision.

        With X and y centred by those means, `_gram` (p, p) is X'WX, `_crossed` (p,) is X'Wy and `_squares` is
        y'Wy. The terms in `precision` are those of the added rows. `_intercept_df` is the intercepts'
        effective degrees of freedom.
        """
        self.weights = weights
        self.group_weights = np.bincount(groups, weights) + precision
        self.design_means = (group_sums(design.T * weights, groups) / self.group_weights).T
        self.response_means = np.bincount(groups, weights * response) / self.group_weights
        self.centred = design - self.design_means[groups]
        response = response - self.response_means[groups]

        scaled = self.centred * np.sqrt(weights)[:, None]
        self._gram = scaled.T @ scaled + precision * self.design_means.T @ self.design_means
        self._crossed = (
            weights * response
        ) @ self.centred + precision * self.response_means @ self.design_means
        self._squares = weights @ response**2 + precision * self.response_means @ self.response_means
        self._intercept_df = (1 - precision / self.group_weights).sum()

    def solve(self, penalties: np.ndarray) -> _Ridge:
        """Ridge regression, ``b = (X'WX + diag(penalties))^-1 X'Wy``, with its df and residual variance.

        `penalties` is (p,). X and y are centred within groups: `_gram` (p, p) is X'WX, `_crossed` (p,) is
        X'Wy and `_squares` is y'Wy. Returns b, the inverse (p, p), each coefficient's effective degrees of
        freedom (p,), the residual ones (the rows less those and the group intercepts'), and the residual
        variance: the weighted residual sum of squares, kept above 0, over ``max(residual df, 1)``.
        """
        rounding = 1e-13 * self._gram.diagonal()  # keeps aliased columns invertible
        inverse = np.linalg.inv(self._gram + np.diag(penalties + rounding))
        coefficients = inverse @ self._crossed
        df = 1 - penalties * inverse.diagonal()
        residual_df = len(self.weights) - df.sum() - self._intercept_df
        squares = self._squares - 2 * coefficients @ self._crossed + coefficients @ self._gram @ coefficients
        squares = max(squares, 1e-14 * self._squares, TINY)  # rounding can take an exact fit below 0
        return _Ridge(coefficients, inverse, df, residual_df, squares / max(residual_df, 1))


class Regression:
    """``mean(y) = inverse link(intercept[group] + design @ coefficients)``, by Fisher scoring.

    The coefficients of each block have a normal prior, whose variance maximises the marginal likelihood.
    Under the log link the variance of y grows as its mean. That only sets the rows' weights, since errors
    come from the sandwich. Under the logit the intercepts are shrunk, because free ones would inflate the
    coefficients where groups are small.
    """

    def __init__(
        self, design: np.ndarray, blocks: np.ndarray, outcome: np.ndarray, sample: Sample, link: str
    ) -> None:
        """Fit `outcome` (rows,) on `design` (rows, p), whose columns have about unit variance.

        It is a ridge-penalised generalised linear model with an intercept for each group (domain or unit),
        and the penalties are estimated too. `sample` gives the group codes from 0 and the positive weights,
        each (rows,). `link` is "identity", "logit" for an outcome in [0, 1], or "log" for a non-negative one
        that is not all 0. `fitted` (rows,) holds the fitted means.

        `blocks` (p,) are codes from 0, and the columns of a block share one of `_penalties` (blocks,). Block
        `FREE`, which is 0, has only a tiny fixed penalty that keeps the fit finite. `_offset`, the link of
        the mean outcome, is the centre towards which the intercepts are shrunk.
        """
        self.design = design
        self.outcome = outcome
        self.link = link
        self._blocks = blocks
        self._groups = sample.groups
        # The weights add up to Kish's effective number of rows.
        self._weights = sample.weights * sample.weights.sum() / (sample.weights @ sample.weights)
        average = float(np.average(outcome, weights=self._weights))
        self._offset = self._linked(average)
        # Under the log link the information is divided by the mean outcome, so that its units do not matter.
        self._scale = average if link == "log" else 1.0
        # Each block starts with a mild penalty: a hundredth of the rows.
        self._penalties = np.full(blocks.max(initial=FREE) + 1, self._weights.sum() / 100)
        self._penalties[FREE] = FREE_PRECISION[link]

        # The start is halfway from each outcome to the mean, so that its link is finite.
        predictor = self._linked((outcome + average) / 2)
        if link == "identity":
            predictor = self._scoring_step(predictor, PENALTY_UPDATES)
        else:
            predictor = self._score_to_convergence(predictor)
        self.fitted = self.mean(predictor)

    @property
    def coefficients(self) -> np.ndarray:
        return self._ridge.coefficients

    def predictor(self, design: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """The linear predictor (rows,) at `design` (rows, p), in these `groups` (rows,)."""
        return self._offset + self._intercepts[groups] + design @ self.coefficients

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        """The inverse link: the outcome's mean at this linear predictor.

        The predictor is first clipped to within `MOST_PREDICTOR` of 0 for the logit, and of `_offset`, the
        log of the mean outcome, for the log link. So no mean overflows or reaches the end of its range.
        """
        if self.link == "log":
            return np.exp(predictor.clip(self._offset - MOST_PREDICTOR, self._offset + MOST_PREDICTOR))
        if self.link == "logit":
            return expit(predictor.clip(-MOST_PREDICTOR, MOST_PREDICTOR))
        return predictor

    def slope(self, mean: np.ndarray) -> np.ndarray:
        """The derivative of the inverse link, where its value is `mean`. It is the variance function too.

        It is elementwise: 1 for the "identity" link (normal), ``mean (1 - mean)`` for "logit" (Bernoulli),
        and `mean` for "log" (Poisson), which is the only other link.
        """
        if self.link == "identity":
            return np.ones_like(mean)
        return mean * (1 - mean) if self.link == "logit" else mean

    def statistic(
        self, value: float, gradient: np.ndarray, by_group: np.ndarray, residual_weights: np.ndarray
    ) -> Statistic:
        """Linearise ``value + residual_weights @ (outcome - fitted)``, where `value` depends on the fit.

        `gradient` (p,) and `by_group` (groups,) are the derivatives of `value` in the coefficients and in the
        intercepts. A row's influence is the statistic's derivative in its outcome, times its HC2 residual.
        The bias is that of the ridge under its own prior, as in the Bayesian intervals of Wood (Generalized
        Additive Models, 2006): ``sqrt(dispersion * penalties) * (X'WX + penalties)^-1 gradient``.

        Returns the statistic's value, its influence (rows,), its derivatives in the outcomes or "loadings"
        (rows,), and the standard deviations (p,) of the parts of its bias, keyed by this fit.
        `residual_weights` is (rows,). In the bias, X is the design centred within groups, and the gradient is
        net of the residual term and the intercepts. W holds the working weights,
        ``_weights * slope / _scale``, where `_scale` is the mean outcome under the log link and otherwise 1.
        Leverages are capped at `MOST_LEVERAGE`.
        """
        equations = self._equations
        # The residuals depend on the fit too.
        through_fitted = residual_weights * self.slope(self.fitted)
        gradient = gradient - through_fitted @ self.design
        by_group = by_group - np.bincount(self._groups, through_fitted)

        # The inverse is (p, p). Each intercept falls by its group's `design_means`
        # (groups, p) times the coefficients.
        direction = self._ridge.inverse @ (gradient - by_group @ equations.design_means)
        # `centred` (rows, p) is X, and `group_weights` (groups,) are the sums of W plus the
        # intercepts' prior precision.
        through_fit = equations.centred @ direction + (by_group / equations.group_weights)[self._groups]
        loadings = residual_weights + through_fit * self._weights / self._scale
        residuals = self.outcome - self.fitted
        influence = loadings * residuals / np.sqrt(1 - np.minimum(self._leverages, MOST_LEVERAGE))
        bias = np.sqrt(self._dispersion * self._penalties[self._blocks]) * direction
        return Statistic(value + residual_weights @ residuals, influence, loadings, {self: bias})

    def require_determined(self, statistic: Statistic) -> None:
        """Raise `UndeterminedError` if the rows say too little about a statistic of this fit.

        That is so if it owes more variance to the vague prior of the unpenalised coefficients than
        to the noise, as when one of them is aliased, or if the residual degrees of freedom are
        under `LEAST_RESIDUAL_DF`.

        ``statistic.bias[self]`` (p,) is the standard deviation that each coefficient's prior adds, and
        ``_blocks == FREE`` (p,) marks the unpenalised ones. `statistic.loadings` (rows,) are its derivatives
        in the outcomes. An outcome's variance is the dispersion times the variance function (`slope`) over
        its weight; `_scale` undoes the division of the information by the mean outcome under the log link.
        """
        from_prior = np.sum(statistic.bias[self][self._blocks == FREE] ** 2)
        noise_variances = self._dispersion * self._scale * self.slope(self.fitted) / self._weights
        from_noise = statistic.loadings**2 @ noise_variances
        if self._ridge.residual_df < LEAST_RESIDUAL_DF or from_prior > from_noise:
            raise UndeterminedError(notes.TOO_FEW_ROWS)

    @property
    def _dispersion(self) -> float:
        """Pearson's estimate of the dispersion, or 1 for a logit."""
        return 1.0 if self.link == "logit" else self._ridge.mean_square / self._weights.mean()

    @cached_property
    def _leverages(self) -> np.ndarray:
        """The diagonal (rows,) of the hat matrix: ``w (x' (X'WX + penalties)^-1 x + 1 / group's weight)``.

        w (rows,) are the working weights, and x is a row of the design centred within groups,
        `centred` (rows, p). `_ridge.inverse` (p, p) is the inverse above. The last term is that of the
        group's intercept: `group_weights` (groups,) are the sums of w plus its prior precision, and
        `_groups` (rows,) are codes.
        """
        equations = self._equations
        from_design = np.einsum("ij,ij->i", equations.centred @ self._ridge.inverse, equations.centred)
        return equations.weights * (from_design + 1 / equations.group_weights[self._groups])

    def _linked(self, mean: Any) -> Any:
        """The link function of `mean`, a number or an array: the identity, the logit, or else the log.

        To keep it finite, the logit clips the mean to [1e-9, 1 - 1e-9], and the log adds `TINY`.
        """
        if self.link == "identity":
            return mean
        return logit(np.clip(mean, 1e-9, 1 - 1e-9)) if self.link == "logit" else np.log(mean + TINY)

    def _score_to_convergence(self, predictor: np.ndarray) -> np.ndarray:
        """Iterate Fisher scoring from the linear `predictor` (rows,), and return the last one.

        It stops once the mean squared change, under the working weights (rows,), is below `CONVERGED`,
        or silently after `SCORING_STEPS`. Each of the first `STEPS_WITH_UPDATES` steps also
        re-estimates the ridge penalties ``PENALTY_UPDATES // 2`` times. Later steps keep them fixed, so
        that the scoring converges.
        """
        for step in range(SCORING_STEPS):
            updates = PENALTY_UPDATES // 2 if step < STEPS_WITH_UPDATES else 0
            previous = predictor
            predictor = self._scoring_step(previous, updates)
            if np.average((predictor - previous) ** 2, weights=self._equations.weights) < CONVERGED:
                break
        return predictor

    def _scoring_step(self, predictor: np.ndarray, updates: int) -> np.ndarray:
        """One step of iteratively reweighted ridge regression, with so many `updates` of the penalties.

        The working response is ``predictor - _offset + (y - mean) / slope``, where `_offset` is the link
        of the mean outcome, and the slope of the inverse link is floored above 0. The working weights are
        the sampling weights times ``slope / _scale``; `_scale` is the mean outcome under the log link, or
        else 1. The group intercepts have a normal prior about 0: of sd `LOGIT_SHIFT_SD` for the logit,
        and otherwise nearly flat.

        `_blocks` (p,) gives each column's position in `_penalties` (blocks,). Position 0 is that of the
        unpenalised columns, and is never updated. It stores the equations, their solution and the intercepts
        (groups,), and returns the new linear predictor (rows,).
        """
        mean = self.mean(predictor)
        slope = np.maximum(self.slope(mean), 1e-9 * self._scale)
        working = predictor - self._offset + (self.outcome - mean) / slope
        information = self._weights * slope / self._scale
        precision = LOGIT_SHIFT_SD**-2 if self.link == "logit" else FREE_PRECISION[self.link] / 100
        equations = _NormalEquations(self.design, working, information, self._groups, precision)
        self._equations = equations
        self._ridge = equations.solve(self._penalties[self._blocks])
        if len(self._penalties) > 1:
            for _ in range(updates):
                self._penalties[1:] = self._updated_penalties()
                self._ridge = equations.solve(self._penalties[self._blocks])
        self._intercepts = equations.response_means - equations.design_means @ self.coefficients
        return self.predictor(self.design, self._groups)

    def _updated_penalties(self) -> np.ndarray:
        """Each penalised block's new penalty: ``dispersion * effective df / sum of squared coefficients``.

        That is MacKay's fixed point for the marginal likelihood (Neural Computation 4, 1992). The result is
        kept between a small floor and `MOST_PENALTY` times the sum of the working weights.

        `_blocks` (p,) gives each coefficient's block, and `_ridge.df` (p,) its effective degrees of freedom.
        Block 0 holds the unpenalised columns and is left out, so the result is (blocks - 1,).
        """
        df = np.bincount(self._blocks, self._ridge.df)[1:]
        squares = np.bincount(self._blocks, self.coefficients**2)[1:] / self._dispersion
        information = self._equations.weights
        # The floor's first term is for rounding. Its second keeps a block from fitting a small table exactly.
        floor = information.sum() * 1e-9 + information.mean() / max(self._ridge.residual_df, 1)
        return np.clip(df / (squares + TINY), floor, MOST_PENALTY * information.sum())
