"""Lay out a panel for one question, and choose among its estimators."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...constants import LONG_PANEL
from ...data.columns import Column
from ...data.rows import Rows
from ...groups import group_means
from . import notes
from .design import MOST_COLUMNS
from .inference import UndeterminedError
from .panel import has_dynamics, require_unabsorbed, short_panel_effect, two_way_effect
from .policy import has_dated_start, policy_effect, steps_since_start
from .sample import OUTCOME, Key, Question, Sample, codes_of
from .series import Lag, time_blocks, with_lags, with_later_steps
from .setting import Setting, for_one_step, series_setting
from .standardisation import standardised

#: Errors clustered by fewer units say little, so stretches of time take their place.
FEW_UNITS = 10
TIME = ("time",)  # the key of the time as a nominal covariate
FIXED_EFFECTS = "the unit, the time"


def is_panel(rows: Rows) -> bool:
    """Whether the data are a panel: over half the rows are at a time at which several units are observed.

    False if the rows have no times. `rows.units` and `rows.timeline.stamps` (rows,) are codes of units
    and of times. The rows are sorted by unit and then by time, so repeats of one unit and time are
    adjacent, and count once.
    """
    if rows.table.times is None:
        return False
    stamps = rows.timeline.stamps
    is_first_of_cell = np.append(True, (np.diff(stamps) != 0) | (np.diff(rows.units) != 0))
    units_at_time = np.bincount(stamps, is_first_of_cell)
    return bool((units_at_time[stamps] > 1).mean() > 0.5)


def panel_setting(
    rows: Rows,
    sample: Sample,
    question: Question,
    covariates: Sequence[str],
    target: np.ndarray,
    lags: Sequence[Lag],
) -> Setting:
    """Choose a panel's estimator, and its sample from the rows of the mask `target`.

    A difference in differences is taken if it applies. Otherwise a single unit in `target` is a time series,
    adjusted for the other units' mean cause and outcome, and for the `lags`, (column, steps earlier) pairs,
    if it has `LONG_PANEL` rows. Several units get fixed effects or first differences.

    The sample is clustered by unit, or by blocks of time if units are under `FEW_UNITS` and fewer than those
    blocks. `target`, which must have a row, `units` and `blocks` are (rows,). It raises if no row is
    complete, or if unit and time effects absorb the cause.
    """
    timeline, cause = rows.timeline, question.cause
    units = codes_of(rows.units)
    blocks = time_blocks(timeline, question.lag)
    few_units = units.max() + 1 < FEW_UNITS and blocks.max() > units.max()
    sample = replace(sample, groups=units, times=timeline.stamps, clusters=blocks if few_units else units)
    complete = sample.complete([cause, question.outcome, *covariates])
    if not complete.any():
        raise UndeterminedError(notes.NO_COMPLETE_ROW)
    require_unabsorbed(sample.take(complete), cause)

    # Uneven times have no common step, so each distinct one is a step.
    steps = timeline.stamps if timeline.step.uneven else timeline.steps
    policy = _difference_in_differences(sample, question, steps, complete, target)
    if policy is not None:
        return policy
    if np.ptp(units[target]) == 0:
        means = _means_of_other_units(sample, question, complete & (units != units[target][0]))
        series = replace(sample, groups=rows.groups, times=None)
        own_lags = lags if target.sum() >= LONG_PANEL else []
        return series_setting(rows, series, question, covariates, target, own_lags, means)
    return _fixed_effects_or_differences(rows, sample, question, covariates, target, lags, few_units)


def _fixed_effects_or_differences(
    rows: Rows,
    sample: Sample,
    question: Question,
    covariates: Sequence[str],
    target: np.ndarray,
    lags: Sequence[Lag],
    few_units: bool,
) -> Setting:
    """Two-way fixed effects or first differences, on the complete rows of the mask `target` (rows,).

    The past is ignored if no lag is asked for, the units (`sample.groups`) are not few, and a test finds no
    dynamics. Otherwise a panel with a median of `LONG_PANEL` rows per unit or more adjusts for the `lags`. A
    shorter one is differenced if the effect is linear, the units are not few, and a lag is asked for or some
    row has two consecutive ones before it (`history`). If not, it adjusts for the last cause, given a lag.
    """
    timeline, cause = rows.timeline, question.cause
    complete = sample.complete([cause, question.outcome, *covariates])
    usable = complete & target
    sample = with_lags(sample, timeline, [(cause, 1), (cause, -1)])
    past_matters = question.lag or few_units or has_dynamics(sample.take(complete), question, covariates)
    if not past_matters:
        return _two_way_setting(rows, sample, question, usable, [])  # adjusting for no lags
    if np.median(np.bincount(sample.groups)) >= LONG_PANEL:
        return _two_way_setting(rows, sample, question, usable, lags)
    is_linear = not (question.log_odds or question.instruments or sample.columns[cause].kind == "nominal")
    if is_linear and not few_units and (question.lag or timeline.history.max() > 1):
        return _differenced_setting(rows, sample, question, covariates, usable)
    # In a short panel, adjusting for the outcome's own past would bring Nickell's bias.
    return _two_way_setting(rows, sample, question, usable, [(cause, 1)] if question.lag else [])


def _difference_in_differences(
    sample: Sample, question: Question, steps: np.ndarray, complete: np.ndarray, target: np.ndarray
) -> Setting | None:
    """A difference in differences on the `complete` rows, for a cause that switches on and stays on.

    None for any other cause, with instruments, or for an ordinal outcome in log odds. A unit's rows are
    dropped once its treatment ends. The effect is that in the treated `target` rows: all of them if
    `question.lag` is 0, and otherwise those at which `since` rounds to the lag. Both masks are (rows,).

    `sample.groups` are the units, and `steps` (rows,) the times in steps. `since` (rows,) is the time since
    the unit's treatment began: negative before it, and NaN once it has ended or where the cause is missing.
    It is read from all rows that have the cause, and a lag counts only in units whose start is dated. Returns
    the kept rows as the only sample, with no imputation, and the estimator to apply to them.
    """
    if question.instruments or (question.log_odds and sample.columns[OUTCOME].kind == "ordinal"):
        return None
    cause = sample.values[question.cause]
    observed = ~np.isnan(cause)
    where_observed = steps_since_start(cause[observed], sample.groups[observed], steps[observed])
    if where_observed is None:
        return None
    since = np.full(len(sample), np.nan)
    since[observed] = where_observed
    kept = complete & ~np.isnan(since)
    if not kept.any():
        raise UndeterminedError(notes.NO_COMPLETE_ROW)
    if question.lag:
        target = target & (np.rint(since) == question.lag) & has_dated_start(since, sample.groups)
    # `OUTCOME` holds the outcome `question.lag` steps later. Here the lag selects rows, so
    # each takes its own time's.
    unshifted = sample.with_column(OUTCOME, sample.values[question.outcome], sample.columns[OUTCOME])
    estimator = partial(policy_effect, treated=since[kept] >= 0, target=target[kept])
    return Setting([unshifted.take(kept)], estimator, FIXED_EFFECTS, panel=True)


def _means_of_other_units(sample: Sample, question: Question, others: np.ndarray) -> dict[Key, np.ndarray]:
    """Columns (rows,) by key: the mean cause and the mean outcome of the rows `others`, at each row's time.

    They stand for the shocks that the units share (Pesaran, Econometrica 74, 2006). `others` is a mask
    (rows,), and `sample.times` (rows,) are codes. Each column is less its overall mean in `others`, and is 0
    at a time without such rows. The keys are ``(name, "others", None)``, which no column or lag has. The
    rows `others` must have both variables. The result is empty if there is no such row.
    """
    assert sample.times is not None
    if not others.any():
        return {}
    means: dict[Key, np.ndarray] = {}
    for name in question.cause, question.outcome:
        values = sample.values[name]
        departures = np.where(others, values - values[others].mean(), 0)
        # Each row gets the mean at its time, with `others` as weights: 0 where those sum to 0.
        means[name, "others", None] = group_means(departures, sample.times, others.astype(float))
    return means


def _differenced_setting(
    rows: Rows, sample: Sample, question: Question, covariates: Sequence[str], usable: np.ndarray
) -> Setting:
    """The rows of the mask `usable`, with the lagged columns that `short_panel_effect` needs."""
    if not usable.any():
        raise UndeterminedError(notes.NO_COMPLETE_ROW)
    lags = [(question.cause, lag) for lag in range(1, max(question.lag, 1) + 2)]
    lags += [(question.outcome, 1), (question.outcome, 2)]
    lags += [(name, 1) for name in covariates]
    sample = with_lags(sample, rows.timeline, lags).take(usable)
    sample = sample.with_column(OUTCOME, sample.values[question.outcome])
    return Setting([sample], short_panel_effect, f"{FIXED_EFFECTS}, the past", panel=True)


def _two_way_setting(
    rows: Rows, sample: Sample, question: Question, usable: np.ndarray, lags: Sequence[Lag]
) -> Setting:
    """Two-way fixed effects, on the rows of the mask `usable` that have the `lags` and the later outcome.

    A logit cannot have fixed effects subtracted beforehand. So for log odds the time enters as a nominal
    covariate, grouped into at most `MOST_COLUMNS` intervals. The groups are `rows.groups`.
    """
    sample = with_later_steps(with_lags(sample, rows.timeline, lags), rows.timeline, question)
    estimator, later = for_one_step(standardised if question.log_odds else two_way_effect, sample, question)
    context = [*lags, *later]
    usable = usable & sample.complete([OUTCOME, *context])
    if not usable.any():
        raise UndeterminedError(notes.too_short(question.lag))
    sample = replace(sample, groups=rows.groups).take(usable)
    if question.log_odds:
        assert sample.times is not None
        times = sample.times.max() + 1
        stretches = sample.times * min(MOST_COLUMNS, times) // times
        sample = sample.with_column(TIME, stretches.astype(float), Column("time", "nominal"))
        context.append(TIME)
    allowed_for = f"{FIXED_EFFECTS}, the past" if lags else FIXED_EFFECTS
    return Setting([sample], estimator, allowed_for, context, panel=True)
