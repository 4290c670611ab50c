"""Fit one mechanism: what changes in it, and how strong each parent is."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...constants import CHANGE_COST, CONTEXT_COST, DEPARTURE_COST, EQUAL_NOISE_CHANCE
from ...graphs import Parents
from ..algebra import least_squares
from ..mechanism import KINDS, Change, Mechanism
from . import dense, sparse
from .estimates import intervals_by_domain
from .regressions import Regressions
from .residuals import Residuals
from .scores import RegressionScore
from .shifts import absent_parents, shifts_of
from .terms import Terms

_KINDS_OF_STATE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0], [1, 1, 1], [1, 1, 1]], bool)


@dataclass(frozen=True)
class _Verdict:
    evidence: float  # log odds of any change against none
    kinds: tuple[str, ...]
    cut: np.ndarray  # (domains,)
    sparse: bool = False


def fit_mechanism(
    score: RegressionScore, child: int, parents: Parents, gains: np.ndarray, reference: int | None
) -> Mechanism:
    moments, terms = score.moments, score.terms(child, parents)
    plain = regressions = terms.regressions(moments)
    verdict, noise_may_change = _verdict(regressions, score.penalty, True), True
    if verdict.evidence > 0:
        # Heavy tails, or a spread that follows a shifting parent, make variances differ with no change.
        residuals = Residuals(moments, terms)
        noise_may_change = residuals.chance_of_equal_noise() < EQUAL_NOISE_CHANCE
        if residuals.spread.gain[0]:
            regressions = residuals.weighted_regressions()
        if regressions is not plain or not noise_may_change:
            verdict = _verdict(regressions, score.penalty, noise_may_change)
    change = Change(verdict.evidence, verdict.kinds, verdict.sparse)
    if moments.dataset.knocked_out[child].any():
        change = Change(math.inf, KINDS if parents else KINDS[:2], sparse=True)
    if change.evidence > 0:
        usable = reference if reference is not None and regressions.active[0, reference] else None
        regressions = regressions.with_fixed_curves()
        departures = sparse.fit_departures(
            regressions, score.penalty * DEPARTURE_COST, noise_may_change, usable
        )
        shifts = shifts_of(moments, terms, regressions, departures)
        change = replace(
            change,
            estimates=intervals_by_domain(moments, terms, parents, change.kinds),
            shifts=shifts,
            absent=absent_parents(plain, parents, shifts) if "weights" in change.kinds else (),
        )
    forms = tuple(
        "levels" if moments.level_counts[parent] else "additive" if count else "linear"
        for parent, count in zip(parents, terms.spline_counts[0], strict=True)
    )
    uncut = plain.only(~verdict.cut) if verdict.cut.any() else plain
    return Mechanism(forms, _strengths(uncut, terms, score.penalty), gains, change)


def _verdict(regressions: Regressions, penalty: float, noise_may_change: bool) -> _Verdict:
    """The log odds of change, summed over its kinds and over dense and sparse departures."""
    price, uncut = penalty * CHANGE_COST, np.zeros(regressions.counts.shape[1], bool)
    if regressions.active.sum() < 2:
        return _Verdict(-price, (), uncut)
    within = dense.fit_within(regressions, price if noise_may_change else math.inf, price)
    intercepts = dense.averaged_intercepts(regressions, within.absorbed)
    shifted = np.logaddexp(intercepts.random[0], intercepts.random[1] - penalty * CONTEXT_COST)
    gains = np.concatenate([shifted - intercepts.shared[0], within.noise_gain, within.weight_gain]) - price
    gains[~np.array([True, noise_may_change, regressions.varying > 0])] = -np.inf
    some = np.logaddexp(0, gains).sum()
    everywhere = some + math.log(-math.expm1(-max(some, 1e-300)))

    unchanged = dense.absorb(regressions, np.ones_like(regressions.counts))
    departures = sparse.fit_departures(regressions, penalty * DEPARTURE_COST, noise_may_change)
    totals = (
        departures.totals[:, 0] - dense.random_intercepts(regressions, unchanged, np.zeros((1, 1))).item()
    )
    evidence = float(np.logaddexp(everywhere, totals.max()))
    states = departures.likelihoods[:, totals.argmax(), 0].argmax(axis=0)
    if everywhere >= totals.max() or not states.any():
        used, states = gains >= min(gains.max(), 0), np.zeros_like(states)
    else:
        used = _KINDS_OF_STATE[states].any(axis=0) & [True, noise_may_change, True]
    kinds = tuple(kind for kind, flag in zip(KINDS, used, strict=True) if flag)
    cut = states == sparse.STATES.index("cut")
    return _Verdict(
        evidence, kinds, cut if (regressions.active[0] & ~cut).any() else uncut, bool(states.any())
    )


def _strengths(regressions: Regressions, terms: Terms, penalty: float) -> np.ndarray:
    """Each parent's partial correlation within domains; for a curve, the root of its partial R^2.

    Where the weights change, each domain has its own, so a weight that changes sign stays strong.
    """
    within = dense.fit_within(regressions, penalty * CHANGE_COST, penalty * CHANGE_COST)
    parents = np.arange(terms.varying)
    owners = np.concatenate([parents, np.repeat(parents, terms.spline_counts[0])])
    kept = np.ones((len(owners) + 1, len(parents) + 1, 1))  # (columns, all parents and then all but one, 1)
    kept[:-1, 1:, 0] = owners[:, None] != parents
    reduced = replace(
        regressions, scatter=regressions.scatter * kept[:, None] * kept, means=regressions.means * kept
    )
    precisions = np.repeat(within.precisions, len(parents) + 1, axis=0)
    squares = least_squares(dense.absorb(reduced, precisions, within.weight_ratio).scatter).squares
    return np.sqrt(np.maximum(1 - squares[0] / squares[1:], 0))
