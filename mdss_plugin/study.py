"""One data set with its options, and the scores and fits that the model gives them."""

from functools import cached_property

import numpy as np

from .graphs import Family, Parents, families_of, without
from .inputs.dataset import Dataset
from .knowledge import Knowledge, constraints_on
from .options import Options
from .scores.base import LocalScore
from .scores.kernel import KernelScore
from .scores.kernel_features import KernelFeatures
from .scores.mechanism import Mechanism
from .scores.moments import Moments
from .scores.regression import AugmentedScore, IndependentChangeScore


class Study:
    def __init__(self, dataset: Dataset, options: Options) -> None:
        self.dataset, self.options = dataset, options
        self.constraints = constraints_on(dataset, options.knowledge or Knowledge(), options.max_parents)
        self.moments = Moments(dataset, splines=options.model != "linear")
        self.kernel = KernelScore(self.kernel_features, options) if options.model == "kernel" else None
        self.allow_curves(None)

    def allow_curves(self, pairs: np.ndarray | None) -> None:
        """Start the scores afresh, with curves only between the marked pairs, or between any."""
        self.likelihood = IndependentChangeScore(self.moments, self.options, pairs)
        self.augmented: LocalScore = self.kernel or AugmentedScore(self.moments, self.options, pairs)
        self._mechanisms: dict[Family, Mechanism] = {}

    @cached_property
    def kernel_features(self) -> KernelFeatures:
        return KernelFeatures(self.dataset, self.options.seed)

    def mechanism(self, child: int, parents: Parents) -> Mechanism:
        if (child, parents) not in self._mechanisms:
            self._mechanisms[child, parents] = Mechanism(self.likelihood, child, parents)
        return self._mechanisms[child, parents]

    def evidence(self, dag: np.ndarray) -> np.ndarray:
        """Per variable, in nats, that its mechanism changes. Above 0 it counts as changing."""
        if self.kernel:
            evidence = [self.kernel.evidence(*family) for family in families_of(dag)]
        else:
            evidence = [self.mechanism(*family).evidence for family in families_of(dag)]
        return np.where(self.dataset.knocked_out.any(axis=1), np.inf, evidence)

    def gains(self, child: int, parents: Parents) -> np.ndarray:
        """What each parent adds to the stage 1 score, after paying for its edge."""
        whole, *parts = self.augmented.many(
            [(child, parents), *((child, without(parents, p)) for p in parents)]
        )
        return whole - np.array(parts)

    def strengths(self, child: int, parents: Parents) -> np.ndarray:
        if not self.kernel:
            return self.mechanism(child, parents).strengths
        # The partial correlation that would give a linear edge the same gain in likelihood.
        gains = np.maximum(self.gains(child, parents) + self.kernel.edge_cost, 0)
        return np.sqrt(-np.expm1(-2 * gains / self.kernel.rows))
