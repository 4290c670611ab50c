"""One domain's rows against a baseline's, variable by variable."""

from collections.abc import Mapping

import numpy as np

from ...constants import RESIDUAL_ROWS
from ...data.rows import Rows
from .baseline import Scores, distance, standard_scores
from .explanation import Explanation, explain

#: For each variable, its possible causes, and whether each is settled as one.
Causes = Mapping[str, Mapping[str, bool]]


class Comparison:
    """`before` and `after` are places in `rows`. No outlier is left out, since those are the subject."""

    def __init__(
        self, rows: Rows, causes: Causes, before: np.ndarray, after: np.ndarray, weighted: bool = True
    ) -> None:
        self._rows, self._causes = rows, causes
        self._before, self._after = (
            _weighted(rows, places) if weighted else places for places in (before, after)
        )
        self._scores: dict[str, Scores] = {}

    def scores(self, name: str) -> Scores:
        if name not in self._scores:
            rows = self._rows
            before, after = rows.values(name, self._before), rows.values(name, self._after)
            self._scores[name] = standard_scores(rows.columns[name], before, after, rows.units[self._before])
        return self._scores[name]

    def explanation(self, name: str) -> Explanation:
        """Along an open edge, a move is put down to a larger one, whichever way the best graph points."""
        causes, moved = dict(self._causes.get(name, {})), distance(*self.scores(name))
        for other, its_causes in self._causes.items():
            if not its_causes.get(name, True) and distance(*self.scores(other)) > moved:
                causes[other] = False
        doubted = {
            cause
            for cause, settled in causes.items()
            if not settled and distance(*self.scores(cause)) <= moved
        }
        return explain(self.scores(name), {cause: self.scores(cause) for cause in causes}, doubted)

    def has(self, name: str) -> bool:
        """Whether both sides measured it."""
        return not np.isnan(self.scores(name).after).all()

    def fell(self, name: str) -> bool:
        return bool(np.nansum(self.scores(name).after[:, 0]) < 0)


def _weighted(rows: Rows, places: np.ndarray) -> np.ndarray:
    """With survey weights, a systematic sample in proportion to them, in which rows repeat."""
    weights = rows.weights[places]
    if not len(places) or not np.ptp(weights):
        return places
    count = max(len(places), min(10 * len(places), RESIDUAL_ROWS))
    return places[np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) / count * weights.sum())]
