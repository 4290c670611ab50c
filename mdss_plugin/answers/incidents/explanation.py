"""What is left of a variable's move once its causes are allowed for."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...constants import KNOT_QUANTILE, ROWS_PER_SPLINE
from .baseline import Scores, distance

#: A slope holds within the baseline's range, and at least within so many sds.
LEARNT_SDS = 4.0
#: Beyond that range, a cause may move its effect by anything from 0 to so many sds for each of its own. A
#: slope learnt at rest is too flat by the reliability of the cause, which is seldom under a third.
STEEPEST_SLOPE = 3.0
#: A cause is named where it explains this share of a move, and the move is this many sds. Less is noise.
LEAST_EXPLAINED, LEAST_MOVE = 0.25, 0.5
#: The ridge penalties of a line, a square and a cube, in rows. The last two are on a smaller scale.
RIDGES = (1.0, 0.3, 0.3)


class Explanation(NamedTuple):
    moved: float  # in the baseline's sds
    unexplained: float  # likewise
    explained_by: str


class AdditiveFit:
    """A ridge regression of the child's k scores on those of its parents, over the baseline's rows.

    Where the rows allow, each column x also has ``tanh(x / LEARNT_SDS)`` squared and cubed, which stay level
    beyond the baseline's outer quantiles.
    """

    def __init__(self, parents: np.ndarray, child: np.ndarray) -> None:
        """Ridge-regress `child` (rows, k) on the centred terms of `parents` (columns, rows), by `RIDGES`.

        Each column has a linear term. With at least ``3 * ROWS_PER_SPLINE`` rows per column it also has a
        bounded square and cube, which are constant outside `_range` (2, columns, 1), its quantiles at
        `KNOT_QUANTILE` from each end. `RIDGES` has the penalty of each of the three kinds. There is no
        intercept, so `child` should have a mean near 0. `_weights` (kinds, columns, k) are the coefficients.
        """
        columns, rows = parents.shape
        self._range = None
        if rows >= len(RIDGES) * ROWS_PER_SPLINE * columns:
            self._range = np.quantile(parents, [KNOT_QUANTILE, 1 - KNOT_QUANTILE], axis=1, keepdims=True)
        terms = self._terms(parents)  # (kinds, columns, rows), with the linear kind first
        self._means = terms.mean(axis=2, keepdims=True)
        # So the first `columns` rows of the design are the linear terms.
        design = (terms - self._means).reshape(-1, rows)
        gram = design @ design.T + np.diag(np.repeat(RIDGES[: len(terms)], columns))
        crossed = design @ child
        weights = np.linalg.solve(gram, crossed)
        self._weights = weights.reshape(len(terms), columns, -1)
        #: (rows, k)
        self.residuals = child - design.T @ weights
        #: (columns, k): those of a fit with the lines alone.
        self.slopes = np.linalg.solve(gram[:columns, :columns], crossed[:columns])

    def parts(self, parents: np.ndarray) -> np.ndarray:
        """(columns, rows, k): what each of `parents` (columns, rows) adds to the fitted scores."""
        return np.einsum("tcr,tck->crk", self._terms(parents) - self._means, self._weights)

    def _terms(self, parents: np.ndarray) -> np.ndarray:
        """The regressors (1 or 3, columns, rows) made from the standard scores `parents` (columns, rows).

        The first is x itself. Unless `_range` is None, which means a linear fit, the others are the
        square and the cube of ``tanh(x / LEARNT_SDS)``, with x clipped to `_range` (2, columns, 1): each
        column's lower and upper bound.
        """
        if self._range is None:
            return parents[None]
        bounded = np.tanh(parents.clip(*self._range) / LEARNT_SDS)
        square = bounded * bounded
        return np.array([parents, square, square * bounded])


def explain(child: Scores, moved: float, parents: Mapping[str, Scores], doubted: set[str]) -> Explanation:
    """How much of a variable's move away from its baseline is left unexplained by its causes, `parents`.

    `child` and each parent hold standard scores: `before` (baseline rows, k) and `after` (compared rows, k),
    with NaN where missing. `moved` is the child's `distance` between the two,
    ``hypot(change of mean, change of sd)``. The child is regressed on the parents in the baseline, with 0 for
    a missing parent. The unexplained part is the distance between the residuals before and after, or `moved`
    if there are no parents or no rows.

    To predict, parents are clipped to the baseline's range, at least +-`LEARNT_SDS`. Each residual is shrunk
    towards 0 by what parents beyond that range might explain. Those not in `doubted` are also extrapolated,
    and what that leaves, up to `moved`, is a floor. If most rows have a parent beyond, `moved` is a ceiling.

    Returns the move, raised to the unexplained part if that is larger, the unexplained part, and the parent
    that explains most. That name is "" unless the move is `LEAST_MOVE` or more, and at least the fraction
    `LEAST_EXPLAINED` of it is explained.
    """
    # A missing value is NaN in all k columns, so the first will do.
    seen_before, seen_after = ~np.isnan(child.before[:, 0]), ~np.isnan(child.after[:, 0])
    if not parents or not seen_before.any() or not seen_after.any():
        return Explanation(moved, moved, "")
    # The parent of each score column. `before` and `after` are (columns, rows in which the child is seen).
    names = [name for name, scores in parents.items() for _ in scores.before.T]
    before = _columns([scores.before for scores in parents.values()], seen_before)
    after = _columns([scores.after for scores in parents.values()], seen_after)
    low = before.min(axis=1, keepdims=True, initial=-LEARNT_SDS)
    high = before.max(axis=1, keepdims=True, initial=LEARNT_SDS)
    inside = after.clip(low, high)
    beyond = after - inside
    trusted_beyond = beyond * np.array([[name not in doubted] for name in names])
    share_outside = beyond.any(axis=0).mean()

    fit = AdditiveFit(before, child.before[seen_before])
    parts = fit.parts(inside)  # (columns, rows, k): each column's part of the prediction
    residuals = child.after[seen_after] - parts.sum(axis=0)
    slack = _most_explained_beyond_range(parts, beyond, trusted_beyond)  # (columns, rows, k)
    least_residuals = np.sign(residuals) * np.maximum(abs(residuals) - slack.sum(axis=0), 0)
    # The shrinking narrows the residuals, so a fall in their sd counts only by the share of rows inside.
    unexplained = distance(fit.residuals, least_residuals, 1 - share_outside)
    if trusted_beyond.any():  # the slack must not excuse a child that is far off the extrapolated line
        varied = np.count_nonzero(before, axis=1) > 0
        off_the_line = _distance_from_extrapolated_line(fit, residuals, trusted_beyond, varied)
        unexplained = max(unexplained, min(off_the_line, moved))
    if share_outside > 0.5:
        unexplained = min(unexplained, moved)

    # A variable has also moved if it stayed where its causes would have moved it.
    moved = max(moved, unexplained)
    if moved < LEAST_MOVE or unexplained > (1 - LEAST_EXPLAINED) * moved:
        return Explanation(moved, unexplained, "")
    return Explanation(moved, unexplained, names[_main_cause(parts, slack)])


def _most_explained_beyond_range(parts: np.ndarray, beyond: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """(columns, rows, k): how much of a residual each parent may explain by leaving the baseline's range.

    A parent that is b = `beyond` (columns, rows) sds outside puts ``min(|b| / LEARNT_SDS, 1)`` of its part of
    the prediction, `parts` (columns, rows, k), in doubt. It may also move the child by `STEEPEST_SLOPE` times
    `trusted` (columns, rows), which is b, or 0 for a parent that is not to be extrapolated.
    """
    in_doubt = abs(parts) * np.minimum(abs(beyond) / LEARNT_SDS, 1)[..., None]
    return in_doubt + STEEPEST_SLOPE * abs(trusted)[..., None]


def _distance_from_extrapolated_line(
    fit: AdditiveFit, residuals: np.ndarray, beyond: np.ndarray, varied: np.ndarray
) -> float:
    """The `distance` of `residuals` (rows, k) from the `fit`'s own, once its linear slopes are extrapolated.

    `beyond` (columns, rows) is how far the parents lie outside the fitted range, and `fit.slopes` is
    (columns, k). As the slopes may be wrong out there, the result is capped at the largest root mean square
    of `beyond` over `STEEPEST_SLOPE`, among the columns marked as having `varied` in the fit; 0 if none did.
    """
    left = distance(fit.residuals, residuals - beyond.T @ fit.slopes)
    cause_moves = np.sqrt((beyond[varied] ** 2).mean(axis=1))
    return min(left, cause_moves.max(initial=0) / STEEPEST_SLOPE)


def _columns(scores: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Stack the columns of `scores`, each (all rows, k), as one array (sum of the k, kept rows).

    The mask `rows` (all rows,) marks those to keep. NaN becomes 0, the baseline's mean in standard scores.
    """
    columns = np.vstack([each.T for each in scores]).compress(rows, axis=1)
    columns[np.isnan(columns)] = 0
    return columns


def _main_cause(parts: np.ndarray, slack: np.ndarray) -> int:
    """The column with the largest |mean part| + mean slack, both (columns, rows, k). Spread breaks ties."""
    means = abs(parts.mean(axis=1)).max(axis=1) + slack.mean(axis=1).max(axis=1)
    return int((means + 1e-3 * parts.std(axis=1).max(axis=1)).argmax())
