"""An effect by subgroup or by domain."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import FEW_VALUES, Column
from ..results.wording import aligned, interval, p_value_in_words, printable

COLUMNS = ["level", "estimate", "lower", "upper", "rows"]
#: A number is cut at its quartiles: enough to show a trend or a bend, with rows to spare in each.
RANGES = 4


class Subgroups(pd.DataFrame):
    """The table of `Effect.by`, which prints with its test. Tables derived from it are plain DataFrames."""

    def __repr__(self) -> str:
        if "title" not in self.attrs or list(self) != COLUMNS:
            return super().__repr__()
        rows = [["level", "effect (95%)", "rows"]]
        for level, estimate, lower, upper, count in self.itertuples(index=False):
            rows.append([printable(level), interval(estimate, lower, upper), f"{count:,}"])
        return "\n".join([printable(self.attrs["title"]), *aligned(rows), self.verdict])

    def _repr_html_(self) -> None:
        """Return no HTML, so that a notebook shows the text, which has the test."""

    @property
    def verdict(self) -> str:
        if np.isnan(self.attrs["p_value"]):
            return "Too few subgroups have an estimate to test whether their effects differ."
        return f"Test that the subgroups' effects differ: {p_value_in_words(self.attrs['p_value'])}."

    def plot(self) -> Any:
        """Draw a forest plot. Returns the figure."""
        from ..plots.forest import draw_forest

        return draw_forest(self)


def subgroups_of(column: Column, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a label and a mask (rows,) for each level, each of a few numbers, or each quartile of `values`.

    Rows with a missing value are in none. Tied quartiles are merged.
    """
    observed = ~np.isnan(values)
    distinct = np.unique(values[observed])
    if column.is_discrete or len(distinct) <= FEW_VALUES:
        for value in distinct:
            label = column.levels[int(value)] if column.is_discrete else f"{value:.10g}"
            yield label, values == value
        return
    cuts = np.unique(np.quantile(values[observed], np.arange(1, RANGES) / RANGES, method="lower"))
    ranges = np.searchsorted(cuts, values)
    masks = [observed & (ranges == each) for each in np.unique(ranges[observed])]
    ends = [(values[mask].min(), values[mask].max()) for mask in masks]
    yield from zip(_range_labels(ends), masks, strict=True)


def _range_labels(ends: list[tuple[float, float]]) -> list[str]:
    """Such as "1.5 to 2.25", with the fewest significant digits, from three, at which the ranges differ."""
    for digits in range(3, 18):
        rounded = [[float(f"{end:.{digits}g}") for end in pair] for pair in ends]
        if len(np.unique(rounded)) > len(ends) and len(np.unique(rounded, axis=0)) == len(ends):
            break
    return [f"{low:.15g}" if low == high else f"{low:.15g} to {high:.15g}" for low, high in rounded]
