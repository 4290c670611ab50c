"""Give a loaded result its rows, or its summaries, again."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..data.levels import as_text
from ..data.outliers import without_codes
from ..data.rows import Rows, kept_rows
from ..data.tables import Table, as_frame, assemble, is_one_table, is_partitioned, key_columns
from ..errors import InputError, listed
from ..method.registry import MODELS
from ..options import Options
from ..summaries.entrance import summary_in
from ..summaries.partitions import sampled_rows
from ..summaries.summary import Summary
from .record import Record, is_of_summaries, omits_outliers

KEYS = ("time", "sample_weight", "clusters")

Saved = TypeVar("Saved", bound=Record)


def with_data(result: Saved, data: Any, domains: Any) -> Saved:
    """The result with its rows or summaries. An `InputError` if it was not made from these `data`."""
    summary = summary_in(data)
    if summary is None:
        return replace(result, rows=_rows_again(result, data, domains))
    if not _same_summary(result, summary):
        raise InputError(
            "The summary statistics given as data are not the summaries from which this result was computed. "
            "Pass the data that the result was computed from, or run discover on these summaries to get a "
            "new result."
        )
    return replace(result, summary=summary)


def _same_summary(result: Record, summary: Summary) -> bool:
    if not is_of_summaries(result) or result.fitted_model is None or summary.domains != result.domains:
        return False
    return result.source["summary"] in (None, summary.fingerprint)


def _rows_again(result: Record, data: Any, domains: Any) -> Rows:
    """Read `data` as the saved run did, with the same kinds of column and the same codes for levels."""
    saved = result.fitted_model.columns if result.fitted_model else {}
    if "sampled_by" in result.source:
        table = _sample_again(result, data)
    else:
        kinds = {name: "nominal" if column.is_discrete else "numeric" for name, column in saved.items()}
        keys = {key: result.options[key] for key in KEYS if result.options.get(key)}
        options = Options(kinds=kinds or result.options.get("kinds"), **keys)
        table = _table_again(result, data, domains, options)
    if sorted(table.names) != sorted(result.names):
        raise InputError(
            "The table given as data has different columns from the one that this result was computed from, "
            f"which had {listed(result.names)}. Pass that original table."
        )
    table = _with_saved_labels(result, table.coded_as(saved))
    prepares_data = getattr(MODELS.get(result.options["model"]), "prepares_data", False)
    table = without_codes(table.weighted_rows(), prepares_data and result.options["missing"] != "raise")[0]
    rows = kept_rows(table, result.options, list(result.domains), result.periods)
    if not _same_rows(result, rows):
        raise InputError(
            "The rows given as data are not the rows from which this result was computed: their number, "
            "their values or their domain labels differ. Pass the original table unchanged, or run discover "
            "on this table to get a new result."
        )
    return rows


def _with_saved_labels(result: Record, table: Table) -> Table:
    """Spell the domains as the file does, which may have "1.0" for the label that is now read as "1"."""
    saved = _unit_labels(result)
    spellings = dict(zip(as_text(pd.Series(saved)), saved, strict=True))
    return replace(table, labels=table.labels.map(lambda label: spellings.get(label, label)))


def _table_again(result: Record, data: Any, domains: Any, options: Options) -> Table:
    """Assemble `data`, leaving out the columns that the result does not use."""
    if not is_one_table(data):
        return assemble(data, domains, options)
    data = as_frame(data, "data")
    _require_columns(data, result.names)
    if domains is None:
        domains = _domain_columns(result, data)
    wanted = {*result.names, *key_columns(domains, options, [])}
    data = data[[name for name in data if name in wanted or name == str(domains)]]
    label = _unit_labels(result)[0]
    if domains is None and label:  # the result has one domain, which has a name
        domains = np.full(len(data), label, object)
    return assemble(data, domains, options)


def _sample_again(result: Record, data: Any) -> Table:
    """Draw the saved run's sample of a Dask frame. It depends only on the rows, in order, and the seed."""
    import dask.dataframe

    if not is_partitioned(data):
        data = dask.dataframe.from_pandas(as_frame(data, "data").reset_index(drop=True))
    frame = data.rename(columns=str)
    domains = result.source["sampled_by"]
    _require_columns(frame, result.names + domains)
    options = Options(kinds=result.options["kinds"], seed=result.options["seed"])
    return sampled_rows(frame[result.names + domains], domains, options)[0]


def _require_columns(frame: Any, names: list[str]) -> None:
    absent = [name for name in names if name not in frame.columns]
    if absent:
        raise InputError(
            f"The rows given as data lack column {listed(absent)}, which this result was computed from. Pass "
            "the original table, with all its columns."
        )


def _unit_labels(result: Record) -> list[str]:
    """The domain labels that the user gave, before any cut into periods."""
    periods = result.periods[result.periods["domain"].isin(list(result.domains))]
    return list(dict.fromkeys(periods["unit"])) or list(result.domains)


def _domain_columns(result: Record, frame: pd.DataFrame) -> str | list[str] | None:
    """The column or columns of `frame` that hold the result's labels. None if it has only one domain."""
    labels = _unit_labels(result)
    others = [name for name in frame if name not in result.names]
    for name in others:
        found = set(as_text(frame[name]).cat.categories)
        # Some domains may have been dropped, but a column with far more values is a row number or a time.
        if found.issuperset(as_text(pd.Series(labels))) and len(found) <= 2 * len(labels):
            return name
    # A label that combines several columns reads "site=a, year=2020".
    label = f", {labels[0]}"
    parts = [name for name in others if f", {name}=" in label]
    if len(parts) > 1:
        return sorted(parts, key=lambda name: label.index(f", {name}="))
    if len(labels) > 1:
        raise InputError(
            f"This result was computed from the domains (groups of rows) {listed(labels)}, but no column of "
            "the table given as data was recognised as holding those labels. Say which domain each row "
            "belongs to with domains=, giving a column name or one label per row."
        )
    return None


def _same_rows(result: Record, rows: Rows) -> bool:
    """Whether `rows` are those of the result, by the saved hash of their values.

    Files before format 4 have none. For them, the row counts must suffice and, where no outlier was dropped,
    not exceed the run's. Format 3's domain means must match too, for complete and independent rows.
    """
    if "fingerprint" in result.source:
        return result.source["fingerprint"] == rows.fingerprint
    counts = np.bincount(rows.domains[rows.domains >= 0], minlength=len(rows.labels))
    used = list(result.domains.values())
    if (counts < used).any():
        return False
    if omits_outliers(result):  # the file does not say which outliers
        return True
    if len(rows.table.values) > sum(used) + result.dropped_rows:
        return False
    has_plain_means = not (rows.in_time or rows.table.sampling or np.isnan(rows.table.values).any())
    if result.fitted_model is None or not has_plain_means:
        return True
    for name, place in result.fitted_model.places.items():
        means = np.bincount(rows.domains, rows.values(name)) / counts
        if not np.allclose(means, result.fitted_model.mechanisms[place].observed):
            return False
    return True
