"""Measure the shifts that the search found on the rows, by the rules of `suspects`."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
import pandas as pd

from ..constants import DEPARTURE_COST, PLAIN_SHIFT
from ..results.record import Record
from ..results.tables import table_of
from ..time.periods import dated
from .incidents.comparison import Comparison
from .suspects import causes_in, marked_rows, whole_unit

#: Beside the search's own shifts, so many pairs of a variable and a domain are looked at, the farthest first.
MOST_FURTHER = 200

AnyRecord = TypeVar("AnyRecord", bound=Record)


def with_measured_shifts(result: AnyRecord) -> AnyRecord:
    """Sizes become what the causes leave unexplained, in the baseline's sds. The reference loses its rows.

    With a reference, plain shifts are added that the search cannot see: in a column that is constant there,
    or in a step that a series' memory took up.
    """
    rows, found = result.rows, result.shifts
    if rows is None:
        return result
    if (
        result.options.get("reference") is None
        and result.periods["unit"].nunique() == 1
        and len(rows.labels) == 2
    ):
        found = found.assign(domain=rows.labels[1])  # of two periods, it is the later one that departs
    reference, causes = result.options.get("reference"), causes_in(result)
    is_baseline = (
        np.zeros(len(rows), bool) if reference is None else marked_rows(rows, whole_unit(result, reference))
    )
    usual = {rows.labels[place] for place in np.unique(rows.domains[is_baseline]) if place >= 0}
    places = pd.Series(rows.domains).groupby(rows.domains).indices
    listed = {(row.domain, row.variable): row for row in found.itertuples() if row.domain not in usual}
    further = _far_moves(result, is_baseline, usual) if reference is not None else []

    lines, comparisons = [], dict[tuple, Comparison]()
    for domain, name in dict.fromkeys([*listed, *further]):
        own = listed.get((domain, name))
        if domain not in result.domains or name not in result.names:  # of a time, or of a hidden factor
            lines.append((domain, name, own.kind, own.size, own.evidence, False))  # type: ignore[union-attr]
            continue
        departing = () if usual else tuple(found.loc[found["variable"] == name, "domain"])
        if (domain, departing) not in comparisons:
            before = (
                is_baseline if usual else ~np.isin(rows.domains, pd.Index(rows.labels).get_indexer(departing))
            )
            comparisons = {
                (domain, departing): Comparison(
                    rows, causes, np.flatnonzero(before), places[rows.labels.index(domain)]
                )
            }
        comparison = comparisons[domain, departing]
        size = comparison.explanation(name).unexplained
        # What its rows would give against a Cauchy baseline. The search misses this where it allows for
        # memory.
        plain = len(places[rows.labels.index(domain)]) * np.log1p(size**2) - DEPARTURE_COST
        plain = plain if size >= PLAIN_SHIFT else -np.inf
        if own is not None:
            size = size if comparison.has(name) else own.size
            lines.append((domain, name, own.kind, size, max(own.evidence, plain), comparison.fell(name)))
        elif plain > 0:
            lines.append((domain, name, "mean", size, plain, comparison.fell(name)))
    lines.sort(key=lambda line: (-float(f"{line[3]:.6g}"), not line[5], line[1]))
    return _with_changes(result, dated(table_of("shifts", lines), result.periods))


def _far_moves(result: Record, is_baseline: np.ndarray, usual: set[str]) -> list[tuple[str, str]]:
    """The domains and variables whose values lie `PLAIN_SHIFT` from the baseline's, by root mean square."""
    rows, far = result.rows, []
    assert rows is not None
    others = np.flatnonzero(~is_baseline & (rows.domains >= 0))
    comparison, domains = (
        Comparison(rows, {}, np.flatnonzero(is_baseline), others, weighted=False),
        rows.domains[others],
    )
    for name in result.names if len(others) else ():
        squares = np.nan_to_num(comparison.scores(name).after) ** 2
        counts = np.bincount(domains, ~np.isnan(comparison.scores(name).after[:, 0]))
        moves = np.sqrt(np.bincount(domains, squares.max(axis=1)) / np.maximum(counts, 1))
        # The size of one row's move would give that row away.
        far += [
            (-moves[d], rows.labels[d], name) for d in np.flatnonzero((moves >= PLAIN_SHIFT) & (counts > 1))
        ]
    return sorted((label, name) for _, label, name in sorted(far)[:MOST_FURTHER] if label not in usual)


def _with_changes(result: AnyRecord, shifts: pd.DataFrame) -> AnyRecord:
    """A variable with a shift is changing."""
    changes = result.changes.copy()
    evidence = shifts.groupby("variable")["evidence"].max().reindex(changes.index)
    new = (changes["evidence"] <= 0) & (evidence > 0)
    changes.loc[new, "mean"] = True
    changes.loc[new, "evidence"] = evidence[new]
    return replace(
        result, shifts=shifts, changes=changes, changing=list(changes.index[changes["evidence"] > 0])
    )
