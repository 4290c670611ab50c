"""Functions of the innovations whose mean moves when a mean, a spread or a correlation changes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ..constants import TINY
from .constants import LEAST_PERIOD_ROWS, WINSOR_SDS

#: Pairs whose correlation is watched. It bounds the memory at 100 MB or so.
MOST_PAIRS = 200
#: This share of the differences is winsorised before they set the scale. A Gaussian's sd loses 2% by that.
WINSORISED_SHARE = 0.02
#: The width of the running median, which then follows a period of the least length and nothing shorter.
MEDIAN_ROWS = 2 * LEAST_PERIOD_ROWS + 1


class Feature(NamedTuple):
    values: np.ndarray  # (rows,)
    noise: np.ndarray  # (rows,): the same without their running median. Its differences give the variance
    point_mass: bool  # whether it comes from a variable with one, so that it may be made of rare events


def break_features(innovations: np.ndarray, point_mass: np.ndarray) -> Iterator[Feature]:
    """Yield series (rows,) whose means move when a mean, a spread or a correlation of `innovations` changes.

    `innovations` (variables, rows) are autoregression residuals, NaN where missing; the series are 0 there.
    Each whitened variable is split into a running median and noise, winsorised at `WINSOR_SDS`. The series
    are their sum, the noise's centred absolute value, and products of ``tanh(noise)`` for the
    `_likely_pairs`. A variable marked in `point_mass` (variables,) has many ties, and its rare values are no
    outliers. So it is only standardised, takes no tanh, and has no series of absolute values.

    Each `Feature` is (the series, the same without its running median, whether a point mass enters it).
    """
    seen = ~np.isnan(innovations)
    unchanged = point_mass[:, None]
    standardised, whitened = _whitened(_centred_where_seen(innovations, seen), point_mass)
    medians = np.where(unchanged, 0, [median_filter(row, MEDIAN_ROWS) for row in whitened])
    noise = np.where(unchanged, standardised, np.clip(whitened - medians, -WINSOR_SDS, WINSOR_SDS)) * seen
    yield from map(Feature, medians * seen + noise, noise, point_mass)

    sizes = _centred_where_seen(abs(noise), seen)
    for size in sizes[~point_mass]:
        yield Feature(size, size, False)

    bounded = np.where(unchanged, noise, np.tanh(noise))
    for first, second in _likely_pairs(sizes):
        product = bounded[first] * bounded[second]
        yield Feature(product, product, point_mass[first] or point_mass[second])


def _centred_where_seen(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """`values` (variables, rows) less the mean of each variable's `seen` cells, and 0 in its other cells."""
    totals = np.where(seen, values, 0).sum(axis=1, keepdims=True)
    counts = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    return np.where(seen, values - totals / counts, 0)


def _whitened(values: np.ndarray, point_mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`values` (variables, rows) standardised, and also those times ``(R + I variables / rows)^(-1/2)``.

    The variances and the correlation matrix R are those of the first differences over root 2, which a break
    hardly moves. The differences are winsorised, except for the variables marked in `point_mass`.
    """
    differences = np.diff(values) / math.sqrt(2)  # (variables, rows - 1); "rows" in the ridge is this count
    variables, count = differences.shape
    quantiles = np.quantile(abs(differences), 1 - WINSORISED_SHARE, axis=1)
    # Clips the largest `WINSORISED_SHARE` of each variable.
    bounds = np.where(point_mass, np.inf, quantiles)[:, None]
    differences = differences.clip(-bounds, bounds)
    scales = np.sqrt((differences**2).mean(axis=1, keepdims=True)) + TINY
    differences /= scales
    eigenvalues, vectors = np.linalg.eigh(differences @ differences.T / count)
    ridge = variables / count  # about the sampling variance of an eigenvalue, which must not be magnified
    inverse_root = vectors / np.sqrt(np.maximum(eigenvalues, 0) + ridge) @ vectors.T
    standardised = values / scales
    return standardised, inverse_root @ standardised


def _likely_pairs(sizes: np.ndarray) -> np.ndarray:
    """The `MOST_PAIRS` pairs of variables with the largest absolute covariance of `sizes`: (pairs, 2).

    `sizes` (variables, rows) are centred absolute residuals. If the slope between two variables changes over
    time, their absolute residuals go together.
    """
    first, second = np.triu_indices(len(sizes), 1)
    covariances = abs(sizes @ sizes.T)[first, second]
    return np.column_stack([first, second])[np.argsort(-covariances, kind="stable")[:MOST_PAIRS]]
