"""How far the noise depends on the parents, which under the model it does not."""

import numpy as np

from ...data.dataset import normal_scores
from ...graphs import families_of
from .residuals import Residuals
from .scores import RegressionScore

MOST_PARENTS = 10  # whose products are tried


def mean_misfit(score: RegressionScore, dag: np.ndarray) -> float:
    """In nats, averaged over the numeric variables that have parents.

    A bounded function of the noise, and its square, are regressed on bounded functions of the parents and on
    their products. The misfit is what that gains, less its mean and three sds under independence.
    """
    moments, misfits = score.moments, []
    families = [
        family for family in families_of(dag) if family[1] and not moments.dataset.discrete[family[0]]
    ]
    bounded = np.tanh(normal_scores(moments.sample.features[: len(dag)]))
    for rows, terms in score.terms_in_batches(families, with_rows=True):
        residuals = Residuals(moments, terms)
        noise = np.tanh(residuals.noise / 2)
        all_targets = residuals.centred(np.stack([noise, noise**2], axis=1))
        for row, targets, used, count in zip(rows, all_targets, residuals.used, residuals.rows, strict=True):
            parents = bounded[list(families[row][1][:MOST_PARENTS])]
            first, second = np.triu_indices(len(parents))
            features = residuals.centred(np.vstack([parents, parents[first] * parents[second]])) * used
            crossed = features @ targets.T
            explained = np.linalg.lstsq(features @ features.T, crossed, rcond=1e-10)[0] * crossed
            shares = explained.sum(axis=0) / (targets**2 @ used + 1e-300)
            misfits.append(max(count * shares.sum() / 2 - len(features) - 3 * np.sqrt(len(features)), 0))
    sampled = len(moments.sample.domains) / moments.dataset.rows
    return float(np.mean(misfits)) / sampled if misfits else 0.0
