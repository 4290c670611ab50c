"""An effect by subgroup or by domain."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import FEW_VALUES, Column
from ..results.wording import aligned, interval, p_value_in_words, printable

COLUMNS = ["level", "estimate", "lower", "upper", "rows"]
RANGES = 4  # into which a number is cut: its quartiles


class Subgroups(pd.DataFrame):
    """A table that prints its test too. Whatever is derived from it is a plain one."""

    def __repr__(self) -> str:
        if "title" not in self.attrs or list(self) != COLUMNS:
            return super().__repr__()
        rows = [["level", "effect (95%)", "rows"]]
        for level, estimate, lower, upper, count in self.itertuples(index=False):
            rows.append([printable(level), interval(estimate, lower, upper), f"{count:,}"])
        return "\n".join([printable(self.attrs["title"]), *aligned(rows), self.verdict])

    def _repr_html_(self) -> None:
        """So that a notebook shows the text, with the test."""

    @property
    def verdict(self) -> str:
        if np.isnan(self.attrs["p_value"]):
            return "Too few have an estimate to test whether they differ."
        return f"Test that they differ: {p_value_in_words(self.attrs['p_value'])}."

    def plot(self) -> Any:
        """Draw a forest plot. Returns the figure."""
        from ..plots.forest import draw_forest

        return draw_forest(self)


def subgroups_of(column: Column, values: np.ndarray) -> dict[str, np.ndarray]:
    """Mark the rows of each level, or of each range of a number."""
    found = np.unique(values[~np.isnan(values)])
    if column.is_discrete:
        return {column.levels[int(code)]: values == code for code in found}
    if len(found) <= FEW_VALUES:
        return {f"{value:.10g}": values == value for value in found}
    cuts = np.unique(np.nanquantile(values, np.arange(1, RANGES) / RANGES, method="lower"))
    places = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
    marks = [places == place for place in np.unique(places[places >= 0])]
    ends = [(values[rows].min(), values[rows].max()) for rows in marks]
    digits = next(
        d for d in range(3, 18) if len({f"{end:.{d}g}" for pair in ends for end in pair}) >= len(ends) + 1
    )
    texts = [[f"{float(f'{end:.{digits}g}'):.15g}" for end in pair] for pair in ends]
    return {" to ".join(dict.fromkeys(pair)): rows for pair, rows in zip(texts, marks, strict=True)}
