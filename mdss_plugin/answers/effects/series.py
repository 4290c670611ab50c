"""Rows in time: columns of the past and of the clock, and effects some steps later."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ...data.rows import Rows
from ...regression import ols_residuals
from ...time.cycles import waves
from ...time.structure import Series
from ...time.timeline import Timeline
from . import notes
from .design import MOST_COLUMNS, lines_of
from .inference import Contrast, Statistic, first_slope
from .panel import without_fixed_effects
from .sample import OUTCOME, ROWS_PER_COVARIATE, Key, Question, Sample

#: A longer lag that the search found is adjusted for alone, since all the steps up to it would be too many.
MOST_FULL_LAGS = 3
#: A lag that fewer of the rows have is not adjusted for, since the other rows would be lost.
LEAST_SHARE_WITH_LAG = 0.5

#: A column's name and a number of steps: earlier if positive, later if negative.
Lag = tuple[str, int]


def shifted(values: np.ndarray, timeline: Timeline, lag: int) -> np.ndarray:
    """`values` (rows,) from `lag` steps earlier, or later if it is negative. NaN without such a row.

    The rows are sorted by unit and time. ``timeline.has_past(k)`` gives the positions r whose row r - k is
    the same unit's, k steps earlier with no gap between.
    """
    later = timeline.has_past(abs(lag))
    earlier = later - abs(lag)
    moved = np.full(len(values), np.nan)
    if lag > 0:
        moved[later] = values[earlier]
    else:
        moved[earlier] = values[later]
    return moved


def with_lags(sample: Sample, timeline: Timeline, lags: Sequence[Lag]) -> Sample:
    """The sample with a `shifted` column for each of these, under that key."""
    columns = {(name, lag): sample.columns[name] for name, lag in lags}
    values = {(name, lag): shifted(sample.values[name], timeline, lag) for name, lag in lags}
    return replace(sample, columns={**sample.columns, **columns}, values={**sample.values, **values})


def later_steps(question: Question) -> list[Lag]:
    """The cause at each of the next `question.lag` steps, and the outcome at all but the last: `OUTCOME`."""
    causes = [(question.cause, -step) for step in range(1, question.lag + 1)]
    outcomes = [(question.outcome, -step) for step in range(1, question.lag)]
    return [*causes, *outcomes]


def with_later_steps(sample: Sample, timeline: Timeline, question: Question) -> Sample:
    """Add the columns of `later_steps`, for a sample that is not imputed.

    They only enter a correction, so a missing value is filled from its unit's last observed one. Failing that
    it is the unit's next, or else the table's first.
    """
    for name, lag in later_steps(question):
        values = pd.Series(sample.values[name])
        by_unit = values.groupby(timeline.units)
        whole = by_unit.ffill().fillna(by_unit.bfill()).fillna(values.dropna().iloc[0]).to_numpy()
        sample = sample.with_column((name, lag), shifted(whole, timeline, lag), sample.columns[name])
    return sample


def lags_to_adjust_for(rows: Rows, names: Sequence[str], found: Sequence[Lag]) -> list[Lag]:
    """The (column, lag) pairs to adjust for: those `found` by the search, and each column's latest.

    `names` are the cause, the outcome and then the covariates. The latest lags go back to the longest found
    for the first two, among those up to `MOST_FULL_LAGS`, or to 1. If all columns would need more terms than
    the rows or `MOST_COLUMNS` allow, only the leading `names` get them, two at least. A lag that under
    `LEAST_SHARE_WITH_LAG` of the rows have is dropped.
    """
    depth = max((lag for name, lag in found if name in names[:2] and lag <= MOST_FULL_LAGS), default=1)
    room = min(len(rows) // ROWS_PER_COVARIATE, MOST_COLUMNS)
    if len(rows.columns) * depth <= room:
        sources = [name for name in rows.columns if rows.varies(name)]
    else:
        sources = list(names[: max(room // depth, 2)])
    recent = [(name, lag) for lag in range(1, depth + 1) for name in sources]
    lags = dict.fromkeys([*recent, *found])
    return [
        (name, lag) for name, lag in lags if (rows.timeline.history >= lag).mean() >= LEAST_SHARE_WITH_LAG
    ]


def clock_columns(sample: Sample, timeline: Timeline, names: Sequence[str]) -> dict[Key, np.ndarray]:
    """Columns (rows,) by key: the time itself, and a sine and a cosine for each cycle in these variables.

    They are covariates that remove a linear trend and seasonality. The cycles are those detected in the
    columns `names`. `timeline.steps` (rows,) is the time since the first row, in steps. The keys are
    ``("clock", j, None)``, which no column or lag has, and j = 0 is the time.
    """
    values = np.array([sample.values[name] for name in names])  # (names, rows)
    series = Series.of(values, [sample.columns[name] for name in names], timeline).with_cycles()
    columns = [timeline.steps, *waves(list(series.cycles), series.timeline)]
    return {("clock", place, None): column for place, column in enumerate(columns)}


def time_blocks(timeline: Timeline, lag: int) -> np.ndarray:
    """Codes (rows,) of stretches of time that serve as clusters.

    Their length is the cube root of the number of times, the usual rate for blocks, plus `lag`: the errors of
    an effect so many steps later overlap by as much.
    """
    return timeline.stamps // int(len(timeline.times) ** (1 / 3) + lag)


def without_carry_over(
    projection: Contrast, sample: Sample, question: Question, covariates: Sequence[Key]
) -> Contrast:
    """Turn a local projection into the effect of changing the cause for one step only.

    A local projection (Jordà, American Economic Review 95, 2005) includes what the cause's later values add
    by following the change. That part is subtracted. The log ratio loses the same share as the effect.
    """
    carried = _carry_over(sample, question, covariates).scaled(question.change)
    log_ratio = projection.log_ratio
    if log_ratio is not None:
        log_ratio = log_ratio - carried.scaled(log_ratio.value / (projection.effect.value or 1))
    remarks = (*projection.notes, notes.CHANGED_FOR_ONE_STEP)
    return replace(projection, effect=projection.effect - carried, log_ratio=log_ratio, notes=remarks)


def _carry_over(sample: Sample, question: Question, covariates: Sequence[Key]) -> Statistic:
    """The part of a lagged slope that is due to the cause's own persistence: ``P(k) - h(k)``.

    k is `question.lag`, and the result is per unit of the cause. P(j) and A(j) are the slopes of the outcome
    and of the cause, j steps later, on the cause now, given `covariates` and the fixed effects. The effects h
    of a change for one step solve ``P(k) = sum_j A(j) h(k - j)``. So as power series ``h = P / A``, and
    ``dh = dP / A - h dA / A`` gives the influence (rows,), each row's term of the error.

    The regressions are linear and unweighted. The result's derivatives in the outcomes, which only set
    degrees of freedom, are returned as 0. The sample must have the columns of `later_steps`, and `OUTCOME`
    k steps later. No value may be missing, and the cause must not be nominal.
    """
    steps = range(question.lag + 1)
    names = question.cause, question.outcome
    keys: list[Key] = [(name, -step) if step else name for name in names for step in steps]
    keys[-1] = OUTCOME
    responses = [sample.values[key] for key in keys]
    columns = np.column_stack([*responses, sample.values[question.cause], lines_of(sample, covariates)])
    # `centred` (rows, 2 (k + 1)) is the cause at steps 0 to k, then the outcome. `design`
    # starts with the cause now.
    centred, design = np.split(without_fixed_effects(sample, columns), [len(keys)], axis=1)
    loadings = first_slope(centred[:, 0], design).loadings  # the same for every response
    persistence, projections = np.split(loadings @ centred, 2)  # A and P, each (k + 1,)

    def over_persistence(series: np.ndarray) -> np.ndarray:
        return lfilter([1], persistence, series)  # the power series, divided by A

    effects = over_persistence(projections)
    one = np.eye(len(steps))[0]  # the power series 1
    # The result's derivatives in A(j) and in P(j) are coefficient k - j of h / A and of 1 -
    # 1 / A: hence the reversal.
    by_persistence = over_persistence(effects)[::-1]
    by_projections = (one - over_persistence(one))[::-1]
    gradient = np.concatenate([by_persistence, by_projections])
    influence = loadings * (ols_residuals(design, centred) @ gradient)
    return Statistic(projections[-1] - effects[-1], influence, np.zeros(len(sample)))
