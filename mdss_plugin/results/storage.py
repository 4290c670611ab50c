"""The saved form of a result."""

import json
import math
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .integrity import check_parts
from .saved_model import decode_model, encode_model
from .tables import COLUMNS

FORMAT = "mdss-result"
VERSION = 4
PLAIN = ("names", "changing", "domains", "dropped_rows", "notes", "options", "versions")
MATRICES = ("dag", "pdag")
TABLES = ("edges", "changes", "estimates", "bootstrap", *COLUMNS)
#: The tables that each version may lack.
OPTIONAL = {
    1: tuple(COLUMNS),
    2: ("lagged", "periods", "weights", "curves", "objections", "confounded", "factors"),
    3: (),
    4: (),
}


def encode(fields: dict[str, Any]) -> str:
    document = {"format": FORMAT, "format_version": VERSION}
    document |= {name: fields[name] for name in (*PLAIN, "model_fits")}
    document |= {name: fields[name].tolist() for name in MATRICES}
    document |= {name: None if fields[name] is None else _encode_table(fields[name]) for name in TABLES}
    document["equations"] = fields["equations"]
    document["source"] = fields["source"]
    document["fitted_model"] = fields["fitted_model"] and encode_model(fields["fitted_model"])
    lines = [f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(
    path: str | PathLike[str], decoders: Mapping[str, tuple[int, Callable[[dict[str, Any]], Any]]]
) -> Any:
    """`decoders` has, by the mark of each format, its newest version and its reader."""
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(
            f"{path} is not a saved result or summary: it is not valid JSON ({error})."
        ) from error
    if not isinstance(document, dict) or str(document.get("format")) not in decoders:
        raise InputError(f"{path} is not a saved result or summary: it lacks the format mark {FORMAT!r}.")
    newest, decoder = decoders[document["format"]]
    if (found := document.get("format_version", 0)) not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {found}, and this release reads 1 to {newest}. Upgrade mdss-plugin."
        )
    try:
        return decoder(document)
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error


def decode(document: dict[str, Any]) -> dict[str, Any]:
    found = document["format_version"]
    fields = {name: document[name] for name in PLAIN}
    fields["model_fits"], size = document["model_fits"] if found > 2 else None, len(fields["names"])
    fields |= {name: np.array(document[name], int).reshape(size, size) for name in MATRICES}
    stored = [name for name in TABLES if name in document or name not in OPTIONAL[found]]
    fields |= {name: document[name] and _decode_table(document[name]) for name in stored}
    fields["changes"] = fields["changes"].set_index("variable")
    if "weights" in fields:
        fields["equations"] = list(document["equations"])
    if found > 3:
        fields["source"] = dict(document["source"])
    if found > 2 and document["fitted_model"] is not None:
        fields["fitted_model"] = decode_model(document["fitted_model"], len(fields["domains"]))
    check_parts(fields)
    return fields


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
