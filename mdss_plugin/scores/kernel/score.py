"""The cross-validated generalized score (A.3), in the feature space of low-rank kernels.

The child's features are regressed on the parents' by kernel ridge regression. The residuals of held-out
rows are scored as Gaussian, with the training residuals' covariance plus `NOISE_FLOOR`.
"""

import numpy as np

from ...caching import Cache
from ...graphs import Family, Parents
from ...options import Options
from ..costs import edge_cost
from ..local import LocalScore
from .features import KernelFeatures

#: What five-fold cross-validation can give a useless parent by luck; less leaves edges in pure noise.
KERNEL_CHANCE_GAIN = 8.0
#: Of the kernel regression, and the least variance of a residual feature: near the host's 0.01 for both.
KERNEL_RIDGE, NOISE_FLOOR = 0.03, 0.01
#: With the domain as a parent the kernel is k + [same domain] (1 + share k): a shift, or a shift and a bend.
DOMAIN_SHARES = (0.0, 0.03)


class KernelScore(LocalScore):
    """Stage 1, with the domain index folded in as a categorical parent."""

    batches_well = False

    def __init__(self, features: KernelFeatures, options: Options) -> None:
        dataset = features.dataset
        super().__init__(dataset.size)
        self.features = features
        self._inflation = dataset.inflation.covariance
        self.rows = dataset.rows / self._inflation
        self.edge_cost = edge_cost(self.rows, self.size, options, KERNEL_CHANCE_GAIN)
        self.change_cost = options.penalty * KERNEL_CHANCE_GAIN
        self._likelihoods: Cache[Family, list[float]] = Cache()

    def evaluate(self, families: list[Family]) -> list[float]:
        return [
            self.likelihoods(child, parents)[0]
            + max(self.evidence(child, parents), 0)
            - self.edge_cost * len(parents)
            for child, parents in families
        ]

    def evidence(self, child: int, parents: Parents) -> float:
        """The gain from the domain as a further parent, less its price."""
        unchanged, *changed = self.likelihoods(child, parents)
        return max(changed) - self.change_cost - unchanged

    def likelihoods(self, child: int, parents: Parents) -> list[float]:
        """Held-out log likelihoods, summed over folds: without the domain, then per `DOMAIN_SHARES`."""
        return self._likelihoods.fetch((child, parents), lambda: self._cross_validate(child, parents))

    def _cross_validate(self, child: int, parents: Parents) -> list[float]:
        test, inputs = self.features.products(child, parents)
        test = test[~self.features.dataset.knocked_out[child]]
        train = test.sum(axis=1, keepdims=True) - test
        pooled = train.sum(axis=0), test.sum(axis=0)
        scatters = [[residual_scatter(part, ridge_weights(pooled[0], inputs)) for part in pooled]]
        for share in DOMAIN_SHARES:
            weights = _weights_by_domain(train, inputs, share)
            scatters.append([residual_scatter(part, weights).sum(axis=0) for part in (train, test)])
        counts = [part[:, 0, 0] for part in pooled]
        return [float(held_out_likelihood(*pair, *counts).sum()) / self._inflation for pair in scatters]


def ridge_weights(products: np.ndarray, inputs: int) -> np.ndarray:
    """``W = (X'X + ridge I)^-1 X'Y``, of shape (..., inputs, outputs), from the cross-products of [X, Y]."""
    return np.linalg.solve(
        products[..., :inputs, :inputs] + KERNEL_RIDGE * np.eye(inputs), products[..., :inputs, inputs:]
    )


def residual_scatter(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``(Y - XW)'(Y - XW)``, of shape (..., outputs, outputs)."""
    inputs = weights.shape[-2]
    with_residuals = products[..., inputs:] - products[..., :inputs] @ weights
    return with_residuals[..., inputs:, :] - weights.swapaxes(-1, -2) @ with_residuals[..., :inputs, :]


def held_out_likelihood(
    train_scatter: np.ndarray, test_scatter: np.ndarray, train_rows: np.ndarray, test_rows: np.ndarray
) -> np.ndarray:
    """``-(n_test log|C| + tr(C^-1 S_test) / floor) / 2``, where ``C = S_train / (n_train floor) + I``.

    That is the Gaussian log density less a constant per row, which leaves out the directions in which no
    feature varies. The scatters have shape (..., outputs, outputs), and the counts (...).
    """
    scale = NOISE_FLOOR * np.maximum(train_rows, 1)[..., None, None]
    covariance = train_scatter / scale + np.eye(train_scatter.shape[-1])
    misfit = np.trace(np.linalg.solve(covariance, test_scatter), axis1=-2, axis2=-1) / NOISE_FLOOR
    return -(test_rows * np.linalg.slogdet(covariance)[1] + misfit) / 2


def _weights_by_domain(train: np.ndarray, inputs: int, share: float) -> np.ndarray:
    """Shared weights plus each domain's own, which a Schur complement solves one domain at a time."""
    ridges = np.array([KERNEL_RIDGE] + [KERNEL_RIDGE / share] * (inputs - 1) if share else [KERNEL_RIDGE])
    own = len(ridges)
    rows = train[..., :own, :]
    departures = np.linalg.solve(rows[..., :own] + np.diag(ridges), rows)
    shared = ridge_weights(train.sum(axis=0) - (rows.swapaxes(-1, -2) @ departures).sum(axis=0), inputs)
    weights = np.repeat(shared[None], len(train), axis=0)
    weights[..., :own, :] += departures[..., inputs:] - departures[..., :inputs] @ shared
    return weights
