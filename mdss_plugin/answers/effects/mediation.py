"""The direct effect, where a common cause of a mediator and the outcome is itself an effect of the cause."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .inference import Contrast
from .sample import OUTCOME, Key, Question, Sample
from .standardisation import OutcomeModel, standardised


def demediated(
    sample: Sample,
    question: Question,
    mediators: Sequence[Key],
    intermediate: Sequence[Key],
    covariates: Sequence[Key],
) -> Contrast:
    """The effect with `mediators` held, by sequential g-estimation (Vansteelandt, Epidemiology 20, 2009).

    Stage 1 regresses the outcome on the cause, the mediators, their confounders `intermediate` and
    `covariates`, and takes the mediators' terms off the outcome. Stage 2 is the effect of the cause on what
    remains, given `covariates` alone. Its influence includes the error of stage 1. For log odds, what remains
    is the logit's linear predictor without the mediators' terms and the intercepts, so that total and direct
    effects share one scale (Karlson, Holm and Breen, Sociological Methodology 42, 2012).

    `model.sources` (fitted rows,) are the positions in `sample` of the rows of stage 1, and must cover them
    all. A statistic's `loadings` (rows,) are its derivatives in each row's outcome. Stage 1 is a logit for
    log odds, and otherwise linear. Stage 2 is never in log odds. No ratio is returned.
    """
    link = "logit" if question.log_odds else "identity"
    model = OutcomeModel(sample, question, [*mediators, *intermediate, *covariates], link=link)
    fit = model.fit
    # A mask (p,) of the columns of `fit.design` (fitted rows, p).
    of_mediators = model.design.involving(mediators)
    # `derivative` (fitted rows, p) is that of what remains, in the coefficients of stage 1.
    if question.log_odds:
        derivative = np.where(of_mediators, 0, fit.design)
        remains = derivative @ fit.coefficients
    else:
        derivative = np.where(of_mediators, -fit.design, 0)
        remains = fit.outcome + derivative @ fit.coefficients
    # A row of an ordinal outcome is fitted up to twice, and gets the mean of its copies.
    shares = 1 / np.bincount(model.sources)[model.sources]
    remaining = sample.with_column(OUTCOME, np.bincount(model.sources, shares * remains))
    second_stage = standardised(remaining, replace(question, log_odds=False), covariates)  # by the g-formula

    # The effect's derivative (p,) in the coefficients of stage 1.
    gradient = (second_stage.effect.loadings[model.sources] * shares) @ derivative
    # Only the error is wanted: the value is 0, as are its derivatives in the group intercepts and its
    # weights on the residuals.
    first_stage_error = fit.statistic(0.0, gradient, np.zeros(sample.groups.max() + 1), np.zeros(len(shares)))
    effect = second_stage.effect + first_stage_error.on_rows(model.sources, len(sample))
    return replace(second_stage, effect=effect, log_ratio=None)
