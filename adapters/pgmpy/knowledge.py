"""Read pgmpy's ``ExpertKnowledge``."""

from itertools import permutations
from typing import Any

from mdss_plugin import Knowledge
from mdss_plugin.hosting import refuse_unknown


def convert(knowledge: Any, names: list[str]) -> Knowledge:
    space = {(str(cause), str(effect)) for cause, effect in knowledge.search_space}
    refuse_unknown(set().union(*space), names, "The knowledge")
    outside = [pair for pair in permutations(names, 2) if space and pair not in space]
    return Knowledge(
        required=sorted(knowledge.required_edges, key=str),
        forbidden=sorted([*knowledge.forbidden_edges, *outside], key=str),
        tiers=[tier for tier in knowledge.temporal_order if tier],
    )
