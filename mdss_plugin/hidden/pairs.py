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

PARENT, CONFOUNDED = 1, 2  # the roles of a neighbour in a regression; with 0, it is left out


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
        """Store each domain's means and centred sums of products, for linear Gaussian regressions.

        `dataset` has the variables and then any latent factors. A sample of its rows is used, with all
        imputations stacked. Sums of products and counts of rows are divided by the design effect,
        `inflation`, to give effective rows. `intervened` (variables, domains) marks where an experiment set a
        variable, and `required` (variables, variables) the edges [parent, child] that must stay. With
        `by_means`, the residuals' means in the domains are scored too.
        """
        dataset = stacked(sample_of(dataset))
        inflation = dataset.inflation
        values = one_column_each(dataset, dataset.values)  # (columns, rows)
        centred = dataset.within(values)
        scatters = np.array([centred[:, block] @ centred[:, block].T for block in dataset.blocks])
        self._scatters = scatters / inflation.covariance  # (domains, columns, columns)
        self._means = group_sums(values, dataset.domain_of_row) / dataset.counts  # (columns, domains)
        self._rows = dataset.counts / inflation.covariance
        self._rows_for_means = dataset.counts / inflation.mean
        self._intervened = intervened
        self._required = required
        self._by_means = by_means
        self._factors = list(range(len(intervened), dataset.size))  # their column numbers
        cost = edge_cost(self._rows.sum(), len(intervened), options)
        # The log likelihood charged for a neighbour that is left out, is a parent, or enters by its residual.
        self._costs = np.array([0, cost, cost + options.penalty * CONFOUNDING_COST])
        # Caches of a variable's best regression: by its neighbours' regressions, and by the terms chosen.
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
        """Each variable's best regressors among its parents in `graph`, as two masks (variables, variables).

        `graph` is a DAG with ``[x, y]`` for ``x -> y``. The first mask has ``[x, y]`` if y is regressed on x.
        The second has it if y is regressed on x's residual instead, which stands for a hidden common cause.
        """
        parents = np.zeros_like(graph)
        confounded = np.zeros_like(graph)
        for child, choice in self.choices(graph).items():
            parents[list(choice.parents), child] = True
            confounded[list(choice.confounded), child] = True
        return parents, confounded

    def _choose(self, child: int, earlier: dict[int, Choice]) -> Choice:
        """The best regression of `child`, in which each `earlier` neighbour, its residual or neither enters.

        `earlier` maps each neighbour to its own chosen regression. The choice is open for the
        `MOST_CANDIDATES` neighbours that covary least with `child`, among those whose edge is not required.
        The other neighbours and the latent factors always enter. Domains in which an experiment set `child`
        are left out, and at least one other must remain.

        Returns the best score, the parents, the neighbours whose residuals enter, and the child's residual as
        weights on the data's columns (domains, columns), which are 0 in the domains left out.
        """
        # `_scatters` is (domains, columns, columns), and `_required` is at [parent, child].
        covariances = abs(self._scatters[:, child].sum(axis=0))
        optional = [v for v in earlier if not self._required[v, child]]
        candidates = sorted(optional, key=lambda v: covariances[v])[:MOST_CANDIDATES]
        sure_parents = [v for v in earlier if v not in candidates]
        fixed = [*self._factors, *sure_parents]
        # The q terms are `fixed`, each candidate followed by its residual, and `child`. `loadings` (domains,
        # q, columns) writes them as weights on the columns, and `means` is (q, domains).
        loadings, means = self._terms(child, fixed, {v: earlier[v].residual for v in candidates})
        usual = ~self._intervened[child]  # (domains,)
        gram = self._gram(loadings[usual], self._scatters[usual])  # (q, q)
        # `best` (candidates,) is `PARENT` for the neighbour itself, `CONFOUNDED` for its residual, or 0.
        score, best = self._best_score_and_roles(gram, means, usual, len(fixed))

        taken = np.column_stack([best == PARENT, best == CONFOUNDED]).ravel()
        used = np.flatnonzero([*[True] * len(fixed), *taken, True])  # positions among the q terms
        # (-coefficients, 1), from a batch of one regression, whose axis `[:, 0]` drops.
        contrast = least_squares(gram[np.ix_(used, used)][..., None]).contrast[:, 0]
        parents = sure_parents + [v for v, role in zip(candidates, best, strict=True) if role == PARENT]
        confounded = [v for v, role in zip(candidates, best, strict=True) if role == CONFOUNDED]
        residual = contrast @ loadings[:, used] * usual[:, None]
        return Choice(score, tuple(sorted(parents)), tuple(sorted(confounded)), residual)

    def _best_score_and_roles(
        self, gram: np.ndarray, means: np.ndarray, usual: np.ndarray, fixed: int
    ) -> tuple[float, np.ndarray]:
        """The best score over all roles (candidates,) of the candidates: left out, used, or by its residual.

        The q terms are so many `fixed` ones, each candidate followed by its residual, and the response.
        `means` is (q, domains), and `gram` (q, q) covers the domains of the mask `usual`, with n effective
        rows. The score is ``-n / 2 log(residual variance)`` less the roles' `_costs`. With `_by_means` and
        two such domains or more, the log likelihood of the residual's domain means is added.
        """
        roles, subsets = _role_table((len(gram) - fixed - 1) // 2)  # (ways, candidates); bit masks (ways,)
        # By bit mask: residual sums of squares (subsets,), and the residuals' means (subsets, usual domains).
        squares, mean_residuals = all_subsets(gram, means[:, usual], fixed)
        rows = self._rows[usual].sum()
        variances = squares[subsets] / rows
        costs = self._costs[roles].sum(axis=1) + self._costs[PARENT] * fixed
        scores = -rows / 2 * np.log(variances) - costs
        if self._by_means and usual.sum() > 1:
            scores += _means_likelihood(mean_residuals[subsets], variances, self._rows_for_means[usual])
        return float(scores.max()), roles[scores.argmax()]

    def _terms(
        self, child: int, fixed: list[int], residuals: dict[int, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A regression's q terms: the `fixed` ones, each candidate and then its residual, and the child.

        Returns them as weights on the data's columns (domains, q, columns), and their means (q, domains).

        `fixed` and `child` are column numbers. `residuals` maps each candidate regressor's column number to
        its own regression residual, as weights on the columns (domains, columns).
        """
        domains, columns, _ = self._scatters.shape  # `_scatters` is (domains, columns, columns)
        # (q,): each candidate is listed twice, and the second entry is overwritten by its residual.
        variables = np.array([*fixed, *np.repeat(list(residuals), 2), child], int)
        loadings = np.zeros((domains, len(variables), columns))
        loadings[:, np.arange(len(variables)), variables] = 1
        means = self._means[variables]  # a copy; `_means` is (columns, domains)
        for number, residual in enumerate(residuals.values()):
            place = len(fixed) + 2 * number + 1
            loadings[:, place] = residual
            means[place] = 0  # a residual is centred in each domain
        return loadings, means

    def _gram(self, loadings: np.ndarray, scatters: np.ndarray) -> np.ndarray:
        """The Gram matrix ``sum_c L_c S_c L_c'`` (q, q) of q combinations of the columns, over domains c.

        `loadings` L (domains, q, columns) has their weights, and `scatters` S (domains, columns, columns) the
        columns' centred sums of products. A ridge of `JITTER` times the total effective rows is added.
        """
        used = np.flatnonzero(loadings.any(axis=(0, 1)))  # of many columns, few are
        loadings = loadings[:, :, used]
        gram = (loadings @ scatters[:, used[:, None], used] @ loadings.swapaxes(1, 2)).sum(axis=0)
        # `_rows` (domains,) has each domain's effective rows.
        return gram + JITTER * self._rows.sum() * np.eye(len(gram))


@cache
def _role_table(candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """Every way for each of so many candidate regressors to be left out (0), used (1) or replaced (2).

    A replaced candidate enters through its own regression residual. Returns those codes (3^candidates,
    candidates), and each way's subset of regressors as a bit mask (3^candidates,), in which bit 2 i is
    candidate i and bit 2 i + 1 its residual.
    """
    places = np.arange(candidates)
    roles = np.arange(3**candidates)[:, None] // 3**places % 3  # the base-3 digits of each way's number
    return roles, roles @ 4**places  # code 1 sets bit 2 i, and code 2 sets bit 2 i + 1


def _means_likelihood(means: np.ndarray, variances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The log likelihood (regressions,) of residual `means` (regressions, domains), up to a constant.

    `variances` v (regressions,) are the residual variances, and `rows` n (domains,) the effective sample
    sizes. A mean is Gaussian about the median of all with variance ``v (r + 1 / n)``, or a Cauchy outlier of
    scale sqrt(v) and weight ``exp(-DEPARTURE_COST) / domains``. As an approximation, the two densities'
    factors ``1 / sqrt(2 pi)`` and ``1 / pi`` are dropped.

    r, the variance of a random intercept over v, is summed over the rising `SHIFT_RATIOS`, of which the
    first has half the prior weight. For the estimated centre,
    ``log(mean over domains of v (r + 1 / n)) / 2`` is added.
    """
    domains = len(rows)
    ratios = np.array(SHIFT_RATIOS)
    prior = np.ones(len(ratios))
    prior[0] = len(ratios) - 1
    squares = (means - np.median(means, axis=1, keepdims=True)) ** 2 / variances[:, None]
    spreads = ratios[:, None, None] + 1 / rows  # (ratios, 1, domains)
    gaussian = np.exp(-squares / (2 * spreads)) / np.sqrt(spreads)  # (ratios, regressions, domains)
    outlier = np.exp(-DEPARTURE_COST) / domains / (1 + squares)
    by_ratio = np.log(gaussian + outlier).sum(axis=-1) + np.log(spreads.mean(axis=-1)) / 2
    # The sum is over the ratios. Each domain gives -log(v) / 2, and the centre gives one of those back.
    return log_sum_exp(by_ratio + np.log(prior)[:, None]) - (domains - 1) / 2 * np.log(variances)
