"""Lay out the rows for one question, and pick its estimator: for independent rows, a series or a panel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...data.columns import Column
from ...data.rows import Rows
from .design import MOST_COLUMNS
from .imputation import completed_samples
from .inference import Contrast, UndeterminedError
from .panel import has_dynamics, require_unabsorbed, short_panel_effect, two_way_effect
from .policy import policy_effect, steps_since_start
from .sample import Key, Question, Sample, codes_of
from .series import clock_columns, for_one_step, shifted, time_blocks, with_lags
from .standardisation import OUTCOME, OutcomeModel, step_of

#: With fewer times, taking off a unit's mean biases the weight of its past by over a twentieth.
LONG_PANEL = 30
#: Errors clustered by fewer units say little, so stretches of time take their place.
FEW_UNITS = 10
#: Rows for each column of the past that is adjusted for only because it comes first.
ROWS_PER_LAG = 20
TIME = ("time",)

#: Of a sample, the question, the covariates and any inverse propensities.
Estimator = Callable[[Sample, Question, Sequence[Key], Sequence[np.ndarray]], Contrast]


@dataclass(frozen=True)
class Setting:
    samples: list[Sample]  # one for each imputation
    context: list[Key]  # always adjusted for: the past, and the time
    estimator: Estimator
    allowed_for: str  # in words, beside the covariates
    panel: bool = False


def standardised(
    sample: Sample, question: Question, covariates: Sequence[Key], weightings: Sequence[np.ndarray]
) -> Contrast:
    return OutcomeModel(sample, question, covariates).contrast(
        question, step_of(question, sample), weightings
    )


def setting_of(
    rows: Rows, question: Question, needed: Sequence[str], past: Sequence[tuple[str, int]], target: np.ndarray
) -> Setting:
    """`past` has the lagged causes that the search found. `target` marks the rows that are asked about."""
    names = list(dict.fromkeys([question.cause, question.outcome, *needed]))
    has_gaps = any(np.isnan(rows.values(name)).any() for name in names)
    loaded = list(rows.columns) if has_gaps or rows.in_time else names
    values = {name: rows.values(name) for name in loaded}
    sample = Sample(dict(rows.columns), dict(values), rows.domains + 1, rows.weights, rows.clusters)
    column, outcome = rows.columns[question.outcome], values[question.outcome]
    if question.level is not None:
        column, outcome = (
            Column(column.name, "binary"),
            np.where(np.isnan(outcome), np.nan, outcome == question.level),
        )
        sample = sample.with_column(question.outcome, outcome, column)
    if not target.any():
        raise UndeterminedError("there are none")
    if not rows.in_time:
        sample = _without(sample.with_column(OUTCOME, outcome, column), [question.outcome]).take(target)
        return Setting(completed_samples(sample, question.cause, needed), [], standardised, "the domain")

    sample = sample.with_column(OUTCOME, shifted(outcome, rows.timeline, -question.lag), column)
    lags = _past(rows, question, names, past)
    if is_panel(rows):
        return _panel(rows, sample, question, needed, lags, target)
    clock = clock_columns(sample, rows.timeline, [question.cause, question.outcome])
    return _series(rows, sample, question, needed, lags, clock, target)


def is_panel(rows: Rows) -> bool:
    """Whether most rows share their time with another unit."""
    if rows.table.times is None:
        return False
    stamps = rows.timeline.stamps
    first = np.append(True, (np.diff(stamps) != 0) | (np.diff(rows.units) != 0))
    return bool((np.bincount(stamps, first)[stamps] > 1).mean() > 0.5)


def _without(sample: Sample, keys: Sequence[Key]) -> Sample:
    return replace(sample, values={key: cells for key, cells in sample.values.items() if key not in keys})


def _past(
    rows: Rows, question: Question, names: list[str], found: Sequence[tuple[str, int]]
) -> list[tuple[str, int]]:
    """The last steps of these variables and, where there is room, of all.

    Lags that most rows lack are left.
    """
    depth = max((lag for name, lag in found if name in names[:2] and lag <= 3), default=1)
    room = min(len(rows) // ROWS_PER_LAG, MOST_COLUMNS)
    everything = len(rows.columns) * depth <= room
    sources = (
        [name for name in rows.columns if rows.varies(name)] if everything else names[: max(room // depth, 2)]
    )
    keys = dict.fromkeys([*((name, lag) for lag in range(1, depth + 1) for name in sources), *found])
    return [(name, lag) for name, lag in keys if (rows.timeline.history >= lag).mean() >= 0.5]


def _with_later_steps(rows: Rows, sample: Sample, question: Question) -> tuple[Sample, list[Key]]:
    """With the later values of both ends.

    Then those that are adjusted for, where `for_one_step` cannot serve.
    """
    later = [
        (name, -step) for name in (question.cause, question.outcome) for step in range(1, question.lag + 1)
    ]
    places = np.arange(len(sample))
    for name, lag in later:
        values = sample.values[name]
        seen = ~np.isnan(values)
        # They only enter a correction, so a gap may take the last value before it.
        filled = values[np.maximum(np.maximum.accumulate(places * seen), seen.argmax())]
        sample = sample.with_column((name, lag), shifted(filled, rows.timeline, lag), sample.columns[name])
    if question.log_odds or sample.columns[question.cause].kind == "nominal":  # these have no straight line
        return sample, list(later[: question.lag])
    return sample, []


def _for_one_step(estimator: Estimator) -> Estimator:
    def estimate(
        sample: Sample, question: Question, covariates: Sequence[Key], weightings: Sequence[np.ndarray]
    ) -> Contrast:
        def effect_on(rows: Sample) -> Contrast:
            return estimator(rows, question, covariates, weightings)

        corrects = question.lag and (question.cause, -1) not in covariates
        return for_one_step(sample, question, covariates, effect_on) if corrects else effect_on(sample)

    return estimate


def _series(
    rows: Rows,
    sample: Sample,
    question: Question,
    needed: Sequence[str],
    lags: list[tuple[str, int]],
    clock: dict[Key, np.ndarray],
    target: np.ndarray,
) -> Setting:
    timeline = rows.timeline
    sample, later = _with_later_steps(rows, with_lags(sample, timeline, lags), question)
    for key, values in clock.items():
        sample = sample.with_column(key, values)
    reaches = np.isfinite(shifted(timeline.steps, timeline, -question.lag))
    usable = target & reaches & (timeline.history >= max((lag for _, lag in lags), default=0))
    if not usable.any():
        raise UndeterminedError(f"no row has a past, and another row {question.lag} steps later")
    sample = replace(
        sample, clusters=codes_of(rows.units * len(timeline.times) + time_blocks(timeline, question.lag))
    )
    if not question.lag:
        sample = _without(sample, [question.outcome])
    context: list[Key] = [*lags, *later, *clock]
    wanted = [*needed, *context, *([question.outcome] if question.lag else [])]
    samples = completed_samples(sample.take(usable), question.cause, wanted)
    return Setting(samples, context, _for_one_step(standardised), "the domain, the past")


def _panel(
    rows: Rows,
    sample: Sample,
    question: Question,
    needed: Sequence[str],
    lags: list[tuple[str, int]],
    target: np.ndarray,
) -> Setting:
    """It takes the rows that are complete in what is needed."""
    timeline, cause, allowed_for = rows.timeline, question.cause, "the unit, the time"
    blocks, units = time_blocks(timeline, question.lag), codes_of(rows.units)
    few = units.max() + 1 < FEW_UNITS and blocks.max() > units.max()
    sample = replace(sample, groups=units, times=timeline.stamps, clusters=blocks if few else units)
    complete = sample.complete([cause, question.outcome, *needed])
    if not complete.any():
        raise UndeterminedError("none has all the columns that are needed")
    require_unabsorbed(sample.take(complete), cause)

    since = steps_since_start(sample.values[cause][complete], units[complete], timeline.stamps[complete])
    is_ordinal = question.log_odds and sample.columns[OUTCOME].kind == "ordinal"
    if since is not None and not (question.instruments or is_ordinal):
        sample = sample.with_column(OUTCOME, sample.values[question.outcome], sample.columns[OUTCOME])
        complete[complete] = ~np.isnan(since)
        since = since[~np.isnan(since)]
        counted = target[complete] & (since == question.lag if question.lag else True)
        policy = partial(policy_effect, treated=since >= 0, target=counted)
        return Setting(
            [sample.take(complete)], [], lambda *given: policy(*given[:3]), allowed_for, panel=True
        )

    if np.ptp(units[target]) == 0:  # one unit is a series, beside the others' means (Pesaran, 2006)
        others = complete & (units != units[target][0])
        counts = np.maximum(np.bincount(timeline.stamps, others), 1)
        means = {
            (name, "others", None): (
                np.bincount(timeline.stamps, np.where(others, sample.values[name], 0)) / counts
            )[timeline.stamps]
            for name in (cause, question.outcome)
        }
        alone = replace(sample, groups=rows.domains + 1, times=None)
        return _series(
            rows, alone, question, needed, lags if target.sum() >= LONG_PANEL else [], means, target
        )

    sample = with_lags(sample, timeline, [(cause, 1), (cause, -1)])
    dynamic = question.lag or few or has_dynamics(sample.take(complete), question, needed)
    if dynamic and np.median(np.bincount(units)) < LONG_PANEL:
        is_linear = not (question.log_odds or question.instruments or sample.columns[cause].kind == "nominal")
        if is_linear and not few and (question.lag or timeline.history.max() > 1):
            steps = [(cause, lag) for lag in range(1, max(question.lag, 1) + 2)]
            steps += [(question.outcome, 1), (question.outcome, 2), *((name, 1) for name in needed)]
            sample = with_lags(sample, timeline, steps).take(complete & target)
            sample = sample.with_column(OUTCOME, sample.values[question.outcome])
            return Setting(
                [sample], [], lambda *given: short_panel_effect(*given[:3]), f"{allowed_for}, the past", True
            )
        lags = [(cause, 1)] if question.lag else []  # the outcome's own past would bring Nickell's bias
    sample, later = _with_later_steps(rows, with_lags(sample, timeline, lags), question)
    context: list[Key] = [*(lags if dynamic else []), *later]
    usable = (
        target
        & complete
        & sample.complete([OUTCOME, *context, *([(cause, -question.lag)] if question.lag else [])])
    )
    if not usable.any():
        raise UndeterminedError(f"no row has a past, and another row {question.lag} steps later")
    sample = replace(sample, groups=rows.domains + 1).take(usable)
    allowed_for += ", the past" if dynamic and lags else ""
    if not question.log_odds:
        return Setting(
            [sample], context, _for_one_step(lambda *given: two_way_effect(*given[:3])), allowed_for, True
        )
    assert sample.times is not None
    stretches = sample.times * min(MOST_COLUMNS, sample.times.max() + 1) // (sample.times.max() + 1)
    sample = sample.with_column(TIME, stretches * 1.0, Column("time", "nominal"))
    return Setting([sample], [*context, TIME], standardised, allowed_for, panel=True)
