"""The probability of each direction: by the model as far as it is shown to fit, and otherwise by traits."""

from dataclasses import dataclass, replace
from itertools import chain, compress, product

import numpy as np
from scipy.special import expit

from ..constants import EXACT_ORDER_VARIABLES, SETTLED
from ..data.knowledge import Constraints, targets_in
from ..graphs import sharing_a_child
from ..hidden.model import latents_of
from ..options import NO_SEARCH
from ..scores.discrete.rarity import min_strength_costs
from ..scores.fits import changing_variables
from .basis import basis_of_arrows, experimental_pairs
from .diagnosis import Diagnosis
from .lines import LineScore
from .orders import CERTAIN, OrderScore, Request, Tabulate, precedence
from .study import Study
from .traits import TRAITS, evidence_of_traits, traits_of, weights

#: On real tables about one in twenty of the surest arrows is wrong, so the plain score claims no more.
MOST_SURE_BY_LINES = 0.95
#: Candidate parents whose subsets are all scored. Each doubles the work, so a slow score stops at the first
#: figure, unless a variable has more neighbours.
LEAST_CANDIDATES, MOST_CANDIDATES = 6, 10
#: Counting orders alone gives an edge with no cue odds of 2 to 1 in a short chain. Up to this it is a tie.
MOST_BY_COUNTING = 0.75


@dataclass(frozen=True)
class Evidence:
    """The matrices have [i, j] for i -> j."""

    probability: np.ndarray  # if the two are joined
    unaided: np.ndarray  # the same without the knowledge of directions
    diagnosis: Diagnosis
    by_model: np.ndarray  # the share of it that rests on the model or on an experiment, and not on traits
    traits: np.ndarray  # (variables, traits)
    by_orders: np.ndarray  # the probability under the plain score


def weigh(dag: np.ndarray, study: Study, diagnosis: Diagnosis) -> Evidence:
    """The probability of each direction of the edges of `dag`, with the user's knowledge and without it.

    `dag` is boolean, with [i, j] for i -> j, and `diagnosis` is the model's goodness-of-fit check. The
    result's `probability` [i, j] obeys the user's constraints and its `unaided` [i, j] ignores them. The two
    are the same unless the user has forbidden the reverse of some arrow. Without edges, all arrays are 0.
    """
    if not dag.any():
        nothing = np.zeros(dag.shape)
        return Evidence(nothing, nothing, diagnosis, nothing, np.zeros((len(dag), len(TRAITS))), nothing)
    averages = _OrderAverages(dag, study)  # probabilities of i before j, averaged over causal orders
    # (variables, traits): summary statistics of each column that tend to tell causes from effects.
    traits = traits_of(study.dataset, changing_variables(study.model, dag))
    evidence = _mixed_evidence(averages, traits, diagnosis, study.constraints)
    if not (dag & ~study.constraints.allowed.T).any():
        return evidence
    unaided = _mixed_evidence(averages, traits, diagnosis, study.unaided.constraints)
    return replace(evidence, unaided=unaided.probability)


class _OrderAverages:
    """``[i, j]``: the probability that i comes before j, over the causal orders of graphs near `dag`."""

    def __init__(self, dag: np.ndarray, study: Study) -> None:
        """Prepare the linear score and the candidate parents around `dag`, a mask [parent, child]."""
        self.dag, self.study = dag, study
        dataset = study.dataset
        targets = targets_in(dataset, study.options.knowledge)  # (variables, domains): known experiments
        self.latents = latents_of(study.model)  # the hidden causes, if any
        self._lines = LineScore(self.latents.dataset, targets)
        self._partial_correlations = self._lines.partial_correlations
        # Turning an edge may join any two members of a family.
        self._moral_graph = dag | dag.T | sharing_a_child(dag)
        self._sums_all_orders = len(dag) <= EXACT_ORDER_VARIABLES

    def by_lines(self, constraints: Constraints) -> np.ndarray:
        """``[i, j]``: the probability that i precedes j under a linear score, at most `MOST_SURE_BY_LINES`.

        Candidate parents are the pairs of the moral graph, or in a small graph all pairs. The probability is
        clipped at both ends.
        """
        candidates = self._moral_graph | self._sums_all_orders  # True marks every pair
        probability = self._precedence(self._tables_of_lines, candidates, MOST_CANDIDATES, constraints)
        return probability.clip(1 - MOST_SURE_BY_LINES, MOST_SURE_BY_LINES)

    def by_likelihood(self, constraints: Constraints) -> np.ndarray:
        """``[i, j]``: the probability that i precedes j in the causal order, under the model's likelihood.

        A variable's candidate parents are its neighbours in the moral graph of `dag`, and all subsets of the
        closest few are scored. Those are `MOST_CANDIDATES` if the graph is small enough to sum over all
        orders and the variable's regressions can be fitted quickly in batches. Otherwise they are as many as
        it has neighbours in `dag`, clipped to between `LEAST_CANDIDATES` and `MOST_CANDIDATES`.
        """
        likelihood = self.study.model.cues(self.dag).likelihood  # scores a child given its parents
        children = range(len(self.dag))
        quick = np.array([self._sums_all_orders and likelihood.batches_for(child) for child in children])
        neighbours = (self.dag | self.dag.T).sum(axis=0)
        # (variables,)
        most = np.where(quick, MOST_CANDIDATES, neighbours.clip(LEAST_CANDIDATES, MOST_CANDIDATES))
        return self._precedence(self._tables_of_likelihood, self._moral_graph, most, constraints)

    def _precedence(
        self, tabulate: Tabulate, candidates: np.ndarray, most: np.ndarray | int, constraints: Constraints
    ) -> np.ndarray:
        """``[i, j]``: the probability that i precedes j, summed over orders and over subsets of parents.

        `tabulate` scores the subsets of each variable's `most` closest `candidates`: neighbours first, and
        otherwise by absolute partial correlation. `candidates` is a mask [parent, child], and `most` a number
        or one for each child. Where the hidden causes imply that i `precedes` j, `CERTAIN` nats force it.
        """
        dag, precedes, options = self.dag, self.latents.precedes, self.study.options
        closeness = self._partial_correlations + (dag | dag.T)
        score = OrderScore.of(tabulate, closeness * candidates, most, dag, constraints)
        score = replace(score, linear=score.linear + CERTAIN * precedes)
        return precedence(score, dag | precedes, options.seed, options.progress)

    def _tables_of_lines(self, requests: list[Request]) -> list[np.ndarray]:
        """For each request, the linear score of each subset of its further parents, given hidden causes."""
        given = self.latents.parents  # for each child, the tuple of its hidden causes
        return self._lines.tables(
            [(child, kept + given[child], further) for child, kept, further in requests]
        )

    def _tables_of_likelihood(self, requests: list[Request]) -> list[np.ndarray]:
        """For each request (child, kept, further), the child's log scores (2^k,) over subsets of parents.

        A subset has all `kept` parents and some of the k `further` ones: bit i of its position says whether
        it has ``further[i]``. The score is the model's penalised log likelihood. The part of each edge's
        penalty that only serves to hide partial correlations under `min_strength` is added back.
        """
        likelihood = self.study.model.cues(self.dag).likelihood
        refunds = min_strength_costs(self.study.dataset, self.study.options).T.tolist()  # [child][parent]
        families_by_request = []
        for child, kept, further in requests:
            # `product` varies its last digit fastest, so reversing the digits puts the lowest bit first.
            subsets = (compress(further, bits[::-1]) for bits in product((0, 1), repeat=len(further)))
            families_by_request.append([(child, tuple(sorted((*kept, *subset)))) for subset in subsets])
        likelihood.many(list(chain(*families_by_request)))  # one batch is quicker, and fills the cache
        tables = []
        for families in families_by_request:
            refunded = [sum(refunds[child][parent] for parent in parents) for child, parents in families]
            tables.append(np.add(likelihood.many(families), refunded))
        return tables


def _mixed_evidence(
    averages: _OrderAverages, traits: np.ndarray, diagnosis: Diagnosis, constraints: Constraints
) -> Evidence:
    """Each direction's probability [i, j], a mixture: ``share * p + (1 - share) * q`` for i -> j.

    p is the probability that i precedes j in the causal order under a linear score, moved towards that under
    the model's likelihood by the fraction `diagnosis.likelihood_weight` [i, j]. It is set to 0.5, a tie, if
    no named evidence fixes the arrow and neither direction reaches `MOST_BY_COUNTING`. q is from a logistic
    model on the columns' summary statistics `traits` (variables, traits) and on p under the linear score.
    Pairs without an edge keep p.

    The share is the `_share_of_model`. A direction that the `constraints` fix has probability 1.
    """
    dag, study = averages.dag, averages.study
    by_lines = averages.by_lines(constraints)  # p under the linear score
    probability = by_lines.copy()
    if diagnosis.likelihood_weight.any():
        probability += diagnosis.likelihood_weight * (averages.by_likelihood(constraints) - by_lines)
    without_cue = dag & (basis_of_arrows(dag, study, diagnosis.likelihood_weight > 0) == "")
    tied = (without_cue | without_cue.T) & (abs(probability - 0.5) < MOST_BY_COUNTING - 0.5)
    probability[tied] = 0.5

    share = _share_of_model(probability, tied, averages, diagnosis.trust)
    edges = np.nonzero(dag | dag.T)  # (causes, effects), with each edge both ways
    by_traits = expit(evidence_of_traits(traits, by_lines, *edges) @ weights())
    probability[edges] = share[edges] * probability[edges] + (1 - share[edges]) * by_traits
    known = constraints.allowed ^ constraints.allowed.T  # the pairs with only one direction allowed
    probability[known] = constraints.allowed[known]
    # The second field is the probability without constraints, which the caller replaces if it differs.
    return Evidence(probability, probability, diagnosis, share, traits, by_lines)


def _share_of_model(
    probability: np.ndarray, tied: np.ndarray, averages: _OrderAverages, trust: float
) -> np.ndarray:
    """``[i, j]``: the weight of the model's `probability` [i, j] of i -> j, against that from the traits.

    It is `trust`, the posterior probability that the model fits. It is 1 for a `tied` pair if that is at
    least 0.5, since breaking ties would make colliders that the data deny; for a pair with an experiment and
    a probability of `SETTLED` either way; for a pair that hidden causes order; and for the arrows of a graph
    that the user gave, which are the only ones allowed.
    """
    dag, study = averages.dag, averages.study
    model_decides = tied & (trust >= 0.5)
    model_decides |= experimental_pairs(dag, study) & (np.maximum(probability, probability.T) >= SETTLED)
    model_decides |= averages.latents.precedes | averages.latents.precedes.T
    if study.options.search == NO_SEARCH:  # a given graph fails the check through its own wrong arrows
        model_decides |= study.constraints.allowed ^ study.constraints.allowed.T
    return np.where(model_decides, 1.0, trust)
