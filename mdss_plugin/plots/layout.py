"""Place a DAG in columns, causes to the left, with few crossings and no edge through a node."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..graphs import causal_order, parents_of

PASSES = 16
LANE = 0.14  # inches of height for an edge that passes a column
GAP = 0.22


@dataclass(frozen=True)
class Layout:
    """The first entries are the nodes; the rest are the points at which long edges pass a column."""

    columns: np.ndarray
    heights: np.ndarray
    routes: dict[tuple[int, int], list[int]]


def arrange(dag: np.ndarray, node_heights: np.ndarray) -> Layout:
    columns = _columns(dag)
    routes = {}
    for cause, effect in np.argwhere(dag).tolist():
        passed = range(columns[cause] + 1, columns[effect])
        routes[cause, effect] = [cause, *range(len(columns), len(columns) + len(passed)), effect]
        columns += passed
    room = np.concatenate([node_heights + GAP, np.full(len(columns) - len(dag), LANE)])
    links = np.array([link for route in routes.values() for link in pairwise(route)], int).reshape(-1, 2)
    members = [np.flatnonzero(np.equal(columns, column)) for column in range(max(columns) + 1)]

    heights = np.zeros(len(columns))
    for column in members:
        heights[column] = _spread(heights[column], room[column])
    best, fewest = heights.copy(), np.inf
    for sweep in range(PASSES):
        # Look left, then right, to untangle; in the later sweeps look both ways, to straighten.
        pulls = (
            [links, links[:, ::-1]][sweep % 2] if sweep < PASSES // 2 else np.vstack([links, links[:, ::-1]])
        )
        degrees = np.bincount(pulls[:, 1], minlength=len(columns))
        for column in members[:: -1 if sweep % 2 else 1]:
            sums = np.bincount(pulls[:, 1], heights[pulls[:, 0]], len(columns))
            wanted = np.where(degrees, sums / np.maximum(degrees, 1), heights)[column]
            heights[column] = _spread(wanted, room[column])
        if sweep >= PASSES // 2 and (crossings := _crossings(links, np.array(columns), heights)) <= fewest:
            best, fewest = heights.copy(), crossings
    return Layout(np.array(columns), best, routes)


def _columns(dag: np.ndarray) -> list[int]:
    columns, order = [0] * len(dag), causal_order(dag)
    for node in order:
        columns[node] = max((columns[parent] + 1 for parent in parents_of(dag, node)), default=0)
    for node in reversed(order):  # moving right shortens more edges than it stretches
        if len(children := parents_of(dag.T, node)) > len(parents_of(dag, node)):
            columns[node] = min(columns[child] for child in children) - 1
    # Variables without edges share out over the columns.
    isolated = np.flatnonzero(~(dag | dag.T).any(axis=0))
    width = max(max(columns) + 1, int(np.sqrt(len(isolated))))
    for count, node in enumerate(isolated.tolist()):
        columns[node] = count % width
    return columns


def _spread(wanted: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The heights nearest to `wanted` that keep their order and do not overlap."""
    order = np.argsort(wanted, kind="stable")
    offsets = np.cumsum(room[order]) - room[order] / 2
    groups: list[list[float]] = []
    for value in wanted[order] - offsets:  # pool adjacent violators
        groups.append([value])
        while len(groups) > 1 and sum(groups[-2]) * len(groups[-1]) > sum(groups[-1]) * len(groups[-2]):
            last = groups.pop()
            groups[-1] += last
    heights = np.empty(len(wanted))
    heights[order] = offsets + np.repeat([sum(g) / len(g) for g in groups], [len(g) for g in groups])
    return heights


def _crossings(links: np.ndarray, columns: np.ndarray, heights: np.ndarray) -> int:
    total = 0
    for column in np.unique(columns):
        left, right = heights[links[columns[links[:, 0]] == column]].T
        total += int(((left[:, None] < left) & (right[:, None] > right)).sum())
    return total
