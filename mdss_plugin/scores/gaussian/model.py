"""The linear, additive and auto models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ... import limits
from ...data.knowledge import targets_in
from ...data.samples import sample_of
from ...graphs import Family, Parents, parents_of
from ..costs import edge_cost, multiplicity_cost
from ..local import Sum
from ..mechanism import STRAIGHT_FORMS, Mechanism, Noise
from ..model import Cues, Model
from .drivers import cancelling_pairs, edges_near_hidden_causes, notes_on_hidden_causes, shifting_together
from .fitting import fit_mechanisms
from .moments import Moments
from .noise_shape import NoiseShape
from .residuals import Residuals
from .scores import AugmentedScore, IndependentChangeScore, RegressionScore, WithinScore
from .screening import addition_gains
from .terms import Curves

#: Parents under `min_strength` that are allowed for when a change is judged. Each costs a further fit.
MOST_WEAK_PARENTS = 5


@dataclass(frozen=True, eq=False)
class RegressionModel(Model):
    """What the three share. They differ in `curves` alone."""

    curves: ClassVar[Curves | None]
    jointly_shifted: tuple[int, ...] = ()

    @classmethod
    def check_size(cls, variables: int, domains: int) -> None:
        if cls.curves:  # each variable then has at least one spline function beside it
            what = "for domains x variables^2 with curves"
            advice = "Merge domains, or choose fewer columns. Or use model 'linear'."
            limits.refuse_above(limits.STATISTICS // 4, domains * variables**2, what, advice)

    @cached_property
    def moments(self) -> Moments:
        return Moments(
            self.dataset, self.curves is not None, targets_in(self.dataset, self.options.knowledge)
        )

    @cached_property
    def score(self) -> RegressionScore:
        if self.dataset.unmeasured.any() and not self.jointly_shifted:
            return self.likelihood  # one price for all intercepts would let a few known means pay for an edge
        return (WithinScore if self.jointly_shifted else AugmentedScore)(
            self.moments, self.options, self.curves
        )

    @cached_property
    def likelihood(self) -> RegressionScore:
        return (
            self.score
            if self.jointly_shifted
            else IndependentChangeScore(self.moments, self.options, self.curves)
        )

    @cached_property
    def shape(self) -> NoiseShape:
        return NoiseShape(self.likelihood)

    def fit(self, child: int, parents: Parents) -> Mechanism:
        return self.fit_many([(child, parents)])[0]

    def fit_many(self, families: list[Family]) -> list[Mechanism]:
        return fit_mechanisms(self.likelihood, families, self.score.gains_of(families), self.reference)

    def refined(self, dag: np.ndarray) -> Model:
        if self.jointly_shifted or not (driven := tuple(shifting_together(self.likelihood, dag).tolist())):
            return self
        changed = replace(self, jointly_shifted=driven)
        vars(changed)["moments"] = self.moments  # which stay as they are
        return changed

    def cues(self, dag: np.ndarray) -> Cues:
        # Filled cells are Gaussian draws, whose shape says nothing of the data's.
        drawn = self.dataset.imputed is not None
        if drawn or self.shape.total(dag) <= multiplicity_cost(len(dag)):
            return Cues(self.likelihood)
        return Cues(Sum(self.likelihood, self.shape), self.shape, Sum(self.score, self.shape))

    def noise(self, child: int, parents: Parents) -> Noise | None:
        """A bounded odd and an even function of it, freed of what domains and parents do to its size."""
        sample, residuals = (
            sample_of(self.dataset),
            Residuals(self.moments, self.likelihood.terms(child, parents)),
        )
        if not len(rows := np.flatnonzero(residuals.used[0] & sample.observed([*parents, child]))):
            return None
        odd = np.tanh(residuals.noise[0, rows] / 2)
        values = np.array([odd, odd**2])
        return Noise(
            rows,
            sample.domain_of_row[rows],
            values,
            values.var(axis=1, keepdims=True) + 1e-9,
            residuals.noise[0, rows],
        )

    def weak_parents(self, child: int, parents: Parents, candidates: np.ndarray) -> Parents:
        price = edge_cost(self.moments.rows, self.dataset.size, replace(self.options, min_strength=0))
        *terms, _ = self.likelihood.terms(child, parents).features[0].tolist()
        weak: list[int] = []
        if self.dataset.imputed is not None:  # one with gaps would cost the mechanism its rows
            candidates = candidates & ~self.dataset.imputed.any(axis=1)
        while price < self.score.edge_cost and len(weak) < MOST_WEAK_PARENTS:
            gains = addition_gains(self.moments, np.array([[*terms, *weak, child]]))[0][0] * candidates
            gains[weak] = 0
            if gains.max() <= price:
                break
            weak.append(int(gains.argmax()))
        return tuple(weak)

    def suspected_edges(self, dag: np.ndarray) -> np.ndarray:
        if self.options.hidden:
            return np.zeros_like(dag)
        return edges_near_hidden_causes(self.moments, dag, self._cancelling_pairs(dag))

    def _cancelling_pairs(self, dag: np.ndarray) -> list[tuple[int, int]]:
        """The test is of straight lines, in which a curve can pass for no path at all."""
        present = slice(self.moments.present)
        return [
            pair
            for pair in cancelling_pairs(self.moments, dag[present, present])
            if all(
                set(self.mechanism(end, parents_of(dag, end)).forms) <= set(STRAIGHT_FORMS) for end in pair
            )
        ]

    def notes(self, dag: np.ndarray) -> list[str]:
        pairs = [] if self.options.hidden else self._cancelling_pairs(dag)
        return notes_on_hidden_causes(
            self.moments, dag, pairs, np.array(self.jointly_shifted, int), self.options.hidden
        )


class LinearModel(RegressionModel):
    """Every parent acts through a straight line."""

    curves = None


class AdditiveModel(RegressionModel):
    """Every parent acts through a spline."""

    curves = Curves(always=True)


class AutoModel(RegressionModel):
    """The default: a line or a curve for each edge, whichever pays."""

    curves = Curves(always=False)
    prepares_data = may_curve = True
