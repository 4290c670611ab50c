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
_CELLS = _STEP * np.arange(-120, 121)  # the centres of a histogram's bins, in standard deviations
_WIDTHS = SHAPE_BANDWIDTH * np.array([1, 2])[:, None, None]
#: (widths, cells, cells): Gaussian kernels.
_KERNELS = np.exp(-(((_CELLS[:, None] - _CELLS) / _WIDTHS) ** 2) / 2) / (_WIDTHS * math.sqrt(2 * math.pi))
#: What the extrapolation in `sharp_negentropy` credits to Gaussian noise, which has no bound to blur. A
#: kernel of width h costs it ``KL(N(0, 1) || N(0, 1 + h^2))``. On many rows it would pass for a shape.
_GAUSSIAN_CREDIT = float((np.log1p(_WIDTHS**2) - _WIDTHS**2 / (1 + _WIDTHS**2)).ravel() @ [-2, 1] / 2)


class NoiseShape(LocalScore):
    """N times the noise's negentropy and the gain from heteroscedasticity, each less its cost and at least 0.

    It is 0 for a child that is not one of the user's continuous variables.
    """

    batches_well = False

    def __init__(self, gaussian: RegressionScore) -> None:
        super().__init__(gaussian.size)
        self._gaussian = gaussian
        self._moments = gaussian.moments

    def work(self, families: list[Family]) -> np.ndarray:
        """Microseconds per family: those of the regression, and 0.2 for each sampled row."""
        return self._gaussian.work(families) + 0.2 * len(self._moments.sample.domains)

    def evaluate(self, families: list[Family]) -> np.ndarray:
        """The log likelihood (families,) that each (child, parents) pair gains over constant Gaussian noise.

        It is the effective rows times two gains per row: the residuals' negentropy, and that of a noise
        variance that follows the prediction (heteroscedasticity). Each is net of a complexity penalty, and at
        least 0. The result is 0 if the child is discrete, or is an added lag, trend or factor (`is_context`).
        """
        dataset = self._moments.dataset
        has_shape = dataset.continuous & ~dataset.is_context
        scored = np.flatnonzero([has_shape[child] for child, _ in families])
        gains = np.zeros(len(families))
        # `members` are a batch's positions in `scored`. `with_rows` leaves room for residuals by row.
        for members, terms in self._gaussian.terms_in_batches([families[i] for i in scored], with_rows=True):
            residuals = Residuals(self._moments, terms)
            gain_per_row = self._net_negentropy(residuals) + residuals.heteroscedasticity.gain
            gains[scored[members]] = residuals.regressions.rows * gain_per_row
        return gains

    def _net_negentropy(self, residuals: Residuals) -> np.ndarray:
        """The noise's negentropy (batch,) in nats per row, less ``SHAPE_COST / rows``, and at least 0.

        It is the larger of a smooth and a kernel density estimate. The latter counts only if the child's
        rounding step is under `SHAPE_BANDWIDTH` residual sds, since it would take rounding for a shape.

        `residuals.values` (batch, rows) are the raw residuals, and `residuals.noise` the same at variance 1.
        `residuals.rows` (batch,) counts effective rows. The result is 0 where all residuals are 0.
        """
        # `least_variances` (variables,) is ``step^2 / 12``, and `children` (batch,) indexes it.
        squared_steps = 12 * self._moments.least_variances[residuals.terms.children]
        unrounded = squared_steps < SHAPE_BANDWIDTH**2 * residuals.mean_of_used(residuals.values**2)
        smooth = smooth_negentropy(residuals.noise, residuals.used)
        sharp = np.where(unrounded, sharp_negentropy(residuals.noise, residuals.used), 0)
        gain = np.maximum(smooth, sharp) - SHAPE_COST / residuals.rows
        return np.where(residuals.noise.any(axis=-1), np.maximum(gain, 0), 0)


def smooth_negentropy(noise: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Hyvarinen's (1998) approximation (batch,) of the negentropy of `noise`, in nats per row.

    ``J = k1 E[u g(u)]^2 + k2 (E[g(u)] - sqrt(1/2))^2``, where ``g(u) = exp(-u^2 / 2)``. The arguments have
    the shape (batch, rows), and `noise` has mean 0 and variance 1 over the `used` rows. Where none is used,
    the result is finite but meaningless.
    """
    k1 = 36 / (8 * math.sqrt(3) - 9)
    k2 = 24 / (16 * math.sqrt(3) - 27)
    rows = np.maximum(used.sum(axis=-1), 1)
    bell = np.exp(-(noise**2) / 2) * used
    odd = (noise * bell).sum(axis=-1) / rows
    even = bell.sum(axis=-1) / rows - math.sqrt(0.5)
    return k1 * odd**2 + k2 * even**2


def sharp_negentropy(noise: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The negentropy (batch,): the mean log of a binned leave-one-out kernel density, plus N(0, 1)'s entropy.

    `noise` (batch, rows) has mean 0 and variance 1 over the `used` rows. A kernel blurs a bound in proportion
    to its width, so the estimates at widths h and 2 h are extrapolated to 0 where that raises them.

    With f the mean log density, the result uses ``max(2 f(h) - f(2 h) - c, f(h))``, where c is what the first
    term would credit to a Gaussian. It is in nats per row, and finite but meaningless where no row is used.
    Of n rows, one has the density ``(the others' kernels + a standard Cauchy density) / n``.
    """
    # `_CELLS` are the centres of an odd number of bins, `_STEP` apart and symmetric about 0.
    batch, size = len(noise), len(_CELLS)
    cells = np.rint(np.clip(noise, _CELLS[0], _CELLS[-1]) / _STEP).astype(int) + size // 2
    # Each member of the batch gets its own range of bins, so that one call counts them all.
    cells += size * np.arange(batch)[:, None]
    counts = np.bincount(cells[used], minlength=batch * size).reshape(batch, size)
    rows = np.maximum(counts.sum(axis=-1), 1)
    # `_KERNELS` (2, bins, bins) are Gaussian densities between bins, at the widths h and 2 h. A diagonal
    # entry is what a row adds to its own density. `sums` is (2, batch, bins).
    own_kernel = _KERNELS[:, :1, :1]
    # The row that is left out gives way to a Cauchy density, so that a lone value is not impossible.
    sums = np.maximum(counts @ _KERNELS - own_kernel, 0) + 1 / (np.pi * (1 + _CELLS**2))
    fine, coarse = (counts * np.log(sums)).sum(axis=-1) / rows - np.log(rows)
    return np.maximum(2 * fine - coarse - _GAUSSIAN_CREDIT, fine) + math.log(2 * math.pi * math.e) / 2
