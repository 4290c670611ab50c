"""Whether the parts of a loaded result agree with each other, and which of them it lacks."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..answers.structural.model import StructuralModel
from ..errors import InputError
from ..graphs import is_acyclic
from ..scores.mechanism import KINDS
from .record import Record
from .tables import COLUMNS

OPTIONS_OF_EVERY_FORMAT = {"model", "search", "direction", "min_strength", "time_order", "bootstrap"}
COLUMNS_OF_NAMES = {"variable", "cause", "effect", "first", "second"}


def require_fits(result: Record, what: str) -> None:
    if result.columns.empty:
        raise InputError(
            f"{what} needs fitted models, but this result was saved by an earlier release, without them. "
            "Run discover again."
        )


def check_parts(fields: dict[str, Any]) -> None:
    """Raise a `ValueError` unless a result's `fields` agree, so that damage shows now and not on printing."""
    for part, agrees in _checks(fields):
        if not agrees:
            raise ValueError(f"{part} and the rest of the file disagree")


def _checks(fields: dict[str, Any]) -> Iterator[tuple[str, bool]]:
    """The name of each part, and whether it passes one check."""
    names, dag, pdag = fields["names"], fields["dag"], fields["pdag"]
    pairs = [(names[cause], names[effect]) for cause, effect in np.argwhere(dag)]
    yield "the names", len(set(names)) == len(names) and all(isinstance(name, str) for name in names)

    edges = fields["edges"]
    yield "the edges", sorted(zip(edges["cause"], edges["effect"], strict=True)) == sorted(pairs)
    yield "the edges", {"strength", "direction_probability", "form"} <= set(edges)
    yield "the graph", bool(is_acyclic(dag != 0))
    yield "the graph", ((dag <= pdag) & (pdag <= dag + dag.T)).all()

    yield "the changes", list(fields["changes"].index) == names
    yield "the changes", {*KINDS, "evidence"} <= set(fields["changes"])
    yield "the changes", set(fields["changing"]) <= set(names)

    periods = fields["periods"]["domain"] if "periods" in fields else ()
    yield "the estimates", set(fields["estimates"]["variable"]) <= set(names)
    yield "the estimates", set(fields["estimates"]["domain"]) <= {*fields["domains"], *periods}

    yield "the options", set(fields["options"]) >= OPTIONS_OF_EVERY_FORMAT
    yield "the counts", isinstance(sum(fields["domains"].values(), fields["dropped_rows"]), int)
    yield "the notes", isinstance(fields["notes"], list)

    factors = fields["factors"]["factor"] if "factors" in fields else ()
    for name in COLUMNS.keys() & fields.keys():
        yield f"the table {name}", set(fields[name]) >= set(COLUMNS[name])
        for column in COLUMNS_OF_NAMES.intersection(COLUMNS[name]):
            yield f"the table {name}", set(fields[name][column]) <= {*names, *factors}

    if "weight" in edges:  # format 1 has no fits
        yield from _checks_of_fits(fields, pairs)


def _checks_of_fits(fields: dict[str, Any], pairs: list[tuple[str, str]]) -> Iterator[tuple[str, bool]]:
    names = fields["names"]
    weights = fields["weights"]
    yield "the weights", {"weight_lower", "weight_upper"} <= set(fields["edges"])
    yield "the weights", set(pairs) <= set(zip(weights["cause"], weights["effect"], strict=True))
    yield "the columns", list(fields["columns"]["variable"]) == names
    yield "the curves", set(fields["curves"]["parent"]) <= {"", *names}
    if fields.get("fitted_model"):
        yield "the model", _matches(fields["fitted_model"], names, pairs)
    else:  # format 2 has equations in its place
        yield "the equations", bool(fields["equations"]) or not pairs


def _matches(model: StructuralModel, names: list[str], pairs: list[tuple[str, str]]) -> bool:
    """Whether the model has exactly these columns and edges, and a mechanism for each variable."""
    name_at = {place: name for name, place in model.places.items()}
    edges = {
        (name_at[cause], name_at[effect])
        for cause, effect, term in model.graph.edges(data="term")
        if cause in name_at and not term.weak
    }
    columns = {*model.places, *(column.name for column, _ in model.traits)}
    return edges == set(pairs) and columns == set(names) and set(name_at) <= set(model.mechanisms)
