"""A variable of the fitted model, and how it enters an equation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from ...constants import POINT_MASS_STEP, STORED_STEP
from ...data.columns import Column
from ...scores.discrete.counts import LARGEST_PREDICTOR
from ...scores.gaussian.splines import Basis

#: A variable's span holds all its values but this share at either end.
SPAN_TAIL = 0.01
#: Before its log is taken, a simulated value is raised to this share of its variable's typical value.
LEAST_SHARE_OF_MEAN = 1e-6


@dataclass(frozen=True, eq=False)
class Variable:
    """The model's values are standardised: ``(searched value - centre) / scale``, a level being its code."""

    column: Column  # for a lagged copy, the column whose past it is
    centre: float
    scale: float
    span: tuple[float, float]  # the 1% and 99% quantiles of its standardised values
    lag: int = 0
    role: str = ""  # that of a `Context`: the past, a cycle or an effect of the time
    knots: np.ndarray | None = None  # of its splines, if it ever acts through a curve
    heights: np.ndarray | None = None  # (knots, functions): their values there
    has_point_mass: bool = False  # it acts through a curve or a transform, and many rows share one value

    @property
    def in_context(self) -> bool:
        """Whether it was added to the user's columns: a lag, a cycle, an effect of time or a hidden cause."""
        return bool(self.role)

    @property
    def is_count(self) -> bool:
        """Whether its equation gives the log of a count's mean, and not its standardised value."""
        return self.column.kind == "count" and not self.in_context

    @property
    def moves_in_steps(self) -> bool:
        """Whether it is discrete, or modelled as a count."""
        return self.column.is_discrete or self.is_count

    @cached_property
    def basis(self) -> Basis:
        """The natural cubic splines through `heights` at `knots`."""
        assert self.heights is not None
        return Basis(CubicSpline(self.knots, self.heights, bc_type="natural"), self.heights.shape[1])

    @cached_property
    def scores(self) -> np.ndarray | None:
        """The matrix (levels, linear predictors) that turns linear predictors into the levels' logits.

        A nominal variable has a predictor for each level but the first, which is the reference: the
        multinomial logit. A binary or ordinal one has a single predictor, of which level k (from 0) gets k
        times: the adjacent-category logit. None if the variable is not discrete.
        """
        if not self.column.is_discrete:
            return None
        count = len(self.column.levels)
        return np.eye(count)[:, 1:] if self.column.kind == "nominal" else np.arange(float(count))[:, None]

    @property
    def outputs(self) -> int:
        """The number of its linear predictors, and so of weights for each feature: 1 unless it is nominal."""
        return 1 if self.scores is None else self.scores.shape[1]

    def codes(self, values: np.ndarray) -> np.ndarray:
        """From a discrete variable's standardised values to the codes of its levels."""
        return np.rint(values * self.scale + self.centre).astype(int)

    def standardised(self, own: np.ndarray) -> np.ndarray:
        """From the data's units, or from codes, to standardised values."""
        return (self.column.transformed(own) - self.centre) / self.scale

    def own_units(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `standardised`."""
        return self.column.in_own_units(values * self.scale + self.centre)

    def expected(self, predictor: np.ndarray) -> np.ndarray:
        """The inverse link of a variable without levels, in the data's units."""
        return np.exp(predictor.clip(max=LARGEST_PREDICTOR)) if self.is_count else self.own_units(predictor)

    def inverse_derivative(self, predictor: np.ndarray) -> np.ndarray:
        """The derivative of `expected`."""
        if self.is_count:
            return self.expected(predictor)
        return self.column.inverse_derivative(predictor * self.scale + self.centre) * self.scale

    def is_far(self, value: float) -> bool:
        """Whether a standardised number lies outside `span` by more than half its length."""
        low, high = self.span
        return not self.column.is_discrete and abs(value - (low + high) / 2) > high - low

    def features(self, values: np.ndarray, curved: bool) -> np.ndarray:
        """The regressors (regressors, rows) through which this variable's standardised `values` (rows,) act.

        A nominal variable gives a 0/1 dummy for each level but the first. Any other gives the values
        themselves and, if `curved`, then each of its splines, for which it must have a `basis`.
        """
        if self.column.kind == "nominal":
            return (self.codes(values) == np.arange(1, len(self.column.levels))[:, None]).astype(float)
        if not curved:
            return values[None]
        # The splines (splines, distinct values) are evaluated once for each value, and copied to its rows.
        places, distinct = pd.factorize(values, use_na_sentinel=False)  # splines cost far more than this
        return np.vstack([distinct, self.basis.continued(distinct)]).take(places, axis=1)

    def logs(self, values: np.ndarray) -> np.ndarray:
        """``log(x / x0)``, floored at `LEAST_SHARE_OF_MEAN`, for x at standardised `values` and x0 at 0."""
        typical = self.own_units(np.zeros(1))
        return np.log(np.maximum(self.own_units(values) / typical, LEAST_SHARE_OF_MEAN))

    def width(self, curved: bool) -> int:
        """The number of its `features`."""
        if self.column.kind == "nominal":
            return len(self.column.levels) - 1
        return 1 + self.basis.size if curved else 1

    def one_step(self, values: np.ndarray, nudge: float) -> tuple[np.ndarray, np.ndarray, float]:
        """The lower and upper points (rows,) of a finite difference around standardised `values` (rows,).

        Both are standardised. The third result is their mean distance in the data's units, or 1 for levels. A
        discrete variable steps from each row's level to the next or, at the last level, from the one before.
        A numeric one uses ``values -+ nudge``. If many rows share one value (`has_point_mass`), it uses
        ``values -+ POINT_MASS_STEP`` instead, clipped to [min(values) - nudge, max(values) + nudge].
        """
        if self.column.is_discrete:
            lower = np.minimum(self.codes(values), len(self.column.levels) - 2)
            return self.standardised(lower), self.standardised(lower + 1), 1.0
        low, high = values - nudge, values + nudge
        if self.has_point_mass:  # no row shows the slope there, only the rise from there to other values
            low, high = np.clip([values - POINT_MASS_STEP, values + POINT_MASS_STEP], low.min(), high.max())
        return low, high, float((self.own_units(high) - self.own_units(low)).mean())


class Term(NamedTuple):
    """One parent of a mechanism."""

    variable: int
    curved: bool = False
    weak: bool = False  # not an edge of the reported graph
    settled: bool = True  # known to come first
    logged: bool = False  # it acts through its log, though it was searched as it is or as its root

    def features(self, variables: Sequence[Variable], values: np.ndarray) -> np.ndarray:
        """From the parent's standardised `values` (rows,) to its regressors (features, rows)."""
        parent = variables[self.variable]
        return parent.logs(values)[None] if self.logged else parent.features(values, self.curved)


def product_features(
    variables: Sequence[Variable], terms: Sequence[Term], pair: tuple[int, int], parents: Sequence[np.ndarray]
) -> np.ndarray:
    """(features, rows): products of two terms' values or dummies, from `parents` (terms, rows)."""
    first, second = (variables[terms[place].variable].features(parents[place], False) for place in pair)
    return (first[:, None] * second).reshape(len(first) * len(second), -1)


def features_of(
    variables: Sequence[Variable],
    terms: Sequence[Term],
    products: Sequence[tuple[int, int]],
    parents: np.ndarray,
) -> np.ndarray:
    """The design matrix (regressors, rows) of one equation, without an intercept.

    `parents` (terms, rows) holds the standardised values of each term's variable. Each term's regressors come
    in the order of `terms`, followed by those of the interactions `products`, which are pairs of positions in
    `terms`.
    """
    parts = [term.features(variables, values) for term, values in zip(terms, parents, strict=True)]
    parts += [product_features(variables, terms, pair, list(parents)) for pair in products]
    # The empty (0, rows) block gives the right shape when there are no terms.
    return np.concatenate([parents[:0], *parts])


def owners_of(
    variables: Sequence[Variable], terms: Sequence[Term], products: Sequence[tuple[int, int]]
) -> np.ndarray:
    """(regressors,): for each regressor in the design matrix, the term or interaction that it belongs to.

    The `terms` are numbered from 0, and the interactions `products` (pairs of positions in `terms`) are
    numbered on after them. An interaction has a regressor for each pair of its two variables' regressors
    without splines.
    """
    # `width(curved)` counts a variable's regressors, with its splines if `curved` and otherwise without.
    widths = [variables[term.variable].width(term.curved) for term in terms]
    widths += [prod(variables[terms[place].variable].width(False) for place in pair) for pair in products]
    return np.repeat(np.arange(len(widths)), widths).astype(int)


def coarsened(values: np.ndarray, finest: float = STORED_STEP) -> np.ndarray:
    """Round standardised values to multiples of the largest power of two that is at most `finest`."""
    step = 2.0 ** np.floor(np.log2(finest))
    return np.rint(values / step) * step
