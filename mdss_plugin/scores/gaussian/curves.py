"""Choose which parents act through a curve, and how rough it is."""

import numpy as np

from ...constants import JITTER, SCREENING_SHARE
from ...regression import least_squares
from .moments import Moments

#: Under "additive" a curve has one even and one odd function at least.
LEAST_ADDITIVE_SPLINES = 2


def choose_splines(
    moments: Moments,
    children: np.ndarray,
    parents: np.ndarray,
    costs: np.ndarray,
    everyone: bool,
) -> np.ndarray:
    """Pick each parent's number of spline functions by forward selection, within domains.

    ``costs[m - 1]`` is the price of m functions. With `everyone`, each parent that can bend does.
    A nominal parent always gets all its contrasts.
    """
    (batch, count), most = parents.shape, moments.spline_features.shape[1]
    blocks = moments.spline_features[parents]
    positions = np.arange(count * most).reshape(count, most)
    spline_counts, undecided = np.zeros_like(parents), np.arange(batch)
    available = blocks != moments.zero
    least = np.minimum(available.sum(axis=-1, keepdims=True), LEAST_ADDITIVE_SPLINES if everyone else 0)
    available &= np.arange(1, most + 1) >= least
    forced = moments.level_counts[parents][:, :, None]
    available = np.where(forced > 0, np.arange(1, most + 1) == forced, available)
    if not everyone:
        undecided = np.flatnonzero(
            _may_gain(moments, children, parents, available, costs) | forced.any(axis=(1, 2))
        )
        if not len(undecided):
            return spline_counts
    scatter = moments.gram(np.column_stack([parents, blocks.reshape(batch, -1), children])[undecided])
    scatter = _partial_out(scatter[:, count:, count:], scatter[:, :count, count:], scatter[:, :count, :count])
    for _ in range(count):
        own = scatter[:, positions[:, :, None], positions[:, None, :]] + JITTER * moments.rows * np.eye(most)
        steps = np.linalg.solve(np.linalg.cholesky(own), scatter[:, positions, -1:])[..., 0]
        explained = np.cumsum(steps**2, axis=-1) / scatter[:, -1:, -1:]
        gains = -moments.rows / 2 * np.log(np.maximum(1 - explained, JITTER)) - costs
        gains = np.where(available[undecided], np.where(forced[undecided] > 0, np.inf, gains), -np.inf)
        gains = gains.reshape(len(undecided), count * most)
        going = gains.max(axis=1) > (-np.inf if everyone else 0)
        if not going.any():
            break
        undecided, scatter = undecided[going], scatter[going]
        parent, last = np.divmod(gains[going].argmax(axis=1), most)
        spline_counts[undecided, parent] = last + 1
        available[undecided, parent] = False
        taken = (np.arange(most) <= last[:, None])[:, :, None]
        rows = np.take_along_axis(scatter, positions[parent][:, :, None], axis=1) * taken
        pivot = own[going][np.arange(len(parent)), parent] * taken * taken.swapaxes(1, 2)
        scatter = _partial_out(scatter, rows, pivot + ~taken * np.eye(most))
    return spline_counts


def _may_gain(
    moments: Moments, children: np.ndarray, parents: np.ndarray, available: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Mark the regressions in which a score test credits some curve with a share of its price."""
    count, functions = parents.shape[1], moments.spline_features[parents].reshape(len(parents), -1)
    family = np.column_stack([parents, children])
    gram, crossed = moments.gram(family), moments.within[family[:, :, None], functions[:, None]]
    loadings = np.linalg.inv(gram[:, :count, :count]) @ crossed[:, :count]
    left = moments.within[functions, functions] - (loadings * crossed[:, :count]).sum(axis=1)
    pulls = crossed[:, count] - (loadings * gram[:, :count, count:]).sum(axis=1)
    squares = least_squares(gram.transpose(1, 2, 0)).squares[:, None]
    shares = (pulls**2 / np.maximum(left, JITTER * moments.rows) / squares).reshape(available.shape)
    return (available & (moments.rows / 2 * shares.cumsum(axis=-1) > SCREENING_SHARE * costs)).any(
        axis=(1, 2)
    )


def _partial_out(scatter: np.ndarray, rows: np.ndarray, pivot: np.ndarray) -> np.ndarray:
    whitened = np.linalg.inv(np.linalg.cholesky(pivot)) @ rows
    return scatter - whitened.swapaxes(1, 2) @ whitened
