"""Fisher's information of a generalised linear model, about its shared parameters and the domains' shifts.

The linear predictors are ``C a + S (W' x + d_c)``, as in `glm`. The shared parameters are a and then W, row
by row. L counts the predictors, A the columns of C, M those of S, and Q the shared parameters.
"""

from typing import NamedTuple

import numpy as np

from ...groups import blocks_of
from .cells import Cells


class Response(NamedTuple):
    """A likelihood near its predictors.

    Its information about one cell's predictors is ``diag(precisions) - precisions shares'``.
    """

    likelihoods: np.ndarray  # (cells,)
    gradients: np.ndarray  # (L, cells)
    precisions: np.ndarray  # (L, cells)
    shares: np.ndarray  # (L, cells): the levels' probabilities, or 0 for a count


class Information(NamedTuple):
    shared: np.ndarray  # (Q, Q): about (a, W), from the domains that are used
    crossed: np.ndarray  # (domains, Q, M): between (a, W) and each d_c
    own: np.ndarray  # (domains, M, M): about each d_c
    variances: np.ndarray  # (M, cells): the diagonal of each cell's information about its d_c


def with_one_score(
    response: Response,
    cells: Cells,
    terms: np.ndarray,
    used: np.ndarray,
    contrasts: np.ndarray,
    scores: np.ndarray,
) -> Information:
    """The information where M = 1: for a binary or an ordinal child, or a count.

    `terms` (p, cells) are x, `used` (domains,) is 1 or 0, `contrasts` (L, A) is C and `scores` (L,) is S.
    With
    H a cell's information about its predictors, it sums ``C'HC``, ``C'HS x'`` and ``S'HS x x'`` over the
    cells.
    """
    _, _, precisions, shares = response
    weighted = precisions * (scores[:, None] - scores @ shares)  # HS
    variances = scores @ weighted
    with_shift = np.vstack([contrasts.T @ weighted, terms * variances])  # (Q, cells)
    crossed = np.add.reduceat(with_shift, cells.starts, axis=1)
    if not used.all():
        with_shift *= used[cells.domains]
        precisions = precisions * used[cells.domains]
    intercepts = contrasts.shape[1]
    shared = np.empty((len(with_shift),) * 2)
    of_predictors = np.diag(precisions.sum(axis=1)) - precisions @ shares.T
    shared[:intercepts, :intercepts] = contrasts.T @ of_predictors @ contrasts
    shared[:, intercepts:] = with_shift @ terms.T
    shared[intercepts:, :intercepts] = shared[:intercepts, intercepts:].T
    own = cells.by_domain(variances)
    return Information(shared, crossed.T[..., None], own[:, None, None], variances[None])


def multinomial(
    response: Response,
    cells: Cells,
    terms: np.ndarray,
    used: np.ndarray,
    scores: np.ndarray,
    as_shifts: np.ndarray,
) -> Information:
    """The information of a multinomial logit, where S = `scores` (L, M) and M = A = L - 1.

    `terms` (p, cells) are x, and `used` (domains,) is 1 or 0. With z = (1, x), the levels' scores s_l, their
    expected counts e_l, the cell's total n and its expected score u, one cell gives::

        sum_l e_l (z z') kron (s_l s_l')  -  n (z kron u) (z kron u)'

    The 1 in z belongs to d_c. The intercepts a act as a shift of ``as_shifts @ a``, for `as_shifts` (M, A).
    """
    _, _, expected, shares = response
    rank = scores.shape[1]
    design = np.vstack([np.ones(terms.shape[1]), terms])
    size = len(design) * rank
    pairs = scores[:, :, None] * scores[:, None]  # s_l s_l'
    mean_scores = scores.T @ shares * np.sqrt(expected.sum(axis=0))  # sqrt(n) u
    products = (design[:, None] * mean_scores).reshape(size, -1)  # sqrt(n) z kron u
    by_level = expected[:, None] * design  # e_l z

    sums = np.add.reduceat(by_level, cells.starts, axis=-1)
    crossed = np.tensordot(sums.T, pairs, 1).reshape(len(used), size, rank)
    for domain, block in enumerate(blocks_of(np.bincount(cells.domains))):
        crossed[domain] -= products[:, block] @ mean_scores[:, block].T
    if not used.all():
        design *= used[cells.domains]
        products *= used[cells.domains]
    grams = (by_level.reshape(-1, len(cells.domains)) @ design.T).reshape(len(scores), len(design), -1)
    shared = np.tensordot(grams, pairs, (0, 0)).swapaxes(1, 2).reshape(size, size) - products @ products.T
    variances = scores.T**2 @ expected - mean_scores**2
    own = crossed[:, :rank].copy()
    crossed[:, :rank] = as_shifts.T @ own
    shared[:rank] = as_shifts.T @ shared[:rank]
    shared[:, :rank] = shared[:, :rank] @ as_shifts
    return Information(shared, crossed, own, variances)
