"""How sure each arrow is. The model's own likelihood counts only where the model is seen to fit."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product

import numpy as np

from ..constants import (
    COMPUTED_STRENGTH,
    EXACT_ORDER_VARIABLES,
    LEAST_CANDIDATES,
    LEAST_IN_DAG,
    MODEL_TRUST,
    MOST_CANDIDATES,
    MOST_SURE_BY_LINES,
    RESOLUTION,
    SETTLED,
)
from ..criteria.base import reversible_in_augmented_graph
from ..data.knowledge import Constraints, targets_in
from ..graphs import is_acyclic, sharing_a_child
from ..models.costs import display_cost
from ..models.lines import LineScore
from ..models.score import LocalScore
from .basis import basis_of_arrows
from .diagnosis import Diagnosis, diagnose
from .orders import CERTAIN, OrderScore, Request, Tabulate, precedence
from .study import Study


@dataclass(frozen=True)
class Evidence:
    probability: np.ndarray  # [i, j]: of i -> j, if the two are joined
    unaided: np.ndarray  # the same without the knowledge of directions
    diagnosis: Diagnosis


@dataclass(frozen=True)
class Oriented:
    dag: np.ndarray
    probability: np.ndarray  # [i, j]: of i -> j
    basis: np.ndarray  # [i, j]: what settled that arrow, or ""
    evidence: Evidence | None = None  # if stage 2 was run

    @property
    def open(self) -> np.ndarray:
        """The edges of `dag` whose direction is not settled."""
        return self.dag & (self.basis == "")

    @property
    def pdag(self) -> np.ndarray:
        return self.dag | self.open.T


def equivalence_class(dag: np.ndarray, study: Study) -> Oriented:
    """Without stage 2, an edge is open if the augmented graph's class leaves it so."""
    undecided = reversible_in_augmented_graph(study.model, dag, study.constraints)
    basis = basis_of_arrows(dag, study, np.zeros_like(dag))
    return Oriented(dag, dag + (undecided.T * 0.5 - undecided * 0.5), np.where(undecided, "", basis))


def weigh(dag: np.ndarray, study: Study) -> Evidence:
    """Average over causal orders under the plain score and, where the model fits, under its likelihood."""
    dataset, model, known = study.dataset, study.model, study.constraints
    if dataset.real:  # no direction may rest on stand-ins where there are rows
        model = model.on(dataset.real)
        while (refined := model.refined(dag)) is not model:
            model = refined
        return weigh(dag, replace(study, model=model))
    diagnosis = diagnose(model, dag)
    if not dag.any():
        return Evidence(np.zeros(dag.shape), np.zeros(dag.shape), diagnosis)
    lines = LineScore(dataset if dataset.wide else model.wide, targets_in(dataset, study.options.knowledge))
    likelihood, small = model.cues(dag).likelihood, len(dag) <= EXACT_ORDER_VARIABLES
    # Turning an edge may join any two members of a family. A plain score may want other edges as well.
    joined, correlations = dag | dag.T, lines.partial_correlations
    blanket = joined | sharing_a_child(dag)
    closeness = correlations + blanket + joined
    plausible = blanket | (correlations > lines.chance_correlation) | small

    def by_lines(requests: list[Request]) -> list[np.ndarray]:
        return lines.tables(
            [(child, kept + model.given(child), further) for child, kept, further in requests]
        )

    def averaged(constraints: Constraints) -> np.ndarray:
        def under(tabulate: Tabulate, candidates: np.ndarray, most: np.ndarray | int) -> np.ndarray:
            score = OrderScore.of(tabulate, closeness * candidates, most, dag, constraints)
            score = replace(score, linear=score.linear + CERTAIN * model.precedes)
            return precedence(score, dag | model.precedes, study.options.seed, study.options.progress)

        probability = under(by_lines, plausible, MOST_CANDIDATES).clip(
            1 - MOST_SURE_BY_LINES, MOST_SURE_BY_LINES
        )
        if diagnosis.fits:
            # Only where scores are cheap can more than a variable's neighbours fill its table.
            cheap = np.array([small and likelihood.batches_for(child) for child in range(len(dag))])
            most = np.where(
                cheap, MOST_CANDIDATES, joined.sum(axis=0).clip(LEAST_CANDIDATES, MOST_CANDIDATES)
            )
            cued = under(partial(_tabulated, likelihood, study), blanket, most)
            probability += MODEL_TRUST * diagnosis.trusted * (cued - probability)
        return np.where(constraints.allowed ^ constraints.allowed.T, constraints.allowed, probability)

    probability = averaged(known)
    if not (dag & ~known.allowed.T).any():
        return Evidence(probability, probability, diagnosis)
    return Evidence(probability, averaged(study.unaided.constraints), diagnosis)


def preference(dag: np.ndarray, evidence: Evidence, study: Study) -> np.ndarray:
    """What each arrow is worth in the reported graph: its probability.

    Where the model does not fit, or no cue bears on an edge, that says less, and `dag` gets a head start.
    """
    trusted = evidence.diagnosis.trusted
    cued = trusted & (basis_of_arrows(dag, study, trusted) != "")
    return evidence.probability + dag * np.where(cued, RESOLUTION, 1 - 2 * LEAST_IN_DAG)


def settle(dag: np.ndarray, evidence: Evidence, study: Study, real: np.ndarray) -> Oriented:
    """An arrow needs a high probability and a cue. `real` is the chance that it is no hidden common cause.

    Counting orders alone can make one look sure: a hub with ten neighbours comes before each in 19 of 20.
    """
    computed, free = computed_pairs(dag, study), study.constraints.allowed.T
    twins = (computed | computed.T).any(axis=0)  # an edge at one of them may belong to the other
    probability = np.where(computed & free, 0.5, evidence.probability) * real
    sure = (probability >= SETTLED) & ~((twins | twins[:, None]) & free)
    basis = basis_of_arrows(dag, study, evidence.diagnosis.trusted)
    return Oriented(dag, probability, np.where(sure, basis, ""), evidence)


def unaided_arrows(graph: Oriented, study: Study) -> np.ndarray:
    """Among the edges that knowledge decides, mark the arrows that the data alone would have settled."""
    decided = graph.dag & ~study.constraints.allowed.T
    if graph.evidence is None or not decided.any():
        return np.zeros_like(decided)
    sure = (decided | decided.T) & (graph.evidence.unaided >= SETTLED)
    if not (against := decided & sure.T).any():
        return sure
    turned = graph.dag ^ against ^ against.T
    cued = (
        basis_of_arrows(
            turned if is_acyclic(turned) else graph.dag, study.unaided, graph.evidence.diagnosis.trusted
        )
        != ""
    )
    return sure & (cued | cued.T)


def computed_pairs(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the edges with next to no noise. A formula reads as well backwards, and rounding would decide."""
    computed = np.zeros_like(dag)
    for child, mechanism in enumerate(study.model.mechanisms(dag)):
        computed[dag[:, child], child] = mechanism.strengths > COMPUTED_STRENGTH
    return computed


def _tabulated(likelihood: LocalScore, study: Study, requests: list[Request]) -> list[np.ndarray]:
    """An edge pays only its Occam price here: `min_strength` is for display."""
    refund = display_cost(study.dataset, study.options)
    tables = [
        [
            (child, tuple(sorted((*kept, *compress(optional, taken[::-1])))))
            for taken in product((False, True), repeat=len(optional))
        ]
        for child, kept, optional in requests
    ]
    likelihood.many([family for table in tables for family in table])
    return [likelihood.many(table) + refund * np.array([len(some) for _, some in table]) for table in tables]
