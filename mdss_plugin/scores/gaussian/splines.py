"""What a variable needs beside its own column: splines, from smooth to rough, or contrasts of its levels."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline, PPoly

from ...constants import KNOT_QUANTILE

GRID = 2_000


@dataclass(frozen=True)
class Basis:
    """Natural cubic splines, uncorrelated with each other and with a straight line."""

    spline: PPoly
    size: int

    def __call__(self, column: np.ndarray) -> np.ndarray:
        """Evaluate as an array of shape (size, rows)."""
        return self.spline(self._inside(column)).T

    def slopes(self, column: np.ndarray) -> np.ndarray:
        return self.spline(self._inside(column), 1).T

    def continued(self, column: np.ndarray) -> np.ndarray:
        """Straight on beyond the outer knots, where a plain call is level."""
        values, beyond = self(column), column - self._inside(column)
        outside = np.flatnonzero(beyond)
        values[:, outside] += self.slopes(column[outside]) * beyond[outside]
        return values

    def _inside(self, column: np.ndarray) -> np.ndarray:
        return np.clip(column, self.spline.x[0], self.spline.x[-1])


def fit_basis(column: np.ndarray, most: int) -> Basis | None:
    """Return up to `most` functions, or None where the column has too few values to bend."""
    ordered = np.sort(column)
    sample = _at_quantiles(ordered, np.linspace(KNOT_QUANTILE, 1 - KNOT_QUANTILE, min(GRID, len(column))))
    levels = np.unique(sample)
    if len(levels) < 3:
        return None
    if len(levels) <= most + 2:
        knots = levels
    else:
        # Halfway between equal counts and equal widths, so that the tails can bend too.
        shares = np.linspace(0, 1, most + 2)
        knots = (2 * _at_quantiles(levels, shares) + levels[0] + shares * np.ptp(levels)) / 3
    cardinal = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    design = cardinal(sample)
    curvature = cardinal(np.linspace(knots[0], knots[-1], 200), 2)
    # The Demmler-Reinsch basis: whiten on the data, then sort by roughness. The first two are the line.
    variances, axes = np.linalg.eigh(design.T @ design / len(sample))
    kept = variances > 1e-8 * variances[-1]
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    line = np.linalg.qr((design @ whitening).T @ np.vander(sample - sample.mean(), 2), mode="complete")[0]
    splines = whitening @ line[:, 2:]
    weights = splines @ np.linalg.eigh((curvature @ splines).T @ (curvature @ splines))[1]
    if not weights.size:
        return None
    return Basis(PPoly.construct_fast(cardinal.c @ weights, knots), weights.shape[1])


def _at_quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The nearest values, the same from either end so that a change of sign changes nothing."""
    last = len(ordered) - 1
    lower = np.floor(np.minimum(shares, shares[::-1]) * last + 0.5 + 1e-9).astype(int)
    middle = abs(shares - 0.5) < 1e-9
    picked = ordered[np.where(shares < 0.5, lower, last - lower)]
    return np.where(middle, (ordered[last // 2] + ordered[last - last // 2]) / 2, picked)


@dataclass(frozen=True)
class Contrasts:
    """What a nominal variable needs beside its own column, for each level to have its own effect."""

    bounds: np.ndarray  # (levels - 1,): between the values that stand for the levels
    table: np.ndarray  # (size, levels)

    @property
    def size(self) -> int:
        return len(self.table)

    def __call__(self, column: np.ndarray) -> np.ndarray:
        return self.table[:, np.searchsorted(self.bounds, column)]


def fit_contrasts(column: np.ndarray) -> Contrasts | None:
    """They have unit variance, and are uncorrelated with each other and with the column."""
    values, counts = np.unique(column, return_counts=True)
    if len(values) < 3:
        return None
    roots = np.sqrt(counts / len(column))[:, None]
    table = np.linalg.qr(roots * np.vander(values, 2), mode="complete")[0][:, 2:] / roots
    return Contrasts((values[1:] + values[:-1]) / 2, table.T)


def telling_contrasts(column: np.ndarray, domains: np.ndarray, others: np.ndarray) -> Contrasts:
    """As `fit_contrasts`, but only those that explain something of `others` (columns, rows) within domains.

    A regression among those columns fits as well on them as on all levels, since its effects of the levels
    are a linear function of the columns' own.
    """
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    flat = np.bincount(codes * (count := domains.max() + 1) + domains, minlength=len(values) * count)
    cells = flat.reshape(-1, count)  # (levels, domains)
    gram = np.diag(counts) - cells / cells.sum(axis=0) @ cells.T
    effects = np.linalg.lstsq(gram, np.transpose([np.bincount(codes, row) for row in others]), rcond=1e-10)[0]
    roots = np.sqrt(counts / len(codes))[:, None]
    table = np.linalg.qr(roots * np.hstack([np.vander(values, 2), effects]))[0][:, 2:] / roots
    return Contrasts((values[1:] + values[:-1]) / 2, table.T)
