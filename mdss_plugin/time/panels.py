"""Effects of the time that all units share."""

import numpy as np
from scipy.special import fdtrc

from .. import limits
from ..constants import FALSE_SHIFT_CHANCE
from ..groups import centred, group_means
from .constants import MOST_PASTLESS_SHARE, WILD_INNOVATION
from .timeline import Timeline

SWEEPS = 20


def is_accompanied(stamps: np.ndarray) -> np.ndarray:
    """Mark the rows whose time another row has too."""
    return np.bincount(stamps)[stamps] > 1


def share_time_effects(innovations: np.ndarray, stamps: np.ndarray) -> bool:
    """Whether some variable's innovations differ between times, by the F test of a one-way analysis."""
    if is_accompanied(stamps).mean() < 1 - MOST_PASTLESS_SHARE or (times := len(np.unique(stamps))) < 2:
        return False
    bound = WILD_INNOVATION * innovations.std(axis=1, keepdims=True)
    values = np.clip(innovations, -bound, bound)
    within = (centred(values, stamps) ** 2).sum(axis=1) + 1e-12
    ratios = (values.var(axis=1) * len(stamps) / within - 1) * (len(stamps) - times) / (times - 1)
    return bool((fdtrc(times - 1, len(stamps) - times, np.maximum(ratios, 0)) < FALSE_SHIFT_CHANCE).any())


def time_effects(series: np.ndarray, timeline: Timeline) -> np.ndarray:
    """The g of ``x = a[unit] + g[time] + noise`` for each row, by alternating least squares."""
    effects = np.zeros_like(series)
    for _ in range(SWEEPS):
        effects, before = (
            group_means(series - group_means(series - effects, timeline.units), timeline.stamps),
            effects,
        )
        if np.allclose(effects, before, atol=1e-6):
            break
    return effects


def times_of(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct times, thinned if there are very many, and each row's place among them."""
    distinct = np.unique(times)
    distinct = distinct[:: -(-len(distinct) // limits.PERIODS)]
    return distinct, np.searchsorted(distinct, times, "right") - 1
