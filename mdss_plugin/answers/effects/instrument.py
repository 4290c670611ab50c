"""The effect through an instrument: a variable that moves the cause, and the outcome only through it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...constants import TINY
from .design import lines_of
from .inference import Estimate, UndeterminedError, pooled, two_stage_least_squares
from .panel import TwoWayEffects
from .sample import Key, Question, Sample
from .standardisation import OUTCOME

#: Below this first-stage F an instrument is weak (Staiger and Stock, Econometrica 65, 1997).
WEAK_INSTRUMENT = 10.0


class Instrumented(NamedTuple):
    estimate: Estimate  # by two-stage least squares
    bounds: tuple[float, float]  # Anderson and Rubin's, which hold for a weak instrument too
    p_value: float
    strength: float  # the first stage's F


def instrumented(samples: Sequence[Sample], question: Question, covariates: Sequence[Key]) -> Instrumented:
    """The ratio of the instrument's effects on the outcome and on the cause, over the imputed `samples`.

    The interval holds each ratio r at which the instrument has no effect on ``outcome - r cause``.
    """
    found = [_reduced_forms(sample, question, covariates) for sample in samples]
    on_outcome, on_cause, on_sum = (
        pooled(each) for each in zip(*(forms for forms, *_ in found), strict=True)
    )
    _, count, unit = found[0]
    covariance = (on_sum.variance - on_outcome.variance - on_cause.variance) / 2
    ratio = on_outcome.value / on_cause.value
    variance = on_outcome.variance - 2 * ratio * covariance + ratio**2 * on_cause.variance
    # The quadratic a r^2 - 2 b r + c is below 0 inside the interval (Fieller, 1954).
    critical = Estimate(0, 1, on_outcome.df).margin ** 2
    a = on_cause.value**2 - critical * on_cause.variance
    b = on_cause.value * on_outcome.value - critical * covariance
    c = on_outcome.value**2 - critical * on_outcome.variance
    root = np.sqrt(max(b**2 - a * c, 0))
    lower, upper = sorted([unit * (b - root) / a, unit * (b + root) / a]) if a > 0 else (-np.inf, np.inf)
    return Instrumented(
        Estimate(unit * ratio, unit**2 * max(variance, 0) / on_cause.value**2, on_outcome.df),
        (float(lower), float(upper)),
        on_outcome.p_value if a > 0 else max(on_outcome.p_value, on_cause.p_value),  # as the bounds have it
        on_cause.value**2 / (on_cause.variance + TINY) / count,
    )


def _reduced_forms(
    sample: Sample, question: Question, covariates: Sequence[Key]
) -> tuple[list[Estimate], int, float]:
    """The slopes of the outcome, the cause and their sum on the first stage's prediction, all standardised.

    Then the number of instruments, and what a ratio of 1 is in the units of the question.
    """
    ends = np.c_[sample.values[OUTCOME], sample.values[question.cause]]
    instruments = lines_of(sample, question.instruments)
    count = instruments.shape[1]
    columns = np.hstack([ends, instruments, lines_of(sample, covariates)])
    centred = sample.within(columns) if sample.times is None else TwoWayEffects(sample).residuals(columns)
    centred *= abs(centred).max(axis=0) > 1e-9 * abs(columns).max(axis=0)
    centred *= np.sqrt(sample.weights)[:, None]
    scales = centred[:, :2].std(axis=0)
    if not scales.all():
        raise UndeterminedError("the cause or the outcome is constant in them")
    (outcome, cause), given = (centred[:, :2] / scales).T, centred[:, 2:]
    prediction = given[:, :count] @ np.linalg.lstsq(given, cause, rcond=None)[0][:count]
    design = np.c_[prediction, given[:, count:]]
    # Each group's mean has used up a row, unless the clusters allow for that.
    inflation = len(sample) / max(len(sample) - sample.groups.max() - 1, 1) if sample.clusters is None else 1
    forms = []
    for response in outcome, cause, outcome + cause:
        [slope] = two_stage_least_squares(response, design, design)
        value, variance, df = slope.estimate(sample.clusters)
        forms.append(Estimate(value, variance * inflation, df))
    step = question.values[1] - question.values[0] if question.values else 1.0
    return forms, count, float(step * scales[0] / scales[1])
