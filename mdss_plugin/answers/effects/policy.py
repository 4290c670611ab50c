"""A difference in differences, for a cause that switches on in some units of a panel and stays on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .design import lines_of
from .inference import Contrast, Estimate, Statistic, UndeterminedError
from .panel import ABSORBED, TwoWayEffects
from .sample import Key, Question, Sample
from .standardisation import OUTCOME

#: With fewer treated units, clustered errors are too small: 72% of intervals held with two, 91% with five.
FEW_TREATED = 20
#: Fewer untreated units than this show no spread of their changes.
LEAST_CONTROLS = 3
#: Units that start together show their own spread if they are so many.
LEAST_COHORT = 5
#: A policy may lapse, if that costs no more than this share of its treated rows.
MOST_LAPSED = 0.25
DIFFERENCE_IN_DIFFERENCES = (
    "It is a difference in differences: it takes the units to have moved alike but for the cause."
)


def steps_since_start(cause: np.ndarray, units: np.ndarray, times: np.ndarray) -> np.ndarray | None:
    """(rows,): from 0 in the treated rows, and negative in the others. None unless the cause is a policy.

    That is, it has two values, and units switch in the same direction and seldom back. From such a lapse on
    a unit's rows are NaN, since the effect may linger in them.
    """
    values = np.unique(cause)
    readings = []
    for value in values[::-1] if len(values) == 2 else ():
        starts, ends = np.full((2, units.max() + 1), times.max() + 1)
        np.minimum.at(starts, units[cause == value], times[cause == value])
        since = times - starts[units]
        off_again = (since >= 0) & (cause != value)
        np.minimum.at(ends, units[off_again], times[off_again])
        lapsed = times >= ends[units]
        if lapsed.sum() <= MOST_LAPSED * ((since >= 0) & ~lapsed).sum():
            readings.append(np.where(lapsed, np.nan, since))
    return min(readings, key=lambda since: np.isnan(since).sum(), default=None)


def policy_effect(
    sample: Sample, question: Question, covariates: Sequence[Key], treated: np.ndarray, target: np.ndarray
) -> Contrast:
    """The `target` rows' mean departure from a fit on the untreated rows (Borusyak, Jaravel and Spiess,
    2024).

    One regression on all rows would use those treated early as controls for those treated late.
    """
    assert sample.times is not None
    untreated, outcome = ~treated, sample.values[OUTCOME]
    comparable = np.all(
        [np.bincount(key, untreated)[key] > 0 for key in (sample.groups, sample.times)], axis=0
    )
    counted = target & treated & comparable
    if not counted.any():
        raise UndeterminedError(ABSORBED if (target & treated).any() else "none of them is treated")
    effects, shares = TwoWayEffects(sample, untreated), counted / counted.sum()
    others = effects.residuals(lines_of(sample, covariates))
    others *= abs(others[untreated]).max(axis=0) > 1e-6
    inverse = np.linalg.pinv(others * untreated[:, None], 1e-9)
    departures = effects.residuals(outcome - outcome.mean())
    departures -= others @ (inverse @ departures)
    loadings = shares - effects.loadings(shares) - (shares @ others) @ inverse

    value = float(shares @ departures)
    effect = Statistic(value, loadings * _less_effects(sample, departures, treated, counted), loadings)
    observed = Statistic(float(shares @ outcome), effect.influence * counted, shares)
    before, after = observed - effect, observed
    found = Contrast.of_means(before, after, None)
    least = _least_variance(sample, departures, loadings, untreated, counted)
    if question.log_odds:
        if not 0 < min(before.value, after.value) <= max(before.value, after.value) < 1:
            raise UndeterminedError("a probability would be 0 or 1, which has no log odds. Give values=")
        effect = _logit(after) - _logit(before)
    cause, scale = sample.values[question.cause], effect.value / value if value else 1.0
    on, off = cause[treated][0], cause[untreated][0]
    factor = (question.values[1] - question.values[0] if question.values else 1) / (on - off)
    notes = [DIFFERENCE_IN_DIFFERENCES]
    if (target & treated & ~comparable).any():
        notes.append("Treated rows are left out where their unit, or their time, has no untreated row.")
    return replace(
        found,
        effect=effect.scaled(factor),
        log_ratio=found.log_ratio and found.log_ratio.scaled(factor),
        population=f"the {counted.sum():,} treated rows"
        + (" so long after their start" if question.lag else ""),
        notes=tuple(notes),
        least=least and Estimate(factor * effect.value, (factor * scale) ** 2 * least.variance, least.df),
    )


def _less_effects(
    sample: Sample, departures: np.ndarray, treated: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    """The noise: the `counted` rows less their cohort's mean or, in a small cohort, that of all."""
    assert sample.times is not None
    starts = np.full(sample.groups.max() + 1, sample.times.max())
    np.minimum.at(starts, sample.groups[treated], sample.times[treated])
    cohorts = starts[sample.groups[counted]]
    sizes = np.bincount(starts[np.unique(sample.groups[counted])])[cohorts]
    means = np.bincount(cohorts, departures[counted])[cohorts] / np.bincount(cohorts)[cohorts]
    within = (departures[counted] - means) * np.sqrt(sizes / np.maximum(sizes - 1, 1))
    noise = departures.copy()
    noise[counted] = np.where(sizes >= LEAST_COHORT, within, departures[counted] - departures[counted].mean())
    return noise


def _logit(share: Statistic) -> Statistic:
    return share.log() - replace(share.scaled(-1), value=1 - share.value).log()


def _least_variance(
    sample: Sample, departures: np.ndarray, loadings: np.ndarray, untreated: np.ndarray, counted: np.ndarray
) -> Estimate | None:
    """With few treated units, each one's error is taken to be like the untreated units' own changes.

    That is Conley and Taber's (2011). It grows where the treated unit was the noisier before.
    """
    assert sample.times is not None
    units, times, few = sample.groups, sample.times, np.unique(sample.groups[counted])
    if len(few) >= FEW_TREATED:
        return None
    shape = units.max() + 1, times.max() + 1
    counts, sums = np.zeros((2, *shape))
    np.add.at(counts, (units[untreated], times[untreated]), 1)
    np.add.at(sums, (units[untreated], times[untreated]), departures[untreated])
    cells, spare = sums / np.maximum(counts, 1), untreated.sum() - sum(shape) + 1
    if spare < 1:
        raise UndeterminedError("too few are untreated to show the noise")
    noise = departures[untreated] @ departures[untreated] / spare
    by_unit = np.bincount(units, loadings * departures * untreated)
    variance, df = float(by_unit @ by_unit - by_unit[few] @ by_unit[few]), np.inf
    for unit in few:
        own = np.bincount(times, loadings * (units == unit), shape[1])
        controls = (counts[:, abs(own) > 1e-9 * abs(own).max()] > 0).all(axis=1)
        if controls.sum() < LEAST_CONTROLS:
            return Estimate(0, noise * loadings @ loadings, spare)
        before = counts[unit] > 0
        spreads = cells[:, before].var(axis=1)
        noisier = max(spreads[unit] / spreads[controls].mean(), 1) if spreads[controls].any() else 1
        variance += (cells[controls] @ own).var(ddof=1) * noisier
        df = min(df, controls.sum() - 1)
        if noisier > 1:  # that rests on its own few times, and on the controls as on a few more
            df = min(df, (before.sum() - 1 + LEAST_CONTROLS) * len(few))
    return Estimate(0, variance, df)
