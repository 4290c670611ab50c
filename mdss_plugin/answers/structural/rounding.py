"""Round simulated numbers to values that their column can take, keeping their mean."""

import numpy as np
import pandas as pd

from ...data.columns import Column


def possible_values(column: Column, values: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Round `values` (rows,) to a numeric column's levels, if any, or to whole numbers if it holds such.

    `chances` (rows,) are uniform in [0, 1), and choose between the two neighbours so that the mean is kept,
    except that a value beyond the outer levels or below a floor is clipped. Rounding to the nearest would
    erase any effect of under half a step. A possible value stays as it is, and so do NaN and a discrete
    column's codes. Counts, unsigned integers and columns fitted as a log or a root are kept from falling
    below 0, and whole numbers from reaching it if their log is then undefined.

    `column.levels`, if not empty, are the only numbers that the column takes. `column.power` is its
    transformation of ``x + column.offset``: 1 for none, 0 for the log, or else a root. Only columns without
    negative values are transformed.
    """
    if column.is_discrete:
        return values
    if column.levels:
        levels = np.sort(np.array(column.levels, float))
        steps = np.arange(len(levels))
        places = rounded_by_chance(np.interp(values, levels, steps), chances)
        return np.interp(places, steps, levels)
    dtype = dtype_of_values(column)
    is_whole = column.kind == "count" or pd.api.types.is_integer_dtype(dtype)
    if is_whole:
        values = rounded_by_chance(values, chances)
    if column.kind == "count" or column.power != 1 or dtype.lower().startswith("uint"):
        needs_positive = column.power == 0 and column.offset == 0
        values = np.maximum(values, 1 if is_whole and needs_positive else 0)
    return values


def rounded_by_chance(values: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """`values` (rows,) rounded up where their fraction exceeds `chances` (rows,), and otherwise down."""
    whole = np.floor(values)
    return whole + (values - whole > chances)


def dtype_of_values(column: Column) -> str:
    """The column's dtype or, for one stored as "category:<dtype of its values>", that of its values."""
    return column.dtype.partition(":")[2] if column.dtype.startswith("category") else column.dtype
