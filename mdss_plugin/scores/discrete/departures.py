"""The marginal likelihood of a discrete mechanism, under each way in which domains may depart from it.

The law of the child given its parents is a regression or, if they are all discrete, a full table.
"""

from dataclasses import dataclass

import numpy as np

from ...constants import LOGIT_SHIFT_SD, TINY
from ...regression import log_sum_exp
from .cells import Cells, dirichlet
from .glm import SHARED, Glm, Quadratic, optimum

#: BDeu's equivalent sample sizes. Its answers depend on that choice, so both usual ones are averaged.
#: They grow with the levels once the larger gives each under one row, or most levels would be expected empty.
TABLE_PRIOR_ROWS = (1.0, 10.0)
#: Prior rows per cell of a table that is shrunk towards independence: from a strong relation to a faint one.
SHRUNKEN_TABLE_ROWS = (0.3, 1.0, 3.0, 10.0)

KEPT, SHIFTED, CUT, REPLACED = range(4)
STATE_NAMES = ("kept", "mean", "cut", "replaced")
#: The sd of the domains' shifts is half-Cauchy. These are the middles of eight equally likely ranges.
SHIFT_SDS = np.tan(np.pi / 2 * (np.arange(8) + 0.5) / 8)
ROUNDS = 4


@dataclass(frozen=True)
class Departures:
    unchanged: float  # the log marginal likelihood if no domain departs
    sparse: float  # summed over the assignments in which some do, less their prices
    states: np.ndarray  # (domains,): the likeliest assignment
    evidence: np.ndarray  # (domains,): the log odds of each departure, given the other domains' states
    dense: float = -np.inf  # if every domain has a shift of its own, drawn at random
    fit: Quadratic | None = None  # of the regression, with the domains' shifts where they have any


def glm_departures(glm: Glm, prices: np.ndarray, everywhere: bool, thorough: bool) -> Departures:
    """`prices` (domains,) are those of a departure. With `everywhere`, only dense shifts are considered.

    Unless `thorough`, the search for sparse departures ends once they cannot rival the dense ones.
    """
    domains = len(prices)
    cut = glm.own_marginals() if glm.terms.size else np.full(len(prices), -np.inf)
    states: np.ndarray = np.zeros(domains, int)
    priors = np.tile(np.append(SHARED, SHIFT_SDS**-2)[:, None], domains)
    fit = free = glm.pooled_fit
    tops = optimum(fit, priors)
    unchanged = total = float(tops.marginal[0])
    if everywhere or tops.marginal.max() > unchanged + 2:  # too far for the quadratic about no shift
        free = glm.shifted_fit
        tops = optimum(free, priors)
    dense = float(log_sum_exp(tops.marginal[1:])) - np.log(len(SHIFT_SDS))
    if everywhere:
        return Departures(-np.inf, -np.inf, states, -prices, float(tops.marginal[-2]), free)

    evidence: np.ndarray = np.zeros(domains)
    bar = -np.inf if thorough else dense
    for turn in range(ROUNDS + 1):
        gains = np.array([_shift_gains(fit), cut - fit.likelihoods]) - prices
        kept = states == KEPT
        evidence = np.where(kept, np.logaddexp(*gains) if kept.sum() > 1 else -np.inf, evidence)
        joining, hopeless = _joining(evidence, kept), total + 1.5 * np.maximum(evidence[kept], 0).sum() < bar
        if not joining.any() or hopeless or turn == ROUNDS:
            break
        states = np.where(joining, SHIFTED + gains.argmax(axis=0), states)
        precisions = np.where(states == SHIFTED, LOGIT_SHIFT_SD**-2, SHARED)
        fit = glm.fit(precisions, (states != CUT).astype(float), fit)
        total = (
            optimum(fit, precisions[None]).marginal[0]
            + cut[states == CUT].sum()
            - prices[states != KEPT].sum()
        )
    return Departures(unchanged, _summed(total, states, evidence), states, evidence, dense, free)


def _shift_gains(fit: Quadratic) -> np.ndarray:
    """The score test's log Bayes factor for a shift of each domain's own, with the baseline held still."""
    information = fit.own_information * LOGIT_SHIFT_SD**2 + np.eye(fit.own.shape[1])
    gradients = fit.own_gradients * LOGIT_SHIFT_SD
    gains = (gradients * np.linalg.solve(information, gradients[..., None])[..., 0]).sum(axis=1)
    # The quadratic can promise more than a perfect fit would give.
    return np.minimum(gains / 2, -fit.likelihoods) - np.linalg.slogdet(information)[1] / 2


def _table_priors(pooled: np.ndarray, possible: float, shrinking: float) -> tuple[np.ndarray, np.ndarray]:
    """Priors (priors, levels) for the counts (configurations, levels), BDeu's first, and their marginals.

    BDeu expects each configuration to have extreme shares, and so overlooks plain relations in a large table.
    The further priors shrink to the child's own shares. Having seen those, they count only by their Bayes
    factor against the table without parents.
    """
    totals, levels = pooled.sum(axis=0), pooled.shape[1]
    flat = np.outer(TABLE_PRIOR_ROWS, np.ones(levels)) / min(levels, max(TABLE_PRIOR_ROWS))
    shrunken = np.outer(SHRUNKEN_TABLE_ROWS, (totals + 1) / (totals.mean() + 1))
    priors = np.vstack([flat / possible, shrunken])
    marginals = dirichlet(pooled, priors[:, None]).sum(axis=1)
    marginals[len(flat) :] += dirichlet(totals, flat).max() - dirichlet(totals, possible * shrunken)
    marginals[len(flat) :] -= shrinking if possible > 1 else np.inf
    return priors, marginals


def table_departures(
    cells: Cells, possible: int, prices: np.ndarray, shrinking: float = np.inf
) -> Departures:
    """A table with `possible` configurations of the parents. `shrinking` is the price of a shrunken one."""
    assert cells.configurations is not None
    pooled = np.zeros((cells.configurations.max() + 1, cells.counts.shape[1]))
    np.add.at(pooled, cells.configurations, cells.counts)
    priors, marginals = _table_priors(pooled, float(possible), shrinking)
    prior, unchanged = priors[marginals.argmax()], log_sum_exp(marginals) - np.log(len(TABLE_PRIOR_ROWS))
    averaging = unchanged - dirichlet(pooled, prior).sum()
    # A domain's own table may not lean on shares that its rows have helped to set.
    flat = priors[marginals[: len(TABLE_PRIOR_ROWS)].argmax()]
    own = np.array([cells.own_marginals(), cells.by_domain(dirichlet(cells.counts, flat))]) - prices
    own[1] -= np.inf if possible == 1 else 0  # without parents, the two states are one
    states: np.ndarray = np.zeros(len(prices), int)
    evidence: np.ndarray = np.zeros(len(prices))
    for turn in range(ROUNDS + 1):
        whole, kept = dirichlet(pooled, prior), states == KEPT
        total = whole.sum() + averaging + np.logaddexp(*own)[~kept].sum()
        rest = np.maximum(pooled[cells.configurations] - cells.counts, 0)
        best = np.logaddexp(*own) - cells.by_domain(whole[cells.configurations] - dirichlet(rest, prior))
        evidence = np.where(kept, best if kept.sum() > 1 else -np.inf, evidence)
        if not (joining := _joining(evidence, kept)).any() or turn == ROUNDS:
            break
        states = np.where(joining, CUT + own.argmax(axis=0), states)
        np.subtract.at(pooled, cells.configurations, cells.counts * joining[cells.domains, None])
    return Departures(float(unchanged), _summed(total, states, evidence), states, evidence)


def _joining(evidence: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The domains that depart next. A far one drags the baseline, so the faint ones wait for the refit."""
    joining = kept & (evidence > max(evidence[kept].max() / 2, 0))
    joining[np.where(kept, evidence, np.inf).argmin()] = False  # one domain must keep the baseline
    return joining


def _summed(total: float, states: np.ndarray, evidence: np.ndarray) -> float:
    """Add to one assignment's `total` those with further departures, and leave out the one with none."""
    further = np.logaddexp(0, np.minimum(evidence[states == KEPT], 0)).sum()
    return float(total + (further if states.any() else np.log(np.expm1(max(further, TINY)))))
