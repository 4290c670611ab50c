"""Give a loaded result its rows again."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.rows import Rows, kept_rows
from ..data.tables import Table, as_frame, assemble, is_one_table
from ..errors import InputError, listed
from ..models import MODELS
from ..options import Options
from .record import Record

KEYS = ("time", "sample_weight", "clusters")


def rows_again(result: Record, data: Any, domains: Any) -> Rows:
    """Raises an `InputError` unless `data` are the rows from which the result was made."""
    saved = result.fitted_model.columns if result.fitted_model else {}
    keys = {key: result.options[key] for key in KEYS if result.options.get(key)}
    kinds = {name: "nominal" if column.is_discrete else "numeric" for name, column in saved.items()}
    if is_one_table(data):
        data = as_frame(data, "data")
        if absent := [name for name in result.names if name not in data]:
            raise InputError(f"These are not the result's rows: they lack column {listed(absent)}.")
        domains = _domain_columns(result, data) if domains is None else domains
        if domains is None:
            domains = np.full(len(data), _unit_labels(result)[0], object)
    named = (
        [domains]
        if isinstance(domains, str)
        else domains
        if isinstance(domains, list) and len(domains) != len(data)
        else []
    )
    if isinstance(data, pd.DataFrame):
        data = data[[name for name in data if name in {*result.names, *keys.values(), *map(str, named)}]]
    table = assemble(data, domains, Options(kinds=kinds or result.options.get("kinds"), **keys))
    if sorted(table.names) != sorted(result.names):
        raise InputError(f"These are not the result's rows: its columns are {listed(result.names)}.")
    prepared = getattr(MODELS.get(result.options["model"]), "prepares_data", False)
    rows = kept_rows(_as_saved(table, saved), result.options, list(result.domains), result.periods, prepared)
    if not _are_the_same(result, rows):
        raise InputError(
            "These are not the rows from which the result was made: their values or their domains "
            "differ. Pass "
            "that table, or run discover on this one."
        )
    return rows


def _unit_labels(result: Record) -> list[str]:
    periods = result.periods[result.periods["domain"].isin(list(result.domains))]
    return list(dict.fromkeys(periods["unit"])) or list(result.domains)


def _domain_columns(result: Record, frame: pd.DataFrame) -> str | list[str] | None:
    """Those that hold the result's labels. None where it has only one."""
    labels, others = _unit_labels(result), [name for name in frame if name not in result.names]
    for name in others:
        found = {str(label) for label in frame[name].dropna().unique()}
        if found.issuperset(labels) and len(found) <= 2 * len(labels):
            return name
    parts = [name for name in others if f", {name}=" in f", {labels[0]}"]
    if len(parts) > 1:
        return sorted(parts, key=lambda name: f", {labels[0]}".index(f", {name}="))
    if len(labels) > 1:
        raise InputError(
            f"No column holds the result's domains, {listed(labels)}. Give the labels as domains=."
        )
    return None


def _as_saved(table: Table, saved: dict) -> Table:
    """With the saved kinds, transforms and order of levels, and with values of its own."""
    values, columns = table.values.copy(), [saved.get(column.name, column) for column in table.columns]
    for cells, now, before in zip(values.T, table.columns, columns, strict=True):
        if before.is_discrete:
            seen = ~np.isnan(cells)
            cells[seen] = pd.Index(before.levels).get_indexer(now.levels)[cells[seen].astype(int)]
    return replace(table, columns=columns, values=values)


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
