"""The probability that one variable comes before another, over all causal orders and all sets of parents.

Every order is equally likely beforehand, and each variable may take any of its predecessors as parents::

    P(order) ~ prod_v sum_{parents before v} exp(score(v, parents))

That is the average of Friedman and Koller (Machine Learning 50, 2003). Sets of variables are written as bits.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..constants import EXACT_ORDER_VARIABLES
from ..data.knowledge import Constraints
from ..graphs import Parents, causal_order, parents_of, without
from ..progress import progress_bar

#: Above that, so many chains make so many sweeps, the first third unrecorded. Probabilities are good to 0.05.
CHAINS, SWEEPS = 32, 24

#: A child, the parents that it always has, and k further ones.
Request = tuple[int, Parents, Parents]
#: Gives for each request the 2^k scores, by the bits of the further parents that are taken.
Tabulate = Callable[[list[Request]], list[np.ndarray]]

CERTAIN = 1e9  # nats: more than any score, and still exact to a millionth


@dataclass(frozen=True)
class OrderScore:
    """A child's log weight is ``tables[child, its tabulated predecessors] + sum of linear[predecessors]``."""

    tables: np.ndarray  # (children, 2^k)
    bits: np.ndarray  # [parent, child]: the parent's bit in the child's table, or 0
    linear: np.ndarray  # [parent, child]

    @classmethod
    def of(
        cls,
        tabulate: Tabulate,
        closeness: np.ndarray,
        most: np.ndarray | int,
        dag: np.ndarray,
        constraints: Constraints,
    ) -> "OrderScore":
        """Sum over the subsets of each variable's `most` closest candidates, whose `closeness` is above 0.

        A hub's further neighbours count one by one, with what they add alone, to its parents in `dag` or to
        all those candidates. The figure that favours `dag` holds, so that a sum of them invents no rival.
        """
        optional = (closeness > 0) & constraints.allowed & ~constraints.required
        ranks = np.argsort(np.argsort(-closeness * optional, axis=0, kind="stable"), axis=0)
        tabulated = optional & (ranks < most)
        kept, further = dag & ~tabulated, np.argwhere(optional & ~tabulated & (dag | dag.T)).tolist()
        requests = [(v, parents_of(kept, v), parents_of(tabulated, v)) for v in range(len(dag))]
        given = constraints.required, dag, dag | tabulated
        singles = [(v, without(parents_of(each, v), u), (u,)) for each in given for u, v in further]
        answers = tabulate(requests + singles)

        tables = np.full((len(dag), 2 ** tabulated.sum(axis=0).max()), -CERTAIN)
        for table, (_, fixed, _), scores in zip(tables, requests, answers, strict=False):
            table[: len(scores)] = scores - scores[0]
            table[len(fixed) + members(len(table)).sum(axis=1) > constraints.max_parents] = -CERTAIN
        linear = CERTAIN * constraints.required
        gains = np.diff(np.reshape(answers[len(dag) :], (len(given), -1, 2)))[..., 0].T
        for (parent, child), some in zip(further, gains, strict=True):
            linear[parent, child] = np.logaddexp(0, max(some) if dag[parent, child] else min(some))
        bits = (1 << tabulated.cumsum(axis=0)) // 2 * tabulated
        return cls(_summed_over_subsets(tables), bits, linear)


def precedence(score: OrderScore, start: np.ndarray, seed: int, progress: bool | None = False) -> np.ndarray:
    """``[i, j]``: the probability that i comes before j. In a large graph, only for candidates."""
    if len(start) <= EXACT_ORDER_VARIABLES:
        return _summed(score)
    return _sampled(score, start, np.random.default_rng(seed), progress)


def members(sets: int) -> np.ndarray:
    """(sets, bits): 1 where a set has a bit."""
    return np.arange(sets)[:, None] >> np.arange(sets.bit_length() - 1) & 1


def _summed_over_subsets(tables: np.ndarray) -> np.ndarray:
    for bit in range(tables.shape[1].bit_length() - 1):
        halves = tables.reshape(len(tables), -1, 2, 1 << bit)
        halves[:, :, 1] = np.logaddexp(halves[:, :, 0], halves[:, :, 1])
    return tables


def _summed(score: OrderScore) -> np.ndarray:
    """Exactly, by the forward and backward sums over sets of Koivisto (UAI 2006), in d 2^d steps."""
    size = len(score.bits)
    inside, variables = members(2**size), np.arange(size)
    # (sets, variables): the log weight of a variable straight after a set, and the set that results.
    steps = np.where(inside, -np.inf, score.tables[variables, inside @ score.bits] + inside @ score.linear)
    toggled = np.arange(2**size)[:, None] ^ 1 << variables
    layers = [np.flatnonzero(inside.sum(axis=1) == count) for count in range(size + 1)]
    heads, tails = np.zeros((2, 2**size))  # over the orders of a set, and over those of the rest
    for sets in layers[1:]:
        heads[sets] = np.logaddexp.reduce(heads[toggled[sets]] + steps[toggled[sets], variables], axis=1)
    for sets in layers[-2::-1]:
        tails[sets] = np.logaddexp.reduce(tails[toggled[sets]] + steps[sets], axis=1)
    return _paired(inside.T @ np.exp(heads[:, None] + steps + tails[toggled] - heads[-1]))


def _sampled(
    score: OrderScore, start: np.ndarray, rng: np.random.Generator, progress: bool | None
) -> np.ndarray:
    """Gibbs sampling. Each variable has a place in (0, 1), which is drawn given those of all the others."""
    size, chains = len(start), np.arange(CHAINS)
    coupled = (score.bits > 0) | (score.linear > 0)
    partners = [np.flatnonzero(row) for row in coupled | coupled.T]
    orders = [causal_order(start, rng.permutation(size).tolist()) for _ in chains]
    places = (np.argsort(orders).T + 0.5) / size  # (variables, chains)
    # Each variable's tabulated predecessors, of the same shape.
    sets = np.array([score.bits[near, v] @ (places[near] < places[v]) for v, near in enumerate(partners)])
    totals, pushes = np.zeros((size, size)), score.linear.T - score.linear
    for sweep in progress_bar(progress, "Weighing directions", "sweeps", range(SWEEPS)):
        for variable, others in enumerate(partners):
            # (partners, chains), in each chain's order. Slot s lies after the first s of them.
            near = others[places[others].argsort(axis=0)]
            own, logs = np.zeros((len(near) + 1, CHAINS), int), np.zeros((len(near) + 1, CHAINS))
            bounds, bit = np.ones((len(near) + 2, CHAINS)), score.bits[variable][near]
            bounds[0], bounds[1:-1], lacking = 0, places[near, chains], sets[near, chains] & ~bit
            passing = score.tables[near, lacking] - score.tables[near, lacking | bit] + pushes[variable][near]
            passing.cumsum(axis=0, out=logs[1:])
            score.bits[:, variable][near].cumsum(axis=0, out=own[1:])
            logs += score.tables[variable][own] + np.log(bounds[1:] - bounds[:-1])
            up_to = np.exp(logs - logs.max(axis=0)).cumsum(axis=0)
            chances = up_to[:-1] / up_to[-1]  # that it comes before each partner
            if 3 * sweep >= SWEEPS:
                before = np.bincount(near.ravel(), chances.ravel(), size)[others]
                totals[variable, others] += before
                totals[others, variable] += CHAINS - before
            which, where = rng.random((2, CHAINS))
            precedes = chances > which
            slot = len(near) - precedes.sum(axis=0)
            places[variable] = bounds[slot, chains] * where + bounds[slot + 1, chains] * (1 - where)
            sets[variable], sets[near, chains] = own[slot, chains], lacking | bit * precedes
    return _paired(totals)


def _paired(weights: np.ndarray) -> np.ndarray:
    """Scale ``[i, j]`` and ``[j, i]`` to add up to 1."""
    both = weights + weights.T
    return np.divide(weights, both, out=np.full(both.shape, 0.5), where=both > 0)
