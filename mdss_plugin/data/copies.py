"""Columns that are exact linear functions of others: alarms, multiples, totals and one-hot sets."""

from collections.abc import Mapping
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from ..constants import TINY
from ..errors import listed
from .columns import Column
from .shares import ADVICE

#: The share of its variance that a copy may keep beside its sources. Seven written digits leave less.
COLLINEAR = 1e-11
#: On fewer shared rows, two coarse columns could lie on a line by chance.
LEAST_SHARED_ROWS = 30


class Copy(NamedTuple):
    """``intercept + weights @ sources``, in the data's units or in codes of levels."""

    sources: tuple[str, ...]
    weights: tuple[float, ...]
    intercept: float


def copies_among(
    values: np.ndarray, columns: list[Column], counts: np.ndarray, depths: Mapping[str, int] | None = None
) -> dict[str, Copy]:
    """By name. `values` is (columns, rows), grouped by domain.

    Of each set, the derived column is the last by `depths` in the known order, then a total, then by name.
    """
    starts = np.cumsum(counts) - counts
    varies = (np.fmax.reduceat(values, starts, axis=1) > np.fmin.reduceat(values, starts, axis=1)).any(axis=1)
    order: list[int] = sorted(np.flatnonzero(varies).tolist(), key=lambda index: columns[index].name)
    partial = _copies_with_more_gaps(values, columns, order)
    order = [index for index in order if columns[index].name not in partial]
    copies = _copies_in_order(values, columns, order)
    sums = {name: copy for name, copy in copies.items() if len(copy.sources) > 1}
    if sums:
        totals, known = {_total_of(name, copy) for name, copy in sums.items()}, depths or {}
        order.sort(key=lambda index: (known.get(columns[index].name, 0), columns[index].name in totals))
        copies = _copies_in_order(values, columns, order)
    return copies | {name: copy for name, copy in partial.items() if copy.sources[0] not in copies}


def _total_of(name: str, copy: Copy) -> str:
    """The column that is a sum of the others with positive weights, if there is one."""
    positive = [source for source, weight in zip(copy.sources, copy.weights, strict=True) if weight > 0]
    return positive[0] if len(positive) == 1 else name


def _copies_with_more_gaps(values: np.ndarray, columns: list[Column], order: list[int]) -> dict[str, Copy]:
    """The numeric columns that are a line in a fuller one, wherever they are measured."""
    numeric = [index for index in order if not columns[index].is_discrete]
    seen = {index: ~np.isnan(values[index]) for index in numeric}
    sizes = {index: int(rows.sum()) for index, rows in seen.items()}
    copies: dict[str, Copy] = {}
    for index in (index for index in numeric if LEAST_SHARED_ROWS <= sizes[index] < values.shape[1]):
        fuller = sorted((other for other in numeric if sizes[other] > sizes[index]), key=lambda o: -sizes[o])
        rows = np.flatnonzero(seen[index])
        few = values[:, rows[:: len(rows) // LEAST_SHARED_ROWS]][[index, *fuller]]
        few -= few.mean(axis=1, keepdims=True)
        alike = (few[1:] @ few[0]) ** 2 >= (1 - COLLINEAR) * (few[1:] ** 2).sum(axis=1) * (few[0] @ few[0])
        for other in compress(fuller, alike):
            correlations, means, sds = _correlations(values[[index, other]][:, rows])
            if seen[other][rows].all() and 1 - correlations[0, 1] ** 2 < COLLINEAR:
                weight = float(np.sign(correlations[0, 1]) * sds[0] / sds[1])
                copy = Copy((columns[other].name,), (weight,), float(means[0] - weight * means[1]))
                copies.setdefault(columns[index].name, copy)
    return copies


def _copies_in_order(values: np.ndarray, columns: list[Column], order: list[int]) -> dict[str, Copy]:
    """The columns that earlier ones of `order` give exactly, by a growing Cholesky factor."""
    # A few rows rule out nearly every table, and all are needed to be sure.
    few = values[:, :: -(-values.shape[1] // (20 * len(order) + 2_000))]
    if len(order) < 2 or np.linalg.eigvalsh(_correlations(few[order])[0])[0] > COLLINEAR:
        return {}
    correlations, means, sds = _correlations(values[order])
    # With fewer rows, some combination of columns vanishes whatever they hold.
    combinations_count = values.shape[1] > len(order) + 2
    factor, kept, copies = np.zeros(correlations.shape), list[int](), {}
    for place in range(len(order)):
        weights = np.zeros(len(kept))
        twins = np.flatnonzero(1 - correlations[place, kept] ** 2 < COLLINEAR)
        if len(twins):
            weights[twins[0]] = np.sign(correlations[place, kept[twins[0]]])
        elif combinations_count:
            lower = factor[: len(kept), : len(kept)]
            row = solve_triangular(lower, correlations[kept, place], lower=True) if kept else weights
            if 1 - row @ row < COLLINEAR:
                weights = solve_triangular(lower.T, row)
            factor[len(kept), : len(kept) + 1] = [*row, np.sqrt(max(1 - row @ row, COLLINEAR))]
        used = abs(weights) > 1e-5
        sources = np.array(kept, int)[used]
        gaps = np.isnan(values[[order[each] for each in (place, *sources)]])
        if not used.any() or (gaps != gaps[0]).any():
            kept.append(place)
            continue
        weights = weights[used] * sds[place] / sds[sources]
        names = tuple(columns[order[source]].name for source in sources)
        copies[columns[order[place]].name] = Copy(
            names, tuple(weights.tolist()), float(means[place] - weights @ means[sources])
        )
    return copies


def _correlations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With the means and sds. A gap counts as the mean, and a constant as a copy of everything."""
    seen = ~np.isnan(values)
    means = np.nansum(values, axis=1) / np.maximum(seen.sum(axis=1), 1)
    centred = np.where(seen, values - means[:, None], 0)
    spans = abs(centred).max(axis=1) + TINY
    centred /= spans[:, None]
    products = centred @ centred.T
    lengths = np.sqrt(products.diagonal()) + TINY**0.5
    return products / np.outer(lengths, lengths), means, spans * lengths / np.sqrt(values.shape[1])


def note_on_copies(copies: Mapping[str, Copy]) -> list[str]:
    if not copies:
        return []
    pairs = listed(f"{name} of {' and '.join(copy.sources)}" for name, copy in copies.items())
    note = (
        f"Some columns are exact copies, multiples or sums of others: {pairs}. The graph has only those "
        "others, and the data cannot tell a copy from its source. Every name can still be asked about."
    )
    if any(len(copy.sources) > 1 and _is_constant_sum(copy) for copy in copies.values()):
        note += (
            " Columns with a constant sum (closure) get edges from that sum alone. If they mark the "
            "levels of one "
            f"variable, merge them into one column of text. If they are shares: {ADVICE}"
        )
    return [note]


def _is_constant_sum(copy: Copy) -> bool:
    return bool(np.allclose(copy.weights, -1, atol=1e-4))
