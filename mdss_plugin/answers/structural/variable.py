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
        """(levels, outputs) of a discrete variable: what a unit of each output adds to each level's logit.

        That gives the multinomial logit for nominal levels, and the adjacent-category logit for ordered ones.
        """
        if not self.column.is_discrete:
            return None
        count = len(self.column.levels)
        return np.eye(count)[:, 1:] if self.column.kind == "nominal" else np.arange(float(count))[:, None]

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
        """From (rows,) to (features, rows): a line, a line with splines, or dummies of the later levels."""
        if self.column.kind == "nominal":
            return (self.codes(values) == np.arange(1, len(self.column.levels))[:, None]).astype(float)
        if not curved:
            return values[None]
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
        """The ends of a finite difference at standardised `values`, and their mean gap in data units.

        A number moves `nudge` down and up or, if it has a point mass, `POINT_MASS_STEP` within the range so
        nudged. A level is paired with the next or, if it is the last, with the one before.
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
    """From the terms' values `parents` (terms, rows) to (features, rows), with the products last."""
    parts = [term.features(variables, values) for term, values in zip(terms, parents, strict=True)]
    parts += [product_features(variables, terms, pair, list(parents)) for pair in products]
    return np.concatenate([parents[:0], *parts])


def owners_of(
    variables: Sequence[Variable], terms: Sequence[Term], products: Sequence[tuple[int, int]]
) -> np.ndarray:
    """(features,): the index of each regressor's term, with the `products` numbered on after the `terms`."""
    widths = [variables[term.variable].width(term.curved) for term in terms]
    widths += [prod(variables[terms[place].variable].width(False) for place in pair) for pair in products]
    return np.repeat(np.arange(len(widths)), widths).astype(int)


def coarsened(values: np.ndarray, finest: float = STORED_STEP) -> np.ndarray:
    """Round standardised values to multiples of the largest power of two that is at most `finest`."""
    step = 2.0 ** np.floor(np.log2(finest))
    return np.rint(values / step) * step
