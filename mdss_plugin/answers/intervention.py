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
from ..data.tables import as_frame
from ..errors import InputError, listed, refuse_unknown, warn
from ..results.record import Record
from ..summaries.reporting import refuse_unfixed
from .asking import (
    fitted_model,
    graph_is_firm,
    own_value,
    place_of,
    refuse_constant,
    refuse_single_row,
    source_of,
)
from .structural.alternative_orders import rival_means
from .structural.contrast import undetermined
from .structural.counterfactuals import OwnSetting, counterfactuals
from .structural.model import StructuralModel
from .structural.simulation import Sampler, Setting, domains_of
from .structural.variable import Variable

#: In the variable's sds, or as a share of a level. Less is within the error of straight lines.
LEAST_DOUBT = 0.1
MOST_RANGES = 3


def simulated_rows(result: Record, do: Any, domain: Any, rows: Any, seed: Any) -> pd.DataFrame:
    model = fitted_model(result, "intervene")
    place = None if domain is None else place_of(result, domain, "intervene")
    refuse_single_row(result, domain)
    if not isinstance(do, Mapping | pd.Series):
        raise InputError(f"do must map columns to values, as in {{{result.names[0]!r}: 1}}, not {do!r}.")
    is_table = getattr(rows, "ndim", 0) == 2 or hasattr(rows, "columns")
    count = len(rows) if is_table else rows
    for name, number, least in ("rows", count, 1), ("seed", seed, 0):
        if isinstance(number, bool) or not isinstance(number, Integral) or number < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {number!r}.")
    width = sum(mechanism.intercepts.shape[2] for mechanism in model.mechanisms.values()) + len(model.traits)
    limits.refuse_above(
        limits.SIMULATED_CELLS, int(count) * width, "for rows x variables and levels", "Ask for fewer rows."
    )
    refuse_unknown(map(str, do.keys()), result.names, "do")
    settings = dict(_setting(model, str(name), value) for name, value in do.items())
    if len(settings) < len(do):
        raise InputError("do sets both a column and its copy, which are one variable. Set only one of them.")
    refuse_unfixed(result, "intervene", result.names, [model.variables[v].column.name for v in settings])

    steps: int | None
    if is_table:
        frame = as_frame(rows, "rows")
        given, domains = _given(model, frame), _domains_in(result, frame, place)
        own, steps = counterfactuals(model, given, domains, settings, int(seed)), 0
    else:
        mechanisms = [mechanism.with_shrunk_intercepts() for mechanism in model.mechanisms.values()]
        simulation = Sampler.of(model, mechanisms, place, int(count), int(seed))
        # The steps do not depend on `do`, so that two calls share their random numbers.
        steps, latest = simulation.steps_to_settle(), dict[int, np.ndarray]()
        setters = {
            v: _standardising(model.variables[v], setting, latest, v) for v, setting in settings.items()
        }
        drawn = replace(simulation, do=setters, steps=steps or 0).run()
        own = {
            v: np.broadcast_to(_own(model.variables[v], drawn[v].ravel()), count)
            for v in model.places.values()
        }
        own, domains = own | latest, domains_of(model, place, count, seed)
    by_name = {name: own[v] for name, v in model.places.items()}
    by_name |= {column.name: column.in_own_units(by_domain)[domains] for column, by_domain in model.traits}
    for name, copy in model.copies.items():
        by_name[name] = copy.intercept + np.dot(copy.weights, [by_name[source] for source in copy.sources])
        if model.columns[name].is_discrete and len(copy.sources) > 1 and (by_name[name] < -0.5).any():
            raise InputError(
                f"Columns {listed([*copy.sources, name])} mark the levels of one variable, and cannot be "
                "drawn or set one at a time. Merge them into one column of text, and run again."
            )
    exact = {name for name in result.names if model.places.get(name) in (None, *settings)}
    table = pd.DataFrame(
        {name: _cells(model.columns[name], by_name[name], name in exact) for name in result.names}
    )
    if is_table:
        kept = [
            column.name
            for column, _ in model.traits
            if column.name not in model.copies and column.name in frame
        ]
        table = table.set_axis(frame.index).assign(**{name: frame[name] for name in kept})

    values = {v: np.nan_to_num(model.variables[v].standardised(each)) for v, each in own.items()}
    held = {v: float(values[v].mean()) for v in settings}
    rivals = rival_means(model, held, place, steps or 0, graph_is_firm(result))
    ranges = {}
    for variable in sorted(rivals, key=lambda v: -np.ptp(rivals[v]) / _spread(model.variables[v], values[v])):
        each, changes = model.variables[variable], rivals[variable]
        if variable not in held and np.ptp(changes) > LEAST_DOUBT * _spread(each, values[variable]):
            mean = each.own_units(values[variable]).mean()
            ends = float(mean + changes.min()), float(mean + changes.max())
            ranges[each.column.name] = None if each.column.kind == "nominal" else ends
    notes = _notes(model, held, place, steps) + _doubts(ranges)
    if is_table and (domains < 0).any() and any(each.departures for each in model.mechanisms.values()):
        notes.append(
            "No column of rows has the domains, so the mean weights are used. Add it, or give domain=."
        )
    if is_table and model.sources:
        notes.append("Each row is changed within its own time step, with its past as it was.")
    table.attrs = {"notes": notes, "ranges": ranges}
    for note in notes:
        warn(note)
    return table


def _setting(model: StructuralModel, name: str, value: Any) -> tuple[int, OwnSetting]:
    """The variable that is set, and its values as a function of its present ones. A copy sets its source."""
    (source, factor, offset), column = source_of(model, name), model.columns[name]
    refuse_constant(source, model.places)

    def setting(present: np.ndarray) -> np.ndarray:
        if not callable(value):
            return np.full(len(present), (own_value(column, value, "do") - offset) / factor)
        cells = _cells(column, factor * present + offset, False)
        try:
            changed = value(cells)
        except (TypeError, ValueError):  # a function of one value, such as max(x, 0)
            changed = cells.map(value)
        if np.ndim(changed) and np.shape(changed) != present.shape:
            raise InputError(f"The function for {name!r} must return one value for each that it is given.")
        own = _own_values(
            column, pd.Series(np.broadcast_to(changed, len(present))), f"The function for {name!r}"
        )
        if np.isnan(own).any():
            raise InputError(f"The function for {name!r} returns missing values.")
        return (own - offset) / factor

    return model.places[source], setting


def _own_values(column: Column, cells: pd.Series, what: str) -> np.ndarray:
    """Numbers or codes, with NaN where missing."""
    if column.is_discrete or cells.dtype.kind not in "iuf":
        codes, distinct = pd.factorize(cells)
        return np.array([*(own_value(column, value, what) for value in distinct), np.nan])[codes]
    numbers = cells.to_numpy(float, na_value=np.nan)
    for end in np.sort(numbers[~np.isnan(numbers)])[[0, -1]] if not np.isnan(numbers).all() else ():
        own_value(column, float(end), what)
    return numbers


def _own(variable: Variable, values: np.ndarray) -> np.ndarray:
    return variable.codes(values) * 1.0 if variable.column.is_discrete else variable.own_units(values)


def _standardising(
    variable: Variable, setting: OwnSetting, latest: dict[int, np.ndarray], place: int
) -> Setting:
    """For a simulation. `latest` keeps the values as they were set, which standardising would round."""

    def standardised(drawn: np.ndarray, _: int) -> np.ndarray:
        latest[place] = setting(_own(variable, drawn.ravel()))
        return variable.standardised(latest[place])[None, None]

    return standardised


def _given(model: StructuralModel, frame: pd.DataFrame) -> dict[int, np.ndarray]:
    if absent := [name for name in model.places if name not in frame]:
        raise InputError(
            f"rows lacks column {listed(absent)}. Give every variable, with NaN where it is unknown."
        )
    return {v: _own_values(model.columns[name], frame[name], "rows") for name, v in model.places.items()}


def _domains_in(result: Record, frame: pd.DataFrame, place: int | None) -> np.ndarray:
    """Of each row: the one that is named, or those in a further column. -1 stands for none."""
    if place is not None:
        return np.full(len(frame), place)
    for name in frame.columns.difference(result.names):
        places = pd.Index(list(result.domains)).get_indexer(frame[name].astype(str))
        if (places >= 0).all():
            return places
    return np.full(len(frame), -1)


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
            np.rint(np.nan_to_num(values, nan=-1)).clip(-1, len(column.levels) - 1).astype(int),
            _levels(column, inner),
            column.kind == "ordinal",
        )
        return (
            pd.Series(cells)
            if outer or cells.isna().any()
            else pd.Series(cells).astype(cells.categories.dtype)
        )
    if column.levels and not exact:
        levels = np.array(column.levels, float)
        values = levels[abs(values[:, None] - levels).argmin(axis=1)] + 0 * values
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
