"""The prices that depend on the size of the data."""

import math

from ..constants import FEW_VARIABLES
from ..options import Options


def edge_cost(rows: float, variables: int, options: Options, margin: float = 0.0) -> float:
    """``penalty * max(log(N) / 2 + 2 log(d / 6) + margin, least_gain)``: BIC, raised with the pairs tried."""
    multiplicity = 2 * math.log(max(variables / FEW_VARIABLES, 1))
    bic = math.log(max(rows, 2)) / 2 + multiplicity + margin
    return options.penalty * max(bic, least_gain(rows, options))


def least_gain(rows: float, options: Options) -> float:
    """``-N / 2 log(1 - r^2)``: what a term with partial correlation r = `min_strength` adds to the fit."""
    return -rows / 2 * math.log1p(-(options.min_strength**2))
