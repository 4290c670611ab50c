"""Causal orders that the settled arrows allow, chosen so as to turn the open edges in many ways."""

import networkx as nx
import numpy as np

from .model import StructuralModel

#: Orders that are tried. Each costs a factorisation.
MOST_ORDERS = 64
#: Random orders for each end of an open edge, beyond the two ends of a single edge.
RANDOM_ORDERS_PER_END = 4


def causal_orders(
    model: StructuralModel, variables: list[int], open_edges: list[tuple[int, int]], firm: bool
) -> list[tuple[int, ...]]:
    """Distinct causal orders of `variables` that keep the edges whose direction is settled.

    `variables` must itself be a causal order, and is returned first. The unsettled edges among them,
    `open_edges`, only choose up to `MOST_ORDERS` rankings to try: each of their ends first and last, and then
    `RANDOM_ORDERS_PER_END` random ones for each end beyond two. Each ranking gives one order which, if
    `firm`, also makes no collider that `model.graph` lacks.
    """
    count = len(variables)
    ranks = np.arange(count, dtype=float)
    ends = dict.fromkeys(end for edge in reversed(open_edges) for end in edge)
    # A wish (variables,) is a desired rank for each variable: -1 puts one first, and `count` last.
    wishes = [np.where(ranks == variables.index(end), rank, ranks) for end in ends for rank in (-1, count)]
    rng = np.random.default_rng(0)
    wishes += [rng.permutation(ranks) for _ in range(RANDOM_ORDERS_PER_END * (len(ends) - 2))]

    # A `weak` term is a regressor that is not an edge of the reported graph.
    skeleton = nx.Graph((a, b) for a, b, term in model.graph.edges(data="term") if not term.weak)
    neighbours = {v: set(skeleton.adj.get(v, ())).intersection(variables) for v in variables}
    orders = [tuple(variables)]
    for wish in wishes[:MOST_ORDERS]:
        latest_first = [variables[place] for place in np.argsort(-wish)]
        orders.append(
            _order_keeping_settled_edges(model.graph, latest_first, neighbours, no_new_collider=firm)
        )
    return list(dict.fromkeys(orders))


def _order_keeping_settled_edges(
    graph: nx.DiGraph, latest_first: list[int], neighbours: dict[int, set[int]], no_new_collider: bool
) -> tuple[int, ...]:
    """Build a causal order from its end, each time taking the first of `latest_first` that may come last.

    Such a variable has no settled arrow into an unplaced one. If `no_new_collider`, each of its unplaced
    children is also adjacent to its other unplaced `neighbours` (Dor and Tarsi, 1992).
    """
    left = set(latest_first)
    settled = {v: {child for child, edge in graph[v].items() if edge["term"].settled} for v in left}

    def may_be_last(variable: int) -> bool:
        if not left.isdisjoint(settled[variable]):
            return False
        around = neighbours[variable] & left
        children = around.intersection(graph[variable])
        return not no_new_collider or all(around <= neighbours[child] | {child} for child in children)

    order = []
    while left:  # the best graph's last variable always qualifies
        order.append(
            next(variable for variable in latest_first if variable in left and may_be_last(variable))
        )
        left.remove(order[-1])
    return tuple(reversed(order))
