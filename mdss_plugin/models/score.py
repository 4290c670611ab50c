"""What every decomposable score shares: a cache, and requests in batches."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ..caching import Cache
from ..constants import RESOLUTION
from ..graphs import Family, Parents, families_of, without

MOST_CACHED = 1_000_000


class LocalScore(ABC):
    """A sum over variables of finite terms ``score(child, parents)``, in nats. Higher is better."""

    #: Whether a batch is cheaper per family than single calls, so that scoring ahead pays.
    batches_well = True

    def __init__(self, size: int) -> None:
        self.size = size
        self._cache: Cache[Family, float] = Cache(MOST_CACHED)

    @abstractmethod
    def evaluate(self, families: list[Family]) -> Sequence[float] | np.ndarray:
        """Score a batch of (child, parents) pairs, without the cache."""

    def __call__(self, child: int, parents: Parents) -> float:
        known = self._cache.get((child, parents))
        return self.many([(child, parents)])[0] if known is None else known

    def __contains__(self, family: Family) -> bool:
        return family in self._cache

    def many(self, families: Sequence[Family]) -> list[float]:
        self._cache.make_room()
        if new := [family for family in dict.fromkeys(families) if family not in self._cache]:
            scores = np.rint(np.asarray(self.evaluate(new)) / RESOLUTION) * RESOLUTION
            self._cache.update(zip(new, scores.tolist(), strict=True))
        return [self._cache[family] for family in families]

    def total(self, graph: np.ndarray) -> float:
        return sum(self.many(families_of(graph)))

    def gains(self, child: int, parents: Parents) -> np.ndarray:
        """What each parent adds to the score, given the others."""
        whole, *parts = self.many([(child, parents), *((child, without(parents, p)) for p in parents)])
        return whole - np.array(parts)
