"""The default model: a line or a curve for each edge, whichever pays."""

from dataclasses import dataclass, replace

import numpy as np

from ...graphs import families_of
from ..base import Climb
from .model import AdditiveModel
from .noise_shape import NoiseShapeScore
from .terms import Curves


@dataclass(frozen=True, eq=False)
class AutoModel(AdditiveModel):
    may_curve: np.ndarray | None = None  # a symmetric mask of pairs; None allows all

    sets_outliers_aside = True

    @property
    def curves(self) -> Curves:
        return Curves(always=False, pairs=self.may_curve)

    def refined(self, dag: np.ndarray, climb: Climb) -> "AutoModel":
        """Veto the curves that non-Gaussian noise makes.

        With skewed or discrete noise, a straight edge looks curved when it is read backwards, and a Gaussian
        score then prefers it backwards. A score that knows the noise's shape does not, but it is slow and
        has biases of its own. So it only gets to say which pairs may curve.
        """
        curved, shaped = self._curved_pairs(dag), NoiseShapeScore(self.score)
        if not curved.any() or not any(shaped.gain(family) for family in families_of(dag)):
            return self
        confirmed = self._curved_pairs(climb(dag, shaped))
        return replace(self, may_curve=confirmed) if (curved & ~confirmed).any() else self

    def _curved_pairs(self, dag: np.ndarray) -> np.ndarray:
        curved = np.zeros_like(dag)
        for child, parents in families_of(dag):
            curved[list(parents), child] = self.score.terms(child, parents).spline_counts[0] > 0
        return curved | curved.T
