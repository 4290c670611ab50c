"""The parameters that change, in each domain and in the data's units.

Each comes as an array (3, domains): the estimates, and the lower and upper ends of their 95% intervals.
"""

import numpy as np
from scipy.special import chdtri, expit, logit

from ...constants import INTERVAL_LEVEL, INTERVAL_Z, LEAST_HIDDEN_ROWS, TINY
from .departures import shape_of
from .fitting import Fit
from .pooling import SIDES, Coefficients, interval_of


def parameters_by_domain(fit: Fit) -> dict[str, np.ndarray]:
    """By printed name, each parameter that differs between domains: (3, domains), NaN if unidentified.

    The rows are the estimate and the ends of its 95% interval. A discrete child has its levels' shares. Any
    other has, of its mean, its graph parents' weights and its noise sd, those that were found to change.
    """
    spec, child = fit.spec, fit.variable
    own = [fit.mechanism.weights(domain) for domain in range(len(fit.cut))]
    adjusted = " at average parents" if spec.terms else ""
    if child.column.is_discrete:
        levels, shares = child.column.levels, _shares(fit, own)
        shown = range(len(levels)) if len(levels) > 2 else range(1, len(levels))
        return {f"share of {levels[code]}{adjusted}": shares[:, code] for code in shown}

    if child.is_count:
        centre, unit = "mean", f" on the log of the mean of {child.column.name}"
    elif child.column.power != 1:
        centre, unit = "typical value", f" on {child.column.label}"
    else:
        centre, unit = "mean", ""
    scale = 1.0 if child.is_count else child.scale
    found = {}
    if spec.changes("mean"):
        found[centre + adjusted] = child.expected(_predictors_at_average(fit, own))
    for place, term in enumerate(spec.terms):
        if spec.changes("weights") and not term.weak and not fit.variables[term.variable].in_context:
            name, gradient = _size_of_term(fit, place)
            intervals = [interval_of(gradient @ weights.values, weights, gradient) for weights in own]
            found[name + unit] = scale * np.transpose(intervals)
    if spec.changes("noise"):
        found[f"noise sd{unit}"] = _noise_sds(fit)
    return found


def _size_of_term(fit: Fit, place: int) -> tuple[str, np.ndarray]:
    """A name for one term's size, and the vector (features,) whose product with the weights gives that size.

    A line's size is its slope per unit of the cause, or of its log. That of a curve or of levels is the
    covariance, within domains, of the term's effect with the pooled effect scaled to a variance of 1.
    """
    term = fit.spec.terms[place]
    cause = fit.variables[term.variable]
    own = fit.owners == place
    if term.logged:
        return f"weight of log({cause.column.name})", own.astype(float)
    if not term.curved and cause.column.kind != "nominal":
        return f"weight of {cause.column.label}", own / cause.scale
    features = fit.data.within_features[own]
    pooled_effect = shape_of(fit.mechanism, fit.data, place)[own] @ features
    gradient = np.zeros(len(own))
    gradient[own] = features @ pooled_effect / len(pooled_effect)
    return f"size of the {'curve in' if term.curved else 'effect of'} {cause.column.label}", gradient


def _noise_sds(fit: Fit) -> np.ndarray:
    """(3, domains): the noise's sd and its 95% chi-square limits. NaN under `LEAST_HIDDEN_ROWS` rows."""
    is_shown = fit.independent_rows >= LEAST_HIDDEN_ROWS
    df = np.where(is_shown, fit.independent_rows - 1, np.nan)
    sds = np.where(is_shown, fit.variable.scale * fit.mechanism.sds[1], np.nan)
    factors = np.sqrt(df / chdtri(df, [[1 - INTERVAL_LEVEL], [INTERVAL_LEVEL]]))
    return np.vstack([sds, sds * factors])


def _average_features(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The features' mean over all rows (features,), and that less each domain's (domains, features)."""
    means = fit.data.feature_means
    average = means @ fit.data.totals / len(fit.data.child)
    return average, average - means.T


def _predictors_at_average(fit: Fit, own: list[Coefficients]) -> np.ndarray:
    """(3, domains): the predictor and its 95% limits at the overall mean features, under `own` weights.

    Its variance is that of the domain's mean plus ``d' V d``, where V is the weights' covariance and d the
    overall mean of the features less the domain's. A domain with no measured row gets NaN.
    """
    mechanism = fit.mechanism
    average, distances = _average_features(fit)
    variances = mechanism.sds[1] ** 2 / fit.rows_for_means
    if fit.variable.is_count:  # which has no sd of its own
        variances += mechanism.errors[:, 0] ** 2
    intervals = np.full((3, len(own)), np.nan)
    for domain in np.flatnonzero(np.isfinite(variances)):
        value = mechanism.intercepts[1, domain, 0] + average @ own[domain].values
        intervals[:, domain] = interval_of(value, own[domain], distances[domain], variances[domain])
    return intervals


def _shares(fit: Fit, own: list[Coefficients]) -> np.ndarray:
    """(3, levels, domains): each level's probability and its 95% limits, at the overall mean features.

    `own` has each domain's weights. The interval is by the delta method on the log odds,
    with ``1 / sum p (1 - p)`` as the intercept's variance. Where the child is constant,
    its level has 1 and the others 0.
    """
    mechanism, data, scores = fit.mechanism, fit.data, fit.variable.scores
    assert scores is not None
    average, distances = _average_features(fit)
    signal = np.hstack([mechanism.signal(average[:, None], weights.values) for weights in own])
    shares = mechanism.shares(signal, np.arange(len(own)))  # (levels, domains)
    in_rows = mechanism.shares(fit.own_signal(mechanism), fit.domain_of_row)
    variances = 1 / (fit.rows_for_means * data.means(in_rows * (1 - in_rows)) + TINY)
    for domain, weights in enumerate(own):
        # (levels, outputs): the derivative of each level's log odds in the signal.
        slopes = (scores - shares[:, domain] @ scores) / np.maximum(1 - shares[:, [domain]], 1e-9)
        gradients = (distances[domain][:, None] * slopes[:, None]).reshape(len(scores), -1)
        variances[:, domain] += (gradients @ weights.covariance * gradients).sum(axis=1)
    intervals = expit(logit(shares) + INTERVAL_Z * np.sqrt(variances) * SIDES[:, None, None])
    held = data.child[data.starts] == np.arange(len(scores))[:, None]
    return np.where(fit.dataset.knocked_out[fit.spec.child], held, intervals)
