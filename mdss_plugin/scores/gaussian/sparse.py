"""The likelihood of a mechanism that most domains keep, and from which a few depart far.

The baseline is ``child = a + w . terms + N(0, s^2)``. Each domain is in one of `STATES`. A parameter of a
domain's own is integrated out by Laplace's method, under a Cauchy prior on its distance from the baseline.
"""

from dataclasses import dataclass

import numpy as np

from ...constants import IMPOSSIBLE, TINY
from ...regression import least_squares, log_sum_exp, weighted_sums
from .regressions import Regressions, small_sample_cost

#: A domain keeps the baseline; has its own mean, noise or both; has both with w = 0; has everything.
STATES = ("kept", "mean", "noise", "mean and noise", "cut", "replaced")
KEPT, MEAN, NOISE, MEAN_AND_NOISE, CUT, REPLACED = range(len(STATES))
_SHARES_MEAN = np.array([1.0, 0, 1, 0, 0, 0])
_SHARES_NOISE = np.array([1.0, 1, 0, 0, 0, 0])
_SHARES_WEIGHTS = np.array([1.0, 1, 1, 1, 0, 0])
ALTERNATIONS = 2
FAINT_SHARE = 0.1  # of the largest departure's evidence


@dataclass(frozen=True)
class SharedMechanism:
    """Candidates for the shared mechanism. Arrays end in the axes (candidates, batch)."""

    contrast: np.ndarray  # (q, ...): (-w, 1)
    intercept: np.ndarray
    variance: np.ndarray
    log_volume: np.ndarray  # what integrating out a and w adds, as in the dense model


@dataclass(frozen=True)
class SparseFit:
    """How each domain fits under each candidate. Arrays end in the axes (candidates, batch, domains)."""

    baseline: SharedMechanism
    likelihoods: np.ndarray  # (states, ...): log likelihoods, less the prices
    shifts: np.ndarray  # the domain's mean residual
    squares: np.ndarray  # the residuals' sum of squares about that mean
    variances: np.ndarray  # (states, ...): of the noise

    def of_one(self, row: int, terms: int) -> "SparseFit":
        """One of the batch, without the padding after its `terms`."""
        contrast, *rest = (array[..., [row]] for array in vars(self.baseline).values())
        arrays = self.likelihoods, self.shifts, self.squares, self.variances
        baseline = SharedMechanism(contrast[[*range(terms), -1]], *rest)
        return SparseFit(baseline, *(array[..., [row], :] for array in arrays))

    @property
    def totals(self) -> np.ndarray:
        """The log likelihood summed over assignments in which some domain departs: (candidates, batch)."""
        anything, kept = log_sum_exp(self.likelihoods).sum(axis=-1), self.likelihoods[KEPT].sum(axis=-1)
        return (
            anything + np.log(-np.expm1(np.minimum(kept - anything, -1e-12))) - self.baseline.log_volume / 2
        )


def fit_departures(
    regressions: Regressions,
    price: float,
    noise_may_change: np.ndarray | bool = True,
    reference: int | None = None,
) -> SparseFit:
    """Alternate between assigning domains to states and refitting the baseline.

    A departure costs ``price + log(domains)``, or nothing at a known target. `reference` keeps the baseline.
    """
    states = _States(regressions, price, noise_may_change, reference)
    departures = states.under(_starts(regressions, reference))
    for turn in range(ALTERNATIONS):
        departures = states.under(_refit(regressions, departures, first=turn == 0))
    return departures


class _States:
    """The log likelihood of each domain in each state. What no baseline affects is computed once."""

    def __init__(
        self,
        regressions: Regressions,
        price: float,
        noise_may_change: np.ndarray | bool,
        reference: int | None,
    ) -> None:
        self.regressions = regressions
        self.counts = counts = np.maximum(regressions.counts, 1)
        self.mean_counts = regressions.mean_rows
        self.floor = regressions.least_variance[:, None]
        naming = price + np.log(regressions.active.sum(axis=-1, keepdims=True))
        self.price = np.where(regressions.active, naming * ~regressions.targeted, IMPOSSIBLE)
        if reference is not None:
            self.price[:, reference] = IMPOSSIBLE
        # Laplace's term for a log variance, whose posterior has the variance 2 / n.
        self.noise_price = np.log(np.pi * np.maximum(counts / (4 * np.pi), 1) ** 0.5)
        self.noise_price += small_sample_cost(2, counts)
        self.mean_price = np.log(np.pi * (np.maximum(self.mean_counts, 1) / (2 * np.pi)) ** 0.5)
        self.same_noise = np.logical_not(noise_may_change).reshape(-1, 1)
        # Without parents that vary, being cut or replaced is the same as another state.
        self.weights_price = np.where(regressions.own.rank > 0, 0, IMPOSSIBLE)

        spread = regressions.scatter[-1, -1]
        self.cut_variance = np.maximum(spread / counts, self.floor)
        self.cut = self._own_noise(spread, self.cut_variance, 1.0) - self.weights_price
        self.cut -= self._own_mean(regressions.means[-1], self.cut_variance, 1.0)
        self.own_variance = np.maximum(regressions.own.squares / counts, self.floor)

    def under(self, baseline: SharedMechanism) -> SparseFit:
        regressions, variance = self.regressions, baseline.variance[..., None]
        squares = regressions.squares(baseline.contrast)
        shifts = (
            np.einsum("isb,ibk->sbk", baseline.contrast, regressions.means) - baseline.intercept[..., None]
        )
        whole = squares + regressions.mean_counts * shifts**2
        variances = np.empty((len(STATES), *squares.shape))
        variances[[KEPT, MEAN]], variances[CUT], variances[REPLACED] = (
            variance,
            self.cut_variance,
            self.own_variance,
        )
        variances[NOISE], variances[MEAN_AND_NOISE] = np.maximum(
            np.array([whole, squares]) / self.counts, self.floor
        )

        likelihoods = np.empty_like(variances)
        constant = regressions.counts * np.log(2 * np.pi * variance)
        likelihoods[KEPT] = -(constant + whole / variance) / 2
        likelihoods[MEAN] = -(constant + squares / variance) / 2 - self._own_mean(shifts, variance, variance)
        likelihoods[NOISE] = self._own_noise(whole, variances[NOISE], variance)
        likelihoods[MEAN_AND_NOISE] = self._own_noise(squares, variances[MEAN_AND_NOISE], variance)
        likelihoods[MEAN_AND_NOISE] -= self._own_mean(shifts, variances[MEAN_AND_NOISE], variance)
        likelihoods[CUT] = self.cut
        likelihoods[REPLACED] = self._own_noise(regressions.own.squares, self.own_variance, variance)
        likelihoods[REPLACED] -= self._own_mean(shifts, self.own_variance, variance)
        likelihoods[REPLACED] -= regressions.own.price + self.weights_price
        if self.same_noise.any():
            # A cut or replaced domain must then earn its state by its weights alone.
            likelihoods[CUT:] -= (
                np.maximum(likelihoods[MEAN_AND_NOISE] - likelihoods[MEAN], 0) * self.same_noise
            )
            likelihoods[NOISE:CUT] = np.where(self.same_noise, -IMPOSSIBLE, likelihoods[NOISE:CUT])
        likelihoods[MEAN:] -= self.price
        return SparseFit(baseline, likelihoods, shifts, squares, variances)

    def _own_noise(self, squares: np.ndarray, variance: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
        """The log likelihood under an own `variance`, where ``log(variance / usual)`` is standard Cauchy."""
        fit = -(self.regressions.counts * np.log(2 * np.pi * variance) + squares / variance) / 2
        return fit - self.noise_price - np.log1p(np.log(variance / usual) ** 2)

    def _own_mean(self, shift: np.ndarray, variance: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
        """The price of an own mean, where ``shift / sqrt(usual)`` is standard Cauchy."""
        return np.maximum(self.mean_price + np.log((usual + shift**2) / np.sqrt(usual * variance)), 0)


def _starts(regressions: Regressions, reference: int | None) -> SharedMechanism:
    """The domain that its parents explain best, and the median of the domains' own fits."""
    own, pooled, varying = regressions.own, regressions.pooled, regressions.varying
    df = regressions.counts - 1 - own.rank
    sound = df > 2 * own.rank + 2
    contrasts = np.repeat(pooled.contrast[..., None], sound.shape[-1], axis=-1)
    contrasts[:varying] = np.where(sound & (own.rank > 0), -own.weights, contrasts[:varying])
    usual = (pooled.squares / regressions.rows)[:, None]
    variances = np.where(sound, own.squares / np.maximum(df, 1), usual)

    batch = np.arange(len(sound))
    if reference is None:
        explained = np.log(regressions.scatter[-1, -1] / own.squares + TINY) * (own.rank > 0)
        best = np.where(sound, explained - own.price / np.maximum(regressions.counts, 1), -IMPOSSIBLE)
        chosen = (best + 1e-6 * regressions.counts + 1e-9 * variances).argmax(axis=-1)
    else:
        chosen = np.full(len(batch), reference)
    contrast = np.stack([contrasts[:, batch, chosen], _median(contrasts, regressions.active)], axis=1)
    shifts = np.einsum("isb,ibk->sbk", contrast, regressions.means)
    intercept = np.array([shifts[0, batch, chosen], _median(shifts[1], regressions.active)])
    variance = np.array([variances[batch, chosen], _median(variances, regressions.active)])
    variance = np.maximum(variance, regressions.least_variance)
    used = slice(None if reference is None else 1)
    return SharedMechanism(contrast[:, used], intercept[used], variance[used], np.zeros_like(variance[used]))


def _median(values: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Over the active domains: (..., batch, domains) to (..., batch)."""
    ordered = np.sort(np.where(active, values, np.inf))
    count = active.sum(axis=-1)
    batch = np.arange(len(active))
    return (ordered[..., batch, (count - 1) // 2] + ordered[..., batch, count // 2]) / 2


def _refit(regressions: Regressions, departures: SparseFit, first: bool) -> SharedMechanism:
    """Weighted least squares, in which each domain informs what its likeliest state shares."""
    likelihoods = departures.likelihoods
    margins = np.where(regressions.active, likelihoods.max(axis=0) - likelihoods[KEPT], np.inf)
    states = likelihoods.argmax(axis=0)
    states[margins == margins.min(axis=-1, keepdims=True)] = KEPT  # some domain must keep the baseline
    if first:
        # A domain that is left out is fitted worse, and so stays out. One candidate takes the faint ones in.
        faint = margins[-1] < FAINT_SHARE * np.where(regressions.active, margins[-1], 0).max(axis=-1)[:, None]
        states[-1][faint] = KEPT
    own_variance = np.where(
        states == NOISE, departures.variances[NOISE], departures.variances[MEAN_AND_NOISE]
    )
    shares_noise, shares_mean = _SHARES_NOISE[states], _SHARES_MEAN[states] * regressions.mean_counts
    precisions = np.where(shares_noise, 1, departures.baseline.variance[..., None] / own_variance)

    weights = precisions * shares_mean
    ones = weights.sum(axis=-1)
    centre = np.einsum("ibk,sbk->isb", regressions.means, weights) / ones
    offsets = regressions.means[:, None] - centre[..., None]
    gram = np.einsum("isbk,jsbk->ijsb", offsets * weights, offsets)
    fit = least_squares(gram + weighted_sums(regressions.scatter, precisions * _SHARES_WEIGHTS[states]))

    contrast = fit.contrast
    squares = regressions.squares(contrast) + shares_mean * np.einsum("isb,isbk->sbk", contrast, offsets) ** 2
    variance = (shares_noise * squares).sum(axis=-1) / (shares_noise * regressions.counts).sum(axis=-1)
    shown = (precisions * _SHARES_WEIGHTS[states] * regressions.counts).sum(axis=-1) / regressions.rows
    # Relative to the pooled fit on as many rows, so that a term that never varies adds nothing.
    log_volume = np.log(ones / regressions.rows) + fit.log_determinant - regressions.pooled.log_determinant
    log_volume -= len(fit.pivots) * np.log(shown)
    variance = np.maximum(variance, regressions.least_variance)
    return SharedMechanism(contrast, (contrast * centre).sum(axis=0), variance, log_volume)
