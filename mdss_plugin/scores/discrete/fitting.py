"""Fit one discrete mechanism: how strong each parent is, what changes between domains, and where."""

import math

import numpy as np

from ...constants import CHANGE_COST
from ...data.dataset import Dataset
from ...graphs import Parents
from ..costs import strengths_of, weight_cost
from ..mechanism import Change, Mechanism, Shift
from .departures import CUT, SHIFTED, STATE_NAMES, Description
from .score import DiscreteScore


def fit_discrete(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> Mechanism:
    """Fit a categorical or count child: its parents' forms, strengths and gains, and its change by domain.

    A strength is the partial correlation at which a linear regression would gain as much log likelihood,
    before costs. An edge costs `score.edge_costs` [parent, child], and its weight's prior about BIC's
    `weight_cost`. For a rare variable only the share `score.informative` [parent, child] of the rows counts.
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
    """The child's probability table or regression on its parents with the highest marginal likelihood.

    If `thorough`, no search for domains with parameters of their own is cut short.
    """
    costs = score.departure_costs(child)
    return max(
        score.descriptions(child, parents), key=lambda each: each.marginal(costs, score.penalty, thorough)
    )


def discrete_change(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> Change:
    """The log odds that a discrete child's fit differs between domains, with what differs and where.

    The odds against no change are summed over three alternatives: a random intercept for every domain
    ("dense"), a few domains with their own parameters ("sparse"), and a slope that varies ("weights"). The
    first two, and no change, each take their best candidate model, a probability table or a regression. The
    third needs parents and a best model that is a regression. The log odds are infinite if a domain holds the
    child constant, and else the prior's if there is one domain.

    The kinds of change always have "mean". With positive log odds the result also lists the domains that hold
    the child constant, and the others that differ. `reference`, unless None, only keeps that domain out of
    the latter. The change is then sparse if the sparse odds beat the dense ones, or a domain holds the child
    constant. A child with parents gets "weights" too if that alternative has odds above 1, or if the change
    is sparse and a listed domain differs in more than its intercept.
    """
    descriptions = score.descriptions(child, parents)  # the candidate models
    costs = score.departure_costs(child)  # (domains,): minus the log prior odds of own parameters
    change_cost = score.penalty * CHANGE_COST  # minus the log prior odds of "dense" or of "weights"
    unchanged = max(each.unchanged for each in descriptions)
    dense_odds = max(each.dense for each in descriptions) - unchanged - change_cost
    sparse_odds = max(each.departures(costs).marginal for each in descriptions) - unchanged
    weights_odds = best_description(score, child, parents).weights_gain - change_cost

    knocked_out = score.moments.dataset.knocked_out[child]  # (domains,): where the child is constant
    if knocked_out.any():
        evidence = math.inf
    elif len(knocked_out) == 1:  # one domain gives no evidence, which leaves the prior odds
        evidence = -change_cost
    else:
        evidence = float(np.logaddexp.reduce([dense_odds, sparse_odds, weights_odds]))
    if evidence <= 0:
        return Change(evidence, ("mean",))

    shifts = _departing_domains(score, child, parents, reference) + _knockouts(score.levels.dataset, child)
    is_sparse = bool(sparse_odds > dense_odds or knocked_out.any())
    departs_in_weights = is_sparse and any(shift.kind != "mean" for shift in shifts)
    if parents and (weights_odds > 0 or departs_in_weights):
        return Change(evidence, ("mean", "weights"), is_sparse, shifts)
    return Change(evidence, ("mean",), is_sparse, shifts)


def _departing_domains(
    score: DiscreteScore, child: int, parents: Parents, reference: int | None
) -> tuple[Shift, ...]:
    """The domains with odds above 1 of having parameters of their own; the prior rules out `reference`.

    The odds are from the child's table or regression whose search for such domains has the highest marginal
    likelihood. Each domain gets a kind, a size and its log odds. The kind is "mean" (its own intercept, and
    always so without parents), "cut" (the parents have no effect) or "replaced" (its own table). The size is
    ``sqrt(2 KL)``: the difference of means, in standard deviations, at which two Gaussians diverge as much.
    KL is estimated by the domain's log Bayes factor over its effective rows, `moments.counts` (domains,).
    """
    costs = score.departure_costs(child, reference)  # (domains,): minus the log prior odds
    searches = [each.departures(costs, thorough=True) for each in score.descriptions(child, parents)]
    departures = max(searches, key=lambda search: search.marginal)
    shifts = []
    for domain in np.flatnonzero(departures.evidence > 0).tolist():
        evidence = float(departures.evidence[domain])
        divergence = (evidence + costs[domain]) / score.moments.counts[domain]
        # The search may have ended before it gave this domain a state.
        # The states rise from KEPT (0) to SHIFTED, CUT and REPLACED, so `max` only turns KEPT into SHIFTED.
        state = max(departures.states[domain], SHIFTED) if parents else SHIFTED
        shifts.append(Shift(domain, STATE_NAMES[state], math.sqrt(2 * divergence), evidence))
    return tuple(shifts)


def _knockouts(dataset: Dataset, child: int) -> tuple[Shift, ...]:
    """A record for each domain that holds the child at one value: kind "cut", a size, infinite log odds.

    "cut" says that the parents have no effect there. The size is ``sqrt(2 KL)`` with ``KL = -log p``, where
    ``p = (matches + 1/2) / (rows + 1)`` is that value's frequency in the domains where the child varies.
    `dataset.knocked_out` (variables, domains) marks where a variable is constant.
    """
    values = dataset.values[child]  # (rows,), sorted by domain
    elsewhere = values[~dataset.knocked_out[child, dataset.domain_of_row]]
    shifts = []
    for domain in np.flatnonzero(dataset.knocked_out[child]).tolist():
        held = values[dataset.starts[domain]]  # the domain's first row
        share = ((elsewhere == held).sum() + 0.5) / (len(elsewhere) + 1)
        shifts.append(Shift(domain, STATE_NAMES[CUT], math.sqrt(-2 * math.log(share)), math.inf))
    return tuple(shifts)
