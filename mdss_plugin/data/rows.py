"""The rows that a result keeps in memory, from which its effects are estimated."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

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
        """Places in `unit_labels`."""
        return self._labelled[0][self._places]

    @property
    def unit_labels(self) -> list[str]:
        return self._labelled[1]

    @cached_property
    def domains(self) -> np.ndarray:
        """Places in `labels`, or -1 where the result lacks that domain."""
        if self.table.times is None:
            return pd.Index(self.labels).get_indexer(self.unit_labels)[self.units]
        periods, domains = self.periods[self.periods["domain"].isin(self.labels)], np.full(len(self), -1)
        times, bounds = (
            self._times[self._places],
            np.searchsorted(self.units, range(len(self.unit_labels) + 1)),
        )
        places, starts = periods.groupby("unit").indices, periods["start"].to_numpy()
        for unit, label in enumerate(self.unit_labels):
            if label in places:
                own = slice(bounds[unit], bounds[unit + 1])
                domains[own] = places[label][np.searchsorted(starts[places[label]][1:], times[own], "right")]
        return domains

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
        """Within some unit."""
        return bool(
            pd.Series(self.values(name)).groupby(self.units).agg(["min", "max"]).eval("max > min").any()
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash that ignores the order of rows and columns, and the digits that a text file may lose."""
        labels = pd.Series(self.unit_labels).rank().to_numpy()[self.units]
        parts: Iterable[np.ndarray] = [
            labels,
            self.weights,
            self.timeline.steps if self.table.times is not None else labels,
            labels if self.clusters is None else np.bincount(self.clusters)[self.clusters],
        ]
        mixed = np.zeros(len(self), np.uint64)
        for cells in chain(parts, map(self.values, sorted(self.columns))):
            mantissas, exponents = np.frexp(np.nan_to_num(cells + 0.0, nan=np.pi))
            for part in mantissas.astype(np.float32).view(np.uint32), exponents:
                mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + part.astype(
                    np.uint64
                )
        return sha256(np.sort(mixed).astype("<u8").tobytes()).hexdigest()

    def _cells(self, name: str) -> np.ndarray:
        return self.table.values[:, self.table.names.index(name)]

    @cached_property
    def _labelled(self) -> tuple[np.ndarray, list[str]]:
        codes, found = pd.factorize(self.table.labels)
        return codes, [str(label) for label in found]

    @cached_property
    def _times(self) -> np.ndarray:
        """Without given times, rows count on within their unit."""
        if self.table.times is not None:
            return self.table.times.to_numpy()
        places = pd.Series(range(len(self.table.labels))).groupby(self._labelled[0])
        return (places.transform("first") + places.cumcount()).to_numpy()

    @cached_property
    def _places(self) -> np.ndarray:
        """In `table`."""
        units = self._labelled[0]
        kept = units >= 0
        for name in self.columns if self.complete_only else ():
            kept &= ~np.isnan(self._cells(name))
        places = np.flatnonzero(kept)
        return places[np.lexsort((self._times[places], units[places]))] if self.in_time else places


def kept_rows(table: Table, options: dict[str, Any], labels: list[str], periods: pd.DataFrame) -> Rows:
    """`options` are a result's."""
    in_time = any(options.get(name) for name in ("time", "time_order", "lags"))
    return Rows(table.weighted_rows(), labels, periods, in_time, options["missing"] == "drop")
