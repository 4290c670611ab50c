"""The outcome's mean under two values of the cause, over the rows' own covariates (the g-formula)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...constants import LEVEL_NUDGE, POINT_MASS_STEP
from ...data.columns import Column
from ...data.counts import has_point_mass
from . import notes
from .design import Design
from .inference import Contrast, Statistic, UndeterminedError
from .regression import Regression
from .sample import OUTCOME, Key, Question, Sample

CUTPOINT = ("cutpoint",)  # the key of the pair of adjacent levels that a row of an ordinal outcome stands for


class Step(NamedTuple):
    """The two values of the cause that are compared in each row."""

    low: np.ndarray  # (rows,)
    high: np.ndarray  # (rows,)
    distance: float = 1.0  # by which the difference is divided, for an effect per unit


def step_of(question: Question, sample: Sample) -> Step:
    """The low and high values (rows,) of the cause to compare, and the distance to divide the effect by.

    They are `question.values`, a pair (low, high), if given. Otherwise a discrete cause goes from each row's
    level code to the next, or from the one below if it is the last. Both keep `Step`'s default distance, 1.

    A numeric cause goes `LEVEL_NUDGE` within-group standard deviations down and up, or `POINT_MASS_STEP` if
    many rows share one value. That is on its transformed (log or root) scale, and clipped to its observed
    range. The distance is then the weighted mean of high less low in the data's units, or 1 if that is 0.
    """
    column = sample.columns[question.cause]
    values = sample.values[question.cause]
    if question.values:
        return Step(np.full(len(values), question.values[0]), np.full(len(values), question.values[1]))
    if column.is_discrete:
        low = np.minimum(values, len(column.levels) - 2)
        return Step(low, low + 1)
    searched = column.transformed(values)
    # No row shows the slope at a point mass, only the rise from there to other values, so the step is long.
    half_step = (POINT_MASS_STEP if has_point_mass(values) else LEVEL_NUDGE) * sample.within(searched).std()
    low = column.in_own_units(np.maximum(searched - half_step, searched.min()))
    high = column.in_own_units(np.minimum(searched + half_step, searched.max()))
    distance = float(np.average(high - low, weights=sample.weights))
    return Step(low, high, distance or 1.0)  # a constant cause is refused by the fit


def standardised(sample: Sample, question: Question, covariates: Sequence[Key]) -> Contrast:
    """The effect by the g-formula: the difference of the mean predictions at two values of the cause.

    The values, and the distance that divides the difference, are from `step_of`. With inverse-propensity
    `sample.arm_weights`, each mean gets that weighted sum of the residuals added: the doubly robust estimator
    of Robins, Rotnitzky and Zhao (JASA 89, 1994). For log odds the effect is the difference of the mean
    linear predictors, while the ratio stays that of the means.

    `arm_weights` is (2, rows), for the low and then the high value; None means no propensities. It raises if
    the rows do not determine the effect.
    """
    model = OutcomeModel(sample, question, covariates)
    step = step_of(question, sample)
    arm_weights = model.sample.arm_weights  # None also for the log odds of an ordinal outcome
    if arm_weights is None:
        arm_weights = np.zeros((2, len(model.sample)))
    low = model.mean_plus_weighted_residuals(step.low, arm_weights[0])
    high = model.mean_plus_weighted_residuals(step.high, arm_weights[1])
    contrast = Contrast.of_means(low, high, step.distance)
    if question.log_odds:
        difference = model.mean_predictor(step.high) - model.mean_predictor(step.low)
        contrast = replace(contrast, effect=difference.scaled(1 / step.distance))
    model.fit.require_determined(contrast.effect)
    # The model may fit a row twice. `sources` maps its rows' terms of the error back to those of `sample`.
    return contrast.on_rows(model.sources, len(sample))


class OutcomeModel:
    """The regression of `OUTCOME` on the cause and the covariates.

    Attributes
    ----------
    sample : Sample
        The rows that are fitted. For the log odds of an ordinal outcome, those of `_adjacent_pairs`.
    sources : (fitted rows,)
        The position of each in the sample that was given.
    design : Design
    fit : Regression
    """

    def __init__(self, sample: Sample, question: Question, covariates: Sequence[Key], link: str = "") -> None:
        """Fit a penalised regression of the outcome on the cause and `covariates`, with group intercepts.

        The link is the logit if log odds are asked for, or else `link`; if that is empty, it is chosen from
        the outcome's kind and values. An ordinal outcome in log odds is first stacked into pairs of adjacent
        levels, with the pair (`CUTPOINT`) as a covariate. `self.sample` holds the fitted rows, and `sources`
        (fitted rows,) their positions in the given `sample`. The design matrix is (fitted rows, p), and its
        `blocks` (p,) say which columns share a penalty. It raises if the outcome or the cause is constant.
        """
        self._cause = question.cause
        self.sources = np.arange(len(sample))
        if question.log_odds and sample.columns[OUTCOME].kind == "ordinal":
            sample, self.sources = _adjacent_pairs(sample)
            covariates = [*covariates, CUTPOINT]
        outcome = sample.values[OUTCOME]
        if not np.ptp(outcome) or not np.ptp(sample.values[question.cause]):
            raise UndeterminedError(notes.CONSTANT)
        if question.log_odds:
            link = "logit"
        link = link or _link_of(sample.columns[OUTCOME], outcome)
        self.sample = sample
        self.design = Design(sample, question.cause, covariates, link)
        self.fit = Regression(self.design.matrix, self.design.blocks, outcome, sample, link)

    def mean_plus_weighted_residuals(self, cause: np.ndarray, residual_weights: np.ndarray) -> Statistic:
        """The mean prediction with the cause set to `cause` (rows,), plus a weighted sum of the residuals."""
        design = self._design_at(cause)
        means = self.fit.mean(self.fit.predictor(design, self.sample.groups))
        return self._average(means, self.fit.slope(means), design, residual_weights)

    def mean_predictor(self, cause: np.ndarray) -> Statistic:
        """The fitted rows' weighted mean linear predictor with the cause set to `cause`, and its error terms.

        `cause` has an entry per row of the given sample, and `_design_at` repeats it for a row that is fitted
        twice. The covariates and the groups stay as observed. Under a logit it is the mean log odds.
        """
        design = self._design_at(cause)
        predictor = self.fit.predictor(design, self.sample.groups)
        # What is averaged is the predictor itself, so its derivatives are 1. The residuals get no weight.
        return self._average(predictor, np.ones(len(design)), design, np.zeros(len(design)))

    def _design_at(self, cause: np.ndarray) -> np.ndarray:
        return self.design({**self.sample.values, self._cause: cause[self.sources]}, self.sample.groups)

    def _average(
        self, predictions: np.ndarray, slopes: np.ndarray, design: np.ndarray, residual_weights: np.ndarray
    ) -> Statistic:
        """The weighted mean of `predictions` (rows,), plus ``residual_weights @ residuals``.

        `slopes` (rows,) are their derivatives in the linear predictor at `design` (rows, p). The influence
        has two parts: the fit's error, and the sampling of rows within groups. The groups are taken as fixed.

        The result's influence (rows,) is each row's term of its error. `residual_weights` and
        the codes `sample.groups` (domains or units) are (rows,), and ``sample.within`` takes off
        each group's weighted mean.
        """
        sample = self.sample
        shares = sample.weights / sample.weights.sum()
        gradient = (shares * slopes) @ design  # (p,): the mean's derivative in the coefficients
        by_group = np.bincount(sample.groups, shares * slopes)  # (groups,): that in the intercepts
        mean = self.fit.statistic(shares @ predictions, gradient, by_group, residual_weights)
        return replace(mean, influence=mean.influence + shares * sample.within(predictions))


def _link_of(column: Column, values: np.ndarray) -> str:
    """The logit if binary, the log for non-negative counts or transformed columns, and else the identity."""
    if column.kind == "binary":
        return "logit"
    is_amount = column.kind == "count" or column.power != 1
    return "log" if is_amount and values.min() >= 0 else "identity"


def _adjacent_pairs(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Stack the rows so that a binary logit fits the adjacent-category model, by pairwise likelihood.

    A row at level j enters for the pair (j, j + 1) with outcome 0, and for (j - 1, j) with outcome 1, where
    those pairs exist. `CUTPOINT` is the pair's lower level. Also returns each new row's position in `sample`.

    ``sample.values[OUTCOME]`` (rows,) holds the integer codes of an ordinal outcome, and the pairs run from
    the least to the greatest observed. It raises if only one level occurs. `CUTPOINT` is a new nominal
    column, so that each pair can have an intercept.
    """
    levels = sample.values[OUTCOME]
    if not np.ptp(levels):
        raise UndeterminedError(notes.CONSTANT)
    as_lower = np.flatnonzero(levels < levels.max())
    as_upper = np.flatnonzero(levels > levels.min())
    sources = np.concatenate([as_lower, as_upper])
    cutpoints = np.concatenate([levels[as_lower], levels[as_upper] - 1])
    stacked = sample.take(sources).with_column(CUTPOINT, cutpoints, Column("cutpoint", "nominal"))
    return stacked.with_column(OUTCOME, levels[sources] - cutpoints), sources
