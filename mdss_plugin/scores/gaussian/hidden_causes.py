"""Signs of latent confounding, in a graph that was searched for without allowing for it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ...constants import FALSE_SHIFT_CHANCE
from .moments import Moments

#: Two paths count as cancelling above this p-value of their sum. It misses one true pair in twenty.
LEAST_CANCELLING_CHANCE = 0.05
#: A partial correlation counts as explained below this, or below three standard errors.
NEGLIGIBLE_CORRELATION = 0.1
#: Steps in fitting the common factor. Only whether a residual is negligible depends on them.
FACTOR_STEPS = 30


@dataclass(frozen=True)
class Suspicion:
    """What hints at hidden causes. Pairs are looked for only where no common factor is suspected."""

    factor_edges: np.ndarray  # (variables, variables): from `explained_by_one_factor`
    pairs: list[tuple[int, int]]  # those that `paths_cancel`

    def edges_in_doubt(self, dag: np.ndarray) -> np.ndarray:
        """Mark the edges of `dag` that one hidden factor explains, or that touch a variable of `pairs`."""
        in_pair = np.isin(np.arange(len(dag)), self.pairs)
        by_factor = np.pad(self.factor_edges, (0, len(dag) - len(self.factor_edges)))
        return by_factor | (dag & (in_pair | in_pair[:, None]))


def explained_by_one_factor(moments: Moments, dag: np.ndarray) -> np.ndarray:
    """Mark the edges whose ends have a negligible correlation within domains, given one fitted common factor.

    Negligible is under 3 standard errors or under `NEGLIGIBLE_CORRELATION`. None is marked unless such edges
    are over half of all, and outnumber the variables, which the edges of an observed hub cannot.
    """
    size = len(dag)
    if dag.sum() <= size:
        return np.zeros_like(dag)
    scatter = moments.within[:size, :size]
    correlations = scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))
    loadings = _one_factor_loadings(correlations)
    unique_sds = np.sqrt(1 - loadings**2)
    partial = (correlations - np.outer(loadings, loadings)) / np.outer(unique_sds, unique_sds)
    explained = dag & (abs(partial) < max(3 / np.sqrt(moments.rows), NEGLIGIBLE_CORRELATION))
    return explained if explained.sum() > max(size, dag.sum() / 2) else np.zeros_like(dag)


def _one_factor_loadings(correlations: np.ndarray) -> np.ndarray:
    """The loadings l (variables,) that minimise ``sum (r_ij - l_i l_j)^2`` over i != j, as in MINRES.

    From the first principal axis, each step moves every loading halfway to its least squares value given the
    others. Loadings stay within 0.99.
    """
    off_diagonal = correlations - np.eye(len(correlations))
    loadings = np.linalg.eigh(correlations)[1][:, -1]
    for _ in range(FACTOR_STEPS):
        fitted = off_diagonal @ loadings / (loadings @ loadings - loadings**2 + 1e-9)
        loadings = np.clip((loadings + fitted) / 2, -0.99, 0.99)
    return loadings


def paths_cancel(moments: Moments, dag: np.ndarray, x: int, y: int) -> bool:
    """Whether x's parents have a significant indirect effect on y through x, but no significant total one.

    Let a be their weights in x's regression. In y's regression on them and on y's own parents, let b be x's
    weight and c theirs. Wald's p-value must be under `FALSE_SHIFT_CHANCE` for ``b a``, and over
    `LEAST_CANCELLING_CHANCE` for ``c + b a``. Both tests use the delta method's covariance of ``c + b a``.
    """
    causes = np.flatnonzero(dag[:, x])
    if not len(causes):
        return False
    terms = np.flatnonzero(dag[:, x] | dag[:, y])
    on_x, on_x_covariance = _weights_and_covariance(moments, x, causes)
    on_y, on_y_covariance = _weights_and_covariance(moments, y, terms)
    edge_weight = on_y[terms == x]
    jacobian = (causes[:, None] == terms) + np.outer(on_x, terms == x)  # of the total, in y's weights
    total = jacobian @ on_y
    indirect = edge_weight * on_x
    precision = np.linalg.inv(jacobian @ on_y_covariance @ jacobian.T + edge_weight**2 * on_x_covariance)
    total_p_value = chdtrc(len(causes), total @ precision @ total)
    indirect_p_value = chdtrc(len(causes), indirect @ precision @ indirect)
    return bool(total_p_value > LEAST_CANCELLING_CHANCE and indirect_p_value < FALSE_SHIFT_CHANCE)


def _weights_and_covariance(moments: Moments, child: int, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least squares weights (terms,) of `child` on `terms` within domains, and their ML covariance."""
    gram = moments.gram(np.append(terms, child)[None])[0]
    inverse = np.linalg.inv(gram[:-1, :-1])
    weights = inverse @ gram[:-1, -1]
    variance = (gram[-1, -1] - weights @ gram[:-1, -1]) / moments.rows
    return weights, variance * inverse
