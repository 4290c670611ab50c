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


class _WithinDomains:
    """Weighted columns (variables, rows), split into their domains' `means` and the deviations from those."""

    def __init__(self, dataset: Dataset, columns: np.ndarray) -> None:
        self._dataset = dataset
        self.means = group_sums(columns * dataset.weights, dataset.domain_of_row) / dataset.totals
        deviations = columns - np.repeat(self.means, dataset.counts, axis=1)
        self._deviations = deviations * np.sqrt(dataset.weights)
        self._scatter = self._deviations @ self._deviations.T

    def covariance(self, variables: list[int], domains: np.ndarray | None = None) -> np.ndarray:
        """The pooled covariance (variables, variables) within the marked `domains`, or within all."""
        if domains is None or domains.all():
            scatter = self._scatter[np.ix_(variables, variables)]
            rows = self._dataset.totals.sum()
        else:
            deviations = self._deviations[variables].compress(domains[self._dataset.domain_of_row], axis=1)
            scatter = deviations @ deviations.T
            rows = self._dataset.totals[domains].sum()
        return scatter / rows + JITTER * np.eye(len(variables))


class LineScore:
    """A linear score of normal scores and domain means, for all subsets of a child's candidate parents.

    `targeted` (variables, domains) marks the experiments, in which a variable has a regression of its own.
    `dataset` may have hidden causes after those variables, which a request can name as kept parents.
    """

    def __init__(self, dataset: Dataset, targeted: np.ndarray) -> None:
        """Prepare the columns and their normal scores, and the log prior of each number k of parents.

        The effective rows are ``n = 1 / (design effect / rows + STRAY_CORRELATION^2)``. Among d variables the
        log prior is ``log B(k + 1, d - k)``, plus the Occam factor ``-k / 2 log(1 + n TYPICAL_EDGE^2)``.
        """
        dataset = stacked(sample_of(dataset))
        self._dataset = dataset
        self._size = len(targeted)
        self._targeted = targeted | dataset.knocked_out[: self._size]

        values = (dataset.with_context or dataset).values
        self._values = _WithinDomains(dataset, one_column_each(dataset, values))
        if dataset.only_moments:  # the ranks of pseudo-data say nothing of the real rows
            self._normal_scores = self._values
        else:
            normal_scores = ndtri(rankdata(values, axis=-1) / (dataset.rows + 1))
            self._normal_scores = _WithinDomains(dataset, one_column_each(dataset, normal_scores))

        self._rows = 1 / (dataset.inflation.covariance / dataset.rows + STRAY_CORRELATION**2)
        parent_counts = np.arange(self._size)
        occam_factors = -parent_counts / 2 * np.log1p(self._rows * TYPICAL_EDGE**2)
        self._log_priors = betaln(parent_counts + 1, self._size - parent_counts) + occam_factors
        self._points_per_domain = min(MOST_DOMAIN_POINTS / max(len(dataset.counts) - 1, 1), 1)

    @property
    def partial_correlations(self) -> np.ndarray:
        """The absolute partial correlations (variables, variables) of the normal scores, given all others.

        Columns with the role "noise" are not conditioned on. The ridge is ``variables / rows``.
        """
        dataset = self._dataset
        kept = [variable for variable in range(dataset.size) if dataset.column(variable).role != "noise"]
        ridge = self._size / dataset.rows * np.eye(len(kept))
        precision = np.linalg.inv(self._normal_scores.covariance(kept) + ridge)[: self._size, : self._size]
        return abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))

    @property
    def chance_correlation(self) -> float:
        """Three standard errors of a correlation. Less cannot pay for an edge among many variables."""
        return 3 / self._rows**0.5

    def tables(self, requests: list[tuple[int, Parents, Parents]]) -> list[np.ndarray]:
        """For each (child, kept, optional), the score with the kept parents and each subset of the optional.

        A table has the shape (subsets,), in the order of `all_subsets`.
        """
        return [self._table(*request) for request in requests]

    def _table(self, child: int, kept: Parents, optional: Parents) -> np.ndarray:
        """The child's log score (subsets,) with the `kept` parents and each subset of the `optional` ones.

        It sums the log prior of the number of parents, a regression's log likelihood in the domains that
        intervene on the child, another's in the remaining domains, and that of the remaining domains' means.
        """
        family = [*kept, *optional, child]
        targeted = self._targeted[child]
        parent_counts = np.array([sum(parent < self._size for parent in kept)])  # hidden causes are free
        for _ in optional:
            parent_counts = np.append(parent_counts, parent_counts + 1)
        scores = self._log_priors[parent_counts]
        for domains in (~targeted, targeted):
            if domains.any():
                scores += self._within_likelihood(family, len(kept), domains)
        return scores + self._between_likelihood(family, len(kept), ~targeted)

    def _within_likelihood(self, family: list[int], kept: int, domains: np.ndarray) -> np.ndarray:
        """``-n / 2 log(residual variance)`` (subsets,): a Gaussian log likelihood without its constant.

        Within the marked `domains`, which hold n effective rows, the normal scores of the last variable of
        `family` are regressed on those of the first `kept` and of each subset of the rest.
        """
        covariance = self._normal_scores.covariance(family, domains)
        noise, _ = all_subsets(covariance, np.empty((len(family), 0)), kept)
        share = self._dataset.totals[domains].sum() / self._dataset.rows
        return -share * self._rows / 2 * np.log(noise)

    def _between_likelihood(self, family: list[int], kept: int, domains: np.ndarray) -> np.ndarray | float:
        """The log likelihood (subsets,) of the marked `domains`' mean residuals, or 0 for under two domains.

        The last variable of `family` is regressed on the first `kept` and each subset of the rest. Up to
        `MOST_EXPERIMENTS` means, and under half, may be outliers. With 3 to `FEW_DOMAINS` domains, the
        likelihoods with each domain left out of the regression too are added, less `DEPARTURE_COST`.
        """
        count = int(domains.sum())
        points = self._points_per_domain * (count - 1)
        if points <= 0:
            return 0.0
        most_aside = min(MOST_EXPERIMENTS, (count - 1) // 2)
        alternatives = [self._means_likelihood(family, kept, domains, points, most_aside)]
        if 2 < count <= FEW_DOMAINS:
            for left_out in np.flatnonzero(domains):
                others = domains & (np.arange(len(domains)) != left_out)
                alternatives.append(self._means_likelihood(family, kept, others, points, 0) - DEPARTURE_COST)
        return log_sum_exp(np.array(alternatives))

    def _means_likelihood(
        self, family: list[int], kept: int, domains: np.ndarray, points: float, most_aside: int
    ) -> np.ndarray:
        """The Gaussian log likelihood (subsets,), up to a constant, of the marked `domains`' mean residuals.

        The last variable of `family` is regressed on the first `kept` and each subset of the rest. The result
        is ``log sum exp(-points / 2 (log v + s_j / v) - j DEPARTURE_COST)``, over v and j. v is the noise
        variance times (one of `SHIFT_RATIOS` + the mean of 1 / effective rows). s_j is the variance of the
        mean residuals once the farthest has been dropped j = 0 to `most_aside` times.
        """
        means = self._values.means[family][:, domains]
        noise, shifts = all_subsets(self._values.covariance(family, domains), means, kept)
        sampling = (self._dataset.inflation.mean / self._dataset.totals[domains]).mean()
        variances = (np.array(SHIFT_RATIOS)[:, None] + sampling) * noise  # (ratios, subsets)
        log_variances = np.log(variances)
        remaining = np.ones(shifts.shape)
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

    `values` has the variables and then any lags, trends and factors, which are regressed out. A nominal
    variable becomes the scores of its levels that the non-nominal columns explain best.
    """
    wide = dataset.with_context or dataset
    nominal = np.array([wide.column(variable).kind == "nominal" for variable in range(wide.size)])
    if nominal.any() and not nominal.all():
        others = wide.within(values[~nominal])
        values = values.copy()
        for variable in np.flatnonzero(nominal):
            values[variable] = _level_scores(wide.values[variable], others)
    if dataset.with_context:
        values = Selection(replace(wide, values=values), Options()).innovations
    return values / np.sqrt(wide.within(values).var(axis=1, keepdims=True) + JITTER)


def _level_scores(column: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Numeric scores z (rows,) for the levels of `column` that maximise ``|others z|`` at ``|z| = 1``.

    `others` is (columns, rows). z comes from the first singular vector of their sums by level, each over the
    root of the level's count.
    """
    _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    roots = np.sqrt(counts)
    _, _, directions = np.linalg.svd(group_sums(others, codes) / roots, full_matrices=False)
    return (directions[0] / roots)[codes]
