"""The columns of a regression: a line for each variable, and penalised curves and products beside it."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from ...constants import KNOT_QUANTILE, TINY
from ...data.columns import Column
from .regression import FREE
from .sample import Key, Sample, group_sums

#: Knots of a cause's curve, which is what is asked about, and of a covariate's, which need only remove bias.
CAUSE_KNOTS, COVARIATE_KNOTS = 9, 6
#: With more levels, their effects are shrunk towards each other.
MOST_FREE_LEVELS = 10
#: Each optional kind of term is left out where it needs more columns. The work grows with their square.
MOST_COLUMNS = 60

Values = Mapping[Key, np.ndarray]


class Basis:
    """One variable's `line` (rows, k), which is not shrunk, and its `curves`, each a block that is."""

    def __init__(self, column: Column, values: np.ndarray, knots: int, log_link: bool = False) -> None:
        self.curves: list[Callable[[np.ndarray], np.ndarray]] = []
        if column.kind == "nominal":
            levels = np.unique(values)
            if len(levels) > MOST_FREE_LEVELS:
                self.curves.append(lambda x: (x[:, None] == levels) * 1.0)
                levels = levels[:1]
            shares = (values[:, None] == levels[1:]).mean(axis=0)
            self.line = lambda x: 2 * ((x[:, None] == levels[1:]) - shares)
            return
        self.line = _standardiser(column.transformed, values)
        line = self.line(values)[:, 0]
        spline = _spline(line, knots) if knots else None
        if spline is None:
            return
        self.curves.append(lambda x: spline(self.line(x)[:, 0]))
        if column.power != 1:
            self.curves.append(_standardiser(np.asarray, values))
        if log_link and column.power != 0 and values.min() > 0:  # an exposure, or an elasticity
            floor = values.min() / 2
            self.curves.append(_standardiser(lambda x: np.log(np.maximum(x, floor)), values))


def lines_of(sample: Sample, keys: Sequence[Key]) -> np.ndarray:
    """(rows, k): a column for each number, and one for each level but the first."""
    parts = [np.empty((len(sample), 0))]
    for key in keys:
        column, values = sample.columns[key], sample.values[key]
        if column.kind == "nominal":
            parts.append((values[:, None] == np.unique(values)[1:]) * 1.0)
        else:
            parts.append(Basis(column, values, 0).line(values))
    return np.hstack(parts)


def _standardiser(function: Callable, values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The function as a column (rows, 1), with a mean of 0 and a variance of 1 on `values`."""
    centre, span = function(values).mean(), np.ptp(function(values)) or np.inf
    scale = ((function(values) - centre) / span).std() * span if span < np.inf else span
    return lambda x: ((function(x) - centre) / scale)[:, None]


def _spline(values: np.ndarray, count: int) -> Callable[[np.ndarray], np.ndarray] | None:
    """Natural cubic splines on which a ridge penalises the curvature. They are level beyond the knots."""
    ordered = np.sort(values)
    low, high = np.quantile(ordered, [KNOT_QUANTILE, 1 - KNOT_QUANTILE])
    ordered = ordered[abs(ordered - (low + high) / 2) <= high - low]  # without wild values
    levels = np.unique(ordered)
    if len(levels) < 3:
        return None
    shares = np.linspace(0, 1, count)
    # Between equal counts and equal widths, so that the tails can bend too.
    knots = (2 * np.quantile(levels, shares) + levels[0] + shares * np.ptp(levels)) / 3
    knots = levels if len(levels) <= count else knots
    cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    curvature = cardinal(np.linspace(knots[0], knots[-1], 200), 2)
    roughness, axes = np.linalg.eigh(curvature.T @ curvature)
    heights = axes[:, 2:] / np.sqrt(np.maximum(roughness[2:], 1e-12 * roughness[-1]))
    some = ordered[:: -(-len(ordered) // 500)]
    functions, line = cardinal(some) @ heights, np.vander(some, 2)
    straight = np.linalg.lstsq(line, functions, rcond=None)[0]
    heights = (heights - np.vander(knots, 2) @ straight) / np.sqrt((functions - line @ straight).var(0).sum())
    # The line between the outer knots lets the fit disregard a wild value beyond them.
    spline = CubicSpline(knots, np.c_[heights, knots / (some.std() + TINY) / 10], bc_type="natural")
    return lambda x: spline(x.clip(knots[0], knots[-1]))


class _Term(NamedTuple):
    owners: tuple[Key, ...]
    shrunk: bool
    columns: Callable[[Values, Values, np.ndarray], np.ndarray]  # of the values, their lines and the groups


class Design:
    """Lines and curves of the cause and the covariates and, with `products`, their interactions.

    The cause gets a product with each covariate and with the group. Where there is room, so do the
    covariates. Call it on any values, such as the sample's with the cause changed.
    """

    def __init__(
        self,
        sample: Sample,
        cause: Key | None,
        covariates: Sequence[Key],
        link: str = "identity",
        products: bool = True,
    ) -> None:
        knots = COVARIATE_KNOTS if len(covariates) <= MOST_COLUMNS // 3 else 0
        keys = list(covariates) if cause is None else [cause, *covariates]
        self._bases = {
            key: Basis(
                sample.columns[key], sample.values[key], CAUSE_KNOTS if key == cause else knots, link == "log"
            )
            for key in keys
        }
        self._terms = [_Term((key,), False, partial(_line, key)) for key in keys]
        for key in keys:
            for curve in self._bases[key].curves:
                self._terms.append(_Term((key,), True, partial(_curve, key, curve)))
        lines = self._lines(sample.values)
        if products:
            self._add_products(sample, cause, [key for key in covariates if lines[key].shape[1]], lines)
        if link == "logit":
            self._add_group_means(sample, cause, lines)

        parts = [term.columns(sample.values, lines, sample.groups) for term in self._terms]
        widths = [part.shape[1] for part in parts]
        shrunk = np.array(
            [term.shrunk and width > 0 for term, width in zip(self._terms, widths, strict=True)]
        )
        self.blocks = np.repeat(np.where(shrunk, shrunk.cumsum(), FREE), widths).astype(int)
        self.matrix = np.hstack([np.empty((len(sample), 0)), *parts])
        self._places = [slice(end - width, end) for end, width in zip(np.cumsum(widths), widths, strict=True)]

    def __call__(self, values: Values, groups: np.ndarray) -> np.ndarray:
        """(rows, p)."""
        lines = self._lines(values)
        return np.hstack([term.columns(values, lines, groups) for term in self._terms])

    def involving(self, keys: Sequence[Key]) -> np.ndarray:
        """Mark the columns that depend on any of these variables."""
        marked = np.zeros(len(self.blocks), bool)
        for term, place in zip(self._terms, self._places, strict=True):
            marked[place] = not set(keys).isdisjoint(term.owners)
        return marked

    def shrinking_lines(self) -> np.ndarray:
        """`blocks`, with the variables' lines as one more block."""
        lines = (self.blocks == FREE) & self.involving(list(self._bases))
        return np.where(lines, self.blocks.max() + 1, self.blocks)

    def _lines(self, values: Values) -> Values:
        return {key: basis.line(values[key]) for key, basis in self._bases.items()}

    def _add_products(self, sample: Sample, cause: Key | None, covariates: list[Key], lines: Values) -> None:
        width = sum(lines[key].shape[1] for key in covariates)
        groups = int(sample.groups.max()) + 1
        if cause is not None and width * lines[cause].shape[1] <= MOST_COLUMNS:
            self._terms += [_product(cause, key) for key in covariates]
        if cause is not None and groups > 1:
            # Where the groups are many, the smallest ones share a slope.
            largest = np.argsort(-np.bincount(sample.groups), kind="stable")
            self._terms.append(
                _by_group(cause, sample, lines, largest[: MOST_COLUMNS // max(lines[cause].shape[1], 1)])
            )
        if width * (width - 1) <= MOST_COLUMNS:
            self._terms += [_product(first, second) for first, second in combinations(covariates, 2)]
        if groups > 1 and width * groups <= MOST_COLUMNS:
            self._terms += [_by_group(key, sample, lines, np.arange(groups)) for key in covariates]

    def _add_group_means(self, sample: Sample, cause: Key | None, lines: Values) -> None:
        """A logit's intercepts are shrunk: towards a constant, and the cause's mean (Mundlak, 1978)."""
        means = np.ones((sample.groups.max() + 1, 1))
        if cause is not None and len(means) > 1:
            means = np.hstack([means, _group_means(sample, lines[cause])])
        self._terms.append(_Term((), False, lambda _, __, groups: means[groups]))


def _line(key: Key, values: Values, lines: Values, groups: np.ndarray) -> np.ndarray:
    return lines[key]


def _curve(key: Key, curve: Callable, values: Values, lines: Values, groups: np.ndarray) -> np.ndarray:
    return curve(values[key])


def _product(first: Key, second: Key) -> _Term:
    return _Term((first, second), True, lambda _, lines, __: _outer(lines[first], lines[second]))


def _by_group(key: Key, sample: Sample, lines: Values, chosen: np.ndarray) -> _Term:
    means = _group_means(sample, lines[key])
    return _Term((key,), True, lambda _, x, groups: _outer(x[key] - means[groups], groups[:, None] == chosen))


def _group_means(sample: Sample, matrix: np.ndarray) -> np.ndarray:
    return group_sums(matrix, sample.groups) / np.bincount(sample.groups)[:, None]


def _outer(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
