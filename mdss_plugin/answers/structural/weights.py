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
        """Keep what is needed to average the effects of one fitted equation's parents over its rows.

        Rows are dropped in the domains where an experiment cuts the child off from its parents, which
        `fit.cut` (domains,) marks. Some domain must be left. A count, or a child modelled as its log or root
        (a `power` other than 1), has a nonlinear link, and then each row's linear predictor is kept too.
        """
        self._fit = fit
        # A transformed child has a second fit, `for_mean`, of its mean in the data's units.
        self._mechanism = mechanism = fit.mechanism.for_mean or fit.mechanism
        # None asks for the overall coefficients, and not for one domain's.
        self._estimate = mechanism.weights(None)
        rows = fit.data.by_row(~fit.cut) if fit.cut.any() else slice(None)
        # The parents' standardised values are (terms, rows), and the design matrix is (regressors, rows).
        self._parents = fit.parents[:, rows]
        self._features = fit.data.features[:, rows]
        # (rows,): the sampling weights, scaled to sum to 1.
        self._shares = fit.data.weights[rows] / fit.data.weights[rows].sum()
        self._domains = fit.domain_of_row[rows]
        self._has_link = fit.variable.is_count or fit.variable.column.power != 1
        #: (domains, regressors): each domain's coefficients, or None if the overall ones serve. Through a
        #: link, the mean of the domains' effects is not the effect at their mean coefficients.
        self._by_domain = None
        if not self._has_link:
            return
        # Both are (domains,): the intercepts for the overall coefficients, and for each domain's own.
        overall_intercepts, own_intercepts = mechanism.intercepts[:, :, 0]
        # A signal is coefficients times regressors, (1, rows).
        if mechanism.departures:  # some domains' coefficients deviate from the overall ones
            self._by_domain = np.array([mechanism.weights(d).values for d in range(len(fit.cut))])
            self._predictor = fit.own_signal(mechanism)[:, rows] + own_intercepts[self._domains]
        else:
            signal = mechanism.signal(self._features, self._estimate.values)
            self._predictor = signal + overall_intercepts[self._domains]

    def of(self, place: int) -> Iterator[Weight]:
        """Yield the average marginal effects of the equation's term number `place`, with 95% intervals.

        A nominal cause has one for each `level` against the first. Any other has one, per unit or per step in
        level. Each comes once for every linear predictor `output`, of which only a nominal child has several.
        An effect is the weighted mean over rows of a finite difference. Its interval gets the gradient in the
        coefficients, for the delta method, and the variance of that mean over the effective number of rows.
        """
        # `shares` (rows,) are the rows' weights, and sum to 1.
        mechanism, shares = self._mechanism, self._shares
        # A mask (regressors,) of those of this term and of its interactions.
        own = mechanism.involving(np.arange(len(mechanism.terms)) == place)
        effective_rows = max(self._fit.independent_rows.sum(), 1)
        changes_and_gradient = self._change_through_link if self._has_link else self._change_in_predictors
        for level, low, high, distance in self._contrasts(place):
            before, after = self._features_at(place, low), self._features_at(place, high)
            # `changes` is (linear predictors, rows). `gradient` (regressors,) is that of their mean in one
            # predictor's coefficients.
            changes, gradient = changes_and_gradient(own, before, after)
            for output, effects in enumerate(changes / distance):
                mean = shares @ effects
                variance_of_mean = shares @ (effects - mean) ** 2 / effective_rows
                # The coefficients are flattened from (regressors, predictors). Other predictors' get 0.
                is_output = np.arange(mechanism.variable.outputs) == output
                full_gradient = np.outer(gradient / distance, is_output).ravel()
                interval = interval_of(mean, self._estimate, full_gradient, further_variance=variance_of_mean)
                yield Weight(level, output, interval)

    def _contrasts(self, place: int) -> list[tuple[int, np.ndarray, np.ndarray, float]]:
        """The contrasts of the cause in term number `place`, each as (level, before, after, distance).

        `before` and `after` are standardised values of the cause. A nominal cause has a contrast from its
        first level to each later `level`, with values of shape (1,) and a distance of 1. Any other cause has
        a single contrast, with `level` 0: a small step around each row's value (rows,), and the steps' mean
        length in the data's units, or 1 for ordered levels.
        """
        cause = self._fit.variables[self._mechanism.terms[place].variable]
        # `_parents` is (terms, rows).
        if cause.column.kind != "nominal":
            return [(0, *cause.one_step(self._parents[place], NUDGE))]
        # The levels' standardised codes, as (levels, 1).
        first, *others = cause.standardised(np.arange(len(cause.column.levels))[:, None])
        return [(level, first, other, 1.0) for level, other in enumerate(others, 1)]

    def _features_at(self, place: int, values: np.ndarray) -> np.ndarray:
        """The regressors that involve term number `place`, with its variable set to standardised `values`.

        `values` is (rows,), or (1,) for the same value in all rows. The result is (those regressors, rows):
        first the term's, and then those of each interaction that includes it, with the other parents at their
        observed values. Without such interactions its last axis is as long as `values`.
        """
        variables, terms = self._fit.variables, self._mechanism.terms
        # An interaction is a pair of positions in `terms`.
        pairs = [pair for pair in self._mechanism.products if place in pair]
        if not pairs:
            return terms[place].features(variables, values)
        # `_parents` is (terms, rows), and `_shares` has an entry for each row.
        parents = list(self._parents)
        parents[place] = np.broadcast_to(values, len(self._shares))
        products = [product_features(variables, terms, pair, parents) for pair in pairs]
        return np.vstack([terms[place].features(variables, parents[place]), *products])

    def _signal(self, own: np.ndarray, features: np.ndarray) -> np.ndarray:
        """(linear predictors, rows): the coefficients of some regressors, times the given values of those.

        `own` is a mask (all regressors,) of the chosen ones, and `features` (chosen regressors, rows or 1)
        holds their values. If `_by_domain` (domains, all regressors) is set, there is one predictor, and each
        row uses the coefficients of its domain, given by `_domains` (rows,). Otherwise all rows use the
        overall ones.
        """
        if self._by_domain is not None:
            return (self._by_domain[:, own][self._domains].T * features).sum(axis=0, keepdims=True)
        # The overall coefficients are stored flattened from (all regressors, linear predictors).
        signal = self._estimate.values.reshape(len(own), -1)[own].T @ features
        return np.broadcast_to(signal, (len(signal), len(self._shares)))

    def _change_in_predictors(
        self, own: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The change ``w'(after - before)`` in each row's linear predictors, and the gradient of its mean.

        w holds the coefficients of the regressors that the mask `own` (all regressors,) marks, and `before`
        and `after` (marked regressors, rows or 1) are their values. The change is (linear predictors, rows):
        in log odds for a discrete child, and otherwise multiplied by the child's scale, to be in the data's
        units. The gradient (all regressors,) is in one predictor's coefficients, and is 0 for the unmarked.
        The mean is weighted by `_shares` (rows,), which sum to 1.
        """
        child = self._fit.variable
        steps = (after - before) * (1.0 if child.column.is_discrete else child.scale)
        gradient = np.zeros(len(own))
        gradient[own] = _weighted_sum(steps, self._shares)
        return self._signal(own, steps), gradient

    def _change_through_link(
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
