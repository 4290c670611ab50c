"""The saved form of a result."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError

FORMAT = "mdss-result"
VERSION = 1
PLAIN = ("names", "changing", "domains", "dropped_rows", "notes", "options", "versions")
MATRICES = ("dag", "pdag")
TABLES = ("edges", "changes", "estimates", "bootstrap")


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
    if (found := document.get("format_version")) != VERSION:
        raise InputError(
            f"{path} has format version {found}, and this release reads {VERSION}. Upgrade mdss-plugin."
        )
    try:
        fields = {name: document[name] for name in PLAIN}
        size = len(fields["names"])
        fields |= {name: np.array(document[name], int).reshape(size, size) for name in MATRICES}
        fields |= {name: document[name] and _decode_table(document[name]) for name in TABLES}
        fields["changes"] = fields["changes"].set_index("variable")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from error
    return fields


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """JSON has no infinity or NaN, so those are written as text in columns of type float."""
    columns = {}
    for name, column in (table.reset_index() if table.index.name else table).items():
        kind = {"f": "float", "b": "bool"}.get(column.dtype.kind, "str")
        values = [str(v) if kind == "float" and not math.isfinite(v) else v for v in column.tolist()]
        columns[name] = {"type": kind, "values": values}
    return columns


def _decode_table(columns: dict[str, Any]) -> pd.DataFrame:
    types = {"float": float, "bool": bool, "str": object}
    return pd.DataFrame(
        {name: np.array(column["values"], types[column["type"]]) for name, column in columns.items()}
    )
