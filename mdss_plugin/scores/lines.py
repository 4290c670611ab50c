"""The plain score: straight lines, which fit Markov-equivalent graphs equally well, and the domains' means.

For a child with k of its d - 1 possible parents it is the sum of::

    -n / 2 log(noise)                                the line between normal scores, within domains
    -k / 2 log(1 + n TYPICAL_EDGE^2)                 Occam's factor for the weights
    log B(k + 1, d - k)                              every number of parents is equally likely
    log sum exp(-m / 2 (log v + s_j / v) - 3 j)      the means, over j and v = (ratio + 1 / rows) noise

s_j is the variance over domains of the mean residual, with j domains set aside as experiments. Shifts add up
on the columns' own scales, which ranks would bend, so that last line is fitted there. Neither n nor m grows
without bound.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln, ndtri
from scipy.stats import rankdata

from ..constants import DEPARTURE_COST, JITTER, SHIFT_RATIOS
from ..data.dataset import Dataset
from ..data.samples import sample_of, stacked
from ..graphs import Parents
from ..options import Options
from ..regression import log_sum_exp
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
#: Among so few domains, one that cuts an edge would bend the pooled line, so it is also fitted without each.
FEW_DOMAINS = 6


@dataclass(frozen=True)
class _Domains:
    """Some domains, as a regression sees them. The matrices are variables x variables."""

    share: float  # of all rows
    ranks: np.ndarray  # the covariance of the normal scores within domains
    values: np.ndarray  # the same of the columns themselves
    means: np.ndarray  # (variables, domains): of those columns
    sampling: float  # the variance of such a mean, over that of a row


class LineScore:
    """`targeted` (variables, domains) marks the experiments, in which a variable has a line of its own."""

    def __init__(self, dataset: Dataset, targeted: np.ndarray) -> None:
        """`dataset` may have hidden causes after the variables, which requests can name as kept parents."""
        dataset, self._size = stacked(sample_of(dataset)), len(targeted)
        self._dataset, self._targeted = dataset, targeted | dataset.knocked_out[: self._size]
        wide = dataset.with_context or dataset
        ranks = (
            wide.values if dataset.only_moments else ndtri(rankdata(wide.values, axis=-1) / (wide.rows + 1))
        )
        self._ranks, self._values = one_column_each(dataset, ranks), one_column_each(dataset, wide.values)
        self._rows = 1 / (dataset.inflation.covariance / dataset.rows + STRAY_CORRELATION**2)
        parents = np.arange(self._size)
        self._priors = betaln(parents + 1, self._size - parents)
        self._priors -= parents / 2 * np.log1p(self._rows * TYPICAL_EDGE**2)
        contrasts = len(dataset.counts) - 1
        self._points_each = min(MOST_DOMAIN_POINTS / max(contrasts, 1), 1)
        self._all = self._part(list(range(dataset.size)), np.ones(len(dataset.counts), bool))

    @property
    def partial_correlations(self) -> np.ndarray:
        """Their sizes, given all other variables. The ridge keeps them steady where rows are few."""
        kept = np.flatnonzero([self._dataset.column(v).role != "noise" for v in range(self._dataset.size)])
        ridge = self._size / self._dataset.rows * np.eye(len(kept))
        precision = np.linalg.inv(self._all.ranks[np.ix_(kept, kept)] + ridge)[: self._size, : self._size]
        return abs(precision) / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))

    @property
    def chance_correlation(self) -> float:
        """Three standard errors. A smaller one cannot pay for an edge among many variables."""
        return 3 / self._rows**0.5

    def tables(self, requests: list[tuple[int, Parents, Parents]]) -> list[np.ndarray]:
        """For each child, the score with its kept parents and each subset of the optional ones."""
        return [self._table(*request) for request in requests]

    def _table(self, child: int, kept: Parents, optional: Parents) -> np.ndarray:
        family, aimed = [*kept, *optional, child], self._targeted[child]
        if aimed.any():
            parts = [self._part(family, domains) for domains in (~aimed, aimed) if domains.any()]
        else:
            block, whole = np.ix_(family, family), self._all
            parts = [
                replace(
                    whole, ranks=whole.ranks[block], values=whole.values[block], means=whole.means[family]
                )
            ]
        parents = np.array([sum(parent < self._size for parent in kept)])
        for _ in optional:
            parents = np.append(parents, parents + 1)
        scores = self._priors[parents]
        for part in parts:
            noise = _residuals(part.ranks, part.means[:, :0], len(kept))[0]
            scores -= part.share * self._rows / 2 * np.log(noise)
        usual = np.flatnonzero(~aimed)
        if (points := self._points_each * (len(usual) - 1)) <= 0:
            return scores
        ways = [_means_likelihood(parts[0], len(kept), points, min(MOST_EXPERIMENTS, (len(usual) - 1) // 2))]
        if 2 < len(usual) <= FEW_DOMAINS:
            for domain in usual:
                others = self._part(family, ~aimed & (np.arange(len(aimed)) != domain))
                ways.append(_means_likelihood(others, len(kept), points, 0) - DEPARTURE_COST)
        return scores + log_sum_exp(np.array(ways))

    def _part(self, variables: list[int], domains: np.ndarray) -> _Domains:
        dataset = self._dataset
        rows, counts = np.flatnonzero(domains[dataset.domain_of_row]), dataset.counts[domains]
        weights, totals, covariances = dataset.weights[rows], dataset.totals[domains], []
        for columns in self._ranks, self._values:
            chosen = columns[np.array(variables)[:, None], rows]
            means = np.add.reduceat(chosen * weights, np.cumsum(counts) - counts, axis=1) / totals
            chosen -= np.repeat(means, counts, axis=1)
            chosen *= np.sqrt(weights)
            covariances.append(chosen @ chosen.T / totals.sum() + JITTER * np.eye(len(variables)))
        sampling = float((dataset.inflation.mean / totals).mean())
        return _Domains(totals.sum() / dataset.rows, covariances[0], covariances[1], means, sampling)


def _residuals(covariance: np.ndarray, means: np.ndarray, kept: int) -> tuple[np.ndarray, np.ndarray]:
    """Regress the last variable on the first `kept`, and on each subset of the others.

    Returns the residual's variance (subsets,) and its means (subsets, domains). One variable x after another
    is either dropped or partialled out of the rest z, by ``z <- z - x cov(z, x) / var(x)``.
    """
    stack = np.hstack([covariance, means])[None]  # (subsets, q, q + domains)
    for place in range(len(covariance) - 1):
        rest = stack[:, 1:, 1:]
        partial = rest - stack[:, 1:, :1] / np.maximum(stack[:, :1, :1], JITTER) * stack[:, :1, 1:]
        stack = partial if place < kept else np.concatenate([rest, partial])
    return np.maximum(stack[:, 0, 0], JITTER), stack[:, 0, 1:]


def _means_likelihood(part: _Domains, kept: int, points: float, most_aside: int) -> np.ndarray:
    """By subset of parents. The domain farthest from the mean of the rest is set aside, time after time."""
    noise, shifts = _residuals(part.values, part.means, kept)
    variances = (np.array(SHIFT_RATIOS)[:, None] + part.sampling) * noise
    left, subsets, ways = np.ones(shifts.shape), np.arange(len(shifts)), []
    for aside in range(most_aside + 1):
        count = shifts.shape[1] - aside
        squares = left * (shifts - np.einsum("sk,sk->s", shifts, left)[:, None] / count) ** 2
        spread = squares.sum(axis=1) / (count - 1)
        ways.append(-points / 2 * (np.log(variances) + spread / variances) - aside * DEPARTURE_COST)
        left[subsets, squares.argmax(axis=1)] = 0
    return log_sum_exp(np.vstack(ways))


def one_column_each(dataset: Dataset, values: np.ndarray) -> np.ndarray:
    """One number per variable and row, less what time explains, with unit variance within domains.

    `values` has the context too. A nominal variable becomes the contrast of its levels that the other columns
    explain best.
    """
    wide = dataset.with_context or dataset
    nominal = np.array([wide.column(variable).kind == "nominal" for variable in range(wide.size)])
    if nominal.any() and not nominal.all():
        values, others = values.copy(), wide.within(values[~nominal])
        for variable in np.flatnonzero(nominal):
            codes = np.unique(wide.values[variable], return_inverse=True)[1]
            roots = np.sqrt(np.bincount(codes))
            sums = np.array([np.bincount(codes, other) for other in others])  # (others, levels)
            values[variable] = (np.linalg.svd(sums / roots, full_matrices=False)[2][0] / roots)[codes]
    if dataset.with_context:
        values = Selection(replace(wide, values=values), Options()).innovations
    return values / np.sqrt(wide.within(values).var(axis=1, keepdims=True) + JITTER)
