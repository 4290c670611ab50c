"""From summaries, or from a Dask DataFrame, to a checked data set."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.checks import Checked, check_data
from ..data.dataset import Dataset
from ..data.sampling import Sampling
from ..data.tables import Table
from ..data.time.redundancy import INDEPENDENT
from ..errors import InputError, listed, warn
from ..options import Options
from .partitions import is_large, is_partitioned, summarise_partitions
from .stand_ins import stand_ins
from .summary import SUMMARISED_KINDS, Summary, merged

UNCHECKED = "Mechanisms are taken as linear, and no curve, transform or outlier is looked for."
ON_SUMMARIES = (
    f"This rests on summaries. {UNCHECKED} Without rows the model cannot be seen to fit, so fewer arrows "
    "are settled. Heavy tails can pass for a change of noise, and intervals assume even noise."
)
ON_PARTITIONS = (
    f"The frame is large, so it was summarised by partition. {UNCHECKED} The directions rest on a sample of "
    "the rows. To use all rows in memory, pass data.compute()."
)


def needing_rows(options: Options) -> list[str]:
    """The options that are set, and that moments cannot serve."""
    allowed = {
        "model": ("auto", "linear"),
        "direction": ("likelihood", "covariance", "none"),
        "missing": ("auto", "drop"),
    }
    names = [name for name, values in allowed.items() if getattr(options, name) not in values]
    names += [name for name in ("time", "sample_weight", "clusters") if getattr(options, name) is not None]
    names += [name for name in ("time_order", "lags", "bootstrap", "hidden") if getattr(options, name)]
    return names + ["kinds"] * (not set(SUMMARISED_KINDS).issuperset((options.kinds or {}).values()))


def summarised(data: Any, domains: Any, options: Options) -> tuple[Summary, Table | None] | None:
    """One summary and any sample of its rows, or None where the rows themselves are to be used."""
    if is_partitioned(data):
        names = list(domains) if isinstance(domains, list | tuple) else [domains]
        by_name = len(names) < len(data.columns) and all(
            isinstance(name, str) and name in data.columns for name in names
        )
        return (
            summarise_partitions(data, names, options)
            if by_name and not needing_rows(options) and is_large(data)
            else None
        )
    given = list(data) if isinstance(data, list | tuple) else [data]
    if not (found := [each for each in given if isinstance(each, Summary)]):
        return None
    if len(found) < len(given):
        raise InputError("data mixes summaries with tables. Pass each table through summarise.")
    if odd := needing_rows(options) + ["kinds"] * bool(options.kinds) + ["domains"] * (domains is not None):
        raise InputError(
            f"Summaries have no rows, so they cannot take this {listed(dict.fromkeys(odd))}. Leave it out."
        )
    seen = Counter(
        (label, part.rows, part.means.tobytes())
        for each in found
        for label, part in each.moments.items()
        if part.scatter.any()
    )
    if twice := [label for (label, *_), count in seen.items() if count > 1]:
        raise InputError(f"The same summary of domain {listed(twice)} is given twice. Name each once.")
    return merged(found), None


def check_summary(
    summary: Summary, sample: Table | None, options: Options, check_size: Callable[[int, int, int], None]
) -> Checked:
    if not summary.moments:
        raise InputError("No row is complete. Leave out a column with gaps, or set missing to 'use'.")
    checked = check_data(
        stand_ins(summary, options.seed), replace(options, time_order=False), check_size, prepare=False
    )
    notes = [
        ON_PARTITIONS if sample else ON_SUMMARIES,
        *[f"Dropped {summary.dropped_rows:,} rows with missing values or rare levels."]
        * bool(summary.dropped_rows),
    ]
    for note in notes[not sample :]:  # whoever passes summaries knows that they are
        warn(note)
    dataset = replace(checked.dataset, real=_in_the_units_of(checked.dataset, sample) if sample else None)
    domains = checked.domains.assign(rows=checked.domains["domain"].map(summary.domains))
    return Checked(dataset, summary.dropped_rows, checked.notes + notes, domains)


def _in_the_units_of(dataset: Dataset, sample: Table) -> Dataset:
    values, domains = (
        sample.values[:, dataset.columns].T,
        pd.Index(dataset.labels).get_indexer(sample.labels.map(str)),
    )
    for variable in np.flatnonzero(dataset.discrete).tolist():
        codes = pd.Index(dataset.column(variable).levels).get_indexer(
            sample.columns[dataset.columns[variable]].levels
        )
        values[variable] = pd.Series(values[variable]).map(dict(enumerate(codes)))
    rows = np.flatnonzero((domains >= 0) & ~np.isnan(sample.values).any(axis=1))
    rows = rows[np.argsort(domains[rows], kind="stable")]
    values = (values[:, rows] - dataset.centres[:, None]) / dataset.scales[:, None]
    return replace(
        dataset, values=values, counts=np.bincount(domains[rows]), sampling=Sampling(), dependence=INDEPENDENT
    )
