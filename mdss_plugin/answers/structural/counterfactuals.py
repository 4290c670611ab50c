"""What given rows would have been under an intervention: Pearl's abduction, action and prediction."""

from collections.abc import Callable, Mapping

import numpy as np

from .equation import Equation
from .model import StructuralModel

#: A variable's new values from its present ones, in the data's units or as codes.
OwnSetting = Callable[[np.ndarray], np.ndarray]
#: Quantiles of the noise that are tried for a row whose value does not fix it: two for each stored one.
TRIED_QUANTILES = 200


def counterfactuals(
    model: StructuralModel,
    given: Mapping[int, np.ndarray],
    domains: np.ndarray,
    do: Mapping[int, OwnSetting],
    seed: int,
) -> dict[int, np.ndarray]:
    """The `given` rows under `do`, each keeping its noise: by variable, (rows,) in data units or as codes.

    A missing cell that is not set stays missing, but a value drawn for it passes changes on. Lags and hidden
    factors are drawn too. If any of `domains` (rows,) is -1, all rows get the mean weights over domains, and
    the largest domain's intercepts.
    """
    rng = np.random.default_rng(seed)
    rows = len(domains)
    has_domains = bool((domains >= 0).all())
    if not has_domains:
        domains = np.full(rows, model.shares.argmax())
    present, places = np.unique(domains, return_inverse=True)
    actual: dict[int, np.ndarray] = {}
    changed: dict[int, np.ndarray] = {}
    found = {}
    for child, mechanism in model.mechanisms.items():
        variable = mechanism.variable
        equation = Equation.of(mechanism, present, places[None], has_domains)
        drawn = np.broadcast_to(equation.sample(actual, rng.uniform(1e-6, 1 - 1e-6, rows))[0, 0], rows)
        if variable.in_context:
            actual[child] = changed[child] = drawn[None, None]
            continue
        missing = np.isnan(given[child])
        imputed = np.rint(variable.own_units(drawn)) if variable.moves_in_steps else variable.own_units(drawn)
        before = np.where(missing, imputed, given[child])
        actual[child] = np.where(missing, drawn, variable.standardised(given[child]))[None, None]
        if child in do:
            found[child] = after = do[child](before)
        else:
            after = _with_the_same_noise(equation, actual, changed, before, rng)
            found[child] = np.where(missing, np.nan, after)
        changed[child] = np.where(after == before, actual[child], variable.standardised(after))
    return found


def _with_the_same_noise(
    equation: Equation,
    actual: Mapping[int, np.ndarray],
    changed: Mapping[int, np.ndarray],
    before: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """(rows,): the child's values `before`, in data units, once its parents go from `actual` to `changed`.

    Both hold standardised (1, 1, rows) by variable. With additive noise a row keeps its residual.
    For levels, counts and bounded numbers it moves as the conditional quantile nearest to its
    value does, within the bounds.
    """
    mechanism, variable = equation.mechanism, equation.mechanism.variable
    old, new = equation.predictor(actual), equation.predictor(changed)
    moved = (new != old).any(axis=0)[0, 0]
    if not moved.any():
        return before
    standardised = actual[mechanism.child][0, 0]
    if not variable.moves_in_steps and mechanism.bounded is None:
        return np.where(moved, variable.own_units(standardised + (new - old)[0, 0, 0]), before)

    def quantiles(predictor: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return mechanism.sample(predictor, equation.sds[..., equation.places], chances)[0, 0]

    chances = _chances_that_give(standardised, lambda tried: quantiles(old, tried), rng)
    then, now = variable.own_units(quantiles(old, chances)), variable.own_units(quantiles(new, chances))
    if variable.column.is_discrete:
        after = np.rint(np.where(np.isclose(then, now), before, now))
    else:
        after = np.rint(before + now - then) if variable.is_count else before + now - then
        low, high = mechanism.limits
        after = after.clip(np.minimum(low, before), high)
    return np.where(moved, after, before)


def _chances_that_give(
    values: np.ndarray, quantiles: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """(rows,): for each row, the u in (0, 1) whose ``quantiles(u)`` is nearest to its value.

    One random u is tried in each of `TRIED_QUANTILES` equal ranges, and ties are broken by lot.
    """
    rows = len(values)
    least_misses = np.full(rows, np.inf)
    chances = np.zeros(rows)
    for place in range(TRIED_QUANTILES):
        tried = (place + rng.uniform(1e-3, 1 - 1e-3, rows)) / TRIED_QUANTILES
        misses = abs(quantiles(tried) - values) + 1e-6 * rng.random(rows)
        chances = np.where(misses < least_misses, tried, chances)
        least_misses = np.minimum(misses, least_misses)
    return chances
