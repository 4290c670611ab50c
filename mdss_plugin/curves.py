"""Under ``model="auto"``, tell true curves from those that non-Gaussian noise makes.

With skewed or discrete noise, a straight edge looks curved when it is read backwards, and a Gaussian score
then prefers it backwards. A score that knows the noise's shape does not, but it is slow and has biases of
its own. So it only gets to say which pairs may curve.
"""

import numpy as np

from .colliders import shield_colliders
from .graphs import families_of
from .scores.noise_shape import NoiseShapeScore
from .scores.regression import AugmentedScore
from .search import Problem


def pairs_that_may_curve(dag: np.ndarray, problem: Problem) -> np.ndarray | None:
    """Return a symmetric mask, or None where nothing speaks against the curves in `dag`."""
    score = problem.score
    if problem.options.model != "auto" or not isinstance(score, AugmentedScore):
        return None
    curved, shaped = _curved_pairs(dag, score), NoiseShapeScore(score)
    if not curved.any() or not any(shaped.gain(family) for family in families_of(dag)):
        return None
    confirmed = _curved_pairs(
        shield_colliders(dag, Problem(shaped, problem.constraints, problem.options)), score
    )
    return confirmed if (curved & ~confirmed).any() else None


def _curved_pairs(dag: np.ndarray, score: AugmentedScore) -> np.ndarray:
    curved = np.zeros_like(dag)
    for child, parents in families_of(dag):
        curved[list(parents), child] = score.terms(child, parents).bends[0] > 0
    return curved | curved.T
