"""The model of a summary. It reads nothing of the pseudo-data but their counts, means and scatter."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from ..data.dataset import Dataset
from ..graphs import Family, Parents
from ..options import Options
from ..scores.costs import strengths_of, weight_cost
from ..scores.discrete.fitting import fit_discrete
from ..scores.discrete.score import DiscreteScore
from ..scores.gaussian.scores import RegressionScore
from ..scores.local import LocalScore
from ..scores.mechanism import Change, Mechanism
from ..scores.mixed import ByChild, MixedModel
from ..scores.model import Model
from ..scores.wrapper import Wrapper
from .discriminant import ConditionalGaussianScore, discriminant_change
from .linear import MomentsModel


def model_of_summary(dataset: Dataset, options: Options) -> Model:
    lines = MomentsModel(dataset, options)
    if dataset.continuous.all():
        return lines
    if dataset.discrete.all():  # the counts of the cells are then the rows
        return MixedModel.around(lines)
    return ConditionalGaussianModel(dataset, options, lines)


@dataclass(frozen=True, eq=False)
class ConditionalGaussianModel(Wrapper):
    """Numeric children get `inner`'s lines. Discrete ones get counts or, with a number, a discriminant."""

    @cached_property
    def _counts(self) -> DiscreteScore:
        """For families whose members are all discrete."""
        return DiscreteScore(cast(RegressionScore, self.inner.likelihood))

    def outer_score(self, score: LocalScore, with_costs: bool = True) -> LocalScore:
        counts = self._counts
        if self.jointly_shifted:
            counts = DiscreteScore(cast(RegressionScore, self.inner.likelihood), shifts_everywhere=True)
        discrete = ConditionalGaussianScore(counts, score)
        return ByChild([discrete if flag else score for flag in self.dataset.discrete], score)

    def fit(self, families: list[Family]) -> list[Mechanism]:
        numeric = [family for family in families if self.dataset.continuous[family[0]]]
        fits = dict(zip(numeric, self.inner.fit(numeric), strict=True))
        return [fits.get(family) or self._fit_discrete(*family) for family in families]

    def _fit_discrete(self, child: int, parents: Parents) -> Mechanism:
        if self.dataset.discrete[list(parents)].all():
            return fit_discrete(self._counts, child, parents, self.reference)
        return self._fit_discriminant(child, parents)

    def _fit_discriminant(self, child: int, parents: Parents) -> Mechanism:
        """As for a logit, a strength is the partial correlation that would give a line the same gain."""
        counts, edges = self._counts, (list(parents), child)
        rows = counts.moments.rows
        gains = self.score.gains(child, parents)
        gains_in_fit = gains + counts.edge_costs[edges] + weight_cost(rows)
        strengths = strengths_of(gains_in_fit / counts.informative[edges], rows)
        return Mechanism(("logistic",) * len(parents), strengths, gains, self._change(child, parents))

    def _change(self, child: int, parents: Parents) -> Change:
        """A child that some domain holds constant surely changes, and the counts alone say where."""
        counts = self._counts
        if not self.dataset.knocked_out[child].any():
            return discriminant_change(counts.moments, child, parents, counts.penalty, self.reference)
        shifts = fit_discrete(counts, child, (), self.reference).change.shifts
        held = tuple(shift for shift in shifts if shift.evidence == math.inf)
        return Change(math.inf, ("mean", "weights"), True, held)
