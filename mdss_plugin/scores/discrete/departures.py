"""A description of a discrete child given its parents, and the ways in which domains may depart from it.

Either no domain departs (unchanged), or every domain has a random shift (dense), or some domains depart while
the others keep one baseline (sparse), or a regression's weights differ at random. The sparse departures are
found by forward selection.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...constants import CHANGE_COST, TINY
from ..costs import random_intercepts_cost

#: A domain keeps the baseline, shifts it, is cut off from the parents, or has a table of its own.
KEPT, SHIFTED, CUT, REPLACED = range(4)
STATE_NAMES = ("kept", "mean", "cut", "replaced")
#: The prior on the sd of dense shifts is half-Cauchy. These are the medians of eight equally likely ranges.
SHIFT_SDS = np.tan(np.pi / 2 * (np.arange(8) + 0.5) / 8)
#: Of forward selection. Each round takes every domain with half the best evidence, so few are needed.
MOST_ROUNDS = 4
#: The cost of a departure that is ruled out. It is finite, so that sums and differences of costs are too.
RULED_OUT = 1e9


@dataclass(frozen=True)
class Departures:
    """The outcome of the search for sparse departures."""

    marginal: float  # the log marginal likelihood less the costs, summed over assignments with a departure
    states: np.ndarray  # (domains,): the likeliest assignment
    evidence: np.ndarray  # (domains,): the log odds of each departure, given the other domains' states


class Description(ABC):
    """A table or a regression. Its log marginal likelihoods are all less `cost`, that of choosing it."""

    unchanged: float  # the log marginal likelihood if no domain departs
    dense = -np.inf  # the same if every domain has a random shift
    weights_gain = -np.inf  # what weights that differ between domains add to the higher of those two

    def __init__(self, forms: tuple[str, ...], stored_numbers: int) -> None:
        self.forms = forms  # one for each parent
        self.stored_numbers = stored_numbers  # about how much memory it holds
        self._searches: dict[tuple[bytes, float], Departures] = {}

    @abstractmethod
    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        """Find the domains with their own parameters. It may stop if no log likelihood can reach `floor`."""

    def departures(self, costs: np.ndarray, thorough: bool = False) -> Departures:
        """Search for the few domains that need parameters of their own; the result is cached.

        `costs` (domains,) are minus the log prior odds that each one does. Unless `thorough`, the search may
        stop once it cannot reach `dense`, the log marginal likelihood with a random intercept for every
        domain. Returns the log marginal likelihood, and each domain's state and log odds.
        """
        floor = -np.inf if thorough else self.dense
        key = costs.tobytes(), floor
        if key not in self._searches:
            self._searches[key] = self._search(costs, floor)
        return self._searches[key]

    def marginal(self, costs: np.ndarray, penalty: float, thorough: bool = False) -> float:
        """The log of the sum of four marginal likelihoods of the child, each weighted by its prior odds.

        In the first, all domains are alike: `unchanged`, with odds 1. In the second, a few have parameters of
        their own, each with the log prior odds minus `costs` (domains,), which `departures` includes. In the
        third, every domain has a random intercept: `dense`, with the log prior odds minus
        `random_intercepts_cost`, which grows with the multiplier `penalty`. In the fourth, weights differ
        between domains, which adds `weights_gain` to the higher of `unchanged` and `dense`, at the log prior
        odds ``-penalty * CHANGE_COST``. Unless `thorough`, the search for the second may stop once it cannot
        reach `dense`.
        """
        sparse = self.departures(costs, thorough).marginal
        dense = self.dense - random_intercepts_cost(penalty)
        weights = max(self.unchanged, self.dense) + self.weights_gain - penalty * CHANGE_COST
        return float(np.logaddexp.reduce([self.unchanged, sparse, dense, weights]))


class Unfitted(Description):
    """Stands for a regression that is too large to fit. Its score is so low that no search takes it."""

    def __init__(self, forms: tuple[str, ...], rows: float) -> None:
        super().__init__(forms, 0)
        self.unchanged = -10 * rows  # worse than guessing among 20,000 levels

    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        return no_departures(costs)


def no_departures(costs: np.ndarray) -> Departures:
    """The search result if no domain may depart: likelihood 0, all kept, and the prior log odds, -`costs`."""
    return Departures(-np.inf, np.full(len(costs), KEPT), -costs)


def updated_evidence(evidence: np.ndarray, fresh: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each domain's log odds of having its own parameters: `fresh` where `kept`, and else `evidence`.

    All are (domains,). `kept` marks the domains that share the common fit. A sole one gets -inf.
    """
    return np.where(kept, fresh if kept.sum() > 1 else -np.inf, evidence)


def next_to_depart(evidence: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Mark the domains (domains,) that leave the common fit next, to get parameters of their own.

    `evidence` (domains,) holds each one's log odds of that, and `kept` (domains,) marks those that still
    share the common fit: at least one. A kept domain leaves if its log odds exceed both 0 and half the
    highest among the kept, but the kept one with the lowest always stays. The others wait for a refit, since
    an outlying domain drags the common fit and so inflates their odds.
    """
    departing = kept & (evidence > max(evidence[kept].max() / 2, 0))
    departing[np.where(kept, evidence, np.inf).argmin()] = False
    return departing


def summed_over_assignments(marginal: float, states: np.ndarray, evidence: np.ndarray) -> Departures:
    """Extend a log likelihood to a sum over which further domains have parameters of their own.

    `states` (domains,) is `KEPT`, which is 0, for a domain that shares the common fit, and `marginal` is the
    log marginal likelihood of that assignment. Each kept domain leaves independently, with the odds
    ``o = min(exp(evidence), 1)``, for `evidence` (domains,). So the likelihood is multiplied by
    ``prod(1 + o)``. If all are kept, 1 is taken off that factor, since the case in which none leaves is
    counted separately. Returns the new log likelihood, with `states` and `evidence` unchanged.
    """
    log_factor = np.logaddexp(0, np.minimum(evidence[states == KEPT], 0)).sum()
    if not states.any():
        log_factor = np.log(np.expm1(max(log_factor, TINY)))
    return Departures(float(marginal + log_factor), states, evidence)
