"""Which domains depart from a mechanism's baseline, and how far."""

import math

import numpy as np

from ...regression import least_squares, log_sum_exp, quadratic_forms
from ..mechanism import Shift
from .moments import Moments
from .regressions import Regressions, profile_likelihood
from .sparse import CUT, KEPT, MEAN, STATES, SparseFit
from .terms import Terms


def shifts_of(
    moments: Moments, terms: Terms, regressions: Regressions, departures: SparseFit
) -> tuple[Shift, ...]:
    """The domains likelier to have their own parameters than the common regression, in a batch of one.

    Each gets a kind, log odds and a size: the Wasserstein distance between its and the common distribution of
    the child, in common noise sds. A domain that holds the child constant has infinite odds, no effect of the
    parents, and no noise.

    A domain is listed if its log odds are positive. Its kind is a name in `STATES`: its own mean, noise or
    both; both and no effect of the parents (`CUT`); or its own slopes too. The last two are the states from
    `CUT` on. `departures` holds several candidate fits of the common regression, which is its `baseline`.
    """
    # `totals` is (candidates, batch), and `likelihoods` and `variances` are (states, candidates, batch,
    # domains). `squares` and `shifts`, each domain's residual sum of squares and mean residual, are
    # (candidates, batch, domains). Every index 0 below takes the batch's one regression.
    best = departures.totals[:, 0].argmax()
    evidence, states = _departure_evidence(regressions, departures.likelihoods[:, best, 0])
    noise_variances = departures.variances[states, best, 0, np.arange(len(states))]
    residual_variances = departures.squares[best, 0] / np.maximum(regressions.counts[0], 1)
    residual_means = departures.shifts[best, 0]

    baseline = departures.baseline
    # (domains,): where the child is held constant.
    knocked_out = moments.dataset.knocked_out[terms.children[0]]
    if knocked_out.any():  # `regressions` leaves these domains out
        # `contrast` (columns, candidates, batch) is ``(-slopes, 1)``.
        means, variances = _residual_moments(moments, terms, baseline.contrast[:, best, 0])
        residual_means = np.where(knocked_out, means - baseline.intercept[best, 0], residual_means)
        residual_variances = np.where(knocked_out, variances, residual_variances)
        evidence[knocked_out] = math.inf
        states[knocked_out] = CUT
        noise_variances[knocked_out] = 0

    # Where the slopes differ, the predictions' difference also has a variance: what the common slopes leave
    # unexplained beyond the domain's own noise.
    from_weights = np.where(states >= CUT, np.maximum(residual_variances - noise_variances, 0), 0)
    mean_squares = residual_means**2 + from_weights
    sizes = _standardised_wasserstein(mean_squares, noise_variances, baseline.variance[best, 0])
    return tuple(
        Shift(domain, STATES[states[domain]], float(sizes[domain]), float(evidence[domain]))
        for domain in np.flatnonzero(evidence > 0).tolist()
    )


def _standardised_wasserstein(mean_squares: np.ndarray, variances: np.ndarray, usual: float) -> np.ndarray:
    """``sqrt(mean_squares + (sd - usual sd)^2) / usual sd`` (domains,), between two Gaussian regressions.

    Their predictions' difference has the `mean_squares`, and their noises the `variances` and `usual`.
    """
    usual_sd = math.sqrt(usual)
    return np.sqrt(mean_squares + (np.sqrt(variances) - usual_sd) ** 2) / usual_sd


def _departure_evidence(regressions: Regressions, likelihoods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each domain's log odds of having its own parameters, and its likeliest such state: both (domains,).

    `regressions` is a batch of one. `likelihoods` (states, domains) are logs, with the prior odds included.
    State `KEPT` = 0 shares the common regression. Every state from `MEAN` = 1 on has some parameters of its
    own, and their likelihoods are summed. For a domain where that sum beats `KEPT`, the odds are against the
    better of `KEPT` and of a common regression that is refitted to include the domain.
    """
    departing = log_sum_exp(likelihoods[MEAN:])
    # `active[0]` (domains,) marks the domains that the one regression uses.
    kept = (departing <= likelihoods[KEPT]) & regressions.active[0]
    keeping = np.maximum(likelihoods[KEPT], _likelihood_if_pooled(regressions, kept))
    return departing - keeping, MEAN + likelihoods[MEAN:].argmax(axis=0)


def _likelihood_if_pooled(regressions: Regressions, kept: np.ndarray) -> np.ndarray:
    """What each other domain adds to the log likelihood of one regression on the `kept` (domains,) ones.

    As in Chow's predictive test, a domain whose parents lie where the kept ones have no rows is then not
    blamed for the error of extrapolation. It is ``-inf`` for the kept domains, and for all if none is kept.

    `regressions` is a batch of one, and the result is (domains,). The likelihood is Gaussian, at the best
    noise variance, but at no less than that of the child's rounding (`least_variance`).
    """
    if not kept.any():
        return np.full(len(kept), -np.inf)
    # `means` is (q, batch, domains) and `scatter` (q, q, batch, domains), for the terms X and then
    # the child y. Their effective rows, `mean_counts` and `counts`, are (batch, domains). Batch index
    # 0 is the one regression.
    means = np.vstack([np.ones(len(kept)), regressions.means[:, 0]])
    grams = regressions.mean_counts[0] * means[:, None] * means  # [1 X y]'[1 X y], by domain
    grams[1:, 1:] += regressions.scatter[:, :, 0]

    def likelihood(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The log likelihood (sets,) of y on [1 X], from `gram` (q + 1, q + 1, sets) of so many `rows`."""
        squares = np.maximum(least_squares(gram).squares, regressions.least_variance[0] * rows)
        return profile_likelihood(squares, rows)

    counts = regressions.counts[0]
    kept_gram = grams[..., kept].sum(axis=-1, keepdims=True)
    kept_rows = counts[kept].sum()
    added = likelihood(kept_gram + grams, kept_rows + counts) - likelihood(kept_gram, kept_rows)
    return np.where(kept, -np.inf, added)


def _residual_moments(moments: Moments, terms: Terms, contrast: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each domain's mean and variance (domains,) of ``child - slopes . terms``, for one regression.

    `contrast` is ``(-slopes, 1)``, with slopes for the leading terms only. The child is the last column, and
    the terms in between get 0. The variance is the sum of squares over the domain's effective rows.
    """
    # (q, q, 1, domains) and (q, 1, domains), where 1 is the batch.
    scatter, means = terms.statistics(moments)
    padded = np.insert(contrast, -1, np.zeros(len(means) - len(contrast)))
    # The forms are (vectors, batch, domains), here with one vector and one regression.
    squares = quadratic_forms(scatter, padded[:, None, None])[0, 0]
    return padded @ means[:, 0], squares / moments.counts
