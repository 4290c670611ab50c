"""The linear and additive models."""

from dataclasses import dataclass
from functools import cached_property

from ... import limits
from ...graphs import Parents
from ..base import Model
from ..mechanism import Mechanism
from .fitting import fit_mechanism
from .moments import Moments
from .scores import AugmentedScore, IndependentChangeScore
from .terms import Curves


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """Every parent acts through a straight line."""

    @property
    def curves(self) -> Curves | None:
        return None

    @cached_property
    def moments(self) -> Moments:
        return Moments(self.dataset, splines=self.curves is not None)

    @cached_property
    def score(self) -> AugmentedScore:
        return AugmentedScore(self.moments, self.options, self.curves)

    @cached_property
    def likelihood(self) -> IndependentChangeScore:
        return IndependentChangeScore(self.moments, self.options, self.curves)

    def fit(self, child: int, parents: Parents) -> Mechanism:
        return fit_mechanism(self.likelihood, child, parents)


@dataclass(frozen=True, eq=False)
class AdditiveModel(LinearModel):
    """Every parent acts through a spline."""

    @staticmethod
    def check_size(variables: int, domains: int) -> None:
        # Each variable has at least one spline function beside it.
        what = "for domains x variables^2 with curves"
        advice = "Merge domains, or choose fewer columns. Or use model 'linear'."
        limits.refuse_above(limits.STATISTICS // 4, domains * variables**2, what, advice)

    @property
    def curves(self) -> Curves:
        return Curves(always=True)
