"""Which row follows which."""

from dataclasses import dataclass

import numpy as np

from .constants import GAP_STEPS, MOST_PASTLESS_SHARE, UNEVEN_GAP_STEPS


@dataclass(frozen=True)
class Timeline:
    """Of rows that are sorted by unit, and by time within it. A unit is one of the user's domains."""

    units: np.ndarray  # (rows,): codes from 0
    stamps: np.ndarray  # (rows,): the place of each row's time among `times`
    times: np.ndarray  # the distinct ones, rising
    steps: np.ndarray  # (rows,): the time since the first, in usual steps
    history: np.ndarray  # (rows,): how many rows lead up to this one, each a step before the next
    notes: list[str]

    def has_past(self, lags: int) -> np.ndarray:
        return np.flatnonzero(self.history >= lags)


def timeline_of(units: np.ndarray, times: np.ndarray) -> Timeline:
    distinct, stamps = np.unique(times, return_inverse=True)
    elapsed = (times - distinct[0]).astype(float)
    waits, same_unit = np.diff(elapsed), np.diff(units) == 0
    moving = waits[same_unit & (waits > 0)]
    step = np.quantile(moving, 0.5, method="lower") if len(moving) else 1.0
    uneven = (abs(moving / step - 1) > GAP_STEPS - 1).sum() > MOST_PASTLESS_SHARE * len(moving)
    longest = UNEVEN_GAP_STEPS if uneven else GAP_STEPS
    gaps, ties = same_unit & (waits > longest * step), same_unit & (waits == 0)
    repeated = np.append(ties, False) | np.append(False, ties)
    follows = np.append(False, same_unit & ~gaps & ~repeated[1:] & ~repeated[:-1])
    rows = np.arange(len(times))

    notes = []
    if uneven:
        notes.append("The time steps are uneven. One step back is taken to be the row before.")
    if count := int(gaps.sum()):
        notes.append(
            f"Time has {count:,} gap{'s' * (count > 1)} of over {longest:g} steps, which no lag crosses."
        )
    if repeated.any():
        notes.append(
            f"{repeated.sum():,} rows share their time with another of the same domain, so they have no "
            "past. If they come from several units, name the column of units as domains (--domain)."
        )
    # Months differ in length, so the mean of the usual steps keeps count better than their median.
    step = moving[abs(moving / step - 1) <= GAP_STEPS - 1].mean() if len(moving) else step
    history = rows - np.maximum.accumulate(np.where(follows, 0, rows))
    return Timeline(units, stamps, distinct, elapsed / step, history, notes)


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For (series, rows), the mean of each row's group, of the same shape."""
    counts = np.maximum(np.bincount(groups), 1)
    return np.array([(np.bincount(groups, row) / counts)[groups] for row in values]).reshape(values.shape)


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - group_means(values, groups)
