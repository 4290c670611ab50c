"""Hidden causes that many variables share: one that moves whole domains, and one that acts on each row."""

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata

from ...constants import FALSE_SHIFT_CHANCE
from ...errors import listed
from ...graphs import families_of
from .moments import Moments
from .scores import RegressionScore

#: Without `hidden`, two paths that cancel within this p-value get a note. It misses one true pair in twenty.
LEAST_CANCELLING_CHANCE = 0.05
#: Shifts count as driven together below this chance. A false alarm would throw all their evidence away.
DRIVER_CHANCE = 0.003
#: With fewer domains, not even a perfect rank correlation is rare.
LEAST_DRIVER_DOMAINS = 5

FACTOR_STEPS = 30


def shifting_together(score: RegressionScore, dag: np.ndarray) -> np.ndarray:
    """The variables whose intercepts are rank-correlated over the domains, or none.

    The test sums ``(K - 1) rho^2`` over the pairs. It leaves out the strongest of those joined by an edge,
    which one wrong arrow would explain.
    """
    moments, nobody = score.moments, np.zeros(0, int)
    domains = len(moments.counts)
    if domains < LEAST_DRIVER_DOMAINS:
        return nobody
    intercepts, shifting = np.zeros((len(dag), domains)), np.zeros(len(dag), bool)
    for rows, terms in score.terms_in_batches(families_of(dag)):
        regressions = terms.regressions(moments)
        means = np.einsum("ib,ibk->bk", regressions.pooled.contrast, regressions.means)
        weights = regressions.mean_counts
        means -= ((weights * means).sum(axis=-1) / weights.sum(axis=-1))[:, None]
        intercepts[rows] = means * regressions.active
        spread = (weights * means**2).sum(axis=-1) * regressions.rows / regressions.pooled.squares
        shifting[rows] = chdtrc(domains - 1, spread) < DRIVER_CHANCE
    shifting[moments.present :] = False
    ranks = rankdata(intercepts[shifting], axis=1) - (domains + 1) / 2
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True)
    squares = (domains - 1) * np.triu(ranks @ ranks.T, 1) ** 2
    joined = np.triu((dag | dag.T)[np.ix_(shifting, shifting)])
    pairs = len(ranks) * (len(ranks) - 1) // 2 - joined.any()
    if not pairs or chdtrc(pairs, squares.sum() - squares[joined].max(initial=0)) > DRIVER_CHANCE:
        return nobody
    involvement = (squares + squares.T).sum(axis=0)
    return np.flatnonzero(shifting)[involvement >= min(np.sort(involvement)[-2], 2 * len(ranks))]


def explained_by_one_factor(moments: Moments, dag: np.ndarray) -> np.ndarray:
    """Mark the edges whose ends are uncorrelated within domains, given one fitted common factor.

    None is marked unless they are most edges, and more than an observed hub would explain.
    """
    if dag.sum() <= len(dag):
        return np.zeros_like(dag)
    scatter = moments.within[: len(dag), : len(dag)]
    correlations = scatter / np.sqrt(np.outer(scatter.diagonal(), scatter.diagonal()))
    off_diagonal, loadings = correlations - np.eye(len(dag)), np.linalg.eigh(correlations)[1][:, -1]
    for _ in range(FACTOR_STEPS):  # least squares on the correlations off the diagonal, damped
        fitted = off_diagonal @ loadings / (loadings @ loadings - loadings**2 + 1e-9)
        loadings = np.clip((loadings + fitted) / 2, -0.99, 0.99)
    unique = np.sqrt(1 - loadings**2)
    left = (correlations - np.outer(loadings, loadings)) / np.outer(unique, unique)
    explained = dag & (abs(left) < max(3 / np.sqrt(moments.rows), 0.1))
    return explained & (explained.sum() > max(len(dag), dag.sum() / 2))


def cancelling_pairs(moments: Moments, dag: np.ndarray) -> list[tuple[int, int]]:
    """The edges x -> y through which x's parents should plainly reach y, and yet do not, by Wald's test."""

    def regression(child: int, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gram = moments.gram(np.append(terms, child)[None])[0]
        weights = (inverse := np.linalg.inv(gram[:-1, :-1])) @ gram[:-1, -1]
        return weights, inverse * (gram[-1, -1] - weights @ gram[:-1, -1]) / moments.rows

    pairs = []
    for x, y in np.argwhere(dag & (dag.sum(axis=0) > 0)[:, None]).tolist():
        causes, terms = np.flatnonzero(dag[:, x]), np.flatnonzero(dag[:, x] | dag[:, y])
        (first, first_errors), (second, errors) = regression(x, causes), regression(y, terms)
        paths, through = (causes[:, None] == terms) + np.outer(first, terms == x), second[terms == x]
        precision = np.linalg.inv(paths @ errors @ paths.T + through**2 * first_errors)
        seen, expected = (each @ precision @ each for each in (paths @ second, through * first))
        if (
            chdtrc(len(causes), seen) > LEAST_CANCELLING_CHANCE
            and chdtrc(len(causes), expected) < FALSE_SHIFT_CHANCE
        ):
            pairs.append((x, y))
    return pairs


def edges_near_hidden_causes(moments: Moments, dag: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
    """Mark those that the notes below cast doubt on."""
    present, marked = slice(moments.present), np.zeros_like(dag)
    marked[present, present] = explained_by_one_factor(moments, dag[present, present])
    if marked.any():
        return marked
    ends = np.isin(np.arange(len(dag)), pairs)
    return dag & (ends | ends[:, None])


def notes_on_hidden_causes(
    moments: Moments, dag: np.ndarray, pairs: list[tuple[int, int]], driven: np.ndarray, sought: bool
) -> list[str]:
    notes, dag = [], dag[: moments.present, : moments.present]
    if len(driven):
        notes.append(
            f"The shifts of {listed(moments.dataset.names_of(driven))} move together, as if one trait of the "
            "domain drove them. So edges and arrows rest on the variation within domains alone."
        )
    if sought:
        return notes
    if explained := explained_by_one_factor(moments, dag).sum():
        notes.append(
            f"One hidden common factor would explain {explained} of the {dag.sum()} edges, so they may not "
            "be causal, and are open. If you have a measure of it, such as size, load or batch, add "
            "that column. "
            "Otherwise try hidden=True (--hidden)."
        )
    elif pairs:
        shown = listed(" with ".join(moments.dataset.names_of(np.array(pair))) for pair in pairs)
        notes.append(
            f"These may share a hidden cause, as one follows the other but not its causes: {shown}. "
            "So the edges at them are open. Try hidden=True (--hidden)."
        )
    return notes
