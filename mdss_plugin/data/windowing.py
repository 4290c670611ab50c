"""Cut a long series into domains."""

from numbers import Integral
from typing import Any

import numpy as np

from ..errors import InputError


def windows(rows: Any, size: int) -> np.ndarray:
    """Label consecutive rows with window numbers, to use as domains.

    Parameters
    ----------
    rows : int or table
        The length of the series, or the series itself.
    size : int
        Rows per window. A remainder shorter than half a window joins the last one.

    Examples
    --------
    >>> mdss.windows(7, 3).tolist()
    [0, 0, 0, 1, 1, 1, 1]
    """
    count = int(rows) if isinstance(rows, Integral) else len(rows)
    if not isinstance(size, Integral) or not 2 <= size <= count:
        raise InputError(f"The window size must be a whole number from 2 to {count} rows, not {size!r}.")
    return np.minimum(np.arange(count) // size, int(count / size + 0.5) - 1)
