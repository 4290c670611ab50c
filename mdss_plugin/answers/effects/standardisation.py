"""The outcome's mean under two values of the cause, over the rows' own covariates (the g-formula)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...constants import LEVEL_NUDGE, PILE_STEP
from ...data.columns import Column
from ...data.counts import piles_up
from .design import Design
from .inference import Contrast, Statistic, UndeterminedError
from .regression import Regression
from .sample import Key, Question, Sample

OUTCOME = ("outcome",)  # the key of the outcome, as it is when it is read
CUTPOINT = ("cutpoint",)


class Step(NamedTuple):
    """The cause in each row before and after. Where the effect is per unit, their mean `distance`."""

    low: np.ndarray
    high: np.ndarray
    distance: float | None


def step_of(question: Question, sample: Sample) -> Step:
    """Without values, a number is nudged on the scale on which it was searched, within its range."""
    column, values = sample.columns[question.cause], sample.values[question.cause]
    if question.values:
        return Step(np.full(len(values), question.values[0]), np.full(len(values), question.values[1]), None)
    if column.is_discrete:
        low = np.minimum(values, len(column.levels) - 2)
        return Step(low, low + 1, None)
    searched = column.transformed(values)
    # No row shows the slope at a pile, only the rise from there to other values.
    nudge = (PILE_STEP if piles_up(values) else LEVEL_NUDGE) * sample.within(searched).std()
    low, high = (
        column.in_own_units((searched + side * nudge).clip(searched.min(), searched.max()))
        for side in (-1, 1)
    )
    return Step(low, high, float(np.average(high - low, weights=sample.weights)))


def link_of(column: Column, values: np.ndarray) -> str:
    """Counts and skewed amounts are taken to change by factors."""
    if column.kind == "binary":
        return "logit"
    return "log" if (column.kind == "count" or column.power != 1) and values.min() >= 0 else "identity"


class OutcomeModel:
    """The regression of `OUTCOME` on the cause and the covariates.

    For the log odds of an ordinal outcome, each row enters once for each pair of neighbouring levels that it
    belongs to. That is the adjacent-category logit, by pairwise likelihood.
    """

    def __init__(self, sample: Sample, question: Question, covariates: Sequence[Key], link: str = "") -> None:
        self._rows, self.sources, self.cause = len(sample), np.arange(len(sample)), question.cause
        column, outcome = sample.columns[OUTCOME], sample.values[OUTCOME]
        if question.log_odds and column.kind == "ordinal":
            below, above = np.flatnonzero(outcome < outcome.max()), np.flatnonzero(outcome > outcome.min())
            self.sources = np.concatenate([below, above])
            pairs = np.concatenate([outcome[below], outcome[above] - 1])
            sample = sample.take(self.sources).with_column(CUTPOINT, pairs, Column("cutpoint", "nominal"))
            outcome, covariates = sample.values[OUTCOME] - pairs, [*covariates, CUTPOINT]
        link = "logit" if question.log_odds else link or link_of(column, outcome)
        if not np.ptp(outcome) or not np.ptp(sample.values[question.cause]):
            raise UndeterminedError("the cause or the outcome is constant in them")
        self.sample = sample
        self.design = Design(sample, question.cause, covariates, link)
        self.fit = Regression(self.design.matrix, self.design.blocks, outcome, sample, link)

    def _mean_at(self, cause: np.ndarray, weighting: np.ndarray, linear: bool = False) -> Statistic:
        """The mean prediction with the cause at these values or, with `linear`, the mean linear predictor.

        `weighting` (rows,) adds that weighted sum of the residuals. With inverse propensities it is the
        doubly robust estimator of Robins, Rotnitzky and Zhao (JASA 89, 1994).
        """
        sample, fit = self.sample, self.fit
        design = self.design({**sample.values, self.cause: cause[self.sources]}, sample.groups)
        predicted, shares = fit.predictor(design, sample.groups), sample.weights / sample.weights.sum()
        slopes = shares
        if not linear:
            predicted = fit.mean(predicted)
            slopes = shares * fit.slope(predicted)
        found = fit.statistic(
            shares @ predicted, slopes @ design, np.bincount(sample.groups, slopes), weighting
        )
        # The rows are a sample of their domains, but the domains are no sample.
        return replace(found, influence=found.influence + shares * sample.within(predicted))

    def contrast(self, question: Question, step: Step, weightings: Sequence[np.ndarray] = ()) -> Contrast:
        """`weightings` are one for each end of the `step`, or none."""
        if CUTPOINT in self.sample.values or not weightings:
            weightings = [np.zeros(len(self.sample))] * 2
        low, high = self._mean_at(step.low, weightings[0]), self._mean_at(step.high, weightings[1])
        found = Contrast.of_means(low, high, step.distance)
        if question.log_odds:
            low, high = (self._mean_at(end, np.zeros(len(self.sample)), linear=True) for end in step[:2])
            found = replace(found, effect=(high - low).scaled(1 / (step.distance or 1)))
        self.fit.require_determined(found.effect)
        return found.on_rows(self.sources, self._rows)
