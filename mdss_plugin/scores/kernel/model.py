"""The kernel model, which also sees interactions between parents."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ... import limits
from ...data.dataset import Dataset
from ...errors import InputError
from ...graphs import Family, Parents
from ..costs import strengths_of
from ..fits import fit_family
from ..gaussian.model import AutoModel
from ..local import LocalScore
from ..mechanism import Mechanism, Noise
from ..model import Cues, Model
from .features import KernelFeatures
from .score import KernelScore


@dataclass(frozen=True, eq=False)
class KernelModel(Model):
    """Edges and changes come from the kernel score. It is no likelihood, so directions come from splines."""

    batches_well = KernelScore.batches_well

    @classmethod
    def check_size(cls, variables: int, domains: int) -> None:
        advice = "Use model='auto' and direction='likelihood', which fit faster regressions without kernels."
        limits.refuse_above(limits.KERNEL_VARIABLES, variables, "variables for kernel methods", advice)
        limits.refuse_above(limits.KERNEL_DOMAINS, domains, "domains for kernel methods", advice)

    @staticmethod
    def check_data(dataset: Dataset) -> None:
        if dataset.sampling:
            raise InputError(
                "The kernel methods (model='kernel', direction='hsic') need independent, unweighted rows, "
                "but sample_weight or clusters was given. Use model='auto' and direction='likelihood', "
                "which allow for row weights and clusters."
            )

    @cached_property
    def splines(self) -> AutoModel:
        return AutoModel(self.dataset, self.options)

    @cached_property
    def score(self) -> KernelScore:
        return KernelScore(KernelFeatures(self.dataset, self.options.seed), self.options)

    @property
    def likelihood(self) -> LocalScore:
        return self.splines.likelihood

    def fit(self, families: list[Family]) -> list[Mechanism]:
        return [self._fit_one(*family) for family in families]

    def _fit_one(self, child: int, parents: Parents) -> Mechanism:
        """The child's fit: gains, strengths and log odds of a change by kernels, and what changes by splines.

        The log odds of a change between domains are infinite if some domain holds the child constant. A
        strength is the partial correlation that would gain as much as the parent does before its edge's cost.
        """
        gains = self.score.gains(child, parents)
        knocked_out = self.dataset.knocked_out[child].any()
        evidence = math.inf if knocked_out else self.score.evidence(child, parents)
        change = fit_family(self.splines, child, parents).change
        return Mechanism(
            forms=("kernel",) * len(parents),
            strengths=strengths_of(gains + self.score.edge_cost, self.score.rows),
            gains=gains,
            change=replace(change, evidence=evidence),
        )

    def cues(self, dag: np.ndarray) -> Cues:
        """The spline model's scores for directions, without its stage 1 score: edges come from kernels."""
        return replace(self.splines.cues(dag), score=None)

    def noise(self, child: int, parents: Parents) -> Noise | None:
        return self.splines.noise(child, parents)

    def notes(self, dag: np.ndarray) -> list[str]:
        return self.splines.notes(dag)
