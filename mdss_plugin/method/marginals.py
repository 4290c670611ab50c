"""The probability of each arrow: a sum over the acyclic orientations of a fixed skeleton.

A connected part with few free edges is summed whole. A larger one is covered by small overlapping blocks,
each summed with the rest held still, in a Gibbs sampler.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import compress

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


@dataclass(frozen=True)
class _Orientations:
    """The acyclic orientations of a block, whose nodes are numbered from 0."""

    turned: np.ndarray  # (orientations, edges)
    families: list[Family]  # those that occur, with the parents inside the block
    members: np.ndarray  # (orientations, nodes): positions in `families`


def _orientations(ends: tuple[tuple[int, int], ...], above: tuple[int, ...]) -> _Orientations:
    """Edges are added one at a time. A node's code has a bit for each edge that points at it."""
    ancestors, codes = np.array([above]), np.zeros((1, len(above)), int)
    for bit, pair in enumerate(ends):
        grown, marked = [], []
        for tail, head in pair, pair[::-1]:
            acyclic = ancestors[:, tail] >> head & 1 == 0
            some = ancestors[acyclic]
            grown.append(some | (some >> head & 1) * some[:, tail, None])
            marked.append(codes[acyclic])
            marked[-1][:, head] |= 1 << bit
        ancestors, codes = np.concatenate(grown), np.concatenate(marked)
    distinct, members = np.unique(codes | np.arange(len(above)) << len(ends), return_inverse=True)
    families = []
    for code in distinct.tolist():
        node = code >> len(ends)
        families.append((node, tuple(sum(pair) - node for bit, pair in enumerate(ends) if code >> bit & 1)))
    turned = codes[:, [tail for tail, _ in ends]] >> np.arange(len(ends)) & 1
    return _Orientations(turned.astype(bool), families, members.reshape(codes.shape).astype(np.int16))


@dataclass
class _Alternatives:
    """A block's orientations, with the rest of the graph as it stands."""

    orientations: _Orientations
    families: list[Family]  # in full
    weights: np.ndarray | None = None  # (orientations,): their probabilities


class _Sampler:
    def __init__(self, problem: OrientationProblem) -> None:
        self.problem, self.ends = problem, np.argwhere(problem.free).tolist()
        self.turned = np.zeros(len(self.ends), bool)
        self.parents = [set(parents) for _, parents in families_of(problem.start)]
        self.edges_at: list[list[int]] = [[] for _ in self.parents]
        self._known: Cache[tuple, _Alternatives] = Cache()
        self._shapes: Cache[tuple, _Orientations] = Cache()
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
        self._scores([family for block in blocks for family in self._alternatives(block).families])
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
            scores = self._scores(found.families)[found.orientations.members].sum(axis=1)
            weights = np.exp(scores - scores.max())
            found.weights = weights / weights.sum()
        return found.orientations.turned, found.weights

    def _scores(self, families: list[Family]) -> np.ndarray:
        admitted = [len(parents) <= self.problem.max_parents for _, parents in families]
        scores = np.full(len(families), -np.inf)
        scores[admitted] = self.problem.score.many([*compress(families, admitted)])
        return scores

    def _alternatives(self, block: Block) -> _Alternatives:
        ends = [self.ends[edge] for edge in block]
        outside = {node: set(self.parents[node]) for pair in ends for node in pair}
        for tail, head in ends:
            outside[tail].discard(head)
            outside[head].discard(tail)
        above = self._above(outside)

        def completed() -> _Alternatives:
            nodes = list(outside)
            shape = tuple((nodes.index(tail), nodes.index(head)) for tail, head in ends), above
            inside = self._shapes.fetch(shape, lambda: _orientations(*shape))
            families = [
                (nodes[child], tuple(sorted([*outside[nodes[child]], *map(nodes.__getitem__, parents)])))
                for child, parents in inside.families
            ]
            return _Alternatives(inside, families)

        return self._known.fetch((block, above, *map(frozenset, outside.values())), completed)

    def _above(self, outside: dict[int, set[int]]) -> tuple[int, ...]:
        """For each of a block's nodes, itself and those that reach it by paths outside the block, as bits."""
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
        return tuple(above[node] for node in outside)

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
