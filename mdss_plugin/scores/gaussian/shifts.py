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
    """The size is the Wasserstein distance between the two laws of the child given its parents, over s.

    That is ``sqrt(E[(difference of the predictions)^2] + (difference of the noise sds)^2) / s``.
    """
    best = departures.totals[:, 0].argmax()
    likelihoods, baseline = departures.likelihoods[:, best, 0], departures.baseline
    departing, states = log_sum_exp(likelihoods[MEAN:]), MEAN + likelihoods[MEAN:].argmax(axis=0)
    evidence = departing - np.maximum(
        likelihoods[KEPT], _joining(regressions, (departing <= likelihoods[KEPT]) & regressions.active[0])
    )
    variances = departures.variances[states, best, 0, np.arange(len(states))]
    spreads = departures.squares[best, 0] / np.maximum(regressions.counts[0], 1)
    means = departures.shifts[best, 0]

    if (knocked_out := moments.dataset.knocked_out[terms.children[0]]).any():
        scatter, centres = terms.statistics(moments)
        contrast = np.insert(
            baseline.contrast[:, best, 0], -1, np.zeros(len(centres) - len(regressions.means))
        )
        spreads = np.where(
            knocked_out, quadratic_forms(scatter, contrast[:, None, None])[0, 0] / moments.counts, spreads
        )
        means = np.where(knocked_out, contrast @ centres[:, 0] - baseline.intercept[best, 0], means)
        evidence[knocked_out], states[knocked_out], variances[knocked_out] = math.inf, CUT, 0

    usual = baseline.variance[best, 0]
    slopes = np.maximum(spreads - variances, 0) * (states >= CUT)
    sizes = np.sqrt((means**2 + slopes + (np.sqrt(variances) - math.sqrt(usual)) ** 2) / usual)
    return tuple(
        Shift(domain, STATES[states[domain]], float(sizes[domain]), float(evidence[domain]))
        for domain in np.flatnonzero(evidence > 0).tolist()
    )


def _joining(regressions: Regressions, kept: np.ndarray) -> np.ndarray:
    """What each other domain adds to the log likelihood of the `kept` ones, if the baseline is refitted.

    As in Chow's test, a domain whose parents lie where the baseline was never seen is then not blamed for it.
    """
    if not kept.any():
        return np.full(len(kept), -np.inf)
    grams, counts = regressions.grams(), regressions.counts[0]
    gram, rows = grams[..., kept].sum(axis=-1, keepdims=True), counts[kept].sum()
    floor = regressions.least_variance[0]
    joint = profile_likelihood(
        np.maximum(least_squares(gram + grams).squares, floor * (rows + counts)), rows + counts
    )
    return np.where(
        kept, -np.inf, joint - profile_likelihood(np.maximum(least_squares(gram).squares, floor * rows), rows)
    )
