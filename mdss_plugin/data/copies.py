"""Columns that are exact linear functions of others: alarms, multiples, totals and one-hot sets."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..constants import TINY
from .columns import Column
from .standardising import varies_within

#: A copy has 1 - R^2 below this, given its sources. Seven written digits leave less.
COLLINEAR = 1e-11
#: A standardised weight below this is rounding: about the square root of `COLLINEAR`.
LEAST_WEIGHT = 1e-5
#: On fewer rows, a column could lie on a line in a more complete one by chance.
LEAST_SHARED_ROWS = 30
#: So many rows, and so many more for each column, rule out nearly every table that has no copy.
SCREENING_ROWS, SCREENING_ROWS_PER_COLUMN = 2_000, 20


class Copy(NamedTuple):
    """``intercept + weights @ sources``, in the data's units or in codes of levels."""

    sources: tuple[str, ...]
    weights: tuple[float, ...]
    intercept: float

    @property
    def is_constant_sum(self) -> bool:
        """Whether this column and its two or more sources add up to a constant: every weight is -1."""
        return len(self.sources) > 1 and bool(np.allclose(self.weights, -1, atol=1e-4))


def copies_among(
    values: np.ndarray, columns: list[Column], counts: np.ndarray, depths: Mapping[str, int] | None = None
) -> dict[str, Copy]:
    """By name, the columns that are exact linear functions of others, each with its formula.

    `values` is (columns, rows), with NaN where missing, grouped into domains of `counts` rows. Only columns
    that vary within domains are examined. Which column of a collinear set counts as derived depends on the
    order of the search, which is first by name. If that finds a formula with several sources, the search is
    repeated in another order: by `depths` (for each name, how many columns the user says precede it; 0 if not
    given), then with each such formula's total (the column that is the sum of the rest) last, then by name.
    """
    varying = np.flatnonzero(varies_within(values, counts)).tolist()
    order = sorted(varying, key=lambda index: columns[index].name)
    copies = _functions_of_earlier_columns(values, columns, order)
    totals = {_total_of(name, copy) for name, copy in copies.items() if len(copy.sources) > 1}
    if not totals:
        return copies
    known = depths or {}
    # The sort is stable, so ties stay in the order of names.
    order.sort(key=lambda index: (known.get(columns[index].name, 0), columns[index].name in totals))
    return _functions_of_earlier_columns(values, columns, order)


def _total_of(name: str, copy: Copy) -> str:
    """The total in the relation ``name = copy``: its only source of positive weight, or else `name`."""
    positive = [source for source, weight in zip(copy.sources, copy.weights, strict=True) if weight > 0]
    return positive[0] if len(positive) == 1 else name


def _functions_of_earlier_columns(
    values: np.ndarray, columns: list[Column], order: list[int]
) -> dict[str, Copy]:
    """By name, the columns of `order` that are exact linear functions of earlier ones, with their formulas.

    `values` is (columns, rows), with NaN where missing, and `order` lists columns that each have a measured
    value. Columns missing in the same rows form a group, which is examined on its measured rows. Earlier
    means in a more complete group or, within a group, earlier in `order`. Equally complete groups go by their
    first columns. If a group has `LEAST_SHARED_ROWS` measured rows, the numeric, underived columns of earlier
    groups that were measured in all those rows are offered as further sources.
    """
    missing = np.isnan(values)
    by_pattern: dict[bytes, list[int]] = {}
    for index in order:
        by_pattern.setdefault(np.packbits(missing[index]).tobytes(), []).append(index)
    copies: dict[str, Copy] = {}
    sources: list[int] = []  # the numeric columns so far that are no copies
    for group in sorted(by_pattern.values(), key=lambda group: np.count_nonzero(missing[group[0]])):
        # All columns of a group have the same gaps, so its first stands for all.
        rows = np.flatnonzero(~missing[group[0]])
        fuller = []
        if len(rows) >= LEAST_SHARED_ROWS:
            fuller = [index for index in sources if (missing[index] <= missing[group[0]]).all()]
        chosen = np.array(fuller + group)
        if len(chosen) > 1 and _may_be_singular(values, chosen, rows):
            copies |= _linear_functions_in_complete_rows(
                values[np.ix_(chosen, rows)], [columns[i] for i in chosen], offered=len(fuller)
            )
        sources += [i for i in group if not columns[i].is_discrete and columns[i].name not in copies]
    return copies


def _may_be_singular(values: np.ndarray, chosen: np.ndarray, rows: np.ndarray) -> bool:
    """A quick screen for collinearity among the `chosen` columns of `values` (columns, rows).

    True if the least eigenvalue of their correlation matrix is at most `COLLINEAR`. It is computed on an
    evenly spaced subset of `rows` (one or more positions, without NaN), of at most `SCREENING_ROWS` plus
    `SCREENING_ROWS_PER_COLUMN` for each column. What is collinear on all rows is so on the subset.
    """
    # Division, rounded up.
    step = -(-len(rows) // (SCREENING_ROWS + SCREENING_ROWS_PER_COLUMN * len(chosen)))
    correlations, _, _ = _correlations(values[np.ix_(chosen, rows[::step])])
    # The eigenvalues come in rising order.
    return bool(np.linalg.eigvalsh(correlations)[0] <= COLLINEAR)


def _linear_functions_in_complete_rows(
    values: np.ndarray, columns: list[Column], offered: int
) -> dict[str, Copy]:
    """By name, the columns of `values` (columns, rows; no NaN) that earlier ones fix, with their formulas.

    A column is fixed if 1 - R^2 < `COLLINEAR`, and is otherwise kept. It is first compared with each earlier
    kept column alone, and the first that fixes it is its only source. Failing that, it is regressed on all
    kept columns, provided that the rows outnumber the tested columns by over 2. Standardised coefficients of
    at most `LEAST_WEIGHT` in size are then dropped. The first `offered` columns are not tested, and serve
    only as the single source of a numeric column. A formula holds the sources' names, their coefficients and
    an intercept, in the units of `values`.
    """
    correlations, means, sds = _correlations(values)
    # With fewer rows, some combination of the columns vanishes whatever they hold.
    has_rows_for_sums = values.shape[1] > len(values) - offered + 2
    # The lower Cholesky factor of the kept columns' correlations, which grows by a row with each.
    factor = np.zeros(correlations.shape)
    kept: list[int] = []
    copies = {}
    for place in range(offered, len(values)):
        earlier = np.array(kept if columns[place].is_discrete else [*range(offered), *kept], int)
        sources = earlier[1 - correlations[place, earlier] ** 2 < COLLINEAR][:1]
        weights = np.sign(correlations[place, sources])
        if not len(sources) and has_rows_for_sums:
            lower = factor[: len(kept), : len(kept)]
            row = solve_triangular(lower, correlations[kept, place], lower=True) if kept else np.zeros(0)
            unexplained = 1 - row @ row  # 1 - R^2
            if unexplained < COLLINEAR:
                weights = solve_triangular(lower.T, row)
                sources = np.array(kept)[abs(weights) > LEAST_WEIGHT]
                weights = weights[abs(weights) > LEAST_WEIGHT]
            else:
                factor[len(kept), : len(kept) + 1] = [*row, np.sqrt(unexplained)]
        if not len(sources):
            kept.append(place)
            continue
        # From standardised coefficients to the columns' units.
        weights = weights * sds[place] / sds[sources]
        intercept = float(means[place] - weights @ means[sources])
        names = tuple(columns[source].name for source in sources)
        copies[columns[place].name] = Copy(names, tuple(weights.tolist()), intercept)
    return copies


def _correlations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The correlation matrix, means and sds of the finite `values` (columns, rows).

    A constant column has a correlation of 0 with every column, itself included.
    """
    means = values.mean(axis=1)
    centred = values - means[:, None]
    centred[np.ptp(values, axis=1) == 0] = 0
    largest = abs(centred).max(axis=1) + TINY
    centred /= largest[:, None]  # so that the products neither overflow nor vanish
    products = centred @ centred.T
    norms = np.sqrt(products.diagonal() + TINY)
    return products / np.outer(norms, norms), means, largest * norms / np.sqrt(values.shape[1])
