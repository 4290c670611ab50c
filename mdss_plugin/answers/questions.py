"""The open edges, ranked by how many others an answer would settle."""

import numpy as np
import pandas as pd

from ..graphs import is_forced
from ..results.record import Record


def questions_in(result: Record) -> pd.DataFrame:
    """Rank the undirected edges by how many others their direction would settle, and then by strength.

    Returns a row for each such edge, best first. "first" and "second" are its ends. "settles" is the
    number of other edges that Meek's rules would then direct, averaged over the two directions by
    their probabilities. "experiment" is the end with more undirected edges ("first" in a tie), on
    which to intervene.
    """
    # (variables, variables): [a, b] alone marks the edge a -> b, and [a, b] with [b, a] an undirected edge.
    pdag = result.pdag > 0
    # Masks of the directed edges, the undirected edges, and the pairs with no edge.
    arrows, lines = pdag & ~pdag.T, pdag & pdag.T
    apart = ~(pdag | pdag.T | np.eye(len(pdag), dtype=bool))
    open_counts = lines.sum(axis=0)
    place = {name: index for index, name in enumerate(result.names)}
    rows = []
    for edge in result.edges.sort_values("strength", ascending=False, kind="stable").itertuples():
        a, b = place[edge.cause], place[edge.effect]
        if lines[a, b]:
            forward, backward = (
                _settled_by(a, b, arrows, lines, apart),
                _settled_by(b, a, arrows, lines, apart),
            )
            # `direction_probability` is that of cause -> effect.
            settles = edge.direction_probability * forward + (1 - edge.direction_probability) * backward
            experiment = edge.cause if open_counts[a] >= open_counts[b] else edge.effect
            rows.append((edge.cause, edge.effect, settles, experiment))
    # row[2] is "settles". The sort is stable, so ties stay in order of strength.
    rows.sort(key=lambda row: -round(row[2], 6))
    table = pd.DataFrame(rows, columns=["first", "second", "settles", "experiment"])
    return table.astype({"settles": float})


def _settled_by(tail: int, head: int, arrows: np.ndarray, lines: np.ndarray, apart: np.ndarray) -> int:
    """Count the other undirected edges that Meek's rules direct, once tail - head becomes tail -> head.

    `arrows`, `lines` and `apart` (variables, variables) mark the directed edges, the undirected ones, and the
    pairs with no edge. An edge that `arrows` already force counts only if the new arrows alone force it too.

    ``arrows[a, b]`` means a -> b, and the other two masks are symmetric. `tail` and `head` index variables.
    """
    # The arrows added here, these with the old ones, and the edges that are still undirected.
    new = np.zeros_like(arrows)
    every = arrows.copy()
    left = lines.copy()
    directed = []

    def direct(a: int, b: int) -> None:
        new[a, b] = every[a, b] = True
        left[a, b] = left[b, a] = False
        directed.append((a, b))

    def follows(a: int, b: int) -> bool:
        if not is_forced(a, b, every, left, apart):
            return False
        return is_forced(a, b, new, left, apart) or not is_forced(a, b, arrows, lines, apart)

    direct(tail, head)
    for a, b in directed:  # which grows
        # A rule that uses a -> b directs a line at a, at b, or at a child of b.
        for end in [b, a, *np.flatnonzero(every[b]).tolist()]:
            for other in np.flatnonzero(left[end]).tolist():
                if follows(end, other):
                    direct(end, other)
                elif follows(other, end):
                    direct(other, end)
    # Less tail -> head itself.
    return len(directed) - 1
