"""Fit one discrete mechanism: how strong each parent is, what changes between domains, and where."""

import math

import numpy as np

from ...constants import CHANGE_COST
from ...data.dataset import Dataset
from ...graphs import Parents
from ..costs import strengths_of, weight_cost
from ..mechanism import Change, Mechanism, Shift
from .departures import CUT, SHIFTED, STATE_NAMES, Description
from .regressions import GlmDescription, varying_weights_gain
from .score import DiscreteScore


def fit_discrete(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> Mechanism:
    """Fit a categorical or count child: its parents' forms, strengths and gains, and its change by domain.

    A strength is the partial correlation at which a linear regression would gain as much log likelihood,
    before costs. For a rare variable only the informative share of the rows counts.
    """
    forms = best_description(score, child, parents).forms
    change = discrete_change(score, child, parents, reference)
    rows = score.moments.rows
    edges = list(parents), child
    gains = score.gains(child, parents)
    gains_before_costs = gains + score.edge_costs[edges] + weight_cost(rows)
    strengths = strengths_of(gains_before_costs / score.informative[edges], rows)
    return Mechanism(forms, strengths, gains, change)


def best_description(
    score: DiscreteScore, child: int, parents: Parents, thorough: bool = False
) -> Description:
    """The child's probability table or regression on its parents with the highest marginal likelihood."""
    costs = score.departure_costs(child)
    return max(
        score.descriptions(child, parents), key=lambda each: each.marginal(costs, score.penalty, thorough)
    )


def discrete_change(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> Change:
    """The log odds that a discrete child's fit differs between domains, with what differs and where.

    They sum the odds, against no change, of a random intercept for every domain, of a few domains with their
    own parameters, and of varying weights. They are infinite if a domain holds the child constant, and else
    the prior's if there is one domain. The kinds always have "mean"; "weights" is added if varying weights
    have odds above 1, or if the few domains win or hold the child constant and one differs beyond its mean.
    """
    descriptions = score.descriptions(child, parents)
    costs = score.departure_costs(child)
    change_cost = score.penalty * CHANGE_COST
    unchanged = max(each.unchanged for each in descriptions)
    dense_odds = max(each.dense for each in descriptions) - unchanged - change_cost
    sparse_odds = max(each.departures(costs).marginal for each in descriptions) - unchanged
    weights_odds = -math.inf
    best = best_description(score, child, parents)
    if parents and isinstance(best, GlmDescription):
        weights_odds = varying_weights_gain(best.glm) - change_cost

    knocked_out = score.moments.dataset.knocked_out[child]
    if knocked_out.any():
        evidence = math.inf
    elif len(knocked_out) == 1:  # one domain gives no evidence, which leaves the prior odds
        evidence = -change_cost
    else:
        evidence = float(np.logaddexp.reduce([dense_odds, sparse_odds, weights_odds]))
    if evidence <= 0:
        return Change(evidence, ("mean",))

    shifts = _shifts(score, child, parents, reference) + _knockouts(score.levels.dataset, child)
    is_sparse = bool(sparse_odds > dense_odds or knocked_out.any())
    departs_in_weights = is_sparse and any(shift.kind != "mean" for shift in shifts)
    if parents and (weights_odds > 0 or departs_in_weights):
        return Change(evidence, ("mean", "weights"), is_sparse, shifts)
    return Change(evidence, ("mean",), is_sparse, shifts)


def _shifts(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> tuple[Shift, ...]:
    """The domains with odds above 1 of having their own parameters, which `reference` may not have.

    Each gets a kind, its log odds, and the size ``sqrt(2 KL)``: the shift in noise sds that parts two
    Gaussians as far. The divergence KL is estimated by the domain's log Bayes factor per row.
    """
    costs = score.departure_costs(child, reference)
    searches = [each.departures(costs, thorough=True) for each in score.descriptions(child, parents)]
    departures = max(searches, key=lambda search: search.marginal)
    shifts = []
    for domain in np.flatnonzero(departures.evidence > 0).tolist():
        evidence = float(departures.evidence[domain])
        divergence = (evidence + costs[domain]) / score.moments.counts[domain]
        # The search may have ended before it gave this domain a state.
        state = max(departures.states[domain], SHIFTED) if parents else SHIFTED
        shifts.append(Shift(domain, STATE_NAMES[state], math.sqrt(2 * divergence), evidence))
    return tuple(shifts)


def _knockouts(dataset: Dataset, child: int) -> tuple[Shift, ...]:
    """The domains that hold the child at one value.

    A size is ``sqrt(2 KL)``, where ``KL = -log p`` and p is that value's smoothed share in the other domains.
    """
    values = dataset.values[child]
    elsewhere = values[~dataset.knocked_out[child, dataset.domain_of_row]]
    shifts = []
    for domain in np.flatnonzero(dataset.knocked_out[child]).tolist():
        held = values[dataset.starts[domain]]
        share = ((elsewhere == held).sum() + 0.5) / (len(elsewhere) + 1)
        shifts.append(Shift(domain, STATE_NAMES[CUT], math.sqrt(-2 * math.log(share)), math.inf))
    return tuple(shifts)
