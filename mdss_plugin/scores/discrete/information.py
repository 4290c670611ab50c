"""Fisher's information of a generalised linear model, about its shared parameters and the domains' shifts.

The linear predictors are ``C a + S (W' x + d_c)``, as in `glm`. The Q shared parameters are a and then W, row
by row. L counts the predictors, A the columns of C, and M those of S. A `design` (1 + p, cells) has a row of
ones and then x.
"""

from typing import NamedTuple

import numpy as np

from ...groups import blocks_of
from .cells import Cells


class Response(NamedTuple):
    """Each cell's log likelihood, with its derivatives in the linear predictors.

    The information about one cell's predictors is ``H = diag(precisions) - precisions shares'``.
    """

    likelihoods: np.ndarray  # (cells,)
    gradients: np.ndarray  # (L, cells)
    precisions: np.ndarray  # (L, cells): in a logit with one predictor for each level, the expected counts
    shares: np.ndarray = np.zeros((1, 1))  # (L, cells): the levels' probabilities there, and otherwise 0


class Information(NamedTuple):
    shared: np.ndarray  # (Q, Q): about (a, W)
    crossed: np.ndarray  # (domains, Q, M): between (a, W) and each d_c
    own: np.ndarray  # (domains, M, M): about each d_c
    variances: np.ndarray  # (M, cells): the diagonal of each cell's information about its d_c


def one_predictor(response: Response, cells: Cells, design: np.ndarray) -> Information:
    """Fisher's information ``Z' diag(h) Z`` of a GLM with one linear predictor, in blocks.

    h is `response.precisions` (1, cells), each cell's information about its predictor. Z has the columns of
    `design` (1 + p, cells), which are ones and p covariates, and an indicator for each domain. The cells are
    sorted by domain. Each domain must have one, and `cells.starts` has its first. Returns the blocks for
    design by design (1 + p, 1 + p), design by indicator (domains, 1 + p, 1) and indicator by itself
    (domains, 1, 1), and then h.
    """
    weighted = design * response.precisions
    crossed = np.add.reduceat(weighted, cells.starts, axis=1).T[..., None]
    # Term 0 is the ones, so its sum within a domain is also the indicator's product with itself.
    return Information(weighted @ design.T, crossed, crossed[:, :1], response.precisions)


def ordinal(
    response: Response, cells: Cells, design: np.ndarray, contrasts: np.ndarray, scores: np.ndarray
) -> Information:
    """Fisher's information of a logit whose L levels have the predictors ``C a + S (W' x + d)``.

    C = `contrasts` (L, A), S = `scores` (L,), `design` (1 + p, cells) is (1, x), and d is the domain's
    intercept: the weight of its indicator. A cell with expected counts e and probabilities p has
    ``H = diag(e) - e p'``. The blocks (a, a), (a, W) and (W, W) sum ``C'HC``, ``C'HS x'`` and ``S'HS x x'``.

    Returns the information about the Q = A + p parameters (a, W), (Q, Q); between them and each d, which sums
    ``C'HS`` and ``S'HS x`` within the domain, (domains, Q, 1); about each d, which sums ``S'HS``,
    (domains, 1, 1); and each cell's ``S'HS``, (1, cells). The cells are sorted by domain, from
    `cells.starts`, and every domain must have one.
    """
    expected, shares = response.precisions, response.shares  # e and p, both (L, cells)
    terms = design[1:]  # x (p, cells)
    weighted_scores = expected * (scores[:, None] - scores @ shares)  # HS
    variances = scores @ weighted_scores  # S'HS
    with_shift = np.concatenate([contrasts.T @ weighted_scores, terms * variances])  # (Q, cells)
    of_predictors = np.diag(expected.sum(axis=1)) - expected @ shares.T  # the sum of H

    intercepts = contrasts.shape[1]
    shared = np.empty((len(with_shift), len(with_shift)))
    shared[:intercepts, :intercepts] = contrasts.T @ of_predictors @ contrasts
    shared[:, intercepts:] = with_shift @ terms.T
    shared[intercepts:, :intercepts] = shared[:intercepts, intercepts:].T
    crossed = np.add.reduceat(with_shift, cells.starts, axis=1)
    own = cells.by_domain(variances)
    return Information(shared, crossed.T[..., None], own[:, None, None], variances[None])


def multinomial(
    response: Response, cells: Cells, design: np.ndarray, scores: np.ndarray, as_shifts: np.ndarray
) -> Information:
    """Fisher's information of a multinomial logit with L levels, whose `scores` are (L, M = L - 1).

    With a cell's z in `design` (1 + p, cells), the levels' scores s_l, their expected counts e_l, its total n
    and its expected score u, its information about the M domain intercepts and the weights is::

        sum_l e_l (z z') kron (s_l s_l')  -  n (z kron u) (z kron u)'

    The shared intercepts a act like domain intercepts of ``as_shifts @ a``, for `as_shifts` (M, M).

    z is (1, x), so the Q = (1 + p) M parameters are the M intercepts and then each covariate's M weights.
    Returns the information about a and the weights (Q, Q); between those and each domain's intercepts d_c
    (domains, Q, M); about each d_c (domains, M, M); and the diagonal of each cell's information about its d_c
    (M, cells). The cells are sorted by domain, from `cells.starts`, and every domain must have one.
    """
    expected, shares = response.precisions, response.shares  # (L, cells): e_l, and the probabilities
    levels, rank = scores.shape
    size = len(design) * rank
    pairs = (scores[:, :, None] * scores[:, None]).reshape(levels, -1)  # s_l s_l'
    mean_scores = scores.T @ shares * np.sqrt(expected.sum(axis=0))  # sqrt(n) u
    products = (design[:, None] * mean_scores).reshape(size, -1)  # sqrt(n) z kron u
    by_level = expected[:, None] * design  # e_l z

    # Over all cells, the whole matrix.
    grams = by_level.reshape(-1, design.shape[1]) @ design.T  # e_l z z'
    first_term = (grams.reshape(levels, -1).T @ pairs).reshape(len(design), len(design), rank, rank)
    shared = first_term.swapaxes(1, 2).reshape(size, size) - products @ products.T

    # Within each domain, the columns that belong to d_c.
    sums = np.add.reduceat(by_level, cells.starts, axis=-1)  # (L, 1 + p, domains)
    crossed = (sums.T @ pairs).reshape(-1, size, rank)
    for domain, block in enumerate(blocks_of(cells.sizes)):
        crossed[domain] -= products[:, block] @ mean_scores[:, block].T
    own = crossed[:, :rank].copy()  # the first M rows are those of z's leading 1

    # The leading rows and columns are about a common shift. Make them about a.
    crossed[:, :rank] = as_shifts.T @ own
    shared[:rank] = as_shifts.T @ shared[:rank]
    shared[:, :rank] = shared[:, :rank] @ as_shifts
    variances = scores.T**2 @ expected - mean_scores**2
    return Information(shared, crossed, own, variances)
