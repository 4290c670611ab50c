"""Which row follows which."""

from dataclasses import dataclass

import numpy as np

from .steps import TimeStep, in_open_hours, usual_step


@dataclass(frozen=True)
class Timeline:
    """The times of rows that are sorted by unit, and by time within it. A unit is a domain of the user's."""

    units: np.ndarray  # (rows,): codes from 0
    stamps: np.ndarray  # (rows,): the place of each row's time among `times`
    times: np.ndarray  # the distinct ones, rising
    steps: np.ndarray  # (rows,): the time since the first, in usual steps
    history: np.ndarray  # (rows,): how many rows lead up to this one, each a step before the next
    step: TimeStep
    gaps: int  # the waits within a unit that no lag crosses
    tied_rows: int  # the rows whose unit has another row at the same time

    def has_past(self, lags: int) -> np.ndarray:
        """The positions of the rows r for which row ``r - k`` is k steps earlier, for all k up to `lags`."""
        return np.flatnonzero(self.history >= lags)


def timeline_of(units: np.ndarray, times: np.ndarray) -> Timeline:
    """The timeline of rows sorted by `units` and then by `times`, both (rows,). Times are numbers or dates.

    A row follows the one before it unless they differ in unit, a gap parts them, or either has a tied time. A
    gap is a wait of over `step.longest_wait` usual steps. For dates on a regular weekly schedule,
    `in_open_hours` first takes out the parts of the week that never occur, so that a weekend is no gap.
    `stamps` (rows,) index the distinct times, `steps` (rows,) is the time since the first in mean single
    steps, and `history` (rows,) counts the rows that lead up to each without interruption.
    """
    distinct, stamps = np.unique(times, return_inverse=True)
    same_unit = np.diff(units) == 0
    if times.dtype.kind == "M":  # dates, which are converted to weeks
        elapsed = in_open_hours((times - distinct[0]) / np.timedelta64(7, "D"), units)
    else:
        elapsed = (times - distinct[0]).astype(float)
    waits = np.diff(elapsed)
    positive = waits[same_unit & (waits > 0)]
    step = usual_step(positive)

    gaps = same_unit & (waits > step.longest_wait * step.length)
    ties = same_unit & (waits == 0)
    tied = np.append(ties, False) | np.append(False, ties)
    follows = np.append(False, same_unit & ~gaps & ~tied[1:] & ~tied[:-1])
    rows = np.arange(len(times))
    start_of_run = np.maximum.accumulate(np.where(follows, 0, rows))

    # Months differ in length, so the mean of the single steps keeps count better than their median.
    mean_step = positive[step.matches(positive)].mean() if len(positive) else step.length
    return Timeline(
        units=units,
        stamps=stamps,
        times=distinct,
        steps=elapsed / mean_step,
        history=rows - start_of_run,
        step=step,
        gaps=int(gaps.sum()),
        tied_rows=int(tied.sum()),
    )
