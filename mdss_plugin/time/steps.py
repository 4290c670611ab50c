"""The usual step between two times, on a regular grid or in a working week."""

from typing import NamedTuple

import numpy as np

from .constants import MOST_LOST_SHARE

#: A longer wait, in usual steps, is a gap. Months of 28 to 31 days stay inside it; a missed step does not.
GAP_STEPS = 1.5
#: The same where steps are uneven. Random arrivals wait that many medians once in 30 times.
UNEVEN_GAP_STEPS = 5.0
#: A wait this near a whole number of steps lies on their grid. A short month is 0.1 off.
GRID_SLACK = 0.15
#: The share of the waits that must lie on a grid. Of random waits only a third would.
LEAST_SHARE_ON_GRID = 0.9
#: With fewer single steps among the waits, too few rows would have a past, and the steps count as uneven.
LEAST_SINGLE_STEP_SHARE = 1 / 3
#: A part of the week counts as closed if so many weeks lack it. Fewer could do so by chance.
LEAST_WEEKS = 3


class TimeStep(NamedTuple):
    length: float
    uneven: bool

    @property
    def longest_wait(self) -> float:
        """The longest time between two rows, in steps, that does not count as a gap."""
        return UNEVEN_GAP_STEPS if self.uneven else GAP_STEPS

    def matches(self, waits: np.ndarray) -> np.ndarray:
        """Mark the waits that are one step long, give or take a half."""
        return abs(waits / self.length - 1) <= GAP_STEPS - 1


def usual_step(waits: np.ndarray) -> TimeStep:
    """The step of a series, from the positive `waits` between its rows.

    It is their first decile if over `LEAST_SHARE_ON_GRID` of them are near whole multiples of that, and over
    `LEAST_SINGLE_STEP_SHARE` are one step, as on a grid with holes. Otherwise it is their median, and is
    uneven if more than `MOST_LOST_SHARE` of them do not match it.

    Near means within `GRID_SLACK` steps, and to match is to be within half a step. Without waits it is 1.
    """
    if not len(waits):
        return TimeStep(1.0, uneven=False)
    decile, median = np.quantile(waits, [0.1, 0.5], method="lower")
    multiples = np.maximum(np.rint(waits / decile), 1)
    on_grid = abs(waits / decile - multiples) < GRID_SLACK
    if on_grid.mean() > LEAST_SHARE_ON_GRID and (multiples == 1).mean() > LEAST_SINGLE_STEP_SHARE:
        return TimeStep(decile, uneven=False)
    unmatched = ~TimeStep(median, uneven=False).matches(waits)
    return TimeStep(median, uneven=bool(unmatched.mean() > MOST_LOST_SHARE))


def first_in_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the first of `values` (rows,) in its group. `groups` (rows,) must be sorted."""
    return values[np.searchsorted(groups, groups)]


def in_open_hours(weeks: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Recount times (rows,), given in weeks, without the parts of the week that no row has, such as nights.

    The rows are sorted by `units` (rows,) and time. Slots are one usual step long, and start at 0. Units may
    be stamped at different hours, so each one's times are shifted until its first starts a slot: back, or
    forward by at most `GRID_SLACK` slots. They are then rounded to slots.

    The result is in slots, and counts only those of the week that some row uses. `weeks` is returned
    unchanged unless the step is regular and divides the week into two or more slots, some slots are never
    used, and the others are used in `LEAST_WEEKS` weeks on average.
    """
    waits = np.diff(weeks)
    step = usual_step(waits[(np.diff(units) == 0) & (waits > 0)])
    slots = round(1 / step.length)
    if step.uneven or slots < 2 or abs(slots * step.length - 1) > 1e-6:  # beyond rounding error
        return weeks
    exact = weeks * slots
    firsts = first_in_group(exact, units)
    phases = firsts - np.floor(firsts + GRID_SLACK)
    ticks = np.rint(exact - phases).astype(int)
    week, slot = np.divmod(ticks, slots)
    open_slots, open_slot = np.unique(slot, return_inverse=True)
    if len(open_slots) == slots or len(np.unique(ticks)) < LEAST_WEEKS * len(open_slots):
        return weeks
    return (week * len(open_slots) + open_slot).astype(float)
