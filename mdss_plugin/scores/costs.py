"""The costs in nats that depend on the size of the data: its N rows and its d variables."""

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
RANDOM_INTERCEPTS_COST = -1.4


@dataclass(frozen=True)
class BicOptions(Options):
    """Options under which an edge costs ``lambda_value log(N)``, as it does in causal-learn's BIC."""

    lambda_value: float = 0.5


def weight_cost(rows: float) -> float:
    """``log(N) / 2``: BIC's cost of one parameter. N counts as 2 at least."""
    return math.log(max(rows, 2)) / 2


def multiplicity_cost(variables: int) -> float:
    """``2 log(variables / FEW_VARIABLES)`` nats, at least 0: a correction for the many pairs tried."""
    return 2 * math.log(max(variables / FEW_VARIABLES, 1))


def edge_cost(
    rows: float, variables: int, options: Options, margin: float = 0.0, inflation: float = 1.0
) -> float:
    """The log likelihood, in nats, that an edge must gain on N `rows` to be kept.

    It is ``penalty * max(inflation (log(N) / 2 + multiplicity_cost + margin), least_gain)``. Under
    `BicOptions` it is ``max(inflation (lambda_value log(N) + margin), least_gain)``.
    """
    if isinstance(options, BicOptions):
        bic = 2 * options.lambda_value * weight_cost(rows) + margin
        return max(inflation * bic, least_gain(rows, options))
    bic = weight_cost(rows) + multiplicity_cost(variables) + margin
    return options.penalty * max(inflation * bic, least_gain(rows, options))


def min_strength_cost(
    dataset: Dataset, options: Options, informative: np.ndarray | float = 1.0
) -> np.ndarray:
    """The nats of an edge's cost that only serve to enforce `min_strength`, in the shape of `informative`.

    That is ``max(informative * edge_cost - edge_cost at a min_strength of 0, 0)``, for the fraction of the
    rows that are `informative` about the edge. The costs count effective rows. They count added lags and
    trends as variables: `with_context` is the data with those, or None if there are none.
    """
    dataset = dataset.with_context or dataset
    rows = dataset.rows / dataset.inflation.covariance
    full_cost = edge_cost(rows, dataset.size, options)
    plain_cost = edge_cost(rows, dataset.size, replace(options, min_strength=0))
    return np.maximum(informative * full_cost - plain_cost, 0)


def least_gain(rows: float, options: Options) -> float:
    """``-N / 2 log(1 - r^2)``: the log likelihood that a partial correlation r = `min_strength` gains."""
    return -rows / 2 * math.log1p(-(options.min_strength**2))


def strengths_of(gains: np.ndarray, rows: float) -> np.ndarray:
    """``sqrt(1 - exp(-2 max(gain, 0) / rows))``: the partial correlation that gains so many nats."""
    return np.sqrt(-np.expm1(-2 * np.maximum(gains, 0) / rows))


@lru_cache(maxsize=64)
def free_intercepts_cost(rows: float, domains: int) -> float:
    """The log likelihood ratio at which the F test of K equal means has the p-value `FALSE_SHIFT_CHANCE`.

    That is ``N / 2 log(1 + F (K - 1) / (N - K))``, for N `rows`, K `domains` and the critical value F.
    Both degrees of freedom count as 1 at least.
    """
    between_df = max(domains - 1, 1)
    within_df = max(rows - domains, 1)
    critical = fdtri(between_df, within_df, 1 - FALSE_SHIFT_CHANCE)
    return rows / 2 * math.log1p(between_df * critical / within_df)


def random_intercepts_cost(penalty: float) -> float:
    """The prior log odds against random intercepts. Each unit of `penalty` above 1 adds `CHANGE_COST`."""
    return RANDOM_INTERCEPTS_COST + (penalty - 1) * CHANGE_COST


def levels_cost(rows: float, levels: int) -> float:
    """What a nominal parent costs beyond its first weight.

    That is BIC's cost of ``levels - 2`` weights, but at most the F test's threshold for its levels' means.
    """
    if levels <= 2:
        return 0.0
    return min((levels - 2) * weight_cost(rows), free_intercepts_cost(rows, levels))
