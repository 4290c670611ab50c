"""The prices that depend on the size of the data."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import fdtri

from ..constants import CHANGE_COST, FALSE_SHIFT_CHANCE, FEW_VARIABLES
from ..data.dataset import Dataset
from ..options import Options

#: Of random intercepts in stage 2. It is negative: 4 to 1 that a mean differs, as in most real tables. At
#: even odds a chance coincidence of two domains passes for invariance, and settles a wrong arrow.
MEAN_PRIOR = -1.4


@dataclass(frozen=True)
class BicOptions(Options):
    """Options under which an edge costs ``lambda_value log(N)``, as it does in causal-learn's BIC."""

    lambda_value: float = 0.5


def weight_cost(rows: float) -> float:
    """``log(N) / 2``: BIC's price of one parameter."""
    return math.log(max(rows, 2)) / 2


def multiplicity_cost(variables: int) -> float:
    """``2 log(d / 6)``: what luck gains from more variables to try."""
    return 2 * math.log(max(variables / FEW_VARIABLES, 1))


def edge_cost(
    rows: float, variables: int, options: Options, margin: float = 0.0, inflation: float = 1.0
) -> float:
    """``penalty * max(inflation (log(N) / 2 + 2 log(d / 6) + margin), least_gain)``.

    That is BIC, raised with the number of pairs tried. Under `BicOptions` the user has set the price, and
    it is ``max(inflation (lambda_value log(N) + margin), least_gain)``.
    """
    if isinstance(options, BicOptions):
        bic = 2 * options.lambda_value * weight_cost(rows) + margin
        return max(inflation * bic, least_gain(rows, options))
    bic = weight_cost(rows) + multiplicity_cost(variables) + margin
    return options.penalty * max(inflation * bic, least_gain(rows, options))


def display_cost(dataset: Dataset, options: Options) -> float:
    """The part of an edge's price that is there for `min_strength` alone."""
    dataset = dataset.with_context or dataset
    rows, plain = dataset.rows / dataset.inflation.covariance, replace(options, min_strength=0)
    return edge_cost(rows, dataset.size, options) - edge_cost(rows, dataset.size, plain)


def least_gain(rows: float, options: Options) -> float:
    """``-N / 2 log(1 - r^2)``: what a term with partial correlation r = `min_strength` adds to the fit."""
    return -rows / 2 * math.log1p(-(options.min_strength**2))


def strengths_of(gains: np.ndarray, rows: float) -> np.ndarray:
    """The inverse of `least_gain`: the partial correlations that would give a line these gains."""
    return np.sqrt(-np.expm1(-2 * np.maximum(gains, 0) / rows))


@lru_cache(maxsize=64)
def free_intercepts_cost(rows: float, domains: int) -> float:
    """What one intercept per domain gains by luck once in ``1 / FALSE_SHIFT_CHANCE``, by the F test."""
    df = max(rows - domains, 1)
    ratio = fdtri(max(domains - 1, 1), df, 1 - FALSE_SHIFT_CHANCE)
    return rows / 2 * math.log1p(max(domains - 1, 1) * ratio / df)


def mean_price(penalty: float) -> float:
    """Of random intercepts. Its base is negative, so `penalty` adds what it adds to a change's price."""
    return MEAN_PRIOR + (penalty - 1) * CHANGE_COST


def levels_cost(rows: float, levels: int) -> float:
    """Of a nominal parent, beyond one weight: BIC's price or, where that is more, what luck can give."""
    return min((levels - 2) * weight_cost(rows), free_intercepts_cost(rows, levels)) if levels > 2 else 0.0
