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
    left out, as one wrong arrow would explain it. If the sum is significant, returns the two variables whose
    terms sum highest, and any whose sum reaches 2 m. It needs `LEAST_JOINT_SHIFT_DOMAINS` domains.
    """
    domains = len(score.moments.counts)
    if domains < LEAST_JOINT_SHIFT_DOMAINS:
        return ()
    intercepts, p_values = _intercepts(score, dag)
    shifting = np.flatnonzero(p_values[: score.moments.present] < JOINT_SHIFT_CHANCE)
    ranks = rankdata(intercepts[shifting], axis=1) - (domains + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True)
    statistics = (domains - 1) * np.triu(ranks @ ranks.T, 1) ** 2

    joined = np.triu((dag | dag.T)[np.ix_(shifting, shifting)])
    df = len(shifting) * (len(shifting) - 1) // 2 - int(joined.any())
    total = statistics.sum() - statistics[joined].max(initial=0)
    if not df or chdtrc(df, total) > JOINT_SHIFT_CHANCE:
        return ()
    by_variable = (statistics + statistics.T).sum(axis=0)
    threshold = min(np.sort(by_variable)[-2], 2 * len(shifting))
    return tuple(shifting[by_variable >= threshold].tolist())


def _intercepts(score: RegressionScore, dag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each variable's centred intercepts (variables, domains) in `dag`, and the p-value that they are equal.

    The chi-squared test has domains - 1 df. That includes any that hold the variable constant, and get 0.
    """
    domains = len(score.moments.counts)
    intercepts = np.zeros((len(dag), domains))
    p_values = np.ones(len(dag))
    for variables, terms in score.terms_in_batches(families_of(dag)):
        regressions = terms.regressions(score.moments)
        centred = regressions.pooled_intercepts
        centred -= np.average(centred, axis=-1, weights=regressions.mean_counts)[:, None]
        intercepts[variables] = centred * regressions.active
        between = (regressions.mean_counts * centred**2).sum(axis=-1)
        p_values[variables] = chdtrc(domains - 1, between / regressions.pooled_variance)
    return intercepts, p_values
