"""One domain's rows against a baseline's, variable by variable."""

from collections.abc import Collection, Mapping

import numpy as np

from ...constants import RESIDUAL_ROWS
from ...data.rows import Rows
from ...data.sampling import subsample
from .baseline import Scores, distance, standard_scores
from .explanation import Explanation, explain

#: For each variable, its possible causes, and whether each is settled as one.
Causes = Mapping[str, Mapping[str, bool]]
#: A weighted sample has up to so many times the rows, so that rounding the weights loses little.
MOST_REPEATS = 10
#: A sample of all rows serves as a baseline if one in so many of its rows is left. Drawing anew costs a pass
#: over the table, and a tenth of a full sample still fixes the baseline's mean to a few hundredths of an sd.
MOST_THINNING = 10


class Comparison:
    """`before` and `after` are places in `rows`. No outlier is left out, since those are the subject."""

    def __init__(
        self, rows: Rows, causes: Causes, before: np.ndarray, after: np.ndarray, weighted: bool = True
    ) -> None:
        self._rows = rows
        self._causes = causes
        self._before = _weighted(rows, before) if weighted else before
        self._after = _weighted(rows, after) if weighted else after
        self._groups = rows.units[self._before]
        self._scores: dict[str, Scores] = {}
        self._moves: dict[str, float] = {}

    def scores(self, name: str) -> Scores:
        """A column in the baseline's rows and in the compared ones, as standard scores of the baseline."""
        if name not in self._scores:
            before, after = self._rows.values(name, self._before), self._rows.values(name, self._after)
            self._scores[name] = standard_scores(self._rows.columns[name], before, after, self._groups)
        return self._scores[name]

    def moved(self, name: str) -> float:
        """A column's `distance` from the baseline, in the baseline's sds."""
        if name not in self._moves:
            self._moves[name] = distance(*self.scores(name))
        return self._moves[name]

    def explanation(self, name: str) -> Explanation:
        """How far a column moved from the baseline, and how much of that its causes leave unexplained.

        Across an edge of unsettled direction, a child that moved more counts as a cause too, and a parent
        that moved no more is `doubted`: it explains nothing beyond its range in the baseline.
        """
        moved = self.moved(name)
        parents = self._causes.get(name, {})
        doubted = {
            parent for parent, settled in parents.items() if not settled and self.moved(parent) <= moved
        }
        open_children = [
            child for child, its_causes in self._causes.items() if not its_causes.get(name, True)
        ]
        causes = [*parents, *(child for child in open_children if self.moved(child) > moved)]
        return explain(self.scores(name), moved, {cause: self.scores(cause) for cause in causes}, doubted)

    def has(self, name: str) -> bool:
        """Whether both sides measured the column."""
        return not np.isnan(self.scores(name).after).all()

    def fell(self, name: str) -> bool:
        """Whether its mean, or the share of its first nominal level, is below the baseline's."""
        return bool(np.nansum(self.scores(name).after[:, 0]) < 0)


def baseline_outside(rows: Rows, sample: np.ndarray, domains: Collection[int]) -> np.ndarray:
    """The positions of the rows outside these `domains`.

    They are those among the positions `sample` (n,) if at least ``n / MOST_THINNING`` of these lie outside,
    and otherwise a `subsample` of all the rows outside.
    """
    is_outside = np.ones(len(rows.labels) + 1, bool)  # by domain; the last, -1, is for rows of none
    is_outside[list(domains)] = False
    outside = sample[is_outside[rows.domains[sample]]]
    if MOST_THINNING * len(outside) >= len(sample):
        return outside
    return subsample(np.flatnonzero(is_outside[rows.domains]))


def _weighted(rows: Rows, places: np.ndarray) -> np.ndarray:
    """Row positions that stand for the rows at `places` (n,) as an unweighted sample.

    `rows.weights` (all rows,) are survey weights. If `places` is empty or its weights are equal, it is
    returned. Otherwise positions are repeated in proportion to their weights, by systematic sampling at the
    midpoints of equal steps of the cumulative weight. That sample has ``MOST_REPEATS * n`` rows, capped at
    `RESIDUAL_ROWS`, but at least n.
    """
    weights = rows.weights[places]
    if not len(places) or not np.ptp(weights):
        return places
    count = max(len(places), min(MOST_REPEATS * len(places), RESIDUAL_ROWS))
    marks = (np.arange(count) + 0.5) / count * weights.sum()
    return places[np.searchsorted(weights.cumsum(), marks)]
