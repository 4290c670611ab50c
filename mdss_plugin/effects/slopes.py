"""From regressions to slopes in the data's units: averaged over rows, and then over domains."""

import numpy as np

from .design import Design
from .equation import Slopes
from .regression import Regression


def average_slopes(design: Design, fit: Regression, response: np.ndarray, fitted_on: Design) -> Slopes:
    """``mean(dy / dz) / mean(dx / dz)`` over the rows, where z is the scale on which x is searched.

    Without a transform, that is the mean of dy / dx. The variance includes that of taking these rows.
    """
    stretch, outputs = design.stretch.mean(axis=1), fit.weights.shape[1]
    contrasts = design.owners * design.rates.mean(axis=1) / stretch[:, None]  # (inputs, features)
    values = contrasts @ fit.weights
    spread = (contrasts[:, None, :, None] * np.eye(outputs)[:, None]).reshape(values.size, fit.weights.size)
    covariance = spread @ fit.covariance @ spread.T
    if design.bends:
        by_row = (design.owners[:, None] * fit.weights.T) @ design.rates  # (inputs, outputs, rows)
        influence = (by_row - values[..., None] * design.stretch[:, None]) / stretch[:, None, None]
        influence = influence.reshape(values.size, len(design.child)) / len(design.child)
        covariance = covariance + influence @ influence.T * design.inflation
    known = fitted_on.determines(contrasts) & (fit.freedom >= 1)
    values = np.where(known[:, None], values, np.nan)
    return Slopes(values, covariance, np.full(values.shape, max(fit.freedom, 1.0)), response)


def mean_over_domains(parts: list[Slopes], pooled: Slopes) -> Slopes:
    """A random-effects mean of each slope. One that under two domains determine keeps its `pooled` value.

    The domains' weights are DerSimonian and Laird's. The variance is the sandwich over domains, at least what
    their own errors give, with Satterthwaite's degrees of freedom.
    """
    values = np.array([part.values.ravel() for part in parts])  # (domains, slopes)
    known = np.isfinite(values)
    enough = known.sum(axis=0) > 1
    values, known = np.nan_to_num(values), known | ~enough
    variances = np.where(known, [part.variances.ravel() for part in parts], 0)
    # A tiny domain's own variance can be far too low by luck, so it is drawn towards the usual one.
    freedom = np.array([part.freedom.ravel() for part in parts])
    usual = variances.sum(axis=0) / known.sum(axis=0) + 1e-300
    precisions = known * (freedom + 2) / (freedom * variances + 2 * usual) * usual
    shares = precisions / precisions.sum(axis=0)
    excess = (shares * (values - (shares * values).sum(axis=0)) ** 2).sum(axis=0)
    excess -= (shares * (1 - shares) * variances).sum(axis=0)
    between = np.maximum(excess, 0) / np.maximum(1 - (shares**2).sum(axis=0), 1e-9)

    shares = precisions / (1 + precisions * between / usual)
    shares /= shares.sum(axis=0)
    mean = (shares * values).sum(axis=0)
    influence = shares * (values - mean) / np.sqrt(np.maximum(1 - shares, 1e-9))
    within = (shares**2 * variances).sum(axis=0)
    covariance = influence.T @ influence
    total = np.maximum(covariance.diagonal(), within)
    np.fill_diagonal(covariance, total)
    heterogeneity = 1 - within / (total + 1e-300)
    inverse_freedom = heterogeneity**2 / np.maximum(1 / (shares**2).sum(axis=0) - 1, 1)
    inverse_freedom += (1 - heterogeneity) ** 2 / (freedom * known).sum(axis=0)

    shape = pooled.values.shape
    return Slopes(
        np.where(enough, mean, pooled.values.ravel()).reshape(shape),
        np.where(enough & enough[:, None], covariance, pooled.covariance * (~enough & ~enough[:, None])),
        np.where(enough, 1 / inverse_freedom, pooled.freedom.ravel()).reshape(shape),
        pooled.response,
    )
