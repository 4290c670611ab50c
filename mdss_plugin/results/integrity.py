"""Whether the parts of a loaded result agree with each other, and which of them it lacks."""

from typing import Any

import numpy as np

from ..answers.structural.model import StructuralModel
from ..errors import InputError
from ..graphs import is_acyclic
from ..scores.mechanism import KINDS
from .record import Record
from .tables import COLUMNS


def require_fits(result: Record, what: str) -> None:
    if not len(result.columns):
        raise InputError(f"{what} needs fits that an earlier release did not save. Run discover again.")


def check_parts(fields: dict[str, Any]) -> None:
    """Raise unless the parts agree with each other, so that damage shows now and not on printing."""
    names, dag, edges = fields["names"], fields["dag"], fields["edges"]
    pairs = [(names[i], names[j]) for i, j in np.argwhere(dag)]
    facts = {
        "the names": len(set(names)) == len(names) and all(isinstance(name, str) for name in names),
        "the edges": sorted(zip(edges["cause"], edges["effect"], strict=True)) == sorted(pairs)
        and {"strength", "direction_probability", "form"} <= set(edges),
        "the graph": is_acyclic(dag != 0)
        and (fields["pdag"] >= dag).all()
        and (fields["pdag"] <= dag + dag.T).all(),
        "the changes": list(fields["changes"].index) == names
        and set(fields["changing"]) <= set(names)
        and {*KINDS, "evidence"} <= set(fields["changes"]),
        "the estimates": set(fields["estimates"]["variable"]) <= set(names)
        and set(fields["estimates"]["domain"])
        <= {*fields["domains"], *fields.get("periods", {"domain": ()})["domain"]},
        "the options": set(fields["options"])
        >= {"model", "search", "direction", "min_strength", "time_order", "bootstrap"},
        "the counts": isinstance(sum(fields["domains"].values(), fields["dropped_rows"]), int),
        "the notes": isinstance(fields["notes"], list),
    }
    factors = fields["factors"]["factor"] if "factors" in fields else ()
    for name in set(COLUMNS).intersection(fields):
        table = fields[name]
        mentioned = set(
            table[list({"variable", "cause", "effect", "first", "second"}.intersection(COLUMNS[name]))]
            .to_numpy()
            .ravel()
        )
        facts[f"the table {name}"] = set(table) >= set(COLUMNS[name]) and mentioned <= {*names, *factors}
    if "weight" in edges:
        weights = fields["weights"]
        facts["the weights"] = {"weight_lower", "weight_upper"} <= set(edges) and set(pairs) <= set(
            zip(weights["cause"], weights["effect"], strict=True)
        )
        facts["the columns"] = list(fields["columns"]["variable"]) == names
        if model := fields.get("fitted_model"):
            facts["the model"] = _has_edges(model, names, pairs)
        else:
            facts["the equations"] = bool(fields["equations"]) or not pairs
        facts["the curves"] = set(fields["curves"]["parent"]) <= {"", *names}
    if broken := [what for what, holds in facts.items() if not holds]:
        raise ValueError(f"{broken[0]} and the rest of it disagree")


def _has_edges(model: StructuralModel, names: list[str], pairs: list[tuple[str, str]]) -> bool:
    named = {place: name for name, place in model.places.items()}
    edges = {
        (named[i], named[j]) for i, j, term in model.graph.edges(data="term") if i in named and not term.weak
    }
    return (
        edges == set(pairs)
        and set(named) <= set(model.mechanisms)
        and {*model.places, *(column.name for column, _ in model.traits)} == set(names)
    )
