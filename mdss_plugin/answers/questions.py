"""The open edges, ranked by how many others an answer would settle."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ..results.record import Record

Neighbours = dict[int, set[int]]


def questions_in(result: Record) -> pd.DataFrame:
    """`settles` is the mean over both answers, by their probabilities. Ties go to the stronger edge.

    An experiment on either end gives the answer. `experiment` is the end at which it settles more open edges.
    """
    lines = (result.pdag > 0) & (result.pdag.T > 0)
    graph, counts, rows = _PartlyDirected(result.pdag > 0), lines.sum(axis=0), []
    place = {name: index for index, name in enumerate(result.names)}
    for edge in result.edges.sort_values("strength", ascending=False, kind="stable").itertuples():
        if lines[a := place[edge.cause], b := place[edge.effect]]:
            forward = edge.direction_probability
            settles = forward * graph.settled_by(a, b) + (1 - forward) * graph.settled_by(b, a)
            rows.append(
                (edge.cause, edge.effect, settles, edge.cause if counts[a] >= counts[b] else edge.effect)
            )
    table = pd.DataFrame(rows, columns=["first", "second", "settles", "experiment"]).astype(
        {"settles": float}
    )
    return table.sort_values(
        "settles", ascending=False, kind="stable", ignore_index=True, key=lambda s: s.round(6)
    )


class _PartlyDirected:
    def __init__(self, pdag: np.ndarray) -> None:
        self._joined, self._lines, self._children, self._parents = (
            {v: set(np.flatnonzero(row).tolist()) for v, row in enumerate(matrix)}
            for matrix in (pdag | pdag.T, pdag & pdag.T, pdag & ~pdag.T, pdag.T & ~pdag)
        )

    def settled_by(self, tail: int, head: int) -> int:
        """The further open edges that follow from one arrow, by Meek's (1995) rules 1, 2 and 4.

        His third needs a new collider, which the others never make.
        """
        joined, lines, arrows = self._joined, self._lines, [(tail, head)]
        new_children: Neighbours = defaultdict(set, {tail: {head}})
        new_parents: Neighbours = defaultdict(set, {head: {tail}})
        for a, b in arrows:  # which grows
            before, after = self._parents[a] | new_parents[a], self._children[b] | new_children[b]
            below = lines[b] - joined[a] - {a}
            forced = (
                [(b, c) for c in below]
                + [(a, c) for c in lines[a] & after]
                + [(c, b) for c in lines[b] & before]
            )
            for start, end in [(c, b) for c in before - joined[b]] + [(a, c) for c in after - joined[a]]:
                forced += [(c, end) for c in lines[end] & joined[start]]
            for c, d in forced:
                if d not in new_children[c] and c not in new_children[d]:
                    new_children[c].add(d)
                    new_parents[d].add(c)
                    arrows.append((c, d))
        return len(arrows) - 1
