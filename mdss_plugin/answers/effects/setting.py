"""Lay out independent rows or a series for one question, with the estimator that suits them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.columns import Column
from ...data.rows import Rows
from . import notes
from .imputation import completed_samples
from .inference import Contrast, UndeterminedError
from .sample import OUTCOME, Key, Question, Sample, codes_of
from .series import Lag, later_steps, shifted, time_blocks, with_lags, without_carry_over
from .standardisation import standardised

#: The effect in a sample, given these covariates.
Estimator = Callable[[Sample, Question, Sequence[Key]], Contrast]


@dataclass(frozen=True)
class Setting:
    """The rows as they are analysed, and how."""

    samples: list[Sample]  # one for each imputation
    estimator: Estimator
    allowed_for: str  # in words, beside the covariates
    context: Sequence[Key] = ()  # always adjusted for: the past, and the time
    panel: bool = False


def sample_for(rows: Rows, question: Question, names: Sequence[str]) -> Sample:
    """All the rows, grouped by domain, with the columns `names` and `OUTCOME`.

    Each column is (rows,), in the data's units or as level codes, with NaN where missing. If
    `question.level` is given, the outcome's column is replaced by a 0/1 indicator of that level. The key
    `OUTCOME` holds a copy of that column which, if the rows have times, is from `question.lag` steps
    later. If any of `names` has missing values or the rows have times, all other columns are included too,
    to help impute or to give lags.
    """
    has_gaps = any(np.isnan(rows.values(name)).any() for name in names)
    loaded = list(rows.columns) if has_gaps or rows.in_time else names
    values = {name: rows.values(name) for name in loaded}
    sample = Sample(rows.columns, values, rows.groups, rows.weights, rows.clusters)
    column = rows.columns[question.outcome]
    outcome = values[question.outcome]
    if question.level is not None:
        column = Column(column.name, "binary")
        outcome = np.where(np.isnan(outcome), np.nan, outcome == question.level)
        sample = sample.with_column(question.outcome, outcome, column)
    if rows.in_time:
        outcome = shifted(outcome, rows.timeline, -question.lag)
    return sample.with_column(OUTCOME, outcome, column)


def independent_setting(
    sample: Sample, question: Question, covariates: Sequence[str], target: np.ndarray
) -> Setting:
    """The rows of the mask `target`, multiply imputed, with regression standardisation as the estimator."""
    sample = sample.without_column(question.outcome).take(target)  # or it would help to impute itself
    return Setting(completed_samples(sample, question.cause, covariates), standardised, "the domain")


def series_setting(
    rows: Rows,
    sample: Sample,
    question: Question,
    covariates: Sequence[str],
    target: np.ndarray,
    lags: Sequence[Lag],
    trends: Mapping[Key, np.ndarray],
) -> Setting:
    """The sample for a time series, with regression standardisation given the `lags` and the `trends`.

    `trends` are further covariates, each (rows,). It takes the rows of the mask `target` that have those
    lags and a row `question.lag` steps later, and imputes missing values. Errors are clustered by blocks
    of time within each unit.

    `lags` are (column, steps earlier) pairs. `target`, `timeline.steps` (the time) and `timeline.history`
    (the count of consecutive rows before each) are (rows,). It raises if no row is usable.
    """
    timeline = rows.timeline
    has_future = np.isfinite(shifted(timeline.steps, timeline, -question.lag))
    has_past = timeline.history >= max((lag for _, lag in lags), default=0)
    usable = target & has_future & has_past
    if not usable.any():
        raise UndeterminedError(notes.too_short(question.lag))

    within_lag = later_steps(question)  # the keys of the cause's and the outcome's values up to the effect
    sample = with_lags(sample, timeline, [*lags, *within_lag])
    for key, values in trends.items():
        sample = sample.with_column(key, values)
    # A distinct code (rows,) for each unit and block, since the blocks are no more than the distinct times.
    blocks = rows.units * len(timeline.times) + time_blocks(timeline, question.lag)
    # They start above the codes of a panel's clusters, which another subgroup of the rows may use.
    sample = replace(sample, clusters=len(rows) + codes_of(blocks))
    # With a lag, the estimator is adapted to give the effect of changing the cause for one step only. `later`
    # are the keys of any later values that it must adjust for.
    estimator, later = for_one_step(standardised, sample, question)
    context = [*lags, *later, *trends]
    needed = [*covariates, *context]
    if question.lag:
        needed += [question.outcome, *within_lag]  # to correct for the cause's persistence
    else:
        sample = sample.without_column(question.outcome)  # or it would help to impute itself
    samples = completed_samples(sample.take(usable), question.cause, needed)
    return Setting(samples, estimator, allowed_for="the domain, the past", context=context)


def for_one_step(estimator: Estimator, sample: Sample, question: Question) -> tuple[Estimator, list[Key]]:
    """The estimator for a cause that is changed for one step only, and the further covariates that it needs.

    Without a lag, `estimator` is unchanged. For log odds or a nominal cause, the cause's later values are the
    further covariates. Otherwise the part of the effect that is due to those later values is subtracted.
    """
    if not question.lag:
        return estimator, []
    if question.log_odds or sample.columns[question.cause].kind == "nominal":
        return estimator, [(question.cause, -step) for step in range(1, question.lag + 1)]

    def corrected(sample: Sample, question: Question, covariates: Sequence[Key]) -> Contrast:
        return without_carry_over(estimator(sample, question, covariates), sample, question, covariates)

    return corrected, []
