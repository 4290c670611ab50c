"""From summaries, or from a large Dask DataFrame, to a checked data set."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.checks import Checked, check_data
from ..data.counts import has_point_mass
from ..data.dataset import Dataset
from ..data.levels import as_text
from ..data.notes import on_copies, on_dataset
from ..data.samples import as_pseudo_data, with_moments
from ..data.tables import Table, is_partitioned
from ..errors import DataWarning, InputError, listed, warn
from ..options import Options
from . import notes, partitions
from .census import DOMAIN, census_of, counts_by_text
from .pseudo_data import pseudo_data
from .summary import Summary, merged

CheckSize = Callable[[int, int, int], None]

#: The values of these options that moments can serve.
SERVED_VALUES = {
    "model": ("auto", "linear"),
    "direction": ("likelihood", "covariance", "none"),
    "missing": ("auto", "drop"),
}
#: Of the options that need rows, those for which a sample of the rows will do.
SERVED_BY_A_SAMPLE = {"missing", "bootstrap", "hidden"}
#: From so many distinct values, the tests of an edge's direction take a column as continuous.
CONTINUOUS_VALUES = 150


def options_needing_rows(options: Options) -> list[str]:
    """The names of the options whose present values cannot be served by counts and moments alone."""
    names = [name for name, values in SERVED_VALUES.items() if getattr(options, name) not in values]
    names += [name for name in ("time", "sample_weight", "clusters") if getattr(options, name) is not None]
    return names + [name for name in ("time_order", "lags", "bootstrap", "hidden") if getattr(options, name)]


def summary_in(data: Any) -> Summary | None:
    """The summaries in `data`, merged, or None without any. Tables among them and repeats are refused."""
    given = list(data) if isinstance(data, list | tuple) else [data]
    summaries = [each for each in given if isinstance(each, Summary)]
    if not summaries:
        return None
    if len(summaries) < len(given):
        raise InputError("data mixes summaries with tables. Pass each table through summarise.")
    # Only numbers that vary show that two parts are the same rows. Counts alone can agree by design.
    parts = Counter(
        (label, moments.rows, moments.means.tobytes())
        for summary in summaries
        for label, moments in summary.moments.items()
        if moments.scatter.any()
    )
    repeated = [label for (label, _, _), times in parts.items() if times > 1]
    if repeated:
        raise InputError(
            f"The same summary of domain {listed(repeated)} is given twice, so its rows would be counted "
            "double. Pass each summary, or summary file, only once."
        )
    return merged(summaries)


def refuse_options(domains: Any, options: Options) -> None:
    refused = options_needing_rows(options)
    if options.kinds:
        refused.append("kinds")
    if domains is not None:
        refused.append("domains")
    if refused:
        raise InputError(
            "The data were given as summaries, which hold counts, means and covariances but no rows, so "
            f"option {listed(refused)} cannot be used as given. Leave the option out, or pass the original "
            "tables."
        )


def check_summary(summary: Summary, options: Options, check_size: CheckSize) -> Checked:
    """Turn a summary into a checked data set of synthetic rows with its counts, means and covariances.

    The warnings from checking those rows are suppressed. Notes on duplicate columns, on the data set as a
    whole, and on rows that the summary dropped are issued in their place, and kept in the result. The table
    of domains gets the real counts of rows. `check_size` refuses data that are too large.
    """
    options = replace(options, time_order=False)  # synthetic rows have no order in time
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # outliers and the like would be those of made-up rows
        # With prepare=False, no column is transformed and no outlier is dropped.
        checked = check_data(pseudo_data(summary), options, check_size, prepare=False)
    dataset = _in_order_of_moments(checked.dataset)
    dataset = replace(dataset, sampling=replace(dataset.sampling, made_up=True))

    # A summary does not show whether a column is ever negative, so none is taken for a share of a whole.
    # `centres` (variables,) are the means; zeros switch off the check for columns that are such shares.
    centred = replace(dataset, centres=np.zeros(dataset.size))
    found = on_copies(dataset.copies) + on_dataset(centred, options)
    if summary.dropped_rows:
        found.append(notes.on_dropped_rows(summary.dropped_rows))
    for note in found:
        warn(note)
    found.append(notes.ON_SUMMARIES)  # no warning: whoever passes summaries knows that they are

    domains = checked.domains.assign(rows=checked.domains["domain"].map(summary.domains))
    source = {"summary": summary.fingerprint}
    return Checked(dataset, summary.dropped_rows, found, domains, source=source, summary=summary)


def _in_order_of_moments(dataset: Dataset) -> Dataset:
    """Sort the variables by a hash of their sums of squared correlations, and then by name.

    The order breaks the search's ties, so it must not depend on the synthetic rows or the order of the
    columns. Weights are ignored, so the rows must come from `pseudo_data`, whose unweighted sums of products
    are the same for any draw. The hash is the fractional part of 1000 times the sum, to four decimals.
    """
    # (variables, rows): centred within domains, where the variance is 1 already.
    within = dataset.within(dataset.values)
    correlations = within @ within.T / dataset.rows
    later_digits = np.round(1000 * (correlations**2).sum(axis=1) % 1, 4)  # these say nothing of causes
    names = [dataset.column(variable).name for variable in range(dataset.size)]
    order = np.lexsort((names, later_digits))  # the last key sorts first
    # The fields whose first axis is the variables.
    by_variable = ("columns", "values", "centres", "scales", "knocked_out")
    return replace(dataset, **{field: getattr(dataset, field)[order] for field in by_variable})


def columns_to_sample_by(data: Any, domains: Any, options: Options) -> list[str] | None:
    """The names in `domains` if `data` is a large Dask frame and a sample serves the options, else None."""
    if not is_partitioned(data) or not SERVED_BY_A_SAMPLE.issuperset(options_needing_rows(options)):
        return None
    names = list(domains) if isinstance(domains, list | tuple) else [domains]
    if domains is None:
        names = []
    if not all(isinstance(name, str) and name in data.columns for name in names):
        return None
    return names if len(names) < len(data.columns) and partitions.is_large(data) else None


def check_frame(
    frame: Any, domains: list[str], options: Options, check_size: CheckSize, prepare: bool
) -> Checked:
    """A sample of the frame as a data set, with the whole frame's counts of rows.

    If the model is linear, no option needs rows and all columns are continuous, the sample is adjusted to the
    means and covariances of all rows. `domains` are the columns of labels.
    """
    table, census = partitions.sampled_rows(frame, domains, options)
    checked = check_data(table, options, check_size, prepare)
    if len(table.values) == census.rows:
        return checked
    dataset = checked.dataset
    assert checked.table is not None
    if dataset.gaps:
        used = census.tallies[DOMAIN]
    else:
        codes = _codes_for_gaps(table, checked.table)
        used = census_of(frame, domains, codes).complete if codes else census.complete
    rows = counts_by_text(used, dataset.labels)

    is_linear = not (prepare or options_needing_rows(options))
    takes_all_moments = is_linear and _is_continuous(dataset)
    if takes_all_moments:
        dataset = _with_moments_of(partitions.summary_of_numbers(frame, domains, table.names), dataset)
    note = notes.on_sample(len(table.values), census.rows, takes_all_moments)
    warn(note)
    return replace(
        checked,
        dataset=dataset,
        dropped_rows=census.rows - sum(rows.values()),
        notes=[note, *checked.notes],
        domains=checked.domains.assign(rows=checked.domains["domain"].map(rows)),
        source=checked.source | {"sampled_by": domains},
    )


def _codes_for_gaps(given: Table, checked: Table) -> dict[str, set[float]]:
    """By column name, the numbers such as -999 that are in `given` but have become NaN in `checked`.

    Both tables have the same `values` (rows, columns), before and after missing-value codes were recognised.
    """
    masked = np.isnan(checked.values) & ~np.isnan(given.values)
    columns = zip(given.names, given.values.T, masked.T, strict=True)
    return {name: set(cells[rows]) for name, cells, rows in columns if rows.any()}


def _is_continuous(dataset: Dataset) -> bool:
    """Whether all variables are complete, untransformed numbers with many values and no point mass.

    Many means at least `CONTINUOUS_VALUES` distinct ones. Only such variables may be shifted to match other
    means and covariances, since that separates tied values, on which later tests rely. False without any
    variable. `dataset.values` is (variables, rows), and `dataset.gaps` is None if no cell is missing.
    """
    if dataset.gaps or not dataset.size or not dataset.continuous.all():
        return False
    if any(column.power != 1 for column in dataset.described):  # a power of 1 means no root or log was taken
        return False
    return all(len(np.unique(row)) >= CONTINUOUS_VALUES and not has_point_mass(row) for row in dataset.values)


def _with_moments_of(summary: Summary, sample: Dataset) -> Dataset:
    """The sample, transformed and weighted so that each domain has the count and moments in `summary`.

    In each domain an affine map gives the weighted rows the summary's means and covariances (divisor n), on
    the sample's standardised scale. The weights become frequencies that sum to the summary's count of rows.
    All the sample's variables must be numeric columns of `summary`.
    """
    places = pd.Index(summary.numeric).get_indexer([sample.column(v).name for v in range(sample.size)])
    values = sample.values.copy()  # (variables, rows): the data less `centres`, over `scales`
    frequencies = sample.weights.copy()  # (rows,)
    # `block` is the slice of the domain's rows.
    for label, block in zip(as_text(pd.Series(sample.labels)), sample.blocks, strict=True):
        whole = summary.moments[label]  # of all the domain's rows; `scatter` is centred sums of products
        mean = (whole.means[places] - sample.centres) / sample.scales
        covariance = (
            whole.scatter[np.ix_(places, places)] / np.outer(sample.scales, sample.scales) / whole.rows
        )
        weights = sample.weights[block]
        values[:, block] = with_moments(values[:, block], weights, mean, covariance)
        frequencies[block] = weights / weights.sum() * whole.rows
    return as_pseudo_data(replace(sample, values=values), frequencies)
