"""Stata's, SPSS's and SAS's files, whose columns of codes may have labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.levels import as_text
from ..errors import listed, warn
from .cells import without_marks

READERS = {".sav": "read_sav", ".zsav": "read_sav", ".xpt": "read_xport", ".sas7bdat": "read_sas7bdat"}


def read_labelled(path: Path, suffix: str, keys: Sequence[str], missing_marks: Sequence[str]) -> pd.DataFrame:
    """A column whose codes all have labels has levels, in the order of the codes. Others keep numbers."""
    table, labels = _read_stata(path) if suffix == ".dta" else _read_with_readstat(path, READERS[suffix])
    for name in table:
        is_key = name.casefold() in map(str.casefold, keys)
        if is_key:  # these formats store whole numbers as floats
            table[name] = table[name].convert_dtypes()
        if name not in labels:
            continue
        codes = without_marks(table[name].mask(table[name].isin([""])), missing_marks)
        codes = codes.mask(codes.map(labels[name]).isin(missing_marks))
        used = sorted(codes.dropna().unique())
        named = [labels[name][code] for code in used if code in labels[name]]
        if is_key or len(named) == len(used) or codes.dtype.kind not in "iuf":
            codes = pd.Categorical(codes, used).rename_categories(
                _apart({code: labels[name].get(code, "") for code in used})
            )
        elif named:
            warn(
                f"Only some codes of column {name!r} have labels, so it is read as numbers. If "
                f"{listed(named)} means a missing value, name it in --na-values."
            )
        table[name] = codes
    return table


def _apart(labels: dict[Any, str]) -> dict[Any, str]:
    """A label that several codes share gets its code, as in "Springfield (2)". A blank one is its code."""
    uses = Counter(label.strip().casefold() for label in labels.values())
    spelt = {}
    for (code, label), text in zip(labels.items(), as_text(pd.Series(list(labels))), strict=True):
        shared = uses[label.strip().casefold()] > 1
        spelt[code] = text if not label.strip() else f"{label} ({text})" if shared else label
    return spelt


def _read_with_readstat(path: Path, reader: str) -> tuple[pd.DataFrame, dict[str, dict]]:
    import pyreadstat

    path.stat()  # for the usual error where there is no such file
    table, facts = getattr(pyreadstat, reader)(str(path), dates_as_pandas_datetime=True)
    return table, facts.variable_value_labels


def _read_stata(path: Path) -> tuple[pd.DataFrame, dict[str, dict]]:
    """pandas refuses labels that repeat, so each set of labels first gives way to its own name and code."""
    with pd.read_stata(path, iterator=True) as reader:
        sets = {name: dict(labels) for name, labels in reader.value_labels().items()}
        for name, labels in reader.value_labels().items():
            labels.update({code: f"{name} {code}" for code in labels})
        marked = reader.read().select_dtypes("category")
    uses = {
        name: cells.cat.categories.astype(str).str.rpartition(" ", expand=False)
        for name, cells in marked.items()
    }
    labels = {name: sets[each] for name, parts in uses.items() for each, _, _ in parts if each}
    return pd.read_stata(path, convert_categoricals=False), labels
