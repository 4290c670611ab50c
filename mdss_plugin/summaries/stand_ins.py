"""Made-up rows with exactly a summary's counts and moments, so that the search for rows can serve."""

import numpy as np
import pandas as pd

from ..constants import RESIDUAL_ROWS, ROWS_PER_SPLINE
from ..data.sampling import Sampling
from ..data.tables import Table
from .summary import DomainMoments, Summary


def stand_ins(summary: Summary) -> Table:
    """Where the rows are very many, each made-up one stands for several."""
    share, parts = RESIDUAL_ROWS / sum(summary.domains.values()), []
    for each in summary.moments.values():
        least = max(3 * (len(each.means) + len(each.offsets)), 10 * ROWS_PER_SPLINE)
        parts.append(
            _rows(each, min(max(share, least / each.rows), 1), np.random.default_rng([0, each.rows]))
        )
    cells, numbers, copies = (np.concatenate(each) for each in zip(*parts, strict=True))
    columns, values = summary.columns, dict(zip(summary.numeric, numbers.T, strict=True))
    for name, levels in zip(summary.discrete, cells.T, strict=True):
        values[name] = pd.Index(columns[name].levels).get_indexer(levels)
    labels = np.repeat(np.array(list(summary.moments), object), [len(part[0]) for part in parts])
    matrix = np.column_stack([values[name] for name in summary.names]).astype(float)
    return Table(
        list(columns.values()), matrix, pd.Series(labels), sampling=Sampling(copies, pseudo_data=True)
    )


def _rows(moments: DomainMoments, share: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Levels, numbers and copies. The numbers are their regression on the levels, plus whitened noise."""
    combinations, counts = map(list, zip(*sorted(moments.cells.items()), strict=True))
    made = np.maximum(np.rint(np.multiply(counts, share)), 1).astype(int)
    cells, copies = np.array(combinations, object).repeat(made, axis=0), np.divide(counts, made).repeat(made)
    roots, levels, size = np.sqrt(copies)[:, None], sorted(moments.offsets), len(moments.means)
    design = (
        np.column_stack([np.ones(len(cells)), *(cells[:, place] == level for place, level in levels)]) * roots
    )
    inverse = np.linalg.pinv(design.T @ design, 1e-12, hermitian=True)
    explained = design @ inverse @ np.vstack([np.zeros(size), *map(moments.offsets.__getitem__, levels)])
    noise = rng.normal(size=(len(cells), size)) * roots
    axes = np.linalg.svd(noise - design @ (inverse @ (design.T @ noise)), full_matrices=False)[0]
    # On the scale of correlations, so that small units are not lost beside large ones. The largest come
    # first.
    sds = np.sqrt(moments.scatter.diagonal())
    left = (moments.scatter - explained.T @ explained) / np.outer(*[np.where(sds > 0, sds, 1)] * 2)
    variances, directions = np.linalg.eigh(left)
    root = (directions * np.sqrt(variances * (variances > 1e-13))).T[::-1][: axes.shape[1]] * sds
    return cells, moments.means + (explained + axes @ root) / roots, copies
