"""Which columns of the context each family takes as further parents, by least squares within domains."""

from functools import cached_property

import numpy as np

from ..constants import CURVE_COST, JITTER, SCREENING_SHARE, TINY
from ..data.columns import Context
from ..data.dataset import Dataset
from ..graphs import Family, Parents
from ..groups import centred
from ..options import Options
from ..scores.costs import least_gain
from .bases import bends
from .memory import forward_selection, past_term_cost
from .rules import lagged_rules

#: Past so many columns, the context is chosen by straight lines alone. With curves it takes 150 MB.
MOST_BENT_COLUMNS = 1_500

ENTRIES_PER_BATCH = 200_000


class Selection:
    """`wide` has the present variables first, and then the context.

    The features are its columns and then their `bends`. A column is chosen if one of its features is.
    """

    def __init__(self, wide: Dataset, options: Options) -> None:
        self.with_context, self.size = wide, int((~wide.is_context).sum())
        self.terms: dict[int, Context] = {
            v: column for v in range(wide.size) if isinstance(column := wide.column(v), Context)
        }
        variable_of = {column: variable for variable, column in enumerate(wide.columns.tolist())}
        #: The present variable of which a column is the past or the time's mean.
        self.sources = {v: variable_of.get(term.source) for v, term in self.terms.items()}
        self._shared = {self.sources[v]: v for v, term in self.terms.items() if term.role == "shared"}
        self.optional = wide.is_context.copy()
        self.optional[list(self._shared.values())] = False

        self.rows = wide.rows / wide.inflation.covariance
        self.gram, self._owners = _features(wide)
        self.gram *= self.rows / wide.rows
        self.price = options.penalty * past_term_cost(self.rows, 0, wide.size)
        self.price += 2 * len(wide.counts) ** 2 / wide.rows
        # As in the score, a curve must explain enough to matter.
        bent, curve = np.arange(len(self.gram)) >= wide.size, max(CURVE_COST, least_gain(self.rows, options))
        self._prices = self.price + bent * options.penalty * curve
        self._droppable = self.optional[self._owners] | bent
        #: [term, child]: what the knowledge says of lagged causes.
        self.required, self._forbidden = np.zeros((2, wide.size, self.size), bool)
        past = {(term.source, term.lag): v for v, term in self.terms.items() if term.role == "past"}
        for marks, rules in zip(
            (self.required, self._forbidden), lagged_rules(options.knowledge, wide.names), strict=True
        ):
            for cause, lag, effect in rules:
                if (cause, lag) in past and effect in variable_of:
                    marks[past[cause, lag], variable_of[effect]] = True

    def shared(self, members: Parents) -> Parents:
        """The time's means of a family. With them, its regression has an intercept for every time."""
        return tuple(self._shared[member] for member in members if member in self._shared)

    def choose(self, families: list[Family]) -> list[Parents]:
        """Start from what any member of a family might need, and drop the weakest until the rest pay."""
        starts = [
            [*parents, *self.shared((child, *parents)), *self._known[child], *self._pool_of(child, parents)]
            for child, parents in families
        ]
        order, chosen = sorted(range(len(starts)), key=lambda index: -len(starts[index])), {}
        while order:
            width = len(starts[order[0]])
            batch, order = order[: (count := max(ENTRIES_PER_BATCH // (width + 1) ** 2, 1))], order[count:]
            features = np.array(
                [[*starts[i], *[-1] * (width - len(starts[i])), families[i][0]] for i in batch]
            )
            for index, row, kept in zip(
                batch, self._owners[features], self._eliminate(features), strict=True
            ):
                chosen[index] = tuple(sorted(set(row[kept & (row >= self.size)].tolist())))
        return [chosen[index] for index in range(len(families))]

    def regression(self, child: int, terms: Parents) -> tuple[np.ndarray, np.ndarray]:
        """The least-squares weights of standardised columns, and their covariance."""
        columns = list(terms)
        inverse = np.linalg.inv(
            self.gram[np.ix_(columns, columns)] + JITTER * self.rows * np.eye(len(columns))
        )
        weights = inverse @ self.gram[columns, child]
        squares = max(self.gram[child, child] - weights @ self.gram[columns, child], JITTER * self.rows)
        return weights, inverse * squares / max(self.rows - len(self.with_context.counts) - len(columns), 1)

    @cached_property
    def innovations(self) -> np.ndarray:
        """(present variables, rows): each less what its own context explains."""
        values = self.with_context.values[: self.size].copy()
        for child, terms in enumerate(self.choose([(child, ()) for child in range(self.size)])):
            values[child] -= self.regression(child, terms)[0] @ self.with_context.values[list(terms)]
        return values

    def wandering_cost(self, cause: int, child: int) -> float:
        """A further price for a link between two slow variables.

        Between random walks, luck gains about twice what it does otherwise (Dickey and Fuller's law against
        chi-squared). So the price is paid again, times the shares of their variances that the past explains.
        """
        return float(self.price * self._persistence[cause] * self._persistence[child])

    @cached_property
    def _persistence(self) -> np.ndarray:
        return np.maximum(1 - centred(self.innovations, self.with_context.domain_of_row).var(axis=1), 0)

    @cached_property
    def _pools(self) -> list[list[int]]:
        """For each present variable: the features that help to predict it, and then its own past."""
        pools, candidates = [], self.optional[self._owners]
        for child in range(self.size):
            price, given = SCREENING_SHARE * self.price, self.shared((child,))
            found = forward_selection(self.gram, child, candidates, self.rows, price, given)
            pools.append(found + self.past_of(child))
        return pools

    @cached_property
    def _curves(self) -> list[list[int]]:
        """For each present variable: its bends, and those of its last value, which a memory echoes."""
        further = self._owners[self.with_context.size :]
        return [
            (self.with_context.size + np.flatnonzero(np.isin(further, [v, *last]))).tolist()
            for v in range(self.size)
            for last in [[past for past in self.past_of(v) if self.terms[past].lag == 1]]
        ]

    @cached_property
    def _known(self) -> list[list[int]]:
        return [np.flatnonzero(terms).tolist() for terms in self.required.T]

    @cached_property
    def _ruled(self) -> list[set[int]]:
        """For each child, the features that are not for the data to choose."""
        return [
            {*known, *np.flatnonzero(banned[self._owners]).tolist()}
            for known, banned in zip(self._known, self._forbidden.T, strict=True)
        ]

    def past_of(self, variable: int) -> list[int]:
        return [v for v, source in self.sources.items() if source == variable and self.optional[v]]

    def _pool_of(self, child: int, parents: Parents) -> list[int]:
        parts = [self._pools[member] for member in (child, *parents)] + [self._curves[p] for p in parents]
        pool = dict.fromkeys(
            feature for part in parts for feature in part if feature not in self._ruled[child]
        )
        return list(pool)[: max(int(self.rows) // 3 - len(parents), 1)]  # so that the fit keeps some freedom

    def _eliminate(self, features: np.ndarray) -> np.ndarray:
        """Backward elimination on the inverse of each scatter. `features` (batch, q) is padded with -1."""
        kept, batch, diagonal = features >= 0, np.arange(len(features)), np.arange(features.shape[1])
        gram = self.gram[features[:, :, None], features[:, None]] * (kept[:, :, None] & kept[:, None])
        gram[:, diagonal, diagonal] += np.where(kept, JITTER * self.rows, 1)
        inverse, droppable, prices = np.linalg.inv(gram), self._droppable[features], self._prices[features]
        droppable &= ~self.required[self._owners[features], features[:, -1:]] | (
            features >= self.with_context.size
        )
        while len(batch):
            # The squared partial correlation of each term with the child, which is the last column.
            own = np.maximum(inverse[:, diagonal, diagonal], TINY)
            df = np.maximum(
                self.rows - len(self.with_context.counts) - kept[batch].sum(axis=1, keepdims=True), 1
            )
            shares = inverse[:, -1] ** 2 / own / own[:, -1:] / -np.expm1(-2 * prices[batch] / df)
            shares[~(kept[batch] & droppable[batch])] = np.inf
            if not (going := shares.min(axis=1) < 1).all():
                batch, inverse, shares = batch[going], inverse[going], shares[going]
            kept[batch, weakest := shares.argmin(axis=1)] = False
            row = inverse[np.arange(len(batch)), weakest]
            inverse -= row[:, :, None] * (row / row[np.arange(len(batch)), weakest, None])[:, None]
        return kept


def _features(wide: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Their scatter within domains, and the column that each comes from."""
    bent = range(wide.size if wide.size <= MOST_BENT_COLUMNS else 0)
    further = [bends(wide.values[v], wide.column(v).kind == "nominal") for v in bent]
    features = wide.within(np.vstack([wide.values, *further]))
    owners = [*range(wide.size), *(v for v, some in enumerate(further) for _ in some)]
    return features @ features.T, np.array(owners)
