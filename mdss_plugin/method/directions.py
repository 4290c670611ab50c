"""Which arrows are settled, and on what basis."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..constants import RESOLUTION, SETTLED
from ..graphs import is_acyclic
from ..scores.criteria.base import reversible_in_augmented_graph
from ..scores.fits import fit_graph
from .basis import basis_of_arrows, rests_on_a_faint_cue, touching
from .evidence import Evidence
from .study import Study
from .traits import TRAITS, evidence_of_traits, weights

#: Above this partial correlation the noise is under a twentieth of the signal, as in a rounded formula.
COMPUTED_STRENGTH = 0.999
#: The most that an arrow may claim where a hidden cause or selected rows could fake it. It is then open.
MOST_SURE_IN_DOUBT = 0.8
#: A case-control study balances its outcome. So the other traits alone must give an arrow odds of 3 to 1.
LEAST_WITHOUT_BALANCE = 0.75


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
        """`dag`, with each open edge marked both ways."""
        return self.dag | self.open.T


def equivalence_class(dag: np.ndarray, study: Study) -> Oriented:
    """The Markov equivalence class of `dag` with the domain as a node. Reversible edges get even odds.

    All matrices are (variables, variables), with [i, j] for i -> j. Returns `dag`; each arrow's probability,
    which is 0.5 both ways for a reversible edge and else 1 or 0 as in `dag`; and the name of the evidence
    that fixes each arrow, or "" for a reversible one.
    """
    undecided = reversible_in_augmented_graph(study.model, dag, study.constraints)
    # The zeros mark no pair as trusted, so nonlinearity, the residuals' shape and time fix no arrow.
    basis = basis_of_arrows(dag, study, np.zeros_like(dag))
    return Oriented(dag, np.where(undecided | undecided.T, 0.5, dag), np.where(undecided, "", basis))


def preference(dag: np.ndarray, evidence: Evidence) -> np.ndarray:
    """``[i, j]``: the reward for reporting i -> j: its probability, with ties broken towards `dag`."""
    return evidence.probability + RESOLUTION * dag


def settle(dag: np.ndarray, evidence: Evidence, study: Study, unconfounded: np.ndarray) -> Oriented:
    """Give each arrow of `dag` its final probability, and keep its reason only if that reaches `SETTLED`.

    An arrow without a reason stays undirected, since the prior over orders alone favours arrows out of a hub.
    Unless the reverse is forbidden, a nearly deterministic edge gets 0.5, all edges at its ends stay
    undirected, and an arrow that selection or a hidden cause could fake is `capped`. Each probability is then
    multiplied by `unconfounded` [i, j], the chance that no hidden cause explains the edge.

    All matrices are (variables, variables), with [i, j] for i -> j. A reason is the name of the evidence for
    an arrow, such as "knowledge"; the reason "" leaves the edge undirected.
    """
    free = study.constraints.allowed.T  # [i, j]: the user allows the reverse, j -> i
    basis, doubted = _basis_and_doubt(dag, evidence, study)
    doubted |= study.model.suspected_edges(dag)  # those that a hidden cause could fake
    computed = computed_edges(dag, study)  # the nearly deterministic edges
    probability = np.where(computed & free, 0.5, evidence.probability)
    probability = capped(probability, doubted & free) * unconfounded
    # An edge at one of two nearly equal columns may belong to the other.
    at_computed = touching((computed | computed.T).any(axis=0))
    sure = (probability >= SETTLED) & ~(at_computed & free)
    return Oriented(dag, probability, np.where(sure, basis, ""), evidence)


def capped(probability: np.ndarray, doubted: np.ndarray) -> np.ndarray:
    """`probability` with its `doubted` entries clipped to between 1 - `MOST_SURE_IN_DOUBT` and that bound."""
    return np.where(doubted, probability.clip(1 - MOST_SURE_IN_DOUBT, MOST_SURE_IN_DOUBT), probability)


def rests_on_balance(log_odds: np.ndarray) -> np.ndarray:
    """Mark the arrows whose probability is under `LEAST_WITHOUT_BALANCE` without the term "balanced".

    `log_odds` (arrows, traits + 1) are the terms of a logistic model of each direction, in the order of
    `TRAITS`. "balanced" favours a cause with equally frequent values, which case-control sampling can fake.
    """
    without_balance = log_odds.sum(axis=1) - log_odds[:, list(TRAITS).index("balanced")]
    return expit(without_balance) < LEAST_WITHOUT_BALANCE


def _basis_and_doubt(dag: np.ndarray, evidence: Evidence, study: Study) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices [i, j]: the name of the evidence for each arrow i -> j, and whether bias could fake it.

    An arrow's probability mixes that under the causal model, with the weight `evidence.by_model` [i, j], and
    that of a logistic model on summary statistics of the two columns (`TRAITS`). If the user fixed the arrow
    or that weight is at least 0.5, the name is from `basis_of_arrows`, and selection bias is feared if
    `rests_on_a_faint_cue`. Otherwise the name is that of the logistic model's largest term, and selection
    bias is feared if `rests_on_balance`.
    """
    basis = basis_of_arrows(dag, study, evidence.diagnosis.passed)
    doubted = rests_on_a_faint_cue(basis, dag, study)
    by_traits = np.nonzero(dag & (evidence.by_model < 0.5) & (basis != "knowledge"))  # (causes, effects)
    # (arrows, traits + 1): a term for each trait, and last one for the average over causal orders.
    log_odds = evidence_of_traits(evidence.traits, evidence.by_orders, *by_traits) * weights()
    names = np.array([*(trait.basis for trait in TRAITS.values()), "pattern of dependence"], object)
    basis[by_traits] = names[log_odds.argmax(axis=1)]
    doubted[by_traits] = rests_on_balance(log_odds)
    return basis, doubted


def unaided_arrows(graph: Oriented, study: Study) -> np.ndarray:
    """Mark [i, j] where the user fixed an edge's direction, either way, and the data alone settle i -> j.

    That takes a probability of at least `SETTLED` without the user's constraints (`evidence.unaided` [i, j]).
    If any such arrow contradicts the user, each marked edge must also have named evidence for its direction
    that selection bias could not fake. That is judged with the contradicted arrows reversed or, if that makes
    a cycle, in the graph as it is. Nothing is marked if no probabilities were computed.
    """
    known = graph.dag & ~study.constraints.allowed.T  # [i, j]: i -> j, and j -> i is forbidden
    if graph.evidence is None or not known.any():
        return np.zeros_like(known)
    sure = (known | known.T) & (graph.evidence.unaided >= SETTLED)
    contradicted = known & sure.T
    if not contradicted.any():
        return sure
    turned = graph.dag ^ contradicted ^ contradicted.T  # those arrows reversed
    basis, doubted = _basis_and_doubt(
        turned if is_acyclic(turned) else graph.dag, graph.evidence, study.unaided
    )
    has_basis = (basis != "") & ~doubted
    return sure & (has_basis | has_basis.T)


def computed_edges(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the nearly deterministic edges [parent, child]: partial correlation over `COMPUTED_STRENGTH`.

    `dag` and the result are boolean (variables, variables).
    """
    computed = np.zeros_like(dag)
    for child, fit in enumerate(fit_graph(study.model, dag)):
        # `strengths` (parents,) are the absolute partial correlations, by rising index of the parent.
        computed[dag[:, child], child] = fit.strengths > COMPUTED_STRENGTH
    return computed
