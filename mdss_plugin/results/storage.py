"""The saved form of a result."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..graphs import is_acyclic
from ..models.mechanism import KINDS
from .tables import COLUMNS

FORMAT = "mdss-result"
VERSION = 2
PLAIN = ("names", "changing", "domains", "dropped_rows", "notes", "options", "versions")
MATRICES = ("dag", "pdag")
TABLES = ("edges", "changes", "estimates", "bootstrap", *COLUMNS)
OPTIONAL = {1: tuple(COLUMNS), 2: ("lagged", "periods")}  # the tables that each version may lack


def encode(fields: dict[str, Any]) -> str:
    document = {"format": FORMAT, "format_version": VERSION}
    document |= {name: fields[name] for name in PLAIN}
    document |= {name: fields[name].tolist() for name in MATRICES}
    document |= {name: None if fields[name] is None else _encode_table(fields[name]) for name in TABLES}
    lines = [f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not a saved result: it is not valid JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved result: it lacks the format mark {FORMAT!r}.")
    if (found := document.get("format_version", 0)) not in range(1, VERSION + 1):
        raise InputError(
            f"{path} has format version {found}, and this release reads 1 to {VERSION}. Upgrade mdss-plugin."
        )
    try:
        fields = {name: document[name] for name in PLAIN}
        size = len(fields["names"])
        fields |= {name: np.array(document[name], int).reshape(size, size) for name in MATRICES}
        stored = [name for name in TABLES if name in document or name not in OPTIONAL[found]]
        fields |= {name: document[name] and _decode_table(document[name]) for name in stored}
        fields["changes"] = fields["changes"].set_index("variable")
        _check(fields)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
    return fields


def _check(fields: dict[str, Any]) -> None:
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
    for name in set(COLUMNS).intersection(fields):
        table = fields[name]
        mentioned = set(
            table[list({"variable", "cause", "effect"}.intersection(COLUMNS[name]))].to_numpy().ravel()
        )
        facts[f"the table {name}"] = set(table) >= set(COLUMNS[name]) and mentioned <= set(names)
    if broken := [what for what, holds in facts.items() if not holds]:
        raise ValueError(f"{broken[0]} and the rest of it disagree")


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """JSON has no infinity or NaN, so those are written as text in columns of type float."""
    columns = {}
    for name, column in (table.reset_index() if table.index.name else table).items():
        kind = {"f": "float", "b": "bool", "i": "int", "M": "date"}.get(column.dtype.kind, "str")
        values = [
            str(v) if kind == "date" or (kind == "float" and not math.isfinite(v)) else v
            for v in column.tolist()
        ]
        columns[name] = {"type": kind, "values": values}
    return columns


def _decode_table(columns: dict[str, Any]) -> pd.DataFrame:
    types: dict[str, Any] = {
        "float": float,
        "bool": bool,
        "int": int,
        "str": object,
        "date": "datetime64[us]",
    }
    return pd.DataFrame(
        {name: np.array(column["values"], types[column["type"]]) for name, column in columns.items()}
    )
