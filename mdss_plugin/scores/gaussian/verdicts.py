"""Whether each of a batch of mechanisms changes, and in what."""

from dataclasses import dataclass

import numpy as np

from ...constants import CHANGE_COST, DEPARTURE_COST, MUNDLAK_COST, TINY
from ..mechanism import KINDS, Change
from . import dense, sparse
from .regressions import Regressions

#: (states, kinds): which of `KINDS` a domain in that state has of its own.
_KINDS_OF_STATE = ~np.column_stack([sparse.SHARES_MEAN, sparse.SHARES_NOISE, sparse.SHARES_WEIGHTS])


@dataclass(frozen=True)
class Verdict:
    """One mechanism's change, with the fits from which its shifts can be worked out."""

    change: Change  # without its shifts
    cut: np.ndarray  # (domains,): where the parents have no effect, unless that is everywhere
    noise_may_change: bool
    regressions: Regressions  # the batch that was judged
    departures: sparse.SparseFit  # of that batch
    member: int  # this mechanism's position in it


def verdicts_on(regressions: Regressions, penalty: float, noise_may_change: np.ndarray) -> list[Verdict]:
    """Test whether each regression differs between domains, and in which of mean, noise and slopes.

    The odds of a change sum those of two models: random differences in all domains ("dense"), and a few
    domains with their own parameters ("sparse"). The change is sparse if that model is likelier and some
    domain's likeliest state in it is not `KEPT`. With one domain in use, the log odds are the prior's,
    ``-penalty * CHANGE_COST``. `noise_may_change` (batch,) allows the noise as a kind of change.

    Returns one result for each regression. Its `cut` (domains,) marks the domains whose likeliest state is
    `CUT` (no effect of the parents). It marks none unless the sparse model is likelier and some domain in
    use is not cut.
    """
    # Log odds (3, batch), in the order of `KINDS`: mean, noise, slopes.
    kind_odds = _dense_log_odds(regressions, penalty, noise_may_change)
    dense_odds = _log_odds_of_any(kind_odds)
    # Its `totals` are log likelihoods (candidate common fits, batch), and its `likelihoods` are (states,
    # candidates, batch, domains). State `KEPT` shares the common fit.
    departures = sparse.fit_departures(regressions, penalty * DEPARTURE_COST, noise_may_change)
    # No change: equal noise precisions and no random slopes, and then one intercept.
    unweighted = dense.marginalise(regressions, np.ones_like(regressions.counts))
    sparse_odds = departures.totals.max(axis=0) - dense.shared_intercept(regressions, unweighted)
    evidence = np.logaddexp(dense_odds, sparse_odds)

    verdicts = []
    for member, active in enumerate(regressions.active):
        states = np.full(len(active), sparse.KEPT)
        if sparse_odds[member] > dense_odds[member]:
            best = departures.totals[:, member].argmax()
            states = departures.likelihoods[:, best, member].argmax(axis=0)
        is_sparse = bool((states != sparse.KEPT).any())
        if is_sparse:
            differs = _kinds_that_some_domain_owns(states, noise_may_change[member])
        else:
            differs = _likely_or_likeliest(kind_odds[:, member])
        kinds = tuple(kind for kind, flag in zip(KINDS, differs, strict=True) if flag)
        if active.sum() > 1:
            change = Change(float(evidence[member]), kinds, is_sparse)
        else:
            change = Change(-penalty * CHANGE_COST)
        cut = states == sparse.CUT
        cut &= (active & ~cut).any()
        verdicts.append(Verdict(change, cut, bool(noise_may_change[member]), regressions, departures, member))
    return verdicts


def _kinds_that_some_domain_owns(states: np.ndarray, noise_may_change: bool) -> np.ndarray:
    """Marks (3,) whether any of `states` (domains,) has its own mean, noise (if that may change), slopes."""
    # `_KINDS_OF_STATE` (states, 3) marks what a domain in each state has of its own.
    return _KINDS_OF_STATE[states].any(axis=0) & [True, noise_may_change, True]


def _likely_or_likeliest(log_odds: np.ndarray) -> np.ndarray:
    """Marks the `log_odds` (kinds,) of at least 0, or the largest if there are none."""
    return log_odds >= min(log_odds.max(), 0)


def _dense_log_odds(regressions: Regressions, penalty: float, noise_may_change: np.ndarray) -> np.ndarray:
    """The log odds (3, batch) that the intercept, the noise and the slopes vary at random over domains.

    Each is a log Bayes factor less ``penalty * CHANGE_COST``, the prior log odds against a change. It is
    ``-inf`` for the noise unless `noise_may_change` (batch,), and for the slopes if there are no parents. The
    intercept's factor sets random intercepts against one. It sums them without and with Mundlak's term
    (intercepts that follow the parents' means), which pays ``penalty * MUNDLAK_COST``.
    """
    cost = penalty * CHANGE_COST
    within = dense.fit_within(regressions, np.where(noise_may_change, cost, np.inf), cost)
    intercepts = dense.averaged_intercepts(regressions, within.marginalised)
    # `random` and `shared` are log likelihoods (2, batch): 0 is without Mundlak's term, and 1 with it.
    random = np.logaddexp(intercepts.random[0], intercepts.random[1] - penalty * MUNDLAK_COST)
    mean_gain = random - intercepts.shared[0]
    noise_gain = np.where(noise_may_change, within.noise_gain, -np.inf)
    weight_gain = np.where(regressions.has_parents, within.weight_gain, -np.inf)
    return np.array([mean_gain, noise_gain, weight_gain]) - cost


def _log_odds_of_any(log_odds: np.ndarray) -> np.ndarray:
    """``log(prod(1 + odds) - 1)``: the log odds (batch,) of any of the independent (events, batch)."""
    log_product = np.logaddexp(0, log_odds).sum(axis=0)
    # log(exp(x) - 1) = x + log(1 - exp(-x)), which cannot overflow.
    return log_product + np.log(-np.expm1(-np.maximum(log_product, TINY)))
