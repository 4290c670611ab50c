"""Stata's, SPSS's and SAS's files, whose columns of codes may have labels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..data.levels import as_text
from ..errors import listed, warn
from .cells import without_marks

#: pyreadstat's functions. pandas reads Stata's files.
READERS = {".sav": "read_sav", ".zsav": "read_sav", ".xpt": "read_xport", ".sas7bdat": "read_sas7bdat"}


def read_labelled(path: Path, suffix: str, keys: Sequence[str], missing_marks: Sequence[str]) -> pd.DataFrame:
    """Read a Stata, SPSS or SAS file, with value labels as categories in the order of their codes.

    A column of numbers stays so if only some of its codes have labels, unless it is one of the `keys`.
    """
    table, all_labels = _read_stata(path) if suffix == ".dta" else _read_with_readstat(path, READERS[suffix])
    for name in table:
        is_key = name.casefold() in map(str.casefold, keys)
        if is_key:  # these formats store whole numbers as floats
            table[name] = table[name].convert_dtypes()
        if name not in all_labels:
            continue
        labels = all_labels[name]
        codes = without_marks(table[name], missing_marks)
        codes = codes.mask(codes.isin([""]) | codes.map(labels).isin(missing_marks))
        used = sorted(codes.dropna().unique())
        named = [labels[code] for code in used if code in labels]
        if is_key or len(named) == len(used) or codes.dtype.kind not in "iuf":
            codes = pd.Categorical(codes, used).rename_categories(_distinct_labels(used, labels))
        elif named:
            warn(
                f"Only some codes of column {name!r} have labels, so it is read as numbers. If "
                f"{listed(named)} means a missing value, name it in --na-values."
            )
        table[name] = codes
    return table


def _distinct_labels(codes: list, labels: dict) -> list[str]:
    """A label that several `codes` share gets its code, as in "Ely (2)". A blank one becomes its code."""
    given = [labels.get(code, "").strip() for code in codes]
    uses = Counter(map(str.casefold, given))
    distinct = []
    for label, code in zip(given, as_text(pd.Series(codes)), strict=True):
        is_shared = label and uses[label.casefold()] > 1
        distinct.append(f"{label} ({code})" if is_shared else label or code)
    return distinct


def _read_with_readstat(path: Path, reader: str) -> tuple[pd.DataFrame, dict[str, dict]]:
    """The table of codes and, by column, each code's label."""
    import pyreadstat

    path.stat()  # for the usual error where there is no such file
    table, facts = getattr(pyreadstat, reader)(str(path), dates_as_pandas_datetime=True)
    return table, facts.variable_value_labels


def _read_stata(path: Path) -> tuple[pd.DataFrame, dict[str, dict]]:
    """A Stata file's table of codes and, by column, each code's label.

    pandas does not say which set of labels a column uses, and refuses repeated labels. So the file is first
    read with each label replaced by the name of its set and its code.
    """
    with pd.read_stata(path, iterator=True) as reader:
        set_of_marker: dict[str, dict] = {}
        for set_name, labels in reader.value_labels().items():
            original = dict(labels)
            for code in original:
                labels[code] = f"{set_name} {code}"
                set_of_marker[labels[code]] = original
        marked = reader.read().select_dtypes("category")
    levels = [(name, level) for name, cells in marked.items() for level in cells.cat.categories]
    by_column = {name: set_of_marker[level] for name, level in levels if level in set_of_marker}
    return pd.read_stata(path, convert_categoricals=False), by_column
