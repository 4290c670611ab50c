"""Effects in a panel, beside an effect of each unit and of each time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .design import Design, lines_of
from .inference import Contrast, Statistic, UndeterminedError, two_stage_least_squares
from .regression import Regression
from .sample import Key, Question, Sample
from .standardisation import OUTCOME, step_of

ABSORBED = (
    "the effects of the unit and of the time absorb the cause. It moves alike in all units, so no unit "
    "shows what would have happened without it"
)
#: The p-value below which the cause's last or next value is taken to bear on the outcome.
DYNAMICS_CHANCE = 0.05


class TwoWayEffects:
    """Least squares on indicators of the units and the times, fitted on the `used` rows or on all."""

    def __init__(self, sample: Sample, used: np.ndarray | None = None) -> None:
        assert sample.times is not None
        places = np.c_[sample.groups, sample.groups.max() + 1 + sample.times].ravel()
        self._design = sparse.csr_array((np.ones(len(places)), places, np.arange(0, len(places) + 1, 2)))
        self._used = self._design if used is None else sparse.csr_array(self._design.multiply(used[:, None]))
        gram = self._used.T @ self._used + 1e-9 * sparse.identity(self._design.shape[1])
        self._solve = splu(sparse.csc_matrix(gram), permc_spec="MMD_AT_PLUS_A").solve

    def residuals(self, columns: np.ndarray) -> np.ndarray:
        """Of (rows, ...), in all rows."""
        for _ in range(2):  # the second pass removes what the ridge left
            columns = columns - self._design @ self._solve(self._used.T @ columns)
        return columns

    def loadings(self, weights: np.ndarray) -> np.ndarray:
        """How far a unit of each row moves ``weights @ fitted values``."""
        return self._used @ self._solve(self._design.T @ weights)


def require_unabsorbed(sample: Sample, cause: Key) -> None:
    values = sample.values[cause]
    if TwoWayEffects(sample).residuals(values - values.mean()).std() <= 1e-6 * values.std():
        raise UndeterminedError(ABSORBED)


def two_way_effect(sample: Sample, question: Question, covariates: Sequence[Key]) -> Contrast:
    """The two-way fixed-effects regression, with penalised curves."""
    effects = TwoWayEffects(sample)
    design, outcome = Design(sample, question.cause, covariates, products=False), sample.values[OUTCOME]
    pooled = replace(sample, groups=np.zeros(len(sample), int))
    centred = effects.residuals(outcome - outcome.mean())
    fit = Regression(effects.residuals(design.matrix), design.blocks, centred, pooled, "identity")
    step, means = step_of(question, sample), []
    for end in step[:2]:
        moved = (design({**sample.values, question.cause: end}, sample.groups) - design.matrix).mean(axis=0)
        value = outcome.mean() + moved @ fit.coefficients
        means.append(fit.statistic(value, moved, np.ones(1), np.zeros(len(sample))))
    found = Contrast.of_means(means[0], means[1], step.distance)
    fit.require_determined(found.effect)
    return found


def has_dynamics(sample: Sample, question: Question, covariates: Sequence[Key]) -> bool:
    """Wooldridge's test of strict exogeneity: whether the cause's last or next value predicts the outcome."""
    for shift in 1, -1:
        keys = [(question.cause, shift), question.cause, *covariates]
        part = sample.take(sample.complete(keys))
        if len(part) < 10:
            continue
        columns = TwoWayEffects(part).residuals(np.c_[part.values[OUTCOME], lines_of(part, keys)])
        try:
            [slope] = two_stage_least_squares(columns[:, 0], columns[:, 1:], columns[:, 1:])
        except UndeterminedError:
            continue
        if slope.estimate(part.clusters).p_value < DYNAMICS_CHANCE / 2:
            return True
    return False


def short_panel_effect(sample: Sample, question: Question, covariates: Sequence[str]) -> Contrast:
    """From ``y(t) = rho y(t - 1) + sum_k beta_k x(t - k) + unit + time``, as ``h(k) = rho h(k - 1) +
    beta_k``.

    With few times, taking off a unit's mean biases rho (Nickell, 1981). So the equation is differenced, and
    earlier levels are the instruments (Anderson and Hsiao, JASA 76, 1981).
    """
    cause, outcome, depth = question.cause, question.outcome, max(question.lag, 1)

    def earlier(name: str, lag: int) -> Key:
        return (name, lag) if lag else name

    wanted = [(outcome, 1), *((cause, lag) for lag in range(depth + 1)), *((name, 0) for name in covariates)]
    pairs = [(earlier(name, lag), (name, lag + 1)) for name, lag in [(outcome, 0), *wanted]]
    rows = np.flatnonzero(sample.complete([key for pair in pairs for key in pair]))
    if not len(rows):
        raise UndeterminedError(f"no unit has {depth + 2} times in a row")
    part = sample.take(rows)
    differences = [_indicators(part, now) - _indicators(part, before) for now, before in pairs]
    assert part.times is not None
    within_times = replace(part, groups=part.times).within
    change, *regressors = map(within_times, differences)
    levels = within_times(np.c_[part.values[outcome, 2], part.values[cause, 1]])
    rho, *betas = two_stage_least_squares(
        change[:, 0], np.hstack(regressors), np.hstack([levels, *regressors[1:]]), wanted=depth + 2
    )
    response: Statistic = betas[0]
    for beta in betas[1 : question.lag + 1]:
        response = rho * response + beta
    step = question.values[1] - question.values[0] if question.values else 1.0
    note = (
        "The panel is short, so it is differenced, with earlier levels as instruments. That takes the effect "
        "as linear, and the cause as no reaction to earlier outcomes."
    )
    return Contrast(response.scaled(step).on_rows(rows, len(sample)), notes=(note,))


def _indicators(sample: Sample, key: Key) -> np.ndarray:
    """(rows, k): a number as it is, or an indicator of each level but the first."""
    column, values = sample.columns[key], sample.values[key][:, None]
    return (values == np.arange(1, len(column.levels))) * 1.0 if column.kind == "nominal" else values
