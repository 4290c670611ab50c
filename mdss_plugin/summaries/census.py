"""One pass over a Dask DataFrame, which counts its values and finds the rows that decide its columns' types.

No type is decided here. Those rows join the sample, which is then typed as any table is.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .. import limits
from ..answers.structural.bounds import UPPER_LIMITS
from ..data.columns import as_numbers
from ..data.levels import as_text
from ..data.tables import ONE_DOMAIN, as_frame, combinations_of

DOMAIN = None  # the key of the labels among the names of the columns
WITNESSES = 2  # a code such as -999 is recognised only if it recurs


@dataclass
class Census:
    """Counts of consecutive rows."""

    rows: int = 0
    starts: list[int] = field(default_factory=list)  # the position of each partition's first row
    complete: Counter[str] = field(default_factory=Counter)  # by domain, the rows without a gap
    present: Counter[str | None] = field(default_factory=Counter)  # by column, the cells with a value
    #: By column, the rows of each value. Of many values it has only the commonest, or none.
    tallies: dict[str | None, Counter] = field(default_factory=lambda: defaultdict(Counter))
    #: The position of the first row of each domain.
    firsts: dict[str, int] = field(default_factory=dict)
    #: By column and kind of cell, such as a gap or a zero, the positions of the first `WITNESSES` such cells.
    witnesses: dict[tuple[str | None, str], list[int]] = field(default_factory=dict)

    @property
    def deciding_rows(self) -> np.ndarray:
        """The positions of the rows that give a sample the whole frame's domains, types and ranges."""
        return np.array([*self.firsts.values(), *chain(*self.witnesses.values())], int)

    def extend(self, later: "Census") -> None:
        """Add the counts of `later`, the next partition, whose row positions start from 0."""
        for label, row in later.firsts.items():
            self.firsts.setdefault(label, self.rows + row)
        for key, rows in later.witnesses.items():
            known = self.witnesses.setdefault(key, [])
            known += [self.rows + row for row in rows[: WITNESSES - len(known)]]
        self.starts.append(self.rows)
        self.rows += later.rows
        self.complete.update(later.complete)
        self.present.update(later.present)
        for name, tally in later.tallies.items():
            self.tallies[name].update(tally)


def census_of(frame: Any, domains: list[str], codes: Mapping[str, set[float]]) -> Census:
    """Count a Dask frame's rows and values. `domains` name the label columns; `codes` mark missing values."""
    import dask

    count = dask.delayed(partial(_census_of_partition, domains, codes))
    census = Census()
    for part in dask.compute(*map(count, frame.to_delayed())):
        census.extend(part)
    return census


def cells_by_column(part: pd.DataFrame, domains: list[str]) -> dict[str | None, pd.Series]:
    """The labels as text, under `DOMAIN`, and each other column: numbers and dates as they are, else text."""
    part = as_frame(part, "data").reset_index(drop=True)
    labels = combinations_of(part[domains]) if domains else pd.Series(ONE_DOMAIN, part.index)
    columns: dict[str | None, pd.Series] = {DOMAIN: as_text(labels)}
    for name, cells in part.drop(columns=domains).items():
        columns[name] = cells if cells.dtype.kind in "iufmM" else as_text(cells)
    return columns


def counts_by_text(tally: Counter, texts: Sequence[str]) -> dict[str, int]:
    """The rows of each of these levels or labels, whether the `tally` has it as a number or as text."""
    counts = pd.Series(list(tally.values())).groupby(as_text(pd.Series(list(tally))), observed=True).sum()
    return {text: int(counts.get(key, 0)) for text, key in zip(texts, as_text(pd.Series(texts)), strict=True)}


def _census_of_partition(domains: list[str], codes: Mapping[str, set[float]], part: pd.DataFrame) -> Census:
    """Count the values in one partition of a table, and find the rows that decide its columns' types.

    The counts are of non-missing cells by column (`present`), of the commonest values by column (`tallies`),
    and of complete rows by domain (`complete`). `witnesses` has the positions in `part` of each column's
    first `_deciding_cells`, and `firsts` that of each domain's first row. `complete` and `firsts` keep at
    most `limits.DOMAINS` domains. `domains` names the columns of domain labels. `codes` has, by column, the
    numbers such as -999 that also make a row incomplete.
    """
    census = Census(len(part))
    columns = cells_by_column(part, domains)  # indexed from 0; the key `DOMAIN` has the domain labels
    is_complete = np.ones(len(part), bool)
    for name, cells in columns.items():
        census.present[name] = int(cells.count())
        census.tallies[name].update(_counts_of_commonest(cells, is_label=name is DOMAIN))
        for kind, marked in _deciding_cells(cells).items():
            census.witnesses[name, kind] = _first_marked(marked)
        is_complete &= cells.notna().to_numpy()
    for name, numbers in codes.items():
        is_complete &= ~as_numbers(columns[name]).isin(numbers).to_numpy()

    labels = columns[DOMAIN]
    census.complete.update(labels[is_complete].value_counts().head(limits.DOMAINS).to_dict())
    for row, label in labels.dropna().drop_duplicates().head(limits.DOMAINS).items():
        census.firsts[label] = row
    return census


def _counts_of_commonest(cells: pd.Series, is_label: bool) -> dict:
    """The commonest values' counts, up to one over the limit. Empty if the first rows already exceed it."""
    if not is_label and cells.iloc[: 2 * limits.LEVELS].nunique() > limits.LEVELS:
        return {}  # the start is enough to show that a column holds measurements
    counts = cells.value_counts().head((limits.DOMAINS if is_label else limits.LEVELS) + 1)
    return counts[counts > 0].to_dict()


def _first_marked(marked: np.ndarray) -> list[int]:
    """The first `WITNESSES` positions in the mask `marked` (rows,), without listing all the others."""
    rows: list[int] = []
    start = 0
    while len(rows) < WITNESSES and marked[start:].any():
        rows.append(start + int(marked[start:].argmax()))
        start = rows[-1] + 1
    return rows


def _deciding_cells(cells: pd.Series) -> dict[str, np.ndarray]:
    """Masks (rows,) of the cells of which any one can change a column's type, its transform or its bounds.

    Dates and durations get only the mask of gaps.
    """
    is_gap = cells.isna().to_numpy()
    if cells.dtype.kind in "mM":  # durations or dates
        return {"gap": is_gap}
    numbers = as_numbers(cells).to_numpy(float, na_value=np.nan)
    return {
        "gap": is_gap,
        "word": np.isnan(numbers) & ~is_gap,
        "infinity": np.isinf(numbers),
        "negative": numbers < 0,
        "zero": numbers == 0,
        "fraction": numbers > np.floor(numbers),
        **{f"over {limit}": numbers > limit for limit in UPPER_LIMITS},
    }
