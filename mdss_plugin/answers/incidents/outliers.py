"""The part of a difference in means that lies in the rows which the search set aside."""

import numpy as np

from ...constants import INTERVAL_Z, SUSPECT_KURTOSIS
from ...data.outliers import outlying_cells
from ...data.rows import Rows
from ..structural.model import StructuralModel
from ..structural.shapley import Split


def means_in(rows: Rows, name: str, pair: tuple[int, int], fitted: np.ndarray) -> np.ndarray:
    """(2,): a column's weighted mean in two domains, or the `fitted` one where it was never measured.

    `pair` has the two domains' indices, and `fitted` (2,) the model's means in them, in the data's units.
    """
    # `values`, `rows.domains` (indices) and `rows.weights` are all (rows,). NaN is a missing cell.
    values = rows.values(name)
    means = fitted.copy()
    for side, domain in enumerate(pair):
        measured = (rows.domains == domain) & ~np.isnan(values)
        if measured.any():
            means[side] = np.average(values[measured], weights=rows.weights[measured])
    return means


def with_outliers(
    found: Split, rows: Rows, model: StructuralModel, outcome: int, pair: tuple[int, int]
) -> Split:
    """Add to each variable's contribution what its outlying rows add to the outcome's difference in means.

    `found` splits the mean of variable `outcome` in domain ``pair[1]``, less that in ``pair[0]``, among the
    variables `found.players`, without the outliers. Its `contributions` and 95% half-widths `margins` are
    (players,), in the outcome's units.

    A row whose outlier originates in a variable adds to it ``w (y - m)``, with a minus in ``pair[0]``. w is
    the row's fraction of the weight of its domain's measured rows, y its outcome, and m the domain's mean
    without outliers. The sampling variance of these sums is added to the margins' as if independent.
    """
    # Each (rows,): the variable in which the row's outlier originates (or NaN), and the row's outcome.
    origins = _origins(found, rows, model, outcome)
    values = rows.values(model.variables[outcome].column.name)
    contributions = found.contributions.copy()
    variances = (found.margins / INTERVAL_Z) ** 2
    for sign, domain in zip((-1, 1), pair, strict=True):
        measured = (rows.domains == domain) & ~np.isnan(values)
        shares = rows.weights[measured] / rows.weights[measured].sum()
        # `observed` (domains,) is m.
        excess = values[measured] - model.mechanisms[outcome].observed[domain]
        for place, player in enumerate(found.players):
            own = np.where(origins[measured] == player, excess, 0)
            mean = shares @ own
            contributions[place] += sign * mean
            variances[place] += shares**2 @ (own - mean) ** 2
    return found._replace(contributions=contributions, margins=INTERVAL_Z * np.sqrt(variances))


def _origins(found: Split, rows: Rows, model: StructuralModel, outcome: int) -> np.ndarray:
    """(rows,): the index of the variable in which each row's outlier originates, and NaN for other rows.

    A row is outlying if it has a gross outlier in any column. Its origin is the first such column, in causal
    order, among the `outcome` and its ancestors that have a contribution (`found.players`). Lags and other
    added variables do not count. If no column qualifies, the origin is the `outcome`.
    """
    columns = [model.columns[name] for name in model.places]
    # (columns, rows), after any log or root. `outlying` maps a column's name to a mask (rows,).
    searched = np.array([column.transformed(rows.values(column.name)) for column in columns])
    outlying = outlying_cells(searched, columns, rows.units, SUSPECT_KURTOSIS, rows.in_time)
    origins = np.full(len(rows), np.nan)
    for marked in outlying.values():
        origins[marked] = outcome
    ancestors_in_causal_order = model.behind([outcome], later=True)  # with the outcome, and through lags too
    for mechanism in reversed(ancestors_in_causal_order):  # so that the earliest is written last
        name, is_added = mechanism.variable.column.name, mechanism.variable.in_context
        if name in outlying and not is_added and mechanism.child in found.players:
            origins[outlying[name]] = mechanism.child
    return origins
