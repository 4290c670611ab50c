"""Weights of a generalised linear model that differ at random between domains."""

import math

import numpy as np

from ...constants import LOGIT_SHIFT_SD, TINY
from .cells import Cells
from .glm import MOST_STEPS, REFIT_GAIN, TOLERANCE, Glm, Quadratic, optimum

#: With less information about a weight in one domain, a single row could decide a score test.
LEAST_INFORMATION = 2.0


def varying_weights_gain(glm: Glm, fit: Quadratic) -> float:
    """The gain in log marginal likelihood if weights differ at random between domains.

    `glm` must have covariates and two domains or more, and `fit` is a fit of it to all domains. A weight is
    one of the k = p M slopes, of p covariates on M scores of the child. Each that varies pays ``log k`` for
    its choice, and 1 for its variance. If no score test leaves over `REFIT_GAIN`, the best one is the result.
    Otherwise weights are freed one by one, the clearest first, while one does. Each gain then comes from a
    refit, since a score test falls short of a large gain by more than the two directions of an edge differ.
    If even the first refit does not pay its cost, the result is that shortfall, which is 0 or less.
    """
    gains, variances = _score_tests(glm, fit)
    cost = math.log(gains.size) + 1
    if gains.max() - cost <= REFIT_GAIN:
        return float(gains.max() - cost)
    total = 0.0
    freed = np.zeros(gains.shape, bool)
    while gains.max() - cost > REFIT_GAIN:
        term, score = divmod(int(gains.argmax()), glm.rank)
        gain, glm = _free_weight(glm, term, score, variances[term, score])
        if gain <= cost:
            break
        total += gain - cost
        freed[term, score] = True
        gains, variances = _score_tests(glm, glm.shifted_fit)
        gains *= ~freed
    return total if freed.any() else gain - cost


def _score_tests(glm: Glm, fit: Quadratic) -> tuple[np.ndarray, np.ndarray]:
    """About what each weight gains by differing between domains, and its variance over them: both (p, M).

    Domain c has the gradient U_c and the information I_c of the weight's term, centred within c. If the
    weight is shared, ``sum U_c^2 / I_c - (sum U_c)^2 / sum I_c`` over the K domains with I_c above
    `LEAST_INFORMATION` is chi-squared with df = K - 1. With r that over df, both at least 1, the gain is
    ``df (r - 1 - log r) / 2`` and the variance ``df (r - 1) / sum I_c``. The cells must be sorted by domain,
    with none empty, and `fit` must use every domain.
    """
    cells = glm.cells
    terms = glm.design[1:, None]  # (p, 1, cells): row 0 is the intercept's
    residuals = glm.residuals(fit).T  # (M, cells)
    weighted = terms * fit.variances.T  # (p, M, cells)
    sums, means = _domain_sums_and_means(cells, weighted, fit.variances.T)  # (p, M, domains)
    # For h = `fit.variances`, sum h (x - mean)^2 = sum h x^2 - mean sum h x.
    information = np.add.reduceat(weighted * terms, cells.starts, axis=2) - means * sums
    # `own_gradients` (domains, M) are the residuals' sums by domain.
    gradients = np.add.reduceat(terms * residuals, cells.starts, axis=2) - means * fit.own_gradients.T

    usable = information > LEAST_INFORMATION
    gradients *= usable
    pooled = (information * usable).sum(axis=2) + TINY
    statistics = (gradients**2 / np.maximum(information, LEAST_INFORMATION)).sum(axis=2)
    statistics -= gradients.sum(axis=2) ** 2 / pooled
    df = np.maximum(usable.sum(axis=2) - 1, 1)
    ratios = np.maximum(statistics / df, 1)
    return df / 2 * (ratios - 1 - np.log(ratios)), df * (ratios - 1) / pooled


def _free_weight(glm: Glm, term: int, score: int, variance: float) -> tuple[float, Glm]:
    """Give each domain its own weight of covariate `term` on the child's `score`, about the shared weight.

    The deviations u (domains,) act on the covariate centred within domains, and have the information I. Their
    prior is N(0, v), where v starts at the positive `variance`. Each round takes a Newton step in u, sets v
    to MacKay's fixed point ``u'u / sum(I / (I + 1 / v))``, and refits the rest with random intercepts.

    Returns the gain in Laplace's log marginal likelihood, at least 0, and `glm` with the deviations fixed in
    its predictors, or unchanged if they gain nothing. `marginal` integrates out the other parameters. The
    deviations add ``-penalty / 2``: their prior, their Occam factors, and the wider posterior that they leave
    the shared weight.
    """
    cells, fit = glm.cells, glm.shifted_fit
    precisions = fit.used / LOGIT_SHIFT_SD**2  # (domains,): of the intercepts' priors; `used` is all 1
    baseline = optimum(fit, precisions).marginal
    covariate, weights = glm.terms[:, term], fit.variances[:, score]  # (cells,)
    _, means = _domain_sums_and_means(cells, covariate * weights, weights)
    centred = covariate - means[cells.domains]
    information = cells.by_domain(centred**2 * weights)  # (domains,): about each deviation
    deviations = np.zeros(len(means))
    gain, best = 0.0, glm
    for _ in range(MOST_STEPS):
        gradients = cells.by_domain(centred * glm.residuals(fit)[:, score])
        precision = information + 1 / variance
        deviations = (gradients + information * deviations) / precision
        deviations -= deviations.mean()  # which the shared weight takes over
        variance = deviations @ deviations / (information / precision).sum() + TINY
        trial = glm.plus(np.outer(glm.scores[:, score], centred * deviations[cells.domains]), fit)
        fit = trial.shifted_fit
        information = cells.by_domain(centred**2 * fit.variances[:, score])
        ratios = 1 + variance * information  # of each deviation's posterior precision to its prior's
        kept = (information / ratios).sum() / information.sum()  # of the information on the shared weight
        penalty = deviations @ deviations / variance + np.log(ratios).sum() + math.log(kept)
        rise = float(optimum(fit, precisions).marginal - penalty / 2 - baseline) - gain
        if rise > 0:
            gain, best = gain + rise, trial
        if rise < TOLERANCE:
            break
    return gain, best


def _domain_sums_and_means(
    cells: Cells, weighted: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each domain's ``sum h x`` and weighted mean ``sum h x / sum h``, both (..., domains).

    `weighted` is h x (..., cells), and the `weights` h broadcast to it. A domain of no weight has mean 0.
    """
    sums = np.add.reduceat(weighted, cells.starts, axis=-1)
    return sums, sums / (np.add.reduceat(weights, cells.starts, axis=-1) + TINY)
