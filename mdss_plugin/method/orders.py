"""The probability that one variable comes before another, over all causal orders and all sets of parents.

Every order is equally likely beforehand, and each variable may take any of its predecessors as parents::

    P(order) ~ prod_v sum_{parents before v} exp(score(v, parents))

That is the average of Friedman and Koller (Machine Learning 50, 2003). Sets of variables are written as bits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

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
        """Tabulate each variable's log weight for every set of variables that may precede it in an order.

        The weight sums exp(score) over the sets of parents among those predecessors. A child's optional
        parents are allowed, not required, and have `closeness` [parent, child] above 0. All subsets of the
        `most` closest, a number or one for each child, are scored by `tabulate`, relative to the empty
        subset. The child's other parents in `dag` are in every subset, and subsets over `max_parents` get no
        weight.

        An optional neighbour in `dag` that is not tabulated adds ``log(1 + exp(gain))`` if it precedes the
        child, as if independent of the other parents. A required parent adds `CERTAIN`, which stands for
        infinity and so forces it to come first.
        """
        optional = (closeness > 0) & constraints.allowed & ~constraints.required
        # [parent, child]: 0 for the child's closest optional parent, 1 for the next, and so on.
        ranks = np.argsort(np.argsort(-closeness * optional, axis=0, kind="stable"), axis=0)
        tabulated = optional & (ranks < most)
        kept = dag & ~tabulated
        requests = [(v, parents_of(kept, v), parents_of(tabulated, v)) for v in range(len(dag))]
        # (children, 2^k): bit i of a column's number says whether it has the child's i-th tabulated parent.
        tables = np.full((len(dag), 2 ** tabulated.sum(axis=0).max()), -CERTAIN)
        for child, scores in enumerate(tabulate(requests)):
            tables[child, : len(scores)] = scores - scores[0]  # subset 0 is the empty one
        parent_counts = kept.sum(axis=0)[:, None] + _binary_digits(tables.shape[1]).sum(axis=1)
        tables[parent_counts > constraints.max_parents] = -CERTAIN

        further = optional & ~tabulated & (dag | dag.T)
        linear = CERTAIN * constraints.required  # [parent, child]: added if the parent precedes the child
        linear[further] = np.logaddexp(0, _single_gains(tabulate, further, dag))
        # 2^i for the i-th tabulated parent, by rising index and from i = 0, or else 0
        bits = (1 << tabulated.cumsum(axis=0)) // 2 * tabulated
        return cls(_summed_over_subsets(tables), bits, linear)


def _single_gains(tabulate: Tabulate, pairs: np.ndarray, dag: np.ndarray) -> np.ndarray:
    """What each parent marked in `pairs` adds to its child's log score: (marked pairs,), in row-major order.

    `pairs` and `dag` are masks [parent, child]. A gain is measured beside the child's other parents in `dag`.
    """
    if not pairs.any():
        return np.zeros(0)
    # Each request is (child, the parents that it keeps, the one parent to score without and with).
    requests: list[Request] = [
        (child, without(parents_of(dag, child), parent), (parent,))
        for parent, child in np.argwhere(pairs).tolist()
    ]
    return np.array([with_it - without_it for without_it, with_it in tabulate(requests)])


def precedence(score: OrderScore, start: np.ndarray, seed: int, progress: bool | None = False) -> np.ndarray:
    """``[i, j]``: the posterior probability that variable i comes before j in the causal order.

    `score` gives the log weight of each order. Up to `EXACT_ORDER_VARIABLES` variables, all orders are
    summed. With more, they are Gibbs sampled, starting from orders of the DAG `start` [parent, child].
    Sampling estimates only the pairs of which one may be the other's parent, and leaves the rest at 0.5.
    `progress` shows a bar for the sampling; None does so only in a long interactive run.
    """
    if len(start) <= EXACT_ORDER_VARIABLES:
        return _exact_precedence(score)
    return _sampled_precedence(score, start, np.random.default_rng(seed), progress)


def _binary_digits(sets: int) -> np.ndarray:
    """(sets, bits): the binary digits of 0, 1, ..., `sets` - 1, lowest first. `sets` is a power of 2."""
    return np.arange(sets)[:, None] >> np.arange(sets.bit_length() - 1) & 1


def _summed_over_subsets(tables: np.ndarray) -> np.ndarray:
    """Replace, in place, each log weight of `tables` (children, 2^k) by the log sum over its set's subsets.

    This is the fast zeta transform: bit after bit, each set that has the bit adds the set without it.

    Column s stands for the set whose members are the binary digits of s. `tables` must be contiguous, so that
    reshaping gives a view. It is also returned.
    """
    for bit in range(tables.shape[1].bit_length() - 1):
        halves = tables.reshape(len(tables), -1, 2, 1 << bit)  # (children, higher bits, this bit, lower bits)
        halves[:, :, 1] = np.logaddexp(halves[:, :, 0], halves[:, :, 1])
    return tables


def _exact_precedence(score: OrderScore) -> np.ndarray:
    """``[i, j]``: the exact probability that i precedes j, by forward and backward sums (Koivisto, UAI 2006).

    The orders in which v comes straight after the set S weigh ``forward(S) step(S, v) backward(S + v)``.
    Summing that over the S that hold i gives the weight of i before v.

    A set is numbered by its bits. ``log step(S, v)`` is v's log weight given the predecessors S: the entry of
    `score.tables` (variables, 2^k) at the sum of `score.bits` [u, v] over u in S, plus the sum of
    `score.linear` [u, v]. forward(S) sums the products of steps over the orders of S, and backward(S) over
    the orders of the variables that follow S.
    """
    size = len(score.bits)
    inside, variables = _binary_digits(2**size), np.arange(size)  # (sets, variables)
    steps = score.tables[variables, inside @ score.bits] + inside @ score.linear  # (sets, variables)
    steps[inside == 1] = -np.inf  # no variable follows a set that holds it
    toggled = np.arange(2**size)[:, None] ^ (1 << variables)  # each set with one variable added or removed
    set_sizes = inside.sum(axis=1)
    layers = [np.flatnonzero(set_sizes == count) for count in range(size + 1)]
    forward, backward = np.zeros((2, 2**size))  # log sums over the orders of a set, and of all outside it
    for sets in layers[1:]:
        smaller = toggled[sets]  # where v is added instead, the larger set holds it, so its step is -inf
        forward[sets] = np.logaddexp.reduce(forward[smaller] + steps[smaller, variables], axis=1)
    for sets in layers[-2::-1]:
        backward[sets] = np.logaddexp.reduce(backward[toggled[sets]] + steps[sets], axis=1)
    # (sets, variables). The last set has all variables, so `forward[-1]` is the log normalising constant.
    straight_after = np.exp(forward[:, None] + steps + backward[toggled] - forward[-1])
    return _normalised_by_pair(inside.T @ straight_after)


def _sampled_precedence(
    score: OrderScore, start: np.ndarray, rng: np.random.Generator, progress: bool | None
) -> np.ndarray:
    """``[i, j]``: the probability that i precedes j, by Gibbs sampling from causal orders of `start`.

    The first third of the `SWEEPS` is burn-in. After it, each draw's conditional probabilities are averaged.

    Each of the `CHAINS` starts from a random topological order of the DAG `start` [parent, child]. A sweep
    redraws every variable's position once, block by block. `redraw` gives the probabilities (partners,
    variables, chains) that a variable precedes its partners: its possible parents and children. The other
    pairs get 0.5.
    """
    size = len(start)
    chains = _Chains(score, [causal_order(start, rng.permutation(size).tolist()) for _ in range(CHAINS)])
    totals = np.zeros((size + 1, size + 1))  # the last variable is `_Chains`'s padding
    for sweep in progress_bar(progress, "Weighing directions", "sweeps", range(SWEEPS)):
        for variables, partners in chains.blocks:
            before = chains.redraw(variables, partners, rng).sum(axis=-1)
            if 3 * sweep >= SWEEPS:
                totals[variables, partners] += before
                totals[partners, variables] += CHAINS - before
    return _normalised_by_pair(totals[:size, :size])


def _independent_blocks(coupled: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Divide the variables into blocks, in which no two are partners or have a partner in common.

    The symmetric mask `coupled` (d, d) marks partners. This is a greedy distance-2 colouring. Returns each
    block's variables (m,) and their partners (most partners, m), padded with the index d. To keep that short,
    the numbers of partners in a block differ by a factor of 2 at most.
    """
    partners = [parents_of(coupled, variable) for variable in range(len(coupled))]
    members: list[list[int]] = []
    reached: list[set[int]] = []  # by block: its members and their partners
    for variable in sorted(range(len(coupled)), key=lambda each: -len(partners[each])):
        own = {variable, *partners[variable]}
        for block, taken in zip(members, reached, strict=True):
            if len(partners[block[0]]) <= 2 * len(partners[variable]) and taken.isdisjoint(own):
                block.append(variable)
                taken |= own
                break
        else:
            members.append([variable])
            reached.append(own)
    blocks = []
    for block in members:
        padded = zip_longest(*(partners[variable] for variable in block), fillvalue=len(coupled))
        blocks.append((np.array(block), np.array(list(padded), int).reshape(-1, len(block))))
    return blocks


class _Chains:
    """Causal orders, in which each variable has a position in (0, 1) with a uniform prior.

    A variable's partners are those that it may take as parents, or that may take it. One more variable pads
    the lists of partners. It stays at the position 1, and changes no weight.
    """

    def __init__(self, score: OrderScore, orders: list[list[int]]) -> None:
        """Start a Gibbs chain at each of `orders` (chains, variables), which list variables first to last.

        The variable of rank r among d gets the position ``(r + 1/2) / d`` in (0, 1). A child's log weight has
        a table entry, indexed by the sum of its predecessors' `score.bits`, plus the sum of their
        `score.linear`. Both are [parent, child], never negative, and 0 on the diagonal and where the parent
        does not matter to the child. There must be `CHAINS` orders.
        """
        matters = (score.bits > 0) | (score.linear > 0)
        self.blocks = _independent_blocks(matters | matters.T)
        self._tables = np.pad(score.tables, ((0, 1), (0, 0)))
        self._bits = np.pad(score.bits, (0, 1))
        # [v, u]: what the linear part of the log weight gains when v moves from just before u to just after.
        self._linear_gains = np.pad(score.linear.T - score.linear, (0, 1))
        ranks = np.argsort(orders).T
        self._positions = np.vstack([(ranks + 0.5) / len(ranks), np.ones(CHAINS)])  # (d + 1, chains)
        #: (d + 1, chains): the sum of the bits of each variable's predecessors.
        self._predecessors = np.zeros(self._positions.shape, int)
        for variables, partners in self.blocks:
            is_earlier = self._positions[partners] < self._positions[variables]
            self._predecessors[variables] = (self._bits[partners, variables, None] * is_earlier).sum(axis=0)

    def redraw(self, variables: np.ndarray, partners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw the positions of one block of `variables` (m,) given all others, in every chain.

        A variable's k `partners` (k, m) cut (0, 1) into slots, and slot s lies after s of them. A slot's
        probability is proportional to its length times the weight of the resulting order. Returns the
        probability (k, m, chains) that each variable precedes each of its partners.

        A variable's log weight is its row of `_tables` at the sum of its predecessors' `_bits` [parent,
        child], plus a linear term for each predecessor. Those sums are kept in `_predecessors`, and updated
        with `_positions`: both (all variables, chains). ``_linear_gains[v, u]`` is the linear term that v
        gains by passing u, less what u loses.
        """
        tables, movers, chains = self._tables, variables[:, None], np.arange(CHAINS)
        members = np.arange(len(variables))[:, None]
        by_position = self._positions[partners].argsort(axis=0)
        near = partners[by_position, members]  # (k, m, chains): the partners in each chain's order
        bounds = np.ones((len(near) + 2, len(variables), CHAINS))  # 0, the partners' positions, 1
        bounds[0] = 0
        bounds[1:-1] = self._positions[near, chains]

        # A partner that a variable passes loses it as a predecessor, and becomes one of its own.
        bit = self._bits[movers, near]  # the variable's bit in each partner's table
        without_it = self._predecessors[near, chains] & ~bit
        passing = tables[near, without_it] - tables[near, without_it | bit] + self._linear_gains[movers, near]
        own = np.zeros(bounds[1:].shape, int)  # (slots, m, chains): the bits of its predecessors
        own[1:] = self._bits[near, movers].cumsum(axis=0)
        log_weights = tables[movers, own]
        log_weights[1:] += passing.cumsum(axis=0)
        lengths = bounds[1:] - bounds[:-1]
        cumulative = (lengths * np.exp(log_weights - log_weights.max(axis=0))).cumsum(axis=0)
        probabilities = cumulative[:-1] / cumulative[-1]  # of a slot before each of `near`

        which, where = rng.random((2, len(variables), CHAINS))  # of the slot, and of the place within it
        precedes = probabilities > which
        slot = len(near) - precedes.sum(axis=0), members, chains  # an index into (slots, m, chains)
        self._positions[variables] = bounds[slot] + where * lengths[slot]
        self._predecessors[variables] = own[slot]
        self._predecessors[near, chains] = without_it | (bit * precedes)
        by_partner = np.empty_like(probabilities)
        by_partner[by_position, members, chains] = probabilities
        return by_partner


def _normalised_by_pair(weights: np.ndarray) -> np.ndarray:
    """Scale ``[i, j]`` and ``[j, i]`` to add up to 1. Where both are 0, each becomes a half."""
    both = weights + weights.T
    return np.divide(weights, both, out=np.full(both.shape, 0.5), where=both > 0)
