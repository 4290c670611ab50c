"""The plain score: straight lines, which fit Markov-equivalent graphs equally well, and the domains' means.

The regression within domains is between normal scores. Shifts add up on the columns' own scales and not on
those of their ranks, so the means are fitted there. The effective numbers of rows and domains are bounded.
"""

from dataclasses import replace

import numpy as np
from scipy.special import betaln, ndtri
from scipy.stats import rankdata

from ..constants import DEPARTURE_COST, JITTER, SHIFT_RATIOS
from ..data.dataset import Dataset
from ..data.samples import sample_of, stacked
from ..graphs import Parents
from ..groups import group_sums
from ..options import Options
from ..regression import all_subsets, log_sum_exp
from ..time.selection import Selection

#: The partial correlation that real tables show even without an edge. No number of rows can beat it, so they
#: count as 1 / 0.03^2 = 1,100 at most.
STRAY_CORRELATION = 0.03
#: The prior sd of an edge's partial correlation. Real tables are dense, and most of their edges are weak.
TYPICAL_EDGE = 0.15
#: The domains' means count as at most so many independent points, since one trait can move many.
MOST_DOMAIN_POINTS = 2
#: Domains that the plain score may set aside as experiments on one variable. More cost as much as a trait.
MOST_EXPERIMENTS = 3
#: Among so few domains, one that cuts an edge would bias the pooled slope, so it is also fitted without each.
FEW_DOMAINS = 6
#: Rows for each variable of a regression. With fewer, a set of parents could fit a regime exactly.
LEAST_REGIME_ROWS = 3


class _WithinDomains:
    """Weighted columns (variables, rows), split into their domains' `means` and the deviations from those."""

    def __init__(self, dataset: Dataset, columns: np.ndarray) -> None:
        """Split `columns` (variables, rows) into weighted domain means and the deviations from those means.

        The rows must be sorted by domain. `dataset.weights` (rows,) are their weights, and `dataset.counts`
        and `dataset.totals` (domains,) are each domain's number of rows and sum of weights.
        """
        self._dataset = dataset
        # (variables, domains)
        self.means = group_sums(columns * dataset.weights, dataset.domain_of_row) / dataset.totals
        deviations = columns - np.repeat(self.means, dataset.counts, axis=1)
        self._deviations = deviations * np.sqrt(dataset.weights)  # (variables, rows)
        # (variables, variables): weighted sums of products
        self._scatter = self._deviations @ self._deviations.T

    def covariance(self, variables: list[int], domains: np.ndarray | None = None) -> np.ndarray:
        """The weighted covariance (k, k) of k `variables` about their domain means, pooled over domains.

        `domains` is a mask (domains,) of those to pool; None takes all, and a mask must mark at least one.
        The divisor is their total weight, with no correction for the fitted means, and the result may be
        singular. `_deviations` (variables, rows) are already times the roots of the weights, and `_scatter`
        holds their products summed over all rows.
        """
        if domains is None or domains.all():
            scatter = self._scatter[np.ix_(variables, variables)]
            rows = self._dataset.totals.sum()
        else:
            deviations = self._deviations[variables].compress(domains[self._dataset.domain_of_row], axis=1)
            scatter = deviations @ deviations.T
            rows = self._dataset.totals[domains].sum()
        return scatter / rows


class LineScore:
    """A linear score of normal scores and domain means, for all subsets of a child's candidate parents.

    `targeted` (variables, domains) marks the experiments, in which a variable has a regression of its own.
    `dataset` may have hidden causes after those variables, which a request can name as kept parents.
    """

    def __init__(self, dataset: Dataset, targeted: np.ndarray) -> None:
        """Prepare the columns and their normal scores, and the log prior of each number k of parents.

        `targeted` (d, domains) marks the known interventions on the d observed variables; a domain that holds
        a variable constant counts as one too. Any further variables of `dataset` are hidden causes. The work
        is on a sample of the rows, each repeated once for every imputation, which the design effect undoes.

        The effective rows are ``n = 1 / (design effect / rows + STRAY_CORRELATION^2)``. The log prior is
        ``log B(k + 1, d - k)``, plus the Occam factor ``-k / 2 log(1 + n TYPICAL_EDGE^2)``. K domains
        have K - 1 free means, each worth `_points_per_domain`, so ``min(K - 1, MOST_DOMAIN_POINTS)`` in all.
        """
        dataset = stacked(sample_of(dataset))
        self._dataset = dataset
        self._size = len(targeted)  # d
        self._targeted = targeted | dataset.knocked_out[: self._size]

        # (columns, rows): the variables, and then any lags, trends and hidden factors.
        values = (dataset.with_context or dataset).values
        self._values = _WithinDomains(dataset, one_column_each(dataset, values))
        if dataset.only_moments:  # the ranks of pseudo-data say nothing of the real rows
            self._normal_scores = self._values
        else:
            normal_scores = ndtri(rankdata(values, axis=-1) / (dataset.rows + 1))
            self._normal_scores = _WithinDomains(dataset, one_column_each(dataset, normal_scores))

        self._effective_rows = 1 / (dataset.inflation.covariance / dataset.rows + STRAY_CORRELATION**2)
        parent_counts = np.arange(self._size)
        occam_factors = -parent_counts / 2 * np.log1p(self._effective_rows * TYPICAL_EDGE**2)
        self._log_priors = betaln(parent_counts + 1, self._size - parent_counts) + occam_factors  # (d,): by k
        self._points_per_domain = min(MOST_DOMAIN_POINTS / max(len(dataset.counts) - 1, 1), 1)

    @property
    def partial_correlations(self) -> np.ndarray:
        """Absolute partial correlations (d, d) of the d observed variables' normal scores, given all else.

        They are ``|P_ij| / sqrt(P_ii P_jj)``, where P inverts the covariance within domains plus a ridge of
        ``d / rows``. The observed variables come first in the data set, and estimates of hidden causes
        follow. Those are conditioned on too, except any with the role "noise": one variable's own residual,
        which stands for a hidden cause of that variable and one other.
        """
        dataset = self._dataset
        # The first d of these are the observed variables.
        kept = [variable for variable in range(dataset.size) if dataset.column(variable).role != "noise"]
        ridge = self._size / dataset.rows * np.eye(len(kept))
        precision = np.linalg.inv(self._normal_scores.covariance(kept) + ridge)[: self._size, : self._size]
        return abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))

    def tables(self, requests: list[tuple[int, Parents, Parents]]) -> list[np.ndarray]:
        """For each (child, kept, optional), the score with the kept parents and each subset of the optional.

        A table is (2^k,) for k optional parents. Bit i of a position says whether it has ``optional[i]``.
        """
        return [self._table(*request) for request in requests]

    def _table(self, child: int, kept: Parents, optional: Parents) -> np.ndarray:
        """The child's log score (subsets,) with the `kept` parents and each subset of the `optional` ones.

        Bit i of a subset's position says whether it has ``optional[i]``. The score sums the log prior of the
        number of observed parents, the log likelihood of a regression within each of the `_regimes`, and that
        of the mean residuals in the domains that do not intervene on the child.
        """
        family = [*kept, *optional, child]
        targeted = self._targeted[child]  # (domains,): those that intervene on the child
        # Indices from `_size` on are hidden causes, which the prior omits. Callers put them in `kept` only.
        parent_counts = np.array([sum(parent < self._size for parent in kept)])
        for _ in optional:
            # the subsets without it, and then with it
            parent_counts = np.append(parent_counts, parent_counts + 1)
        scores = self._log_priors[parent_counts]  # a copy
        for domains in self._regimes(family):
            scores += self._log_likelihood_within(family, len(kept), domains)
        return scores + self._log_likelihood_between(family, len(kept), ~targeted)

    def _regimes(self, family: list[int]) -> np.ndarray:
        """Masks (regimes, domains) of the domains that get one regression of the child, last in `family`.

        They agree in whether they intervene on the child, and in which parents they hold constant. Holding a
        parent constant may move the child to where its noise differs, as off a floor, and one regression for
        all would then favour the reverse arrow. If there are experiments, regimes with under
        `LEAST_REGIME_ROWS` effective rows for each member are left out, which may leave none.
        """
        *parents, child = family
        # Indices from `_size` on are hidden causes, on which no experiment acts.
        # (parents, domains): where each is held constant
        held = self._dataset.knocked_out[[parent for parent in parents if parent < self._size]]
        targeted = np.vstack([held, self._targeted[child]])  # (members, domains)
        if not targeted.any():
            return np.ones((1, targeted.shape[1]), bool)
        regimes = np.array([(pattern == targeted.T).all(axis=1) for pattern in np.unique(targeted.T, axis=0)])
        effective_rows = regimes @ self._dataset.totals / self._dataset.inflation.covariance
        return regimes[effective_rows >= LEAST_REGIME_ROWS * len(family)]

    def _log_likelihood_within(self, family: list[int], kept: int, domains: np.ndarray) -> np.ndarray:
        """``-n / 2 log(residual variance)`` (subsets,): a Gaussian log likelihood without its constant.

        `family` lists the candidate parents and then the child. The child's normal scores are regressed on
        those of the first `kept` parents and of each subset of the rest, within the domains that `domains`
        (domains,) marks. n is all effective rows times those domains' fraction of the row weights.
        The weights average 1, so their sums by domain, `totals`, add up to the data set's `rows`.
        """
        covariance = self._normal_scores.covariance(family, domains)
        # The empty array asks for no domain means: only the residual variances are needed.
        residual_variances, _ = all_subsets(covariance, np.empty((len(family), 0)), kept)
        share = self._dataset.totals[domains].sum() / self._dataset.rows
        return -share * self._effective_rows / 2 * np.log(residual_variances)

    def _log_likelihood_between(
        self, family: list[int], kept: int, domains: np.ndarray
    ) -> np.ndarray | float:
        """The log likelihood (subsets,) of the child's mean residuals in K domains, or 0 if K is under 2.

        `domains` (domains,) marks those K. `family` lists the candidate parents and then the child, which is
        regressed on the first `kept` and each subset of the rest. The K - 1 free means are down-weighted to
        `points` independent ones. Up to `MOST_EXPERIMENTS` means, and under half, may be dropped as outliers.

        For K from 3 to `FEW_DOMAINS`, K more likelihoods are added to that one. Each leaves one domain out of
        both the regression and the means, drops no outlier, and is multiplied by ``exp(-DEPARTURE_COST)``.
        """
        count = int(domains.sum())
        points = self._points_per_domain * (count - 1)
        if points <= 0:
            return 0.0
        most_aside = min(MOST_EXPERIMENTS, (count - 1) // 2)
        alternatives = [self._log_likelihood_of_means(family, kept, domains, points, most_aside)]
        if 2 < count <= FEW_DOMAINS:
            for left_out in np.flatnonzero(domains):
                others = domains & (np.arange(len(domains)) != left_out)
                without_it = self._log_likelihood_of_means(family, kept, others, points, 0)
                alternatives.append(without_it - DEPARTURE_COST)
        return log_sum_exp(np.array(alternatives))

    def _log_likelihood_of_means(
        self, family: list[int], kept: int, domains: np.ndarray, points: float, most_aside: int
    ) -> np.ndarray:
        """The Gaussian log likelihood (subsets,), up to a constant, of the child's mean residual by domain.

        `family` lists the candidate parents and then the child, which is regressed on the first `kept` and
        each subset of the rest, within the domains that `domains` (domains,) marks. Their means count as
        `points` independent observations. At least ``most_aside + 2`` domains must be marked. The weights
        average 1, so a domain's effective rows are its `totals` over the design effect `inflation.mean`.

        The result is ``log sum exp(-points / 2 (log v + s_j / v) - j DEPARTURE_COST)``, over v and j. v is
        the residual variance times (one of the prior variance ratios `SHIFT_RATIOS` + the mean over domains
        of 1 / effective rows). s_j is the sample variance of the mean residuals once the farthest has been
        dropped j times, for j = 0 to `most_aside`.
        """
        means = self._values.means[family][:, domains]  # (family, marked domains)
        # The residual variances (subsets,), and the mean residuals (subsets, marked domains).
        noise, shifts = all_subsets(self._values.covariance(family, domains), means, kept)
        sampling_ratio = (self._dataset.inflation.mean / self._dataset.totals[domains]).mean()
        variances = (np.array(SHIFT_RATIOS)[:, None] + sampling_ratio) * noise  # (ratios, subsets)
        log_variances = np.log(variances)
        remaining = np.ones(shifts.shape)  # 1 until a domain is dropped
        terms = []
        for aside in range(most_aside + 1):
            count = shifts.shape[1] - aside
            centre = np.einsum("sk,sk->s", shifts, remaining) / count
            squares = remaining * (shifts - centre[:, None]) ** 2
            spread = squares.sum(axis=1) / (count - 1)
            terms.append(-points / 2 * (log_variances + spread / variances) - aside * DEPARTURE_COST)
            remaining[np.arange(len(shifts)), squares.argmax(axis=1)] = 0
        return log_sum_exp(np.vstack(terms))


def one_column_each(dataset: Dataset, values: np.ndarray) -> np.ndarray:
    """Each variable as one numeric column (variables, rows), with unit variance within domains.

    `values` (columns, rows) has the variables and then any added covariates
    (lags, trends and hidden factors), as in `dataset.with_context`. Those covariates are regressed out and
    not returned. A nominal variable becomes the numeric scores of its levels that the non-nominal columns
    explain best; if all columns are nominal, they stay as they are.
    """
    wide = dataset.with_context or dataset
    nominal = np.array([wide.column(variable).kind == "nominal" for variable in range(wide.size)])
    if nominal.any() and not nominal.all():
        others = wide.within(values[~nominal])  # centred within domains
        values = values.copy()
        for variable in np.flatnonzero(nominal):
            values[variable] = _level_scores(wide.values[variable], others)
    if dataset.with_context:
        # The residuals (variables, rows) of each variable on the added covariates selected for it.
        values = Selection(replace(wide, values=values), Options()).innovations
    return values / np.sqrt(wide.within(values).var(axis=1, keepdims=True) + JITTER)


def _level_scores(column: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Numeric scores z (rows,) for the levels of `column` that maximise ``|others z|`` at ``|z| = 1``.

    `column` is (rows,), `others` is (columns, rows), and z is constant within a level. Let S
    (columns, levels) hold the sums of `others` by level, each over the root of the level's count. A level's
    score is its entry in the first right singular vector of S, over that root. The sign is arbitrary.
    """
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    roots = np.sqrt(counts)
    _, _, directions = np.linalg.svd(group_sums(others, codes) / roots, full_matrices=False)
    return (directions[0] / roots)[codes]  # row 0 has the largest singular value
