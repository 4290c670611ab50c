"""The probability of each arrow: a sum over the acyclic orientations of a fixed skeleton.

A connected part with few free edges is summed whole. A larger one is covered by small overlapping blocks,
each summed with the rest held still, in a Gibbs sampler.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..caching import Cache
from ..constants import BLOCK_DEGREE, BLOCK_EDGES, EXACT_EDGES, EXACT_PARENT_SETS, NEGLIGIBLE, SWEEPS
from ..graphs import Family, families_of
from ..search.protocols import OrientationProblem

Block = tuple[int, ...]  # indices of free edges


def arrow_probabilities(problem: OrientationProblem, seed: int) -> np.ndarray:
    """A matrix with the probability of each ``i -> j``. The start should be a good orientation."""
    turned = _Sampler(problem).chances_of_turning(np.random.default_rng(seed))
    probability, (tails, heads) = problem.start.astype(float), np.nonzero(problem.free)
    probability[tails, heads], probability[heads, tails] = 1 - turned, turned
    return probability


class _Orientations:
    """Every orientation of a block's edges, cyclic or not. Its nodes are numbered from 0."""

    def __init__(self, ends: list[list[int]]) -> None:
        self.nodes = [*dict.fromkeys(node for pair in ends for node in pair)]
        places, bits = [[*map(self.nodes.index, pair)] for pair in ends], np.arange(len(ends))
        self.turned = np.arange(2 ** len(ends))[:, None] >> bits & 1 > 0  # (orientations, edges)
        self._parents = np.zeros((len(self.nodes), len(self.turned)), np.int32)  # as bits
        for (tail, head), turned in zip(places, self.turned.T, strict=True):
            self._parents[head] |= ~turned * (1 << tail)
            self._parents[tail] |= turned * (1 << head)
        codes = self._parents | np.arange(len(self.nodes))[:, None] << len(self.nodes)
        distinct, members = np.unique(codes, return_inverse=True)
        #: (nodes, orientations): positions in `families`, which hold only the parents inside the block.
        self.members = members.reshape(codes.shape).astype(np.int16)
        self.families = [
            (self.nodes[code >> len(self.nodes)], [n for i, n in enumerate(self.nodes) if code >> i & 1])
            for code in distinct.tolist()
        ]

    def acyclic(self, above: tuple[int, ...]) -> np.ndarray:
        """Mark them by Warshall's closure, given each node's ancestors by paths outside the block."""
        ancestors = self._parents | np.array(above, np.int32)[:, None]
        for node, own in enumerate(ancestors):
            ancestors |= (ancestors >> node & 1) * own
        return np.logical_not((ancestors >> np.arange(len(above))[:, None] & 1).any(axis=0))


@dataclass
class _Alternatives:
    """A block's acyclic orientations, with the rest of the graph as it stands."""

    turned: np.ndarray  # (orientations, edges)
    families: dict[int, Family]  # those that occur and are within the bound on parents, by position
    members: np.ndarray  # (nodes, orientations): those positions
    weights: np.ndarray | None = None  # (orientations,): their probabilities


class _Sampler:
    def __init__(self, problem: OrientationProblem) -> None:
        self.problem, self.ends = problem, np.argwhere(problem.free).tolist()
        self.turned = np.zeros(len(self.ends), bool)
        self.parents = [set(parents) for _, parents in families_of(problem.start)]
        self.edges_at: list[list[int]] = [[] for _ in self.parents]
        self._known: Cache[tuple, _Alternatives] = Cache()
        self._orientations: Cache[Block, _Orientations] = Cache()
        part_of_node, parts = connected_components(problem.start, directed=False)[1], dict[int, list[int]]()
        for edge, (tail, head) in enumerate(self.ends):
            for edges in self.edges_at[tail], self.edges_at[head], parts.setdefault(part_of_node[tail], []):
                edges.append(edge)
        self.whole = [tuple(part) for part in parts.values() if self._is_small(part)]
        self.around = {
            e: self._block_around(e) for part in parts.values() if not self._is_small(part) for e in part
        }

    def chances_of_turning(self, rng: np.random.Generator) -> np.ndarray:
        blocks = dict.fromkeys([*self.whole, *self.around.values()])
        self.problem.score.many([f for block in blocks for f in self._alternatives(block).families.values()])
        estimates, doubtful = np.zeros((SWEEPS + 1, len(self.ends))), set[int]()
        for sweep, estimate in enumerate(estimates):
            estimate[:], sums, visits = estimates[sweep - 1], np.zeros(len(estimate)), np.zeros(len(estimate))
            for edge in rng.permutation(sorted(doubtful if sweep else self.around)).tolist():
                if sweep and visits[edge]:
                    continue
                block = list(self.around[edge])
                turned, weights = self._posterior(self.around[edge])
                sums[block] += (marginals := weights @ turned)
                visits[block] += 1
                doubtful.update(np.compress(abs(marginals - self.turned[block]) > NEGLIGIBLE, block).tolist())
                self._move(block, turned[np.searchsorted(weights.cumsum()[:-1], rng.random())])
            np.divide(sums, visits, out=estimate, where=visits > 0)
        chances = estimates[1:].mean(axis=0)  # the first sweep only finds the edges in doubt
        for part in self.whole:
            turned, weights = self._posterior(part)
            chances[list(part)] = weights @ turned
        return np.clip(chances, 0, 1)

    def _move(self, block: list[int], turned: np.ndarray) -> None:
        for edge in np.compress(turned != self.turned[block], block).tolist():
            tail, head = self.ends[edge]
            self.parents[head] ^= {tail}
            self.parents[tail] ^= {head}
        self.turned[block] = turned

    def _posterior(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        found = self._alternatives(block)
        if found.weights is None:
            scores = np.full(found.members.max() + 1, -np.inf)
            scores[[*found.families]] = self.problem.score.many([*found.families.values()])
            totals = scores[found.members].sum(axis=0)
            weights = np.exp(totals - totals.max())
            found.weights = weights / weights.sum()
        return found.turned, found.weights

    def _alternatives(self, block: Block) -> _Alternatives:
        ends = [self.ends[edge] for edge in block]
        inside = self._orientations.fetch(block, lambda: _Orientations(ends))
        outside = {node: set(self.parents[node]) for node in inside.nodes}
        for tail, head in ends:
            outside[tail].discard(head)
            outside[head].discard(tail)
        above = self._above(outside)

        def completed() -> _Alternatives:
            members, families = inside.members[:, acyclic := inside.acyclic(above)], {}
            for position in np.flatnonzero(np.bincount(members.ravel())).tolist():
                child, parents = inside.families[position]
                if len(parents) + len(outside[child]) <= self.problem.max_parents:
                    families[position] = child, tuple(sorted([*outside[child], *parents]))
            return _Alternatives(inside.turned[acyclic], families, members)

        return self._known.fetch((block, above, *map(frozenset, outside.values())), completed)

    def _above(self, outside: dict[int, set[int]]) -> tuple[int, ...]:
        """For each of a block's nodes, those that reach it by paths outside the block, as bits."""
        bits, above = {node: 1 << place for place, node in enumerate(outside)}, dict[int, int]()
        stack = list(outside)
        while stack:  # parents are done first
            parents = outside.get(node := stack[-1], self.parents[node])
            if undone := parents.difference(above):
                stack += undone
                continue
            reaching = bits.get(stack.pop(), 0)
            for parent in parents:
                reaching |= above[parent]
            above[node] = reaching
        return tuple(above[node] ^ bit for node, bit in bits.items())

    def _is_small(self, part: list[int]) -> bool:
        degrees = Counter(node for edge in part for node in self.ends[edge]).values()
        return len(part) <= EXACT_EDGES and sum(2**degree for degree in degrees) <= EXACT_PARENT_SETS

    def _block_around(self, edge: int) -> Block:
        block, degrees = [edge], Counter(self.ends[edge])
        for member in block:  # grows breadth first
            for other in (other for node in self.ends[member] for other in self.edges_at[node]):
                room = len(block) < BLOCK_EDGES and all(
                    degrees[node] < BLOCK_DEGREE for node in self.ends[other]
                )
                if room and other not in block:
                    block.append(other)
                    degrees.update(self.ends[other])
        return tuple(sorted(block))
