"""Which row follows which."""

from dataclasses import dataclass

import numpy as np

from .constants import MOST_PASTLESS_SHARE

#: A longer wait, in usual steps, is a gap. Months of 28 to 31 days stay inside it; a missed step does not.
GAP_STEPS = 1.5
#: The same where steps are uneven. Random arrivals wait that many medians once in 30 times.
UNEVEN_GAP_STEPS = 5.0
#: A wait this near a whole number of steps lies on their grid. A short month is 0.1 off.
GRID_SLACK = 0.15
#: With fewer single steps among the waits, too few rows would have a past, and the steps count as uneven.
LEAST_FILLED_GRID = 1 / 3
#: A part of the week counts as closed if so many weeks lack it. Fewer could do so by chance.
LEAST_WEEKS = 3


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
    same_unit, elapsed = np.diff(units) == 0, (times - distinct[0]).astype(float)
    if times.dtype.kind == "M":
        elapsed = _in_open_hours((times - distinct[0]) / np.timedelta64(7, "D"), same_unit)
    waits = np.diff(elapsed)
    moving = waits[same_unit & (waits > 0)]
    step, uneven = _usual_step(moving)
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


def _usual_step(waits: np.ndarray) -> tuple[float, bool]:
    """And whether the steps are uneven. They are not if the waits are whole steps of a grid with holes."""
    if not len(waits):
        return 1.0, False
    short, median = np.quantile(waits, [0.1, 0.5], method="lower")
    nearest = np.maximum(np.rint(waits / short), 1)
    if (abs(waits / short - nearest) < GRID_SLACK).mean() > 0.9 and (nearest == 1).mean() > LEAST_FILLED_GRID:
        return short, False
    return median, bool((abs(waits / median - 1) > GAP_STEPS - 1).mean() > MOST_PASTLESS_SHARE)


def _in_open_hours(weeks: np.ndarray, same_unit: np.ndarray) -> np.ndarray:
    """The times without those parts of the week that no row ever has, such as weekends and nights."""
    waits = np.diff(weeks)
    step, uneven = _usual_step(waits[same_unit & (waits > 0)])
    if uneven or (slots := round(1 / step)) < 2 or abs(slots * step - 1) > 1e-6:
        return weeks
    week, slot = np.divmod(np.rint(weeks * slots).astype(int), slots)
    used, rank = np.unique(slot, return_inverse=True)
    if len(np.unique(week * slots + slot)) < LEAST_WEEKS * len(used) or len(used) == slots:
        return weeks
    return (week * len(used) + rank).astype(float)
