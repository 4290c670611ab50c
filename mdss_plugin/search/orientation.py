"""Stage 2: weigh the acyclic orientations of a fixed skeleton.

A connected part with few free edges is enumerated whole. A larger one is covered by small overlapping
blocks, each enumerated with the rest held still: climbing finds the best graph, and Gibbs sampling over
the same blocks gives the probabilities.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..caching import Cache
from ..constants import BLOCK_EDGES, CONSENSUS, EXACT_EDGES, EXACT_PARENT_SETS, NEGLIGIBLE, SWEEPS
from ..graphs import Family, descendants, parents_of
from ..models.score import LocalScore

PREFETCHED_DEGREE = 5

Block = tuple[int, ...]  # indices of free edges


@dataclass(frozen=True)
class OrientationProblem:
    start: np.ndarray  # a DAG
    free: np.ndarray  # those of its edges that may be turned
    max_parents: int
    score: LocalScore
    #: A cost, never negative, that does not split over variables.
    coupling: Callable[[np.ndarray], float] | None = None

    def total(self, dag: np.ndarray) -> float:
        return self.score.total(dag) - (self.coupling(dag) if self.coupling else 0.0)


def best_orientation(problem: OrientationProblem) -> np.ndarray:
    walk = _Walk(problem)
    walk.climb()
    return walk.dag


def weigh_orientations(problem: OrientationProblem, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the best DAG, and a matrix with the probability of each ``i -> j`` given the skeleton."""
    walk = _Walk(problem)
    walk.climb()
    turned = walk.sample(np.random.default_rng(seed))
    walk.climb(bonus=CONSENSUS * (2 * turned - 1))
    probability = problem.start.astype(float)
    probability[walk.tails, walk.heads], probability[walk.heads, walk.tails] = 1 - turned, turned
    return walk.dag, probability


class _Walk:
    """The current orientation, as one flag per free edge that says whether it is turned."""

    def __init__(self, problem: OrientationProblem) -> None:
        self.problem = problem
        self.tails, self.heads = np.nonzero(problem.free)
        self.turned = np.zeros(len(self.tails), bool)
        self.dag = problem.start.copy()
        self._known: Cache[tuple[Block, bytes], tuple[np.ndarray, np.ndarray]] = Cache()
        part_of_node = connected_components(problem.start, directed=False)[1]
        parts = [
            np.flatnonzero(part_of_node[self.tails] == part) for part in np.unique(part_of_node[self.tails])
        ]
        self.whole = [tuple(part.tolist()) for part in parts if self._is_small(part)]
        self.around = {
            int(e): self._block_around(int(e)) for part in parts if not self._is_small(part) for e in part
        }
        if problem.score.batches_well:
            problem.score.many(self._likely_families())

    def climb(self, bonus: np.ndarray | None = None) -> None:
        """Move to the best orientation of one block after another, until none improves."""
        improved = True
        while improved:
            improved = False
            for block in dict.fromkeys([*self.whole, *self.around.values()]):
                choices, scores = self._alternatives(block)
                if bonus is not None:
                    scores = scores + choices @ bonus[list(block)]
                current = int((choices == self.turned[list(block)]).all(axis=1).argmax())
                best = self._best(block, choices, scores, current)
                self._move(block, choices[best])
                improved |= best != current

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Return each edge's probability of being turned, and stay at the best orientation met."""
        estimates = np.tile(self.turned.astype(float), (SWEEPS, 1))
        doubtful: set[int] = set()
        best, best_total = self.turned.copy(), self.problem.total(self.dag)
        for sweep, estimate in enumerate(estimates):
            estimate[:], sums, visits = self.turned, np.zeros(len(estimate)), np.zeros(len(estimate))
            for edge in rng.permutation(sorted(doubtful if sweep else self.around)).tolist():
                if sweep and visits[edge]:
                    continue
                block = self.around[edge]
                choices, weights = self._posterior(block)
                marginals = weights @ choices
                sums[list(block)] += marginals
                visits[list(block)] += 1
                doubtful.update(np.compress(abs(marginals - 0.5) < 0.5 - NEGLIGIBLE, block).tolist())
                self._move(block, choices[np.searchsorted(weights.cumsum()[:-1], rng.random())])
            np.divide(sums, visits, out=estimate, where=visits > 0)
            if not doubtful:
                estimates[:] = estimate
                break
            if (total := self.problem.total(self.dag)) > best_total + NEGLIGIBLE:
                best, best_total = self.turned.copy(), total
        self._move(tuple(range(len(best))), best)
        probabilities = estimates.mean(axis=0)
        for block in self.whole:
            choices, weights = self._posterior(block)
            probabilities[list(block)] = weights @ choices
        return np.clip(probabilities, 0, 1)

    def _posterior(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        choices, scores = self._alternatives(block)
        weights = np.exp(scores - scores.max())
        return choices, weights / weights.sum()

    def _best(self, block: Block, choices: np.ndarray, scores: np.ndarray, current: int) -> int:
        def total(choice: int) -> float:
            if self.problem.coupling is None:
                return float(scores[choice])
            self._move(block, choices[choice])
            return float(scores[choice]) - self.problem.coupling(self.dag)

        best, best_total = current, total(current)
        for choice in np.argsort(-scores, kind="stable").tolist():
            if scores[choice] <= best_total + 1e-6:
                break
            if (rival := total(choice)) > best_total + 1e-6:
                best, best_total = choice, rival
        return best

    def _move(self, block: Block, turned: np.ndarray) -> None:
        edges = list(block)
        self.turned[edges] = turned
        self.dag[self.tails[edges], self.heads[edges]] = ~turned
        self.dag[self.heads[edges], self.tails[edges]] = turned

    def _alternatives(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Every acyclic orientation of a block, and the summed score of the nodes that it touches."""
        tails, heads = self.tails[list(block)], self.heads[list(block)]
        nodes = np.union1d(tails, heads)
        rest = self.dag.copy()
        rest[tails, heads] = rest[heads, tails] = False
        paths = descendants(rest, nodes)[:, nodes]
        key = block, np.packbits(rest[:, nodes]).tobytes() + paths.tobytes()

        def enumerated() -> tuple[np.ndarray, np.ndarray]:
            choices = _acyclic_choices(np.searchsorted(nodes, tails), np.searchsorted(nodes, heads), paths)
            return self._scored(choices, tails, heads, rest)

        return self._known.fetch(key, enumerated)

    def _scored(
        self, choices: np.ndarray, tails: np.ndarray, heads: np.ndarray, rest: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's parent set is coded by one bit for each edge of the block that points at it."""
        nodes, bits = np.union1d(tails, heads), 1 << np.arange(len(tails))
        turned = choices @ bits
        at_tail = (tails == nodes[:, None]) @ bits
        at_head = (heads == nodes[:, None]) @ bits
        codes = turned[:, None] & at_tail | ~turned[:, None] & at_head | np.arange(len(nodes)) << len(bits)
        distinct, lookups = np.unique(codes, return_inverse=True)
        fixed = [(node, parents_of(rest, node)) for node in nodes.tolist()]
        families, sums = [], (tails + heads).tolist()
        for code in distinct.tolist():
            node, parents = fixed[code >> len(bits)]
            chosen = [ends - node for bit, ends in enumerate(sums) if code >> bit & 1]
            families.append((node, tuple(sorted([*parents, *chosen]))))
        admitted = [
            index for index, (_, parents) in enumerate(families) if len(parents) <= self.problem.max_parents
        ]
        values = np.full(len(families), -np.inf)
        values[admitted] = self.problem.score.many([families[index] for index in admitted])
        scores = values[lookups.reshape(codes.shape)].sum(axis=1)
        return choices[np.isfinite(scores)], scores[np.isfinite(scores)]

    def _is_small(self, part: np.ndarray) -> bool:
        degrees = np.unique([self.tails[part], self.heads[part]], return_counts=True)[1]
        return len(part) <= EXACT_EDGES and int((2**degrees).sum()) <= EXACT_PARENT_SETS

    def _block_around(self, edge: int) -> Block:
        block = [edge]
        for member in block:  # grows breadth first
            ends = self.tails[member], self.heads[member]
            touching = (self.tails == ends[0]) | (self.tails == ends[1])
            touching |= (self.heads == ends[0]) | (self.heads == ends[1])
            block.extend(e for e in np.flatnonzero(touching).tolist() if e not in block)
            if len(block) >= BLOCK_EDGES:
                break
        return tuple(sorted(block[:BLOCK_EDGES]))

    def _likely_families(self) -> list[Family]:
        """All parent sets of the nodes with few free edges: one large batch is cheaper than many small."""
        families = []
        lines, fixed = self.problem.free | self.problem.free.T, self.problem.start & ~self.problem.free
        for node in np.flatnonzero(lines.sum(axis=0) <= PREFETCHED_DEGREE).tolist():
            neighbours, kept = parents_of(lines, node), parents_of(fixed, node)
            for count in range(len(neighbours) + 1):
                families += [(node, tuple(sorted(kept + some))) for some in combinations(neighbours, count)]
        return families


def _acyclic_choices(tails: np.ndarray, heads: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """The ways to turn these edges that close no cycle, given the other `paths`: (choices, edges).

    One edge is added at a time, with what each node reaches kept as bits.
    """
    bits = 1 << np.arange(len(paths))
    reach, codes = (paths @ bits | bits)[None], np.zeros(1, int)
    for edge, ends in enumerate(zip(tails.tolist(), heads.tolist(), strict=True)):
        grown, marked = [], []
        for turned, (tail, head) in enumerate((ends, ends[::-1])):
            free = reach[:, head] & 1 << tail == 0
            some = reach[free]
            grown.append(some | (some >> tail & 1) * some[:, head, None])
            marked.append(codes[free] | turned << edge)
        reach, codes = np.concatenate(grown), np.concatenate(marked)
    return (codes[:, None] >> np.arange(len(tails)) & 1).astype(bool)
