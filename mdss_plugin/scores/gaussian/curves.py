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

    `children` (batch,) and `parents` (batch, parents) index the variables of a batch of regressions.
    ``costs[m - 1]`` is the log likelihood that m functions must gain; 0 functions leave a parent linear. For
    a nominal parent the functions are contrasts of its levels, and it always gets them all.

    With `always`, any other parent with a spline basis gets at least `LEAST_ADDITIVE_SPLINES` functions, or
    all that it has. Otherwise a regression with no nominal parent stays linear unless, for some parent and m,
    the gain estimated by a score test exceeds `SCREENING_SHARE` of the cost.
    """
    # (batch, parents, m): -inf forces a number of functions, and inf forbids it.
    costs = _costs_of_allowed_sizes(moments, parents, costs, always)
    examined = np.ones(len(children), bool)
    if not always:
        examined = (_score_test_gains(moments, children, parents) > SCREENING_SHARE * costs).any(axis=(1, 2))
    spline_counts = np.zeros_like(parents)
    if examined.any():
        scatter = _scatter_given_linear_terms(moments, children[examined], parents[examined])
        least_gain = -np.inf if always else 0
        spline_counts[examined] = _forward_selection(scatter, costs[examined], moments.rows, least_gain)
    return spline_counts


def _costs_of_allowed_sizes(
    moments: Moments, parents: np.ndarray, costs: np.ndarray, always: bool
) -> np.ndarray:
    """The cost (batch, parents, m) of each parent's first m functions: ``costs[m - 1]``, or inf if forbidden.

    `parents` (batch, parents) indexes the variables. m may not exceed a parent's functions. With `always` it
    is at least `LEAST_ADDITIVE_SPLINES`, or all that the parent has. A nominal parent must take all its
    contrasts, at the cost -inf.
    """
    # `spline_features` (variables, most functions) has the column index of each variable's functions. It is
    # padded with `moments.zero`, the index of an all-zero column.
    sizes = np.arange(1, moments.spline_features.shape[1] + 1)
    allowed = moments.spline_features[parents] != moments.zero  # (batch, parents, sizes)
    if always:
        allowed &= sizes >= np.minimum(allowed.sum(axis=-1, keepdims=True), LEAST_ADDITIVE_SPLINES)
    contrasts = moments.level_counts[parents][:, :, None]  # (batch, parents, 1): 0 unless nominal
    nominal = contrasts > 0
    allowed = np.where(nominal, sizes == contrasts, allowed)
    return np.where(allowed, np.where(nominal, -np.inf, costs), np.inf)


def _score_test_gains(moments: Moments, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """About what each parent's first m spline functions add to the log likelihood: (batch, parents, m).

    `children` (batch,) and `parents` (batch, parents) index the variables. A function adds ``N r^2 / 2``, for
    N effective rows, where r is its partial correlation with the child given all parents' linear terms,
    within domains. The functions are taken as uncorrelated, so their gains are summed. `moments.within`
    (columns, columns) is the scatter within domains of all variables and spline functions.
    """
    # (batch, parents * m): the functions' columns in `within`. Padding is an all-zero column.
    functions = moments.spline_features[parents].reshape(len(parents), -1)
    others = np.column_stack([functions, children])  # (batch, f): the child is last
    crossed = moments.within[parents[:, :, None], others[:, None]]  # (batch, parents, f)
    slopes = np.linalg.inv(moments.gram(parents)) @ crossed
    # Both (batch, f), given the parents: the sums of squares, and the sums of products with the child.
    variances = moments.within[others, others] - (slopes * crossed).sum(axis=1)
    variances = np.maximum(variances, JITTER * moments.rows)
    covariances = moments.within[children[:, None], others] - (slopes * crossed[:, :, -1:]).sum(axis=1)
    squared_correlations = covariances[:, :-1] ** 2 / variances[:, :-1] / variances[:, -1:]
    return moments.rows / 2 * squared_correlations.reshape(*parents.shape, -1).cumsum(axis=-1)


def _scatter_given_linear_terms(moments: Moments, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """The scatter (batch, f, f) of the parents' spline functions and the child, given the linear terms.

    `children` (batch,) and `parents` (batch, parents) index the variables. The scatter is within domains,
    with the parents' own columns partialled out. Its f = parents * m + 1 rows are each parent's m functions
    in turn, padded with all-zero columns, and then the child.
    """
    count = parents.shape[1]
    # (batch, parents * m): the functions' column indices in `moments`.
    functions = moments.spline_features[parents].reshape(len(parents), -1)
    gram = moments.gram(np.column_stack([parents, functions, children]))  # the first `count` are the parents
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
        # (members, parents, m, m): the scatter of each parent's own functions, with a small ridge.
        blocks = scatter[:, positions[:, :, None], positions[:, None]] + JITTER * rows * np.eye(most)
        # (members, parents, m). Index -1 is the child.
        r_squared = _squares_explained_by_first(blocks, scatter[:, positions, -1:]) / scatter[:, -1:, -1:]
        gains = -rows / 2 * np.log(np.maximum(1 - r_squared, JITTER)) - costs[members]
        gains[spline_counts[members] > 0] = -np.inf
        gains = gains.reshape(len(members), -1)
        going_on = gains.max(axis=1) > least_gain
        if not going_on.any():
            break
        if not going_on.all():
            members = members[going_on]
            scatter = scatter[going_on]
        parent, last = np.divmod(gains[going_on].argmax(axis=1), most)  # `last` is m - 1
        spline_counts[members, parent] = last + 1

        # The functions that are not taken become an identity matrix, unrelated to the rest.
        taken = (np.arange(most) <= last[:, None])[:, :, None]
        crossed = scatter[np.arange(len(members))[:, None], positions[parent]] * taken
        block = np.where(taken & taken.swapaxes(1, 2), blocks[going_on, parent], np.eye(most))
        scatter = _partial_out(scatter, crossed, block)
    return spline_counts


def _squares_explained_by_first(gram: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """The sums of squares (..., m) of y that least squares on the first 1, ..., m columns of X explains.

    `gram` (..., m, m) is ``X'X = L L'``, and `crossed` (..., m, 1) is ``X'y``. The Cholesky factor L is lower
    triangular, so the first k entries of ``L^-1 X'y`` depend on the first k columns alone.
    """
    whitened = np.linalg.solve(np.linalg.cholesky(gram), crossed)[..., 0]
    return np.cumsum(whitened**2, axis=-1)


def _partial_out(scatter: np.ndarray, crossed: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The scatter (batch, f, f) of f columns after regressing out t others: ``S - C' B^-1 C``.

    S is `scatter` (batch, f, f), of the f columns. B is `block` (batch, t, t), the positive definite scatter
    of the t others. C is `crossed` (batch, t, f), the sums of products between the two sets.
    """
    whitened = np.linalg.inv(np.linalg.cholesky(block)) @ crossed
    explained = whitened.swapaxes(1, 2) @ whitened
    return np.subtract(scatter, explained, out=explained)
