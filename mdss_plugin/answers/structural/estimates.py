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
    """By printed name, an equation's parameters that differ between domains, each as (3, domains).

    The three rows are the estimate and the lower and upper 95% limits. A discrete child always has its
    levels' probabilities at average parents (of two levels, only the second's). Any other has, as far as
    `fit.spec` says that each changes, its mean at average parents, its coefficients and its noise sd.

    Coefficients are given only for the user's columns (not `in_context`) that are parents in the graph (not
    `weak`). They are in the child's units after any log or root, and for a count in log means.
    """
    spec, child = fit.spec, fit.variable
    # Each domain's coefficients with their covariance. `fit.cut` has one entry for each domain.
    own = [fit.mechanism.weights(domain) for domain in range(len(fit.cut))]
    adjusted = " at average parents" if spec.terms else ""
    if child.column.is_discrete:
        # `shares` is (3, levels, domains).
        levels, shares = child.column.levels, _shares_at_average(fit, own)
        shown = range(len(levels)) if len(levels) > 2 else range(1, len(levels))
        return {f"share of {levels[code]}{adjusted}": shares[:, code] for code in shown}

    if child.is_count:
        centre, unit = "mean", f" on the log of the mean of {child.column.name}"
    # A log or a root, whose back-transformed mean is not the mean.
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
            # ``gradient @ coefficients`` is the term's size, in sds of the child unless it is a count.
            name, gradient = _name_and_contrast(fit, place)
            intervals = [interval_of(gradient @ weights.values, weights, gradient) for weights in own]
            found[name + unit] = scale * np.transpose(intervals)
    if spec.changes("noise"):
        found[f"noise sd{unit}"] = _noise_sds(fit)
    return found


def _name_and_contrast(fit: Fit, place: int) -> tuple[str, np.ndarray]:
    """A name for the size of one parent's effect, and the vector g (regressors,) that gives it as ``g @ w``.

    `place` indexes the parent's term in the equation, and w are a domain's coefficients. A linear
    term's size is its slope per unit of the parent, or of its log. That of a spline or a nominal parent
    is the covariance, within domains, of the term's effect with the effect under the pooled
    coefficients scaled to a variance of 1. It is thus the effect's sd if the two are proportional. The
    child stays on its fitted scale.
    """
    term = fit.spec.terms[place]
    cause = fit.variables[term.variable]
    # `owners` (regressors,) is the index of each regressor's term.
    own = fit.owners == place
    if term.logged:
        return f"weight of log({cause.column.name})", own.astype(float)
    # The regressor is the parent divided by `scale`.
    if not term.curved and cause.column.kind != "nominal":
        return f"weight of {cause.column.label}", own / cause.scale
    # (the term's regressors, rows), centred within domains.
    features = fit.data.within_features[own]
    pooled_effect = shape_of(fit.mechanism, fit.data, place)[own] @ features
    gradient = np.zeros(len(own))
    gradient[own] = features @ pooled_effect / len(pooled_effect)
    return f"size of the {'curve in' if term.curved else 'effect of'} {cause.column.label}", gradient


def _noise_sds(fit: Fit) -> np.ndarray:
    """(3, domains): the noise's sd, and its lower and upper 95% chi-square limits on ``n - 1`` df.

    n is the domain's effective number of rows, and under `LEAST_HIDDEN_ROWS` all three are NaN. The df ignore
    the fitted slopes. The sd is in the child's units after any log or root.
    """
    is_shown = fit.independent_rows >= LEAST_HIDDEN_ROWS
    df = np.where(is_shown, fit.independent_rows - 1, np.nan)
    # `sds` (2, domains) is standardised, and its row 1 is under each domain's own coefficients.
    sds = np.where(is_shown, fit.variable.scale * fit.mechanism.sds[1], np.nan)
    # `INTERVAL_LEVEL` is 0.975, and `chdtri` inverts the upper tail, so the lower limit comes first.
    factors = np.sqrt(df / chdtri(df, [[1 - INTERVAL_LEVEL], [INTERVAL_LEVEL]]))
    return np.vstack([sds, sds * factors])


def _average_features(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The features' mean over all rows (features,), and that less each domain's (domains, features)."""
    means = fit.data.feature_means
    average = means @ fit.data.totals / len(fit.data.child)
    return average, average - means.T


def _predictors_at_average(fit: Fit, own: list[Coefficients]) -> np.ndarray:
    """(3, domains): the linear predictor at the overall mean regressors, and its lower and upper 95% limits.

    `own` has each domain's coefficients, with their covariance V. The variance is that of the domain's mean
    plus ``d' V d``, where d is the overall mean of the regressors less the domain's. The mean's variance is
    the noise's over the effective rows or, for a count, whose `sds` are 0, the squared standard error of the
    log mean. A domain with no measured row has NaN `rows_for_means`, and gets NaN. The child is not discrete.
    """
    mechanism = fit.mechanism
    # (regressors,), and d as (domains, regressors).
    average, distances = _average_features(fit)
    # `sds` is (2, domains), `intercepts` (2, domains, 1) and `errors` (domains, 1). On the axis of length 2,
    # index 1 is the fit under each domain's own coefficients.
    variances = mechanism.sds[1] ** 2 / fit.rows_for_means
    if fit.variable.is_count:  # which has no sd of its own
        variances += mechanism.errors[:, 0] ** 2
    intervals = np.full((3, len(own)), np.nan)
    for domain in np.flatnonzero(np.isfinite(variances)):
        value = mechanism.intercepts[1, domain, 0] + average @ own[domain].values
        intervals[:, domain] = interval_of(value, own[domain], distances[domain], variances[domain])
    return intervals


def _shares_at_average(fit: Fit, own: list[Coefficients]) -> np.ndarray:
    """(3, levels, domains): each level's probability at the overall mean regressors, with its 95% limits.

    The child is discrete, and the first axis is estimate, lower, upper. `own` has each domain's coefficients,
    flattened from (regressors, outputs). The interval is by the delta method on each level's log odds against
    the rest, with ``1 / sum p (1 - p)`` over the effective rows as the intercept's variance. In a domain
    where the child is constant, its level has 1 and the others 0.
    """
    # `scores` (levels, outputs) maps the "signal", the regressors' weighted sums, to the levels' logits.
    mechanism, data, scores = fit.mechanism, fit.data, fit.variable.scores
    assert scores is not None
    # The overall mean (regressors,), and that less each domain's mean (domains, regressors).
    average, distances = _average_features(fit)
    signal = np.hstack([mechanism.signal(average[:, None], weights.values) for weights in own])
    shares = mechanism.shares(signal, np.arange(len(own)))  # (levels, domains)
    # (levels, rows): each row's fitted probabilities. `variances` is (levels, domains).
    in_rows = mechanism.shares(fit.own_signal(mechanism), fit.domain_of_row)
    variances = 1 / (fit.rows_for_means * data.means(in_rows * (1 - in_rows)) + TINY)
    for domain, weights in enumerate(own):
        # (levels, outputs): the derivative of each level's log odds in the signal.
        slopes = (scores - shares[:, domain] @ scores) / np.maximum(1 - shares[:, [domain]], 1e-9)
        gradients = (distances[domain][:, None] * slopes[:, None]).reshape(len(scores), -1)
        variances[:, domain] += (gradients @ weights.covariance * gradients).sum(axis=1)
    # `SIDES` is (0, -1, 1).
    intervals = expit(logit(shares) + INTERVAL_Z * np.sqrt(variances) * SIDES[:, None, None])
    # (levels, domains): marks the level of each domain's first row. `knocked_out` (variables, domains) marks
    # where a variable is constant.
    held = data.child[data.starts] == np.arange(len(scores))[:, None]
    return np.where(fit.dataset.knocked_out[fit.spec.child], held, intervals)
