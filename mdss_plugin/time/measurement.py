"""Measurement noise on smooth series. It is a large part of their steps, and a small part of their levels."""

from dataclasses import replace

import numpy as np

from ..constants import CHANGE_COST, JITTER, TINY
from ..data.context import select_variables
from ..data.dataset import Dataset
from ..data.inflation import serial_inflation
from ..graphs import Family, Parents
from .constants import LEAST_PERIOD_ROWS
from .selection import Selection

#: The weight that measurement noise gives a second lag is about its share of a step. Less does no harm.
LEAST_SECOND_LAG = 0.05


def spoils_the_steps(selection: Selection, families: list[Family]) -> bool:
    """Whether most variables lean on their second lag as noisy ones do, and some neighbour is a stand-in.

    The levels are no way out where a variable hardly forgets within a domain, as a random walk does.
    """
    weights = np.zeros((len(families), 2))  # of all its own past, and of the second lag
    for child, _ in families:
        lags = np.array([selection.terms[term].lag for term in selection.past_of(child)])
        weights[child] = [lags > 0, lags == 2] @ selection.regression(child, tuple(selection.past_of(child)))[
            0
        ]
    forgetting = (1 - weights[:, 0].max()) * selection.with_context.counts.mean()
    if np.median(weights[:, 1]) < LEAST_SECOND_LAG or forgetting < LEAST_PERIOD_ROWS:
        return False
    return any((stand_ins(selection, *family) > CHANGE_COST).any() for family in families)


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
        return np.full(len(parents), -np.inf)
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
    kept = select_variables(wide, np.flatnonzero([wide.column(v).role != "past" for v in range(wide.size)]))
    return replace(kept, dependence=serial_inflation(kept.values[~kept.is_context], kept.domain_of_row))
