"""What every decomposable score shares: a cache, batching, and the price of an edge."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..graphs import Family, Parents, families_of
from ..options import Options

MOST_CACHED = 1_000_000
# Scores are rounded to this step, so that rounding noise cannot decide a tie.
RESOLUTION = 2.0**-24
FEW_VARIABLES = 6


class LocalScore(ABC):
    """A sum over variables of finite terms ``score(child, parents)``, in nats. Higher is better."""

    #: True where a batch costs as much per family as single calls, so that guessing ahead does not pay.
    costly = False

    def __init__(self, size: int) -> None:
        self.size = size
        self._cache: dict[Family, float] = {}

    @abstractmethod
    def evaluate(self, families: list[Family]) -> Sequence[float] | np.ndarray:
        """Score a batch of (child, parents) pairs, without the cache."""

    def __call__(self, child: int, parents: Parents) -> float:
        known = self._cache.get((child, parents))
        return self.many([(child, parents)])[0] if known is None else known

    def __contains__(self, family: Family) -> bool:
        return family in self._cache

    def many(self, families: Sequence[Family]) -> list[float]:
        if len(self._cache) > MOST_CACHED:
            self._cache.clear()
        if new := [family for family in dict.fromkeys(families) if family not in self._cache]:
            scores = np.rint(np.asarray(self.evaluate(new)) / RESOLUTION) * RESOLUTION
            self._cache.update(zip(new, scores.tolist(), strict=True))
        return [self._cache[family] for family in families]

    def total(self, graph: np.ndarray) -> float:
        return sum(self.many(families_of(graph)))


def edge_cost(rows: float, variables: int, options: Options, margin: float = 0.0) -> float:
    """BIC's price for one weight plus `margin`, raised with the pairs tried and to `min_strength`'s worth."""
    multiplicity = 2 * math.log(max(variables / FEW_VARIABLES, 1))
    bic = math.log(max(rows, 2)) / 2 + multiplicity + margin
    return options.penalty * max(bic, least_gain(rows, options))


def least_gain(rows: float, options: Options) -> float:
    """What a term with a partial correlation of `min_strength` adds to the log likelihood."""
    return -rows / 2 * math.log1p(-(options.min_strength**2))
