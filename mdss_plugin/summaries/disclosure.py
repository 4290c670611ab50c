"""Keep every row of a table hidden in its summary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..constants import LEAST_HIDDEN_ROWS, MOST_DROPPED_SHARE
from ..data.columns import Column
from ..data.leverage import revealing_rows
from ..data.tables import Table
from ..errors import InputError, listed
from ..regression import ols

#: The moments of fewer rows say much about each, whatever the number of columns.
LEAST_DOMAIN_ROWS = 10


def complete_rows_by_domain(table: Table) -> dict[str, np.ndarray]:
    """The positions of the rows with a label and without a gap, by label, in order of appearance."""
    complete = np.flatnonzero(~np.isnan(table.values).any(axis=1) & table.labels.notna())
    labels = table.labels.iloc[complete].reset_index(drop=True)
    domains = pd.Series(complete).groupby(labels, sort=False, observed=True)
    return {str(label): rows.to_numpy() for label, rows in domains}


def without_rare_combinations(table: Table) -> tuple[Table, int]:
    """Take the domain label off rows with a rare combination of levels. Returns the table and how many.

    Rows without a label are not summarised. Suppressing only the combination's count would not do, since it
    follows from the other counts. A domain is refused if its sums would reveal a row.
    """
    dropped = np.zeros(len(table.values), bool)
    for label, rows in complete_rows_by_domain(table).items():
        values = table.values[rows]
        _refuse_revealing(label, table.columns, values)
        rare = _rare_combinations(label, table.columns, values)
        if rare.any():
            _refuse_revealing(label, table.columns, values[~rare])
        dropped[rows[rare]] = True
    return replace(table, labels=table.labels.astype(object).mask(dropped)), int(dropped.sum())


def _rare_combinations(label: str, columns: list[Column], values: np.ndarray) -> np.ndarray:
    """Mark one domain's rows whose combination of levels is rare, and refuse the domain if too many are."""
    discrete = [place for place, column in enumerate(columns) if column.is_discrete]
    if not discrete:
        return np.zeros(len(values), bool)
    codes = pd.DataFrame(values[:, discrete])
    combinations = codes.groupby(list(codes)).ngroup().to_numpy()
    rare = np.bincount(combinations)[combinations] < LEAST_HIDDEN_ROWS
    if rare.mean() > MOST_DROPPED_SHARE:
        raise InputError(
            f"In domain {label!r}, {rare.sum()} of {len(rare)} rows have a combination of levels that occurs "
            f"fewer than {LEAST_HIDDEN_ROWS} times, so a summary could identify them. Merge levels, or leave "
            f"out some of the columns {listed(columns[place].name for place in discrete)}."
        )
    return rare


def _refuse_revealing(label: str, columns: list[Column], values: np.ndarray) -> None:
    """Refuse one domain's `values` (rows, columns) for too few rows, a rare level or a leverage near 1."""
    blocks, rare_levels = [], []
    for column, cells in zip(columns, values.T, strict=True):
        if not column.is_discrete:
            blocks.append(cells[:, None])
            continue
        codes, counts = np.unique(cells.astype(int), return_counts=True)
        blocks.append((cells[:, None] == codes).astype(float))
        rare_levels += [
            f"{column.name} = {column.levels[code]}" for code in codes[counts < LEAST_HIDDEN_ROWS]
        ]
    design = np.hstack(blocks)
    least_rows = max(LEAST_DOMAIN_ROWS, design.shape[1] + 2)
    if len(values) < least_rows:
        raise InputError(
            f"Domain {label!r} has {len(values)} complete rows, too few to hide their values in a summary, "
            f"which needs at least {least_rows}. Merge the domain with another, or leave out columns."
        )
    if rare_levels:
        raise InputError(
            f"In domain {label!r}, fewer than {LEAST_HIDDEN_ROWS} rows have {listed(rare_levels)}, so a "
            "summary could reveal their values. Merge that level with another, or drop its rows."
        )
    revealing = revealing_rows(design, np.zeros(len(values), int))
    if revealing.any():
        names = [columns[place].name for place in _columns_that_single_out(int(revealing.argmax()), blocks)]
        raise InputError(
            f"In domain {label!r}, one row stands alone in column {listed(names)}, so its values could be "
            "read off the summary. Leave out such a column, take its log, or drop that row."
        )


def _columns_that_single_out(row: int, blocks: list[np.ndarray]) -> np.ndarray:
    """The positions of the columns with a large part in the regression of one row's indicator on them all.

    `blocks` has each column's terms (rows, terms). A column's part is its term in the fitted values. It is
    large if its standard deviation is over a quarter of the largest part's.
    """
    design = np.hstack(blocks)
    design -= design.mean(axis=0)
    spreads = design.std(axis=0)
    design /= np.where(spreads > 0, spreads, 1)
    coefficients = ols(design, (np.arange(len(design)) == row).astype(float))
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    sds = np.add.reduceat(design * coefficients, starts, axis=1).std(axis=0)
    return np.flatnonzero(sds > sds.max() / 4)
