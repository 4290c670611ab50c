"""Choose a monotone transform for each skewed column that is never negative, and tell the counts.

The choice is Box and Cox's, one column at a time, given the others as they are then transformed.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..constants import LEAST_HIDDEN_ROWS, LEAST_VARIANCE_SHARE, RESIDUAL_ROWS, TINY
from .columns import Column
from .counts import gain_as_count, may_be_count

#: Only a column at least this skewed within domains is transformed: the usual bound of "fairly symmetric".
LEAST_SKEW = 0.5
#: A transform makes a result harder to read. So it must gain more than luck gives, and this much per row.
TRANSFORM_COST, LEAST_TRANSFORM_GAIN = 5.0, 0.01
#: The weight of a column's own symmetry, against straight relations to the others. At Box and Cox's 1, a
#: skewed cause that acts linearly would be bent; at 0, nothing would decide for a column with weak edges.
SYMMETRY_WEIGHT = 0.1

POWERS = (1.0, 0.5, 0.0)  # as it is, the square root, the log: those that a reader knows
PASSES = 2
MOST_OTHERS = 20  # columns on which one is regressed: those most like it


def with_transforms(columns: list[Column], values: np.ndarray, domains: np.ndarray) -> list[Column]:
    """`values` is columns x rows, with NaN where missing; `domains` codes each row."""
    free = [i for i, c in enumerate(columns) if not c.is_discrete and (c.kind == "count" or not c.declared)]
    if not (free := [i for i in free if not (values[i] < 0).any()]):
        return columns
    whole = [i for i in free if not columns[i].declared and may_be_count(values[i])]
    step = -(-len(domains) // RESIDUAL_ROWS)
    values, domains = values[:, ::step], domains[::step]
    skews = {i: _skew(_centred(values[i], domains)) for i in free if not columns[i].levels}
    # Each choice bears on the next, so the data set the order: the most skewed column goes first.
    rivals = {
        i: [_Rival(each, values[i], domains) for each in _rivals(columns[i], values[i])]
        for i in sorted((i for i in skews if skews[i] > LEAST_SKEW), key=lambda i: -skews[i])
    }
    if not rivals and not whole:
        return columns
    raw = np.array(
        [_drawn_in(_centred(c.transformed(v), domains)) for c, v in zip(columns, values, strict=True)]
    )
    # Two starts, since columns that need the same treatment can hold each other back.
    starts = [{i: some[0] for i, some in rivals.items()}]
    starts.append({i: max(some, key=lambda rival: rival.own_fit) for i, some in rivals.items()})
    chosen = max((_climb(start, rivals, raw.copy()) for start in starts), key=lambda end: end[0])[1]
    columns = list(columns)
    for index, rival in chosen.items():
        columns[index], raw[index] = rival.column, rival.values
    for index in whole:
        if _is_count(columns[index], values[index], _most_like(raw, index), domains):
            columns[index] = replace(columns[index], kind="count")
    return columns


def _is_count(column: Column, values: np.ndarray, others: np.ndarray, domains: np.ndarray) -> bool:
    """Like a transform, a count's law must pay its price. It is judged given the domain and the `others`."""
    seen = ~np.isnan(values)
    values, others, domains = values[seen], others[:, seen], domains[seen]
    means = pd.Series(scaled := column.transformed(values)).groupby(domains).transform("mean").to_numpy()
    return gain_as_count(column, values, means + _explained(scaled - means, others)) > _price(len(values))


def _price(rows: int) -> float:
    return TRANSFORM_COST + LEAST_TRANSFORM_GAIN * rows


def _explained(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(others @ others.T, others @ values, rcond=1e-10)[0] @ others


def _most_like(table: np.ndarray, index: int) -> np.ndarray:
    likeness = abs(table @ table[index])
    likeness[index] = -1
    return table[np.argsort(-likeness)[: min(len(table) - 1, table.shape[1] // 20, MOST_OTHERS)]]


class _Rival:
    """One transform of one column."""

    def __init__(self, column: Column, values: np.ndarray, domains: np.ndarray) -> None:
        transformed, self.seen = column.transformed(values), ~np.isnan(values)
        centred = _centred(transformed, domains)
        self.column, self.values = column, _drawn_in(centred)
        values, domains, centred = values[self.seen], domains[self.seen], centred[self.seen]
        # The Gaussian log likelihood: -sum_c n_c / 2 log(variance_c) + sum log |dy/dx|.
        counts, spread = np.bincount(domains), abs(transformed[self.seen] @ centred) / len(values)
        variances = (np.bincount(domains, centred**2) + LEAST_VARIANCE_SHARE * counts + 1) / (counts + 1)
        slopes = (column.power - 1) * np.log(values + column.offset) if column.power != 1 else np.zeros(1)
        jacobian = len(values) * (slopes.mean() + np.log((column.power or 1) / (spread + TINY)))
        price = _price(len(values)) * (column.power != 1)
        self.own_fit = SYMMETRY_WEIGHT * (jacobian - counts @ np.log(variances) / 2) - price

    def dependence(self, others: np.ndarray) -> float:
        """``-n / 2 log(1 - R^2)``, of a linear regression on `others` (columns, rows)."""
        values, others = self.values[self.seen], others[:, self.seen]
        residuals = values - _explained(values, others)
        return -len(values) / 2 * np.log(residuals @ residuals / (values @ values + TINY) + 1e-12)


def _climb(
    chosen: dict[int, _Rival], rivals: dict[int, list[_Rival]], current: np.ndarray
) -> tuple[float, dict[int, _Rival]]:
    """Return the sum of the columns' fits, and the choices. It overwrites `current`, the table's values."""
    fits = {}
    for index, rival in chosen.items():
        current[index] = rival.values
    for index, some in list(rivals.items()) * PASSES:
        others = _most_like(current, index)
        scores = [rival.own_fit + rival.dependence(others) for rival in some]
        chosen[index], fits[index] = some[int(np.argmax(scores))], max(scores)
        current[index] = chosen[index].values
    return sum(fits.values()), chosen


def _rivals(column: Column, values: np.ndarray) -> list[Column]:
    # For counts this gives log(x + 1). A smaller offset would tear the zeros away from the rest.
    offset = 0.0
    if (values == 0).any():
        positive = np.sort(values[values > 0])
        # The mean of a few around the 5% quantile, since it is saved, and one of them is a row's own.
        start = max(len(positive) // 20 - 1, 0)
        offset = float(positive[start : start + LEAST_HIDDEN_ROWS].mean())
    return [replace(column, power=power, offset=offset * (power != 1)) for power in POWERS]


def _centred(values: np.ndarray, domains: np.ndarray) -> np.ndarray:
    """Less each domain's mean, and scaled to a variance of 1."""
    centred = values - pd.Series(values).groupby(domains).transform("mean").to_numpy()
    centred /= np.nanmax(abs(centred), initial=0) + TINY
    return centred / (np.sqrt(np.nanmean(centred**2)) + TINY)


def _drawn_in(centred: np.ndarray) -> np.ndarray:
    """With the extremes clipped, so that wild values make neither skew nor dependence. NaN becomes 0."""
    clipped = np.clip(centred, *np.nanquantile(centred, [0.01, 0.99]))
    return np.nan_to_num(clipped - np.nanmean(clipped))


def _skew(centred: np.ndarray) -> float:
    values = _drawn_in(centred)[~np.isnan(centred)]
    return float(np.mean(values**3) / (np.mean(values**2) ** 1.5 + TINY))
