"""Which lags in a fitted mechanism are causes, and which only follow from autocorrelated noise."""

import numpy as np

from ..graphs import Parents
from ..scores.mechanism import Lagged, Mechanism
from .selection import Selection


def lagged_causes(
    selection: Selection, child: int, terms: Parents, fitted: Mechanism, min_strength: float
) -> tuple[Lagged, ...]:
    """The lags among the regressors `terms` of `child` that count as causes, in the regression `fitted`.

    A lag counts if the user requires it. Otherwise it needs a partial correlation of `min_strength` and a
    gain above `persistence_cost`. Autocorrelated noise can also give weight to another variable's lag, so
    where that is testable and the term is no spline, its `_common_factor_gain` must reach `term_cost` too.
    """
    places = _places_by_lag(selection, terms)
    causes = []
    for (cause, lag), place in places.items():
        if not lag:
            continue
        strength = float(fitted.strengths[place])
        if not selection.required[terms[place], child]:
            if strength < min_strength or fitted.gains[place] <= selection.persistence_cost(cause, child):
                continue
            pairs = [
                (places[child, own_lag], places[cause, lag - own_lag])
                for own_lag in range(1, lag + 1)
                if (child, own_lag) in places and (cause, lag - own_lag) in places
            ]
            is_testable = pairs and cause != child and fitted.forms[place] != "additive"
            if (
                is_testable
                and _common_factor_gain(selection, child, terms, place, pairs) < selection.term_cost
            ):
                continue
        causes.append(Lagged(cause, lag, strength))
    return tuple(causes)


def _places_by_lag(selection: Selection, terms: Parents) -> dict[tuple[int, int], int]:
    """Map (variable, lag) to its position among the regressors `terms`. A same-time parent has lag 0."""
    places = {}
    for place, term in enumerate(terms):
        source = selection.sources.get(term)
        if term < selection.size:
            places[term, 0] = place
        elif selection.context[term].role == "past" and source is not None:
            places[source, int(selection.context[term].lag)] = place
    return places


def _common_factor_gain(
    selection: Selection, child: int, terms: Parents, place: int, pairs: list[tuple[int, int]]
) -> float:
    """Half the Wald statistic of the hypothesis that a cause's lag k only reflects autocorrelated noise.

    If the noise is ``n(t) = sum_j p_j n(t - j) + e``, that lag has the coefficient ``-sum_j p_j b_(k - j)``
    without acting at all (a common-factor restriction). Here p_j is the coefficient of the child's own lag
    j, and b_(k - j) that of the cause's shorter lag. The child is regressed on `terms`. `place` is the
    position in `terms` of the cause's lag k, and `pairs` has those of each (p_j, b_(k - j)). The variance is
    by the delta method.
    """
    weights, covariance = selection.regression(child, terms)  # (terms,), (terms, terms); standardised
    # Ratios of standard deviations.
    units = selection.dataset.scales[child] / selection.dataset.scales[list(terms)]
    weights = weights * units  # the restriction holds in the columns' own units
    covariance = covariance * np.outer(units, units)
    excess = weights[place]
    gradient = np.eye(len(terms))[place]
    for own, shorter in pairs:
        excess += weights[own] * weights[shorter]
        gradient[own] = weights[shorter]
        gradient[shorter] = weights[own]
    return float(excess**2 / (2 * gradient @ covariance @ gradient))
