"""Tell which columns pile up at one value, and which of those are better described as counts."""

import numpy as np
from scipy.stats import nbinom, norm

from ..constants import DISPERSIONS, TINY
from .columns import Column

#: No continuous law puts more rows on one value. A Gaussian rounded to a quarter of its sd just does.
MOST_TIED_SHARE = 0.1
#: Groups of rows with like predictions, in which a count's law meets a Gaussian. Deciles are usual.
COUNT_GROUPS = 10


def piles_up(values: np.ndarray) -> bool:
    """Whether one value holds more rows than a continuous law would give it. Gaps do not count."""
    seen = values[~np.isnan(values)]
    return bool(np.unique(seen, return_counts=True)[1].max(initial=0) > MOST_TIED_SHARE * len(seen))


def may_be_count(values: np.ndarray) -> bool:
    """Whole numbers that pile up at 0 and 1. Larger ones lose nothing as numbers, after a transform."""
    if np.nanmin(values, initial=1) != 0 or not (values == 1).any() or (values > np.floor(values)).any():
        return False
    return bool((values <= 1).sum() > MOST_TIED_SHARE * np.isfinite(values).sum())


def gain_as_count(column: Column, values: np.ndarray, predictions: np.ndarray) -> float:
    """The log likelihood of a negative binomial, less that of the transformed column as a rounded Gaussian.

    Rows with like `predictions` form a group. Both laws get a mean for each group, and one spread.
    """
    bounds = np.quantile(predictions, np.arange(1, COUNT_GROUPS) / COUNT_GROUPS)
    groups = np.unique(np.searchsorted(bounds, predictions.round(9), "right"), return_inverse=True)[1]
    sizes, scaled = np.bincount(groups), column.transformed(values)
    means, centres = (np.bincount(groups, each) / sizes for each in (values, scaled))
    spread = (scaled - centres[groups]).std() + 1e-9
    (groups, values), times = np.unique([groups, values.astype(int)], axis=1, return_counts=True)
    low, high = (
        (column.transformed(np.maximum(values + half, 1e-9 - column.offset)) - centres[groups]) / spread
        for half in (-0.5, 0.5)
    )
    gaussian = np.log(np.maximum(norm.cdf(high) - norm.cdf(low), norm.sf(low) - norm.sf(high)) + TINY)
    phi = np.geomspace(*DISPERSIONS, 40)[:, None]
    return float(
        (nbinom.logpmf(values, 1 / phi, 1 / (1 + phi * means[groups])) @ times).max() - gaussian @ times
    )
