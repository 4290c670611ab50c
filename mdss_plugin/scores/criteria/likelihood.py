"""The marginal likelihood of a model in which mechanisms change independently."""

import numpy as np

from ...data.knowledge import Constraints
from ...graphs import families_of, is_acyclic
from ...search.effort import affordable
from ...search.protocols import OrientationProblem
from ..costs import edge_cost, strengths_of
from ..fits import fit_family
from ..local import ArrowBonus
from ..model import Model
from .base import Criterion, reversible_in_augmented_graph


class Likelihood(Criterion):
    def __call__(self, model: Model, dag: np.ndarray, constraints: Constraints) -> OrientationProblem:
        """Direct edges by the model's likelihood, reversing only those that may turn and are affordable."""
        likelihood = model.cues(dag).likelihood
        free = affordable(_free_edges(model, dag, constraints), dag, likelihood)
        return OrientationProblem(dag, free, constraints.max_parents, likelihood)

    def by_preference(
        self, preference: np.ndarray, model: Model, dag: np.ndarray, constraints: Constraints
    ) -> OrientationProblem | None:
        """The problem of maximising the sum of ``preference[i, j]`` over arrows i -> j; None if `dag` does.

        It starts with each reversible edge turned its preferred way, if acyclic and within `max_parents`.
        """
        backwards = dag & (preference < preference.T)
        if not backwards.any():
            return None
        free = _free_edges(model, dag, constraints)
        problem = OrientationProblem(dag, free, constraints.max_parents, ArrowBonus(preference))
        turned = backwards & problem.free
        preferred = (dag & ~turned) | turned.T
        if is_acyclic(preferred) and preferred.sum(axis=0).max() <= constraints.max_parents:
            return problem.starting_at(preferred)
        return problem


def _free_edges(model: Model, dag: np.ndarray, constraints: Constraints) -> np.ndarray:
    """Mark the edges of `dag` that the likelihood may reverse: those that prior knowledge allows both ways.

    An edge into a variable whose parents' effects the splines miss must also be left open by colliders and
    invariance across domains.
    """
    free = dag & constraints.allowed.T & ~_unseen_by_splines(model, dag)
    if (dag & ~free).any():
        free |= reversible_in_augmented_graph(model, dag, constraints)
    return free


def _unseen_by_splines(model: Model, dag: np.ndarray) -> np.ndarray:
    """Mark the variables (variables,) with a parent under half as strong by splines as by kernel regression.

    That is the sign of an interaction between parents, which additive splines miss. Only a variable whose fit
    in `dag` uses a kernel can be marked. A parent's strength is its absolute partial correlation, derived
    from its gain in log likelihood. `model.likelihood` is the spline score, whose gains are net of the
    penalty for an edge, so `cost` is added back. Like that score, it counts effective rows.
    """
    rows = model.dataset.rows / model.dataset.inflation.covariance
    cost = edge_cost(rows, len(dag), model.options)
    unseen = np.zeros(len(dag), bool)
    for child, parents in families_of(dag):
        # Only scores without kernels are computed in batches, so such a child has no kernel fit.
        if model.score.batches_for(child):
            continue
        mechanism = fit_family(model, child, parents)
        if "kernel" in mechanism.forms:
            by_splines = strengths_of(model.likelihood.gains(child, parents) + cost, rows)  # (parents,)
            unseen[child] = (by_splines < mechanism.strengths / 2).any()
    return unseen
