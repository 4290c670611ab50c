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
from ..data.diagnostics import plain_autocorrelation
from ..data.levels import by_size, joint_order
from ..data.outliers import without_codes
from ..data.tables import Table, assemble
from ..errors import InputError, listed, warn
from ..options import Options
from ..results.writing import write_whole
from . import notes
from .disclosure import complete_rows_by_domain, without_rare_combinations

FORMAT = "mdss-summary"
VERSION = 1
SUMMARISED_KINDS = ("numeric", *DISCRETE_KINDS)

Level = tuple[int, str]  # the place of a discrete column among those, and one of its levels


@dataclass(frozen=True)
class DomainMoments:
    """What is kept of one domain."""

    cells: Counter[tuple[str, ...]]  # the rows with each combination of levels
    means: np.ndarray  # (numeric columns,)
    scatter: np.ndarray  # (numeric columns, numeric columns): the sums of products about the means
    offsets: dict[Level, np.ndarray]  # (numeric columns,): the sum of a level's rows about the means

    @property
    def rows(self) -> int:
        return self.cells.total()

    @property
    def sds(self) -> np.ndarray:
        """(numeric columns,): the standard deviations, with the divisor n."""
        return np.sqrt(self.scatter.diagonal() / self.rows)

    def rows_by_level(self) -> Counter[Level]:
        counts: Counter[Level] = Counter()
        for cell, rows in self.cells.items():
            for level in enumerate(cell):
                counts[level] += rows
        return counts

    def merged(self, other: "DomainMoments") -> "DomainMoments":
        """The moments of both sets of rows, by the update of Chan, Golub and LeVeque (1979).

        With d the difference of the means, the scatter is ``S1 + S2 + n1 n2 / (n1 + n2) d d'``. Each level's
        sum of deviations (`offsets`) is recentred on the new means.

        `means` and each sum in `offsets` are (numeric columns,), and `scatter` is the square matrix of
        centred sums of products. `cells`, the counts of the combinations of levels, add up.
        """
        share = other.rows / (self.rows + other.rows)
        difference = other.means - self.means
        means = self.means + share * difference
        scatter = self.scatter + other.scatter + self.rows * share * np.outer(difference, difference)
        offsets: dict[Level, np.ndarray] = {}
        for part in self, other:
            for level, rows in part.rows_by_level().items():
                about_new_means = part.offsets[level] + rows * (part.means - means)
                offsets[level] = offsets.get(level, 0) + about_new_means
        return DomainMoments(self.cells + other.cells, means, scatter, offsets)

    def joint_scatter(self, levels: Sequence[Level], numbers: np.ndarray) -> np.ndarray:
        """Centred cross-products (terms, terms) of the indicators of `levels`, then the columns `numbers`.

        A level is (position of a discrete column, its value), and `numbers` are positions among the numeric
        columns. `cells` maps each tuple of levels to its count of rows. `offsets` maps a level to its rows'
        sum of deviations from the means (numeric columns,), which is its indicator's centred product with
        them. `scatter` has the numeric columns' centred products. A level that no row has gets zeros.
        """
        counts = np.array(list(self.cells.values()))
        indicators = np.array(
            [[cell[place] == level for place, level in levels] for cell in self.cells], float
        )
        indicators -= counts @ indicators / self.rows  # (combinations, levels), now centred over rows
        crossed = np.zeros((len(levels), len(numbers)))
        for row, level in enumerate(levels):
            if level in self.offsets:
                crossed[row] = self.offsets[level][numbers]
        among_levels = indicators.T * counts @ indicators
        return np.block([[among_levels, crossed], [crossed.T, self.scatter[np.ix_(numbers, numbers)]]])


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
    def pooled(self) -> DomainMoments:
        """The moments of all domains' rows together."""
        return reduce(DomainMoments.merged, self.moments.values())

    @property
    def columns(self) -> dict[str, Column]:
        """The columns by name. One is ordinal if a site ordered 3 or more levels and all have one order."""
        columns = {name: Column(name, declared=True) for name in self.names}
        rows: Counter[Level] = Counter()
        for moments in self.moments.values():
            rows.update(moments.rows_by_level())
        for place, name in enumerate(self.discrete):
            counts = {level: count for (owner, level), count in rows.items() if owner == place}
            given = sorted(self.orders.get(name, set()))
            single_levels = [[level] for level in counts]  # so that the joint order must place them all
            order = joint_order([*given, *single_levels]) or by_size(counts)
            is_ordinal = order is not None and any(len(levels) > 2 for levels in given)
            columns[name] = replace(discrete_column(name, counts, is_ordinal, order), dtype="category:object")
        return columns

    @property
    def fingerprint(self) -> str:
        """A hash of the names, counts and rounded sums of squares, whatever the order of merging."""
        facts = [
            (label, sorted(each.cells.items()), [f"{spread:.5g}" for spread in each.scatter.diagonal()])
            for label, each in sorted(self.moments.items())
        ]
        return sha256(json.dumps([sorted(self.names), facts]).encode()).hexdigest()

    def scatter_of(self, columns: Sequence[Column]) -> np.ndarray:
        """Each domain's centred sums of products: (domains, terms, terms), in the order of `columns`.

        A numeric column has one term, and a discrete column the indicator of each of its levels.
        """
        levels, numeric, is_number = [], [], []
        for column in columns:
            if column.is_discrete:
                levels += [(self.discrete.index(column.name), level) for level in column.levels]
                is_number += [False] * len(column.levels)
            else:
                numeric.append(column.name)
                is_number.append(True)
        numbers = pd.Index(self.numeric).get_indexer(numeric)
        # (domains, terms, terms), with all indicators before all numeric columns.
        levels_first = np.array([moments.joint_scatter(levels, numbers) for moments in self.moments.values()])
        places = np.argsort(np.argsort(is_number, kind="stable"))  # of each term in `levels_first`
        return levels_first[:, places[:, None], places]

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
        document = {
            "format": FORMAT,
            "format_version": VERSION,
            "names": self.names,
            "discrete": self.discrete,
            "dropped_rows": self.dropped_rows,
            "orders": {name: sorted(orders) for name, orders in self.orders.items()},
            "domains": domains,
        }
        write_whole(path, json.dumps(document).encode())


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
    unsuited = [name for name, kind in (options.kinds or {}).items() if kind not in SUMMARISED_KINDS]
    if unsuited:
        raise InputError(
            f"The option kinds= has a value that summarise does not support: column {listed(unsuited)} can "
            f"only be of the kinds {listed(SUMMARISED_KINDS)}. Choose one of those. To analyse a column's "
            "log, take the log yourself before you summarise."
        )
    table = assemble(data, domains, options)
    table.refuse_infinity()
    table, on_codes = without_codes(table, as_gaps=True)
    for note in on_codes:
        warn(note)
    table, rare_rows = without_rare_combinations(table)
    summary = summary_of(table)
    if not summary.moments:
        raise InputError(
            "A summary takes only complete rows, but every row of the data has a missing value. Leave out "
            "the columns that are most often missing, or fill in their values, and summarise again."
        )
    if summary.dropped_rows > rare_rows:
        warn(notes.on_incomplete_rows(summary.dropped_rows - rare_rows))
    if rare_rows:
        warn(notes.on_rare_rows(rare_rows))
    autocorrelation = plain_autocorrelation(
        table.values[rows].T for rows in complete_rows_by_domain(table).values()
    )
    if autocorrelation:
        warn(notes.on_autocorrelation(autocorrelation))
    return summary


def summary_of(table: Table) -> Summary:
    """Each domain's counts and moments over its complete rows, with no check of what they reveal.

    `table.values` is (rows, columns), with discrete columns as level codes. The moments have the columns
    sorted by name. Also recorded are the number of rows left out, for a missing value or label, and each
    binary or ordinal column's order of the levels that occur. Too large a summary raises an `InputError`.
    """
    by_name = sorted(range(len(table.names)), key=table.names.__getitem__)
    discrete = [place for place in by_name if table.columns[place].is_discrete]
    numeric = [place for place in by_name if not table.columns[place].is_discrete]
    domains = complete_rows_by_domain(table)
    statistics = len(domains) * len(by_name) ** 2
    limits.refuse_above(
        limits.STATISTICS, statistics, "numbers to store, counted as domains x variables^2", "Merge domains."
    )

    levels = [table.columns[place].levels for place in discrete]
    moments = {}
    is_used = np.zeros(len(table.values), bool)
    for label, rows in domains.items():
        values = table.values[rows]
        moments[label] = _moments_of(values[:, numeric], values[:, discrete].astype(int), levels)
        is_used[rows] = True

    orders = {}
    for column, cells in zip(table.columns, table.values.T, strict=True):
        if column.kind in ("binary", "ordinal"):
            orders[column.name] = {tuple(column.levels[int(code)] for code in np.unique(cells[is_used]))}
    return Summary(table.names, [table.names[v] for v in discrete], moments, int((~is_used).sum()), orders)


def _moments_of(numbers: np.ndarray, codes: np.ndarray, levels: list[tuple[str, ...]]) -> DomainMoments:
    """One domain's counts of the combinations of levels, means, centred sums of products, and sums by level.

    `numbers` is (rows, numeric columns), with at least one row, and `codes` (rows, discrete columns).
    ``levels[j][code]`` names a level of discrete column j. The sums by level (`offsets`) map (j,
    level) to the sum of its rows' deviations from the means. Without discrete columns, all rows have
    the combination ().
    """
    centred = numbers - numbers[0]  # so that a constant column has a scatter of exactly 0
    shift = centred.mean(axis=0)
    centred -= shift

    counts = pd.DataFrame(codes).value_counts(sort=False).items() if levels else [((), len(numbers))]
    cells: Counter[tuple[str, ...]] = Counter()
    for cell, rows in counts:
        cells[tuple(names[code] for names, code in zip(levels, cell, strict=True))] = int(rows)
    offsets = {}
    for place, names in enumerate(levels):
        for code in np.unique(codes[:, place]):
            offsets[place, names[code]] = (codes[:, place] == code) @ centred
    return DomainMoments(cells, numbers[0] + shift, centred.T @ centred, offsets)


def merged(summaries: Iterable[Summary]) -> Summary:
    """Merge summaries of the same columns into one. Domains with the same label are pooled."""
    return reduce(_merged, summaries)


def _merged(first: Summary, second: Summary) -> Summary:
    odd = sorted(set(first.names) ^ set(second.names))
    if odd:
        raise InputError(
            f"The summaries disagree: only some have column {listed(odd)}, so they cannot be combined. Run "
            "summarise again with the same columns at every site."
        )
    odd = sorted(set(first.discrete) ^ set(second.discrete))
    if odd:
        raise InputError(
            f"The summaries disagree: column {listed(odd)} is numeric in some and has levels (categories) in "
            "others, so they cannot be combined. Run summarise again at every site, and declare the column "
            "the same way with kinds= (on the command line, --numeric or --nominal)."
        )
    moments = dict(first.moments)
    for label, each in second.moments.items():
        moments[label] = moments[label].merged(each) if label in moments else each
    orders = {name: first.orders.get(name, set()) | second.orders.get(name, set()) for name in first.discrete}
    return Summary(first.names, first.discrete, moments, first.dropped_rows + second.dropped_rows, orders)


def decode(document: dict[str, Any]) -> Summary:
    """The summary in a saved file. Raises a `KeyError`, `TypeError` or `ValueError` if it is damaged.

    `document` is the parsed JSON. Each domain has "cells", pairs of a combination of levels and its count;
    the "means" and centred sums of products ("scatter") of the numeric columns; and "offsets", triples of a
    discrete column's position, a level, and the sum of that level's deviations from the means. "orders" has,
    by discrete column, the orders that sites gave to its levels.
    """
    summary = Summary(list(document["names"]), list(document["discrete"]), {}, int(document["dropped_rows"]))
    size = len(summary.numeric)
    for label, stored in document["domains"].items():
        moments = DomainMoments(
            Counter({tuple(cell): rows for cell, rows in stored["cells"]}),
            np.array(stored["means"], float).reshape(size),
            np.array(stored["scatter"], float).reshape(size, size),
            {(place, level): np.array(sums, float).reshape(size) for place, level, sums in stored["offsets"]},
        )
        part = _impossible_part(moments, len(summary.discrete))
        if part:
            raise ValueError(f"domain {label} has impossible values in its {part}")
        summary.moments[label] = moments

    stored_levels = {level for moments in summary.moments.values() for level in moments.offsets}
    for name, orders in document.get("orders", {}).items():  # a file need not have them
        place = summary.discrete.index(name)
        if any((place, level) not in stored_levels for order in orders for level in order):
            raise ValueError(f"the order of {name} has a level that no row has")
        summary.orders[name] = set(map(tuple, orders))
    if not summary.moments or size + len(summary.discrete) != len(summary.names):
        raise ValueError("it has no domain, or its lists of columns do not match")
    return summary


def _impossible_part(moments: DomainMoments, discrete_columns: int) -> str | None:
    """The first of "counts", "levels" and "moments" that no table could have given, or None.

    The counts in `cells` must be positive integers, and there must be some. Each of its keys must have one
    level per discrete column, and the sums by level (`offsets`) must cover exactly the levels that occur. All
    moments must be finite, and `scatter` (numeric columns, numeric columns) symmetric and, on the scale of
    correlations, without an eigenvalue below -1e-6, which allows for rounding.
    """
    if not moments.cells or not all(isinstance(rows, int) and rows > 0 for rows in moments.cells.values()):
        return "counts"
    if any(len(cell) != discrete_columns for cell in moments.cells):
        return "levels"
    if set(moments.offsets) != set(moments.rows_by_level()):
        return "levels"
    if not all(
        np.isfinite(each).all() for each in (moments.means, moments.scatter, *moments.offsets.values())
    ):
        return "moments"
    scales = np.sqrt(abs(moments.scatter.diagonal())) + 1e-150  # keeps a constant column from dividing by 0
    correlations = moments.scatter / np.outer(scales, scales)
    is_covariance = np.allclose(correlations, correlations.T)
    is_covariance = is_covariance and np.linalg.eigvalsh(correlations).min(initial=0) > -1e-6
    return None if is_covariance else "moments"
