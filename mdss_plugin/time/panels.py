"""Effects of the time that all units of a panel share."""

import math

import numpy as np
from scipy.special import fdtrc

from .. import limits
from ..constants import FALSE_SHIFT_CHANCE
from ..groups import TwoWayEffects, centred
from .constants import MOST_LOST_SHARE, WINSOR_SDS


def shares_its_time(stamps: np.ndarray) -> np.ndarray:
    """Mark the rows whose time another row has too."""
    return np.bincount(stamps)[stamps] > 1


def has_time_effects(innovations: np.ndarray, units: np.ndarray, stamps: np.ndarray) -> bool:
    """Whether any variable in `innovations` (variables, rows) differs between times, beside the units' means.

    It is the F test of the times in a two-way analysis of variance, at the level `FALSE_SHIFT_CHANCE` for
    each variable. `units` and `stamps` (rows,) are codes from 0 of each row's unit and time. `innovations`
    are centred residuals, and are clipped at `WINSOR_SDS` sds.

    It is False if the test has no degrees of freedom, or if over `MOST_LOST_SHARE` of the rows are alone at
    their time, as time effects would use those up.
    """
    times_df = len(np.unique(stamps)) - 1
    residual_df = len(stamps) - len(np.unique(units)) - times_df
    if min(times_df, residual_df) < 1 or shares_its_time(stamps).mean() < 1 - MOST_LOST_SHARE:
        return False
    bound = WINSOR_SDS * innovations.std(axis=1, keepdims=True)
    values = centred(np.clip(innovations, -bound, bound), units)
    residual = (TwoWayEffects(units, stamps).residuals(values.T) ** 2).sum(axis=0) + 1e-12
    between = np.maximum((values**2).sum(axis=1) - residual, 0)
    ratios = (between / times_df) / (residual / residual_df)
    return bool((fdtrc(times_df, residual_df, ratios) < FALSE_SHIFT_CHANCE).any())


def time_groups(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group rows by their `times` (rows,). Returns each group's first time, and each row's group.

    Neighbouring times share a group only where there are more than `limits.PERIODS` of them.
    """
    distinct = np.unique(times)
    starts = distinct[:: math.ceil(len(distinct) / limits.PERIODS)]
    return starts, np.searchsorted(starts, times, "right") - 1
