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
        """`departures` without the cache. It may stop once the marginal likelihood cannot reach `floor`."""

    def departures(self, costs: np.ndarray, thorough: bool = False) -> Departures:
        """The sparse departures, where one in each domain has these `costs` (domains,).

        Unless `thorough`, the search may stop once they cannot beat the dense shifts.
        """
        floor = -np.inf if thorough else self.dense
        key = costs.tobytes(), floor
        if key not in self._searches:
            self._searches[key] = self._search(costs, floor)
        return self._searches[key]

    def marginal(self, costs: np.ndarray, penalty: float, thorough: bool = False) -> float:
        """The log of the summed marginal likelihoods of no, sparse and dense departures, less their costs."""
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
    """For a description that admits no sparse departures."""
    return Departures(-np.inf, np.full(len(costs), KEPT), -costs)


def updated_evidence(evidence: np.ndarray, fresh: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`evidence`, with `fresh` log odds for the domains that have `kept` the baseline. All are (domains,).

    The last domain that keeps the baseline cannot depart from it.
    """
    return np.where(kept, fresh if kept.sum() > 1 else -np.inf, evidence)


def next_to_depart(evidence: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Mark the `kept` domains whose log odds in `evidence` (domains,) exceed 0 and half the highest.

    A far domain drags the baseline and makes the others look shifted, so those wait for the refit. The
    domain with the least evidence always keeps the baseline.
    """
    departing = kept & (evidence > max(evidence[kept].max() / 2, 0))
    departing[np.where(kept, evidence, np.inf).argmin()] = False
    return departing


def summed_over_assignments(marginal: float, states: np.ndarray, evidence: np.ndarray) -> Departures:
    """Add to the log `marginal` likelihood of `states` (domains,) the assignments with further departures.

    Each kept domain is taken to depart independently, at the odds ``o = min(exp(evidence), 1)``. That
    multiplies the likelihood by ``prod(1 + o)``, less 1 if `states` itself has no departure.
    """
    log_factor = np.logaddexp(0, np.minimum(evidence[states == KEPT], 0)).sum()
    if not states.any():
        log_factor = np.log(np.expm1(max(log_factor, TINY)))
    return Departures(float(marginal + log_factor), states, evidence)
