"""Which of many lags are worth a column. The scores' work grows with the square of the columns."""

from functools import cache

import numpy as np

from ..groups import centred
from .stepwise import forward_selection, past_term_cost


class LaggedGram:
    """The Gram matrix of `series` (variables, all rows) at lags 0 to `depth`, computed a row at a time.

    Column ``k * variables + i`` is ``series[i, rows - k]``, centred within `groups` (all rows,).
    """

    def __init__(self, series: np.ndarray, rows: np.ndarray, groups: np.ndarray, depth: int) -> None:
        """Prepare the Gram matrix of `series` (variables, all rows) at lags 0 to `depth`, over `rows`.

        Column ``k * variables + i`` is ``series[i, rows - k]``, centred within `groups` (all rows,). `rows`
        are positions of at least `depth`. Only the diagonal is computed now; each row is computed and
        cached on demand.
        """
        self._series = series
        self._rows = rows
        self._groups = groups[rows]
        self._lags = range(depth + 1)
        self._cached_row = cache(self._row)
        self._diagonal = np.hstack([(self._lagged(series, lag) ** 2).sum(axis=1) for lag in self._lags])

    def __len__(self) -> int:
        return len(self._diagonal)

    def __getitem__(self, column: int) -> np.ndarray:
        return self._cached_row(column)

    def diagonal(self) -> np.ndarray:
        return self._diagonal

    def _lagged(self, values: np.ndarray, lag: int) -> np.ndarray:
        """`values` (..., all rows), `lag` steps before the chosen rows, centred within groups."""
        return centred(values[..., self._rows - lag], self._groups)

    def _row(self, column: int) -> np.ndarray:
        """One row (columns,) of the Gram matrix of lagged series: the products of `column` with all columns.

        Column ``k * variables + i`` is ``_series[i, _rows - k]``, centred within groups, for k in
        `_lags`. Centring one factor of a product gives the same sum as centring both, so the other
        columns are used uncentred.
        """
        variables, length = self._series.shape
        own_lag, variable = divmod(column, variables)
        padded = np.zeros(length)
        padded[self._rows] = self._lagged(self._series[variable], own_lag)  # 0 outside the fitted rows
        # Each product is the sum over t of series[:, t - lag] padded[t].
        return np.hstack([self._series[:, : length - lag] @ padded[lag:] for lag in self._lags])


def predictive_lags(
    series: np.ndarray, rows: np.ndarray, groups: np.ndarray, depth: int
) -> set[tuple[int, int]]:
    """The (variable, lag) up to `depth` that forward selection takes to predict any variable on `rows`.

    `series` (variables, all rows) is centred, and `groups` (all rows,) get an intercept each. Each variable
    is predicted twice: from the past alone, and from the other variables' present too, so lag 0 may be among
    the results. Absolute values are candidates as well, which finds an effect that is U-shaped.

    `rows` are positions with at least `depth` rows of past. A term enters if it gains more log
    likelihood than `past_term_cost`.
    """
    size = len(series)
    gram = LaggedGram(np.vstack([series, abs(series)]), rows, groups, depth)
    cost = past_term_cost(len(rows), len(np.unique(groups)), len(gram))
    # At each lag in turn, `gram` has the variables and then their absolute values.
    columns = np.arange(len(gram))
    variables = columns % size
    lags = columns // (2 * size)
    chosen = []
    for target in range(size):
        chosen += forward_selection(gram, target, lags > 0, len(rows), cost)
        chosen += forward_selection(gram, target, (lags > 0) | (variables != target), len(rows), cost)
    return {(int(variables[column]), int(lags[column])) for column in chosen}
