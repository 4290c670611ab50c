"""Test whether one trait of the domain shifts several variables, whose changes are then dependent."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from ...graphs import families_of
from .scores import RegressionScore

#: The level of both tests below. It is strict, since a false alarm throws all the shifts' evidence away.
JOINT_SHIFT_CHANCE = 0.003
#: With fewer domains, not even a perfect rank correlation is rare.
LEAST_JOINT_SHIFT_DOMAINS = 5


def shifting_together(score: RegressionScore, dag: np.ndarray) -> tuple[int, ...]:
    """The variables whose intercepts under `dag` are rank-correlated over the K domains, or none.

    Among the m variables whose intercepts differ, Spearman's ``(K - 1) rho^2`` is summed over pairs and
    referred to chi-squared; both tests are at `JOINT_SHIFT_CHANCE`. The largest term of an adjacent pair is
    left out, as one wrong arrow would explain it. If the sum is significant, each variable's terms are added
    up, with none left out. Those are returned that reach the second highest total, or 2 m, which is about
    twice a total's mean under independence.

    `dag` is a mask [parent, child]. Returns the variables' indices, or () if K is under
    `LEAST_JOINT_SHIFT_DOMAINS`, no pair is left to test, or the sum is not significant.
    """
    domains = len(score.moments.counts)
    if domains < LEAST_JOINT_SHIFT_DOMAINS:
        return ()
    # Of each variable's regression on its parents: (variables, domains) and (variables,).
    intercepts, p_values = _intercepts_and_equality_p_values(score, dag)
    # The first `present` variables are the user's. Added lags, trends and factors are not tested.
    shifting = np.flatnonzero(p_values[: score.moments.present] < JOINT_SHIFT_CHANCE)
    ranks = rankdata(intercepts[shifting], axis=1) - (domains + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True)
    spearman = ranks @ ranks.T  # (m, m), as the ranks are centred and of length 1
    statistics = (domains - 1) * np.triu(spearman, 1) ** 2  # each pair once

    adjacent = np.triu((dag | dag.T)[np.ix_(shifting, shifting)])
    df = len(shifting) * (len(shifting) - 1) // 2 - int(adjacent.any())
    total = statistics.sum() - statistics[adjacent].max(initial=0)
    if not df or chdtrc(df, total) > JOINT_SHIFT_CHANCE:
        return ()
    by_variable = (statistics + statistics.T).sum(axis=0)
    # [-2] is the second highest sum, so that two variables at least are returned.
    threshold = min(np.sort(by_variable)[-2], 2 * len(shifting))
    return tuple(shifting[by_variable >= threshold].tolist())


def _intercepts_and_equality_p_values(
    score: RegressionScore, dag: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each variable's centred intercepts (variables, domains), and p-values (variables,) of their equality.

    A variable is regressed on its parents in `dag`, with common slopes and an intercept per domain. The
    statistic is ``sum(n a^2) / noise variance``, for intercepts a about their mean weighted by the effective
    rows n. It is referred to chi-squared on domains - 1 df. A domain that holds the variable constant has n =
    0 and is given a = 0, but still counts in the df, which is conservative.
    """
    domains = len(score.moments.counts)
    intercepts = np.zeros((len(dag), domains))
    p_values = np.ones(len(dag))
    for variables, terms in score.terms_in_batches(families_of(dag)):
        regressions = terms.regressions(score.moments)
        # `pooled_intercepts`, `mean_counts` (n) and `active` (n > 0) are (batch, domains).
        centred = regressions.pooled_intercepts
        centred -= np.average(centred, axis=-1, weights=regressions.mean_counts)[:, None]
        intercepts[variables] = centred * regressions.active
        between = (regressions.mean_counts * centred**2).sum(axis=-1)
        p_values[variables] = chdtrc(domains - 1, between / regressions.pooled_variance)
    return intercepts, p_values
