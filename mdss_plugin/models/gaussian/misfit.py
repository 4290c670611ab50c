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
    for child, parents in families_of(dag):
        if not parents or moments.dataset.discrete[child]:
            continue
        residuals = Residuals(moments, score.terms(child, parents))
        used = residuals.used[0]
        bounded = np.tanh(normal_scores(moments.sample.features[list(parents[:MOST_PARENTS])]))
        first, second = np.triu_indices(len(bounded))
        features = residuals.centred(np.vstack([bounded, bounded[first] * bounded[second]]))[:, used]
        noise = np.tanh(residuals.noise[0] / 2)
        targets = residuals.centred(np.array([noise, noise**2]))[:, used]
        explained = np.linalg.lstsq(features @ features.T, features @ targets.T, rcond=1e-10)[0].T @ features
        shares = (explained**2).sum(axis=1) / ((targets**2).sum(axis=1) + 1e-300)
        misfits.append(
            max(residuals.rows[0] * shares.sum() / 2 - len(features) - 3 * np.sqrt(len(features)), 0)
        )
    sampled = len(moments.sample.domains) / moments.dataset.rows
    return float(np.mean(misfits)) / sampled if misfits else 0.0
