"""Which of many lags are worth a column. The scores' work grows with the square of the columns."""

from functools import cache

import numpy as np

from ..groups import centred
from .constants import MEMORY_LAGS
from .memory import forward_selection, past_term_cost


class LaggedScatter:
    """The scatter within groups of all variables at all lags, a row at a time as it is asked for.

    Variable i at lag k has the place ``k * variables + i``.
    """

    def __init__(self, series: np.ndarray, rows: np.ndarray, groups: np.ndarray, depth: int) -> None:
        self._series, self._rows, self._groups, self._lags = series, rows, groups[rows], range(depth + 1)
        self._row = cache(self._products)
        self._squares = np.hstack([(self._columns(slice(None), lag) ** 2).sum(axis=1) for lag in self._lags])

    def __len__(self) -> int:
        return len(self._squares)

    def __getitem__(self, place: int) -> np.ndarray:
        return self._row(place)

    def diagonal(self) -> np.ndarray:
        return self._squares

    def _columns(self, variables: slice, lag: int) -> np.ndarray:
        return centred(self._series[variables][:, self._rows - lag], self._groups)

    def _products(self, place: int) -> np.ndarray:
        (lag, variable), length = divmod(place, len(self._series)), self._series.shape[1]
        column = np.bincount(self._rows, self._columns(slice(variable, variable + 1), lag)[0], length)
        return np.hstack([self._series[:, : length - lag] @ column[lag:] for lag in self._lags])


def telling_lags(
    series: np.ndarray, rows: np.ndarray, groups: np.ndarray, depth: int
) -> set[tuple[int, int]]:
    """The (row of `series`, lag) that help to predict some row: with the others' present given, or without.

    A row's distance from its mean is tried too, which finds an effect that is a hump.
    """
    size = len(series)
    if depth <= MEMORY_LAGS:
        return set()
    scatter = LaggedScatter(np.vstack([series, abs(series)]), rows, groups, depth)
    places, price = np.arange(len(scatter)), past_term_cost(len(rows), len(np.unique(groups)), len(scatter))
    return {
        (place % size, place // (2 * size))
        for target in range(size)
        for candidates in (places >= 2 * size, (places >= 2 * size) | (places % size != target))
        for place in forward_selection(scatter, target, candidates, len(rows), price)
    }
