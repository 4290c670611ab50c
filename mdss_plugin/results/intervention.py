"""Simulated rows under an intervention, in the user's units, levels and dtypes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from .. import limits
from ..data.columns import Column
from ..errors import InputError, listed, refuse_unknown, warn
from ..structural.contrast import undetermined
from ..structural.model import StructuralModel
from ..structural.rival_orders import rival_means
from ..structural.simulation import Setting, Simulation, domains_of
from ..structural.variable import Variable
from .asking import fitted_model, graph_is_firm, own_value, place_of, refuse_constant, refuse_single_row
from .on_summaries import refuse_unfixed
from .record import Record

#: In the variable's sds, or as a share of a level. Less is within the error of straight lines.
LEAST_DOUBT = 0.1
MOST_RANGES = 3


def simulated_rows(result: Record, do: Any, domain: Any, rows: Any, seed: Any) -> pd.DataFrame:
    model, place = (
        fitted_model(result, "intervene"),
        None if domain is None else place_of(result, domain, "intervene"),
    )
    refuse_single_row(result, domain)
    if not isinstance(do, Mapping | pd.Series):
        raise InputError(f"do must map columns to values, as in {{{result.names[0]!r}: 1}}, not {do!r}.")
    for name, number, least in ("rows", rows, 1), ("seed", seed, 0):
        if isinstance(number, bool) or not isinstance(number, Integral) or number < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {number!r}.")
    width = sum(mechanism.intercepts.shape[2] for mechanism in model.mechanisms.values()) + len(model.traits)
    limits.refuse_above(
        limits.SIMULATED_CELLS, int(rows) * width, "for rows x variables and levels", "Ask for fewer rows."
    )
    refuse_unknown(map(str, do.keys()), result.names, "do")
    refuse_unfixed(result, "intervene", result.names, map(str, do.keys()))
    own = {}
    for name, value in do.items():
        refuse_constant(str(name), model.places)
        own[model.places[str(name)]] = own_value(model.columns[str(name)], value, "do")
    held = {v: float(model.variables[v].standardised(np.array(value))) for v, value in own.items()}

    simulation = Simulation.of(model, model.mechanisms.values(), place, int(rows), int(seed))
    simulation = replace(simulation, do={variable: _held_at(value) for variable, value in held.items()})
    # The steps do not depend on `do`, so that two calls share their random numbers.
    steps = replace(simulation, do={}).steps_to_settle()
    values = replace(simulation, steps=steps or 0).run()
    columns = {
        name: _cells(
            model.variables[v].column,
            np.broadcast_to(own.get(v, model.variables[v].own_units(values[v].ravel())), rows),
            v in own,
        )
        for name, v in model.places.items()
    }
    for column, by_domain in model.traits:
        columns[column.name] = _cells(
            column, column.in_own_units(by_domain)[domains_of(model, place, rows, seed)], True
        )
    table = pd.DataFrame({name: columns[name] for name in result.names})

    rivals = rival_means(model, held, place, steps or 0, graph_is_firm(result))
    ranges = {}
    for variable in sorted(rivals, key=lambda v: -np.ptp(rivals[v]) / _spread(model.variables[v], values[v])):
        each, changes = model.variables[variable], rivals[variable]
        if variable not in held and np.ptp(changes) > LEAST_DOUBT * _spread(each, values[variable]):
            mean = each.own_units(values[variable]).mean()
            ends = float(mean + changes.min()), float(mean + changes.max())
            ranges[each.column.name] = None if each.column.kind == "nominal" else ends
    notes = _notes(model, held, place, steps) + _doubts(ranges)
    table.attrs = {"notes": notes, "ranges": ranges}
    for note in notes:
        warn(note)
    return table


def _held_at(value: float) -> Setting:
    return lambda drawn, _: np.full((1, 1, drawn.shape[-1]), value)


def _spread(variable: Variable, values: np.ndarray) -> float:
    """The sd within domains, in the data's units about the simulated mean."""
    if variable.column.kind == "nominal":
        return 1.0
    return float(np.ptp(variable.own_units(values.mean() + np.array([-0.5, 0.5])))) or variable.scale


def _notes(
    model: StructuralModel, held: dict[int, float], domain: int | None, steps: int | None
) -> list[str]:
    notes, names = [], {v: model.variables[v].column.name for v in model.places.values()}
    if far := [names[v] for v, value in held.items() if model.variables[v].is_far(value)]:
        notes.append(
            f"The value for {listed(far)} lies far outside the data, so the rows rest on the "
            "model's form alone."
        )
    moved = set(held).union(*(nx.descendants(model.flow, v) for v in held)).intersection(names)
    path = [model.mechanisms[v] for v in sorted(moved.difference(held))]
    if unknown := undetermined(path, {names[v] for v in moved}, domain):
        notes.append(f"The data do not determine the weights into {listed(names[m.child] for m in unknown)}.")
    if steps is None:
        notes.append("The fitted series does not settle, so these rows are one step on from a usual past.")
    return notes


def _doubts(ranges: dict[str, tuple[float, float] | None]) -> list[str]:
    spans = [
        f"the mean of {name!r} runs from {ends[0]:.3g} to {ends[1]:.3g}"
        for name, ends in ranges.items()
        if ends
    ]
    over = f" Over their directions {'; '.join(spans[:MOST_RANGES])}." * bool(spans)
    return [f"The rows of {listed(ranges)} depend on open edges, and follow the best graph.{over}"] * bool(
        ranges
    )


def _cells(column: Column, values: np.ndarray, exact: bool) -> Any:
    """From own units or codes. Unless they are `exact`, numbers keep to what the column can hold."""
    outer, _, inner = (
        column.dtype.partition(":") if column.dtype.startswith("category") else ("", "", column.dtype)
    )
    if column.is_discrete:
        cells = pd.Categorical.from_codes(
            np.rint(values).astype(int), _levels(column, inner), column.kind == "ordinal"
        )
        return pd.Series(cells) if outer else pd.Series(cells).astype(cells.categories.dtype)
    if column.levels and not exact:
        levels = np.array(column.levels, float)
        values = levels[abs(values[:, None] - levels).argmin(axis=1)]
    if not exact and (column.power != 1 or column.kind == "count"):
        values = np.maximum(np.rint(values) if column.kind == "count" else values, 0)
    if not pd.api.types.is_numeric_dtype(inner):  # numbers that were written as text
        return pd.Series(values)
    if pd.api.types.is_integer_dtype(inner):
        values = values if exact else np.maximum(np.rint(values), 0 if inner[0] in "uU" else -np.inf)
        with np.errstate(invalid="ignore"):
            if (values.astype(inner.lower().partition("[")[0]) != values).any():  # a fraction, or too large
                return pd.Series(values)
    return pd.Series(values).astype(inner)


def _levels(column: Column, dtype: str) -> pd.Index:
    """They are kept as text, which stays where the dtype cannot read it back."""
    texts = pd.Index(column.levels, dtype=object)
    if pd.api.types.is_bool_dtype(dtype):
        return pd.Index(texts == "True", dtype=dtype)
    with suppress(ValueError, TypeError):
        if pd.api.types.is_numeric_dtype(dtype):
            return pd.to_numeric(texts).astype(dtype)
        if dtype == "object" and list((numbers := pd.to_numeric(texts)).astype(str)) == list(texts):
            return numbers.astype(object)
    with suppress(ValueError, TypeError):
        return texts.astype(dtype)
    return texts
