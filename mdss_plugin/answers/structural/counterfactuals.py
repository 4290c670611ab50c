"""What given rows would have been under an intervention: Pearl's abduction, action and prediction."""

from collections.abc import Callable, Mapping

import numpy as np

from .equation import Equation
from .model import StructuralModel
from .rounding import possible_values, rounded_by_chance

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
    """The `given` rows as they would have been under the intervention `do`, each keeping its noise.

    `given` and the result map a variable's index to (rows,), in the data's units or as codes. `do` maps it to
    a function from its actual values to its set ones. A missing cell (NaN) that is not set stays missing, but
    a value drawn for it passes changes on. The variables that the model added to the user's columns
    (`in_context`: lags, cycles, hidden factors) are drawn too, and do not change.

    `domains` (rows,) are the rows' domain indices. If any is -1 (unknown), all rows get the coefficients
    averaged over domains, and the largest domain's intercepts.
    """
    rng = np.random.default_rng(seed)
    rows = len(domains)
    has_domains = bool((domains >= 0).all())
    if not has_domains:
        domains = np.full(rows, model.shares.argmax())
    present, places = np.unique(domains, return_inverse=True)
    # By variable, the standardised values without and with `do`: (1 parameter draw, 1 scenario, rows).
    actual: dict[int, np.ndarray] = {}
    changed: dict[int, np.ndarray] = {}
    found = {}
    # The equations are in causal order, so the parents are done before their child.
    for child, mechanism in model.mechanisms.items():
        variable = mechanism.variable
        # The last argument chooses each domain's own coefficients, or if False their mean over domains.
        equation = Equation.of(mechanism, present, places[None], has_domains)
        drawn = np.broadcast_to(equation.sample(actual, rng.uniform(1e-6, 1 - 1e-6, rows))[0, 0], rows)
        if variable.in_context:
            actual[child] = changed[child] = drawn[None, None]
            continue
        missing = np.isnan(given[child])
        # `moves_in_steps`: the variable is discrete or a count.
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

    Both map variables to standardised values (1 parameter draw, 1 scenario, rows), and `actual` includes the
    child. A row whose linear predictor stays the same keeps its value. With additive noise a row keeps its
    residual. Otherwise its noise is the probability whose old conditional quantile is nearest to its value. A
    discrete child takes the new quantile there, if that differs. A count or a bounded number moves by the
    change in the quantile, and is clipped to its limits, the lower of which yields to a value already below.
    """
    mechanism, variable = equation.mechanism, equation.mechanism.variable
    # Linear predictors (1 or levels, 1, 1, rows).
    old, new = equation.predictor(actual), equation.predictor(changed)
    moved = (new != old).any(axis=0)[0, 0]
    if not moved.any():
        return before
    standardised = actual[mechanism.child][0, 0]
    # Neither discrete nor a count, and without bounds: the noise is additive.
    if not variable.moves_in_steps and mechanism.bounded is None:
        return np.where(moved, variable.own_units(standardised + (new - old)[0, 0, 0]), before)
    chances = _chances_that_give(
        standardised, lambda tried: _conditional_quantiles(equation, old, tried), rng
    )
    then, now = (variable.own_units(_conditional_quantiles(equation, each, chances)) for each in (old, new))
    if variable.column.is_discrete:
        after = np.rint(np.where(np.isclose(then, now), before, now))
    else:
        after = np.rint(before + now - then) if variable.is_count else before + now - then
        low, high = mechanism.limits
        after = after.clip(np.minimum(low, before), high)
    return np.where(moved, after, before)


def _conditional_quantiles(equation: Equation, predictor: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """(rows,): the child's standardised quantiles at the probabilities `chances` (rows,).

    The linear `predictor` is (1 or levels, 1, 1, rows). The quantiles of a bounded number are rounded at
    random to values that it can take, since one between two of those would match no row.
    """
    mechanism, variable = equation.mechanism, equation.mechanism.variable
    # `sds` is (1 draw, domains), and `places` (1 scenario, rows) has each row's domain.
    values = mechanism.sample(predictor, equation.sds[..., equation.places], chances)[0, 0]
    if mechanism.bounded is None:
        return values
    # The table of quantiles is (groups, ranges). The place within a range is a second uniform number.
    within_range = chances * mechanism.bounded.quantiles.shape[1] % 1
    own = possible_values(variable.column, variable.own_units(values), within_range)
    if mechanism.bounded.is_whole:  # a column of floats does not record that
        own = rounded_by_chance(own, within_range)
    return variable.standardised(own)


def _chances_that_give(
    values: np.ndarray, quantiles: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
) -> np.ndarray:
    """(rows,): for each row, a probability u in (0, 1) whose ``quantiles(u)`` is near its entry of `values`.

    `values` is (rows,), and `quantiles` maps probabilities (rows,) to each row's conditional quantile. One
    random u is tried in each of `TRIED_QUANTILES` equal ranges, and the nearest is kept. Noise of 1e-6 breaks
    ties at random, so that a discrete value gets a uniform u among those that give it.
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
