"""Effects of the time that all units of a panel share."""

import math

import numpy as np
from scipy.special import fdtrc

from .. import limits
from ..constants import FALSE_SHIFT_CHANCE
from ..groups import centred, group_means
from .constants import MOST_LOST_SHARE, WINSOR_SDS
from .timeline import Timeline

#: Of alternating least squares. A balanced panel needs one; the limit bounds the time on a ragged one.
MOST_SWEEPS = 20


def shares_its_time(stamps: np.ndarray) -> np.ndarray:
    """Mark the rows whose time another row has too."""
    return np.bincount(stamps)[stamps] > 1


def has_time_effects(innovations: np.ndarray, stamps: np.ndarray) -> bool:
    """Whether the mean of any variable in `innovations` (variables, rows) differs between times, `stamps`.

    It is the one-way F test on the winsorised values, at the level `FALSE_SHIFT_CHANCE`. It is False if over
    `MOST_LOST_SHARE` of the rows are alone at their time, as time effects would use those up.

    `stamps` (rows,) codes each row's time, and it is False with only one time too. `innovations` are
    centred residuals, and are clipped at `WINSOR_SDS` sds. The level is per variable, with no correction
    for their number.
    """
    rows = len(stamps)
    times = len(np.unique(stamps))
    if shares_its_time(stamps).mean() < 1 - MOST_LOST_SHARE or times < 2:
        return False
    bound = WINSOR_SDS * innovations.std(axis=1, keepdims=True)
    values = np.clip(innovations, -bound, bound)
    within = (centred(values, stamps) ** 2).sum(axis=1) + 1e-12
    between = np.maximum(rows * values.var(axis=1) - within, 0)
    ratios = (between / (times - 1)) / (within / (rows - times))
    return bool((fdtrc(times - 1, rows - times, ratios) < FALSE_SHIFT_CHANCE).any())


def time_effects(series: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The g of ``x = a[unit] + g[time] + noise`` at each row and variable of `series` (variables, rows).

    The result has the same shape. It is fitted by alternating least squares, until it stops moving or for
    `MOST_SWEEPS` sweeps. `timeline.units` and `timeline.stamps` (rows,) code each row's unit and time, and
    `group_means` gives each row its group's mean.
    """
    effects = np.zeros_like(series)
    for _ in range(MOST_SWEEPS):
        before = effects
        unit_effects = group_means(series - effects, timeline.units)
        effects = group_means(series - unit_effects, timeline.stamps)
        if np.allclose(effects, before, atol=1e-6):
            break
    return effects


def time_groups(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group rows by their `times` (rows,). Returns each group's first time, and each row's group.

    Neighbouring times share a group only where there are more than `limits.PERIODS` of them.
    """
    distinct = np.unique(times)
    starts = distinct[:: math.ceil(len(distinct) / limits.PERIODS)]
    return starts, np.searchsorted(starts, times, "right") - 1
