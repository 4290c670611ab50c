"""Where the data disagree with a graph that the user gave."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, logit

from ..graphs import ancestors_in, families_of, parents_of, with_parent
from ..options import NO_SEARCH
from ..scores.costs import edge_cost
from ..scores.discrete.rarity import display_costs
from ..search.parents import BestParents
from .directions import Oriented, unaided_arrows
from .study import Study

#: How often `fit` objects to a true graph, for each kind of objection.
FALSE_OBJECTION_CHANCE = 0.02

Objection = tuple[str, str, str, float, float]  # first, second, kind, strength, evidence


def objections_to(graph: Oriented, study: Study) -> list[Objection]:
    """By kind, and within it the clearest first. The evidence is in nats."""
    if study.options.search != NO_SEARCH or study.dataset.size < 2:
        return []
    strengths, gains = np.zeros((2, *graph.dag.shape))
    for child, mechanism in enumerate(study.model.mechanisms(graph.dag)):
        strengths[graph.dag[:, child], child], gains[graph.dag[:, child], child] = (
            mechanism.strengths,
            mechanism.gains,
        )
    idle = -(gains + display_costs(study.dataset, study.options)) * graph.dag
    against = graph.dag & unaided_arrows(graph, study).T & (idle <= 0)
    odds = logit(graph.evidence.unaided.T.clip(0.5, 0.999)) * against if graph.evidence else 0 * idle
    kinds = {
        "missing edge": _missing_edges(graph.dag, study.unaided),
        "reversed arrow": (strengths, odds),
        "idle edge": (strengths, idle),
    }
    names = [study.dataset.column(variable).name for variable in range(len(idle))]
    return [
        (names[first], names[second], kind, strength[first, second], evidence[first, second])
        for kind, (strength, evidence) in kinds.items()
        for first, second in sorted(
            np.argwhere(evidence > 0).tolist(), key=lambda pair: -evidence[tuple(pair)]
        )
    ]


def _missing_edges(dag: np.ndarray, study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Given its parents, a variable must be independent of all that it does not cause.

    A further parent must pay an edge's price, raised to what chance gives the best of all the pairs tried.
    So that one missing edge is not listed as several, it must do so both alone and beside the others, and
    no clearer edge that is missing at its own end may explain it.
    """
    dataset, further = study.dataset, study.constraints.allowed & ~dag & ~ancestors_in(dag).T
    rows = dataset.rows / dataset.inflation.covariance
    chance = chdtri(1, FALSE_OBJECTION_CHANCE / max(further.sum(), 1)) / 2
    surcharge = max(chance - edge_cost(rows, dataset.size, study.options), 0)
    problem = replace(study.problem(), constraints=replace(study.constraints, required=dag))
    wider = BestParents(problem, further).subgraph(dag | further)
    strengths, evidence = np.zeros((2, *dag.shape))
    for child, parents in families_of(wider):
        given = parents_of(dag, child)
        for added in set(parents).difference(given):
            alone = study.model.mechanism(child, larger := with_parent(given, added))
            beside_others = study.model.mechanism(child, parents).gains[parents.index(added)]
            strengths[added, child] = alone.strengths[larger.index(added)]
            evidence[added, child] = min(alone.gains[larger.index(added)], beside_others) - surcharge
    explained = (further & ~wider).T & (evidence.max(axis=0)[:, None] > evidence)
    evidence *= (strengths >= study.options.min_strength) & ~explained
    return strengths, evidence * ((evidence > evidence.T) | np.triu(evidence == evidence.T))
