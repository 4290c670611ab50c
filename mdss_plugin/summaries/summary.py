"""Each domain's counts and moments, which merge exactly."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..data.tables import Table, assemble
from ..errors import InputError, listed, warn
from ..options import Options
from ..results.writing import write_whole
from .disclosure import without_rare_combinations

FORMAT, VERSION = "mdss-summary", 1
SUMMARISED_KINDS = ("numeric", "binary", "nominal")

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

    @property
    def domains(self) -> dict[str, int]:
        """The rows of each domain, by its label as text."""
        return {label: each.rows for label, each in self.moments.items()}

    @property
    def numeric(self) -> list[str]:
        return sorted(set(self.names).difference(self.discrete))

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
        write_whole(
            path,
            json.dumps({"format": FORMAT, "format_version": VERSION, **plain, "domains": domains}).encode(),
        )


def summarise(data: Any, domains: Any = None, *, kinds: Mapping[str, str] | None = None) -> Summary:
    """Turn rows into each domain's counts and moments, so that they need not leave their site.

    Parameters
    ----------
    data, domains
        As in `discover`. Rows with a missing value are dropped.
    kinds : mapping from column names to "numeric", "binary" or "nominal"
        Every site must take a column in the same way.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> sites = [mdss.summarise({site: rows}) for site, rows in toy.data.groupby(toy.domains)]
    >>> mdss.discover(sites).changing
    ['V1', 'V2', 'V4']
    """
    table, rare = without_rare_combinations(table_to_summarise(data, domains, kinds))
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


def table_to_summarise(data: Any, domains: Any, kinds: Mapping[str, str] | None) -> Table:
    options = Options(kinds=kinds)
    if others := [name for name, kind in (options.kinds or {}).items() if kind not in SUMMARISED_KINDS]:
        raise InputError(f"In a summary, column {listed(others)} can only be {listed(SUMMARISED_KINDS)}.")
    table = assemble(data, domains, options)
    if (infinite := np.isinf(table.values).any(axis=0)).any():
        raise InputError(f"Column {listed(np.array(table.names)[infinite])} holds infinity. Correct it.")
    return table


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
    return Summary(
        table.names, [table.names[v] for v in discrete], moments, len(table.values) - len(complete)
    )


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
    return replace(first, moments=moments, dropped_rows=first.dropped_rows + second.dropped_rows)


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
    if not summary.moments or size + len(summary.discrete) != len(summary.names):
        raise ValueError("the names and the rest of it disagree")
    return summary
