"""From a coded table to the data set that is searched. Every entrance comes through here."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..errors import InputError, warn
from ..options import Options
from ..time.arrangement import Arranged, arrange_in_time
from . import notes
from .columns import DISCRETE_KINDS, Column
from .context import without_context
from .copies import Copy, copies_among
from .dataset import Dataset
from .gaps import LEAST_ROWS, complete_traits, rows_to_use
from .imputation import Gaps, draw_imputations
from .knowledge import Knowledge, known_depths
from .outliers import find_outliers, without_codes
from .rows import times_of
from .samples import as_pseudo_data
from .sampling import Sampling
from .standardising import standardise, varies_within
from .tables import Table
from .transforms import with_transforms

#: Labels with fewer rows each, on average, are taken for a time index or an ID.
LEAST_MEAN_DOMAIN_ROWS = 2
ROWS_PER_PIECE = 1024  # a piece of the table that stays in the processor's cache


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
    """Turn the user's `table` into the standardised data set to search, and issue a warning for each note.

    In order: drop rows of weight 0, refuse infinite values, choose the rows by `options.missing`, group them
    by domain, zero the columns that are linear functions of others, transform, arrange any times, impute, and
    standardise. With `prepare`, transforms are also chosen automatically, outliers may be dropped, and codes
    such as -999 become NaN (unless missing values are to raise an error).

    `check_size` may refuse the data. It gets the counts of columns, of those that vary within domains, and of
    domains. Returns the data set, the number of rows dropped for zero weights or missing values, the notes, a
    table of the domains, and `table` less its zero-weight rows and its codes.
    """
    given_rows = len(table.values)
    table = table.weighted_rows()
    table.refuse_infinity()
    table, found = without_codes(table, as_gaps=prepare and options.missing != "raise")
    found += notes.on_zero_weights(given_rows, len(table.values))
    # (rows, columns), as is `table.values`.
    gaps = np.isnan(table.values)
    choice = rows_to_use(table, gaps, options.missing)
    found += notes.on_missing_values(choice)

    times = times_of(table) if options.in_time or table.times is not None else None
    rows, labels, counts = _grouped_by_domain(table, choice.rows, times)
    # (used rows,): the index of each row's domain. `rows` holds their positions in the table.
    units = np.repeat(np.arange(len(counts)), counts)
    # From here on the values are (columns, used rows), grouped into domains of `counts` rows.
    values = _transposed_rows(table.values, rows)
    has_gaps = choice.incomplete_rows > 0
    if has_gaps:
        complete_traits(values, counts)  # fills the gaps of columns that are constant within domains
    check_size(len(values), int(varies_within(values, counts).sum()), len(counts))
    _refuse_too_many_levels(table.columns, len(counts), has_gaps)

    copies = _zero_linear_copies(values, table, counts, options)
    found += notes.on_copies(copies)
    columns = table.columns
    if prepare:
        further = _values_for_effects_alone(table, choice.rows, options.missing)
        columns = with_transforms(columns, values, units, further)
    for cells, column in zip(values, columns, strict=True):
        if column.power != 1:  # 1 stands for no transform
            cells[:] = column.transformed(cells)

    outliers = find_outliers(values, columns, units, prepare, options.in_time)
    found += notes.on_outliers(outliers.rows, outliers.columns, outliers.too_many, outliers.set_aside)
    if outliers.set_aside:
        usual = ~outliers.rows  # a mask (used rows,)
        values, units, rows = values[:, usual], units[usual], rows[usual]

    if times is None:
        arranged = Arranged.without_time(values, columns, units, labels)
    else:
        arranged = arrange_in_time(values, columns, units, labels, times[rows], options)
        _refuse_too_many_levels(arranged.columns, len(arranged.counts), has_gaps)
    dataset = _imputed_and_standardised(arranged, table.sampling[rows], has_gaps, options)
    gap_shares = {
        name: np.count_nonzero(cells) / len(cells) for name, cells in zip(table.names, gaps.T, strict=True)
    }
    dataset = replace(dataset, copies=copies, gap_shares=gap_shares)
    found += arranged.notes + notes.on_dataset(dataset, options)
    for note in found:
        warn(note)
    source = {"outliers_set_aside": True} if outliers.set_aside else {}
    return Checked(dataset, given_rows - len(choice.rows), found, arranged.domains, table, source)


def _values_for_effects_alone(table: Table, used: np.ndarray, missing: str) -> np.ndarray | None:
    """(columns, rows): the labelled rows that are not among the positions `used`, if effects use them."""
    if missing == "drop" or len(used) == len(table.values):
        return None
    is_further = table.labels.notna().to_numpy(copy=True)
    is_further[used] = False
    return table.values[is_further].T


def _zero_linear_copies(
    values: np.ndarray, table: Table, counts: np.ndarray, options: Options
) -> dict[str, Copy]:
    """Zero, in place, the copies (exact linear functions of other columns); return their formulas by name.

    `values` (columns, rows) has the columns of `table`, and is grouped into domains of `counts` rows.
    """
    known = options.knowledge if isinstance(options.knowledge, Knowledge) else Knowledge()
    formulas = copies_among(values, table.columns, counts, known_depths(known, table.names))
    values[[name in formulas for name in table.names]] = 0  # a constant is left out of the search
    return formulas


def _grouped_by_domain(
    table: Table, rows: np.ndarray, times: np.ndarray | None
) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Sort `rows` (positions in `table`) by domain, and within a domain by `times` (all rows,) if given.

    Returns the sorted positions, the domains' labels in order of first appearance, and their counts of rows
    (domains,). Every one of `rows` must have a label. Without times a domain's rows keep their order.
    """
    codes, labels = pd.factorize(table.labels.array[rows])
    counts = np.bincount(codes)
    _refuse_unusable_sizes(len(table.names), counts)
    # At most `limits.DOMAINS` (10,000) pass, so the codes fit in 16 bits, which numpy sorts in linear time.
    order = (
        np.argsort(codes.astype(np.int16), kind="stable")
        if times is None
        else np.lexsort((times[rows], codes))
    )
    return rows[order], [str(label) for label in labels], counts


def _imputed_and_standardised(
    arranged: Arranged, sampling: Sampling, has_gaps: bool, options: Options
) -> Dataset:
    """Impute and standardise ``arranged.values`` (columns, rows), in place, and return the data set.

    The rows are grouped into domains of `arranged.counts` rows. If they stand in for a summary
    (`pseudo_data`), they get `sampling.copies` (rows,) as frequency weights, and nothing more is done.
    Otherwise the variance inflation is the design effect of the weights or clusters, if there are any and
    the data set has a variable, or else that of serial correlation, `arranged.serial`. That result is
    returned without its context, which is the added columns such as lags.
    """
    gaps = _impute(arranged, sampling, options) if has_gaps else None
    labels = list(arranged.domains["domain"])
    dataset = standardise(arranged.columns, labels, arranged.values, arranged.counts, options.in_time, gaps)
    if sampling.pseudo_data:
        return as_pseudo_data(dataset, np.asarray(sampling.copies))
    dependence = arranged.serial
    if (sampling.weights is not None or sampling.clusters is not None) and dataset.size:
        dependence = sampling.design_effect(dataset.values, arranged.counts)
    return without_context(replace(dataset, dependence=dependence, times=arranged.times, sampling=sampling))


def _impute(arranged: Arranged, sampling: Sampling, options: Options) -> Gaps | None:
    """Draw multiple imputations of ``arranged.values`` (columns, rows), and write the first into it.

    A column with no value at all is set to 0 beforehand. Returns the mask of the other missing cells with all
    their draws, or None if there are no such cells.
    """
    values = arranged.values
    # A column that is seldom measured can lack every row that has a past. As a constant it is left out.
    values[np.isnan(values).all(axis=1)] = 0
    missing = np.isnan(values)
    if not missing.any():
        return None
    draws = draw_imputations(values, arranged.columns, arranged.counts, sampling, options)
    # A column's draws are (imputations, its missing cells), and the mask also runs column by column.
    values[missing] = np.concatenate([cells[0] for cells in draws])
    return Gaps(missing, draws)


def _refuse_unusable_sizes(variables: int, counts: np.ndarray) -> None:
    rows = int(counts.sum())
    domains = len(counts)
    if rows < LEAST_ROWS:
        raise InputError(f"The data have {rows} rows; at least {LEAST_ROWS} are needed.")
    if rows < LEAST_MEAN_DOMAIN_ROWS * domains:
        raise InputError(
            f"domains has {domains} different labels for {rows} rows, like a time index or an ID, but a "
            "domain needs several rows. If the labels are times, give them as time= (--time), or cut the "
            "series into domains of equal length with mdss_plugin.windows(rows, size) or --window."
        )
    merge = "Merge domains, or choose fewer columns."
    limits.refuse_above(limits.DOMAINS, domains, "domains", merge)
    limits.refuse_above(
        limits.STATISTICS, domains * variables**2, "numbers to store, counted as domains x variables^2", merge
    )


def _refuse_too_many_levels(columns: list[Column], domains: int, has_gaps: bool) -> None:
    """Refuse data whose per-domain covariance matrices, with dummies for the levels, would be too large."""
    by_level = DISCRETE_KINDS if has_gaps else ("nominal",)
    width = sum(max(len(column.levels) - 1, 1) if column.kind in by_level else 1 for column in columns)
    advice = "Merge domains or levels, or choose fewer columns."
    limits.refuse_above(
        2 * limits.STATISTICS, domains * width**2, "numbers to store, counted as domains x levels^2", advice
    )


def _transposed_rows(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``table[rows].T``: from `table` (all rows, columns) to a new array (columns, chosen rows).

    `rows` holds positions. A table that is not stored by column is transposed in pieces that fit the cache.
    """
    if table.flags.f_contiguous:  # as a DataFrame's values are
        return table.T.take(rows, axis=1)
    table = np.ascontiguousarray(table)
    values = np.empty((table.shape[1], len(rows)))
    for start in range(0, len(rows), ROWS_PER_PIECE):
        piece = slice(start, start + ROWS_PER_PIECE)
        values[:, piece] = table.take(rows[piece], axis=0).T
    return values
