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
    """The linear model if all columns are numeric, logits if none is, and else the conditional Gaussian."""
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
        """The score of a discrete child whose parents are all discrete."""
        return DiscreteScore(cast(RegressionScore, self.inner.likelihood))

    def outer_score(self, score: LocalScore, with_costs: bool = True) -> LocalScore:
        """A score that is `score` for a numeric child, and conditional Gaussian for a discrete one."""
        counts = self._counts
        if self.jointly_shifted:
            counts = DiscreteScore(cast(RegressionScore, self.inner.likelihood), shifts_everywhere=True)
        discrete = ConditionalGaussianScore(counts, score)
        return ByChild([discrete if flag else score for flag in self.dataset.discrete], score)

    def fit(self, families: list[Family]) -> list[Mechanism]:
        """Fit each (child, parents): a numeric child linearly, a discrete one by logit or discriminant."""
        numeric = [family for family in families if self.dataset.continuous[family[0]]]
        fits = dict(zip(numeric, self.inner.fit(numeric), strict=True))
        return [fits.get(family) or self._fit_discrete(*family) for family in families]

    def _fit_discrete(self, child: int, parents: Parents) -> Mechanism:
        if self.dataset.discrete[list(parents)].all():
            return fit_discrete(self._counts, child, parents, self.reference)
        return self._fit_discriminant(child, parents)

    def _fit_discriminant(self, child: int, parents: Parents) -> Mechanism:
        """The edges' gains and strengths, and the test of change, for a discrete child with a numeric parent.

        A gain is the fall in score without that parent. A strength is the partial correlation that would give
        a linear regression the same unpenalised gain, divided by the `informative` share of rows.
        """
        counts, edges = self._counts, (list(parents), child)
        rows = counts.moments.rows
        gains = self.score.gains(child, parents)
        gains_in_fit = gains + counts.edge_costs[edges] + weight_cost(rows)
        strengths = strengths_of(gains_in_fit / counts.informative[edges], rows)
        return Mechanism(("logistic",) * len(parents), strengths, gains, self._change(child, parents))

    def _change(self, child: int, parents: Parents) -> Change:
        """The discriminant's test of change between domains, or certainty if one holds the child constant."""
        counts = self._counts
        if not self.dataset.knocked_out[child].any():
            return discriminant_change(counts.moments, child, parents, counts.penalty, self.reference)
        shifts = fit_discrete(counts, child, (), self.reference).change.shifts
        held = tuple(shift for shift in shifts if shift.evidence == math.inf)
        return Change(math.inf, ("mean", "weights"), True, held)
