"""Missing values: which rows are kept, and what they can show."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from ..constants import LEAST_ROWS_TOGETHER, MOST_DROPPED_SHARE
from ..errors import InputError, listed
from .dataset import Dataset
from .tables import Table

LEAST_ROWS = 4  # a regression with an intercept and one parent then has two degrees of freedom left


@dataclass(frozen=True)
class RowChoice:
    """The rows that are used, and what was missing."""

    rows: np.ndarray  # positions in the table
    dropped_rows: int = 0
    incomplete_rows: int = 0  # among those that are used
    missing_share: float = 0.0  # of their cells
    columns: list[str] = field(default_factory=list)  # that have a missing value
    lacks_keys: bool = False  # some row has no domain label, or no time
    has_times: bool = False
    imputes: bool = False
    lost_domains: list[str] = field(default_factory=list)  # of which no row is used

    @property
    def where(self) -> str:
        """The place of the missing values for which rows are dropped, for a message."""
        keys = "the times or the domain labels" if self.has_times else "the domain labels"
        if self.imputes:
            return keys if self.lacks_keys else "every column"
        if not self.columns:
            return keys
        return (
            f"column {listed(self.columns)} and {keys}"
            if self.lacks_keys
            else f"column {listed(self.columns)}"
        )


def rows_to_use(table: Table, gaps: np.ndarray, missing: str) -> RowChoice:
    """Choose the rows of `table` by the rule `missing` and the mask of missing cells `gaps` (rows, columns).

    A row without a domain label is never used. Of the others, "drop" keeps the complete rows, and "use" keeps
    those with any value, to be imputed. "auto" is "drop" if that loses no domain and at most
    `MOST_DROPPED_SHARE` of the labelled rows, and otherwise "use". Returns the positions of the kept rows,
    with counts of what was missing.

    Complete, labelled data are returned at once. Otherwise `InputError` is raised if the rule is "raise", if
    no row has a label, if a column has no value in the labelled rows, or if under `LEAST_ROWS` rows are kept.
    """
    # (rows,). A row that lacks its time has no label either.
    labelled = table.labels.notna().to_numpy()
    if labelled.all() and not gaps.any():
        return RowChoice(np.arange(len(gaps)))
    columns = [name for name, cells in zip(table.names, gaps.T, strict=True) if cells.any()]
    kept = labelled & ~gaps.any(axis=1)
    is_costly = kept.sum() < (1 - MOST_DROPPED_SHARE) * labelled.sum() or bool(_lost_domains(table, kept))
    imputes = bool(columns) and (missing == "use" or (missing == "auto" and is_costly))
    if imputes:
        kept = labelled & ~gaps.all(axis=1)
    used_gaps = gaps[kept]
    choice = RowChoice(
        rows=np.flatnonzero(kept),
        dropped_rows=int((~kept).sum()),
        incomplete_rows=int(used_gaps.any(axis=1).sum()),
        missing_share=used_gaps.sum() / max(used_gaps.size, 1),
        columns=columns,
        lacks_keys=not labelled.all(),
        has_times=table.times is not None,
        imputes=imputes,
        lost_domains=_lost_domains(table, kept),
    )
    if missing == "raise":
        raise InputError(
            f"Values are missing in {choice.where}, and the option missing='raise' forbids that. Fill them "
            "in, or set missing to 'auto' to have the incomplete rows dropped or imputed."
        )
    if not labelled.any():
        key = "a time and, if there are domains, a label" if choice.has_times else "a domain label"
        raise InputError(f"No row has {key}. Fill in that column, or name another one.")
    empty = list(compress(table.names, gaps[labelled].all(axis=0)))
    if empty:
        raise InputError(f"Column {listed(empty)} has no values at all. Leave it out.")
    if kept.sum() < LEAST_ROWS:
        raise InputError(
            f"Only {kept.sum()} rows are complete, and {LEAST_ROWS} are needed: values are missing in "
            f"{choice.where}. Fill them in, or leave out the columns with the most gaps."
        )
    return choice


def _lost_domains(table: Table, kept: np.ndarray) -> list[str]:
    """The labels of the domains with no row in the mask `kept`."""
    remaining = set(table.labels[kept].unique())
    return [label for label in table.labels.dropna().unique() if label not in remaining]


def complete_traits(values: np.ndarray, counts: np.ndarray) -> None:
    """Fill, in place, the gaps of each column that is constant within every domain that measured it.

    `values` is (columns, rows), grouped into domains of `counts` rows. A gap gets its domain's value, since
    imputation would make the column vary. A domain with no value gets the column's least, as a placeholder.
    """
    starts = np.cumsum(counts) - counts
    # (columns, domains): each domain's least and largest measured value, or NaN if it has none.
    low = np.fmin.reduceat(values, starts, axis=1)
    high = np.fmax.reduceat(values, starts, axis=1)
    for column in np.flatnonzero(~(high > low).any(axis=1)):
        by_domain = np.nan_to_num(low[column], nan=np.fmin.reduce(low[column]))
        values[column] = np.repeat(by_domain, counts)


def never_together(dataset: Dataset) -> np.ndarray:
    """A mask (variables, variables) of the pairs that were measured together in too few rows.

    Too few is under `LEAST_ROWS_TOGETHER`, or under all the rows if the data set has fewer than that. The
    diagonal is False. `dataset.imputed` (variables, rows) marks the cells that were not measured. If it is
    None, nothing was missing, and no pair is marked.
    """
    if dataset.imputed is None:
        return np.zeros((dataset.size, dataset.size), bool)
    seen = (~dataset.imputed).astype(np.float32)
    too_few = seen @ seen.T < min(LEAST_ROWS_TOGETHER, dataset.rows)
    return too_few & ~np.eye(dataset.size, dtype=bool)
