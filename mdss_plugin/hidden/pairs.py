"""The score of a causal order in which a variable may follow an earlier one, only its noise, or neither.

If x and y only share a hidden cause, y follows x's noise, but not what moves x: its parents, a shift or an
experiment. Then y *leans* on that noise. A noise is known only once its variable's terms are, so this score
does not split over variables. A choice of terms is worth, with n rows and v the residual's variance::

    -n / 2 log v                                              the line, within domains
    log mean_r prod_c N(mean residual_c; 0, v (r + 1 / n_c))  the domains' means, a few of which may lie far
    out

less the price of its edges. The axes are s: choices, q: columns of a family, and c: domains.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..constants import DEPARTURE_COST, JITTER, LEANING_COST, SHIFT_RATIOS
from ..data.dataset import Dataset
from ..data.samples import sample_of, stacked
from ..graphs import Parents, causal_order, families_of
from ..options import Options
from ..regression import log_sum_exp
from ..scores.costs import edge_cost
from ..scores.lines import one_column_each

#: Neighbours of a variable that may be dropped or leant on. Each triples the work, and any more are kept.
MOST_LEANING_CANDIDATES = 5

NEITHER, FOLLOWS, LEANS = range(3)
#: As likely as not a mechanism's mean is stable.
_RATIOS = np.array(SHIFT_RATIOS)[:, None, None]
_RATIO_PRIOR = np.log(np.append(len(SHIFT_RATIOS) - 1, np.ones(len(SHIFT_RATIOS) - 1)))[:, None]


@dataclass(frozen=True, eq=False)
class Choice:
    """The best terms of one variable."""

    score: float
    parents: Parents
    leans: Parents
    noise: np.ndarray  # (domains, columns): its residual, as weights on the columns


class Candidates(NamedTuple):
    """Matrices with [x, y] for a term of y."""

    parents: np.ndarray
    leans: np.ndarray


class PairScore:
    """`dataset` has the variables, then the factors. `intervened` (variables, domains) marks experiments."""

    def __init__(
        self, dataset: Dataset, intervened: np.ndarray, required: np.ndarray, options: Options, by_means: bool
    ) -> None:
        dataset = stacked(sample_of(dataset))
        values = one_column_each(dataset, dataset.values)
        centred, inflation = dataset.within(values), dataset.inflation
        self._scatter = (
            np.array([centred[:, b] @ centred[:, b].T for b in dataset.blocks]) / inflation.covariance
        )
        self._means = np.add.reduceat(values, dataset.starts, axis=1) / dataset.counts
        self._rows, self._mean_rows = dataset.counts / inflation.covariance, dataset.counts / inflation.mean
        self._active, self._required, self._by_means = ~intervened, required, by_means
        self._factors = list(range(len(intervened), dataset.size))
        price = edge_cost(self._rows.sum(), len(intervened), options)
        self._prices = np.array([0, price, price + options.penalty * LEANING_COST])
        self._best: dict[tuple, Choice] = {}
        self._same: dict[tuple, Choice] = {}

    def choices(self, graph: np.ndarray) -> dict[int, Choice]:
        """For each variable, among its parents in `graph`."""
        chosen: dict[int, Choice] = {}
        families = families_of(graph)
        for child in causal_order(graph):
            earlier = {parent: chosen[parent] for parent in families[child][1]}
            if (key := (child, *earlier.values())) not in self._best:
                best = self._choose(child, earlier)
                # Equal choices are one object, so that what follows them is found in the cache.
                self._best[key] = self._same.setdefault(
                    (child, best.parents, *map(chosen.get, best.leans)), best
                )
            chosen[child] = self._best[key]
        return chosen

    def cost(self, graph: np.ndarray) -> float:
        return -sum(choice.score for choice in self.choices(graph).values())

    def terms(self, graph: np.ndarray) -> Candidates:
        terms = Candidates(np.zeros_like(graph), np.zeros_like(graph))
        for child, choice in self.choices(graph).items():
            terms.parents[list(choice.parents), child], terms.leans[list(choice.leans), child] = True, True
        return terms

    def _choose(self, child: int, earlier: dict[int, Choice]) -> Choice:
        active, columns = self._active[child], self._scatter.shape[1]
        closeness = abs(self._scatter[:, child].sum(axis=0))
        optional = sorted((v for v in earlier if not self._required[v, child]), key=closeness.__getitem__)[
            :MOST_LEANING_CANDIDATES
        ]
        kept = [*self._factors, *(v for v in earlier if v not in optional)]
        # The kept terms, each candidate and its noise, and the child: (domains, q, columns).
        plain = np.array([*kept, *np.repeat(optional, 2), child], int)
        mixing = np.tile(1.0 * (plain[:, None] == np.arange(columns)), (len(active), 1, 1))
        means, noises = self._means[plain][:, active], np.arange(len(kept) + 1, len(plain) - 1, 2)
        for place, variable in zip(noises, optional, strict=True):
            mixing[:, place], means[place] = earlier[variable].noise, 0
        used = np.flatnonzero(mixing.any(axis=(0, 1)))
        part = mixing[active][:, :, used]
        gram = (part @ self._scatter[:, used[:, None], used][active] @ part.swapaxes(1, 2)).sum(axis=0)
        gram += JITTER * self._rows.sum() * np.eye(len(gram))

        squares, shifts = _residuals(gram, means, len(kept))
        states = np.arange(len(squares))[:, None] // 3 ** np.arange(len(optional)) % 3  # (s, candidates)
        variances = squares / (rows := self._rows[active].sum())
        scores = (
            -rows / 2 * np.log(variances)
            - self._prices[states].sum(axis=1)
            - self._prices[FOLLOWS] * len(kept)
        )
        if self._by_means and active.sum() > 1:
            scores += _means_likelihood(shifts, variances, self._mean_rows[active])
        best = states[scores.argmax()]
        terms = [*range(len(kept)), *(noises - (best == FOLLOWS))[best != NEITHER]]
        weights = np.linalg.solve(gram[np.ix_(terms, terms)], gram[terms, -1])
        parents = [*kept[len(self._factors) :], *np.array(optional, int)[best == FOLLOWS].tolist()]
        leans = np.array(optional, int)[best == LEANS].tolist()
        noise = (mixing[:, -1] - weights @ mixing[:, terms]) * active[:, None]
        return Choice(float(scores.max()), tuple(sorted(parents)), tuple(sorted(leans)), noise)


def _residuals(gram: np.ndarray, means: np.ndarray, kept: int) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squares (s,) and the domains' means (s, c), by partialling out one candidate at a time."""

    def given(stack: np.ndarray, term: int, gone: int) -> np.ndarray:
        slopes = stack[:, gone:, term, None] / np.maximum(stack[:, term, term], JITTER)[:, None, None]
        return stack[:, gone:, gone:] - slopes * stack[:, term, None, gone:]

    stack = np.hstack([gram, means])[None]
    for _ in range(kept):
        stack = given(stack, 0, 1)
    while stack.shape[1] > 1:
        stack = np.concatenate([stack[:, 2:, 2:], given(stack, 0, 2), given(stack, 1, 2)])
    return np.maximum(stack[:, 0, 0], JITTER), stack[:, 0, 1:]


def _means_likelihood(shifts: np.ndarray, variances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    squares = (shifts - np.median(shifts, axis=1, keepdims=True)) ** 2 / variances[:, None]
    spreads = _RATIOS + 1 / rows  # (ratios, 1, c)
    far = np.exp(-DEPARTURE_COST) / len(rows) / (1 + squares)  # Cauchy's law, as for any departure
    densities = np.log(np.exp(-squares / (2 * spreads)) / np.sqrt(spreads) + far).sum(axis=-1)
    return log_sum_exp(densities + np.log(spreads.mean(axis=-1)) / 2 + _RATIO_PRIOR) - (
        len(rows) - 1
    ) / 2 * np.log(variances)
