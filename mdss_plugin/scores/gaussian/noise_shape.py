"""What a likelihood gains by knowing the shape of the noise, in place of taking it as Gaussian."""

import math

import numpy as np

from ...constants import SHAPE_COST
from ...graphs import Family
from ..local import LocalScore
from .residuals import Residuals
from .scores import RegressionScore

#: Of the density of residuals, in standard deviations: fine enough to see the edge of bounded noise.
SHAPE_BANDWIDTH = 0.12

_STEP = SHAPE_BANDWIDTH / 2
_CELLS = _STEP * np.arange(-120, 121)  # in standard deviations
_WIDTHS = SHAPE_BANDWIDTH * np.array([1, 2])[:, None, None]
_KERNELS = np.exp(-(((_CELLS[:, None] - _CELLS) / _WIDTHS) ** 2) / 2) / (_WIDTHS * math.sqrt(2 * math.pi))


class NoiseShape(LocalScore):
    """N times the noise's negentropy, plus the gain from a spread that depends on the parents."""

    batches_well = False

    def __init__(self, gaussian: RegressionScore) -> None:
        super().__init__(gaussian.size)
        self._gaussian = gaussian

    def work(self, families: list[Family]) -> np.ndarray:
        return self._gaussian.work(families) + 0.2 * len(self._gaussian.moments.sample.domains)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        moments, gains = self._gaussian.moments, np.zeros(len(families))
        for rows, terms in self._gaussian.terms_in_batches(families, with_rows=True):
            residuals = Residuals(moments, terms)
            noise, used = residuals.noise, residuals.used
            # Rounded values are a comb, which the fine kernel would take for a shape.
            unrounded = 12 * moments.least_variances[terms.children] < SHAPE_BANDWIDTH**2 * residuals.mean(
                residuals.values**2
            )
            shape = np.maximum(smooth_negentropy(noise, used), sharp_negentropy(noise, used) * unrounded)
            shape = np.maximum(shape - SHAPE_COST / residuals.rows, 0) * noise.any(axis=-1)
            active = ~moments.dataset.knocked_out[terms.children]
            gains[rows] = active @ moments.counts * (shape + residuals.spread.gain)
        return (
            gains
            * (moments.dataset.continuous & ~moments.dataset.is_context)[[child for child, _ in families]]
        )


def smooth_negentropy(noise: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Hyvarinen's (1998) approximation, from one odd and one even function that outliers cannot dominate.

    ``J = k1 E[u g(u)]^2 + k2 (E[g(u)] - sqrt(1/2))^2``, where ``g(u) = exp(-u^2 / 2)``. The arguments have
    the shape (batch, rows), and `noise` has mean 0 and variance 1 over the `used` rows.
    """
    bell, rows = np.exp(-(noise**2) / 2) * used, np.maximum(used.sum(axis=-1), 1)
    odd, even = (noise * bell).sum(axis=-1) / rows, bell.sum(axis=-1) / rows - math.sqrt(0.5)
    return 36 / (8 * math.sqrt(3) - 9) * odd**2 + 24 / (16 * math.sqrt(3) - 27) * even**2


def sharp_negentropy(noise: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The mean log of a kernel density that leaves each row out, less a Gaussian's. It sees bounded noise.

    A kernel blurs a bound in proportion to its width. So two widths are extrapolated to a width of 0.
    """
    batch, size = len(noise), len(_CELLS)
    cells = np.rint(np.clip(noise, _CELLS[0], _CELLS[-1]) / _STEP).astype(int) + size // 2
    cells += size * np.arange(batch)[:, None]
    counts = np.bincount(cells[used], minlength=batch * size).reshape(batch, size)
    rows = np.maximum(counts.sum(axis=-1), 1)
    # The row that is left out gives way to a Cauchy density, so that a lone value is not impossible.
    others = np.maximum(counts @ _KERNELS - _KERNELS[:, :1, :1], 0) + 1 / (np.pi * (1 + _CELLS**2))
    fine, coarse = (counts * np.log(others)).sum(axis=-1) / rows - np.log(rows)
    return np.maximum(2 * fine - coarse, fine) + math.log(2 * math.pi * math.e) / 2
