"""Keep every row of a table hidden in its summary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..constants import LEAST_HIDDEN_ROWS, MOST_DROPPED_SHARE
from ..data.leverage import revealing_rows
from ..data.tables import Table
from ..errors import InputError, listed

LEAST_DOMAIN_ROWS = 10


def without_rare_combinations(table: Table) -> tuple[Table, int]:
    """Unlabel the rows whose combination of levels is too rare to store, and count them.

    Leaving out only the count would not do, since it follows from the others. A domain is refused where its
    sums would give a row away.
    """
    complete = np.flatnonzero(~np.isnan(table.values).any(axis=1) & table.labels.notna())
    discrete = [column.is_discrete for column in table.columns]
    labels = table.labels.iloc[complete].reset_index(drop=True)
    dropped = np.zeros(len(table.values), bool)
    for label, rows in pd.Series(complete).groupby(labels, sort=False, observed=True):
        values = table.values[rows.to_numpy()]
        _refuse_revealing(str(label), table, values)
        if not any(discrete):
            continue
        cells = pd.DataFrame(values[:, discrete])
        combination = cells.groupby(list(cells)).ngroup().to_numpy()
        rare = np.bincount(combination)[combination] < LEAST_HIDDEN_ROWS
        if rare.mean() > MOST_DROPPED_SHARE:
            raise InputError(
                f"In domain {str(label)!r}, {rare.sum()} of {len(rare)} rows have a combination of levels "
                f"that under {LEAST_HIDDEN_ROWS} rows share, too few to hide them. Merge levels, or leave "
                f"out some of {listed(np.array(table.names)[discrete])}."
            )
        if rare.any():
            _refuse_revealing(str(label), table, values[~rare])
        dropped[rows.to_numpy()[rare]] = True
    return replace(table, labels=table.labels.astype(object).mask(dropped)), int(dropped.sum())


def _refuse_revealing(label: str, table: Table, values: np.ndarray) -> None:
    """`values` are one domain's complete rows."""
    blocks, rare = [], []
    for column, cells in zip(table.columns, values.T, strict=True):
        if not column.is_discrete:
            blocks.append(cells[:, None])
            continue
        codes, counts = np.unique(cells.astype(int), return_counts=True)
        blocks.append((cells[:, None] == codes).astype(float))
        rare += [f"{column.name} = {column.levels[code]}" for code in codes[counts < LEAST_HIDDEN_ROWS]]
    design, one_group = np.hstack(blocks), np.zeros(len(values), int)
    least = max(LEAST_DOMAIN_ROWS, design.shape[1] + 2)
    if len(values) < least:
        raise InputError(
            f"Domain {label!r} has {len(values)} complete rows, too few to hide them: it needs {least}. "
            "Merge it with another, or leave out columns."
        )
    if rare:
        raise InputError(
            f"In domain {label!r}, under {LEAST_HIDDEN_ROWS} rows have {listed(rare)}, too few to hide them. "
            "Merge that level with another, or drop its rows."
        )
    revealing = revealing_rows(design, one_group)
    if revealing.any():
        names = _columns_that_single_out(revealing.argmax(), design, blocks, table.names)
        raise InputError(
            f"In domain {label!r}, one row stands alone in column {listed(names)}, so its values could be "
            "read off the summary. Leave out such a column, take its log, or drop that row."
        )


def _columns_that_single_out(
    row: np.intp, design: np.ndarray, blocks: list[np.ndarray], names: list[str]
) -> list[str]:
    """Those with a large part in the regression of the row's indicator on the design."""
    centred = design - design.mean(axis=0)
    weights = np.linalg.lstsq(centred, np.arange(len(design)) == row, rcond=None)[0]
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    parts = np.add.reduceat(centred * weights, starts, axis=1).std(axis=0)
    return [name for name, part in zip(names, parts, strict=True) if part > parts.max() / 4]
