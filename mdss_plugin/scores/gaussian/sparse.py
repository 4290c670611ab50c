"""The likelihood of a mechanism that most domains keep, and from which a few depart far.

The baseline is ``child = a + w . terms + N(0, s^2)``. Each domain is in one of `STATES`. A parameter of a
domain's own is integrated out by Laplace's method, under a Cauchy prior on its distance from the baseline.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...constants import IMPOSSIBLE, TINY
from ...regression import least_squares, log_sum_exp, weighted_sums
from .regressions import Regressions, small_sample_cost

#: A domain keeps the baseline; has its own mean, noise or both; has both with w = 0; has everything.
STATES = ("kept", "mean", "noise", "mean and noise", "cut", "replaced")
KEPT, MEAN, NOISE, MEAN_AND_NOISE, CUT, REPLACED = range(len(STATES))
#: By state, whether a domain shares this part of the baseline.
SHARES_MEAN = np.array([1, 0, 1, 0, 0, 0], bool)
SHARES_NOISE = np.array([1, 1, 0, 0, 0, 0], bool)
SHARES_WEIGHTS = np.array([1, 1, 1, 1, 0, 0], bool)
#: A departure with less than this share of the largest one's evidence may be an artefact of the start.
FAINT_SHARE = 0.1


@dataclass(frozen=True)
class SharedMechanism:
    """Candidates for the baseline. Arrays end in the axes (candidates, batch)."""

    contrast: np.ndarray  # (q, ...): (-w, 1)
    intercept: np.ndarray
    variance: np.ndarray
    log_determinant: np.ndarray  # of the information on a and w, relative to that of the pooled fit


@dataclass(frozen=True)
class SparseFit:
    """How each domain fits under each candidate. Arrays end in the axes (candidates, batch, domains)."""

    baseline: SharedMechanism
    likelihoods: np.ndarray  # (states, ...): log likelihoods, less the costs
    shifts: np.ndarray  # the domain's mean residual
    squares: np.ndarray  # the residuals' sum of squares about that mean
    variances: np.ndarray  # (states, ...): of the noise

    def of_one(self, member: int, terms: int) -> "SparseFit":
        """One `member` of the batch, without the padding that follows its first `terms` terms."""
        # `contrast` is (q, candidates, batch), with the child last. Other arrays end in (batch[, domains]).
        one = slice(member, member + 1)
        baseline = SharedMechanism(
            self.baseline.contrast[[*range(terms), -1], :, one],
            self.baseline.intercept[:, one],
            self.baseline.variance[:, one],
            self.baseline.log_determinant[:, one],
        )
        by_domain = (self.likelihoods, self.shifts, self.squares, self.variances)
        return SparseFit(baseline, *(array[..., one, :] for array in by_domain))

    @cached_property
    def totals(self) -> np.ndarray:
        """The log likelihood (candidates, batch) that at least one domain has parameters of its own.

        `likelihoods` (states, candidates, batch, domains) are logs, with the prior odds included, under each
        candidate for the common regression `baseline`. State `KEPT` shares that regression, and every other
        has some parameters of its own. Domains are independent, so the sum over all assignments of states is
        a product of sums. The assignment with all `KEPT` is taken out, but a share of 1e-12 always remains.
        Integrating out the common intercept and slopes by Laplace's method takes off half the log determinant
        of their information, which is relative to that of the pooled fit.
        """
        any_states = log_sum_exp(self.likelihoods).sum(axis=-1)
        all_kept = self.likelihoods[KEPT].sum(axis=-1)
        departing_share = -np.expm1(np.minimum(all_kept - any_states, -1e-12))
        return any_states + np.log(departing_share) - self.baseline.log_determinant / 2


def fit_departures(
    regressions: Regressions,
    cost: float,
    noise_may_change: np.ndarray | bool = True,
    reference: int | None = None,
) -> SparseFit:
    """Fit a common regression from which a few domains differ, by two rounds of classification EM.

    Each round gives every domain its likeliest set of own parameters, and refits. In the first, one
    candidate ignores faint departures. Having any own parameters costs ``cost + log(domains)`` nats, or 0 at
    a known intervention, and is barred in the `reference` domain. `noise_may_change` is one flag or (batch,).

    Returns the candidate common fits, and each domain's log likelihoods under them.
    """
    states = _States(regressions, cost, noise_may_change, reference)
    departures = states.under(_starting_baselines(regressions, reference))
    for keep_faint in (True, False):
        assigned = _likeliest_states(departures.likelihoods, regressions.active, keep_faint)
        departures = states.under(_refitted_baseline(regressions, departures, assigned))
    return departures


class _States:
    """The log likelihood of each domain in each state. What no baseline affects is computed once."""

    def __init__(
        self,
        regressions: Regressions,
        cost: float,
        noise_may_change: np.ndarray | bool,
        reference: int | None,
    ) -> None:
        """Compute each domain's penalties in nats (batch, domains) for having its own mean, noise or slopes.

        Differing at all costs ``cost + log(domains in use)``, or 0 at a known intervention (`targeted`). It
        is barred, by the huge penalty `IMPOSSIBLE`, in the `reference` domain and in those not in use
        (`active`). Each own parameter then pays an Occam factor, and a variance also AICc's term for two
        parameters. `noise_may_change` is one flag or (batch,).

        Also computes the noise variance of a domain that has all its own parameters ("replaced"), and the
        variance and penalised log likelihood of one where the parents have no effect ("cut").
        """
        self._regressions = regressions
        # `counts` and `mean_rows` (batch, domains) are the effective rows n of the scatter and the means.
        # `least_variance` (batch,), that of the child's rounding, is a floor for every variance.
        self._counts = counts = np.maximum(regressions.counts, 1)
        self._least_variance = regressions.least_variance[:, None]
        self._same_noise = np.logical_not(noise_may_change).reshape(-1, 1)

        departure_cost = cost + np.log(regressions.active.sum(axis=-1, keepdims=True))
        self._departure_cost = np.where(
            regressions.active, departure_cost * ~regressions.targeted, IMPOSSIBLE
        )
        if reference is not None:
            self._departure_cost[:, reference] = IMPOSSIBLE
        # By Laplace's method a parameter with the posterior variance t costs log(pi / sqrt(2 pi t)) at the
        # centre of a standard Cauchy prior. A log variance has t = 2 / n, and a standardised mean t = 1 / n.
        # With few rows, the variance still costs log(pi), and the mean counts one row.
        self._noise_cost = np.log(np.pi * np.maximum(counts / (4 * np.pi), 1) ** 0.5)
        self._noise_cost += small_sample_cost(2, counts)
        self._mean_cost = np.log(np.pi * (np.maximum(regressions.mean_rows, 1) / (2 * np.pi)) ** 0.5)
        # Without parents that vary, being cut or replaced is the same as another state.
        without_weights = np.where(regressions.own.rank > 0, 0, IMPOSSIBLE)
        # `own` is each domain's separate fit: its rank, its BIC and AICc penalty, its residual squares.
        self._weights_cost = regressions.own.cost + without_weights
        self._replaced_variance = self._own_variance(regressions.own.squares)

        # A cut domain is compared with the standardised child itself, which has mean 0 and variance 1.
        # `scatter` is (q, q, batch, domains) and `means` (q, batch, domains), with the child last.
        child_squares = regressions.scatter[-1, -1]
        self._cut_variance = self._own_variance(child_squares)
        self._cut_likelihood = (
            self._own_noise_likelihood(child_squares, self._cut_variance, 1.0) - without_weights
        )
        self._cut_likelihood -= self._own_mean_cost(regressions.means[-1], self._cut_variance, 1.0)

    def under(self, baseline: SharedMechanism) -> SparseFit:
        """Each domain's penalised log likelihood and noise variance in each state, given a common regression.

        In index order, a domain shares the common regression `baseline` (`KEPT`); has its own `MEAN`, `NOISE`
        or `MEAN_AND_NOISE`; has both and no effect of the parents (`CUT`); or has its own slopes too
        (`REPLACED`). Each own parameter pays an Occam factor, and every state but `KEPT` the prior log odds
        `_departure_cost`. Residuals are squared about the domain's mean if that is its own, and else about 0.
        Where `_same_noise` (batch, 1), the states `NOISE` and `MEAN_AND_NOISE` are barred, and the last two
        lose what `MEAN_AND_NOISE` gains over `MEAN`, if anything. That is an own variance's gain under the
        common slopes, so they must beat every account that keeps those slopes.

        Likelihoods and variances are (states, candidates, batch, domains). Also returns each domain's mean
        residual and the sum of squares about it, both (candidates, batch, domains).
        """
        regressions = self._regressions
        # `baseline` has a `contrast` ``(-slopes, 1)`` (q, candidates, batch), and an `intercept` and a noise
        # `variance` (candidates, batch).
        usual = baseline.variance[..., None]
        shifts = regressions.mean_residuals(baseline.contrast) - baseline.intercept[..., None]
        about_mean = regressions.squares(baseline.contrast)
        about_zero = about_mean + regressions.mean_counts * shifts**2

        variances = np.empty((len(STATES), *shifts.shape))
        variances[KEPT] = variances[MEAN] = usual
        variances[NOISE] = self._own_variance(about_zero)
        variances[MEAN_AND_NOISE] = self._own_variance(about_mean)
        variances[CUT] = self._cut_variance
        variances[REPLACED] = self._replaced_variance

        likelihoods = np.empty_like(variances)
        likelihoods[KEPT] = self._log_density(about_zero, usual)
        likelihoods[MEAN] = self._log_density(about_mean, usual) - self._own_mean_cost(shifts, usual, usual)
        likelihoods[NOISE] = self._own_noise_likelihood(about_zero, variances[NOISE], usual)
        likelihoods[MEAN_AND_NOISE] = self._own_noise_likelihood(about_mean, variances[MEAN_AND_NOISE], usual)
        likelihoods[MEAN_AND_NOISE] -= self._own_mean_cost(shifts, variances[MEAN_AND_NOISE], usual)
        likelihoods[CUT] = self._cut_likelihood
        likelihoods[REPLACED] = self._own_noise_likelihood(
            regressions.own.squares, self._replaced_variance, usual
        )
        likelihoods[REPLACED] -= (
            self._own_mean_cost(shifts, self._replaced_variance, usual) + self._weights_cost
        )
        if self._same_noise.any():
            # Where the noise may not change, a cut or replaced domain must be shown by its slopes.
            noise_gain = np.maximum(likelihoods[MEAN_AND_NOISE] - likelihoods[MEAN], 0)
            likelihoods[CUT:] -= noise_gain * self._same_noise
            likelihoods[NOISE:CUT] = np.where(self._same_noise, -IMPOSSIBLE, likelihoods[NOISE:CUT])
        likelihoods[MEAN:] -= self._departure_cost
        return SparseFit(baseline, likelihoods, shifts, about_mean, variances)

    def _own_variance(self, squares: np.ndarray) -> np.ndarray:
        """``squares / n`` (..., batch, domains), but no less than the variance of the child's rounding."""
        return np.maximum(squares / self._counts, self._least_variance)

    def _log_density(self, squares: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """The log density (..., batch, domains) of N(0, `variance`) residuals with this sum of `squares`."""
        # `counts` (batch, domains) is the effective number of residuals.
        return -(self._regressions.counts * np.log(2 * np.pi * variance) + squares / variance) / 2

    def _own_noise_likelihood(
        self, squares: np.ndarray, variance: np.ndarray, usual: np.ndarray | float
    ) -> np.ndarray:
        """The Gaussian log likelihood (..., batch, domains) of residual `squares`, with a variance by domain.

        Laplace's method integrates that out at `variance`; ``log(variance / usual)`` is standard Cauchy.
        That costs `_noise_cost` (batch, domains) at the prior's centre, and ``log(1 + log_ratio^2)`` more.
        """
        log_ratio = np.log(variance / usual)
        return self._log_density(squares, variance) - self._noise_cost - np.log1p(log_ratio**2)

    def _own_mean_cost(
        self, shift: np.ndarray, variance: np.ndarray, usual: np.ndarray | float
    ) -> np.ndarray:
        """The nats (..., batch, domains) that a domain's own mean `shift` costs, by Laplace's method.

        `usual` is the common noise variance, `variance` the domain's, and ``shift / sqrt(usual)`` is standard
        Cauchy. That gives ``_mean_cost + log(1 + shift^2 / usual) + log(usual / variance) / 2``, at least 0.
        """
        return np.maximum(self._mean_cost + np.log((usual + shift**2) / np.sqrt(usual * variance)), 0)


def _starting_baselines(regressions: Regressions, reference: int | None) -> SharedMechanism:
    """Two starts for the regression that most domains share: the best-explained domain's, and the median.

    The median is taken over the domains in use (`active`), for each parameter separately. With a `reference`
    domain, its fit is the only start. A domain with at most ``2 rank + 2`` residual df has the pooled slopes
    and variance in place of its own, and one of rank 0 has the pooled slopes. Terms after the first
    `varying`, which are splines or contrasts, always have the pooled slopes.

    Returns the contrast ``(-slopes, 1)`` (q, starts, batch) over the terms and the child, and the
    intercept, the noise variance and a log determinant of 0, each (starts, batch). The variance is at least
    that of the child's rounding.
    """
    # Each domain's separate fit on the first `varying` terms, one per parent. Its slopes `weights` are
    # (varying, batch, domains), and its `rank` and residual `squares` (batch, domains).
    own = regressions.own
    df = regressions.counts - 1 - own.rank
    enough_rows = df > 2 * own.rank + 2
    # (q, batch, domains).
    contrasts = np.repeat(regressions.pooled.contrast[..., None], df.shape[-1], axis=-1)
    np.copyto(contrasts[: regressions.varying], -own.weights, where=enough_rows & (own.rank > 0))
    variances = np.where(enough_rows, own.squares / np.maximum(df, 1), regressions.pooled_variance[:, None])

    batch = np.arange(len(df))
    chosen = _best_explained(regressions, enough_rows, variances) if reference is None else reference
    contrast = np.stack(
        [contrasts[:, batch, chosen], _median_of_active(contrasts, regressions.active)], axis=1
    )
    # (2, batch, domains): each domain's intercept under the slopes of start 0 (chosen) and 1 (median).
    shifts = regressions.mean_residuals(contrast)
    intercept = np.array([shifts[0, batch, chosen], _median_of_active(shifts[1], regressions.active)])
    variance = np.array([variances[batch, chosen], _median_of_active(variances, regressions.active)])
    variance = np.maximum(variance, regressions.least_variance)
    used = slice(2 if reference is None else 1)
    return SharedMechanism(contrast[:, used], intercept[used], variance[used], np.zeros_like(variance[used]))


def _best_explained(regressions: Regressions, eligible: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The index (batch,) of the `eligible` domain whose own regression explains the child best.

    Its merit is ``-log(1 - R^2)``, or 0 if it determines no slope, less its slopes' BIC and AICc penalty per
    row. To break ties it gains 1e-6 for each effective row, and 1e-9 times the noise variance. `eligible` and
    `variances` are (batch, domains). If none is eligible, some domain is still returned.
    """
    # Each domain's separate fit: its residual `squares`, `rank` and penalty `cost` are (batch, domains).
    own = regressions.own
    # `scatter` is (q, q, batch, domains) with the child last, so [-1, -1] is its total sum of squares.
    explained = np.log(regressions.scatter[-1, -1] / own.squares + TINY) * (own.rank > 0)
    merit = np.where(eligible, explained - own.cost / np.maximum(regressions.counts, 1), -IMPOSSIBLE)
    return (merit + 1e-6 * regressions.counts + 1e-9 * variances).argmax(axis=-1)


def _median_of_active(values: np.ndarray, active: np.ndarray) -> np.ndarray:
    """The median (..., batch) of `values` (..., batch, domains) over the `active` domains.

    `active` (batch, domains) must mark at least one domain in each row. The others are sorted to the end.
    """
    ordered = np.sort(np.where(active, values, np.inf))
    count = active.sum(axis=-1)
    batch = np.arange(len(active))
    return (ordered[..., batch, (count - 1) // 2] + ordered[..., batch, count // 2]) / 2


def _likeliest_states(likelihoods: np.ndarray, active: np.ndarray, keep_faint: bool) -> np.ndarray:
    """Each domain's likeliest state (candidates, batch, domains) under each candidate common regression.

    `likelihoods` (states, candidates, batch, domains) are logs. State `KEPT` shares the common regression,
    and every other has some parameters of its own. `active` (batch, domains) marks the domains in use. Of
    those, any with the least gain over `KEPT` is set to `KEPT`, so that the common regression has rows. With
    `keep_faint`, the last candidate also keeps the domains that gain under `FAINT_SHARE` of the largest gain,
    since a domain once left out is fitted worse and tends to stay out.
    """
    states = likelihoods.argmax(axis=0)
    gains = np.where(active, likelihoods.max(axis=0) - likelihoods[KEPT], np.inf)
    states[gains == gains.min(axis=-1, keepdims=True)] = KEPT
    if keep_faint:
        largest = np.where(active, gains[-1], 0).max(axis=-1, keepdims=True)
        states[-1][gains[-1] < FAINT_SHARE * largest] = KEPT
    return states


def _refitted_baseline(
    regressions: Regressions, departures: SparseFit, states: np.ndarray
) -> SharedMechanism:
    """Refit the common regression by weighted least squares, each domain informing the parts it shares.

    `states` (candidates, batch, domains) index the tables `SHARES_*`, which say what a domain shares. Its
    scatter counts if it shares the slopes, its mean if the intercept, and its residuals if the noise
    variance. A domain with its own noise is weighted by the common variance over its own, both taken from the
    previous fit `departures`. Some domain in use must be `KEPT`, which shares all, so that no divisor is 0.

    Returns the contrast ``(-slopes, 1)`` (q, candidates, batch) and, each (candidates, batch), the intercept,
    the noise variance (at least that of the child's rounding), and the log determinant of the information on
    intercept and slopes, less that of the pooled fit. For the slopes, that fit is scaled to as many rows.
    """
    shares_noise = SHARES_NOISE[states]
    # `variances` is (states, candidates, batch, domains). State `NOISE` has its own variance about the common
    # intercept, and `MEAN_AND_NOISE` about its own. Other states with their own noise get weight 0.
    own_variance = np.where(
        states == NOISE, departures.variances[NOISE], departures.variances[MEAN_AND_NOISE]
    )
    precisions = np.where(shares_noise, 1, departures.baseline.variance[..., None] / own_variance)
    scatter_weights = precisions * SHARES_WEIGHTS[states]
    mean_counts = SHARES_MEAN[states] * regressions.mean_counts
    mean_weights = precisions * mean_counts

    # `regressions.means` is (q, batch, domains) and `scatter` (q, q, batch, domains), with the child last.
    total_weight = mean_weights.sum(axis=-1)
    centre = np.einsum("ibk,sbk->isb", regressions.means, mean_weights) / total_weight
    between = _scatter_about(centre, regressions.means, mean_weights)
    fit = least_squares(weighted_sums(regressions.scatter, scatter_weights) + between)
    intercept = (fit.contrast * centre).sum(axis=0)

    shifts = regressions.mean_residuals(fit.contrast) - intercept[..., None]
    squares = regressions.squares(fit.contrast) + mean_counts * shifts**2
    variance = (shares_noise * squares).sum(axis=-1) / (shares_noise * regressions.counts).sum(axis=-1)
    variance = np.maximum(variance, regressions.least_variance)

    # Relative to the pooled fit on as many rows, so that a term that never varies adds nothing.
    # `fit.pivots` has one entry for each slope.
    share_of_rows = (scatter_weights * regressions.counts).sum(axis=-1) / regressions.rows
    pooled_determinant = regressions.pooled.log_determinant + len(fit.pivots) * np.log(share_of_rows)
    log_determinant = np.log(total_weight / regressions.rows) + fit.log_determinant - pooled_determinant
    return SharedMechanism(fit.contrast, intercept, variance, log_determinant)


def _scatter_about(centre: np.ndarray, means: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``sum_c weight_c (mean_c - centre) (mean_c - centre)'`` (q, q, candidates, batch) over the domains c.

    `centre` is (q, candidates, batch), `means` (q, batch, domains), `weights` (candidates, batch, domains).
    """
    # (candidates, batch, q, domains).
    deviations = (means[:, None] - centre[..., None]).transpose(1, 2, 0, 3)
    scatter = (deviations * weights[:, :, None]) @ deviations.swapaxes(2, 3)
    return scatter.transpose(2, 3, 0, 1)
