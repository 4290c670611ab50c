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
from ..options import Options
from ..scores import MODELS
from ..summaries.entrance import summary_in
from ..summaries.partitions import sampled_rows
from ..summaries.reporting import is_of_summaries
from .record import Record

KEYS = ("time", "sample_weight", "clusters")

Saved = TypeVar("Saved", bound=Record)


def with_data(result: Saved, data: Any, domains: Any) -> Saved:
    """Raises an `InputError` unless `data` are the rows or the summaries from which the result was made."""
    summary = summary_in(data)
    if summary is None:
        return replace(result, rows=_rows_again(result, data, domains))
    same = result.source.get("summary", summary.fingerprint) == summary.fingerprint
    if not (same and is_of_summaries(result) and result.fitted_model and summary.domains == result.domains):
        raise InputError("These are not the summaries from which the result was made. Run discover on them.")
    return replace(result, summary=summary)


def _rows_again(result: Record, data: Any, domains: Any) -> Rows:
    saved = result.fitted_model.columns if result.fitted_model else {}
    keys = {key: result.options[key] for key in KEYS if result.options.get(key)}
    kinds = {name: "nominal" if column.is_discrete else "numeric" for name, column in saved.items()}
    if "sampled_by" in result.source:
        table = _sample_again(result, data)
    else:
        table = _table_again(
            result, data, domains, Options(kinds=kinds or result.options.get("kinds"), **keys)
        )
    if sorted(table.names) != sorted(result.names):
        raise InputError(f"These are not the result's rows: its columns are {listed(result.names)}.")
    # Earlier releases spelt whole labels with a gap among them as floats.
    spellings = dict(zip(as_text(pd.Series(_unit_labels(result))), _unit_labels(result), strict=True))
    table = replace(table.coded_as(saved), labels=table.labels.map(lambda label: spellings.get(label, label)))
    prepared = getattr(MODELS.get(result.options["model"]), "prepares_data", False)
    table = without_codes(table.weighted_rows(), prepared and result.options["missing"] != "raise")[0]
    rows = kept_rows(table, result.options, list(result.domains), result.periods)
    if not _are_the_same(result, rows):
        raise InputError(
            "These are not the rows from which the result was made: their values or their domains "
            "differ. Pass "
            "that table, or run discover on this one."
        )
    return rows


def _table_again(result: Record, data: Any, domains: Any, options: Options) -> Table:
    if not is_one_table(data):
        return assemble(data, domains, options)
    data = as_frame(data, "data")
    _require_columns(data, result.names)
    domains = _domain_columns(result, data) if domains is None else domains
    wanted = {*result.names, *key_columns(domains, options, [])}
    data = data[[name for name in data if name in wanted or name == str(domains)]]
    if domains is None and _unit_labels(result)[0]:
        domains = np.full(len(data), _unit_labels(result)[0], object)
    return assemble(data, domains, options)


def _sample_again(result: Record, data: Any) -> Table:
    """The same rows in the same order give the same sample."""
    import dask.dataframe

    frame = (
        data
        if is_partitioned(data)
        else dask.dataframe.from_pandas(as_frame(data, "data").reset_index(drop=True))
    )
    frame, domains = frame.rename(columns=str), result.source["sampled_by"]
    _require_columns(frame, result.names + domains)
    options = Options(kinds=result.options["kinds"], seed=result.options["seed"])
    return sampled_rows(frame[result.names + domains], domains, options)[0]


def _require_columns(frame: Any, names: list[str]) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(f"These are not the result's rows: they lack column {listed(absent)}.")


def _unit_labels(result: Record) -> list[str]:
    periods = result.periods[result.periods["domain"].isin(list(result.domains))]
    return list(dict.fromkeys(periods["unit"])) or list(result.domains)


def _domain_columns(result: Record, frame: pd.DataFrame) -> str | list[str] | None:
    """Those that hold the result's labels. None where it has only one."""
    labels, others = _unit_labels(result), [name for name in frame if name not in result.names]
    for name in others:
        found = set(as_text(frame[name]).cat.categories)
        if found.issuperset(as_text(pd.Series(labels))) and len(found) <= 2 * len(labels):
            return name
    parts = [name for name in others if f", {name}=" in f", {labels[0]}"]
    if len(parts) > 1:
        return sorted(parts, key=lambda name: f", {labels[0]}".index(f", {name}="))
    if len(labels) > 1:
        raise InputError(
            f"No column holds the result's domains, {listed(labels)}. Give the labels as domains=."
        )
    return None


def _are_the_same(result: Record, rows: Rows) -> bool:
    """Files from before format 4 have no fingerprint.

    There the counts and, from format 3, the means must do.
    """
    if "fingerprint" in result.source:
        return result.source["fingerprint"] == rows.fingerprint
    given = len(rows.table.values)
    counts, used = (
        np.bincount(rows.domains + 1, minlength=len(rows.labels) + 1)[1:],
        list(result.domains.values()),
    )
    set_aside = any(note.startswith("Set aside") for note in result.notes)
    if (counts < used).any() or (not set_aside and given > sum(used) + result.dropped_rows):
        return False
    if set_aside or rows.in_time or rows.table.sampling or np.isnan(rows.table.values).any():
        return True
    if result.fitted_model is not None:
        return all(
            np.allclose(
                np.bincount(rows.domains, rows.values(name)) / counts,
                result.fitted_model.mechanisms[place].observed,
            )
            for name, place in result.fitted_model.places.items()
        )
    return True
