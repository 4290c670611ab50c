"""What the rows show of a regression's noise, and its first two moments do not."""

import math

import numpy as np

from ...data.outliers import centred_on_medians
from . import mixed_model
from .moments import Moments
from .terms import Terms


def robust_noise_gain(moments: Moments, terms: Terms) -> float:
    """The evidence that the noise's spread changes, from the Brown-Forsythe statistic.

    Heavy tails alone make variances differ between domains; they do not fool this.
    """
    residuals, domains, _ = sampled_residuals(moments, terms)
    counts = np.bincount(domains)
    freedom = np.count_nonzero(counts) - 1
    if freedom < 1 or len(residuals) <= freedom + 1:
        return 0.0
    distances = abs(centred_on_medians(residuals, domains))
    means = (np.bincount(domains, distances) / np.maximum(counts, 1))[domains]
    within = ((distances - means) ** 2).sum() / (len(distances) - freedom - 1) + 1e-300
    statistic = ((means - distances.mean()) ** 2).sum() / within * moments.rows / moments.dataset.rows
    ratio = max(statistic / freedom, 1)
    return float(freedom / 2 * (ratio - 1 - math.log(ratio)))


def sampled_residuals(moments: Moments, terms: Terms) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Residuals of the sampled rows about their domains' means, those domains, and each one's variance."""
    gram, counts = terms.statistics(moments)
    fit = mixed_model.fit(gram, counts, terms.varying, np.zeros((1, 1)), mixed_model.FREE_INTERCEPTS)
    coefficients = fit.coefficients[0, 0, 0, 0]
    means = coefficients @ gram[0, :, 0] / np.maximum(gram[0, 0, 0], 1)
    weights = coefficients if terms.mixing is None else coefficients @ terms.mixing[0]
    features, domains = moments.sample
    residuals = weights @ features[terms.features[0]] - means[domains]
    used = counts[0, domains] > 1
    return residuals[used], domains[used], fit.squares[0, 0, 0, 0] / np.maximum(counts[0], 1)
