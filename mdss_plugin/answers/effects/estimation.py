"""One effect from the rows, under the best graph and under what the open edges allow."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...errors import InputError
from . import notes
from .adjustment import Adjustment
from .inference import Contrast, Estimate, UndeterminedError, pooled
from .instrument import WEAK_INSTRUMENT, instrumented
from .mediation import demediated
from .panel_setting import is_panel, panel_setting
from .propensity import has_arms, overlap
from .sample import ROWS_PER_COVARIATE, Key, Question, Sample
from .screening import LinearEffects
from .series import Lag, clock_columns, lags_to_adjust_for
from .setting import Setting, independent_setting, sample_for, series_setting
from .standardisation import standardised

#: An alternative that differs by less than this share of the interval's half-width would hardly move it.
NEGLIGIBLE = 0.25
#: The p-value below which the data contradict an exclusion. It is strict, since every effect is checked.
CONTRADICTION_CHANCE = 0.001


@dataclass(frozen=True)
class Reading:
    """The effect under one choice of covariates. With an instrument the bounds are not symmetric."""

    effect: Estimate
    bounds: tuple[float, float]
    p_value: float
    log_ratio: Estimate | None = None
    cluster_errors: pd.Series | None = None  # by the cluster's code, its term of the effect's error

    @classmethod
    def of(cls, effect: Estimate, log_ratio: Estimate | None = None) -> "Reading":
        """With Student's interval and p-value."""
        return cls(effect, effect.bounds, effect.p_value, log_ratio)


@dataclass(frozen=True)
class Answer:
    """The effect under the best graph, and under the alternatives that differ from it."""

    best: Reading
    alternatives: list[Reading] = field(default_factory=list)
    allowed_for: str = "the domain"  # in words, beside the covariates
    population: str = ""  # in words, unless it is all the rows
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: The data contradict an exclusion, and the last alternative takes that variable as an instrument.
    contradicted: bool = False


def estimate(
    rows: Rows,
    question: Question,
    adjustment: Adjustment,
    past: Sequence[Lag],
    excluded: Sequence[str],
    target: np.ndarray,
) -> Answer:
    """The causal effect over the rows of the mask `target` (rows,), with alternatives by adjustment set.

    The main estimate adjusts for `adjustment.best`, the set of the best graph. Of the covariates in
    `adjustment`, `fixed` are always adjusted for, `optional` depend on edges of uncertain direction,
    `unjoined` have no edge to the cause, though one may have been missed, and `confounders` may act on both a
    mediator and the outcome. Only complete `unjoined` columns are tried, one per `ROWS_PER_COVARIATE` rows.
    An extreme choice of covariates becomes an alternative if it moves the estimate by over its threshold.

    `past` has the (column, lag) parents that the search found. The user says that the `excluded` variables
    act on the outcome only through the cause, which is tested for a total effect on rows without times. With
    instruments there are neither alternatives nor these tests.
    """
    if not target.any():
        raise UndeterminedError(notes.NO_ROWS)
    unjoined = [name for name in adjustment.unjoined if name not in adjustment.optional]
    unjoined = [name for name in unjoined if np.isfinite(rows.values(name)).all()]  # not worth imputing
    unjoined = unjoined[: target.sum() // ROWS_PER_COVARIATE]
    asked = [*question.through, *question.holding, *question.instruments, *adjustment.confounders]
    covariates = list(dict.fromkeys([*adjustment.fixed, *adjustment.optional, *unjoined, *asked]))
    setting = _samples_and_estimator(rows, question, covariates, past, target)
    if question.instruments:
        return _by_instrument(setting, question, adjustment.best)

    answer = _adjusted_effect(setting, question, adjustment.best, adjustment.confounders)
    best = answer.best.effect
    for choice, threshold in _extremes_and_thresholds(setting, question, adjustment, unjoined, best.margin):
        with suppress(UndeterminedError):
            other = _adjusted_effect(setting, question, (*adjustment.fixed, *choice), adjustment.confounders)
            if abs(other.best.effect.value - best.value) > threshold:
                answer.alternatives.append(other.best)
    if question.through or question.holding or rows.in_time:
        return answer
    return _with_exclusions_tested(answer, setting, question, excluded, adjustment.best)


def _with_exclusions_tested(
    answer: Answer, setting: Setting, question: Question, excluded: Sequence[str], covariates: Sequence[str]
) -> Answer:
    """The `answer`, contradicted by the first of `excluded`, if any, that is found to predict the outcome."""
    for name in excluded:
        with suppress(UndeterminedError):
            others = [other for other in covariates if other != name]
            if _predicts_outcome(setting, question, name, others):
                return _with_contradiction(answer, setting, question, name, others)
    return answer


def _samples_and_estimator(
    rows: Rows, question: Question, covariates: Sequence[str], past: Sequence[Lag], target: np.ndarray
) -> Setting:
    """The analysis sample and its estimator: for independent rows, for a panel or for a time series."""
    names = list(dict.fromkeys([question.cause, question.outcome, *covariates]))
    sample = sample_for(rows, question, names)
    if not rows.in_time:
        return independent_setting(sample, question, covariates, target)
    lags = lags_to_adjust_for(rows, names, past)
    if is_panel(rows):
        return panel_setting(rows, sample, question, covariates, target, lags)
    clock = clock_columns(sample, rows.timeline, [question.cause, question.outcome])
    return series_setting(rows, sample, question, covariates, target, lags, clock)


def _adjusted_effect(
    setting: Setting, question: Question, covariates: Sequence[Key], confounders: Sequence[str]
) -> Answer:
    """The effect given `covariates` and `setting.context` (lags and trends), pooled by Rubin's rules.

    `setting.samples` are imputations of the same rows, and the notes are those of the first. `confounders`
    may act on both a mediator and the outcome. The log ratio is None, for undefined, if it is so in any
    imputation. `cluster_errors` holds each cluster's sum of the rows' influence, averaged over imputations.
    It stays None where `clusters` is None, which means that the rows are independent.
    """
    covariates = [*covariates, *setting.context]
    contrasts = [
        _effect_in_overlap(setting, each, question, covariates, confounders) for each in setting.samples
    ]
    estimates = [
        contrast.estimates(sample.clusters)
        for contrast, sample in zip(contrasts, setting.samples, strict=True)
    ]
    effects, log_ratios = zip(*estimates, strict=True)
    reading = Reading.of(pooled(effects), None if None in log_ratios else pooled(log_ratios))
    clusters = setting.samples[0].clusters
    if clusters is not None:
        influence = np.mean([contrast.effect.influence for contrast in contrasts], axis=0)
        reading = replace(reading, cluster_errors=pd.Series(influence).groupby(clusters).sum())
    return Answer(reading, [], setting.allowed_for, contrasts[0].population, list(contrasts[0].notes))


def _effect_in_overlap(
    setting: Setting, sample: Sample, question: Question, covariates: list[Key], confounders: Sequence[str]
) -> Contrast:
    """The effect on the rows where both values of the cause are likely, with inverse-propensity weights.

    In a panel, or unless two observed levels of the cause are compared, all rows are used as is.
    """
    if setting.panel or not has_arms(question, sample):
        return _asked_part(setting, sample, question, covariates, confounders)
    kept = overlap(question, sample, covariates)
    weighted = replace(sample.take(kept.rows), arm_weights=kept.arm_weights)
    contrast = _asked_part(setting, weighted, question, covariates, confounders)
    if len(kept.rows) < len(sample):
        reason = notes.POOR_OVERLAP if kept.trimmed else notes.DOMAINS_LACK_A_VALUE
        population = notes.overlapping_rows(len(kept.rows), len(sample))
        contrast = replace(contrast, population=population, notes=(*contrast.notes, reason))
    return contrast.on_rows(kept.rows, len(sample))


def _asked_part(
    setting: Setting, sample: Sample, question: Question, covariates: list[Key], confounders: Sequence[str]
) -> Contrast:
    """The total, direct or indirect effect, whichever the question asks for.

    It is the effect with `question.holding` held fixed, less, if there is a `question.through`, the
    effect with those mediators held too. A variable is held by adjusting for it. Sequential
    g-estimation (`demediated`) takes over where mediator-outcome `confounders` are not among the
    covariates, or where two effects in log odds must share a scale. That is refused in a panel, as is
    an indirect effect with few treated units.
    """
    intermediate = [name for name in confounders if name not in covariates]
    needs_one_scale = question.log_odds and bool(question.through)

    def holding(held: Sequence[str]) -> Contrast:
        if not held and not needs_one_scale:
            return setting.estimator(sample, question, covariates)
        if not intermediate and not needs_one_scale:
            # The propensities were fitted without the held variables, so they do not apply.
            return setting.estimator(replace(sample, arm_weights=None), question, [*covariates, *held])
        if setting.panel:
            raise InputError(notes.inseparable_in_panel(intermediate))
        free_mediators = [name for name in question.through if name not in held]
        return demediated(sample, question, held, [*free_mediators, *intermediate], covariates)

    if not question.through:
        return holding(question.holding)
    whole = holding(question.holding)
    if whole.small_sample is not None:
        raise UndeterminedError(notes.TOO_FEW_TREATED_TO_SPLIT)
    return whole - holding([*question.holding, *question.through])


def extreme_choices(
    adjustment: Adjustment,
    unjoined: Sequence[str],
    margin: float,
    linear_effect: Callable[[tuple[str, ...]], float | None],
) -> dict[tuple[str, ...], float]:
    """The sets of optional covariates that may move an effect most, with the least change worth reporting.

    Two are the sets with the least and the greatest `linear_effect`. Their threshold is
    ``NEGLIGIBLE * margin``, where `margin` is the half-width of the main interval. The third adds the
    `unjoined` variables, which have no edge to the cause, and its threshold is `margin`. A set whose linear
    effect is None is left out.
    """
    tried = {choice: linear_effect(choice) for choice in (adjustment.chosen, *adjustment.choices)}
    effects = {choice: effect for choice, effect in tried.items() if effect is not None}
    extremes = [min(effects, key=effects.__getitem__), max(effects, key=effects.__getitem__)]
    thresholds = dict.fromkeys(extremes, NEGLIGIBLE * margin)
    everything = (*adjustment.chosen, *unjoined)
    if unjoined and linear_effect(everything) is not None:
        thresholds[everything] = margin
    return thresholds


def _extremes_and_thresholds(
    setting: Setting, question: Question, adjustment: Adjustment, unjoined: list[str], margin: float
) -> list[tuple[tuple[str, ...], float]]:
    """Those `extreme_choices`, with their thresholds, that move the linear effect by over half of it."""
    if not adjustment.optional and not unjoined:
        return []
    sample = setting.samples[0]
    fixed = [*adjustment.fixed, *question.holding, *setting.context]
    linear = LinearEffects(sample, question, fixed, [*adjustment.optional, *unjoined], len(sample))
    best = linear.given(adjustment.chosen).value
    extremes = extreme_choices(adjustment, unjoined, margin, lambda choice: linear.given(choice).value)
    return [
        (each, least) for each, least in extremes.items() if abs(linear.given(each).value - best) > least / 2
    ]


def _by_instrument(setting: Setting, question: Question, covariates: Sequence[str]) -> Answer:
    """The instrumental-variable effect, with a warning if the first-stage F is under `WEAK_INSTRUMENT`."""
    found = instrumented(setting.samples, question, [*covariates, *setting.context])
    is_weak = found.first_stage_f < WEAK_INSTRUMENT
    warnings = [notes.weak_instrument(question, found.first_stage_f)] if is_weak else []
    remarks = [*warnings, notes.instrument_assumptions(question, found.first_stage_f)]
    reading = Reading(found.estimate, found.bounds, found.p_value)
    return Answer(reading, allowed_for=setting.allowed_for, notes=remarks, warnings=warnings)


def _predicts_outcome(setting: Setting, question: Question, name: str, covariates: Sequence[str]) -> bool:
    """Whether the outcome's mean slope in `name`, given the cause and `covariates`, is significant.

    The level is `CONTRADICTION_CHANCE`. The slope would be 0 if `name` acted only through the cause, and the
    cause had no hidden confounder. False if `name` or the cause is nominal.
    """
    columns = setting.samples[0].columns
    if "nominal" in (columns[name].kind, columns[question.cause].kind):
        return False
    slope = Question(name, question.outcome, None)
    slopes = [
        standardised(sample, slope, [question.cause, *covariates]).effect.estimate(sample.clusters)
        for sample in setting.samples
    ]
    return pooled(slopes).p_value < CONTRADICTION_CHANCE


def _with_contradiction(
    answer: Answer, setting: Setting, question: Question, name: str, covariates: Sequence[str]
) -> Answer:
    """The answer with a note that `name` seems to act on the outcome other than through the cause.

    The estimate with `name` as an instrument becomes the last alternative, and `contradicted` is set, unless
    that instrument is weak or the effect is in log odds.
    """
    found = instrumented(setting.samples, replace(question, instruments=(name,)), covariates)
    if question.log_odds or found.first_stage_f < WEAK_INSTRUMENT:
        return replace(answer, notes=[notes.contradicted_exclusion(question, name, None), *answer.notes])
    note = notes.contradicted_exclusion(question, name, (answer.best.effect.value, found.estimate.value))
    alternatives = [*answer.alternatives, Reading(found.estimate, found.bounds, found.p_value)]
    return replace(answer, alternatives=alternatives, notes=[note, *answer.notes], contradicted=True)
