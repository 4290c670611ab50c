"""The design matrix of a regression: linear terms, with penalised splines and interactions beside them."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...groups import group_sums
from .basis import Expansion, indicators, linear_term, penalised_terms
from .regression import FREE
from .sample import Key, Sample

#: Knots of a cause's curve, which is what is asked about, and of a covariate's, which need only remove bias.
CAUSE_KNOTS, COVARIATE_KNOTS = 9, 6
#: Each optional kind of term is left out where it needs more columns. The work grows with their square.
MOST_COLUMNS = 60
#: For the same reason, more covariates than this get no splines.
MOST_SPLINES = 20


def lines_of(sample: Sample, keys: Sequence[Key]) -> np.ndarray:
    """A linear design (rows, k): numbers transformed and standardised, and dummies of nominal columns.

    The columns follow the order of `keys`, with no intercept. A nominal variable has a 0/1 dummy for each
    level that occurs but the first. Any other has one column, with mean 0 and variance 1 after its log or
    root transformation, if any. ``sample.values[key]`` is (rows,), and must have no NaN.
    """
    parts = [np.empty((len(sample), 0))]
    for key in keys:
        column = sample.columns[key]
        values = sample.values[key]
        if column.kind == "nominal":
            parts.append(indicators(values, np.unique(values)[1:]))
        else:
            parts.append(linear_term(column, values)(values))
    return np.hstack(parts)


class _Inputs(NamedTuple):
    """The rows at which terms are evaluated."""

    values: Mapping[Key, np.ndarray]  # each (rows,)
    lines: Mapping[Key, np.ndarray]  # each variable's linear term, (rows, k)
    groups: np.ndarray  # (rows,)


class _Term(NamedTuple):
    variables: tuple[Key, ...]
    penalised: bool
    columns: Callable[[_Inputs], np.ndarray]  # (rows, k)


class Design:
    """The terms of a cause, if any, and of covariates. Call it on other values, such as a changed cause.

    Attributes
    ----------
    matrix : (rows, p)
        The columns at the sample's own values.
    blocks : (p,)
        For `Regression`: `FREE` for the linear terms, and a code of its own for each penalised term.
    """

    def __init__(
        self,
        sample: Sample,
        cause: Key | None,
        covariates: Sequence[Key],
        link: str = "identity",
        products: bool = True,
    ) -> None:
        """Build the design `matrix` (rows, p) of a regression on the `cause`, if any, and the `covariates`.

        Each variable has unpenalised linear columns, and penalised ones such as a spline. If there are over
        `MOST_SPLINES` covariates, none of them gets a spline (0 knots). `products` adds penalised
        interactions. The "log" `link` adds penalised logs of positive variables that have a spline, and
        "logit" adds unpenalised columns for the mean of its random intercepts.

        `blocks` (p,) says which columns share a ridge penalty: `FREE`, which is 0, for the unpenalised ones,
        and 1, 2, ... for each penalised term that has columns. `_widths` (terms,) counts each term's columns.
        """
        keys = list(covariates) if cause is None else [cause, *covariates]
        self._linear = {key: linear_term(sample.columns[key], sample.values[key]) for key in keys}
        inputs = self._inputs(sample.values, sample.groups)

        self._terms = [_unpenalised_linear_term(key) for key in keys]
        covariate_knots = COVARIATE_KNOTS if len(covariates) <= MOST_SPLINES else 0
        for key in keys:
            knots = CAUSE_KNOTS if key == cause else covariate_knots
            for expansion in penalised_terms(sample.columns[key], sample.values[key], knots, link == "log"):
                self._terms.append(_penalised_term(key, expansion))
        if products:
            # ``inputs.lines[key]`` is (rows, k), with k = 0 for a nominal variable of one
            # or very many levels.
            with_lines = [key for key in covariates if inputs.lines[key].shape[1]]
            self._terms += _interactions(inputs, cause, with_lines)
        if link == "logit":  # its intercepts are random effects, whose mean needs free columns
            self._terms.append(_mean_of_intercepts(inputs, cause))

        parts = [term.columns(inputs) for term in self._terms]
        self._widths = np.array([part.shape[1] for part in parts], int)
        penalised = np.array([term.penalised for term in self._terms], bool) & (self._widths > 0)
        self.blocks = np.where(penalised, penalised.cumsum(), FREE).repeat(self._widths)
        self.matrix = np.hstack([np.empty((len(sample), 0)), *parts])

    def __call__(self, values: Mapping[Key, np.ndarray], groups: np.ndarray) -> np.ndarray:
        """The design matrix (rows, p) at these `values` and `groups`, each (rows,)."""
        inputs = self._inputs(values, groups)
        return np.hstack([term.columns(inputs) for term in self._terms])

    def involving(self, keys: Sequence[Key]) -> np.ndarray:
        """A mask (p,) of the columns that depend on any of these variables."""
        involved = [not set(keys).isdisjoint(term.variables) for term in self._terms]
        return np.array(involved, bool).repeat(self._widths)

    def blocks_with_penalised_lines(self) -> np.ndarray:
        """`blocks` (p,), with all the variables' linear terms as one more penalised block."""
        is_line = (self.blocks == FREE) & self.involving(list(self._linear))
        return np.where(is_line, self.blocks.max() + 1, self.blocks)

    def _inputs(self, values: Mapping[Key, np.ndarray], groups: np.ndarray) -> _Inputs:
        lines = {key: expansion(values[key]) for key, expansion in self._linear.items()}
        return _Inputs(values, lines, groups)


def _interactions(inputs: _Inputs, cause: Key | None, covariates: list[Key]) -> list[_Term]:
    """Penalised interactions of linear terms. A group is a domain, or a unit of a panel.

    ``inputs.lines[key]`` (rows, k) are a variable's linear columns, and `inputs.groups` (rows,) are codes
    from 0. There are four kinds of term. Cause by covariate, covariate by covariate (counted as w (w - 1) for
    w covariate columns in all), and covariate by group are each left out entirely if they need over
    `MOST_COLUMNS` columns. Cause by group is kept for as many of the largest groups as that limit allows.
    There are no terms with the cause if `cause` is None, and none with the group if there is only one.
    """
    width = sum(inputs.lines[key].shape[1] for key in covariates)
    group_sizes = np.bincount(inputs.groups)
    groups = len(group_sizes)
    terms = []
    if cause is not None:
        cause_width = inputs.lines[cause].shape[1]
        if width * cause_width <= MOST_COLUMNS:
            terms += [_product(cause, key) for key in covariates]
        if groups > 1:
            # Where the groups are many, the smallest ones share a slope.
            largest = np.argsort(-group_sizes, kind="stable")[: MOST_COLUMNS // max(cause_width, 1)]
            terms.append(_slopes_by_group(inputs, cause, largest))
    if width * (width - 1) <= MOST_COLUMNS:
        terms += [_product(first, second) for first, second in combinations(covariates, 2)]
    if groups > 1 and width * groups <= MOST_COLUMNS:
        terms += [_slopes_by_group(inputs, key, np.arange(groups)) for key in covariates]
    return terms


def _unpenalised_linear_term(key: Key) -> _Term:
    return _Term((key,), False, lambda at: at.lines[key])


def _penalised_term(key: Key, expansion: Expansion) -> _Term:
    return _Term((key,), True, lambda at: expansion(at.values[key]))


def _product(first: Key, second: Key) -> _Term:
    return _Term((first, second), True, lambda at: _row_products(at.lines[first], at.lines[second]))


def _slopes_by_group(inputs: _Inputs, key: Key, chosen: np.ndarray) -> _Term:
    """A penalised term that gives variable `key` a slope of its own in each `chosen` group.

    Its columns (rows, k * chosen groups) are the variable's k linear columns, ``at.lines[key]``, less
    their mean in the row's group, times an indicator of each group code in `chosen`. The means
    (groups, k) are fixed on `inputs`, while `at` are the rows at which the term is evaluated. A group is
    a domain, or a unit of a panel.
    """
    means = _group_means(inputs, key)

    def columns(at: _Inputs) -> np.ndarray:
        return _row_products(at.lines[key] - means[at.groups], indicators(at.groups, chosen))

    return _Term((key,), True, columns)  # its variables, that it is penalised, and its columns


def _mean_of_intercepts(inputs: _Inputs, cause: Key | None) -> _Term:
    """Unpenalised columns for the mean of a logit's random intercepts: 1, and the group's mean cause.

    The second needs a cause and several groups. Without it, the differences between groups that the shrunken
    intercepts miss would confound the cause (Mundlak, Econometrica 46, 1978).

    A group is a domain, or a unit of a panel. The term's columns are (rows, 1) or (rows, 1 + k),
    for the cause's k linear columns. They are looked up by the group codes (rows,) of the rows
    `at` which it is evaluated.
    """
    by_group = np.ones((inputs.groups.max() + 1, 1))
    if cause is not None and len(by_group) > 1:
        by_group = np.hstack([by_group, _group_means(inputs, cause)])
    # It counts as involving no variable, and is not penalised.
    return _Term((), False, lambda at: by_group[at.groups])


def _group_means(inputs: _Inputs, key: Key) -> np.ndarray:
    """(groups, k): each group's unweighted mean of a variable's linear term."""
    return (group_sums(inputs.lines[key].T, inputs.groups) / np.bincount(inputs.groups)).T


def _row_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each column of `first` (rows, j) times each of `second` (rows, k), as (rows, j k)."""
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
