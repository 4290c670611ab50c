"""Where the data disagree with a graph that the user gave."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, logit

from ..graphs import ancestors_in, parents_of, with_parent
from ..options import NO_SEARCH
from ..scores.costs import edge_cost
from ..scores.discrete.rarity import min_strength_costs
from ..scores.fits import fit_family, fit_graph
from ..search.parents import BestParents
from .directions import Oriented, unaided_arrows
from .study import Study

#: How often `fit` objects to a true graph, for each kind of objection.
FALSE_OBJECTION_CHANCE = 0.02

Objection = tuple[str, str, str, float, float]  # first, second, kind, strength, evidence


def objections_to(graph: Oriented, study: Study) -> list[Objection]:
    """Where the data contradict a given graph: (first, second, kind, partial correlation, evidence in nats).

    The kinds come in this order, each with the largest evidence first. A "missing edge" is one that the data
    would add. An edge first -> second is a "reversed arrow" if it is not idle and the data alone would settle
    it the other way; its evidence is those log odds, with the probability capped at 0.999. It is an "idle
    edge" if it lowers the penalised log likelihood even without the part of the penalty that enforces
    `min_strength`; its evidence is that loss. A searched graph, or a single variable, gets no objections.
    """
    if study.options.search != NO_SEARCH or study.dataset.size < 2:
        return []
    dag = graph.dag
    # [parent, child]: each edge's partial correlation, and its gain in penalised log likelihood.
    strengths, gains = np.zeros((2, *dag.shape))
    for child, fit in enumerate(fit_graph(study.model, dag)):
        strengths[dag[:, child], child] = fit.strengths  # a fit lists its parents by rising index
        gains[dag[:, child], child] = fit.gains
    losses = -(gains + min_strength_costs(study.dataset, study.options)) * dag  # positive for an idle edge
    reverse_log_odds = np.zeros(dag.shape)
    if graph.evidence:
        contradicted = dag & unaided_arrows(graph, study).T & (losses <= 0)  # [i, j]: the data say j -> i
        reverse_log_odds = logit(graph.evidence.unaided.T.clip(0.5, 0.999)) * contradicted
    kinds = {  # each with its partial correlations and its evidence, both [first, second]
        "missing edge": _missing_edges(dag, study.unaided),
        "reversed arrow": (strengths, reverse_log_odds),
        "idle edge": (strengths, losses),
    }
    names = [study.dataset.column(variable).name for variable in range(len(dag))]
    objections = []
    for kind, (strength, evidence) in kinds.items():
        found = [
            (names[i], names[j], kind, strength[i, j], evidence[i, j]) for i, j in np.argwhere(evidence > 0)
        ]
        objections += sorted(found, key=lambda objection: -objection[-1])
    return objections


def _missing_edges(dag: np.ndarray, study: Study) -> tuple[np.ndarray, np.ndarray]:
    """The partial correlation and the evidence in nats, both [parent, child], of the edges that `dag` lacks.

    Further parents are selected stepwise among each variable's allowed non-descendants. The evidence for one
    is the gain in penalised log likelihood from adding it alone. The penalty is raised to at least half the
    chi-squared(1) critical value at `FALSE_OBJECTION_CHANCE` over the number of candidates (Bonferroni). Only
    positive evidence is an objection.

    The evidence for i -> j is set to 0 if its partial correlation is under `min_strength`; if j -> i was a
    candidate that was not selected, while some new parent of i has more evidence; and if j -> i has more
    evidence, or as much and j < i.
    """
    dataset = study.dataset
    candidates = study.constraints.allowed & ~dag & ~ancestors_in(dag).T
    rows = dataset.rows / dataset.inflation.covariance  # effective rows: over the design effect
    by_chance = chdtri(1, FALSE_OBJECTION_CHANCE / max(candidates.sum(), 1)) / 2
    surcharge = max(by_chance - edge_cost(rows, dataset.size, study.options), 0)
    problem = replace(study.problem(), constraints=replace(study.constraints, required=dag))
    larger = BestParents(problem, candidates).subgraph(dag | candidates)  # `dag` and the selected edges
    strengths, evidence = np.zeros((2, *dag.shape))
    for added, child in np.argwhere(larger & ~dag).tolist():
        one_more = with_parent(parents_of(dag, child), added)
        fit = fit_family(study.model, child, one_more)
        strengths[added, child] = fit.strengths[one_more.index(added)]
        # `gains` (parents,) are already net of the usual cost of an edge.
        evidence[added, child] = fit.gains[one_more.index(added)] - surcharge
    # i -> j is explained if i lacks a clearer parent of its own, and beside that one has no need of j.
    explained = (candidates & ~larger).T & (evidence.max(axis=0)[:, None] > evidence)
    evidence *= (strengths >= study.options.min_strength) & ~explained
    clearer_way = (evidence > evidence.T) | np.triu(evidence == evidence.T)
    return strengths, evidence * clearer_way
