"""The rows and columns of one family's regression."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag

from ..constants import DISCRETE_SPLINES, JITTER, LEAST_ROWS_TOGETHER, MOST_SPLINES, ROWS_PER_SPLINE
from ..data.columns import Column, Context
from ..data.dataset import Dataset
from ..models.gaussian.splines import Basis, fit_basis
from .equation import Input

CONSTANT = np.ones((1, 1))


@dataclass(frozen=True)
class Term:
    """How one column enters: as a line, as a line with splines, or as indicators of its levels."""

    dataset: Dataset
    variable: int
    basis: Basis | None = None

    @cached_property
    def column(self) -> Column:
        """Of a lagged term, the column whose past it is."""
        column = self.dataset.column(self.variable)
        if isinstance(column, Context) and column.role == "past":
            return self.dataset.described[column.source]
        return column

    @cached_property
    def inputs(self) -> list[Input]:
        lag = int(getattr(self.dataset.column(self.variable), "lag", 0))
        levels = self.column.levels[1:] if self.column.kind == "nominal" else ("",)
        return [Input(self.column.name, lag, level) for level in levels]

    @cached_property
    def owners(self) -> np.ndarray:
        """(inputs, features): which features belong to each input."""
        return np.ones((1, 1 + self.basis.size)) if self.basis else np.eye(len(self.inputs))

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        return values * self.dataset.scales[self.variable] + self.dataset.centres[self.variable]

    def features(self, values: np.ndarray) -> np.ndarray:
        """(features, rows), from the standardised column."""
        if self.column.kind == "nominal":
            return (np.rint(self.unscaled(values)) == np.arange(1, len(self.column.levels))[:, None]) * 1.0
        return np.vstack([values, self.basis.continued(values)]) if self.basis else values[None]

    def rates(self, values: np.ndarray) -> np.ndarray:
        """The derivatives of `features`, with one column for all rows where they are constant."""
        if self.basis:
            return np.vstack([np.ones_like(values), self.basis.slopes(values)])
        return np.ones((len(self.inputs), 1))

    def stretch(self, values: np.ndarray) -> np.ndarray:
        """The data's units per standardised unit, by input, and by row where there is a transform."""
        if self.column.kind == "nominal":
            return np.ones((len(self.inputs), 1))
        own = CONSTANT if self.column.power == 1 else self.column.stretch(self.unscaled(values))[None]
        return own * self.dataset.scales[self.variable]


@dataclass(frozen=True)
class Design:
    """The rows are grouped by domain. `rates` and `stretch` may have one column that stands for all rows."""

    child: np.ndarray  # (rows,): standardised, or the codes of its levels
    features: np.ndarray  # (features, rows)
    owners: np.ndarray  # (inputs, features)
    rates: np.ndarray  # (features, rows): each one's derivative, times the child's stretch
    stretch: np.ndarray  # (inputs, rows)
    domains: np.ndarray  # the data set's numbers of those that have rows
    counts: np.ndarray  # their rows
    clock: np.ndarray | None  # (rows,): the time, where each domain has a slope of its own in it
    scores: np.ndarray | None  # (levels, outputs) of a discrete child: what a unit adds to each logit
    inflation: float  # of variances, by rows that are not independent

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @property
    def bends(self) -> bool:
        return max(self.rates.shape[1], self.stretch.shape[1]) > 1

    def means(self, values: np.ndarray) -> np.ndarray:
        """(..., rows) to (..., domains)."""
        return np.add.reduceat(values, self.starts, axis=-1) / self.counts

    def by_row(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(values, self.counts, axis=-1)

    def within(self, values: np.ndarray) -> np.ndarray:
        """Less each domain's mean, and its trend."""
        values = values - self.by_row(self.means(values))
        if self.clock is None:
            return values
        return values - self.by_row(self.means(values * self._trend) * self.counts) * self._trend

    @cached_property
    def centred(self) -> np.ndarray:
        return self.within(self.features)

    @cached_property
    def inverse(self) -> np.ndarray:
        """Of the scatter within domains."""
        return np.linalg.inv(self.centred @ self.centred.T + self._ridge * np.eye(len(self.features)))

    @cached_property
    def leverages(self) -> np.ndarray:
        own = self.by_row(1 / self.counts) + (0 if self.clock is None else self._trend**2)
        return own + (self.inverse @ self.centred * self.centred).sum(axis=0)

    def determines(self, contrasts: np.ndarray) -> np.ndarray:
        """Whether the rows fix each combination (..., features) of the weights, and not merely the ridge."""
        left = self._ridge * (contrasts @ self.inverse * contrasts).sum(axis=-1)
        return left < 0.01 * (contrasts**2).sum(axis=-1)

    def in_domain(self, place: int) -> "Design":
        rows = slice(self.starts[place], self.starts[place] + self.counts[place])
        return replace(
            self,
            child=self.child[rows],
            features=self.features[:, rows],
            rates=self.rates[:, rows] if self.rates.shape[1] > 1 else self.rates,
            stretch=self.stretch[:, rows] if self.stretch.shape[1] > 1 else self.stretch,
            domains=self.domains[place : place + 1],
            counts=self.counts[place : place + 1],
            clock=None if self.clock is None else self.clock[rows],
        )

    def mixed(self, mixing: np.ndarray) -> "Design":
        """With one feature for each input. `mixing` has the shape of `owners`."""
        return replace(
            self, features=mixing @ self.features, rates=mixing @ self.rates, owners=np.eye(len(mixing))
        )

    @property
    def _ridge(self) -> float:
        return JITTER * len(self.child)

    @cached_property
    def _trend(self) -> np.ndarray:
        """The clock, with a mean of 0 and a length of 1 in each domain."""
        assert self.clock is not None
        clock = self.clock - self.by_row(self.means(self.clock))
        return clock / self.by_row(np.sqrt(self.means(clock**2) * self.counts) + 1e-12)


def design_of(
    dataset: Dataset, child: int, curved: Mapping[int, bool], left_out: np.ndarray
) -> tuple[Design, list[Term]]:
    """`curved` has the variables on which to regress, and `left_out` marks domains."""
    rows, inflation = _usable_rows(dataset, [*curved, child], left_out)
    clocks = [clock for clock in dataset.clocks if clock in curved]
    most = DISCRETE_SPLINES if dataset.discrete[child] else MOST_SPLINES
    most = max(min(most, len(rows) // ROWS_PER_SPLINE // max(sum(curved.values()), 1)), 1)
    terms, columns = [], []
    for variable, is_curved in curved.items():
        if variable not in clocks:
            columns.append(dataset.values[variable, rows])
            bends = is_curved and dataset.column(variable).kind != "nominal"
            terms.append(Term(dataset, variable, fit_basis(columns[-1], most) if bends else None))
    pairs, own = list(zip(terms, columns, strict=True)), Term(dataset, child)
    domains, counts = np.unique(dataset.domain_of_row[rows], return_counts=True)
    scores = _scores(own.column)
    values = dataset.values[child, rows] if scores is None else dataset.unscaled(child, rows).astype(int)
    design = Design(
        child=values,
        features=np.vstack([np.empty((0, len(rows))), *(term.features(column) for term, column in pairs)]),
        owners=block_diag(np.empty((0, 0)), *(term.owners for term in terms)),
        rates=_stacked([term.rates(column) for term, column in pairs])
        * (own.stretch(values) if scores is None else 1),
        stretch=_stacked([term.stretch(column) for term, column in pairs]),
        domains=domains,
        counts=counts,
        clock=dataset.values[clocks[0], rows] if clocks else None,
        scores=scores,
        inflation=inflation * dataset.serial.covariance,
    )
    return design, terms


def _usable_rows(dataset: Dataset, family: list[int], left_out: np.ndarray) -> tuple[np.ndarray, float]:
    """Those that have the whole family. If they are too few, filled cells stand in, and count for less."""
    kept = ~left_out[dataset.domain_of_row]
    if dataset.filled is None:
        return np.flatnonzero(kept), 1.0
    seen = ~dataset.filled[family] & kept
    if (complete := seen.all(axis=0)).sum() >= LEAST_ROWS_TOGETHER * len(family):
        return np.flatnonzero(complete), 1.0
    return np.flatnonzero(kept), kept.sum() / max((seen & seen[-1]).sum(axis=1).min(), 1)


def _scores(column: Column) -> np.ndarray | None:
    if not column.is_discrete:
        return None
    count = len(column.levels)
    return np.eye(count)[:, 1:] if column.kind == "nominal" else np.arange(float(count))[:, None]


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    rows = max((part.shape[1] for part in parts), default=1)
    return np.vstack([np.empty((0, rows)), *(np.broadcast_to(part, (len(part), rows)) for part in parts)])
