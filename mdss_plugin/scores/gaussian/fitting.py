"""Fit mechanisms: what changes in each, and how strong each parent is."""

import math
from dataclasses import replace

import numpy as np

from ...constants import CHANGE_COST, DEPARTURE_COST
from ...graphs import Family
from ...regression import least_squares
from ..mechanism import KINDS, Change, Mechanism
from . import dense, sparse
from .regressions import Regressions
from .residuals import Residuals
from .scores import RegressionScore
from .shifts import shifts_of
from .terms import Terms
from .verdicts import Verdict, verdicts_on

#: Heavy tails alone make variances differ, so a change of noise must pass a robust test too. At this level
#: a table of 50 variables fails it falsely once in 20 times.
EQUAL_NOISE_CHANCE = 0.001


def fit_mechanisms(
    score: RegressionScore, families: list[Family], gains: list[np.ndarray], reference: int | None
) -> list[Mechanism]:
    moments, mechanisms = score.moments, {}
    for rows, terms in score.terms_in_batches(families, with_rows=True):
        residuals = Residuals(moments, terms)
        verdicts = _verdicts(
            residuals, (terms.features[:, : terms.varying] != moments.zero).any(axis=1), score
        )
        uncut = ~np.array([verdict.cut for verdict in verdicts])
        regressions = residuals.regressions if uncut.all() else residuals.regressions.only(uncut)
        strengths = _strengths(regressions, terms, score.penalty)
        for place, row in enumerate(rows.tolist()):
            parents = families[row][1]
            forms = tuple(
                "levels" if moments.level_counts[parent] else "additive" if count else "linear"
                for parent, count in zip(parents, terms.spline_counts[place], strict=False)
            )
            change = _detailed(verdicts[place], score, families[row], reference)
            mechanisms[row] = Mechanism(forms, strengths[: len(parents), place], gains[row], change)
    return [mechanisms[row] for row in range(len(families))]


def _verdicts(residuals: Residuals, has_parents: np.ndarray, score: RegressionScore) -> list[Verdict]:
    """Heavy tails, or a spread that follows a shifting parent, make variances differ with no change.

    So a change must also stand once both are allowed for.
    """
    count, noise_may_change = len(has_parents), residuals.chance_of_equal_noise() < EQUAL_NOISE_CHANCE
    rows = np.concatenate([np.arange(count), np.flatnonzero(~noise_may_change)])
    both = verdicts_on(
        residuals.regressions.take(rows), has_parents[rows], score.penalty, np.arange(len(rows)) < count
    )
    second = dict(zip(rows[count:].tolist(), both[count:], strict=True))
    if len(uneven := np.flatnonzero(residuals.spread.gain)):
        weighted = residuals.weighted_regressions().take(uneven)
        found = verdicts_on(weighted, has_parents[uneven], score.penalty, noise_may_change[uneven])
        second.update(zip(uneven.tolist(), found, strict=True))
    return [second.get(row, one) if one.change.evidence > 0 else one for row, one in enumerate(both[:count])]


def _detailed(verdict: Verdict, score: RegressionScore, family: Family, reference: int | None) -> Change:
    moments, change, (child, parents) = score.moments, verdict.change, family
    if moments.dataset.knocked_out[child].any():
        change = Change(math.inf, KINDS if parents else KINDS[:2], sparse=True)
    if change.evidence <= 0:
        return change
    terms, regressions = score.terms(*family), verdict.regressions.take([verdict.row])
    regressions = regressions.of_first(len(parents))
    usable = reference if reference is not None and regressions.active[0, reference] else None
    if usable is None and not terms.spline_counts.any():
        departures = verdict.departures.of_one(verdict.row, len(parents))
    else:
        price = score.penalty * DEPARTURE_COST
        departures = sparse.fit_departures(regressions, price, verdict.noise_may_change, usable)
    return replace(change, shifts=shifts_of(moments, terms, regressions, departures))


def _strengths(regressions: Regressions, terms: Terms, penalty: float) -> np.ndarray:
    """Each parent's partial correlation within domains; for a curve, the root of its partial R^2.

    Where the weights change, each domain has its own, so a weight that changes sign stays strong.
    The axes are (parents, batch).
    """
    within = dense.fit_within(regressions, penalty * CHANGE_COST, penalty * CHANGE_COST)
    parents, batch = np.arange(terms.varying), len(terms.children)
    kept = np.ones((len(regressions.means), len(parents) + 1, batch))  # all parents, and then all but one
    for row, counts in enumerate(terms.spline_counts):
        owners = np.concatenate([parents, np.repeat(parents, counts)])
        kept[: len(owners), 1:, row] = owners[:, None] != parents
    rows, kept = np.tile(np.arange(batch), len(parents) + 1), kept.reshape(len(kept), -1, 1)
    copies = regressions.take(rows)
    reduced = replace(copies, scatter=copies.scatter * kept[:, None] * kept, means=copies.means * kept)
    marginalised = dense.marginalise(reduced, within.precisions[rows], within.weight_ratio[rows])
    squares = least_squares(marginalised.scatter).squares.reshape(-1, batch)
    return np.sqrt(np.maximum(1 - squares[0] / squares[1:], 0))
