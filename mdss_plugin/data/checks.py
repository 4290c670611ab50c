"""The one door for data: every entrance checks its input here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..constants import SUSPECT_KURTOSIS, TINY, WILD_KURTOSIS
from ..errors import InputError, listed, warn
from ..groups import blocks_of
from ..options import Options
from ..time.arrangement import Arranged, arrange_in_time
from .columns import DISCRETE_KINDS, Column
from .context import without_context
from .copies import copies_among, note_on_copies
from .dataset import Dataset
from .gaps import LEAST_ROWS, complete_traits, rows_to_use
from .imputation import Gaps, draw_imputations
from .knowledge import Knowledge, known_depths
from .notes import notes_on
from .outliers import explained, gross_outliers, without_codes
from .samples import as_pseudo_data
from .sampling import Sampling
from .standardising import standardise
from .tables import Table
from .transforms import with_transforms

#: Beyond this share of the rows, outliers are the distribution and not exceptions to it.
MOST_OUTLIER_SHARE = 0.1

LEAST_MEAN_DOMAIN_ROWS = 2
SET_ASIDE = "Set aside"  # how the note on outliers starts, in saved results too
ROWS_PER_COPY = 1024


@dataclass(frozen=True)
class Checked:
    dataset: Dataset
    dropped_rows: int
    notes: list[str]  # the warnings that were issued
    domains: pd.DataFrame  # as in `Arranged`
    table: Table | None = None  # the rows as they came, less codes such as -999. None for summaries
    source: dict[str, Any] = field(default_factory=dict)  # as in `Record`
    summary: Any = None  # the `Summary` that stands in place of `table`


def check_data(
    table: Table, options: Options, check_size: Callable[[int, int, int], None], prepare: bool
) -> Checked:
    """`check_size` gets the counts of columns, of those that vary within domains, and of domains.

    With `prepare`, skewed columns are transformed, and codes such as -999 and gross outliers are set aside.
    """
    given, table = len(table.values), table.weighted_rows()
    table.refuse_infinity()
    table, notes = without_codes(table, as_gaps=prepare and options.missing != "raise")
    gaps = np.isnan(table.values)
    notes += [f"Dropped {given - len(gaps)} of {given} rows with a weight of 0."] * (given > len(gaps))
    rows, dropping = rows_to_use(table, gaps, options.missing)
    codes, found = pd.factorize(table.labels.iloc[rows])
    labels, counts = [str(label) for label in found], np.bincount(codes)
    _check_sizes(len(table.names), counts)

    times = _times(table, options)
    order = (
        np.argsort(codes.astype(np.int16), kind="stable")
        if times is None
        else np.lexsort((times[rows], codes))
    )
    grouped = rows[order]
    units = np.repeat(np.arange(len(counts)), counts)
    values = _gather(table.values, grouped)
    if has_gaps := bool(gaps.any()) and bool(gaps[rows].any()):
        values[gaps[grouped].T] = np.nan
        complete_traits(values, counts)
    check_size(len(values), _varying(values, counts), len(counts))
    _check_levels(table.columns, len(counts), has_gaps)
    known = options.knowledge if isinstance(options.knowledge, Knowledge) else Knowledge()
    copies = copies_among(values, table.columns, counts, known_depths(known, table.names))
    values[[name in copies for name in table.names]] = 0  # a constant is left out of the search
    columns = with_transforms(table.columns, values, units) if prepare else table.columns
    for row, column in zip(values, columns, strict=True):
        if column.power != 1:
            row[:] = column.transformed(row)
    usual, on_outliers = _usual_rows(values, columns, units, prepare, options.in_time)
    if not usual.all():
        values, units, grouped = values[:, usual], units[usual], grouped[usual]
    if times is None:
        arranged = Arranged.without_time(values, columns, units, labels)
    else:
        arranged = arrange_in_time(values, columns, units, labels, times[grouped], options)
        _check_levels(arranged.columns, len(arranged.counts), has_gaps)
    dataset = _completed(arranged, table.sampling[grouped], has_gaps, options)
    dataset = replace(
        dataset, copies=copies, gap_shares=dict(zip(table.names, gaps.mean(axis=0), strict=True))
    )
    notes += dropping + note_on_copies(copies) + on_outliers + arranged.notes + notes_on(dataset, options)
    for note in notes:
        warn(note)
    return Checked(dataset, given - len(rows), notes, arranged.domains, table)


def _times(table: Table, options: Options) -> np.ndarray | None:
    """Without given times, rows count on within their domain. So a row that is dropped leaves a gap."""
    if table.times is not None:
        return table.times.to_numpy()
    if not options.in_time:
        return None
    places = pd.Series(range(len(table.labels))).groupby(pd.factorize(table.labels)[0])
    return (places.transform("first") + places.cumcount()).to_numpy()


def _completed(arranged: Arranged, sampling: Sampling, has_gaps: bool, options: Options) -> Dataset:
    values, columns, counts = arranged.values, arranged.columns, arranged.counts
    gaps = None
    if has_gaps:
        missing = np.isnan(values)
        # A column that is seldom measured can lack every row that has a past. It is then left out.
        empty = missing.all(axis=1)
        values[empty], missing[empty] = 0, False
    if has_gaps and missing.any():
        gaps = Gaps(missing, draw_imputations(values, columns, counts, sampling, options))
        values[missing] = np.concatenate([draws[0] for draws in gaps.draws])
    dataset = standardise(columns, list(arranged.domains["domain"]), values, counts, options.in_time, gaps)
    if sampling.pseudo_data:
        return as_pseudo_data(dataset, np.asarray(sampling.copies))
    dependence = (
        sampling.design_effect(dataset.values, counts) if sampling and dataset.size else arranged.serial
    )
    return without_context(replace(dataset, dependence=dependence, times=arranged.times, sampling=sampling))


def outlying_cells(
    values: np.ndarray, columns: list[Column], domains: np.ndarray, least_kurtosis: float, in_time: bool
) -> dict[str, np.ndarray]:
    """By column, mark the rows with a gross outlier, unless their domain or a level of theirs explains it."""
    marked = {
        column.name: gross_outliers(row, domains, in_time)
        for row, column in zip(values, columns, strict=True)
        if not column.is_discrete and _kurtosis(row, domains) > least_kurtosis
    }
    outlying = np.any([np.zeros(len(domains), bool), *marked.values()], axis=0)
    levels = (
        np.nan_to_num(row + 1).astype(int) for row, c in zip(values, columns, strict=True) if c.is_discrete
    )
    for groups in (domains, *levels) if outlying.any() else ():
        outlying &= ~explained(outlying, groups)
    return {name: rows & outlying for name, rows in marked.items()}


def _usual_rows(
    values: np.ndarray, columns: list[Column], domains: np.ndarray, set_aside: bool, in_time: bool
) -> tuple[np.ndarray, list[str]]:
    """Mark the rows to keep, which are all of them unless a few have gross outliers."""
    marked = outlying_cells(
        values, columns, domains, SUSPECT_KURTOSIS if set_aside else WILD_KURTOSIS, in_time
    )
    outlying = np.any([np.zeros(len(domains), bool), *marked.values()], axis=0)
    everything = np.ones(len(domains), bool)
    if not outlying.any():
        return everything, []
    culprits = listed(name for name, rows in marked.items() if (rows & outlying).any())
    finding = f"{outlying.sum()} of {len(domains)} rows with gross outliers in column {culprits}"
    if outlying.mean() > MOST_OUTLIER_SHARE:
        return everything, [
            f"Kept {finding}: too many to set aside, and enough to bend the graph. Check them."
        ]
    if not set_aside:
        return everything, [f"Kept {finding}, which can bend the graph. Model 'auto' sets them aside."]
    return ~outlying, [
        f"{SET_ASIDE} {finding} for the graph and its weights. Effects, suspects and attribute keep them."
    ]


def _kurtosis(column: np.ndarray, domains: np.ndarray) -> float:
    """Within domains."""
    if np.isnan(column).any():
        domains, column = domains[~np.isnan(column)], column[~np.isnan(column)]
    centred = column - (np.bincount(domains, column) / np.maximum(np.bincount(domains), 1))[domains]
    squares = (centred / (abs(centred).max() + TINY)) ** 2
    return float(squares @ squares * len(squares) / (squares.sum() ** 2 + TINY))


def _check_sizes(variables: int, counts: np.ndarray) -> None:
    rows, domains = int(counts.sum()), len(counts)
    if rows < LEAST_ROWS:
        raise InputError(f"The data have {rows} rows; at least {LEAST_ROWS} are needed.")
    if rows < LEAST_MEAN_DOMAIN_ROWS * domains:
        raise InputError(
            f"domains has {domains} different labels for {rows} rows, like a time index or an ID. A domain "
            "needs several rows. If these are times, give them as time= (--time). Or cut a series into "
            "windows with mdss_plugin.windows(rows, size) or --window."
        )
    merge = "Merge domains, or choose fewer columns."
    limits.refuse_above(limits.DOMAINS, domains, "domains", merge)
    limits.refuse_above(limits.STATISTICS, domains * variables**2, "for domains x variables^2", merge)


def _check_levels(columns: list[Column], domains: int, has_gaps: bool) -> None:
    """The scores and the imputations keep a matrix over all indicators of levels for each domain."""
    by_level = DISCRETE_KINDS if has_gaps else ("nominal",)
    width = sum(max(len(column.levels) - 1, 1) if column.kind in by_level else 1 for column in columns)
    advice = "Merge domains or levels, or choose fewer columns."
    limits.refuse_above(2 * limits.STATISTICS, domains * width**2, "for domains x levels^2", advice)


def _varying(values: np.ndarray, counts: np.ndarray) -> int:
    blocks = blocks_of(counts)
    return sum(any(np.fmax.reduce(row[b]) > np.fmin.reduce(row[b]) for b in blocks) for row in values)


def _gather(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``table[rows].T`` as a new array, in pieces that stay in the processor's cache."""
    if table.flags.f_contiguous:  # as a DataFrame's are
        return table.T.take(rows, axis=1)
    table, values = np.ascontiguousarray(table), np.empty((table.shape[1], len(rows)))
    for start in range(0, len(rows), ROWS_PER_COPY):
        piece = slice(start, start + ROWS_PER_COPY)
        values[:, piece] = table.take(rows[piece], axis=0).T
    return values
