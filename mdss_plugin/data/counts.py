"""Tell which columns have a point mass, and which of those are better described as counts."""

import numpy as np
from scipy.special import gammaln, ndtr, xlogy

from ..constants import DISPERSIONS, TINY
from ..groups import group_sums
from .columns import Column

#: A larger share of rows on one value is a point mass. A Gaussian rounded to a quarter of its sd has 0.1.
MOST_TIED_SHARE = 0.1
#: Rows are grouped by deciles of their prediction, as in the Hosmer-Lemeshow test.
COUNT_GROUPS = 10
#: The overdispersions that are tried. Neighbours differ by a third, which costs little likelihood.
DISPERSION_GRID = np.geomspace(*DISPERSIONS, 40)


def has_point_mass(values: np.ndarray) -> bool:
    """Whether `values` (rows,) has a point mass: one value in over `MOST_TIED_SHARE` of the measured rows."""
    seen = values[~np.isnan(values)]
    _, ties = np.unique(seen, return_counts=True)
    return bool(ties.max(initial=0) > MOST_TIED_SHARE * len(seen))


def may_be_count(values: np.ndarray) -> bool:
    """Whether `values` (rows,), with NaN where missing, look like a count that is often 0 or 1.

    They must be whole numbers, their minimum must be 0, and 1 must occur. Over `MOST_TIED_SHARE` of the
    measured values must be 0 or 1, since larger counts are served as well by a transform.
    """
    if np.nanmin(values, initial=1) != 0 or not (values == 1).any() or (values > np.floor(values)).any():
        return False
    return bool((values <= 1).sum() > MOST_TIED_SHARE * np.isfinite(values).sum())


def gain_as_count(column: Column, values: np.ndarray, predictions: np.ndarray) -> float:
    """The log likelihood of `values` as a negative binomial, less that as a rounded, transformed Gaussian.

    `values` (rows,) are whole numbers from 0, without NaN, and `column` gives the transform. The rows are put
    into `COUNT_GROUPS` groups by the quantiles of `predictions` (rows,), and both models get a mean for each
    group. The Gaussian has one pooled maximum likelihood sd, and the negative binomial the best dispersion in
    `DISPERSION_GRID`. The result is in nats, and positive if the count model fits better.
    """
    predictions = predictions.round(9)  # so that tied ones fall on the same side of a quantile
    deciles = np.quantile(predictions, np.arange(1, COUNT_GROUPS) / COUNT_GROUPS)
    _, groups = np.unique(np.searchsorted(deciles, predictions, "right"), return_inverse=True)
    sizes = np.bincount(groups)
    transformed = column.transformed(values)
    means = group_sums(values, groups) / sizes
    centres = group_sums(transformed, groups) / sizes
    sd = (transformed - centres[groups]).std() + 1e-9

    # Each pair of a value and a group is evaluated once.
    _, first, repeats = np.unique(values * COUNT_GROUPS + groups, return_index=True, return_counts=True)
    # (dispersions, distinct pairs) times the pairs' frequencies gives a log likelihood for each dispersion.
    as_count = _negative_binomial(values[first], means[groups[first]], DISPERSION_GRID[:, None]) @ repeats
    as_gaussian = _rounded_gaussian(column, values[first], centres[groups[first]], sd) @ repeats
    return float(as_count.max() - as_gaussian)


def _negative_binomial(counts: np.ndarray, means: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
    """log P(counts) at the variance ``mean + dispersion mean^2``, for a dispersion > 0. Arrays broadcast."""
    size = 1 / dispersion
    log_coefficient = gammaln(counts + size) - gammaln(size) - gammaln(counts + 1)
    odds = dispersion * means
    return log_coefficient + xlogy(counts, odds) - (counts + size) * np.log1p(odds)


def _rounded_gaussian(column: Column, counts: np.ndarray, centres: np.ndarray, sd: float) -> np.ndarray:
    """log P(count - 1/2 < x < count + 1/2), where the transformed x is N(centre, sd^2). Arrays are (rows,).

    The lower end stops at the edge of the transform's range, which is ``-column.offset``.
    """
    low = (column.transformed(np.maximum(counts - 0.5, 1e-9 - column.offset)) - centres) / sd
    high = (column.transformed(counts + 0.5) - centres) / sd
    # The two forms are equal, but each loses its digits in one tail.
    return np.log(np.maximum(ndtr(high) - ndtr(low), ndtr(-low) - ndtr(-high)) + TINY)
