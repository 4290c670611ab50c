"""How sure each arrow is: by the model as far as it is shown to fit, and otherwise by traits."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product

import numpy as np
from scipy.special import expit

from ..constants import EXACT_ORDER_VARIABLES, RESOLUTION, SETTLED
from ..data.knowledge import Constraints, targets_in
from ..graphs import is_acyclic, sharing_a_child
from ..options import NO_SEARCH
from ..scores.criteria.base import reversible_in_augmented_graph
from ..scores.discrete.rarity import display_costs
from ..scores.lines import LineScore
from ..scores.local import LocalScore
from .basis import basis_of_arrows, experimental_pairs, rests_on_a_faint_cue
from .diagnosis import Diagnosis
from .orders import CERTAIN, OrderScore, Request, Tabulate, precedence
from .study import Study
from .traits import TRAITS, evidence_of_traits, traits_of, weights

#: On real tables about one in twenty of the surest arrows is wrong, so the plain score claims no more.
MOST_SURE_BY_LINES = 0.95
#: Above this partial correlation the noise is under a twentieth of the signal, as in a rounded formula.
COMPUTED_STRENGTH = 0.999
#: Candidate parents whose subsets are all scored. Each doubles the work, so a slow score stops at the first
#: figure, unless a variable has more neighbours.
LEAST_CANDIDATES, MOST_CANDIDATES = 6, 10
#: Counting orders alone gives an edge with no cue odds of 2 to 1 in a short chain. Up to this it is a tie.
MOST_BY_COUNTING = 0.75
#: The most that an arrow may claim where a hidden cause or selected rows could fake it. It is then open.
MOST_SURE_IN_DOUBT = 0.8
#: A case-control study balances its outcome. So the other traits alone must give an arrow odds of 3 to 1.
LEAST_WITHOUT_BALANCE = 0.75


@dataclass(frozen=True)
class Evidence:
    """The matrices have [i, j] for i -> j."""

    probability: np.ndarray  # if the two are joined
    unaided: np.ndarray  # the same without the knowledge of directions
    diagnosis: Diagnosis
    by_model: np.ndarray  # the share of it that rests on the model or on an experiment, and not on traits
    traits: np.ndarray  # (variables, traits)
    by_orders: np.ndarray  # the probability under the plain score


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


def weigh(dag: np.ndarray, study: Study, diagnosis: Diagnosis) -> Evidence:
    """Mix the average over causal orders with the traits of real tables, by the trust in the model.

    The average is under the plain score and, where the model passes its check, under its likelihood.
    """
    model = study.model
    dataset, known, nothing = model.dataset, study.constraints, np.zeros(dag.shape)
    if not dag.any():
        return Evidence(nothing, nothing, diagnosis, nothing, np.zeros((len(dag), len(TRAITS))), nothing)
    lines = LineScore(
        dataset if dataset.with_context else model.with_context, targets_in(dataset, study.options.knowledge)
    )
    traits = traits_of(dataset, study.model.changing(dag))
    experimental, fixed = experimental_pairs(dag, study), model.precedes | model.precedes.T
    if study.options.search == NO_SEARCH:  # a given graph fails the check through its own wrong arrows
        fixed = fixed | (known.allowed ^ known.allowed.T)
    uncued = dag & (basis_of_arrows(dag, study, diagnosis.say > 0) == "")

    # Turning an edge may join any two members of a family. A plain score may want other edges as well.
    joined, correlations, small = dag | dag.T, lines.partial_correlations, len(dag) <= EXACT_ORDER_VARIABLES
    blanket = joined | sharing_a_child(dag)
    closeness = correlations + blanket + joined
    plausible = blanket | (correlations > lines.chance_correlation) | small

    def by_lines(requests: list[Request]) -> list[np.ndarray]:
        return lines.tables(
            [(child, kept + model.given(child), further) for child, kept, further in requests]
        )

    def averaged(constraints: Constraints) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        def under(tabulate: Tabulate, candidates: np.ndarray, most: np.ndarray | int) -> np.ndarray:
            score = OrderScore.of(tabulate, closeness * candidates, most, dag, constraints)
            score = replace(score, linear=score.linear + CERTAIN * model.precedes)
            return precedence(score, dag | model.precedes, study.options.seed, study.options.progress)

        plain = under(by_lines, plausible, MOST_CANDIDATES).clip(1 - MOST_SURE_BY_LINES, MOST_SURE_BY_LINES)
        probability = plain.copy()
        if diagnosis.say.any():
            likelihood = model.cues(dag).likelihood
            # Only where scores are cheap can more than a variable's neighbours fill its table.
            cheap = np.array([small and likelihood.batches_for(child) for child in range(len(dag))])
            most = np.where(
                cheap, MOST_CANDIDATES, joined.sum(axis=0).clip(LEAST_CANDIDATES, MOST_CANDIDATES)
            )
            cued = under(
                partial(_tabulated, likelihood, display_costs(dataset, study.options)), blanket, most
            )
            probability += diagnosis.say * (cued - plain)
        tied = (uncued | uncued.T) & (abs(probability - 0.5) < MOST_BY_COUNTING - 0.5)
        probability[tied] = 0.5
        # Traits that broke the ties of a model that fits would make colliders which the data rule out.
        tied &= diagnosis.trust >= 0.5
        decisive = experimental & (np.maximum(probability, probability.T) >= SETTLED)
        by_model, pairs = np.where(decisive | fixed | tied, 1.0, diagnosis.trust), np.nonzero(joined)
        usual = expit(evidence_of_traits(traits, plain, *pairs) @ weights())
        probability[pairs] = by_model[pairs] * probability[pairs] + (1 - by_model[pairs]) * usual
        decided = constraints.allowed ^ constraints.allowed.T
        return np.where(decided, constraints.allowed, probability), by_model, plain

    probability, by_model, by_orders = averaged(known)
    unaided = averaged(study.unaided.constraints)[0] if (dag & ~known.allowed.T).any() else probability
    return Evidence(probability, unaided, diagnosis, by_model, traits, by_orders)


def preference(dag: np.ndarray, evidence: Evidence) -> np.ndarray:
    """What each arrow is worth in the reported graph: its probability, with `dag` breaking a tie.

    A sure arrow outweighs any number of open ones, so that none is turned to avoid a cycle.
    """
    return evidence.probability + len(dag) * (evidence.probability >= SETTLED) + RESOLUTION * dag


def settle(dag: np.ndarray, evidence: Evidence, study: Study, real: np.ndarray) -> Oriented:
    """An arrow needs a high probability and a cue. `real` is the chance that it is no hidden common cause.

    Counting orders alone can make one look sure: a hub with ten neighbours comes before each in 19 of 20.
    """
    computed, free = computed_pairs(dag, study), study.constraints.allowed.T
    twins = (computed | computed.T).any(axis=0)  # an edge at one of them may belong to the other
    basis, doubted = _bases(dag, evidence, study)
    doubted |= study.model.suspected_edges(dag)
    probability = np.where(computed & free, 0.5, evidence.probability)
    probability = np.where(
        doubted & free, probability.clip(1 - MOST_SURE_IN_DOUBT, MOST_SURE_IN_DOUBT), probability
    )
    probability *= real
    sure = (probability >= SETTLED) & ~((twins | twins[:, None]) & free)
    return Oriented(dag, probability, np.where(sure, basis, ""), evidence)


def _bases(dag: np.ndarray, evidence: Evidence, study: Study) -> tuple[np.ndarray, np.ndarray]:
    """What speaks for each arrow, and where that is only balance, or a cue that selection can fake."""
    passed = evidence.diagnosis.passed
    basis = basis_of_arrows(dag, study, passed)
    doubted = rests_on_a_faint_cue(basis, dag, study)
    edges = np.nonzero(dag & (evidence.by_model < 0.5) & (basis != "knowledge"))
    parts = evidence_of_traits(evidence.traits, evidence.by_orders, *edges) * weights()
    names = np.array([*(trait.basis for trait in TRAITS.values()), "pattern of dependence"], object)
    basis[edges] = names[parts.argmax(axis=1)]
    without_balance = parts.sum(axis=1) - parts[:, list(TRAITS).index("balanced")]
    doubted[edges] = expit(without_balance) < LEAST_WITHOUT_BALANCE
    return basis, doubted


def unaided_arrows(graph: Oriented, study: Study) -> np.ndarray:
    """Among the edges that knowledge decides, mark the arrows that the data alone would have settled."""
    decided = graph.dag & ~study.constraints.allowed.T
    if graph.evidence is None or not decided.any():
        return np.zeros_like(decided)
    sure = (decided | decided.T) & (graph.evidence.unaided >= SETTLED)
    against = decided & sure.T
    if not against.any():
        return sure
    turned = graph.dag ^ against ^ against.T
    basis, doubted = _bases(turned if is_acyclic(turned) else graph.dag, graph.evidence, study.unaided)
    cued = (basis != "") & ~doubted
    return sure & (cued | cued.T)


def computed_pairs(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the edges with next to no noise. A formula reads as well backwards, and rounding would decide."""
    computed = np.zeros_like(dag)
    for child, mechanism in enumerate(study.model.mechanisms(dag)):
        computed[dag[:, child], child] = mechanism.strengths > COMPUTED_STRENGTH
    return computed


def _tabulated(likelihood: LocalScore, refunds: np.ndarray, requests: list[Request]) -> list[np.ndarray]:
    """An edge pays only its Occam price here: `min_strength` is for display."""
    tables = [
        [
            (child, tuple(sorted((*kept, *compress(optional, taken[::-1])))))
            for taken in product((False, True), repeat=len(optional))
        ]
        for child, kept, optional in requests
    ]
    likelihood.many([family for table in tables for family in table])
    back = refunds.T.tolist()
    return [
        likelihood.many(table)
        + np.array([sum([back[child][parent] for parent in some]) for child, some in table])
        for table in tables
    ]
