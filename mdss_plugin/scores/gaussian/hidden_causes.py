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
        """Mark the edges [parent, child] of `dag` that may be due to a hidden cause.

        They are `factor_edges`, a mask of the edges that one hidden factor explains, and every edge that
        touches a variable of `pairs`, a list of (x, y) whose direct and indirect paths cancel.
        """
        in_pair = np.isin(np.arange(len(dag)), self.pairs)
        # `factor_edges` covers only the user's variables. Added lags and trends follow them in `dag`.
        by_factor = np.pad(self.factor_edges, (0, len(dag) - len(self.factor_edges)))
        return by_factor | (dag & (in_pair | in_pair[:, None]))


def explained_by_one_factor(moments: Moments, dag: np.ndarray) -> np.ndarray:
    """Mark the edges whose ends have a negligible correlation within domains, given one fitted common factor.

    Negligible is under 3 standard errors or under `NEGLIGIBLE_CORRELATION`. None is marked unless such edges
    are over half of all, and outnumber the variables, which the edges of an observed hub cannot.

    `dag` and the result are masks [parent, child]. A standard error is taken as ``1 / sqrt(rows)``.
    """
    size = len(dag)
    if dag.sum() <= size:
        return np.zeros_like(dag)
    # `within` is the scatter about the domains' means, summed over them. `dag`'s variables come first.
    scatter = moments.within[:size, :size]
    correlations = scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))
    loadings = _one_factor_loadings(correlations)
    unique_sds = np.sqrt(1 - loadings**2)
    partial = (correlations - np.outer(loadings, loadings)) / np.outer(unique_sds, unique_sds)
    explained = dag & (abs(partial) < max(3 / np.sqrt(moments.rows), NEGLIGIBLE_CORRELATION))
    return explained if explained.sum() > max(size, dag.sum() / 2) else np.zeros_like(dag)


def _one_factor_loadings(correlations: np.ndarray) -> np.ndarray:
    """The loadings l (variables,) that minimise ``sum (r_ij - l_i l_j)^2`` over i != j, as in MINRES.

    r is `correlations` (variables, variables). From the first principal axis, each of `FACTOR_STEPS` steps
    moves every loading halfway to its least squares value given the others, and clips it to +-0.99.
    Convergence is not checked.
    """
    off_diagonal = correlations - np.eye(len(correlations))
    # The eigenvector of the largest eigenvalue, which `eigh` puts last.
    loadings = np.linalg.eigh(correlations)[1][:, -1]
    for _ in range(FACTOR_STEPS):
        # ``sum(r_ij l_j) / sum(l_j^2)`` over j != i. The clip keeps the unique variances positive.
        fitted = off_diagonal @ loadings / (loadings @ loadings - loadings**2 + 1e-9)
        loadings = np.clip((loadings + fitted) / 2, -0.99, 0.99)
    return loadings


def paths_cancel(moments: Moments, dag: np.ndarray, x: int, y: int) -> bool:
    """Whether x's parents have a significant indirect effect on y through x, but no significant total one.

    Let a be their weights in x's regression. In y's regression on them and on y's own parents, let b be x's
    weight and c theirs. Wald's p-value must be under `FALSE_SHIFT_CHANCE` for ``b a``, and over
    `LEAST_CANCELLING_CHANCE` for ``c + b a``. Both tests use the delta method's covariance of ``c + b a``.

    `dag` is a mask [parent, child], and must have the edge x -> y. Weights are least squares slopes within
    domains. The result is False if x has no parents.
    """
    causes = np.flatnonzero(dag[:, x])
    if not len(causes):
        return False
    # y's regressors, among which is x.
    terms = np.flatnonzero(dag[:, x] | dag[:, y])
    on_x, on_x_covariance = _weights_and_covariance(moments, x, causes)
    on_y, on_y_covariance = _weights_and_covariance(moments, y, terms)
    edge_weight = on_y[terms == x]
    # (causes, terms): it picks c from y's weights, and adds a times b.
    jacobian = (causes[:, None] == terms) + np.outer(on_x, terms == x)  # of the total, in y's weights
    total = jacobian @ on_y
    indirect = edge_weight * on_x
    # The two regressions' estimates are taken as independent. The total's derivative in a is b.
    covariance = jacobian @ on_y_covariance @ jacobian.T + edge_weight**2 * on_x_covariance
    precision = np.linalg.inv(covariance)
    total_p_value = chdtrc(len(causes), total @ precision @ total)
    indirect_p_value = chdtrc(len(causes), indirect @ precision @ indirect)
    return bool(total_p_value > LEAST_CANCELLING_CHANCE and indirect_p_value < FALSE_SHIFT_CHANCE)


def _weights_and_covariance(moments: Moments, child: int, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least squares slopes (terms,) of `child` on `terms` within domains, and their covariance.

    `child` and `terms` are variables' indices. The covariance (terms, terms) is ``s^2 (X'X)^-1``, with the
    maximum likelihood ``s^2 = RSS / rows``, which is not corrected for degrees of freedom.
    """
    # ``[X y]'[X y]`` about the domains' means, with the child last. It is asked for as a batch of one.
    gram = moments.gram(np.append(terms, child)[None])[0]
    inverse = np.linalg.inv(gram[:-1, :-1])
    weights = inverse @ gram[:-1, -1]
    variance = (gram[-1, -1] - weights @ gram[:-1, -1]) / moments.rows
    return weights, variance * inverse
