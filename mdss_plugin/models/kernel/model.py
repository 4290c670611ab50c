"""The kernel model, which also sees interactions between parents."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ... import limits
from ...graphs import Parents
from ..base import Model
from ..gaussian.auto import AutoModel
from ..mechanism import Mechanism
from ..score import LocalScore
from .features import KernelFeatures
from .score import KernelScore


@dataclass(frozen=True, eq=False)
class KernelModel(Model):
    """Edges and changes come from the kernel score. It is no likelihood, so directions come from splines."""

    @staticmethod
    def check_size(variables: int, domains: int) -> None:
        advice = "Use model 'auto' with direction 'likelihood'."
        limits.refuse_above(limits.KERNEL_VARIABLES, variables, "variables for kernel methods", advice)
        limits.refuse_above(limits.KERNEL_DOMAINS, domains, "domains for kernel methods", advice)

    @cached_property
    def splines(self) -> AutoModel:
        return AutoModel(self.dataset, self.options)

    @cached_property
    def score(self) -> KernelScore:
        return KernelScore(KernelFeatures(self.dataset, self.options.seed), self.options)

    @property
    def likelihood(self) -> LocalScore:
        return self.splines.likelihood

    def fit(self, child: int, parents: Parents) -> Mechanism:
        # The partial correlation that would give a linear edge the same gain in likelihood.
        gains = np.maximum(self.score.gains(child, parents) + self.score.edge_cost, 0)
        knocked_out = self.dataset.knocked_out[child].any()
        return replace(
            self.splines.mechanism(child, parents),
            forms=("kernel",) * len(parents),
            strengths=np.sqrt(-np.expm1(-2 * gains / self.score.rows)),
            evidence=math.inf if knocked_out else self.score.evidence(child, parents),
        )

    def trusted_edges(self, dag: np.ndarray) -> np.ndarray:
        """Not those into a variable of whose parents splines see under half, as in an interaction."""
        fits = zip(self.splines.mechanisms(dag), self.mechanisms(dag), strict=True)
        return dag & np.array([(spline.strengths >= own.strengths / 2).all() for spline, own in fits], bool)

    def is_symmetric(self, child: int, parents: Parents) -> bool:
        return self.splines.mechanism(child, parents).is_linear and not self.mechanism(child, parents).changes
