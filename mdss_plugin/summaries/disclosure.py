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
    """For each domain label, in order of appearance, the positions of its rows that have no missing value.

    `table.values` is (rows, columns), and `table.labels` (rows,). Rows without a label are left out.
    """
    complete = np.flatnonzero(~np.isnan(table.values).any(axis=1) & table.labels.notna())
    labels = table.labels.iloc[complete].reset_index(drop=True)
    domains = pd.Series(complete).groupby(labels, sort=False, observed=True)
    return {str(label): rows.to_numpy() for label, rows in domains}


def without_rare_combinations(table: Table) -> tuple[Table, int]:
    """Take the domain label off rows with a rare combination of levels. Returns the table and how many.

    Rare means in fewer than `LEAST_HIDDEN_ROWS` complete rows of the domain. Rows without a label are not
    summarised. Suppressing only the combination's count would not do, since it follows from the other counts.
    Raises an `InputError` if a domain's sums would reveal a row, with or without the rare rows.
    """
    dropped = np.zeros(len(table.values), bool)
    for label, rows in complete_rows_by_domain(table).items():
        values = table.values[rows]  # (the domain's complete rows, columns)
        _refuse_revealing(label, table.columns, values)
        rare = _rare_combinations(label, table.columns, values)  # a mask over those rows
        if rare.any():
            _refuse_revealing(label, table.columns, values[~rare])
        dropped[rows[rare]] = True
    return replace(table, labels=table.labels.astype(object).mask(dropped)), int(dropped.sum())


def _rare_combinations(label: str, columns: list[Column], values: np.ndarray) -> np.ndarray:
    """A mask (rows,) of one domain's rows whose combination of discrete levels is rare.

    `values` (rows, columns) has no NaN, and level codes in the discrete `columns`. Rare means in fewer than
    `LEAST_HIDDEN_ROWS` rows. Raises an `InputError` if over `MOST_DROPPED_SHARE` of the rows are rare.
    """
    discrete = [place for place, column in enumerate(columns) if column.is_discrete]
    if not discrete:
        return np.zeros(len(values), bool)
    codes = pd.DataFrame(values[:, discrete])
    combinations = codes.groupby(list(codes)).ngroup().to_numpy()  # (rows,): a code per combination
    rare = np.bincount(combinations)[combinations] < LEAST_HIDDEN_ROWS
    if rare.mean() > MOST_DROPPED_SHARE:
        raise InputError(
            f"In domain {label!r}, {rare.sum()} of {len(rare)} rows have a combination of levels "
            f"(categories) that occurs fewer than {LEAST_HIDDEN_ROWS} times, so a summary could identify "
            "those rows. No summary was made. Merge rare categories, or leave out some of the columns "
            f"{listed(columns[place].name for place in discrete)}."
        )
    return rare


def _refuse_revealing(label: str, columns: list[Column], values: np.ndarray) -> None:
    """Refuse one domain's `values` (rows, columns) for too few rows, a rare level or a leverage near 1.

    `values` has no NaN, and level codes in the discrete `columns`. The design has one term per numeric
    column, and an indicator per level that occurs. It needs `LEAST_DOMAIN_ROWS` rows, and two more rows than
    terms. A level is rare in under `LEAST_HIDDEN_ROWS` rows. A row of leverage 1 could be recovered from the
    sums of products. Each failure raises an `InputError`.
    """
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
    design = np.hstack(blocks)  # (rows, terms)
    least_rows = max(LEAST_DOMAIN_ROWS, design.shape[1] + 2)
    if len(values) < least_rows:
        raise InputError(
            f"Domain {label!r} has {len(values)} complete rows, too few to hide the individual values behind "
            f"a summary's means and covariances. With these columns, that takes at least {least_rows} rows "
            "without a missing value. Merge the domain with another, or leave out columns."
        )
    if rare_levels:
        raise InputError(
            f"In domain {label!r}, fewer than {LEAST_HIDDEN_ROWS} rows have {listed(rare_levels)}, so a "
            "summary could reveal those rows' values in the other columns. No summary was made. Merge each "
            "such category with another, or drop its rows."
        )
    revealing = revealing_rows(design, np.zeros(len(values), int))  # (rows,); all rows share one intercept
    if revealing.any():
        names = [columns[place].name for place in _columns_that_single_out(int(revealing.argmax()), blocks)]
        raise InputError(
            f"In domain {label!r}, one row stands alone in column {listed(names)}, as an extreme outlier or "
            "the only row that differs from the rest. That row's values could be worked out from a summary, "
            "so none was made. Leave out the column, take its log, or drop that row."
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
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])  # each column's first term
    sds = np.add.reduceat(design * coefficients, starts, axis=1).std(axis=0)  # (columns,)
    return np.flatnonzero(sds > sds.max() / 4)
