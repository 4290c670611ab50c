"""The part of a difference in means that lies in the rows which the search set aside."""

import numpy as np

from ...constants import INTERVAL_Z, SUSPECT_KURTOSIS
from ...data.outliers import outlying_cells
from ...data.rows import Rows
from ..structural.attribution import Split
from ..structural.model import StructuralModel


def means_in(rows: Rows, name: str, pair: tuple[int, int], fitted: np.ndarray) -> np.ndarray:
    """A column's mean over the measured rows of two domains, or the `fitted` one where there are none."""
    values, means = rows.values(name), fitted.copy()
    for side, domain in enumerate(pair):
        measured = (rows.domains == domain) & ~np.isnan(values)
        if measured.any():
            means[side] = np.average(values[measured], weights=rows.weights[measured])
    return means


def with_outliers(
    found: Split, rows: Rows, model: StructuralModel, outcome: int, pair: tuple[int, int]
) -> Split:
    """Add what those rows add to the outcome's mean in the second domain, less that in the first.

    Each row counts for the earliest mechanism on the way to the outcome in which it is an outlier, and
    otherwise for the outcome's own.
    """
    columns = [model.columns[name] for name in model.places]
    searched = np.array([column.transformed(rows.values(column.name)) for column in columns])
    marked = outlying_cells(searched, columns, rows.units, SUSPECT_KURTOSIS, rows.in_time)
    origins = np.where(
        np.any([np.zeros(len(rows), bool), *marked.values()], axis=0), outcome, len(model.variables)
    )
    for mechanism in model.behind([outcome], later=True)[::-1]:
        if not mechanism.variable.in_context and mechanism.child in found.players:
            origins[marked.get(mechanism.variable.column.name, [])] = mechanism.child

    values = rows.values(model.variables[outcome].column.name)
    contributions, variances = found.contributions.copy(), (found.margins / INTERVAL_Z) ** 2
    for sign, domain in zip((-1, 1), pair, strict=True):
        measured = (rows.domains == domain) & ~np.isnan(values)
        shares = rows.weights[measured] / rows.weights[measured].sum()
        excess = values[measured] - model.mechanisms[outcome].observed[domain]
        for place, player in enumerate(found.players):
            own = excess * (origins[measured] == player)
            contributions[place] += sign * shares @ own
            variances[place] += shares**2 @ (own - shares @ own) ** 2
    return found._replace(contributions=contributions, margins=INTERVAL_Z * np.sqrt(variances))
