"""Estimates with their influence functions, and the intervals and tests that follow from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import fdtrc, stdtr

from ...constants import TINY
from ...errors import InputError
from ...regression import COLLINEAR, ols
from ..student import margin, rubin_df
from . import notes


class UndeterminedError(InputError):
    """The rows do not determine the effect."""


class Estimate(NamedTuple):
    """A value whose error, over its standard error, has Student's distribution."""

    value: float
    variance: float
    df: float = np.inf  # the degrees of freedom of the variance

    @property
    def margin(self) -> float:
        """Half the width of Student's 95% interval."""
        return float(margin(self.variance, self.df))

    @property
    def bounds(self) -> tuple[float, float]:
        """The ends of the 95% interval."""
        return self.value - self.margin, self.value + self.margin

    @property
    def p_value(self) -> float:
        """The two-sided p-value of Student's test that the value is 0."""
        t = abs(self.value) / np.sqrt(self.variance + TINY)
        return float(2 * stdtr(self.df, -t))


@dataclass(frozen=True)
class Statistic:
    """An estimate to first order: its error is the sum of `influence`, plus the bias from shrinkage.

    Sums, products and logs of statistics on the same rows follow by the delta method.
    """

    value: float
    influence: np.ndarray  # (rows,): each row's term of the error
    loadings: np.ndarray  # (rows,): the derivative of `value` in each row's outcome
    #: For each penalised fit, the independent parts of the bias, as standard deviations under its prior.
    bias: Mapping[object, np.ndarray] = field(default_factory=dict)

    def __add__(self, other: "Statistic") -> "Statistic":
        """The sum. Parts of the bias that come from the same fit are added, so that they can cancel."""
        bias = dict(self.bias)
        for fit, parts in other.bias.items():
            bias[fit] = bias[fit] + parts if fit in bias else parts
        influence = self.influence + other.influence
        return Statistic(self.value + other.value, influence, self.loadings + other.loadings, bias)

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + other.scaled(-1)

    def __mul__(self, other: "Statistic") -> "Statistic":
        """The product, with the error ``d(ab) = b da + a db``."""
        linearised = self.scaled(other.value) + other.scaled(self.value)
        return replace(linearised, value=self.value * other.value)

    def scaled(self, factor: float) -> "Statistic":
        """The statistic times a constant."""
        bias = {fit: factor * parts for fit, parts in self.bias.items()}
        return Statistic(factor * self.value, factor * self.influence, factor * self.loadings, bias)

    def log(self) -> "Statistic":
        """The log, with the error ``da / a``."""
        return replace(self.scaled(1 / self.value), value=float(np.log(self.value)))

    def logit(self) -> "Statistic":
        """``log(p / (1 - p))``, with the error ``dp / (p (1 - p))``."""
        linearised = self.scaled(1 / (self.value * (1 - self.value)))
        return replace(linearised, value=float(np.log(self.value / (1 - self.value))))

    def on_rows(self, sources: np.ndarray, rows: int) -> "Statistic":
        """The same statistic, with its per-row terms mapped back to a table of `rows` rows.

        `self.influence` (each row's term of the error) and `self.loadings` (the derivative in each row's
        outcome) are (n,), for n rows that were selected or repeated from that table. `sources` (n,) are their
        positions in it. Terms of repeated rows are summed, and rows that were not selected get 0.
        """
        influence = np.bincount(sources, self.influence, rows)
        loadings = np.bincount(sources, self.loadings, rows)
        return replace(self, influence=influence, loadings=loadings)

    def estimate(self, clusters: np.ndarray | None) -> Estimate:
        """The value, with its sandwich variance plus its expected squared shrinkage bias.

        `clusters` (rows,) are codes; with None each row is a cluster. The degrees of freedom are
        ``df = max(G - 1, 1)``, for the effective number of clusters ``G = (sum s)^2 / sum s^2``, where s is a
        cluster's sum of squared loadings (Carter, Schnepel and Steigerwald, Review of Economics and
        Statistics 99, 2017). With `clusters`, the sandwich is multiplied by ``1 + 1 / df``.

        `self.influence` (rows,) is each row's term of the error, and the sandwich is the sum of its squared
        cluster totals. `self.loadings` (rows,) are the value's derivatives in each row's outcome. `self.bias`
        has, for each ridge fit, the standard deviations (coefficients,) of independent parts of the bias.
        """
        totals = self.influence
        shares = (self.loadings / (abs(self.loadings).max() + TINY)) ** 2
        if clusters is not None:
            totals = np.bincount(clusters, totals)
            shares = np.bincount(clusters, shares)
        effective_clusters = shares.sum() ** 2 / (shares @ shares + TINY)
        df = max(effective_clusters - 1, 1)
        variance = totals @ totals
        if clusters is not None:
            variance *= 1 + 1 / df
        variance += sum(parts @ parts for parts in self.bias.values())
        return Estimate(float(self.value), float(variance), float(df))


@dataclass(frozen=True)
class Contrast:
    """What an estimator returns: the outcome under one value of the cause, compared with another."""

    effect: Statistic
    log_ratio: Statistic | None = None  # of the two means, where both are positive
    population: str = ""  # the rows over which it is the mean, unless those are all
    notes: tuple[str, ...] = ()
    #: The effect with a variance that holds where the sandwich is too small, as with few treated units.
    small_sample: Estimate | None = None

    @classmethod
    def of_means(cls, low: Statistic, high: Statistic, distance: float = 1.0) -> "Contrast":
        """``(high - low) / distance`` and, where both means are positive, ``log(high / low) / distance``."""
        effect = (high - low).scaled(1 / distance)
        if min(low.value, high.value) <= 0:
            return cls(effect)
        return cls(effect, (high.log() - low.log()).scaled(1 / distance))

    def on_rows(self, sources: np.ndarray, rows: int) -> "Contrast":
        """Apply `Statistic.on_rows` to the effect and to the log ratio."""
        log_ratio = None if self.log_ratio is None else self.log_ratio.on_rows(sources, rows)
        return replace(self, effect=self.effect.on_rows(sources, rows), log_ratio=log_ratio)

    def __sub__(self, other: "Contrast") -> "Contrast":
        """The difference of the effects and of the log ratios, such as total less direct."""
        log_ratio = self.log_ratio - other.log_ratio if self.log_ratio and other.log_ratio else None
        return replace(self, effect=self.effect - other.effect, log_ratio=log_ratio)

    def estimates(self, clusters: np.ndarray | None) -> tuple[Estimate, Estimate | None]:
        """The effect and the log ratio of means (or None), with sandwich variances over `clusters` (rows,).

        If there is a `small_sample` estimate, the effect takes its degrees of freedom and the larger of the
        two variances. The log ratio's variance then grows by the same factor. It always has the effect's df.
        """
        sandwich = self.effect.estimate(clusters)
        effect = sandwich
        if self.small_sample is not None:
            effect = self.small_sample._replace(variance=max(self.small_sample.variance, sandwich.variance))
        if self.log_ratio is None:
            return effect, None
        log_ratio = self.log_ratio.estimate(clusters)
        growth = effect.variance / (sandwich.variance or 1)
        return effect, Estimate(log_ratio.value, log_ratio.variance * growth, effect.df)


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """Combine the estimates from m imputations by Rubin's rules, or return the only one if m is 1.

    The variance is their mean variance plus ``(1 + 1 / m)`` times the variance between them.
    """
    if len(estimates) == 1:
        return estimates[0]
    values, variances, dfs = np.array(estimates).T  # each (m,); an `Estimate` is this triple
    between = (1 + 1 / len(values)) * values.var(ddof=1)
    total = variances.mean() + between
    df = rubin_df(between / (total + TINY), len(values), dfs.mean())
    return Estimate(float(values.mean()), float(total), float(df))


def p_value_of_differences(
    estimates: Sequence[Estimate], cluster_errors: Sequence[pd.Series | None] = ()
) -> float:
    """The p-value of Welch's F test (Biometrika 38, 1951) that the estimates have one mean.

    Estimates with a variance of 0 are left out. It is NaN if fewer than two remain. They are taken as
    independent, except where they share clusters. `cluster_errors` is empty, or has an item per estimate:
    its terms of error, indexed by common integer codes of clusters from 0, or None if it has no clusters.

    For k estimates with normalised inverse-variance weights w, let ``c = sum((1 - w)^2 / df) / (k^2 - 1)``.
    Q is the precision-weighted sum of squares about the weighted mean. It has the mean ``tr(M)`` and the
    variance ``2 tr(M^2)``, where ``M = (I - sqrt(w) sqrt(w)') R`` for the correlations R. So
    ``Q / tr(M) / (1 + 2 (k - 2) c)`` is referred to ``F(tr(M)^2 / tr(M^2), 1 / (3 c))``. For independent
    estimates both traces are k - 1.
    """
    usable = [place for place, each in enumerate(estimates) if each.variance > 0]
    k = len(usable)
    if k < 2:
        return np.nan
    values, variances, dfs = np.array(estimates)[usable].T
    shares = (1 / variances) / (1 / variances).sum()
    squares = ((values - shares @ values) ** 2 / variances).sum()
    correction = ((1 - shares) ** 2 / dfs).sum() / (k**2 - 1) + 1e-12  # above 0 also for infinite df

    correlations = _correlations([cluster_errors[place] for place in usable if cluster_errors], variances)
    with_mean = correlations @ np.sqrt(shares)
    of_mean = np.sqrt(shares) @ with_mean
    trace = k - of_mean
    trace_of_square = correlations.power(2).sum() - 2 * with_mean @ with_mean + of_mean**2
    statistic = squares / trace / (1 + 2 * (k - 2) * correction)
    return float(fdtrc(trace**2 / trace_of_square, 1 / (3 * correction), statistic))


def _correlations(cluster_errors: Sequence[pd.Series | None], variances: np.ndarray) -> sparse.csr_array:
    """The correlations (k, k) of estimates with these `variances` (k,), through the clusters that they share.

    The covariance of two is the sum over clusters of the products of their `cluster_errors`. Each Series is
    one estimate's terms of error, indexed by non-negative integer codes of clusters that all the Series
    share. None stands for an estimate without clusters, which is uncorrelated with the rest; an empty
    sequence is None for all k. The variances must be positive, and at least the sums of squared terms.
    """
    count = len(variances)
    identity = sparse.csr_array(sparse.identity(count))
    known = {place: errors for place, errors in enumerate(cluster_errors) if errors is not None}
    if not known:
        return identity
    errors = pd.concat(known)
    places, clusters = errors.index.to_frame().to_numpy().T
    scaled = errors.to_numpy() / np.sqrt(variances[places])
    by_cluster = sparse.csr_array((scaled, (places, clusters)), shape=(count, clusters.max() + 1))
    between = sparse.triu(by_cluster @ by_cluster.T, 1)
    return identity + between + between.T


def two_stage_least_squares(
    outcome: np.ndarray, regressors: np.ndarray, instruments: np.ndarray, wanted: int = 1
) -> list[Statistic]:
    """The first `wanted` coefficients of `outcome` (rows,) on `regressors` (rows, k), with HC1 influence.

    They are ``pinv(P X) y``, where P projects on `instruments` (rows, m). No constant is added. It raises
    `UndeterminedError` if a wanted coefficient is aliased, or under two degrees of freedom are left.

    `instruments` must include the exogenous regressors. Each result holds the coefficient, its influence
    (rows,) and its loadings (rows,). The loadings are its derivatives in each row's outcome. The influence is
    the loadings times the residuals, times ``sqrt(rows / (rows - rank of the instruments))``.
    """
    # Columns of unit length, so that collinearity is judged whatever their units.
    scales = np.linalg.norm(regressors, axis=0) + TINY
    instruments = instruments / (np.linalg.norm(instruments, axis=0) + TINY)
    first_stage = instruments @ ols(instruments, regressors / scales)
    inverse = np.linalg.pinv(first_stage, COLLINEAR)
    identified = np.allclose((inverse @ first_stage).diagonal()[:wanted], 1)
    residual_df = len(outcome) - np.linalg.matrix_rank(instruments)
    if residual_df < 2 or not identified:
        raise UndeterminedError(notes.TOO_FEW_ROWS)
    loadings = inverse / scales[:, None]  # (k, rows)
    coefficients = loadings @ outcome
    residuals = (outcome - regressors @ coefficients) * np.sqrt(len(outcome) / residual_df)
    return [Statistic(coefficients[j], loadings[j] * residuals, loadings[j]) for j in range(wanted)]


def first_slope(outcome: np.ndarray, regressors: np.ndarray) -> Statistic:
    """The least-squares coefficient of the first of `regressors` (rows, k), with HC1 influence."""
    return two_stage_least_squares(outcome, regressors, regressors)[0]
