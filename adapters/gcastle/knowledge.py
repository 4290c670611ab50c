"""Read gCastle's ``PrioriKnowledge``."""

from typing import Any

import numpy as np

from mdss_plugin import InputError, Knowledge
from mdss_plugin.hosting import from_matrices


def convert(knowledge: Any, names: list[str]) -> Knowledge:
    matrix = np.asarray(knowledge.matrix)
    if len(matrix) != len(names):
        raise InputError(
            f"The PrioriKnowledge has {len(matrix)} nodes, but the data have {len(names)} variables. "
            "Create it with one node per variable."
        )
    required, forbidden = matrix == 1, matrix == 0
    undirected = np.argwhere(required & required.T)
    if len(undirected):
        cause, effect = undirected[0]
        raise InputError(
            f"The PrioriKnowledge requires an edge between {names[cause]!r} and {names[effect]!r} without "
            "one direction. Give it a direction, or leave it out."
        )
    # The matrix keeps only the last word on an edge, which would hide a contradiction.
    for marks, edges in ((required, knowledge.required_edges), (forbidden, knowledge.forbidden_edges)):
        for cause, effect in edges:
            marks[cause, effect] = True
    return from_matrices(required, forbidden, names)
