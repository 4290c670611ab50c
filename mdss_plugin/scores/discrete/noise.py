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
    """A discrete child's residuals given its parents, on the sampled rows in which none is missing.

    They come from a table if all are categorical, and else from the best regression: None if none was fitted.
    """
    dataset = score.moments.dataset
    rows = np.flatnonzero(sample_of(dataset).observed([*parents, child]))
    if dataset.discrete[[*parents, child]].all():
        return _table_noise(score, child, parents, rows)
    best = best_description(score, child, parents, thorough=True)
    return _regression_noise(score, child, best, rows) if isinstance(best, GlmDescription) else None


def _table_noise(score: DiscreteScore, child: int, parents: Parents, rows: np.ndarray) -> Noise:
    """Residuals (scores, rows): the child's level scores, centred by domain and by its parents' values.

    `rows` index the sample. Each residual comes with the unbiased variance of its group.
    """
    sample = sample_of(score.moments.dataset)
    keys = np.vstack([sample.values[list(parents)], sample.domain_of_row])[:, rows]
    groups = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
    residuals = centred(_observed_scores(score, child, rows).T, groups)
    variances = group_sums(residuals**2, groups) / np.maximum(np.bincount(groups) - 1, 1)
    return Noise(rows, groups, residuals, variances[:, groups])


def _regression_noise(score: DiscreteScore, child: int, best: GlmDescription, rows: np.ndarray) -> Noise:
    """Residuals (scores, rows) and variances of the sample's `rows`, in a GLM with intercepts by domain.

    Domains in which the parents have no effect are left out. A row's residual is the mean one of its cell
    plus, where the child has levels, its own level's score less the cell's mean score.
    """
    glm = best.glm
    used = best.departures(score.departure_costs(child), thorough=True).states != CUT
    fit = glm.shifted_fit
    if not used.all():
        fit = glm.fit(np.full(len(used), LOGIT_SHIFT_SD**-2), used.astype(float), fit)
    domain_of_row = sample_of(score.moments.dataset).domain_of_row
    rows = rows[used[domain_of_row[rows]]]

    assert glm.cells.cell_of_row is not None
    cells = glm.cells.cell_of_row[_stacked_rows(score, rows)]
    counts = glm.cells.counts[cells]
    totals = counts.sum(axis=1, keepdims=True)
    residuals = glm.residuals(fit)[cells] / totals
    if child in score.levels.scores:
        mean_scores = counts @ score.levels.scores[child] / totals
        residuals += _observed_scores(score, child, rows) - mean_scores
    return Noise(rows, domain_of_row[rows], residuals.T, (fit.variances[cells] / totals).T)


def _observed_scores(score: DiscreteScore, child: int, rows: np.ndarray) -> np.ndarray:
    """The numeric scores (rows, scores) that code the child's level in these `rows` of the sample."""
    codes = score.levels.codes[child][_stacked_rows(score, rows)]
    return score.levels.scores[child][codes]


def _stacked_rows(score: DiscreteScore, rows: np.ndarray) -> np.ndarray:
    """The places of these `rows` of the sample among the stacked imputations, at their first copy."""
    return sample_rows(score.moments.dataset)[rows] * score.levels.copies
