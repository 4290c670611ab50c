"""The residuals of a discrete child: its levels' scores, less what its law expects."""

import numpy as np

from ...constants import LOGIT_SHIFT_SD
from ...data.samples import sample_of, sample_rows
from ...graphs import Parents
from ..mechanism import Noise
from .departures import CUT
from .score import DiscreteScore


def discrete_noise(score: DiscreteScore, child: int, parents: Parents) -> Noise | None:
    """Discrete parents get a full table in each domain, which leaves only the earlier variables to test."""
    dataset, sample = score.moments.dataset, sample_of(score.moments.dataset)
    usable, stacked = sample.observed([*parents, child]), sample_rows(dataset) * score.levels.copies
    if dataset.discrete[[*parents, child]].all():
        rows = np.flatnonzero(usable)
        keys = np.vstack([sample.values[list(parents)], sample.domain_of_row])[:, rows]
        cells, counts = np.unique(keys, axis=1, return_inverse=True, return_counts=True)[1:]
        cells = cells.ravel()
        scores = score.levels.scores[child][score.levels.codes[child][stacked[rows]]].T
        residuals = np.array([row - (np.bincount(cells, row) / counts)[cells] for row in scores])
        variances = np.array([np.bincount(cells, row**2) / np.maximum(counts - 1, 1) for row in residuals])
        return Noise(rows, cells, residuals, variances[:, cells])
    law = max(score.laws(child, parents, score.prices(child)), key=lambda law: law.marginal(score.penalty))
    if law.glm is None:
        return None
    uncut = law.departures.states != CUT
    glm = law.glm
    fit = glm.fit(np.full(len(uncut), LOGIT_SHIFT_SD**-2), uncut.astype(float), glm.shifted_fit)
    rows = np.flatnonzero(usable & uncut[sample.domain_of_row])
    assert glm.cells.cell_of_row is not None
    cells = glm.cells.cell_of_row[stacked[rows]]
    counts = glm.cells.counts[cells]
    totals = counts.sum(axis=1, keepdims=True)
    residuals = fit.residuals[cells] / totals
    if dataset.discrete[child]:  # a cell's rows differ in their levels
        residuals += glm.scores[score.levels.codes[child][stacked[rows]]] - counts @ glm.scores / totals
    return Noise(rows, sample.domain_of_row[rows], residuals.T, (fit.variances[cells] / totals).T)
