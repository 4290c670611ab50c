"""Rows in time: the past to adjust for, and effects some steps later (Jordà's local projections, 2005)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from ...time.cycles import waves
from ...time.structure import Series
from ...time.timeline import Timeline
from .design import lines_of
from .inference import Contrast, Statistic, two_stage_least_squares
from .panel import TwoWayEffects
from .sample import Key, Question, Sample


def shifted(values: np.ndarray, timeline: Timeline, lag: int) -> np.ndarray:
    """Each row's value `lag` steps earlier, or later for a negative one. NaN where there is no such row."""
    later = timeline.has_past(abs(lag))
    earlier = later - abs(lag)
    moved = np.full(len(values), np.nan)
    moved[later if lag > 0 else earlier] = values[earlier if lag > 0 else later]
    return moved


def with_lags(sample: Sample, timeline: Timeline, keys: Sequence[tuple[str, int]]) -> Sample:
    columns = {(name, lag): sample.columns[name] for name, lag in keys}
    values = {(name, lag): shifted(sample.values[name], timeline, lag) for name, lag in keys}
    return replace(sample, columns={**sample.columns, **columns}, values={**sample.values, **values})


def clock_columns(sample: Sample, timeline: Timeline, names: Sequence[str]) -> dict[Key, np.ndarray]:
    """The time itself, and a sine and a cosine for each cycle in these columns."""
    values = np.array([sample.values[name] for name in names])
    cycles = Series.of(values, [sample.columns[name] for name in names], timeline).with_cycles().cycles
    return {
        ("clock", place, None): row
        for place, row in enumerate([timeline.steps, *waves(list(cycles), timeline)])
    }


def time_blocks(timeline: Timeline, lag: int) -> np.ndarray:
    """(rows,): stretches of time that count as independent. Their length is the usual cube root."""
    return timeline.stamps // int(len(timeline.times) ** (1 / 3) + lag)


def for_one_step(
    sample: Sample, question: Question, covariates: Sequence[Key], effect_on: Callable[[Sample], Contrast]
) -> Contrast:
    """The effect `question.lag` steps later, if the cause's later values stay as they would have been.

    A local projection P(k) lets the cause carry its own change on, by A(j) after j steps. That is taken off:
    ``h(k) = P(k) - sum_j A(j) h(k - j)``, for j from 1 to k, with straight lines for the earlier h.
    """
    cause, lag = question.cause, question.lag
    names = [cause, question.outcome]
    responses = np.column_stack(
        [sample.values[(name, -step) if step else name] for name in names for step in range(lag + 1)]
    )
    columns = np.hstack([responses, sample.values[cause][:, None], lines_of(sample, covariates)])
    centred = sample.within(columns) if sample.times is None else TwoWayEffects(sample).residuals(columns)
    responses, design = np.split(centred, [responses.shape[1]], axis=1)
    [first] = two_stage_least_squares(responses[:, 0], design, design)
    residuals = responses - design @ np.linalg.lstsq(design, responses, rcond=None)[0]
    carried, projections = np.split(first.loadings @ responses, 2)
    # As power series, h = P / A, so dh = dP / A - h dA / A. The gradient is that of P(k) - h(k).
    effects, impulse = lfilter([1], carried, projections), np.arange(lag + 1) == 0
    gradient = np.append(
        lfilter([1], carried, effects)[::-1], (impulse - lfilter([1], carried, impulse))[::-1]
    )
    step = question.values[1] - question.values[0] if question.values else 1.0
    echo = Statistic(
        projections[-1] - effects[-1], first.loadings * (residuals @ gradient), 0 * first.loadings
    )

    found, echo = effect_on(sample), echo.scaled(step)
    note = "The cause is changed for one step. After it, it has the values that it would have had."
    log_ratio = found.log_ratio and found.log_ratio - echo.scaled(found.log_ratio.value / found.effect.value)
    return replace(found, effect=found.effect - echo, log_ratio=log_ratio, notes=(*found.notes, note))
