"""What given rows would have been under an intervention: Pearl's abduction, action and prediction."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from .model import StructuralModel
from .parameters import Law

#: A variable's new values from its present ones, in the data's units or as codes.
OwnSetting = Callable[[np.ndarray], np.ndarray]
#: Quantiles of the noise that are tried for a row whose value does not fix it.
TRIED_QUANTILES = 200


def counterfactuals(
    model: StructuralModel,
    given: Mapping[int, np.ndarray],
    domains: np.ndarray,
    do: Mapping[int, OwnSetting],
    seed: int,
) -> dict[int, np.ndarray]:
    """By variable, each (rows,) in the data's units or as codes. A domain of -1 has the overall weights.

    A missing cell stays missing, but passes on the change of a value that is drawn for it.
    """
    rng, rows, known = np.random.default_rng(seed), len(domains), bool((domains >= 0).all())
    labels, places = np.unique(
        domains if known else np.full(rows, model.shares.argmax()), return_inverse=True
    )
    actual, changed, found = dict[int, np.ndarray](), dict[int, np.ndarray](), {}
    for child, mechanism in model.mechanisms.items():
        variable, law = mechanism.variable, Law.of(mechanism, labels, places[None], known)
        chances = rng.uniform(1e-6, 1 - 1e-6, rows)
        drawn = law.sample(actual, chances)[0, 0] + np.zeros(rows)
        if variable.in_context:
            actual[child] = changed[child] = drawn[None, None]
            continue
        missing = np.isnan(given[child])
        before = np.where(missing, drawn, variable.standardised(given[child]))
        own = np.where(
            missing,
            np.rint(variable.own_units(drawn)) if variable.moves_in_steps else variable.own_units(drawn),
            given[child],
        )
        if child in do:
            own, missing = do[child](own), np.zeros(rows, bool)
        elif (moved := (law.predictor(changed) != law.predictor(actual)).any(axis=0)[0, 0]).any():
            own = np.where(moved, _with_the_same_noise(law, actual, changed, before, rng), own)
        actual[child] = before[None, None]
        changed[child] = (
            variable.standardised(own) if child in do or (own != given[child]).any() else before
        )[None, None]
        found[child] = np.where(missing, np.nan, own)
    return found


def _with_the_same_noise(
    law: Law,
    actual: Mapping[int, np.ndarray],
    changed: Mapping[int, np.ndarray],
    before: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """In the data's units.

    Additive noise is the row's residual. Other noise is a quantile that gives its value.
    """
    mechanism, variable = law.mechanism, law.mechanism.variable
    old, new = law.predictor(actual), law.predictor(changed)
    if not variable.moves_in_steps and mechanism.bounded is None:
        return variable.own_units(before + (new - old)[0, 0, 0])
    sample = partial(mechanism.sample, sds=law.sds[..., law.places])
    best, chances = np.full(len(before), np.inf), np.zeros(len(before))
    for place in range(TRIED_QUANTILES):
        tried = (place + rng.uniform(1e-3, 1 - 1e-3, len(before))) / TRIED_QUANTILES
        # A draw by lot among the quantiles that fit equally well.
        misses = abs(sample(old, chances=tried)[0, 0] - before) + 1e-6 * rng.random(len(before))
        best, chances = np.minimum(misses, best), np.where(misses < best, tried, chances)
    then, now = (variable.own_units(sample(each, chances=chances)[0, 0]) for each in (old, new))
    if variable.column.is_discrete:
        return np.rint(np.where(np.isclose(then, now), variable.own_units(before), now))
    values = variable.own_units(before) + now - then
    return (
        np.rint(values).clip(min=0)
        if mechanism.bounded is None
        else np.clip(values, *mechanism.bounded.bounds)
    )
