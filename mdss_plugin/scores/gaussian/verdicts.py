"""Whether each of a batch of mechanisms changes, and in what."""

from dataclasses import dataclass

import numpy as np

from ...constants import CHANGE_COST, DEPARTURE_COST, MUNDLAK_COST, TINY
from ..mechanism import KINDS, Change
from . import dense, sparse
from .regressions import Regressions

_KINDS_OF_STATE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1], [1, 1, 1]], bool)


@dataclass(frozen=True)
class Verdict:
    change: Change  # without its details
    cut: np.ndarray  # (domains,)
    noise_may_change: bool
    regressions: Regressions  # the batch that was judged
    departures: sparse.SparseFit  # of that batch
    row: int  # this mechanism's place in it


def verdicts_on(
    regressions: Regressions, has_parents: np.ndarray, penalty: float, noise_may_change: np.ndarray
) -> list[Verdict]:
    """The log odds of change, summed over its kinds and over dense and sparse departures."""
    price, possible = (
        penalty * CHANGE_COST,
        np.array([np.ones_like(has_parents), noise_may_change, has_parents]),
    )
    within = dense.fit_within(regressions, np.where(noise_may_change, price, np.inf), price)
    intercepts = dense.averaged_intercepts(regressions, within.marginalised)
    with_mundlak = np.logaddexp(intercepts.random[0], intercepts.random[1] - penalty * MUNDLAK_COST)
    gains = np.array([with_mundlak - intercepts.shared[0], within.noise_gain, within.weight_gain]) - price
    gains = np.where(possible, gains, -np.inf)  # (kinds, batch)
    some = np.logaddexp(0, gains).sum(axis=0)
    everywhere = some + np.log(-np.expm1(-np.maximum(some, TINY)))

    unchanged = dense.marginalise(regressions, np.ones_like(regressions.counts))
    departures = sparse.fit_departures(regressions, penalty * DEPARTURE_COST, noise_may_change)
    totals = departures.totals - dense.random_intercepts(regressions, unchanged, np.zeros((1, 1)))[0]
    verdicts = []
    for row, active in enumerate(regressions.active):
        best = totals[:, row].argmax()
        states = departures.likelihoods[:, best, row].argmax(axis=0) * (everywhere[row] < totals[best, row])
        if states.any():
            used = _KINDS_OF_STATE[states].any(axis=0) & [True, noise_may_change[row], True]
        else:
            used = gains[:, row] >= min(gains[:, row].max(), 0)
        kinds = tuple(kind for kind, flag in zip(KINDS, used, strict=True) if flag)
        change = Change(float(np.logaddexp(everywhere[row], totals[best, row])), kinds, bool(states.any()))
        cut = states == sparse.CUT
        verdicts.append(
            Verdict(
                change if active.sum() > 1 else Change(-price),
                cut & (active & ~cut).any(),
                bool(noise_may_change[row]),
                regressions,
                departures,
                row,
            )
        )
    return verdicts
