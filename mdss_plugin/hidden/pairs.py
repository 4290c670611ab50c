"""The score of a causal order in which a variable depends on an earlier one, its residual, or neither.

If x and y only share a hidden cause, y depends on x's residual, but not on what else moves x: its parents, a
shift or an experiment. A residual is known only once its variable's terms are, so this score is not a sum of
independent local scores. With n rows and the residual variance v, one variable's terms score
``-n / 2 log v``, plus `_means_likelihood`, less the cost of the edges.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..constants import CONFOUNDING_COST, DEPARTURE_COST, JITTER, SHIFT_RATIOS
from ..data.dataset import Dataset
from ..data.samples import sample_of, stacked
from ..graphs import Parents, causal_order, families_of
from ..groups import group_sums
from ..method.lines import one_column_each
from ..options import Options
from ..regression import all_subsets, least_squares, log_sum_exp
from ..scores.costs import edge_cost

#: Neighbours of a variable that may be dropped or confounded. Each multiplies the work; any more are parents.
MOST_CANDIDATES = 5

NEITHER, PARENT, CONFOUNDED = range(3)


@dataclass(frozen=True, eq=False)
class Choice:
    """The best terms of one variable."""

    score: float
    parents: Parents
    confounded: Parents  # the variables on whose residuals it depends
    residual: np.ndarray  # (domains, columns): its own residual, as weights on the data's columns


class PairScore:
    """`dataset` has the variables, then the factors, which are terms of every variable.

    `intervened` (variables, domains) marks the experiments, which a variable's regression leaves out.
    `required` marks edges that stay. Without `by_means`, the domains' means are not scored.
    """

    def __init__(
        self, dataset: Dataset, intervened: np.ndarray, required: np.ndarray, options: Options, by_means: bool
    ) -> None:
        dataset = stacked(sample_of(dataset))
        inflation = dataset.inflation
        values = one_column_each(dataset, dataset.values)
        centred = dataset.within(values)
        scatters = np.array([centred[:, block] @ centred[:, block].T for block in dataset.blocks])
        self._scatters = scatters / inflation.covariance  # (domains, columns, columns)
        self._means = group_sums(values, dataset.domain_of_row) / dataset.counts  # (columns, domains)
        self._rows = dataset.counts / inflation.covariance
        self._rows_for_means = dataset.counts / inflation.mean
        self._intervened = intervened
        self._required = required
        self._by_means = by_means
        self._factors = list(range(len(intervened), dataset.size))
        cost = edge_cost(self._rows.sum(), len(intervened), options)
        self._costs = np.array([0, cost, cost + options.penalty * CONFOUNDING_COST])  # by role
        self._by_neighbours: dict[tuple, Choice] = {}
        self._by_terms: dict[tuple, Choice] = {}

    def choices(self, graph: np.ndarray) -> dict[int, Choice]:
        """Each variable's best terms among its parents in `graph`, chosen greedily in causal order."""
        chosen: dict[int, Choice] = {}
        families = families_of(graph)
        for child in causal_order(graph):
            earlier = {parent: chosen[parent] for parent in families[child][1]}
            key = (child, *earlier.values())
            if key not in self._by_neighbours:
                best = self._choose(child, earlier)
                # Equal choices become one object, so that the choices after them are found in the cache.
                terms = (child, best.parents, *(chosen[other] for other in best.confounded))
                self._by_neighbours[key] = self._by_terms.setdefault(terms, best)
            chosen[child] = self._by_neighbours[key]
        return chosen

    def cost(self, graph: np.ndarray) -> float:
        """Minus the total score of `choices`."""
        return -sum(choice.score for choice in self.choices(graph).values())

    def terms(self, graph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `choices` as two matrices: [x, y] marks that x is y's parent, and that they are confounded."""
        parents = np.zeros_like(graph)
        confounded = np.zeros_like(graph)
        for child, choice in self.choices(graph).items():
            parents[list(choice.parents), child] = True
            confounded[list(choice.confounded), child] = True
        return parents, confounded

    def _choose(self, child: int, earlier: dict[int, Choice]) -> Choice:
        """The best regression of `child`, in which each `earlier` neighbour, its residual or neither enters.

        All three are tried for the `MOST_CANDIDATES` optional neighbours that covary least with `child`; the
        rest are parents. The score is ``-n / 2 log(residual variance)``, less the terms' costs, plus any
        `_means_likelihood`. Domains in which an experiment set `child` are left out.
        """
        covariances = abs(self._scatters[:, child].sum(axis=0))
        optional = [v for v in earlier if not self._required[v, child]]
        candidates = sorted(optional, key=lambda v: covariances[v])[:MOST_CANDIDATES]
        sure_parents = [v for v in earlier if v not in candidates]
        fixed = [*self._factors, *sure_parents]
        loadings, means = self._terms(child, fixed, {v: earlier[v].residual for v in candidates})
        usual = ~self._intervened[child]
        gram = self._gram(loadings[usual], self._scatters[usual])

        roles, subsets = _role_table(len(candidates))
        squares, mean_residuals = all_subsets(gram, means[:, usual], len(fixed))
        rows = self._rows[usual].sum()
        variances = squares[subsets] / rows
        costs = self._costs[roles].sum(axis=1) + self._costs[PARENT] * len(fixed)
        scores = -rows / 2 * np.log(variances) - costs
        if self._by_means and usual.sum() > 1:
            scores += _means_likelihood(mean_residuals[subsets], variances, self._rows_for_means[usual])

        best = roles[scores.argmax()]
        taken = np.column_stack([best == PARENT, best == CONFOUNDED]).ravel()
        used = np.flatnonzero([*[True] * len(fixed), *taken, True])
        contrast = least_squares(gram[np.ix_(used, used)][..., None]).contrast[:, 0]
        parents = sure_parents + [v for v, role in zip(candidates, best, strict=True) if role == PARENT]
        confounded = [v for v, role in zip(candidates, best, strict=True) if role == CONFOUNDED]
        residual = contrast @ loadings[:, used] * usual[:, None]
        return Choice(float(scores.max()), tuple(sorted(parents)), tuple(sorted(confounded)), residual)

    def _terms(
        self, child: int, fixed: list[int], residuals: dict[int, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A regression's q terms: the `fixed` ones, each candidate and then its residual, and the child.

        Returns them as weights on the data's columns (domains, q, columns), and their means (q, domains).
        """
        domains, columns, _ = self._scatters.shape
        variables = np.array([*fixed, *np.repeat(list(residuals), 2), child], int)
        loadings = np.zeros((domains, len(variables), columns))
        loadings[:, np.arange(len(variables)), variables] = 1
        means = self._means[variables]
        for number, residual in enumerate(residuals.values()):
            place = len(fixed) + 2 * number + 1
            loadings[:, place] = residual
            means[place] = 0  # a residual is centred in each domain
        return loadings, means

    def _gram(self, loadings: np.ndarray, scatters: np.ndarray) -> np.ndarray:
        """``sum_c L_c S_c L_c'`` (q, q) with a ridge, for L (domains, q, columns) and the scatters S."""
        used = np.flatnonzero(loadings.any(axis=(0, 1)))  # of many columns, few are
        loadings = loadings[:, :, used]
        gram = (loadings @ scatters[:, used[:, None], used] @ loadings.swapaxes(1, 2)).sum(axis=0)
        return gram + JITTER * self._rows.sum() * np.eye(len(gram))


@cache
def _role_table(candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """Every way to give each candidate one of the three roles (ways, candidates), and its subset (ways,).

    A subset is numbered as in `all_subsets`: bit 2 i is candidate i, and bit 2 i + 1 its residual.
    """
    places = np.arange(candidates)
    roles = np.arange(3**candidates)[:, None] // 3**places % 3
    return roles, roles @ 4**places


def _means_likelihood(means: np.ndarray, variances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log likelihood (regressions,) of the mean residuals (regressions, domains), up to a constant.

    With residual variance v, in a domain of n `rows`, a mean is Gaussian about the median of all with
    variance ``v (r + 1 / n)``, or a Cauchy outlier of scale sqrt(v) and weight
    ``exp(-DEPARTURE_COST) / domains``. The densities' constants are dropped. The ratio r is summed over
    `SHIFT_RATIOS`, of which the least has half the prior weight. For the fitted centre, half the log of the
    mean variance is added.
    """
    domains = len(rows)
    ratios = np.array(SHIFT_RATIOS)
    prior = np.ones(len(ratios))
    prior[0] = len(ratios) - 1
    squares = (means - np.median(means, axis=1, keepdims=True)) ** 2 / variances[:, None]
    spreads = ratios[:, None, None] + 1 / rows  # (ratios, 1, domains)
    gaussian = np.exp(-squares / (2 * spreads)) / np.sqrt(spreads)
    outlier = np.exp(-DEPARTURE_COST) / domains / (1 + squares)
    by_ratio = np.log(gaussian + outlier).sum(axis=-1) + np.log(spreads.mean(axis=-1)) / 2
    return log_sum_exp(by_ratio + np.log(prior)[:, None]) - (domains - 1) / 2 * np.log(variances)
