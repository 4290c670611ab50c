"""Choose which parents act nonlinearly, and with how many spline functions."""

from dataclasses import dataclass

import numpy as np

from ...constants import JITTER, SCREENING_SHARE
from .moments import Moments

#: Under "additive" a curve has one even and one odd function at least.
LEAST_ADDITIVE_SPLINES = 2


@dataclass(frozen=True)
class Curves:
    """Which parents get a spline."""

    always: bool  # or only where it gains more than it costs


def choose_splines(
    moments: Moments, children: np.ndarray, parents: np.ndarray, costs: np.ndarray, always: bool
) -> np.ndarray:
    """Each parent's number of spline functions (batch, parents), by forward selection within domains.

    `children` is (batch,), `parents` (batch, parents), and ``costs[m - 1]`` the nats that m functions cost. A
    nominal parent gets all its contrasts. With `always`, any other with a basis gets `LEAST_ADDITIVE_SPLINES`
    or more, if it has them. Otherwise a score test must first gain `SCREENING_SHARE` of some cost.
    """
    sizes = np.arange(1, moments.spline_features.shape[1] + 1)
    allowed = moments.spline_features[parents] != moments.zero  # (batch, parents, sizes)
    if always:
        allowed &= sizes >= np.minimum(allowed.sum(axis=-1, keepdims=True), LEAST_ADDITIVE_SPLINES)
    contrasts = moments.level_counts[parents][:, :, None]
    nominal = contrasts > 0
    allowed = np.where(nominal, sizes == contrasts, allowed)
    costs = np.where(allowed, np.where(nominal, -np.inf, costs), np.inf)

    examined = np.ones(len(children), bool)
    if not always:
        examined = (_score_test_gains(moments, children, parents) > SCREENING_SHARE * costs).any(axis=(1, 2))
    spline_counts = np.zeros_like(parents)
    if examined.any():
        scatter = _given_the_lines(moments, children[examined], parents[examined])
        least_gain = -np.inf if always else 0
        spline_counts[examined] = _forward_selection(scatter, costs[examined], moments.rows, least_gain)
    return spline_counts


def _score_test_gains(moments: Moments, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """About what each parent's first m spline functions add to the log likelihood: (batch, parents, m).

    A function adds ``N r^2 / 2``, where r is its partial correlation with the child given the parents' lines.
    The functions are taken as uncorrelated.
    """
    functions = moments.spline_features[parents].reshape(len(parents), -1)
    others = np.column_stack([functions, children])
    crossed = moments.within[parents[:, :, None], others[:, None]]
    slopes = np.linalg.inv(moments.gram(parents)) @ crossed
    variances = moments.within[others, others] - (slopes * crossed).sum(axis=1)
    variances = np.maximum(variances, JITTER * moments.rows)
    covariances = moments.within[children[:, None], others] - (slopes * crossed[:, :, -1:]).sum(axis=1)
    squared_correlations = covariances[:, :-1] ** 2 / variances[:, :-1] / variances[:, -1:]
    return moments.rows / 2 * squared_correlations.reshape(*parents.shape, -1).cumsum(axis=-1)


def _given_the_lines(moments: Moments, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """The scatter (batch, f, f) of the parents' splines and the child, with the parents partialled out."""
    count = parents.shape[1]
    functions = moments.spline_features[parents].reshape(len(parents), -1)
    gram = moments.gram(np.column_stack([parents, functions, children]))
    return _partial_out(gram[:, count:, count:], gram[:, :count, count:], gram[:, :count, :count])


def _forward_selection(scatter: np.ndarray, costs: np.ndarray, rows: float, least_gain: float) -> np.ndarray:
    """The number of spline functions (batch, parents) that greedy selection takes of each parent.

    `scatter` (batch, f, f) is of each parent's functions and then the child. `costs` (batch, parents, m) are
    the nats for a parent's first m functions. Each step takes the parent and the m with the highest
    ``-rows / 2 log(1 - partial R^2) - cost``, if that exceeds `least_gain`, and partials those functions out.
    No parent is taken twice.
    """
    batch, count, most = costs.shape
    positions = np.arange(count * most).reshape(count, most)  # of each parent's functions in `scatter`
    spline_counts = np.zeros((batch, count), int)
    members = np.arange(batch)  # those that are still selecting
    for _ in range(count):
        blocks = scatter[:, positions[:, :, None], positions[:, None]] + JITTER * rows * np.eye(most)
        whitened = np.linalg.solve(np.linalg.cholesky(blocks), scatter[:, positions, -1:])[..., 0]
        explained = np.cumsum(whitened**2, axis=-1) / scatter[:, -1:, -1:]
        gains = -rows / 2 * np.log(np.maximum(1 - explained, JITTER)) - costs[members]
        gains[spline_counts[members] > 0] = -np.inf
        gains = gains.reshape(len(members), -1)
        going_on = gains.max(axis=1) > least_gain
        if not going_on.any():
            break
        if not going_on.all():
            members = members[going_on]
            scatter = scatter[going_on]
        parent, last = np.divmod(gains[going_on].argmax(axis=1), most)
        spline_counts[members, parent] = last + 1

        # The functions that are not taken become an identity matrix, unrelated to the rest.
        taken = (np.arange(most) <= last[:, None])[:, :, None]
        crossed = scatter[np.arange(len(members))[:, None], positions[parent]] * taken
        block = np.where(taken & taken.swapaxes(1, 2), blocks[going_on, parent], np.eye(most))
        scatter = _partial_out(scatter, crossed, block)
    return spline_counts


def _partial_out(scatter: np.ndarray, crossed: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The Schur complement ``scatter - crossed' block^-1 crossed``, of (b, f, f), (b, t, f) and (b, t, t)."""
    whitened = np.linalg.inv(np.linalg.cholesky(block)) @ crossed
    explained = whitened.swapaxes(1, 2) @ whitened
    return np.subtract(scatter, explained, out=explained)
