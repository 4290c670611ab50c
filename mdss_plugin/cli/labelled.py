"""Stata's and SPSS's columns of codes, some or all of which have labels."""

from collections.abc import Callable, Sequence

import pandas as pd

from ..errors import listed, warn
from .cells import without_marks


def read_labelled(
    read: Callable[..., pd.DataFrame], is_label: Callable[[str], bool], missing_marks: Sequence[str]
) -> pd.DataFrame:
    """A column whose codes all have labels has levels, in the order of the codes. Any other holds numbers."""
    table, codes = read(), read(convert_categoricals=False)
    for name in table.select_dtypes("category"):
        if is_label(name):
            continue
        pairs = pd.DataFrame({"code": codes[name], "label": table[name].astype(object)})
        pairs = without_marks(pairs, list(missing_marks)).dropna()
        levels = pairs.drop_duplicates().sort_values("code")
        named = levels["label"].map(lambda label: isinstance(label, str)).astype(bool)
        if named.all():
            table[name] = pairs["label"].astype(pd.CategoricalDtype(levels["label"].unique()))
            continue
        table[name] = pairs["code"]
        if named.any():
            warn(
                f"Only some codes of column {name!r} have labels, so it is read as numbers. If "
                f"{listed(levels['label'][named])} means a missing value, name it in --na-values."
            )
    return table
