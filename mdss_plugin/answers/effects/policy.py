"""A difference in differences, for a policy: a cause that switches on in some units and stays on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...groups import group_means
from ...regression import COLLINEAR
from . import notes
from .design import lines_of
from .few_treated import FEW_TREATED, variance_with_few_treated
from .inference import Contrast, Estimate, Statistic, UndeterminedError
from .panel import ABSORBED_SHARE, two_way_effects
from .sample import OUTCOME, Key, Question, Sample

#: Units that start together show their own spread if they are so many. Fewer give too noisy a mean.
LEAST_COHORT = 5
#: A policy may lapse, if the rows that this costs are at most this share of the treated rows with controls.
#: A cause that goes on and off at will costs far more.
MOST_LAPSED = 0.25


def steps_since_start(cause: np.ndarray, units: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    """Each row's time less its unit's first treated time, or None if the cause is no lasting treatment.

    All arrays are (rows,), `units` are codes from 0, and `times` are in steps. The result is negative before
    treatment and in units never treated. It is NaN once a unit has switched back, as the effect may linger.

    The cause must have two values, and each is tried as the treatment. One qualifies if some of its treated
    rows have an untreated row in their unit and at their time, and its NaN rows number at most `MOST_LAPSED`
    times those. If both qualify, that with fewer NaN rows is taken, and the higher value in a tie.
    """
    values = np.unique(cause)
    if len(values) != 2:
        return None
    candidates = []
    for value in values[::-1]:
        # A unit with no such row gets a first time after the table's last, so it never starts or lapses.
        since = times - _first_times(cause == value, units, times)
        lapsed = times >= _first_times((since >= 0) & (cause != value), units, times)
        compared = (since >= 0) & ~lapsed & _unit_and_time_have(since < 0, units, times)
        if compared.any() and lapsed.sum() <= MOST_LAPSED * compared.sum():
            candidates.append(np.where(lapsed, np.nan, since))
    return min(candidates, key=lambda since: np.isnan(since).sum(), default=None)


def has_dated_start(since: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A mask of the rows of those units whose start is known as closely as any unit's, in whole steps.

    Treatment may have begun at any time after a unit's last untreated row, so a gap there hides the start.
    Both arrays are (rows,). `since` is the steps since treatment began, or NaN; `units` are codes from 0.
    A start within one step is exact. A unit that never starts, or has no untreated row, has an infinite span,
    and is marked only if all units have.
    """
    before_start = (since < 0) & np.isin(units, units[since == 0])
    spans = np.full(units.max() + 1, np.inf)  # from each unit's last untreated row to its first treated one
    np.minimum.at(spans, units[before_start], np.rint(-since[before_start]))
    return spans[units] <= max(spans.min(), 1)


def policy_effect(
    sample: Sample, question: Question, covariates: Sequence[Key], treated: np.ndarray, target: np.ndarray
) -> Contrast:
    """The mean effect over the `treated` rows in `target`, by imputation. Both are masks (rows,).

    It is their mean residual from a two-way fixed-effects fit on the untreated rows (Borusyak, Jaravel
    and Spiess, Review of Economic Studies 91, 2024), rescaled to the change asked about, or to log odds.
    Rows whose unit or time has no untreated row are left out. Under `FEW_TREATED` treated units, a
    small-sample variance is attached.

    `sample.groups` and `sample.times` (rows,) are codes of units and times. The cause must have one value
    in all treated rows and another in the rest. The mean is unweighted, and it raises if no row is left for
    it. A `Statistic` is a value, each row's term of its error (the influence), and its derivative in each
    row's outcome (the loadings).
    """
    assert sample.times is not None
    untreated = ~treated
    asked = target & treated
    counted = asked & _unit_and_time_have(untreated, sample.groups, sample.times)
    if not counted.any():
        raise UndeterminedError(notes.ABSORBED if asked.any() else notes.NONE_TREATED)

    shares = counted / counted.sum()  # (rows,): the weights of that mean
    residuals, loadings = _fit_on_untreated(sample, covariates, untreated, shares)
    influence = loadings * _residuals_less_effects(sample, residuals, treated, counted)
    difference = Statistic(float(shares @ residuals), influence, loadings)
    # The observed mean of those rows. Less the difference, it is their mean had they not been treated.
    with_policy = Statistic(float(shares @ sample.values[OUTCOME]), influence * counted, shares)
    cause = sample.values[question.cause]
    switch = cause[treated][0] - cause[untreated][0]  # the change in the cause that treatment makes
    distance = switch / question.change  # by which the effect is divided
    contrast = _mean_or_logit_change(with_policy - difference, with_policy, question.log_odds, distance)

    if len(np.unique(sample.groups[counted])) < FEW_TREATED:
        error = variance_with_few_treated(sample, residuals, loadings, untreated, counted)
        # From the difference of the means to what is asked for, such as log odds.
        scale = contrast.effect.value / difference.value if difference.value else question.change / switch
        small_sample = Estimate(contrast.effect.value, scale**2 * error.variance, error.df)
        contrast = replace(contrast, small_sample=small_sample)
    remarks = [notes.DIFFERENCE_IN_DIFFERENCES]
    if counted.sum() < asked.sum():
        remarks.append(notes.NO_COMPARISON)
    return replace(contrast, population=notes.treated_rows(counted.sum(), question.lag), notes=tuple(remarks))


def _unit_and_time_have(untreated: np.ndarray, units: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A mask of the rows whose unit and whose time both have an `untreated` row. All arrays are (rows,)."""
    return np.isin(units, units[untreated]) & np.isin(times, times[untreated])


def _mean_or_logit_change(start: Statistic, end: Statistic, log_odds: bool, distance: float) -> Contrast:
    """The mean `end` less the mean `start`, or the difference of their log odds, over `distance`."""
    contrast = Contrast.of_means(start, end, distance)
    if not log_odds:
        return contrast
    if not (0 < start.value < 1 and 0 < end.value < 1):
        raise UndeterminedError(notes.NO_LOG_ODDS)
    return replace(contrast, effect=(end.logit() - start.logit()).scaled(1 / distance))


def _fit_on_untreated(
    sample: Sample, covariates: Sequence[Key], untreated: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the outcome on the unit, the time and linear `covariates`, in the `untreated` rows alone.

    Returns the residuals of all rows, and the derivative of ``shares @ residuals`` in each row's outcome.
    Both are (rows,), as are the mask `untreated` and the averaging weights `shares`. The fit is unweighted.
    Unit and time effects are taken off the outcome and the covariates first (Frisch, Waugh and Lovell). A
    covariate column, standardised or 0/1, is set to 0 if no untreated row keeps more than `ABSORBED_SHARE`.
    """
    effects = two_way_effects(sample, untreated)
    lines = effects.residuals(lines_of(sample, covariates))  # (rows, k)
    absorbed = abs(lines[untreated]).max(axis=0) <= ABSORBED_SHARE
    lines[:, absorbed] = 0
    to_coefficients = np.linalg.pinv(lines * untreated[:, None], COLLINEAR)  # (k, rows)
    outcome = sample.values[OUTCOME]
    residuals = effects.residuals(outcome - outcome.mean())
    residuals -= lines @ (to_coefficients @ residuals)
    # The direct part, less those through the fitted unit and time effects and through the covariates' slopes.
    loadings = shares - effects.loadings(shares) - (shares @ lines) @ to_coefficients
    return residuals, loadings


def _residuals_less_effects(
    sample: Sample, residuals: np.ndarray, treated: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """The errors (rows,) for the sandwich: `residuals`, less the estimated effect in the mask `counted`.

    All arrays are (rows,). `counted` marks the treated rows over which the effect is averaged,
    `sample.groups` codes the units, and the other rows keep their residuals. A row's cohort is the n counted
    units that were first `treated` at the same time as its own. The effect is the cohort's mean residual, and
    what is left is scaled by ``sqrt(n / (n - 1))``. For n under `LEAST_COHORT` the effect is the mean of all
    counted rows, without scaling.
    """
    assert sample.times is not None
    cohorts = _first_times(treated, sample.groups, sample.times)[counted]
    # Positions among the counted rows, of each unit's first.
    one_row_per_unit = np.unique(sample.groups[counted], return_index=True)[1]
    sizes = np.bincount(cohorts[one_row_per_unit])[cohorts]  # (counted rows,): n
    effects = residuals[counted]
    within_cohorts = (effects - group_means(effects, cohorts)) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    noise = residuals.copy()
    noise[counted] = np.where(sizes >= LEAST_COHORT, within_cohorts, effects - effects.mean())
    return noise


def _first_times(marked: np.ndarray, units: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each row, the first time at which its unit has a `marked` row, or else the last time plus 1.

    All arrays are (rows,): `marked` is a mask, and `units` are integer codes from 0. The last time is
    that of the whole table.
    """
    first = np.full(units.max() + 1, times.max() + 1)
    np.minimum.at(first, units[marked], times[marked])
    return first[units]
