"""Measurement noise on smooth series. It is a large part of their steps, and a small part of their levels."""

from dataclasses import replace

import numpy as np

from ...constants import JITTER, TINY
from ...data.dataset import Dataset
from ...data.time.redundancy import serial_redundancy
from ...graphs import Parents
from .selection import Selection


def stand_ins(selection: Selection, child: int, terms: Parents) -> np.ndarray:
    """For each present parent, the log odds that it only stands in for another that is measured with noise.

    Once the family's past is not given, a stand-in's weight shrinks as much as the residual grows, while a
    cause's stays. That weight has Bartlett's variance, ``(1 + r) / (1 - r)`` times the usual, where r is the
    product of the autocorrelations of the parent and the residual.
    """
    parents = [term for term in terms if term < selection.size]
    slow = tuple(
        t for t in terms if not (selection.optional[t] and selection.sources[t] in (child, *parents))
    )
    if len(parents) < 2 or slow == terms:
        return np.zeros(0)
    weights, variances, squares = [], [], []
    for some in terms, slow:
        fitted, covariance = selection.regression(child, some)
        weights.append(fitted[: len(parents)])
        variances.append(covariance.diagonal()[: len(parents)])
        squares.append(selection.gram[child, child] - fitted @ selection.gram[list(some), child])
    (steps, levels), new = weights, np.clip(squares[0] / (squares[1] + TINY), JITTER, 1)
    memory = np.sqrt((1 - new) * (1 - np.minimum(new * variances[1] / variances[0], 1)))
    return (
        ((levels - steps) ** 2 - (levels - new * steps) ** 2)
        * (1 - memory)
        / (2 * variances[1] * (1 + memory))
    )


def without_past(wide: Dataset) -> Dataset:
    """Its rows count for less, by the memory that is then left in them."""
    kept = wide.keeping(
        np.flatnonzero([getattr(wide.column(v), "role", "") != "past" for v in range(wide.size)])
    )
    return replace(kept, dependence=serial_redundancy(kept.values[~kept.is_context], kept.domain_of_row))
