"""Between the user's cells and the model's numbers: own units, or the codes of levels."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd

from ..data.columns import Column
from .asking import own_value
from .structural.rounding import dtype_of_values


def own_values(column: Column, cells: pd.Series, what: str) -> np.ndarray:
    """Read `cells` (rows,) as floats (rows,): level codes for a discrete column, or else the numbers.

    A missing cell gives NaN. `own_value` reads one cell, and raises for an unknown level or a number outside
    the column's valid range, which is an interval. `what` names the source of the cells in that error.
    """
    if column.is_discrete or cells.dtype.kind not in "iuf":
        places, distinct = pd.factorize(cells)
        # A missing cell has the place -1, which picks the NaN at the end.
        return np.array([*(own_value(column, value, what) for value in distinct), math.nan])[places]
    numbers = cells.to_numpy(float, na_value=np.nan)
    if not np.isnan(numbers).all():
        for extreme in np.nanmin(numbers), np.nanmax(numbers):  # if any number is refused, one of these is
            own_value(column, float(extreme), what)
    return numbers


def cells_of(column: Column, values: np.ndarray) -> pd.Series:
    """Turn `values` (rows,), numbers in the data's units or codes of levels, into the column's dtype.

    Codes are rounded, capped at the last level and replaced by their labels; NaN or a negative code gives a
    missing cell. Such a column is categorical if it was so originally or has missing cells. Numbers stay
    floats if the dtype is not numeric, or is an integer type that cannot hold them all.
    """
    is_category = column.dtype.startswith("category")
    dtype = dtype_of_values(column)
    if column.is_discrete:
        codes = np.rint(np.nan_to_num(values, nan=-1)).clip(-1, len(column.levels) - 1).astype(int)
        levels = _levels(column, dtype)
        cells = pd.Series(pd.Categorical.from_codes(codes, levels, column.kind == "ordinal"))
        return cells if is_category or cells.isna().any() else cells.astype(levels.dtype)
    if not pd.api.types.is_numeric_dtype(dtype):  # numbers that were written as text
        return pd.Series(values)
    if pd.api.types.is_integer_dtype(dtype):
        numpy_dtype = dtype.lower().partition("[")[0]  # of "Int64" and "int64[pyarrow]" too
        with np.errstate(invalid="ignore"):
            if (values.astype(numpy_dtype) != values).any():  # a fraction, a gap, or too large
                return pd.Series(values)
    return pd.Series(values).astype(dtype)


def _levels(column: Column, dtype: str) -> pd.Index:
    """The levels, which are stored as text, in the user's dtype if it can read them back."""
    texts = pd.Index(column.levels, dtype=object)
    if pd.api.types.is_bool_dtype(dtype):
        return pd.Index(texts == "True", dtype=dtype)
    with suppress(ValueError, TypeError):
        if pd.api.types.is_numeric_dtype(dtype):
            return pd.to_numeric(texts).astype(dtype)
        if dtype == "object":
            numbers = pd.to_numeric(texts)
            if list(numbers.astype(str)) == list(texts):
                return numbers.astype(object)
    with suppress(ValueError, TypeError):
        return texts.astype(dtype)
    return texts
