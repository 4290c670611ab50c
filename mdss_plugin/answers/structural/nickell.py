"""Take Nickell's bias out of the weights of a short panel.

Centring each unit makes a variable's own past correlated with its noise, so that the past's weight comes out
too low by about one over the number of times (Nickell, Econometrica 49, 1981).
"""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import approx_fprime

from ...constants import JITTER
from .pooling import Coefficients

#: Each round leaves about the share 1 / times of the last one's error.
ROUNDS = 20
#: The corrected autoregression's largest root is at most this, so that a simulation settles.
MOST_PERSISTENCE = 0.98


def without_nickell_bias(
    estimate: Coefficients,
    gram: np.ndarray,
    noise_variance: float,
    lengths: np.ndarray,
    own_lags: Mapping[int, tuple[int, float]],
) -> Coefficients:
    """Correct a dynamic panel's within `estimate` w0 for Nickell's bias, by ``w = w0 + gram^-1 b(w)``.

    b is ``-E[X' noise]`` for the regressors X, centred within units. `gram` (regressors, regressors) is X'X,
    and `lengths` (units,) are the units' rows. `noise_variance` is the residual variance at w0, and is
    updated with w. `own_lags`, which must not be empty, maps the index of each regressor that is the child's
    past to its lag (at least 1), and to the factor from its coefficient to the autoregressive one.

    The equation is iterated `ROUNDS` times, but stops before a root of the autoregression's characteristic
    polynomial exceeds `MOST_PERSISTENCE` in modulus. If one does at w0, `estimate` is returned unchanged.
    Otherwise its covariance V becomes ``J V J'``, with ``J = (I - d(gram^-1 b) / dw)^-1`` (delta method).
    """
    inverse = np.linalg.inv(gram + JITTER * lengths.sum() * np.eye(len(gram)))
    features = list(own_lags)
    lags, factors = (np.array(each) for each in zip(*own_lags.values(), strict=True))
    df = max((lengths - 1).sum(), 1)

    def correction(weights: np.ndarray) -> np.ndarray:
        # ``gram^-1 b``. Only the child's lags have a b other than 0.
        step = weights - estimate.values
        variance = noise_variance + step @ gram @ step / df
        # ``b / variance``, for the lags on the child's own scale.
        covariances = _covariance_of_lag_means_with_noise(weights[features] * factors, lags, lengths)
        return inverse[:, features] @ (variance * factors * covariances)

    def is_stable(weights: np.ndarray) -> bool:
        # z^p - sum_k a_k z^(p - k), highest power first.
        polynomial = np.zeros(lags.max() + 1)
        polynomial[0] = 1
        np.subtract.at(polynomial, lags, weights[features] * factors)
        return bool(abs(np.roots(polynomial)).max(initial=0) <= MOST_PERSISTENCE)

    weights = estimate.values
    if not is_stable(weights):
        return estimate
    for _ in range(ROUNDS):
        corrected = estimate.values + correction(weights)
        if not is_stable(corrected):
            break
        weights = corrected
    slopes = np.reshape(approx_fprime(weights, correction), gram.shape)
    jacobian = np.linalg.pinv(np.eye(len(gram)) - slopes)
    return estimate._replace(values=weights, covariance=jacobian @ estimate.covariance @ jacobian.T)


def _covariance_of_lag_means_with_noise(
    coefficients: np.ndarray, lags: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """For each of `lags`, the sum over units of ``sum_j max(T - lag - j, 0) psi_j / T``.

    T is a unit's length, and psi the impulse response of the autoregression with these `coefficients`. Times
    the noise's variance, this is ``sum_units T cov(mean lagged value, mean noise)``.

    `coefficients`, their `lags` (each at least 1) and the result are (terms,). `lengths` (units,) has each T.
    """
    # The distinct lengths, and the number of units with each.
    times, units = np.unique(lengths.astype(int), return_counts=True)
    response = np.zeros(times.max())
    response[0] = 1
    for step in range(1, len(response)):
        response[step] = coefficients[lags <= step] @ response[step - lags[lags <= step]]
    # (distinct lengths, terms, j)
    overlaps = np.maximum(times[:, None, None] - lags[:, None] - np.arange(len(response)), 0)
    return units / times @ (overlaps @ response)
