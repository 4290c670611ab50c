"""The default model: a line or a curve for each edge, whichever pays."""

from dataclasses import dataclass

import numpy as np

from ...graphs import families_of
from ..base import Climb
from .model import AdditiveModel, LinearModel
from .terms import Curves


@dataclass(frozen=True, eq=False)
class AutoModel(AdditiveModel):
    may_curve: np.ndarray | None = None  # a symmetric mask of pairs; None allows all

    prepares_data = True

    @property
    def curves(self) -> Curves:
        return Curves(always=False, pairs=self.may_curve)

    def refined(self, dag: np.ndarray, climb: Climb) -> LinearModel:
        """Veto the curves that non-Gaussian noise makes.

        With skewed or discrete noise, a straight edge looks curved when it is read backwards, and a Gaussian
        score then prefers it backwards. A score that knows the noise's shape does not, but it is too slow
        for the search. So it says which pairs may curve.
        """
        curved = self._curved_pairs(dag)
        if self.may_curve is not None or not curved.any() or not (with_shape := self.cues(dag).score):
            return super().refined(dag, climb)
        confirmed = self._curved_pairs(climb(dag, with_shape))
        return self._with(may_curve=confirmed) if (curved & ~confirmed).any() else super().refined(dag, climb)

    def _curved_pairs(self, dag: np.ndarray) -> np.ndarray:
        curved = np.zeros_like(dag)
        for child, parents in families_of(dag):
            if not self.dataset.discrete[child]:
                counts = self.score.terms(child, parents).spline_counts[0]
                curved[list(parents), child] = counts > self.moments.level_counts[list(parents)]
        return curved | curved.T
