"""The part of a difference in means that lies in the rows which the search set aside."""

import numpy as np

from ...constants import INTERVAL_Z, SUSPECT_KURTOSIS
from ...data.outliers import outlying_cells
from ...data.rows import Rows
from ..structural.model import StructuralModel
from ..structural.shapley import Split


def means_in(rows: Rows, name: str, pair: tuple[int, int], fitted: np.ndarray) -> np.ndarray:
    """(2,): a column's weighted mean in two domains, or the `fitted` one where it was never measured."""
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

    A row adds its share of the domain's weight times its outcome less the mean without outliers, with a minus
    in the first of the `pair`. The 95% margins grow by the sampling variance of those sums.
    """
    origins = _origins(found, rows, model, outcome)
    values = rows.values(model.variables[outcome].column.name)
    contributions = found.contributions.copy()
    variances = (found.margins / INTERVAL_Z) ** 2
    for sign, domain in zip((-1, 1), pair, strict=True):
        measured = (rows.domains == domain) & ~np.isnan(values)
        shares = rows.weights[measured] / rows.weights[measured].sum()
        excess = values[measured] - model.mechanisms[outcome].observed[domain]
        for place, player in enumerate(found.players):
            own = np.where(origins[measured] == player, excess, 0)
            mean = shares @ own
            contributions[place] += sign * mean
            variances[place] += shares**2 @ (own - mean) ** 2
    return found._replace(contributions=contributions, margins=INTERVAL_Z * np.sqrt(variances))


def _origins(found: Split, rows: Rows, model: StructuralModel, outcome: int) -> np.ndarray:
    """(rows,): the variable to which each outlying row is put down, and NaN for the other rows.

    That is the earliest on the way to the outcome in which the row is an outlier, or else the outcome.
    """
    columns = [model.columns[name] for name in model.places]
    searched = np.array([column.transformed(rows.values(column.name)) for column in columns])
    outlying = outlying_cells(searched, columns, rows.units, SUSPECT_KURTOSIS, rows.in_time)
    origins = np.full(len(rows), np.nan)
    for marked in outlying.values():
        origins[marked] = outcome
    for mechanism in reversed(model.behind([outcome], later=True)):
        name = mechanism.variable.column.name
        if name in outlying and not mechanism.variable.in_context and mechanism.child in found.players:
            origins[outlying[name]] = mechanism.child
    return origins
