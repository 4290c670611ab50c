"""The quick score on which a search finds its order: BIC of straight lines within domains.

A nominal variable is the contrasts of its levels, as cause and as effect. With S the covariance, a family
scores ``-N / 2 (log det S[parents and child] - log det S[parents])``, less the cost of its weights. Where it
scores higher, each group of domains has its own S and N instead.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...constants import JITTER, MOST_LOGIT_LEVELS, NOISE_SHRINKAGE_ROWS
from ...graphs import Family
from ...options import Options
from ..costs import edge_cost, levels_cost, weight_cost
from ..local import LocalScore
from .batching import left_padded, of_like_width, slices
from .moments import Moments
from .regressions import small_sample_cost

#: So many domains may be a group by themselves, and the rest are one more. More groups would cost time.
MOST_SKETCHED_DOMAINS = 12
#: A group needs so many rows. Fewer could not pay for a weight.
LEAST_SKETCHED_ROWS = 30

_PADDING = -1  # the position of a feature that is 0 throughout


class SketchScore(LocalScore):
    """A quick score to guide a search: the BIC of straight lines within domains.

    Parameters
    ----------
    scatters : array (groups, features, features)
        The first group is all rows. Any further groups divide them.
    counts : array (groups,)
        Their rows.
    widths : int array (variables,)
        Each variable's number of features. The features come in the order of the variables.
    edge_costs : array (variables, variables)
        The cost of each edge, at [child, parent].
    """

    def __init__(
        self, scatters: np.ndarray, counts: np.ndarray, widths: np.ndarray, edge_costs: np.ndarray
    ) -> None:
        super().__init__(len(widths))
        self.scatter = scatters[0]
        self.rows = float(counts[0])
        self.widths = widths
        self.edge_costs = edge_costs
        self._counts = counts
        self._starts = np.cumsum(widths) - widths
        self._features = [list(range(*ends)) for ends in pairwise([0, *np.cumsum(widths)])]
        self._covariances = np.pad(scatters / counts[:, None, None], ((0, 0), (0, 1), (0, 1)))
        # By BIC, what a weight in each group costs more than one for all rows.
        self._grouping_cost = max(np.log(counts[1:]).sum() - np.log(counts[0]), 0) / 2

    @classmethod
    def of(cls, moments: Moments, options: Options) -> "SketchScore":
        """Build the quick linear BIC score, on each variable's column and any contrasts of its levels."""
        contrasts = moments.level_counts[:-1]
        features = []
        for variable, count in enumerate(contrasts):
            features += [variable, *moments.spline_features[variable, :count]]
        shares = _group_shares(moments.counts)
        scatters = np.moveaxis(moments.scatter[np.ix_(features, features)] @ shares.T, -1, 0)
        return cls(scatters, shares @ moments.counts, 1 + contrasts, _edge_costs(moments, options))

    def on(self, scatter: np.ndarray) -> "SketchScore":
        """This score on another `scatter` (features, features), with all rows as the only group."""
        return SketchScore(scatter[None], self._counts[:1], self.widths, self.edge_costs)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        """Each (child, parents) pair's log likelihood, pooled or by group if higher, less its edges' cost."""
        costs = [sum([self.edge_costs[child, parent] for parent in parents]) for child, parents in families]
        return self._likelihoods(families).max(axis=0) - costs

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """The gain (families, variables) from each further parent, by partial correlations with the child.

        It is exact between two variables of one feature each, if there is only one group.
        """
        parents, children = self._parents_and_children(families)
        given = np.hstack([parents, children])
        variances = self._covariances.diagonal(0, 1, 2)[:, None]
        logs = np.empty((len(self._counts), len(families), self.size))
        for batch in slices(len(families), given.shape[1] * variances.size):
            crossed = self._covariances[:, given[batch]]
            by_feature = self._log_unexplained(given[batch], parents.shape[1], crossed, variances)
            logs[:, batch] = np.add.reduceat(by_feature, self._starts, axis=-1)
        return self._gains(logs, families, np.arange(self.size))

    def expected_among(self, families: list[Family], others: list[list[int]]) -> list[np.ndarray] | None:
        """For each (child, parents) pair, the estimated gain from each of its `others` as a new parent."""
        if 4 * sum(map(len, others)) >= self.size * len(others):  # whole rows are then quicker, and cached
            return super().expected_among(families, others)
        found = [np.empty(0)] * len(families)
        for batch in of_like_width(np.array([len(self._features_of(*some)) for some in others]), 1):
            gains = self._gains_among([families[i] for i in batch], [others[i] for i in batch])
            for position, padded in zip(batch, gains, strict=True):
                found[position] = padded[len(padded) - len(others[position]) :]
        return found

    def _gains_among(self, families: list[Family], others: list[list[int]]) -> np.ndarray:
        """The change in score (families, most others) from adding each of `others` to a child's parents.

        Rows are padded in front. A variable's ``log(1 - r^2)`` is summed over its features by running sums.
        """
        parents, children = self._parents_and_children(families)
        given = np.hstack([parents, children])
        # A leading padding starts the running sums below.
        features = left_padded([[_PADDING, *self._features_of(*some)] for some in others], _PADDING)
        variables = left_padded([[_PADDING, *some] for some in others], _PADDING)
        crossed = self._covariances[:, given[:, :, None], features[:, None]]
        variances = self._covariances[:, features, features]
        running = self._log_unexplained(given, parents.shape[1], crossed, variances).cumsum(axis=-1)
        widths = np.where(variables == _PADDING, 0, self.widths[variables])
        last_features = widths.cumsum(axis=1) - widths.sum(axis=1, keepdims=True) - 1  # counted from the end
        logs = np.diff(running[:, np.arange(len(families))[:, None], last_features])
        return self._gains(logs, families, variables[:, 1:])

    def _likelihoods(self, families: list[Family]) -> np.ndarray:
        """Log likelihoods (1 or 2, families) of (child, parents) pairs: pooled, and by group of domains.

        Each is ``-N / 2 log det(child's covariance given its parents)``, without constants, from the last
        diagonal entries of a Cholesky factor. The groups pay AICc's correction and BIC's cost.
        """
        features = [self._features_of(*parents, child) for child, parents in families]
        sizes = np.array([len(some) for some in features])
        child_widths = self.widths[[child for child, _ in families]]
        fits = np.empty((len(self._counts), len(families)))
        for batch in of_like_width(sizes, len(self._counts)):
            gram = self._gram(left_padded([features[i] for i in batch], _PADDING))
            log_roots = np.log(np.linalg.cholesky(gram).diagonal(0, -2, -1))
            of_child = np.arange(-gram.shape[-1], 0) >= -child_widths[batch, None]
            fits[:, batch] = -self._counts[:, None] * (log_roots * of_child).sum(axis=-1)
        fits[1:] -= child_widths * small_sample_cost(sizes, self._counts[1:, None])
        return self._pooled_and_grouped(fits, child_widths * (sizes - child_widths + 1))

    def _pooled_and_grouped(self, fits: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """The log likelihood of all rows, ``fits[0]``, and the sum of any further groups': (1 or 2, ...).

        `fits` is (groups, ...). The sum pays BIC's extra cost of so many `parameters` (...) in every group.
        """
        if len(fits) == 1:
            return fits
        return np.array([fits[0], fits[1:].sum(axis=0) - self._grouping_cost * parameters])

    def _log_unexplained(
        self, given: np.ndarray, terms: int, crossed: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """``log(1 - r^2)`` (groups, families, f) of f further features, summed over the child's features.

        `given` (families, q) has so many `terms`, and then the child's features. r is a partial correlation
        given the terms. The further features have the covariances `crossed` (groups, families, q, f) with
        `given`, and the `variances` (groups, families, f).
        """
        gram = self._gram(given)
        whitening = np.linalg.inv(np.linalg.cholesky(gram[..., :terms, :terms]))
        further = whitening @ crossed[:, :, :terms]
        child = whitening @ gram[..., :terms, terms:]
        further_variances = variances + JITTER - np.einsum("gbtf,gbtf->gbf", further, further)
        child_variances = gram.diagonal(0, 2, 3)[..., terms:] - np.einsum("gbtc,gbtc->gbc", child, child)
        squares = (crossed[:, :, terms:] - child.swapaxes(2, 3) @ further) ** 2
        squares /= np.maximum(further_variances, JITTER)[:, :, None]
        squares /= np.maximum(child_variances, JITTER)[..., None]
        return np.log1p(-np.minimum(squares, 1 - JITTER)).sum(axis=2)

    def _gains(self, logs: np.ndarray, families: list[Family], added: np.ndarray) -> np.ndarray:
        """The change in score (families, k), net of the edge's cost, from each of k `added` parents.

        `logs` (groups, families, k) are ``log(1 - partial correlation^2)``, so a group gains ``-N / 2`` times
        that. Before and after, the better of the pooled and the grouped likelihood counts.
        """
        children = np.array([[child] for child, _ in families])
        parameters = self.widths[children] * self.widths[added]
        gains = self._pooled_and_grouped(-self._counts[:, None, None] / 2 * logs, parameters)
        if len(gains) > 1:
            before = self._likelihoods(families)
            gains += (before - before.max(axis=0))[..., None]
        return gains.max(axis=0) - self.edge_costs[children, added]

    def _parents_and_children(self, families: list[Family]) -> tuple[np.ndarray, np.ndarray]:
        """The padded features (families, most) of the parents, and those of the children."""
        of_parents = [self._features_of(*parents) for _, parents in families]
        of_children = [self._features[child] for child, _ in families]
        return left_padded(of_parents, _PADDING), left_padded(of_children, _PADDING)

    def _features_of(self, *variables: int) -> list[int]:
        return [feature for variable in variables for feature in self._features[variable]]

    def _gram(self, features: np.ndarray) -> np.ndarray:
        """The covariances (groups, families, q, q) of `features` (families, q), plus `JITTER`."""
        return self._covariances[:, features[:, :, None], features[:, None]] + JITTER * np.eye(
            features.shape[1]
        )


def _edge_costs(moments: Moments, options: Options) -> np.ndarray:
    """The nats [child, parent] that an edge costs, with BIC's for the further weights of nominal ends.

    `min_strength` is ignored. An edge from a number to over `MOST_LOGIT_LEVELS` levels pays 1 a row more.
    """
    rows = moments.rows
    levels = moments.levels[:-1]
    inflation = rows / max(rows - len(moments.counts), 1)
    first_weight = edge_cost(rows, len(levels), replace(options, min_strength=0), inflation=inflation)
    weights = 1 + np.array([levels_cost(rows, int(count)) for count in levels]) / weight_cost(rows)
    costs = first_weight + options.penalty * (np.outer(weights, weights) - 1) * weight_cost(rows)
    # The full score has no regression of so many levels on a number, and would drop such an edge.
    costs[np.ix_(levels > MOST_LOGIT_LEVELS, ~moments.dataset.discrete)] += rows
    return costs


def _group_shares(counts: np.ndarray) -> np.ndarray:
    """Each domain's share (groups, domains) in each group, given its rows `counts`. Group 0 is all rows.

    The others, if there are two or more, are each large domain and the rest. If the rest are too few for a
    group, all groups share them. Each group also borrows `NOISE_SHRINKAGE_ROWS` rows from all domains, so
    that a column that is constant there gains nothing by it. A domain's shares in those groups sum to 1.
    """
    everything = np.ones((1, len(counts)))
    largest = np.argsort(-counts, kind="stable")[:MOST_SKETCHED_DOMAINS]
    alone = np.arange(len(counts)) == largest[counts[largest] >= LEAST_SKETCHED_ROWS, None]
    members = np.vstack([alone, ~alone.any(axis=0)])
    members = members[members @ counts >= LEAST_SKETCHED_ROWS]
    if len(members) < 2:
        return everything
    shares = members + ~members.any(axis=0) / len(members) + NOISE_SHRINKAGE_ROWS / counts.sum()
    return np.vstack([everything, shares / shares.sum(axis=0)])
