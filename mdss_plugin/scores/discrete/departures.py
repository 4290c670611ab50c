"""A description of a discrete child given its parents, and the ways in which domains may depart from it.

Either no domain departs (unchanged), or every domain has a random shift (dense), or some domains depart while
the others keep one baseline (sparse). The sparse departures are found by forward selection.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ...constants import TINY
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

    def __init__(self, forms: tuple[str, ...], stored_numbers: int) -> None:
        self.forms = forms  # one for each parent
        self.stored_numbers = stored_numbers  # about how much memory it holds
        self._searches: dict[tuple[bytes, float], Departures] = {}

    @abstractmethod
    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        """Find the domains with their own parameters. It may stop if no log likelihood can reach `floor`."""

    def departures(self, costs: np.ndarray, thorough: bool = False) -> Departures:
        """The cached search for a few domains with parameters of their own, at `costs` (domains,) in nats.

        Unless `thorough`, it may stop once it cannot beat a random intercept for every domain.
        """
        floor = -np.inf if thorough else self.dense
        key = costs.tobytes(), floor
        if key not in self._searches:
            self._searches[key] = self._search(costs, floor)
        return self._searches[key]

    def marginal(self, costs: np.ndarray, penalty: float, thorough: bool = False) -> float:
        """The log of the sum of three marginal likelihoods, each weighted by its prior odds.

        All domains are alike; or a few have parameters of their own, at `costs` (domains,) in nats; or every
        domain has a random intercept.
        """
        changed = np.logaddexp(
            self.departures(costs, thorough).marginal, self.dense - random_intercepts_cost(penalty)
        )
        return float(np.logaddexp(self.unchanged, changed))


class Unfitted(Description):
    """Stands for a regression that is too large to fit. Its score is so low that no search takes it."""

    def __init__(self, forms: tuple[str, ...], rows: float) -> None:
        super().__init__(forms, 0)
        self.unchanged = -10 * rows  # worse than guessing among 20,000 levels

    def _search(self, costs: np.ndarray, floor: float) -> Departures:
        return no_departures(costs)


def no_departures(costs: np.ndarray) -> Departures:
    """The search result for a model in which no domain may have parameters of its own."""
    return Departures(-np.inf, np.full(len(costs), KEPT), -costs)


def updated_evidence(evidence: np.ndarray, fresh: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each domain's log odds of having its own parameters: `fresh` where `kept`, and else `evidence`.

    All are (domains,). `kept` marks the domains that share the common fit. A sole one gets -inf.
    """
    return np.where(kept, fresh if kept.sum() > 1 else -np.inf, evidence)


def next_to_depart(evidence: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Mark the domains that get their own parameters next: log odds above 0 and above half the highest.

    `evidence` (domains,) holds the log odds. Only the `kept` domains, which still share the common fit, are
    compared, and the one with the lowest odds always stays. A far domain drags the fit, so the rest wait.
    """
    departing = kept & (evidence > max(evidence[kept].max() / 2, 0))
    departing[np.where(kept, evidence, np.inf).argmin()] = False
    return departing


def summed_over_assignments(marginal: float, states: np.ndarray, evidence: np.ndarray) -> Departures:
    """Sum a likelihood over which further domains have parameters of their own, taken as independent.

    `marginal` is the log likelihood of `states` (domains,). Each domain that is `KEPT` in the common fit has
    the odds ``o = min(exp(evidence), 1)`` of leaving. The factor is ``prod(1 + o)``, less 1 if all are kept.
    """
    log_factor = np.logaddexp(0, np.minimum(evidence[states == KEPT], 0)).sum()
    if not states.any():
        log_factor = np.log(np.expm1(max(log_factor, TINY)))
    return Departures(float(marginal + log_factor), states, evidence)
