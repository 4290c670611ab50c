"""From summaries, or from a large Dask DataFrame, to a checked data set."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..constants import JITTER
from ..data.checks import Checked, check_data
from ..data.dataset import Dataset
from ..data.levels import as_text
from ..data.samples import as_pseudo_data, sample_of
from ..data.tables import is_partitioned
from ..errors import InputError, listed, warn
from ..options import Options
from . import partitions
from .stand_ins import stand_ins
from .summary import Summary, merged

MARK = "This rests on summaries."  # in the notes of every format
ON_SUMMARIES = (
    f"{MARK} Mechanisms are taken as linear, and no curve, transform or outlier is looked for. Without rows "
    "the model cannot be seen to fit, so fewer arrows are settled. Heavy tails can pass for a change of "
    "noise, and intervals assume even noise. Moments do not fix how a number acts on a discrete variable, so "
    "such weights are unknown."
)

CheckSize = Callable[[int, int, int], None]


def needing_rows(options: Options) -> list[str]:
    """The options that are set, and that moments cannot serve."""
    allowed = {
        "model": ("auto", "linear"),
        "direction": ("likelihood", "covariance", "none"),
        "missing": ("auto", "drop"),
    }
    names = [name for name, values in allowed.items() if getattr(options, name) not in values]
    names += [name for name in ("time", "sample_weight", "clusters") if getattr(options, name) is not None]
    return names + [name for name in ("time_order", "lags", "bootstrap", "hidden") if getattr(options, name)]


def summary_in(data: Any) -> Summary | None:
    """All the summaries as one, or None if `data` has none."""
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not (found := [each for each in given if isinstance(each, Summary)]):
        return None
    if len(found) < len(given):
        raise InputError("data mixes summaries with tables. Pass each table through summarise.")
    seen = Counter(
        (label, part.rows, part.means.tobytes())
        for each in found
        for label, part in each.moments.items()
        if part.scatter.any()
    )
    if twice := [label for (label, *_), count in seen.items() if count > 1]:
        raise InputError(f"The same summary of domain {listed(twice)} is given twice. Name each once.")
    return merged(found)


def refuse_options(domains: Any, options: Options) -> None:
    given = {"kinds": options.kinds or None, "domains": domains}
    if odd := needing_rows(options) + [name for name, value in given.items() if value is not None]:
        raise InputError(f"Summaries have no rows, so they cannot take this {listed(odd)}. Leave it out.")


def check_summary(summary: Summary, options: Options, check_size: CheckSize) -> Checked:
    checked = check_data(stand_ins(summary), replace(options, time_order=False), check_size, prepare=False)
    dataset = replace(checked.dataset, sampling=replace(checked.dataset.sampling, made_up=True))
    notes = [*checked.notes, ON_SUMMARIES]  # with no warning: whoever passes summaries knows that they are
    if summary.dropped_rows:
        notes.append(f"Dropped {summary.dropped_rows:,} rows with missing values or rare levels.")
        warn(notes[-1])
    domains = checked.domains.assign(rows=checked.domains["domain"].map(summary.domains))
    source = {"summary": summary.fingerprint}
    return Checked(dataset, summary.dropped_rows, notes, domains, source=source, summary=summary)


def columns_to_sample_by(data: Any, domains: Any, options: Options) -> list[str] | None:
    """The columns of labels of a large Dask DataFrame. None where all the rows are to be used in memory."""
    if not is_partitioned(data):
        return None
    if set(needing_rows(options)).difference(["missing", "bootstrap", "hidden"]):  # which a sample can serve
        return None
    names = [] if domains is None else list(domains) if isinstance(domains, list | tuple) else [domains]
    if not all(isinstance(name, str) and name in data.columns for name in names):
        return None
    return names if len(names) < len(data.columns) and partitions.is_large(data) else None


def check_frame(
    frame: Any, domains: list[str], options: Options, check_size: CheckSize, prepare: bool
) -> Checked:
    """A sample serves as the rows. Where lines through numbers are all that is fitted, all rows fit them."""
    table, census = partitions.sampled_rows(frame, domains, options)
    checked = check_data(table, options, check_size, prepare)
    if len(table.values) == census.rows:
        return checked
    dataset, labels = checked.dataset, checked.dataset.labels
    assert checked.table is not None
    masked = np.isnan(checked.table.values) & ~np.isnan(table.values)
    codes = {
        name: set(cells[rows])
        for name, cells, rows in zip(table.names, table.values.T, masked.T, strict=True)
    }
    if masked.any() and not dataset.gaps:  # the rows with a code such as -999 are not complete
        census = partitions.census_of(frame, domains, codes)
    used = census.tallies[partitions.DOMAIN] if dataset.gaps else census.complete
    rows = partitions.counts_by_text(used, labels)
    note = (
        f"The frame is large, so it was summarised by partition, and {len(table.values):,} of its "
        f"{census.rows:,} rows were drawn. The counts in other notes are of that sample. "
    )
    is_plain = dataset.continuous.all() and all(column.power == 1 for column in table.columns)
    if is_plain and dataset.size and not (prepare or dataset.gaps or needing_rows(options)):
        dataset = _with_moments_of(partitions.summary_of_numbers(frame, domains, table.names), dataset)
        note += "Edges, changes and weights rest on all rows, and directions and effects on the sample."
    else:
        note += "The result rests on it, and its intervals reflect that size."
    warn(note)
    return Checked(
        dataset,
        census.rows - sum(rows.values()),
        [note, *checked.notes],
        checked.domains.assign(rows=checked.domains["domain"].map(rows)),
        checked.table,
        {"sampled_by": domains},
    )


def _with_moments_of(summary: Summary, sample: Dataset) -> Dataset:
    """The sample, moved a little so that each domain has the means and covariances of all its rows."""
    places = pd.Index(summary.numeric).get_indexer([sample.column(v).name for v in range(sample.size)])
    values, copies = sample.values.copy(), sample.weights.copy()
    for label, block in zip(as_text(pd.Series(sample.labels)), sample.blocks, strict=True):
        whole, weights = summary.moments[label], sample.weights[block]
        wanted = whole.scatter[np.ix_(places, places)] / whole.rows / np.outer(sample.scales, sample.scales)
        centred = values[:, block] - np.average(values[:, block], axis=1, weights=weights)[:, None]
        stretch = _power(wanted, 0.5) @ _power(centred * weights @ centred.T / weights.sum(), -0.5)
        values[:, block] = ((whole.means[places] - sample.centres) / sample.scales)[
            :, None
        ] + stretch @ centred
        copies[block] *= whole.rows / weights.sum()
    return as_pseudo_data(replace(sample, values=values, real=sample_of(sample)), copies)


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    """In the directions in which it is not 0."""
    variances, axes = np.linalg.eigh(covariance)
    kept = variances > JITTER
    return axes[:, kept] * variances[kept] ** exponent @ axes[:, kept].T
