"""Which columns of the context each family takes as further parents, by straight lines within domains."""

from functools import cached_property

import numpy as np

from ...constants import JITTER, SCREENING_SHARE, TINY
from ...data.columns import Context
from ...data.dataset import Dataset
from ...data.time.memory import forward_selection, past_term_cost
from ...data.time.timeline import centred
from ...graphs import Family, Parents

ENTRIES_PER_BATCH = 1_000_000


class Selection:
    """`wide` has the present variables first, and then the context."""

    def __init__(self, wide: Dataset, penalty: float) -> None:
        self.wide, self.size = wide, int((~wide.is_context).sum())
        self.terms: dict[int, Context] = {
            v: column for v in range(wide.size) if isinstance(column := wide.column(v), Context)
        }
        variable_of = {column: variable for variable, column in enumerate(wide.columns.tolist())}
        #: The present variable of which a column is the past or the time's mean.
        self.sources = {v: variable_of.get(term.source) for v, term in self.terms.items()}
        self._shared = {self.sources[v]: v for v, term in self.terms.items() if term.role == "shared"}
        self.optional = wide.is_context.copy()
        self.optional[list(self._shared.values())] = False

        self.rows = wide.rows / wide.redundancy.covariance
        sums = np.add.reduceat(wide.values, wide.starts, axis=1)
        self.gram = (wide.products - sums / wide.counts @ sums.T) * (self.rows / wide.rows)
        self.price = penalty * past_term_cost(self.rows, 0, wide.size) + 2 * len(wide.counts) ** 2 / wide.rows

    def shared(self, members: Parents) -> Parents:
        """The time's means of a family. With them, its regression has an intercept for every time."""
        return tuple(self._shared[member] for member in members if member in self._shared)

    def choose(self, families: list[Family]) -> list[Parents]:
        """Start from what any member of a family might need, and drop the weakest until the rest pay."""
        fixed = [(*parents, *self.shared((child, *parents))) for child, parents in families]
        pools = [self._pool_of(family) for family in families]
        sizes = np.array([len(kept) + len(pool) + 1 for kept, pool in zip(fixed, pools, strict=True)])
        order, chosen = np.argsort(-sizes, kind="stable").tolist(), {}
        while order:
            width = sizes[order[0]]
            batch, order = order[: (count := max(ENTRIES_PER_BATCH // width**2, 1))], order[count:]
            columns = np.array(
                [[*fixed[i], *pools[i], *[-1] * (width - sizes[i]), families[i][0]] for i in batch]
            )
            for index, row, kept in zip(batch, columns, self._eliminate(columns), strict=True):
                chosen[index] = tuple(sorted(row[kept & (row >= self.size)].tolist()))
        return [chosen[index] for index in range(len(families))]

    def regression(self, child: int, terms: Parents) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares weights of standardised columns, and their covariance."""
        columns = list(terms)
        inverse = np.linalg.inv(
            self.gram[np.ix_(columns, columns)] + JITTER * self.rows * np.eye(len(columns))
        )
        weights = inverse @ self.gram[columns, child]
        squares = max(self.gram[child, child] - weights @ self.gram[columns, child], JITTER * self.rows)
        return weights, inverse * squares / max(self.rows - len(self.wide.counts) - len(columns), 1)

    @cached_property
    def innovations(self) -> np.ndarray:
        """(present variables, rows): each less what its own context explains."""
        values = self.wide.values[: self.size].copy()
        for child, terms in enumerate(self.choose([(child, ()) for child in range(self.size)])):
            values[child] -= self.regression(child, terms)[0] @ self.wide.values[list(terms)]
        return values

    def wandering_cost(self, cause: int, child: int) -> float:
        """A further price for a link between two slow variables.

        Between random walks, luck gains about twice what it does otherwise (Dickey and Fuller's law against
        chi-squared). So the price is paid again, times the shares of their variances that the past explains.
        """
        return float(self.price * self._persistence[cause] * self._persistence[child])

    @cached_property
    def _persistence(self) -> np.ndarray:
        return np.maximum(1 - centred(self.innovations, self.wide.domain_of_row).var(axis=1), 0)

    @cached_property
    def _pools(self) -> list[list[int]]:
        """For each present variable: what helps to predict it, and then its own past."""
        pools = []
        for child in range(self.size):
            found = forward_selection(
                self._given(self.shared((child,))),
                child,
                self.optional,
                self.rows,
                SCREENING_SHARE * self.price,
            )
            pools.append(
                found + [v for v, source in self.sources.items() if source == child and self.optional[v]]
            )
        return pools

    def _given(self, terms: Parents) -> np.ndarray:
        gram = self.gram
        for term in terms:
            gram = gram - np.outer(gram[term], gram[term]) / (gram[term, term] + JITTER * self.rows)
        return gram

    def _pool_of(self, family: Family) -> list[int]:
        child, parents = family
        pool = dict.fromkeys(term for member in (child, *parents) for term in self._pools[member])
        return list(pool)[: max(int(self.rows) // 3 - len(parents), 1)]  # so that the fit keeps some freedom

    def _eliminate(self, columns: np.ndarray) -> np.ndarray:
        """Backward elimination on the inverse of each scatter. `columns` (batch, q) is padded with -1."""
        kept, batch, diagonal = columns >= 0, np.arange(len(columns)), np.arange(columns.shape[1])
        gram = self.gram[columns[:, :, None], columns[:, None]] * (kept[:, :, None] & kept[:, None])
        gram[:, diagonal, diagonal] += np.where(kept, JITTER * self.rows, 1)
        inverse = np.linalg.inv(gram)
        while len(batch):
            # The squared partial correlation of each term with the child, which is the last column.
            own = np.maximum(inverse[:, diagonal, diagonal], TINY)
            shares = np.where(
                kept[batch] & self.optional[columns[batch]], inverse[:, -1] ** 2 / own / own[:, -1:], np.inf
            )
            freedom = np.maximum(self.rows - len(self.wide.counts) - kept[batch].sum(axis=1), 1)
            going = shares.min(axis=1) < -np.expm1(-2 * self.price / freedom)
            batch, inverse, weakest = batch[going], inverse[going], shares[going].argmin(axis=1)
            kept[batch, weakest] = False
            row = inverse[np.arange(len(batch)), weakest]
            inverse -= row[:, :, None] * (row / row[np.arange(len(batch)), weakest, None])[:, None]
        return kept
