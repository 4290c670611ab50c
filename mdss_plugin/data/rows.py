"""The rows that a result keeps in memory, from which its effects are estimated."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd

from ..groups import blocks_of
from ..time.timeline import Timeline, timeline_of
from .columns import Column
from .tables import Table


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Every row that has a domain, in the data's units: also those with gaps, and the outliers.

    The arrays of its properties have one entry per row. Rows in time are sorted by unit, and then by time.
    """

    table: Table  # with the columns as they were searched. Nothing else may hold its values
    labels: list[str]  # of the result's domains
    periods: pd.DataFrame  # the result's. Time may have cut a unit, the user's domain, into several
    in_time: bool
    complete_only: bool

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no row."""
        return type(None), ()

    def __deepcopy__(self, memo: dict) -> "Rows":
        return self

    def __len__(self) -> int:
        return len(self._places)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.table.columns}

    def values(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Numbers or the codes of levels, with NaN where missing."""
        return self._cells(name)[self._places[rows]]

    @cached_property
    def units(self) -> np.ndarray:
        """Each row's place in `unit_labels`. A unit is a domain as the user gave it."""
        return self._labelled[0][self._places]

    @property
    def unit_labels(self) -> list[str]:
        return self._labelled[1]

    @cached_property
    def domains(self) -> np.ndarray:
        """(rows,): the position of each row's domain in the result's `labels`, or -1 if its unit has none.

        A unit is a domain as the user gave it, and `self.units` (rows,) indexes `self.unit_labels`. Without
        times, a row's domain is its unit. With times, a unit may have been cut into periods, each a domain of
        its own. Of its unit's periods in `labels`, a row gets the last that starts at or before its time, or
        the first if it precedes them all. So the rows of a dropped period join a neighbouring one. That needs
        the rows sorted by unit, and `self.periods` to list the domains in the order of `labels`, with each
        unit's periods by rising start. The starts are values of `table.times`, in its own units.
        """
        if self.table.times is None:
            return pd.Index(self.labels).get_indexer(self.unit_labels)[self.units]
        # One table row for each domain, with the columns domain, unit and start.
        periods = self.periods[self.periods["domain"].isin(self.labels)]
        periods_of_unit = periods.groupby("unit").indices
        starts = periods["start"].to_numpy()
        # (rows,): `_places` holds the positions of these rows in the table.
        times = self._times[self._places]
        domains = np.full(len(self), -1)
        blocks = blocks_of(np.bincount(self.units, minlength=len(self.unit_labels)))
        for label, block in zip(self.unit_labels, blocks, strict=True):
            if label in periods_of_unit:
                # The positions of this unit's periods. The starts of all but the first are the boundaries.
                own = periods_of_unit[label]
                domains[block] = own[np.searchsorted(starts[own][1:], times[block], "right")]
        return domains

    @property
    def groups(self) -> np.ndarray:
        """(rows,): codes of the rows that share an intercept: a domain's, or those of a unit without one."""
        return np.where(self.domains < 0, len(self.labels) + self.units, self.domains)

    @cached_property
    def timeline(self) -> Timeline:
        return timeline_of(self.units, self._times[self._places])

    @cached_property
    def weights(self) -> np.ndarray:
        weights = self.table.sampling.weights
        return np.ones(len(self)) if weights is None else weights[self._places]

    @cached_property
    def clusters(self) -> np.ndarray | None:
        return self.table.sampling[self._places].clusters

    def varies(self, name: str) -> bool:
        """Whether the column has two different values within one of the user's domains."""
        by_unit = pd.Series(self.values(name)).groupby(self.units)
        return bool((by_unit.max() > by_unit.min()).any())

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 hash of the data that ignores the order of rows and columns.

        Each row is hashed from the sorted rank of its domain label, its weight, its time step, the size of
        its cluster, and its values by sorted column name. Without times or clusters, the label's rank stands
        in for them. `_mix_into` rounds each of these to float32's precision. The sorted row hashes are then
        hashed together. Saved results hold it, so it must not change.
        """
        # All of these are (rows,). `units` indexes `unit_labels`, the user's domains, and `clusters` holds
        # codes.
        label_ranks = pd.Series(self.unit_labels).rank().to_numpy()[self.units]
        steps = label_ranks if self.table.times is None else self.timeline.steps
        cluster_sizes = label_ranks if self.clusters is None else np.bincount(self.clusters)[self.clusters]
        row_hashes = np.zeros(len(self), np.uint64)
        for cells in label_ranks, self.weights, steps, cluster_sizes:
            _mix_into(row_hashes, cells)
        for name in sorted(self.columns):
            _mix_into(row_hashes, self.values(name))
        return sha256(np.sort(row_hashes).astype("<u8").tobytes()).hexdigest()

    def _cells(self, name: str) -> np.ndarray:
        return self.table.values[:, self._column_places[name]]

    @cached_property
    def _column_places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.table.names)}

    @cached_property
    def _labelled(self) -> tuple[np.ndarray, list[str]]:
        """The code of each table row's domain label, or -1 without one, and the labels by their codes."""
        codes, found = pd.factorize(self.table.labels)
        return codes, [str(label) for label in found]

    @cached_property
    def _times(self) -> np.ndarray:
        return times_of(self.table)

    @cached_property
    def _places(self) -> np.ndarray:
        """The positions in `table` of the rows with a domain label and, if `complete_only`, no missing cell.

        If the rows are `in_time`, the positions are sorted by the label's code, and then by time. Otherwise
        they keep the table's order.
        """
        # (table rows,): the code of each row's domain label, or -1 without one. `table.values` is (table
        # rows, columns), and `_times` is (table rows,).
        units = self._labelled[0]
        kept = units >= 0
        if self.complete_only:
            kept &= ~np.isnan(self.table.values).any(axis=1)
        places = np.flatnonzero(kept)
        return places[np.lexsort((self._times[places], units[places]))] if self.in_time else places


def _mix_into(hashes: np.ndarray, cells: np.ndarray) -> None:
    """Mix each of `cells` (rows,) into its row's unsigned 64-bit hash in `hashes` (rows,), in place.

    A cell contributes its binary exponent, and its mantissa rounded to single precision, so that digits lost
    in a text file rarely matter. NaN is hashed as pi, an arbitrary stand-in, and an infinity as the largest
    float of its sign. Each part is added after an xor-shift and a multiplication, modulo 2^64.
    """
    numbers = cells + 0.0  # a copy, in which -0.0 is 0.0
    if not np.isfinite(numbers).all():
        numbers = np.nan_to_num(numbers, nan=np.pi)
    mantissas, exponents = np.frexp(numbers)
    for part in mantissas.astype(np.float32).view(np.uint32), exponents:
        hashes ^= hashes >> np.uint64(29)
        hashes *= np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
        hashes += part.astype(np.uint64)


def times_of(table: Table) -> np.ndarray:
    """Each row's time. Without given ones, a domain's rows count on from the position of its first.

    All the table's rows count, so one that is dropped later leaves a gap in time.
    """
    if table.times is not None:
        return table.times.to_numpy()
    units, _ = pd.factorize(table.labels)
    positions = pd.Series(range(len(units))).groupby(units)
    return (positions.transform("first") + positions.cumcount()).to_numpy()


def kept_rows(table: Table, options: dict[str, Any], labels: list[str], periods: pd.DataFrame) -> Rows:
    """The rows of `table` for a result with these `options`, domain `labels` and `periods`."""
    in_time = any(options.get(name) for name in ("time", "time_order", "lags"))
    return Rows(table.weighted_rows(), labels, periods, in_time, options["missing"] == "drop")
