"""What is left of a variable's move once its causes are allowed for."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...constants import ROWS_PER_SPLINE
from .baseline import Scores, distance

#: A slope holds within the baseline's range, and at least within so many sds.
LEARNT_SDS = 4.0
#: Beyond that range, a cause may move its effect by anything from 0 to so many sds for each of its own. A
#: slope learnt at rest is too flat by the reliability of the cause, which is seldom under a third.
STEEPEST_SLOPE = 3.0
#: A cause is named where it explains this share of a move, and the move is this many sds.
LEAST_EXPLAINED, LEAST_MOVE = 0.25, 0.5


class Explanation(NamedTuple):
    moved: float
    unexplained: float
    explained_by: str


def explain(child: Scores, parents: Mapping[str, Scores], doubted: set[str]) -> Explanation:
    """By a regression on the baseline's rows, which is not carried outside their range.

    Outside it, the `doubted` parents explain nothing: they may be the effects.
    """
    moved = distance(*child)
    known, seen = (~np.isnan(each[:, 0]) for each in child)
    if not parents or not known.any() or not seen.any():
        return Explanation(moved, moved, "")
    owners = np.repeat(list(parents), [each.before.shape[1] for each in parents.values()])
    before = np.nan_to_num(np.hstack([each.before[known] for each in parents.values()]))
    after = np.nan_to_num(np.hstack([each.after[seen] for each in parents.values()]))
    inside = after.clip(
        np.minimum(before.min(axis=0), -LEARNT_SDS), np.maximum(before.max(axis=0), LEARNT_SDS)
    )
    beyond = abs(after - inside)
    usual_parts, parts, slopes = _additive_fit(before, child.before[known], inside)
    usual, residuals = child.before[known] - usual_parts.sum(axis=1), child.after[seen] - parts.sum(axis=1)
    outside, trusted = beyond.any(axis=1).mean(), ~np.isin(owners, list(doubted))

    # The least that is left under any slope. Far outside, even what the range's end gave is in doubt.
    slack = abs(parts) * np.minimum(beyond / LEARNT_SDS, 1)[..., None]
    slack += (STEEPEST_SLOPE * beyond * trusted)[..., None]
    least = distance(
        usual, np.sign(residuals) * np.maximum(abs(residuals) - slack.sum(axis=1), 0), 1 - outside
    )
    # What the learnt slope leaves counts too, but only as a fraction of the cause's own move.
    along_the_line = distance(usual, residuals - (after - inside) * trusted @ slopes)
    learnt = trusted & before.any(axis=0)
    most = min(moved, np.sqrt(((beyond * learnt) ** 2).mean(axis=0)).max() / STEEPEST_SLOPE)
    unexplained = max(least, min(along_the_line, most))
    if outside > 0.5:
        unexplained = min(unexplained, moved)
    # A variable has also moved if it stayed where its causes would have moved it.
    moved = max(moved, unexplained)
    if moved < LEAST_MOVE or unexplained > (1 - LEAST_EXPLAINED) * moved:
        return Explanation(moved, unexplained, "")
    shares = (
        abs(parts.mean(axis=0)).max(axis=1)
        + slack.mean(axis=0).max(axis=1)
        + 1e-3 * parts.std(axis=0).max(axis=1)
    )
    return Explanation(moved, unexplained, str(owners[shares.argmax()]))


def _additive_fit(before: np.ndarray, child: np.ndarray, after: np.ndarray) -> list[np.ndarray]:
    """What each column adds to each of the child's, as (rows, columns, k), in the baseline and after it.
    Then the slopes (columns, k) of a straight fit.

    Where the rows allow, a column has a square and a cube, which stay level beyond the baseline's range.
    """
    degree = 3 if len(before) >= 3 * ROWS_PER_SPLINE * before.shape[1] else 1
    low, high = np.quantile(before, [0.005, 0.995], axis=0)

    def powers(values: np.ndarray) -> np.ndarray:
        bounded = np.tanh(values.clip(low, high) / LEARNT_SDS)
        return np.stack([values, *(bounded**power for power in range(2, degree + 1))], axis=-1)

    means = powers(before).mean(axis=0)
    design = (powers(before) - means).reshape(len(before), -1)
    ridge = np.diag(np.tile([1.0, 0.3, 0.3][:degree], before.shape[1]))
    weights = np.linalg.solve(design.T @ design + ridge, design.T @ child).reshape(*means.shape, -1)
    straight = before - before.mean(axis=0)
    slopes = np.linalg.solve(straight.T @ straight + np.eye(len(means)), straight.T @ child)
    return [
        *(np.einsum("rcp,cpk->rck", powers(values) - means, weights) for values in (before, after)),
        slopes,
    ]
