"""The cross-validated generalized score (the paper's A.3), in the feature space of low-rank kernels.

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
#: The ridge penalty, and the least variance of a residual feature. causal-learn has 0.01 for both.
KERNEL_RIDGE, NOISE_FLOOR = 0.03, 0.01
#: With the domain as a parent, the kernel is 1 + k + [same domain] (1 + share k). A share of 0 gives each
#: domain an intercept, and a small one also lets its regression function differ.
DOMAIN_SHARES = (0.0, 0.03)


class KernelScore(LocalScore):
    """Stage 1, with the domain index folded in as a categorical parent."""

    batches_well = False

    def __init__(self, features: KernelFeatures, options: Options) -> None:
        """Set the effective rows and the costs in nats, which allow for chance gains in cross-validation.

        The effective rows are the rows over the design effect of a covariance. An edge costs BIC's penalty
        with the margin `KERNEL_CHANCE_GAIN`, and a change between domains `penalty` times that margin.
        """
        dataset = features.dataset
        super().__init__(dataset.size)
        self.features = features
        self._design_effect = dataset.inflation.covariance
        self.rows = dataset.rows / self._design_effect
        self.edge_cost = edge_cost(self.rows, self.size, options, margin=KERNEL_CHANCE_GAIN)
        self.change_cost = options.penalty * KERNEL_CHANCE_GAIN
        self._likelihoods: Cache[Family, list[float]] = Cache()

    def evaluate(self, families: list[Family]) -> list[float]:
        """Each pair's held-out log likelihood, plus any net gain from the domain, less its edges' cost."""
        # Likelihood 0 is of one fit for all domains, and `evidence` is the domain's net gain over it.
        return [
            self.likelihoods(child, parents)[0]
            + max(self.evidence(child, parents), 0)
            - self.edge_cost * len(parents)
            for child, parents in families
        ]

    def evidence(self, child: int, parents: Parents) -> float:
        """The best gain in held-out log likelihood from the domain as a further parent, less its cost."""
        unchanged, *changed = self.likelihoods(child, parents)
        return max(changed) - self.change_cost - unchanged

    def likelihoods(self, child: int, parents: Parents) -> list[float]:
        """Held-out log likelihoods of one fit for all domains, then of fits by domain per `DOMAIN_SHARES`."""
        return self._likelihoods.fetch((child, parents), lambda: self._cross_validate(child, parents))

    def _cross_validate(self, child: int, parents: Parents) -> list[float]:
        """Held-out log likelihoods of kernel ridge regressions, summed over folds, over the design effect.

        The first has one fit for all domains, and then each of `DOMAIN_SHARES` lets the domains' fits differ.
        All domains share one residual covariance. Those that hold the child constant are left out.
        """
        # Each fold's [X Y]'[X Y] (domains, folds, columns, columns), and X's number of columns.
        test, inputs = self.features.products(child, parents)
        test = test[~self.features.dataset.knocked_out[child]]
        train = test.sum(axis=1, keepdims=True) - test
        pooled_train, pooled_test = train.sum(axis=0), test.sum(axis=0)
        weights = ridge_weights(pooled_train, inputs)
        scatters = [(residual_scatter(pooled_train, weights), residual_scatter(pooled_test, weights))]
        for share in DOMAIN_SHARES:
            weights = _weights_by_domain(train, inputs, share)
            train_scatter = residual_scatter(train, weights).sum(axis=0)
            test_scatter = residual_scatter(test, weights).sum(axis=0)
            scatters.append((train_scatter, test_scatter))
        rows = pooled_train[:, 0, 0], pooled_test[:, 0, 0]  # the first column is of ones
        return [float(held_out_likelihood(*pair, *rows).sum()) / self._design_effect for pair in scatters]


def ridge_weights(products: np.ndarray, inputs: int) -> np.ndarray:
    """``W = (X'X + ridge I)^-1 X'Y`` (..., inputs, outputs), from `products` = ``[X Y]'[X Y]``.

    X is the first `inputs` columns. All of them are penalised, a column of ones too.
    """
    penalised = products[..., :inputs, :inputs] + KERNEL_RIDGE * np.eye(inputs)
    return np.linalg.solve(penalised, products[..., :inputs, inputs:])


def residual_scatter(products: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """``(Y - XW)'(Y - XW)`` (..., outputs, outputs).

    `products` (..., columns, columns) are ``[X Y]'[X Y]``, and `weights` (..., inputs, outputs) are W.
    """
    inputs = weights.shape[-2]
    with_residuals = products[..., inputs:] - products[..., :inputs] @ weights  # [X Y]'(Y - XW)
    return with_residuals[..., inputs:, :] - weights.swapaxes(-1, -2) @ with_residuals[..., :inputs, :]


def held_out_likelihood(
    train_scatter: np.ndarray, test_scatter: np.ndarray, train_rows: np.ndarray, test_rows: np.ndarray
) -> np.ndarray:
    """The Gaussian log density (...) of held-out residuals, less a constant per row.

    It is ``-(n_test log|C| + tr(C^-1 S_test) / f) / 2``, with ``C = S_train / (n_train f) + I`` and f =
    `NOISE_FLOOR`. The residuals' scatters S are (..., outputs, outputs), and the row counts n (...).
    """
    scale = NOISE_FLOOR * np.maximum(train_rows, 1)[..., None, None]
    covariance = train_scatter / scale + np.eye(train_scatter.shape[-1])
    misfit = np.trace(np.linalg.solve(covariance, test_scatter), axis1=-2, axis2=-1) / NOISE_FLOOR
    return -(test_rows * np.linalg.slogdet(covariance)[1] + misfit) / 2


def _weights_by_domain(train: np.ndarray, inputs: int, share: float) -> np.ndarray:
    """Ridge weights ``W + V_c`` (domains, folds, inputs, outputs), where each domain c adds its own V_c.

    `train` (domains, folds, columns, columns) holds ``[X Y]'[X Y]``. X is the first `inputs` columns, and
    starts with a column of ones. W and the intercept in V_c have the ridge penalty `KERNEL_RIDGE`. `share` is
    the prior variance of V_c's slopes over W's, so those have the penalty ``KERNEL_RIDGE / share``, and are 0
    if `share` is. Each V_c is eliminated from the normal equations, W is solved for, and V_c follows.
    """
    ridges = [KERNEL_RIDGE]
    if share:
        ridges += [KERNEL_RIDGE / share] * (inputs - 1)
    # The number of leading columns of X on which V_c has weights: the intercept alone, or all.
    own = len(ridges)
    own_products = train[..., :own, :]
    # The ridge regression of every column on those that have weights of their own, within each domain.
    projections = np.linalg.solve(own_products[..., :own] + np.diag(ridges), own_products)
    remaining = train - own_products.swapaxes(-1, -2) @ projections
    # W, of shape (folds, inputs, outputs).
    shared = ridge_weights(remaining.sum(axis=0), inputs)
    weights = np.repeat(shared[None], len(train), axis=0)
    # V_c is that regression of ``Y - X W``.
    weights[..., :own, :] += projections[..., inputs:] - projections[..., :inputs] @ shared
    return weights
