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
#: How a note starts that is the only sign, in format 3, of a result made from summaries.
ON_SUMMARIES_IN_FORMAT_3 = "This rests on summaries."
#: How a note starts that is the only sign, in older files, of outliers that were set aside.
ON_OUTLIERS_IN_OLDER_FILES = "Set aside"
#: The saved type of a column, by the kind of its dtype. Any other is "str".
SAVED_TYPES = {"f": "float", "b": "bool", "i": "int", "M": "date"}
DTYPES: dict[str, Any] = {"float": float, "bool": bool, "int": int, "str": object, "date": "datetime64[us]"}


def encode(fields: dict[str, Any]) -> str:
    """A result's fields as JSON, one to a line."""
    document = {"format": FORMAT, "format_version": VERSION}
    document |= {name: fields[name] for name in (*PLAIN, "model_fits")}
    document |= {name: fields[name].tolist() for name in MATRICES}
    document |= {name: None if fields[name] is None else _encode_table(fields[name]) for name in TABLES}
    document["equations"] = fields["equations"]
    document["source"] = fields["source"]
    model = fields["fitted_model"]
    document["fitted_model"] = None if model is None else encode_model(model)
    lines = [f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(
    path: str | PathLike[str], decoders: Mapping[str, tuple[int, Callable[[dict[str, Any]], Any]]]
) -> Any:
    """Read a saved file. `decoders` maps the name of each format to its newest version and its reader."""
    try:
        document = json.loads(Path(path).read_bytes())
    except ValueError as error:
        raise InputError(
            f"{path} is not a saved result or summary: it is not valid JSON ({error})."
        ) from error
    if not isinstance(document, dict) or str(document.get("format")) not in decoders:
        raise InputError(f"{path} is not a saved result or summary: it lacks the format mark {FORMAT!r}.")
    newest, decoder = decoders[document["format"]]
    found = document.get("format_version", 0)
    if found not in range(1, newest + 1):
        raise InputError(
            f"{path} has format version {found}, and this release reads 1 to {newest}. Upgrade mdss-plugin."
        )
    try:
        return decoder(document)
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error!r}). Save it again, or restore a copy.") from error


def decode(document: dict[str, Any]) -> dict[str, Any]:
    """The checked fields of a `Result`, from a file of any version, without those that its version lacks."""
    found = document["format_version"]
    fields = {name: document[name] for name in PLAIN}
    fields["model_fits"] = document["model_fits"] if found > 2 else None
    size = len(fields["names"])
    fields |= {name: np.array(document[name], int).reshape(size, size) for name in MATRICES}
    for name in TABLES:
        if name in document or name not in OPTIONAL[found]:
            fields[name] = None if document[name] is None else _decode_table(document[name])
    fields["changes"] = fields["changes"].set_index("variable")
    if "weights" in fields:
        fields["equations"] = list(document["equations"])
    if found > 3:
        fields["source"] = dict(document["source"])
    elif any(note.startswith(ON_SUMMARIES_IN_FORMAT_3) for note in fields["notes"]):
        fields["source"] = {"summary": None}
    if any(note.startswith(ON_OUTLIERS_IN_OLDER_FILES) for note in fields["notes"]):
        fields.setdefault("source", {})["outliers_set_aside"] = True
    if found > 2 and document["fitted_model"] is not None:
        fields["fitted_model"] = decode_model(document["fitted_model"], len(fields["domains"]))
    check_parts(fields)
    return fields


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    """Each column's type and values. JSON has no dates, infinity or NaN, so those are written as text."""
    if table.index.name:
        table = table.reset_index()
    columns = {}
    for name, column in table.items():
        kind = SAVED_TYPES.get(column.dtype.kind, "str")
        values = column.tolist()
        if kind == "date":
            values = [str(value) for value in values]
        elif kind == "float":
            values = [value if math.isfinite(value) else str(value) for value in values]
        columns[name] = {"type": kind, "values": values}
    return columns


def _decode_table(columns: dict[str, Any]) -> pd.DataFrame:
    arrays = {name: np.array(column["values"], DTYPES[column["type"]]) for name, column in columns.items()}
    return pd.DataFrame(arrays)
