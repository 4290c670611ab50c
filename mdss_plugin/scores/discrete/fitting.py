"""Fit one discrete mechanism: what changes in it, where, and how strong each parent is."""

import math

import numpy as np

from ...constants import CHANGE_COST
from ...graphs import Parents
from ..costs import strengths_of, weight_cost
from ..mechanism import Change, Mechanism, Shift
from .departures import CUT, SHIFTED, STATE_NAMES, Departures
from .glm import Glm
from .score import DiscreteScore, Regression


def fit_discrete(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> Mechanism:
    """A strength is the partial correlation that would give a line the same gain on the informative rows."""
    moments, gains, laws = score.moments, score.gains(child, parents), score.laws(child, parents)
    best = max(laws, key=lambda law: law.marginal(score.penalty))
    strengths = strengths_of(
        (gains + score.edge_costs[list(parents), child] + weight_cost(moments.rows))
        / score.informative[list(parents), child],
        moments.rows,
    )
    return Mechanism(best.forms, strengths, gains, discrete_change(score, child, parents, reference))


def discrete_change(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> Change:
    moments, laws = score.moments, score.laws(child, parents)
    best = max(laws, key=lambda law: law.marginal(score.penalty))
    price = score.penalty * CHANGE_COST
    unchanged = max(law.departures.unchanged - law.price for law in laws)
    dense = max(law.departures.dense - law.price for law in laws) - price
    sparse = max(law.departures.sparse - law.price for law in laws)
    regression = max(laws, key=lambda law: (law.glm is not None, law.marginal(score.penalty))).glm
    slopes = _weight_gain(regression) - price if regression and parents and best.glm else -math.inf
    evidence = float(np.logaddexp(np.logaddexp(dense, sparse) - unchanged, slopes))
    knocked_out = moments.dataset.knocked_out[child]
    evidence = math.inf if knocked_out.any() else evidence if len(knocked_out) > 1 else -price
    if evidence <= 0:
        return Change(evidence, ("mean",))

    shifts = _shifts(score, child, parents, reference)
    is_sparse = bool(sparse > dense or knocked_out.any())
    reweighted = bool(parents) and (
        slopes > 0 or (is_sparse and any(shift.kind != "mean" for shift in shifts))
    )
    return Change(evidence, ("mean", "weights") if reweighted else ("mean",), is_sparse, shifts)


def _shifts(score: DiscreteScore, child: int, parents: Parents, reference: int | None) -> tuple[Shift, ...]:
    """A size is ``sqrt(2 KL)`` per row: the shift, in noise sds, that would part two Gaussians as far."""
    prices = score.prices(child)
    if reference is not None:
        prices[reference] = 1e9
    law: Regression = max(
        score.laws(child, parents, prices), key=lambda law: law.departures.sparse - law.price
    )
    departures: Departures = law.departures
    sizes = np.sqrt(2 * np.maximum(departures.evidence + np.minimum(prices, 1e3), 0) / score.moments.counts)
    states = np.maximum(departures.states, SHIFTED) if parents else np.full(len(prices), SHIFTED)
    shifts = [
        Shift(domain, STATE_NAMES[states[domain]], float(sizes[domain]), float(departures.evidence[domain]))
        for domain in np.flatnonzero(departures.evidence > 0).tolist()
    ]
    dataset = score.levels.dataset
    values, free = dataset.values[child], ~dataset.knocked_out[child][dataset.domain_of_row]
    for domain in np.flatnonzero(dataset.knocked_out[child]).tolist():
        share = ((values[free] == values[dataset.starts[domain]]).sum() + 0.5) / (free.sum() + 1)
        shifts.append(Shift(domain, STATE_NAMES[CUT], math.sqrt(-2 * math.log(share)), math.inf))
    return tuple(shifts)


def _weight_gain(glm: Glm) -> float:
    """The gain from weights that differ at random between domains, from a score test on each weight."""
    cells, fit = glm.cells, glm.shifted_fit
    terms, variances = glm.terms[:, :, None], fit.variances[:, None]
    centred = (
        terms - (cells.by_domain(terms * variances) / (cells.by_domain(variances) + 1e-9))[cells.domains]
    )
    pulls = cells.by_domain(centred * fit.residuals[:, None])
    information = cells.by_domain(centred**2 * variances)
    usable = information > 2  # below that, one row can decide the test
    df = np.maximum(usable.sum(axis=0) - 1, 1)
    ratios = np.maximum((pulls**2 / (information + 1e-9) * usable).sum(axis=0) / df, 1)
    return float((df / 2 * (ratios - 1 - np.log(ratios))).max() - math.log(ratios.size) - 1)
