"""Fit mechanisms: what changes in each, and how strong each parent is."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ...constants import CHANGE_COST, DEPARTURE_COST
from ...graphs import Family
from ...regression import diagonals, domain_sums, integrate_out, least_squares
from ..mechanism import KINDS, Change, Mechanism
from . import dense, sparse
from .moments import Moments
from .regressions import Regressions
from .residuals import Residuals
from .scores import RegressionScore
from .shifts import shifts_of
from .terms import Terms
from .verdicts import Verdict, verdicts_on

#: Heavy tails alone make variances differ, so a change of noise must pass a robust test too. At this level
#: a table of 50 variables fails it falsely once in 20 times.
EQUAL_NOISE_CHANCE = 0.001

#: Gives the regressions on a batch of terms, and whether each changes under a penalty.
Judge = Callable[[Moments, Terms, float], tuple[Regressions, list[Verdict]]]


def fit_mechanisms(
    score: RegressionScore, judge: Judge, families: list[Family], reference: int | None
) -> list[Mechanism]:
    """Describe the regression of each (child, parents) pair in `families`, and how it differs by domain.

    Each parent gets a form ("linear", "additive" or "levels"), a strength (a partial correlation) and a gain
    (the nats that `score` loses without it). Strengths omit domains where the parents have no effect. `judge`
    tests for differences between domains, which are measured from the `reference` domain, if any.
    """
    gains = score.gains_of(families)  # for each family, one per parent
    mechanisms = {}
    # `positions` are a batch's places in `families`, and `verdicts` its tests of change, one each.
    for positions, terms, regressions, verdicts in _judged_batches(score, judge, families):
        # (batch, domains): False where the test found that the parents have no effect.
        uncut = ~np.array([verdict.cut for verdict in verdicts])
        # (parents, batch). A regression with fewer parents than others is padded at the end.
        strengths = _partial_correlations(regressions.only(uncut), terms, score.penalty)
        for member, position in enumerate(positions):
            _, parents = family = families[position]
            # (parents,): the number of spline functions of each parent.
            counts = terms.spline_counts[member]
            forms = tuple(_form(score.moments, parent, counts[i]) for i, parent in enumerate(parents))
            change = _change_with_shifts(verdicts[member], score, family, reference)
            mechanisms[position] = Mechanism(
                forms, strengths[: len(parents), member], gains[position], change
            )
    return [mechanisms[position] for position in range(len(families))]


def fit_changes(
    score: RegressionScore, judge: Judge, families: list[Family], reference: int | None
) -> list[Change]:
    """For each (child, parents) pair, whether, how and where its regression differs between domains."""
    changes = {}
    for positions, _, _, verdicts in _judged_batches(score, judge, families):
        for position, verdict in zip(positions, verdicts, strict=True):
            changes[position] = _change_with_shifts(verdict, score, families[position], reference)
    return [changes[position] for position in range(len(families))]


def _form(moments: Moments, parent: int, spline_count: int) -> str:
    """How a parent acts: "levels" if it has nominal contrasts, "additive" with splines, and else "linear"."""
    if moments.level_counts[parent]:
        return "levels"
    return "additive" if spline_count else "linear"


def _judged_batches(
    score: RegressionScore, judge: Judge, families: list[Family]
) -> Iterator[tuple[list[int], Terms, Regressions, list[Verdict]]]:
    """Yield batches of (child, parents) pairs: their positions, terms, regressions and tests of change."""
    for positions, terms in score.terms_in_batches(families, with_rows=True):
        regressions, verdicts = judge(score.moments, terms, score.penalty)
        yield positions.tolist(), terms, regressions, verdicts


def judge_by_residuals(moments: Moments, terms: Terms, penalty: float) -> tuple[Regressions, list[Verdict]]:
    """The regressions on `terms`, and a test of whether each differs between domains, robust to the noise.

    Heavy tails, or a variance that follows a shifting parent, can fake a change. So a change is retested if
    the variance follows the parents (on weighted rows), or if a robust test does not reject equal noise at
    `EQUAL_NOISE_CHANCE`. In the retest the noise may differ only if that test does reject.

    `penalty` multiplies the prior log odds against a change. Returns the unweighted regressions, and one test
    result for each, whose `evidence` is the log odds of a change.
    """
    residuals = Residuals(moments, terms)
    regressions = residuals.regressions
    # All True (batch,): in the first test, every regression's noise variance may differ by domain.
    verdicts = verdicts_on(regressions, penalty, np.ones(len(regressions.rows), bool))
    changing = np.array([verdict.change.evidence > 0 for verdict in verdicts])
    if not changing.any():
        return regressions, verdicts
    noise_may_change = residuals.equal_noise_p_value() < EQUAL_NOISE_CHANCE

    def judge_again(marked: np.ndarray, batch: Regressions) -> None:
        # Replace the results of the `marked` (batch,) regressions by those of a test on `batch`.
        members = np.flatnonzero(marked)
        second = verdicts_on(batch.take(members), penalty, noise_may_change[members])
        for member, verdict in zip(members, second, strict=True):
            verdicts[member] = verdict

    # `gain` (batch,) is positive where a variance that follows the prediction fits better.
    heteroscedastic = changing & (residuals.heteroscedasticity.gain > 0)
    if heteroscedastic.any():
        judge_again(heteroscedastic, residuals.weighted_regressions())
    equal_noise = changing & ~heteroscedastic & ~noise_may_change
    if equal_noise.any():
        judge_again(equal_noise, regressions)
    return regressions, verdicts


def _change_with_shifts(
    verdict: Verdict, score: RegressionScore, family: Family, reference: int | None
) -> Change:
    """The tested change of a (child, parents) pair, with the domains that differ if its odds exceed 1.

    A child that some domain holds constant surely changes. The domains' own parameters are refitted if the
    child varies in a `reference` domain, or if it has a spline, whose shape is then held fixed. Otherwise
    they are those of the test. `evidence` is the log odds, and `knocked_out` (variables, domains) marks where
    a variable is constant.
    """
    child, parents = family
    change = verdict.change
    if score.moments.dataset.knocked_out[child].any():
        kinds = KINDS if parents else ("mean", "noise")
        change = Change(math.inf, kinds, sparse=True)
    if change.evidence <= 0:
        return change
    terms = score.terms(child, parents)
    # A batch of one, on one column per parent. A parent with splines has its whole fitted curve there.
    regressions = verdict.regressions.take([verdict.member]).of_first(len(parents))
    if reference is not None and not regressions.active[0, reference]:
        reference = None
    if reference is None and not terms.spline_counts.any():
        departures = verdict.departures.of_one(verdict.member, len(parents))
    else:
        cost = score.penalty * DEPARTURE_COST  # in nats, against a domain's having its own parameters
        departures = sparse.fit_departures(regressions, cost, verdict.noise_may_change, reference)
    return replace(change, shifts=shifts_of(score.moments, terms, regressions, departures))


def _partial_correlations(regressions: Regressions, terms: Terms, penalty: float) -> np.ndarray:
    """Each parent's ``sqrt(1 - RSS / RSS without the parent)`` within domains: (parents, batch).

    For a linear term that is the absolute partial correlation. Domains are weighted by their precision if the
    noise differs, and have random slopes if the slopes differ, so that a slope that changes sign stays
    strong. Either is accepted if its log Bayes factor exceeds ``penalty * CHANGE_COST``.
    """
    within = dense.fit_within(regressions, penalty * CHANGE_COST, penalty * CHANGE_COST)
    # (q, 1 + parents, batch) marks the columns of each fit: fit 0 has all, and fit 1 + j lacks parent j. The
    # q columns are one per parent (`terms.varying` of them), then splines, then the child.
    kept = _columns_without_each_parent(terms)
    # The scatter (q, q, batch), summed over domains, becomes (q, q, 1 + parents, batch).
    grams = np.repeat(within.marginalised.scatter[:, :, None], terms.varying + 1, axis=2)
    # `weight_ratio` (batch,) is the slopes' variance over the noise's, and `precisions` (batch, domains)
    # weight each domain's scatter, of shape (q, q, batch, domains).
    for member in np.flatnonzero(within.weight_ratio):
        # A parent that is left out loses its random weights too.
        weighted = regressions.scatter[:, :, None, member] * within.precisions[member]
        scatters = np.repeat(weighted, terms.varying + 1, axis=2)  # (q, q, 1 + parents, domains)
        integrate_out(scatters, within.weight_ratio[member] * kept[: terms.varying, :, member, None])
        grams[..., member] = domain_sums(scatters)
    # A dropped column becomes orthogonal to all others, so it explains nothing.
    grams *= kept[:, None] & kept
    diagonals(grams)[~kept] = 1
    # The residual sums of squares (1 + parents, batch).
    squares = least_squares(grams).squares
    return np.sqrt(np.maximum(1 - squares[0] / squares[1:], 0))


def _columns_without_each_parent(terms: Terms) -> np.ndarray:
    """Mark the columns (q, 1 + parents, batch) of the whole regression, and of that without each parent.

    On the middle axis, 0 keeps all columns and 1 + j drops those of parent j. The q columns are one per
    parent, then the parents' spline functions in the parents' order, then any padding, then the child.
    `terms.varying` is the number of parents, and `terms.spline_counts` is (batch, parents).
    """
    parents = np.arange(terms.varying)
    batch, columns = terms.features.shape
    kept = np.ones((columns, len(parents) + 1, batch), bool)
    for member, counts in enumerate(terms.spline_counts):
        # The parent to which each column belongs. Padding and the child come later, and are always kept.
        owners = np.concatenate([parents, np.repeat(parents, counts)])
        kept[: len(owners), 1:, member] = owners[:, None] != parents
    return kept
