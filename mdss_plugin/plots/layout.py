"""Place a DAG in columns, causes to the left, with few crossings and no edge through a node.

This is the layered drawing of Sugiyama, Tagawa and Toda (1981), with the barycentre rule.
"""

from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.optimize import isotonic_regression

SWEEPS = 8  # of each kind
LANE = 0.14  # inches of height for an edge that passes a column
GAP = 0.22  # inches between two boxes


@dataclass(frozen=True)
class Layout:
    """The first points are the nodes; the rest are those at which long edges pass a column."""

    columns: np.ndarray  # (points,)
    heights: np.ndarray  # (points,), in inches
    routes: dict[tuple[int, int], list[int]]  # the points of each edge, from its cause to its effect


def arrange(dag: np.ndarray, node_heights: np.ndarray) -> Layout:
    """Lay out `dag` (causes, effects), whose boxes have `node_heights` (nodes,) in inches."""
    graph = nx.from_numpy_array(dag, create_using=nx.DiGraph)
    columns = _columns(graph)
    routes = {}
    for cause, effect in graph.edges:
        passed = range(columns[cause] + 1, columns[effect])
        new_points = range(len(columns), len(columns) + len(passed))
        routes[cause, effect] = [cause, *new_points, effect]
        columns += passed
    room = np.concatenate([node_heights + GAP, np.full(len(columns) - len(dag), LANE)])
    links = np.array([link for route in routes.values() for link in pairwise(route)], int).reshape(-1, 2)
    return Layout(np.array(columns), _heights(np.array(columns), links, room), routes)


def _columns(graph: nx.DiGraph) -> list[int]:
    """Each node's column: the length of the longest path to it, or later where that shortens the edges."""
    generations = list(nx.topological_generations(graph))
    columns = [0] * len(graph)
    for column, nodes in enumerate(generations):
        for node in nodes:
            columns[node] = column
    for node in reversed(list(nx.topological_sort(graph))):
        if graph.out_degree(node) > graph.in_degree(node):
            columns[node] = min(columns[child] for child in graph.successors(node)) - 1
    # Nodes without edges are dealt out over the columns, or they would make the first one very tall.
    isolated = list(nx.isolates(graph))
    width = max(len(generations), int(np.sqrt(len(isolated))))
    for count, node in enumerate(isolated):
        columns[node] = count % width
    return columns


def _heights(columns: np.ndarray, links: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Heights (points,) at which few `links` cross. Each point needs its `room` (points,) in its column.

    `links` (links, 2) join a point to one in the next column. The first sweeps untangle them by looking at
    one side at a time. The later ones straighten them by looking at both, and the best of those is kept.
    """
    members = [np.flatnonzero(columns == column) for column in range(columns.max() + 1)]
    heights = np.zeros(len(columns))
    for points in members:
        heights[points] = _spread(heights[points], room[points])
    backwards = links[:, ::-1]
    for _ in range(SWEEPS // 2):
        heights = _sweep(heights, members, links, room)
        heights = _sweep(heights, members[::-1], backwards, room)
    candidates = []
    for order in [members, members[::-1]] * (SWEEPS // 2):
        heights = _sweep(heights, order, np.vstack([links, backwards]), room)
        candidates.append(heights)
    return min(reversed(candidates), key=lambda each: _crossings(links, columns, each))


def _sweep(heights: np.ndarray, members: list[np.ndarray], links: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Column by column, move each point to the mean height of the points that link to it, as room allows."""
    heights = heights.copy()
    sources, targets = links.T
    degrees = np.bincount(targets, minlength=len(heights))
    for points in members:
        sums = np.bincount(targets, heights[sources], len(heights))
        wanted = np.where(degrees > 0, sums / np.maximum(degrees, 1), heights)
        heights[points] = _spread(wanted[points], room[points])
    return heights


def _spread(wanted: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The heights nearest to `wanted`, in least squares, that keep their order and leave each its `room`.

    All three have the shape (points,). Less the heights of a tight stack, this is isotonic regression.
    """
    order = np.argsort(wanted, kind="stable")
    stacked = np.cumsum(room[order]) - room[order] / 2
    heights = np.empty(len(wanted))
    heights[order] = stacked + isotonic_regression(wanted[order] - stacked).x
    return heights


def _crossings(links: np.ndarray, columns: np.ndarray, heights: np.ndarray) -> int:
    """Count the pairs of links that leave one column in one order and reach the next in the other."""
    total = 0
    for column in np.unique(columns):
        leaving = links[columns[links[:, 0]] == column]
        left, right = heights[leaving].T
        total += int(((left[:, None] < left) & (right[:, None] > right)).sum())
    return total
