"""The quick score on which a search finds its order: BIC of straight lines within domains.

A nominal variable is the contrasts of its levels, as cause and as effect. With S the covariance, a family
scores ``-N / 2 (log det S[parents and child] - log det S[parents])``, less the cost of its weights. Where it
scores higher, each group of domains has its own S and N instead.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...caching import Cache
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
        """Store the covariances of a linear Gaussian BIC score, for all rows and for groups of domains.

        `scatters` (groups, features, features) are sums of products about the domains' means, on `counts`
        (groups,) rows. Group 0 is all rows, and any further groups divide them. Variable i has `widths[i]`
        adjacent features: its column and any contrasts of its levels. `edge_costs` [child, parent] are the
        edges' penalties in nats.
        """
        super().__init__(len(widths))
        self.scatter = scatters[0]
        self.rows = float(counts[0])
        self.widths = widths
        self.edge_costs = edge_costs
        self._group_rows = counts
        # Each variable's first feature, and the list of all its features.
        self._first_features = np.cumsum(widths) - widths
        self._features_by_variable = [list(range(*ends)) for ends in pairwise([0, *np.cumsum(widths)])]
        # A last feature of zeros is added, so that the index -1 can pad a batch.
        self._covariances = np.pad(scatters / counts[:, None, None], ((0, 0), (0, 1), (0, 1)))
        # By BIC, what a weight in each group costs more than one for all rows.
        self._grouping_cost = max(np.log(counts[1:]).sum() - np.log(counts[0]), 0) / 2
        self._likelihoods: Cache[Family, list[float]] = Cache()

    @classmethod
    def of(cls, moments: Moments, options: Options) -> "SketchScore":
        """Build the quick linear BIC score, on each variable's column and any contrasts of its levels.

        The score gets a scatter matrix and a row count for all rows, and for each group of domains.
        """
        # (variables,): the number of contrasts, or 0 unless nominal. The dropped entry is for padding.
        contrasts = moments.level_counts[:-1]
        features = []
        for variable, count in enumerate(contrasts):
            # For a nominal variable, this row of `spline_features` indexes its contrasts in `moments`.
            features += [variable, *moments.spline_features[variable, :count]]
        # (groups, domains): each domain's weight in each group.
        shares = _group_shares(moments.counts)
        # From (features, features, domains) to (groups, features, features).
        scatters = np.moveaxis(moments.scatter[np.ix_(features, features)] @ shares.T, -1, 0)
        return cls(scatters, shares @ moments.counts, 1 + contrasts, _edge_costs(moments, options))

    def on(self, scatter: np.ndarray) -> "SketchScore":
        """This score on another `scatter` (features, features), with all rows as the only group."""
        return SketchScore(scatter[None], self._group_rows[:1], self.widths, self.edge_costs)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        """Each (child, parents) pair's log likelihood, pooled or by group if higher, less its edges' cost."""
        costs = [sum([self.edge_costs[child, parent] for parent in parents]) for child, parents in families]
        return self._cached_likelihoods(families).max(axis=0) - costs

    def estimate_gains(self, families: list[Family]) -> np.ndarray:
        """Estimate each (child, parents) pair's change in score (families, variables) from one more parent.

        It comes from the partial correlations r of the new parent's features with the child's,
        given the parents. A variable's features are its column and any contrasts of its levels.
        Summing ``log(1 - r^2)`` over them is exact between two variables of one feature each, if
        the domains form only one group.
        """
        # Feature indices, each (families, most features), padded with a feature of zeros.
        parents, children = self._parent_and_child_features(families)
        given = np.hstack([parents, children])
        # `_covariances` is (groups of domains, features, features), so this is (groups, 1, features).
        variances = self._covariances.diagonal(0, 1, 2)[:, None]
        logs = np.empty((len(self._group_rows), len(families), self.size))
        for batch in slices(len(families), given.shape[1] * variances.size):
            # (groups, batch, given features, all features).
            crossed = self._covariances[:, given[batch]]
            by_feature = self._log_unexplained(given[batch], parents.shape[1], crossed, variances)
            # Sum each variable's features, which are adjacent and begin at `_first_features`.
            logs[:, batch] = np.add.reduceat(by_feature, self._first_features, axis=-1)
        return self._net_gains(logs, families, np.arange(self.size))

    def expected_among(self, families: list[Family], others: list[list[int]]) -> list[np.ndarray] | None:
        """For each (child, parents) pair, the estimated nats gained by each of its `others` as a new parent.

        `others` holds one list of variables for each pair, and the result one array of the same length. If
        the lists average a quarter of all `size` variables or more, the gains of all are computed and cached.
        Otherwise only the listed ones are. This score always has estimates, so the result is never None.
        """
        if 4 * sum(map(len, others)) >= self.size * len(others):  # whole rows are then quicker, and cached
            return super().expected_among(families, others)
        found = [np.empty(0)] * len(families)
        # Batch the pairs whose `others` have like numbers of columns. The 1 is one matrix for each pair.
        for batch in of_like_width(np.array([len(self._features_of(*some)) for some in others]), 1):
            # (batch, longest list), with the padding in front, which is cut off below.
            gains = self._gains_among([families[i] for i in batch], [others[i] for i in batch])
            for position, padded in zip(batch, gains, strict=True):
                found[position] = padded[len(padded) - len(others[position]) :]
        return found

    def _gains_among(self, families: list[Family], others: list[list[int]]) -> np.ndarray:
        """The change in score (families, most others) from adding each of `others` to a child's parents.

        `families` are (child, parents) pairs, and `others` holds a list of variables for each. Shorter
        rows of the result have meaningless entries in front. A variable's features are its column and
        any contrasts, `widths` in all. Their ``log(1 - partial correlation^2)`` is summed as a
        difference of running sums.
        """
        # Feature indices, each (families, most features). `_PADDING` indexes a feature of zeros.
        parents, children = self._parent_and_child_features(families)
        given = np.hstack([parents, children])
        # A leading padding starts the running sums below.
        features = left_padded([[_PADDING, *self._features_of(*some)] for some in others], _PADDING)
        variables = left_padded([[_PADDING, *some] for some in others], _PADDING)
        # `_covariances` is (groups of domains, features, features). So `crossed` is
        # (groups, families, given, f), and `variances` and `running` are (groups, families, f),
        # for f further features.
        crossed = self._covariances[:, given[:, :, None], features[:, None]]
        variances = self._covariances[:, features, features]
        running = self._log_unexplained(given, parents.shape[1], crossed, variances).cumsum(axis=-1)
        widths = np.where(variables == _PADDING, 0, self.widths[variables])
        # Where each variable's features end, as a negative index: both lists are padded in front.
        last_features = widths.cumsum(axis=1) - widths.sum(axis=1, keepdims=True) - 1
        # (groups, families, most others). The difference uses up the leading padding, as [:, 1:] does.
        logs = np.diff(running[:, np.arange(len(families))[:, None], last_features])
        return self._net_gains(logs, families, variables[:, 1:])

    def _cached_likelihoods(self, families: list[Family]) -> np.ndarray:
        """`_pooled_and_grouped_likelihoods` (1 or 2, families), which a search needs twice for most pairs."""
        by_family = self._likelihoods.fetch_many(
            families, lambda new: self._pooled_and_grouped_likelihoods(new).T.tolist()
        )
        return np.array(by_family).T

    def _pooled_and_grouped_likelihoods(self, families: list[Family]) -> np.ndarray:
        """Log likelihoods (1 or 2, families) of (child, parents) pairs: pooled, and by group of domains.

        Each is ``-N / 2 log det(child's covariance given its parents)``, without constants, from the last
        diagonal entries of a Cholesky factor. The groups pay BIC's cost of their further parameters, and for
        each of the child's features AICc's correction with k = all the family's features.

        Row 0 pools all N rows. Row 1, if there are groups of domains, sums the groups' separate fits. A
        variable has `widths` features: its column and any contrasts of its levels.
        """
        features = [self._features_of(*parents, child) for child, parents in families]
        sizes = np.array([len(some) for some in features])
        child_widths = self.widths[[child for child, _ in families]]
        # `_group_rows` (groups,) is N, first for all rows and then for each group.
        fits = np.empty((len(self._group_rows), len(families)))
        for batch in of_like_width(sizes, len(self._group_rows)):
            # Covariances (groups, batch, q, q) of padding, the parents' features and, last, the child's.
            gram = self._covariances_of(left_padded([features[i] for i in batch], _PADDING))
            log_roots = np.log(np.linalg.cholesky(gram).diagonal(0, -2, -1))
            of_child = np.arange(-gram.shape[-1], 0) >= -child_widths[batch, None]
            fits[:, batch] = -self._group_rows[:, None] * (log_roots * of_child).sum(axis=-1)
        fits[1:] -= child_widths * small_sample_cost(sizes, self._group_rows[1:, None])
        # Each of the child's features has a slope for every parent feature, and one parameter more.
        return self._pooled_and_grouped(fits, child_widths * (sizes - child_widths + 1))

    def _pooled_and_grouped(self, fits: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Stack the log likelihood of one fit to all rows, and that of separate fits to groups of domains.

        `fits` (groups, ...) holds log likelihoods: 0 is for all rows, and any others are for groups that
        divide them. Their sum pays `_grouping_cost`, BIC's extra penalty for estimating a parameter in every
        group, for each of `parameters` (...). Returns (2, ...), or (1, ...) if there are no such groups.
        """
        if len(fits) == 1:
            return fits
        return np.array([fits[0], fits[1:].sum(axis=0) - self._grouping_cost * parameters])

    def _log_unexplained(
        self, given: np.ndarray, terms: int, crossed: np.ndarray, variances: np.ndarray
    ) -> np.ndarray:
        """``log(1 - r^2)`` (groups, families, f) between f further columns and a child, given its parents.

        Each row of `given` (families, q) indexes the parents' columns, which are the first `terms`, and then
        the child's, which are several if it is nominal. r is a partial correlation given the parents, and the
        logs are summed over the child's columns. The further columns have the covariances `crossed`
        (groups, families, q, f) with `given`, and the `variances` (groups, families, f). Groups are sets of
        domains. `JITTER` keeps variances above 0 and r^2 below 1.
        """
        # The covariances (groups, families, q, q) of `given`.
        gram = self._covariances_of(given)
        whitening = np.linalg.inv(np.linalg.cholesky(gram[..., :terms, :terms]))
        # Covariances with the whitened parents: (groups, families, terms, f or the child's columns).
        further = whitening @ crossed[:, :, :terms]
        child = whitening @ gram[..., :terms, terms:]
        further_variances = variances + JITTER - np.einsum("gbtf,gbtf->gbf", further, further)
        child_variances = gram.diagonal(0, 2, 3)[..., terms:] - np.einsum("gbtc,gbtc->gbc", child, child)
        # Squared partial covariances (groups, families, child's columns, f), which then become r^2.
        squares = (crossed[:, :, terms:] - child.swapaxes(2, 3) @ further) ** 2
        squares /= np.maximum(further_variances, JITTER)[:, :, None]
        squares /= np.maximum(child_variances, JITTER)[..., None]
        return np.log1p(-np.minimum(squares, 1 - JITTER)).sum(axis=2)

    def _net_gains(self, logs: np.ndarray, families: list[Family], added: np.ndarray) -> np.ndarray:
        """The change in score (families, k), net of the edge's penalty, from each of k `added` parents.

        `families` are (child, parents) pairs, and `added` (k,) or (families, k) indexes variables. `logs`
        (groups, families, k) are ``log(1 - partial correlation^2)``, so a group of N rows gains
        ``-N / 2`` times that. Group 0 is all rows, and any others are sets of domains that are fitted
        separately. Before and after the addition, the better of the pooled and the separate fits counts.
        """
        children = np.array([[child] for child, _ in families])
        # The new slopes: `widths` (variables,) counts each variable's columns.
        parameters = self.widths[children] * self.widths[added]
        # (1 or 2, families, k): for the pooled fit, and for the separate fits if there are groups.
        gains = self._pooled_and_grouped(-self._group_rows[:, None, None] / 2 * logs, parameters)
        if len(gains) > 1:
            # (2, families): the same two log likelihoods without the new parent.
            before = self._cached_likelihoods(families)
            gains += (before - before.max(axis=0))[..., None]
        return gains.max(axis=0) - self.edge_costs[children, added]

    def _parent_and_child_features(self, families: list[Family]) -> tuple[np.ndarray, np.ndarray]:
        """The feature indices (families, most) of the parents, and of the children, padded in front."""
        of_parents = [self._features_of(*parents) for _, parents in families]
        of_children = [self._features_by_variable[child] for child, _ in families]
        return left_padded(of_parents, _PADDING), left_padded(of_children, _PADDING)

    def _features_of(self, *variables: int) -> list[int]:
        return [feature for variable in variables for feature in self._features_by_variable[variable]]

    def _covariances_of(self, features: np.ndarray) -> np.ndarray:
        """The covariances (groups, families, q, q) of sets of q columns, plus `JITTER` on the diagonal.

        Each row of `features` (families, q) is one set, as indices into `_covariances`
        (groups, columns, columns), which holds a matrix for each group of domains.
        """
        ridge = JITTER * np.eye(features.shape[1])
        return self._covariances[:, features[:, :, None], features[:, None]] + ridge


def _edge_costs(moments: Moments, options: Options) -> np.ndarray:
    """The penalty in nats [child, parent] of each edge, with BIC's for the further slopes of nominal ends.

    A variable counts as ``w = 1 + levels_cost / weight_cost`` columns, which is 1 unless it is nominal, and
    an edge has ``w_child w_parent`` slopes. The first pays `edge_cost`, without the option `min_strength` and
    inflated by rows / (rows - domains). Each further one pays `penalty` times BIC's ``log(rows) / 2``. An
    edge from a parent that is not categorical to a nominal child of over `MOST_LOGIT_LEVELS` levels pays 1
    nat per row more, which in effect bars it.
    """
    rows = moments.rows
    # (variables,): the number of levels, or 0 unless nominal. The dropped entry is for a padding column.
    levels = moments.levels[:-1]
    inflation = rows / max(rows - len(moments.counts), 1)
    first_weight = edge_cost(rows, len(levels), replace(options, min_strength=0), inflation=inflation)
    weights = 1 + np.array([levels_cost(rows, int(count)) for count in levels]) / weight_cost(rows)
    costs = first_weight + options.penalty * (np.outer(weights, weights) - 1) * weight_cost(rows)
    # The full score has no regression of so many levels on a number, and would drop such an edge.
    costs[np.ix_(levels > MOST_LOGIT_LEVELS, ~moments.dataset.discrete)] += rows
    return costs


def _group_shares(counts: np.ndarray) -> np.ndarray:
    """The weights (groups, domains) with which domains are pooled into groups, given their rows `counts`.

    Group 0 has every domain at weight 1. Of the `MOST_SKETCHED_DOMAINS` largest domains, each with at least
    `LEAST_SKETCHED_ROWS` rows is a further group, and the rest together are one more. If the rest have
    fewer rows than that, they are divided equally among the further groups. With under two further groups,
    only group 0 is returned.

    Each further group also borrows about `NOISE_SHRINKAGE_ROWS` rows from all domains, so that a column that
    is constant there gains nothing by it. A domain's weights in the further groups sum to 1.
    """
    everything = np.ones((1, len(counts)))
    largest = np.argsort(-counts, kind="stable")[:MOST_SKETCHED_DOMAINS]
    # (large domains, domains): each row marks one domain.
    alone = np.arange(len(counts)) == largest[counts[largest] >= LEAST_SKETCHED_ROWS, None]
    members = np.vstack([alone, ~alone.any(axis=0)])
    members = members[members @ counts >= LEAST_SKETCHED_ROWS]
    if len(members) < 2:
        return everything
    left_over = ~members.any(axis=0)
    borrowed = NOISE_SHRINKAGE_ROWS / counts.sum()
    shares = members + left_over / len(members) + borrowed
    return np.vstack([everything, shares / shares.sum(axis=0)])
