"""Effects in a panel, beside a fixed effect of each unit and of each time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...groups import TwoWayEffects
from . import notes
from .basis import indicators
from .design import Design, lines_of
from .inference import Contrast, Statistic, UndeterminedError, first_slope, two_stage_least_squares
from .regression import Regression
from .sample import OUTCOME, Key, Question, Sample
from .standardisation import step_of

#: A column is absorbed if the fixed effects leave less than this share of its standard deviation: rounding.
ABSORBED_SHARE = 1e-6
#: The level of the test that the cause's last or next value bears on the outcome. It is the usual one.
DYNAMICS_CHANCE = 0.05
#: That test is skipped on fewer rows, where the fixed effects leave it nothing to go on.
LEAST_TEST_ROWS = 10


def two_way_effects(sample: Sample, used: np.ndarray | None = None) -> TwoWayEffects:
    """The fixed effects of a panel's units and times, fitted on the mask `used` (rows,) or on all rows."""
    assert sample.times is not None
    return TwoWayEffects(sample.groups, sample.times, used)


def without_fixed_effects(sample: Sample, columns: np.ndarray) -> np.ndarray:
    """`columns` (rows, k) less the effects of the groups and, in a panel, of the times."""
    return sample.within(columns) if sample.times is None else two_way_effects(sample).residuals(columns)


def require_unabsorbed(sample: Sample, cause: Key) -> None:
    """Refuse a cause that is the sum of an effect of the unit and an effect of the time."""
    values = sample.values[cause]
    if two_way_effects(sample).residuals(values - values.mean()).std() <= ABSORBED_SHARE * values.std():
        raise UndeterminedError(notes.ABSORBED)


def two_way_effect(sample: Sample, question: Question, covariates: Sequence[Key]) -> Contrast:
    """The effect by two-way fixed-effects regression, with penalised splines and no interactions.

    Unit and time effects are first taken off the outcome and the design (Frisch, Waugh and Lovell); their
    degrees of freedom are ignored. The effect is the difference of the mean predictions at a low and a high
    value of the cause in each row, over a `distance` that is 1 unless the effect is per unit.

    `sample.weights` must be equal, since the fixed effects and the means ignore them. `design.matrix` is
    (rows, p), and `design.blocks` (p,) says which columns share a ridge penalty. It raises if the rows do not
    determine the effect.
    """
    effects = two_way_effects(sample)
    design = Design(sample, question.cause, covariates, products=False)
    outcome = sample.values[OUTCOME]
    response = effects.residuals(outcome - outcome.mean())
    one_group = replace(sample, groups=np.zeros(len(sample), int))  # so the fit has a single intercept
    fit = Regression(effects.residuals(design.matrix), design.blocks, response, one_group, "identity")

    def mean_at(cause: np.ndarray) -> Statistic:
        """The observed mean, plus the fitted change from setting the cause to these values (rows,)."""
        changed = design({**sample.values, question.cause: cause}, sample.groups)
        gradient = (changed - design.matrix).mean(axis=0)
        value = outcome.mean() + gradient @ fit.coefficients
        # Its derivative in the one intercept is 1, and it puts no weight on the residuals.
        return fit.statistic(value, gradient, np.ones(1), np.zeros(len(sample)))

    low_cause, high_cause, distance = step_of(question, sample)
    contrast = Contrast.of_means(mean_at(low_cause), mean_at(high_cause), distance)
    fit.require_determined(contrast.effect)
    return contrast


def has_dynamics(sample: Sample, question: Question, covariates: Sequence[Key]) -> bool:
    """Whether the cause's lag or lead predicts the outcome, given its present value and `covariates`.

    That is Wooldridge's test of strict exogeneity, with two-way fixed effects and clustered errors. The
    sample must have the columns ``(cause, 1)``, the cause one step earlier, and ``(cause, -1)``, one step
    later. Each is tested in an unweighted regression of its own, at the level ``DYNAMICS_CHANCE / 2``; for
    a nominal cause only its first dummy is. A test is skipped with under `LEAST_TEST_ROWS` complete rows,
    or if the slope is aliased. `OUTCOME` must be the present outcome, with no missing value.
    """
    for shift in 1, -1:
        keys = [(question.cause, shift), question.cause, *covariates]
        part = sample.take(sample.complete(keys))
        if len(part) < LEAST_TEST_ROWS:
            continue
        columns = two_way_effects(part).residuals(
            np.column_stack([part.values[OUTCOME], lines_of(part, keys)])
        )
        try:
            # Column 0 is the outcome, and column 1 the shifted cause, whose slope is tested.
            slope = first_slope(columns[:, 0], columns[:, 1:])
        except UndeterminedError:
            continue
        if slope.estimate(part.clusters).p_value < DYNAMICS_CHANCE / 2:
            return True
    return False


def short_panel_effect(sample: Sample, question: Question, covariates: Sequence[str]) -> Contrast:
    """The effect h after `question.lag` steps, by the estimator of Anderson and Hsiao (JASA 76, 1981).

    The model is ``y(t) = rho y(t - 1) + sum_k beta_k x(t - k) + covariates + unit + time``, for k from
    0 to ``max(lag, 1)``. So ``h(0) = beta_0`` and ``h(k) = rho h(k - 1) + beta_k``, per unit of the
    cause x; the result is for the change asked about. With few times, taking off a unit's mean would
    bias rho (Nickell, 1981). So the equation is differenced, and ``y(t - 2)`` and ``x(t - 1)``
    instrument the change in ``y(t - 1)``. A cause that reacts to the last outcome makes its own change
    endogenous too. The fit that allows for that is less precise, so it is used only if its beta_0 differs
    by Hausman's test at the level `DYNAMICS_CHANCE`.

    The key ``(name, k)`` is a column k steps earlier, and the bare name its present value. Only rows that
    have all the terms are used, without weights. Centring at each time removes the time effects. The cause
    and the outcome must not be nominal, so that each term of theirs is one column.
    """
    cause, outcome = question.cause, question.outcome
    depth = max(question.lag, 1)
    terms = [(outcome, 0), (outcome, 1)]
    terms += [(cause, lag) for lag in range(depth + 1)]
    terms += [(name, 0) for name in covariates]
    # The keys of each term, and of its value one step earlier.
    pairs = [((name, lag) if lag else name, (name, lag + 1)) for name, lag in terms]
    rows = np.flatnonzero(sample.complete([key for pair in pairs for key in pair]))
    if not len(rows):
        raise UndeterminedError(notes.too_few_times(depth + 2))
    part = sample.take(rows)
    assert part.times is not None
    within_times = replace(part, groups=part.times).within

    # First differences, each (rows, k), in the order of `terms`: y(t), y(t - 1), the
    # cause's lags, the covariates.
    changes = [within_times(_coded(part, now) - _coded(part, before)) for now, before in pairs]
    response, endogenous, *exogenous = changes
    levels = within_times(np.column_stack([part.values[outcome, 2], part.values[cause, 1]]))
    regressors = np.hstack([endogenous, *exogenous])

    def fitted(*own_instruments: np.ndarray) -> list[Statistic]:
        # The first depth + 2 coefficients, with their influence functions: rho and beta_0 to beta_depth.
        instruments = np.hstack([levels, *own_instruments])
        return two_stage_least_squares(response[:, 0], regressors, instruments, wanted=depth + 2)

    rho, *betas = fitted(*exogenous)
    with suppress(UndeterminedError):  # too few rows for the second fit
        with_feedback = fitted(*exogenous[1:])  # item 0 is the cause's present change
        if (with_feedback[1] - betas[0]).estimate(part.clusters).p_value < DYNAMICS_CHANCE:
            rho, *betas = with_feedback

    effect = betas[0]
    for beta in betas[1 : question.lag + 1]:
        effect = rho * effect + beta
    return Contrast(effect.scaled(question.change).on_rows(rows, len(sample)), notes=(notes.SHORT_PANEL,))


def _coded(sample: Sample, key: Key) -> np.ndarray:
    """The column `key` as regressors (rows, k): a number as it is, or 0/1 dummies if it is nominal.

    ``sample.values[key]`` is (rows,), with codes from 0 for levels. Every level but the first gets a
    dummy, whether or not it occurs, and nothing is standardised. So a column and its lags are coded
    alike, and can be subtracted.
    """
    column = sample.columns[key]
    if column.kind == "nominal":
        return indicators(sample.values[key], np.arange(1, len(column.levels)))
    return sample.values[key][:, None]
