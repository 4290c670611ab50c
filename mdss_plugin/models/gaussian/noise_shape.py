"""A score that knows the shape of the noise."""

import math

import numpy as np

from ...constants import CHANCE_SHAPE, SHAPE_BIN_WIDTH
from ...graphs import Family
from ..score import LocalScore
from .residuals import sampled_residuals
from .scores import RegressionScore


class NoiseShapeScore(LocalScore):
    """A regression score plus what it would gain by knowing the noise's shape, not taking it as Gaussian."""

    batches_well = False

    def __init__(self, gaussian: RegressionScore) -> None:
        super().__init__(gaussian.size)
        self._gaussian = gaussian

    def evaluate(self, families: list[Family]) -> np.ndarray:
        return np.add(self._gaussian.many(families), [self.gain(family) for family in families])

    def gain(self, family: Family) -> float:
        moments = self._gaussian.moments
        residuals, domains, variances = sampled_residuals(moments, self._gaussian.terms(*family))
        bins = np.unique(
            np.rint(residuals / np.sqrt(variances[domains]) / SHAPE_BIN_WIDTH), return_counts=True
        )[1]
        rows = max(len(residuals), 1)
        entropy = -(bins @ np.log(bins / rows / SHAPE_BIN_WIDTH) - (len(bins) - 1) / 2) / rows
        negentropy = math.log(2 * math.pi * math.e) / 2 - float(entropy)
        return moments.rows * max(negentropy - CHANCE_SHAPE / min(rows, moments.rows), 0)
