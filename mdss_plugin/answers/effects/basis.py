"""How one variable enters a regression: a linear term, and nonlinear terms for a ridge to shrink."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from ...bases import spline_knots
from ...constants import KNOT_QUANTILE, TINY
from ...data.columns import Column
from ...regression import ols

#: With more levels, a free effect for each would cost too many degrees of freedom, so they are shrunk.
MOST_FREE_LEVELS = 10
#: Points at which a spline's curvature is summed, and rows on which it is scaled. More only cost time.
CURVATURE_POINTS, SCALING_ROWS = 200, 500
#: The standard deviation of a spline's clipped line, against 1 for its curves. It is small, so that the term
#: comes into play only where a wild value sets it apart from the free line.
CLIPPED_LINE_SD = 0.1

#: From a variable's values (rows,) to columns of a design (rows, k).
Expansion = Callable[[np.ndarray], np.ndarray]


def linear_term(column: Column, values: np.ndarray) -> Expansion:
    """A function from values to a variable's unpenalised columns (rows, k), scaled on `values` (rows,).

    A number or an ordinal code is standardised, after the column's log or root transformation if it has one.
    A nominal variable gets a centred indicator of each level but the first, doubled so that an even split has
    a variance of 1. With over `MOST_FREE_LEVELS` levels it gets no column.
    """
    if column.kind != "nominal":
        return _standardised(column.transformed, values)
    levels = np.unique(values)
    levels = levels[1:] if len(levels) <= MOST_FREE_LEVELS else levels[:0]
    shares = indicators(values, levels).mean(axis=0)
    return lambda x: 2 * (indicators(x, levels) - shares)


def penalised_terms(column: Column, values: np.ndarray, knots: int, log_link: bool) -> list[Expansion]:
    """Functions that each give one block of ridge-penalised columns for a variable with these `values`.

    `values` is (rows,), and each function maps (rows,) to (rows, k). A nominal variable gets an indicator of
    each level if it has over `MOST_FREE_LEVELS` levels, and nothing otherwise. Any other variable gets a
    spline, with up to `knots` knots, in its standardised and transformed value. If `knots` is 0 or it has
    under three distinct values, it gets nothing at all.

    Beside the spline come two standardised columns. One is the raw value, if the column is transformed
    (`column.power` is 1 for no transformation, 0 for the log). The other is its log, floored at that of half
    the least value, if `log_link` holds and the variable is positive and not logged already.
    """
    if column.kind == "nominal":
        levels = np.unique(values)
        return [lambda x: indicators(x, levels)] if len(levels) > MOST_FREE_LEVELS else []
    line = linear_term(column, values)  # gives (rows, 1), the standardised transformed value
    spline = _penalised_spline(line(values)[:, 0], knots) if knots else None
    if spline is None:
        return []
    terms: list[Expansion] = [lambda x: spline(line(x)[:, 0])]
    if column.power != 1:
        terms.append(_standardised(np.asarray, values))
    if log_link and column.power != 0 and values.min() > 0:  # an exposure, or an elasticity
        floor = values.min() / 2  # a value that is asked about may be 0
        terms.append(_standardised(lambda x: np.log(np.maximum(x, floor)), values))
    return terms


def indicators(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(rows, levels): 1.0 where a row has that level, and 0.0 elsewhere."""
    return (values[:, None] == levels).astype(float)


def _standardised(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> Expansion:
    """A map from x (rows,) to one column (rows, 1): ``(function(x) - mean) / sd``.

    The mean and the sd are those of ``function(values)``, for `values` (rows,). If that is constant, the sd
    is taken as infinite and the column is 0.
    """
    observed = function(values)
    centre = observed.mean()
    span = np.ptp(observed)
    # The range is divided out first, so that the squares of huge values do not overflow.
    sd = ((observed - centre) / span).std() * span if span else np.inf
    return lambda x: ((function(x) - centre) / sd)[:, None]


def _penalised_spline(values: np.ndarray, count: int) -> Expansion | None:
    """A natural cubic spline basis with up to `count` knots, on which a ridge penalises the curvature.

    This is the mixed-model form of a smoothing spline: the eigenvectors of the curvature penalty, each over
    the root of its eigenvalue. They are made uncorrelated with a line on `values` (rows,), thinned and
    without outliers, and scaled to a total variance of 1. The last column is a line with the sd
    `CLIPPED_LINE_SD`. All are constant beyond the outer knots. None for under three distinct values.

    `count` must be 3 or more. The result maps (rows,) to (rows, knots - 1). The knots and the count of
    distinct values ignore outliers too. Thinning keeps at most `SCALING_ROWS` values, evenly spaced in rank.
    """
    ordered = _without_wild_values(np.sort(values))
    distinct = np.unique(ordered)
    if len(distinct) < 3:
        return None
    knots = spline_knots(distinct, count)
    # Basis function j is 1 at knot j and 0 at the other knots.
    cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    # The second derivatives on a grid, (points, knots).
    curvature = cardinal(np.linspace(knots[0], knots[-1], CURVATURE_POINTS), 2)
    roughness, eigenvectors = np.linalg.eigh(curvature.T @ curvature)
    # Each function is held as its heights at the knots. The first two eigenvectors span the lines.
    heights = eigenvectors[:, 2:] / np.sqrt(np.maximum(roughness[2:], 1e-12 * roughness[-1]))

    thinned = ordered[:: int(np.ceil(len(ordered) / SCALING_ROWS))]
    curves = cardinal(thinned) @ heights
    line = np.vander(thinned, 2)  # (thinned rows, 2): the value and 1
    linear_part = ols(line, curves)
    total_variance = (curves - line @ linear_part).var(axis=0).sum()
    heights = (heights - np.vander(knots, 2) @ linear_part) / np.sqrt(total_variance)

    clipped_line = CLIPPED_LINE_SD * knots / (thinned.std() + TINY)
    spline = CubicSpline(knots, np.column_stack([heights, clipped_line]), bc_type="natural")
    return lambda x: spline(x.clip(knots[0], knots[-1]))


def _without_wild_values(ordered: np.ndarray) -> np.ndarray:
    """The values in the interval that omits `KNOT_QUANTILE` of each tail, doubled about its midpoint."""
    low, high = np.quantile(ordered, [KNOT_QUANTILE, 1 - KNOT_QUANTILE])
    return ordered[abs(ordered - (low + high) / 2) <= high - low]
