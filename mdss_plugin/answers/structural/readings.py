"""What a fitted mechanism says in the data's units: each edge's weight, and each domain's parameters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit, logit

from ...constants import INTERVAL_LEVEL, INTERVAL_Z, LEAST_HIDDEN_ROWS, NUDGE, TINY
from .families import UNDETERMINED
from .fitting import Fit
from .pooling import Coefficients, margin
from .variable import features_of

SIDES = np.array([0, -1, 1])  # an estimate, and the ends of its interval


class Weight(NamedTuple):
    place: int  # of its term
    level: int  # of a nominal cause, against the first; otherwise 0
    output: int
    interval: np.ndarray  # by `SIDES`


def weights_of(fit: Fit, places: list[int]) -> Iterator[Weight]:
    """The mean effect of one step in each of these terms, with the others held. For levels, in log odds."""
    mechanism, design = fit.mechanism.for_mean or fit.mechanism, fit.design
    estimate, rows = mechanism.weights(None), np.flatnonzero(~fit.cut[design.domain_of_row])
    shares, domains = design.weights[rows] / design.weights[rows].sum(), design.domain_of_row[rows]
    natural = design.features[:, rows]
    signal, pivot = mechanism.signal(natural, estimate.values), (natural @ shares)[:, None]

    child, intercepts, centred = fit.variable, mechanism.intercepts[0].T[:, domains], natural - pivot
    by_domain = None
    if mechanism.departures and (child.is_count or child.column.power != 1):
        # Through a link, the mean of the domains' slopes is not the slope at their mean weights.
        by_domain = np.array([mechanism.weights(domain).values for domain in range(len(fit.cut))])
        signal, intercepts = fit.signals(mechanism)[1][:, rows], mechanism.intercepts[1].T[:, domains]

    def part(own: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(outputs, rows or 1): what the `own` features add to the signal."""
        if by_domain is None:
            return estimate.values.reshape(len(own), -1)[own].T @ features
        return (by_domain[:, own][domains].T * features).sum(axis=0, keepdims=True)

    def changed(place: int, own: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The `own` features, with the term at these values: one for all rows, or one for each."""
        if not any(place in pair for pair in mechanism.products):
            return mechanism.terms[place].features(fit.variables, values)
        parents = [column[rows] for column in fit.parents]
        parents[place] = np.broadcast_to(values, len(rows))
        return features_of(fit.variables, mechanism.terms, mechanism.products, parents, len(rows))[own]

    def predicted(own: np.ndarray, rest: np.ndarray, moved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcome in each row, and the gradient of its mean in the weights of one output."""
        outcome, rates = rest + part(own, moved), shares
        if not child.column.is_discrete:
            outcome, rates = (
                child.expected(intercepts + outcome),
                shares * child.stretch(intercepts + outcome)[0],
            )
        gradient = centred @ rates
        gradient[own] = (moved - pivot[own]) @ (rates if moved.shape[1] > 1 else [rates.sum()])
        return outcome, gradient

    for place in places:
        term, own = mechanism.terms[place], mechanism.involving(np.arange(len(mechanism.terms)) == place)
        cause, rest = (
            fit.variables[term.variable],
            signal - part(own, natural[own]),
        )
        low, high, distance = cause.one_step(fit.parents[place][rows], NUDGE)
        steps = {0: high}
        if cause.column.kind == "nominal":
            low, *others = cause.standardised(np.arange(len(cause.column.levels))[:, None])
            steps = dict(enumerate(others, 1))
        before, lower = predicted(own, rest, changed(place, own, low))
        for level, high in steps.items():
            after, upper = predicted(own, rest, changed(place, own, high))
            for output, slopes in enumerate((after - before) / distance):
                gradient = np.outer(upper - lower, np.arange(mechanism.outputs) == output).ravel() / distance
                sampling = shares @ (slopes - shares @ slopes) ** 2 / max(fit.independent_rows.sum(), 1)
                yield Weight(place, level, output, _interval(shares @ slopes, estimate, gradient, sampling))


def parameters_by_domain(fit: Fit) -> dict[str, np.ndarray]:
    """For each parameter that changes, an array (3, domains) by `SIDES`. What no rows determine is NaN."""
    spec, child, mechanism = fit.spec, fit.variable, fit.mechanism
    edges = [p for p, t in enumerate(spec.terms) if not t.weak and not fit.variables[t.variable].in_context]
    own = [mechanism.weights(domain) for domain in range(len(fit.cut))]
    adjusted, transformed = " at average parents" * bool(spec.terms), child.column.power != 1
    scale, unit = child.scale, f" on {child.column.label}" * transformed
    if child.is_count:
        scale, unit, transformed = 1.0, f" on the log of the mean of {child.column.name}", False
    if child.column.is_discrete:
        return {f"share of {level}{adjusted}": shares for level, shares in _shares(fit, own).items()}
    found = {}
    if spec.changes("mean"):
        found[("typical value" if transformed else "mean") + adjusted] = child.expected(_levels(fit, own))
    for place in edges * spec.changes("weights"):
        cause = fit.variables[spec.terms[place].variable]
        name, gradient = f"weight of {cause.column.label}", (fit.owners == place) / cause.scale
        if spec.terms[place].logged:
            name, gradient = f"weight of log({cause.column.name})", (fit.owners == place) * 1.0
        if (nominal := cause.column.kind == "nominal") or spec.terms[place].curved:
            name = f"size of the {'effect of' if nominal else 'curve in'} {cause.column.label}"
            features = fit.design.within(fit.design.features * (fit.owners == place)[:, None])
            gradient = features @ (fit.shape(place, mechanism.pooled.values) @ features) / features.shape[1]
        found[name + unit] = scale * np.transpose([_interval(gradient @ w.values, w, gradient) for w in own])
    if spec.changes("noise"):
        df = np.where(fit.independent_rows >= LEAST_HIDDEN_ROWS, fit.independent_rows - 1, np.nan)
        factors = np.sqrt(df / chdtri(df, [[1 - INTERVAL_LEVEL], [INTERVAL_LEVEL]]))
        found[f"noise sd{unit}"] = child.scale * mechanism.sds[1] * np.vstack([df / df, factors])
    return found


def _interval(
    value: float, estimate: Coefficients, gradient: np.ndarray, more_variance: float = 0.0
) -> np.ndarray:
    unknown = estimate.covariance.diagonal() > UNDETERMINED**0.5
    variance, df = estimate.along(gradient) if len(gradient) else (0.0, np.inf)
    if unknown.any() and variance > UNDETERMINED**0.25 * (gradient @ gradient):
        return np.full(3, np.nan)
    return value + SIDES * margin(variance + more_variance, df)


def _distances(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The features' mean over all rows, and how far each domain's is from it: (domains, features)."""
    means = fit.design.means(fit.design.features)
    average = means @ fit.design.sums(1.0) / len(fit.design.child)
    return average, average - means.T


def _levels(fit: Fit, own: list[Coefficients]) -> np.ndarray:
    """A numeric child at average parents."""
    mechanism, (average, distances) = fit.mechanism, _distances(fit)
    variances = mechanism.sds[1] ** 2 / fit.rows_for_means
    variances += fit.variable.is_count * mechanism.errors[:, 0] ** 2  # a count has no sd of its own
    return np.transpose(
        [
            _interval(intercept + average @ weights.values + 0 * variance, weights, distance, variance)
            for intercept, weights, distance, variance in zip(
                mechanism.intercepts[1, :, 0], own, distances, variances, strict=True
            )
        ]
    )


def _shares(fit: Fit, own: list[Coefficients]) -> dict[str, np.ndarray]:
    """Each level's probability at average parents, with an interval by the delta method on its log odds."""
    mechanism, design, scores, (average, distances) = (
        fit.mechanism,
        fit.design,
        fit.variable.scores,
        _distances(fit),
    )
    assert scores is not None
    signal = np.hstack([mechanism.signal(average[:, None], weights.values) for weights in own])
    shares = mechanism.shares(signal, np.arange(len(own)))  # (levels, domains)
    in_rows = mechanism.shares(fit.signals(mechanism)[1], design.domain_of_row)
    variances = 1 / (fit.rows_for_means * design.means(in_rows * (1 - in_rows)) + TINY)
    for domain, weights in enumerate(own):
        slopes = (scores - shares[:, domain] @ scores) / np.maximum(1 - shares[:, [domain]], 1e-9)
        gradients = (distances[domain][:, None] * slopes[:, None]).reshape(len(scores), -1)
        variances[:, domain] += (gradients @ weights.covariance * gradients).sum(axis=1)
    intervals = expit(logit(shares) + INTERVAL_Z * np.sqrt(variances) * SIDES[:, None, None])
    held = design.child[design.starts] == np.arange(len(scores))[:, None]
    intervals = np.where(fit.dataset.knocked_out[fit.spec.child], held, intervals)
    names = fit.variable.column.levels
    return {name: intervals[:, level] for level, name in enumerate(names) if level or len(names) > 2}
