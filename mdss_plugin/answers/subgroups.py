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
        """A sentence with the p-value of the test that all subgroups have the same effect.

        `attrs["p_value"]` holds it, and is NaN if too few subgroups have an estimate, which the sentence then
        says.
        """
        if np.isnan(self.attrs["p_value"]):
            return "Too few subgroups have an estimate to test whether their effects differ."
        return f"Test that the subgroups' effects differ: {p_value_in_words(self.attrs['p_value'])}."

    def plot(self) -> Any:
        """Draw a forest plot. Returns the figure."""
        from ..plots.forest import draw_forest

        return draw_forest(self)


def subgroups_of(column: Column, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Split the rows into subgroups by `values` (rows,), and yield each one's label and mask (rows,).

    A discrete `column`, whose values are codes into `column.levels`, gets a subgroup for each level that
    occurs. A numeric one with at most `FEW_VALUES` distinct values gets one for each value. Any other is cut
    at quantiles into `RANGES` ranges, each closed above and labelled by its least and largest value. Tied
    cuts are merged, so there may be fewer. Rows with NaN are in no subgroup.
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
    """A label such as "1.5 to 2.25" for each range (low, high) in `ends`, or one number if its ends agree.

    The ends are rounded to the fewest significant digits, from 3 to 17, at which no two ranges are the same
    and there are more distinct ends than ranges, so that not every range shrinks to a point. If no number of
    digits does that, 17 are used. At most 15 are printed.
    """
    for digits in range(3, 18):
        rounded = [[float(f"{end:.{digits}g}") for end in pair] for pair in ends]
        if len(np.unique(rounded)) > len(ends) and len(np.unique(rounded, axis=0)) == len(ends):
            break
    return [f"{low:.15g}" if low == high else f"{low:.15g} to {high:.15g}" for low, high in rounded]
