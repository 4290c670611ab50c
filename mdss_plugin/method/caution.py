"""Probabilities of directions that allow for a model that does not fit."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from ..constants import LEAST_DOUBT, PLAIN_MISFIT, VARYING_WEIGHT_TRUST
from ..data.gaps import shares_together
from ..errors import listed
from ..graphs import families_of, parents_of
from ..models.base import Model
from ..models.score import Sum
from ..search.protocols import OrientationProblem
from .marginals import arrow_probabilities
from .study import Study


def doubt_about(misfit: float, study: Study) -> float:
    """From 0, where the model fits, to 1, where a mechanism misses as much as a weak edge would add."""
    return min(misfit * study.dataset.redundancy.covariance / study.dataset.rows / PLAIN_MISFIT, 1.0)


def cautious(
    probability: np.ndarray | None, problem: OrientationProblem, misfit: float, study: Study
) -> np.ndarray:
    """Temper the likelihood by the misfit, and then heed a second description as far as there is doubt.

    Evidence counts only in units of what the model fails to explain, so more rows do not make a wrong
    model surer. Of two probabilities the one nearer to 1/2 holds, and two that disagree give 1/2.
    """
    seed, doubt = study.options.seed, doubt_about(misfit, study)
    if misfit or probability is None:
        tempered = replace(problem, score=Sum(problem.score, weight=1 / (1 + misfit)))
        probability = arrow_probabilities(tempered, seed)
    if any(column.power != 1 for column in study.dataset.described):
        doubt = 1.0  # a transform is a guess, on which ranks do not depend
    if doubt >= LEAST_DOUBT:
        second = arrow_probabilities(replace(problem, score=study.on_ranks.likelihood), seed)
        even = (problem.start | problem.start.T) / 2
        probability = probability + doubt * (np.median([probability, second, even], axis=0) - probability)
    discounts = _discounts(problem.start, study.model)
    tails, heads = np.nonzero(problem.free & (discounts < 1))
    odds, probability = logit(probability[tails, heads]) * discounts[heads], probability.copy()
    probability[tails, heads], probability[heads, tails] = expit(odds), expit(-odds)
    return probability


def _discounts(dag: np.ndarray, model: Model) -> np.ndarray:
    """For each variable, the factor on the log odds of the arrows into it.

    The likelihood discounts all filled cells alike, though some families have far fewer rows than others.
    And where a weight differs in every domain, the direction rests on the assumed law of those weights.
    """
    discounts, filled = np.ones(len(dag)), model.dataset.filled
    shares = shares_together(model.dataset) / (1 if filled is None else 1 - filled.mean()) ** 2
    for child, mechanism in enumerate(model.fitted(families_of(dag))):
        change, family = mechanism.change, [*parents_of(dag, child), child]
        discounts[child] = np.clip(shares[np.ix_(family, family)].min(), 1e-9, 1)
        if change.evidence > 0 and "weights" in change.kinds and not change.sparse:
            discounts[child] *= VARYING_WEIGHT_TRUST
    return discounts


def notes_on_misfit(misfit: float, changing: list[str], study: Study) -> list[str]:
    notes = []
    if doubt_about(misfit, study) >= 1 / 2:
        notes.append(
            "The model fits only roughly: the noise depends on the parents, as interactions, hidden causes "
            "or bounds make it do. So an arrow is settled only if its evidence outweighs that misfit and a "
            "second description, on ranks, agrees."
        )
    if floored := [c.name for c in study.dataset.described if c.offset and c.name in changing]:
        notes.append(
            f"Column {listed(floored)} is skewed and piles up at 0, as counts do. "
            "Its spread then follows its mean, so a shift in one of its causes can pass for a change in it."
        )
    return notes
