"""Estimates with each row's part in their error, and the intervals and tests that follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from ...constants import INTERVAL_LEVEL, TINY
from ...errors import InputError


class UndeterminedError(InputError):
    """The rows do not determine the effect."""


class Estimate(NamedTuple):
    value: float
    variance: float
    df: float = np.inf  # the degrees of freedom of the variance

    @property
    def margin(self) -> float:
        """Half the width of Student's 95% interval."""
        return float(stdtrit(self.df, INTERVAL_LEVEL) * np.sqrt(self.variance))

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value - self.margin, self.value + self.margin

    @property
    def p_value(self) -> float:
        """Two-sided, against 0."""
        return float(2 * stdtr(self.df, -abs(self.value) / np.sqrt(self.variance + TINY)))


@dataclass(frozen=True)
class Statistic:
    """An estimate to first order: its error is the sum of `influence`, plus the bias from shrinkage.

    Sums, multiples and smooth functions of statistics on the same rows follow by the delta method.
    """

    value: float
    influence: np.ndarray  # (rows,)
    loadings: np.ndarray  # (rows,): how far a unit of each row's outcome moves it
    #: For each penalised fit, the independent parts of the bias, as standard deviations under its prior.
    bias: Mapping[object, np.ndarray] = field(default_factory=dict)

    def __add__(self, other: "Statistic") -> "Statistic":
        bias = dict(self.bias)
        for fit, parts in other.bias.items():
            bias[fit] = bias[fit] + parts if fit in bias else parts
        return Statistic(
            self.value + other.value, self.influence + other.influence, self.loadings + other.loadings, bias
        )

    def __sub__(self, other: "Statistic") -> "Statistic":
        return self + other.scaled(-1)

    def __mul__(self, other: "Statistic") -> "Statistic":
        return replace(self.scaled(other.value) + other.scaled(self.value), value=self.value * other.value)

    def scaled(self, factor: float) -> "Statistic":
        bias = {fit: factor * parts for fit, parts in self.bias.items()}
        return Statistic(factor * self.value, factor * self.influence, factor * self.loadings, bias)

    def log(self) -> "Statistic":
        return replace(self.scaled(1 / self.value), value=float(np.log(self.value)))

    def on_rows(self, sources: np.ndarray, rows: int) -> "Statistic":
        """The same on a table of so many `rows`, from whose rows `sources` its own were taken."""
        influence, loadings = (np.bincount(sources, each, rows) for each in (self.influence, self.loadings))
        return replace(self, influence=influence, loadings=loadings)

    def estimate(self, clusters: np.ndarray | None) -> Estimate:
        """The sandwich variance, over `clusters` or rows.

        Its degrees of freedom are the effective number of clusters, less one (Carter, Schnepel and
        Steigerwald, Review of Economics and Statistics 99, 2017).
        """
        totals, shares = self.influence, (self.loadings / (abs(self.loadings).max() + TINY)) ** 2
        if clusters is not None:
            totals, shares = np.bincount(clusters, totals), np.bincount(clusters, shares)
        df = max(shares.sum() ** 2 / (shares @ shares + TINY) - 1, 1)
        variance = totals @ totals * (1 if clusters is None else 1 + 1 / df)
        variance += sum(parts @ parts for parts in self.bias.values())
        return Estimate(float(self.value), float(variance), float(df))


@dataclass(frozen=True)
class Contrast:
    """What an estimator returns."""

    effect: Statistic
    log_ratio: Statistic | None = None  # of the two means, where both are positive
    population: str = ""  # the rows over which it is the mean, unless those are all
    notes: tuple[str, ...] = ()
    least: Estimate | None = None  # with a variance that holds where the sandwich is too small

    @classmethod
    def of_means(cls, low: Statistic, high: Statistic, distance: float | None) -> "Contrast":
        """`distance` is that between the cause's values, where the effect is per unit."""
        effect = (high - low).scaled(1 / (distance or 1))
        if min(low.value, high.value) <= 0:
            return cls(effect)
        return cls(effect, (high.log() - low.log()).scaled(1 / (distance or 1)))

    def on_rows(self, sources: np.ndarray, rows: int) -> "Contrast":
        """See `Statistic.on_rows`."""
        log_ratio = self.log_ratio and self.log_ratio.on_rows(sources, rows)
        return replace(self, effect=self.effect.on_rows(sources, rows), log_ratio=log_ratio)

    def __sub__(self, other: "Contrast") -> "Contrast":
        log_ratio = self.log_ratio - other.log_ratio if self.log_ratio and other.log_ratio else None
        return replace(self, effect=self.effect - other.effect, log_ratio=log_ratio, least=None)


def pooled(estimates: Sequence[Estimate]) -> Estimate:
    """Over imputations, by Rubin's rules, with Barnard and Rubin's (1999) degrees of freedom."""
    if len(estimates) == 1:
        return estimates[0]
    values, variances, dfs = np.array(estimates).T
    between = (1 + 1 / len(values)) * values.var(ddof=1)
    total = variances.mean() + between
    missing = min(between / (total + TINY), 0.99)
    df = 1 / (missing**2 / (len(values) - 1) + 1 / (dfs.mean() * (1 - missing)))
    return Estimate(float(values.mean()), float(total), max(float(df), 1))


def p_value_of_differences(estimates: Sequence[Estimate]) -> float:
    """Welch's (Biometrika 38, 1951) test that independent estimates have one mean."""
    usable = [each for each in estimates if each.variance > 0]
    count = len(usable)
    if count < 2:
        return np.nan
    values, variances, dfs = np.array(usable).T
    shares = 1 / variances / (1 / variances).sum()
    spread = ((values - shares @ values) ** 2 / variances).sum() / (count - 1)
    correction = ((1 - shares) ** 2 / dfs).sum() / (count**2 - 1) + 1e-12
    return float(fdtrc(count - 1, 1 / (3 * correction), spread / (1 + 2 * (count - 2) * correction)))


def two_stage_least_squares(
    outcome: np.ndarray, regressors: np.ndarray, instruments: np.ndarray, wanted: int = 1
) -> list[Statistic]:
    """The first `wanted` coefficients. The matrices are (rows, k), and hold no constant.

    With the regressors as their own instruments it is least squares.
    """
    scales = np.linalg.norm(regressors, axis=0) + TINY
    instruments = instruments / (np.linalg.norm(instruments, axis=0) + TINY)
    fitted = instruments @ np.linalg.lstsq(instruments, regressors / scales, rcond=1e-9)[0]
    inverse = np.linalg.pinv(fitted, 1e-9)
    spare = len(outcome) - np.linalg.matrix_rank(instruments)
    if spare < 2 or not np.allclose((inverse @ fitted).diagonal()[:wanted], 1):
        raise UndeterminedError("they are too few, or the cause does not vary beside what is adjusted for")
    loadings = inverse / scales[:, None]
    coefficients = loadings @ outcome
    residuals = (outcome - regressors @ coefficients) * np.sqrt(len(outcome) / spare)
    return [Statistic(coefficients[j], loadings[j] * residuals, loadings[j]) for j in range(wanted)]
