"""The direct effect, where what a mediator shares with the outcome is itself an effect of the cause."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .inference import Contrast
from .sample import Key, Question, Sample
from .standardisation import OUTCOME, OutcomeModel


def demediated(
    sample: Sample,
    question: Question,
    mediators: Sequence[Key],
    covariates: Sequence[Key],
    effect_on: Callable[[Sample], Contrast],
) -> Contrast:
    """The effect on the outcome less the mediators' part in it (Vansteelandt, Epidemiology 20, 2009).

    That part comes from a regression on the cause, the mediators and `covariates`. For log odds it is taken
    off the linear predictor, so that the parts share one scale (Karlson, Holm and Breen, 2012). `effect_on`
    estimates the total effect on a sample's `OUTCOME`, by a formula that is linear in it.
    """
    model = OutcomeModel(sample, question, [*mediators, *covariates], link="identity")
    fit, shares = model.fit, 1 / np.bincount(model.sources)[model.sources]
    taken_off = model.design.involving(mediators)
    # The outcome that is left is `rest + design @ coefficients`.
    design = fit.design * (~taken_off if question.log_odds else -1.0 * taken_off)
    rest = np.zeros(len(design)) if question.log_odds else fit.outcome
    left = np.bincount(model.sources, shares * (rest + design @ fit.coefficients))
    second = effect_on(sample.with_column(OUTCOME, left))
    gradient = (second.effect.loadings[model.sources] * shares) @ design
    first = fit.statistic(0.0, gradient, np.zeros(sample.groups.max() + 1), np.zeros(len(design)))
    return replace(second, effect=second.effect + first.on_rows(model.sources, len(sample)), log_ratio=None)
