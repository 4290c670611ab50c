"""Missing values: which rows are kept, and what they can show."""

import numpy as np

from ..constants import LEAST_ROWS_TOGETHER, MOST_DROPPED_SHARE
from ..errors import InputError, listed
from .dataset import Dataset
from .tables import Table

LEAST_ROWS = 4


def rows_to_use(table: Table, gaps: np.ndarray, missing: str) -> tuple[np.ndarray, list[str]]:
    """Apply the rule `missing` to `gaps` (rows x columns). Returns the rows, and notes on what was done."""
    unlabelled = table.labels.isna().to_numpy()
    if not gaps.any() and not unlabelled.any():
        return np.arange(len(gaps)), []
    names = np.array(table.names, dtype=object)
    columns = [f"column {listed(names[gaps.any(axis=0)])}"] if gaps.any() else []
    keys = "the domain labels" if table.times is None else "the times or the domain labels"
    where = " and ".join(columns + [keys] * bool(unlabelled.any()))
    if missing == "raise":
        raise InputError(f"Values are missing in {where}. Fill them in, or set missing to 'auto'.")
    if unlabelled.all():
        key = "a domain label" if table.times is None else "a time and, if there are domains, a label"
        raise InputError(f"No row has {key}. Fill them in, or name another column.")
    if (empty := gaps[~unlabelled].all(axis=0)).any():
        raise InputError(f"Column {listed(names[empty])} has no values at all. Leave it out.")
    kept, labels = ~(gaps.any(axis=1) | unlabelled), table.labels[~unlabelled]
    lost = list(labels[~labels.isin(table.labels[kept])].unique())
    costly = bool(lost) or kept.sum() < (1 - MOST_DROPPED_SHARE) * len(labels)
    notes = []
    if gaps.any() and (missing == "use" or (missing == "auto" and costly)):
        kept = ~(gaps.all(axis=1) | unlabelled)
        lost = list(labels[~labels.isin(table.labels[kept])].unique())
        where = keys if unlabelled.any() else "every column"
        notes.append(
            f"Used {gaps[kept].any(axis=1).sum()} incomplete rows of {kept.sum()}: {gaps[kept].mean():.0%} "
            f"of the cells are missing, in {columns[0]}. Each edge and change is confirmed on the rows that "
            "have its variables."
        )
    if kept.sum() < LEAST_ROWS:
        raise InputError(f"Only {kept.sum()} rows are complete: values are missing in {where}.")
    if not kept.all():
        note = f"Dropped {(~kept).sum()} of {len(kept)} rows with missing values in {where}."
        note += f" No row is left of domain {listed(lost)}." * bool(lost)
        notes.append(
            note
            + " If a blank label marks the controls, fill it in to keep them."
            * bool(unlabelled.any() and table.times is None)
        )
    return np.flatnonzero(kept), notes


def complete_traits(values: np.ndarray, counts: np.ndarray) -> None:
    """Keep constant each column of `values` (columns x rows) that is so in every domain that has it.

    Random draws would make it vary. A domain that lacks it takes a value of another, which nothing reads.
    """
    starts = np.cumsum(counts) - counts
    low, high = np.fmin.reduceat(values, starts, axis=1), np.fmax.reduceat(values, starts, axis=1)
    for column in np.flatnonzero(~(high > low).any(axis=1)):
        values[column] = np.repeat(np.nan_to_num(low[column], nan=np.fmin.reduce(low[column])), counts)


def never_together(dataset: Dataset) -> np.ndarray:
    """Mark the pairs with too few shared rows to tell whether they are joined."""
    if dataset.imputed is None:
        return np.zeros((dataset.size,) * 2, bool)
    seen = (~dataset.imputed).astype(np.float32)
    too_few = seen @ seen.T < min(LEAST_ROWS_TOGETHER, dataset.rows) - 0.5
    return too_few & ~np.eye(dataset.size, dtype=bool)
