"""The residuals of a discrete child: the scores of its levels, less their expectation given the parents."""

import numpy as np

from ...constants import LOGIT_SHIFT_SD
from ...data.samples import sample_of, sample_rows
from ...graphs import Parents
from ...groups import centred, group_sums
from ..mechanism import Noise
from .departures import CUT
from .fitting import best_description
from .regressions import GlmDescription
from .score import DiscreteScore


def discrete_noise(score: DiscreteScore, child: int, parents: Parents) -> Noise | None:
    """A categorical or count child's residuals given its parents, with their variances under the fit.

    They are taken on the sampled rows that are `observed`: the child and all parents were measured, and the
    domain does not hold the child constant. If all of these variables are categorical, the residuals are
    about the means of groups with the same domain and parents' values. Otherwise they come from the candidate
    model with the highest marginal likelihood. If that is no GLM, none could be fitted: the result is None.
    """
    dataset = score.moments.dataset
    rows = np.flatnonzero(sample_of(dataset).observed([*parents, child]))
    if dataset.discrete[[*parents, child]].all():
        return _table_noise(score, child, parents, rows)
    best = best_description(score, child, parents, thorough=True)
    return _regression_noise(score, child, best, rows) if isinstance(best, GlmDescription) else None


def _table_noise(score: DiscreteScore, child: int, parents: Parents, rows: np.ndarray) -> Noise:
    """The residuals of a categorical child about the means of groups with one domain and the same parents.

    The child's level is coded as M numeric scores, and `rows` (n,) index the sampled rows. Returns `rows`,
    each one's group (n,), the residuals (M, n), and the unbiased variance of each one's group (M, n), which
    is 0 for a group of one row.
    """
    sample = sample_of(score.moments.dataset)
    # (parents + 1, n): each row's values of the parents, and its domain.
    keys = np.vstack([sample.values[list(parents)], sample.domain_of_row])[:, rows]
    groups = np.unique(keys, axis=1, return_inverse=True)[1].ravel()  # the number of each row's distinct key
    residuals = centred(_observed_scores(score, child, rows).T, groups)
    variances = group_sums(residuals**2, groups) / np.maximum(np.bincount(groups) - 1, 1)  # (M, groups)
    return Noise(rows, groups, residuals, variances[:, groups])


def _regression_noise(score: DiscreteScore, child: int, best: GlmDescription, rows: np.ndarray) -> Noise:
    """The residuals of the sampled `rows` in the child's GLM with a random intercept for each domain.

    Domains in which the parents have no effect (`CUT`) are left out of both the fit and the rows. The GLM is
    fitted on cells, which are groups of rows with one domain and the same covariates. A row's residual is its
    cell's gradient in the intercepts, per unit of weight. For a categorical child, whose levels are coded as
    M scores, the row's own score less the cell's mean score is added: that makes it observed less expected.
    For a count, M = 1 and a cell's rows are equal.

    Returns the n remaining rows, their domains (n,), the residuals (M, n) and their model variances (M, n).
    """
    glm = best.glm
    used = best.departures(score.departure_costs(child), thorough=True).states != CUT  # (domains,)
    fit = glm.shifted_fit
    if not used.all():
        # Refit from `fit`, with the same prior precision for every domain's intercepts.
        fit = glm.fit(np.full(len(used), LOGIT_SHIFT_SD**-2), used.astype(float), fit)
    domain_of_row = sample_of(score.moments.dataset).domain_of_row
    rows = rows[used[domain_of_row[rows]]]

    assert glm.cells.cell_of_row is not None
    cells = glm.cells.cell_of_row[_stacked_rows(score, rows)]  # (n,): each row's cell
    counts = glm.cells.counts[cells]  # (n, levels): the weights in that cell
    # A domain that holds the child constant has cells of no weight, but the caller passes none of its rows.
    totals = counts.sum(axis=1, keepdims=True)
    residuals = glm.residuals(fit)[cells] / totals
    if child in score.levels.scores:  # a categorical child; its scores are (levels, M)
        mean_scores = counts @ score.levels.scores[child] / totals
        residuals += _observed_scores(score, child, rows) - mean_scores
    return Noise(rows, domain_of_row[rows], residuals.T, (fit.variances[cells] / totals).T)


def _observed_scores(score: DiscreteScore, child: int, rows: np.ndarray) -> np.ndarray:
    """The numeric scores (rows, scores) that code the child's level in these `rows` of the sample."""
    codes = score.levels.codes[child][_stacked_rows(score, rows)]
    return score.levels.scores[child][codes]


def _stacked_rows(score: DiscreteScore, rows: np.ndarray) -> np.ndarray:
    """The places of these `rows` of the sample among the stacked imputations, at their first copy.

    `sample_rows` has each sampled row's place in the data, and stacking repeats a row `copies` times running.
    """
    return sample_rows(score.moments.dataset)[rows] * score.levels.copies
