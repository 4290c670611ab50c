"""One effect from the rows, under the best graph and under what the open edges allow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from ...data.rows import Rows
from ...errors import InputError, listed
from .adjustment import Adjustment
from .inference import Contrast, Estimate, UndeterminedError, pooled
from .instrument import WEAK_INSTRUMENT, Instrumented, instrumented
from .mediation import demediated
from .propensity import has_arms, overlap
from .sample import Key, Question, Sample
from .screening import LinearEffects
from .setting import Setting, setting_of, standardised

#: An alternative that differs by less than this share of the interval's half-width is left out.
NEGLIGIBLE = 0.25
#: The p-value below which the data contradict an exclusion. It is strict, since every effect is checked.
CONTRADICTION_CHANCE = 0.001


@dataclass(frozen=True)
class Reading:
    """The effect under one choice of covariates."""

    effect: Estimate
    bounds: tuple[float, float]
    p_value: float
    log_ratio: Estimate | None = None

    @classmethod
    def of(cls, effect: Estimate, log_ratio: Estimate | None = None) -> "Reading":
        return cls(effect, effect.bounds, effect.p_value, log_ratio)


@dataclass(frozen=True)
class Answer:
    best: Reading
    alternatives: list[Reading] = field(default_factory=list)
    allowed_for: str = "the domain"
    population: str = ""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    contradicted: bool = False  # the knowledge is, so the alternatives are not those of open edges


def estimate(
    rows: Rows,
    question: Question,
    adjustment: Adjustment,
    past: Sequence[tuple[str, int]],
    excluded: Sequence[str],
    target: np.ndarray,
) -> Answer:
    """Over the `target` rows. `past` has lagged causes, and `excluded` would be instruments if true."""
    unjoined = [name for name in adjustment.unjoined if np.isfinite(rows.values(name)).all()]
    unjoined = [name for name in unjoined if name not in adjustment.optional][: target.sum() // 20]
    asked = [*question.through, *question.holding, *question.instruments, *adjustment.confounders]
    needed = list(dict.fromkeys([*adjustment.fixed, *adjustment.optional, *unjoined, *asked]))
    setting = setting_of(rows, question, needed, past, target)
    if question.instruments:
        return _by_instrument(setting, question, adjustment.best)

    best, first = _reading(setting, question, adjustment.best, adjustment.confounders)
    answer = Answer(best, [], setting.allowed_for, first.population, list(first.notes))
    for covariates, least in _extreme_choices(setting, question, adjustment, unjoined, best.effect):
        with suppress(UndeterminedError):
            other = _reading(setting, question, (*adjustment.fixed, *covariates), adjustment.confounders)[0]
            if abs(other.effect.value - best.effect.value) > least:
                answer.alternatives.append(other)
    if question.through or question.holding or rows.in_time:
        return answer
    return _with_exclusions(answer, setting, question, adjustment.best, excluded)


def _reading(
    setting: Setting, question: Question, covariates: Sequence[Key], confounders: Sequence[str]
) -> tuple[Reading, Contrast]:
    """Pooled over the imputations. Then the first one's contrast, for its words."""
    effects, log_ratios, contrasts = [], [], []
    for sample in setting.samples:
        found = _contrast(setting, sample, question, [*covariates, *setting.context], confounders)
        effect = found.effect.estimate(sample.clusters)
        widest = effect
        if found.least:
            widest = found.least._replace(variance=max(found.least.variance, effect.variance))
        effects.append(widest)
        if found.log_ratio:
            value, variance, _ = found.log_ratio.estimate(sample.clusters)
            log_ratios.append(Estimate(value, variance * widest.variance / (effect.variance or 1), widest.df))
        contrasts.append(found)
    log_ratio = pooled(log_ratios) if len(log_ratios) == len(effects) else None
    return Reading.of(pooled(effects), log_ratio), contrasts[0]


def _contrast(
    setting: Setting, sample: Sample, question: Question, covariates: list[Key], confounders: Sequence[str]
) -> Contrast:
    if setting.panel or not has_arms(question, sample):
        return _part(setting, sample, question, covariates, confounders, ())
    rows, weightings, reason = overlap(question, sample, covariates)
    found = _part(setting, sample.take(rows), question, covariates, confounders, weightings)
    if reason:
        population = f"the {len(rows):,} of {len(sample):,} rows where the two values overlap"
        found = replace(found, population=population, notes=(*found.notes, reason))
    return found.on_rows(rows, len(sample))


def _part(
    setting: Setting,
    sample: Sample,
    question: Question,
    covariates: list[Key],
    confounders: Sequence[str],
    weightings: Sequence[np.ndarray],
) -> Contrast:
    """The effect with `holding` kept as they are, less that with `through` kept too."""
    between = [name for name in confounders if name not in covariates]
    one_scale = question.log_odds and bool(question.through)

    def direct(held: Sequence[str]) -> Contrast:
        if not (held or one_scale):
            return setting.estimator(sample, question, covariates, weightings)
        if not (between or one_scale):
            return setting.estimator(sample, question, [*covariates, *held], ())
        if setting.panel:
            way_out = f"Name {listed(between)} in holding= too" if between else "Give values="
            raise InputError(f"In a panel, this part of the effect cannot be told from the rest. {way_out}.")
        others = [name for name in question.through if name not in held]

        def effect_on(left: Sample) -> Contrast:
            return standardised(left, replace(question, log_odds=False), covariates, weightings)

        return demediated(sample, question, held, [*others, *between, *covariates], effect_on)

    kept = direct(question.holding)
    return kept - direct([*question.holding, *question.through]) if question.through else kept


def _extreme_choices(
    setting: Setting, question: Question, adjustment: Adjustment, unjoined: list[str], best: Estimate
) -> list[tuple[tuple[str, ...], float]]:
    """The choices that give the least and the greatest effect by straight lines.

    Each comes with the least difference that counts. Variables without an edge must beat chance.
    """
    if not adjustment.optional and not unjoined:
        return []
    sample, fixed = setting.samples[0], [*adjustment.fixed, *question.holding, *setting.context]
    lines = LinearEffects(sample, question, fixed, [*adjustment.optional, *unjoined], len(sample))
    values = {choice: lines.given(choice).value for choice in (adjustment.chosen, *adjustment.choices)}
    extremes = [min(values, key=values.__getitem__), max(values, key=values.__getitem__)]
    found = dict.fromkeys(extremes, NEGLIGIBLE * best.margin)
    if unjoined:
        everything = (*adjustment.chosen, *unjoined)
        values[everything], found[everything] = lines.given(everything).value, best.margin
    own = values[adjustment.chosen]
    return [(choice, least) for choice, least in found.items() if abs(values[choice] - own) > least / 2]


def _by_instrument(setting: Setting, question: Question, covariates: Sequence[str]) -> Answer:
    found = instrumented(setting.samples, question, [*covariates, *setting.context])
    names = listed(question.instruments)
    notes = [
        f"It takes {names} to reach the outcome only through the cause, which no data can show. Where the "
        f"effect differs between rows, it is that in the rows which {names} moves. First-stage F: "
        f"{found.strength:,.1f}."
    ]
    weak = (
        f"The instrument {names} is weak: its first-stage F is {found.strength:.1f}. Trust only the interval."
    )
    warnings = [weak] if found.strength < WEAK_INSTRUMENT else []
    return Answer(_as_reading(found), [], setting.allowed_for, "", warnings + notes, warnings)


def _as_reading(found: Instrumented) -> Reading:
    return Reading(found.estimate, found.bounds, found.p_value)


def _with_exclusions(
    answer: Answer, setting: Setting, question: Question, covariates: Sequence[str], excluded: Sequence[str]
) -> Answer:
    """A variable that acts only through the cause must not predict the outcome beside it."""
    columns = setting.samples[0].columns
    for name in (
        name for name in excluded if "nominal" not in (columns[name].kind, columns[question.cause].kind)
    ):
        others = [other for other in covariates if other != name]
        with suppress(UndeterminedError):
            own = Question(name, question.outcome, None)
            beside = [
                standardised(sample, own, [question.cause, *others], ()).effect.estimate(sample.clusters)
                for sample in setting.samples
            ]
            if pooled(beside).p_value >= CONTRADICTION_CHANCE:
                continue
            note = (
                f"The data contradict what was given: {name!r} predicts the outcome beside the cause. "
                f"Either it "
                "acts on the outcome by another path, or a hidden cause joins the cause and the outcome"
            )
            found = instrumented(setting.samples, replace(question, instruments=(name,)), others)
            if question.log_odds or found.strength < WEAK_INSTRUMENT:
                return replace(answer, notes=[f"{note}, and this estimate is biased.", *answer.notes])
            note += (
                f". In the first case the effect is {answer.best.effect.value:.3g}. In the second, "
                f"instrument={name!r} gives {found.estimate.value:.3g}. The interval spans both."
            )
            return replace(
                answer,
                alternatives=[*answer.alternatives, _as_reading(found)],
                notes=[note, *answer.notes],
                contradicted=True,
            )
    return answer
