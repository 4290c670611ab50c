"""What every decomposable score shares: a cache, and requests in batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from ..caching import Cache
from ..constants import RESOLUTION
from ..errors import InputError
from ..graphs import Family, Parents, families_of, parents_of, with_parent, without

MOST_CACHED = 1_000_000


class LocalScore(ABC):
    """A sum over variables of finite terms ``score(child, parents)``, in nats. Higher is better."""

    #: Whether a batch is cheaper per family than single calls, so that scoring ahead pays.
    batches_well = True

    def __init__(self, size: int) -> None:
        """Start empty caches, keyed by (child, parents), for a score of graphs on `size` variables.

        One holds up to `MOST_CACHED` scores. The other holds arrays (size,) of estimated gains from a further
        parent, and is limited to ``50 * MOST_CACHED`` numbers in all.
        """
        self.size = size
        self._cache: Cache[Family, float] = Cache(MOST_CACHED)
        self._expected_gains: Cache[Family, np.ndarray] = Cache(50 * MOST_CACHED // max(size, 1))

    @abstractmethod
    def evaluate(self, families: list[Family]) -> Sequence[float] | np.ndarray:
        """Score a batch of (child, parents) pairs, without the cache."""

    @property
    def sketch(self) -> "LocalScore":
        """A rougher and quicker score to guide a large search. By default, this score itself."""
        return self

    def batches_for(self, child: int) -> bool:
        """Whether this child's parent sets are scored more cheaply in a batch than one by one."""
        return self.batches_well

    def work(self, families: list[Family]) -> np.ndarray:
        """Rough microseconds to score each (child, parents) pair: a formula, so that runs are repeatable."""
        return np.array([40.0 * (len(parents) + 1) for _, parents in families])

    def estimate_gains(self, families: list[Family]) -> np.ndarray | None:
        """Each variable's estimated gain (families, variables) as a further parent, or None if unknown."""
        return None

    def expected_gains(self, families: list[Family]) -> np.ndarray | None:
        """Estimate the rise in score, in nats, from each variable as a further parent: (families, variables).

        `families` are (child, parents) pairs. The estimates come from `estimate_gains`, serve only to screen
        candidates, and are cached in single precision. Returns None if `estimate_gains` does, as it may for a
        score that has no quick estimate.
        """
        # Entries are evicted only here, so all that are looked up below are still there.
        self._expected_gains.make_room()
        new = [family for family in families if family not in self._expected_gains]
        if new:
            estimates = self.estimate_gains(new)
            if estimates is None:
                return None
            self._expected_gains.update(zip(new, estimates.astype(np.float32), strict=True))
        return np.array([self._expected_gains[family] for family in families])

    def expected_among(self, families: list[Family], others: list[list[int]]) -> list[np.ndarray] | None:
        """For each (child, parents) pair, the `expected_gains` of its candidates in `others`, or None."""
        expected = self.expected_gains(families)
        if expected is None:
            return None
        return [gains[some] for gains, some in zip(expected, others, strict=True)]

    def __call__(self, child: int, parents: Parents) -> float:
        known = self._cache.get((child, parents))
        return self.many([(child, parents)])[0] if known is None else known

    def __contains__(self, family: Family) -> bool:
        """Whether the score of this (child, parents) pair is cached."""
        return family in self._cache

    def many(self, families: Sequence[Family]) -> list[float]:
        """The scores of (child, parents) pairs, rounded to `RESOLUTION`. New ones are scored in a batch.

        The scores are in nats, in the order of `families`, and cached. A score that is NaN or infinite
        raises an `InputError`.
        """
        self._cache.make_room()
        new = [family for family in dict.fromkeys(families) if family not in self._cache]
        if new:
            scores = np.rint(np.asarray(self.evaluate(new)) / RESOLUTION) * RESOLUTION
            if not np.isfinite(scores).all():  # GES would return an empty graph, and BOSS would never end
                raise InputError(
                    "The search for a causal graph stopped without a result, because the likelihood of one "
                    "column given others came out as NaN or infinite. The column at fault is not known. Look "
                    "for columns that are nearly constant within each domain or are mostly missing, leave "
                    "them out, and run again."
                )
            self._cache.update(zip(new, scores.tolist(), strict=True))
        return [self._cache[family] for family in families]

    def total(self, graph: np.ndarray) -> float:
        """The score of a whole graph."""
        return sum(self.many(families_of(graph)))

    def gains(self, child: int, parents: Parents) -> np.ndarray:
        """What each parent adds to the score, given the others."""
        return self.gains_of([(child, parents)])[0]

    def gains_of(self, families: list[Family]) -> list[np.ndarray]:
        """For each (child, parents) pair, the nats (parents,) that its score loses without each parent."""
        smaller = [[(child, without(parents, gone)) for gone in parents] for child, parents in families]
        # Score everything in one batch, so that the calls below read the cache.
        self.many([*families, *chain(*smaller)])
        return [
            self(*whole) - np.array(self.many(parts)) for whole, parts in zip(families, smaller, strict=True)
        ]


class Sum(LocalScore):
    """Several scores added up."""

    def __init__(self, *parts: LocalScore) -> None:
        super().__init__(parts[0].size)
        self._parts = parts
        # Those parts that need the rows still gain from batches, which share their requests to the others.
        self.batches_well = parts[0].batches_well

    def batches_for(self, child: int) -> bool:
        return self._parts[0].batches_for(child)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        return np.sum([part.many(families) for part in self._parts], axis=0)

    def work(self, families: list[Family]) -> np.ndarray:
        return np.sum([part.work(families) for part in self._parts], axis=0)

    def expected_gains(self, families: list[Family]) -> np.ndarray | None:
        return self._parts[0].expected_gains(families)

    def expected_among(self, families: list[Family], others: list[list[int]]) -> list[np.ndarray] | None:
        return self._parts[0].expected_among(families, others)


class ArrowBonus(LocalScore):
    """``bonus[i, j]`` for each arrow ``i -> j``."""

    def __init__(self, bonus: np.ndarray) -> None:
        super().__init__(len(bonus))
        self._bonus = bonus

    def evaluate(self, families: list[Family]) -> list[float]:
        """For each (child, parents) pair, the sum of ``bonus[parent, child]`` over its parents."""
        return [self._bonus[list(parents), child].sum() for child, parents in families]


class OneByOne:
    """For a host that asks for one family at a time: guess what comes next, and score that as a batch."""

    def __init__(self, score: LocalScore, candidates: np.ndarray) -> None:
        self._score, self._candidates = score, candidates
        self._last_miss: dict[int, Parents] = {}

    def __call__(self, child: int, parents: Iterable[int]) -> float:
        """Score the child on `parents`, and score ahead if the caller seems to be trying every addition."""
        chosen = tuple(sorted(parents))
        if (child, chosen) not in self._score and self._score.batches_for(child):
            last = self._last_miss.get(child, ())
            self._last_miss[child] = chosen
            base = tuple(parent for parent in chosen if parent in last)
            # Two requests that differ in one parent show that the host is trying every addition to the rest.
            if len(last) == len(chosen) == len(base) + 1:
                others = [other for other in parents_of(self._candidates, child) if other not in base]
                self._score.many([(child, with_parent(base, other)) for other in others])
        return self._score(child, chosen)
