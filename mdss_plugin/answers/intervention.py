"""Simulated rows under an intervention, in the user's units, levels and dtypes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import limits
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
from .cells import cells_of, own_values
from .structural import notes
from .structural.alternative_orders import changes_in_means
from .structural.counterfactuals import OwnSetting, counterfactuals
from .structural.model import StructuralModel
from .structural.rounding import possible_values
from .structural.simulation import Sampler, domains_of
from .structural.variable import Variable

#: In the variable's sds, or as a share of a level. Less is within the error of straight lines.
LEAST_DOUBT = 0.1


class IntervenedRows(NamedTuple):
    values: dict[int, np.ndarray]  # by variable, (rows,) in the data's units or as codes
    domains: np.ndarray  # (rows,), with -1 where unknown
    steps: int  # for which a series was followed
    notes: list[str]


def simulated_rows(result: Record, do: Any, domain: Any, rows: Any, seed: Any) -> pd.DataFrame:
    """Simulate a table from `result`'s fitted model, with the columns named in `do` set by intervention.

    If `rows` is a number, so many new rows are drawn, from the domain labelled `domain` or, if None, from
    all. If it is a table, its rows' counterfactuals are returned under its index. Its cells are kept in the
    columns that the model has as constant within domains, unless those are linear functions of other columns.
    The table's `attrs` hold caveats, and the notes among them are also given as warnings.
    """
    model = fitted_model(result, "intervene")
    place = None if domain is None else place_of(result, domain, "intervene")
    refuse_single_row(result, domain)
    is_table = getattr(rows, "ndim", 0) == 2 or hasattr(rows, "columns")
    _check_numbers(model, len(rows) if is_table else rows, seed)
    # By variable's index, a function from its natural values (rows,) to the values that it is set to.
    settings = _settings(result, model, do, int(seed))

    if is_table:
        frame = as_frame(rows, "rows")
        found = _counterfactual_rows(model, settings, frame, _domains_in(result, frame, place), int(seed))
        table = _table(result.names, model, found, settings, int(seed)).set_axis(frame.index)
        # `traits` are the columns that are constant within domains, and `copies` those computed from others.
        for column, _ in model.traits:
            if column.name in frame and column.name not in model.copies:
                table[column.name] = frame[column.name]
    else:
        found = _new_rows(model, settings, place, int(rows), int(seed))
        table = _table(result.names, model, found, settings, int(seed))

    table.attrs = _caveats(model, found, settings, place, graph_is_firm(result))
    for remark in table.attrs["notes"]:
        warn(remark)
    return table


def _caveats(
    model: StructuralModel, found: IntervenedRows, settings: Iterable[int], domain: int | None, firm: bool
) -> dict[str, Any]:
    """The "notes" on the rows `found`, and the "ranges" of means that depend on undirected edges' directions.

    The rows were simulated in `domain` (None: all) with the variables `settings` set. Those get no range, and
    count as held at their means. If `firm`, the directions may make no new colliders.
    """
    # By variable, (rows,) standardised values, with 0 (the centre) for missing cells.
    values = {v: np.nan_to_num(model.variables[v].standardised(own)) for v, own in found.values.items()}
    held = {variable: float(values[variable].mean()) for variable in settings}
    # By variable, (causal orders,): how far its mean under each order is from that under the best.
    changes = changes_in_means(model, held, domain, found.steps, firm)
    ranges = _wide_ranges(model, values, {v: each for v, each in changes.items() if v not in held})
    remarks = notes.notes_on_settings(model, held, domain) + found.notes
    if ranges:
        remarks.append(notes.note_on_ranges(ranges))
    return {"notes": remarks, "ranges": ranges}


def _check_numbers(model: StructuralModel, rows: Any, seed: Any) -> None:
    for name, number, least in ("rows", rows, 1), ("seed", seed, 0):
        if isinstance(number, bool) or not isinstance(number, Integral) or number < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {number!r}.")
    width = sum(mechanism.intercepts.shape[2] for mechanism in model.mechanisms.values()) + len(model.traits)
    limits.refuse_above(
        limits.SIMULATED_CELLS, int(rows) * width, "cells (rows x columns and levels)", "Ask for fewer rows."
    )


def _settings(result: Record, model: StructuralModel, do: Any, seed: int) -> dict[int, OwnSetting]:
    """Check `do`, and map each variable that it sets to a function from its present values to the new."""
    if not isinstance(do, Mapping | pd.Series):
        raise InputError(f"do= must map columns to values, as in {{{result.names[0]!r}: 1}}, not {do!r}.")
    refuse_unknown(map(str, do.keys()), result.names, "do")
    settings: dict[int, OwnSetting] = {}
    for name, value in do.items():
        source, _, _ = source_of(model, str(name))
        refuse_constant(source, model.places)
        if model.places[source] in settings:
            raise InputError(
                f"do= sets {name!r} and another column that holds the same variable, {source!r}, perhaps in "
                "other units. Set only one of the two columns."
            )
        settings[model.places[source]] = partial(_set_values, model, str(name), value, seed)
    refuse_unfixed(result, "intervene", result.names, [model.variables[v].column.name for v in settings])
    return settings


def _set_values(model: StructuralModel, name: str, value: Any, seed: int, present: np.ndarray) -> np.ndarray:
    """The new values (rows,) of the variable behind column `name`, when that column is set to `value`.

    The column is ``factor * variable + offset``. `value` is a constant, or a function of the column's cells,
    which are first rounded at random, by `seed`, to values that it can take. The result and the variable's
    `present` values (rows,) are in the data's units, or codes of levels.

    Raises `InputError` if the function returns a missing value. For a variable modelled as a log or root
    (``power != 1``), `own_value` also raises it if that transform is undefined at the least new value.
    """
    source, factor, offset = source_of(model, name)
    column = model.columns[name]
    if callable(value):
        # The column's name, for error messages.
        what = f"The function for {name!r}"
        chances = _rounding_chances(seed, model.places[source], len(present))
        cells = cells_of(column, possible_values(column, factor * present + offset, chances))
        own = own_values(column, _applied(value, cells, what), what)
        if np.isnan(own).any():
            raise InputError(f"{what} returns missing values. It must give a value for every row.")
    else:
        own = np.full(len(present), own_value(column, value, "do"))
    # From the column's units back to the variable's.
    own = (own - offset) / factor
    if model.columns[source].power != 1:  # a value that suits the copy may be one whose log is not defined
        own_value(model.columns[source], float(own.min()), f"Setting the duplicate column {name!r}")
    return own


def _rounding_chances(seed: int, place: int, rows: int) -> np.ndarray:
    """(rows,): uniform numbers to round the variable `place` by, independent of the simulation's noise.

    They are the same under any intervention, so that two calls with one `seed` can be compared row by row.
    """
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(place,))).random(rows)


def _applied(function: Any, cells: pd.Series, what: str) -> pd.Series:
    """(rows,): the user's `function` of all `cells` (rows,) at once or, if that fails, of each in turn.

    A scalar result is repeated for every row. Any other shape raises `InputError`, which starts with `what`.
    """
    try:
        changed = function(cells)
    except (TypeError, ValueError):  # a function of one value, such as max(x, 0)
        changed = cells.map(function)
    if np.ndim(changed) and np.shape(changed) != cells.shape:
        raise InputError(f"{what} must return one value for each row that it is given.")
    return pd.Series(np.broadcast_to(changed, len(cells)))


def _new_rows(
    model: StructuralModel, settings: dict[int, OwnSetting], domain: int | None, rows: int, seed: int
) -> IntervenedRows:
    """Draw `rows` new rows of `domain` (None: of all domains) under the intervention `settings`.

    `settings` maps a variable's index to a function from its natural values (rows,) to its set ones, in the
    data's units. A time series is run until it forgets its start. If it never does, only the first time step
    is drawn, with a note. The domains' intercepts are shrunk towards their mean.

    Returns the values (rows,) by variable in the data's units or as codes, each row's domain, the number of
    further time steps, and the notes.
    """
    mechanisms = [mechanism.with_shrunk_intercepts() for mechanism in model.mechanisms.values()]
    simulation = Sampler.of(model, mechanisms, domain, rows, seed)
    # The steps after the first: 0 without lags, and None if the series never settles, for which 0 are run.
    steps = simulation.steps_to_settle()  # without the settings, so that two calls share their random numbers
    as_set = {}  # kept, since standardising would round them

    def setting(place: int, drawn: np.ndarray, _: int) -> np.ndarray:
        # The sampler's values are standardised, and (1 parameter draw, 1 scenario, rows).
        # `_` is the time step.
        variable = model.variables[place]
        as_set[place] = settings[place](_own(variable, drawn.ravel()))
        return variable.standardised(as_set[place])[None, None]

    do = {place: partial(setting, place) for place in settings}
    drawn = replace(simulation, do=do, steps=steps or 0).run()
    # `model.places` maps the user's columns to their variables. `_own` undoes the standardisation.
    values = {place: _own(model.variables[place], drawn[place].ravel()) for place in model.places.values()}
    remarks = [notes.ROWS_OF_ONE_STEP] if steps is None else []
    return IntervenedRows(values | as_set, domains_of(model, domain, rows, seed), steps or 0, remarks)


def _own(variable: Variable, values: np.ndarray) -> np.ndarray:
    """From standardised values to the data's units, or to exact codes."""
    return variable.codes(values).astype(float) if variable.column.is_discrete else variable.own_units(values)


def _counterfactual_rows(
    model: StructuralModel,
    settings: dict[int, OwnSetting],
    frame: pd.DataFrame,
    domains: np.ndarray,
    seed: int,
) -> IntervenedRows:
    """The rows of `frame`, from `domains` (rows,), as they would have been under the `settings`."""
    absent = [name for name in model.places if name not in frame]
    if absent:
        raise InputError(
            f"The table given as rows= lacks column {listed(absent)}. To compute its rows under the "
            "intervention, every column of the fitted model is needed. Add each missing column, with NaN "
            "where its value is unknown."
        )
    given = {v: own_values(model.columns[name], frame[name], "rows") for name, v in model.places.items()}
    remarks = []
    if (domains < 0).any() and any(mechanism.departures for mechanism in model.mechanisms.values()):
        remarks.append(notes.ROWS_WITHOUT_DOMAINS)
    if model.sources:
        remarks.append(notes.ROWS_KEEP_THEIR_PAST)
    return IntervenedRows(counterfactuals(model, given, domains, settings, seed), domains, 0, remarks)


def _domains_in(result: Record, frame: pd.DataFrame, named: int | None) -> np.ndarray:
    """(rows,): the index of the domain of each row of `frame`, or -1 for all rows if that is not known.

    The index `named`, if given, holds for all rows. Otherwise the candidates are the columns that are not
    variables of `result` and hold only its domain labels. The one named like the analysed table's domain
    column is taken, or else the only one. Several others raise `InputError`.
    """
    if named is not None:
        return np.full(len(frame), named)
    labels = pd.Index(list(result.domains))
    # By column, (rows,): each cell's index among the labels, or -1 if it is no label.
    found = {
        name: labels.get_indexer(frame[name].astype(str)) for name in frame.columns.difference(result.names)
    }
    found = {name: places for name, places in found.items() if (places >= 0).all()}
    domain_column = None if result.rows is None else result.rows.table.labels.name
    if domain_column in found:
        return found[domain_column]
    if len(found) > 1:
        raise InputError(
            f"In the table given as rows=, any of the columns {listed(found)} could hold the domain of each "
            "row, since they all contain only domain labels. Drop all but the right one of these columns, or "
            "name one domain for all rows with domain=."
        )
    return next(iter(found.values()), np.full(len(frame), -1))


def _table(
    names: list[str],
    model: StructuralModel,
    found: IntervenedRows,
    settings: dict[int, OwnSetting],
    seed: int,
) -> pd.DataFrame:
    """The simulated table with the columns `names`, including those that have no equation in the model.

    `found.values` has (rows,) by variable, in the data's units or as codes, and `found.domains` (rows,) the
    domains' indices. A column that is constant within domains gets its domain's value. For the index -1
    (unknown) that is missing, unless all domains agree. An exact linear function of other columns is computed
    from them. If that makes a dummy negative, two dummies of one categorical variable are 1 together:
    `InputError` is raised. The variables that are not in `settings` are first rounded, by `seed`, to values
    that their columns can take.
    """
    by_name = {name: found.values[place] for name, place in model.places.items()}
    for name, place in model.places.items():
        if place not in settings:
            chances = _rounding_chances(seed, place, len(found.domains))
            by_name[name] = possible_values(model.columns[name], by_name[name], chances)
    # `by_domain` (domains,) is the column's value in each, after any log or root.
    for column, by_domain in model.traits:
        own = column.in_own_units(by_domain)
        if_unknown = np.nan if np.ptp(own) else own[0]
        by_name[column.name] = np.append(own, if_unknown)[found.domains]
    for name, copy in model.copies.items():
        by_name[name] = copy.intercept + np.dot(copy.weights, [by_name[source] for source in copy.sources])
        if model.columns[name].is_discrete and len(copy.sources) > 1 and (by_name[name] < -0.5).any():
            raise InputError(
                f"Columns {listed([*copy.sources, name])} are 0/1 indicators of one categorical variable. "
                "Simulating or setting them separately gave rows that are in two categories at once. "
                "Merge them into one categorical column, and run discover again."
            )
    return pd.DataFrame({name: cells_of(model.columns[name], by_name[name]) for name in names})


def _wide_ranges(
    model: StructuralModel, values: dict[int, np.ndarray], changes: dict[int, np.ndarray]
) -> dict[str, tuple[float, float] | None]:
    """By name, the least and the greatest mean of a variable over the causal orders that the graph allows.

    Both arguments are keyed by the variable's index. `values` (rows,) are standardised, and simulated under
    the best order. `changes` (orders,) is what each order adds to their mean, in the data's units. Only
    ranges wider than `LEAST_DOUBT` sds are given, the widest in sds first. A nominal variable's `changes` are
    of a level's probability, with an sd taken as 1, and its range is given as None.
    """
    doubts = {v: np.ptp(each) / _sd(model.variables[v], values[v]) for v, each in changes.items()}
    ranges: dict[str, tuple[float, float] | None] = {}
    for place in sorted(doubts, key=lambda place: -doubts[place]):
        variable = model.variables[place]
        if doubts[place] > LEAST_DOUBT:
            means = variable.own_units(values[place]).mean() + changes[place]
            is_nominal = variable.column.kind == "nominal"
            ranges[variable.column.name] = None if is_nominal else (float(means.min()), float(means.max()))
    return ranges


def _sd(variable: Variable, values: np.ndarray) -> float:
    """A variable's sd in the data's units: the image of a standardised step of 1 about the mean of `values`.

    `values` (rows,) are standardised, and their mean matters only under a log or root. If the step maps to a
    length of 0, the standardising scale is returned. A nominal variable, measured by probabilities, gets 1.
    """
    if variable.column.kind == "nominal":
        return 1.0
    low, high = variable.own_units(values.mean() + np.array([-0.5, 0.5]))
    return float(high - low) or variable.scale
