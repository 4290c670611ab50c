"""Each edge's weight in the data's units: its average marginal effect, with a delta-method interval."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...constants import NUDGE
from .fitting import Fit
from .pooling import interval_of
from .variable import product_features


class Weight(NamedTuple):
    level: int  # of a nominal cause, against the first; otherwise 0
    output: int  # of a nominal child, the level after the first; otherwise 0
    interval: np.ndarray  # the estimate, and the lower and upper end


class MarginalEffects:
    """Finite differences of one mechanism's mean, averaged over the rows in which it is not cut off.

    For a discrete child they are differences of log odds.
    """

    def __init__(self, fit: Fit) -> None:
        """Keep the rows where the child depends on its parents and, under a link, their linear predictor."""
        self._fit = fit
        self._mechanism = mechanism = fit.mechanism.for_mean or fit.mechanism
        self._estimate = mechanism.weights(None)
        rows = fit.data.by_row(~fit.cut) if fit.cut.any() else slice(None)
        self._parents = fit.parents[:, rows]
        self._features = fit.data.features[:, rows]
        self._shares = fit.data.weights[rows] / fit.data.weights[rows].sum()
        self._domains = fit.domain_of_row[rows]
        self._has_link = fit.variable.is_count or fit.variable.column.power != 1
        #: (domains, features), where each domain's weights are used. Through a link, the mean of the domains'
        #: effects is not the effect at their mean weights.
        self._by_domain = None
        if self._has_link and mechanism.departures:
            self._by_domain = np.array([mechanism.weights(d).values for d in range(len(fit.cut))])
            self._predictor = fit.own_signal(mechanism)[:, rows] + mechanism.intercepts[1, self._domains, 0]
        elif self._has_link:
            signal = mechanism.signal(self._features, self._estimate.values)
            self._predictor = signal + mechanism.intercepts[0, self._domains, 0]

    def of(self, place: int) -> Iterator[Weight]:
        """Yield the average marginal effect of a unit or level of term `place`, with its 95% interval.

        There is one for each contrast of the cause and of the child. Its variance is that of the weights, by
        the delta method, plus the variance of the effect between rows over their effective number.
        """
        mechanism, shares = self._mechanism, self._shares
        own = mechanism.involving(np.arange(len(mechanism.terms)) == place)
        rows = max(self._fit.independent_rows.sum(), 1)
        for level, low, high, distance in self._steps(place):
            before, after = self._features_at(place, low), self._features_at(place, high)
            difference = self._through_link if self._has_link else self._without_link
            changes, gradient = difference(own, before, after)
            for output, effects in enumerate(changes / distance):
                mean = shares @ effects
                of_sampling = shares @ (effects - mean) ** 2 / rows
                of_output = np.outer(gradient / distance, np.arange(mechanism.outputs) == output).ravel()
                yield Weight(level, output, interval_of(mean, self._estimate, of_output, of_sampling))

    def _steps(self, place: int) -> list[tuple[int, np.ndarray, np.ndarray, float]]:
        """A term's contrasts: (level or 0, values before, values after, their distance in the data's units).

        A nominal cause has one for each level after the first. Values are standardised, and (rows,) or (1,).
        """
        cause = self._fit.variables[self._mechanism.terms[place].variable]
        if cause.column.kind != "nominal":
            return [(0, *cause.one_step(self._parents[place], NUDGE))]
        first, *others = cause.standardised(np.arange(len(cause.column.levels))[:, None])
        return [(level, first, other, 1.0) for level, other in enumerate(others, 1)]

    def _features_at(self, place: int, values: np.ndarray) -> np.ndarray:
        """(its features, rows or 1): those of a term and of its products, with the term set to `values`."""
        variables, terms = self._fit.variables, self._mechanism.terms
        pairs = [pair for pair in self._mechanism.products if place in pair]
        if not pairs:
            return terms[place].features(variables, values)
        parents = list(self._parents)
        parents[place] = np.broadcast_to(values, len(self._shares))
        products = [product_features(variables, terms, pair, parents) for pair in pairs]
        return np.vstack([terms[place].features(variables, parents[place]), *products])

    def _signal(self, own: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(outputs, rows): what the features marked `own` add to the predictor, if they are `features`."""
        if self._by_domain is not None:
            return (self._by_domain[:, own][self._domains].T * features).sum(axis=0, keepdims=True)
        signal = self._estimate.values.reshape(len(own), -1)[own].T @ features
        return np.broadcast_to(signal, (len(signal), len(self._shares)))

    def _without_link(
        self, own: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """``w'(after - before)`` in each row (outputs, rows), and the gradient of its mean in w (features,).

        `before` and `after` are the features marked `own`. A numeric child is put in the data's units.
        """
        child = self._fit.variable
        steps = (after - before) * (1.0 if child.column.is_discrete else child.scale)
        gradient = np.zeros(len(own))
        gradient[own] = _weighted_sum(steps, self._shares)
        return self._signal(own, steps), gradient

    def _through_link(
        self, own: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's change in the child's mean (1, rows), and the gradient of its average in the weights.

        The features marked `own` (features,) go from `before` to `after` (own features, rows or
        1). The gradient (features,) lets the intercept move so as to hold the predictor fixed
        at the features' overall means.
        """
        child = self._fit.variable
        rest = self._predictor - self._signal(own, self._features[own])
        low, high = rest + self._signal(own, before), rest + self._signal(own, after)
        low_rates, high_rates = (
            self._shares * child.inverse_derivative(low[0]),
            self._shares * child.inverse_derivative(high[0]),
        )
        rate_changes = high_rates - low_rates
        gradient = self._features @ rate_changes
        gradient[own] = _weighted_sum(after, high_rates) - _weighted_sum(before, low_rates)
        gradient -= (self._features @ self._shares) * rate_changes.sum()
        return child.expected(high) - child.expected(low), gradient


def _weighted_sum(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``features @ weights``, where `features` (k, rows) may be (k, 1) if all rows have the same."""
    return features @ weights if features.shape[1] > 1 else features[:, 0] * weights.sum()
