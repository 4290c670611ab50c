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
    fit = law.glm.fit(np.full(len(uncut), LOGIT_SHIFT_SD**-2), uncut.astype(float))
    rows = np.flatnonzero(usable & uncut[sample.domain_of_row])
    cells = np.searchsorted(law.glm.cells.rows, stacked[rows])  # here each is one row
    weights = law.glm.cells.counts[cells].sum(axis=1)
    residuals, variances = fit.residuals[cells].T / weights, fit.variances[cells].T / weights
    return Noise(rows, sample.domain_of_row[rows], residuals, variances)
