"""A discrete child of discrete parents, described by a full table of conditional probabilities."""

import numpy as np

from ...groups import group_sums
from ...regression import log_sum_exp
from .cells import Cells, dirichlet_marginal
from .departures import (
    CUT,
    KEPT,
    MOST_ROUNDS,
    REPLACED,
    Departures,
    Description,
    next_to_depart,
    summed_over_assignments,
    updated_evidence,
)

#: BDeu's equivalent sample sizes. Its answers depend on that choice, so both usual ones are averaged.
TABLE_PRIOR_ROWS = (1.0, 10.0)
#: Prior rows per cell of a table that is shrunk towards independence: from a strong relation to a faint one.
SHRUNKEN_TABLE_ROWS = (0.3, 1.0, 3.0, 10.0)


class ProbabilityTable(Description):
    """Each configuration of the parents has its own probabilities of the levels, with a Dirichlet prior."""

    def __init__(self, cells: Cells, parents: int, possible: int, shrinking_cost: float = np.inf) -> None:
        """Compute the log marginal likelihoods of a child's table of probabilities given its parents.

        `parents` is their number, and `possible` the number of combinations of their values (configurations).
        `cells.counts` (cells, levels) tabulates the child by domain and configuration.

        `unchanged` is for one table in all domains, averaged over the BDeu priors. If `possible` is over 1,
        priors shrunk towards independence are added at the same weight each, times ``exp(-shrinking_cost)``.
        `_prior` (levels,) is the likeliest of all. `_if_cut` and `_if_replaced` (domains,) are for each
        domain alone: with no parents, and with a table of its own under the likeliest BDeu prior.
        """
        assert cells.configurations is not None
        # Each parent's functional form, and about how many numbers this object stores.
        super().__init__(("table",) * parents, cells.counts.size + 3 * len(cells.rows))
        self._cells, self._configurations = cells, cells.configurations
        self._pooled = self._by_configuration(cells.counts)  # (configurations, levels): summed over domains

        bdeu = _bdeu_priors(cells.counts.shape[1])  # (priors, levels): pseudo-counts of the whole table
        priors = bdeu / float(possible)
        marginals = dirichlet_marginal(self._pooled, priors[:, None]).sum(axis=1)  # (priors,)
        # A domain's own table gets no shrunken prior, which its rows have helped to set.
        own_prior = priors[marginals.argmax()]
        if possible > 1:
            shrunken, shrunken_marginals = _shrunken_priors(self._pooled, float(possible), bdeu)
            priors = np.concatenate([priors, shrunken])
            marginals = np.concatenate([marginals, shrunken_marginals - shrinking_cost])
        self._prior = priors[marginals.argmax()]
        self.unchanged = float(log_sum_exp(marginals) - np.log(len(TABLE_PRIOR_ROWS)))

        # Each domain's log marginal likelihood if it departs. Without parents the two ways are one.
        self._if_cut = cells.cut_marginals()
        self._if_replaced = np.full(len(cells.sizes), -np.inf)
        if possible > 1:
            self._if_replaced = cells.by_domain(dirichlet_marginal(cells.counts, own_prior))

    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        """Forward selection of the domains that do not share the common table of probabilities.

        A domain is `KEPT` in it, `REPLACED` (it has its own table) or `CUT`
        (the parents have no effect there). Its log odds of leaving are its log marginal likelihood alone,
        summed over those two ways, less its prior penalty in `costs` (domains,), less its log predictive
        likelihood given the other kept domains. Each round removes the clearest domains, until none leaves or
        `MOST_ROUNDS` are done. `floor` is unused.

        Returns the overall log marginal likelihood, summed over further domains that may leave, and each
        domain's state and log odds.
        """
        # A cell is one domain's rows with one configuration (combination of the parents' values).
        # `cells.counts` is (cells, levels), and `configurations` (cells,) has each cell's row of `pooled`.
        cells, configurations = self._cells, self._configurations
        if_departed = np.logaddexp(self._if_cut, self._if_replaced) - costs
        departed_states = np.where(self._if_replaced > self._if_cut, REPLACED, CUT)
        states = np.full(len(costs), KEPT)
        evidence = np.zeros(len(costs))
        pooled = self._pooled  # (configurations, levels): the counts of the kept domains
        baseline = dirichlet_marginal(pooled, self._prior)  # (configurations,)
        averaging = self.unchanged - baseline.sum()  # what the sum over priors adds to the likeliest
        for rounds in range(MOST_ROUNDS + 1):
            kept = states == KEPT
            of_other_domains = np.maximum(pooled[configurations] - cells.counts, 0)
            # (cells,)
            predictive = baseline[configurations] - dirichlet_marginal(of_other_domains, self._prior)
            evidence = updated_evidence(evidence, if_departed - cells.by_domain(predictive), kept)
            departing = next_to_depart(evidence, kept)
            if not departing.any() or rounds == MOST_ROUNDS:
                break
            states = np.where(departing, departed_states, states)
            pooled = self._by_configuration(cells.counts * (states == KEPT)[cells.domains, None])
            baseline = dirichlet_marginal(pooled, self._prior)
        marginal = baseline.sum() + averaging + if_departed[states != KEPT].sum()
        return summed_over_assignments(marginal, states, evidence)

    def _by_configuration(self, counts: np.ndarray) -> np.ndarray:
        """Sum `counts` (cells, levels) over the domains: (configurations, levels)."""
        return group_sums(counts.T, self._configurations).T


def _bdeu_priors(levels: int) -> np.ndarray:
    """BDeu's pseudo-counts (priors, levels) for a whole table: each of `TABLE_PRIOR_ROWS`, split evenly.

    The divisor is capped at the largest of those totals, or most of many levels would be expected empty.
    """
    return np.outer(TABLE_PRIOR_ROWS, np.ones(levels)) / min(levels, max(TABLE_PRIOR_ROWS))


def _shrunken_priors(counts: np.ndarray, possible: float, bdeu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dirichlet priors (priors, levels) centred on the child's frequencies, and their log evidence (priors,).

    `counts` (configurations, levels) tabulates the child by its parents' values, of which `possible`
    combinations exist. The usual BDeu prior expects extreme probabilities in each, and so overlooks plain
    relations in a large table. These priors are proportional to the child's level totals plus 1, with a mean
    pseudo-count of each of `SHRUNKEN_TABLE_ROWS`.

    They have seen the data, so each counts only by its log Bayes factor against no parents, where the
    pseudo-counts of all configurations are pooled. That is added to the best log marginal likelihood of no
    parents under the pseudo-counts `bdeu` (BDeu priors, levels).
    """
    totals = counts.sum(axis=0)
    priors = np.outer(SHRUNKEN_TABLE_ROWS, (totals + 1) / (totals.mean() + 1))
    with_parents = dirichlet_marginal(counts, priors[:, None]).sum(axis=1)
    without_parents = dirichlet_marginal(totals, possible * priors)
    return priors, with_parents - without_parents + dirichlet_marginal(totals, bdeu).max()
