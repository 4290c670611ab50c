"""Read causal-learn's ``BackgroundKnowledge``."""

import re

import numpy as np
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

from mdss_plugin import InputError, Knowledge
from mdss_plugin.hosting import from_matrices, listed, refuse_unknown


def convert(knowledge: BackgroundKnowledge, names: list[str]) -> Knowledge:
    rules = knowledge.required_rules_specs | knowledge.forbidden_rules_specs
    mentioned = {node.get_name() for node in set(knowledge.tier_value_map).union(*rules)}
    refuse_unknown(mentioned, names, "The knowledge")
    patterns = set().union(*knowledge.required_pattern_rules_specs, *knowledge.forbidden_pattern_rules_specs)
    unused = sorted(pattern for pattern in patterns if not any(re.match(pattern, name) for name in names))
    if unused:
        raise InputError(
            f"The pattern {listed(unused)} in the BackgroundKnowledge fits none of the columns "
            f"{listed(names)}. Correct or remove it."
        )
    nodes = [GraphNode(name) for name in names]
    required = np.array([[knowledge.is_required(a, b) for b in nodes] for a in nodes])
    forbidden = np.array([[knowledge.is_forbidden(a, b) for b in nodes] for a in nodes])
    return from_matrices(required, forbidden, names)
