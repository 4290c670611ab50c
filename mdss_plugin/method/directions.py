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
    """The answer without stage 2. The edges that the augmented graph's class leaves open get even odds."""
    undecided = reversible_in_augmented_graph(study.model, dag, study.constraints)
    basis = basis_of_arrows(dag, study, np.zeros_like(dag))
    return Oriented(dag, np.where(undecided | undecided.T, 0.5, dag), np.where(undecided, "", basis))


def preference(dag: np.ndarray, evidence: Evidence) -> np.ndarray:
    """``[i, j]``: what i -> j is worth in the reported graph. It is its probability, and `dag` breaks a tie.

    A sure arrow gets a bonus that outweighs the open ones, so that none is turned to avoid a cycle.
    """
    return evidence.probability + len(dag) * (evidence.probability >= SETTLED) + RESOLUTION * dag


def settle(dag: np.ndarray, evidence: Evidence, study: Study, unconfounded: np.ndarray) -> Oriented:
    """Settle the arrows that have a basis and a probability of at least `SETTLED`.

    A probability is not enough, since counting orders puts a hub before each of ten neighbours in 19 of 20.
    Unless knowledge fixes it, an arrow in doubt is capped, and those at a computed column stay open.
    Each probability is multiplied by `unconfounded`, the chance that the edge is no hidden common cause.
    """
    free = study.constraints.allowed.T
    basis, doubted = _basis_and_doubt(dag, evidence, study)
    doubted |= study.model.suspected_edges(dag)
    computed = computed_edges(dag, study)
    probability = np.where(computed & free, 0.5, evidence.probability)
    probability = capped(probability, doubted & free) * unconfounded
    # An edge at one of two nearly equal columns may belong to the other.
    at_computed = touching((computed | computed.T).any(axis=0))
    sure = (probability >= SETTLED) & ~(at_computed & free)
    return Oriented(dag, probability, np.where(sure, basis, ""), evidence)


def capped(probability: np.ndarray, doubted: np.ndarray) -> np.ndarray:
    """With the `doubted` probabilities no surer, either way, than `MOST_SURE_IN_DOUBT`."""
    return np.where(doubted, probability.clip(1 - MOST_SURE_IN_DOUBT, MOST_SURE_IN_DOUBT), probability)


def rests_on_balance(log_odds: np.ndarray) -> np.ndarray:
    """Mark the arrows that would be in doubt without the trait "balanced".

    `log_odds` (arrows, traits + 1) is what each trait, and then the average over orders, adds for each arrow.
    """
    without_balance = log_odds.sum(axis=1) - log_odds[:, list(TRAITS).index("balanced")]
    return expit(without_balance) < LEAST_WITHOUT_BALANCE


def _basis_and_doubt(dag: np.ndarray, evidence: Evidence, study: Study) -> tuple[np.ndarray, np.ndarray]:
    """What speaks for each arrow of `dag`, and whether selected rows could have faked that.

    Where the model has most of the weight, the basis is its cue. Elsewhere it is the trait that adds most.
    """
    basis = basis_of_arrows(dag, study, evidence.diagnosis.passed)
    doubted = rests_on_a_faint_cue(basis, dag, study)
    by_traits = np.nonzero(dag & (evidence.by_model < 0.5) & (basis != "knowledge"))
    log_odds = evidence_of_traits(evidence.traits, evidence.by_orders, *by_traits) * weights()
    names = np.array([*(trait.basis for trait in TRAITS.values()), "pattern of dependence"], object)
    basis[by_traits] = names[log_odds.argmax(axis=1)]
    doubted[by_traits] = rests_on_balance(log_odds)
    return basis, doubted


def unaided_arrows(graph: Oriented, study: Study) -> np.ndarray:
    """Among the edges whose direction knowledge fixes, mark the arrows that the data alone would settle.

    Such an arrow may agree with the knowledge, or point against it.
    """
    known = graph.dag & ~study.constraints.allowed.T
    if graph.evidence is None or not known.any():
        return np.zeros_like(known)
    sure = (known | known.T) & (graph.evidence.unaided >= SETTLED)
    contradicted = known & sure.T
    if not contradicted.any():
        return sure
    turned = graph.dag ^ contradicted ^ contradicted.T
    basis, doubted = _basis_and_doubt(
        turned if is_acyclic(turned) else graph.dag, graph.evidence, study.unaided
    )
    has_basis = (basis != "") & ~doubted
    return sure & (has_basis | has_basis.T)


def computed_edges(dag: np.ndarray, study: Study) -> np.ndarray:
    """Mark the edges with next to no noise. A formula reads as well backwards, and rounding would decide."""
    computed = np.zeros_like(dag)
    for child, fit in enumerate(fit_graph(study.model, dag)):
        computed[dag[:, child], child] = fit.strengths > COMPUTED_STRENGTH
    return computed
