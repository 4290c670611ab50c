"""Stepwise regression from a Gram matrix: forward selection, and backward elimination in batches."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..constants import JITTER, TINY
from ..scores.costs import multiplicity_cost, weight_cost

#: Terms that forward selection may add to one regression. More would be a dense graph, at a cubic cost.
MOST_ADDED_TERMS = 12


class Gram(Protocol):
    """The matrix ``X'X`` of centred columns, or an object that computes its rows."""

    def __len__(self) -> int: ...
    def __getitem__(self, column: int, /) -> np.ndarray: ...
    def diagonal(self) -> np.ndarray: ...


def past_term_cost(rows: float, groups: int, terms: int) -> float:
    """The cost in nats of one lagged term: BIC's, raised for the number of `terms` tried and for centring."""
    return weight_cost(rows) + multiplicity_cost(terms) + centring_cost(rows, groups)


def centring_cost(rows: float, groups: int) -> float:
    """``rows (2 / T)^2 / 2``: the nats that a lag gains from twice the bias of centring in groups of T rows.

    With ``T = rows / groups``, centring gives white noise an autocorrelation of about ``-1 / T`` (Nickell,
    1981). A correlation r gains about ``rows r^2 / 2``.
    """
    return 2 * groups**2 / rows


def forward_selection(
    gram: Gram,
    target: int,
    candidates: np.ndarray,
    rows: float,
    cost: float,
    given: Sequence[int] = (),
) -> list[int]:
    """The columns that forward selection adds to the regression of `target` on `given`, in that order.

    `candidates` (columns,) marks those that may enter. The one with the largest partial correlation r enters
    while its gain in log likelihood, ``-(rows - terms) / 2 log(1 - r^2)``, exceeds `cost`. It stops at
    `MOST_ADDED_TERMS`, and at one term for four rows.
    """
    partial = _PartialGram(gram, target, ridge=JITTER * rows)
    for column in given:
        partial.add(column)
    while len(partial.terms) < min(len(given) + MOST_ADDED_TERMS, rows / 4):
        squared_correlations = candidates * partial.squared_correlations()
        best = int(squared_correlations.argmax())
        unexplained = max(1 - squared_correlations[best], JITTER)
        if -(rows - len(partial.terms)) / 2 * math.log(unexplained) <= cost:
            break
        partial.add(best)
    return partial.terms[len(given) :]


class _PartialGram:
    """The diagonal and the target's row of a Gram matrix, with `terms` partialled out of every column."""

    def __init__(self, gram: Gram, target: int, ridge: float) -> None:
        """Start a forward selection, with no terms, for column `target` of `gram` (columns, columns).

        `_squares` (columns,) holds each column's residual sum of squares plus `ridge`, and `_products`
        (columns,) its residual cross-product with the target. Both are updated as `terms` are partialled out.
        """
        self.terms: list[int] = []
        self._gram = gram
        self._target = target
        self._ridge = ridge
        self._squares = gram.diagonal() + ridge
        self._products = gram[target]
        self._factor = np.empty((0, len(gram)))  # (terms, columns): the rows of a pivoted Cholesky factor

    def add(self, column: int) -> None:
        """Partial one more column out of all columns, by one step of Cholesky's factorisation.

        `_gram` is (columns, columns), and `_factor` (terms, columns) has the factor's rows so far. `_squares`
        (columns,) are the residual sums of squares, kept at `_ridge` or above, and `_products` (columns,) the
        residual cross-products with the column `_target`.
        """
        residual_products = self._gram[column] - self._factor[:, column] @ self._factor
        row = residual_products / math.sqrt(self._squares[column])
        self._squares = np.maximum(self._squares - row**2, self._ridge)
        self._products = self._products - row[self._target] * row
        self._factor = np.vstack([self._factor, row])
        self.terms.append(column)

    def squared_correlations(self) -> np.ndarray:
        """(columns,): each column's squared partial correlation with the target. It is 0 for `terms`."""
        squared = self._products**2 / (self._squares * self._squares[self._target])
        squared[self.terms] = 0
        return squared


def backward_elimination(
    grams: np.ndarray, droppable: np.ndarray, costs: np.ndarray, df: np.ndarray
) -> np.ndarray:
    """Mark the terms that backward elimination drops from each of a batch of regressions: (batch, q).

    `grams` (batch, q, q) are positive definite and have the response last. The mask `droppable` and the
    `costs`, which must be positive nats, are (batch, q). `df` (batch,) are the residual degrees of freedom at
    the start. A term with partial correlation r gains ``-df / 2 log(1 - r^2)``, so it needs
    ``r^2 >= 1 - exp(-2 cost / df)``. The term with the least share of that is dropped, until none is short.
    """
    dropped = np.zeros_like(droppable)
    active = np.arange(len(grams))  # the regressions that may lose a further term
    inverses = np.linalg.inv(grams)
    while len(active):
        diagonals = np.maximum(inverses.diagonal(axis1=1, axis2=2), TINY)
        # (active, q): from the inverse P, r^2 = P[y, j]^2 / (P[j, j] P[y, y]) for the response y.
        squared_correlations = inverses[:, -1] ** 2 / diagonals / diagonals[:, -1:]
        # Each dropped term frees one degree of freedom.
        current_df = np.maximum(df[active] + dropped[active].sum(axis=1), 1)
        needed = -np.expm1(-2 * costs[active] / current_df[:, None])
        shares = np.where(droppable[active] & ~dropped[active], squared_correlations / needed, np.inf)
        short = shares.min(axis=1) < 1
        active = active[short]
        weakest = shares[short].argmin(axis=1)
        dropped[active, weakest] = True
        inverses = _without_term(inverses[short], weakest)
    return dropped


def _without_term(inverses: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Update inverse Gram matrices P (batch, q, q), in place, for the loss of one term t (batch,) each.

    The update is ``P - P[t] P[t]' / P[t, t]``, which leaves zeros in row and column t.
    """
    batch = np.arange(len(terms))
    rows = inverses[batch, terms]
    scaled = rows / rows[batch, terms, None]
    inverses -= rows[:, :, None] * scaled[:, None]
    return inverses
