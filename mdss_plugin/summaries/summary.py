"""Each domain's counts and moments, which merge exactly."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from hashlib import sha256
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..data.columns import DISCRETE_KINDS, Column, discrete_column
from ..data.levels import by_size, joint_order
from ..data.outliers import without_codes
from ..data.tables import Table, assemble
from ..errors import InputError, listed, warn
from ..options import Options
from ..results.writing import write_whole
from .disclosure import without_rare_combinations

FORMAT, VERSION = "mdss-summary", 1
SUMMARISED_KINDS = ("numeric", *DISCRETE_KINDS)

Level = tuple[int, str]  # the place of a discrete column among those, and one of its levels


@dataclass(frozen=True)
class DomainMoments:
    cells: Counter[tuple[str, ...]]  # the rows with each combination of levels
    means: np.ndarray  # of the numeric columns
    scatter: np.ndarray  # about those means
    offsets: dict[Level, np.ndarray]  # the sum of a level's rows, about those means

    @property
    def rows(self) -> int:
        return self.cells.total()

    def rows_by_level(self) -> Counter[Level]:
        return sum(
            (Counter(dict.fromkeys(enumerate(cell), rows)) for cell, rows in self.cells.items()), Counter()
        )

    def merged(self, other: "DomainMoments") -> "DomainMoments":
        """By the update of Chan, Golub and LeVeque, in which nothing large cancels."""
        share, step = other.rows / (self.rows + other.rows), other.means - self.means
        means, offsets = self.means + share * step, dict[Level, np.ndarray]()
        for part in self, other:
            for level, rows in part.rows_by_level().items():
                offsets[level] = offsets.get(level, 0) + part.offsets[level] + rows * (part.means - means)
        scatter = self.scatter + other.scatter + self.rows * share * np.outer(step, step)
        return DomainMoments(self.cells + other.cells, means, scatter, offsets)


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """What `summarise` keeps of a table. It holds no row. `discover` and `fit` take a list of them.

    Attributes
    ----------
    names : list of str
    dropped_rows : int
        Those that had a missing value, or a combination of levels too rare to hide.
    """

    names: list[str]
    discrete: list[str]  # the names of the columns with levels, sorted
    moments: dict[str, DomainMoments]  # by the domain's label. The numeric columns are sorted by name
    dropped_rows: int
    #: For a binary or ordinal column, the order that each site gave to the levels that it has.
    orders: dict[str, set[tuple[str, ...]]] = field(default_factory=dict)

    @property
    def domains(self) -> dict[str, int]:
        """The rows of each domain, by its label as text."""
        return {label: each.rows for label, each in self.moments.items()}

    @property
    def numeric(self) -> list[str]:
        return sorted(set(self.names).difference(self.discrete))

    @property
    def columns(self) -> dict[str, Column]:
        """By name. A column is ordinal if it was so at some site, and the sites' orders leave only one."""
        columns = {name: Column(name, declared=True) for name in self.names}
        rows = sum((each.rows_by_level() for each in self.moments.values()), Counter[Level]())
        for place, name in enumerate(self.discrete):
            counts = {level: count for (owner, level), count in rows.items() if owner == place}
            orders = self.orders.get(name, set())
            order = joint_order([*sorted(orders), *([level] for level in counts)]) or by_size(counts)
            ordinal = order is not None and any(len(each) > 2 for each in orders)
            columns[name] = replace(discrete_column(name, counts, ordinal, order), dtype="category:object")
        return columns

    @property
    def fingerprint(self) -> str:
        """A hash that ignores the order in which parts were merged."""
        facts = [
            (label, sorted(each.cells.items()), [f"{spread:.5g}" for spread in each.scatter.diagonal()])
            for label, each in sorted(self.moments.items())
        ]
        return sha256(json.dumps([sorted(self.names), facts]).encode()).hexdigest()

    def scatter_of(self, columns: Sequence[Column]) -> np.ndarray:
        """(domains, terms, terms), about each domain's means. A term is a number or a level's indicator."""
        terms = [(c.name, level) for c in columns for level in (c.levels if c.is_discrete else [None])]
        is_level = np.array([level is not None for _, level in terms])
        levels = [(self.discrete.index(name), level) for name, level in terms if level is not None]
        numbers = pd.Index(self.numeric).get_indexer([name for name, level in terms if level is None])
        order, found = np.argsort(np.argsort(~is_level, kind="stable")), []
        for each in self.moments.values():
            counts = np.array(list(each.cells.values()))
            marks = np.array(
                [[cell[place] == level for place, level in levels] for cell in each.cells], float
            )
            marks -= counts @ marks / each.rows
            sums = np.array([each.offsets.get(level, 0 * each.means)[numbers] for level in levels])
            sums = sums.reshape(len(levels), len(numbers))
            scatter = np.block(
                [[marks.T * counts @ marks, sums], [sums.T, each.scatter[np.ix_(numbers, numbers)]]]
            )
            found.append(scatter[np.ix_(order, order)])
        return np.array(found)

    def __repr__(self) -> str:
        rows = sum(self.domains.values())
        return f"Summary of {rows:,} rows of {listed(self.names)} in {listed(self.domains)}"

    def save(self, path: str | PathLike[str]) -> None:
        """Write it as JSON, for `mdss_plugin.load`."""
        domains = {
            label: {
                "cells": [[list(cell), rows] for cell, rows in sorted(each.cells.items())],
                "means": each.means.tolist(),
                "scatter": each.scatter.tolist(),
                "offsets": [[*level, sums.tolist()] for level, sums in sorted(each.offsets.items())],
            }
            for label, each in self.moments.items()
        }
        plain = {"names": self.names, "discrete": self.discrete, "dropped_rows": self.dropped_rows}
        plain["orders"] = {name: sorted(orders) for name, orders in self.orders.items()}
        write_whole(
            path,
            json.dumps({"format": FORMAT, "format_version": VERSION, **plain, "domains": domains}).encode(),
        )


def summarise(data: Any, domains: Any = None, *, kinds: Mapping[str, str] | None = None) -> Summary:
    """Turn rows into each domain's counts and moments, so that they need not leave their site.

    Parameters
    ----------
    data, domains
        As in `discover`. Rows with a missing value, or with a code such as -999, are dropped.
    kinds : mapping from column names to "numeric", "binary", "ordinal" or "nominal"
        Every site must take a column in the same way.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> sites = [mdss.summarise({site: rows}) for site, rows in toy.data.groupby(toy.domains)]
    >>> mdss.discover(sites).changing
    ['V1', 'V2', 'V4']
    """
    options = Options(kinds=kinds)
    if others := [name for name, kind in (options.kinds or {}).items() if kind not in SUMMARISED_KINDS]:
        raise InputError(f"In a summary, column {listed(others)} can only be {listed(SUMMARISED_KINDS)}.")
    table = assemble(data, domains, options)
    table.refuse_infinity()
    table, notes = without_codes(table, as_gaps=True)
    for note in notes:
        warn(note)
    table, rare = without_rare_combinations(table)
    summary = summary_of(table)
    if not summary.moments:
        raise InputError(
            "No row is complete, and a summary takes only complete rows. Leave out a column with gaps."
        )
    if summary.dropped_rows > rare:
        warn(f"Dropped {summary.dropped_rows - rare} rows with missing values.")
    if rare:
        warn(f"Dropped {rare} rows whose combination of levels is too rare to hide them.")
    return summary


def summary_of(table: Table) -> Summary:
    by_name = sorted(range(len(table.names)), key=table.names.__getitem__)
    discrete, numeric = (
        [v for v in by_name if table.columns[v].is_discrete == flag] for flag in (True, False)
    )
    complete, moments = np.flatnonzero(~np.isnan(table.values).any(axis=1) & table.labels.notna()), {}
    domains = pd.Series(complete).groupby(
        table.labels.iloc[complete].reset_index(drop=True), sort=False, observed=True
    )
    limits.refuse_above(
        limits.STATISTICS, domains.ngroups * len(by_name) ** 2, "for domains x variables^2", "Merge domains."
    )
    for label, rows in domains:
        values = table.values[rows.to_numpy()]
        centred = values[:, numeric] - (first := values[0, numeric])  # so that a constant stays one exactly
        centred -= (means := centred.mean(axis=0))
        codes, levels = values[:, discrete].astype(int), [table.columns[v].levels for v in discrete]
        cells = pd.DataFrame(codes).value_counts(sort=False).items() if discrete else [((), len(rows))]
        moments[str(label)] = DomainMoments(
            Counter(
                {
                    tuple(names[code] for names, code in zip(levels, cell, strict=True)): int(n)
                    for cell, n in cells
                }
            ),
            first + means,
            centred.T @ centred,
            {
                (place, names[code]): (codes[:, place] == code) @ centred
                for place, names in enumerate(levels)
                for code in np.unique(codes[:, place])
            },
        )
    orders = {
        column.name: {tuple(column.levels[int(code)] for code in np.unique(table.values[complete, place]))}
        for place, column in enumerate(table.columns)
        if column.kind in ("binary", "ordinal")
    }
    dropped = len(table.values) - len(complete)
    return Summary(table.names, [table.names[v] for v in discrete], moments, dropped, orders)


def merged(summaries: Iterable[Summary]) -> Summary:
    """Parts with one label are one domain."""
    return reduce(_merged, summaries)


def _merged(first: Summary, second: Summary) -> Summary:
    if odd := sorted(set(first.names) ^ set(second.names)):
        raise InputError(
            f"The summaries disagree: only some have column {listed(odd)}. Give all the same columns."
        )
    if odd := sorted(set(first.discrete) ^ set(second.discrete)):
        raise InputError(
            f"The summaries disagree: column {listed(odd)} is numeric in some and has levels in others. "
            "Name its kind at every site, with kinds= (--numeric, --nominal)."
        )
    moments = dict(first.moments)
    for label, each in second.moments.items():
        moments[label] = moments[label].merged(each) if label in moments else each
    orders = {name: first.orders.get(name, set()) | second.orders.get(name, set()) for name in first.discrete}
    return Summary(first.names, first.discrete, moments, first.dropped_rows + second.dropped_rows, orders)


def decode(document: dict[str, Any]) -> Summary:
    """Raises one of the usual errors unless the parts agree."""
    summary = Summary(list(document["names"]), list(document["discrete"]), {}, int(document["dropped_rows"]))
    size = len(summary.numeric)
    for label, stored in document["domains"].items():
        each = summary.moments[label] = DomainMoments(
            Counter({tuple(cell): rows for cell, rows in stored["cells"]}),
            np.array(stored["means"], float).reshape(size),
            np.array(stored["scatter"], float).reshape(size, size),
            {(place, level): np.array(sums, float).reshape(size) for place, level, sums in stored["offsets"]},
        )
        scales = np.sqrt(abs(each.scatter.diagonal())) + 1e-150
        facts = {
            "its counts": each.cells and all(isinstance(n, int) and n > 0 for n in each.cells.values()),
            "its levels": {*map(len, each.cells)} == {len(summary.discrete)}
            and set(each.offsets) == set(each.rows_by_level()),
            "its moments": all(
                np.isfinite(a).all() for a in (each.means, each.scatter, *each.offsets.values())
            )
            and np.allclose(correlations := each.scatter / np.outer(scales, scales), correlations.T)
            and np.linalg.eigvalsh(correlations).min(initial=0) > -1e-6,
        }
        if broken := [what for what, holds in facts.items() if not holds]:
            raise ValueError(f"domain {label} has impossible values in {broken[0]}")
    stored_levels = {level for each in summary.moments.values() for level in each.offsets}
    for name, orders in document.get("orders", {}).items():  # which earlier releases did not write
        summary.orders[name] = set(map(tuple, orders))
        if any(
            (summary.discrete.index(name), level) not in stored_levels for each in orders for level in each
        ):
            raise ValueError(f"the order of {name} has a level that no row has")
    if not summary.moments or size + len(summary.discrete) != len(summary.names):
        raise ValueError("the names and the rest of it disagree")
    return summary
